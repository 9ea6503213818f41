"""Features in another layout than the default are an error, and are never misread."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import noise

import specaugment_tf as sa

WAVEFORMS = noise(2, 22050) * 0.1  # 44 frames of 128 mels, a shape that fits either layout


def make_mel_first_front_end():
    return sa.LogMelSpectrogram.from_preset("librosa", data_format="mel_first")


@pytest.mark.parametrize("layer_class", [sa.UtteranceNormalization, sa.SpecAugment])
def test_a_layer_after_a_mel_first_layer_needs_its_data_format(layer_class):
    features = make_mel_first_front_end()(WAVEFORMS)
    symbolic = make_mel_first_front_end()(keras.Input((22050,)))
    normalized = sa.UtteranceNormalization(data_format="mel_first")(features)
    for inputs in features, normalized, symbolic, keras.layers.Dropout(0.1)(symbolic):
        with pytest.raises(ValueError, match='Pass data_format="mel_first" here too'):
            layer_class()(inputs)
        with pytest.raises(ValueError, match='Pass data_format="mel_first" here too'):
            layer_class.from_config(layer_class().get_config())(inputs)
    assert tuple(layer_class()(keras.layers.Permute((2, 1))(symbolic)).shape) == (None, 44, 128)


def test_a_function_after_a_mel_first_function_needs_its_data_format():
    features = sa.log_mel(WAVEFORMS, "librosa", data_format="mel_first")
    with pytest.raises(ValueError, match='Pass data_format="mel_first" here too'):
        sa.normalize(features)
    normalized = sa.normalize(features, data_format="mel_first")
    np.testing.assert_allclose(np.mean(normalized, axis=2), 0, atol=1e-4)
    with pytest.raises(ValueError, match='Pass data_format="mel_first" here too'):
        sa.spec_augment(normalized, seed=(1, 2))


@pytest.mark.parametrize(
    ("shape", "data_format", "message"),
    [
        ((313, 128, 3), None, "one example in the layout.*Add a batch axis"),
        ((313, 13, 3), None, "one example in the layout.*Add a batch axis"),
        ((8, 128, 44), None, "look like 128 mels by 44 frames"),
        ((8, 3, 128, 313), None, "layout with 3 channels.*tf.transpose"),
        ((8, 3, 128, 313), "mel_first", "layout with 3 channels.*tf.transpose"),
        ((8, 1, 128, 313), None, "layout with 1 channels.*tf.transpose"),
        ((8, 1, 313, 128), None, "layout with 1 channels.*tf.transpose"),
    ],
)
def test_a_shape_that_looks_like_another_layout_asks_for_the_layout(shape, data_format, message):
    features = tf.ones(shape)
    with pytest.raises(ValueError, match=message):
        tf.data.Dataset.from_tensors(features).map(sa.mapper(data_format=data_format))
    with pytest.raises(ValueError, match=message):
        sa.UtteranceNormalization(data_format=data_format)(features)
    assert sa.normalize(features, data_format="time_first").shape == shape
