"""What earlier releases stored keeps its meaning. Which draws a seed gives is no part of that."""

import dataclasses
import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ADDONS_STACK, ROOT
from own_operations import Louder

import specaugment_tf as sa

FIXTURES = ROOT / "tests" / "fixtures"
KERAS = "keras2" if ADDONS_STACK else "keras3"


def assert_holds(config, stored):
    for key, value in stored.items():
        if isinstance(value, dict):
            assert_holds(config[key], value)
        else:
            assert config[key] == value, key


def assert_layers_hold_stored_configs(model, path):
    for stored in json.loads(zipfile.ZipFile(path).read("config.json"))["config"]["layers"][1:]:
        if stored["class_name"] != "InputLayer":
            config = {k: v for k, v in stored["config"].items() if k != "dtype"}
            assert_holds(model.get_layer(config["name"]).get_config(), config)


def test_every_layer_keeps_its_settings_state_and_inference():
    path = FIXTURES / f"every_layer_{KERAS}.keras"
    model = keras.models.load_model(path)
    assert_layers_hold_stored_configs(model, path)
    assert {int(x.seed_state.numpy()[0]) for x in model.layers if hasattr(x, "seed_state")} == {256}
    waves, lengths, _, spectra, counts = np.load(path.with_suffix(".npz")).values()
    features = sa.log_mel(waves, sa.FrontEnd(num_mels=16), lengths=lengths)
    expected = sa.normalize(features, unit_variance=True), spectra, counts
    for out, wanted in zip(model([waves, lengths]), expected, strict=True):
        np.testing.assert_allclose(out, wanted, atol=5e-3)


def test_stored_layers_keep_the_defaults_that_they_were_made_with():
    layers = keras.models.load_model(FIXTURES / f"defaults_{KERAS}.keras").layers
    assert [layer.policy for layer in layers[2:-1]] == [
        sa.Policy(80, 27, 2, 100, 2),
        sa.RandPolicy(2, 0.5, fill=0),
        sa.Policy(80),
        sa.Policy(0, 0, 0, 100, 1),
        sa.Policy(0, 27, 1),
        sa.Policy(0, 27, 0),
    ]


@pytest.mark.parametrize("suffix", ["keras", "weights.h5", "ckpt"])
def test_models_weights_and_checkpoints_keep_their_state_and_inference(suffix):
    model = keras.models.load_model(FIXTURES / f"defaults_{KERAS}.keras")
    path = str(FIXTURES / f"defaults_{KERAS}.{suffix}")
    if suffix != "keras":
        model.set_weights([0 * weight for weight in model.get_weights()])
    if suffix == "weights.h5":
        model.load_weights(path)
    if suffix == "ckpt":
        tf.train.Checkpoint(model=model).read(path).assert_consumed()
    waves, expected, *weights = np.load(FIXTURES / f"defaults_{KERAS}.npz").values()
    tf.nest.map_structure(np.testing.assert_array_equal, model.get_weights(), weights)
    np.testing.assert_allclose(model(waves), expected, atol=1e-4)


def test_a_model_with_the_scaling_defaults_keeps_its_policies_state_and_inference():
    model = keras.models.load_model(FIXTURES / f"defaults_0.2_{KERAS}.keras")
    assert [layer.policy for layer in model.layers[2:-1]] == [
        sa.Policy.from_json((FIXTURES / "policy_v1_auto.json").read_text()),
        sa.RandPolicy(2, 0.5, fill="mean"),
        sa.Policy(80, time_warp_max_ratio=0.2),
        sa.Policy(0, 0, 0, 100, 1, 0.3),
        sa.Policy(freq_mask_width_ratio=0.34),
    ]
    waves, expected, *weights = np.load(FIXTURES / f"defaults_0.2_{KERAS}.npz").values()
    tf.nest.map_structure(np.testing.assert_array_equal, model.get_weights(), weights)
    np.testing.assert_allclose(model(waves), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["defaults_0.3", "mixed_layouts_0.3"])
