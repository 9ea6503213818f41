"""The recipes in docs/migrating.md give the other libraries' features."""

import dataclasses

import keras
import numpy as np
import pytest
from helpers import ROOT, code_of, needs_addons, needs_current
from peer_values.write import fading_noise

import specaugment_tf as sa

loud_and_faint = pytest.mark.parametrize("loudest", [0.2, 1e-4])


@pytest.fixture(scope="module")
def recipes():
    exec(code_of(ROOT / "docs" / "migrating.md"), names := {})
    return names


@needs_addons
@loud_and_faint
def test_the_recipe_equals_tensorflow_io(recipes, loudest):
    from tensorflow_io import audio

    wave = fading_noise(loudest)
    mel = audio.melscale(audio.spectrogram(wave, 512, 400, 160), 16000, 80, 20, 8000)
    ours = recipes["like_io"](wave)
    np.testing.assert_allclose(ours, audio.dbscale(mel, 80)[: len(ours)], atol=0.01)


@needs_current
@loud_and_faint
def test_the_recipe_equals_keras(recipes, loudest):
    wave = np.pad(fading_noise(loudest), (0, 4000), "edge")
    theirs = keras.layers.MelSpectrogram()(wave)
    np.testing.assert_allclose(recipes["like_keras"](wave), theirs, atol=0.01)


def test_the_recipes_equal_kapre(recipes):
    theirs = np.load(ROOT / "tests" / "peer_values" / "kapre.npz")
    wave, layer = theirs["wave"], recipes["like_kapre"]
    np.testing.assert_allclose(recipes["like_kapre_stft"](wave), theirs["stft"], 1e-3, 1e-7)
    np.testing.assert_allclose(layer(wave), theirs["db"], atol=0.01)
    linear = dataclasses.replace(layer.front_end, floor=1e-10, log="natural", top_db=None)
    np.testing.assert_allclose(np.exp(sa.log_mel(wave, linear)), theirs["linear"], rtol=1e-3)


def test_the_recipes_equal_torchaudio(recipes):
    theirs = np.load(ROOT / "tests" / "peer_values" / "torchaudio.npz")
    expected = np.log(np.maximum(theirs["mels"], 1e-10))
    np.testing.assert_allclose(recipes["like_torchaudio"](theirs["wave"]), expected, atol=2e-3)
    np.testing.assert_allclose(sa.log_mel(theirs["wave"], "kaldi"), theirs["fbank"], atol=2e-3)
