"""Families created from the distributions of scipy.stats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.distributions import Support, create_scipy_family
from ppc_widgets.errors import ModelError

X = np.array([[0.5, 1.0, 4.0]])


def test_scipy_family_has_scipy_arguments_and_support():
    gamma = create_scipy_family(stats.gamma)
    assert [(a.name, a.optional) for a in gamma.arguments] == [("a", False), ("loc", True), ("scale", True)]
    distribution = gamma(a=np.array([2.0, -1.0]), loc=np.array([3.0]))
    assert (distribution.support.lower[0], distribution.support.upper) == (3, None)
    assert_array_equal(distribution.is_valid(), [True, False])
    extremes = create_scipy_family(stats.genextreme)(c=np.array([0.5]))  # which end it has depends on c
    assert extremes.support == Support()
    assert extremes.log_density(np.array([3.0])) == -np.inf


def test_frozen_distribution_has_no_arguments(rng):
    distribution = create_scipy_family(stats.binom(5, 0.3))()
    assert (distribution.arguments, distribution.support) == ((), Support(0, 5, integer=True))
    assert_allclose(distribution.log_density(X), stats.binom(5, 0.3).logpmf(X))
    assert distribution.sample(rng, (2, 3)).dtype == np.float64
    assert_allclose(
        ppc.Truncated(f=distribution, lower=np.array([2.0])).mean(),
        stats.binom(5, 0.3).expect(lb=2, conditional=True),
    )


def test_scipy_draws_are_nan_only_for_invalid_arguments(rng):
    draws = create_scipy_family(stats.poisson)(mu=np.array([2.0, -1, 1e30, np.nan, 3])).sample(rng, (5,))
    assert_array_equal(np.isnan(draws), [0, 1, 1, 1, 0])
    hypergeometric = create_scipy_family(stats.hypergeom)(
        M=np.array([20.0]), n=np.array([7.0]), N=np.array([12.0])
    )
    assert np.all(hypergeometric.support.contains(hypergeometric.sample(rng, (50,))))


@pytest.mark.slow
def test_scipy_prior_with_constant_arguments_is_not_traced():
    y = np.random.default_rng(0).normal(size=100_000)
    model = ppc.Model(
        "s ~ Prior(scale=2)\ny ~ StudentT(4, 0, s)\nobserve y", {"y": y, "Prior": stats.halfnorm}
    )
    assert model.fit(seed=1, steps=8).draws["s"].mean() == pytest.approx(
        stats.t.fit(y, f0=4, floc=0)[2], abs=0.01
    )


LOCATIONS = np.array([0.0, 10, 20])


@pytest.mark.parametrize(
    ("call", "prior", "reference"),
    [
        ("Prior()", stats.norm(LOCATIONS, 1), stats.norm(LOCATIONS, 1)),
        ("Prior()", stats.gamma([1, 4, 9], loc=LOCATIONS), stats.gamma([1, 4, 9], loc=LOCATIONS)),
        ("Prior()", stats.poisson(LOCATIONS + 1), stats.poisson(LOCATIONS + 1)),
        ("Prior([1, 4, 9], scale=2)", stats.gamma, stats.gamma([1, 4, 9], scale=2)),
        ("Prior()", stats.Normal(mu=10, sigma=1), stats.norm(10, 1)),
        ("Prior()", 2 * stats.Normal() + LOCATIONS, stats.norm(LOCATIONS, 2)),
        ("Prior()", stats.truncate(stats.Normal(), lb=0), stats.halfnorm()),
        ("Prior()", stats.Mixture([stats.Normal(), stats.Normal()]), stats.norm()),
        ("Prior(mu=[0, 10, 20])", stats.Normal, stats.norm(LOCATIONS, 1)),
        ("Prior(-1, [1, 2, 3])", stats.Uniform, stats.uniform(-1, [2, 3, 4])),
        ("Prior(n=[5, 10, 20], p=0.3)", stats.Binomial, stats.binom([5, 10, 20], 0.3)),
        ("Prior([1, 4, 9])", stats.make_distribution(stats.gamma), stats.gamma([1, 4, 9])),
    ],
)
def test_scipy_family_matches_reference_in_each_row(call, prior, reference, rng):
    draws = ppc.Model(f"z[2, 3] ~ {call}", {"Prior": prior}).simulate(500, seed=1)["z"].reshape(1000, 3)
    assert_allclose((draws.mean(axis=0) - reference.mean()) / reference.std(), 0, atol=4 / np.sqrt(1000))
    y = reference.rvs(size=3, random_state=rng).astype(float)
    terms = reference.logpmf(y) if hasattr(reference.dist, "pmf") else reference.logpdf(y)
    y[0] = np.nan
    model = ppc.Model(f"y ~ {call}\nobserve y", {"y": y, "Prior": prior})
    assert model.log_density({}) == pytest.approx(terms[1:].sum())
    assert_allclose(model.fit(seed=1).test("expected(y)", n=5, seed=1).observed, reference.mean(), atol=1e-9)


def test_truncated_frozen_prior_with_array_arguments_gives_conjugate_posterior():
    data = {"y": LOCATIONS + 1, "Prior": stats.norm(LOCATIONS, 1)}
    fit = ppc.Model("z[3] ~ Truncated(Prior(), lower=0)\ny ~ Normal(z, 1)\nobserve y", data).fit(seed=1)
    scale = np.sqrt(0.5)
    expected = stats.truncnorm.mean(-(LOCATIONS + 0.5) / scale, np.inf, LOCATIONS + 0.5, scale)
    assert_allclose(fit.draws["z"].mean(axis=0), expected, atol=4 * scale / np.sqrt(400))


@pytest.mark.parametrize(
    ("prior", "message"), [(stats.norm(LOCATIONS), "takes no arguments"), (stats.poisson_binom, "Freeze it")]
)
def test_unusable_scipy_argument_is_refused(prior, message):
    with pytest.raises(ModelError, match=message):
        ppc.Model("z ~ Prior([0.1, 0.2, 0.3])", {"Prior": prior})
