"""TensorFlow Addons' warp with TensorFlow I/O's masks, on TensorFlow 2.15."""

import tensorflow as tf
import tensorflow_addons as tfa
import tensorflow_io as tfio

from benchmarks import inputs
from benchmarks.tf_peers import at_its_best

VERSIONS = {"Addons": tfa.__version__, "I/O": tfio.__version__, "their TensorFlow": tf.__version__}


def masks(example):
    for _ in range(2):
        example = tfio.audio.time_mask(tfio.audio.freq_mask(example, 27), min(100, len(example)))
    return example


def warp(batch):
    size, frames, mels = batch.shape
    if frames < 162:  # LD does not warp what is this short.
        return batch
    center = tf.random.uniform([size, 1], 81, frames - 80)
    shift = tf.random.uniform([size, 1], -40, 40)
    middle = (mels - 1) / 2
    anchors = tf.constant([[[t, f] for t in (0, frames - 1) for f in (0, middle, mels - 1)]] * size)
    source, dest = (
        tf.concat([tf.stack([t, 0 * t + middle], axis=-1), anchors], axis=1)
        for t in (center, center + shift)
    )
    return tfa.image.sparse_image_warp(batch[..., None], source, dest)[0][..., 0]


def variants(cell):
    def each(function, x):
        return tf.map_fn(function, x, parallel_iterations=4)

    if cell.job == "masks":
        yield from at_its_best(
            "I/O", lambda x: each(masks, x), tf.constant(inputs.features(*cell.sizes))
        )
    if cell.job == "spline":
        x = tf.constant(inputs.features(*cell.sizes))
        ways = {
            "batched": lambda x: each(masks, warp(x)),
            "per example": lambda x: each(lambda one: masks(warp(one[None])[0]), x),
        }
        for way, function in ways.items():
            for name, variant, *rest in at_its_best("Addons + I/O", function, x):
                yield name, f"{way}, {variant}", *rest
    if cell.job == "image":
        x, source, dest = map(tf.constant, inputs.images(*cell.sizes))
        yield from at_its_best(
            "Addons",
            lambda x: tfa.image.sparse_image_warp(x, source, dest, num_boundary_points=2)[0],
            x,
        )
