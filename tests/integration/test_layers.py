"""One harness that every layer goes through, and then what is particular to some."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ON_JAX, assert_all_differ, needs_tensorflow_backend, noise
from layer_cases import AUGMENTING, LAYERS, example_input
from unit.test_layers import every_layer, first_result, trainable_model, waveforms_and_labels

import specaugment_tf as sa
from specaugment_tf.data.utterances import untuned

every_augmenting_layer = pytest.mark.parametrize("name", AUGMENTING)


@every_layer
def test_graph_and_xla_equal_eager(name):
    x, _ = example_input(name)
    for mode in "graph", "xla":
        np.testing.assert_allclose(first_result(name, x, mode), first_result(name, x), atol=2e-3)


@every_augmenting_layer
def test_only_training_augments_and_every_step_differs(name):
    (x, _), layer = example_input(name), LAYERS[name]()
    model = keras.Sequential([keras.Input((None, x.shape[2])), layer])
    for out in layer(x), layer(x, training=False), model(x), model.predict(x, verbose=0):
        np.testing.assert_array_equal(out, x)
    step = functools.partial(model, x, training=True)
    step = step if ON_JAX else tf.function(step, jit_compile=True)  # JAX's is in test_jax.py.
    assert_all_differ([x, step(), step(), layer(x, training=True), layer(x, training=True)])


@every_augmenting_layer
def test_a_layer_mapped_without_training_points_to_the_mapper(name):
    (x, _), layer = example_input(name), LAYERS[name]()
    dataset = tf.data.Dataset.from_tensors(x)
    for function in layer, lambda x: tf.function(lambda x: layer(x))(x):
        with pytest.raises(ValueError, match="mapper"):
            dataset.map(function)
    np.testing.assert_array_equal(next(iter(dataset.map(lambda x: layer(x, training=False)))), x)


@needs_tensorflow_backend
def test_layers_never_repeat_in_parallel_maps():
    layer = sa.TimeWarp(5, warp_method="linear", seed=1)
    dataset = tf.data.Dataset.from_tensors(noise(2, 40, 4)).repeat(500)
    assert_all_differ(dataset.map(lambda x: layer(x, training=True), num_parallel_calls=8))


@needs_tensorflow_backend
def test_training_may_be_a_tensor():
    x, layer = noise(2, 200, 80), sa.SpecAugment()
    run = tf.function(lambda training: layer(x, training=training))
    np.testing.assert_array_equal(run(tf.constant(False)), x)
    assert np.any(run(tf.constant(True)) != x)


@pytest.mark.parametrize(
    ("precision", "jit", "names"),
    [
        ("float32", False, ["SpecAugment", "FrequencyMasking", "TimeMasking"]),
        ("float32", True, list(AUGMENTING)),
        ("mixed_float16", True, ["SpecAugment"]),
        ("mixed_bfloat16", False, ["RandSpecAugment", "TimeWarp", "FrequencyWarp", "BandGain"]),
    ],
    indirect=["precision"],
)
def test_fit_trains_a_layer_below_the_warp(precision, jit, names):
    keras.utils.set_random_seed(0)
    layers = [AUGMENTING[name]() for name in names]
    model, (x, y) = trainable_model(*layers), waveforms_and_labels()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, jit_compile=jit)
    weights = model.get_layer("learned").get_weights()[0]
    size = 5 if ON_JAX or jit else 4  # A last, shorter batch would compile the whole step again.
    # Closing an iterator waits for tf.data's autotuner, which would take most of each epoch.
    examples = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(len(x))
    batches = untuned(examples.batch(size, drop_remainder=len(x) % size == 0))
    losses = model.fit(batches, epochs=30, verbose=0, shuffle=False).history["loss"]
    assert np.mean(losses[-10:]) < np.mean(losses[:10])
    assert np.isfinite(model.evaluate(x, y, verbose=0))
    assert np.abs(model.get_layer("learned").get_weights()[0] - weights).mean() > 0.01
    draws = {layer.seed_state.numpy().flat[0] // 256 for layer in layers}
    assert draws == {30 * -(-10 // size)}  # One draw a step.


@pytest.mark.parametrize("jit", [False, True])
def test_warm_up_changes_the_strength_without_retracing(jit):
    layer, traces = sa.TimeMasking(50, seed=1), []

    def masked_frames(_, out):
        traces.append(1)
        return (1 - out[..., 0]) @ np.ones((100, 1), np.float32)

    model = keras.Sequential([keras.Input((None, 2)), keras.Sequential([layer]), Untouched()])
    model.compile("sgd", masked_frames, jit_compile=jit)
    x, extra = np.ones((2000, 100, 2), np.float32), tf.Variable(1.0)
    fit = {"batch_size": 2000, "verbose": 0, "callbacks": [sa.WarmUp(4, [extra])]}
    losses = model.fit(x, x, epochs=1, **fit).history["loss"]
    traced = len(traces)
    losses += model.fit(x, x, epochs=5, **fit).history["loss"]
    np.testing.assert_allclose(losses, [0, 6, 12.5, 18.5, 25, 25], rtol=0.06)
    assert float(extra) == 1
    assert len(traces) == traced or (ON_JAX and not jit)  # There, nothing is traced at all.


class Untouched(keras.layers.Layer):
    """Gives the optimizer a weight, and passes its input on."""

    def build(self, _):
        self.unused = self.add_weight(name="unused", shape=(), initializer="zeros")

    def call(self, x):
        return x + 0 * self.unused


@pytest.mark.parametrize("precision", ["mixed_float16"], indirect=True)
def test_warm_up_follows_an_optimizer_that_scales_the_loss(precision):
    layer, (x, y) = sa.TimeMasking(5), waveforms_and_labels()
    model = trainable_model(layer)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(x, y, batch_size=1, epochs=2, verbose=0, callbacks=[sa.WarmUp(4)])
    assert layer.strength.numpy() == 1
