"""Pareto-smoothed importance sampling against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

from ppc_widgets.stats.psis import compute_psis_weights


def test_weights_and_pareto_k_match_arviz():
    log_ratios = np.random.default_rng(1).standard_t(8, (20, 2000)) * np.linspace(0.1, 2, 20)[:, None]
    weights, k = compute_psis_weights(log_ratios)
    expected_log_weights, expected_k = array_stats.psislw(-log_ratios, axis=-1)
    assert k == pytest.approx(expected_k, abs=1e-6)
    assert weights == pytest.approx(np.exp(expected_log_weights), rel=1e-5)


def test_constant_ratios_give_uniform_weights_and_negative_infinite_k():
    weights, k = compute_psis_weights(np.full((1, 400), 3.0))
    assert weights == pytest.approx(1 / 400)
    assert k.tolist() == [-np.inf]
