"""Moments, draws, supports and gradients of truncated distributions."""

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppc_widgets as ppc

STANDARD_NORMAL = ppc.Normal(mu=np.zeros(1), sigma=np.ones(1))
POISSON = ppc.Poisson(rate=np.array([0.5]))


def assert_column_means(values, expected):
    assert np.all(np.abs(values.mean(0) - expected) <= 4.5 * values.std(0) / np.sqrt(len(values)))


@pytest.mark.parametrize(
    ("base", "lower", "mean"),
    [(STANDARD_NORMAL, 1, 1.525135), (STANDARD_NORMAL, 10, 10.098093), (POISSON, 1, 1.270747)],
)
def test_truncated_mean_matches_known_value(rng, base, lower, mean):
    distribution = ppc.Truncated(f=base, lower=np.array([float(lower)]))
    assert_allclose(distribution.mean(), mean, atol=5e-7)
    draws = distribution.sample(rng, (50_000,))
    assert draws.min() >= lower
    assert_column_means(draws, mean)


def test_truncation_limits_broadcast_over_rows_and_walkers(rng):
    mu = np.array([[0.0], [3.0]])
    lower = np.array([[-inf, 45, -inf, -1]])
    upper = np.array([[inf, inf, -45, 1]])
    distribution = ppc.Truncated(f=ppc.Normal(mu=mu, sigma=np.ones((1, 1))), lower=lower, upper=upper)
    reference = stats.truncnorm(lower - mu, upper - mu, mu)
    x = np.array([[0.0, 45.01, -45.01, 0.5]])
    assert_allclose(distribution.log_density(x), reference.logpdf(x))
    assert_allclose(distribution.mean(), reference.mean())
    assert_column_means(distribution.sample(rng, (5000, 2, 4)), reference.mean())


@pytest.mark.parametrize("wrapper", [ppc.Truncated, ppc.Censored])
@pytest.mark.parametrize(
    "base",
    [
        lambda s: ppc.Gamma(shape=s, rate=s),
        lambda s: ppc.Normal(mu=s, sigma=s),
        lambda s: ppc.Poisson(rate=s),
    ],
    ids=["Gamma", "Normal", "Poisson"],
)
def test_gradient_is_correct_with_infinite_limits(jax, wrapper, base):
    lower = np.array([-inf, 1, -inf, 1])
    upper = np.array([inf, inf, 3, 3])
    x = np.array([2.0, 1, 3, 2])

    def sum_log_density(s):
        return wrapper(f=base(s), lower=lower, upper=upper).log_density_unchecked(x).sum()

    assert jax.jit(jax.grad(sum_log_density))(1.5) == pytest.approx(
        (sum_log_density(1.5 + 1e-6) - sum_log_density(1.5 - 1e-6)) / 2e-6, rel=1e-6
    )


def test_zero_truncated_counts_are_differentiable_in_phi(jax):
    def sum_log_density(phi):
        return ppc.Truncated(f=ppc.NegativeBinomial(mu=4.0, phi=phi), lower=np.ones(1)).log_density(
            np.array([3.0])
        )[0]

    assert jax.jit(jax.grad(sum_log_density))(2.0) == pytest.approx(
        (sum_log_density(2 + 1e-6) - sum_log_density(2 - 1e-6)) / 2e-6, rel=1e-6
    )


def test_empty_interval_has_zero_density_and_nan_draws(rng):
    distribution = ppc.Truncated(f=ppc.Poisson(rate=np.array([0.0, 1.0])), lower=np.ones(1))
    assert distribution.log_density(np.ones(1))[0] == -inf
    assert_array_equal(np.isnan(distribution.sample(rng, (2,))), [True, False])
    assert_array_equal(
        ppc.Truncated(f=ppc.Exponential(rate=1.0), upper=np.array([-1.0, 1.0])).is_valid(), [False, True]
    )


def test_truncation_preserves_divergent_moments():
    cauchy = ppc.Cauchy(mu=np.zeros(1), sigma=np.ones(1))
    assert ppc.Truncated(f=cauchy, lower=np.zeros(1)).mean() == inf
    assert ppc.Truncated(f=cauchy, upper=np.zeros(1)).mean() == -inf
    assert_allclose(
        ppc.Truncated(f=cauchy, lower=np.zeros(1), upper=np.ones(1)).mean(), 2 * np.log(2) / np.pi
    )
    half = ppc.Truncated(f=ppc.StudentT(nu=np.array([1.5, 2.2]), mu=0.0, sigma=1.0), lower=np.zeros(1))
    folded = ppc.HalfStudentT(nu=np.array([1.5, 2.2]), sigma=1.0)
    assert_allclose(half.mean(), folded.mean())
    assert_allclose(half.variance(), folded.variance())


def test_truncation_preserves_open_bound():
    support = ppc.Truncated(f=ppc.LogNormal(mu=0.0, sigma=1.0), upper=np.array([5.0])).support
    assert_array_equal(support.contains(np.array([0.0, 1, 5, 6])), [False, True, True, False])
    assert support.describe() == "a number from 0 to 5, but not 0"


def test_improper_family_is_proper_only_with_two_finite_limits():
    assert ppc.Truncated(f=ppc.HalfFlat(), upper=np.ones(1)).can_sample
    assert_allclose(ppc.Truncated(f=ppc.LogFlat(), lower=np.ones(1), upper=np.array([np.e])).mean(), np.e - 1)
    for distribution in (
        ppc.Truncated(f=ppc.Flat(), lower=np.ones(1), upper=np.array([inf])),
        ppc.Ordered(f=ppc.Flat()),
    ):
        assert (distribution.is_proper, distribution.can_sample, distribution.support.upper) == (
            False,
            False,
            None,
        )
