"""Every kind of manifest gives the same utterances, and a bad one names its line."""

import csv
import gzip
import json
import os
import shutil

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from corpora import ids_of
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf import cli
from specaugment_tf.corpora.sources import find_utterances

pytestmark = pytest.mark.compiled


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{json.dumps(x) if isinstance(x, dict) else x}\n" for x in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def cut(name, file, start, duration, text, held=(0,), **recording):
    """A MonoCut, with the keys that Lhotse writes."""
    source = {"type": "file", "channels": list(held), "source": str(file)}
    times = {"start": 0, "duration": duration, "channel": held[-1]}
    return {
        "id": name,
        **times,
        "start": start,
        "supervisions": [{"id": name, "recording_id": "r", **times, "text": text}],
        "recording": {"id": "r", "sources": [source], "duration": 999, **recording},
        "type": "MonoCut",
    }


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", noise(32000) / 9, 16000)
    return tmp_path


def read(source, **options):
    utterances, _ = find_utterances(source, **options)
    return [(os.path.basename(u.path), u.transcript, u.offset, u.duration) for u in utterances]


@pytest.mark.parametrize(
    "text",
    [
        "path,text,start,end\na.wav,NA,0.5,1\nb.wav,007,,",
        "\ufeffsep=;\r\nAudio;;;\r\n;;;\r\nFile Name;TEXT;Start;End;\r\n"
        "a.wav;NA;0,5;1;\r\n;;\r\nb.wav;007",
        '"Text"\t"Path"\t"Offset"\t"Duration"\r"NA"\t"a.wav"\t".5"\t".5"\r"007"\t".\\b.wav"\t""\t""',
        "My corpus, part 1\n\n,path, text ,start,end\n, a.wav , NA,0.5,1\n"
        ",path, text ,start,end\n,b.wav,007,,",
    ],
    ids=["clean", "German", "quoted", "typed"],
)  # fmt: skip
def test_a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one(folder, text):
    assert read(write(folder / "x.csv", text)) == [
        ("a.wav", "NA", 0.5, 0.5),
        ("b.wav", "007", 0, None),
    ]


TEXTS = st.text("ab \"',;|\\é#0.", max_size=12).map(str.strip)


@given(st.lists(TEXTS, min_size=1, max_size=3), st.sampled_from(",;"))
def test_text_stays_text(tmp_path_factory, texts, delimiter):
    root = tmp_path_factory.mktemp("text")
    (root / "a.wav").touch()
    with open(root / "x.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("path", "text"), *(("a.wav", t) for t in texts)]
        )
    for path in (
        root / "x.csv",
        write(root / "x.json", *({"path": "a.wav", "text": t} for t in texts)),
    ):
        assert [row[1] for row in read(path)] == texts


def test_quotation_marks_survive_common_voices_tables_and_numbers_survive_json(folder):
    texts = ['"Unbalanced, he said', '"Whole."', '"Well," she said', '"He said ""no"""']
    path = write(folder / "x.tsv", "path\tsentence", *(f"a.wav\t{text}" for text in texts))
    assert [row[1] for row in read(path)] == [*texts[:3], 'He said "no"']
    assert read(write(folder / "x.json", '{"path": "a.wav", "text": 1.50}'))[0][1] == "1.50"


def test_unusual_columns_are_named_by_the_user(folder, capsys):
    path = write(folder / "x.csv", "clip,Label,text,start", "a.wav,yes,no,9")
    columns = {"audio": "clip", "text": "label", "offset": None}
    assert read(folder, columns=columns) == [("a.wav", "yes", 0, None)]
    flags = ["--column", "audio=clip", "--column", "text=label", "--column", "offset="]
    assert cli.main(["prepare", str(path), str(folder / "out"), *flags]) == 0
    assert [e["transcripts"] for e in sa.read_records(folder / "out")] == [b"yes"]


def test_nemos_duration_cuts_a_longer_file_and_a_tables_does_not(folder):
    nemo = write(folder / "x.json", {"audio_filepath": "a.wav", "duration": 1.5, "text": ""})
    table = write(folder / "x.csv", "path,duration", "a.wav,1.5")
    lengths = [next(iter(sa.read_utterances(p, waveforms=True)))["lengths"] for p in (nemo, table)]
    assert lengths == [24000, 32000]


def test_a_cut_of_a_slowed_recording_is_that_stretch_slowed(folder):
    time = np.arange(32000) / 16000
    soundfile.write(folder / "a.wav", np.sin(400 * time**2) / 2, 16000)
    slowed = [{"name": "Speed", "kwargs": {"factor": 0.8}}]
    path = write(folder / "x.jsonl", cut("c", "a.wav", 1.25, 1, "", transforms=slowed))
    (element,) = sa.read_utterances(path, waveforms=True)
    expected = np.sin(400 * (0.8 * (1.25 + time[:16000])) ** 2) / 2
    np.testing.assert_allclose(element["waveforms"][200:-200], expected[200:-200], atol=1e-3)


