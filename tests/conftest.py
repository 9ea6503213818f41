import os
import zlib
from pathlib import Path
from unittest import mock

import keras
import pytest
import soundfile
import tensorflow as tf
from corpora import write_corpus
from hypothesis import HealthCheck, settings

import specaugment_tf as sa

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded(request):
    """What a test leaves unseeded draws the same in every run, whichever tests came before."""
    # TensorFlow would drop every optimised graph, to restart the random kernels of a seed that it
    # has seen. Each test has a seed of its own, so the graphs can stay.
    with mock.patch("tensorflow.python.pywrap_tfe.TFE_ContextClearCaches"):
        tf.keras.utils.set_random_seed(zlib.crc32(request.node.nodeid.encode()))


@pytest.fixture(scope="session")
def data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SPECAUGMENT_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip(f"real recordings are needed: set SPECAUGMENT_TEST_DATA (tried {folder})")
    return folder


@pytest.fixture(scope="session")
def speech(data):
    """Six real utterances of different lengths."""
    paths = sorted((data / "librispeech" / "test-other").rglob("*.flac"))[::10]
    return [soundfile.read(path, dtype="float32")[0] for path in paths]


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def records(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    sa.prepare_records(corpus, folder, num_shards=4, progress=False)
    return folder


@pytest.fixture
def precision(request):
    keras.mixed_precision.set_global_policy(request.param)
    yield request.param.removeprefix("mixed_")
    keras.mixed_precision.set_global_policy("float32")


@pytest.fixture(params=["audio", "records"])
def batches(request, corpus, records):
    build, source = {"audio": (sa.audio_batches, corpus), "records": (sa.record_batches, records)}[
        request.param
    ]
    return lambda *arguments, **options: build(source, *arguments, **options)
