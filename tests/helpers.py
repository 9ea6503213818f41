"""Inputs, and float64 references written from the definitions."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from scipy.interpolate import RBFInterpolator

from specaugment_tf.augment.plan import plan_policy
from specaugment_tf.augment.steps import draw_steps
from specaugment_tf.runtime.graph import map_tensors

ROOT = Path(__file__).parents[1]
ADDONS_STACK = tf.__version__.startswith("2.15.")
needs_addons = pytest.mark.skipif(not ADDONS_STACK, reason="runs on the addons stack")
needs_current = pytest.mark.skipif(ADDONS_STACK, reason="runs on the current stack")
ON_JAX = keras.backend.backend() == "jax"
needs_tensorflow_backend = pytest.mark.skipif(ON_JAX, reason="runs on Keras's TensorFlow backend")
# How much less accurate the FFT is under XLA: TensorFlow 2.15's rounds its twiddle factors more.
XLA_FFT_SLACK = 10 if ADDONS_STACK else 1


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def ramp(batch, frames, mels):
    """Features that hold their frame number + 1, so that a warp shows where it read."""
    return np.tile(np.arange(1, frames + 1, dtype=np.float32)[:, None], (batch, 1, mels))


def padded(examples, value=0.0, size=None):
    size = max(map(len, examples)) if size is None else size
    batch = np.full((len(examples), size, *examples[0].shape[1:]), value, examples[0].dtype)
    for row, example in zip(batch, examples, strict=True):
        row[: len(example)] = example
    return batch


def in_mode(mode, function, *examples):
    """`function` as it is, traced for unknown batch and time, or compiled."""
    if mode == "eager":
        return function
    assert not tf.config.functions_run_eagerly(), f"{mode} mode needs an integration test"
    if ON_JAX:
        import jax

        def without_updates(*arguments):
            with keras.StatelessScope():
                return function(*arguments)

        return jax.jit(without_updates)
    specs = [tf.TensorSpec([None] * min(x.ndim, 2) + list(x.shape[2:]), x.dtype) for x in examples]
    return tf.function(function, input_signature=specs or None, jit_compile=mode == "xla")


@contextlib.contextmanager
def run_uncompiled():
    """Run every `tf.function`, and so every kernel of the library, as plain eager operations."""
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


def seven_points(time, frames, mels):
    middle = (mels - 1) / 2
    anchors = [(t, f) for t in (0, frames - 1) for f in (0, middle, mels - 1)]
    return np.array([(time, middle), *anchors], np.float64)


def spline_source(frames, mels, center, shift):
    """`[frames, mels]`: where the thin-plate warp reads, by SciPy."""
    spline = RBFInterpolator(seven_points(center + shift, frames, mels), [shift] + [0] * 6)
    grid = np.indices((frames, mels))
    flow = spline(grid.reshape(2, -1).T).reshape(frames, mels)
    return np.clip(grid[0] - flow, 0, frames - 1)


def linear_source(size, center, shift):
    return np.interp(np.arange(size), [0, center + shift, size - 1], [0, center, size - 1])


def drawn(policy, frames, count=20_000, mels=80, strength=1.0, seed=(3, 4)):
    """The arrays that each built-in operation of a policy draws: {"TimeMask": spans, ...}."""
    lengths = tf.broadcast_to(tf.cast(frames, tf.int32), [count])
    structure, sizes = plan_policy(policy, mels)
    steps = draw_steps(structure, mels, lengths, *map(tf.constant, (sizes, seed, strength)))
    return {
        re.sub("^(Rand|Linear)", "", type(step.operation).__name__): step.drawn
        for step in map_tensors(lambda x: x.numpy()[:count], steps)
    }


def assert_follows(observed, probabilities):
    """A chi-squared test that the integers `observed` take the value i with `probabilities[i]`."""
    probabilities = np.asarray(probabilities, np.float64) / np.sum(probabilities)
    counts = np.bincount(np.ravel(observed), minlength=len(probabilities))
    assert len(counts) == len(probabilities), f"{np.max(observed)} is out of range"
    possible = probabilities > 0
    assert not counts[~possible].any()
    if possible.sum() > 1:
        expected = probabilities[possible] * counts.sum()
        assert stats.chisquare(counts[possible], expected).pvalue > 1e-4


def assert_all_differ(arrays):
    arrays = [np.asarray(x).tobytes() for x in arrays]
    assert len(arrays) > 1
    assert len(set(arrays)) == len(arrays)


def run_python(*arguments, env=None, cwd=None, timeout=300):
    """Runs a new Python process, which must succeed, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-6000:]
    return result.stdout


def code_of(page, language="python"):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )
