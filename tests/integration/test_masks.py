"""The Keras masks that the layers read and attach."""

import keras
import numpy as np
import pytest
from helpers import in_mode, noise, padded
from layer_cases import AUGMENTING, LAYERS
from unit import test_masks

import specaugment_tf as sa


@pytest.mark.parametrize("before", [[], [keras.layers.Masking()]], ids=["plain", "other mask"])
def test_lengths_for_the_first_of_two_layers_protect_the_padding_from_both(before):
    inputs, counts = keras.Input((None, 8)), keras.Input((), dtype="int32")
    first = sa.TimeMasking(9, seed=1)(before[0](inputs) if before else inputs, counts)
    model = keras.Model([inputs, counts], sa.BandGain(seed=1)(first))
    x, lengths = noise(3, 50, 8), np.array([50, 20, 0])
    for mode in "eager", "xla":
        run = in_mode(mode, lambda *inputs: model(list(inputs), training=True), x, lengths)
        changed = np.any(run(x, lengths) != x, axis=2)
        np.testing.assert_array_equal(changed, np.arange(50) < lengths[:, None])


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    "waves",
    [padded([noise(4000), noise(300), noise(0)]) * 0.1, noise(3, 300) * 0.1],
    ids=["in a batch", "alone"],
)
def test_silent_and_tiny_clips_leave_the_weights_finite(waves, jit):
    front = sa.LogMelSpectrogram(num_mels=16), sa.UtteranceNormalization()
    head = keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((None,)), *front, AUGMENTING["SpecAugment"](), *head])
    model.compile("sgd", "mse", jit_compile=jit)
    assert np.isfinite(model.fit(waves, np.ones(3), epochs=2, verbose=0).history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize("name", LAYERS)
def test_padding_on_the_left_gives_the_same_result_under_xla(name):
    test_masks.test_padding_on_the_left_gives_what_padding_on_the_right_does(name, "xla")
