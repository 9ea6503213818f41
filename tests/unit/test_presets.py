import numpy as np
import pytest
from helpers import noise

import specaugment_tf as sa
from benchmarks.references import REFERENCES, largest_error


@pytest.mark.parametrize(
    ("window", "theirs"), [("hamming", "hamming"), ("hann", "hanning"), ("rectangular",) * 2]
)
def test_the_kaldi_preset_has_kaldis_other_windows(window, theirs):
    wave = sa.read_audio(sa.example_audio()).numpy()
    out = sa.LogMelSpectrogram.from_preset("kaldi", window=window)(wave).numpy()
    assert largest_error("kaldi", out, REFERENCES["kaldi"](80, theirs)(wave)) < 2e-3


@pytest.mark.parametrize("data_format", ["time_first", "mel_first"])
def test_masks_land_on_the_speech_of_a_whisper_clip(data_format):
    layer = sa.LogMelSpectrogram.from_preset("whisper", data_format=data_format)
    features = layer(np.tile(noise(80_000) * 0.1, (16, 1)), 80_000)
    out = sa.TimeMasking(100, 2, data_format=data_format)(features, training=True)
    changed = np.any(out != features, axis=1 if data_format == "mel_first" else 2)
    assert layer.output_lengths([80_000, 80_001]).numpy().tolist() == [500, 501]
    assert changed[:, :500].any(axis=1).all()
    assert not changed[:, 500:].any()


def test_unknown_presets_and_options_are_named():
    with pytest.raises(ValueError, match="'kaldi', 'whisper', 'librosa'"):
        sa.LogMelSpectrogram.from_preset("nemo")
    with pytest.raises((ValueError, TypeError), match="n_mels"):
        sa.LogMelSpectrogram.from_preset("kaldi", n_mels=40)
