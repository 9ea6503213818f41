"""The draw as a value."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, linear_source, noise, padded, spline_source
from hypothesis import given
from hypothesis import strategies as st
from own_operations import Fixed, Louder

import specaugment_tf as sa

SEED = (1, 2)
LENGTHS = [60, 45, 20]
X = padded([noise(n, 16, seed=n) for n in LENGTHS])
TIMES = np.tile(np.arange(60), (3, 1))
SMALL = sa.Policy(8, 6, 2, 9, 2)
EVERYTHING = dataclasses.replace(SMALL, warp_method="linear", freq_warp=2, gain_bands=2, gain_db=6)


def test_every_mode_gives_spec_augments_result_with_its_mask_and_labels(mode):
    policy = dataclasses.replace(SMALL, fill=1000)

    def use(x, labels):
        drawn = sa.draw(x, policy, seed=SEED, strength=0.9)
        return drawn.apply(x), drawn.masked(), drawn.align(labels)

    out, masked, labels = in_mode(mode, use, X, TIMES)(X, TIMES)
    np.testing.assert_allclose(out, sa.spec_augment(X, policy, seed=SEED, strength=0.9), atol=1e-3)
    np.testing.assert_array_equal(masked, out == 1000, strict=True)
    np.testing.assert_array_equal(labels, use(X, TIMES)[2])


def test_the_mask_holds_what_an_own_operation_erases():
    erase = Fixed(lambda x, _: tf.where(tf.range(16) == 3, 7.0, x))
    masked = sa.draw(X, [erase, Louder()], seed=SEED).masked()
    np.testing.assert_array_equal(masked, (X != 0) & (np.arange(16) == 3))


@pytest.mark.parametrize("method", ["linear", "spline"])
@given(step=st.integers(0, 99))
def test_labels_come_from_the_nearest_source_frame(method, step):
    policy = [dataclasses.replace(EVERYTHING, warp_method=method), Louder()]
    drawn = sa.draw(X, policy, seed=(0, step))
    for labels, record in zip(drawn.align(TIMES).numpy(), drawn.describe(), strict=True):
        n, ((center,), (shift,)) = record["length"], record["operations"][0]["drawn"].values()
        spline = spline_source(n, 16, center, shift)[:, 8]
        source = spline if method == "spline" else linear_source(n, center, shift)
        assert np.abs(labels[:n] - source).max() < 0.501
        np.testing.assert_array_equal(labels[n:], np.arange(n, 60))


def test_labels_of_any_kind_follow_an_own_operation_that_moves_frames():
    class Moving(Fixed):
        moves_frames = True

    drawn = sa.draw(X, Moving(lambda x, n: tf.reverse_sequence(x, n, 1)), seed=SEED)
    for labels in TIMES.astype("S").astype(object), TIMES % 3 == 0, TIMES + 2**60, noise(3, 60, 5):
        expected = labels.copy()
        for row, n in zip(expected, LENGTHS, strict=True):
            row[:n] = row[:n][::-1]
        np.testing.assert_array_equal(drawn.align(labels), expected, strict=True)


def test_every_layout_gives_the_same_mask_and_labels():
    drawn = sa.draw(X, SMALL, seed=SEED)
    out, masked, labels = (x.numpy() for x in (drawn.apply(X), drawn.masked(), drawn.align(TIMES)))

    def check(x, times, *expected, **options):
        drawn = sa.draw(x, SMALL, seed=SEED, **options)
        results = drawn.apply(x), drawn.masked(), drawn.align(times)
        for result, wanted in zip(results, expected, strict=True):
            assert result.shape == wanted.shape
            result, wanted = (getattr(x, "flat_values", x) for x in (result, wanted))
            np.testing.assert_allclose(result, wanted, atol=0.01)

    check(X[0], TIMES[0], out[0], masked[0], labels[0])
    check(X.astype(np.float16), TIMES, out, masked, labels)
    swapped = [x.swapaxes(1, 2) for x in (X, out, masked)]
    check(swapped[0], TIMES, *swapped[1:], labels, data_format="mel_first")
    stacked = [np.stack([x, x], -1) for x in (X, out, masked)]
    check(stacked[0], TIMES, *stacked[1:], labels)
    check(*(tf.RaggedTensor.from_tensor(x, LENGTHS) for x in (X, TIMES, out, masked, labels)))


@pytest.mark.parametrize("shape", [(0, 9, 16), (2, 0, 16)])
def test_an_empty_batch_has_an_empty_draw(shape):
    drawn = sa.draw(np.zeros(shape, "f"), SMALL, seed=SEED)
    assert isinstance(drawn, sa.Draw)
    assert (drawn.masked().shape, len(drawn.describe())) == (shape, shape[0])
    assert drawn.align(np.zeros(shape[:2])).shape == shape[:2]


def test_a_record_holds_an_own_operations_draw_for_the_examples_that_got_it():
    x = np.ones((40, 2, 2), "f")
    drawn = sa.draw(x, sa.RandPolicy(1, operations=[Louder()], probability=0.5), seed=SEED)
    gains = [sum(o["drawn"] for o in record["operations"]) for record in drawn.describe()]
    np.testing.assert_allclose(drawn.apply(x)[:, 0, 0] - 1, gains, atol=1e-6)
    assert {len(record["operations"]) for record in drawn.describe()} == {0, 1}


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        ("apply", X[:, :50]),
        ("apply", X[:1]),
        ("apply", X[..., :8]),
        ("apply", tf.RaggedTensor.from_tensor(X, [60, 45, 21])),
        ("align", TIMES[:, ::4]),
        ("align", TIMES[0]),
        ("align", tf.RaggedTensor.from_tensor(TIMES, [60, 45, 21])),
    ],
)
def test_other_sizes_are_refused(method, argument):
    with pytest.raises(ValueError, match="must be those of the draw"):
        getattr(sa.draw(X, SMALL, seed=SEED), method)(argument)
