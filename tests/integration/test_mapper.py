import collections
import dataclasses
import gc

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_all_differ, noise
from unit.test_mapper import POLICY, X, arrays, both_ways, copies

import specaugment_tf as sa

Pair = collections.namedtuple("Pair", "audio label")


@both_ways
@pytest.mark.parametrize(
    ("build", "path"),
    [
        (lambda x: x, None),
        (lambda x: (x, "label"), None),
        (lambda x: ((x, X), "label"), None),
        (lambda x: (X, x), 1),
        (lambda x: {"a": X, "mel": x}, "mel"),
        (lambda x: ({"a": X, "mel": x}, 3), (0, "mel")),
        (lambda x: Pair(x, 3), None),
        (lambda x: Pair(3, x), "label"),
    ],
)
def test_only_the_features_change(augmented, build, path):
    (expected,) = augmented(copies(1), POLICY, seed=1)
    dataset = tf.data.Dataset.from_tensors(build(X))
    result = augmented(dataset, POLICY, path, seed=1)
    assert result.element_spec == dataset.element_spec
    assert np.any(expected != X)
    wanted = next(iter(tf.data.Dataset.from_tensors(build(expected))))
    tf.nest.map_structure(np.testing.assert_array_equal, next(iter(result)), wanted)


@both_ways
def test_before_and_after_padded_or_ragged_batching(augmented):
    examples = [noise(n, 16) for n in (60, 25)]
    ragged = tf.RaggedTensor.from_row_lengths(np.concatenate(examples), [60, 25])
    singles = tf.data.Dataset.from_tensor_slices(ragged).map(lambda x: x)
    policy = dataclasses.replace(POLICY, fill=7.0)
    for dataset in (
        augmented(singles, policy).padded_batch(2),
        augmented(singles.padded_batch(2), policy),
        augmented(singles.ragged_batch(2), policy).map(lambda x: x.to_tensor()),
    ):
        (out,) = arrays(dataset)
        assert (out == 7).any()
        assert not out[1, 25:].any()


@both_ways
@pytest.mark.parametrize("seed", [None, 7])
def test_epochs_differ_and_a_rerun_reproduces_them(augmented, seed):
    def two_epochs():
        tf.random.set_seed(3)
        dataset = augmented(copies(5), POLICY, seed=seed)
        return arrays(dataset) + arrays(dataset)

    assert_all_differ(two_epochs())
    np.testing.assert_array_equal(two_epochs(), two_epochs())


@both_ways
def test_workers_with_one_seed_draw_apart(augmented, monkeypatch):
    given = [arrays(augmented(copies(2), POLICY, seed=7, worker_index=i)) for i in range(2)]
    assert_all_differ(given[0] + given[1])
    cluster = '"cluster": {"chief": ["localhost:1"], "worker": ["localhost:2"]}'
    monkeypatch.setenv("TF_CONFIG", f'{{{cluster}, "task": {{"type": "worker", "index": 0}}}}')
    np.testing.assert_array_equal(arrays(augmented(copies(2), POLICY, seed=7)), given[1])


@both_ways
def test_rand_spec_augment_works_as_a_name_a_policy_or_a_layer(augmented):
    forms = "randspecaugment", sa.RandPolicy(), sa.RandSpecAugment()
    first, *others = (arrays(augmented(copies(2), form, seed=1)) for form in forms)
    assert_all_differ([X, *first])
    np.testing.assert_allclose(others, [first, first], atol=1e-5)


@both_ways
def test_a_variable_changes_the_strength_of_a_running_pipeline(augmented):
    strength = tf.Variable(0.0)
    dataset = augmented(copies(1), POLICY, strength=strength)
    np.testing.assert_array_equal(arrays(dataset), [X])
    strength.assign(1.0)
    assert_all_differ([X, *dataset])


