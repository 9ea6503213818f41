"""Front-end settings and presets: plain data, with no TensorFlow in them."""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any, Protocol

from specaugment_tf import validation

MAX_FFT_LENGTH = 2**16
MAX_SAMPLE_RATE = 768_000
_MIN_USUAL_MILLISECONDS = {"frame_length": 4, "frame_step": 1.5}
UNITS_PER_NATURAL_LOG = {"natural": 1.0, "log10": 1 / math.log(10), "db": 10 / math.log(10)}


def _check_sample_count(name: str, value: object, sample_rate: int) -> int:
    """Return `value` as an integer, and warn if it looks like milliseconds."""
    if isinstance(value, float):
        raise ValueError(
            f"{name} must be an integer number of samples, got {value}. At {sample_rate} Hz, "
            f"10 ms is {sample_rate // 100} samples."
        )
    sample_count = validation.integer(name, value, 1, MAX_FFT_LENGTH)
    milliseconds = 1000 * sample_count / sample_rate
    if milliseconds < _MIN_USUAL_MILLISECONDS.get(name, 0):
        warnings.warn(
            f"{name} counts samples, so {sample_count} is only {milliseconds:.2g} ms. For "
            f"{sample_count} ms at {sample_rate} Hz, pass "
            f"{name}={sample_count * sample_rate // 1000}.",
            stacklevel=5,
        )
    return sample_count


@dataclasses.dataclass(frozen=True, repr=False)
class Framing(validation.Settings):
    """How a waveform becomes a spectrogram.

    Args:
        sample_rate: Of the waveforms, in Hz.
        frame_length: The window, in samples. The default is 25 ms.
        frame_step: The hop, in samples. The default is 10 ms.
        fft_length: The default is the first power of two that holds the window.
        window: "hann", "hamming", "povey" (Kaldi's) or "rectangular".
        symmetric_window: Whether the window is symmetric, as Kaldi's all are, rather than periodic.
            "povey" always is.
        center: Whether frame t is centred on sample t * frame_step, rather than starting there.
        pad_mode: What centred frames see past an example's ends: "constant" (zeros) or "reflect".
        pad_to_seconds: Extend every clip with silence to this duration, give one frame per hop of
            it, and refuse longer clips, as Whisper does. Needs `center`.
        input_scale: Multiplies the waveform, which is in [-1, 1].
        dither: The deviation of a fixed Gaussian pattern added after `input_scale`.
        remove_dc: Whether to subtract each frame's mean.
        preemphasis: k in x[n] - k * x[n - 1], applied within each frame.
        power: The exponent of the magnitude, or None for the complex spectrum.
        mask_zero: Whether trailing zeros count as padding when no lengths or mask are given.
    """

    sample_rate: int = 16000
    _: dataclasses.KW_ONLY
    frame_length: int | None = None
    frame_step: int | None = None
    fft_length: int | None = None
    window: str = "hann"
    symmetric_window: bool = False
    center: bool = False
    pad_mode: str = "constant"
    pad_to_seconds: float | None = None
    input_scale: float = 1.0
    dither: float = 0.0
    remove_dc: bool = False
    preemphasis: float = 0.0
    power: float | None = 2.0
    mask_zero: bool = True

    def __post_init__(self) -> None:
        self._check(validation.integer, "sample_rate", low=100, high=MAX_SAMPLE_RATE)
        sizes = "frame_length", "frame_step", "fft_length"
        self._check(_check_sample_count, *sizes, optional=True, sample_rate=self.sample_rate)
        self._check(
            validation.choice, "window", options=("hann", "hamming", "povey", "rectangular")
        )
        self._check(validation.choice, "pad_mode", options=("constant", "reflect"))
        flags = "symmetric_window", "center", "remove_dc", "mask_zero"
        self._check(validation.choice, *flags, options=(True, False))
        if self.window == "povey":
            object.__setattr__(self, "symmetric_window", True)
        self._check(validation.positive, "input_scale")
        self._check(validation.positive, "power", "pad_to_seconds", optional=True)
        self._check(validation.number, "dither", low=0)
        self._check(validation.ratio, "preemphasis")
        if self.fft_size < self.window_size:
            raise ValueError(
                f"fft_length must be at least frame_length ({self.window_size}), got "
                f"{self.fft_size}. Leave it out to get the next power of two."
            )
        if self.pad_to_seconds and not self.center:
            raise ValueError("pad_to_seconds gives one frame per hop, so it needs center=True.")

    @property
    def window_size(self) -> int:
        """`frame_length`, with its default filled in."""
        return self.frame_length or self.sample_rate // 40

    @property
    def hop_size(self) -> int:
        """`frame_step`, with its default filled in."""
        return self.frame_step or self.sample_rate // 100

    @property
    def fft_size(self) -> int:
        """`fft_length`, with its default filled in."""
        return self.fft_length or 1 << (self.window_size - 1).bit_length()

    @property
    def num_features(self) -> int:
        """The size of the output's frequency axis."""
        return self.fft_size // 2 + 1


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class FrontEnd(Framing):
    """How a waveform becomes log-mel features: the settings of `Framing`, and these.

    Args:
        num_mels: The number of mel channels.
        min_freq: The lowest filter's lower edge, in Hz.
        max_freq: The highest filter's upper edge, in Hz. The default is half the sample rate.
        mel_scale: "htk" or "slaney".
        triangles: Whether the filters' sides are straight in "mel" (`tf.signal`, Kaldi) or in
            "hz" (librosa, torchaudio).
        mel_norm: None for filters that peak at 1, or "slaney" for filters of equal area.
        floor: The least energy, applied before the logarithm.
        log: "natural", "log10" or "db" (10 log10).
        top_db: Raise cells to at most this many dB below the example's peak.
        output_scale: Multiplies the logarithm.
        output_offset: Is added last.

    Example:
        >>> FrontEnd.from_preset("whisper", num_mels=128).num_features
        128
    """

    num_mels: int = 80
    min_freq: float = 20.0
    max_freq: float | None = None
    mel_scale: str = "htk"
    triangles: str = "mel"
    mel_norm: str | None = None
    floor: float = 1e-10
    log: str = "natural"
    top_db: float | None = None
    output_scale: float = 1.0
    output_offset: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(validation.integer, "num_mels", low=2, high=4096)
        self._check(validation.number, "min_freq", low=0)
        self._check(validation.number, "max_freq", optional=True, low=0, high=self.sample_rate / 2)
        self._check(validation.choice, "mel_scale", options=("htk", "slaney"))
        self._check(validation.choice, "triangles", options=("mel", "hz"))
        self._check(validation.choice, "mel_norm", options=(None, "slaney"))
        self._check(validation.choice, "log", options=UNITS_PER_NATURAL_LOG)
        self._check(validation.positive, "power", "output_scale")
        self._check(validation.number, "floor", low=1e-37)  # float32's range
        self._check(validation.positive, "top_db", optional=True)
        self._check(validation.number, "output_offset")
        if self.min_freq >= self.top_freq:
            raise ValueError(
                f"min_freq must be below max_freq ({self.top_freq:g}), got {self.min_freq:g}."
            )

    @property
    def top_freq(self) -> float:
        """`max_freq`, with its default filled in."""
        return self.sample_rate / 2 if self.max_freq is None else self.max_freq

    @property
    def num_features(self) -> int:
        return self.num_mels

    @property
    def is_whisper(self) -> bool:
        """Whether these are Whisper's features, which a pretrained model needs as they are."""
        scale = "log", "top_db", "output_scale", "output_offset"
        return all(getattr(self, name) == getattr(PRESETS["whisper"], name) for name in scale)

    @classmethod
    def from_preset(cls, name: str, **overrides: Any) -> FrontEnd:
        """The settings that equal "kaldi", "whisper" or "librosa", with any of them changed."""
        preset = PRESETS[validation.choice("preset", str(name).lower(), PRESETS)]
        if overrides.get("dither"):  # Padding with dither in it could not be found afterwards.
            overrides.setdefault("mask_zero", True)
        return dataclasses.replace(preset, **validation.known_keys(cls, overrides))


