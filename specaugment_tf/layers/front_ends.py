"""The layers from waveforms to features."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from specaugment_tf.front_end import Framing, FrontEnd
from specaugment_tf.inputs.waveforms import is_batched
from specaugment_tf.layers import masks, on_jax
from specaugment_tf.layers.base import SpeechLayer, as_tensor
from specaugment_tf.layers.compat import ON_JAX, is_placeholder, keras, register
from specaugment_tf.runtime.types import DenseOrRagged, Flag, Lengths, Shape
from specaugment_tf.spectral import log_mel, mel
from specaugment_tf.spectral.extent import extent_of
from specaugment_tf.spectral.silence import count_valid_frames
from specaugment_tf.validation import take_fields


class FrontEndLayer(SpeechLayer):
    """A layer from waveforms to features, with a Keras mask over the valid frames."""

    read_only_attributes = ("data_format", "front_end")

    def __init__(self, front_end: Framing, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.front_end = front_end

    @property
    def compute_dtype(self) -> str:
        # Sequential casts its input to the first layer's compute dtype, which would round audio.
        return "float32"

    def output_dtype(self, input_dtype: str) -> str:
        return str(self.dtype_policy.compute_dtype) if self.front_end.power else "complex64"

    def compute(
        self,
        training: Flag,
        inputs: DenseOrRagged,
        lengths: Lengths,
        mask: tf.Tensor | None,
        *state: tf.Variable,
    ) -> DenseOrRagged:
        batched = is_batched(inputs.shape)
        if lengths is None:
            span = masks.read(inputs, mask, batched, int(batched))
            inputs, lengths = span.to_front(inputs, int(batched)), span.lengths
        features, counts = log_mel.extract(self.front_end, inputs, lengths, self.data_format)
        whole = lengths is None and not isinstance(inputs, tf.RaggedTensor)
        if whole and self.front_end.mask_zero and isinstance(self.front_end, FrontEnd):
            # A tail below the floor, as resampling leaves of digital silence, is padding too.
            counts = count_valid_frames(self.front_end, features, counts, self.data_format)
        features = tf.cast(features, self.output_dtype(inputs.dtype))
        if isinstance(features, tf.RaggedTensor) or (whole and not self.front_end.mask_zero):
            return features
        time_axis = batched + (self.data_format == "mel_first")
        if not tf.is_symbolic_tensor(training) and training:
            features = _with_a_frame(features, time_axis)
        return masks.attach(features, counts, time_axis)

    def output_lengths(self, lengths: Lengths) -> DenseOrRagged:
        """The number of valid frames for waveforms of `lengths` samples, as CTC needs them."""
        if is_placeholder(lengths):
            return FrameCount(self.front_end.to_dict())(lengths)
        return _frame_count(self.front_end, lengths)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return log_mel.output_shape(self.front_end, tf.TensorShape(input_shape), self.data_format)

    def compute_mask(self, inputs: DenseOrRagged, mask: tf.Tensor | None = None) -> None:
        return None  # `call` attaches the mask.

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.front_end.to_dict()}


def _with_a_frame(features: tf.Tensor, time_axis: int) -> tf.Tensor:
    """Gives a batch without frames one of padding: pooling over none turns the weights to NaN."""
    if features.shape[time_axis]:
        return features
    paddings = [[0, 0] for _ in features.shape]
    paddings[time_axis][1] = tf.maximum(1 - tf.shape(features)[time_axis], 0)
    known = [None if axis == time_axis else size for axis, size in enumerate(features.shape)]
    return tf.ensure_shape(tf.pad(features, paddings), known)


def _frame_count(framing: Framing, lengths: Lengths) -> tf.Tensor:
    if ON_JAX and not tf.is_symbolic_tensor(lengths):
        return on_jax.call(_counted, (framing,), as_tensor(lengths))
    return _counted(framing, lengths)


def _counted(framing: Framing, lengths: Lengths) -> tf.Tensor:
    samples = tf.convert_to_tensor(lengths)
    if not samples.dtype.is_integer:
        raise ValueError(f"lengths must be integers that count samples, got {samples.dtype.name}.")
    return extent_of(framing).frames(tf.cast(samples, tf.int32))


@register
class FrameCount(keras.layers.Layer):
    """`output_lengths` as a node of a Functional model."""

    def __init__(self, framing: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.framing = Framing(**take_fields(Framing, dict(framing)))

    def call(self, inputs: DenseOrRagged) -> tf.Tensor:
        return _frame_count(self.framing, inputs)

    def compute_output_spec(self, inputs: tf.Tensor) -> tf.Tensor:
        return keras.KerasTensor(inputs.shape, "int32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "framing": self.framing.to_dict()}


@register
class STFT(FrontEndLayer):
    """The short-time Fourier transform: `[batch, samples]` to `[batch, time, fft_length // 2 + 1]`.

    `Framing` describes the arguments. Here `power` is 1, for the magnitude, unless it is 2 for the
    power or None for the complex spectrum. `kwargs` are Keras's own, such as `name` and `dtype`.

    Example:
        >>> STFT(frame_length=512, frame_step=160, center=True)(tf.ones([2, 16000])).shape
        TensorShape([2, 101, 257])
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        *,
        frame_length: int | None = None,
        frame_step: int | None = None,
        fft_length: int | None = None,
        window: str = "hann",
        symmetric_window: bool = False,
        center: bool = False,
        pad_mode: str = "constant",
        pad_to_seconds: float | None = None,
        input_scale: float = 1.0,
        dither: float = 0.0,
        remove_dc: bool = False,
        preemphasis: float = 0.0,
        power: float | None = 1.0,
        mask_zero: bool = True,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        framing = Framing(**take_fields(Framing, dict(locals())))
        super().__init__(framing, data_format=data_format, **kwargs)


