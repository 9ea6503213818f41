"""One harness that every layer goes through, and then what is particular to some."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_all_differ, in_mode, noise, padded
from layer_cases import AUGMENTING, FRONT_ENDS, LAYERS, example_input

import specaugment_tf as sa

every_layer = pytest.mark.parametrize("name", LAYERS)


def first_result(name, x, mode="eager", **options):
    layer = LAYERS[name]()
    return np.asarray(in_mode(mode, lambda x: layer(x, training=True, **options), x)(x))


def test_the_harness_covers_every_public_layer():
    public = {name for name in sa.__all__ if isinstance(getattr(sa, name), type)}
    assert {n for n in public if issubclass(getattr(sa, n), keras.layers.Layer)} == set(LAYERS)


@every_layer
def test_lengths_mask_and_zeros_mean_the_same(name):
    x, lengths = example_input(name)
    expected = first_result(name, x)
    dirty, mask = np.where(x == 0, np.float32(np.nan), x), np.arange(x.shape[1]) < lengths[:, None]
    mask[:, 3] = False  # A mask counts from its first true value to its last.
    for options in {"lengths": lengths}, {"lengths": lengths.tolist()}, {"mask": tf.constant(mask)}:
        out = first_result(name, dirty, **options)
        assert np.isnan(out).sum() == (np.isnan(dirty).sum() if name in AUGMENTING else 0)
        np.testing.assert_allclose(np.nan_to_num(out), expected, atol=1e-5)


@every_layer
def test_the_config_rebuilds_the_layer(name):
    (x, _), layer = example_input(name), LAYERS[name]()
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    assert copy.get_config() == layer.get_config()
    np.testing.assert_array_equal(copy(x, training=True), layer(x, training=True))


@every_layer
def test_a_subclass_that_passes_its_arguments_on_keeps_them_in_its_config(name):
    layer = LAYERS[name]()

    class Subclass(type(layer)):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    copy = Subclass.from_config(Subclass(**layer.get_config()).get_config())
    assert copy.get_config() == layer.get_config()
    assert getattr(copy, "policy", None) == getattr(layer, "policy", None)


@every_layer
@pytest.mark.parametrize("kind", ["sequential", "functional", "lengths", "subclassed"])
def test_every_kind_of_model_gives_the_layers_result(name, kind):
    (x, lengths), layer = example_input(name), LAYERS[name]()
    expected, inputs = first_result(name, x), keras.Input((None, *x.shape[2:]))

    class Subclassed(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = layer

        def call(self, x, training=None):  # Without it, Keras 3.3 trains no Dropout either.
            return self.inner(x)

    if kind == "lengths":
        counts = keras.Input((), dtype="int32")
        model, x = keras.Model([inputs, counts], layer(inputs, counts)), [x, lengths]
    elif kind == "functional":
        model = keras.Model(inputs, layer(inputs))
        assert model.output.shape[-1] == expected.shape[-1]
    else:
        model = keras.Sequential([inputs, layer]) if kind == "sequential" else Subclassed()
    np.testing.assert_allclose(model(x, training=True), expected, atol=1e-5)


@every_layer
@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"], indirect=True)
def test_mixed_precision_gives_the_float32_result(name, precision):
    x, _ = example_input(name)
    model = keras.Sequential([keras.Input(x.shape[1:]), LAYERS[name]()])
    out = model(x, training=True)
    keras.mixed_precision.set_global_policy("float32")
    if name in FRONT_ENDS:
        assert out.dtype == precision
        expected = tf.cast(first_result(name, x), precision)
        np.testing.assert_array_equal(tf.cast(out, tf.float32), tf.cast(expected, tf.float32))
    else:
        np.testing.assert_allclose(tf.cast(out, tf.float32), first_result(name, x), atol=0.05)


@pytest.mark.parametrize("precision", ["mixed_bfloat16"], indirect=True)
def test_a_subclassed_model_that_rounds_the_audio_is_told_how_not_to(precision):
    class Subclassed(keras.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.front_end = sa.LogMelSpectrogram()

        def call(self, x):
            return self.front_end(x)

    x = tf.constant(noise(1, 4000) * 0.1)  # Keras 3.3 casts an array whatever `autocast` says.
    with pytest.warns(UserWarning, match="autocast=False"):
        Subclassed()(x)
    assert np.all(Subclassed(autocast=False)(x) == tf.cast(sa.log_mel(x), precision))


@every_layer
def test_masks_reach_the_next_layer(name):
    x, lengths = example_input(name)
    layer = LAYERS[name]()
    before = [] if name in FRONT_ENDS else [keras.layers.Masking()]
    pool = keras.layers.GlobalAveragePooling1D()
    model = keras.Sequential([keras.Input((None, *x.shape[2:])), *before, layer, pool])
    counts = np.asarray(layer.output_lengths(lengths)) if name in FRONT_ENDS else lengths
    expected = first_result(name, x).sum(axis=1) / counts[:, None]
    np.testing.assert_allclose(model(x, training=True), expected, atol=1e-4)


def test_unseeded_layers_differ_but_follow_the_global_seed():
    def results():
        keras.utils.set_random_seed(5)
        return [sa.SpecAugment()(noise(2, 200, 80), training=True) for _ in range(2)]

    assert_all_differ(results())
    np.testing.assert_array_equal(results(), results())


def test_different_layers_with_one_seed_draw_independently():
    x = np.ones((2000, 20, 20), np.float32)
    layers = sa.TimeMasking(9, seed=1), sa.FrequencyMasking(9, seed=1)
    widths = [np.sum(layer(x, training=True) == 0, axis=(1, 2)) for layer in layers]
    assert abs(np.corrcoef(widths)[0, 1]) < 0.1


def test_keywords_override_the_policys_fields():
    assert sa.SpecAugment("LD", fill="mean").policy == sa.Policy(80, 27, 2, 100, 2, fill="mean")
    assert sa.SpecAugment("Conformer", time_mask_width=9).policy == sa.Policy(0, 27, 2, 9, 10)
    assert sa.SpecAugment("LB", time_masks_ratio=0.1).policy.time_masks == 0
    assert sa.SpecAugment("RandSpecAugment", num_ops=3).policy == sa.RandPolicy(3)
    with pytest.raises(ValueError, match="Policy has no field 'num_ops'"):
        sa.SpecAugment("LD", num_ops=3)


def test_a_policy_that_does_not_fit_fails_when_the_model_is_defined():
    with pytest.raises(ValueError, match="freq_mask_width must be below"):
        sa.SpecAugment("LD")(keras.Input((None, 13)))


def test_int16_waveforms_are_scaled_or_refused_but_never_misread():
    pcm = (noise(2, 4000) * 3000).astype(np.int16)
    model = keras.Sequential([keras.Input((None,), dtype="int16"), sa.LogMelSpectrogram()])
    np.testing.assert_allclose(model(pcm), sa.log_mel(pcm / 32768), atol=1e-5)
    with pytest.raises(ValueError, match='dtype="int16"'):
        keras.Sequential([keras.Input((None,)), sa.LogMelSpectrogram()])(pcm)


def trainable_model(*middle):
    return keras.Sequential(
        [
            keras.Input((None,)),
            sa.LogMelSpectrogram(num_mels=16),
            sa.UtteranceNormalization(unit_variance=True),
            keras.layers.Dense(16, name="learned"),
            *middle,
            keras.layers.Dense(8, activation="relu"),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(2, dtype="float32"),
        ]
    )


def waveforms_and_labels():
    """Steady noise, and noise with one burst in it."""
    labels, waves = np.arange(10) % 2, [noise(6000 - 400 * i, seed=i) * 0.01 for i in range(10)]
    for wave in waves[1::2]:
        wave[1000:1300] *= 30
    return padded(waves), labels


def test_warm_up_with_nothing_to_change_is_an_error():
    model, (x, y) = trainable_model(), waveforms_and_labels()
    model.compile("sgd", "sparse_categorical_crossentropy")
    with pytest.raises(ValueError, match="no augmenting layer"):
        model.fit(x, y, verbose=0, callbacks=[sa.WarmUp(4)])


def test_warm_up_finds_layers_that_a_model_makes_in_build():
    class Subclassed(keras.Model):
        def build(self, _):
            self.augment, self.dense = sa.TimeMasking(9), keras.layers.Dense(2)

        def call(self, x, training=None):
            return self.dense(self.augment(x, training=training))

    model, x, seen = Subclassed(), noise(6, 20, 2), []
    model.compile("sgd", "mse")
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(float(model.augment.strength.numpy()))
    )
    model.fit(x, x, epochs=6, verbose=0, callbacks=[sa.WarmUp(4), watch])
    assert seen[1:] == [0.25, 0.5, 0.75, 1, 1]
