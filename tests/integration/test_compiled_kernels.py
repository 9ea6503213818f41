"""The unit tests whose result could depend on compiling, with the kernels compiled.

pytest collects each imported test a second time, with the `mode` fixture below.
"""

# ruff: noqa: F401

import pytest
from unit import test_warp
from unit.test_distributions import test_the_spline_is_exact_on_short_examples
from unit.test_draw import test_every_mode_gives_spec_augments_result_with_its_mask_and_labels
from unit.test_fills import test_masks_hold_each_bins_mean_over_the_valid_frames
from unit.test_front_end import (
    test_log_mel_of_real_speech_equals_float64,
)
from unit.test_image_warp import test_equals_scipy
from unit.test_normalization import (
    test_a_steady_tone_is_not_erased_as_padding,
    test_nan_is_not_padding,
)
from unit.test_operations import (
    test_a_list_is_applied_in_order_and_the_padding_is_kept,
    test_an_own_operation_reads_neither_padding_nor_batch_mates,
    test_apply_gets_what_precompute_makes_and_describe_shows_the_draw,
)
from unit.test_padding import (
    test_a_few_zeros_at_the_end_of_a_chunk_are_audio,
    test_padding_is_trailing_zeros_or_identical_frames,
)
from unit.test_rand_choice import (
    test_an_example_is_untouched_by_what_it_did_not_draw,
    test_each_slot_runs_one_operation_even_if_the_others_ignore_their_strength,
)
from unit.test_spec_augment import (
    test_batch_mates_do_not_matter_even_when_they_hold_nan,
    test_empty_and_all_padding_batches_come_back_unchanged,
    test_every_layout_gives_the_same_result,
    test_nothing_to_do_gives_the_input_bit_for_bit,
    test_the_dtype_is_kept,
)
from unit.test_warp import (
    test_band_gain_adds_decibels_of_power,
    test_time_never_runs_backwards_and_the_ends_stay,
)


@pytest.fixture(params=["eager", "graph", "xla"])
def mode(request):
    return request.param


@pytest.mark.parametrize(
    ("mode", "mels"),
    [("graph", 80), ("xla", 80), *(("eager", mels) for mels in (2, 13, 40, 81, 128, 257))],
)
def test_the_compiled_spline_is_within_a_fiftieth_of_a_frame_of_scipy(mode, mels):
    test_warp.test_spline_is_within_a_fiftieth_of_a_frame_of_scipy(mode, mels)
