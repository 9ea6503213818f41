"""Keras masks: from lengths and to lengths."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.inputs.lengths import Known
from specaugment_tf.inputs.padding import after_last_true
from specaugment_tf.layers.compat import note_of, with_mask, with_note
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import DenseOrRagged


def attach(x: tf.Tensor, lengths: tf.Tensor, time_axis: int) -> tf.Tensor:
    """Features `x` with a mask over their first `lengths` frames: `[batch]`, or a scalar.

    Pooling divides by a mask's sum and cuDNN refuses an empty one, so the first frame is always
    true. The mask carries the exact lengths, for the layers of ours that follow.
    """
    lengths.set_shape(x.shape[: lengths.shape.rank])
    # In int64, because a GPU would copy int32 lengths to the host and wait for them.
    frame_indices = tf.cast(tf.range(graph.size(x, time_axis)), tf.int64)
    mask = frame_indices < tf.maximum(tf.cast(lengths, tf.int64), 1)[..., None]
    if x.shape.rank == 4:  # Keras expects every axis but the channels.
        mask = tf.broadcast_to(tf.expand_dims(mask, 3 - time_axis), tf.shape(x)[:3])
    with_mask(x, with_count(mask, Known(lengths)))
    return x


def with_count(mask: tf.Tensor, lengths: Known) -> tf.Tensor:
    """`mask`, which now carries the exact lengths."""
    with_note(mask, "specaugment_lengths", lengths)
    return mask


def count_of(mask: tf.Tensor | None) -> Known | None:
    """The exact lengths, if the mask is ours."""
    known: Known | None = note_of(mask, "specaugment_lengths")
    return known


class Span(NamedTuple):
    """Where the examples lie in time: from a mask's first true value to its last."""

    lengths: Known | None = None
    start: tf.Tensor | None = None  # None where all are sure to start at 0

    def to_front(self, x: tf.Tensor, time_axis: int) -> tf.Tensor:
        """`x` with all its padding on the right, as the kernels take it."""
        return x if self.start is None else _rolled(x, self.start, time_axis)

    def back(self, x: tf.Tensor, time_axis: int) -> tf.Tensor:
        """The inverse of `to_front`."""
        return x if self.start is None else _rolled(x, -self.start, time_axis)


def _rolled(x: tf.Tensor, by: tf.Tensor, axis: int) -> tf.Tensor:
    size = graph.size(x, axis)
    sources = (tf.range(size) + by[..., None]) % tf.maximum(size, 1)
    return tf.ensure_shape(tf.gather(x, sources, axis=axis, batch_dims=by.shape.rank), x.shape)


def read(x: DenseOrRagged, mask: tf.Tensor | None, batched: bool, time_axis: int) -> Span:
    """What the mask of `x` says, if it has one."""
    if mask is None or isinstance(x, tf.RaggedTensor):
        return Span()
    own, mask = count_of(mask), tf.cast(mask, tf.bool)
    if mask.shape.rank < 1 + batched:
        return Span()  # It marks whole examples, not positions.
    if mask.shape.rank > 1 + batched:
        others = [axis for axis in range(int(batched), mask.shape.rank) if axis != time_axis]
        mask = tf.reduce_any(mask, others)
    if not mask.shape[-1:].is_compatible_with([x.shape[time_axis]]):
        raise ValueError(
            f"The Keras mask must have one value per position in time ({x.shape[time_axis]}), "
            f"got the shape {mask.shape}. Pass lengths instead."
        )
    if own:
        return Span(own)
    both = after_last_true(tf.stack([mask, tf.reverse(mask, [-1])]))
    end, from_start = tf.unstack(tf.cast(both, tf.int32))
    start = tf.minimum(tf.shape(mask)[-1] - from_start, end)
    return Span(Known(end - start), start)
