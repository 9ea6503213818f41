"""A picture of what a policy does to an utterance."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.augment.draws import draw
from specaugment_tf.data.audio import read_audio
from specaugment_tf.data.extraction import extract_features
from specaugment_tf.front_end import FrontEnd, FrontEndLike, as_front_end
from specaugment_tf.policy import PolicyLike, as_policy
from specaugment_tf.runtime import seeds
from specaugment_tf.runtime.types import TensorLike
from specaugment_tf.spectral import mel
from specaugment_tf.spectral.normalization import normalize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 4000  # More frames than pixels would only cost time and memory.
_MOST_LISTED = 4


def example_audio() -> Path:
    """The path of a few seconds of synthetic speech (eSpeak NG) that ship with the package."""
    return Path(__file__).parent / "assets" / "synthetic_speech.flac"


def _describe(record: dict[str, Any], seconds_per_frame: float, hz: np.ndarray) -> str:
    """One example's record of its draw, in seconds and Hz. `hz` has each mel channel's centre."""

    def time(frame: float) -> str:
        return f"{frame * seconds_per_frame:.2f}"

    def freq(channel: float) -> str:
        return f"{np.interp(channel, np.arange(len(hz)), hz):.0f}"

    # For each built-in operation: its title, its unit, and the text of one warp, band or span.
    formats: dict[str, tuple[str, str, Callable[..., str]]] = {
        "TimeWarp": ("time warp", "s", lambda c, s: s and f"{time(c)} → {time(c + s)}"),
        "FrequencyWarp": ("frequency warp", "Hz", lambda c, s: s and f"{freq(c)} → {freq(c + s)}"),
        "BandGain": ("band gains", "dB", lambda a, b, db: db and f"{db:+.1f}"),
        "FrequencyMask": (
            "frequency masks",
            "Hz",
            lambda a, b, *_: b - a and f"{freq(a - 0.5)}–{freq(b - 0.5)}",
        ),
        "TimeMask": ("time masks", "s", lambda a, b, *_: b - a and f"{time(a)}–{time(b)}"),
    }
    texts = []
    for operation in record["operations"]:
        name, drawn = operation["name"], operation["drawn"]
        if (kind := re.sub("^(Rand|Linear|Addons)", "", name)) not in formats:
            texts.append(name)
            continue
        title, unit, text = formats[kind]
        items = list(filter(None, map(text, *drawn.values())))
        more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
        texts += [f"{title} {', '.join(items[:_MOST_LISTED])} {unit}{more}"] if items else []
    return ";  ".join(texts) or "unchanged by this draw"


def _features(
    audio: str | os.PathLike[str] | TensorLike | None, front_end: FrontEnd
) -> tuple[tf.Tensor, str]:
    """Normalised features of a path or a waveform, and a name for them."""
    name = "synthetic speech" if audio is None else "waveform"
    if isinstance(audio, str | os.PathLike):
        name = os.fsencode(Path(audio).name).decode(errors="replace")
    if audio is None or isinstance(audio, str | os.PathLike):
        audio = read_audio(example_audio() if audio is None else audio, front_end.sample_rate)
    waveform = tf.convert_to_tensor(audio)
    if waveform.shape[1:].as_list() not in ([], [1]):
        raise ValueError(
            f"audio must be a path or one mono waveform, got the shape {waveform.shape}. preview "
            "computes the features itself, so pass the [samples] waveform and not its features."
        )
    features, length = extract_features(front_end, waveform)
    if not length:
        raise ValueError(
            f"{name} is silent, or shorter than one frame ({front_end.window_size} samples). "
            "Give a longer recording."
        )
    return normalize(features[:length], lengths=length, data_format="time_first"), name


def preview(
    audio: str | os.PathLike[str] | TensorLike | None = None,
    policy: PolicyLike = "auto",
    *,
    seed: int = 0,
    count: int = 3,
    front_end: FrontEndLike = None,
) -> Figure:
    """A Matplotlib figure of an utterance's normalised log-mel features and some augmented copies.

    Args:
        audio: A file or a `[samples]` waveform. The default is `example_audio()`.
        policy: A `Policy`, a `RandPolicy` or a name such as "LD".
        seed: Chooses the draws.
        count: The number of augmented copies.
        front_end: A `FrontEnd`, a `LogMelSpectrogram` or the name of a preset.
    """
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            'preview needs Matplotlib: install this package as in pip install ".[plot]".'
        ) from error
    settings, chosen = as_front_end(front_end), as_policy(policy)
    count = validation.integer("count", count, 1, 16)
    original, name = _features(audio, settings)
    frames, mels = original.shape
    lengths, key = tf.fill([count], frames), tf.constant([seeds.derive_key(seed), 0], tf.int64)
    copies = tf.stack([original] * count)
    drawn = draw(copies, chosen, seed=key, lengths=lengths, data_format="time_first")
    copies = drawn.apply(copies)
    step, hz = settings.hop_size / settings.sample_rate, mel.edge_frequencies(settings)[1:-1]
    titles = ["original", *(_describe(record, step, hz) for record in drawn.describe())]

    figure = Figure(figsize=(11, 0.8 + 1.65 * (count + 1)), layout="constrained")
    axes = figure.subplots(count + 1, sharex=True, sharey=True)
    low, high = np.percentile(original, [1, 99.9])
    for axis, features, title in zip(axes, [original, *copies], titles, strict=True):
        image = axis.imshow(
            features.numpy()[:: -(-frames // _MOST_COLUMNS)].T,
            origin="lower",
            aspect="auto",
            cmap="magma",
            vmin=low,
            vmax=high,
            extent=(0, frames * step, -0.5, mels - 0.5),
        )
        axis.set_title(title, loc="left", fontsize=9, wrap=True)
        axis.set_ylabel("Hz")
    ticks = [f for f in (250, 1000, 2000, 4000, 7000, 15000) if hz[0] <= f <= hz[-1]]
    axes[0].set_yticks(np.interp(ticks, hz, np.arange(mels)), map(str, ticks))
    axes[-1].set_xlabel("seconds")
    figure.colorbar(image, ax=axes, label="log-mel energy, less each channel's mean", aspect=40)
    # A file's name is text: a pair of dollar signs in it must not start a formula. Wrapping
    # measures each line as a formula whatever `parse_math` says, so the lines are cut here.
    heading = f"{policy if isinstance(policy, str) else chosen} on {name}, seed {seed}"
    figure.suptitle(textwrap.fill(heading, 110), parse_math=False, usetex=False)
    return figure
