import numpy as np
import pytest
import soxr
import tensorflow as tf
from helpers import XLA_FFT_SLACK, in_mode, noise, padded

import specaugment_tf as sa
from benchmarks.references import REFERENCES, largest_error

CASES = [("kaldi", 80, 2e-3), ("whisper", 80, 1e-3), ("whisper", 128, 1e-3), ("librosa", 128, 0.02)]


@pytest.mark.parametrize(("name", "mels", "tolerance"), CASES)
def test_presets_equal_their_references_alone_and_in_padded_batches(speech, name, mels, tolerance):
    layer = sa.LogMelSpectrogram.from_preset(name, num_mels=mels)
    waves = [soxr.resample(wave, 16000, layer.front_end.sample_rate) for wave in speech]
    waves[0] = np.concatenate([waves[0], np.zeros(3000, "f")])  # Trailing silence is audio here.
    x, lengths = padded(waves, 0.7), np.array([len(wave) for wave in waves])
    batch = layer(x, lengths).numpy()
    compiled = in_mode("xla", lambda x, n: layer(x, n))(x, lengths).numpy()
    for i, wave in enumerate(waves):
        expected = REFERENCES[name](mels)(wave)
        for out in layer(wave).numpy(), batch[i, : len(expected)]:
            assert out.shape == expected.shape
            assert largest_error(name, out, expected) < tolerance
        error = largest_error(name, compiled[i, : len(expected)], expected)
        assert error < tolerance * XLA_FFT_SLACK
        if name != "whisper":
            assert layer.output_lengths(len(wave)) == len(expected)
            assert not batch[i, len(expected) :].any()


@pytest.mark.parametrize("samples", [1, 150, 479_700, 479_999, 480_000])
def test_whisper_takes_any_length_up_to_30_seconds(samples):
    wave = noise(samples) * 0.1
    out = sa.LogMelSpectrogram.from_preset("whisper")(wave)
    np.testing.assert_allclose(out, REFERENCES["whisper"](80)(wave), atol=1e-3)


def test_whisper_refuses_longer_clips_but_not_longer_padding():
    layer, x = sa.LogMelSpectrogram.from_preset("whisper"), noise(1, 480_001) * 0.1
    for run in layer, in_mode("xla", lambda x: layer(x)):
        with pytest.raises(ValueError, match="at most 30 s"):
            run(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="at most 30 s"):
        in_mode("graph", lambda x: layer(x), x)(x)
    np.testing.assert_allclose(layer(x, [16000]), layer(x[:, :16000]), atol=1e-5)
