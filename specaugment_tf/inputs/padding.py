"""Inferring where each example's padding starts, if the caller gives no lengths."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from specaugment_tf.runtime import graph
from specaugment_tf.runtime.compiling import stored
from specaugment_tf.runtime.types import Size

_BLOCK = 256
_FEW_ZEROS = 8
_ROUNDING = 2.0**-22


def _positions(count: Size, start: int = 0) -> tf.Tensor:
    """The searches count in int64, because a GPU leaves int32 arithmetic to the host."""
    return tf.cast(tf.range(start, count + start), tf.int64)


def _unless_all(whole: tf.Tensor, size: Size, search: Callable[[], tf.Tensor]) -> tf.Tensor:
    """`size` for each example if all are `whole`. A GPU searches sooner than it could answer."""
    skip, count = graph.unless_on_gpu(lambda: tf.reduce_all(whole)), tf.size(whole)
    # The cast follows the conditional, through which int32 would move from a GPU to its host.
    lengths = tf.cond(skip, lambda: tf.fill([count], tf.cast(size, tf.int64)), search)
    return tf.cast(lengths, tf.int32)


def after_last_true(flags: tf.Tensor) -> tf.Tensor:
    """`[..., n]` booleans to int64 `[...]`: the position after the last true one, or 0."""
    positions = tf.cast(flags, tf.int64) * _positions(tf.shape(flags)[-1], start=1)
    return tf.maximum(tf.reduce_max(positions, axis=-1), 0)


def infer_sample_lengths(waveforms: tf.Tensor, end: Size) -> tf.Tensor:
    """`[batch, samples]` to `[batch]`: where the zero padding starts.

    Audio passes through zero, so a few zeros at the very `end` of the input are no padding.
    """

    size, samples = tf.unstack(tf.shape(waveforms))

    def search() -> tf.Tensor:
        # Finding the last block with sound first is much quicker than numbering every sample.
        blocks = samples // _BLOCK + 1
        silence = tf.zeros([size, blocks * _BLOCK - samples], tf.bool)
        sound = tf.concat([waveforms != 0, silence], axis=1)  # TFLite cannot pad booleans.
        sound = tf.reshape(sound, [size, blocks, _BLOCK])
        last = tf.maximum(after_last_true(tf.reduce_any(sound, axis=2)) - 1, 0)
        first = tf.cast(tf.range(size) * blocks, tf.int64)
        block = tf.gather(tf.reshape(sound, [-1, _BLOCK]), first + last)
        found, top = last * _BLOCK + after_last_true(block), tf.cast(end, tf.int64)
        return tf.where(found >= tf.maximum(top - _FEW_ZEROS, 1), top, found)

    if graph.in_xla():  # The search costs little beside the FFT, and the shortcut must be compiled.
        return stored(tf.cast(search(), tf.int32))
    whole = tf.reduce_any(waveforms[:, -_FEW_ZEROS - 1 :] != 0, axis=1)
    return _unless_all(whole, end, search)


def infer_frame_lengths(batch: tf.Tensor, mels: int, requires_flat_frames: bool) -> tf.Tensor:
    """Return `[batch]`: where the padding of `[batch, time, mels * channels]` features starts.

    Padding is the trailing zero frames, and a run of two or more identical frames that ends the
    rest, unless it is all of the rest. Taking both makes further zeros change no length.

    Args:
        requires_flat_frames: Whether such a run is padding only if its frames have one value in
            every mel bin. A steady tone gives identical frames too, so a caller that overwrites
            the padding must set this.
    """
    size, frames = tf.unstack(tf.shape(batch)[:2])

    def search() -> tf.Tensor:
        ends = after_last_true(tf.reduce_any(batch != 0, axis=2))
        rows = tf.reshape(batch, [size * frames, batch.shape[2]])
        rows = tf.pad(rows, [[0, tf.maximum(1 - size * frames, 0)], [0, 0]])  # One can be indexed.
        after = (tf.cast(tf.range(size) * frames, tf.int64) + ends)[:, None]
        before, last = tf.split(tf.gather(rows, tf.maximum(after - [2, 1], 0)), 2, axis=1)
        has_run = _identical(before, last)
        if requires_flat_frames:
            has_run &= _is_flat(last, mels)

        def without_run() -> tf.Tensor:
            start = after_last_true((_positions(frames) < ends[:, None]) & ~_identical(batch, last))
            return tf.where(has_run[:, 0] & (start > 0), start, ends)

        no_run = graph.unless_on_gpu(lambda: ~tf.reduce_any(has_run))
        return tf.cond(no_run, lambda: ends, without_run)

    # Two cells nearly always show that an example has no padding.
    cells = tf.abs(tf.cast(batch[:, -2:, batch.shape[2] // 2], tf.float32))
    low, high = tf.reduce_min(cells, axis=1), tf.reduce_max(cells, axis=1)
    whole = (low > 0) & (high > low * (1 + 4 * _ROUNDING))
    return _unless_all(whole, frames, search)


def exclude_floor_frames(log_mels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Return `[batch]` `lengths`, less each trailing run of frames at the front end's floor.

    For a front end's `[batch, time, mel]` output, this equals `infer_frame_lengths` with
    `requires_flat_frames`, since its only flat frames are at the floor. It compiles in a fraction
    of the time, which `fit` under XLA pays for every new length.
    """
    highest = tf.reduce_max(log_mels, axis=2)
    lowest = tf.reduce_min(log_mels, axis=2)
    is_flat = (highest >= lowest) & (highest - lowest <= _ROUNDING * tf.abs(highest))
    starts = after_last_true(~is_flat)
    ends = tf.cast(lengths, tf.int64)
    return tf.cast(tf.where((starts > 0) & (ends - starts > 1), starts, ends), tf.int32)


def _identical(frames: tf.Tensor, frame: tf.Tensor) -> tf.Tensor:
    """Which of `frames` equal `frame`, `[batch, 1, width]`.

    The last bits may differ: a kernel's vector and scalar loops round one logarithm differently.
    """
    one, other = frame * (1 - _ROUNDING), frame * (1 + _ROUNDING)
    close = (frames >= tf.minimum(one, other)) & (frames <= tf.maximum(one, other))
    return tf.reduce_all(close | (tf.math.is_nan(frames) & tf.math.is_nan(frame)), axis=2)


def _is_flat(frame: tf.Tensor, mels: int) -> tf.Tensor:
    """Return `[batch, 1]`: whether each channel of `frame` has one value, not NaN, in every bin."""
    bins = tf.reshape(frame, [tf.shape(frame)[0], mels, frame.shape[2] // mels])
    has_one_value = tf.reduce_all(_identical(bins, bins[:, :1]), axis=1, keepdims=True)
    return has_one_value & ~tf.reduce_any(tf.math.is_nan(frame), axis=2)
