"""Mel scales and filter banks, in NumPy float64: they are constants of the graph."""

from __future__ import annotations

import warnings

import numpy as np

from specaugment_tf.front_end import FrontEnd

# Slaney's scale is linear up to 1 kHz, which is 15 mels, and then takes 27 mels to a factor of 6.4.
_SLANEY_STEP = np.log(6.4) / 27


def hz_to_mel(hz: np.ndarray, scale: str) -> np.ndarray:
    """Frequencies on the "htk" or the "slaney" scale."""
    if scale == "htk":
        return np.asarray(1127 * np.log1p(hz / 700))
    return np.asarray(
        np.minimum(hz, 1e3) * 0.015 + np.log(np.maximum(hz, 1e3) / 1e3) / _SLANEY_STEP
    )


def mel_to_hz(mel: np.ndarray, scale: str) -> np.ndarray:
    """The inverse of `hz_to_mel`."""
    if scale == "htk":
        return np.asarray(700 * np.expm1(mel / 1127))
    return np.asarray(np.minimum(mel, 15) / 0.015 * np.exp(np.maximum(mel - 15, 0) * _SLANEY_STEP))


def edge_frequencies(front_end: FrontEnd) -> np.ndarray:
    """`[num_mels + 2]` in Hz: filter i rises from edge i, peaks at i + 1 and ends at i + 2."""
    low, high = hz_to_mel(np.array([front_end.min_freq, front_end.top_freq]), front_end.mel_scale)
    return mel_to_hz(np.linspace(low, high, front_end.num_mels + 2), front_end.mel_scale)


def filter_bank(front_end: FrontEnd) -> np.ndarray:
    """`[fft_size // 2 + 1, num_mels]` triangular filters. Warns if any of them is empty."""
    bins = np.fft.rfftfreq(front_end.fft_size, 1 / front_end.sample_rate)[:, None]
    edges = hz = edge_frequencies(front_end)
    if front_end.triangles == "mel":
        bins, edges = hz_to_mel(bins, front_end.mel_scale), hz_to_mel(hz, front_end.mel_scale)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    weights = np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak))
    weights[weights < 1e-9] = 0
    if empty := int((~weights.any(axis=0)).sum()):
        warnings.warn(
            f"{empty} of the {front_end.num_mels} mel filters are empty: they fall between FFT "
            f"bins, so their channels are constant. Raise fft_length (now {front_end.fft_size}), "
            f"frame_length (now {front_end.window_size} samples) or min_freq, or lower num_mels.",
            stacklevel=3,
        )
    return np.asarray(weights * 2 / (hz[2:] - hz[:-2]) if front_end.mel_norm else weights)
