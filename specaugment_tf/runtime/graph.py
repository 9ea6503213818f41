"""Where code is being traced, and calls that work in all those places."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from specaugment_tf.runtime.types import Nest, Settings, Size

Function = TypeVar("Function", bound=Callable[..., Any])


def no_autograph(function: Function) -> Function:
    """Keeps AutoGraph out of an entry point: converting this package takes seconds, for nothing."""
    unconverted: Function = tf.autograph.experimental.do_not_convert(function)
    return unconverted


def _enclosing_graphs() -> Iterator[tf.Graph]:
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while graph is not None and graph.building_function:
        yield graph
        graph = graph.outer_graph


def in_xla() -> bool:
    """Whether the caller's own XLA (`jit_compile`, a TPU) will compile what is being traced."""
    return not tf.executing_eagerly() and tf.__internal__.get_enclosing_xla_context() is not None


def in_dataset() -> bool:
    """Whether a `tf.data` function is being traced."""
    return any(graph.name.startswith("Dataset_") for graph in _enclosing_graphs())


def watched(x: tf.Tensor) -> bool:
    """Whether a gradient tape follows `x`, as it does after a trainable layer."""
    return bool(record.should_record_backprop([x]))


def upstream(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """The datasets that `dataset` reads from."""
    return list(dataset._inputs())


def unless_on_gpu(condition: Callable[[], tf.Tensor]) -> tf.Tensor:
    """`condition()`, or False if a GPU runs the graph without XLA, wherever it was traced."""
    if in_dataset():
        return condition()
    return tf.__internal__.execute_fn_for_device({"GPU": lambda: tf.constant(False)}, condition)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Keeps arithmetic on sizes and lengths on the CPU, from where a GPU's kernels read them.

    TensorFlow would spread it over both, and wait for the GPU at each return. Take the shape of a
    large tensor outside, or it is copied.
    """
    with contextlib.nullcontext() if in_xla() or in_dataset() else tf.device("CPU:0"):
        yield


def size(x: tf.Tensor, axis: int) -> Size:
    """The size of one axis: an `int` where it is known, otherwise a tensor."""
    known = x.shape[axis]
    return tf.shape(x)[axis] if known is None else known


def repeat_rows(x: tf.Tensor, count: int) -> tf.Tensor:
    """`tf.repeat(x, count, 0)`, which builds some twenty operations to trace and compile."""
    return x if count == 1 else tf.gather(x, tf.truncatediv(tf.range(size(x, 0) * count), count))


def exact_constants(beside: tf.Tensor, *values: np.ndarray | float) -> list[tf.Tensor]:
    """`values` as float32 tensors that a converter cannot round.

    TFLite's optimisations take any constant for a weight, and 8 or 16 bits ruin a window, the mel
    filters or a floor. So these are stored as integers, and seem to depend on the tensor `beside`.
    """
    if in_dataset() or in_xla():  # Nothing converts their functions.
        return [tf.constant(value, tf.float32) for value in values]
    first = tf.reshape(beside, [-1])[:1]
    zero = tf.bitwise.right_shift(tf.cast(tf.reduce_any(first != 0), tf.int32), 1)
    bits = (np.asarray(value, np.float32).view(np.int32) for value in values)
    return [tf.bitcast(tf.bitwise.bitwise_xor(zero, each), tf.float32) for each in bits]


def call_traced(
    function: Callable[..., Nest],
    settings: Settings,
    *arguments: tuple[tf.Tensor | None, tuple[int, ...]],
) -> Nest:
    """`function(*settings, *tensors)` as one graph that is traced once for all sizes.

    Each argument is a tensor, or None, with the axes whose sizes vary between calls. Eager callers
    get a graph's speed, and callers who retrace for every length do not retrace this. `function`
    must not check its input: nested assertions stop a `tf.data` iterator from being saved.
    """
    if in_xla() or tf.config.functions_run_eagerly():
        return function(*settings, *(x for x, _ in arguments))
    layout = tuple(
        None
        if x is None
        else (x.dtype, tuple(None if i in varying else n for i, n in enumerate(x.shape)))
        for x, varying in arguments
    )
    traced = _traced(function, settings, layout, in_dataset())
    return traced(*(x for x, _ in arguments if x is not None))


@functools.lru_cache(maxsize=256)
def _traced(
    function: Callable[..., Nest], settings: Settings, layout: Nest, _in_dataset: bool
) -> Callable[..., Nest]:
    def bound(*tensors: tf.Tensor) -> Nest:
        given = iter(tensors)
        return function(*settings, *(entry and next(given) for entry in layout))

    signature = [tf.TensorSpec(shape, dtype) for dtype, shape in filter(None, layout)]
    return as_function(bound, function.__name__, input_signature=signature)


def map_tensors(function: Callable[[tf.Tensor], tf.Tensor], nest: Nest) -> Nest:
    """`nest`, with `function` applied to its tensors and its other leaves as they are."""
    return tf.nest.map_structure(lambda x: function(x) if tf.is_tensor(x) else x, nest)


def as_function(function: Callable[..., Nest], name: str, **options: object) -> Callable[..., Nest]:
    """A `tf.function` whose result may hold Python values, which must not vary between traces."""
    traced: Nest = None

    def tensors(*arguments: Nest) -> list[tf.Tensor]:
        nonlocal traced
        traced = function(*arguments)
        return [x for x in tf.nest.flatten(traced) if tf.is_tensor(x)]

    def call(*arguments: Nest) -> Nest:
        if (
            tf.executing_eagerly()
            and "input_signature" in options
            and not tf.distribute.has_strategy()
        ):
            # Matching the arguments to the signature takes as long as a small call itself.
            results = iter(concrete()._call_flat(list(arguments), concrete().captured_inputs))
        else:
            results = iter(run(*arguments))
        return map_tensors(lambda _: next(results), traced)

    # TensorFlow counts traces per code object, and would warn of retracing; a partial has none.
    unique: Any = functools.partial(tensors)
    unique.__name__ = name
    run = tf.function(unique, autograph=False, **options)
    concrete = functools.cache(run.get_concrete_function)
    return call
