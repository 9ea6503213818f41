"""Corpora, records and the one-call pipelines."""

import json

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from corpora import LENGTHS, TRANSCRIPTS, ids_of
from helpers import assert_all_differ, noise

import specaugment_tf as sa
from benchmarks.references import REFERENCES


def test_training_batches_are_shuffled_augmented_fresh_and_reproducible(batches):
    def two_epochs():
        dataset = batches(2, seed=7)
        return [list(dataset), list(dataset)]

    epochs = two_epochs()
    assert ids_of(epochs[0]) != ids_of(epochs[1])
    assert sorted(ids_of(epochs[0])) == sorted(ids_of(epochs[1])) == sorted(TRANSCRIPTS)
    plain = list(batches(2, training=False))
    longest = [b["features"] for e in [*epochs, plain] for b in e if b["features"].shape[1] > 400]
    assert_all_differ(longest)
    tf.nest.map_structure(np.testing.assert_array_equal, epochs, two_epochs())


def test_a_static_batch_size_adds_empty_examples_and_loses_none(batches):
    dataset = batches(4, static_batch_size=True, epochs=2)
    assert {spec.shape[0] for spec in dataset.element_spec.values()} == {4}
    assert sorted(ids_of(dataset)) == sorted([*TRANSCRIPTS] * 2)
    assert sum(int(np.sum(batch["lengths"])) for batch in dataset) == 2 * sum(LENGTHS)


@pytest.mark.parametrize("size", [{"batch_size": 5}, {"batch_seconds": 201}])
def test_static_frames_leave_no_axis_unknown_and_lose_nothing(batches, size):
    dataset = batches(**size, static_batch_size=True, static_frames=4000, epochs=2)
    assert dataset.element_spec["features"].shape == [5, 4000, 80]
    assert sorted(ids_of(dataset)) == sorted([*TRANSCRIPTS] * 2)
    assert sum(int(np.sum(batch["lengths"])) for batch in dataset) == 2 * sum(LENGTHS)


def test_static_frames_count_hops_of_a_waveform(corpus):
    dataset = sa.audio_batches(corpus, 5, waveforms=True, static_frames=4000)
    assert dataset.element_spec["waveforms"].shape.as_list() == [None, 4000 * 160]
    assert sorted(ids_of(dataset)) == sorted(TRANSCRIPTS)


def test_an_utterance_past_static_frames_is_named_and_not_cut(batches):
    name = f"{LENGTHS.index(max(LENGTHS)):04}"
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"static_frames.*{name}"):
        list(batches(2, static_frames=max(LENGTHS) - 1))


def test_without_boundary_padding_a_batch_is_as_long_as_its_longest(batches):
    for batch in batches(3, None, pad_to_boundary=False):
        assert batch["features"].shape[1] == np.max(batch["lengths"])


@pytest.mark.parametrize("count", [2, 3, 13])
def test_workers_share_the_utterances_out(batches, count):
    shares = [ids_of(batches(2, None, worker_index=i, num_workers=count)) for i in range(count)]
    assert sorted(name for share in shares for name in share) == sorted(TRANSCRIPTS)
    assert max(map(len, shares)) <= max(12 // count, 4)


def test_a_number_of_workers_that_nothing_places_this_one_in_is_refused(batches, monkeypatch):
    with pytest.raises(ValueError, match="needs a worker_index"):
        batches(num_workers=4)
    config = {"cluster": {"worker": ["localhost:1"] * 2}, "task": {"type": "worker", "index": 1}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with pytest.raises(ValueError, match="needs a worker_index"):
        batches(num_workers=4)
    assert len(ids_of(batches(2, None, num_workers=2))) == 6


@pytest.mark.parametrize("taken", [3, 6, 11])
def test_an_endless_pipeline_resumes_from_a_checkpoint(batches, tmp_path, taken):
    first, second = (iter(batches(2, seed=7, epochs=None)) for _ in range(2))
    for _ in range(taken):
        next(first)
    path = tf.train.Checkpoint(iterator=first).save(str(tmp_path / "iterator"))
    tf.train.Checkpoint(iterator=second).restore(path)
    for _ in range(16):
        tf.nest.map_structure(np.testing.assert_array_equal, next(second), next(first))


def test_whisper_pipelines_give_whispers_own_features_and_mark_the_speech(corpus, tmp_path):
    files = [corpus / "1/7/1-7-0001.flac"]
    expected = REFERENCES["whisper"](80)(sa.read_audio(files[0]).numpy())
    sa.prepare_records(files, tmp_path, "whisper", progress=False)
    unmarked = tf.data.Dataset.from_tensors(next(iter(sa.read_records(tmp_path))))
    for (batch,) in (
        sa.audio_batches(files, front_end="whisper", training=False),
        sa.record_batches(tmp_path, training=False, bucket_boundaries=[700]),
        sa.make_batches(sa.read_utterances(files, "whisper").map(lambda e: e), policy=None),
        sa.make_batches(unmarked, policy=None),
    ):
        assert batch["lengths"] == [32]
        np.testing.assert_allclose(batch["features"], expected[None], atol=1e-3)
    (batch,) = sa.record_batches(tmp_path)
    np.testing.assert_allclose(batch["features"][0, 32:], expected[32:], atol=1e-3)
    (batch,) = sa.record_batches(tmp_path, training=False, normalize=True)
    np.testing.assert_allclose(np.sum(batch["features"], axis=1), 0, atol=1e-4)


@pytest.mark.parametrize(
    ("samples", "scale", "message"), [(512_000, 0.1, "at most 30 s"), (9000, 3000, "like PCM")]
)
def test_a_clip_that_the_front_end_refuses_is_named(tmp_path, samples, scale, message):
    soundfile.write(tmp_path / "culprit.wav", noise(samples) * scale, 16000, "FLOAT")
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{message}.*culprit\.wav"):
        list(sa.audio_batches(tmp_path, front_end="whisper"))
    with pytest.raises(ValueError, match=rf"{message}.*culprit\.wav"):
        sa.prepare_records(tmp_path, tmp_path / "out", "whisper", progress=False)
