"""A layer's settings and state, under assignment and under Keras's scopes."""

import keras
import numpy as np
import pytest
from helpers import noise, padded

import specaugment_tf as sa
from specaugment_tf.layers.base import as_tensor


@pytest.mark.parametrize(
    ("make_layer", "name", "value"),
    [
        (sa.SpecAugment, "policy", sa.Policy()),
        (sa.TimeMasking, "seed", 3),
        (sa.TimeMasking, "data_format", "mel_first"),
        (sa.LogMelSpectrogram, "front_end", sa.FrontEnd(num_mels=40)),
        (sa.UtteranceNormalization, "unit_variance", True),
    ],
)
def test_assigning_to_a_setting_is_rejected_at_once(make_layer, name, value):
    layer = make_layer()
    config = layer.get_config()
    with pytest.raises(AttributeError, match=f"{name} is read-only.*Create a new layer"):
        setattr(layer, name, value)
    setattr(layer, name, getattr(layer, name))
    assert layer.get_config() == config


@pytest.mark.compiled
def test_assigning_to_strength_reaches_a_model_that_has_been_trained():
    layer = sa.TimeMasking(20, seed=1)
    identity = keras.layers.Dense(4, kernel_initializer="identity")
    model = keras.Sequential([keras.Input((30, 4)), layer, identity])
    model.compile(keras.optimizers.SGD(0.0), "mse")
    features = noise(8, 30, 4)
    assert model.fit(features, features, verbose=0).history["loss"][0] > 0.05
    layer.strength = 0.0
    assert model.fit(features, features, verbose=0).history["loss"] == [0]
    with pytest.raises(ValueError, match="strength must be from 0 to 1"):
        layer.strength = 2
    with pytest.raises(AttributeError, match=r"seed_state\.assign"):
        layer.seed_state = 0


@pytest.mark.skipif(not hasattr(keras, "StatelessScope"), reason="needs Keras 3")
def test_stateless_call_with_the_layers_own_variables_leaves_them_unchanged():
    layer = sa.TimeMasking(20, seed=1)
    features = as_tensor(noise(4, 50, 8))
    layer(features)
    state = layer.non_trainable_variables
    first, next_state = layer.stateless_call([], state, features, training=True)
    second, _ = layer.stateless_call([], state, features, training=True)
    third, _ = layer.stateless_call([], next_state, features, training=True)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, layer(features, training=True))
    np.testing.assert_array_equal(third, layer(features, training=True))
    assert np.any(third != first)


@pytest.mark.skipif(not hasattr(keras, "RematScope"), reason="needs Keras 3.9 or later")
def test_layers_created_in_a_remat_scope_keep_their_masks():
    with keras.RematScope("full"):
        front_end = sa.LogMelSpectrogram(num_mels=16)
        augmentation = sa.TimeMasking(5, seed=1)
    pooling = keras.layers.GlobalAveragePooling1D()
    waveforms = padded([noise(4000) * 0.1, noise(1040) * 0.1])
    features = np.asarray(front_end(waveforms))
    expected = [features[0].mean(axis=0), features[1, :5].mean(axis=0)]
    np.testing.assert_allclose(pooling(front_end(waveforms)), expected, atol=1e-5)
    np.testing.assert_allclose(pooling(augmentation(features, [23, 5])), expected, atol=1e-5)
