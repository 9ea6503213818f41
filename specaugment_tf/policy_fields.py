"""The rules that relate a `Policy`'s sizes, counts and ratios to each other."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

# Each operation's fields for its size and its count. A second name is the adaptive form.
SIZES_AND_COUNTS = (
    (("freq_mask_width", "freq_mask_width_ratio"), ("freq_masks",)),
    (("time_mask_width", "time_mask_width_ratio"), ("time_masks", "time_masks_ratio")),
    (("gain_db",), ("gain_bands",)),
)
# For each integer field, the field that expresses it as a ratio of the example's size.
RATIO_FIELDS = {
    "time_warp": "time_warp_max_ratio",
    "freq_mask_width": "freq_mask_width_ratio",
    "time_mask_width": "time_mask_width_ratio",
    "time_masks": "time_masks_ratio",
}


def reject_ratios_in_integer_fields(fields: Mapping[str, Any]) -> None:
    """Raise a ValueError that names the ratio field, if an integer field is between 0 and 1."""
    for name, ratio_name in RATIO_FIELDS.items():
        value = fields[name]
        if isinstance(value, numbers.Real) and 0 < float(value) < 1:
            raise ValueError(
                f"{name} must be an integer, got {value}. For a ratio of the example's size, "
                f"set {ratio_name}={value}."
            )


def complete_sizes_and_counts(fields: Mapping[str, Any]) -> dict[str, float | None]:
    """Return the fixed size and count of each operation, in their one canonical form.

    A mask's count defaults to 1 if only its width is set. The size and the count of an unused
    operation are both None, so that equal policies stay equal when a field is changed.

    Raises:
        ValueError: If any other size or count is set alone, or a field and its adaptive form are
            both set.
    """
    completed: dict[str, float | None] = {}
    for size_names, count_names in SIZES_AND_COUNTS:
        size = _get_value(fields, *size_names)
        count = _get_value(fields, *count_names)
        fixed_count = fields[count_names[0]] or 0
        if size and count is None and count_names[0] != "gain_bands":
            fixed_count = 1
        elif (size or count) and None in (size, count):
            given, missing = (size_names, count_names) if size else (count_names, size_names)
            raise ValueError(
                f"{' or '.join(given)} does nothing without {' or '.join(missing)}: set both."
            )
        is_used = bool(size or count)
        completed[size_names[0]] = (fields[size_names[0]] or 0) if is_used else None
        completed[count_names[0]] = fixed_count if is_used else None
    return completed


def _get_value(fields: Mapping[str, Any], fixed: str, adaptive: str | None = None) -> float | None:
    """Return the value of a field or of its adaptive form, or None if neither is set."""
    value: float | None = fields[fixed]
    ratio: float | None = fields[adaptive] if adaptive else None
    if value and ratio is not None:
        raise ValueError(
            f"{fixed} is fixed and {adaptive} is its adaptive form: set only one, "
            f"got {value} and {ratio}."
        )
    return value if ratio is None else ratio
