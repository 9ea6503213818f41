"""RandSpecAugment with a choice of operations."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_follows, in_mode, noise
from own_operations import Fixed, Louder, plus, times
from scipy import stats

import specaugment_tf as sa

ONES = np.ones((4000, 2, 2), "f")


def augment(policy, x=ONES, **options):
    return sa.spec_augment(x, policy, seed=(1, 2), **options).numpy()


def test_each_slot_runs_one_operation_even_if_the_others_ignore_their_strength(mode):
    policy = sa.RandPolicy(3, 0.5, operations=[plus(1), plus(10)])
    out = in_mode(mode, lambda x: sa.spec_augment(x, policy, seed=(1, 2)), ONES)(ONES)
    tens, ones = np.divmod(out.numpy()[:, 0, 0].astype(int) - 1, 10)
    assert (tens + ones == 3).all()
    assert_follows(tens, [1, 3, 3, 1])


def test_the_drawn_operations_run_in_the_order_of_the_list():
    out = augment(sa.RandPolicy(2, operations=[plus(1), times(10)]))
    assert set(out.ravel()) == {3, 20, 100}


def test_an_example_is_untouched_by_what_it_did_not_draw():
    x = tf.constant(noise(200, 5, 4))
    policy = sa.RandPolicy(1, operations=[Fixed(lambda x, _: x * np.nan), sa.Policy()])
    with tf.GradientTape() as tape:
        tape.watch(x)
        out = sa.spec_augment(x, policy, seed=(1, 2))
    spared = ~np.isnan(out).all(axis=(1, 2))
    assert_follows(spared.astype(int), [1, 1])
    assert out[spared].numpy().tobytes() == x[spared].numpy().tobytes()
    assert (tf.convert_to_tensor(tape.gradient(out, x)).numpy()[spared] == 1).all()


def test_strengths_are_uniform_up_to_the_magnitude_times_the_strength():
    class Shown(Louder):
        def draw(self, seed, lengths, mels, strength):
            return strength

    out = augment(sa.RandPolicy(1, 0.8, operations=[Shown()]), strength=0.5)[:, 0, 0] - 1
    assert stats.kstest(out, "uniform", (0, 0.4)).pvalue > 1e-4


def test_a_choice_may_be_a_list_a_chance_or_another_choice():
    inner = sa.RandPolicy(1, operations=[plus(100), plus(200)], probability=0.5)
    out = augment(sa.RandPolicy(1, operations=[[plus(1), times(2)], inner]))[:, 0, 0]
    assert_follows(np.searchsorted([1, 4, 101, 201], out), [2, 4, 1, 1])
    assert set(out) == {1, 4, 101, 201}


def test_slots_that_draw_one_mask_twice_give_two_masks():
    policy = sa.RandPolicy(2, 1, operations=[sa.TimeMasking(4), sa.Policy()])
    masked = augment(policy, np.ones((300, 400, 2), "f"))[..., 0] == 0
    assert set((np.diff(masked.astype(int), prepend=0) == 1).sum(axis=1)) == {0, 1, 2}


@pytest.mark.parametrize(("fill", "expected"), [(None, {1, 5, 6}), (7, {1, 7})])
def test_masks_keep_their_own_fill_unless_one_is_given(fill, expected):
    masks = [sa.TimeMasking(9, fill=5), sa.FrequencyMasking(3, fill=6)]
    out = augment(sa.RandPolicy(2, 1, operations=masks, fill=fill), np.ones((50, 20, 8), "f"))
    assert set(out.ravel()) == expected


def test_the_choice_is_saved():
    layer, x = (
        sa.RandSpecAugment(operations=[Louder(), sa.TimeMasking(9), "auto"], seed=1),
        noise(9, 30, 8),
    )
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    assert copy.policy == layer.policy == sa.Policy.from_json(layer.policy.to_json())
    np.testing.assert_array_equal(copy(x, training=True), layer(x, training=True))
    assert dataclasses.replace(layer.policy, num_ops=3).operations == layer.policy.operations


@pytest.mark.parametrize(
    ("operations", "message"),
    [([], "must hold something"), ("LB", "must be a list"), ([np.flipud], r"(?s)flipud.*def draw")],
)
def test_a_bad_choice_is_refused(operations, message):
    with pytest.raises(ValueError, match=message):
        sa.RandPolicy(operations=operations)
