"""Running a user's operation on a small batch, so that a fault is reported before compiling."""

import functools

import tensorflow as tf

from specaugment_tf.operation import INTERFACE, Operation


@functools.lru_cache(maxsize=256)
def validate_operation(operation: Operation, mels: int) -> None:
    """Raise ValueError if `operation` violates the interface for `mels` mel channels."""
    with tf.init_scope(), tf.device("CPU"):
        fault = _fault(operation, tf.ones([3, 301, mels]), tf.constant([301, 200, 250]))
    if fault:
        raise ValueError(f"{type(operation).__name__}.{fault}. {INTERFACE}")


def _fault(operation: Operation, x: tf.Tensor, lengths: tf.Tensor) -> str | None:
    drawn, again = (operation.draw(lengths[:2], lengths, x.shape[2], x[:, 0, 0]) for _ in range(2))
    for one, other in zip(tf.nest.flatten(drawn), tf.nest.flatten(again), strict=True):
        if one is not None and (not tf.is_tensor(one) or one.shape[:1] != [3]):
            return f"draw must return tensors with a row for each of 3 examples, got {_kind(one)}"
        if one is not None and one.numpy().tobytes() != other.numpy().tobytes():
            return "draw gave two results for one seed: use tf.random.stateless_uniform or its like"
    drawn = operation.precompute(drawn, lengths, x.shape[2])
    if (result := _kind(operation.apply(x, drawn, lengths))) != _kind(x):
        return f"apply must return the shape and dtype of its features, {_kind(x)}, got {result}"
    return None


def _kind(x: object) -> str:
    return f"{x.dtype.name} {x.shape}" if isinstance(x, tf.Tensor) else type(x).__name__
