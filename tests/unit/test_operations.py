"""Lists as policies, and operations of one's own."""

import dataclasses
import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_all_differ, in_mode, noise, padded
from hypothesis import given
from hypothesis import strategies as st
from own_operations import Fixed, Louder, plus, times
from scipy import stats

import specaugment_tf as sa

SEED = (1, 2)
X = padded([noise(60, 16), noise(45, 16, seed=1), noise(20, 16, seed=2)])
VALID = X != 0
SMALL = sa.Policy(5, 4, 2, 6, 2, warp_method="linear")


def augment(policy, x=X, **options):
    return sa.spec_augment(x, policy, seed=SEED, **options).numpy()


def test_a_list_is_applied_in_order_and_the_padding_is_kept(mode):
    out = in_mode(mode, lambda x: sa.spec_augment(x, [plus(1), times(3)], seed=SEED), X)(X)
    np.testing.assert_allclose(out, np.where(VALID, (X + 1) * 3, 0), atol=1e-5)


def test_a_list_of_layers_is_the_policy_with_their_sizes():
    layers = sa.TimeWarp(5, warp_method="linear"), sa.FrequencyMasking(4, 2), sa.TimeMasking(6, 2)
    for policy in list(layers), layers, [layers[0], [layers[1].policy.to_dict(), layers[2]]]:
        np.testing.assert_array_equal(augment(policy), augment(SMALL))
    np.testing.assert_array_equal(augment([]), X)


def test_an_own_operation_draws_for_each_example_and_seed_at_the_strength():
    x = np.ones((3000, 2, 2), "f")
    gains = [
        sa.spec_augment(x, Louder(), seed=seed, strength=0.5).numpy()[:, 0, 0] - 1
        for seed in ((0, 0), (0, 1), (-1, 0), (-1, 1), (2**40, 2**40))
    ]
    assert stats.kstest(np.ravel(gains), "uniform", (0, 2.5)).pvalue > 1e-4
    assert np.abs(np.corrcoef(gains) - np.eye(5)).max() < 0.08


def test_taking_an_operation_out_leaves_the_others_draws_alone():
    one, other = augment(Louder(1)) - X, augment(Louder(2)) - X
    np.testing.assert_allclose(augment([Louder(1), Louder(2)]), X + one + other, atol=1e-5)
    np.testing.assert_array_equal(augment([Louder(1), SMALL]) == 0, augment(SMALL) == 0)


def test_an_operation_that_is_listed_twice_draws_twice():
    x = np.ones((3000, 2, 2), "f")
    first = augment(Louder(), x)[:, 0, 0]
    second = augment([Louder(), Louder()], x)[:, 0, 0] - first
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.08


CENTER = Fixed(
    lambda x, n: x - tf.reduce_sum(x, 1, True) / tf.cast(n, x.dtype)[:, None, None],
)


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=3),
    st.integers(0, 30),
    st.sampled_from([999, np.nan, -np.inf]),
)
def test_an_own_operation_reads_neither_padding_nor_batch_mates(lengths, extra, value):
    examples = [noise(n, 8, seed=n) for n in lengths]
    x = padded(examples, value, max(lengths) + extra)
    out = augment([Louder(), CENTER], x, lengths=lengths)
    for example, before, after in zip(examples, x, out, strict=True):
        n = len(example)
        np.testing.assert_allclose(after[:n], example - example.sum(0) / max(n, 1), atol=1e-4)
        np.testing.assert_array_equal(after[n:], before[n:])


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float64])
def test_an_operation_written_for_float32_takes_any_floats(dtype):
    out = sa.spec_augment(tf.cast(X, dtype), Louder(), seed=SEED)
    assert out.dtype == dtype
    np.testing.assert_allclose(tf.cast(out, tf.float32), augment(Louder()), atol=0.04)


def test_an_own_operation_sees_every_layout_as_batch_time_mel():
    tilt = [Louder(), Fixed(lambda x, _: x + tf.range(16.0))]
    expected, both = augment(tilt), np.stack([X, 2 * X], axis=-1)
    np.testing.assert_allclose(expected - augment(Louder()), VALID * np.arange(16), atol=1e-5)
    swapped = augment(tilt, X.swapaxes(1, 2), data_format="mel_first")
    np.testing.assert_allclose(swapped, expected.swapaxes(1, 2), atol=1e-5)
    np.testing.assert_allclose(
        augment(tilt, both), np.stack([expected, expected + X], -1), atol=1e-5
    )


def test_gradients_pass_through_an_own_operation_beside_an_empty_example():
    x = tf.constant(padded([noise(9, 4), noise(0, 4)], np.nan))
    with tf.GradientTape() as tape:
        tape.watch(x)
        out = sa.spec_augment(x, [times(3), CENTER], seed=SEED, lengths=[9, 0])[0, 0]
    expected = np.zeros(x.shape)
    expected[0] = 3 * (np.eye(9)[0] - 1 / 9)[:, None]
    np.testing.assert_allclose(tf.convert_to_tensor(tape.gradient(out, x)), expected, atol=1e-5)


def test_a_mask_fills_with_the_mean_of_what_reaches_its_policy():
    policy = dataclasses.replace(SMALL, fill="mean")
    raised = np.where(VALID, X + 100, 0)
    np.testing.assert_allclose(augment([plus(100), policy]), augment(policy, raised), atol=1e-3)


