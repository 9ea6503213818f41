import inspect

import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, needs_addons, noise
from scipy import ndimage
from scipy.interpolate import RBFInterpolator

import specaugment_tf as sa


def case(shape, points=6, dtype=np.float64):
    rng = np.random.default_rng(0)
    batch, sizes = (shape[0], shape[1:3]) if len(shape) == 4 else (1, shape[:2])
    source = rng.uniform(0.1, 0.9, (batch, points, 2)) * sizes
    dest = source + rng.normal(0, 1.5, source.shape)
    return tuple(x.astype(dtype) for x in (noise(*shape), source, dest))


@pytest.mark.parametrize(
    ("order", "kernel"), [(1, "linear"), (2, "thin_plate_spline"), (3, "cubic")]
)
def test_equals_scipy(mode, order, kernel):
    image, source, dest = case((2, 23, 70, 3), dtype=np.float32)
    warp = in_mode(mode, lambda x: sa.sparse_image_warp(x, source, dest, order), image)
    grid = np.indices((23, 70))
    for x, a, b, warped, flow in zip(image, source, dest, *warp(image), strict=True):
        spline = RBFInterpolator(b, b - a, kernel=kernel, degree=1)
        expected = spline(grid.reshape(2, -1).T).reshape(23, 70, 2)
        np.testing.assert_allclose(flow, expected, atol=2e-3)
        at = grid - expected.transpose(2, 0, 1)
        planes = [
            ndimage.map_coordinates(p, at, order=1, mode="nearest") for p in x.transpose(2, 0, 1)
        ]
        np.testing.assert_allclose(warped, np.stack(planes, axis=-1), atol=1e-2)


@needs_addons
def test_the_signature_is_addons():
    import tensorflow_addons as tfa

    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(warp).parameters.values()]
        for warp in (sa.sparse_image_warp, tfa.image.sparse_image_warp)
    )
    assert ours == theirs


def test_points_that_do_not_move_give_the_image_and_still_get_gradients():
    image, source, _ = case((1, 6, 7, 1), 4)
    dest = tf.Variable(source)
    with tf.GradientTape() as tape:
        warped, _ = sa.sparse_image_warp(image, source, dest)
        loss = tf.reduce_sum(warped**2)
    np.testing.assert_array_equal(warped, image)
    assert np.abs(tape.gradient(loss, dest)).min() > 0


def test_half_precision_images_keep_their_type_and_nan_stays_in_its_image():
    image, source, dest = case((2, 8, 8, 1), dtype=np.float32)
    image[1] = np.nan
    warped, flow = sa.sparse_image_warp(image.astype(np.float16), source, dest)
    assert (warped.dtype, flow.dtype) == (tf.float16, tf.float32)
    assert np.isfinite(warped[0]).all()


def test_bad_arguments_are_named():
    image, source, dest = case((2, 8, 8, 1))
    for arguments, message in [
        ((image[0, 0, 0], source, dest), "image must be"),
        ((image.astype(np.uint8), source, dest), "image must be floats"),
        ((image, source[0], dest[0]), r"\[batch, points, 2\]"),
        ((image, source[:1], dest[:1]), "one set of points per image"),
        ((image, source[:, :2], dest[:, :2]), "3 control points"),
        ((image, source, dest, 0), "interpolation_order"),
    ]:
        with pytest.raises(ValueError, match=message):
            sa.sparse_image_warp(*arguments)
