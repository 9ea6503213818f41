"""What compiling costs over many lengths, and how time and memory grow. Linux only.

python -m benchmarks.scaling
"""

import functools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import inputs, report


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def job(name):
    """(the function, the input for a duration), each called as users do."""
    import tensorflow as tf

    import specaugment_tf as sa

    if name == "LD":
        layer = sa.SpecAugment("LD")
        return lambda x: layer(x, training=True), lambda s: tf.constant(inputs.features(32, s, 80))
    if name == "one elementwise pass":
        return lambda x: x * 2, job("LD")[1]
    return sa.LogMelSpectrogram(), lambda s: tf.constant(inputs.waveforms(32, s))


def many_lengths():
    augment, make = job("LD")
    x, rng = make(35), np.random.default_rng(0)

    def run(lengths):
        return seconds(lambda: [augment(x[:, :n]).shape for n in lengths])

    lengths = rng.choice(np.arange(100, 3500), 200, replace=False)
    first, second = run(lengths), run(lengths)
    resident = []
    for _ in range(10):
        run(rng.integers(100, 3500, 500))
        resident.append(megabytes("VmRSS"))
    return {
        "Tracing and compiling LD for 200 lengths from 1 to 35 s": f"{first - second:.1f} s",
        "Resident memory over 5,000 more such batches, after every 500": (
            ", ".join(f"{mb:.0f}" for mb in resident) + " MB"
        ),
    }


def many_policies():
    import tensorflow as tf

    import specaugment_tf as sa

    x = tf.constant(inputs.features(8, 5, 80))
    rng = np.random.default_rng(0)

    def augment_with_new_policy():
        policy = sa.Policy(
            time_warp=rng.integers(1, 81),
            freq_mask_width=rng.integers(1, 40),
            freq_masks=rng.integers(1, 3),
            time_mask_width=rng.integers(1, 101),
            time_masks=rng.integers(1, 4),
            time_mask_max_ratio=rng.uniform(0.1, 1),
        )
        sa.SpecAugment(policy)(x, training=True)

    augment_with_new_policy()
    before = megabytes("VmRSS")
    elapsed = sum(seconds(augment_with_new_policy) for _ in range(200))
    title = "A search over 200 policies: random sizes, 1 or 2 frequency masks, 1 to 3 time masks"
    return {title: f"{elapsed:.0f} s, {megabytes('VmRSS') - before:.0f} MB more"}


def under_fit():
    import keras

    import specaugment_tf as sa

    def model(*first):
        convolutions = [keras.layers.Conv1D(64, 5, 2, activation="relu") for _ in range(3)]
        head = keras.layers.GlobalMaxPooling1D(), keras.layers.Dense(1)
        made = keras.Sequential([*first, *convolutions, *head])
        made.compile("adam", "mse", jit_compile=True)  # as Keras does on a GPU
        return made

    def compiling(made, x):
        step = functools.partial(made.train_on_batch, x, np.ones(len(x)))
        return seconds(step) - seconds(step)

    def after_our_layers(policy):
        layers = sa.LogMelSpectrogram(), sa.UtteranceNormalization(), sa.SpecAugment(policy)
        return model(keras.Input((None,)), *layers)

    models, plain = list(map(after_our_layers, ["auto", "LD"])), model(keras.Input((None, 80)))
    times = []
    for duration in range(5, 15):
        waves = inputs.waveforms(32, duration)
        alone = compiling(plain, sa.log_mel(waves))
        times.append([alone, *(compiling(made, waves) - alone for made in models)])
    alone, auto, ld = np.median(times[2:], axis=0)  # The first two lengths are traced too.
    return {
        "Compiling a small model's `fit` step for one more length": f"{alone:.2f} s",
        "What our three layers add to that, with the default policy and with LD": (
            f"{auto:.2f} s, {ld:.2f} s"
        ),
    }


def growth_of_time():
    rows = {}
    for name in "LD", "one elementwise pass", "log-mel":
        function, make = job(name)
        short, long = make(15), make(150)
        times = [
            [
                statistics.median(seconds(functools.partial(function, x)) for _ in range(5))
                for x in (short, long)
            ]
            for _ in range(5)
        ]
        usual, tenfold = np.median(times, axis=0)
        rows[f"Time for {name} at 32 × 150 s over 32 × 15 s"] = f"{tenfold / usual:.1f}×"
    return rows


def growth_of_memory():
    rows = {}
    for name in "LD", "log-mel":
        (function, make), extra = job(name), {}
        for duration in 15, 150, 11:  # 11 s is just past a compiled size: the worst case.
            x = make(duration)
            function(x)
            Path("/proc/self/clear_refs").write_text("5")
            before = megabytes("VmRSS")
            function(x)
            extra[duration] = (megabytes("VmHWM") - before) / (x.numpy().nbytes / 2**20)
        rows[f"Peak extra memory for {name} over its input's size, at 15, 150 and 11 s"] = (
            ", ".join(f"{ratio:.1f}×" for ratio in extra.values())
        )
    return rows


def draws():
    import tensorflow as tf

    import specaugment_tf as sa

    rows = {}
    for sizes in (1, 3, 40), (32, 15, 80):
        x = tf.constant(inputs.features(*sizes))
        drawn = sa.draw(x, seed=(0, 1))
        calls = {
            "spec_augment": functools.partial(sa.spec_augment, x, seed=(0, 1)),
            "draw": functools.partial(sa.draw, x, seed=(0, 1)),
            "apply": functools.partial(drawn.apply, x),
            "masked": drawn.masked,
            "align": functools.partial(drawn.align, tf.zeros(x.shape[:2], tf.int32)),
            "describe": drawn.describe,
        }
        times = np.median([[seconds(call) for call in calls.values()] for _ in range(50)], axis=0)
        rows[f"A draw of the default policy for {inputs.Cell('', sizes)}, in ms"] = ", ".join(
            f"`{name}` {1000 * time:.1f}" for name, time in zip(calls, times, strict=True)
        )
    return rows


def gradients():
    import tensorflow as tf

    import specaugment_tf as sa

    def times(policy):
        @tf.function(input_signature=[tf.TensorSpec([None, None, 80])])
        def step(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                out = sa.spec_augment(x, policy, seed=(0, 1))
            return out, tape.gradient(out, x, x)

        first, *rest = (seconds(lambda: step(x)) for _ in range(11))
        return f"{1000 * statistics.median(rest):.0f} ms; {first:.1f} s at first"

    x = tf.constant(inputs.features(32, 15, 80))
    return {
        f"`{policy}` with its gradient, as after a trainable layer, at 32 × 15 s": times(policy)
        for policy in ("auto", "LD")
    }


PARTS = many_lengths, many_policies, under_fit, growth_of_time, growth_of_memory, draws, gradients


def main():
    if len(sys.argv) > 1:
        print(json.dumps(PARTS[int(sys.argv[1])]()))
        return
    rows = {}
    for index, part in enumerate(PARTS):
        # With this threshold, and without oneDNN's pool, freed tensors leave the resident size.
        unpooled = {"MALLOC_MMAP_THRESHOLD_": "65536", "TF_ENABLE_ONEDNN_OPTS": "0"}
        extra = unpooled if part is growth_of_memory else {}
        command = [sys.executable, "-m", "benchmarks.scaling", str(index)]
        output = subprocess.check_output(command, env={**os.environ, **extra}, text=True)
        rows.update(json.loads(output.splitlines()[-1]))
    print(table := report.table(["measure", "result"], rows.items()))
    report.replace_section("scaling", table)


if __name__ == "__main__":
    main()
