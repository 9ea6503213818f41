"""Every public layer, with settings for small inputs."""

import numpy as np
from helpers import noise, padded

import specaugment_tf as sa

FRONT_ENDS = {
    "STFT": lambda: sa.STFT(center=True),
    "LogMelSpectrogram": lambda: sa.LogMelSpectrogram(num_mels=16),
}
AUGMENTING = {
    "SpecAugment": lambda: sa.SpecAugment(sa.Policy(5, 4, 2, 6, 2), seed=1),
    "RandSpecAugment": lambda: sa.RandSpecAugment(3, 0.8, seed=1),
    "TimeWarp": lambda: sa.TimeWarp(5, warp_method="linear", seed=1, strength=0.9),
    "FrequencyWarp": lambda: sa.FrequencyWarp(3, seed=1),
    "BandGain": lambda: sa.BandGain(3, 4.0, seed=1),
    "FrequencyMasking": lambda: sa.FrequencyMasking(4, 2, fill="noise", seed=1),
    "TimeMasking": lambda: sa.TimeMasking(
        time_masks_ratio=0.1, time_mask_width_ratio=0.15, fill="mean", seed=1
    ),
}
LAYERS = {
    **FRONT_ENDS,
    **AUGMENTING,
    "UtteranceNormalization": lambda: sa.UtteranceNormalization(unit_variance=True),
    "GlobalNormalization": lambda: sa.GlobalNormalization(
        sa.Statistics(np.linspace(-1, 1, 16), np.linspace(0.5, 4, 16))
    ),
}


def example_input(name):
    """A zero-padded batch for the layer, and its lengths."""
    if name in FRONT_ENDS:
        lengths = np.array([4000, 2500, 900], np.int32)
        return padded([noise(n, seed=n) * 0.1 for n in lengths]), lengths
    lengths = np.array([60, 45, 20], np.int32)
    return padded([noise(n, 16, seed=n) for n in lengths]), lengths
