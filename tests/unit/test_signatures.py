"""Signatures that repeat another's arguments agree with it."""

import inspect

import pytest

import specaugment_tf as sa


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def test_the_front_end_layers_name_every_setting_with_its_default():
    assert defaults(sa.LogMelSpectrogram.__init__) == {**defaults(sa.FrontEnd), "data_format": None}
    assert defaults(sa.STFT.__init__) == {**defaults(sa.Framing), "power": 1, "data_format": None}


@pytest.mark.parametrize(
    ("pipeline", "reader"),
    [(sa.audio_batches, sa.read_utterances), (sa.record_batches, sa.read_records)],
)
def test_the_pipelines_name_the_options_of_their_two_parts(pipeline, reader):
    implied = {"shuffle": False, "front_end": None}
    assert defaults(pipeline) | implied == defaults(reader) | defaults(sa.make_batches)
