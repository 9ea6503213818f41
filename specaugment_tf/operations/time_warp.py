"""The time warp."""

import dataclasses
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.operation import Operation
from specaugment_tf.operations import addons_warp, spline_runs
from specaugment_tf.operations.linear_warp import Warps, draw_warps, linear_warp
from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.operations.spline_warp import solve_spline
from specaugment_tf.runtime.randomness import Ratio, scale_and_floor
from specaugment_tf.runtime.types import Size

_SHORT_CLIP_FRAMES = 128


class TimeWarpSizes(NamedTuple):
    """The upper bounds on W: in frames, and as a ratio of the example's length."""

    max_distance: Size
    max_ratio: Ratio


@dataclasses.dataclass(frozen=True)
class TimeWarp(SizedOperation):
    """A centre uniform in (W, τ - W) moves either way by up to W frames, and a spline follows."""

    distance: int  # W; 0 for a warp that is made by hand
    max_ratio: float = 1.0  # W is at most this share of τ
    moves_frames, reads_padding, reads_cells = True, False, True
    stream_name = "TimeWarp.draw"

    def get_sizes(self, mels: int) -> TimeWarpSizes:
        return TimeWarpSizes(self.distance, Ratio.from_float(self.max_ratio))

    def erase_sizes(self, mels: int) -> "TimeWarp":
        """Round `distance` down to one of the three values at which the kernel changes.

        The kernel needs fewer frequency nodes if no warped example is shorter than `mels`, and is
        skipped for a batch of short clips if none of them can be warped.
        """
        thresholds = 1, (mels - 1) // 2, _SHORT_CLIP_FRAMES // 2
        min_distance = self._get_min_distance()
        return type(self)(max(value for value in thresholds if value <= min_distance))

    def _get_min_distance(self) -> int:
        """Return a lower bound on W over all examples that are warped."""
        return self.distance if self.max_ratio >= 0.5 else 1

    def sample(
        self,
        sizes: TimeWarpSizes,
        seed: tf.Tensor,
        lengths: tf.Tensor,
        mels: int,
        strength: tf.Tensor,
    ) -> Warps:
        tau = lengths[:, None]
        distance = tf.minimum(sizes.max_distance, scale_and_floor(tau, sizes.max_ratio))
        return draw_warps(seed, tau, distance, strength)

    def precompute(self, drawn: Warps, lengths: tf.Tensor, mels: int) -> tf.Tensor:
        return solve_spline(drawn, _last(lengths), mels)

    def apply(self, features: tf.Tensor, drawn: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        # No shorter example has a centre to draw.
        shortest = 2 * self._get_min_distance() + 2 if self.distance else 0
        return spline_runs.warp(features, drawn, _last(lengths), shortest)


class LinearTimeWarp(TimeWarp):
    """The same draw, with each side of the centre stretched evenly."""

    reads_cells, stacks = False, True
    precompute = Operation.precompute

    def erase_sizes(self, mels: int) -> "LinearTimeWarp":
        return type(self)(0)

    def apply(self, features: tf.Tensor, drawn: Warps, lengths: tf.Tensor) -> tf.Tensor:
        return linear_warp(features, drawn, _last(lengths))


@dataclasses.dataclass(frozen=True)
class AddonsTimeWarp(TimeWarp):
    """The same draw and spline, through TensorFlow Addons."""

    jit_compile = False
    precompute = Operation.precompute

    def __post_init__(self) -> None:
        addons_warp.load()  # Fails now, rather than at the first training step.

    def apply(self, features: tf.Tensor, drawn: Warps, lengths: tf.Tensor) -> tf.Tensor:
        return addons_warp.warp(features, drawn, _last(lengths))


BY_METHOD = {"spline": TimeWarp, "linear": LinearTimeWarp, "addons": AddonsTimeWarp}


def _last(lengths: tf.Tensor) -> tf.Tensor:
    return tf.maximum(lengths[:, None] - 1, 0)