GOOD = {"audio_filepath": "a.wav", "text": "x"}
CUT = cut("c", "a.wav", 0, 1, "x")


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("x.csv", ["", "clip,text", "a.wav,x"], r"line 2: no column for the audio.*columns="),
        ("x.csv", ["path,label", "a.wav,x"], "line 1: no column for the text"),
        ("x.csv", ["path,text,Text", "a.wav,x,y"], "line 1: there are two columns"),
        ("x.csv", ["path,text", 'a.wav,"x', 'y"', "b.wav,x, y"], "line 4: there are more cells"),
        ("x.csv", ["path,text", 'a.wav,"x', "b.wav,y"], "line 2: unexpected end"),
        ("x.csv", ["path,text", ",x"], "line 2: the audio must be"),
        ("x.csv", ["path,start", "a.wav,0:01"], "line 2: the offset must be a number"),
        ("x.csv", ["path,start,end", "a.wav,2,1"], "line 2: a segment must end after"),
        ("x.json", [GOOD, "", '{"audio_fi'], "line 3: each line must hold one whole JSON object"),
        ("x.json", [GOOD, {**GOOD, "text": ["x"]}], "line 2: the text must be a string"),
        ("x.json", [{"type": "MixedCut"}], "line 1: this MixedCut is not.*save_audios"),
        ("x.json", [{**CUT, "duration": 0.5}], "line 1: a supervision reaches beyond"),
        ("x.json", [cut("c", "a.wav", 0, 1, "", transforms=[{"name": "Tempo"}])], "line 1:.*Tempo"),
        ("x.json", [json.dumps(CUT).replace("file", "command")], "line 1: the audio is a command"),
        (
            "wav.scp",
            ["a a.wav", "b touch ran |"],
            "line 2: b is a command.*never run. Put the path",
        ),
        ("wav.scp", ["a a.wav", "a b.wav"], "line 2: a must have exactly one"),
        ("segments", ["s a 0 -1", "t b 0 1"], "line 2: the recording b is not in wav.scp"),
        ("segments", ["s a 0"], "line 1: a line must be ID RECORDING START END"),
    ],
)
def test_a_bad_line_is_named(folder, monkeypatch, name, lines, message):
    monkeypatch.chdir(folder)
    scp, path = write(folder / "wav.scp", "a a.wav"), write(folder / name, *lines)
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        sa.audio_batches(scp if name == "segments" else path)
    assert not (folder / "ran").exists()


def test_a_folder_with_several_manifests_asks_which(folder):
    write(folder / "speakers.csv", "speaker,age", "1,30")
    write(folder / "a.json", {"path": "a.wav"})
    write(folder / "train.tsv", "path\ttext", "a.wav\tx")
    with pytest.warns(UserWarning, match=r"leaves out 1 recordings.*b\.wav"):
        assert read(folder) == [("a.wav", "x", 0, None)]
    write(folder / "test" / "metadata.jsonl", GOOD)
    with pytest.raises(ValueError, match=r"several manifests.*train\.tsv, .*metadata\.jsonl$"):
        sa.audio_batches(folder)


def test_every_recording_in_a_folder_is_read_whatever_its_name(data, tmp_path):
    folder = shutil.copytree(data / "formats" / "wild", tmp_path / "wild")
    folder.chmod(0o755)
    for name in "no_suffix", "call.dat":
        shutil.copy(folder / "phone.m4a", folder / name)
    write(folder / "LICENSE", "Free.")
    assert len(ids_of(sa.audio_batches(folder, policy=None))) == 13


@pytest.fixture
def faulty(folder):
    (folder / "bad.wav").write_text("text")
    names = "a", "gone", "bad", "b", "lost"
    return write(folder / "x.csv", "path,text", *(f"{name}.wav,x" for name in names))


def test_missing_files_are_all_named_before_anything_is_read(faulty, capsys):
    message = r"(?s)2 of 5.*x\.csv, line 3: .*gone\.wav.*x\.csv, line 6: .*lost\.wav"
    with pytest.raises(FileNotFoundError, match=message):
        sa.audio_batches(faulty)
    assert cli.main(["prepare", str(faulty), str(faulty.parent / "out")]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 3
    assert not (faulty.parent / "out").exists()


def test_an_unreadable_file_is_named_with_its_line(faulty):
    write(faulty, "path,text", "a.wav,x", "bad.wav,x")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"x\.csv, line 3: .*bad\.wav cannot"):
        list(sa.audio_batches(faulty))


def test_skipping_says_how_many_and_which(faulty):
    with pytest.warns(UserWarning, match="Skipped") as caught:
        ids = ids_of(sa.audio_batches(faulty, policy=None, skip_unreadable=True, epochs=3))
    assert sorted(ids) == ["a"] * 3 + ["b"] * 3
    missing, unreadable = (str(w.message) for w in caught if "Skipped" in str(w.message))
    assert all(part in missing for part in ("Skipped 2", "gone.wav", "lost.wav"))
    assert all(part in unreadable for part in ("Skipped 1 of 3", "line 4", "bad.wav"))
    assert (
        cli.main(["prepare", str(faulty), str(out := faulty.parent / "o"), "--skip-unreadable"])
        == 0
    )
    assert (sa.read_manifest(out).utterances, len(sa.read_manifest(out).left_out)) == (2, 3)


def test_missing_files_are_found_in_a_folder_of_many(tmp_path):
    paths = [tmp_path / f"{i}.wav" for i in range(150)]
    for path in paths[3:]:
        path.touch()
    paths[1].mkdir()
    paths[2].symlink_to(paths[0])
    with pytest.raises(FileNotFoundError, match="3 of 150") as error:
        sa.read_utterances(paths)
    assert error.value.lines[1:] == [f"There is no audio file at {path}." for path in paths[:3]]


@pytest.mark.filterwarnings("ignore:Skipped")
def test_an_endless_pipeline_with_nothing_readable_stops(faulty):
    with pytest.raises(tf.errors.InvalidArgumentError, match="None of the 1 utterances"):
        next(iter(sa.audio_batches([faulty.parent / "bad.wav"], skip_unreadable=True, epochs=None)))


def test_the_graph_does_not_grow_with_the_corpus(folder):
    def size(count):
        dataset = sa.read_utterances([(folder / "a.wav", "some text")] * count)
        return len(dataset._as_serialized_graph().numpy())

    assert size(20_000) < size(1) + 5000
