"""Stacking weights against a direct optimization."""

import numpy as np
import pytest
from scipy import optimize, stats

from ppc_widgets.stats.stacking import compute_stacking_weights


def test_weights_maximize_log_score():
    y = np.random.default_rng(1).normal(size=300)
    log_densities = np.array([stats.norm.logpdf(y, mean) for mean in (-1, 0.7, 9)])
    densities = np.exp(log_densities[:2])
    expected = optimize.minimize_scalar(
        lambda weight: -np.log([weight, 1 - weight] @ densities).sum(), bounds=(0, 1)
    ).x
    assert compute_stacking_weights(log_densities) == pytest.approx([expected, 1 - expected, 0], abs=1e-4)
