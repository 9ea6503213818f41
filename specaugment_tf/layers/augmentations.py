"""The augmenting layers. Each only builds a policy; its arguments are the policy's fields.

All keep their input's shape and dtype, and take `seed`, `strength` and `data_format`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from specaugment_tf.layers.augmenting import AugmentingLayer
from specaugment_tf.layers.compat import register
from specaugment_tf.policy import (
    AUTO,
    NATURAL_LOG_PER_DB,
    Policy,
    PolicyLike,
    RandPolicy,
    as_policy,
    brought,
)
from specaugment_tf.policy_changes import with_changes
from specaugment_tf.validation import take_fields


@register
class SpecAugment(AugmentingLayer):
    """Warps and masks each example by a policy, while training.

    Args:
        policy: A name such as "LD", a `Policy`, or a list of operations, layers, policies and
            names, which is applied in order. The default scales with each example.
        **kwargs: Any field of the policy overrides it, as in `SpecAugment("LD", fill="mean")`.
            A size replaces the default policy's scaling of that size.

    Example:
        >>> import tensorflow as tf
        >>> SpecAugment(seed=7)(tf.ones([4, 300, 80]), training=True).shape
        TensorShape([4, 300, 80])
    """

    def __init__(
        self,
        policy: PolicyLike = "auto",
        seed: int | None = None,
        *,
        strength: float | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        changes = take_fields(Policy, kwargs) | take_fields(RandPolicy, kwargs)
        data_format = data_format or brought(policy, "data_format")
        strength = brought(policy, "first_strength", 1.0) if strength is None else strength
        seed = brought(policy, "seed") if seed is None else seed
        policy = with_changes(as_policy(policy), changes)
        super().__init__(policy, seed, strength, data_format, **kwargs)

    def policy_arguments(self) -> dict[str, Any]:
        return {"policy": self.policy.to_dict()}


@register
class RandSpecAugment(AugmentingLayer):
    """Each example draws `num_ops` of the `operations`, each at a strength up to `magnitude`."""

    policy_fields = ("num_ops", "magnitude", "operations", "fill", "probability", "units_per_db")

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: float = 0.5,
        seed: int | None = None,
        *,
        operations: Sequence[PolicyLike] | None = None,
        fill: float | str | None = None,
        probability: float = 1.0,
        units_per_db: float = NATURAL_LOG_PER_DB,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        policy = RandPolicy(
            num_ops,
            magnitude,
            operations=operations,
            fill=fill,
            probability=probability,
            units_per_db=units_per_db,
        )
        data_format = data_format or brought(operations or [], "data_format")
        super().__init__(policy, seed, strength, data_format, **kwargs)


@register
class TimeWarp(AugmentingLayer):
    """Moves a random frame by up to `time_warp` frames, and stretches the rest to follow.

    Without `time_warp`, the distance scales with the example, as in the default policy.
    """

    policy_fields = ("time_warp", "time_warp_max_ratio", "warp_method", "probability")

    def __init__(
        self,
        time_warp: int | None = None,
        *,
        time_warp_max_ratio: float | None = None,
        warp_method: str = "spline",
        probability: float = 1.0,
        seed: int | None = None,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        if time_warp_max_ratio is None:
            time_warp_max_ratio = AUTO.time_warp_max_ratio if time_warp is None else 1.0
        policy = Policy(
            AUTO.time_warp if time_warp is None else time_warp,
            time_warp_max_ratio=time_warp_max_ratio,
            warp_method=warp_method,
            probability=probability,
        )
        super().__init__(policy, seed, strength, data_format, **kwargs)


@register
class FrequencyWarp(AugmentingLayer):
    """Moves a random mel channel by up to `freq_warp` channels; the rest follow linearly."""

    policy_fields = ("freq_warp", "probability")

    def __init__(
        self,
        freq_warp: int = 5,
        *,
        probability: float = 1.0,
        seed: int | None = None,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        policy = Policy(freq_warp=freq_warp, probability=probability)
        super().__init__(policy, seed, strength, data_format, **kwargs)


@register
class BandGain(AugmentingLayer):
    """Cuts the mel axis into `gain_bands` random bands and moves each by up to `gain_db` dB.

    It belongs after `UtteranceNormalization`, which would take the gains out again.
    """

    policy_fields = ("gain_bands", "gain_db", "units_per_db", "probability")

    def __init__(
        self,
        gain_bands: int = 4,
        gain_db: float = 6.0,
        *,
        units_per_db: float = NATURAL_LOG_PER_DB,
        probability: float = 1.0,
        seed: int | None = None,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        policy = Policy(
            gain_bands=gain_bands,
            gain_db=gain_db,
            units_per_db=units_per_db,
            probability=probability,
        )
        super().__init__(policy, seed, strength, data_format, **kwargs)


@register
class FrequencyMasking(AugmentingLayer):
    """Fills `freq_masks` random bands, each up to `freq_mask_width` mel channels wide.

    Without a width, it is the default policy's share of the channels, at any length.
    """

    policy_fields = (
        "freq_mask_width",
        "freq_masks",
        "freq_mask_width_ratio",
        "fill",
        "probability",
    )

    def __init__(
        self,
        freq_mask_width: int | None = None,
        freq_masks: int = 1,
        *,
        freq_mask_width_ratio: float | None = None,
        fill: float | str = 0.0,
        probability: float = 1.0,
        seed: int | None = None,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        if freq_mask_width is None and freq_mask_width_ratio is None:
            freq_mask_width_ratio = AUTO.freq_mask_width_ratio
        policy = Policy(
            freq_mask_width=0 if freq_mask_width is None else freq_mask_width,
            freq_masks=freq_masks,
            freq_mask_width_ratio=freq_mask_width_ratio,
            fill=fill,
            probability=probability,
        )
        super().__init__(policy, seed, strength, data_format, **kwargs)


@register
class TimeMasking(AugmentingLayer):
    """Fills `time_masks` random spans, each up to `time_mask_width` frames long.

    Without a width, it scales with the example, as in the default policy. The default count is 1.
    """

    policy_fields = (
        "time_mask_width",
        "time_masks",
        "time_mask_max_ratio",
        "time_masks_ratio",
        "time_mask_width_ratio",
        "fill",
        "probability",
    )

    def __init__(
        self,
        time_mask_width: int | None = None,
        time_masks: int | None = None,
        time_mask_max_ratio: float | None = None,
        *,
        time_masks_ratio: float | None = None,
        time_mask_width_ratio: float | None = None,
        fill: float | str = 0.0,
        probability: float = 1.0,
        seed: int | None = None,
        strength: float = 1.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        scaled = time_mask_width is None and time_mask_width_ratio is None
        if time_mask_max_ratio is None:
            time_mask_max_ratio = AUTO.time_mask_max_ratio if scaled else 1.0
        if time_mask_width is None:
            time_mask_width = AUTO.time_mask_width if scaled else 0
        if time_masks is None:
            time_masks = 1 if time_masks_ratio is None else 0
        policy = Policy(
            time_mask_width=time_mask_width,
            time_masks=time_masks,
            time_mask_max_ratio=time_mask_max_ratio,
            time_masks_ratio=time_masks_ratio,
            time_mask_width_ratio=time_mask_width_ratio,
            fill=fill,
            probability=probability,
        )
        super().__init__(policy, seed, strength, data_format, **kwargs)
