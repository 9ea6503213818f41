"""The usual recipe: speed perturbation, batches by seconds, and batches of waveforms."""

import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from corpora import LENGTHS, TRANSCRIPTS, ids_of, numbers, write_sorted_set
from helpers import noise
from hypothesis import given, settings
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf import cli

SPEEDS = 0.9, 1.0, 1.1


@pytest.fixture(scope="module")
def tone(tmp_path_factory):
    path = tmp_path_factory.mktemp("tone") / "tone.wav"
    soundfile.write(path, np.sin(2 * np.pi * 1000 * np.arange(9900) / 16000) / 2, 16000)
    return path


def lengths_of(batches):
    return [n for batch in batches for n in batch["lengths"].numpy().tolist()]


@pytest.mark.parametrize("speed", SPEEDS)
def test_a_speed_changes_duration_and_pitch_alike(tone, speed):
    (element,) = sa.read_utterances([tone], speeds=[speed], waveforms=True)
    expected = np.sin(2 * np.pi * 1000 * speed * np.arange(round(9900 / speed)) / 16000) / 2
    np.testing.assert_allclose(element["waveforms"][200:-200], expected[200:-200], atol=1e-3)


def test_speeds_are_drawn_for_each_utterance_in_each_epoch_of_training(tone):
    def epochs(**options):
        dataset = sa.audio_batches([tone] * 300, speeds=SPEEDS, waveforms=True, seed=1, **options)
        return lengths_of(dataset), lengths_of(dataset)

    first, second = epochs()
    assert all(70 < first.count(n) < 130 for n in (11000, 9900, 9000))
    assert 0.2 < np.mean(np.equal(first, second)) < 0.46
    assert epochs() == (first, second)
    assert epochs(initial_epoch=1)[0] != first
    assert set(epochs(training=False)[0]) == {9900}


def test_a_pipeline_with_speeds_resumes(tone, tmp_path):
    first, second = (
        iter(sa.audio_batches([tone] * 5, 3, None, speeds=SPEEDS, seed=1, epochs=None))
        for _ in range(2)
    )
    next(first)
    path = tf.train.Checkpoint(iterator=first).save(str(tmp_path / "iterator"))
    tf.train.Checkpoint(iterator=second).restore(path)
    assert lengths_of(next(first) for _ in range(40)) == lengths_of(next(second) for _ in range(40))


def test_a_clip_is_not_slowed_beyond_whispers_30_seconds(tmp_path):
    soundfile.write(tmp_path / "a.wav", noise(464_000) / 9, 16000)
    options = {"front_end": "whisper", "speeds": [0.9], "bucket_boundaries": [700]}
    (batch,) = sa.audio_batches(tmp_path, waveforms=True, **options)
    assert (batch["lengths"], batch["waveforms"].shape) == ([464_000], (1, 480_000))


@given(st.lists(st.integers(0, 60), min_size=1, max_size=30), st.integers(10, 70), st.booleans())
@settings(max_examples=10)
def test_batches_by_seconds_are_full_but_never_over(tmp_path_factory, lengths, budget, fill):
    folder = write_sorted_set(tmp_path_factory.mktemp("set"), lengths, 1)
    options = {"bucket_boundaries": [4, 9, 25], "normalize": False, "static_batch_size": fill}
    batches = list(
        sa.record_batches(folder, None, None, batch_seconds=budget / 100, epochs=2, **options)
    )
    assert sorted(numbers(batches)) == sorted([*range(len(lengths))] * 2)
    short = []
    for batch in batches:
        size, frames, _ = batch["features"].shape
        assert size * frames <= budget or (size == 1 and batch["lengths"][0] > budget)
        short += [frames] * ((size + 1) * frames <= budget)
    assert all(short.count(frames) <= (0 if fill else 2) for frames in short)


def test_seconds_follow_the_front_ends_frame_rate(tone, records):
    front_end = sa.FrontEnd(8000, frame_step=160, num_mels=8)
    batches = sa.audio_batches([tone] * 7, policy=None, batch_seconds=10, front_end=front_end)
    assert [batch["features"].shape[:2] for batch in batches] == [(5, 100), (2, 100)]
    unmarked = tf.data.Dataset.from_tensors(next(iter(sa.read_records(records)))).repeat(9)
    with pytest.raises(ValueError, match="batch_seconds needs the frame rate"):
        sa.make_batches(unmarked, batch_seconds=8)
    batches = sa.make_batches(unmarked, policy=None, batch_seconds=8, front_end=sa.FrontEnd())
    assert [len(batch["ids"]) for batch in batches] == [8, 1]


def test_waveform_batches_give_a_model_the_features_of_the_pipeline(corpus):
    options = {"batch_seconds": 4, "training": False}
    waves = sa.audio_batches(corpus, waveforms=True, **options)
    assert {b["waveforms"].shape[1] for b in waves} == {16000, 32000, 64000, 1_152_000}
    assert sorted(lengths_of(waves)) == [240 + 160 * frames for frames in LENGTHS]
    assert sorted(ids_of(waves)) == sorted(TRANSCRIPTS)
    model = keras.Sequential([sa.LogMelSpectrogram(), sa.UtteranceNormalization()])
    expected = {
        e["ids"]: e for e in sa.audio_batches(corpus, **options).unbatch().as_numpy_iterator()
    }
    for batch in waves:
        for name, features in zip(batch["ids"].numpy(), model(batch["waveforms"]), strict=True):
            n = expected[name]["lengths"]
            np.testing.assert_allclose(features[:n], expected[name]["features"][:n], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 8, "batch_seconds": 9}, "not both"),
        ({"batch_seconds": 0}, "batch_seconds must be from"),
        ({"speeds": 0.9}, "speeds must be a list"),
        ({"speeds": [90, 100]}, "speeds must be from 0.5 to 2"),
        ({"waveforms": True, "policy": "LD"}, "into the model"),
        ({"waveforms": True, "normalize": True}, "into the model"),
    ],
)
def test_options_that_cannot_be_met_are_refused(tone, options, message):
    with pytest.raises(ValueError, match=message):
        sa.audio_batches([tone], **options)


@pytest.mark.parametrize("speeds", [["0.9", "1.0", "1.1"], ["0.9,1,1.1"]])
def test_prepare_writes_a_copy_at_each_speed(tone, tmp_path, speeds):
    assert cli.main(["prepare", str(tone.parent), str(tmp_path), "--speeds", *speeds]) == 0
    found = {e["ids"]: e["features"] for e in sa.read_records(tmp_path).as_numpy_iterator()}
    assert sorted(found) == [b"sp0.9-tone", b"sp1.1-tone", b"tone"]
    for name, speed in (b"sp0.9-tone", 0.9), (b"tone", 1), (b"sp1.1-tone", 1.1):
        (online,) = sa.read_utterances([tone], speeds=[speed])
        np.testing.assert_allclose(found[name], online["features"], atol=1e-3)
