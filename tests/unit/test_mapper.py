import numpy as np
import pytest
import tensorflow as tf
from helpers import noise, padded

import specaugment_tf as sa

pytestmark = pytest.mark.compiled

X = noise(2, 60, 16)
POLICY = sa.Policy(5, 4, 2, 6, 2)

both_ways = pytest.mark.parametrize(
    "augmented",
    [lambda ds, *a, **k: ds.map(sa.mapper(*a, **k)), sa.augment_dataset],
    ids=["mapper", "augment_dataset"],
)


def copies(count):
    return tf.data.Dataset.from_tensors(X).repeat(count)


def arrays(dataset):
    return [x.numpy() for x in dataset]


@both_ways
def test_a_missing_key_lists_the_keys(augmented):
    dataset = tf.data.Dataset.from_tensors({"mel": X, "n": [60, 60]})
    for options in {}, {"features": "audio"}, {"features": "mel", "lengths": "len"}:
        with pytest.raises(ValueError, match="keys 'mel', 'n'"):
            augmented(dataset, POLICY, **options)


@both_ways
def test_lengths_protect_non_zero_padding(augmented):
    x = padded([noise(60, 16), noise(25, 16)], 999)
    dataset = tf.data.Dataset.from_tensors((x, [60, 25])).repeat(20)
    for out, _ in augmented(dataset, POLICY, lengths=1):
        np.testing.assert_array_equal(out == 999, x == 999)


def test_initial_epoch_gives_that_epochs_draws():
    dataset = sa.augment_dataset(copies(3), POLICY, seed=7)
    epochs = [arrays(dataset) for _ in range(4)]
    resumed = sa.augment_dataset(copies(3), POLICY, seed=7, initial_epoch=2)
    np.testing.assert_array_equal([arrays(resumed), arrays(resumed)], epochs[2:])


def test_a_subclass_with_its_own_call_is_not_taken_for_its_settings():
    class Louder(sa.TimeMasking):
        def call(self, inputs, training=None):
            return super().call(inputs, training=training) + 1

    class Doubled(sa.LogMelSpectrogram):
        def call(self, inputs):
            return super().call(inputs) * 2

    class Renamed(sa.TimeMasking):
        pass

    for use in sa.mapper, sa.SpecAugment, lambda layer: sa.augment_dataset(copies(1), layer):
        with pytest.raises(ValueError, match="Louder has a call of its own"):
            use(Louder())
    with pytest.raises(ValueError, match="Doubled has a call of its own"):
        sa.log_mel(noise(999), Doubled())
    assert sa.SpecAugment(Renamed(7)).policy.time_mask_width == 7
