"""Log-mel features."""

from __future__ import annotations

import functools

import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.front_end import (
    UNITS_PER_NATURAL_LOG,
    Framing,
    FrontEnd,
    FrontEndLike,
    as_front_end,
)
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.inputs.layouts import DATA_FORMATS, MEL_FIRST_ATTRIBUTE
from specaugment_tf.inputs.lengths import valid_frames
from specaugment_tf.inputs.waveforms import call_on_waveforms, is_batched
from specaugment_tf.runtime import bounds, compiling, graph
from specaugment_tf.runtime.types import DenseOrRagged, Lengths, Shape, TensorLike
from specaugment_tf.spectral import mel, spectrum
from specaugment_tf.spectral.extent import extent_of


def _compressed(front_end: FrontEnd, energies: tf.Tensor, floor: tf.Tensor) -> tf.Tensor:
    scale = UNITS_PER_NATURAL_LOG[front_end.log] * front_end.output_scale
    features = tf.math.log(tf.maximum(energies, floor))
    features = features if scale == 1 else features * scale
    return features + front_end.output_offset if front_end.output_offset else features


def _log_mel(
    front_end: FrontEnd, x: tf.Tensor, lengths: tf.Tensor, tiled: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """`[batch, samples]` to `[batch, time, num_mels]`, and the frames' counts."""
    filters, floor = graph.exact_constants(x, mel.filter_bank(front_end), front_end.floor)
    has_padding = extent_of(front_end).has_padding
    to_mels = functools.partial(compiling.close_matmul, weights=filters)
    if has_padding and not front_end.top_db:  # Each frame stands alone.
        return spectrum.map_spectra(
            front_end, x, lengths, tiled, lambda s: _compressed(front_end, to_mels(s), floor)
        )
    energies, counts = spectrum.map_spectra(front_end, x, lengths, tiled, to_mels)
    if front_end.top_db:
        peak = tf.reduce_max(energies, axis=[1, 2], keepdims=True)
        floor = tf.maximum(peak * 10 ** (-front_end.top_db / 10), floor)
    features = _compressed(front_end, energies, floor)
    if has_padding:
        features = tf.where(valid_frames(counts, tf.shape(features)[1])[..., None], features, 0.0)
    return features, counts


def output_shape(framing: Framing, shape: tf.TensorShape, data_format: str | None) -> Shape:
    """The shape of the features of waveforms with this shape."""
    batch = (shape[0],) if is_batched(shape) else ()
    axes = extent_of(framing).output_frames(shape[len(batch)]), framing.num_features
    return (*batch, *(axes[::-1] if data_format == "mel_first" else axes))


def extract(
    framing: Framing,
    waveforms: TensorLike,
    lengths: Lengths,
    data_format: str | None,
    file: object = None,
) -> tuple[DenseOrRagged, tf.Tensor]:
    """Log-mel features for a `FrontEnd` or spectra for a plain `Framing`, and their lengths."""
    validation.choice("data_format", data_format, DATA_FORMATS)
    ragged = isinstance(waveforms, tf.RaggedTensor)
    x: DenseOrRagged = waveforms if ragged else tf.convert_to_tensor(waveforms)
    function = _log_mel if isinstance(framing, FrontEnd) else spectrum.map_spectra
    extent, checks = extent_of(framing), Checks(file)
    features, counts, samples = call_on_waveforms(function, framing, x, lengths, checks)
    if bounds.may_be_dynamic(x):
        *batch, size = (graph.size(x, axis) for axis in range(features.shape.rank - 1))
        features = bounds.cut(features, [*batch, extent.output_frames(size), framing.num_features])
    extent.check(checks, samples)
    features = checks.guard(features)
    if data_format == "mel_first":
        features = tf.linalg.matrix_transpose(features)
        setattr(features, MEL_FIRST_ATTRIBUTE, True)
    if not tf.executing_eagerly():
        features.set_shape(output_shape(framing, x.shape, data_format))
    if ragged and data_format != "mel_first" and extent.has_padding:
        features = tf.RaggedTensor.from_tensor(features, counts)
    return features, counts


@graph.no_autograph
def log_mel(
    waveforms: TensorLike,
    front_end: FrontEndLike = None,
    *,
    lengths: Lengths = None,
    data_format: str | None = None,
) -> DenseOrRagged:
    """What `LogMelSpectrogram` computes, without Keras.

    Args:
        waveforms: `[samples]` or `[batch, samples]`: floats in [-1, 1], or PCM integers.
        front_end: A `FrontEnd` or the name of a preset.
        lengths: Each example's number of samples.
        data_format: "mel_first" for `[batch, mel, time]`.

    Returns:
        float32 `[time, mel]` or `[batch, time, mel]`, with zeros past the last valid frame.

    Example:
        >>> log_mel(tf.random.uniform([16000], -1, 1), "kaldi").shape
        TensorShape([98, 80])
    """
    return extract(as_front_end(front_end), waveforms, lengths, data_format)[0]