def test_models_of_release_0_3_keep_their_settings_state_and_inference(name):
    path = FIXTURES / f"{name}_{KERAS}.keras"
    model = keras.models.load_model(path)
    assert_layers_hold_stored_configs(model, path)
    waves, expected, *weights = np.load(path.with_suffix(".npz")).values()
    tf.nest.map_structure(np.testing.assert_array_equal, model.get_weights(), weights)
    np.testing.assert_allclose(model(waves), expected, atol=1e-4)
    np.testing.assert_allclose(
        keras.models.clone_model(model).layers[1](model.layers[0](waves)),
        model.layers[1](model.layers[0](waves)),
    )
    assert np.abs(model(waves, training=True) - expected).max() > 0.1


def test_stored_layers_keep_the_fill_and_the_scaling_of_release_0_3():
    layers = keras.models.load_model(FIXTURES / f"defaults_0.3_{KERAS}.keras").layers
    auto = dataclasses.replace(sa.Policy.named("auto"), fill="mean")
    sizes = {"freq_mask_width": 7, "freq_mask_width_ratio": None, "time_mask_width": 50}
    choice = sa.RandPolicy(1, operations=[Louder(), sa.Policy(5)])
    listed = sa.SpecAugment([sa.TimeMasking(9, strength=0.5), Louder(3), auto, choice]).policy
    assert [layer.policy for layer in layers[2:-1]] == [
        auto,
        sa.RandPolicy(fill="mean"),
        dataclasses.replace(auto, **sizes),
        listed,
    ]
    assert sa.Policy.from_json((FIXTURES / "policy_list_0.3.json").read_text()) == listed
    assert sa.Policy.from_json((FIXTURES / "policy_rand_0.3.json").read_text()).fill == "mean"


def test_records_that_end_in_silence_keep_their_lengths_and_normalised_values():
    directory = FIXTURES / "records_v1_silence"
    expected = np.load(directory.with_suffix(".npz"))
    statistics = sa.Statistics(**json.loads((FIXTURES / "statistics_0.3.json").read_text()))
    assert statistics == sa.feature_statistics(directory)
    for key, normalize in ("per_utterance", True), ("with_statistics", statistics):
        (batch,) = sa.record_batches(directory, training=False, normalize=normalize)
        assert batch["lengths"] == expected["lengths"] == [98]
        np.testing.assert_allclose(batch["features"], expected[key], atol=1e-5)


def test_policy_files_keep_their_meaning():
    fixed, rand = ((FIXTURES / f"policy_v1_{name}.json").read_text() for name in ("ld", "rand"))
    assert sa.Policy.from_json(fixed) == sa.Policy.named("LD")
    assert sa.Policy.from_json(rand) == dataclasses.replace(sa.RandPolicy(), fill=0)


def test_records_still_open():
    (element,) = sa.read_records(FIXTURES / "records_v1")
    front_end = sa.read_manifest(FIXTURES / "records_v1").front_end
    assert front_end == sa.FrontEnd.from_preset("kaldi", num_mels=8)
    assert (element["ids"], element["lengths"]) == (b"synthetic_speech", 610)
    assert element["transcripts"].numpy().decode() == "THIS VOICE IS SYNTHÉTIQUE"
    expected = sa.log_mel(sa.read_audio(sa.example_audio()), front_end)
    np.testing.assert_allclose(element["features"], expected, atol=1e-3)


def test_records_keep_their_statistics():
    folder = FIXTURES / "records_v1_statistics"
    features = {e["ids"]: e["features"] for e in sa.read_records(folder).as_numpy_iterator()}
    assert sorted(features) == [b"sp1.1-synthetic_speech", b"synthetic_speech"]
    frames, stored = np.concatenate(list(features.values())), sa.read_manifest(folder).statistics
    assert stored.frames == len(frames)
    np.testing.assert_allclose(
        [stored.mean, stored.variance], [frames.mean(0), frames.var(0)], 1e-4
    )
