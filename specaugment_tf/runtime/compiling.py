"""Compiling with XLA, for a few sizes that serve all.

Under a caller's own XLA, a function simply sees the whole batch. Elsewhere batches all differ in
size, so each axis is rounded up to a ladder, and the function sees more examples and more padding.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as hlo

from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import Nest, Settings

# Steps are finer where wasted work costs more.
_DRAWS = [2**k for k in range(6, 31, 3)]
_EXAMPLES = [0, 1, 2, 4, 8, *(m << k for k in range(3, 29) for m in (2, 3))]
_FRAMES = [8, 16, 32, 64, 128, 256, *(m << k for k in range(8, 29) for m in (2, 3))]
_VECTOR = 8  # floats


def stored(x: tf.Tensor) -> tf.Tensor:
    """`x`, which XLA must write to memory rather than compute again for each cell that reads it."""
    barrier = tf.custom_gradient(lambda x: (xla.optimization_barrier(x)[0], lambda dy: dy))
    return barrier(x) if graph.in_xla() else x


def close_matmul(x: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """`x @ weights` with 10 bits of mantissa or more. A TPU would round both to 7.

    The weights get no gradient.
    """
    if not graph.in_xla():
        return x @ weights

    def product(x: tf.Tensor, axis: int) -> tf.Tensor:
        axes = hlo.DotDimensionNumbers(
            lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[axis]
        )
        precision = hlo.PrecisionConfig(operand_precision=[hlo.PrecisionConfig.HIGH] * 2)
        return xla.dot_general(x, weights, axes, precision, use_v2=True)

    return tf.custom_gradient(lambda x: (product(x, 0), lambda dy: product(dy, 1)))(x)


def after_loading(x: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """`lengths`, for each cell of `x`, in a form that XLA must load that cell to compute.

    It would otherwise skip the cells that get masked, and on AVX-512 masked loads are slow.
    """
    lengths = lengths[:, None, None]
    return lengths + (tf.bitcast(tf.cast(x, tf.float32), tf.int32) & tf.minimum(lengths, 0))


@graph.on_host()
def _round_up(count: tf.Tensor, ladder: list[int]) -> tf.Tensor:
    return tf.reduce_min(tf.where(count <= ladder, ladder, ladder[-1]))


@functools.lru_cache(maxsize=256)
def _compiled(function: Callable[..., Nest], settings: Settings, name: str) -> Callable[..., Nest]:
    return graph.as_function(functools.partial(function, *settings), name, jit_compile=True)


def _run_compiled(
    function: Callable[..., Nest], settings: Settings, name: str, *arguments: Nest
) -> Nest:
    """`function(*settings, *arguments)` under XLA, traced and compiled once for all its callers.

    Beside a GPU without XLA, such as Apple's, it runs on the CPU.
    """
    plugged_in = tf.config.get_visible_devices("GPU") and not tf.test.is_built_with_gpu_support()
    with graph.on_host() if plugged_in else contextlib.nullcontext():
        return _compiled(function, settings, name)(*arguments)


def _should_compile(jit: bool) -> bool:
    """Return False under a caller's own XLA, and after `tf.config.run_functions_eagerly(True)`."""
    return jit and not graph.in_xla() and not tf.config.functions_run_eagerly()


def map_examples(
    function: Callable[..., Nest],
    settings: Settings,
    lengths: tf.Tensor,
    *tensors: tf.Tensor,
    jit: bool,
) -> Nest:
    """`function(*settings, lengths, *tensors)`: `[batch, ...]` tensors, with any further rows."""
    if not _should_compile(jit):
        return function(*settings, lengths, *tensors)
    size = tf.size(lengths)
    lengths = tf.pad(lengths, [[0, _round_up(size, _DRAWS) - size]])
    return _run_compiled(function, settings, "draw_kernel", lengths, *tensors)


