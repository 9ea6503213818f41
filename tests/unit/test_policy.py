import copy
import dataclasses
import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import specaugment_tf as sa
from specaugment_tf.policy import as_policy


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["LB", "lb", "LibriSpeech_Basic"], (80, 27, 1, 100, 1, 1.0, None, None)),
        (["LD", "librispeech_double"], (80, 27, 2, 100, 2, 1.0, None, None)),
        (["SM"], (40, 15, 2, 70, 2, 0.2, None, None)),
        (["ss"], (40, 27, 2, 70, 2, 0.2, None, None)),
        (["LIBRIFULLADAPT"], (80, 27, 2, 0, 0, 1.0, 0.04, 0.04)),
        (["conformer"], (0, 27, 2, 0, 10, 1.0, None, 0.05)),
    ],
)
def test_named_policies_have_the_published_numbers(names, numbers):
    for name in names:
        assert dataclasses.astuple(sa.Policy.named(name))[:8] == numbers


@pytest.mark.parametrize(
    "fields",
    [
        {"time_warp": -1},
        {"time_warp": 2.5},
        {"freq_masks": True},
        {"time_masks": 10**6},
        {"time_mask_max_ratio": 1.5},
        {"time_masks_ratio": -0.1},
        {"probability": float("nan")},
        {"warp_method": "cubic"},
        {"fill": "zero"},
        {"fill": float("inf")},
        {"gain_db": -1},
        {"time_masks": 2, "time_masks_ratio": 0.04},
        {"time_mask_width": 2, "time_mask_width_ratio": 0.04},
        {"time_wrap": 3},
        {"magnitude": 1.5},
        {"num_ops": -1},
    ],
    ids=str,
)
def test_invalid_fields_are_named(fields):
    with pytest.raises(ValueError, match=list(fields)[-1]):
        sa.Policy.from_dict(fields)


def test_rand_policy_reads_its_own_kind_from_any_of_its_fields():
    assert sa.RandPolicy.from_dict({"fill": "mean"}) == sa.RandPolicy(fill="mean")
    assert sa.RandPolicy.from_json("{}") == sa.RandPolicy()
    with pytest.raises(ValueError, match="RandPolicy has no field 'time_warp'"):
        sa.RandPolicy.from_dict({"time_warp": 5})


def test_a_width_alone_means_one_mask_and_a_given_zero_means_none():
    assert sa.Policy(freq_mask_width=27) == sa.Policy(0, 27, 1)
    assert sa.Policy(time_mask_width_ratio=0.1).time_masks == 1
    assert dataclasses.replace(copy.deepcopy(sa.Policy(80)), time_mask_width=9).time_masks == 1
    assert sa.Policy(freq_mask_width=27, freq_masks=0).freq_masks == 0


@pytest.mark.parametrize(
    ("fields", "missing"),
    [
        ({"freq_masks": 2}, "without freq_mask_width"),
        ({"time_masks_ratio": 0.04}, "without time_mask_width"),
        ({"gain_db": 6}, "without gain_bands"),
        ({"gain_bands": 4}, "without gain_db"),
        ({"fill": "mean"}, "names no operation"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(fields, missing):
    with pytest.raises(ValueError, match=missing):
        as_policy(fields)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'LX'.*LB, LD, SM, SS"):
        sa.Policy.named("LX")
    with pytest.raises(ValueError, match="policy must be"):
        as_policy(3)


fills = st.sampled_from(["bin_mean", "mean", "noise"]) | st.floats(-9, 9)
policies = st.builds(
    sa.Policy, *[st.integers(0, 99)] * 5, st.floats(0, 1), fill=fills, probability=st.floats(0, 1)
) | st.builds(sa.RandPolicy, st.integers(0, 5), st.floats(0, 1), fill=fills)


@given(policies)
def test_policies_survive_dicts_json_and_printing(policy):
    assert as_policy(policy.to_dict()) == policy
    assert sa.Policy.from_json(policy.to_json()) == policy
    assert eval(repr(policy), vars(sa)) == policy


optional_sizes = st.sampled_from([None, 0, 3])


@given(optional_sizes, optional_sizes, st.sampled_from(["freq_mask_width", "freq_masks"]))
def test_equal_policies_stay_equal_under_any_change(width, count, changed_field):
    def change(policy):
        try:
            return sa.SpecAugment(policy, **{changed_field: 5}).policy
        except ValueError as error:
            return str(error)

    assume(width is not None or not count)
    policy = sa.Policy(80, width, count)
    restored = sa.Policy.from_json(policy.to_json())
    assert restored == policy
    assert change(restored) == change(policy)


def test_a_width_that_is_added_to_a_stored_policy_gives_one_mask():
    restored = sa.Policy.from_json(sa.Policy(80).to_json())
    assert sa.SpecAugment(restored, freq_mask_width=27).policy == sa.Policy(80, 27, 1)
    assert dataclasses.replace(restored, time_mask_width=9).time_masks == 1


@pytest.mark.parametrize("depth", [400, 100_000])
@pytest.mark.parametrize(
    ("opening", "closing"), [("[", "]"), ('{"policies": [', "]}"), ('{"operations": [', "]}")]
)
def test_deeply_nested_json_is_a_value_error(depth, opening, closing):
    with pytest.raises(ValueError, match="nested"):
        sa.Policy.from_json(opening * depth + '"LD"' + closing * depth)


def test_a_list_that_contains_itself_is_a_value_error():
    policy = []
    policy += [policy, policy]
    with pytest.raises(ValueError, match="nested at most 100 levels"):
        sa.spec_augment(np.ones((9, 8), np.float32), policy, seed=(1, 2))
    with pytest.raises(ValueError, match="nested at most 100 levels"):
        sa.RandPolicy(operations=policy)


@pytest.mark.parametrize(
    ("field", "ratio_field"),
    [
        ("time_mask_width", "time_mask_width_ratio"),
        ("time_masks", "time_masks_ratio"),
        ("freq_mask_width", "freq_mask_width_ratio"),
        ("time_warp", "time_warp_max_ratio"),
    ],
)
def test_a_ratio_in_an_integer_field_names_the_ratio_field(field, ratio_field):
    for make in sa.Policy, sa.SpecAugment:
        with pytest.raises(ValueError, match=f"{field} must be an integer.*{ratio_field}=0.05"):
            make(**{field: 0.05})


def test_numpy_numbers_become_plain_ones():
    policy = sa.Policy(np.int64(5), fill=np.float32(2))
    assert json.loads(policy.to_json())["time_warp"] == 5


def test_policies_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        sa.Policy().time_warp = 3
