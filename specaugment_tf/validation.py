"""Checks for plain Python settings. Each returns the value as a built-in type, ready for JSON."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
from collections.abc import Collection, Mapping
from typing import Any

MAX_NESTING_DEPTH = 100


def integer(name: str, value: object, low: int = 0, high: int = 2**24) -> int:
    """An integer from `low` to `high`. The default limit is where float32 stops counting."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be an integer, got {value!r}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high}, got {value}.")
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}.")
    if not low <= float(value) <= high:
        rule = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {rule}, got {value}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """A finite number above zero."""
    if (checked := number(name, value)) <= 0:
        raise ValueError(f"{name} must be above 0, got {value}.")
    return checked


def ratio(name: str, value: object) -> float:
    """A number from 0 to 1."""
    return number(name, value, 0, 1)


def choice(name: str, value: object, options: Collection[Any]) -> Any:
    """One of `options`."""
    if value not in tuple(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}.")
    return value


def path(name: str, value: str | os.PathLike[str]) -> str:
    """A path that is not empty: that is an unset variable, and would mean the current folder."""
    if not (text := os.fsdecode(value)):
        raise ValueError(f"{name} must be a path, got an empty string.")
    return text


def check_nesting_depth(name: str, value: object) -> None:
    """Raise ValueError if lists and mappings are nested more than `MAX_NESTING_DEPTH` deep."""
    values = [value]
    for _ in range(MAX_NESTING_DEPTH + 1):
        # Keying by identity bounds the work for a list that contains itself.
        containers = {id(item): item for item in values if isinstance(item, list | tuple | Mapping)}
        if not containers:
            return
        values = []
        for container in containers.values():
            values.extend(container.values() if isinstance(container, Mapping) else container)
    raise ValueError(f"{name} must be nested at most {MAX_NESTING_DEPTH} levels deep.")


def known_keys(cls: Any, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """`values`, once every key is known to be a field of the dataclass `cls`."""
    fields = [field.name for field in dataclasses.fields(cls)]
    for key in values:
        if key not in fields:
            raise ValueError(
                f"{cls.__name__} has no field {key!r}. Its fields are {', '.join(fields)}."
            )
    return values


def take_fields(cls: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Removes from `options`, and returns, those that are fields of the dataclass `cls`."""
    return {f.name: options.pop(f.name) for f in dataclasses.fields(cls) if f.name in options}


def settings_of(value: object, attribute: str) -> Any:
    """The settings that a layer of ours holds in `attribute`, or else `value` itself.

    They stand for the layer only if its `call` is ours too.
    """
    call = getattr(type(value), "call", None)
    if hasattr(value, attribute) and call and not call.__module__.startswith(f"{__package__}."):
        raise ValueError(
            f"{type(value).__name__} has a call of its own, which would not run: only a layer's "
            f"settings are used here. Pass layer.{attribute}, or call the layer yourself, as in "
            "ds.map(lambda x: layer(x, training=True))."
        )
    return getattr(value, attribute, value)


class Settings:
    """What the frozen dataclasses share: checked fields, plain dicts and a short `repr`."""

    def _check(self, rule: Any, *names: str, optional: bool = False, **limits: Any) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None or not optional:
                object.__setattr__(self, name, rule(name, value, **limits))

    def to_dict(self) -> dict[str, Any]:
        """Every field, so that a stored copy keeps its meaning if a default changes."""
        return dict(vars(self))

    def __repr__(self) -> str:
        fields = [f"{name}={value!r}" for name, value in vars(self).items() if self._is_shown(name)]
        return f"{type(self).__name__}({', '.join(fields)})"

    def _is_shown(self, name: str) -> bool:
        """Return whether `repr` lists the field `name`."""
        return bool(getattr(self, name) != getattr(type(self), name))
