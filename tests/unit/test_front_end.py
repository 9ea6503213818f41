"""The default front end, STFT and normalisation."""

import librosa
import numpy as np
import pytest
import scipy.signal
import tensorflow as tf
from helpers import XLA_FFT_SLACK, in_mode, noise, padded
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa


def float64_log_mel(wave):
    frames = np.lib.stride_tricks.sliding_window_view(wave.astype(np.float64), 400)[::160]
    power = np.abs(np.fft.rfft(frames * scipy.signal.get_window("hann", 400), 512)) ** 2
    filters = tf.signal.linear_to_mel_weight_matrix(80, 257, 16000, 20, 8000, tf.float64)
    return np.log(np.maximum(power @ filters.numpy(), 1e-10))


def test_log_mel_of_real_speech_equals_float64(speech, mode):
    x, lengths, layer = padded(speech), np.array([len(w) for w in speech]), sa.LogMelSpectrogram()
    out = in_mode(mode, lambda x, n: layer(x, n), x, lengths)(x, lengths).numpy()
    for wave, result, count in zip(speech, out, layer.output_lengths(lengths), strict=True):
        expected = float64_log_mel(wave)
        assert count == len(expected)
        error = np.abs(result[:count] - expected) / (XLA_FFT_SLACK if mode == "xla" else 1)
        assert error[expected > expected.max() - np.log(1e6)].max() < 2e-4
        assert error.max() < 0.02
        assert not result[count:].any()


@pytest.mark.parametrize("pad_mode", ["constant", "reflect"])
@pytest.mark.parametrize(("samples", "fft"), [(16000, 512), (16001, 400), (4321, 601), (150, 512)])
@pytest.mark.filterwarnings("ignore:n_fft")
def test_centred_stft_equals_librosa(pad_mode, samples, fft):
    wave = noise(samples)
    expected = librosa.stft(wave, n_fft=fft, hop_length=160, win_length=400, pad_mode=pad_mode).T
    for power, reference in (None, expected), (1, np.abs(expected)), (3, np.abs(expected) ** 3):
        out = sa.STFT(fft_length=fft, center=True, pad_mode=pad_mode, power=power)(wave)
        np.testing.assert_allclose(out, reference, atol=1e-4 * np.abs(reference).max())


def test_uncentred_stft_equals_tf_signal():
    x = noise(2, 5000)
    np.testing.assert_allclose(sa.STFT(power=None)(x), tf.signal.stft(x, 400, 160), atol=1e-4)


def test_htk_filters_in_hz_equal_librosas():
    wave = noise(8000) * 0.1
    expected = librosa.feature.melspectrogram(
        y=wave, sr=16000, n_fft=512, hop_length=160, win_length=400, n_mels=40, htk=True, norm=None
    )
    layer = sa.LogMelSpectrogram(center=True, num_mels=40, min_freq=0, triangles="hz")
    np.testing.assert_allclose(layer(wave), np.log(expected.T), atol=1e-4)


def test_dither_has_its_deviation():
    power = sa.STFT(dither=3, power=2, window="rectangular", mask_zero=False)(np.zeros(80000))
    assert np.mean(power) / 400 == pytest.approx(9, rel=0.02)


def test_every_form_of_a_waveform_gives_the_same_features():
    pcm = (noise(3000) * 20).astype(np.int8)
    wave, layer = pcm / np.float32(128), sa.LogMelSpectrogram()
    expected = layer(wave).numpy()
    for form in (
        pcm,
        pcm.astype(np.int16) * 2**8,
        pcm.astype(np.int32) * 2**24,
        (pcm.astype(np.int16) + 128).astype(np.uint8),
        wave.astype(np.float64),
        wave.tolist(),
        wave[:, None],
    ):
        np.testing.assert_allclose(layer(form), expected, atol=1e-5)
    np.testing.assert_allclose(layer(wave[None, :, None])[0], expected, atol=1e-5)
    np.testing.assert_allclose(sa.LogMelSpectrogram(data_format="mel_first")(wave), expected.T)
    ragged = layer(tf.ragged.stack([wave, wave[:1000]]))
    assert ragged.row_lengths().numpy().tolist() == [17, 4]
    np.testing.assert_allclose(ragged[1], expected[:4], atol=1e-5)


