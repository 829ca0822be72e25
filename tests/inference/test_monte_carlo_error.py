"""The reported Monte Carlo standard error covers the actual error of a posterior mean."""

import numpy as np
import pytest
from montecarlo import compute_mcse
from scipy import special

import ppc_widgets as ppc
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.reporting.posterior_summary import Summary

X = np.array([1.0, 2, 3, 4, 5, 7])
Y = np.array([8.3, 10.3, 19, 16, 15.6, 19.8])


@pytest.mark.parametrize(
    ("mean", "curve", "seed_count"),
    [
        ("a*(1 - exp(-b*x))", lambda b: 1 - np.exp(-b * X), 30),
        ("a*tanh(b*x)", lambda b: np.tanh(b * X), 10),
        ("a*b*x/(1 + b*x)", lambda b: b * X / (1 + b * X), 10),
    ],
    ids=["exponential", "tanh", "hyperbola"],
)
def test_mcse_covers_error_with_thin_tail(mean, curve, seed_count):
    """A saturating curve has a narrow tail in b. Every fit is within 4 MCSE of the quadrature mean."""
    source = f"a ~ Uniform(0, 60)\nb ~ Uniform(0, 6)\nsigma ~ LogFlat()\ny ~ Normal({mean}, sigma)\nobserve y"
    a, b = np.meshgrid(np.arange(0.05, 60, 0.1), np.arange(0.0025, 6, 0.005))
    squared_error = ((Y - a[..., None] * curve(b[..., None])) ** 2).sum(axis=-1)
    expected = (b * special.softmax(-len(Y) / 2 * np.log(squared_error))).sum()
    model = ppc.Model(source, {"x": X, "y": Y})
    for seed in range(seed_count):
        fit = model.fit(seed=seed)
        row = fit.summary()["b"]
        assert fit.diagnostics.ok
        assert abs(row["mean"] - expected) < 4 * row["mcse"]


def test_mcse_accounts_for_slow_tail_excursions():
    """Ranks hide rare, long excursions, so the bulk ESS overstates the precision of the mean."""
    rng = np.random.default_rng(1)
    chains = rng.normal(size=(8, 4000)) + 50 * np.repeat(rng.random((8, 200)) < 0.01, 20, axis=1)
    row = Summary(["x"], chains[None], Diagnostics(), ())["x"]
    assert row["mcse"] == pytest.approx(compute_mcse(chains), rel=0.02)
    assert row["mcse"] > 2 * row["sd"] / np.sqrt(row["ess_bulk"])


@pytest.mark.parametrize("seed", range(2))
def test_varying_slope_just_below_the_uncentered_limit_matches_quadrature(seed):
    """A predictor whose mean is 24 standard deviations from zero passes the check, so its fit must be right."""
    rng = np.random.default_rng(seed)
    x = np.arange(10.0) - 4.5
    x += 24 * x.std()
    y = rng.normal(rng.normal(0, 2, (8, 1)) + rng.normal(0, 0.3, (8, 1)) * (x - x.mean()), 1)
    source = """
        sd_a ~ HalfNormal(30)
        sd_b ~ HalfNormal(1)
        a[g] ~ Normal(0, sd_a)
        b[g] ~ Normal(0, sd_b)
        y ~ Normal(a[g] + b[g]*x, 1)
        observe y
    """
    sd_a, sd_b = np.meshgrid(np.arange(0.25, 80, 0.5), np.arange(0.002, 1.2, 0.004))
    covariance = np.eye(10) + sd_a[..., None, None] ** 2 + sd_b[..., None, None] ** 2 * np.outer(x, x)
    quadratic = (y.T * np.linalg.solve(covariance, y.T)).sum(axis=(-2, -1))
    weights = special.softmax(
        -(8 * np.linalg.slogdet(covariance)[1] + quadratic + (sd_a / 30) ** 2 + sd_b**2) / 2
    )
    fit = ppc.Model(source, {"g": np.repeat(np.arange(8), 10), "x": np.tile(x, 8), "y": y.ravel()}).fit(
        seed=seed
    )
    assert fit.diagnostics.ok
    row = fit.summary()["sd_b"]
    assert abs(row["mean"] - (sd_b * weights).sum()) < 4 * row["mcse"]
