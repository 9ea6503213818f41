"""Replicas, workers and the tf.data service. Every server is started here, on loopback."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from corpora import TRANSCRIPTS, ids_of
from helpers import ROOT, assert_all_differ, run_python

import specaugment_tf as sa

SCRIPT = ROOT / "tests" / "strategy_script.py"


def run_two_workers(*arguments):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]}

    def worker(index):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        return run_python(*arguments, env={"TF_CONFIG": json.dumps(config)})

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(worker, range(2)))


def reports(outputs):
    return [json.loads(output.splitlines()[-1]) for output in outputs]


def test_mirrored_replicas_train_and_never_share_a_draw(records):
    (report,) = reports([run_python(SCRIPT, "mirrored", records)])
    for draws in report["draws"].values():
        assert len(draws) >= 4
        assert_all_differ(draws)
    assert sorted(report["ids"]) == sorted(TRANSCRIPTS)
    assert report["losses"][-1] < report["losses"][0]


def test_two_workers_with_one_seed_train_and_never_share_a_draw(records):
    first, second = reports(run_two_workers(SCRIPT, "multi-worker", records))
    for name, draws in first["draws"].items():
        assert_all_differ(draws + second["draws"][name])
    assert sorted(first["ids"] + second["ids"]) == sorted(TRANSCRIPTS)
    assert first["losses"] == pytest.approx(second["losses"])
    assert first["losses"][-1] < first["losses"][0]


@pytest.mark.timeout(200)
def test_the_data_service_runs_the_record_reader(records):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.split("://")[1]
    workers = [service.WorkerServer(service.WorkerConfig(address)) for _ in range(2)]
    reader = sa.read_records(records, shuffle=True, seed=1, epochs=3)
    assert b"PyFunc" not in reader._as_serialized_graph().numpy()
    served = reader.apply(service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target))
    # With the same features everywhere, a repeated draw shows as a repeated result.
    same = {"features": tf.random.normal([200, 80]), "lengths": 200}
    batches = list(sa.make_batches(served.map(lambda e: {**e, **same}), 2, seed=1))
    assert sorted(ids_of(batches)) == sorted([*TRANSCRIPTS] * 3)
    assert_all_differ(np.concatenate([batch["features"] for batch in batches]))
    assert dispatcher._num_workers() == len(workers)
