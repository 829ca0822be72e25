"""Fits of badly scaled, bounded and discontinuous posteriors, against exact answers."""

import numpy as np
import pytest
from converged_fit import fit_and_require_ok
from examples import MEAN, NEWCOMB, Y
from montecarlo import assert_mean, assert_normal, assert_p_value
from scipy import special, stats

import ppc_widgets as ppc
from ppc_widgets.inference import log_density

SCHOOLS = ppc.datasets.load("eight_schools")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("scale", "shift"), [(1e-15, 0), (1e-3, 2460000.5), (1e12, 0)])
def test_posterior_is_invariant_to_location_and_scale_of_data(scale, shift, seed):
    data = {"y": shift + scale * np.array(Y), "s": scale, "m": shift}
    fit = fit_and_require_ok("mu ~ Normal(m, s)\ny ~ Normal(mu, s)\nobserve y", data, seed, ess=4000)
    assert_normal((fit.chains["mu"] - shift) / scale, 2.25, 0.5)
    assert_p_value(fit.test("mean(y)", seed=seed), 0.163055)
    newcomb_fit = fit_and_require_ok(
        NEWCOMB, {"y": shift + scale * ppc.datasets.load("newcomb")["y"]}, seed, ess=4000
    )
    assert_mean(newcomb_fit.chains["sigma"] / scale < 10.801, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_regression_of_tiny_outcome_on_julian_dates_matches_least_squares(seed):
    rng = np.random.default_rng(seed)
    t = 2460000.5 + np.arange(30.0)
    y = 1e-15 * (5 + 0.1 * np.arange(30) + rng.normal(size=30))
    fit = fit_and_require_ok(
        "a ~ Flat()\nb ~ Flat()\ns ~ LogFlat()\ny ~ Normal(a + b*t, s)\nobserve y",
        {"t": t, "y": y},
        seed,
        ess=4000,
    )
    line = stats.linregress(t - t[0], y)
    assert_normal(fit.chains["b"] * 1e15, line.slope * 1e15, line.stderr * 1e15 * np.sqrt(28 / 26))


@pytest.mark.parametrize("seed", range(3))
def test_mode_at_support_boundary_has_pareto_mean(seed):
    fit = fit_and_require_ok(
        "top ~ LogFlat()\ny ~ Uniform(0, top)\nobserve y",
        {"y": 1e6 * np.linspace(0.1, 1, 10)},
        seed,
        ess=4000,
    )
    assert_mean(fit.chains["top"] / 1e6, 10 / 9)  # Pareto


def test_data_with_zero_likelihood_raise_model_error():
    with pytest.raises(ppc.ModelError, match="y has a positive density"):
        ppc.Model("t ~ Uniform(0, 1)\ny ~ Uniform(0, t)\nobserve y", {"y": [5.0]}).fit()


def test_discrete_parameter_raises_model_error_that_suggests_mixture():
    with pytest.raises(ppc.ModelError, match=r"n is discrete(.|\n)*Mixture"):
        ppc.Model("n ~ DiscreteUniform(2, 4)\ny ~ Binomial(n, 0.5)\nobserve y", {"y": 2}).fit()


def test_timeout_is_reported_with_its_limit():
    fit = ppc.Model(MEAN, {"y": Y}).fit(ess=10**6, seconds=0, seed=1)
    assert "Too few effective draws of mu" in " ".join(fit.diagnostics.problems)
    assert "limit of 0 seconds" in " ".join(fit.diagnostics.problems)


def test_hierarchical_model_without_jax_has_exact_median(monkeypatch):
    monkeypatch.setattr(log_density, "has_jax", lambda: False)
    fit = fit_and_require_ok(
        "mu ~ Flat()\ntau ~ HalfFlat()\nt[8] ~ Normal(mu, tau)\ny ~ Normal(t, sigma)\nobserve y",
        SCHOOLS,
        ess=4000,
    )
    assert_mean(fit.chains["tau"] < 5.239, 0.5)


def test_summary_trace_and_pairs_use_level_labels():
    fit = fit_and_require_ok(
        "mu ~ Flat()\ntheta[school] ~ Normal(mu, 5)\ny ~ Normal(theta[school], sigma)\nobserve y",
        SCHOOLS,
        ess=400,
    )
    row = fit.summary()["theta[C]"]
    assert (row["mean"], row["95%"]) == pytest.approx(
        (fit.draws["theta"][:, 2].mean(), np.quantile(fit.draws["theta"][:, 2], 0.95))
    )
    assert [axes.get_ylabel() for axes in fit.trace("mu", "theta[C]").axes[::2]] == ["mu", "theta[C]"]
    assert fit.pairs("mu", "theta[A]").axes[-1].get_xlabel() == "theta[A]"


def test_many_coefficients_with_flat_priors_match_least_squares():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 150)) + 0.5 * rng.normal(size=(600, 1))
    y = rng.normal(X @ rng.normal(100, 1, 150))
    fit = fit_and_require_ok("b[150] ~ Flat()\ny ~ Normal(X @ b, 1)\nobserve y", {"X": X, "y": y}, ess=400)
    covariance = np.linalg.inv(X.T @ X)
    assert_normal(fit.chains["b"][..., 7], (covariance @ X.T @ y)[7], covariance[7, 7] ** 0.5)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_change_point_with_piecewise_constant_density_has_exact_mean(seed):
    t = np.arange(110.0)
    y = np.random.default_rng(seed).poisson(np.where(t < 40, 3, 1))
    source = "c ~ Uniform(0, 110)\na ~ Exponential(1)\nb ~ Exponential(1)\ny ~ Poisson(where(t < c, a, b))\nobserve y"
    fit = fit_and_require_ok(source, {"t": t, "y": y}, seed, ess=1000)
    sums, rows = np.cumsum(y), t + 1
    log_weights = sum(
        special.gammaln(k + 1) - (k + 1) * np.log(n + 1)
        for k, n in ((sums, rows), (y.sum() - sums, 110 - rows))
    )
    assert_mean(fit.chains["c"], np.average(t + 0.5, weights=np.exp(log_weights - log_weights.max())))
