"""The band gain, in the manner of FilterAugment."""

import dataclasses
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.policy import NATURAL_LOG_PER_DB
from specaugment_tf.runtime.randomness import below, random_bits, symmetric


class Gains(NamedTuple):
    """`[batch, n]` bands of mel channels, [start, end), and the gain of each."""

    start: tf.Tensor
    end: tf.Tensor
    db: tf.Tensor


@dataclasses.dataclass(frozen=True)
class BandGain(SizedOperation):
    """Cuts the mel axis at uniform places, and adds to each band a gain uniform within ±`db`."""

    bands: int
    db: float
    units_per_db: float = NATURAL_LOG_PER_DB
    reads_padding, stacks = False, True
    stream_name = "BandGain.draw"

    def get_sizes(self, mels: int) -> float:
        return float(self.db)

    def erase_sizes(self, mels: int) -> "BandGain":
        return dataclasses.replace(self, db=0.0)

    def sample(
        self,
        sizes: float | tf.Tensor,
        seed: tf.Tensor,
        lengths: tf.Tensor,
        mels: int,
        strength: tf.Tensor,
    ) -> Gains:
        cut_bits, gain_bits = random_bits(seed, strength, self.bands - 1, self.bands)
        start = tf.sort(tf.pad(below(cut_bits, mels - 1) + 1, [[0, 0], [1, 0]]))
        end = tf.pad(start[:, 1:], [[0, 0], [0, 1]], constant_values=mels)
        max_db = sizes
        return Gains(start, end, symmetric(gain_bits) * max_db * strength[:, None])

    def apply(self, features: tf.Tensor, drawn: Gains, lengths: tf.Tensor) -> tf.Tensor:
        start, end, db = (x[:, :, None] for x in drawn)
        mel = tf.range(features.shape[2])
        gain = tf.reduce_sum(tf.where((start <= mel) & (mel < end), db, 0), 1, keepdims=True)
        return tf.where(gain == 0, features, features + gain * self.units_per_db)
