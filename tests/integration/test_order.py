"""Every utterance comes once in each epoch, in a well-mixed order."""

import numpy as np
import pytest
import tensorflow as tf
from corpora import TRANSCRIPTS, ids_of, numbers, write_sorted_set
from hypothesis import given, settings
from hypothesis import strategies as st

import specaugment_tf as sa


@pytest.mark.parametrize(("count", "num_shards"), [(3000, 12), (30_000, 1), (30_000, 40)])
def test_a_sorted_set_is_mixed_anew_in_each_epoch(tmp_path, count, num_shards):
    dataset = sa.read_records(
        write_sorted_set(tmp_path, [1] * count, num_shards), shuffle=True, seed=1, epochs=2
    )
    epochs = numbers(dataset.batch(count)).reshape(2, count)
    assert (np.sort(epochs) == np.arange(count)).all()
    assert np.abs(np.corrcoef([np.arange(count), *np.argsort(epochs)]) - np.eye(3)).max() < 0.1
    tenths = epochs[:, : count // 32 * 32].reshape(-1, 32) * 10 // count
    assert np.mean([len(set(batch)) for batch in tenths]) > 9


def test_the_spoken_digits_are_mixed(data, tmp_path):
    files = sorted((data / "fsdd" / "recordings").glob("*.wav"))
    sa.prepare_records(files, tmp_path, sa.FrontEnd(8000, num_mels=8), progress=False)
    digits = [int(name[0]) for name in ids_of(sa.record_batches(tmp_path, 32, None, seed=1))]
    assert len(digits) == 3000
    assert abs(np.corrcoef(digits, range(3000))[0, 1]) < 0.1
    assert set(digits[:100]) == set(range(10))


def test_a_large_set_keeps_its_order_shards_exactly_and_resumes(tmp_path):
    folder = write_sorted_set(tmp_path, [1] * 17_001, 3)
    assert numbers(sa.read_records(folder).batch(999)).tolist() == list(range(17_001))
    options = {"shuffle": True, "seed": 1, "num_workers": 2}
    shares = [numbers(sa.read_records(folder, worker_index=i, **options).batch(99)) for i in (0, 1)]
    assert sorted(np.concatenate(shares)) == list(range(17_001))
    assert abs(len(shares[0]) - len(shares[1])) < 9
    first, second = (
        iter(sa.read_records(folder, worker_index=0, epochs=None, **options).batch(8497))
        for _ in range(2)
    )
    next(first)
    path = tf.train.Checkpoint(iterator=first).save(str(tmp_path / "iterator"))
    tf.train.Checkpoint(iterator=second).restore(path)
    np.testing.assert_array_equal(next(second)["ids"], next(first)["ids"])


def test_a_manifest_that_miscounts_a_shard_is_refused(tmp_path):
    path = write_sorted_set(tmp_path, [1] * 9, 1) / "manifest.json"
    path.write_text(path.read_text().replace('"utterances": 9', '"utterances": 8'))
    with pytest.raises(ValueError, match="holds 9 records, not 8"):
        sa.read_records(tmp_path)


ENDLESS = {
    "one call": lambda folder: sa.record_batches(folder, 32, None, epochs=None, seed=1),
    "three epochs": lambda folder: sa.record_batches(folder, 32, None, epochs=3, seed=1),
    "mapped": lambda folder: sa.make_batches(
        sa.read_records(folder, shuffle=True, epochs=None).map(lambda e: e), 32, None
    ),
    "repeated": lambda folder: sa.make_batches(
        sa.read_records(folder, shuffle=True).repeat(), 32, None
    ),
}


@pytest.mark.parametrize("build", ENDLESS.values(), ids=ENDLESS)
def test_a_rare_length_comes_once_in_each_epoch(tmp_path, build):
    batches = list(build(write_sorted_set(tmp_path, [50] * 100 + [900], 4)).take(15))
    for epoch in batches[:5], batches[5:10], batches[10:]:
        assert sorted(len(batch["ids"]) for batch in epoch) == [1, 4, 32, 32, 32]
        assert sorted(numbers(epoch)) == list(range(101))


def test_audio_comes_once_in_each_epoch_too(corpus):
    ids = ids_of(sa.audio_batches(corpus, 5, None, epochs=None).take(12))
    assert [sorted(ids[i : i + 12]) for i in (0, 12, 24)] == [sorted(TRANSCRIPTS)] * 3


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12), st.integers(1, 4))
@settings(max_examples=10)
def test_every_epoch_has_the_batches_of_a_single_one(tmp_path_factory, lengths, batch_size):
    folder = write_sorted_set(tmp_path_factory.mktemp("set"), lengths, 1)
    options = {"training": False, "normalize": False, "bucket_boundaries": [2, 3]}
    single, double = (
        [tuple(numbers([b])) for b in sa.record_batches(folder, batch_size, epochs=n, **options)]
        for n in (1, 2)
    )
    assert sorted(sum(single, ())) == list(range(len(lengths)))
    assert sorted(double[: len(single)]) == sorted(double[len(single) :]) == sorted(single)


def test_an_endless_dataset_of_unknown_epochs_still_empties_its_buckets():
    def element(i):
        frames = tf.where(i == 0, 900, 1)
        return {"features": tf.ones([frames, 2]), "lengths": frames}

    utterances = tf.data.Dataset.range(10**6).repeat().map(element)
    batches = sa.make_batches(utterances, 2, None, normalize=False).take(1002)
    assert sum(900 in batch["lengths"] for batch in batches.as_numpy_iterator()) == 1
