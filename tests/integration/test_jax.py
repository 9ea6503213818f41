"""What is particular to Keras's JAX backend. `make test-jax` runs it, with the shared tests."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ON_JAX, ROOT, assert_all_differ, code_of, noise, run_python

import specaugment_tf as sa

pytestmark = pytest.mark.skipif(not ON_JAX, reason="runs on Keras's JAX backend")
FIXTURES = ROOT / "tests" / "fixtures"


def test_a_model_goes_from_tensorflow_to_jax_and_back_with_its_draws(tmp_path):
    def on_tensorflow(path):
        script = f"""
import keras, numpy as np, specaugment_tf
model = keras.models.load_model({str(path)!r})
inputs = list(np.load({str(stored.with_suffix(".npz"))!r}).values())[:2]
np.savez("out.npz", *model(inputs, training=True))
"""
        run_python("-c", script, env={"KERAS_BACKEND": "tensorflow"}, cwd=tmp_path)
        return list(np.load(tmp_path / "out.npz").values())

    stored = FIXTURES / "every_layer_keras3.keras"
    model = keras.models.load_model(stored)
    inputs = list(np.load(stored.with_suffix(".npz")).values())[:2]
    first = model(inputs, training=True)
    model.save(tmp_path / "from_jax.keras")
    second = model(inputs, training=True)
    assert np.abs(first[0] - second[0]).max() > 0.5
    for ours, path in (first, stored), (second, tmp_path / "from_jax.keras"):
        for out, expected in zip(ours, on_tensorflow(path), strict=True):
            np.testing.assert_allclose(out, expected, atol=5e-3)


def test_the_counter_carries_into_its_upper_half():
    layer = sa.TimeMasking(5)
    layer.seed_state.assign(np.array([[2**32 - 256, 0], [0, 0], [9, 2**31 - 1]], np.uint32))
    layer(noise(2, 20, 8), training=True)
    assert layer.seed_state.numpy().tolist() == [[0, 1], [0, 0], [9, 2**31 - 1]]


class Recorder(keras.layers.Layer):
    """Keeps its last input in a weight."""

    def build(self, shape):
        self.seen = self.add_weight(shape=(8, *shape[1:]), initializer="zeros", trainable=False)

    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        self.seen.assign(x)
        return x


@pytest.mark.parametrize("parallel", [False, True])
def test_fit_draws_anew_for_each_step_and_example_on_any_number_of_devices(parallel):
    devices = keras.distribution.list_devices("cpu")
    assert len(devices) == 4
    keras.distribution.set_distribution(
        keras.distribution.DataParallel(devices=devices) if parallel else None
    )
    try:
        front = sa.LogMelSpectrogram(num_mels=16), sa.UtteranceNormalization()
        recorder, head = Recorder(), [keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)]
        augment = sa.SpecAugment(sa.Policy(5, 4, 2, 6, 2), seed=1)
        model = keras.Sequential([keras.Input((8000,)), *front, augment, recorder, *head])
        model.compile("sgd", "mse")
        waves, seen = np.tile(noise(1, 8000) * 0.1, (8, 1)), []
        watch = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: seen.append(recorder.seen.numpy())
        )
        model.fit(waves, np.ones(8), batch_size=8, epochs=3, verbose=0, callbacks=[watch])
        assert len(augment.seed_state.value.devices()) == (4 if parallel else 1)
        model.evaluate(waves, np.ones(8), batch_size=8, verbose=0)
        evaluated = recorder.seen.numpy()
    finally:
        keras.distribution.set_distribution(None)
    assert_all_differ(np.concatenate(seen))
    plain = sa.normalize(sa.log_mel(waves, sa.FrontEnd(num_mels=16))).numpy()
    np.testing.assert_allclose(evaluated, plain, atol=2e-3)
    alone = sa.SpecAugment(augment.policy, seed=1)
    np.testing.assert_allclose(seen, [alone(plain, training=True) for _ in seen], atol=2e-3)


def test_tf_data_runs_the_front_end_and_follows_a_layers_strength():
    front_end, layer = sa.LogMelSpectrogram(), sa.SpecAugment("LD", strength=0)
    waves = noise(2, 8000) * 0.1
    features = tf.data.Dataset.from_tensors(waves).map(front_end)
    augmented = features.map(sa.mapper(layer))
    np.testing.assert_allclose(next(iter(augmented)), front_end(waves), atol=1e-5)
    layer.strength.assign(1)
    assert np.any(next(iter(augmented)) == 0)
    with pytest.raises(ValueError, match="mapper"):
        features.map(lambda x: layer(x, training=True))


def features_of(layers, waves):
    with keras.StatelessScope():
        return keras.Sequential(layers)(waves, training=True)


def three_layers():
    return [sa.LogMelSpectrogram(), sa.UtteranceNormalization(), sa.SpecAugment("LD", seed=1)]


def test_the_gradient_is_that_of_finite_differences():
    import jax

    layers, waves, step = three_layers(), noise(2, 32_000) * 0.1, noise(2, 32_000, seed=1) * 1e-4
    features_of(layers, waves)
    loss = jax.jit(lambda x: (features_of(layers, x) ** 2).mean())
    expected = (loss(waves + step) - loss(waves - step)) / 2
    assert np.vdot(jax.grad(loss)(waves), step) == pytest.approx(float(expected), rel=0.05)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_step_lowers_for_an_accelerator_that_tensorflow_knows_nothing_of(platform):
    import jax

    layers, waves = three_layers(), noise(2, 32_000) * 0.1
    features_of(layers, waves)
    step = jax.jit(jax.grad(lambda x: features_of(layers, x).sum()))
    text = step.trace(waves).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.fft" in text
    assert "custom_call" not in text
    assert "f64" not in re.sub(r'"0x\w+"', "", text)


def test_bad_input_raises_eagerly_and_is_nan_when_compiled():
    import jax

    layer, x, lengths = sa.UtteranceNormalization(), noise(2, 20, 8), np.array([20, 21], np.int32)
    with pytest.raises(ValueError, match="lengths must count frames"):
        layer(x, lengths)
    assert np.isnan(jax.jit(layer)(x, lengths)).all(axis=(1, 2)).tolist() == [False, True]


def test_the_manuals_model_trains_on_all_devices(data, tmp_path):
    page = ROOT / "docs" / "pipelines.md"
    (tmp_path / "LibriSpeech").symlink_to(data / "librispeech")
    model = code_of(page).partition("import keras")[2].partition("make_model().fit")[0]
    script = f"import keras, tensorflow as tf, specaugment_tf as sa{model}{code_of(page, 'py')}"
    assert re.search(r"loss: \d", run_python("-c", script, cwd=tmp_path))
