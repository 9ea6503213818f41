"""Corpora, records and the one-call pipelines."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from corpora import LENGTHS, TRANSCRIPTS, ids_of
from helpers import noise

import specaugment_tf as sa
from specaugment_tf.corpora.sources import find_utterances
from specaugment_tf.data import prepare

pytestmark = pytest.mark.compiled


def test_evaluation_batches_hold_every_utterance_whole_and_unaugmented(batches, corpus):
    dataset = batches(2, training=False)
    assert dataset.element_spec["features"].shape.as_list() == [None, None, 80]
    assert sorted(ids_of(dataset)) == sorted(TRANSCRIPTS)
    assert ids_of(dataset) == ids_of(dataset)
    assert {batch["features"].shape[1] for batch in dataset} == {100, 200, 400, 7200}
    for element in dataset.unbatch().as_numpy_iterator():
        name, length = element["ids"].decode(), element["lengths"]
        assert element["transcripts"].decode() == TRANSCRIPTS[name]
        assert length == LENGTHS[int(name[-4:])]
        raw = sa.log_mel(sa.read_audio(next(corpus.rglob(f"{name}.flac")))).numpy()
        expected = raw - raw.sum(axis=0) / max(length, 1)
        np.testing.assert_allclose(element["features"][:length], expected, atol=1e-3)
        assert not element["features"][length:].any()


def test_folders_as_people_have_them(tmp_path):
    folder = tmp_path / "d\u00e9j\u00e0 vu [1]"
    (folder / "other").mkdir(parents=True)
    for name in "a.WAV", "b.flac", "c.wav", "other/c.wav":
        soundfile.write(folder / name, noise(999) / 9, 16000)
    for name in "._a.WAV", "._x.trans.txt", "notes.txt":
        (folder / name).write_bytes(b"\0\5\xff")
    (folder / "other" / "loop").symlink_to(folder)
    text = "\ufeffa  HELLO\tTHERE \r\n\r\n  \r\nb\tCAF\u00c9\r\nc\r\n"
    (folder / "x.trans.txt").write_bytes(text.encode())
    found = {e["ids"]: e["transcripts"] for e in sa.read_utterances(folder).as_numpy_iterator()}
    assert found == {
        b"a": b"HELLO THERE",
        b"b": "CAFÉ".encode(),
        b"c.wav": b"",
        b"other/c.wav": b"",
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a CAFÉ".encode("cp1252"), "not UTF-8"),
        ("a CAFE".encode("utf-16-le"), "not UTF-8"),
        (b"a ONE\na TWO", "line 2: a already has another"),
    ],
)
def test_unreadable_transcripts_are_named(tmp_path, content, message):
    (tmp_path / "a.wav").touch()
    (tmp_path / "x.trans.txt").write_bytes(content)
    with pytest.raises(ValueError, match=rf"x\.trans\.txt.*{message}"):
        find_utterances(tmp_path)


@pytest.mark.parametrize("text", ["b TEXT", ""])
def test_audio_that_its_folders_transcripts_miss_is_pointed_out(tmp_path, text):
    (tmp_path / "a.wav").touch()
    (tmp_path / "x.trans.txt").write_text(text)
    with pytest.warns(UserWarning, match=r"a\.wav, have no line"):
        find_utterances(tmp_path)


def test_missing_and_empty_folders_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        sa.audio_batches(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="Found no audio files"):
        sa.audio_batches(tmp_path)


def test_prepare_never_overwrites(corpus, records, monkeypatch):
    before = {path: path.read_bytes() for path in records.iterdir()}
    with pytest.raises(FileExistsError, match="nothing is overwritten"):
        sa.prepare_records(corpus, records)
    monkeypatch.chdir(records)
    with pytest.raises(ValueError, match="empty string"):
        sa.prepare_records(corpus, "")
    assert {path: path.read_bytes() for path in records.iterdir()} == before


def test_prepare_keeps_the_good_files_and_raises_for_the_bad(corpus, tmp_path):
    (bad := tmp_path / "bad.wav").write_text("text")
    files = [bad, *corpus.rglob("0-*.flac")]
    with pytest.raises(ValueError, match=r"1 of 5 files were left out(.|\n)*bad\.wav"):
        sa.prepare_records(files, tmp_path / "out", progress=False)
    assert len(list(sa.read_records(tmp_path / "out"))) == 4


def test_an_interrupted_set_is_refused(corpus, tmp_path, monkeypatch):
    def interrupt(utterance, *rest):
        if utterance.id.endswith("5"):
            raise KeyboardInterrupt
        return encode(utterance, *rest)

    encode = prepare._encode
    monkeypatch.setattr(prepare, "_encode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sa.prepare_records(corpus, tmp_path, progress=False)
    assert list(tmp_path.glob("*.tfrecord"))
    with pytest.raises(ValueError, match="interrupted"):
        sa.record_batches(tmp_path)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*3-of*", lambda path: path.write_bytes(path.read_bytes()[:-1]), "truncated"),
        ("*3-of*", lambda path: path.unlink(), "is missing"),
        ("*.json", lambda path: path.write_text(path.read_text()[:99]), "damaged"),
        ("*.json", lambda path: path.write_text(json.dumps({"format_version": 2})), "Upgrade"),
        ("*.json", lambda path: edit(path, '"num_mels": 80', '"num_mels": 40'), "records hold 80"),
        ("*0-of*", lambda path: path.write_bytes(b"\xff" * path.stat().st_size), "damaged"),
    ],
)
def test_a_damaged_set_is_refused_before_any_is_read(records, tmp_path, pattern, damage, message):
    copy = shutil.copytree(records, tmp_path / "copy")
    damage(next(copy.glob(pattern)))
    with pytest.raises(ValueError, match=message):
        sa.record_batches(copy)
