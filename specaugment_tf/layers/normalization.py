"""The normalisation layers."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.layers.base import FeatureLayer
from specaugment_tf.layers.compat import register
from specaugment_tf.runtime.types import DenseOrRagged, Flag, Lengths
from specaugment_tf.spectral.normalization import check_mel_count, normalize
from specaugment_tf.statistics import StatisticsLike, as_statistics


class NormalizingLayer(FeatureLayer):
    """The base of the layers that call `normalize`."""

    def get_normalize_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of `normalize` that select this layer's formula."""
        raise NotImplementedError

    def compute(
        self,
        training: Flag,
        inputs: DenseOrRagged,
        lengths: Lengths,
        mask: tf.Tensor | None,
        *state: tf.Variable,
    ) -> DenseOrRagged:
        def normalize_inputs(x: DenseOrRagged, lengths: Lengths) -> DenseOrRagged:
            arguments = self.get_normalize_arguments()
            return normalize(x, lengths=lengths, data_format=self.get_input_format(), **arguments)

        return self.with_lengths(normalize_inputs, inputs, lengths, mask)


@register
class UtteranceNormalization(NormalizingLayer):
    """Gives each mel channel of each example zero mean over its valid frames.

    It belongs before the masks, whose fill of zero is only then the mean. The output has the
    input's shape and dtype, with zeros past the last valid frame.

    Args:
        unit_variance: Whether to divide by the channel's deviation too.
        data_format: "mel_first" for `[batch, mel, time]`.

    Example:
        >>> UtteranceNormalization()([[1.0, 5.0], [3.0, 9.0], [0.0, 0.0]]).numpy().tolist()
        [[-1.0, -2.0], [1.0, 2.0], [0.0, 0.0]]
    """

    read_only_attributes = ("data_format", "unit_variance")

    def __init__(
        self, unit_variance: bool = False, *, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(data_format=data_format, **kwargs)
        self.unit_variance = validation.choice("unit_variance", unit_variance, (True, False))

    def get_normalize_arguments(self) -> dict[str, Any]:
        return {"unit_variance": self.unit_variance}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "unit_variance": self.unit_variance}


@register
class GlobalNormalization(NormalizingLayer):
    """Subtract a corpus's mean from each mel channel, and divide by its deviation.

    This is the layer for the pipelines' `normalize=statistics`. The output has the input's shape
    and dtype, with zeros past the last valid frame. The statistics are saved with the model.

    Args:
        statistics: The result of `feature_statistics`, or of its `to_dict`.
        data_format: "mel_first" for `[batch, mel, time]`.

    Raises:
        ValueError: If the input has another number of mel channels than `statistics`.

    Example:
        >>> layer = GlobalNormalization({"mean": [1.0, 5.0], "variance": [4.0, 1.0]})
        >>> layer([[3.0, 7.0], [0.0, 0.0]]).numpy().tolist()
        [[1.0, 2.0], [0.0, 0.0]]
    """

    read_only_attributes = ("data_format", "statistics")

    def __init__(
        self, statistics: StatisticsLike, *, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(data_format=data_format, **kwargs)
        self.statistics = as_statistics(statistics)

    def check_mels(self, mels: int) -> None:
        check_mel_count(self.statistics, mels)

    def get_normalize_arguments(self) -> dict[str, Any]:
        return {"statistics": self.statistics}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "statistics": self.statistics.to_dict()}
