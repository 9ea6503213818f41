"""Datasets of single utterances from audio files."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from specaugment_tf import validation
from specaugment_tf.corpora.columns import Columns
from specaugment_tf.corpora.entries import as_bytes
from specaugment_tf.corpora.sources import BadFiles, Source, find_utterances
from specaugment_tf.data import workers
from specaugment_tf.data.extraction import extract_features, infer_waveform_length
from specaugment_tf.data.loading import Skipped, as_speeds, samples_of
from specaugment_tf.front_end import FrontEnd, FrontEndLike, as_front_end
from specaugment_tf.runtime import graph, seeds
from specaugment_tf.runtime.types import Size, TensorLike


def as_element(
    features: TensorLike,
    length: Size,
    name: tf.Tensor,
    transcript: tf.Tensor,
    key: str = "features",
) -> dict[str, tf.Tensor]:
    """One utterance as the readers give it."""
    return {key: features, "lengths": length, "ids": name, "transcripts": transcript}


def file_order(
    files: tf.data.Dataset, shuffle: bool, seed: int | None, epochs: int | None
) -> tf.data.Dataset:
    """`files`, shuffled and repeated.

    Repeating any later would end the shuffle's iterator after each pass, and a checkpoint taken
    then would lose its state.
    """
    if shuffle:
        files = files.shuffle(max(len(files), 1), seeds.derive_key(seed, "files") % (2**31 - 1))
    return files.repeat(None if epochs is None else validation.integer("epochs", epochs, 1))


class Reader(NamedTuple):
    """What batching needs to know of a reader, and its elements do not show."""

    front_end: FrontEnd
    epoch_size: int  # in utterances
    epochs: int | None


def as_reader(dataset: tf.data.Dataset, reader: Reader, num_workers: int) -> tf.data.Dataset:
    """`dataset`, marked so that `readers_of` finds it and `tf.distribute` shards it no further."""
    if num_workers > 1:
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        dataset = dataset.with_options(options)
    dataset.specaugment_reader = reader
    return dataset


def reader_of(dataset: tf.data.Dataset) -> Reader | None:
    """The mark of a dataset that comes straight from a reader."""
    return getattr(dataset, "specaugment_reader", None)


def readers_of(dataset: tf.data.Dataset) -> list[Reader]:
    """The readers that `dataset` comes from, through any maps, filters and repeats."""
    if reader := reader_of(dataset):
        return [reader]
    return [reader for source in graph.upstream(dataset) for reader in readers_of(source)]


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """`dataset` without the autotuner, so that AUTOTUNE means every core.

    The tuner's thread can miss the call to stop. Closing an iterator then waits for its next round,
    up to as long again as the epoch took.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def read_utterances(
    source: Source,
    front_end: FrontEndLike = None,
    *,
    channel: int | None = None,
    columns: Columns = None,
    skip_unreadable: bool = False,
    speeds: Sequence[float] | None = None,
    waveforms: bool = False,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    worker_index: int | None = None,
    num_workers: int | None = None,
) -> tf.data.Dataset:
    """This worker's share of a corpus, decoded into unnormalised log-mel features.

    Args:
        source: A folder; a manifest (CSV, TSV, JSON Lines, Lhotse's cuts, Kaldi's `wav.scp`); a
            list of files or of (path, text) pairs; or a dict from paths to texts.
        front_end: A `FrontEnd`, a `LogMelSpectrogram` or the name of a preset.
        channel: As in `read_audio`, where the manifest names none.
        columns: A manifest's unusual column names, such as `{"audio": "clip", "text": "label"}`.
        skip_unreadable: Whether to warn of missing and unreadable files, rather than to raise.
        speeds: Each utterance is played at one of these, drawn anew on every pass.
        waveforms: Whether to give "waveforms" `[samples]` in place of the features.
        shuffle, seed: Whether to read the files in a new random order on every pass.
        epochs: Passes over the files in one iteration; None for no end.
        worker_index, num_workers: The defaults come from `TF_CONFIG`.

    Returns:
        Dicts of "features" `[time, mel]`, "lengths", "ids" and "transcripts". Digital silence at
        the end of a recording is padding, as it is to the layers.
    """
    settings, factors = as_front_end(front_end), as_speeds(speeds)
    channel = None if channel is None else validation.integer("channel", channel)
    index, count = workers.own_shard(worker_index, num_workers)
    utterances, missing = find_utterances(source, columns, skip_unreadable)
    if missing:
        warnings.warn(
            str(BadFiles(f"Skipped {len(missing)} missing files.", missing)), stacklevel=2
        )
    # The graph holds only numbers, so a corpus of any size fits in it.
    share = utterances[index::count]
    numbers = file_order(tf.data.Dataset.range(len(share)), shuffle, seed, epochs)
    skipped = Skipped(len(share))

    def load(number: int, chance: int = 0) -> tuple[bool, np.ndarray, bytes, bytes, bytes]:
        u = share[number]
        try:
            samples = samples_of(u, settings, channel, factors[chance % len(factors)])
        except ValueError as error:
            if not skip_unreadable:
                raise
            skipped.add(number, error)
            return False, np.zeros(0, np.float32), b"", b"", b""
        name, text, file = map(as_bytes, (u.id, u.transcript or "", u.origin + u.path))
        return True, samples, name, text, file

    @graph.no_autograph
    def decode(*numbers: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        kinds, shapes = [tf.bool, tf.float32, *[tf.string] * 3], [[], [None], [], [], []]
        loaded = tf.numpy_function(load, numbers, kinds, stateful=False)
        readable, samples, name, text, file = map(tf.ensure_shape, loaded, shapes)
        if waveforms:
            length = infer_waveform_length(settings, samples)
            return readable, as_element(samples, length, name, text, "waveforms")
        return readable, as_element(*extract_features(settings, samples, file), name, text)

    if len(factors) > 1:
        chances = seeds.random_dataset(seeds.derive_key(seed, "speeds", index))
        numbers = tf.data.Dataset.zip((numbers, chances))
    dataset = numbers.map(decode, tf.data.AUTOTUNE)
    if skip_unreadable:
        dataset = dataset.filter(graph.no_autograph(lambda readable, _: readable))
    dataset = dataset.map(graph.no_autograph(lambda _, element: element))
    return as_reader(dataset, Reader(settings, len(share), epochs), count)
