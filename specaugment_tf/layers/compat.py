"""All that differs between Keras 2 and Keras 3, and all that is private to Keras."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

keras = tf.keras
KERAS_3 = hasattr(keras, "ops")
ON_JAX = keras.backend.backend() == "jax"
register = keras.utils.register_keras_serializable(package="specaugment_tf")


def value_of(weight: tf.keras.Variable) -> tf.Variable | tf.Tensor:
    """The `tf.Variable` behind a layer's weight or, in `stateless_call`, its tensor."""
    if not KERAS_3:
        return weight
    from keras.src.backend.common.stateless_scope import in_stateless_scope

    # The scope holds a variable that the caller passed in, which must not be updated.
    return tf.convert_to_tensor(weight.value) if in_stateless_scope() else weight.value


def all_layers(model: tf.keras.Model) -> list[tf.keras.layers.Layer]:
    """The layers at any depth. Keras 3's public `layers` stops at one that is not a model."""
    return list(model._flatten_layers() if KERAS_3 else model.submodules)


def optimizer_step(optimizer: tf.keras.optimizers.Optimizer) -> int:
    """How many steps it has taken. Keras 3.3's loss scaling does not count them itself."""
    return int(getattr(optimizer, "inner_optimizer", optimizer).iterations.numpy())


def is_placeholder(x: object) -> bool:
    """Whether `x` is Keras 3's stand-in for a tensor, while a Functional model is defined."""
    return KERAS_3 and isinstance(x, keras.KerasTensor)


def find_sources(x: tf.Tensor) -> Iterator[tf.Tensor]:
    """Yield `x` and, in a Functional model, its predecessors of the same shape, nearest first."""
    yield x
    while hasattr(x, "_keras_history"):
        layer, node_index, _ = x._keras_history
        inputs = tf.nest.flatten(layer._inbound_nodes[node_index].input_tensors)
        if not inputs or inputs[0] is x or tuple(inputs[0].shape) != tuple(x.shape):
            return
        x = inputs[0]
        yield x


def with_note(x: tf.Tensor, name: str, value: object) -> None:
    """Sets an attribute of a tensor. JAX's take none, so Keras keeps theirs in a table."""
    if ON_JAX:
        from keras.src.backend.common.tensor_attributes import set_tensor_attr

        set_tensor_attr(x, name, value)
    else:
        setattr(x, name, value)


def note_of(x: tf.Tensor | None, name: str) -> Any:
    """What `with_note` set, or None."""
    if ON_JAX:
        from keras.src.backend.common.tensor_attributes import get_tensor_attr

        return get_tensor_attr(x, name)
    return getattr(x, name, None)


def with_mask(x: tf.Tensor, mask: tf.Tensor | None) -> None:
    """Sets the Keras mask of `x`. `compute_mask` cannot make it, as it never sees `lengths`."""
    with_note(x, "_keras_mask", mask)


def mask_of(x: tf.Tensor) -> tf.Tensor | None:
    """The Keras mask of `x`."""
    return note_of(x, "_keras_mask")


class CompatLayer(tf.keras.layers.Layer):
    """A layer that takes its inputs as they are: no autocast, and ragged tensors too."""

    def __init__(self, **kwargs: Any) -> None:
        if keras.backend.backend() not in ("tensorflow", "jax"):
            raise RuntimeError(
                f"{type(self).__name__} needs Keras's TensorFlow or JAX backend, got "
                f"{keras.backend.backend()!r}. On other backends, feed the model from tf.data "
                "with specaugment_tf.mapper, log_mel and normalize."
            )
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_masking = True

    def rematerialized_call(
        self, layer_call: Callable[..., tf.Tensor], *args: object, **kwargs: object
    ) -> Callable[..., tf.Tensor]:
        """Opt out of `keras.RematScope`, which would drop the mask and sample a second time."""
        return layer_call

    def output_dtype(self, input_dtype: str) -> str:
        """The output's dtype."""
        return input_dtype

    def compute_output_spec(self, inputs: tf.Tensor, *args: object, **kwargs: object) -> tf.Tensor:
        # Keras 3 alone calls this. Its default takes the dtype from the mixed-precision policy.
        shape, dtype = self.compute_output_shape(inputs.shape), self.output_dtype(inputs.dtype)
        ragged = {"ragged": True} if getattr(inputs, "ragged", False) else {}  # Keras 3.3 has none.
        return keras.KerasTensor(shape, dtype, **ragged)
