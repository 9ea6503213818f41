"""The shapes that `TPUStrategy` gives a step: each unknown axis is dynamic, within a bound."""

import functools
import os
import runpy

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, needs_current, noise, padded
from layer_cases import LAYERS, example_input
from tensorflow.compiler.tf2xla.python import xla

import specaugment_tf as sa

pytestmark = needs_current


def as_on_a_tpu(function, *arrays, specs=None):
    """`function(*arrays)`, with rubbish between each unknown axis's size and its bound."""
    specs = specs or [
        tf.TensorSpec([None] * min(x.ndim, 2) + [*x.shape[2:]], x.dtype) for x in arrays
    ]

    def dynamic(x, sizes, spec):
        for axis in (axis for axis, size in enumerate(spec.shape) if size is None):
            x = xla.set_dynamic_dimension_size(x, axis, sizes[axis])
        x.set_shape(spec.shape)
        return x

    def bounded(x, spec):
        room = [(0, 0 if size else 2 + n // 4) for size, n in zip(spec.shape, x.shape, strict=True)]
        return np.pad(x, room, constant_values=np.nan if x.dtype.kind == "f" else 7)

    @tf.function(jit_compile=True, autograph=False)
    def step(tensors, shapes):
        return function(*map(dynamic, tensors, shapes, specs))

    tensors = [tf.constant(x) for x in map(bounded, arrays, specs)]
    return step(tensors, [tf.shape(x) for x in arrays])


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("with_lengths", [False, True])
def test_every_layer_gives_its_usual_result(name, with_lengths):
    x, lengths = example_input(name)
    arrays = (x, np.int32(lengths)) if with_lengths else (x,)
    layer, twin = LAYERS[name](), LAYERS[name]()
    result = as_on_a_tpu(lambda *given: layer(*given, training=True), *arrays)
    np.testing.assert_allclose(result, twin(*arrays, training=True), atol=2e-3)


@pytest.mark.parametrize("preset", [None, "kaldi", "whisper", "librosa"])
def test_waveforms_become_augmented_features(preset):
    front_end = sa.LogMelSpectrogram.from_preset(preset) if preset else sa.LogMelSpectrogram()
    x = padded([noise(30_000) * 0.1, noise(9000, seed=1) * 0.1])
    x[0, -3:] = 0  # So few zeros are audio.

    def step(x):
        return sa.spec_augment(sa.UtteranceNormalization()(front_end(x)), "LD", seed=(1, 2))

    np.testing.assert_allclose(as_on_a_tpu(step, x), step(x), atol=2e-2)


def test_gradients_pass_through_the_augmentation():
    x = padded([noise(200, 16), noise(170, 16, seed=1)])

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(sa.spec_augment(sa.normalize(x), seed=(1, 2)) ** 2)
        return tape.gradient(loss, x)

    np.testing.assert_allclose(as_on_a_tpu(gradient, x), gradient(tf.constant(x)), atol=1e-3)


def test_the_examples_tpu_step_compiles_and_trains_as_its_cpu_step_does(data, tmp_path):
    train = runpy.run_path(str(ROOT / "examples" / "train.py"))
    files = sorted((data / "librispeech" / "test-other").rglob("*.flac"), key=os.path.getsize)
    sa.prepare_records(dict.fromkeys(files[:3], "A FEW WORDS"), tmp_path, progress=False)
    options = [str(tmp_path), "--batch-size=4", "--width=16", "--max-frames=400", "--strategy"]
    batches = train["make_batches"](train["parse"]([*options, "tpu"]), tf.distribute.InputContext())
    batch, losses = next(batches.as_numpy_iterator()), {}
    for strategy in "tpu", "default":
        keras.utils.set_random_seed(0)
        step = train["make_step"](train["parse"]([*options, strategy]), 1)
        if strategy == "tpu":
            step = functools.partial(as_on_a_tpu, step, specs=batches.element_spec)
        losses[strategy] = [step(*batch) for _ in range(2)]
    np.testing.assert_allclose(losses["tpu"], losses["default"], rtol=1e-2)
    (before, examples), (after, _) = losses["tpu"]
    assert examples == 3
    assert after < before
