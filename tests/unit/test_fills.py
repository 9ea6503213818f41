"""The "bin_mean" fill, which is the default."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import noise, padded
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa

SEED = (1, 2)
MASKS = {"freq_mask_width": 5, "time_mask_width": 30, "time_masks": 2, "fill": "bin_mean"}


@given(
    lengths=st.lists(st.integers(0, 60), min_size=1, max_size=3),
    channel_count=st.integers(1, 3),
    padding=st.sampled_from([0, 999, np.nan, -np.inf]),
)
def test_masks_hold_each_bins_mean_over_the_valid_frames(lengths, channel_count, padding):
    offsets = 10 * noise(8, channel_count)
    examples = [noise(length, 8, channel_count, seed=length) + offsets for length in lengths]
    features = padded(examples, padding, size=64)
    means = np.stack([example.sum(axis=0) / max(len(example), 1) for example in examples])
    drawn = sa.draw(features, MASKS, seed=SEED, lengths=lengths)
    expected = np.where(drawn.masked(), means[:, None], features)
    np.testing.assert_allclose(drawn.apply(features), expected, atol=1e-4)


@pytest.mark.parametrize("policy", ["auto", "RandSpecAugment"])
@pytest.mark.parametrize(
    "offsets",
    [np.array([-300, 90, *range(11)]), np.tile([0, 10, 20], (13, 1))],
    ids=["MFCCs", "channels"],
)
def test_the_default_fill_is_neutral_in_every_bin_and_channel(policy, offsets):
    features = (noise(32, 200, *offsets.shape) + offsets).astype(np.float32)
    drawn = sa.draw(features, policy, seed=SEED)
    is_masked = drawn.masked().numpy()
    deviations = drawn.apply(features) - features.mean(axis=1, keepdims=True)
    assert is_masked.mean() > 0.02
    np.testing.assert_allclose(deviations.numpy()[is_masked], 0, atol=1e-3)


def test_the_gradient_of_a_masked_element_is_spread_over_its_bin():
    features = tf.constant(padded([noise(40, 8)], np.nan, size=50))
    drawn = sa.draw(features, MASKS, seed=SEED, lengths=[40])
    _, frame, mel = np.argwhere(drawn.masked())[0]
    with tf.GradientTape() as tape:
        tape.watch(features)
        element = drawn.apply(features)[0, frame, mel]
    expected = np.zeros((1, 50, 8))
    expected[0, :40, mel] = 1 / 40
    np.testing.assert_allclose(tape.gradient(element, features), expected, atol=1e-6)
