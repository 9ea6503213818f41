"""Augmenting with a policy and a seed: at once, or with the draw as a value."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.augment.apply import apply_steps
from specaugment_tf.augment.plan import Structure, plan_policy
from specaugment_tf.augment.steps import Step, draw_steps
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.inputs.features import Batch, Features
from specaugment_tf.inputs.lengths import Known
from specaugment_tf.policy import AnyPolicy, PolicyLike, as_policy, brought
from specaugment_tf.policy_changes import changed
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.randomness import as_seed
from specaugment_tf.runtime.types import DenseOrRagged, Nest, TensorLike


@graph.no_autograph
def spec_augment(
    features: TensorLike,
    policy: PolicyLike = "auto",
    *,
    seed: TensorLike,
    lengths: TensorLike | None = None,
    strength: TensorLike = 1.0,
    data_format: str | None = None,
) -> DenseOrRagged:
    """Warps and masks each example with its own draw. The same seed gives the same result.

    Args:
        features: Floats, `[time, mel]`, `[batch, time, mel]` or `[batch, time, mel, channels]`,
            dense or ragged.
        policy: A name such as "LD", a `Policy`, a `RandPolicy`, an `Operation`, an augmenting
            layer, or a list of those, which is applied in order.
        seed: Two integers.
        lengths: Each example's number of frames. The default ends it where a trailing run of zero
            frames, or of identical frames, begins.
        strength: From 0 to 1, a number or a scalar tensor. Scales distances, widths and gains.
        data_format: "mel_first" for `[batch, mel, time]`.

    Returns:
        The features, in their shape and dtype, with their padding as it was.

    Example:
        >>> spec_augment(tf.ones([4, 300, 80]), seed=(7, 0)).shape
        TensorShape([4, 300, 80])
    """
    checked, policy, *tensors = _arguments(features, policy, seed, lengths, strength, data_format)
    return _call_with_policy(_augmented, checked, policy, *tensors)


class Draw:
    """What a policy does to one batch. `draw` makes it, and it never changes."""

    def __init__(self, features: Features, policy: AnyPolicy, *tensors: tf.Tensor) -> None:
        self._features, self._policy, self._tensors = features, policy, tensors
        self._plan = plan_policy(policy, features.mels)
        self._lengths = features.find_lengths()

    @graph.no_autograph
    def apply(self, features: TensorLike) -> DenseOrRagged:
        """What `spec_augment` gives, for any features with the batch's sizes and lengths."""
        checked = self._features.like(features)
        return _call_with_policy(_augmented, checked, self._policy, *self._tensors)

    @graph.no_autograph
    def masked(self) -> DenseOrRagged:
        """Booleans in the features' shape: the cells that keep nothing of their input."""
        zero_filling = changed(self._policy, {"fill": 0.0})
        return _call_with_policy(_masked, self._features, zero_filling, *self._tensors) > 0

    @graph.no_autograph
    def align(self, labels: TensorLike) -> DenseOrRagged:
        """`[batch, time, ...]` of any dtype: each frame gets its nearest source frame's label.

        The spline moves each mel channel differently, and labels follow the middle one.
        """
        own, ragged = self._features, isinstance(labels, tf.RaggedTensor)
        sizes = [own.batch_size, own.frames, own.mels]
        times = tf.broadcast_to(tf.range(own.frames, dtype=tf.float32)[:, None], sizes)
        times = Features(times, Known(self._lengths), "time_first")
        times = _call_with_policy(_moved, times, self._policy, *self._tensors)[..., own.mels // 2]
        sources = tf.clip_by_value(tf.cast(tf.round(times), tf.int32), 0, own.frames - 1)
        sources = sources if own.batched else sources[0]
        given: tf.Tensor = labels if ragged else tf.convert_to_tensor(labels)
        if ragged:
            Checks().require_same("The rows of labels", given.row_lengths(), self._lengths)
            sources = tf.RaggedTensor.from_tensor(sources, self._lengths)
        else:
            axes = tf.shape(given)[: sources.shape.rank]
            Checks().require_same("The first axes of labels", axes, tf.shape(sources))
            sources = tf.broadcast_to(sources, axes)  # XLA drops the check, but not this.
        return tf.gather(given, sources, batch_dims=int(own.batched))

    def describe(self) -> list[dict[str, Any]]:
        """A JSON-ready record for each example: its length, and what its operations drew."""
        if not tf.executing_eagerly():
            raise ValueError(
                "describe gives Python values, so it cannot run in a graph. Keep the seed and the "
                "lengths, and make the same draw eagerly."
            )
        sizes = tf.constant(self._plan.sizes)
        tensors = ((x, (0,)) for x in (self._lengths, sizes, *self._tensors))
        steps = graph.call_traced(draw_steps, (self._plan.structure, self._features.mels), *tensors)
        steps = graph.map_tensors(lambda x: x.numpy(), steps)
        return [
            {
                "length": length,
                "operations": [
                    {"name": type(step.operation).__name__, "drawn": _plain(step.drawn, i)}
                    for step in steps
                    if step.chosen is None or step.chosen[i]
                ],
            }
            for i, length in enumerate(self._lengths.numpy().tolist())
        ]


@graph.no_autograph
def draw(
    features: TensorLike,
    policy: PolicyLike = "auto",
    *,
    seed: TensorLike,
    lengths: TensorLike | None = None,
    strength: TensorLike = 1.0,
    data_format: str | None = None,
) -> Draw:
    """The draw that `spec_augment` makes with these arguments, as a value.

    Example:
        >>> drawn = draw(tf.ones([4, 300, 80]), seed=(7, 0))
        >>> [operation["name"] for operation in drawn.describe()[0]["operations"]]
        ['LinearTimeWarp', 'FrequencyMask', 'TimeMask']
    """
    return Draw(*_arguments(features, policy, seed, lengths, strength, data_format))


def _arguments(
    features: TensorLike,
    policy: PolicyLike,
    seed: TensorLike,
    lengths: TensorLike | None,
    strength: TensorLike,
    data_format: str | None,
) -> tuple[Features, AnyPolicy, tf.Tensor, tf.Tensor]:
    checked = Features(features, lengths, data_format or brought(policy, "data_format"))
    if not hasattr(strength, "numpy") and not tf.is_tensor(strength):
        strength = validation.ratio("strength", strength)
    if (scalar := tf.convert_to_tensor(strength)).shape.rank != 0:
        raise ValueError(f"strength must be a scalar, got the shape {scalar.shape}.")
    return checked, as_policy(policy), as_seed(seed), scalar


def _call_with_policy(
    function: Callable[..., tf.Tensor], features: Features, policy: AnyPolicy, *tensors: tf.Tensor
) -> DenseOrRagged:
    """Return `function(structure, batch, sizes, *tensors)` for the plan of `policy`."""
    plan = plan_policy(policy, features.mels)
    return features.call(function, (plan.structure,), tf.constant(plan.sizes), *tensors)


def _steps(structure: Structure, batch: Batch, *tensors: tf.Tensor) -> list[Step]:
    sizes, seed, strength = tensors
    dtype = batch.values.dtype
    return draw_steps(structure, batch.mels, batch.lengths, sizes, seed, strength, dtype)


def _augmented(structure: Structure, batch: Batch, *tensors: tf.Tensor) -> tf.Tensor:
    return apply_steps(batch, _steps(structure, batch, *tensors))


def _moved(structure: Structure, batch: Batch, *tensors: tf.Tensor) -> tf.Tensor:
    steps = _steps(structure, batch, *tensors)
    return apply_steps(batch, [step for step in steps if step.operation.moves_frames])


def _masked(structure: Structure, batch: Batch, *tensors: tf.Tensor) -> tf.Tensor:
    """1 where two inputs that differ everywhere come out alike, which finds a user's masks too."""
    steps = _steps(structure, batch, *tensors)
    shape = tf.shape(batch.values)
    probe = tf.random.stateless_uniform(shape[1:], (0, 0), 1, 2)
    one, other = (batch._replace(values=tf.broadcast_to(probe * k, shape)) for k in (1, -2))
    return tf.cast(apply_steps(one, steps) == apply_steps(other, steps), tf.float32)


def _plain(drawn: Nest, example: int) -> object:
    """One example's part of a nest of arrays, as lists and dicts."""
    if hasattr(drawn, "_asdict"):
        drawn = {name: x for name, x in drawn._asdict().items() if x is not None}
    if isinstance(drawn, dict):
        return {name: _plain(x, example) for name, x in drawn.items()}
    if isinstance(drawn, list | tuple):
        return [_plain(x, example) for x in drawn]
    return None if drawn is None else drawn[example, ...].tolist()
