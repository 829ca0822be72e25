"""Bridge sampling between two normal densities, whose normalizing constants are known."""

import numpy as np
import pytest
from montecarlo import SIGMAS

from ppc_widgets.stats.bridge_sampling import estimate_log_normalizer_ratio


def estimate_for_shift(rng, shift):
    """The density exp(shift*x) N(x | 0, 1) is N(x | shift, 1) times exp(shift**2 / 2)."""
    base_draws = rng.normal(0, 1, 1000)
    target_draws = rng.normal(shift, 1, 1000)
    return estimate_log_normalizer_ratio(shift * base_draws, shift * target_draws, (1000, 1000))


def test_estimate_is_unbiased_and_its_variance_is_calibrated():
    rng = np.random.default_rng(1)
    values, variances = np.transpose([estimate_for_shift(rng, 2) for _ in range(200)])
    assert abs(values.mean() - 2) < SIGMAS * values.std() / np.sqrt(200)
    assert values.var() / variances.mean() == pytest.approx(1, abs=SIGMAS * np.sqrt(2 / 200))


def test_variance_is_infinite_without_overlap():
    assert estimate_for_shift(np.random.default_rng(1), 9).variance == np.inf
