"""Padding, shapes, types and execution modes of the stateless function."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, noise, padded, run_uncompiled
from hypothesis import given
from hypothesis import strategies as st
from unit.test_spec_augment import POLICIES, SEED, SMALL, every_policy

import specaugment_tf as sa


@every_policy
def test_eager_graph_and_xla_agree(policy):
    x = padded([noise(n, 8) for n in (40, 25, 1, 0)])
    eager, *others = (
        in_mode(mode, lambda x: sa.spec_augment(x, policy, seed=SEED), x)(x).numpy()
        for mode in ("eager", "graph", "xla")
    )
    assert (eager != x).any()
    for other in others:
        np.testing.assert_allclose(other, eager, atol=2e-3)
        np.testing.assert_array_equal(other == 0, eager == 0)


@pytest.mark.parametrize("method", ["spline", "linear"])
@pytest.mark.parametrize(
    "shape", [(1, 63), (1, 64), (2, 128), (1, 129), (3, 171), (65, 63), (600, 12)]
)
def test_sizes_at_the_edges_of_the_compiled_ones_equal_the_plain_kernel(method, shape):
    x, policy = noise(*shape, 8), dataclasses.replace(SMALL, warp_method=method)

    def augment(x):
        return sa.spec_augment(x, policy, seed=SEED)

    with run_uncompiled():
        expected = augment(x)
    np.testing.assert_allclose(augment(x), expected, atol=1e-2)


def test_a_function_that_was_traced_without_xla_can_be_compiled_later():
    x = padded([noise(40_000) * 0.1, noise(9000) * 0.1])
    traced = tf.function(lambda x: sa.spec_augment(sa.normalize(sa.log_mel(x)), "LD", seed=SEED))
    expected = traced(x)
    compiled = tf.function(traced.get_concrete_function(x), jit_compile=True)
    np.testing.assert_allclose(compiled(tf.constant(x)), expected, atol=0.02)


def test_a_tape_outside_the_callers_function_gets_the_same_gradient():
    x, gradients = tf.constant(noise(2, 30, 8)), []

    def augment(x):
        return sa.spec_augment(x, POLICIES["linear-mean"], seed=SEED)

    for function in augment, tf.function(augment).get_concrete_function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = function(x)
        gradients.append(tf.convert_to_tensor(tape.gradient(out, x, x)))
    np.testing.assert_allclose(*gradients, atol=1e-5)


@every_policy
@pytest.mark.parametrize("mode", ["graph", "xla"])
def test_gradients_equal_finite_differences_beside_nan_padding(policy, mode):
    x = padded([noise(30, 8), noise(20, 8)], np.nan).astype(np.float64)
    valid, direction, weights = ~np.isnan(x), noise(*x.shape, seed=1), noise(*x.shape, seed=2)

    def loss_and_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = sa.spec_augment(x, policy, seed=SEED, lengths=[30, 20])
            loss = tf.reduce_sum(tf.where(valid, out, 0) * weights)
        return loss, tf.convert_to_tensor(tape.gradient(loss, x))

    run = in_mode(mode, loss_and_gradient, x)
    gradient, step = run(x)[1].numpy(), 1e-5 * direction.astype(np.float64)
    assert not gradient[~valid].any()
    numeric = (run(x + step)[0] - run(x - step)[0]) / 2
    np.testing.assert_allclose(np.sum(gradient * step), numeric, rtol=1e-4)


batch_lengths = st.lists(st.integers(0, 40), min_size=1, max_size=3)


@every_policy
@given(
    lengths=batch_lengths, extra=st.integers(0, 30), value=st.sampled_from([999, np.nan, -np.inf])
)
def test_padding_is_kept_and_never_reaches_valid_frames(policy, lengths, extra, value):
    examples = [noise(n, 8, seed=n) for n in lengths]
    inferred = sa.spec_augment(padded(examples), policy, seed=SEED).numpy()
    x = padded(examples, value, max(lengths) + extra)
    out = sa.spec_augment(x, policy, seed=SEED, lengths=lengths).numpy()
    for i, n in enumerate(lengths):
        np.testing.assert_allclose(out[i, :n], inferred[i, :n], atol=1e-4, equal_nan=False)
        np.testing.assert_array_equal(out[i, n:], x[i, n:])
        assert not inferred[i, n:].any()
