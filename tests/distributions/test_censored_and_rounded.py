"""Imputation of censored values, and the grid and moments of rounded values."""

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppc_widgets as ppc

POISSON = ppc.Poisson(rate=np.array([0.5]))


def assert_column_means(values, expected):
    assert np.all(np.abs(values.mean(0) - expected) <= 4.5 * values.std(0) / np.sqrt(len(values)))


def test_censored_values_are_imputed_from_tail(rng):
    distribution = ppc.Censored(
        f=ppc.Exponential(rate=np.full((20_000, 1), 0.5)), upper=np.array([[inf, 5, 500]])
    )
    x = np.array([[7.0, 5, 500]])
    assert_array_equal(distribution.is_censored(x), [[False, True, True]])
    assert_column_means(distribution.impute_censored(rng, x), [7, 7, 502])
    counts = ppc.Censored(f=POISSON, upper=np.ones(1))
    assert_column_means(counts.impute_censored(rng, np.ones(20_000)), 1.270747)


@pytest.mark.parametrize("step", [0.1, 0.3, 0.05, 0.001, 2.5, 100])
def test_rounded_draws_equal_decimal_literals(rng, step):
    distribution = ppc.Rounded(f=ppc.Normal(mu=0.0, sigma=30.0 * step), step=np.array([step], dtype=float))
    draws = distribution.sample(rng, (500,))
    assert_array_equal(draws, [float(f"{value:.3f}") for value in draws])
    assert_allclose(
        distribution.log_density(draws.astype(np.float32).astype(float)), distribution.log_density(draws)
    )


def test_rounded_poisson_matches_binned_masses(rng):
    distribution = ppc.Rounded(f=ppc.Poisson(rate=np.array([12.0])), step=np.array([10.0]))
    multiples = np.arange(0.0, 90, 10)
    masses = np.diff(stats.poisson(12).cdf(np.arange(-6, 90, 10)))
    assert_allclose(np.exp(distribution.log_density(multiples)), masses, atol=1e-15)
    assert_allclose(distribution.mean(), masses @ multiples)
    assert_column_means(distribution.sample(rng, (20_000,)), masses @ multiples)


def test_finely_rounded_mean_matches_closed_form():
    distribution = ppc.Rounded(f=ppc.Exponential(rate=np.ones(1)), step=np.array([0.01]))
    assert_allclose(distribution.mean(), 0.01 * np.exp(0.005) / np.expm1(0.01), rtol=1e-5)
