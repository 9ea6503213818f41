"""Saving, restoring, exporting and lowering."""

import itertools
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import needs_current, noise, padded, run_python
from layer_cases import AUGMENTING, LAYERS, example_input

import specaugment_tf as sa

WAVES = padded([noise(40_000) * 0.1, noise(9000, seed=1) * 0.1])


def model_of_every_layer():
    waves, lengths = keras.Input((None,)), keras.Input((), dtype="int32")
    front_end = LAYERS["LogMelSpectrogram"]()
    x = LAYERS["UtteranceNormalization"]()(front_end(waves, lengths))
    x = LAYERS["GlobalNormalization"]()(x)
    for make in AUGMENTING.values():
        x = make()(x)
    outputs = [x, LAYERS["STFT"]()(waves), front_end.output_lengths(lengths)]
    return keras.Model([waves, lengths], outputs)


def speech_model(unit_variance=False, **options):
    layers = sa.LogMelSpectrogram(**options), sa.UtteranceNormalization(unit_variance)
    return keras.Sequential([keras.Input((None,)), *layers, sa.SpecAugment("LD")])


def test_keras_files_and_exports_load_in_a_new_process(tmp_path):
    model, inputs = model_of_every_layer(), list(example_input("STFT"))
    model(inputs, training=True)
    next(layer for layer in model.layers if isinstance(layer, sa.BandGain)).strength.assign(0.25)
    model.save(tmp_path / "model.keras")
    exported = speech_model()
    exported.export(str(tmp_path / "export"))
    np.savez(tmp_path / "in.npz", *inputs, WAVES)
    run_python(
        "-c",
        """
import keras, numpy as np, tensorflow as tf
*inputs, waves = np.load("in.npz").values()
served = tf.saved_model.load("export")  # This needs TensorFlow alone.
compiled = tf.function(lambda x: served.serve(x), jit_compile=True)
results = [served.serve(waves), compiled(waves)]
import specaugment_tf
np.savez("out.npz", *results, *keras.models.load_model("model.keras")(inputs, training=True))
""",
        cwd=tmp_path,
    )
    plain = sa.normalize(sa.log_mel(WAVES))
    expected = [plain, plain, *model(inputs, training=True)]
    for out, wanted in zip(np.load(tmp_path / "out.npz").values(), expected, strict=True):
        np.testing.assert_allclose(out, wanted, atol=1e-3)
    graph = (tmp_path / "export" / "saved_model.pb").read_bytes()
    assert b"RFFT" in graph
    assert b"RngReadAndSkip" not in graph


@pytest.mark.parametrize("kind", ["weights", "checkpoint"])
def test_a_restored_layer_carries_on_with_its_draws(tmp_path, kind):
    model, other = speech_model(), speech_model()
    model(WAVES, training=True)
    if kind == "weights":
        model.save_weights(tmp_path / "model.weights.h5")
        other.load_weights(tmp_path / "model.weights.h5")
    else:
        path = tf.train.Checkpoint(model=model).save(str(tmp_path / "checkpoint"))
        tf.train.Checkpoint(model=other).restore(path)
    np.testing.assert_array_equal(other(WAVES, training=True), model(WAVES, training=True))


def test_weights_load_after_augmentation_is_added_or_taken_out(tmp_path):
    def model(*middle):
        return keras.Sequential([keras.Input((None, 16)), *middle, keras.layers.Dense(2)])

    x, path = noise(2, 60, 16), tmp_path / "model.weights.h5"
    models = model(), model(*(make() for make in AUGMENTING.values())), model()
    for saved, loaded in itertools.pairwise(models):
        saved.save_weights(path)
        loaded.load_weights(path)
        np.testing.assert_array_equal(loaded(x), models[0](x))
    assert np.any(models[1](x, training=True) != models[0](x))


def run_tflite(content, x):
    interpreter = tf.lite.Interpreter(model_content=content)
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter")
@pytest.mark.parametrize("weights", ["float32", "int8", "float16"])
def test_the_default_front_end_runs_exactly_in_tflite_with_built_in_ops(weights):
    model = speech_model(unit_variance=weights == "float16")
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    converter.optimizations = [] if weights == "float32" else [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16] if weights == "float16" else []
    content, speech = converter.convert(), sa.read_audio(sa.example_audio()).numpy()[None]
    for waves in WAVES, speech, noise(2, 200_001) * 0.1:
        np.testing.assert_allclose(run_tflite(content, waves), model(waves), atol=2e-3)
    assert np.isnan(run_tflite(content, speech * 32768)).all()


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter")
def test_tflite_does_not_round_global_statistics():
    statistics = sa.Statistics(noise(2048), 1 + noise(2048) ** 2)  # enough values to be quantised
    model = keras.Sequential([keras.Input((None, 2048)), sa.GlobalNormalization(statistics)])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16]
    features = padded([noise(9, 2048), noise(4, 2048)])
    np.testing.assert_allclose(run_tflite(converter.convert(), features), model(features), 1e-5)


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter")
def test_a_frozen_function_converts_too():
    function = tf.function(sa.log_mel).get_concrete_function(tf.TensorSpec([None, None]))
    content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    np.testing.assert_allclose(run_tflite(content, WAVES), sa.log_mel(WAVES), atol=2e-3)


def test_tflite_refuses_an_fft_that_it_could_not_run():
    with pytest.raises(Exception, match=r"'tf.FFT' op is neither"):
        tf.lite.TFLiteConverter.from_keras_model(speech_model(fft_length=400)).convert()


def test_a_whole_training_step_lowers_to_portable_hlo():
    front_end, augment = sa.LogMelSpectrogram(), sa.SpecAugment("LD")
    normalization, below, above = sa.UtteranceNormalization(), *map(keras.layers.Dense, (80, 4))
    model = keras.Sequential(
        [keras.Input((48_000,)), front_end, normalization, below, augment, above]
    )
    optimizer = keras.optimizers.SGD()
    optimizer.build(model.trainable_variables)

    @tf.function(jit_compile=True)
    def step(waves):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(waves, training=True) ** 2)
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    hlo = step.experimental_get_compiler_ir(tf.constant(noise(4, 48_000)))(stage="hlo")
    assert " fft(" in hlo
    assert " gather(" in hlo
    assert not re.search(
        r"\[[\d,]*<=|dimension-size|f64\[|c128\[|infeed|outfeed| send\(| recv\(", hlo
    )
    assert "custom_call_target" not in hlo


def test_no_matmul_decides_a_coordinate():
    augment = tf.function(lambda x: sa.spec_augment(x, "LD", seed=(1, 2)), jit_compile=True)
    hlo = augment.experimental_get_compiler_ir(tf.constant(noise(2, 300, 80)))(stage="hlo")
    assert " gather(" in hlo
    assert " dot(" not in hlo


@needs_current
def test_other_backends_are_refused_and_pointed_to_the_mapper():
    pytest.importorskip("jax")  # Keras's NumPy backend needs it.
    script = """
import pytest, specaugment_tf as sa
with pytest.raises(RuntimeError, match="TensorFlow or JAX backend, got 'numpy'.*mapper"):
    sa.SpecAugment()
"""
    run_python("-c", script, env={"KERAS_BACKEND": "numpy"})
