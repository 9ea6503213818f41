"""Global statistics: measured, stored with records, and applied."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from corpora import LENGTHS
from helpers import ROOT, code_of, noise
from hypothesis import given, settings
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf.front_end import as_front_end

pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def frames(corpus):
    each = [sa.log_mel(sa.read_audio(path)) for path in corpus.rglob("*.flac")]
    return np.concatenate(each).astype(float)


def assert_describes(statistics, frames):
    assert statistics.frames == len(frames)
    np.testing.assert_allclose(statistics.mean, frames.mean(axis=0), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(statistics.variance, frames.var(axis=0), rtol=1e-5, atol=1e-9)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=5), st.sampled_from([0, 1e6]))
def test_parts_add_up_to_the_whole_and_survive_json(sizes, offset):
    x = np.random.default_rng(0).normal(offset, 1, (sum(sizes) + 1, 3))
    first, *rest = map(sa.Statistics.of, np.split(x, np.cumsum(sizes)))
    assert_describes(total := sum(rest, first), x)
    assert sa.Statistics(**json.loads(json.dumps(total.to_dict()))) == total


def test_audio_records_and_datasets_give_the_statistics_of_all_frames(
    corpus, records, frames, monkeypatch, capsys
):
    batches = sa.record_batches(records, training=False, normalize=False)
    config = {"cluster": {"worker": ["localhost:1"] * 2}, "task": {"type": "worker", "index": 1}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    for source in corpus, records, batches:
        assert_describes(sa.feature_statistics(source), frames)
    assert "12/12" in capsys.readouterr().err
    assert_describes(sa.read_manifest(records).statistics, frames)


def test_a_set_without_stored_statistics_is_measured():
    folder = ROOT / "tests" / "fixtures" / "records_v1"
    (element,) = sa.read_records(folder)
    assert_describes(sa.feature_statistics(folder), element["features"].numpy().astype(float))


def test_the_pipelines_normalise_as_keras_does_and_keep_the_padding_zero(corpus, records):
    statistics = sa.feature_statistics(records)
    layer = keras.layers.Normalization(mean=statistics.mean, variance=statistics.variance)
    for build, source in (sa.audio_batches, corpus), (sa.record_batches, records):
        raw, normalized = (build(source, training=False, normalize=n) for n in (False, statistics))
        for before, after in zip(raw, normalized, strict=True):
            valid = tf.sequence_mask(before["lengths"], before["features"].shape[1])[..., None]
            expected = np.where(valid, layer(before["features"]), 0)
            np.testing.assert_allclose(after["features"], expected, atol=1e-4)


def test_statistics_that_do_not_fit_are_refused(corpus, records):
    with pytest.raises(ValueError, match="for 2 mels, but the features have 80"):
        sa.audio_batches(corpus, normalize=sa.Statistics([0, 0], [1, 1]))
    with pytest.raises(ValueError, match="True, False or Statistics"):
        sa.audio_batches(corpus, normalize="global")
    with pytest.raises(ValueError, match="and no others"):
        sa.feature_statistics(records, "kaldi")
    with pytest.raises(ValueError, match="has no end"):
        sa.feature_statistics(sa.read_records(records, epochs=None))
    with pytest.raises(ValueError, match="nothing to measure"):
        sa.feature_statistics(list(corpus.rglob(f"*-{LENGTHS.index(0):04d}.flac")))
    with pytest.raises(ValueError, match="must be finite"):
        sa.Statistics([0, 0], [1, -1])


@given(st.lists(st.integers(0, 3000), max_size=6), st.sampled_from([None, "kaldi"]))
@settings(max_examples=10)
def test_the_serving_recipe_gives_the_whole_utterances_features_for_any_chunks(cuts, preset):
    code = code_of(ROOT / "docs" / "corpora.md")
    front_end, wave = as_front_end(preset), np.pad(noise(2000) / 9, 500)
    names = {"sa": sa, "np": np, "front_end": front_end, "statistics": sa.Statistics([1], [4])}
    exec(code[code.index("def stream") : code.index("path = ")], names)
    served = np.concatenate(list(names["stream"](np.split(wave, sorted(cuts)))))
    np.testing.assert_allclose(served, (sa.log_mel(wave, preset, lengths=3000) - 1) / 2, atol=1e-3)
