"""The default policy suits any example, with no setting."""

import inspect

import numpy as np
import pytest
from helpers import drawn, noise, ramp

import specaugment_tf as sa

SIZES = [(20, 13), (48, 32), (98, 40), (98, 128), (333, 80), (1200, 80), (3000, 128), (9000, 23)]


def test_it_is_the_default_of_everything_that_takes_a_policy():
    public = [getattr(sa, name) for name in sa.__all__ if name != "Draw"]  # `draw` makes those.
    parameters = [inspect.signature(x).parameters.get("policy") for x in public]
    assert [p.default for p in parameters if p] == ["auto"] * 9


@pytest.mark.parametrize(("frames", "mels"), SIZES)
def test_it_erases_10_to_40_percent_at_any_size(frames, mels):
    x = noise(min(400, 10**7 // (frames * mels)), frames, mels)
    out = sa.SpecAugment(seed=1)(x, training=True).numpy()
    erased = np.abs(out - x.mean(axis=1, keepdims=True)) < 1e-5
    assert 0.1 < erased.mean() < 0.4
    assert erased.all(axis=1).any()
    assert erased.all(axis=2).any()


@pytest.mark.parametrize("layer", [sa.SpecAugment, sa.TimeWarp])
@pytest.mark.parametrize(("frames", "mels"), SIZES[:3])
def test_short_clips_are_warped(layer, frames, mels):
    x = ramp(50, frames, mels)
    out = layer(seed=1)(x, training=True).numpy()
    moved = (np.abs(out - out.round()) > 0.01) & (np.abs(out - x.mean()) > 0.01)  # between frames
    assert moved.any(axis=(1, 2)).mean() > 0.9


@pytest.mark.parametrize(("frames", "mels"), SIZES[:5])
def test_masking_layers_without_sizes_scale_and_fill_with_zero(frames, mels):
    x = np.ones((400, frames, mels), np.float32)
    for layer, widest in (sa.TimeMasking, 0.3), (sa.FrequencyMasking, 0.34):
        erased = np.mean(layer(seed=1)(x, training=True) == 0, axis=(1, 2))
        assert 0.25 < erased.max() <= widest


def test_layers_with_sizes_keep_them_as_they_are():
    assert sa.TimeWarp(80).policy == sa.Policy(80)
    assert sa.FrequencyMasking(27).policy == sa.Policy(0, 27, 1)
    assert sa.TimeMasking(100).policy == sa.Policy(0, 0, 0, 100, 1)


@pytest.mark.parametrize("policy", ["auto", ["auto"]])
def test_sizes_given_with_the_default_policy_are_the_sizes_applied(policy):
    sizes = {"freq_masks": 2, "freq_mask_width": 27, "time_masks": 2, "time_mask_width": 50}
    layer = sa.SpecAugment(policy, time_warp=30, **sizes)
    parameters = drawn(layer.policy, frames=98, count=2000)
    assert np.max(parameters["FrequencyMask"].end - parameters["FrequencyMask"].start) == 27
    assert np.max(parameters["TimeMask"].end - parameters["TimeMask"].start) == 50
    assert 28 < np.max(parameters["TimeWarp"].shift) <= 30


def test_a_given_size_replaces_only_the_default_policys_scaling_of_that_size():
    policy = sa.SpecAugment(time_mask_width_ratio=0.5).policy
    assert policy.time_mask_max_ratio == 1
    assert (policy.time_warp_max_ratio, policy.freq_mask_full_length) == (0.2, 600)
    both = sa.SpecAugment(time_mask_width=50, time_mask_max_ratio=0.1)
    assert both.policy.time_mask_max_ratio == 0.1
    assert sa.SpecAugment(time_masks=2).policy.time_mask_max_ratio == 0.3
    assert sa.SpecAugment("SM", time_mask_width=50).policy.time_mask_max_ratio == 0.2


@pytest.mark.parametrize("layer", [sa.SpecAugment, sa.RandSpecAugment])
def test_masks_on_decibels_are_neutral(layer):
    db = sa.log_mel(sa.read_audio(sa.example_audio()), sa.FrontEnd(log="db", top_db=80)).numpy()
    x = np.stack([db - db.max()] * 32)
    out = layer(seed=1)(x, len(db), training=True).numpy()
    assert np.mean(out > -3) < 0.01
    assert np.mean(np.abs(out - x.mean(axis=1, keepdims=True)) < 1e-3) > 0.02
