"""Writing a record set from audio files."""

from __future__ import annotations

import collections
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import tensorflow as tf
from tqdm.auto import tqdm

from specaugment_tf import validation
from specaugment_tf.corpora.columns import Columns
from specaugment_tf.corpora.entries import Utterance
from specaugment_tf.corpora.sources import BadFiles, Source, find_utterances
from specaugment_tf.data import records
from specaugment_tf.data.extraction import extract_features
from specaugment_tf.data.loading import as_speeds, samples_of
from specaugment_tf.data.shards import stored_size
from specaugment_tf.front_end import FrontEnd, FrontEndLike, as_front_end
from specaugment_tf.statistics import Statistics

UTTERANCES_PER_SHARD = 256  # about 100 MB of LibriSpeech
FEWEST_SHARDS = 8
_UNFINISHED = records.MANIFEST + ".unfinished"


Copy = tuple[Utterance, float]  # with its speed
Encoded = tuple[bytes, Statistics] | str


def _encode(
    utterance: Utterance, speed: float, front_end: FrontEnd, channel: int | None
) -> Encoded:
    """The utterance's record and statistics, or the reason why there are none."""
    file = utterance.origin + utterance.path
    try:
        samples = samples_of(utterance, front_end, channel, speed)
        with tf.device("CPU"):
            features, length = extract_features(front_end, tf.constant(samples), file)
    except ValueError as error:
        return str(error)
    if not np.isfinite(features := features.numpy()).all():
        return f"{file} is so loud that its features overflow."
    if speed != 1:
        utterance = utterance._replace(id=f"sp{speed:g}-{utterance.id}")  # as Kaldi names them
    record = records.serialize(front_end, utterance, features, int(length))
    return record, Statistics.of(features[: int(length)])


def _encode_all(copies: list[Copy], front_end: FrontEnd, channel: int | None) -> Iterator[Encoded]:
    """`_encode` on all cores, in order, with a bounded number of results waiting."""
    cores = os.cpu_count() or 1
    pending: collections.deque[Future[Encoded]] = collections.deque()
    with ThreadPoolExecutor(cores + 1) as pool:
        for copy in copies:
            pending.append(pool.submit(_encode, *copy, front_end, channel))
            if len(pending) > 4 * cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def prepare_records(
    source: Source,
    directory: str | os.PathLike[str],
    front_end: FrontEndLike = None,
    *,
    num_shards: int | None = None,
    channel: int | None = None,
    columns: Columns = None,
    speeds: Sequence[float] | None = None,
    progress: bool = True,
    skip_unreadable: bool = False,
) -> records.Manifest:
    """Writes unaugmented log-mel features, with ids, transcripts and statistics, as TFRecords.

    Args:
        source, front_end, channel, columns: As in `read_utterances`.
        directory: A new or empty folder. Nothing is ever overwritten.
        num_shards: The default is one for every 256 files, and at least 8.
        speeds: Writes a copy at each of these speeds. But for 1, its id is such as `sp0.9-ID`.
        progress: Whether to show a progress bar.
        skip_unreadable: Files that cannot be read are left out of the set and named in the
            manifest. Unless this is true, an error names them too: missing ones at the start, and
            others once the set is written.
    """
    directory = validation.path("The output folder", directory)
    channel = None if channel is None else validation.integer("channel", channel)
    settings, factors = as_front_end(front_end), sorted(set(as_speeds(speeds)))
    utterances, left_out = find_utterances(source, columns, skip_unreadable)
    copies = [(u, speed) for speed in factors for u in utterances]
    if num_shards is None:
        num_shards = max(math.ceil(len(copies) / UTTERANCES_PER_SHARD), FEWEST_SHARDS)
    num_shards = min(validation.integer("num_shards", num_shards, 1), len(copies))
    _claim(directory)
    # Dealing the files out keeps a run of records from holding one speaker or word alone.
    dealt = [copies[i::num_shards] for i in range(num_shards)]
    results = _encode_all([copy for share in dealt for copy in share], settings, channel)
    shards, offsets, statistics = [], [], Statistics.of(np.zeros([0, settings.num_mels]))
    with tqdm(total=len(copies), unit="utterance", disable=not progress) as bar:
        for number, share in enumerate(dealt):
            name, written, size = f"features-{number:05d}-of-{num_shards:05d}.tfrecord", 0, 0
            with tf.io.TFRecordWriter(path := os.path.join(directory, name)) as writer:
                for result in itertools.islice(results, len(share)):
                    if isinstance(result, str):
                        left_out.append(result)
                    else:
                        writer.write(result[0])
                        offsets.append(size)
                        written, size = written + 1, size + stored_size(result[0])
                        statistics += result[1]
                    bar.update()
            shards.append(records.Shard(name, written, tf.io.gfile.stat(path).length))
    with tf.io.gfile.GFile(os.path.join(directory, records.OFFSETS), "wb") as file:
        file.write(np.array(offsets, "<i8").tobytes())
    if len(factors) > 1:
        left_out = list(dict.fromkeys(left_out))
    manifest = records.Manifest(
        settings, shards, left_out, statistics if statistics.frames else None
    )
    unfinished = os.path.join(directory, _UNFINISHED)
    with tf.io.gfile.GFile(unfinished, "w") as file:
        file.write(manifest.to_json())
    tf.io.gfile.rename(unfinished, os.path.join(directory, records.MANIFEST))
    if left_out and not skip_unreadable:
        heading = f"{len(left_out)} of {len(utterances)} files were left out of {directory}:"
        raise BadFiles(heading, left_out)
    return manifest


def _claim(directory: str) -> None:
    """Marks an empty folder as being written, so that a second run is refused at once."""
    gfile = tf.io.gfile
    if gfile.exists(directory) and (not gfile.isdir(directory) or gfile.listdir(directory)):
        raise FileExistsError(
            f"{directory} exists and is not an empty folder, and nothing is overwritten. "
            "Choose another, or delete it if it holds an interrupted set."
        )
    gfile.makedirs(directory)
    with gfile.GFile(os.path.join(directory, _UNFINISHED), "w") as file:
        file.write("")
