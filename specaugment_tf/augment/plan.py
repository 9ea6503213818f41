"""Splitting a policy into its structure and its sizes.

The structure is a hashable tree, and the key of every trace and compiled kernel. The sizes, with
the keys of the random streams, are one int32 vector that the kernels take as an input. Policies
that differ only in their sizes therefore share their kernels.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import hashlib
import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from specaugment_tf.augment.policies import operations, parts
from specaugment_tf.augment.trial import validate_operation
from specaugment_tf.operation import Operation
from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.policy import AnyPolicy, Policy, PolicyList, RandPolicy
from specaugment_tf.runtime.types import Nest

_FIELDS_WITHOUT_EFFECT_ON_SAMPLING = "fill", "warp_method", "units_per_db", "operations"


@dataclasses.dataclass(frozen=True)
class SizeReference:
    """An index into the size vector. A float is stored as its float32 bits."""

    index: int
    is_float: bool


StreamKey = tuple[SizeReference, SizeReference]


class Selection(NamedTuple):
    """The random choice of the examples that a policy with `probability < 1` applies to."""

    stream_key: StreamKey
    probability: SizeReference


@dataclasses.dataclass(frozen=True)
class OperationNode:
    """One operation. `sizes` is a nest of references, or None for a user's operation."""

    operation: Operation
    stream_key: StreamKey
    sizes: Nest


@dataclasses.dataclass(frozen=True)
class SequenceNode:
    """A `Policy` or a `PolicyList`, whose children are applied in order."""

    children: tuple[Node, ...]
    selection: Selection | None
    strength: SizeReference
    is_list: bool


@dataclasses.dataclass(frozen=True)
class ChoiceNode:
    """A `RandPolicy`: each example samples `slot_count` of the children."""

    children: tuple[Node, ...]
    selection: Selection | None
    stream_key: StreamKey
    magnitude: SizeReference
    slot_count: int


Node = OperationNode | SequenceNode | ChoiceNode


@dataclasses.dataclass(frozen=True)
class Structure:
    """A policy without its sizes."""

    root: Node
    size_count: int
    jit_compile: bool


class Plan(NamedTuple):
    """A policy's structure, and the int32 `[size_count]` vector that the structure refers to."""

    structure: Structure
    sizes: np.ndarray


@functools.lru_cache(maxsize=256)
def plan_policy(policy: AnyPolicy, mels: int) -> Plan:
    """Split `policy` for features with `mels` mel channels.

    Raises:
        ValueError: If a size does not fit `mels`, or an operation violates the interface.
    """
    planner = _Planner(mels)
    root = planner.build_node(policy)
    jit_compile = all(operation.jit_compile for operation in operations(policy))
    structure = Structure(root, len(planner.sizes), jit_compile)
    return Plan(structure, np.array(planner.sizes, np.int32))


class _Planner:
    """Traverses one policy, and collects its sizes."""

    def __init__(self, mels: int) -> None:
        self.sizes: list[int] = []
        self._mels = mels
        self._stream_counts: collections.Counter[str] = collections.Counter()

    def build_node(self, policy: AnyPolicy) -> Node:
        if isinstance(policy, Operation):
            return self._build_operation_node(policy)
        children = tuple(self.build_node(part) for part in parts(policy))
        if isinstance(policy, PolicyList):
            return SequenceNode(children, None, self._add_size(policy.strength), is_list=True)
        selection = self._build_selection(policy)
        if isinstance(policy, Policy):
            return SequenceNode(children, selection, self._add_size(1.0), is_list=False)
        stream_key = self._add_stream("slots", policy)
        magnitude = self._add_size(policy.magnitude)
        return ChoiceNode(children, selection, stream_key, magnitude, policy.num_ops)

    def _build_operation_node(self, operation: Operation) -> OperationNode:
        if not isinstance(operation, SizedOperation):
            validate_operation(operation, self._mels)
            stream_key = self._add_stream(operation.draw.__qualname__, operation)
            return OperationNode(operation, stream_key, None)
        sizes = tf.nest.map_structure(
            lambda size: None if size is None else self._add_size(size),
            operation.get_sizes(self._mels),
        )
        stream_key = self._add_stream(operation.stream_name, operation)
        return OperationNode(operation.erase_sizes(self._mels), stream_key, sizes)

    def _build_selection(self, policy: Policy | RandPolicy) -> Selection | None:
        if policy.probability == 1:
            return None
        return Selection(self._add_stream("chance", policy), self._add_size(policy.probability))

    def _add_size(self, size: float) -> SizeReference:
        is_float = isinstance(size, float)
        self.sizes.append(int(np.float32(size).view(np.int32) if is_float else size))
        return SizeReference(len(self.sizes) - 1, is_float)

    def _add_stream(self, stream_name: str, owner: AnyPolicy) -> StreamKey:
        """Derive a key from the fields of `owner`, and from how many equal owners precede it."""
        values = [
            getattr(owner, name, None)
            for name in getattr(owner, "__dataclass_fields__", ())
            if name not in _FIELDS_WITHOUT_EFFECT_ON_SAMPLING
        ]
        description = re.sub(r" at 0x\w+", "", f"{stream_name} {values}")
        self._stream_counts[description] += 1
        digest = hashlib.sha256(f"{description} {self._stream_counts[description]}".encode())
        first, second = np.frombuffer(digest.digest()[:8], "<i4") & (2**31 - 1)
        return self._add_size(int(first)), self._add_size(int(second))
