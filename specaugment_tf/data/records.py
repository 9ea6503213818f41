"""The record format.

A set is a folder of TFRecord shards and a manifest. The manifest is written last and holds each
shard's size, so a set that was interrupted or cut short is refused before any of it is read.
"""

from __future__ import annotations

import dataclasses
import fnmatch
import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from specaugment_tf.corpora.entries import Utterance, as_bytes
from specaugment_tf.data import shards
from specaugment_tf.data.utterances import as_element
from specaugment_tf.front_end import FrontEnd, as_front_end
from specaugment_tf.runtime.types import Size
from specaugment_tf.spectral.extent import extent_of
from specaugment_tf.statistics import Statistics

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
OFFSETS = "offsets.bin"  # little-endian int64, shard after shard

_AGAIN = "Copy the set again, or prepare a new one."
_FIELDS = {
    "id": tf.io.FixedLenFeature([], tf.string),
    "transcript": tf.io.FixedLenFeature([], tf.string),
    "length": tf.io.FixedLenFeature([], tf.int64),
    "silent_frames": tf.io.FixedLenFeature([], tf.int64, default_value=0),
    "features": tf.io.FixedLenFeature([], tf.string),  # little-endian float32 [time, mel]
}


class Shard(NamedTuple):
    """One TFRecord file of a set."""

    name: str
    utterances: int
    bytes: int


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a set holds. `left_out` says, for each file that could not be read, why."""

    front_end: FrontEnd
    shards: list[Shard]
    left_out: list[str]
    statistics: Statistics | None = None

    @property
    def utterances(self) -> int:
        """How many the set holds."""
        return sum(shard.utterances for shard in self.shards)

    def to_json(self) -> str:
        """The content of `manifest.json`."""
        content = {
            "format_version": FORMAT_VERSION,
            "front_end": self.front_end.to_dict(),
            "shards": [shard._asdict() for shard in self.shards],
            "left_out": self.left_out,
            "statistics": self.statistics and self.statistics.to_dict(),
        }
        return json.dumps(content, indent=2)


def serialize(
    front_end: FrontEnd, utterance: Utterance, features: np.ndarray, length: int
) -> bytes:
    """Return the record of `[time, mel]` features, of which `length` frames are valid."""
    silent_frames = len(features) - _stored_frames(front_end, length)
    example = tf.train.Example()
    fields = example.features.feature
    fields["id"].bytes_list.value.append(as_bytes(utterance.id))
    fields["transcript"].bytes_list.value.append(as_bytes(utterance.transcript or ""))
    fields["length"].int64_list.value.append(length + silent_frames)
    if silent_frames:
        fields["silent_frames"].int64_list.value.append(silent_frames)
    fields["features"].bytes_list.value.append(features.astype("<f4", copy=False).tobytes())
    return bytes(example.SerializeToString(deterministic=True))


def is_record_set(directory: str | os.PathLike[str]) -> bool:
    """Whether a folder holds shards. A corpus of audio may have a `manifest.json` too."""
    folder = os.fspath(directory)
    names = tf.io.gfile.listdir(folder) if folder and tf.io.gfile.isdir(folder) else ()
    return any(fnmatch.fnmatch(name, "features-*-of-*.tfrecord") for name in names)


def read_manifest(directory: str | os.PathLike[str]) -> Manifest:
    """The manifest of a set, once every shard is found to be there in full."""
    path = os.path.join(directory, MANIFEST)
    if not tf.io.gfile.exists(os.fspath(directory)):
        raise FileNotFoundError(f"There is no folder at {directory}.")
    if not tf.io.gfile.exists(path):
        raise ValueError(
            f"{directory} has no {MANIFEST}: it is not a record set, or its writing was "
            "interrupted. Run `specaugment-tf prepare` into an empty folder."
        )
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            content = json.loads(file.read())
        if (version := content["format_version"]) == FORMAT_VERSION:
            files = [Shard(**shard) for shard in content["shards"]]
            front_end, stored = as_front_end(content["front_end"]), content.get("statistics")
            statistics = Statistics(**stored) if stored else None
            manifest = Manifest(front_end, files, content["left_out"], statistics)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged ({error!r}). {_AGAIN}") from error
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade specaugment_tf."
        )
    for shard in manifest.shards:
        path = os.path.join(directory, shard.name)
        if not tf.io.gfile.exists(path):
            raise ValueError(f"The shard {path} is missing. {_AGAIN}")
        if (size := tf.io.gfile.stat(path).length) != shard.bytes:
            raise ValueError(
                f"The shard {path} is truncated or changed: it has {size} bytes, not "
                f"{shard.bytes}. {_AGAIN}"
            )
    _check_width(directory, manifest)
    return manifest


def _stored_frames(front_end: FrontEnd, length: Size) -> Size:
    """How many frames a record holds: with `pad_to_seconds`, more than its length."""
    return extent_of(front_end).output_frames(None) or length


def _check_width(directory: str | os.PathLike[str], manifest: Manifest) -> None:
    """Holds the manifest's number of mels against the first record that has frames."""
    front_end = manifest.front_end
    for shard in manifest.shards:
        path = os.path.join(directory, shard.name)
        for record in shards.contents(path, shard.bytes):
            try:
                fields = tf.train.Example.FromString(record).features.feature
                (length,) = fields["length"].int64_list.value
                (data,) = fields["features"].bytes_list.value
            except (DecodeError, ValueError) as error:
                raise ValueError(f"The shard {path} is damaged. {_AGAIN}") from error
            if frames := _stored_frames(front_end, length):
                if (mels := len(data) / 4 / frames) != front_end.num_mels:
                    raise ValueError(
                        f"The manifest of {directory} gives num_mels={front_end.num_mels}, but its "
                        f"records hold {mels:g}. For other features, prepare a new set."
                    )
                return


def read_offsets(directory: str | os.PathLike[str], manifest: Manifest) -> list[np.ndarray]:
    """For each shard, where its records start. A set without `offsets.bin` is searched for them."""
    path, counts = os.path.join(directory, OFFSETS), [s.utterances for s in manifest.shards]
    if tf.io.gfile.exists(path):
        with tf.io.gfile.GFile(path, "rb") as file:
            data = file.read()
        if len(data) == 8 * manifest.utterances:
            return np.split(np.frombuffer(data, "<i8"), np.cumsum(counts)[:-1])
    paths = [os.path.join(directory, shard.name) for shard in manifest.shards]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(shards.find_offsets, paths, [s.bytes for s in manifest.shards]))
    for path, offsets, count in zip(paths, found, counts, strict=True):
        if len(offsets) != count:
            raise ValueError(
                f"The shard {path} holds {len(offsets)} records, not {count}. {_AGAIN}"
            )
    return [np.array(offsets, np.int64) for offsets in found]


def parse(front_end: FrontEnd, record: tf.Tensor) -> dict[str, tf.Tensor]:
    """The inverse of `serialize`, as an element of the readers."""
    fields = tf.io.parse_single_example(record, _FIELDS)
    features = tf.io.decode_raw(fields["features"], tf.float32)
    length = tf.cast(fields["length"], tf.int32)
    features = tf.reshape(features, [_stored_frames(front_end, length), front_end.num_mels])
    length -= tf.cast(fields["silent_frames"], tf.int32)
    return as_element(features, length, fields["id"], fields["transcript"])
