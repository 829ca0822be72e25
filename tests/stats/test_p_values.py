"""Ties and Monte Carlo errors of tail probabilities."""

import itertools

import numpy as np
import pytest
from scipy import stats

from ppc_widgets.stats.p_values import compute_tail_probabilities


def test_values_that_differ_by_rounding_error_are_ties():
    orderings = np.array([np.std(order, ddof=1) for order in itertools.permutations([0, 0, 1, 3, 3])])
    assert len(set(orderings)) > 1
    assert compute_tail_probabilities(orderings, orderings[0]).tie == 1


def test_tiny_large_and_infinite_values_are_not_ties():
    assert compute_tail_probabilities(np.array([6e-15]), np.array(1e-15)).greater == 1
    assert compute_tail_probabilities(np.array([2460000.500001]), np.array(2460000.5)).greater == 1
    assert compute_tail_probabilities(np.array([np.inf, -np.inf]), np.array(1.0))[:3] == (0.5, 0, 0.5)


def test_mcse_counts_replications_of_one_batch_as_one_observation():
    batch_values = np.random.default_rng(0).normal(size=40)
    result = compute_tail_probabilities(
        np.repeat(batch_values, 50), np.array(0.0), (np.arange(2000) + 0.5) / 2000
    )
    assert result.mcse == pytest.approx(stats.sem(batch_values > 0))
