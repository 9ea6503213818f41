"""The private behaviours of TensorFlow and Keras that `runtime/` and `layers/compat.py` rely on.

If one of these fails after an upgrade, mend the function that it calls.
"""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, needs_current, noise

import specaugment_tf as sa
from specaugment_tf.layers import compat
from specaugment_tf.runtime import compiling, graph, seeds

pytestmark = pytest.mark.compiled


def test_nothing_private_is_used_elsewhere():
    private = (
        r"(?<!self)(?<!super\(\))\._(?!_|replace\b|asdict\b|droppable\b)\w+[(\s]|__internal__|v1\b"
    )
    private += r"|(tensorflow\.(python|compiler)|keras\.src)\b|jit_compile=True"
    users = {
        path.relative_to(ROOT / "specaugment_tf").as_posix()
        for path in (ROOT / "specaugment_tf").rglob("*.py")
        if re.search(private, path.read_text())
    }
    assert users == {
        "runtime/bounds.py",
        "runtime/compiling.py",
        "runtime/graph.py",
        "layers/compat.py",
    }


@pytest.mark.parametrize("compiled", [False, True])
def test_a_callers_xla_is_seen_through_functions_and_control_flow(compiled):
    def probe():
        return tf.constant(graph.in_xla())

    @tf.function(jit_compile=compiled, autograph=False)
    def probes(yes):
        return probe(), tf.function(probe)(), tf.cond(yes, probe, lambda: ~probe())

    assert [bool(x) for x in probes(tf.constant(True))] == [compiled] * 3
    assert not graph.in_xla()


def test_a_datasets_function_is_known_by_its_graphs_name():
    def probe(*_):
        return tf.function(lambda: tf.constant(graph.in_dataset()))()

    def as_dataset(_):
        return tf.data.Dataset.from_tensors(probe())

    one = tf.data.Dataset.range(1)
    for dataset in one.map(probe), one.flat_map(as_dataset), one.interleave(as_dataset):
        assert list(dataset.as_numpy_iterator()) == [True]
    assert not probe()


def test_an_eager_call_passes_its_arguments_captures_and_gradients():
    weight, x = tf.Variable(3.0), tf.constant([1.0, 2.0])

    def scaled(x):
        return {"scaled": x * weight, "name": "kept"}

    with tf.GradientTape() as tape:
        tape.watch(x)
        result = graph.call_traced(scaled, (), (x, (0,)))
    assert (result["scaled"].numpy().tolist(), result["name"]) == ([3, 6], "kept")
    assert [g.numpy().tolist() for g in tape.gradient(result["scaled"], [x, weight])] == [[3, 3], 3]


@pytest.mark.parametrize(
    "call", [lambda f: f(), lambda f: tf.function(f)()], ids=["eager", "graph"]
)
def test_a_tape_is_noticed_only_after_what_it_follows(call):
    weight, x, seen = tf.Variable(3.0), tf.constant([1.0, 2.0]), []

    def probe():
        with tf.GradientTape():
            seen.extend([graph.watched(x + 1), graph.watched(x * weight)])
        seen.append(graph.watched(x * weight))

    call(probe)
    assert seen == [False, True, False]


def test_a_dataset_names_its_sources():
    one, other = tf.data.Dataset.range(1), tf.data.Dataset.range(2)
    assert graph.upstream(one.map(abs)) == [one]
    assert graph.upstream(tf.data.Dataset.zip((one, other))) == [one, other]


def test_the_barrier_reaches_xla_and_passes_values_and_gradients():
    @tf.function(jit_compile=True)
    def square(x):
        y = compiling.stored(x * x)
        return y, tf.gradients(y, x)[0]

    assert "opt-barrier" in square.experimental_get_compiler_ir(tf.constant(3.0))("hlo")
    assert [float(x) for x in square(tf.constant(3.0))] == [9, 6]


def test_a_stream_moves_alike_as_a_variable_and_as_a_tensor():
    variable, pure = tf.Variable([512, 0, 7], dtype=tf.int64), []
    seed = seeds.next_seed(variable.read_value(), pure.append)
    np.testing.assert_array_equal([seeds.next_seed(variable, None), seed], [[7, 512]] * 2)
    np.testing.assert_array_equal(variable, pure[0])


@needs_current
def test_a_stateless_call_takes_the_state_and_hands_the_next_back():
    layer, x = sa.SpecAugment(seed=1), tf.constant(noise(4, 50, 8))
    layer(x)
    before = state = [weight.numpy() for weight in layer.weights]
    outs = []
    for _ in range(2):
        out, state = layer.stateless_call([], state, x, training=True)
        outs.append(out)
    np.testing.assert_array_equal(layer.seed_state, before[0])
    np.testing.assert_array_equal(outs, [layer(x, training=True) for _ in range(2)])
    np.testing.assert_array_equal(layer.seed_state, state[0])


def test_keras_reads_the_mask_that_we_set():
    x = tf.constant([[[1.0], [9.0]]])
    compat.with_mask(x, tf.constant([[True, False]]))
    assert keras.layers.GlobalAveragePooling1D()(x).numpy().item() == 1


def test_layers_are_found_inside_other_layers():
    inner = keras.layers.Dense(1)
    model = keras.Sequential([keras.Sequential([keras.layers.TimeDistributed(inner)])])
    assert inner in compat.all_layers(model)
