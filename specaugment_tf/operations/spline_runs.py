"""Reading features along the spline's flow, with the two tricks that make it quick."""

import functools
import math

import numpy as np
import tensorflow as tf

from specaugment_tf.image.interpolate import interpolate
from specaugment_tf.operations.spline_warp import spline_flow
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.compiling import stored

# A spline whose centre moves at most halfway to an end changes its flow by under 0.7 frame per
# channel, whatever the sizes. So a run of 8 cells is within 2.5 frames of the flow at its middle,
# and reads from a window of 7 frames.
_RUN, _REACH, _WINDOW = 8, 2.5, 7


@functools.cache
def _frequency_nodes(mels: int, shortest: int) -> tuple[np.ndarray, np.ndarray]:
    """A few channels `[k]`, and `[k, mels]` weights that give every channel's flow from theirs.

    Along frequency, any flow is a sum of a few known curves: the radial function around the middle
    channel, or around both edges, at some distance in time. That family has a low numerical rank,
    so its values at k well-chosen channels fix it, which saves most of the logarithms. Examples
    shorter than the mel axis bend the flow more sharply and need more channels.
    """
    count = 8 if mels <= min(shortest, 256) else 2 * math.ceil(math.log2(mels))
    y = np.arange(mels) - (mels - 1) / 2
    time = np.geomspace(0.02, 8 * mels, 128)[:, None]
    squared = time**2 + (y - np.array([0, y[0], y[-1]])[:, None, None]) ** 2
    middle, low, high = squared * np.log(squared)
    # Far from the points the curves are parabolas with large weights, so those are kept exactly.
    exact = np.linalg.qr(np.stack([y**0, y**2], axis=1))[0].T
    curves = np.concatenate([middle, low + high])
    rest = np.linalg.svd(curves - curves @ exact.T @ exact, full_matrices=False)[2]
    basis = np.concatenate([exact, rest])[: min(count, (mels + 1) // 2)]
    # Gaussian elimination with pivoting picks channels at which the basis is well conditioned.
    nodes, residual = [], basis
    for k in range(len(basis)):
        nodes.append(node := np.abs(residual[k]).argmax())
        residual = residual - np.outer(residual[:, node] / residual[k, node], residual[k])
    return np.array(nodes, np.float32), np.linalg.solve(basis[:, nodes], basis).astype(np.float32)


def _weighted(at_nodes: tf.Tensor, weights: np.ndarray) -> tf.Tensor:
    """A matmul of `[..., k]` and `[k, ...]`, written out because accelerators round a real one."""
    terms = [at_nodes[..., k, None] * row for k, row in enumerate(weights)]
    return sum(terms[0::2]) + sum(terms[1::2])


def warp(features: tf.Tensor, spline: tf.Tensor, last: tf.Tensor, shortest: int) -> tf.Tensor:
    """`[batch, time, mel]`, warped by the spline.

    A `shortest` above 0 promises that no example with fewer frames is warped, and that no centre
    moves more than halfway to an end.
    """
    mels, frames = features.shape[2], tf.shape(features)[1]
    nodes, weights = _frequency_nodes(mels, shortest)
    at_nodes = spline_flow(spline, mels, tf.range(frames), nodes)
    time, last = tf.range(frames)[:, None], last[..., None]

    def read(time: tf.Tensor, ahead: int) -> tf.Tensor:
        offset = tf.minimum(time + ahead, frames - 1) * mels + tf.range(mels)
        return tf.gather(cells, offset, batch_dims=1)

    if shortest and mels % _RUN == 0 and graph.in_xla():  # Uncompiled, each select is a pass.
        warped = _warp_runs(features, at_nodes, weights.reshape(len(nodes), -1, _RUN), time, last)
    else:
        cells = stored(tf.reshape(features, [tf.shape(features)[0], frames * mels]))
        warped = interpolate(read, time, _weighted(at_nodes, weights), last)
    # The compiler knows the size, so it drops the spline where no example can be warped.
    return tf.where(frames < shortest, features, warped)


def _warp_runs(
    features: tf.Tensor, at_nodes: tf.Tensor, weights: np.ndarray, time: tf.Tensor, last: tf.Tensor
) -> tf.Tensor:
    """Each run of cells loads a window of frames and selects from it.

    A CPU can vectorise that, where it loads cells with an index each one by one.
    """
    shape, runs = tf.shape(features), weights.shape[1]
    frames = tf.maximum(shape[1], _WINDOW)
    features = tf.pad(features, [[0, 0], [0, frames - shape[1]], [0, 0]])
    flat = stored(tf.reshape(features, [-1, _RUN]))
    middles = _weighted(at_nodes, weights[..., _RUN // 2 - 1 : _RUN // 2 + 1].mean(axis=-1))
    start = time + tf.cast(tf.floor(-middles - _REACH), tf.int32)
    start = tf.maximum(tf.minimum(start, tf.minimum(last, frames - _WINDOW)), 0)
    offset = (tf.range(shape[0])[:, None, None] * frames + start) * runs + tf.range(runs)
    # Reading shifted views at one offset shares the index arithmetic, which halves the cost.
    count = tf.shape(flat)[0] - (_WINDOW - 1) * runs
    window = [tf.gather(flat[k * runs : k * runs + count], offset) for k in range(_WINDOW)]

    def read(time: tf.Tensor, ahead: int) -> tf.Tensor:
        value, place = window[ahead], time - start[..., None]
        for k in range(1, _WINDOW - ahead):
            value = tf.where(place >= k, window[k + ahead], value)
        return value

    flow = _weighted(at_nodes[..., None, :], weights)
    return tf.reshape(interpolate(read, time[..., None], flow, last[..., None]), shape)
