"""Discrete families at the bounds of their arguments' domains."""

import montecarlo
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import ppc_widgets as ppc
from ppc_widgets.errors import ModelError

POISSON = ppc.Poisson(rate=np.array([0.5]))


def assert_column_means(values, expected):
    assert np.all(np.abs(values.mean(0) - expected) <= 4.5 * values.std(0) / np.sqrt(len(values)))


def test_negative_binomial_density_and_draws_match_closed_form(rng):
    distribution = ppc.NegativeBinomial(mu=np.array([4.0]), phi=np.array([2.0]))
    assert_allclose(np.exp(distribution.log_density(np.zeros(1))), 1 / 9)
    assert_allclose(distribution.variance(), 12)
    draws = distribution.sample(rng, (100_000,))
    assert_column_means(draws == 0, 1 / 9)
    assert_column_means((draws - 4) ** 2, 12)


@pytest.mark.parametrize(
    ("distribution", "certain"),
    [
        (ppc.Poisson(rate=np.zeros(1)), 0),
        (ppc.NegativeBinomial(mu=np.zeros(1), phi=np.ones(1)), 0),
        (ppc.Bernoulli(p=np.zeros(1)), 0),
        (ppc.Bernoulli(p=np.ones(3)), 1),
        (ppc.Binomial(n=np.array([2.0]), p=np.ones(1)), 2),
        (ppc.Binomial(n=np.array([2.0]), p=np.zeros(1)), 0),
        (ppc.Binomial(n=np.zeros(1), p=np.array([0.5])), 0),
        (ppc.Geometric(p=np.ones(1)), 1),
        (ppc.Categorical(p=np.array([[0.0, 1.0, 0.0]])), 1),
        (ppc.ZeroInflated(p_zero=np.ones(1), f=POISSON), 0),
        (ppc.Hurdle(p_zero=np.zeros(1), f=ppc.Bernoulli(p=np.array([0.5]))), 1),
    ],
)
def test_degenerate_arguments_give_point_mass(rng, distribution, certain):
    x = np.arange(3.0)
    assert_allclose(np.exp(distribution.log_density(x)), x == certain)
    assert_allclose(np.exp(distribution.log_cdf(x)), x >= certain)
    assert_allclose(np.exp(distribution.log_sf(x)), x < certain)
    assert np.all(distribution.sample(rng, (50, 3)) == certain)


def test_overflowing_counts_are_nan(rng):
    assert_array_equal(
        np.isnan(ppc.Poisson(log=np.array([1.0, 43, 44, 900])).sample(rng, (4,))), [0, 0, 1, 1]
    )


def test_categorical_arguments_broadcast_over_walkers_and_rows(rng):
    logit = rng.normal(size=(4, 5, 3))
    x = np.array([[0.0, 2, 1, 1, 0]])
    expected = special.log_softmax(logit, axis=-1)[:, np.arange(5), x[0].astype(int)]
    assert_allclose(ppc.Categorical(logit=logit).log_density(x), expected)
    eta = rng.normal(size=(4, 5))
    cutpoints = np.sort(rng.normal(size=(4, 1, 2)))
    ratings = ppc.OrderedLogistic(eta=eta, cutpoints=cutpoints)
    assert_allclose(
        np.exp(ratings.log_density(x)), np.exp(ratings.log_cdf(x)) - np.exp(ratings.log_cdf(x - 1))
    )


def test_bernoulli_draws_resolve_probabilities_finer_than_one_byte():
    probabilities = np.array([1e-4, 0.5 / 256, 1 / 256, 0.3, 128.5 / 256, 1 - 1e-4])
    count = 2_000_000
    logits = np.append(special.logit(probabilities), [-200, 200])
    with np.errstate(over="ignore"):
        frequencies = ppc.Bernoulli(logit=logits).sample(np.random.default_rng(1), (count, 8)).mean(axis=0)
    assert np.all(
        np.abs(frequencies[:6] - probabilities) < 4.5 * np.sqrt(probabilities * (1 - probabilities) / count)
    )
    assert frequencies[6:].tolist() == [0, 1]


EXPOSURE = np.array([0.0, 2.0, 1.0])
COUNTS = np.array([0.0, 3.0, 1.0])
RATES = np.exp(0.5) * EXPOSURE
ZERO_EXPOSURE_CASES = [
    ("Poisson(log=b + log(t))", stats.poisson.logpmf(COUNTS, RATES)),
    ("NegativeBinomial(exp(b + log(t)), 2)", stats.nbinom.logpmf(COUNTS, 2, 2 / (2 + RATES))),
    ("Binomial(4, logit=b + log(t))", stats.binom.logpmf(COUNTS, 4, RATES / (1 + RATES))),
    (
        "ZeroInflated(0.3, Poisson(log=b + log(t)))",
        np.log(0.3 * (COUNTS == 0) + 0.7 * stats.poisson.pmf(COUNTS, RATES)),
    ),
]


@pytest.mark.parametrize(("call", "expected"), ZERO_EXPOSURE_CASES)
def test_zero_exposure_is_accepted_only_without_events(call, expected):
    source = f"b ~ Flat()\ny ~ {call}\nobserve y"
    model = ppc.Model(source, {"t": EXPOSURE, "y": COUNTS})
    assert model.log_density({"b": 0.5}) == pytest.approx(expected.sum())
    with pytest.raises(ModelError, match="row 0"):
        ppc.Model(source, {"t": EXPOSURE, "y": COUNTS + 1})


def test_poisson_with_zero_exposure_has_conjugate_posterior():
    """With a flat prior on b, exp(b) is Gamma(sum(y), sum(t))."""
    source = "b ~ Flat()\nrate = exp(b)\ny ~ Poisson(log=b + log(t))\nobserve y"
    fit = ppc.Model(source, {"t": EXPOSURE, "y": COUNTS}).fit(seed=1)
    montecarlo.assert_mean(fit.chains["rate"], 4 / 3)
    assert not fit.replicate(100, seed=1)["y"][:, 0].any()


@pytest.mark.parametrize(
    ("create", "counts", "expected"),
    [
        (lambda eta: ppc.Poisson(log=eta), COUNTS, np.sum(COUNTS - RATES)),
        (lambda eta: ppc.Binomial(n=4.0, logit=eta), COUNTS, np.sum(COUNTS - 4 * RATES / (1 + RATES))),
        (lambda eta: ppc.Binomial(n=4.0, logit=-eta), 4 - COUNTS, np.sum(COUNTS - 4 * RATES / (1 + RATES))),
    ],
)
def test_gradient_with_zero_exposure_matches_score_function(jax, create, counts, expected):
    gradient = jax.grad(lambda b: create(b + np.log(EXPOSURE)).log_density_unchecked(counts).sum())
    assert jax.jit(gradient)(0.5) == pytest.approx(expected)
