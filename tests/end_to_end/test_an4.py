"""The AN4 experiment."""

import json

import numpy as np
import pytest
from helpers import ROOT, run_python
from scipy import stats

from examples import an4


def speakers(utterances):
    return {path.parent.name for path in utterances}


def test_development_speakers_are_neither_trained_on_nor_in_the_test_set(data):
    (train, dev), (whole, test) = (an4.split(data / "an4", dev) for dev in (True, False))
    assert [len(speakers(part)) for part in (train, dev, whole, test)] == [62, 12, 74, 10]
    assert train | dev == whole
    assert not speakers(whole) & speakers(test)
    assert [len(whole), len(test)] == [948, 130]
    assert next(iter(whole.values())) == "YES"
    assert next(iter(test.values())) == "RUBOUT G M E F THREE NINE"


def test_the_interval_is_scipys_paired_bootstrap():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 12, 130)
    none = rng.binomial(sizes, 0.3, (3, 130))
    other = rng.binomial(none, 0.7)
    rates, intervals = an4.summarize({"none": none, "other": other}, sizes)
    assert rates["other"] == pytest.approx(other.sum() / (3 * sizes.sum()))
    expected = stats.bootstrap(
        (other.sum(0), none.sum(0), 3 * sizes),
        lambda a, b, n: (a.sum() - b.sum()) / n.sum(),
        paired=True,
        method="percentile",
    )
    assert intervals == {"other": pytest.approx(list(expected.confidence_interval), abs=2e-3)}


def test_a_short_run_learns_and_reports(data, tmp_path):
    options = "--dev", "--seeds", 1, "--arms", "default", "--steps", 500
    script, out = ROOT / "examples" / "an4.py", tmp_path / "results.json"
    run_python(script, "--data", data / "an4", *options, "--json", out)
    results = json.loads(out.read_text())
    assert results["dev_wer"]["default"] < 0.7  # Silence scores 1.
    assert results["dev_wer"]["default"] < results["dev_noisy_wer"]["default"]
