"""Effective sample sizes and R-hat against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from ppc_widgets.stats.convergence import compute_ess_and_rhat, compute_mean_ess


@pytest.mark.parametrize("autocorrelation", [-0.3, 0.0, 0.6, 0.95])
@pytest.mark.parametrize("shift", [0.0, 1.0])
def test_ess_and_r_hat_match_arviz(autocorrelation, shift):
    noise = np.random.default_rng(1).normal(size=(3, 4, 1000))
    chains = np.round(lfilter([1], [1, -autocorrelation], noise), 2)  # rounding creates ties
    chains[:, 0] += shift
    bulk, tail, r_hat = compute_ess_and_rhat(chains, group_count=4)
    np.testing.assert_allclose(bulk, array_stats.ess(chains, method="bulk"), rtol=0.02)
    np.testing.assert_allclose(tail, array_stats.ess(chains, method="tail", prob=(0.05, 0.95)), rtol=0.05)
    np.testing.assert_allclose(r_hat, array_stats.rhat(chains), atol=0.002)
    np.testing.assert_allclose(compute_mean_ess(chains), array_stats.ess(chains, method="mean"), rtol=0.02)
