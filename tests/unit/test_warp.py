import numpy as np
import pytest
from helpers import (
    drawn,
    in_mode,
    linear_source,
    needs_addons,
    needs_current,
    noise,
    padded,
    ramp,
    seven_points,
    spline_source,
)
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa

# frames, centre, shift: long and short, with centres as near the ends as the policies allow
WARPS = [
    (3500, 81, -40.5),
    (3500, 3419, 40),
    (3500, 1700, 80),
    (3500, 11, -5.5),
    (1500, 81, 80),
    (162, 81, -40.5),
    (45, 21, 11.25),
    (12, 6, -3),
    (7, 3, 1.5),
]


@pytest.mark.parametrize("mels", [2, 13, 40, 80, 81, 128, 257])
def test_spline_is_within_a_fiftieth_of_a_frame_of_scipy(mode, mels):
    frames, center, shift = np.array(WARPS, np.float32).T
    x = padded([ramp(1, int(n), mels)[0] for n in frames])
    out = in_mode(mode, lambda x: sa.time_warp(x, center, shift), x)(x).numpy()
    for result, (n, c, s) in zip(out, WARPS, strict=True):
        np.testing.assert_allclose(result[:n] - 1, spline_source(n, mels, c, s), atol=0.02, rtol=0)


@st.composite
def warps(draw, size):
    center = draw(st.floats(1, size - 2, width=32))
    return center, draw(st.floats(1, size - 2, width=32)) - center


@given(st.integers(4, 200).flatmap(lambda n: st.tuples(st.just(n), warps(n))))
def test_linear_warp_equals_numpy_interpolation(case):
    frames, (center, shift) = case
    x = noise(frames, 4)
    source = linear_source(frames, center, shift)
    expected = np.stack([np.interp(source, np.arange(frames), column) for column in x.T], axis=1)
    np.testing.assert_allclose(sa.time_warp(x, center, shift, method="linear"), expected, atol=5e-3)


@given(warps(20))
def test_frequency_warp_is_the_linear_warp_of_the_transpose(warp):
    x = noise(2, 9, 20, 3)
    expected = sa.time_warp(x, *warp, method="linear", data_format="mel_first")
    np.testing.assert_allclose(sa.freq_warp(x, *warp), expected, atol=1e-4)


@given(st.integers(0, 2**31), st.integers(1, 400), st.sampled_from(["spline", "linear"]))
def test_time_never_runs_backwards_and_the_ends_stay(seed, frames, method):
    x = padded(list(ramp(2, frames, 80)), size=400)
    out = sa.spec_augment(x, sa.Policy(80, warp_method=method), seed=(seed, 0)).numpy()[:, :frames]
    assert (np.diff(out, axis=1) >= 0).all()
    np.testing.assert_allclose(out[:, [0, -1]][..., [0, -1]], x[:, [0, frames - 1], :2], atol=0.02)
    is_warped = np.any(out != x[:, :frames], axis=(1, 2))
    assert is_warped.tolist() == [frames >= 2 * 80 + 2] * 2


def test_composed_warps_equal_one_after_the_other():
    policy, x = sa.RandPolicy(3, 1.0), ramp(400, 300, 8)
    draw = drawn(policy, 300, 400, 8, seed=(1, 2))
    others = (
        draw["BandGain"].db,
        *(m.end - m.start for m in (draw["FrequencyMask"], draw["TimeMask"])),
    )
    only_warps = ~np.concatenate(others, axis=1).any(axis=1)
    assert (np.count_nonzero(draw["TimeWarp"].shift[only_warps], axis=1) > 1).any()
    out = sa.spec_augment(x, policy, seed=(1, 2)).numpy()
    for i in np.flatnonzero(only_warps):
        source = np.arange(300.0)
        for center, shift in zip(*(w[i][::-1] for w in draw["TimeWarp"]), strict=True):
            source = np.interp(source, [0, center + shift, 299], [0, center, 299])
        np.testing.assert_allclose(out[i, :, 0] - 1, source, atol=1e-3)


def test_values_never_steer_the_warp():
    x = noise(3, 300, 80)
    low, high = (sa.spec_augment(y, sa.Policy(80), seed=(1, 2)) for y in (x, x + 100))
    np.testing.assert_allclose(high - low, 100, atol=1e-4)
    assert np.mean(np.abs(low - x) > 0.01) > 0.9


def test_tiny_examples_always_warp_to_finite_values():
    x = noise(1000, 12, 80)
    out = sa.spec_augment(x, sa.Policy(5), seed=(1, 2))
    assert np.abs(out).max() < 6
    assert np.any(out != x, axis=(1, 2)).all()


def test_band_gain_adds_decibels_of_power(mode):
    power = np.exp(noise(2, 5, 6))
    edges, db = [[0, 2, 6], [1, 1, 4]], [[10.0, -20.0], [99.0, 3.0]]
    x = np.log(power)
    out = in_mode(mode, lambda x: sa.band_gain(x, edges, db, lengths=[5, 3]), x)(x)
    power[0, :, :2] *= 10
    power[0, :, 2:] /= 100
    power[1, :3, 1:4] *= 10**0.3
    np.testing.assert_allclose(out, np.log(power), atol=1e-5)


@pytest.mark.parametrize(("edges", "db"), [([0, 9], [1]), ([3, 2], [1]), ([0, 2], [1, 2])])
def test_bad_bands_are_refused(edges, db):
    with pytest.raises(ValueError, match="edges must"):
        sa.band_gain(noise(5, 6), edges, db)


@needs_addons
@pytest.mark.parametrize(("frames", "center", "shift"), WARPS[::2])
def test_default_warp_equals_the_real_addons_in_float64(frames, center, shift):
    import tensorflow_addons as tfa

    x = np.stack([ramp(1, frames, 80), noise(1, frames, 80)], axis=-1).astype(np.float64)
    points = (seven_points(t, frames, 80)[None] for t in (center, center + shift))
    expected = tfa.image.sparse_image_warp(x, *points)[0].numpy()
    out = sa.time_warp(x, center, shift).numpy()
    np.testing.assert_allclose(out[..., 0], expected[..., 0], atol=0.02, rtol=0)
    np.testing.assert_allclose(out[..., 1], expected[..., 1], atol=0.1, rtol=0)


@needs_current
def test_addons_and_io_say_what_to_install():
    policy = sa.Policy(5, warp_method="addons")
    for use in (
        lambda: sa.SpecAugment(policy),
        lambda: sa.mapper(policy),
        lambda: sa.time_warp(noise(9, 4), 4, 1, method="addons"),
        lambda: sa.read_audio(sa.example_audio(), decoder="tfio"),
    ):
        with pytest.raises(ImportError, match=r"\[addons\]"):
            use()