@both_ways
def test_fit_sees_fresh_draws_every_epoch_also_after_predict(augmented):
    dataset = augmented(copies(2).map(lambda x: (x, x)), POLICY, seed=1)
    dense = keras.layers.Dense(16, kernel_initializer="identity")
    model = keras.Sequential([keras.Input((None, 16)), dense])
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.predict(X, verbose=0)
    losses = model.fit(dataset, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert_all_differ([0.0, *losses])


def test_the_mapper_never_repeats_in_parallel():
    assert_all_differ(copies(1000).map(sa.mapper(POLICY), num_parallel_calls=8))


def test_augment_dataset_reproduces_under_any_parallelism():
    serial, parallel = (
        arrays(sa.augment_dataset(copies(50), POLICY, seed=7, num_parallel_calls=n))
        for n in (None, 8)
    )
    np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize("known_size", [True, False])
def test_fit_resumed_at_initial_epoch_carries_on_with_the_same_draws(known_size):
    def losses(initial_epoch):
        dataset = copies(2).map(lambda x: (x, x))
        dataset = dataset if known_size else dataset.filter(lambda *_: True)
        dataset = sa.augment_dataset(dataset, POLICY, seed=1, initial_epoch=initial_epoch)
        assert (dataset.cardinality() == 2) == known_size
        dense = keras.layers.Dense(16, kernel_initializer="identity")
        model = keras.Sequential([keras.Input((None, 16)), dense])
        model.compile(keras.optimizers.SGD(0.0), "mse")
        options = {"initial_epoch": initial_epoch, "verbose": 0, "shuffle": False}
        return model.fit(dataset, epochs=4, **options).history["loss"]

    whole = losses(0)
    assert_all_differ(whole)
    assert losses(2) == whole[2:]


@pytest.mark.parametrize("taken", [1, 3, 7])
def test_a_saved_iterator_resumes_exactly(tmp_path, taken):
    def pipeline():
        files = tf.data.Dataset.from_tensor_slices([str(sa.example_audio())] * 3).repeat()
        features = files.map(sa.read_audio).map(lambda x: sa.normalize(sa.log_mel(x[:32000])))
        features = features.map(lambda x: (x, tf.shape(x)[0]))
        return iter(sa.augment_dataset(features, "LD", lengths=1, seed=7))

    first, second = pipeline(), pipeline()
    for _ in range(taken):
        next(first)
    path = tf.train.Checkpoint(iterator=first).save(str(tmp_path / "iterator"))
    tf.train.Checkpoint(iterator=second).restore(path)
    for _ in range(8):
        np.testing.assert_array_equal(next(second)[0], next(first)[0])


@pytest.mark.timeout(240)
@pytest.mark.parametrize(
    "policy",
    ["LD", "Conformer", "RandSpecAugment", sa.Policy(80, warp_method="linear", fill="noise")],
)
@pytest.mark.parametrize("threads_per_op", [1, 0])
def test_no_path_hangs_with_more_parallel_calls_than_cores(policy, threads_per_op):
    waves, options = tf.constant(noise(8, 200_000) * 0.1), tf.data.Options()
    options.threading.max_intra_op_parallelism = threads_per_op
    dataset = tf.data.Dataset.range(24).map(lambda i: waves[:, : 170_000 + 1001 * i])
    dataset = dataset.map(sa.LogMelSpectrogram(), 16).map(sa.UtteranceNormalization(), 16)
    dataset = dataset.map(sa.mapper(policy), 16).with_options(options)
    assert [bool(np.isfinite(x).all()) for x in dataset] == [True] * 24


@pytest.mark.timeout(240)
def test_the_image_warp_does_not_hang_in_parallel_maps():
    images, points = noise(4, 128, 128, 3), np.abs(noise(4, 5, 2)) * 30
    dataset = tf.data.Dataset.from_tensors(images).repeat(48)
    options = tf.data.Options()
    options.threading.max_intra_op_parallelism = 0
    warped = dataset.map(lambda x: sa.sparse_image_warp(x, points, points + 1)[0], 16)
    for out in warped.with_options(options):
        np.testing.assert_allclose(out[:, 1:, 1:], images[:, :-1, :-1], atol=0.01)


@both_ways
@pytest.mark.parametrize("probability", [1, 0.5])
@pytest.mark.parametrize("other", [(0, 9, 1), (0, 0, 0, 19, 1)])
def test_different_policies_with_one_seed_draw_independently(augmented, other, probability):
    dataset = tf.data.Dataset.from_tensors(np.ones((2000, 20, 20), np.float32))
    policies = (sa.Policy(*sizes, probability=probability) for sizes in ((0, 0, 0, 9, 1), other))
    widths = [np.sum(arrays(augmented(dataset, p, seed=1))[0] == 0, axis=(1, 2)) for p in policies]
    assert abs(np.corrcoef(widths)[0, 1]) < 0.1


@pytest.mark.parametrize("seed", [None, 1])
def test_a_mapper_may_be_made_inside_the_mapped_function(seed):
    dataset = copies(3).map(lambda x: (sa.mapper(POLICY, seed=seed)(x), 0))
    gc.collect()
    assert_all_differ([X, *(x for _ in range(2) for x, _ in dataset)])


@pytest.mark.parametrize("seed", [None, 1])
def test_inside_interleave_augment_dataset_is_refused_and_the_mapper_never_repeats(seed):
    outer = tf.data.Dataset.range(6)
    with pytest.raises(ValueError, match="same draws"):
        outer.interleave(lambda _: sa.augment_dataset(copies(3), POLICY, seed=seed))
    assert_all_differ(outer.interleave(lambda _: copies(3).map(sa.mapper(POLICY, seed=seed))))


@both_ways
def test_a_layer_brings_its_data_format_and_its_seed(augmented):
    layer = sa.SpecAugment(POLICY, seed=1, data_format="mel_first")
    out = arrays(augmented(copies(1).map(tf.linalg.matrix_transpose), layer))
    np.testing.assert_allclose(np.swapaxes(out, 2, 3), arrays(augmented(copies(1), POLICY, seed=1)))