def test_layers_in_a_list_bring_their_strength_seed_and_data_format():
    np.testing.assert_array_equal(
        augment([sa.TimeMasking(20, strength=0.5)]), augment(sa.TimeMasking(20), strength=0.5)
    )
    policy, x = [Louder(), sa.TimeMasking(20, seed=1, data_format="mel_first")], X.swapaxes(1, 2)
    expected = sa.SpecAugment([Louder(), sa.TimeMasking(20)], seed=1)(X, training=True)
    np.testing.assert_array_equal(
        sa.SpecAugment(policy)(x, training=True), np.swapaxes(expected, 1, 2)
    )
    with pytest.raises(ValueError, match="agree on data_format"):
        augment([*policy, sa.TimeWarp(data_format="time_first")])


def test_a_field_that_is_named_like_a_layers_setting_is_only_a_field():
    @dataclasses.dataclass(frozen=True)
    class Named(Louder):
        strength: float = 0.0
        seed: str = "not one"

    assert_all_differ([X, *tf.data.Dataset.from_tensors(X).repeat(2).map(sa.mapper(Named()))])


def test_a_keyword_overrides_the_field_in_every_item_that_has_it():
    layer = sa.SpecAugment(["LB", Louder(), sa.TimeMasking(9)], fill=7)
    assert [getattr(p, "fill", None) for p in layer.policy.policies] == [7, None, 7]
    with pytest.raises(ValueError, match=r"Nothing in .*Louder.* has a field 'fill'"):
        sa.SpecAugment([Louder()], fill=7)


@dataclasses.dataclass(frozen=True)
class Drawing(Louder):
    function: object = None

    def draw(self, seed, lengths, mels, strength):
        return self.function(lengths)


@dataclasses.dataclass(frozen=True)
class Listed(Louder):
    bands: list = None


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Fixed(lambda x, _: x[:, ::2]), r"Fixed.apply must return the shape.*\(3, 151, 16\)"),
        (Fixed(lambda x, _: x[:, :1]), "Fixed.apply must return the shape"),
        (Fixed(lambda x, _: x[..., :8]), "Fixed.apply must return the shape"),
        (Fixed(lambda x, _: x > 0), "Fixed.apply must return.*bool"),
        (Fixed(lambda x, _: None), "Fixed.apply must return.*NoneType"),
        (Drawing(1, lambda n: tf.ones([])), "Drawing.draw must return tensors with a row"),
        (Drawing(1, lambda n: tf.random.uniform(tf.shape(n))), "Drawing.draw gave two results"),
        (Listed(1, [2]), "Listed must be frozen"),
        (np.flipud, "policy must be.*flipud"),
        (keras.layers.Dropout(0.1), "policy must be.*Dropout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_operation_is_named_and_the_interface_is_shown(bad, message):
    for use in (
        lambda: augment(["auto", bad]),
        lambda: sa.SpecAugment([bad])(keras.Input((None, 16))),
        lambda: tf.data.Dataset.from_tensors(X).map(sa.mapper([bad])),
    ):
        with pytest.raises(ValueError, match=rf"(?s){message}.*def draw\(.*def apply\("):
            use()


def test_a_class_in_place_of_an_operation_is_told_to_be_called():
    with pytest.raises(ValueError, match=r"pass Louder\(\)"):
        augment([Louder])


@dataclasses.dataclass(frozen=True)
class Unregistered(Louder):
    nested: tuple = ()


def test_operations_are_saved_with_the_model(tmp_path):
    def saved(*policy):
        layer = sa.SpecAugment(list(policy), seed=1)
        model = keras.Sequential([keras.Input((None, 16)), layer])
        model(X, training=True)
        model.save(tmp_path / "model.keras")
        return model

    def check(model, **options):
        loaded = keras.models.load_model(tmp_path / "model.keras", **options)
        assert loaded.layers[0].policy == model.layers[0].policy
        np.testing.assert_array_equal(loaded(X, training=True), model(X, training=True))

    check(saved(sa.TimeMasking(5, strength=0.5), Louder(3), SMALL))
    model = saved(Unregistered(2, ((1, 2), Louder(4))))
    with pytest.raises((TypeError, ValueError), match="'Unregistered' is unknown"):
        keras.models.load_model(tmp_path / "model.keras")
    check(model, custom_objects={"Unregistered": Unregistered})


def test_a_policy_file_may_hold_a_list_and_names_only_operations():
    policy = sa.SpecAugment([Louder(3), "LB"]).policy
    assert sa.Policy.from_json(policy.to_json()) == policy
    assert sa.Policy.from_json(json.dumps([Louder(3).to_dict(), "LB"])) == policy
    with pytest.raises(ValueError, match="is unknown"):
        sa.Policy.from_dict({"operation": "specaugment_tf>STFT"})


def test_apply_gets_what_precompute_makes_and_describe_shows_the_draw(mode):
    @dataclasses.dataclass(frozen=True)
    class Spread(Louder):
        def precompute(self, drawn, lengths, mels):
            return drawn / tf.cast(lengths * mels, drawn.dtype)

    records = sa.draw(X, Spread(), seed=SEED).describe()
    gains = np.array([r["operations"][0]["drawn"] / (r["length"] * 16) for r in records])
    out = in_mode(mode, lambda x: sa.spec_augment(x, Spread(), seed=SEED), X)(X)
    np.testing.assert_allclose(out, np.where(VALID, X + gains[:, None, None], 0), atol=1e-6)
