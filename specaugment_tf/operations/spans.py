"""What the masks share: spans along one axis, and the values that fill them."""

from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.runtime.randomness import below, gaussian, random_bits
from specaugment_tf.runtime.types import Size


class Spans(NamedTuple):
    """`[batch, n]` integers, of which each span is [start, end), and what the fill needs."""

    start: tf.Tensor
    end: tf.Tensor
    noise_key: tf.Tensor | None = None
    # The executor measures these, if the fill needs them.
    moments: tuple[tf.Tensor, ...] | None = (
        None  # the example's mean and deviation, each [batch, 1]
    )
    bin_means: tf.Tensor | None = None  # [batch, 1, mel]


def draw_spans(
    seed: tf.Tensor, widest: Size, size: Size, count: int, strength: tf.Tensor, fill: float | str
) -> Spans:
    """Widths uniform on 0..widest, and starts uniform in [0, size - width)."""
    width_bits, start_bits, key = random_bits(seed, strength, count, count, count)
    width = below(width_bits, scaled(widest, strength) + 1)
    return placed(start_bits, width, size, key, fill)


def scaled(size: Size | float, strength: tf.Tensor) -> tf.Tensor:
    """`[batch, 1]`: floor(size * strength)."""
    return tf.cast(tf.cast(size, tf.float32) * strength[:, None], tf.int32)


def placed(
    bits: tf.Tensor, width: tf.Tensor, size: Size, key: tf.Tensor, fill: float | str
) -> Spans:
    """Spans of the given widths."""
    start = below(bits, size - width)
    return Spans(start, start + width, key if fill == "noise" else None)


def inside(spans: Spans, size: Size) -> tf.Tensor:
    """`[batch, size]`: whether each position lies in any span."""
    position = tf.range(size)[:, None]
    return tf.reduce_any((spans.start[:, None] <= position) & (position < spans.end[:, None]), 2)


def filler(fill: float | str, spans: Spans, features: tf.Tensor) -> tf.Tensor:
    """What masked cells hold. It broadcasts to `features`."""
    if not isinstance(fill, str):
        return tf.constant(fill, features.dtype)
    if fill == "bin_mean":
        return spans.bin_means
    moments = [moment[..., None] for moment in spans.moments or ()]
    if fill == "mean":
        return moments[0]
    mean, deviation = moments
    key, time = tf.convert_to_tensor(spans.noise_key), tf.range(tf.shape(features)[1])
    noise = gaussian(key[:, :1, None], time[:, None], features.shape[2])
    return mean + deviation * tf.cast(noise, features.dtype)
