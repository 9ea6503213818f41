import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest
import soundfile
from helpers import noise

import specaugment_tf as sa
from specaugment_tf import cli


def command(*arguments, cwd):
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    program = Path(sys.executable).with_name("specaugment-tf")
    options = {"capture_output": True, "text": True, "timeout": 200}
    return subprocess.run([program, *arguments], cwd=cwd, env=environment, **options)


def test_the_installed_command_draws_the_picture_without_noise(tmp_path):
    result = command("preview", "-o", "out.png", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "Wrote out.png\n", "")
    assert matplotlib.image.imread(tmp_path / "out.png").std() > 0.1


def test_the_installed_command_fails_with_one_line(tmp_path):
    result = command("preview", "missing.wav", cwd=tmp_path)
    assert result.returncode == 1
    assert (
        result.stderr == "specaugment-tf: There is no audio file at missing.wav. Check the path.\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["preview", "--policy", "LX"], "Unknown policy 'LX'"),
        (
            ["preview", "--policy", "bad.json"],
            "bad.json is not a valid policy: Policy has no field",
        ),
        (["preview", "--policy", "none.json"], "none.json"),
        (["preview", "short.wav"], "shorter than one frame"),
        (["preview", "a\nb\x1b.wav"], r"a\nb\x1b.wav"),
        (["preview", "-o", "no/such/folder.png"], "no/such/folder.png"),
        (["preview", "short.wav", "-o", "short.wav"], "short.wav"),
        (["prepare", "nowhere", "out"], "no folder or manifest at nowhere"),
        (["prepare", ".", "."], "nothing is overwritten"),
        (["prepare", ".", "out", "--channel", "-1"], "channel must be from 0"),
        (["prepare", "", "out"], "got an empty string"),
        (["preview", "-o", ""], "got an empty string"),
    ],
)
def test_errors_are_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("bad.json").write_text('{"time_wrap": 3}')
    soundfile.write("short.wav", noise(99) / 9, 16000)
    assert cli.main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_listed_policy_can_be_edited_and_previewed(tmp_path, capsys):
    assert cli.main(["policies"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert listed == [
        "auto",
        "LB",
        "LD",
        "SM",
        "SS",
        "LibriFullAdapt",
        "Conformer",
        "RandSpecAugment",
    ]
    cli.main(["policies", "conformer"])
    edited = {**json.loads(capsys.readouterr().out), "fill": "noise"}
    (path := tmp_path / "mine.json").write_text(json.dumps(edited), encoding="utf-8-sig")
    for policy in str(path), "RandSpecAugment":
        assert cli.main(["preview", "--policy", policy, "-o", str(tmp_path / "a.png")]) == 0


def test_prepare_names_every_bad_file_and_fails(corpus, tmp_path, capsys):
    audio = shutil.copytree(corpus, tmp_path / "audio")
    (audio / "empty.wav").touch()
    (audio / "text.flac").write_text("text")
    assert cli.main(["prepare", str(audio), str(tmp_path / "out"), "--num-mels", "40"]) == 1
    errors = capsys.readouterr().err
    assert all(part in errors for part in ("empty.wav", "text.flac", "14/14"))
    manifest = sa.read_manifest(tmp_path / "out")
    assert (manifest.utterances, len(manifest.left_out), manifest.front_end.num_mels) == (12, 2, 40)