@register
class LogMelSpectrogram(FrontEndLayer):
    """Log-mel features: `[batch, samples]` to `[batch, time, mel]`, with zeros as padding.

    By default: a 25 ms Hann window every 10 ms, 80 HTK mels from 20 Hz up, and the natural log of
    their power. It computes in float32 under any mixed-precision policy, and casts at the end.

    `Framing` and `FrontEnd` describe the arguments. `kwargs` are Keras's own, such as `name`.

    Example:
        >>> LogMelSpectrogram(num_mels=40)(tf.ones([2, 16000])).shape
        TensorShape([2, 98, 40])
    """

    front_end: FrontEnd

    def __init__(
        self,
        sample_rate: int = 16000,
        *,
        frame_length: int | None = None,
        frame_step: int | None = None,
        fft_length: int | None = None,
        window: str = "hann",
        symmetric_window: bool = False,
        center: bool = False,
        pad_mode: str = "constant",
        pad_to_seconds: float | None = None,
        input_scale: float = 1.0,
        dither: float = 0.0,
        remove_dc: bool = False,
        preemphasis: float = 0.0,
        power: float = 2.0,
        mask_zero: bool = True,
        num_mels: int = 80,
        min_freq: float = 20.0,
        max_freq: float | None = None,
        mel_scale: str = "htk",
        triangles: str = "mel",
        mel_norm: str | None = None,
        floor: float = 1e-10,
        log: str = "natural",
        top_db: float | None = None,
        output_scale: float = 1.0,
        output_offset: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        front_end = FrontEnd(**take_fields(FrontEnd, dict(locals())))
        mel.filter_bank(front_end)  # Warns of empty filters here, where they can be fixed.
        super().__init__(front_end, data_format=data_format, **kwargs)

    @classmethod
    def from_preset(cls, name: str, **overrides: Any) -> LogMelSpectrogram:
        """The layer that equals "kaldi", "whisper" or "librosa", with any option changed."""
        front_end = FrontEnd.from_preset(name, **take_fields(FrontEnd, overrides))
        return cls(**front_end.to_dict(), **overrides)
