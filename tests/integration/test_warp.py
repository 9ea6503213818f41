import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    drawn,
    in_mode,
    linear_source,
    needs_addons,
    noise,
    padded,
    ramp,
    spline_source,
)

import specaugment_tf as sa
from specaugment_tf.augment.apply import apply_steps
from specaugment_tf.augment.steps import Step
from specaugment_tf.inputs.features import Batch
from specaugment_tf.operations.linear_warp import Warps
from specaugment_tf.operations.time_warp import TimeWarp
from specaugment_tf.runtime import graph


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_a_centre_six_frames_from_the_end_of_3500_is_within_a_twentieth(mode):
    out = in_mode(mode, lambda x: sa.time_warp(x, 6, -3))(ramp(1, 3500, 80))
    np.testing.assert_allclose(out[0] - 1, spline_source(3500, 80, 6, -3), atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("most", "mels"), [(80, 80), (40, 80), (64, 128), (5, 80), (20, 40), (20, 23)]
)
def test_drawn_splines_are_as_accurate(most, mels):
    lengths = np.array([2 * most + 2, 2 * most + 9, 4 * most, 900, 3500] * 4, np.int32)
    x = padded([ramp(1, n, mels)[0] for n in lengths])
    out = sa.spec_augment(x, sa.Policy(most), seed=(8, 9)).numpy()
    warps = drawn(sa.Policy(most), lengths, len(x), mels, seed=(8, 9))["TimeWarp"]
    for result, n, c, s in zip(out, lengths, *(w[:, 0] for w in warps), strict=True):
        np.testing.assert_allclose(result[:n] - 1, spline_source(n, mels, c, s), atol=0.02, rtol=0)


@pytest.mark.parametrize(("mels", "channels"), [(8, 1), (80, 1), (128, 1), (40, 3)])
def test_the_window_of_a_run_holds_the_steepest_splines(mels, channels):
    """Every centre moves halfway to the start. Lengths near twice the mels bend the flow most."""
    lengths = np.repeat([5, mels // 2 + 2, mels, 3 * mels // 2, 2 * mels, 4 * mels], 4)
    centers = (lengths - 2) * np.tile([0.3, 0.5, 0.9, 1], 6)
    x = padded([ramp(1, n, mels * channels)[0] for n in lengths], np.nan)
    column, n = tf.constant(centers[:, None], tf.float32), tf.constant(lengths, tf.int32)
    step = Step(TimeWarp(1), Warps(column, -column / 2)).ready(n, mels, tf.float32)
    out = apply_steps(Batch(tf.constant(x), n, mels), [step])
    for result, n, c in zip(out.numpy(), lengths, centers, strict=True):
        expected = np.repeat(spline_source(n, mels, c, -c / 2), channels, axis=1)
        np.testing.assert_allclose(result[:n] - 1, expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("frames", [21, 22])
def test_known_and_unknown_sizes_agree_on_both_sides_of_the_shortest_warp(frames):
    x, policy = noise(4, frames, 16), sa.Policy(10, 3, 1, 4, 1)

    def augment(x):
        return sa.spec_augment(x, policy, seed=(1, 2))

    np.testing.assert_allclose(augment(x), in_mode("graph", augment, x)(x), atol=1e-4)


@pytest.mark.parametrize("method", ["spline", "linear"])
@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_positions_stay_accurate_with_bfloat16_at_3000_frames(method, mode):
    # A triangle wave of small integers, which bfloat16 holds exactly, changes by 1 every frame.
    wave = np.abs(np.arange(3000) % 8 - 4.0)
    x = tf.cast(np.tile(wave[:, None], (1, 1, 80)), tf.bfloat16)
    warp = in_mode(mode, lambda x: sa.time_warp(x, 2700, 61.3, lengths=[3000], method=method))
    source = linear_source(3000, 2700, 61.3)[:, None] + np.zeros(80)
    source = source if method == "linear" else spline_source(3000, 80, 2700, 61.3)
    out = warp(x)
    assert out.dtype == tf.bfloat16
    expected = np.interp(source, np.arange(3000), wave)
    np.testing.assert_allclose(tf.cast(out[0], tf.float32), expected, atol=0.03)


@pytest.mark.parametrize(("center", "shift"), [(0, 1), (49, -1), (10, -10), (40, 9), (np.nan, 0)])
def test_a_warp_outside_the_example_is_refused(center, shift):
    x = padded([noise(50, 8)], size=90)

    def warp(x):
        return sa.time_warp(x, center, shift)

    with pytest.raises(ValueError, match="strictly between 0 and the last valid frame"):
        warp(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="strictly between"):
        in_mode("graph", warp, x)(x)
    assert np.isnan(in_mode("xla", warp, x)(x)).all()


@needs_addons
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_the_addons_method_runs_addons_and_gives_the_default_result(mode, monkeypatch):
    import tensorflow_addons as tfa

    graph._traced.cache_clear()  # An earlier trace would not call the patched function.
    calls, real = [], tfa.image.sparse_image_warp
    monkeypatch.setattr(tfa.image, "sparse_image_warp", lambda *a: calls.append(1) or real(*a))
    x, lengths = padded([ramp(1, n, 40)[0] for n in (300, 200, 50, 0)], np.nan), [300, 200, 50, 0]

    def augment(method):
        policy = sa.Policy(60, 9, 1, 20, 1, warp_method=method)
        return in_mode(mode, lambda x: sa.spec_augment(x, policy, seed=(1, 2), lengths=lengths), x)

    np.testing.assert_allclose(augment("addons")(x), augment("spline")(x), atol=0.02)
    assert calls
