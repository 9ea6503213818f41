"""Augmentation inside `tf.data`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.augment.draws import spec_augment
from specaugment_tf.augment.policies import operations
from specaugment_tf.data import elements, workers
from specaugment_tf.data.elements import Path
from specaugment_tf.inputs.layouts import DATA_FORMATS
from specaugment_tf.policy import PolicyLike, as_policy, brought
from specaugment_tf.runtime import graph, seeds
from specaugment_tf.runtime.types import Nest, TensorLike


def _setting(name: str, given: Any, policy: PolicyLike, default: Any = None) -> Nest:
    """What was given, or else what a layer that stands for the policy brings."""
    return brought(policy, name, default) if given is None else given


def _augmenter(
    policy: PolicyLike,
    features: Path | None,
    lengths: Path | None,
    strength: TensorLike,
    data_format: str | None,
) -> Callable[[Nest, tf.Tensor], Nest]:
    """A function from an element and a seed to the augmented element."""
    operations(as_policy(policy))  # Fails now if one of them needs a missing library.
    validation.choice("data_format", data_format, DATA_FORMATS)
    strength = _setting("strength", strength, policy, 1.0)

    @graph.no_autograph
    def augment(element: Nest, seed: tf.Tensor) -> Nest:
        # On JAX, a Keras variable would be read only once, as a constant.
        foreign = hasattr(strength, "assign") and not tf.is_tensor(strength)
        now = tf.numpy_function(strength.numpy, [], strength.dtype, False) if foreign else strength
        result = spec_augment(
            elements.find(element, features, "features"),
            policy,
            seed=seed,
            lengths=None if lengths is None else elements.find(element, lengths, "lengths"),
            strength=tf.ensure_shape(now, []) if foreign else now,
            data_format=data_format,
        )
        return elements.replace(element, features, result)

    return augment


@graph.no_autograph
def mapper(
    policy: PolicyLike = "auto",
    features: Path | None = None,
    lengths: Path | None = None,
    *,
    seed: int | None = None,
    strength: TensorLike | None = None,
    data_format: str | None = None,
    worker_index: int | None = None,
) -> Callable[..., Nest]:
    """A function for `Dataset.map` that augments each element, before or after batching.

    It never repeats a draw, and reproduces when it is called in sequence. To reproduce under
    parallel calls, or to save the iterator, use `augment_dataset`.

    Args:
        policy: As in `spec_augment`. A layer's seed, strength and data format are the defaults.
        features: Where the features are: a dict key, a tuple index or a sequence of those. The
            default is the element itself, or the first item of a tuple.
        lengths: Where the numbers of frames are. The default finds them from the padding.
        seed: Without one, the draws follow `tf.random.set_seed`.
        strength: From 0 to 1: a number, or a `tf.Variable` that changes during training.
        data_format: "mel_first" for `[batch, mel, time]`.
        worker_index: Keeps workers that share a seed apart. The default comes from `TF_CONFIG`.

    Example:
        >>> ds = tf.data.Dataset.from_tensors((tf.ones([4, 300, 80]), "label"))
        >>> ds.map(mapper()).element_spec == ds.element_spec
        True
    """
    augment = _augmenter(policy, features, lengths, strength, data_format)
    seed = _setting("seed", seed, policy)
    stream = seeds.host_stream(seeds.derive_key(seed, "mapper", workers.own_index(worker_index)))

    @graph.no_autograph
    def augment_element(*element: Nest) -> Nest:
        return augment(element[0] if len(element) == 1 else element, seeds.advance(stream.handle))

    return augment_element


@graph.no_autograph
def augment_dataset(
    dataset: tf.data.Dataset,
    policy: PolicyLike = "auto",
    features: Path | None = None,
    lengths: Path | None = None,
    *,
    seed: int | None = None,
    strength: TensorLike | None = None,
    data_format: str | None = None,
    worker_index: int | None = None,
    initial_epoch: int = 0,
    num_parallel_calls: int | None = tf.data.AUTOTUNE,
) -> tf.data.Dataset:
    """`dataset`, augmented: reproducible under any parallelism, and fresh on every iteration.

    Apply it after `repeat()` for a saved iterator to resume exactly, and after
    `tf.data.experimental.service.distribute`, whose workers would repeat each other's draws.

    Args:
        policy, features, lengths, seed, strength, data_format, worker_index: As in `mapper`.
        initial_epoch: Start with the draws that this pass over the dataset would have had.
        num_parallel_calls: As in `Dataset.map`. It does not change the result.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise ValueError(f"dataset must be a tf.data.Dataset, got {type(dataset).__name__}.")
    if graph.in_dataset():
        raise ValueError(
            "augment_dataset inside interleave or flat_map would give every inner dataset the same "
            "draws. Apply it to their result, or use mapper inside them."
        )
    augment = _augmenter(policy, features, lengths, strength, data_format)
    key = seeds.derive_key(
        _setting("seed", seed, policy), "dataset", workers.own_index(worker_index)
    )
    randoms = seeds.random_dataset(key, initial_epoch)

    @graph.no_autograph
    def augment_pair(element: Nest, pair: tf.Tensor) -> Nest:
        return augment(element, tf.bitwise.bitwise_xor(pair, tf.constant([key, 0], tf.int64)))

    # Its numbers have only 32 bits, so two make a seed.
    paired = tf.data.Dataset.zip((dataset, randoms.batch(2, drop_remainder=True)))
    return paired.map(augment_pair, num_parallel_calls=num_parallel_calls)
