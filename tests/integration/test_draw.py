"""The draw as a value."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from own_operations import Louder
from unit.test_draw import EVERYTHING, LENGTHS, SEED, SMALL, TIMES, X

import specaugment_tf as sa


def test_other_features_get_the_same_draw_with_its_lengths():
    other, strength = noise(3, 60, 16), tf.Variable(1.0)
    drawn = sa.draw(X, SMALL, seed=SEED, strength=strength)
    strength.assign(0)
    expected = sa.spec_augment(other, SMALL, seed=SEED, lengths=LENGTHS)
    np.testing.assert_array_equal(drawn.apply(other), expected)
    np.testing.assert_array_equal(tf.function(drawn.apply)(other), expected)
    np.testing.assert_array_equal(drawn.apply(other), expected)  # The graph left nothing behind.


def test_a_draw_works_in_a_dataset_and_keeps_the_shapes():
    def use(x, labels):
        drawn = sa.draw(x, seed=SEED)
        return drawn.apply(x), drawn.align(labels)

    specs = tf.TensorSpec([None, None, 16]), tf.TensorSpec([None, None], tf.int64)
    dataset = tf.data.Dataset.from_generator(lambda: [(X, TIMES)], output_signature=specs).map(use)
    assert dataset.element_spec == specs
    np.testing.assert_array_equal(next(iter(dataset))[1], use(X, TIMES)[1])


def test_bad_lengths_give_nan_under_xla():
    use = tf.function(lambda x, n: sa.draw(x, seed=SEED, lengths=n).apply(x), jit_compile=True)
    assert np.isnan(use(X, tf.constant([60, 61, 20]))).all(axis=(1, 2)).tolist() == [0, 1, 0]


def test_describing_in_a_graph_is_refused():
    with pytest.raises(ValueError, match="cannot run in a graph"):
        tf.function(lambda x: sa.draw(x, seed=SEED).describe())(X)


def from_records(records, shape):
    """The cells inside the spans that the records state."""
    masked = np.zeros(shape, bool)
    for cells, record in zip(masked, records, strict=True):
        for operation in record["operations"]:
            if "Mask" in operation["name"]:
                valid, drawn = cells[: record["length"]], operation["drawn"]
                for start, end in zip(drawn["start"], drawn["end"], strict=True):
                    (valid if "Time" in operation["name"] else valid.T)[start:end] = True
    return masked


@pytest.mark.parametrize(
    "policy",
    [
        "auto",
        dataclasses.replace(EVERYTHING, fill="noise", probability=0.7),
        [sa.TimeMasking(20, fill="mean"), Louder(), sa.FrequencyMasking(9)],
        sa.RandPolicy(3, 1.0),
    ],
    ids=["auto", "everything", "list", "rand"],
)
@given(lengths=st.lists(st.integers(0, 60), min_size=1, max_size=4), step=st.integers(0, 99))
def test_the_mask_holds_the_spans_of_the_records_whatever_the_fill(policy, lengths, step):
    drawn = sa.draw(np.zeros((len(lengths), 60, 16), "f"), policy, seed=(0, step), lengths=lengths)
    records = json.loads(json.dumps(drawn.describe()))
    assert [record["length"] for record in records] == lengths
    np.testing.assert_array_equal(drawn.masked(), from_records(records, (len(lengths), 60, 16)))
