import re
import struct

import av
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from helpers import needs_addons, noise
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

import specaugment_tf as sa
from specaugment_tf.corpora import decoding

pytestmark = pytest.mark.compiled


def tone(rate=16000, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def in_dataset(path, **options):
    dataset = tf.data.Dataset.from_tensors(str(path)).map(lambda p: sa.read_audio(p, **options))
    assert dataset.element_spec == tf.TensorSpec([None])
    return next(iter(dataset))


FORMATS = [
    ("WAV", "PCM_U8", 1e-2),
    ("WAV", "PCM_16", 1e-4),
    ("WAV", "PCM_24", 1e-4),
    ("WAV", "PCM_32", 1e-4),
    ("WAV", "FLOAT", 1e-4),
    ("WAVEX", "PCM_24", 1e-4),
    ("WAVEX", "FLOAT", 1e-4),
    ("FLAC", "PCM_16", 1e-4),
    ("FLAC", "PCM_24", 1e-4),
    ("OGG", "VORBIS", 0.05),
    ("MP3", "MPEG_LAYER_III", 0.05),
    # TensorFlow I/O reads those above.
    ("WAV", "ULAW", 0.02),
    ("RF64", "PCM_16", 1e-4),
    ("OGG", "OPUS", 0.05),
    ("NIST", "PCM_16", 1e-4),
]


@pytest.mark.parametrize(("container", "encoding", "tolerance"), FORMATS)
def test_every_format_gives_the_tone_and_is_refused_when_cut(
    tmp_path, container, encoding, tolerance
):
    path = tmp_path / "caf\u00e9 take 1.WAV"
    soundfile.write(path, tone(seconds=3), 16000, encoding, format=container)
    for out in sa.read_audio(path), sa.read_audio(tf.constant(str(path))), in_dataset(path):
        assert (out.dtype, out.shape) == (tf.float32, (48000,))
        np.testing.assert_allclose(out[500:-500], tone(seconds=3)[500:-500], atol=tolerance)
    content = path.read_bytes()
    for share in 0.6, 0.85 if container == "MP3" else 0.98:
        path.write_bytes(content[: int(len(content) * share)])
        with pytest.raises(ValueError, match=re.escape(str(path))):
            sa.read_audio(path)


@needs_addons
@pytest.mark.parametrize(("container", "encoding", "tolerance"), FORMATS[:11])
def test_tensorflow_io_gives_the_tone(tmp_path, container, encoding, tolerance):
    soundfile.write(path := tmp_path / "tone", tone(), 16000, encoding, format=container)
    for out in sa.read_audio(path, decoder="tfio"), in_dataset(path, decoder="tfio"):
        np.testing.assert_allclose(out[500:-500], tone()[500:-500], atol=tolerance)


@needs_addons
def test_tensorflow_io_decodes_real_speech_with_no_python_callback(data, tmp_path):
    path = next((data / "librispeech").rglob("*.flac"))
    read = tf.function(lambda path: sa.read_audio(path, decoder="tfio"))
    np.testing.assert_array_equal(read(tf.constant(str(path))), soundfile.read(path)[0])
    graph = str(read.get_concrete_function(tf.TensorSpec([], tf.string)).graph.as_graph_def())
    assert "AudioReadableRead" in graph
    assert "PyFunc" not in graph
    (bad := tmp_path / "bad.wav").write_text("text")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"bad\.wav"):
        in_dataset(bad, decoder="tfio")


@pytest.mark.parametrize("decoder", ["pyav", pytest.param("tfio", marks=needs_addons)])
@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_stereo_is_mixed_or_picked_and_resampled(tmp_path, decoder, rate):
    soundfile.write(path := tmp_path / "a.flac", np.outer(tone(rate), [1, 0.5]), rate)
    for channel, gain in (None, 0.75), (0, 1), (1, 0.5):
        out = in_dataset(path, channel=channel, decoder=decoder)
        tolerance = 1e-3 if decoder == "pyav" else 0.03
        np.testing.assert_allclose(out[200:-200], gain * tone()[200:-200], atol=tolerance)


def test_loud_float_files_are_not_clipped(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", 4 * tone(), 16000, "FLOAT")
    assert np.max(sa.read_audio(path)) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 2_000_000_000, 0])
