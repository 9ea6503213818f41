"""Padding is found with no argument, and nothing depends on how much of it there is."""

import keras
import numpy as np
import pytest
from helpers import in_mode, noise, padded
from hypothesis import assume, given
from hypothesis import strategies as st
from layer_cases import AUGMENTING, FRONT_ENDS, LAYERS

import specaugment_tf as sa

FEATURE_LAYERS = [name for name in LAYERS if name not in FRONT_ENDS]


def found_lengths(x, mode="eager"):
    """How many frames of each example a gain changes."""
    out = in_mode(mode, lambda x: sa.band_gain(x, [0, x.shape[-1]], [9.0]), x)(x).numpy()
    return (~np.isclose(out, x, equal_nan=True)).any(axis=2).sum(axis=1).tolist()


def test_padding_is_trailing_zeros_or_identical_frames(mode):
    cases = {
        (1, 2, 3, 4, 5, 6): 6,
        (1, 2, 3, 4, 5, 0): 5,
        (1, 2, 3, 4, 7, 7): 4,
        (1, 1, 0, 0, 3, 4): 6,
        (1, 2, 2, 7, 7, 7): 3,
        (1, 2, 7, 7, 0, 0): 2,
        (7, 7, 7, 7, 7, 7): 6,
        (7, 7, 7, 0, 0, 0): 3,
        (0, 0, 0, 0, 0, 0): 0,
        (1, 2, 3, 7, 7, np.nextafter(np.float32(7), 9)): 3,
    }
    x = np.array(list(cases), np.float32)[..., None] * np.array([1, -2], np.float32)
    assert found_lengths(x, mode) == list(cases.values())


@pytest.mark.parametrize("name", FEATURE_LAYERS)
@given(
    lengths=st.lists(st.integers(1, 60), min_size=1, max_size=3),
    extra=st.integers(2, 40),
    value=st.sampled_from([0, 1, -23.03, -np.inf, np.nan]),
)
def test_padding_features_further_changes_no_valid_frame(name, lengths, extra, value):
    assume(name in AUGMENTING or not np.isnan(value))  # Normalisation never overwrites NaN.
    examples, layer = [noise(n, 16, seed=n) for n in lengths], LAYERS[name]()
    x, state = padded(examples, value, max(lengths) + extra), layer.get_weights()
    expected = layer(padded(examples), lengths, training=True).numpy()
    layer.set_weights(state)
    out = layer(x, training=True).numpy()
    for i, n in enumerate(lengths):
        np.testing.assert_allclose(out[i, :n], expected[i, :n], atol=1e-4, equal_nan=False)
        np.testing.assert_array_equal(out[i, n:], x[i, n:] if name in AUGMENTING else 0)


def test_kaldi_features_of_a_padded_batch_normalise_as_they_do_alone(speech):
    front_end = sa.LogMelSpectrogram.from_preset("kaldi")
    normalization = sa.UtteranceNormalization(unit_variance=True)
    for wave, result in zip(speech, normalization(front_end(padded(speech))), strict=True):
        alone = normalization(front_end(wave))
        assert np.abs(result[: len(alone)] - alone).mean() < 0.05


def test_rescaling_between_two_layers_keeps_masks_out_of_the_padding():
    waves = keras.Input((None,))
    features = keras.layers.Lambda(lambda x: (x + 4) / 4)(sa.LogMelSpectrogram()(waves))
    model = keras.Model(waves, sa.TimeMasking(30, 4, seed=1)(features))
    out = model(padded([noise(8000) * 0.1] * 16, size=64_000), training=True).numpy()
    assert (out[:, :48] == 0).any()
    assert (out[:, 48:] == 1).all()


def make_attention_model():
    waves = keras.Input((None,))
    x = sa.UtteranceNormalization()(sa.LogMelSpectrogram(num_mels=8, mask_zero=False)(waves))
    x = sa.SpecAugment(sa.Policy(0, 2), seed=1)(x)
    return keras.Model(waves, keras.layers.Dense(5)(keras.layers.MultiHeadAttention(1, 4)(x, x)))


def test_a_front_end_that_takes_waveforms_whole_attaches_no_mask():
    assert getattr(make_attention_model()(noise(4, 4000) * 0.1), "_keras_mask", None) is None


def test_a_few_zeros_at_the_end_of_a_chunk_are_audio(mode):
    x = padded([noise(1840 - zeros) * 0.1 for zeros in (0, 1, 8, 9)])
    out = in_mode(mode, lambda x: sa.log_mel(x), x)(x).numpy()
    assert out.any(axis=2).sum(axis=1).tolist() == [10, 10, 10, 9]
