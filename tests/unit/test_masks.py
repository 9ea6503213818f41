"""The Keras masks that the layers read and attach."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, noise, padded
from layer_cases import FRONT_ENDS, LAYERS, example_input

import specaugment_tf as sa
from specaugment_tf.layers.base import as_tensor
from specaugment_tf.layers.compat import mask_of


@pytest.mark.parametrize("name", [name for name in LAYERS if name not in FRONT_ENDS])
@pytest.mark.parametrize("training", [False, True])
def test_a_layer_passes_its_lengths_on_as_a_mask(name, training):
    x, lengths = example_input(name)
    x = as_tensor(x)
    mask = mask_of(LAYERS[name]()(x, lengths, training))
    np.testing.assert_array_equal(mask, np.arange(60) < lengths[:, None])
    assert mask_of(x) is None


@pytest.mark.parametrize("data_format", ["time_first", "mel_first"])
def test_the_mask_of_features_with_channels_fits_batch_normalisation(data_format):
    x = sa.UtteranceNormalization(data_format=data_format)(noise(2, 9, 8, 3), [8, 4])
    assert mask_of(x).shape == (2, 9, 8)
    assert np.array_equal(mask_of(x), np.any(x != 0, axis=3))
    assert np.isfinite(keras.layers.BatchNormalization()(x, training=True)).all()


def test_the_frame_that_keeps_a_mask_from_being_empty_is_still_padding():
    features = sa.LogMelSpectrogram()(padded([noise(4000) * 0.1, noise(0)]))
    out = sa.BandGain()(features, training=True)
    assert np.asarray(mask_of(out)).sum(axis=1).tolist() == [23, 1]
    assert not np.any(out[1])


@pytest.mark.parametrize("name", LAYERS)
def test_padding_on_the_left_gives_what_padding_on_the_right_does(name, mode):
    def to_left(x):
        return np.stack([np.roll(row, -n, axis=0) for row, n in zip(x, lengths, strict=True)])

    (x, lengths), layer = example_input(name), LAYERS[name]()
    expected = LAYERS[name]()(x, lengths, training=True)
    mask = to_left(np.arange(x.shape[1]) < lengths[:, None])
    out = in_mode(mode, lambda x, mask: layer(x, training=True, mask=mask), x, mask)(
        to_left(x), as_tensor(mask)
    )
    np.testing.assert_allclose(
        out, expected if name in FRONT_ENDS else to_left(expected), atol=2e-3
    )


def test_left_padding_in_other_layouts():
    x, mask = noise(8, 30), tf.range(30) >= 12
    expected = np.pad(x[:, 12:] - x[:, 12:].mean(axis=1, keepdims=True), [(0, 0), (12, 0)])
    layer = sa.UtteranceNormalization(data_format="mel_first")
    np.testing.assert_allclose(layer(x, mask=mask), expected, atol=1e-5)
    out = layer(x[None, ..., None], mask=mask[None])
    np.testing.assert_allclose(out[0, ..., 0], expected, atol=1e-5)
