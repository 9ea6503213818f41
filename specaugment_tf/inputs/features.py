"""The one way in for features: checks them, and turns every accepted layout into one."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.inputs import layouts
from specaugment_tf.inputs import lengths as lengths_ops
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.inputs.padding import infer_frame_lengths
from specaugment_tf.runtime import bounds, graph
from specaugment_tf.runtime.types import DenseOrRagged, Lengths, Settings, TensorLike


class Batch(NamedTuple):
    """Features as the kernels take them."""

    values: tf.Tensor  # [batch, time, mels * channels]
    lengths: tf.Tensor  # [batch], int32
    mels: int
    watched: bool = False  # by the caller's gradient tape


class Features:
    """A caller's features, checked and ready for a function of a `Batch`.

    Args:
        features, lengths, data_format: As in `spec_augment`.
        overwrites_padding: Whether the function does, so that padding is inferred strictly.
    """

    def __init__(
        self,
        features: TensorLike,
        lengths: Lengths,
        data_format: str | None,
        *,
        overwrites_padding: bool = False,
    ) -> None:
        if getattr(features, layouts.MEL_FIRST_ATTRIBUTE, False):
            layouts.require_data_format(data_format)
        self._overwrites_padding = overwrites_padding
        self._ragged: tf.RaggedTensor | None = (
            features if isinstance(features, tf.RaggedTensor) else None
        )
        if (ragged := self._ragged) is not None:
            if lengths is not None or data_format == "mel_first" or ragged.shape.rank < 3:
                raise ValueError(
                    "Ragged features must be [batch, (time), mel], and take no lengths: their rows "
                    f"give them. Got the shape {ragged.shape} and {data_format=}."
                )
            features, lengths = ragged.to_tensor(), ragged.row_lengths()
            data_format = "time_first"
        self._tensor = x = tf.convert_to_tensor(features)
        if not x.dtype.is_floating:
            raise ValueError(f"features must be floats, got {x.dtype.name}. Use tf.cast.")
        self.checks = Checks()
        self.checks.require_indexable("features", x)
        self.time_axis, self._mel_axis = layouts.find_axes(x.shape, data_format)
        self.mels: int = x.shape[self._mel_axis]
        self.batched = x.shape.rank > 2
        self.batch_size = graph.size(x, 0) if self.batched else 1
        self.frames = graph.size(x, self.time_axis)
        self.lengths = lengths_ops.check_lengths(
            self.checks, lengths, self.batch_size, self.frames, "frames"
        )

    def compute_lengths(self, function: Callable[[Batch], tf.Tensor]) -> tf.Tensor:
        """Return `function(batch)`, an int32 `[batch]` tensor."""
        return self._traced(function, ())

    def find_lengths(self) -> tf.Tensor:
        """int32 `[batch]`: the lengths that were given, or else where the padding starts."""
        if self.lengths is None:
            self.lengths = self.compute_lengths(_lengths_of)
        return lengths_ops.clamp(self.lengths, self.batch_size, self.frames)

    def like(self, features: TensorLike) -> Features:
        """Other features, which must have these sizes, with these lengths."""
        ragged, lengths = isinstance(features, tf.RaggedTensor), self.find_lengths()
        order = "mel_first" if self._mel_axis < self.time_axis else "time_first"
        other = Features(features, None if ragged else lengths_ops.Known(lengths), order)
        other.checks = Checks(earlier=self.checks)
        sizes = ([x.batch_size, x.frames, x.mels] for x in (other, self))
        other.checks.require_same("The batch, time and mel sizes of features", *sizes)
        if ragged:
            other.checks.require_same("The rows of features", other.lengths, lengths)
        return other

    def call(
        self, function: Callable[..., tf.Tensor], settings: Settings, *tensors: tf.Tensor
    ) -> DenseOrRagged:
        """`function(*settings, batch, *tensors)`, in the caller's layout.

        The first axis of each of `tensors` may vary between calls.
        """
        result = self._traced(function, settings, *tensors)
        if not tf.executing_eagerly():
            result.set_shape(self._tensor.shape)
        result = self.checks.guard(result)
        if self._mel_axis < self.time_axis:
            setattr(result, layouts.MEL_FIRST_ATTRIBUTE, True)
        if self._ragged is None:
            return result
        flat = tf.RaggedTensor.from_tensor(result, self.lengths).flat_values
        like = self._ragged.flat_values
        flat = tf.ensure_shape(tf.reshape(flat, tf.shape(like)), like.shape)
        return self._ragged.with_flat_values(flat)

    def _traced(
        self, function: Callable[..., tf.Tensor], settings: Settings, *tensors: tf.Tensor
    ) -> tf.Tensor:
        x = self._tensor
        axes = self.time_axis, self._mel_axis
        return graph.call_traced(
            _on_batch,
            (function, settings, *axes, self._overwrites_padding, graph.watched(x)),
            (x, (0, self.time_axis) if self.batched else (self.time_axis,)),
            *((tensor, (0,)) for tensor in (self.lengths, *tensors)),
        )


def _lengths_of(batch: Batch) -> tf.Tensor:
    return batch.lengths


def _on_batch(
    function: Callable[..., tf.Tensor],
    settings: Settings,
    time_axis: int,
    mel_axis: int,
    overwrites_padding: bool,
    watched: bool,
    x: tf.Tensor,
    lengths: tf.Tensor | None,
    *tensors: tf.Tensor,
) -> tf.Tensor:
    def swap(x: tf.Tensor) -> tf.Tensor:
        order = list(range(x.shape.rank))
        order[mel_axis], order[time_axis] = time_axis, mel_axis
        return tf.transpose(x, order) if mel_axis < time_axis else x

    mels = x.shape[mel_axis]
    x = swap(x)
    if dynamic := bounds.may_be_dynamic(x):
        sizes = tf.shape(x)
        x, lengths = graph.map_tensors(bounds.at_bound, (x, lengths))
    values = x[None] if x.shape.rank == 2 else x
    if x.shape.rank == 4:
        values = tf.reshape(x, [graph.size(x, 0), graph.size(x, 1), mels * x.shape[3]])
    if lengths is None:
        lengths = infer_frame_lengths(values, mels, requires_flat_frames=overwrites_padding)
    else:
        lengths = lengths_ops.clamp(lengths, graph.size(values, 0), graph.size(values, 1))
    result = function(*settings, Batch(values, lengths, mels, watched), *tensors)
    if result.dtype.is_integer:  # lengths, not features
        return bounds.cut(result, sizes[:1]) if dynamic and x.shape.rank > 2 else result
    result = tf.reshape(result, tf.shape(x))
    result.set_shape(x.shape)
    return swap(bounds.cut(result, sizes) if dynamic else result)


def working_dtype(dtype: tf.DType) -> tf.DType:
    """The type to compute in: never less than float32."""
    return tf.float64 if dtype == tf.float64 else tf.float32
