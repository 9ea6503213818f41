"""From single utterances to normalised, bucketed, augmented and prefetched batches."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.data.augment import augment_dataset
from specaugment_tf.data.buckets import Buckets, Element, bucketed
from specaugment_tf.data.extraction import include_overlapping_frames
from specaugment_tf.data.utterances import reader_of, readers_of, untuned
from specaugment_tf.front_end import FrontEnd, FrontEndLike, as_front_end
from specaugment_tf.policy import PolicyLike
from specaugment_tf.runtime import graph
from specaugment_tf.runtime.types import TensorLike
from specaugment_tf.spectral.extent import extent_of
from specaugment_tf.spectral.normalization import normalize as normalize_features
from specaugment_tf.statistics import Statistics

BUCKET_BOUNDARIES = (100, 200, 400, 600, 800, 1200, 1600, 2000, 2500, 3000, 3600)

_PREFETCHED = 4  # batches
_LONGEST_WAIT = 1000  # batches, in an endless dataset whose epochs are unknown


def _epoch_size(utterances: tf.data.Dataset, batch_size: int) -> int | None:
    """After how many utterances the buckets must be emptied, if before the dataset's end."""
    if (reader := reader_of(utterances)) and reader.epochs == 1:
        return None
    if readers := readers_of(utterances):
        return sum(reader.epoch_size for reader in readers)
    endless = tf.get_static_value(utterances.cardinality()) == tf.data.INFINITE_CARDINALITY
    return _LONGEST_WAIT * batch_size if endless else None


def _are_whispers(shape: tf.TensorShape, front_ends: list[FrontEnd]) -> bool:
    """Whether the features are Whisper's. Behind the `tf.data` service, only their shape says."""
    if front_ends:
        return all(front_end.is_whisper for front_end in front_ends)
    return shape.as_list() in ([3000, 80], [3000, 128])


def _timing(front_ends: list[FrontEnd], purpose: str) -> FrontEnd:
    """One of the front ends, which must agree on how long a frame is."""
    if len({(f.sample_rate, f.hop_size) for f in front_ends}) != 1:
        raise ValueError(
            f"{purpose} needs the frame rate, and these utterances do not come from readers that "
            "share one. Pass front_end to make_batches, such as read_manifest(records).front_end."
        )
    return front_ends[0]


def _in_samples(boundaries: list[int], front_end: FrontEnd) -> list[int]:
    """The boundaries for waveforms. None passes a fixed duration, which would refuse the batch."""
    samples = [frames * front_end.hop_size for frames in boundaries]
    most = extent_of(front_end).end(0)
    return [*(n for n in samples if n < most), most] if most else samples


