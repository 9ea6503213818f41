"""The manual's code, the notebooks, the examples and the benchmarks' tools all run."""

import json
import re
import runpy
import sys

import nbclient
import nbformat
import pytest
from helpers import ROOT, code_of, needs_current, run_python

import specaugment_tf as sa

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if code_of(p)], ids=lambda page: page.name)
def test_the_code_of_each_page_runs_as_written(page, tmp_path, monkeypatch, request):
    if "LibriSpeech" in (code := code_of(page)):
        (tmp_path / "LibriSpeech").symlink_to(request.getfixturevalue("data") / "librispeech")
    (tmp_path / "page.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    runpy.run_path("page.py", run_name="__main__")


def test_links_between_pages_lead_somewhere():
    links = [
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", p.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    names = [*sa.__all__, *sa.Policy().to_dict()]
    assert [name for name in names if not re.search(rf"\b{name}\b", reference)] == []
    front_ends = (ROOT / "docs" / "front-ends.md").read_text()
    assert [name for name in sa.FrontEnd().to_dict() if f"`{name}`" not in front_ends] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_draw(path, tmp_path):
    client = nbclient.NotebookClient(nbformat.read(path, 4), timeout=300)
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    notebook = client.execute(cwd=tmp_path, cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_a_short_digit_experiment_learns_and_reports(data, tmp_path):
    script, out = ROOT / "examples" / "connected_digits.py", tmp_path / "results.json"
    options = "--seeds", 1, "--folds", 1, "--epochs", 8, "--json", out
    for path in (data / "fsdd" / "recordings").glob("*.wav"):
        if int(path.stem.split("_")[2]) in (0, 1, *range(10, 20)):  # a quarter of the takes
            (tmp_path / path.name).symlink_to(path)
    run_python(script, "--data", tmp_path, *options)
    results = json.loads(out.read_text())
    arms = {"none", "masks", "specaugment", "randspecaugment", "default"}
    assert set(results["unseen_wer"]) == arms
    for run in results["runs"]:
        (_, first, _), *_, (_, last, _) = run["curve"]
        assert last < first / 2
    assert out.with_suffix(".png").exists()


def test_a_short_keyword_experiment_learns_with_the_default_policy(data):
    options = "--seeds", 1, "--folds", 1, "--epochs", 4, "--arms", "auto", "--dev"
    script, recordings = ROOT / "examples" / "keywords.py", data / "fsdd" / "recordings"
    output = run_python(script, "--data", recordings, *options)
    assert json.loads(output.splitlines()[-1])["auto"] > 0.4  # Chance is 0.1.


@needs_current
def test_exported_kernels_run_under_jax_and_match(data, tmp_path):
    pytest.importorskip("jax")
    options = {"cwd": ROOT, "env": {"SPECAUGMENT_TEST_DATA": str(data), "JAX_PLATFORMS": "cpu"}}
    jobs = "LD, padded", "log-mel and masks"
    sizes = "--batches", 4, "--seconds", 3, "--only", *jobs
    run_python("-m", "benchmarks.gpu_export", tmp_path, *sizes, **options)
    output = run_python("-m", "benchmarks.gpu_run", tmp_path, **options)  # It checks the results.
    assert all(f"| {job} | 4 |" in output for job in jobs)
