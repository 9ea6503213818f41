"""The one way in for waveforms: checks them, and finds their lengths and their scale."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable

import tensorflow as tf

from specaugment_tf.front_end import Framing
from specaugment_tf.inputs import lengths as lengths_ops
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.inputs.padding import infer_sample_lengths
from specaugment_tf.runtime import bounds, graph, tiles
from specaugment_tf.runtime.types import Lengths, Size, TensorLike

LOUDEST = 256  # Floats above this are on the scale of PCM.
_FRACTION = LOUDEST + 2**-15  # the next float32
_MOST_CHANNELS = 8
_PCM_TYPES = (tf.int8, tf.uint8, tf.int16, tf.int32)
_CHANNELS_HINT = (
    "waveforms must be mono, [samples] or [batch, samples], but the last axis looks like channels. "
    "Mix them down with tf.reduce_mean(x, -1), or pick one; give decode_wav "
    "desired_channels=1. If these are features, pass their waveforms instead. The shape is"
)
_NOT_SCALED = (
    "waveforms must be in [-1, 1], but these look like PCM integers that were cast to floats. "
    'Divide by 32768, or keep the integer type: keras.Input(..., dtype="int16").'
)
_NOT_32_BIT = (
    "int32 waveforms must be 32-bit PCM, but these look like 16-bit samples, as pad_sequences and "
    "Python lists give them. Cast them to int16, or divide them by their full scale."
)


def is_batched(shape: tf.TensorShape) -> bool:
    """Whether waveforms of this shape are a batch, once the shape is found usable."""
    if shape.rank not in (1, 2, 3):
        raise ValueError(
            "waveforms must be [samples] or [batch, samples], with or without a last axis of "
            f"size 1, got the shape {shape}."
        )
    if shape.rank == 3 and shape[2] not in (1, None):
        raise ValueError(f"{_CHANNELS_HINT} {shape}.")
    return bool(shape.rank == 3 or (shape.rank == 2 and shape[1] != 1))


def full_scale(x: tf.Tensor) -> tf.Tensor:
    """float32 samples, with PCM integers scaled to [-1, 1]."""
    samples, top = tf.cast(x, tf.float32), 2.0 ** (8 * x.dtype.size - 1)
    return samples if x.dtype.is_floating else (samples - top * x.dtype.is_unsigned) / top


def _check_mono(checks: Checks, x: tf.Tensor) -> None:
    if x.shape.rank == 3:
        checks.require(graph.size(x, 2) == 1, _CHANNELS_HINT, tf.shape(x))
    elif x.shape.rank == 2 and x.shape[1] != 1 and (x.shape[1] or 0) <= _MOST_CHANNELS:
        rows, columns = graph.size(x, 0), graph.size(x, 1)
        if x.shape[0] is None and x.shape[1]:
            raise ValueError(f"{_CHANNELS_HINT} {x.shape}.")
        with graph.on_host():
            plausible = (columns == 0) | (columns > _MOST_CHANNELS) | (rows <= columns)
        checks.require(plausible, _CHANNELS_HINT, tf.shape(x))


def call_on_waveforms(
    function: Callable[..., tuple[tf.Tensor, tf.Tensor]],
    framing: Framing,
    waveforms: TensorLike,
    lengths: Lengths,
    checks: Checks,
) -> tuple[tf.Tensor, tf.Tensor, Size]:
    """`function(framing, samples, lengths, tiled)` on a float32 batch, for any accepted input.

    Returns the function's features and their lengths, and each example's number of samples.
    Features of a dynamic input are still at its bounds.
    """
    if isinstance(waveforms, tf.RaggedTensor):
        if lengths is not None:
            raise ValueError("Ragged waveforms take no lengths: their rows give them.")
        waveforms, lengths = waveforms.to_tensor(), waveforms.row_lengths()
        x = waveforms[..., None] if waveforms.shape.rank == 2 else waveforms
    else:
        x = tf.convert_to_tensor(waveforms)
    if not x.dtype.is_floating and x.dtype not in _PCM_TYPES:
        raise ValueError(
            "waveforms must be floats in [-1, 1], or PCM as int8, uint8, int16 or int32, "
            f"got {x.dtype.name}."
        )
    if x.dtype in (tf.float16, tf.bfloat16):
        warnings.warn(
            f"waveforms were rounded to {x.dtype.name} before the front end, which adds noise. "
            "Under mixed precision, start the model with keras.Input, or give a subclassed model "
            "autocast=False.",
            stacklevel=2,
        )
    batched = is_batched(x.shape)
    _check_mono(checks, x)
    checks.require_indexable("waveforms", x)
    size, samples = graph.size(x, 0) if batched else 1, graph.size(x, int(batched))
    lengths = lengths_ops.check_lengths(checks, lengths, size, samples, "samples")
    features, counts, found, misscaled = graph.call_traced(
        _on_batch,
        (function, framing, batched),
        (x, (0, 1)),
        (lengths, (0,)),
    )
    if misscaled is not None:
        checks.require(~misscaled, _NOT_SCALED if x.dtype.is_floating else _NOT_32_BIT)
    whole = lengths is None and not framing.mask_zero and isinstance(samples, int)
    return features, counts, samples if whole else found


def _on_batch(
    function: Callable[..., tuple[tf.Tensor, tf.Tensor]],
    framing: Framing,
    batched: bool,
    x: tf.Tensor,
    lengths: tf.Tensor | None,
) -> tuple[tf.Tensor | None, ...]:
    size, samples = (graph.size(x, 0), graph.size(x, 1)) if batched else (1, graph.size(x, 0))
    if dynamic := bounds.may_be_dynamic(x):
        x, lengths = graph.map_tensors(bounds.at_bound, (x, lengths))
    x = tf.reshape(x, [graph.size(x, 0) if batched else 1, graph.size(x, int(batched))])
    if lengths is None and framing.mask_zero:
        lengths = infer_sample_lengths(x, samples)
    else:
        lengths = lengths_ops.clamp(
            samples if lengths is None else lengths, graph.size(x, 0), samples
        )
    misscaled = _misscaled(x, lengths)
    features, counts = tiles.scheduled(functools.partial(function, framing, full_scale(x), lengths))
    if dynamic:
        counts, lengths, misscaled = graph.map_tensors(
            lambda each: bounds.cut(each, [size]), (counts, lengths, misscaled)
        )
    if not batched:
        features, counts = features[0], counts[0]
    return features, counts, lengths, misscaled


def _misscaled(x: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor | None:
    """Which examples look like 16-bit samples in a type with another scale."""
    if not x.dtype.is_floating and x.dtype != tf.int32:
        return None
    # A sparse look can find a loud sample, but cannot rule one out.
    step = 97 if x.dtype.is_floating else 1
    seen = tf.abs(tf.cast(x[:, ::step], tf.float32))
    seen = tf.where(tf.range(0, tf.shape(x)[1], step) < lengths[:, None], seen, 0.0)
    if x.dtype == tf.int32:
        peak = tf.reduce_max(seen, axis=1)
        return (peak > 0) & (peak <= 2**15)
    # Audio at unit variance can peak far above 1, but not in whole numbers. A fraction counts
    # as `_FRACTION` at least, so that one maximum tells both.
    peak = tf.reduce_max(
        tf.where(seen == tf.floor(seen), seen, tf.maximum(seen, _FRACTION)), axis=1
    )
    return (peak > 16) & (peak != _FRACTION)
