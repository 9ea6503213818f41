"""The time mask."""

import dataclasses
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.operations.spans import Spans, draw_spans, filler, inside
from specaugment_tf.runtime.randomness import Ratio, scale_and_floor
from specaugment_tf.runtime.types import Size

MAX_ADAPTIVE_MASKS = 20


class TimeMaskSizes(NamedTuple):
    """The upper bounds on a mask's width, and the ratio of masks to frames if that is adaptive."""

    max_width: Size
    max_width_ratio: Ratio
    count_ratio: Ratio | None


@dataclasses.dataclass(frozen=True)
class TimeMask(SizedOperation):
    """Fills frames [t0, t0 + t), with t uniform on 0..min(T, pτ) and t0 uniform in [0, τ - t)."""

    width: int  # T
    count: int = 1  # mT
    max_ratio: float = 1.0  # p
    width_ratio: float | None = None  # pS: T is this share of τ
    count_ratio: float | None = None  # pM: mT is this share of τ
    fill: float | str = 0.0
    reads_padding, stacks = False, True
    stream_name = "TimeMask.draw"

    def get_sizes(self, mels: int) -> TimeMaskSizes:
        count_ratio = Ratio.from_float(self.count_ratio) if self.count_ratio else None
        if self.width_ratio:
            max_width_ratio = Ratio.from_float(min(self.width_ratio, self.max_ratio))
            return TimeMaskSizes(tf.int32.max, max_width_ratio, count_ratio)
        return TimeMaskSizes(self.width, Ratio.from_float(self.max_ratio), count_ratio)

    def erase_sizes(self, mels: int) -> "TimeMask":
        return type(self)(0, self.count, fill=self.fill)

    def sample(
        self,
        sizes: TimeMaskSizes,
        seed: tf.Tensor,
        lengths: tf.Tensor,
        mels: int,
        strength: tf.Tensor,
    ) -> Spans:
        tau = lengths[:, None]
        max_width = tf.minimum(sizes.max_width, scale_and_floor(tau, sizes.max_width_ratio))
        max_width = tf.minimum(max_width, tau - 1)
        if sizes.count_ratio is None:
            return draw_spans(seed, max_width, tau, self.count, strength, self.fill)
        is_used = tf.range(MAX_ADAPTIVE_MASKS) < scale_and_floor(tau, sizes.count_ratio)
        max_width = tf.where(is_used, max_width, 0)
        return draw_spans(seed, max_width, tau, MAX_ADAPTIVE_MASKS, strength, self.fill)

    def apply(self, features: tf.Tensor, drawn: Spans, lengths: tf.Tensor) -> tf.Tensor:
        masked = inside(drawn, tf.shape(features)[1])[:, :, None]
        return tf.where(masked, filler(self.fill, drawn, features), features)
