"""Assertions whose tolerance is the Monte Carlo error."""

import numpy as np
from arviz_stats.base import array_stats

SIGMAS = 4.5


def compute_mcse(chains):
    """Of the mean of (walker, step) values, by ArviZ rather than by our own code."""
    return float(array_stats.mcse(np.asarray(chains, dtype=float), method="mean"))


def assert_mean(chains, expected, error=0.0):
    """`error` is the standard error, or half the last digit, of the expected value itself."""
    assert abs(np.mean(chains) - expected) <= SIGMAS * np.hypot(compute_mcse(chains), error), (
        np.mean(chains),
        expected,
    )


def assert_normal(chains, mean, sd):
    assert_mean(chains, mean)
    assert_mean(((chains - mean) / sd) ** 2, 1.0)


def assert_probability(result, share, expected, rounding=0.0):
    """A share of a test's replications. Where few are expected, the result's own error may be zero."""
    error = max(float(np.max(result.mcse)), np.sqrt(expected * (1 - expected) / result.n))
    assert abs(share - expected) <= SIGMAS * error + rounding, (share, expected, error)


def assert_p_value(result, expected, rounding=0.0):
    """Pr(T_rep >= T)."""
    assert_probability(result, result.p_greater + result.p_tie, expected, rounding)


def assert_sample_mean(values, expected):
    """Of independent values."""
    values = np.asarray(values, dtype=float)
    assert abs(values.mean() - expected) <= SIGMAS * values.std() / np.sqrt(values.size), (
        values.mean(),
        expected,
    )
