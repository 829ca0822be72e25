"""A fit of an improper posterior is not ok, and a fit of a similar proper one is."""

import numpy as np
import pytest
from converged_fit import fit_and_require_ok
from montecarlo import assert_mean

import ppc_widgets as ppc

SCHOOLS = ppc.datasets.load("eight_schools")
SEPARATED = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}
X = np.random.default_rng(0).normal(size=30)


def fit_hierarchy(scale_prior, y, sigma):
    source = f"""
        mu ~ Flat()
        tau ~ {scale_prior}
        theta[:] ~ Normal(mu, tau)
        y ~ Normal(theta, sigma)
        observe y
    """
    return ppc.Model(source, {"y": y, "sigma": sigma}).fit(seed=0)


def assert_improper(fit, name):
    assert not fit.diagnostics.ok
    assert "looks improper" in fit.diagnostics.problems[0]
    assert f" {name}" in fit.diagnostics.problems[0]


@pytest.mark.parametrize("outcome_scale", [3, 50])
def test_log_flat_hierarchical_scale_is_improper_at_any_plateau_depth(outcome_scale):
    fit = fit_hierarchy("LogFlat()", outcome_scale * np.array(SCHOOLS["y"]), SCHOOLS["sigma"])
    assert_improper(fit, "tau")


def test_half_flat_hierarchical_scale_needs_three_groups():
    """The marginal density of tau decays as tau ** (1 - group_count)."""
    assert_improper(fit_hierarchy("HalfFlat()", [1, 50], [1, 1]), "tau")
    assert fit_hierarchy("HalfFlat()", [1, 50, 20, -9], [1, 1, 1, 1]).diagnostics.ok


@pytest.mark.parametrize(
    ("source", "y", "name"),
    [
        ("m ~ Flat()\njitter ~ LogFlat()\ny ~ Normal(m, sqrt(jitter**2 + 0.01))", X, "jitter"),
        (
            "m ~ Flat()\nnu ~ HalfFlat()\ny ~ StudentT(nu, m, 1)",
            np.random.default_rng(1).standard_cauchy(80),
            "nu",
        ),
        ("rate ~ Flat()\ny ~ Normal(inv_logit(rate), 0.1)", 0.5 + 0.1 * X, "rate"),
    ],
    ids=["jitter", "degrees of freedom", "saturating mean"],
)
def test_likelihood_that_saturates_under_flat_prior_is_improper(source, y, name):
    assert_improper(ppc.Model(f"{source}\nobserve y", {"y": y}).fit(seed=0), name)


@pytest.mark.parametrize(
    ("source", "y"),
    [
        ("formula y ~ x", np.ones(30)),
        ("formula y ~ x", 0.1 + 0.3 * X),
        ("m ~ Normal(0, 1)\nsigma ~ Gamma(2, 1)\ny ~ Normal(m, sigma)\nobserve y", np.full(30, 0.3)),
    ],
    ids=["constant", "linear", "gamma prior"],
)
def test_exact_fit_of_outcome_is_improper_under_proper_priors(source, y):
    assert_improper(ppc.Model(source, {"x": X, "y": y}).fit(seed=0, steps=40), "sigma")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("source", "data", "names"),
    [
        ("b ~ Flat()\ny ~ Bernoulli(logit=b*x)", SEPARATED, "b"),
        ("a ~ Normal(0, 1)\nb ~ Flat()\ny ~ Bernoulli(logit=a + b*x)", SEPARATED, "b"),
        ("a ~ Flat()\nb ~ Flat()\ny ~ Normal(a + b, 1)", {"y": [1, 2, 6]}, "a and b"),
        ("mu ~ Flat()\ntau ~ LogFlat()\nt[8] ~ Normal(mu, tau)\ny ~ Normal(t, sigma)", SCHOOLS, "tau"),
        ("mu ~ Normal(0, 1)\ns ~ LogFlat()\ny ~ Normal(mu, s)", {"y": [1, 1, 1]}, "s"),
        ("r ~ LogFlat()\ny ~ Poisson(r)", {"y": [0, 0]}, "r"),
        ("a[g] ~ Flat()\ny ~ Poisson(log=a[g])", {"g": np.arange(40), "y": np.arange(40)}, "a"),
    ],
)
def test_improper_posterior_is_named_in_diagnostics_and_in_every_check(source, data, names, seed):
    fit = ppc.Model(f"{source}\nobserve y", data).fit(seed=seed)
    assert not fit.diagnostics.ok
    assert f"looks improper: the data do not bound {names}," in fit.diagnostics.messages[0]
    assert "improper" in repr(fit.test("max(y)", n=50))
    assert "improper" in fit.lineup().generator.warnings[0]
    assert "improper" in repr(fit.summary())


@pytest.mark.parametrize("seed", range(3))
def test_proper_prior_under_separation_gives_exact_mean(seed):
    assert_mean(
        fit_and_require_ok(
            "b ~ Normal(0, 2.5)\ny ~ Bernoulli(logit=b*x)\nobserve y", SEPARATED, seed, ess=4000
        ).chains["b"],
        2.645895,
    )