_SLANEY = FrontEnd(
    center=True,
    mask_zero=False,
    min_freq=0,
    mel_scale="slaney",
    triangles="hz",
    mel_norm="slaney",
    top_db=80,
)
PRESETS = {
    "kaldi": FrontEnd(
        window="povey",
        input_scale=2**15,
        remove_dc=True,
        preemphasis=0.97,
        floor=2**-23,
        mask_zero=False,
    ),
    "whisper": dataclasses.replace(
        _SLANEY,
        fft_length=400,
        pad_mode="reflect",
        pad_to_seconds=30,
        log="log10",
        output_scale=0.25,
        output_offset=1,
    ),
    "librosa": dataclasses.replace(
        _SLANEY, sample_rate=22050, frame_length=2048, frame_step=512, num_mels=128, log="db"
    ),
}


class HasFrontEnd(Protocol):
    """A `LogMelSpectrogram` layer."""

    front_end: FrontEnd


FrontEndLike = FrontEnd | str | Mapping[str, Any] | HasFrontEnd | None


def as_front_end(front_end: FrontEndLike) -> FrontEnd:
    """The settings that a preset's name, a dict or a layer stands for. None gives the default."""
    if front_end is None:
        return FrontEnd()
    if isinstance(front_end, str):
        return FrontEnd.from_preset(front_end)
    if isinstance(front_end, Mapping):
        return FrontEnd(**validation.known_keys(FrontEnd, front_end))
    found = validation.settings_of(front_end, "front_end")
    if not isinstance(found, FrontEnd):
        raise ValueError(
            "front_end must be a FrontEnd, a LogMelSpectrogram, a dict or a preset's name, "
            f"got {front_end!r}."
        )
    return found
