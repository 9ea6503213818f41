"""RandSpecAugment's own five operations. Each one's size is set by its strength, not drawn."""

import tensorflow as tf

from specaugment_tf.operations.band_gain import BandGain
from specaugment_tf.operations.frequency_mask import FrequencyMask
from specaugment_tf.operations.frequency_warp import FrequencyWarp
from specaugment_tf.operations.linear_warp import Warps, toward_end
from specaugment_tf.operations.spans import Spans, placed, scaled
from specaugment_tf.operations.time_mask import TimeMask
from specaugment_tf.operations.time_warp import LinearTimeWarp
from specaugment_tf.runtime.randomness import random_bits, symmetric
from specaugment_tf.runtime.types import Nest, Size


def _warps(seed: tf.Tensor, size: Size, limit: Size | float, strength: tf.Tensor) -> Warps:
    center_bits, side_bits = random_bits(seed, strength, 1, 1)
    signed = tf.sign(symmetric(side_bits)) * strength[:, None]
    return toward_end(center_bits, size, 1, signed, limit)


def _spans(
    seed: tf.Tensor, size: Size, share: float, strength: tf.Tensor, fill: float | str
) -> Spans:
    start_bits, key = random_bits(seed, strength, 1, 1)
    return placed(start_bits, scaled(size, share * strength), size, key, fill)


class RandTimeWarp(LinearTimeWarp):
    stream_name = "RandTimeWarp.draw"

    def sample(
        self, sizes: Nest, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Warps:
        return _warps(seed, lengths[:, None], lengths[:, None], strength)


class RandFrequencyWarp(FrequencyWarp):
    stream_name = "RandFrequencyWarp.draw"

    def sample(
        self, sizes: Nest, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Warps:
        return _warps(seed, mels, 0.2 * mels, strength)


class RandFrequencyMask(FrequencyMask):
    stream_name = "RandFrequencyMask.draw"

    def sample(
        self, sizes: Nest, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Spans:
        return _spans(seed, mels, 0.7, strength, self.fill)


class RandTimeMask(TimeMask):
    stream_name = "RandTimeMask.draw"

    def sample(
        self, sizes: Nest, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Spans:
        return _spans(seed, lengths[:, None], 0.4, strength, self.fill)


OPERATIONS = (
    RandTimeWarp(0),
    RandFrequencyWarp(0),
    BandGain(4, 12.0),
    RandFrequencyMask(0),
    RandTimeMask(0),
)
