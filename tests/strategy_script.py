"""Run by test_distributed.py in processes of its own. Prints what this worker saw, as JSON."""

import hashlib
import json
import sys

import tensorflow as tf

kind, records = sys.argv[1:]
if kind == "mirrored":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()

import keras  # noqa: E402
from corpora import ids_of  # noqa: E402
from helpers import noise  # noqa: E402
from layer_cases import AUGMENTING, LAYERS  # noqa: E402

import specaugment_tf as sa  # noqa: E402

x, policy, draws = noise(4, 60, 16), sa.Policy(5, 4, 2, 6, 2), {}


def digests(per_replica):
    results = strategy.experimental_local_results(per_replica)
    return [hashlib.sha256(result.numpy().tobytes()).hexdigest() for result in results]


for name, make in AUGMENTING.items():
    with strategy.scope():
        layer = make()
    call = tf.function(lambda layer=layer: layer(x, training=True))
    step = tf.function(lambda call=call: strategy.run(call))
    draws[name] = digests(step()) + digests(step())
    if kind == "mirrored":  # Outside a replica, all copies of the state must move on together.
        draws[name] += digests(layer(x, training=True)) + digests(step())

with strategy.scope():
    copies = tf.data.Dataset.from_tensors(x).repeat(4)
    datasets = {
        "mapper": copies.map(sa.mapper(policy, seed=1)),
        "augment_dataset": sa.augment_dataset(copies, policy, seed=1),
    }
for name, dataset in datasets.items():
    shared = strategy.experimental_distribute_dataset(dataset)
    draws[name] = [d for _ in range(2) for batch in shared for d in digests(batch)]

batches = strategy.experimental_distribute_dataset(sa.record_batches(records, 2, seed=1))
local = strategy.experimental_local_results
ids = ids_of({"ids": part} for batch in batches for part in local(batch["ids"]))

keras.utils.set_random_seed(0)
with strategy.scope():
    front = [LAYERS[name]() for name in ("LogMelSpectrogram", "UtteranceNormalization")]
    head = [keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((None,)), *front, AUGMENTING["SpecAugment"](), *head])
    optimizer = keras.optimizers.SGD(0.05)
    optimizer.build(model.trainable_variables)
waves, targets = noise(4, 6000) * 0.1, tf.ones([4, 1])


def train_step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(waves, training=True) - targets) ** 2)
    weights = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
    return loss


if kind == "mirrored" or keras.__version__ < "3":
    with strategy.scope():
        model.compile(optimizer, "mse")
    fit = model.fit(waves, targets, epochs=8, verbose=0, callbacks=[sa.WarmUp(4)])
    losses = fit.history["loss"]
else:  # Keras 3's fit does not run under MultiWorkerMirroredStrategy.
    step = tf.function(lambda: strategy.reduce("MEAN", strategy.run(train_step), None))
    losses = [float(step()) for _ in range(8)]
print(json.dumps({"draws": draws, "ids": ids, "losses": losses}))
