"""Bad input is an error where one can be raised, and NaN where checks are dropped."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import noise

import specaugment_tf as sa


@pytest.mark.parametrize("shape", [(2, 80, 507), (2, 40, 101), (128, 3000), (2, 64, 400, 1)])
def test_features_that_look_mel_first_need_their_data_format(shape):
    x = noise(*shape)
    for run in (
        lambda **k: sa.SpecAugment("LD", **k)(x, training=True),
        lambda **k: sa.UtteranceNormalization(**k)(x),
        lambda **k: sa.time_warp(x, 9, 2, method="linear", **k),
        lambda **k: next(iter(tf.data.Dataset.from_tensors(x).map(sa.mapper("LD", **k)))),
    ):
        with pytest.raises(ValueError, match=r'look like.*Pass data_format="mel_first"'):
            run()
    for data_format in "time_first", "mel_first":
        assert sa.normalize(x, data_format=data_format).shape == shape


@pytest.mark.parametrize("width", [39, 80, 83, 128, 201, 257, 768])
def test_80_frames_of_any_usual_features_are_time_first(width):
    x = noise(2, 80, width)
    np.testing.assert_allclose(sa.normalize(x), x - x.mean(axis=1, keepdims=True), atol=1e-5)


def test_a_model_with_swapped_axes_is_refused_when_it_is_defined():
    for layer in sa.SpecAugment("LD"), sa.UtteranceNormalization():
        with pytest.raises(ValueError, match="data_format"):
            layer(keras.Input((80, 507)))
