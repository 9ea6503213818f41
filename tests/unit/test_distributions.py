"""Each draw follows its definition. Where the output shows a draw, it is read from there."""

import dataclasses

import numpy as np
import pytest
from helpers import assert_all_differ, assert_follows, drawn, noise, padded, ramp, spline_source
from scipy import stats

import specaugment_tf as sa


def assert_uniform(values, low, high):
    assert stats.kstest(np.ravel(values), "uniform", (low, high - low)).pvalue > 1e-4


def assert_masks_follow_the_definition(masked, widest):
    """`masked` is `[examples, size]`, with one mask each."""
    size, width, start = masked.shape[1], masked.sum(axis=1), masked.argmax(axis=1)
    assert (np.diff(masked.astype(int), prepend=0) == 1).sum(axis=1).max() == 1
    assert_follows(width, np.ones(widest + 1))
    for w in (1, widest):
        assert_follows(start[width == w], np.ones(size - w))


def test_frequency_masks():
    out = sa.spec_augment(np.ones((20_000, 2, 16), "f"), sa.Policy(0, 9, 1), seed=(1, 2)).numpy()
    assert (out[:, 0] == out[:, 1]).all()
    assert_masks_follow_the_definition(out[:, 0] == 0, 9)


@pytest.mark.parametrize(
    ("policy", "frames", "widest"),
    [
        (sa.Policy(0, 0, 0, 7, 1), 20, 7),
        (sa.Policy(0, 0, 0, 70, 1, 0.2), 49, 9),
        (sa.Policy(0, 0, 0, 100, 1), 12, 11),
        (sa.Policy(0, 0, 0, 100, 1, 0.29), 100, 29),  # 0.29 * 100 is below 29 in floats
        (sa.Policy(time_masks=1, time_mask_width_ratio=0.05), 119, 5),
    ],
)
def test_time_masks_depend_on_the_length_and_not_the_padding(policy, frames, widest):
    x = padded([np.ones((frames, 2), "f")] * 20_000, 5, size=frames + 30)
    out = sa.spec_augment(x, policy, seed=(1, 2), lengths=np.full(len(x), frames)).numpy()
    assert (out[:, frames:] == 5).all()
    assert_masks_follow_the_definition(out[:, :frames, 0] == 0, widest)


