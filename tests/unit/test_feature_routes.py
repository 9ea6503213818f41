"""One waveform has one set of features, whichever interface computes them."""

import keras
import numpy as np
import pytest
import soundfile
from helpers import noise, padded
from hypothesis import example, given, settings
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf.layers.compat import mask_of

pytestmark = pytest.mark.compiled

FRONT_ENDS = {
    "default": sa.FrontEnd(),
    **{name: sa.FrontEnd.from_preset(name) for name in ("kaldi", "whisper", "librosa")},
}
ENDINGS = {
    "silence": lambda count: np.zeros(count),
    "below the floor": lambda count: noise(count, seed=1) * 1e-12,
    "tone": lambda count: np.sin(2 * np.pi * (np.arange(count) % 16) / 16) / 4,
    "noise": lambda count: noise(count, seed=2) * 0.01,
}


def get_only_example(batches, key="features"):
    (batch,) = batches
    return batch[key][0].numpy(), int(batch["lengths"][0])


def assert_equal_after_padding(actual, expected):
    actual, expected = padded([np.asarray(actual), np.asarray(expected)])
    np.testing.assert_allclose(actual, expected, atol=2e-3, equal_nan=False)


def count_valid_frames(normalized):
    return len(np.trim_zeros(np.any(normalized, axis=1), "b"))


@pytest.mark.parametrize("front_end", FRONT_ENDS.values(), ids=FRONT_ENDS)
@given(
    sample_counts=st.lists(
        st.tuples(st.integers(3000, 6000), st.integers(0, 6000)),
        min_size=len(ENDINGS),
        max_size=len(ENDINGS),
    )
)
@example(sample_counts=[(4000, 6000)] * len(ENDINGS))
@settings(max_examples=3)
def test_functions_layers_audio_batches_and_records_agree(
    tmp_path_factory, front_end, sample_counts
):
    directory = tmp_path_factory.mktemp("routes")
    waveforms = {}
    for (name, make_ending), (body_size, ending_size) in zip(
        ENDINGS.items(), sample_counts, strict=True
    ):
        parts = noise(body_size, seed=body_size) * 0.1, make_ending(ending_size)
        waveforms[name] = np.concatenate(parts).astype(np.float32)
        soundfile.write(directory / f"{name}.wav", waveforms[name], front_end.sample_rate, "FLOAT")
    options = {"batch_size": 1, "training": False, "normalize": True}
    audio_batches = list(sa.audio_batches(directory, front_end=front_end, **options))
    sa.prepare_records(directory, directory / "records", front_end, progress=False)
    record_batches = list(sa.record_batches(directory / "records", **options))
    assert len(audio_batches) == len(record_batches) == len(ENDINGS)

    for batch in audio_batches + record_batches:
        waveform = waveforms[batch["ids"][0].numpy().decode()]
        expected = sa.normalize(sa.log_mel(waveform, front_end)).numpy()
        assert_equal_after_padding(batch["features"][0], expected)
        assert batch["lengths"] == [count_valid_frames(expected)]
    layers = [sa.LogMelSpectrogram(**front_end.to_dict()), sa.UtteranceNormalization()]
    for waveform in waveforms.values():
        expected = sa.normalize(sa.log_mel(waveform, front_end)).numpy()
        served = layers[1](layers[0](waveform[None]))
        assert_equal_after_padding(served[0], expected)
        if front_end.mask_zero:
            assert np.sum(mask_of(served)) == count_valid_frames(expected)


@pytest.mark.parametrize("top_db", [None, 60])
def test_the_mask_ends_where_normalisation_infers_padding_for_any_length_of_silence(top_db):
    tails = [noise(size, seed=1) * 1e-12 for size in range(0, 1200, 40)]
    waveforms = padded([np.concatenate([noise(2000) * 0.1, tail]) for tail in tails])
    features = sa.LogMelSpectrogram(top_db=top_db)(waveforms)
    expected = [count_valid_frames(example) for example in sa.normalize(features.numpy())]
    assert np.sum(mask_of(features), axis=1).tolist() == expected
    assert expected[-1] < max(expected)  # A single frame at the floor is not padding.


@pytest.fixture
def keyword_path(tmp_path):
    """Half a second of speech, saved at 8 kHz with zeros up to one second."""
    speech = sa.read_audio(sa.example_audio(), 8000).numpy()[2000:5900]
    soundfile.write(tmp_path / "keyword.wav", np.pad(speech, (0, 4100)), 8000)
    return tmp_path / "keyword.wav"


def test_a_keyword_trained_from_records_is_served_alike_by_the_layers(keyword_path, tmp_path):
    sa.prepare_records([keyword_path], tmp_path / "records", progress=False)
    trained, length = get_only_example(sa.record_batches(tmp_path / "records", training=False))
    model = keras.Sequential([sa.LogMelSpectrogram(), sa.UtteranceNormalization()])
    assert_equal_after_padding(model(sa.read_audio(keyword_path)[None])[0], trained)
    assert 47 <= length <= 50  # 7,800 samples of speech, and the resampler's tail


@pytest.mark.parametrize("front_end", FRONT_ENDS.values(), ids=FRONT_ENDS)
def test_raw_and_globally_normalised_features_agree_too(keyword_path, tmp_path, front_end):
    expected = sa.log_mel(sa.read_audio(keyword_path, front_end.sample_rate), front_end)
    sa.prepare_records([keyword_path], tmp_path / "records", front_end, progress=False)
    (from_audio,) = sa.read_utterances([keyword_path], front_end)
    (from_records,) = sa.read_records(tmp_path / "records")
    for utterance in from_audio, from_records:
        assert_equal_after_padding(utterance["features"], expected)
        assert utterance["lengths"] == count_valid_frames(sa.normalize(expected))
    statistics = sa.feature_statistics(tmp_path / "records")
    assert statistics.frames == from_audio["lengths"]
    batches = sa.record_batches(tmp_path / "records", training=False, normalize=statistics)
    trained, _ = get_only_example(batches)
    assert_equal_after_padding(sa.GlobalNormalization(statistics)(expected), trained)


@pytest.mark.parametrize("front_end", FRONT_ENDS.values(), ids=FRONT_ENDS)
def test_waveform_batches_with_their_lengths_give_the_same_features(keyword_path, front_end):
    batches = sa.audio_batches([keyword_path], front_end=front_end, waveforms=True)
    waveform, length = get_only_example(batches, "waveforms")
    features = sa.LogMelSpectrogram(**front_end.to_dict())(waveform[None], [length])
    original = sa.read_audio(keyword_path, front_end.sample_rate)
    expected = sa.normalize(sa.log_mel(original, front_end))
    assert_equal_after_padding(sa.UtteranceNormalization()(features)[0], expected)
    np.testing.assert_array_equal(waveform[: len(original)], original)


def test_given_lengths_make_trailing_silence_audio(keyword_path):
    waveform = sa.read_audio(keyword_path)[None]
    features = sa.UtteranceNormalization()(sa.LogMelSpectrogram()(waveform, [16000]))
    assert count_valid_frames(features[0]) == 98
