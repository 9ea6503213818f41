"""How often a policy is traced and compiled."""

import numpy as np
import tensorflow as tf
from helpers import noise, run_python, run_uncompiled
from own_operations import Fixed

import specaugment_tf as sa
from specaugment_tf.runtime import graph


def test_one_trace_serves_every_length():
    shapes = []
    policy = [sa.TimeWarp(5), Fixed(lambda x, _: shapes.append(x.shape.as_list()) or x)]

    def augment(x):
        return sa.spec_augment(x, policy, seed=(1, 2))

    for batch, frames in (2, 50), (3, 33), (1, 77):
        augment(noise(batch, frames, 8))
        assert tf.function(augment)(noise(batch, frames, 8)).shape == (batch, frames, 8)
    assert shapes[1:] == [[None, None, 8]]  # The first is the trial.


def test_one_kernel_serves_every_way_of_calling():
    traces, x = [], noise(2, 50, 8)
    policy = [sa.TimeMasking(5), Fixed(lambda x, _: traces.append(1) or x)]
    expected = sa.spec_augment(x, policy, seed=(1, 2))

    def augment(x, **options):
        return sa.spec_augment(x, policy, seed=(1, 2), **options)

    np.testing.assert_array_equal(augment(x, lengths=[50, 50]), expected)
    np.testing.assert_array_equal(
        augment(x[0].T, data_format="mel_first"), tf.transpose(expected[0])
    )
    np.testing.assert_array_equal(*tf.data.Dataset.from_tensors(x).map(augment), expected)
    assert len(traces) == 2  # The first is the trial.


def test_policies_that_differ_only_in_their_sizes_share_one_kernel():
    traces, features = [], np.ones((300, 50, 16), np.float32)
    trace_counter = Fixed(lambda x, _: traces.append(1) or x)
    for width in 3, 7, 12:
        policy = sa.Policy(width // 2, width, 1, 2 * width, 1, 1 - width / 99, probability=0.99)
        masked = sa.spec_augment(features, [policy, trace_counter], seed=(1, 2)).numpy() == 0
        assert masked.all(axis=1).sum(axis=1).max() == width
        assert masked.all(axis=2).sum(axis=1).max() == 2 * width
    assert len(traces) == 2  # The first is the trial.


def test_features_that_need_a_gradient_get_the_same_result_from_plain_operations():
    x, compiled = tf.constant(noise(2, 50, 8)), []
    policy = [sa.TimeWarp(5), Fixed(lambda x, _: compiled.append(graph.in_xla()) or x)]
    expected = sa.spec_augment(x, policy, seed=(1, 2))
    with tf.GradientTape() as tape:
        tape.watch(x)
        np.testing.assert_allclose(sa.spec_augment(x, policy, seed=(1, 2)), expected, atol=1e-4)
    assert compiled[1:] == [True, False]  # The first is the trial.


def test_running_functions_eagerly_gives_an_operation_the_callers_own_values():
    features, seen = noise(2, 50, 8), []
    policy = [Fixed(lambda x, _: seen.append(x) or x), "auto"]
    expected = sa.spec_augment(features, policy, seed=(1, 2))
    with run_uncompiled():
        result = sa.spec_augment(features, policy, seed=(1, 2))
    np.testing.assert_array_equal(seen[-1].numpy(), features)
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_few_compilations_serve_all_sizes(tmp_path):
    script = """
import tensorflow as tf, specaugment_tf as sa
layer = sa.SpecAugment("LD", warp_method="linear")
for step, frames in enumerate(range(100, 3500, 17)):
    layer.strength.assign(step / 200)
    layer(tf.ones([25 + step % 8, frames, 32]), lengths=frames - step % 50, training=True)
"""
    run_python("-c", script, env={"XLA_FLAGS": f"--xla_dump_to={tmp_path}"})
    compiled = [path.name for path in tmp_path.glob("*.before_optimizations.txt")]
    # Time is rounded up to 128, 256, 512, 768, 1024, 1536, 2048, 3072 or 4096.
    assert sum("batch_kernel" in name for name in compiled) == 9
    assert len(compiled) == 10  # and one for the draws
