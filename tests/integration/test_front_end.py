"""The default front end, STFT and normalisation."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, noise, padded
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa

FRONT_ENDS = {
    "default": sa.FrontEnd(),
    "reflect-odd": sa.FrontEnd(
        22050, center=True, pad_mode="reflect", fft_length=999, num_mels=40, top_db=40
    ),
    "centred": sa.FrontEnd(center=True, window="hamming", power=1, output_offset=2),
    "gaps": sa.FrontEnd(frame_length=256, frame_step=300, num_mels=20),
    "kaldi-dither": sa.FrontEnd.from_preset("kaldi", dither=100, mask_zero=True),
    "fixed": sa.FrontEnd.from_preset("whisper", pad_to_seconds=0.25, mask_zero=True),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS.values(), ids=FRONT_ENDS)
@pytest.mark.parametrize("lengths", [[4000, 1234, 100, 0], [0, 0], []])
def test_xla_agrees_with_the_tiles(front_end, lengths):
    x = noise(len(lengths), 4000) * 0.1 * (np.arange(4000) < np.array(lengths)[:, None])

    def features(x):
        return sa.log_mel(x, front_end)

    np.testing.assert_allclose(in_mode("xla", features, x)(x), features(x), atol=2e-3)


def test_stereo_of_unknown_shape_is_refused_at_run_time():
    x = noise(16000, 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="looks like channels"):
        in_mode("graph", lambda x: sa.log_mel(x), x)(x)


@pytest.mark.parametrize("mode", ["graph", "xla"])
@pytest.mark.parametrize("name", ["default", "reflect-odd", "centred"])
def test_gradients_reach_the_waveform_and_not_its_padding(mode, name):
    x = padded([noise(2000) * 0.1, noise(900) * 0.1, np.zeros(800, "f"), noise(0)], np.nan)
    direction = noise(*x.shape, seed=5) * (np.nan_to_num(x) != 0)

    def loss_and_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            features = sa.log_mel(x, FRONT_ENDS[name], lengths=[2000, 900, 800, 0])
            loss = tf.reduce_sum(features[:2, :, 10:]) + 0 * tf.reduce_sum(features[2:])
        return loss, tf.convert_to_tensor(tape.gradient(loss, x))

    run = in_mode(mode, loss_and_gradient, x)
    gradient = run(x)[1].numpy()
    assert np.isfinite(gradient).all()
    assert not gradient[np.isnan(x)].any()
    numeric = (run(x + 3e-4 * direction)[0] - run(x - 3e-4 * direction)[0]) / 6e-4
    np.testing.assert_allclose(np.sum(gradient * direction), numeric, rtol=0.03)


@pytest.mark.parametrize("front_end", FRONT_ENDS.values(), ids=FRONT_ENDS)
@given(st.lists(st.integers(0, 4000), min_size=1, max_size=3), st.integers(9, 700))
def test_features_do_not_depend_on_batch_mates_or_padding(front_end, lengths, extra):
    waves = [noise(n, seed=n) * 0.1 for n in lengths]
    size = max(lengths) + extra
    inferred = sa.log_mel(padded(waves, size=size), front_end).numpy()
    given_lengths = sa.log_mel(padded(waves, np.nan, size), front_end, lengths=lengths).numpy()
    np.testing.assert_allclose(given_lengths, inferred, atol=1e-5, equal_nan=False)
    for wave, result in zip(waves, inferred, strict=True):
        alone = sa.log_mel(wave, front_end).numpy()
        np.testing.assert_allclose(result[: len(alone)], alone, atol=1e-3)
        assert not result[len(alone) :].any()