def test_a_wav_written_to_a_pipe_is_not_taken_for_truncated(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", tone(), 16000)
    content, unknown = path.read_bytes(), struct.pack("<I", size)
    path.write_bytes(content[:4] + unknown + content[8:40] + unknown + content[44:])
    np.testing.assert_allclose(sa.read_audio(path), tone(), atol=1e-4)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_the_libraries_sample_files_read_and_wavs_equal_scipy(data):
    folders = [data / "formats" / name for name in ("scipy", "soundfile", "librosa")]
    paths = [path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".txt"]
    assert len(paths) >= 18
    for path in paths:
        info = soundfile.info(path)
        assert abs(len(sa.read_audio(path)) - info.duration * 16000) <= 1
        if path.suffix == ".wav" and "ulaw" not in path.name:
            rate, pcm = wavfile.read(path)
            full = 1 if pcm.dtype.kind == "f" else 2.0 ** (8 * pcm.itemsize - 1)
            expected = (pcm.reshape(len(pcm), -1) / full - (pcm.dtype.kind == "u")).mean(axis=1)
            np.testing.assert_allclose(sa.read_audio(path, rate), expected, atol=1e-6)


def _too_long(path):
    soundfile.write(path, np.zeros(7201), 1, format="WAV")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no audio file"),
        (lambda path: path.mkdir(), "no audio file"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("not audio at all " * 50), "cannot be decoded"),
        (lambda path: soundfile.write(path, np.zeros(0), 16000), "is empty"),
        (lambda path: soundfile.write(path, [0, np.nan], 16000, "FLOAT"), "NaN or infinite"),
        (_too_long, "too long"),
    ],
)
def test_bad_files_are_named(tmp_path, write, message):
    write(path := tmp_path / "bad.wav")
    with pytest.raises((ValueError, FileNotFoundError), match=message) as error:
        sa.read_audio(path)
    assert str(path) in str(error.value)
    with pytest.raises(tf.errors.OpError, match=re.escape(str(path))):
        in_dataset(path)


def test_bad_arguments_are_named():
    for options in (
        {"channel": 1},
        {"sample_rate": 0},
        {"decoder": "ffmpeg"},
        {"offset": -1},
        {"duration": 0},
    ):
        with pytest.raises(ValueError, match=next(iter(options))):
            sa.read_audio(sa.example_audio(), **options)
    with pytest.raises(ValueError, match="path must be one"):
        sa.read_audio(tf.constant(["a.wav", "b.wav"]))


def test_one_utterance_reads_whole_in_every_everyday_form(data):
    original, _ = soundfile.read(next(data.rglob("1688-142285-0006.flac")), dtype="float32")
    paths = list((data / "formats" / "wild").iterdir())
    assert len(paths) == 11
    for path in paths:
        out = sa.read_audio(path).numpy()
        # An MP3 without a tag does not say how much of it is the encoder's delay.
        out = out[round(1105 * 16000 / 44100) :] if path.name == "vbr_pipe.mp3" else out
        assert 0 <= len(out) - len(original) < 1024, path
        assert np.corrcoef(out[: len(original)], original)[0, 1] > 0.7, path
        part = sa.read_audio(path, offset=3, duration=2)
        assert (
            np.corrcoef(part, sa.read_audio(path)[48000:80000])[0, 1] > 0.99 or "webm" in path.name
        )
        assert len(part) == 32000


def test_a_tagged_mp3_with_a_picture_is_refused_when_cut(data, tmp_path):
    (tmp_path / "a.mp3").write_bytes((data / "formats/wild/art.mp3").read_bytes()[:-15000])
    with pytest.raises(ValueError, match=r"a\.mp3 is truncated"):
        sa.read_audio(tmp_path / "a.mp3")


