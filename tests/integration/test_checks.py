"""Bad input is an error where one can be raised, and NaN where checks are dropped."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import in_mode, noise

import specaugment_tf as sa

FEATURES, WAVES = noise(2, 40, 8), noise(2, 4000) * 0.1
SHORT_WHISPER = sa.FrontEnd.from_preset("whisper", pad_to_seconds=0.2)

# A function, arguments that are bad for the second example alone, and the error.
SECOND_IS_BAD = {
    "long": (lambda n: sa.normalize(FEATURES, lengths=n), [30, 41], "lengths must count"),
    "negative": (
        lambda n: sa.spec_augment(FEATURES, sa.Policy(5, 3), seed=(1, 2), lengths=n),
        [30, -5],
        "lengths must count",
    ),
    "samples": (lambda n: sa.log_mel(WAVES, lengths=n), [4000, 4001], "lengths must count"),
    "time_warp": (lambda c: sa.time_warp(FEATURES, c, 5.0), [9.0, 38.0], "strictly between"),
    "freq_warp": (lambda c: sa.freq_warp(FEATURES, c, 1.0), [3.0, 0.0], "strictly between"),
    "edges": (lambda e: sa.band_gain(FEATURES, e, [3.0]), [[1, 5], [5, 1]], "edges must rise"),
    "whisper": (lambda n: sa.log_mel(WAVES, SHORT_WHISPER, lengths=n), [900, 4000], "at most 0.2"),
    "pcm": (lambda x: sa.log_mel(x), [WAVES[0], (WAVES[1] * 32768).round()], "look like PCM"),
    "int32": (lambda x: sa.log_mel(x), (WAVES * [[2**30], [2**15]]).astype("i4"), "like 16-bit"),
}


@pytest.mark.parametrize(("function", "bad", "message"), SECOND_IS_BAD.values(), ids=SECOND_IS_BAD)
def test_a_bad_example_raises_or_else_is_nan_throughout(function, bad, message):
    bad, traced = tf.constant(np.array(bad)), tf.function(function)
    with pytest.raises(ValueError, match=message):
        function(bad)
    for run in traced, lambda x: list(tf.data.Dataset.from_tensors(x).map(traced.python_function)):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            run(bad)
    expected = function(tf.gather(bad, [0, 0]))[0]
    for compiled in function, traced.get_concrete_function(bad):
        good, ruined = tf.function(compiled, jit_compile=True)(bad)
        np.testing.assert_allclose(good, expected, atol=2e-3, equal_nan=False)
        assert np.isnan(ruined).all()


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x: sa.log_mel(x, sa.FrontEnd(center=True)), noise(500, 2) * 0.1),
        (lambda n: sa.normalize(FEATURES, lengths=n), np.array([30])),
    ],
    ids=["stereo", "one length for two"],
)
def test_a_bad_shape_that_is_unknown_while_tracing_gives_nan_under_xla(function, bad):
    assert np.isnan(in_mode("xla", function, bad)(bad)).all()


def test_pcm_in_a_float_input_never_trains_on_plausible_numbers():
    layers = sa.LogMelSpectrogram(), sa.UtteranceNormalization(), sa.SpecAugment("LD")
    head = keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((None,)), *layers, *head])
    model.compile("sgd", "mse", jit_compile=True)
    pcm = (WAVES * 32768).astype(np.int16)
    assert np.isnan(model.fit(pcm, np.ones(2), verbose=0).history["loss"])
