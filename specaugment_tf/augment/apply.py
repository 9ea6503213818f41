"""Applying drawn steps to a batch. Nothing here is random."""

import itertools

import tensorflow as tf

from specaugment_tf.augment.steps import Step
from specaugment_tf.inputs.features import Batch, working_dtype
from specaugment_tf.inputs.lengths import valid_frames
from specaugment_tf.operation import Operation
from specaugment_tf.operations.spans import Spans
from specaugment_tf.runtime import compiling, graph
from specaugment_tf.runtime.types import Nest
from specaugment_tf.spectral.moments import compute_bin_means, example_moments


def _in_order(features: tf.Tensor, steps: list[Step], lengths: tf.Tensor) -> tf.Tensor:
    """`[batch, time, mel]` after the steps, with its padding as it was."""
    x, valid = features, valid_frames(lengths, tf.shape(features)[1])[..., None]
    for operation, drawn, chosen, _ in steps:
        chosen = None if operation.stacks else chosen  # The others drew it at strength 0.
        own = valid if chosen is None else valid & chosen[:, None, None]
        seen = tf.where(own, x, 0) if operation.reads_padding else x
        result = operation.apply(seen, drawn, lengths)
        result.set_shape(x.shape)
        x = result if chosen is None else tf.where(own, result, x)
    if not any(s.operation.moves_frames or s.operation.reads_cells for s in steps):
        valid = compiling.after_loading(features, lengths) > tf.range(tf.shape(x)[1])[:, None]
    return tf.where(valid, x, features)


def apply_steps(batch: Batch, steps: list[Step]) -> tf.Tensor:
    """`batch.values` after `ready` steps: in one pass, unless one measures or gathers a result."""
    waiting: list[Step] = []
    starts = [i for i, step in enumerate(steps) if step.begins or i == 0]
    for start, end in itertools.pairwise([*starts, len(steps)]):
        masks = [step for step in steps[start:end] if isinstance(step.drawn, Spans)]
        fills = {getattr(step.operation, "fill", 0) for step in masks}
        if any(isinstance(fill, str) for fill in fills):
            # A policy's masks all measure what reaches the policy.
            batch, waiting = batch._replace(values=_one_pass(batch, waiting)), []
        measurements = _measure_for_fills(batch, fills)
        for step in steps[start:end]:
            if isinstance(step.drawn, Spans):
                step = step._replace(drawn=step.drawn._replace(**measurements))
            if step.operation.reads_cells:  # Fused, all before it would run again for each cell.
                batch, waiting = batch._replace(values=_one_pass(batch, waiting)), []
            waiting.append(step)
    return _one_pass(batch, waiting)


def _measure_for_fills(batch: Batch, fills: set[float | str]) -> dict[str, Nest]:
    """Return the fields of `Spans` that masks with these fills read."""
    measurements: dict[str, Nest] = {}
    if fills & {"mean", "noise"}:
        measurements["moments"] = example_moments(batch.values, batch.lengths, "noise" in fills)
    if "bin_mean" in fills:
        measurements["bin_means"] = compute_bin_means(batch)
    return measurements


def _one_pass(batch: Batch, steps: list[Step]) -> tf.Tensor:
    if not steps:
        return batch.values
    operations = tuple(step.operation for step in steps)
    tables = [(step.drawn, step.chosen) for step in steps], batch.lengths
    runs = operations[0].reads_cells and operations[0].moves_frames
    # For its gradient, a compiled kernel would store all that it computes: plain ops are quicker.
    jit = not batch.watched and all(operation.jit_compile for operation in operations)
    return compiling.map_batch(_kernel, (operations, batch.mels), batch.values, tables, runs, jit)


def _kernel(
    operations: tuple[Operation, ...], mels: int, values: tf.Tensor, tables: Nest
) -> tf.Tensor:
    """Each channel is an example of its own, with the same draw."""
    (size, frames), channels = tf.unstack(tf.shape(values)[:2]), values.shape[2] // mels
    draws, lengths = tables
    steps = [
        _repeat_for_channels(Step(operation, *draw), mels, channels)
        for operation, draw in zip(operations, draws, strict=True)
    ]
    x = tf.cast(_split_channels(values, mels), working_dtype(values.dtype))
    x = _in_order(x, steps, graph.repeat_rows(lengths, channels))
    x = compiling.stored(x) if channels > 1 and operations[0].reads_cells else x
    x = tf.transpose(tf.reshape(x, [size, channels, frames, mels]), [0, 2, 3, 1])
    return tf.cast(tf.reshape(x, [size, frames, mels * channels]), values.dtype)


def _repeat_for_channels(step: Step, mels: int, channels: int) -> Step:
    """Return `step` with a row for each channel of each example. Only the bin means differ."""
    repeated: Step = graph.map_tensors(lambda table: graph.repeat_rows(table, channels), step)
    if not isinstance(step.drawn, Spans) or step.drawn.bin_means is None:
        return repeated
    bin_means = _split_channels(step.drawn.bin_means, mels)
    return repeated._replace(drawn=repeated.drawn._replace(bin_means=bin_means))


def _split_channels(values: tf.Tensor, mels: int) -> tf.Tensor:
    """Reshape `[batch, time, mels * channels]` to `[batch * channels, time, mels]`."""
    size, frames = tf.unstack(tf.shape(values)[:2])
    channels = values.shape[2] // mels
    by_channel = tf.transpose(tf.reshape(values, [size, frames, mels, channels]), [0, 3, 1, 2])
    return tf.reshape(by_channel, [size * channels, frames, mels])
