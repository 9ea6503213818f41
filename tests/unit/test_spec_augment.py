"""Padding, shapes, types and execution modes of the stateless function."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, noise, padded
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa

SEED = (1, 2)
SMALL = sa.Policy(5, 3, 2, 6, 2)
POLICIES = {
    "spline": SMALL,
    "linear-mean": dataclasses.replace(SMALL, warp_method="linear", fill="mean"),
    "bin-mean": dataclasses.replace(SMALL, time_warp=0, fill="bin_mean"),
    "adaptive-noise": sa.Policy(time_masks_ratio=0.1, time_mask_width_ratio=0.2, fill="noise"),
    "everything": dataclasses.replace(SMALL, freq_warp=2, gain_bands=3, gain_db=6, fill=-1.5),
    "rand": sa.RandPolicy(3, 1.0),
}
every_policy = pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)


@every_policy
def test_batch_mates_do_not_matter_even_when_they_hold_nan(policy):
    x = noise(3, 40, 8)
    other = np.concatenate([x, noise(1, 40, 8)])
    other[[0, 2]] = np.nan
    clean, dirty = (sa.spec_augment(y, policy, seed=SEED)[1] for y in (x, other))
    np.testing.assert_allclose(dirty, clean, atol=1e-5, equal_nan=False)


@given(st.integers(0, 300), st.integers(0, 7), st.integers(0, 200))
def test_an_example_ends_at_its_last_non_zero_cell(last, channel, extra):
    x = np.zeros((2, last + 1 + extra, 8), np.float32)
    x[1, : last // 2], x[1, last // 2 :] = 1, -0.0
    x[0, last, channel] = -1e-20
    found = sa.band_gain(x, [0, 8], [1.0]).numpy().all(axis=2).sum(axis=1)
    assert found.tolist() == [last + 1, last // 2]


@pytest.mark.parametrize("shape", [(0, 50, 80), (2, 0, 80), (2, 50, 80)])
def test_empty_and_all_padding_batches_come_back_unchanged(mode, shape):
    x = np.zeros(shape, np.float32)
    policy = dataclasses.replace(sa.Policy.named("LD"), fill=3.0)
    out = in_mode(mode, lambda x: sa.spec_augment(x, policy, seed=SEED), x)(x)
    np.testing.assert_array_equal(out, x, strict=True)


def test_examples_too_short_to_warp_are_only_masked():
    x = padded([noise(n, 80) for n in (0, 1, 10)])
    out = sa.spec_augment(x, "LD", seed=SEED).numpy()
    assert ((out == x) | (out == 0)).all()
    assert (out[1:] != x[1:]).any(axis=(1, 2)).all()


@pytest.mark.parametrize(
    ("policy", "strength"),
    [
        (sa.Policy(), 1),
        (sa.RandPolicy(2, 0), 1),
        (dataclasses.replace(SMALL, probability=0), 1),
        *((policy, 0) for policy in POLICIES.values()),
    ],
)
def test_nothing_to_do_gives_the_input_bit_for_bit(policy, strength):
    x = noise(3, 40, 8)
    x[0, 5, :3] = -0.0, np.inf, np.nan
    assert sa.spec_augment(x, policy, seed=SEED, strength=strength).numpy().tobytes() == x.tobytes()


def test_mean_fill_is_the_mean_of_the_valid_frames():
    examples = [noise(200, 8) - 8, noise(90, 8) + 3]
    x = padded(examples)
    out = sa.spec_augment(x, sa.Policy(0, 5, 2, 30, 2, fill="mean"), seed=SEED).numpy()
    for example, before, after in zip(examples, x, out, strict=True):
        assert (before != after).any()
        np.testing.assert_allclose(after[before != after], example.mean(), rtol=1e-5)


def test_masks_come_after_the_warp():
    x, policy = noise(8, 40, 8), dataclasses.replace(SMALL, fill=1000)
    warped = sa.spec_augment(x, sa.Policy(policy.time_warp), seed=SEED).numpy()
    masked = sa.spec_augment(x, dataclasses.replace(policy, time_warp=0), seed=SEED) == 1000
    assert np.mean(np.abs(warped - x) > 0.01) > 0.5
    assert 0.1 < np.mean(masked) < 0.9
    out = sa.spec_augment(x, policy, seed=SEED)
    np.testing.assert_allclose(out, np.where(masked, 1000, warped), atol=1e-4)


@pytest.mark.parametrize("policy", [SMALL, POLICIES["rand"]])
def test_every_layout_gives_the_same_result(policy):
    def augment(x, **options):
        return sa.spec_augment(x, policy, seed=SEED, **options)

    def check(result, expected):
        np.testing.assert_allclose(result, expected, atol=1e-4)

    x = padded([noise(40, 8), noise(25, 8, seed=1)])
    out = augment(x).numpy()
    check(augment(x[0]), out[0])
    check(augment(x[0].T, data_format="mel_first", lengths=40), out[0].T)
    check(augment(x.swapaxes(1, 2), data_format="mel_first"), out.swapaxes(1, 2))
    channels = np.stack([x, x[:, :, ::-1]], axis=-1)
    expected = np.stack([out, augment(x[:, :, ::-1])], axis=-1)
    check(augment(channels), expected)
    check(augment(channels.swapaxes(1, 2), data_format="mel_first"), expected.swapaxes(1, 2))
    ragged = tf.RaggedTensor.from_tensor(x, [40, 25])
    for result in (
        augment(ragged),
        tf.function(augment)(ragged),
        augment(tf.ragged.constant(ragged.to_list())),
    ):
        assert result.row_lengths().numpy().tolist() == [40, 25]
        check(result.to_tensor(), out)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float64])
@pytest.mark.parametrize("name", ["everything", "adaptive-noise"])
def test_the_dtype_is_kept(dtype, name):
    x = tf.cast(noise(2, 40, 8), dtype)
    out = sa.spec_augment(x, POLICIES[name], seed=SEED)
    assert out.dtype == dtype
    expected = sa.spec_augment(tf.cast(x, tf.float32), POLICIES[name], seed=SEED)
    np.testing.assert_allclose(tf.cast(out, tf.float32), expected, atol=0.04)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (noise(80), {}, r"features must be \[time, mel\]"),
        (noise(1, 1, 9, 80, 1), {}, "got the shape"),
        (np.ones((9, 80), np.int32), {}, "must be floats, got int32"),
        (noise(9, 80, 1), {}, "Check the axes"),
        (noise(2, 80, 27), {}, r"below the number of mel channels \(27\), got 27.*mel_first"),
        (noise(2, 9, 80), {"lengths": [9, 10]}, "lengths must count frames"),
        (noise(2, 9, 80), {"lengths": [-1, 3]}, "lengths must count frames"),
        (noise(2, 9, 80), {"lengths": [0.5, 1.0]}, "lengths must be integers"),
        (noise(2, 9, 80), {"lengths": [9]}, "one value per example"),
        (noise(2, 9, 80), {"seed": 7}, "seed must be two integers"),
        (noise(2, 9, 80), {"seed": None}, "seed must be two integers"),
        (noise(2, 9, 80), {"strength": 2}, "strength must be from 0 to 1"),
        (noise(2, 9, 80), {"data_format": "channels_last"}, "data_format must be"),
    ],
)
def test_bad_input_names_its_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        sa.spec_augment(x, "LD", **{"seed": SEED, **options})