def test_mask_zero_false_takes_trailing_silence_as_audio():
    wave = padded([noise(1000)], size=4000)[0]
    np.testing.assert_allclose(sa.LogMelSpectrogram(mask_zero=False)(wave)[-1], np.log(1e-10), 1e-6)


def test_a_clip_shorter_than_the_window_has_no_frames():
    assert sa.LogMelSpectrogram()(noise(2, 399)).shape == (2, 0, 80)
    assert sa.LogMelSpectrogram().output_lengths([0, 399, 400, 560]).numpy().tolist() == [
        0,
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (noise(16000, 2), {}, "looks like channels"),
        (noise(3, 16000, 2), {}, "looks like channels"),
        (noise(1, 1, 500, 1), {}, r"waveforms must be \[samples\]"),
        (np.ones(500, np.int64), {}, "got int64"),
        ((noise(9000) * 3000).round(), {}, "look like PCM integers"),
        (noise(9000) * 3000, {}, "look like PCM integers"),
        ((noise(2, 900) * 3000).astype(np.int32), {}, "look like 16-bit samples"),
        ([3, -2] * 300, {}, "look like 16-bit samples"),
        (noise(2, 500), {"lengths": [500, 501]}, "lengths must count samples"),
        (noise(2, 500), {"lengths": [1.0, 0.5]}, "lengths must be integers"),
    ],
)
def test_bad_waveforms_name_their_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        sa.LogMelSpectrogram()(x, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"frame_length": 512, "fft_length": 256},
        {"fft_length": 0},
        {"frame_step": 0},
        {"frame_length": 0.025},
        {"max_freq": 8001},
        {"min_freq": 8000},
        {"window": "kaiser"},
        {"power": None},
        {"num_mels": 1},
        {"pad_to_seconds": 30},
    ],
    ids=str,
)
def test_bad_settings_fail_in_the_constructor(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        sa.LogMelSpectrogram(**options)


@pytest.mark.filterwarnings("ignore:.*mel filters are empty")
@pytest.mark.parametrize("layer_class", [sa.STFT, sa.LogMelSpectrogram])
def test_frame_sizes_in_another_unit_are_told_to_count_samples(layer_class):
    with pytest.warns(UserWarning, match="counts samples.*frame_length=400"):
        layer_class(frame_length=25)
    with pytest.warns(UserWarning, match="counts samples.*frame_step=160"):
        layer_class(frame_step=10)
    with pytest.raises(ValueError, match="frame_length must be an integer number of samples"):
        layer_class(frame_length=0.025)


def test_empty_mel_filters_warn_with_the_fix():
    with pytest.warns(UserWarning, match="mel filters are empty.*Raise fft_length"):
        sa.LogMelSpectrogram(num_mels=200)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=3), st.booleans())
def test_normalisation_uses_valid_frames_only(lengths, unit_variance):
    examples = [noise(n, 4, seed=n) * 3 - 8 for n in lengths]
    out = sa.normalize(padded(examples, np.nan), lengths=lengths, unit_variance=unit_variance)
    for example, result in zip(examples, out.numpy(), strict=True):
        assert not result[len(example) :].any()
        if len(example) > 1:
            expected = (example - example.mean(0)) / (example.std(0) if unit_variance else 1)
            np.testing.assert_allclose(result[: len(example)], expected, atol=1e-3)


def test_a_constant_channel_normalises_to_zero_not_to_noise():
    x = np.full((3000, 4), np.log(1e-10), np.float32)
    assert not sa.UtteranceNormalization(unit_variance=True)(x).numpy().any()
