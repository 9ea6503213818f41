"""The features and the length of one recording, exactly as the layers would find them.

A layer cannot tell digital silence at the end of a waveform from padding. So a pipeline does not
either, although it knows where the file ends: training and serving must see the same features.
"""

from __future__ import annotations

import tensorflow as tf

from specaugment_tf.front_end import FrontEnd
from specaugment_tf.inputs.padding import infer_sample_lengths
from specaugment_tf.spectral.extent import extent_of
from specaugment_tf.spectral.log_mel import extract
from specaugment_tf.spectral.silence import count_valid_frames

_PCM_STEP = 2.0**-15  # the smallest difference between 16-bit samples


def extract_features(
    front_end: FrontEnd, samples: tf.Tensor, file: object = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the `[time, mel]` features of `samples`, and their number of valid frames.

    Trailing frames at the front end's floor are kept, but are not valid. Errors name `file`.
    """
    features, frame_count = extract(front_end, samples, None, "time_first", file)
    length = tf.minimum(frame_count, count_valid_frames(front_end, features, frame_count))
    if extent_of(front_end).has_padding:
        features = features[:frame_count]
    return features, length


def infer_waveform_length(front_end: FrontEnd, samples: tf.Tensor) -> tf.Tensor:
    """Return the `lengths` value with which a layer finds the frames of `extract_features`."""
    sample_count = tf.size(samples)
    if front_end.mask_zero:
        sample_count = infer_sample_lengths(samples[None], sample_count)[0]

    def exclude_silent_frames() -> tf.Tensor:
        _, frame_count = extract_features(front_end, samples)
        return tf.minimum(sample_count, extent_of(front_end).get_max_samples(frame_count))

    # Only a recording that ends in digital silence needs its features computed.
    tail = samples[tf.maximum(sample_count - front_end.window_size, 0) : sample_count]
    is_silent = tf.reduce_max(tail) - tf.reduce_min(tail) < _PCM_STEP
    return tf.cond(is_silent, exclude_silent_frames, lambda: sample_count)


def include_overlapping_frames(
    front_end: FrontEnd, features: tf.Tensor, length: tf.Tensor
) -> tf.Tensor:
    """Return `length` plus the frames that overlap the end of a clip with `pad_to_seconds`.

    Whisper's frame count leaves them out, but normalisation without lengths includes them.
    """
    extent = extent_of(front_end)
    max_length = extent.audible_frames(extent.get_max_samples(length))
    inferred_length = tf.cast(count_valid_frames(front_end, features, length), length.dtype)
    return tf.maximum(length, tf.minimum(inferred_length, max_length))
