"""Drawing a policy: each operation's parameters for each example. Nothing here touches features."""

from operator import itemgetter
from typing import NamedTuple

import tensorflow as tf

from specaugment_tf.augment.plan import (
    ChoiceNode,
    Node,
    OperationNode,
    SizeReference,
    StreamKey,
    Structure,
)
from specaugment_tf.inputs.features import working_dtype
from specaugment_tf.operation import Operation
from specaugment_tf.operations.sized import SizedOperation
from specaugment_tf.runtime import compiling, graph
from specaugment_tf.runtime.randomness import below, mixed, random_bits, uniform
from specaugment_tf.runtime.types import Nest


class Step(NamedTuple):
    """An operation with its draw."""

    operation: Operation
    drawn: Nest
    chosen: tf.Tensor | None = None  # [batch]: the examples that get it, if not all
    begins: bool = False  # whether it is the first of a policy, whose masks measure what arrives

    def ready(self, lengths: tf.Tensor, mels: int, dtype: tf.DType) -> "Step":
        """The step as `apply_steps` takes it, for features of `dtype`."""
        drawn = graph.map_tensors(
            lambda x: tf.cast(x, working_dtype(dtype)) if x.dtype.is_floating else x, self.drawn
        )
        return self._replace(drawn=self.operation.precompute(drawn, lengths, mels))


class _Sampler:
    """Traverses a policy's structure with one seed and one size vector."""

    def __init__(self, seed: tf.Tensor, sizes: list[tf.Tensor], mels: int) -> None:
        self._seed = seed
        self._sizes = sizes
        self._mels = mels

    def _get_size(self, reference: SizeReference | None) -> tf.Tensor | None:
        if reference is None:
            return None
        size = self._sizes[reference.index]
        return tf.bitcast(size, tf.float32) if reference.is_float else size

    def _get_seed(self, stream_key: StreamKey) -> tf.Tensor:
        key = tf.stack([self._get_size(reference) for reference in stream_key])
        return tf.bitwise.bitwise_xor(self._seed, key)

    def sample_steps(
        self, node: Node, lengths: tf.Tensor, strength: tf.Tensor, chosen: tf.Tensor | None = None
    ) -> list[Step]:
        if isinstance(node, OperationNode):
            return [self._sample_operation(node, lengths, strength, chosen)]
        if node.selection is not None:
            (bits,) = random_bits(self._get_seed(node.selection.stream_key), lengths, 1)
            probability = self._get_size(node.selection.probability)
            chosen = _both(chosen, uniform(bits[:, 0]) < probability)
        if isinstance(node, ChoiceNode):
            return self._sample_slots(node, lengths, strength, chosen)
        strength *= self._get_size(node.strength)
        groups = [self.sample_steps(child, lengths, strength, chosen) for child in node.children]
        if node.is_list and chosen is None:
            groups = [[own[0]._replace(begins=True), *own[1:]] for own in groups if own]
        return [step for own in groups for step in own]

    def _sample_operation(
        self, node: OperationNode, lengths: tf.Tensor, strength: tf.Tensor, chosen: tf.Tensor | None
    ) -> Step:
        if chosen is not None:
            strength = tf.where(chosen, strength, 0)
        seed = self._get_seed(node.stream_key)
        if isinstance(node.operation, SizedOperation):
            sizes = tf.nest.map_structure(self._get_size, node.sizes)
            drawn = node.operation.sample(sizes, seed, lengths, self._mels, strength)
        else:
            drawn = node.operation.draw(seed, lengths, self._mels, strength)
        return Step(node.operation, drawn, chosen)

    def _sample_slots(
        self, node: ChoiceNode, lengths: tf.Tensor, strength: tf.Tensor, chosen: tf.Tensor | None
    ) -> list[Step]:
        """Every slot of every example draws for all the choices, and is chosen for one."""
        n, result = node.slot_count, []
        lengths, strength, chosen = graph.map_tensors(
            lambda x: graph.repeat_rows(x, n), (lengths, strength, chosen)
        )
        choice_bits, strength_bits = random_bits(self._get_seed(node.stream_key), lengths, 1, 1)
        strength *= uniform(strength_bits[:, 0]) * self._get_size(node.magnitude)
        choice_indices = below(choice_bits[:, 0], len(node.children))
        for index, child in enumerate(node.children):
            steps = self.sample_steps(
                child, lengths, strength, _both(chosen, choice_indices == index)
            )
            if len(steps) == 1 and steps[0].operation.stacks:
                step = graph.map_tensors(
                    lambda x: tf.reshape(x, [-1, n * x.shape[1:].num_elements()]), steps[0]
                )
                result.append(step._replace(chosen=tf.reduce_any(step.chosen, axis=1)))
            else:
                result += [
                    s
                    for k in range(n)
                    for s in graph.map_tensors(itemgetter(slice(k, None, n)), steps)
                ]
        return result


def _both(chosen: tf.Tensor | None, also: tf.Tensor) -> tf.Tensor:
    return also if chosen is None else chosen & also


def draw_steps(
    structure: Structure,
    mels: int,
    lengths: tf.Tensor,
    sizes: tf.Tensor,
    seed: tf.Tensor,
    strength: tf.Tensor,
    dtype: tf.DType | None = None,
) -> list[Step]:
    """The steps for examples of `lengths` frames, `[batch]`. Their tensors may have more rows.

    `structure` and `sizes` come from `plan_policy`. With the features' `dtype`, the steps are
    `ready`.
    """
    settings = structure, mels, dtype and working_dtype(dtype)
    steps: list[Step] = compiling.map_examples(
        _draw, settings, lengths, sizes, seed, strength, jit=structure.jit_compile
    )
    return steps


def _draw(
    structure: Structure,
    mels: int,
    dtype: tf.DType | None,
    lengths: tf.Tensor,
    sizes: tf.Tensor,
    seed: tf.Tensor,
    strength: tf.Tensor,
) -> list[Step]:
    each = tf.fill(tf.shape(lengths), tf.clip_by_value(tf.cast(strength, tf.float32), 0, 1))
    sampler = _Sampler(compiling.stored(mixed(seed)), tf.unstack(sizes, structure.size_count), mels)
    steps = sampler.sample_steps(structure.root, lengths, each)
    return steps if dtype is None else [step.ready(lengths, mels, dtype) for step in steps]
