"""Kapre, on the newest TensorFlow that it allows."""

import kapre
import tensorflow as tf

from benchmarks import inputs
from benchmarks.tf_peers import at_its_best

VERSIONS = {"Kapre": kapre.__version__, "Kapre's TensorFlow": tf.__version__}


def variants(cell):
    if cell.job == "masks":
        x = tf.constant(inputs.features(*cell.sizes)[..., None])
        layer = kapre.SpecAugment(27, min(100, x.shape[1] - 1), 2, 2)
        yield from at_its_best("Kapre", lambda x: layer(x, training=True), x)
    if cell.job == "log-mel":
        x = tf.constant(inputs.waveforms(*cell.sizes)[..., None])
        layer = kapre.composed.get_melspectrogram_layer(
            n_fft=512,
            win_length=400,
            hop_length=160,
            sample_rate=16000,
            n_mels=cell.sizes[2],
            return_decibel=True,
        )
        yield from at_its_best("Kapre", layer, x)
