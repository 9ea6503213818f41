"""examples/train.py, with each strategy that CPUs can run."""

import pytest
from helpers import ROOT, run_python
from integration.test_distributed import run_two_workers

import specaugment_tf as sa

TRAIN = ROOT / "examples" / "train.py"


@pytest.fixture(scope="module")
def librispeech_records(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("librispeech")
    assert sa.prepare_records(data / "librispeech", folder, progress=False).utterances == 96
    return folder


@pytest.mark.parametrize("strategy", ["default", "mirrored", "multi-worker"])
def test_the_example_trains_on_librispeech_records(librispeech_records, strategy):
    options = "--strategy", strategy, "--epochs", 2, "--steps", 8, "--batch-size", 2, "--width", 16
    arguments = TRAIN, librispeech_records, *options, "--cpu-replicas", 1 + (strategy == "mirrored")
    outputs = (
        run_two_workers(*arguments) if strategy == "multi-worker" else [run_python(*arguments)]
    )
    for output in outputs:
        assert f"{1 + (strategy != 'default')} replicas" in output
        first, last = (float(line.split()[-1]) for line in output.splitlines() if "loss" in line)
        assert 0 < last < first
