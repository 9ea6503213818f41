"""Every kind of manifest gives the same utterances, and a bad one names its line."""

import shutil

import numpy as np
import pytest
import soundfile
from unit.test_manifests import cut, write

import specaugment_tf as sa
from specaugment_tf import cli


@pytest.fixture(scope="module")
def layouts(data, tmp_path_factory):
    """Four real utterances in each layout; and their ids, texts and samples."""
    root = tmp_path_factory.mktemp("layouts")
    folder = sorted(data.glob("librispeech/test-other/*/*"))[0]
    lines = next(folder.glob("*.trans.txt")).read_text().splitlines()[:4]
    texts = dict(line.split(" ", 1) for line in lines)
    for name in "libri", "cv/clips", "hf/audio", "lj/wavs":
        (root / name).mkdir(parents=True)
        for key in texts:
            suffix = ".wav" if name == "lj/wavs" else ".flac"
            shutil.copy(folder / f"{key}.flac", root / name / f"{key}{suffix}")
    waves = {key: soundfile.read(folder / f"{key}.flac", dtype="float32")[0] for key in texts}
    long = np.concatenate(list(waves.values()))
    soundfile.write(root / "long.flac", long, 16000)
    soundfile.write(root / "stereo.wav", np.stack([long[::-1], long], 1), 16000)
    ends = np.cumsum([0, *map(len, waves.values())]) / 16000
    rows = list(zip(texts, texts.values(), ends[:-1].tolist(), np.diff(ends).tolist(), strict=True))

    def each(path, line, *header):
        return write(root / path, *header, *(line(*row) for row in rows))

    def nemo(**keys):
        return {"audio_filepath": "long.flac", **keys}

    for name in "libri/a.trans.txt", "data/whole/text", "data/cut/text":
        write(root / name, *lines)
    each("data/cut/segments", lambda k, _, s, d: f"{k} long {s} {s + d}")
    sources = {
        "LibriSpeech": root / "libri",
        "Common Voice": each(
            "cv/train.tsv", lambda k, t, *_: f"x\t{k}.flac\t{t}\t", "client_id\tpath\tsentence\tage"
        ),
        "audio folder": each(
            "hf/metadata.csv", lambda k, t, *_: f"audio/{k}.flac,{t}", "file_name,transcription"
        ).parent,
        "LJ Speech": each("lj/metadata.csv", lambda k, t, *_: f"{k}|raw|{t}").parent,
        "metadata.jsonl": each(
            "metadata.jsonl", lambda k, t, *_: {"file_name": f"libri/{k}.flac", "text": t}
        ),
        "NeMo, rounded": each(
            "whole.json",
            lambda k, t, _, d: nemo(audio_filepath=f"libri/{k}.flac", duration=round(d, 1), text=t),
        ),
        "NeMo segments": each(
            "nemo.json", lambda k, t, s, d: nemo(offset=s, duration=d, text=t, id=k)
        ),
        "Lhotse": each(
            "cuts.jsonl.gz", lambda k, t, s, d: cut(k, root / "stereo.wav", s, d, t, (3, 4))
        ),
        "Kaldi": each("data/whole/wav.scp", lambda k, *_: f"{k} libri/{k}.flac").parent,
        "Kaldi segments": write(root / "data/cut/wav.scp", f"long {root}/long.flac").parent,
        "pairs": [(folder / f"{key}.flac", text) for key, text in texts.items()],
        "dict": {str(folder / f"{key}.flac"): text for key, text in texts.items()},
    }
    return sources, texts, waves


def test_every_layout_gives_the_same_features_and_transcripts(layouts, tmp_path, recwarn):
    sources, texts, waves = layouts
    expected = {key: sa.log_mel(wave, lengths=len(wave)) for key, wave in waves.items()}
    options = {"training": False, "normalize": False}
    for name, source in sources.items():
        datasets = [sa.audio_batches(source, **options)]
        if name not in ("pairs", "dict"):
            assert cli.main(["prepare", str(source), str(tmp_path / name)]) == 0
            datasets.append(sa.record_batches(tmp_path / name, **options))
        for dataset in datasets:
            found = {e["ids"].decode(): e for e in dataset.unbatch().as_numpy_iterator()}
            assert {key: e["transcripts"].decode() for key, e in found.items()} == texts, name
            for key, e in found.items():
                np.testing.assert_allclose(e["features"][: e["lengths"]], expected[key], atol=1e-4)
    assert [w.message for w in recwarn if w.category is UserWarning] == []
