"""Does the default policy suit short clips? A small classifier of spoken digits in 1 s clips.

    python examples/keywords.py --data RECORDINGS --seeds 1 2 3

RECORDINGS is the `recordings` folder of the Free Spoken Digit Dataset. Each of three folds trains
on four of its six speakers and scores the other two. All arms get the same model, first weights,
batches and steps.
"""

import argparse
import dataclasses
import json
from pathlib import Path

import numpy as np
import tensorflow as tf

import specaugment_tf as sa

keras = tf.keras

RATE, MELS, BATCH = 8000, 40, 64
DEV_TAKES, TEST_TAKES = range(25), range(25, 50)  # of the held-out speakers
AUTO = sa.Policy.named("auto")
ARMS = {
    "none": None,
    "auto": AUTO,
    "wide": dataclasses.replace(AUTO, freq_mask_full_length=0),  # as for a long utterance
    "LD": "LD",
}


def read_clips(folder, background):
    """Features, digits, speakers and takes. A word is padded to 1 s, or lies somewhere in noise."""
    paths, rng = sorted(Path(folder).glob("[0-9]_*_*.wav")), np.random.default_rng(0)
    if len({path.stem.split("_")[1] for path in paths}) < 6:
        raise SystemExit(f"{folder} must hold DIGIT_SPEAKER_TAKE.wav files of six speakers.")
    in_noise = background == "noise"
    clips = rng.normal(0, 1e-4 * in_noise, (len(paths), RATE)).astype(np.float32)
    for clip, path in zip(clips, paths, strict=True):
        word = sa.read_audio(path, RATE).numpy()[:RATE]
        start = rng.integers(RATE - len(word) + 1) if in_noise else 0
        clip[start : start + len(word)] += word
    features = sa.normalize(sa.log_mel(clips, sa.FrontEnd(RATE, num_mels=MELS)), unit_variance=True)
    digits, speakers, takes = np.transpose([path.stem.split("_") for path in paths])
    return features.numpy(), digits.astype(int), speakers, takes.astype(int)


def accuracy(policy, seed, epochs, train, test):
    keras.utils.set_random_seed(seed)
    layers = [keras.Input((None, MELS))]
    for stride in (2, 2, 1):
        layers += [
            keras.layers.Conv1D(64, 5, strides=stride, padding="same"),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    model = keras.Sequential([*layers, keras.layers.GlobalMaxPooling1D(), keras.layers.Dense(10)])
    batches = tf.data.Dataset.from_tensor_slices(train).shuffle(len(train[0]), seed)
    batches = batches.repeat(epochs).batch(BATCH)
    rate = keras.optimizers.schedules.CosineDecay(3e-3, len(batches))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), loss)
    if policy is not None:
        batches = sa.augment_dataset(batches, policy, seed=seed)
    model.fit(batches, verbose=0, shuffle=False)
    return float(np.mean(np.argmax(model(test[0]), axis=1) == test[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="the folder of recordings")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--background", choices=("noise", "zeros"), default="noise")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--folds", type=int, default=3, choices=(1, 2, 3), help="how many to run")
    parser.add_argument("--dev", action="store_true", help="score the development takes")
    args = parser.parse_args()

    features, digits, speakers, takes = read_clips(args.data, args.background)
    scored, results = np.isin(takes, DEV_TAKES if args.dev else TEST_TAKES), {}
    for held_out in np.unique(speakers)[:6].reshape(3, 2)[: args.folds]:
        unseen = np.isin(speakers, held_out)
        train, test = ((features[rows], digits[rows]) for rows in (~unseen, unseen & scored))
        for arm in args.arms:
            scores = [accuracy(ARMS[arm], seed, args.epochs, train, test) for seed in args.seeds]
            results.setdefault(arm, []).append(scores)
            print(f"{', '.join(held_out)}; {arm}:", *(f"{x:.1%}" for x in scores), flush=True)
    print(json.dumps({arm: np.mean(scores) for arm, scores in results.items()}))


if __name__ == "__main__":
    main()