def encode(path, container, codec, samples, **tags):
    with av.open(path if hasattr(path, "write") else str(path), "w", format=container) as file:
        file.metadata.update(tags)
        stream = file.add_stream(codec, rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


PCM = (noise(80000) * 3000).astype(np.int16)
LOSSLESS = [
    "wav pcm_s16le",
    "flac flac",
    "aiff pcm_s16be",
    "ipod alac",
    "matroska flac",
    "ogg flac",
]


@pytest.fixture(scope="module", params=LOSSLESS)
def lossless(request, tmp_path_factory):
    return encode(tmp_path_factory.mktemp("audio") / "a", *request.param.split(), PCM)


@given(start=st.integers(0, 79999), count=st.integers(1, 8000) | st.none())
def test_a_segment_of_a_lossless_file_is_exact_to_the_sample(lossless, start, count):
    out = sa.read_audio(lossless, offset=start / 16000, duration=count and count / 16000)
    np.testing.assert_array_equal(out, PCM[start : count and start + count] / 2**15)


@pytest.mark.parametrize("decoder", ["pyav", pytest.param("tfio", marks=needs_addons)])
def test_parallel_calls_take_their_files_and_times_from_tensors(tmp_path, decoder):
    paths = [str(encode(tmp_path / f"{k}.flac", "flac", "flac", PCM // k)) for k in (1, 2)]
    rows = tf.data.Dataset.from_tensor_slices((paths * 20, np.arange(40) / 16))
    parts = rows.map(lambda p, t: sa.read_audio(p, offset=t, duration=2, decoder=decoder), 4)
    for i, part in enumerate(parts):
        np.testing.assert_array_equal(part, PCM[1000 * i :][:32000] // (1 + i % 2) / 2**15)


@pytest.mark.parametrize(
    ("times", "message"),
    [({"offset": 6}, "ends before 6 s"), ({"offset": 4, "duration": 2}, "ends at 5 s, but")],
)
def test_a_segment_past_the_end_is_refused(lossless, times, message):
    with pytest.raises(ValueError, match=message):
        sa.read_audio(lossless, **times)


def test_the_limit_holds_where_no_header_states_a_length_and_spares_segments(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SECONDS", 3)
    for path in (
        encode(tmp_path / "a", "adts", "aac", PCM),
        encode(tmp_path / "b", "flac", "flac", PCM),
    ):
        with pytest.raises(ValueError, match="too long"):
            sa.read_audio(path)
        assert len(sa.read_audio(path, offset=2, duration=2.5)) == 40000


@pytest.mark.parametrize("kind", ["w64", "caf"])
def test_w64_and_caf_are_read_whole_and_refused_when_cut(tmp_path, kind):
    class Pipe:
        written = b""

        def write(self, content):
            self.written += content

    odd, path, pipe = PCM[:-1], tmp_path / "a", Pipe()
    soundfile.write(path, odd, 16000, format=kind)
    encode(pipe, kind, "pcm_s16le", PCM)
    whole = [path.read_bytes(), encode(path, kind, "pcm_s16le", PCM).read_bytes()]
    # FFmpeg cannot read the W64 that it pipes.
    for content in [*whole, pipe.written] if kind == "caf" else whole:
        path.write_bytes(content)
        np.testing.assert_array_equal(sa.read_audio(path)[: len(odd)], odd / 2**15)
    for content in whole:
        path.write_bytes(content[:-100])
        with pytest.raises(ValueError, match="is truncated"):
            sa.read_audio(path)


def test_damage_in_the_middle_is_refused(tmp_path):
    content = bytearray(encode(path := tmp_path / "a.flac", "flac", "flac", PCM).read_bytes())
    content[60000:60004] = b"oops"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.flac (cannot be decoded|is truncated)"):
        sa.read_audio(path)


def test_tags_in_any_encoding_do_not_matter(tmp_path):
    path = encode(tmp_path / "a.wav", "wav", "pcm_s16le", PCM, title="cafe")
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    np.testing.assert_array_equal(sa.read_audio(path), PCM / 2**15)


def test_channels_that_cancel_give_the_speech(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.outer(tone(), [1, -0.9]), 16000)
    np.testing.assert_allclose(sa.read_audio(path), tone(), atol=1e-4)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_only_the_named_file_is_opened(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    encode("other.mp3", "mp3", "mp3", PCM)
    (tmp_path / "list.m3u8").write_text(playlist)
    with av.open("list.m3u8") as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with pytest.raises(ValueError, match="cannot be decoded"):
        sa.read_audio("list.m3u8")
    for name in "file:other.mp3", "concat:other.mp3|other.mp3":
        with pytest.raises(FileNotFoundError):
            sa.read_audio(name)
        soundfile.write(tmp_path / name, tone(), 16000, format="WAV")
        np.testing.assert_allclose(sa.read_audio(name), tone(), atol=1e-4)
