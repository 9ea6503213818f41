"""Reading TFRecord files from any record on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

# A record is its size in 8 bytes, a checksum of 4, its content and another checksum.
_HEAD, _TAIL = 12, 4


def _open(path: str) -> Any:
    # GFile reads half a megabyte at every seek, which is the whole of a local file for nothing.
    return open(path, "rb") if os.path.isfile(path) else tf.io.gfile.GFile(path, "rb")


def stored_size(record: bytes) -> int:
    """How many bytes of a file the record takes."""
    return _HEAD + len(record) + _TAIL


def _walk(file: Any, size: int) -> Iterator[tuple[int, int]]:
    """Each record's offset and the size of its content, at whose start it leaves the file."""
    offset = 0
    while offset < size:
        file.seek(offset)
        length = int.from_bytes(file.read(_HEAD)[:8], "little")
        yield offset, min(length, size - offset)
        offset += _HEAD + length + _TAIL


def find_offsets(path: str, size: int) -> list[int]:
    """Where each record of a file of `size` bytes starts. Only the records' heads are read."""
    with _open(path) as file:
        return [offset for offset, _ in _walk(file, size)]


def contents(path: str, size: int) -> Iterator[bytes]:
    """The records of a file, without TensorFlow's runtime."""
    with _open(path) as file:
        yield from (file.read(length) for _, length in _walk(file, size))


def read_run(path: tf.Tensor, offset: tf.Tensor, count: tf.Tensor) -> tf.data.Dataset:
    """`count` records, from the one at `offset` on. `tf.data.TFRecordDataset` takes no offset."""
    records = tf.raw_ops.TFRecordDatasetV2(
        filenames=path, compression_type="", buffer_size=0, byte_offsets=offset
    )
    return tf.data.experimental.from_variant(records, tf.TensorSpec([], tf.string)).take(count)
