"""The frequency warp."""

import dataclasses

import tensorflow as tf

from specaugment_tf.image.interpolate import interpolate
from specaugment_tf.inputs.layouts import MEL_FIRST_HINT
from specaugment_tf.operations.linear_warp import Warps, draw_warps, linear_flow
from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.runtime.compiling import stored
from specaugment_tf.runtime.types import Size


@dataclasses.dataclass(frozen=True)
class FrequencyWarp(SizedOperation):
    """The linear time warp, along the mel axis."""

    distance: int
    reads_padding, reads_cells, stacks = False, True, True
    stream_name = "FrequencyWarp.draw"

    def get_sizes(self, mels: int) -> int:
        if 2 * self.distance + 1 >= mels:
            raise ValueError(
                f"freq_warp must be at most {(mels - 2) // 2} for {mels} mel channels, "
                f"got {self.distance}. {MEL_FIRST_HINT}"
            )
        return self.distance

    def erase_sizes(self, mels: int) -> "FrequencyWarp":
        return type(self)(0)

    def sample(
        self, sizes: Size, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Warps:
        return draw_warps(seed, mels, distance=sizes, strength=strength)

    def apply(self, features: tf.Tensor, drawn: Warps, lengths: tf.Tensor) -> tf.Tensor:
        (size, frames), mels = tf.unstack(tf.shape(features)[:2]), features.shape[2]
        first = (tf.range(size)[:, None] * frames + tf.range(frames))[..., None] * mels
        cells, channel, last = tf.reshape(stored(features), [-1]), tf.range(mels), mels - 1

        def read(channel: tf.Tensor, ahead: int) -> tf.Tensor:
            return tf.gather(cells, first + stored(tf.minimum(channel + ahead, last)))

        return interpolate(read, channel, stored(linear_flow(drawn, channel, last))[:, None], last)
