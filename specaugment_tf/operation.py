"""What an operation is. The built-in ones, in `operations/`, have the same interface."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from specaugment_tf import validation

if TYPE_CHECKING:
    from tensorflow import Tensor

    from specaugment_tf.runtime.types import Nest

INTERFACE = """An operation is written like this:

    @dataclasses.dataclass(frozen=True)
    class Mine(specaugment_tf.Operation):
        def draw(self, seed, lengths, mels, strength): ...  # any nest of [batch, ...] tensors
        def apply(self, features, drawn, lengths): ...  # [batch, time, mel] to the same"""


class Operation(abc.ABC):
    """One augmentation, as a frozen dataclass with `draw` and `apply`.

    Both are traced without AutoGraph, and must treat each example by itself: the batch that they
    get may have more examples and more padding than the caller's. Register the class with
    `keras.saving.register_keras_serializable`, and it is saved with a model.

    Attributes:
        moves_frames: True if it moves frames in time, so that `Draw.align` must follow it.
        jit_compile: False if XLA cannot compile it, as with `tf.numpy_function`.
        reads_padding: False if no valid cell of the result depends on the padding, which then need
            not be set to zero first.
        reads_cells: True if it gathers single cells, which is quicker in a pass of its own.
        stacks: True if it draws `[batch, n]` tensors, of which further columns repeat it, and does
            nothing at strength 0. A `RandPolicy` then applies it once for all its slots.
    """

    moves_frames = False
    jit_compile = True
    reads_padding = True
    reads_cells = False
    stacks = False

    @abc.abstractmethod
    def draw(self, seed: Tensor, lengths: Tensor, mels: int, strength: Tensor) -> Nest:
        """Each example's random parameters, as any nest of `[batch, ...]` tensors.

        Args:
            seed: `[2]`, this operation's own, for `tf.random.stateless_uniform` and its like.
            lengths: `[batch]`, int32, in frames.
            mels: The number of mel channels.
            strength: `[batch]`, from 0 to 1.
        """

    def precompute(self, drawn: Nest, lengths: Tensor, mels: int) -> Nest:
        """What `apply` gets in place of `drawn`, again with a row for each example.

        Work that needs no features is compiled once here, and in `apply` for each size of batch.
        """
        return drawn

    @abc.abstractmethod
    def apply(self, features: Tensor, drawn: Nest, lengths: Tensor) -> Tensor:
        """`[batch, time, mel]` to the same shape and dtype.

        The padding arrives as zeros, and what is written there is dropped. `features` and the
        floats in `drawn` are float32, or both float64.
        """

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments. Override it and `from_config` if JSON cannot hold them."""
        if not dataclasses.is_dataclass(self) and vars(self):
            raise NotImplementedError(f"{type(self).__name__} must be a dataclass to be saved.")
        fields: Sequence[dataclasses.Field[Any]]
        fields = dataclasses.fields(self) if dataclasses.is_dataclass(self) else []
        return {field.name: _stored(getattr(self, field.name)) for field in fields if field.init}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Operation:
        """The inverse of `get_config`."""
        return cls(**{name: _restored(value) for name, value in config.items()})

    def to_dict(self) -> dict[str, Any]:
        """The name that Keras knows the class by, and its configuration."""
        from specaugment_tf.layers.compat import keras

        return {
            "operation": keras.utils.get_registered_name(type(self)),
            "config": self.get_config(),
        }

    @staticmethod
    def from_dict(values: Mapping[str, Any]) -> Operation:
        """The inverse of `to_dict`. It imports nothing that the dict names."""
        from specaugment_tf.layers.compat import keras

        validation.check_nesting_depth("An operation", values)
        found = keras.utils.get_registered_object(name := values["operation"])
        if not (isinstance(found, type) and issubclass(found, Operation)):
            raise ValueError(
                f"The operation {name!r} is unknown. Import its class first, decorated with "
                "keras.saving.register_keras_serializable, or pass it in custom_objects."
            )
        return found.from_config(values.get("config", {}))


def _stored(value: object) -> object:
    if isinstance(value, Operation):
        return value.to_dict()
    return list(map(_stored, value)) if isinstance(value, tuple) else value


def _restored(value: object) -> object:
    if isinstance(value, Mapping) and "operation" in value:
        return Operation.from_dict(value)
    return tuple(map(_restored, value)) if isinstance(value, list) else value
