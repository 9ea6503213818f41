"""Padding is found with no argument, and nothing depends on how much of it there is."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import noise, padded
from hypothesis import given
from hypothesis import strategies as st
from layer_cases import FRONT_ENDS
from unit.test_padding import found_lengths, make_attention_model

import specaugment_tf as sa


def test_the_mapper_keeps_masks_out_of_whispers_tail():
    features = sa.log_mel(np.tile(noise(80_000) * 0.1, (16, 1)), "whisper")
    (out,) = tf.data.Dataset.from_tensors(features).map(sa.mapper("LD", seed=1))
    assert np.any(out[:, :500] != features[:, :500], axis=(1, 2)).all()
    np.testing.assert_array_equal(out[:, 502:], features[:, 502:])


@pytest.mark.skipif(not hasattr(keras.losses, "CTC"), reason="Keras 2 has no CTC loss")
def test_a_front_end_that_takes_waveforms_whole_trains_with_attention_and_ctc():
    model, x = make_attention_model(), noise(4, 4000) * 0.1
    model.compile("adam", "ctc")
    losses = model.fit(x, np.ones((4, 2), np.int32), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


PRESETS = {
    "kaldi": lambda: sa.LogMelSpectrogram.from_preset("kaldi", num_mels=23),
    "kaldi-dither": lambda: sa.LogMelSpectrogram.from_preset("kaldi", dither=1),
    "whisper": lambda: sa.LogMelSpectrogram.from_preset("whisper", pad_to_seconds=1),
    "librosa": lambda: sa.LogMelSpectrogram.from_preset("librosa", num_mels=23),
}


@pytest.mark.parametrize("name", [*FRONT_ENDS, *PRESETS])
@given(st.lists(st.integers(500, 6000), min_size=1, max_size=3), st.integers(0, 6000))
def test_padding_waveforms_further_changes_no_valid_frame(name, lengths, extra):
    layer = {**FRONT_ENDS, **PRESETS}[name]()
    waves, framing = [noise(n, seed=n) * 0.1 for n in lengths], layer.front_end
    out = layer(padded(waves, size=max(lengths) + extra)).numpy()
    edge = -(-framing.window_size // framing.hop_size) + 1  # frames that overlap the end
    for wave, result, found in zip(waves, out, found_lengths(out), strict=True):
        count = int(layer.output_lengths(len(wave)))
        np.testing.assert_allclose(result[:count], layer(wave)[:count], atol=1e-3)
        assert count <= found <= count + edge