@pytest.mark.parametrize(("frames", "count"), [(24, 0), (25, 1), (175, 7), (499, 19), (3000, 20)])
def test_adaptive_count_and_width(frames, count):
    masks = drawn(sa.Policy.named("LibriFullAdapt"), frames)["TimeMask"]
    width = masks.end - masks.start
    assert width.any(axis=0).sum() == count
    if count:
        assert_follows(width[:, :count], np.ones(frames // 25 + 1))


def test_conformer_has_ten_independent_time_masks_and_no_warp():
    draw = drawn(sa.Policy.named("Conformer"), 400)
    width = draw["TimeMask"].end - draw["TimeMask"].start
    assert "TimeWarp" not in draw
    assert np.abs(np.corrcoef(width.T) - np.eye(10)).max() < 0.04
    assert_follows(width, np.ones(21))


@pytest.mark.parametrize("frames", [170, 400])
def test_warp_centres_directions_and_distances(frames):
    center, shift = drawn(sa.Policy(80), frames)["TimeWarp"]
    assert_follows(center.astype(int), [80 < c < frames - 80 for c in range(frames)])
    assert_follows((shift > 0).astype(int), [1, 1])
    reach = np.minimum(80, np.where(shift < 0, center, frames - 1 - center) / 2)
    assert_uniform(np.abs(shift) / reach, 0, 1)


def test_the_shortest_warped_example_has_2w_plus_2_frames():
    assert not drawn(sa.Policy(80), 161)["TimeWarp"].shift.any()
    assert drawn(sa.Policy(80), 162)["TimeWarp"].shift.all()


@pytest.mark.parametrize("method", ["spline", "linear"])
def test_warps_go_both_ways_and_never_reverse_time(method):
    x = ramp(2000, 170, 8)
    out = sa.spec_augment(x, sa.Policy(80, warp_method=method), seed=(5, 6)).numpy()
    assert 0.45 < np.mean(out[:, 85, 3] > 86) < 0.55
    assert np.diff(out, axis=1).min() > 0.2


def test_identical_examples_and_nearby_seeds_draw_differently():
    x = np.tile(noise(200, 80), (32, 1, 1))
    seeds = (0, 0), (0, 1), (1, 0), (2**40, 0), (0, -1)
    assert_all_differ(row for seed in seeds for row in sa.spec_augment(x, "LD", seed=seed))


def test_probability_is_decided_per_example_and_changes_no_draw():
    x, policy = noise(4000, 30, 8), sa.Policy(5, 4, 1, 9, 1, warp_method="linear")
    always = sa.spec_augment(x, policy, seed=(1, 1)).numpy()
    out = sa.spec_augment(x, dataclasses.replace(policy, probability=0.3), seed=(1, 1)).numpy()
    changed = (out != x).any(axis=(1, 2))
    assert_follows(changed.astype(int), [0.7, 0.3])
    np.testing.assert_array_equal(out[changed], always[changed])


def test_noise_is_gaussian_with_the_examples_own_moments():
    examples = [noise(900, 80) * 3 - 8, noise(500, 80, seed=1) * 0.5 + 100]
    x = padded(examples, np.nan)
    policy = sa.Policy(0, 27, 2, 100, 4, fill="noise")
    out = sa.spec_augment(x, policy, seed=(1, 2), lengths=[900, 500]).numpy()
    for example, result in zip(examples, out, strict=True):
        masked = result[: len(example)] != example
        z = (result[: len(example)] - example.mean()) / example.std()
        assert stats.kstest(z[masked], "norm").pvalue > 1e-4
        for pairs in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
            both = masked[pairs[0]] & masked[pairs[1]]
            assert abs(np.corrcoef(z[pairs[0]][both], z[pairs[1]][both])[0, 1]) < 0.05


def test_band_gains_cover_the_axis_with_uniform_gains():
    policy = sa.Policy(gain_bands=2, gain_db=6, units_per_db=1)
    gain = sa.spec_augment(np.ones((9000, 1, 12), "f"), policy, seed=(1, 2)).numpy()[:, 0] - 1
    assert_uniform(gain[:, [0, -1]], -6, 6)
    assert_follows((gain == gain[:, :1]).sum(axis=1), [0] + [1] * 11)


def test_frequency_warp_centres_and_distances():
    center, shift = drawn(sa.Policy(freq_warp=5), 10, mels=40)["FrequencyWarp"]
    assert_follows(center.astype(int), [5 < c < 35 for c in range(40)])
    assert_uniform(shift[(center > 10) & (center < 29)], -5, 5)


def test_rand_draws_operations_uniformly_with_replacement_at_uniform_strengths():
    draw = drawn(sa.RandPolicy(2, 0.5), 100_000, mels=100_000)
    center, shift = draw["TimeWarp"]
    strengths = [
        np.abs(shift) / (np.where(shift < 0, center, 99_999 - center) / 2),
        np.abs(draw["FrequencyWarp"].shift),
        np.abs(draw["BandGain"].db).reshape(-1, 2, 4).max(axis=2) / 12,
        (draw["FrequencyMask"].end - draw["FrequencyMask"].start) / 70_000,
        (draw["TimeMask"].end - draw["TimeMask"].start) / 40_000,
    ]
    active = np.stack(strengths) > 0
    assert active.sum(axis=0).max() == 1
    chosen = active.argmax(axis=0)
    assert_follows(chosen[:, 0] * 5 + chosen[:, 1], np.ones(25))
    for operation in (0, 3, 4):
        assert_uniform(strengths[operation][active[operation]], 0, 0.5)
    assert 0.95 * 10_000 < strengths[1].max() <= 10_000
    assert 0.48 < strengths[2].max() <= 0.5


def test_strength_scales_widths_and_distances():
    full, half = (drawn(sa.Policy.named("LD"), 900, strength=s) for s in (1.0, 0.5))
    np.testing.assert_allclose(half["TimeWarp"].shift, full["TimeWarp"].shift / 2)
    assert_follows(half["FrequencyMask"].end - half["FrequencyMask"].start, np.ones(14))
    assert_follows(half["TimeMask"].end - half["TimeMask"].start, np.ones(51))


def test_taking_an_operation_out_leaves_the_other_draws_alone():
    policy = sa.Policy.named("LD")
    whole, rest = (drawn(p, 900, 50) for p in (policy, dataclasses.replace(policy, freq_masks=0)))
    np.testing.assert_array_equal(rest["TimeWarp"], whole["TimeWarp"])
    np.testing.assert_array_equal(rest["TimeMask"][:2], whole["TimeMask"][:2])


@pytest.mark.parametrize(("ratio", "mels", "widest"), [(0.25, 23, 5), (0.29, 100, 29), (1, 8, 7)])
def test_a_frequency_mask_may_be_a_share_of_the_channels(ratio, mels, widest):
    x, policy = np.ones((20_000, 1, mels), "f"), sa.Policy(freq_mask_width_ratio=ratio)
    out = sa.spec_augment(x, policy, seed=(1, 2)).numpy()
    assert_masks_follow_the_definition(out[:, 0] == 0, widest)


@pytest.mark.parametrize(("frames", "most"), [(5, 1), (54, 10), (500, 80)])
def test_the_warp_may_shrink_to_a_share_of_the_length(frames, most):
    center, shift = drawn(sa.Policy(80, time_warp_max_ratio=0.2), frames)["TimeWarp"]
    assert_follows(center.astype(int), [most < c < frames - most for c in range(frames)])
    reach = np.minimum(most, np.where(shift < 0, center, frames - 1 - center) / 2)
    assert_uniform(np.abs(shift) / reach, 0, 1)


@pytest.mark.parametrize(("frames", "mels"), [(5, 128), (12, 80), (50, 32), (98, 40), (300, 128)])
def test_the_spline_is_exact_on_short_examples(frames, mels):
    policy, x = sa.Policy(80, time_warp_max_ratio=0.2), ramp(12, frames, mels)
    out = sa.spec_augment(x, policy, seed=(3, 4)).numpy() - 1
    for result, (center,), (shift,) in zip(
        out, *drawn(policy, frames, 12)["TimeWarp"], strict=True
    ):
        np.testing.assert_allclose(result, spline_source(frames, mels, center, shift), atol=0.02)


@pytest.mark.parametrize(("frames", "widest"), [(5, 1), (98, 4), (599, 26), (600, 27), (9000, 27)])
def test_a_frequency_mask_may_narrow_with_the_example(frames, widest):
    masks = drawn(sa.Policy(0, 27, freq_mask_full_length=600), frames)["FrequencyMask"]
    assert_follows(masks.end - masks.start, np.ones(widest + 1))
