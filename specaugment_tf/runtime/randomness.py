"""Random numbers made from raw bits. Float draws differ under XLA; raw bits do not."""

from __future__ import annotations

import fractions
import math
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.runtime.compiling import stored
from specaugment_tf.runtime.types import Size, TensorLike


def as_seed(seed: TensorLike) -> tf.Tensor:
    """A stateless seed as an integer tensor of shape `[2]`."""
    try:
        tensor = tf.convert_to_tensor(seed, dtype_hint=tf.int64)
    except (TypeError, ValueError):
        tensor = None
    if tensor is None or not tensor.dtype.is_integer or not tensor.shape.is_compatible_with([2]):
        raise ValueError(f"seed must be two integers, such as (7, step), got {seed!r}.")
    return tensor


def _hash(*words: tf.Tensor) -> tf.Tensor:
    """32 random bits for each combination of some integers, which broadcast.

    It is a chain of MurmurHash3's finaliser. XLA takes ten times as long to compile Philox.
    """
    x = tf.constant(0, tf.uint32)
    for word in words:
        x += tf.cast(word, tf.uint32) * 0x9E3779B9 + 1
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
            x = tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, shift)) * factor
    return _positive(x)


def _positive(bits: tf.Tensor) -> tf.Tensor:
    return tf.bitwise.bitwise_and(tf.bitcast(bits, tf.int32), 2**31 - 1)


def mixed(seed: tf.Tensor) -> tf.Tensor:
    """Two int32 that each depend on all 128 bits of `seed`."""
    seed = tf.cast(seed, tf.int64)
    high = tf.bitwise.right_shift(seed, 32)
    return _hash(tf.range(2), seed[0], high[0], seed[1], high[1])


def random_bits(seed: tf.Tensor, examples: tf.Tensor, *sizes: int) -> list[tf.Tensor]:
    """A `[batch, n]` tensor of uniform integers below 2**31 for each n of `sizes`.

    `examples` is any `[batch]` tensor. More examples leave the first ones' bits alone.
    """
    bits = _hash(seed[0] + tf.range(tf.size(examples))[:, None], seed[1] + tf.range(sum(sizes)))
    return list(tf.split(stored(bits), sizes, axis=1))


class Ratio(NamedTuple):
    """A ratio of two integers. In floats, 0.29 * 100 is 28.999..."""

    numerator: Size
    denominator: Size

    @classmethod
    def from_float(cls, value: float) -> Ratio:
        """Return the nearest fraction with a denominator of at most 40,000."""
        return cls(*fractions.Fraction(value).limit_denominator(40_000).as_integer_ratio())


def scale_and_floor(size: Size, ratio: Ratio) -> Size:
    """Return floor(size * ratio), computed in integers."""
    if isinstance(size, int):
        return size * ratio.numerator // ratio.denominator
    product = tf.cast(size, tf.int64) * tf.cast(ratio.numerator, tf.int64)
    return tf.cast(tf.truncatediv(product, tf.cast(ratio.denominator, tf.int64)), size.dtype)


def below(bits: tf.Tensor, limit: Size) -> tf.Tensor:
    """Uniform on the integers in [0, limit), or 0 where there are none."""
    return tf.truncatemod(bits, tf.maximum(limit, 1))


def uniform(bits: tf.Tensor) -> tf.Tensor:
    """Uniform on [0, 1), from the low 24 bits, which float32 holds exactly."""
    return tf.cast(tf.bitwise.bitwise_and(bits, 2**24 - 1), tf.float32) * 2.0**-24


def symmetric(bits: tf.Tensor) -> tf.Tensor:
    """Uniform on (-1, 1), and never 0."""
    return 2 * uniform(bits) - (1 - 2.0**-24)


def gaussian(key: Size, time: tf.Tensor, width: int) -> tf.Tensor:
    """`[..., 1]` keys and times to `[..., width]` standard normal values.

    Each is a hash of its key, time and column, so it does not depend on the batch's shape.
    """
    return math.sqrt(2) * tf.math.erfinv(symmetric(_hash(key, time, tf.range(width))))
