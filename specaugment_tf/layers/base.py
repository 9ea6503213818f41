"""What the layers share: `lengths`, Keras masks and `data_format`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.inputs import features, layouts
from specaugment_tf.inputs.lengths import Known
from specaugment_tf.layers import masks, on_jax
from specaugment_tf.layers.compat import (
    ON_JAX,
    CompatLayer,
    find_sources,
    is_placeholder,
    keras,
    mask_of,
    note_of,
    with_mask,
    with_note,
)
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import DenseOrRagged, Flag, Lengths, Shape

as_tensor = keras.ops.convert_to_tensor if ON_JAX else tf.convert_to_tensor


class SpeechLayer(CompatLayer):
    """A layer that is called as `layer(x, lengths=None, training=None)`."""

    read_only_attributes: tuple[str, ...] = ("data_format",)
    """Settings that traced and compiled steps hold as constants."""

    def __init__(self, *, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = validation.choice("data_format", data_format, layouts.DATA_FORMATS)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.read_only_attributes and vars(self).get(name, value) != value:
            raise AttributeError(
                f"{type(self).__name__}.{name} is read-only, because compiled steps would keep "
                f"the old value. Create a new layer with the new {name}."
            )
        super().__setattr__(name, value)

    def __call__(
        self, inputs: DenseOrRagged, lengths: Lengths = None, training: Flag = None, **kwargs: Any
    ) -> DenseOrRagged:
        if ON_JAX and tf.is_symbolic_tensor(inputs):  # In tf.data, Keras would refuse it.
            return self.compute(training, inputs, lengths, mask_of(inputs), *self.state())
        # Keras would take a list of numbers for a list of inputs.
        if isinstance(inputs, list | tuple | np.ndarray):
            inputs = as_tensor(inputs)
        if isinstance(lengths, list | tuple | int | np.ndarray | np.integer):
            lengths = as_tensor(lengths)
        given = {"lengths": lengths, "training": training}
        outputs = super().__call__(
            inputs, **{k: v for k, v in given.items() if v is not None}, **kwargs
        )
        if self.data_format == "mel_first" and outputs is not inputs:
            with_note(outputs, layouts.MEL_FIRST_ATTRIBUTE, True)
        return outputs

    @graph.no_autograph
    def call(
        self,
        inputs: DenseOrRagged,
        lengths: Lengths = None,
        training: Flag = None,
        mask: tf.Tensor | None = None,
    ) -> DenseOrRagged:
        arguments = training, inputs, lengths, mask, *self.state()
        return on_jax.call_layer(self.compute, *arguments) if ON_JAX else self.compute(*arguments)

    def compute(
        self,
        training: Flag,
        inputs: DenseOrRagged,
        lengths: Lengths,
        mask: tf.Tensor | None,
        *state: tf.Variable,
    ) -> DenseOrRagged:
        """`call` on TensorFlow's tensors, whatever the backend. It uses no weights but `state`."""
        raise NotImplementedError

    def state(self) -> tuple[tf.Variable, ...]:
        """The weights that `compute` needs."""
        return ()

    def build(self, input_shape: Shape) -> None:
        self.compute_output_shape(input_shape)  # Refuses a bad shape when the model is defined.
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "data_format": self.data_format}


class FeatureLayer(SpeechLayer):
    """A layer from features to features of the same shape and dtype.

    Args:
        check_layout: Whether to reject features that look like another layout than `data_format`.
    """

    def __init__(self, *, check_layout: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.check_layout = validation.choice("check_layout", check_layout, (True, False))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "check_layout": self.check_layout}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> FeatureLayer:
        layer: FeatureLayer = super().from_config(config)
        # A model that was stored before these checks existed must still load, and keep its axes.
        layer.check_layout = config.get("check_layout", False)
        return layer

    def get_input_format(self) -> str | None:
        """Return the `data_format` argument for this layer's functions."""
        if self.check_layout:
            data_format: str | None = self.data_format
            return data_format
        return layouts.TrustedFormat(self.data_format or "time_first")

    def __call__(
        self, inputs: DenseOrRagged, lengths: Lengths = None, training: Flag = None, **kwargs: Any
    ) -> DenseOrRagged:
        if any(note_of(x, layouts.MEL_FIRST_ATTRIBUTE) for x in find_sources(inputs)):
            layouts.require_data_format(self.get_input_format())
        outputs = super().__call__(inputs, lengths, training, **kwargs)
        if lengths is not None and is_placeholder(outputs):
            with_mask(outputs, None)  # Keras 3 would wire in the input's mask, not the new one.
        return outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        shape = tf.TensorShape(input_shape)
        # A ragged axis is unknown too, so a shape with unknown mels is left to `call`.
        if (
            shape.rank in (3, 4)
            and None not in shape[1 if self.data_format == "mel_first" else 2 :]
        ):
            self.check_mels(shape[layouts.find_axes(shape, self.get_input_format())[1]])
        return input_shape

    def check_mels(self, mels: int) -> None:
        """Refuses a number of mel channels that the layer's settings do not fit."""

    def with_lengths(
        self,
        function: Callable[[DenseOrRagged, Lengths], DenseOrRagged] | None,
        inputs: DenseOrRagged,
        lengths: Lengths,
        mask: tf.Tensor | None,
    ) -> DenseOrRagged:
        """`function(inputs, lengths)`, or for None the inputs. `lengths` go on as a Keras mask."""
        if isinstance(inputs, tf.RaggedTensor) or (lengths is None and mask is None):
            return function(inputs, lengths) if function else inputs
        if lengths is None and not function:
            return inputs
        checked = features.Features(inputs, lengths, self.get_input_format())
        axis, batched = checked.time_axis, checked.batched
        if function and lengths is None:
            span = masks.read(inputs, mask, batched, axis)
            return span.back(function(span.to_front(inputs, axis), span.lengths), axis)
        found = checked.find_lengths()
        outputs = function(inputs, Known(found)) if function else tf.identity(inputs)
        return masks.attach(checked.checks.guard(outputs), found if batched else found[0], axis)
