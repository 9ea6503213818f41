import shutil

import numpy as np
import pytest
from helpers import noise

import specaugment_tf as sa


def test_the_picture_shows_the_masks_that_its_titles_state():
    *axes, _ = sa.preview(policy=sa.Policy(0, 0, 0, 100, 1), seed=3).axes
    assert len({axis.images[0].get_clim() for axis in axes}) == 1
    for axis in axes[1:]:
        masked = np.flatnonzero(~axis.images[0].get_array().any(axis=0))
        span = f"{masked[0] / 100:.2f}–{(masked[-1] + 1) / 100:.2f}"
        assert axis.get_title("left") == f"time masks {span} s"


def test_previewing_features_asks_for_the_waveform():
    for shape in (300, 80), (2, 300, 80):
        with pytest.raises(ValueError, match="waveform and not its features"):
            sa.preview(noise(*shape))


def test_a_file_name_in_the_picture_stays_text(tmp_path):
    path = shutil.copy(sa.example_audio(), tmp_path / r"$\broken{$.flac")
    figure = sa.preview(path)
    figure.savefig(tmp_path / "out.png")
    assert r"$\broken{$.flac" in figure.texts[0].get_text()
