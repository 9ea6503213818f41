"""Our default front end and LD's masks, as torchaudio does them."""

import torchaudio


def torchaudio_masks(x):
    """LD's masks on `[batch, time, mel]`, drawn for each example."""
    for width, axis in (27, 2), (27, 2), (100, 1), (100, 1):
        x = torchaudio.functional.mask_along_axis_iid(x, width, 0.0, axis)
    return x


def torchaudio_log_mel(mels=80, device="cpu"):
    transform = torchaudio.transforms.MelSpectrogram(
        16000, 512, 400, 160, f_min=20, n_mels=mels, center=False
    ).to(device)
    return lambda x: transform(x).clamp_min_(1e-10).log_().transpose(-1, -2)
