"""Each example's length: checking and clamping the values that a caller gives."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.inputs.checks import Checks
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import Lengths, Size, TensorLike


class Known(NamedTuple):
    """Lengths that need no check: they were counted here, or have had one."""

    values: tf.Tensor


def per_example(checks: Checks, name: str, values: TensorLike, batch_size: Size) -> tf.Tensor:
    """`values` as a tensor, checked to hold one number per example or a scalar for all."""
    values = tf.convert_to_tensor(values)
    if values.shape.rank == 0:
        return values
    if values.shape.rank == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape.rank != 1:
        raise ValueError(f"{name} must have the shape [batch], got {values.shape}.")
    count = graph.size(values, 0)
    checks.require(
        count == batch_size,
        f"{name} must have one value per example. Their number and the batch size are:",
        count,
        batch_size,
    )
    return values


@graph.on_host()
def check_lengths(
    checks: Checks, lengths: Lengths, batch_size: Size, limit: Size, unit: str
) -> tf.Tensor | None:
    """`lengths` as an integer tensor, checked to lie from 0 to `limit`."""
    if lengths is None or isinstance(lengths, Known):
        return lengths and lengths.values
    given = per_example(checks, "lengths", lengths, batch_size)
    if not given.dtype.is_integer and given.shape.num_elements() != 0:
        raise ValueError(
            f"lengths must be integers that count {unit}, got {given.dtype.name}. "
            'For a Keras input, pass dtype="int32".'
        )
    if tf.is_symbolic_tensor(given) or tf.is_tensor(limit):
        wide = tf.cast(given, tf.int64 if given.dtype.size > 4 else tf.int32)
        holds = (wide >= 0) & (wide <= tf.cast(limit, wide.dtype))
    else:
        known = given.numpy()
        holds = (known >= 0) & (known <= limit)
    checks.require(
        holds,
        f"lengths must count {unit}, from 0 to the input's size. The size and the lengths are:",
        limit,
        given,
    )
    return given


@graph.on_host()
def clamp(lengths: tf.Tensor, batch_size: Size, limit: Size) -> tf.Tensor:
    """int32 `[batch]` lengths, with `limit` for any that is out of range.

    That happens only where checks are dropped. The whole example is NaN then, and none of it may
    pass for padding.
    """
    lengths = tf.cast(lengths, tf.int32)
    return tf.broadcast_to(tf.where(lengths < 0, limit, tf.minimum(lengths, limit)), [batch_size])


def valid_frames(lengths: tf.Tensor, frames: Size) -> tf.Tensor:
    """`[...]` lengths to `[..., frames]` booleans."""
    return tf.range(frames) < lengths[..., None]
