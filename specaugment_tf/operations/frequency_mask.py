"""The frequency mask."""

import dataclasses
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.inputs.layouts import MEL_FIRST_HINT
from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.operations.spans import Spans, draw_spans, filler, inside
from specaugment_tf.runtime.randomness import Ratio, scale_and_floor
from specaugment_tf.runtime.types import Size


class FrequencyMaskSizes(NamedTuple):
    """F in mel channels, and the number of frames below which it shrinks, if it does."""

    max_width: Size
    full_length: Size | None


@dataclasses.dataclass(frozen=True)
class FrequencyMask(SizedOperation):
    """Fills channels [f0, f0 + f), with f uniform on 0..F and f0 uniform in [0, mels - f)."""

    width: int  # F
    count: int = 1  # mF
    width_ratio: float | None = None  # F is this share of the channels
    full_length: int = 0  # F shrinks in proportion for an example with fewer frames
    fill: float | str = 0.0
    reads_padding, stacks = False, True
    stream_name = "FrequencyMask.draw"

    def get_sizes(self, mels: int) -> FrequencyMaskSizes:
        if self.width >= mels:
            raise ValueError(
                f"freq_mask_width must be below the number of mel channels ({mels}), "
                f"got {self.width}. {MEL_FIRST_HINT}"
            )
        max_width = self.width
        if self.width_ratio:
            max_width = min(scale_and_floor(mels, Ratio.from_float(self.width_ratio)), mels - 1)
        shrinks = max_width > 0 and self.full_length > 0
        return FrequencyMaskSizes(max_width, self.full_length if shrinks else None)

    def erase_sizes(self, mels: int) -> "FrequencyMask":
        return type(self)(0, self.count, fill=self.fill)

    def sample(
        self,
        sizes: FrequencyMaskSizes,
        seed: tf.Tensor,
        lengths: tf.Tensor,
        mels: int,
        strength: tf.Tensor,
    ) -> Spans:
        max_width = sizes.max_width
        if sizes.full_length is not None:
            frame_counts = tf.minimum(lengths[:, None], sizes.full_length)
            max_width = tf.maximum(max_width * frame_counts // sizes.full_length, 1)
        return draw_spans(seed, max_width, mels, self.count, strength, self.fill)

    def apply(self, features: tf.Tensor, drawn: Spans, lengths: tf.Tensor) -> tf.Tensor:
        masked = inside(drawn, features.shape[2])[:, None, :]
        return tf.where(masked, filler(self.fill, drawn, features), features)