def _budget(seconds: float, front_ends: list[FrontEnd], key: str) -> int:
    """`seconds` in frames of features, or in samples of waveforms."""
    timing = _timing(front_ends, "batch_seconds")
    samples = round(validation.number("batch_seconds", seconds, 0.1, 1e5) * timing.sample_rate)
    return samples if key == "waveforms" else max(samples // timing.hop_size, 1)


def _normalize_utterances(
    utterances: tf.data.Dataset,
    front_ends: list[FrontEnd],
    *,
    unit_variance: bool = False,
    statistics: Statistics | None = None,
) -> tf.data.Dataset:
    has_fixed_duration = bool(front_ends) and all(f.pad_to_seconds for f in front_ends)

    @graph.no_autograph
    def normalize_element(element: Element) -> Element:
        features = element["features"]
        length = element["lengths"]
        if has_fixed_duration:
            length = include_overlapping_frames(front_ends[0], features, length)
        features = normalize_features(
            features,
            lengths=length,
            unit_variance=unit_variance,
            statistics=statistics,
            data_format="time_first",
        )
        return {**element, "features": features, "lengths": length}

    return utterances.map(normalize_element, tf.data.AUTOTUNE)


def make_batches(
    utterances: tf.data.Dataset,
    batch_size: int | None = None,
    policy: PolicyLike | None = "auto",
    *,
    batch_seconds: float | None = None,
    front_end: FrontEndLike = None,
    training: bool = True,
    normalize: bool | Statistics | None = None,
    unit_variance: bool = False,
    bucket_boundaries: Sequence[int] = BUCKET_BOUNDARIES,
    pad_to_boundary: bool = True,
    static_batch_size: bool = False,
    static_frames: int | None = None,
    seed: int | None = None,
    strength: TensorLike | None = None,
    worker_index: int | None = None,
    initial_epoch: int = 0,
) -> tf.data.Dataset:
    """Batches of the utterances from `read_utterances` or `read_records`. None is cut or dropped.

    Args:
        batch_size: Utterances in a batch, 32 by default. In each epoch, a bucket's last batch may
            hold fewer.
        policy: None for no augmentation. Waveforms get none, and no normalisation.
        batch_seconds: In place of `batch_size`, the most audio in a batch, with its padding. An
            utterance that is longer comes alone.
        front_end: The reader's, where that is out of sight, as behind the `tf.data` service.
        training: False turns augmentation off.
        normalize, unit_variance: Whether and how to normalise, as `UtteranceNormalization` does.
            By default all but Whisper's features are normalised. Given `feature_statistics`, it
            normalises as `GlobalNormalization` does.
        bucket_boundaries: The most frames in each bucket. A longer utterance goes into a bucket
            at the next multiple of the last.
        pad_to_boundary: Whether to pad to the boundary, so that a compiled step sees few shapes,
            rather than to the batch's longest utterance.
        static_batch_size: Whether to fill short batches with empty examples, of length 0.
        static_frames: One length for every batch, in place of the buckets. A longer utterance is
            an error. With `static_batch_size`, no axis is left unknown.
        seed, strength, worker_index, initial_epoch: As in `augment_dataset`.

    Returns:
        Dicts of "features" `[batch, time, mel]`, and "lengths", "ids", "transcripts" `[batch]`.
        For waveforms, "waveforms" `[batch, samples]` replaces "features", and lengths count those.
    """
    front_ends = [reader.front_end for reader in readers_of(utterances)]
    front_ends = front_ends if front_end is None else [as_front_end(front_end)]
    boundaries = sorted(validation.integer("bucket_boundaries", n, 1) for n in bucket_boundaries)
    if not boundaries:
        raise ValueError("bucket_boundaries must hold at least one number of frames.")
    if static := static_frames is not None:
        boundaries = [validation.integer("static_frames", static_frames, 1)]
    if batch_seconds is None:
        batch_size = validation.integer("batch_size", 32 if batch_size is None else batch_size, 1)
    elif batch_size is not None:
        raise ValueError(f"Give batch_size or batch_seconds, not both. Got {batch_size=}.")
    epoch_size, spec = _epoch_size(utterances, batch_size or 32), utterances.element_spec
    key = "waveforms" if "waveforms" in spec and "features" not in spec else "features"

    if key == "waveforms":
        if policy not in ("auto", None) or normalize or unit_variance:
            raise ValueError(
                "Waveforms are neither augmented nor normalised. Put SpecAugment(policy) and a "
                "normalisation into the model, after its LogMelSpectrogram."
            )
        boundaries, policy = _in_samples(boundaries, _timing(front_ends, "Batching audio")), None
    else:
        whisper = _are_whispers(spec[key].shape, front_ends)
        if whisper and not static and (frames := spec[key].shape[0]):
            boundaries = [frames]  # Its encoder takes no other length.
        if isinstance(normalize, Statistics):
            utterances = _normalize_utterances(utterances, front_ends, statistics=normalize)
        elif normalize not in (True, False, None):
            raise ValueError(f"normalize must be True, False or Statistics, got {normalize!r}.")
        elif normalize or (normalize is None and (unit_variance or not whisper)):
            utterances = _normalize_utterances(utterances, front_ends, unit_variance=unit_variance)

    budget = 0 if batch_seconds is None else _budget(batch_seconds, front_ends, key)
    if static:
        boundaries, pad_to_boundary = boundaries[:1], True
        batch_size = batch_size or max(budget // boundaries[0], 1)
    buckets = Buckets(
        key, boundaries, batch_size, budget, pad_to_boundary, static_batch_size, static
    )
    dataset = bucketed(utterances, buckets, epoch_size)
    if training and policy is not None:
        dataset = augment_dataset(
            dataset,
            policy,
            "features",
            "lengths",
            seed=seed,
            strength=strength,
            data_format="time_first",
            worker_index=worker_index,
            initial_epoch=initial_epoch,
        )
    return untuned(dataset.prefetch(_PREFETCHED))
