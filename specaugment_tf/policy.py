"""Augmentation policies: plain data, with no TensorFlow in them."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from specaugment_tf import policy_fields, validation
from specaugment_tf.operation import INTERFACE, Operation

WARP_METHODS = ("spline", "linear", "addons")
NATURAL_LOG_PER_DB = math.log(10) / 10
MAX_COUNT = 1000  # of masks or bands in one example


def _fill(name: str, value: object) -> float | str:
    if not isinstance(value, str):
        return validation.number(name, value)
    if value not in ("bin_mean", "mean", "noise"):
        raise ValueError(f'{name} must be a number, "bin_mean", "mean" or "noise", got {value!r}.')
    return value


class _Serializable(validation.Settings):
    def to_json(self) -> str:
        """The JSON form of `to_dict`."""
        return json.dumps(self.to_dict(), indent=2)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> AnyPolicy:
        """The inverse of `to_dict`. On `Policy`, the fields decide which kind it makes."""
        validation.check_nesting_depth("A policy", values)
        if not isinstance(values, Mapping):
            raise ValueError(f"A policy must be a mapping of fields to values, got {values!r}.")
        if "operation" in values:
            return Operation.from_dict(values)
        if "policies" in values:
            return PolicyList(**validation.known_keys(PolicyList, values))
        is_rand = cls is RandPolicy or values.keys() & {"num_ops", "magnitude", "operations"}
        kind = RandPolicy if is_rand else Policy
        return kind(**validation.known_keys(kind, values))

    @classmethod
    def from_json(cls, text: str | bytes) -> AnyPolicy:
        """The inverse of `to_json`. A JSON list of policies and names is applied in order."""
        try:
            values = json.loads(text)
        except RecursionError as error:
            raise ValueError("The policy's JSON is nested too deeply to parse.") from error
        return PolicyList(values) if isinstance(values, list) else cls.from_dict(values)


@dataclasses.dataclass(frozen=True, repr=False)
class Policy(_Serializable):
    """How much to warp and mask. The letters are those of Park et al. (2019, 2020).

    Args:
        time_warp: W, the furthest that the warp moves its centre, in frames.
        freq_mask_width: F, the widest frequency mask, in mel channels.
        freq_masks: mF, the number of frequency masks. With only a width, there is one.
        time_mask_width: T, the widest time mask, in frames.
        time_masks: mT, the number of time masks. With only a width, there is one.
        time_mask_max_ratio: p, the widest time mask as a share of the example's length.
        time_masks_ratio: pM; instead of mT, min(20, floor(pM * length)) time masks.
        time_mask_width_ratio: pS; instead of T, floor(pS * length).
        freq_mask_width_ratio: Instead of F, that share of the mel channels, rounded down.
        freq_mask_full_length: For an example with fewer frames, F shrinks in proportion.
        time_warp_max_ratio: W is at most this share of the example's length, so that a value
            below 0.5 warps short examples too.
        warp_method: "spline", "linear", or "addons" for TensorFlow Addons' own spline.
        fill: What masked elements hold: a number; "bin_mean", each mel bin's own mean over the
            valid frames; "mean", the mean over all bins; or "noise".
        probability: The chance that an example is augmented at all.
        freq_warp: The furthest that the frequency warp moves its centre, in mel channels.
        gain_bands: The number of frequency bands that each get a random gain.
        gain_db: The largest gain, up or down, in dB.
        units_per_db: What 1 dB adds to a feature. The default suits the natural log of power.

    The size and the count of a mask or gain that is not used are both None, even if given as 0.

    Example:
        >>> Policy(time_warp=40, freq_mask_width=15, freq_masks=2)
        Policy(time_warp=40, freq_mask_width=15, freq_masks=2)
    """

    time_warp: int = 0
    freq_mask_width: int | None = None
    freq_masks: int | None = None
    time_mask_width: int | None = None
    time_masks: int | None = None
    time_mask_max_ratio: float = 1.0
    _: dataclasses.KW_ONLY
    time_masks_ratio: float | None = None
    time_mask_width_ratio: float | None = None
    freq_mask_width_ratio: float | None = None
    freq_mask_full_length: int = 0
    time_warp_max_ratio: float = 1.0
    warp_method: str = "spline"
    fill: float | str = 0.0
    probability: float = 1.0
    freq_warp: int = 0
    gain_bands: int | None = None
    gain_db: float | None = None
    units_per_db: float = NATURAL_LOG_PER_DB

    def __post_init__(self) -> None:
        policy_fields.reject_ratios_in_integer_fields(vars(self))
        self._check(validation.integer, "time_warp", "freq_warp")
        self._check(validation.integer, "freq_mask_width", "time_mask_width", optional=True)
        self._check(validation.integer, "freq_mask_full_length", high=100_000)
        count_fields = "freq_masks", "time_masks", "gain_bands"
        self._check(validation.integer, *count_fields, optional=True, high=MAX_COUNT)
        self._check(validation.ratio, "time_mask_max_ratio", "time_warp_max_ratio", "probability")
        adaptive = "time_masks_ratio", "time_mask_width_ratio", "freq_mask_width_ratio"
        self._check(validation.ratio, *adaptive, optional=True)
        self._check(validation.choice, "warp_method", options=WARP_METHODS)
        self._check(validation.number, "gain_db", optional=True, low=0)
        self._check(validation.positive, "units_per_db")
        self._check(_fill, "fill")
        for name, value in policy_fields.complete_sizes_and_counts(vars(self)).items():
            object.__setattr__(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        """Return every field, with 0 as the size and the count of an operation that is not used."""
        fields = super().to_dict()
        for sizes, counts in policy_fields.SIZES_AND_COUNTS:
            for name in sizes[0], counts[0]:
                fields[name] = fields[name] or 0
        return fields

    def _is_shown(self, name: str) -> bool:
        ratio_name = policy_fields.RATIO_FIELDS.get(name)
        if ratio_name and getattr(self, name) == 0 and getattr(self, ratio_name) is not None:
            return False  # The ratio stands in its place.
        return super()._is_shown(name)

    @staticmethod
    def named(name: str) -> Policy:
        """The policy with a name such as "auto", "LD" or "librispeech_double", in any case."""
        policy = _lookup(name)
        if not isinstance(policy, Policy):
            raise ValueError(f"{name} is not a fixed policy; use RandPolicy().")
        return policy


@dataclasses.dataclass(frozen=True, repr=False)
class RandPolicy(_Serializable):
    """RandSpecAugment's policy: each example draws its own operations and their strengths.

    Args:
        num_ops: How many operations an example draws, uniformly and with replacement.
        magnitude: Each operation's strength is uniform from 0 to this, itself from 0 to 1.
        operations: What to draw from: a list of operations, layers, policies and names. The default
            is time warp, frequency warp, band gain, frequency mask and time mask.
        fill: As in `Policy`. The default is "bin_mean", or with `operations` each one's own.
        probability, units_per_db: As in `Policy`.
    """

    num_ops: int = 2
    magnitude: float = 0.5
    _: dataclasses.KW_ONLY
    operations: Sequence[Any] | None = None
    fill: float | str | None = None
    probability: float = 1.0
    units_per_db: float = NATURAL_LOG_PER_DB

    def __post_init__(self) -> None:
        self._check(validation.integer, "num_ops", high=32)
        self._check(validation.ratio, "magnitude", "probability")
        self._check(validation.positive, "units_per_db")
        self._check(_members, "operations", optional=True)
        self._check(_fill, "fill", optional=True)
        if self.operations == ():
            raise ValueError("operations must hold something to draw, or be left out.")
        if self.operations is None and self.fill is None:
            object.__setattr__(self, "fill", "bin_mean")

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        if operations := fields.pop("operations"):
            fields["operations"] = [operation.to_dict() for operation in operations]
        return fields

    def _is_shown(self, name: str) -> bool:
        return name in ("num_ops", "magnitude") or super()._is_shown(name)


@dataclasses.dataclass(frozen=True, repr=False)
class PolicyList(_Serializable):
    """What a list in place of a policy becomes. Each item sees the result of those before it."""

    policies: Sequence[Any] = ()
    strength: float = 1.0

    def __post_init__(self) -> None:
        self._check(_members, "policies")
        self._check(validation.ratio, "strength")

    def to_dict(self) -> dict[str, Any]:
        return {"policies": [p.to_dict() for p in self.policies], "strength": self.strength}

    def __repr__(self) -> str:
        return repr(list(self.policies)) if self.strength == 1 else super().__repr__()


AnyPolicy = Policy | RandPolicy | PolicyList | Operation
_SHARED_FIELDS = {"fill", "probability", "units_per_db"}


class HasPolicy(Protocol):
    """An augmenting layer."""

    policy: AnyPolicy


PolicyLike = AnyPolicy | str | Mapping[str, Any] | HasPolicy | Sequence["PolicyLike"]


def _lookup(name: str) -> AnyPolicy:
    for key, policy in NAMED_POLICIES.items():
        if str(name).lower() in (key.lower(), LONG_NAMES.get(key)):
            return policy
    names = ", ".join([*NAMED_POLICIES, *LONG_NAMES.values()])
    raise ValueError(f"Unknown policy {name!r}. The named policies are {names}.")


def as_policy(policy: PolicyLike) -> AnyPolicy:
    """The policy that a name, a dict, a list or an augmenting layer stands for."""
    if isinstance(policy, Operation):
        return _hashable(policy)
    if isinstance(policy, list | tuple):
        return PolicyList(policy)
    if isinstance(policy, str):
        return _lookup(policy)
    if isinstance(policy, Mapping):
        read = Policy.from_dict(policy)
        if isinstance(read, Policy) and policy.keys() <= _SHARED_FIELDS:
            raise ValueError(
                f"The policy {dict(policy)} names no operation, so it would do nothing. Give a "
                "size such as time_warp, or num_ops for RandSpecAugment."
            )
        return read
    found = validation.settings_of(policy, "policy")
    if isinstance(found, AnyPolicy):
        return found
    if isinstance(policy, type) and issubclass(policy, Operation):
        raise ValueError(f"policy got the class {policy.__name__}: pass {policy.__name__}().")
    raise ValueError(
        'policy must be a Policy, a name like "LD", an Operation, a layer of this library or a '
        f"list of those, got {policy!r}." + (f" {INTERFACE}" if callable(policy) else "")
    )


def _hashable(operation: Operation) -> Operation:
    """Traces and compiled kernels are kept for each operation, so it must not change."""
    try:
        hash(operation)
    except TypeError as error:
        raise ValueError(
            f"{type(operation).__name__} must be frozen, with tuples for lists ({error}). To hold "
            f"an array or a variable, give its dataclass eq=False too. {INTERFACE}"
        ) from error
    return operation


def _members(name: str, items: object) -> tuple[AnyPolicy, ...]:
    """The policies of a list. A layer among them keeps the strength that it was made with."""
    validation.check_nesting_depth("A policy", items)
    if not isinstance(items, list | tuple):
        raise ValueError(f"{name} must be a list of operations, layers or policies, got {items!r}.")
    members = [(as_policy(item), brought(item, "first_strength", 1)) for item in items]
    return tuple(p if strength == 1 else PolicyList([p], strength) for p, strength in members)


def brought(policy: PolicyLike, setting: str, default: Any = None) -> Any:
    """The `seed` or `data_format` of the layers in `policy`, or another setting of a lone layer."""
    validation.check_nesting_depth("A policy", policy)
    values = [getattr(layer, setting, None) for layer in _layers(policy, setting)]
    values = [value for value in values if value is not None]
    if setting == "data_format" and len(set(values)) > 1:
        raise ValueError(f"The layers in a policy must agree on data_format, got {values}.")
    return values[0] if values else default


def _layers(policy: PolicyLike, setting: str) -> Iterator[object]:
    if isinstance(policy, list | tuple) and setting in ("seed", "data_format"):
        yield from (layer for item in policy for layer in _layers(item, setting))
    elif hasattr(policy, "policy") and not isinstance(policy, Operation):
        yield policy


# LB's sizes, which shrink to fit the example.
AUTO = Policy(
    time_warp=80,
    time_warp_max_ratio=0.2,
    warp_method="linear",
    freq_mask_width_ratio=0.34,
    freq_mask_full_length=600,
    freq_masks=1,
    time_mask_width=100,
    time_mask_max_ratio=0.3,
    time_masks=1,
    fill="bin_mean",
)
NAMED_POLICIES: dict[str, AnyPolicy] = {
    "auto": AUTO,
    "LB": Policy(80, 27, 1, 100, 1),
    "LD": Policy(80, 27, 2, 100, 2),
    "SM": Policy(40, 15, 2, 70, 2, 0.2),
    "SS": Policy(40, 27, 2, 70, 2, 0.2),
    "LibriFullAdapt": Policy(80, 27, 2, time_masks_ratio=0.04, time_mask_width_ratio=0.04),
    "Conformer": Policy(0, 27, 2, time_masks=10, time_mask_width_ratio=0.05),
    "RandSpecAugment": RandPolicy(),
}
LONG_NAMES = {
    "LB": "librispeech_basic",
    "LD": "librispeech_double",
    "SM": "switchboard_mild",
    "SS": "switchboard_strong",
}
