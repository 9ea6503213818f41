"""A corpus's mean and variance in each mel channel: plain data, with no TensorFlow in it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from specaugment_tf import validation

VARIANCE_FLOOR = 1e-10
MIN_RELATIVE_DEVIATION = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    """The `mean` and `variance`, each `[mel]`, of some number of `frames`.

    `a + b` describes both sets of frames, and `Statistics(**a.to_dict())` is `a` again.
    """

    mean: np.ndarray
    variance: np.ndarray
    frames: int = 1

    def __post_init__(self) -> None:
        mean, variance = (np.array(x, np.float64) for x in (self.mean, self.variance))
        if mean.ndim != 1 or mean.shape != variance.shape:
            raise ValueError(
                f"mean and variance must both be [mel], got {mean.shape} and {variance.shape}."
            )
        if not (np.isfinite([mean, variance]).all() and (variance >= 0).all()):
            raise ValueError("mean and variance must be finite, and the variance at least 0.")
        object.__setattr__(self, "mean", mean)
        # Without a floor, a constant channel would come out as its rounding errors, magnified.
        object.__setattr__(self, "variance", np.maximum(variance, VARIANCE_FLOOR))
        object.__setattr__(self, "frames", validation.integer("frames", self.frames, 0, 2**62))

    @property
    def deviation(self) -> np.ndarray:
        """`[mel]`: the divisor of global normalisation.

        It is the standard deviation, but at least a tenth of the root mean square of all bins'
        deviations. A bin that is nearly constant in the corpus, as above 4 kHz in telephone speech,
        would otherwise be amplified by up to 1e5.
        """
        min_deviation = MIN_RELATIVE_DEVIATION * np.sqrt(self.variance.mean())
        return np.asarray(np.maximum(np.sqrt(self.variance), min_deviation))

    @classmethod
    def of(cls, features: np.ndarray) -> Statistics:
        """The statistics of `[time, mel]` features without padding."""
        count = max(len(features), 1)
        centered = features.astype(np.float64)
        centered -= (mean := centered.sum(axis=0) / count)
        return cls(mean, np.einsum("tm,tm->m", centered, centered) / count, len(features))

    def __add__(self, other: Statistics) -> Statistics:
        frames, gap = self.frames + other.frames, other.mean - self.mean
        share = other.frames / max(frames, 1)
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Statistics(self.mean + share * gap, variance, frames)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Statistics) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        """The fields, ready for JSON."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}


StatisticsLike = Statistics | Mapping[str, Any]


def as_statistics(statistics: StatisticsLike) -> Statistics:
    """Return `statistics`, or the `Statistics` whose `to_dict` result it is."""
    if isinstance(statistics, Statistics):
        return statistics
    if isinstance(statistics, Mapping) and {"mean", "variance"} <= statistics.keys():
        return Statistics(**validation.known_keys(Statistics, statistics))
    raise ValueError(
        'statistics must be the result of feature_statistics, or a dict with "mean" and '
        f'"variance", got {type(statistics).__name__}.'
    )
