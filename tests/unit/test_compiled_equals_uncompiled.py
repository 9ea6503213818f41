"""The compiled kernels that users run give the results of the formulas tested here."""

import numpy as np
import pytest
from helpers import in_mode, noise, padded, run_uncompiled

import specaugment_tf as sa

pytestmark = pytest.mark.compiled
WAVEFORMS = padded([noise(48_000) * 0.1, noise(29_000, seed=1) * 0.1, noise(0)])


@pytest.mark.parametrize(("policy", "mode"), [("auto", "graph"), ("LD", "eager"), ("LD", "xla")])
def test_waveforms_give_the_same_augmented_features(policy, mode):
    def augment(waveforms):
        return sa.spec_augment(sa.normalize(sa.log_mel(waveforms)), policy, seed=(1, 2))

    with run_uncompiled():
        expected = augment(WAVEFORMS).numpy()
        unaugmented = sa.normalize(sa.log_mel(WAVEFORMS)).numpy()
    assert np.mean(np.abs(expected - unaugmented)[0] > 0.05) > 0.5
    actual = in_mode(mode, augment, WAVEFORMS)(WAVEFORMS)
    np.testing.assert_allclose(actual, expected, atol=0.02)
