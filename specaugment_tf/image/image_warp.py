"""`sparse_image_warp`, with the signature and results of TensorFlow Addons' function."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.image import spline
from specaugment_tf.image.interpolate import interpolate
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.inputs.features import working_dtype
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.compiling import map_batch, stored
from specaugment_tf.runtime.types import TensorLike

_RUN = 64  # pixels that the kernel takes as one frame, whatever the image's width


@graph.no_autograph
def sparse_image_warp(
    image: TensorLike,
    source_control_point_locations: TensorLike,
    dest_control_point_locations: TensorLike,
    interpolation_order: int = 2,
    regularization_weight: TensorLike = 0.0,
    num_boundary_points: int = 0,
    name: str = "sparse_image_warp",
) -> tuple[tf.Tensor, tf.Tensor]:
    """Warps images so that each source point lands on its destination.

    A polyharmonic spline spreads the points' displacements into a flow, and the output at p is the
    input at p - flow, bilinear and clamped. Gradients reach the image and both sets of points.

    Args:
        image: Floats, `[height, width]`, `[height, width, channels]` or
            `[batch, height, width, channels]`.
        source_control_point_locations: `[batch, points, 2]`, as (row, column).
        dest_control_point_locations: `[batch, points, 2]`.
        interpolation_order: 1 for r, 2 for the thin-plate spline r^2 log r, 3 for r^3, and so on.
        regularization_weight: Above 0, trades hitting the points for a smoother flow.
        num_boundary_points: n > 0 pins the corners, and n - 1 more points along each edge.
        name: A name scope for the operations.

    Returns:
        The warped image, in its shape and dtype, and the flow, `[batch, height, width, 2]`.

    Example:
        >>> image, flow = sparse_image_warp(
        ...     tf.ones([40, 60]), [[[20.0, 30.0]]], [[[22.0, 30.0]]], num_boundary_points=1
        ... )
        >>> round(float(flow[0, 22, 30, 0]), 3)
        2.0
    """
    order = validation.integer("interpolation_order", interpolation_order, 1, 16)
    boundary = validation.integer("num_boundary_points", num_boundary_points, 0, 1000)
    if not tf.is_tensor(regularization_weight):
        validation.number("regularization_weight", regularization_weight, 0)
    with tf.name_scope(name or "sparse_image_warp"):
        image = tf.convert_to_tensor(image)
        source = tf.convert_to_tensor(source_control_point_locations)
        dest = tf.convert_to_tensor(dest_control_point_locations, dtype_hint=source.dtype)
        source, dest = (_with_known_axes(points) for points in (source, dest))
        if image.shape.rank is None or (image.shape.rank > 2 and image.shape[-1] is None):
            return _by_channel(image, source, dest, order, regularization_weight, boundary)
        checks = Checks()
        _check(checks, image, source, dest, boundary)
        regularization = tf.convert_to_tensor(
            regularization_weight, dtype_hint=working_dtype(dest.dtype)
        )
        warped, flow = graph.call_traced(
            _warp,
            (order, boundary),
            (image, (0, 1, 2) if image.shape.rank == 4 else (0, 1)),
            (source, (0,)),
            (dest, (0,)),
            (regularization, ()),
        )
        if not tf.executing_eagerly():
            warped.set_shape(image.shape)
            sizes = image.shape[:3] if image.shape.rank == 4 else [1, *image.shape[:2]]
            flow.set_shape([*sizes, 2])
        return checks.guard(warped), checks.guard(flow)


def _with_known_axes(points: tf.Tensor) -> tf.Tensor:
    shape = [None, None, 2]
    return tf.ensure_shape(points, shape) if points.shape.is_compatible_with(shape) else points


def _by_channel(
    image: tf.Tensor, source: tf.Tensor, dest: tf.Tensor, *options: Any
) -> tuple[tf.Tensor, tf.Tensor]:
    """The warp for an unknown rank or number of channels: each channel is an image of its own."""
    rank = tf.rank(image)
    added = [[tf.cast(rank < 4, tf.int32), tf.cast(rank < 3, tf.int32)]]
    sizes = tf.pad(tf.shape(image), added, constant_values=1)
    images, height, width, channels = tf.unstack(sizes, 4)
    planes = tf.transpose(tf.reshape(image, [images, height, width, channels]), [0, 3, 1, 2])
    warped, flow = sparse_image_warp(
        tf.reshape(planes, [images * channels, height, width, 1]),
        *(tf.repeat(points, channels, axis=0) for points in (source, dest)),
        *options,
    )
    warped = tf.transpose(tf.reshape(warped, tf.shape(planes)), [0, 2, 3, 1])
    return tf.ensure_shape(tf.reshape(warped, tf.shape(image)), image.shape), flow[::channels]


def _check(
    checks: Checks, image: tf.Tensor, source: tf.Tensor, dest: tf.Tensor, boundary: int
) -> None:
    if not image.dtype.is_floating or image.shape.rank not in (2, 3, 4):
        raise ValueError(
            "image must be floats, [height, width], [height, width, channels] or "
            f"[batch, height, width, channels], got {image.dtype.name} {image.shape}."
        )
    checks.require_indexable("image", image)
    if (
        dest.shape.rank != 3
        or dest.shape[2] != 2
        or not source.shape.is_compatible_with(dest.shape)
    ):
        raise ValueError(
            "source_control_point_locations and dest_control_point_locations must both be "
            f"[batch, points, 2], got {source.shape} and {dest.shape}."
        )
    if not boundary and dest.shape[1] is not None and dest.shape[1] < 3:
        raise ValueError(
            f"A spline needs 3 control points that are not on one line, got {dest.shape[1]}. "
            "Add some, or pass num_boundary_points=1."
        )
    images, sets = graph.size(image, 0) if image.shape.rank == 4 else 1, graph.size(dest, 0)
    checks.require(
        images == sets,
        "dest_control_point_locations must hold one set of points per image. Their numbers are:",
        sets,
        images,
    )


def _boundary_points(count: int) -> np.ndarray:
    """`[4 * count, 2]` points at even steps around the unit square."""
    steps = np.arange(count) / max(count, 1)
    sides = (0, steps), (steps, 1), (1, 1 - steps), (1 - steps, 0)
    return np.concatenate([np.stack(np.broadcast_arrays(*side), axis=1) for side in sides])


def _fit(
    order: int,
    boundary: int,
    source: tf.Tensor,
    dest: tf.Tensor,
    sizes: tf.Tensor,
    weight: tf.Tensor,
) -> dict[str, tf.Tensor]:
    """The splines of an image of `sizes`, (height, width), as `[batch, n]` tables."""
    dtype = working_dtype(dest.dtype)
    source, dest, sizes = (tf.cast(x, dtype) for x in (source, dest, sizes))
    each = tf.ones([tf.shape(dest)[0], 1], dtype)
    pinned = each[..., None] * (_boundary_points(boundary) * (sizes - 1))
    flows = tf.concat([dest - source, tf.zeros_like(pinned)], axis=1)
    # Small coordinates keep float32 accurate. Even orders above 2 would give another spline.
    scale = 1 / tf.reduce_max(sizes) if order % 2 or order == 2 else tf.ones([], dtype)
    y, x = tf.unstack(tf.concat([dest, pinned], axis=1) * scale, axis=2)
    fitted = spline.fit(y, x, flows, order, tf.cast(weight, dtype) * scale**order)
    return {"y": y, "x": x, "down": fitted[..., 0], "right": fitted[..., 1], "scale": each * scale}


def _warp(
    order: int,
    boundary: int,
    image: tf.Tensor,
    source: tf.Tensor,
    dest: tf.Tensor,
    regularization: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    shape, channels = tf.shape(image), 1 if image.shape.rank == 2 else image.shape[-1]
    batch_size, sizes = (shape[0], shape[1:3]) if image.shape.rank == 4 else (1, shape[:2])
    tables = _fit(order, boundary, source, dest, sizes, regularization)
    tables["sizes"] = tf.tile(sizes[None], [batch_size, 1])

    # The pixels are cut into runs, so that one compilation serves every width.
    pixels = sizes[0] * sizes[1]
    runs = (pixels + _RUN - 1) // _RUN
    flat = tf.reshape(image, [batch_size, pixels, channels])
    flat = tf.pad(flat, [[0, 0], [0, runs * _RUN - pixels], [0, 0]])

    def kernel(values: tf.Tensor, tables: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        own = {name: table[:, None] for name, table in tables.items()}
        height, width = tf.split(tf.maximum(own["sizes"], 1), 2, axis=-1)
        count, runs = tf.unstack(tf.shape(values)[:2])
        cells = tf.reshape(
            tf.cast(stored(values), working_dtype(values.dtype)), [count, runs * _RUN * channels]
        )
        # One integer division a run; within it the numbers are small enough for floats.
        first = tf.range(runs)[:, None] * _RUN
        along = first % width + tf.range(_RUN)
        down = tf.cast((tf.cast(along, tf.float32) + 0.5) / tf.cast(width, tf.float32), tf.int32)
        row, column = first // width + down, along - down * width
        y, x = (tf.cast(at, own["y"].dtype) * own["scale"] for at in (row, column))
        flow_down, flow_right = (
            spline.evaluate(own["y"], own["x"], own[part], y, x, order)
            for part in ("down", "right")
        )

        # The last axis is the channel from here on.
        row, column, height, width, flow_down, flow_right = (
            x[..., None] for x in (row, column, height, width, flow_down, flow_right)
        )

        def merge(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [count, runs, _RUN * x.shape[3]])

        def read_row(y: tf.Tensor, below: int) -> tf.Tensor:
            def read(x: tf.Tensor, right: int) -> tf.Tensor:
                pixel = tf.minimum((y + below) * width + x + right, runs * _RUN - 1)
                return tf.gather(cells, pixel * channels + tf.range(channels), batch_dims=1)

            return interpolate(read, column, flow_right, width - 1, copy_whole=False)

        warped = interpolate(read_row, row, flow_down, height - 1, copy_whole=False)
        return tf.cast(merge(warped), values.dtype), merge(tf.concat([flow_down, flow_right], 3))

    runs_of_pixels = tf.reshape(flat, [batch_size, runs, _RUN * channels])
    warped, flow = (
        tf.reshape(x, [batch_size, runs * _RUN, x.shape[2] // _RUN])[:, :pixels]
        for x in map_batch(kernel, (), runs_of_pixels, tables, in_runs=True)
    )
    flow = tf.reshape(flow, [batch_size, sizes[0], sizes[1], 2])
    return tf.reshape(warped, shape), tf.cast(flow, dest.dtype) if dest.dtype.is_floating else flow
