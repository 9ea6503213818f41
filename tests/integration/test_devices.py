"""What another device would do with a graph, as far as a CPU can show it."""

import re

import numpy as np
import pytest
import tensorflow as tf
from helpers import needs_current, noise, padded

import specaugment_tf as sa
from benchmarks import round_trips
from specaugment_tf.policy import NAMED_POLICIES
from specaugment_tf.runtime import compiling, graph

FRONT_ENDS = None, "kaldi", "whisper", "librosa"


@pytest.fixture
def traced_anew():
    """Keeps the traces of a test that pretends apart from all others."""
    graph._traced.cache_clear()
    yield graph._traced.cache_clear
    graph._traced.cache_clear()


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_gpus_schedule_equals_the_tiles(monkeypatch, traced_anew, front_end):
    sizes = 9001, 4000, 300, 0
    x = padded([noise(n) * 0.1 for n in sizes])
    cases = (x, None), (x, sizes), (x[:, :100], None), (x[:, :0], None), (x[0], None)
    expected = [sa.log_mel(x, front_end, lengths=lengths) for x, lengths in cases]
    traced_anew()
    monkeypatch.setattr(graph, "unless_on_gpu", lambda _: tf.constant(False))
    for (x, lengths), tiled in zip(cases, expected, strict=True):
        np.testing.assert_allclose(sa.log_mel(x, front_end, lengths=lengths), tiled, atol=1e-4)


def test_a_visible_gpu_changes_no_front_ends_graph(monkeypatch, traced_anew):
    def kinds():
        traced_anew()
        function = tf.function(lambda x: sa.log_mel(x, "whisper"))
        library = function.get_concrete_function(tf.TensorSpec([None])).graph.as_graph_def().library
        return sorted(node.op for f in library.function for node in f.node_def)

    without = kinds()
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda *_: [gpu])
    assert kinds() == without
    assert without.count("FFT") == 2  # one for each schedule


@pytest.mark.parametrize("compiled", [False, True])
def test_neither_a_cpu_nor_xla_is_taken_for_a_gpu(compiled):
    choose = tf.function(
        lambda: graph.unless_on_gpu(lambda: tf.constant(True)), jit_compile=compiled
    )
    assert choose()


@needs_current
@pytest.mark.parametrize("case", range(9))
def test_a_layer_would_copy_two_tensors_at_most_from_a_gpu_to_its_host(case):
    _, layer, spec = list(round_trips.layers())[case]
    assert all(len(to_host) <= 2 for to_host, _ in round_trips.both_ways(layer, spec))


@needs_current
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x * 2 + tf.cast(tf.size(x) + 1, x.dtype), (0, 1)),
        (lambda x: tf.cast(x, tf.int32) + 1, (1, 0)),
        (lambda x: tf.cast(x, tf.int64) + 1, (0, 0)),
        (lambda x: tf.cond(x[0] > 0, lambda: x, lambda: tf.exp(x)), (1, 0)),
        (lambda x: tf.cast(tf.split(tf.cast(x, tf.uint64), 2)[0], x.dtype), (1, 1)),
        (graph.on_host()(tf.exp), (1, 0)),
    ],
)
def test_copies_are_counted_as_the_kernels_place_their_tensors(function, expected):
    assert tuple(map(len, round_trips.copies(function, tf.TensorSpec([None])))) == expected


def test_the_mel_filters_ask_xla_for_more_than_bfloat16():
    function = tf.function(lambda x: sa.log_mel(x), jit_compile=True)
    hlo = function.experimental_get_compiler_ir(tf.zeros([2, 4000]))("hlo")
    (product,) = (line for line in hlo.splitlines() if " dot(" in line)
    assert "operand_precision={high,high}" in product


@pytest.mark.parametrize(
    ("preset", "limit"), [("kaldi", 2e-3 - 1.6e-4), ("whisper", 1e-3 - 1.1e-4), ("librosa", 0.019)]
)
def test_the_presets_keep_their_limits_with_the_ten_bits_of_a_gpu(
    monkeypatch, traced_anew, preset, limit
):
    """Each limit is the documented one, less the preset's own distance from its reference."""

    def rounded(x):
        return tf.bitcast(
            tf.bitwise.bitwise_and(tf.bitcast(x, tf.int32) + 2**12, -(2**13)), x.dtype
        )

    speech = sa.read_audio(sa.example_audio())
    exact = sa.log_mel(speech, preset)
    traced_anew()
    monkeypatch.setattr(compiling, "close_matmul", lambda x, weights: rounded(x) @ rounded(weights))
    assert 0 < np.abs(sa.log_mel(speech, preset) - exact).max() < limit


@pytest.mark.parametrize("has_cuda", [False, True])
def test_kernels_are_compiled_for_the_cpu_beside_a_gpu_without_xla(
    monkeypatch, traced_anew, has_cuda
):
    x = noise(2, 300, 80)
    expected = sa.spec_augment(x, seed=(1, 2))
    traced_anew()
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda *_: ["a GPU"])
    monkeypatch.setattr(tf.test, "is_built_with_gpu_support", lambda: has_cuda)
    function = tf.function(lambda: sa.spec_augment(x, seed=(1, 2))).get_concrete_function()
    nodes = [n for f in function.graph.as_graph_def().library.function for n in f.node_def]
    devices = {
        n.device for n in nodes if "_XlaMustCompile" in n.attr and n.attr["_XlaMustCompile"].b
    }
    assert devices == {"" if has_cuda else "/device:CPU:0"}
    np.testing.assert_array_equal(function(), expected)


@pytest.mark.parametrize("name", NAMED_POLICIES)
def test_a_named_policy_needs_no_custom_call(name):
    function = tf.function(lambda x: sa.spec_augment(x, name, seed=(1, 2)), jit_compile=True)
    hlo = function.experimental_get_compiler_ir(tf.zeros([2, 300, 80]))("hlo")
    assert not re.search(r"custom.call|topk|f64\[", hlo)
