"""Which frames a waveform has: its own, or those of a fixed duration, as Whisper's do."""

import tensorflow as tf

from specaugment_tf.front_end import Framing
from specaugment_tf.inputs.checks import Checks
from specaugment_tf.runtime.types import Size


class OwnExtent:
    """Each example ends with its samples, and the frames after it are zeros."""

    has_padding = True

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        # How far a centred frame's window starts before its centre. The FFT is centred on it too.
        self.lead = framing.fft_size // 2 - (framing.fft_size - framing.window_size) // 2

    def check(self, checks: Checks, samples: Size) -> None:
        """Refuses examples that are too long."""

    def end(self, samples: Size) -> Size:
        """Where an input of `samples` ends, for reflection and for the output's size."""
        return samples

    def frames(self, samples: Size) -> Size:
        """The number of valid frames in a waveform of `samples`."""
        f = self.framing
        last = samples - (f.fft_size % 2 if f.center else f.window_size)
        count = last // f.hop_size + 1
        if isinstance(samples, int):
            return max(count, 0) if samples else 0
        return tf.maximum(count, 0) * tf.minimum(samples, 1)

    def get_max_samples(self, frame_count: tf.Tensor) -> tf.Tensor:
        """Return the largest number of samples for which `frames` gives `frame_count`."""
        f = self.framing
        first_frame_samples = f.fft_size % 2 if f.center else f.window_size
        return tf.maximum(frame_count * f.hop_size + first_frame_samples - 1, 0)

    def audible_frames(self, samples: tf.Tensor) -> tf.Tensor:
        """How many frames must be computed."""
        return self.frames(samples)

    def output_frames(self, samples: Size | None) -> Size | None:
        """The size of the output's time axis."""
        return None if (end := self.end(samples)) is None else self.frames(end)


class FixedExtent(OwnExtent):
    """Silence extends each example to `pad_to_seconds`, with one frame for each hop."""

    has_padding = False

    def check(self, checks: Checks, samples: Size) -> None:
        checks.require(
            samples <= self.end(samples),
            f"waveforms must last at most {self.framing.pad_to_seconds:g} s "
            f"({self.end(samples)} samples): split longer ones. The samples number",
            samples,
        )

    def end(self, samples: Size) -> int:
        return round((self.framing.pad_to_seconds or 0) * self.framing.sample_rate)

    def frames(self, samples: Size) -> Size:
        return (samples + (self.framing.hop_size - 1)) // self.framing.hop_size

    def get_max_samples(self, frame_count: tf.Tensor) -> tf.Tensor:
        return frame_count * self.framing.hop_size

    def audible_frames(self, samples: tf.Tensor) -> tf.Tensor:
        # The frames after the speech still overlap its end.
        return self.frames(tf.minimum(samples + self.lead, self.end(samples)))


def extent_of(framing: Framing) -> OwnExtent:
    return (FixedExtent if framing.pad_to_seconds else OwnExtent)(framing)
