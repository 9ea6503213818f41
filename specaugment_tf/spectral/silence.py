"""The valid frames of log-mel features whose waveform ends in digital silence."""

from __future__ import annotations

import tensorflow as tf

from specaugment_tf.front_end import FrontEnd
from specaugment_tf.inputs.features import Batch, Features
from specaugment_tf.inputs.layouts import TrustedFormat
from specaugment_tf.inputs.lengths import Known
from specaugment_tf.inputs.padding import exclude_floor_frames
from specaugment_tf.spectral.extent import extent_of


def count_valid_frames(
    front_end: FrontEnd,
    features: tf.Tensor,
    frame_counts: tf.Tensor,
    data_format: str | None = None,
) -> tf.Tensor:
    """Return the lengths that normalisation would infer: `[batch]`, or a scalar for one example.

    Args:
        front_end: The settings that computed the features.
        features, frame_counts: The results of `log_mel.extract`.
        data_format: "mel_first" for `[batch, mel, time]`.
    """
    fixed_frame_count = extent_of(front_end).output_frames(None)
    if fixed_frame_count is not None:  # The frames after the speech are at the floor, not zero.
        frame_counts = tf.constant(fixed_frame_count)
    checked = Features(features, Known(frame_counts), TrustedFormat(data_format or "time_first"))
    lengths = checked.compute_lengths(_exclude_floor_frames)
    return lengths if checked.batched else lengths[0]


def _exclude_floor_frames(batch: Batch) -> tf.Tensor:
    return exclude_floor_frames(batch.values, batch.lengths)
