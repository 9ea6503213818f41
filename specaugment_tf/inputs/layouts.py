"""Which axes of features are time and mel, and the errors for a layout that looks wrong."""

from __future__ import annotations

import tensorflow as tf

from specaugment_tf import validation

DATA_FORMATS = (None, "time_first", "mel_first")  # None is time first, unless that looks wrong.
MEL_FIRST_HINT = 'For [batch, mel, time] input pass data_format="mel_first".'
MEL_FIRST_ATTRIBUTE = "specaugment_is_mel_first"
"""The attribute that this library sets to True on each mel-first tensor that it returns."""

_MAX_USUAL_CHANNELS = 4
_USUAL_MELS = {13, 20, 23, 24, 26, 32, 40, 48, 60, 64, 80, 96, 128, 256}
# Mels, with or without deltas or stacked frames; learned features; FFT bins.
_USUAL_WIDTHS = {*range(97), 120, 123, 128, 160, 192, 240, 256, 320, 384, 512, 768, 1024}
_USUAL_WIDTHS |= {161, 201, *(2**k + 1 for k in range(16))}
_USUAL_WIDTHS -= {44, 47, 49, 51, 63, 87, 94}  # the frames in one second, at the usual hops


class TrustedFormat(str):
    """A `data_format` that is applied even to a shape that looks like another layout."""


def find_axes(shape: tf.TensorShape, data_format: str | None) -> tuple[int, int]:
    """Return the time axis and the mel axis of features with this shape.

    Raises:
        ValueError: If the shape is unusable, or looks like another layout than `data_format`.
    """
    validation.choice("data_format", data_format, DATA_FORMATS)
    if shape.rank not in (2, 3, 4):
        raise ValueError(
            "features must be [time, mel], [batch, time, mel] or [batch, time, mel, channels], "
            f"got the shape {shape}. Turn waveforms into features with LogMelSpectrogram first."
        )
    if data_format != "time_first" and not isinstance(data_format, TrustedFormat):
        _reject_channels_first(shape)
    first = 0 if shape.rank == 2 else 1
    time, mel = (first + 1, first) if data_format == "mel_first" else (first, first + 1)
    if shape[mel] is None or None in shape[first + 2 :]:
        raise ValueError(
            f"The mel and channel axes of features must have known sizes, got the shape {shape}. "
            'Set them with tf.ensure_shape; for [batch, mel, time] pass data_format="mel_first".'
        )
    if shape[mel] < 2:
        raise ValueError(
            f"features must have at least 2 mel channels on axis {mel}, got the shape {shape}. "
            "Check the axes: [time, mel, 1] needs a batch axis, or its last axis dropped."
        )
    if data_format is None:
        _reject_unbatched_channels(shape)
        _reject_swapped_axes(shape, time, mel)
    return time, mel


def require_data_format(data_format: str | None) -> None:
    """Raise ValueError if features that are known to be mel-first come without a `data_format`."""
    if data_format is None:
        raise ValueError(
            'These features were computed with data_format="mel_first", but time comes first by '
            'default. Pass data_format="mel_first" here too, or data_format="time_first" if you '
            "have transposed them."
        )


def _reject_swapped_axes(shape: tf.TensorShape, time_axis: int, mel_axis: int) -> None:
    if shape[time_axis] in _USUAL_MELS and shape[mel_axis] not in _USUAL_WIDTHS:
        raise ValueError(
            f"features with the shape {shape} look like {shape[time_axis]} mels by "
            f"{shape[mel_axis]} frames, but time comes first by default. Pass "
            'data_format="mel_first", or data_format="time_first" if it is right.'
        )


def _reject_channels_first(shape: tf.TensorShape) -> None:
    if shape.rank != 4 or shape[1] is None or shape[3] is None:
        return
    if shape[1] <= _MAX_USUAL_CHANNELS < shape[3]:
        raise ValueError(
            f"features with the shape {shape} look like a layout with {shape[1]} channels on axis "
            "1, but channels must come last. Move them with tf.transpose(x, [0, 2, 3, 1]), and "
            'pass data_format="mel_first" if mel then comes before time. If the layout is '
            '[batch, time, mel, channels] already, pass data_format="time_first".'
        )


def _reject_unbatched_channels(shape: tf.TensorShape) -> None:
    if shape.rank != 3 or shape[1] not in _USUAL_MELS or shape[2] > _MAX_USUAL_CHANNELS:
        return
    # Few mel bins are usual with two orders of deltas, but not with any other channels.
    has_usual_channels = shape[2] == 3 or shape[1] >= 32
    may_start_with_time = shape[0] is None or shape[0] > 2 * _MAX_USUAL_CHANNELS
    if has_usual_channels and may_start_with_time:
        raise ValueError(
            f"features with the shape {shape} look like one example in the layout [time, mel, "
            "channels], but three axes mean [batch, time, mel]. Add a batch axis, or batch the "
            f'dataset first. If they do have {shape[2]} mels, pass data_format="time_first".'
        )
