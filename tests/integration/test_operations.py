"""Lists as policies, and operations of one's own."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, in_mode, run_python
from own_operations import Fixed, Louder, plus
from unit.test_operations import SEED, SMALL, VALID, X, augment

import specaugment_tf as sa


def test_an_own_operation_draws_alike_in_every_mode_and_batch_size():
    expected = augment(Louder())
    for mode in "graph", "xla":
        out = in_mode(mode, lambda x: sa.spec_augment(x, Louder(), seed=SEED), X)(X)
        np.testing.assert_allclose(out, expected, atol=1e-6)
    np.testing.assert_allclose(augment(Louder(), np.tile(X, (30, 1, 1)))[:3], expected, atol=1e-6)


def test_draws_are_the_same_in_another_process():
    script = """
import numpy as np, specaugment_tf as sa
from own_operations import Louder
class Holder(Louder): pass
print(sa.spec_augment(np.ones((2, 2), "f"), Holder(3), seed=(1, 2)).numpy()[0, 0])
"""
    printed = run_python("-c", script, cwd=ROOT / "tests")
    assert float(printed) == pytest.approx(augment(Louder(3), np.ones((2, 2), "f"))[0, 0])


def test_an_operation_that_xla_cannot_compile_runs_uncompiled():
    class InNumPy(Fixed):
        jit_compile = False

    twice = InNumPy(lambda x, _: tf.numpy_function(lambda x: 2 * x, [x], x.dtype))
    for policy in SMALL, sa.Policy(5, freq_warp=2), sa.RandPolicy():
        np.testing.assert_allclose(augment([policy, twice]), 2 * augment(policy), atol=1e-3)
    assert not sa.SpecAugment([twice]).supports_jit


def test_every_policy_argument_takes_a_list(records):
    policy, dataset = [sa.TimeMasking(5), plus(100), sa.Policy()], tf.data.Dataset.from_tensors(X)
    for out in (
        sa.SpecAugment(policy)(X, training=True),
        next(iter(dataset.map(sa.mapper(policy)))),
        next(iter(sa.augment_dataset(dataset, policy))),
    ):
        assert np.any(out == 100)
        np.testing.assert_array_equal(out > 90, VALID)
    for batch in sa.record_batches(records, 12, policy):
        assert np.sum(batch["features"][..., 0] > 50) == np.sum(batch["lengths"])
    assert sa.preview(policy=[Louder(), "LB"]).axes[1].get_title("left").startswith("Louder")
