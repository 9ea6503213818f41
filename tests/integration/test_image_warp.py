import numpy as np
import pytest
import tensorflow as tf
from helpers import needs_addons
from unit.test_image_warp import case

import specaugment_tf as sa


@needs_addons
@pytest.mark.parametrize(
    ("shape", "points", "options"),
    [
        ((20, 30), 6, (2, 0.0, 0)),
        ((20, 30, 2), 1, (2, 0.0, 1)),
        ((2, 21, 130, 3), 6, (1, 0.0, 2)),
        ((2, 21, 13, 1), 40, (2, 5.0, 3)),
        ((1, 20, 30, 1), 6, (3, 0.1, 1)),
        ((1, 20, 30, 1), 6, (4, 0.1, 1)),
        ((1, 20, 30, 1), 6, (5, 0.0, 1)),
        ((1, 20, 30, 1), 6, (6, 0.0, 0)),
    ],
)
def test_values_and_gradients_equal_the_real_addons_in_float64(shape, points, options):
    import tensorflow_addons as tfa

    inputs, results = [tf.constant(x) for x in case(shape, points)], []
    for warp in (sa.sparse_image_warp, tfa.image.sparse_image_warp):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            warped, flow = warp(*inputs, *options)
            # On the edges, pinned pixels sit on a kink, where either slope is right.
            loss = tf.reduce_sum(tf.reshape(warped, [*flow.shape[:3], -1])[:, 1:-1, 1:-1] ** 2)
        results.append([warped, flow, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))])
    for ours, theirs in zip(*results, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 3), (2, 9, 11, 3)])
@pytest.mark.parametrize("known_rank", [False, True])
def test_shapes_may_be_unknown_while_tracing(shape, known_rank, jit):
    inputs = case(shape, dtype=np.float32)
    specs = [tf.TensorSpec([None] * x.ndim if known_rank else None) for x in inputs]
    warp = tf.function(lambda *x: sa.sparse_image_warp(*x), input_signature=specs, jit_compile=jit)
    for out, expected in zip(warp(*inputs), sa.sparse_image_warp(*inputs), strict=True):
        assert out.shape == expected.shape
        np.testing.assert_allclose(out, expected, atol=5e-3)


def test_gradients_equal_finite_differences():
    def loss(*inputs):
        return tf.reduce_sum(sa.sparse_image_warp(*inputs)[0] ** 2)

    exact, numeric = tf.test.compute_gradient(loss, list(case((1, 6, 7, 1), 4)), delta=1e-6)
    for a, b in zip(exact, numeric, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
