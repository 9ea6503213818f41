"""Means and deviations over valid frames, with which masks are filled."""

from __future__ import annotations

import tensorflow as tf

from specaugment_tf.inputs.features import Batch, working_dtype
from specaugment_tf.inputs.lengths import valid_frames
from specaugment_tf.runtime import graph
from specaugment_tf.statistics import VARIANCE_FLOOR


def example_moments(x: tf.Tensor, lengths: tf.Tensor, deviation: bool) -> tuple[tf.Tensor, ...]:
    """Each example's mean over all its valid cells and, if asked, their deviation: `[batch, 1]`."""
    values, valid = tf.cast(x, working_dtype(x.dtype)), valid_frames(lengths, tf.shape(x)[1])
    count = tf.cast(tf.maximum(lengths, 1), values.dtype)

    def average(x: tf.Tensor) -> tf.Tensor:
        return (tf.reduce_sum(tf.where(valid, tf.reduce_mean(x, axis=2), 0), 1) / count)[:, None]

    mean = average(values)
    if not deviation:
        return (mean,)
    variance = average(tf.square(tf.where(valid[..., None], values - mean[..., None], 0)))
    return mean, tf.sqrt(tf.maximum(variance, VARIANCE_FLOOR))


def compute_bin_means(batch: Batch) -> tf.Tensor:
    """Return `[batch, 1, mels * channels]`: the mean of each bin over the valid frames."""
    values = tf.cast(batch.values, working_dtype(batch.values.dtype))
    is_valid = valid_frames(batch.lengths, tf.shape(values)[1])

    def sum_valid_frames() -> tf.Tensor:
        return tf.reduce_sum(tf.where(is_valid[..., None], values, 0), axis=1, keepdims=True)

    if graph.in_xla() or batch.watched:
        sums = sum_valid_frames()
    else:
        # On a CPU a matmul is three times as fast, but non-finite padding would reach its result.
        product = tf.cast(is_valid[:, None], values.dtype) @ values
        is_usable = graph.unless_on_gpu(lambda: tf.reduce_all(tf.math.is_finite(product)))
        sums = tf.cond(is_usable, lambda: product, sum_valid_frames)
    return sums / tf.cast(tf.maximum(batch.lengths, 1), values.dtype)[:, None, None]
