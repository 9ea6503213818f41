"""The base of the augmenting layers: a policy, a seed stream and a strength."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.augment.draws import spec_augment
from specaugment_tf.augment.plan import plan_policy
from specaugment_tf.augment.policies import operations
from specaugment_tf.layers import on_jax
from specaugment_tf.layers.base import FeatureLayer, as_tensor
from specaugment_tf.layers.compat import ON_JAX, value_of
from specaugment_tf.policy import AnyPolicy
from specaugment_tf.runtime import graph, seeds
from specaugment_tf.runtime.types import DenseOrRagged, Flag, Lengths


class AugmentingLayer(FeatureLayer):
    """Applies `policy` while training, and passes its input on otherwise.

    Args:
        seed: Makes the sequence of draws reproducible. Without one it follows the global seed.
        strength: From 0 to 1, the first value of the weight `strength`, which scales distances,
            widths and gains. Assign to it, or use `WarmUp`; nothing is traced again.
        data_format: "mel_first" for `[batch, mel, time]`.
    """

    policy_fields: tuple[str, ...] = ()
    """The constructor's arguments that are fields of `policy`."""
    read_only_attributes = ("data_format", "policy", "seed")

    def __init__(
        self,
        policy: AnyPolicy,
        seed: int | None,
        strength: float,
        data_format: str | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data_format=data_format, **kwargs)
        self.supports_jit = all(operation.jit_compile for operation in operations(policy))
        self.policy, self.seed = policy, seeds.check_seed(seed)
        self.first_strength = validation.ratio("strength", strength)
        # Layers that are given one seed must not draw alike.
        key = seeds.derive_key(seed, type(self).__name__)
        stream = np.array([0, 0, key], np.int64)
        self.seed_state = self._add_state(
            "seed_state", on_jax.as_words(stream) if ON_JAX else stream
        )
        self.strength = self._add_state("strength", np.array(self.first_strength, np.float32))

    def __setattr__(self, name: str, value: object) -> None:
        """Assign to the weight for `layer.strength = value`, and never replace a weight."""
        if name not in ("strength", "seed_state") or vars(self).get(name, value) is value:
            super().__setattr__(name, value)
        elif name == "strength":
            self.strength.assign(validation.ratio("strength", value))
        else:
            raise AttributeError("seed_state is a weight: use layer.seed_state.assign(value).")

    def _add_state(self, name: str, value: np.ndarray) -> tf.Variable:
        return self.add_weight(
            name=name,
            shape=value.shape,
            dtype=value.dtype.name,
            initializer=lambda shape, dtype: as_tensor(value),
            trainable=False,
        )

    def state(self) -> tuple[tf.Variable, ...]:
        return self.seed_state, self.strength

    def check_mels(self, mels: int) -> None:
        plan_policy(self.policy, mels)

    def compute(
        self,
        training: Flag,
        inputs: DenseOrRagged,
        lengths: Lengths,
        mask: tf.Tensor | None,
        *state: tf.Variable,
    ) -> DenseOrRagged:
        seed_state, strength = state
        if ON_JAX and training and graph.in_dataset():
            raise ValueError(
                "On JAX, tf.data cannot move a layer's seed on. "
                "Use ds.map(specaugment_tf.mapper(layer))."
            )
        if training is None and graph.in_dataset():
            raise ValueError(
                f"{type(self).__name__} augments only when training=True, so mapped over a dataset "
                "it would do nothing. Use ds.map(specaugment_tf.mapper(policy)), or pass training."
            )

        def augment(x: DenseOrRagged, lengths: Lengths) -> DenseOrRagged:
            return spec_augment(
                x,
                self.policy,
                seed=seeds.next_seed(value_of(seed_state), seed_state.assign),
                lengths=lengths,
                strength=tf.identity(value_of(strength)),
                data_format=self.get_input_format(),
            )

        def augment_if_training(x: DenseOrRagged, lengths: Lengths) -> DenseOrRagged:
            return tf.cond(tf.cast(training, tf.bool), lambda: augment(x, lengths), lambda: x)

        if tf.is_symbolic_tensor(training):
            return self.with_lengths(augment_if_training, inputs, lengths, mask)
        return self.with_lengths(augment if training else None, inputs, lengths, mask)

    def save_own_variables(self, store: Any) -> None:
        own: dict[str, tf.Variable] = {}
        super().save_own_variables(own)
        for key, weight in own.items():
            store[key] = on_jax.from_words(weight) if weight.dtype == "uint32" else weight

    def load_own_variables(self, store: Any) -> None:
        # Weights that were saved before this layer was added hold nothing for it, as for Dropout.
        if len(store.keys()) and ON_JAX:
            store = {key: store[key] for key in store.keys()}  # noqa: SIM118
            store = {k: on_jax.as_words(v) if v.dtype == "int64" else v for k, v in store.items()}
        if len(store.keys()):
            super().load_own_variables(store)

    def policy_arguments(self) -> dict[str, Any]:
        """The constructor's arguments that make up `policy`."""
        fields = self.policy.to_dict()
        return {name: fields[name] for name in self.policy_fields if name in fields}

    def get_config(self) -> dict[str, Any]:
        own = {"seed": self.seed, "strength": self.first_strength}
        return {**super().get_config(), **self.policy_arguments(), **own}
