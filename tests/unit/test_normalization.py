"""Normalisation: what it takes for padding, and global statistics."""

import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from helpers import noise, padded
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf.layers.compat import mask_of


def test_a_steady_tone_is_not_erased_as_padding():
    period = np.sin(2 * np.pi * np.arange(16) / 16) / 4  # 1 kHz
    waveform = np.concatenate([noise(7000) * 0.1, np.tile(period, 2000)]).astype(np.float32)
    features = sa.log_mel(waveform).numpy()
    np.testing.assert_allclose(features[-1], features[-100], rtol=1e-6)
    np.testing.assert_allclose(sa.normalize(features), features - features.mean(0), atol=1e-3)


def test_one_hot_features_are_not_erased_as_padding():
    features = np.repeat(np.eye(4, dtype=np.float32), 25, axis=0)
    np.testing.assert_allclose(sa.UtteranceNormalization()(features), features - 0.25, atol=1e-6)


def test_padding_may_have_another_value_in_each_channel():
    features = noise(1, 20, 8, 2)
    features[:, 12:] = [-23, 0]
    normalized = sa.normalize(features).numpy()
    valid = features[:, :12]
    np.testing.assert_allclose(normalized[:, :12], valid - valid.mean(1), atol=1e-5)
    assert not normalized[:, 12:].any()


@pytest.mark.parametrize("preset", [None, "kaldi", "librosa"])
def test_nan_is_not_padding(preset):
    waveform = noise(16000) * 0.1
    waveform[8000:] = np.nan
    layer = sa.LogMelSpectrogram.from_preset(preset) if preset else sa.LogMelSpectrogram()
    assert np.isnan(sa.normalize(sa.log_mel(waveform, preset))).all()
    assert np.isnan(sa.UtteranceNormalization()(layer(waveform))).all()


STATISTICS = sa.Statistics([1.0, -2.0, 3.0, 0.5], [4.0, 1.0, 9.0, 2.25])


@given(st.lists(st.integers(0, 30), min_size=1, max_size=3), st.sampled_from([0, -23, np.nan]))
def test_global_normalisation_follows_its_definition_and_passes_the_mask_on(lengths, padding):
    features = padded([noise(length, 4, seed=length) for length in lengths], padding, size=32)
    is_valid = np.arange(32) < np.array(lengths)[:, None]
    expected = np.where(is_valid[..., None], (features - [1, -2, 3, 0.5]) / [2, 1, 3, 1.5], 0)
    normalized = sa.GlobalNormalization(STATISTICS)(features, lengths)
    np.testing.assert_allclose(normalized, expected, atol=1e-6)
    np.testing.assert_array_equal(mask_of(normalized)[:, 1:], is_valid[:, 1:])


def test_global_normalisation_takes_every_layout():
    features = padded([noise(9, 4), noise(5, 4, seed=1)])
    expected = sa.GlobalNormalization(STATISTICS)(features).numpy()
    assert not expected[1, 5:].any()
    mel_first = sa.GlobalNormalization(STATISTICS.to_dict(), data_format="mel_first")
    np.testing.assert_allclose(mel_first(features.swapaxes(1, 2)), expected.swapaxes(1, 2))
    stacked = sa.normalize(np.stack([features] * 2, axis=-1), statistics=STATISTICS)
    np.testing.assert_allclose(stacked, np.stack([expected] * 2, axis=-1))
    ragged = sa.normalize(tf.RaggedTensor.from_tensor(features, [9, 5]), statistics=STATISTICS)
    np.testing.assert_allclose(ragged.to_tensor(), expected)


def test_global_normalisation_rejects_statistics_that_do_not_fit():
    with pytest.raises(ValueError, match="for 4 mels, but the features have 80"):
        sa.GlobalNormalization(STATISTICS)(keras.Input((None, 80)))
    with pytest.raises(ValueError, match="statistics must be the result of feature_statistics"):
        sa.GlobalNormalization("statistics.json")


@pytest.mark.compiled
def test_the_layer_gives_the_tensor_of_the_pipelines(records):
    statistics = sa.feature_statistics(records)
    layer = sa.GlobalNormalization(statistics)
    raw_batches = sa.record_batches(records, training=False, normalize=False)
    batches = sa.record_batches(records, training=False, normalize=statistics)
    for raw_batch, batch in zip(raw_batches, batches, strict=True):
        np.testing.assert_allclose(layer(raw_batch["features"]), batch["features"], atol=1e-6)


@pytest.mark.compiled
def test_bins_that_are_empty_in_the_corpus_stay_bounded(tmp_path):
    telephone_speech = sa.read_audio(sa.example_audio(), 8000).numpy()
    soundfile.write(tmp_path / "call.wav", telephone_speech / 4, 8000)
    statistics = sa.feature_statistics(tmp_path, progress=False)
    assert statistics.variance.min() < 1e-6
    (batch,) = sa.audio_batches([sa.example_audio()], training=False, normalize=statistics)
    assert np.abs(batch["features"]).max() < 100
    np.testing.assert_array_equal(statistics.deviation[:50], np.sqrt(statistics.variance[:50]))
