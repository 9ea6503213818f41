"""Which of a job's workers this process is."""

from __future__ import annotations

import json
import os

from specaugment_tf import validation


def _from_environment() -> tuple[int, int]:
    """(index, count) among the chief and workers of `TF_CONFIG`; (0, 1) for any other process."""
    config = json.loads(os.environ.get("TF_CONFIG") or "{}")
    cluster, task = config.get("cluster", {}), config.get("task", {})
    chiefs, workers = len(cluster.get("chief", ())), len(cluster.get("worker", ()))
    if task.get("type") not in ("chief", "worker") or "ps" in cluster or not chiefs + workers:
        return 0, 1
    return int(task.get("index", 0)) + chiefs * (task["type"] == "worker"), chiefs + workers


def own_index(worker_index: int | None) -> int:
    """`worker_index`, or this process's place in `TF_CONFIG`."""
    if worker_index is None:
        return _from_environment()[0]
    return validation.integer("worker_index", worker_index)


def own_shard(worker_index: int | None, num_workers: int | None) -> tuple[int, int]:
    """(index, count), each from `TF_CONFIG` unless given."""
    known = _from_environment()[1]
    count = validation.integer("num_workers", known if num_workers is None else num_workers, 1)
    if worker_index is None and count not in (1, known):
        raise ValueError(
            f"num_workers={count} reads one share of the data in each of {count} processes, so it "
            f"needs a worker_index, or a TF_CONFIG with {count} workers. To read everything in one "
            "process, leave it out: decoding uses all cores anyway."
        )
    index = 0 if count == 1 and worker_index is None else own_index(worker_index)
    if index >= count:
        raise ValueError(f"worker_index must be below num_workers ({count}), got {index}.")
    return index, count
