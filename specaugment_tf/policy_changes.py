"""Changing some fields of a policy."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from specaugment_tf import validation
from specaugment_tf.operation import Operation
from specaugment_tf.policy import AUTO, AnyPolicy, Policy, PolicyList
from specaugment_tf.policy_fields import SIZES_AND_COUNTS

# Each field with which the default policy scales a size to the example, and that size's fields.
_SCALING_FIELDS = {
    "time_warp_max_ratio": ("time_warp",),
    "freq_mask_full_length": ("freq_mask_width", "freq_mask_width_ratio"),
    "time_mask_max_ratio": ("time_mask_width", "time_mask_width_ratio"),
}


def with_changes(policy: AnyPolicy, changes: Mapping[str, Any]) -> AnyPolicy:
    """`policy` with some fields changed. In a list, each item takes the fields that it has."""
    if not isinstance(policy, PolicyList | Operation):
        validation.known_keys(type(policy), changes)
    for name, value in changes.items():
        if not _has_field(policy, name):
            raise ValueError(f"Nothing in {policy} has a field {name!r} to set to {value!r}.")
    return changed(policy, changes)


def _has_field(policy: AnyPolicy, name: str) -> bool:
    if isinstance(policy, PolicyList):
        return any(_has_field(item, name) for item in policy.policies)
    return name in getattr(policy, "__dataclass_fields__", ())


def changed(policy: Any, changes: Mapping[str, Any]) -> AnyPolicy:
    """`policy` with those of `changes` that it has fields for, at any depth."""
    if isinstance(policy, PolicyList):
        return PolicyList([changed(item, changes) for item in policy.policies], policy.strength)
    own = {name: value for name, value in changes.items() if _has_field(policy, name)}
    if isinstance(policy, Policy):
        given_names = {name for name, value in own.items() if value is not None}
        own = {name: getattr(Policy, name) for name in _find_superseded(policy, given_names)} | own
    result: AnyPolicy = dataclasses.replace(policy, **own) if own else policy
    return result


def _find_superseded(policy: Policy, given_names: set[str]) -> list[str]:
    """Return the fields that must be reset for the fields in `given_names` to apply as given.

    A fixed size and its adaptive form supersede each other. A size also supersedes the default
    policy's scaling of it, but not a bound that a paper or the user has set.
    """
    superseded: list[str] = []
    for size_fields, count_fields in SIZES_AND_COUNTS:
        for forms in size_fields, count_fields:
            if given_names.intersection(forms):
                superseded.extend(forms)
    for scaling_field, scaled_fields in _SCALING_FIELDS.items():
        is_default = all(
            getattr(policy, name) == getattr(AUTO, name) for name in (scaling_field, *scaled_fields)
        )
        if is_default and given_names.intersection(scaled_fields):
            superseded.append(scaling_field)
    return superseded