def map_batch(
    kernel: Callable[..., Nest],
    settings: Settings,
    batch: tf.Tensor,
    tables: Nest,
    in_runs: bool,
    jit: bool = True,
) -> Nest:
    """`kernel(*settings, batch, tables)`, a nest of `[batch, time, n]` tensors.

    Args:
        batch: `[batch, time, width]`. A kernel that gathers single cells should make it `stored`.
        tables: A nest whose tensors have a row for each example, and may have more.
        in_runs: Whether the kernel treats each run of 8 cells alike, so that one is a vector.
        jit: Whether to compile it.
    """
    size, frames = tf.unstack(tf.shape(batch)[:2])

    def from_rows(x: tf.Tensor) -> tf.Tensor:
        n = x.shape[1:].num_elements()
        return tf.reshape(tf.reshape(x, [-1])[: size * frames * n], [size, frames, n])

    def through_rows(x: tf.Tensor) -> tf.Tensor:
        return from_rows(stored(_to_rows(x, size, frames, in_runs)))

    if not _should_compile(jit):
        tables = graph.map_tensors(lambda table: table[: graph.size(batch, 0)], tables)
        result = kernel(*settings, batch, tables)
        return graph.map_tensors(through_rows, result) if in_runs and graph.in_xla() else result
    examples = _round_up(size, _EXAMPLES)
    # Up to 128 frames share one size, unless there are so many examples that the waste matters.
    time = tf.range(_round_up(tf.maximum(frames, 4096 // tf.maximum(examples, 32)), _FRAMES))
    own = tf.minimum(tf.range(examples), size - 1)  # Further examples repeat the last.
    tables = graph.map_tensors(lambda table: tf.gather(table, own), tables)
    arguments = _Rounded.of(batch, own, time), tables, size
    rows = _run_compiled(_on_rounded, (kernel, settings, in_runs), "batch_kernel", *arguments)
    return graph.map_tensors(from_rows, rows)


class _Rounded(NamedTuple):
    """A batch at the size of `examples` and `time`, for XLA.

    A padded copy would cost as much as most kernels. Slicing copies nothing, so the frames are
    gathered from two overlapping views of a rounded size: the batch's first and last rows.
    """

    head: tf.Tensor
    tail: tf.Tensor
    skipped: tf.Tensor  # the cells before `tail`
    frames: tf.Tensor  # of the batch as it was
    examples: tf.Tensor
    time: tf.Tensor

    @classmethod
    def of(cls, batch: tf.Tensor, examples: tf.Tensor, time: tf.Tensor) -> "_Rounded":
        frames, width = tf.shape(batch)[1], batch.shape[2]
        half = tf.size(examples) * tf.size(time) // 2 * width
        # TensorFlow copies a slice that is not aligned, which flat ones nearly always are.
        flat = tf.reshape(batch, [-1])
        skipped = tf.size(flat) - half
        flat = tf.pad(flat, [[0, tf.maximum(-skipped, 0)]])
        head, tail = (tf.reshape(view, [-1, width]) for view in (flat[:half], flat[-half:]))
        return cls(head, tail, skipped, frames, examples, time)

    def gather(self) -> tf.Tensor:
        row, last = self.examples[:, None] * self.frames + self.time, tf.shape(self.head)[0] - 1
        in_head = tf.gather(self.head, tf.minimum(row, last))
        row_in_tail = tf.clip_by_value(row - self.skipped // self.head.shape[1], 0, last)
        return tf.where((row <= last)[..., None], in_head, tf.gather(self.tail, row_in_tail))


def _on_rounded(
    kernel: Callable[..., Nest],
    settings: Settings,
    in_runs: bool,
    batch: _Rounded,
    tables: Nest,
    size: tf.Tensor,
) -> Nest:
    result = kernel(*settings, batch.gather(), tables)
    return graph.map_tensors(lambda x: _to_rows(x, size, batch.frames, in_runs), result)


def _to_rows(x: tf.Tensor, size: tf.Tensor, frames: tf.Tensor, in_runs: bool) -> tf.Tensor:
    """The caller's `size * frames` rows come first, so that cutting off the rest copies nothing."""
    (examples, time), n = tf.unstack(tf.shape(x)[:2]), x.shape[2]
    row = tf.minimum(tf.range(examples * time), tf.maximum(size * frames - 1, 0))
    row += tf.truncatediv(row, tf.maximum(frames, 1)) * (time - frames)
    # The result's axes become the compiler's loops, and it vectorises only the innermost.
    axes = [n // _VECTOR, _VECTOR] if in_runs and n % _VECTOR == 0 else [n]
    return tf.gather(tf.reshape(x, [examples * time, *axes]), row)
