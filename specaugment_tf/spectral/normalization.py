"""Normalising features, with each example's own moments or with a corpus's statistics."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from specaugment_tf.inputs.features import Batch, Features, working_dtype
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import DenseOrRagged, Lengths, TensorLike
from specaugment_tf.statistics import VARIANCE_FLOOR, Statistics, StatisticsLike, as_statistics


def _build_frame_mask(batch: Batch) -> tf.Tensor:
    """Return `[batch, time, 1]`: True for valid frames. TFLite cannot add an axis to booleans."""
    frame_indices = tf.range(tf.shape(batch.values)[1])[:, None]
    return frame_indices < tf.reshape(batch.lengths, [-1, 1, 1])


def _normalize_per_example(unit_variance: bool, batch: Batch) -> tf.Tensor:
    values = tf.cast(batch.values, working_dtype(batch.values.dtype))
    lengths = tf.reshape(batch.lengths, [-1, 1, 1])
    is_valid = _build_frame_mask(batch)
    frame_counts = tf.cast(tf.maximum(lengths, 1), values.dtype)
    # Summing differences from the first frame makes a constant channel come out as exactly 0.
    first_frame = tf.reduce_sum(tf.where(lengths > 0, values[:, :1], 0), axis=1, keepdims=True)
    shifted = tf.where(is_valid, values - first_frame, 0)
    mean = tf.reduce_sum(shifted, axis=1, keepdims=True) / frame_counts
    centered = tf.where(is_valid, shifted - mean, 0)
    if unit_variance:
        (floor,) = graph.exact_constants(centered, VARIANCE_FLOOR)
        variance = tf.reduce_sum(tf.square(centered), axis=1, keepdims=True) / frame_counts
        centered *= tf.math.rsqrt(tf.maximum(variance, tf.cast(floor, centered.dtype)))
    return tf.cast(centered, batch.values.dtype)


def _normalize_globally(
    mean: tuple[float, ...], deviation: tuple[float, ...], batch: Batch
) -> tf.Tensor:
    values = tf.cast(batch.values, working_dtype(batch.values.dtype))
    channel_count = values.shape[2] // batch.mels
    offset, scale = graph.exact_constants(
        values, np.repeat(mean, channel_count), 1 / np.repeat(deviation, channel_count)
    )
    normalized = (values - tf.cast(offset, values.dtype)) * tf.cast(scale, values.dtype)
    return tf.cast(tf.where(_build_frame_mask(batch), normalized, 0), batch.values.dtype)


def check_mel_count(statistics: Statistics, mels: int) -> None:
    """Raise ValueError unless `statistics` has a value for each of `mels` mel channels."""
    if len(statistics.mean) != mels:
        raise ValueError(
            f"The statistics are for {len(statistics.mean)} mels, but the features have {mels}. "
            "Give feature_statistics the same front_end."
        )


@graph.no_autograph
def normalize(
    features: TensorLike,
    *,
    lengths: Lengths = None,
    unit_variance: bool = False,
    statistics: StatisticsLike | None = None,
    data_format: str | None = None,
) -> DenseOrRagged:
    """Subtract from each mel channel its mean over the example's valid frames.

    Args:
        features, data_format: As in `spec_augment`.
        lengths: Each example's number of frames. By default, padding is inferred only from trailing
            frames that have one value in every mel bin.
        unit_variance: Whether to divide by the channel's deviation too.
        statistics: A corpus's `Statistics`. If given, its `mean` is subtracted and the result is
            divided by its `deviation`, in place of the example's own.

    Returns:
        The features, in their shape and dtype, with zeros past the last valid frame.

    Raises:
        ValueError: If `statistics` is for another number of mel channels.
    """
    checked = Features(features, lengths, data_format, overwrites_padding=True)
    if statistics is None:
        return checked.call(_normalize_per_example, (bool(unit_variance),))
    statistics = as_statistics(statistics)
    check_mel_count(statistics, checked.mels)
    settings = tuple(statistics.mean.tolist()), tuple(statistics.deviation.tolist())
    return checked.call(_normalize_globally, settings)
