"""Posterior mass that lies closer to a bound than a float can represent is sampled, or the fit is not ok."""

import numpy as np
import pytest
from montecarlo import assert_mean
from scipy import stats

import ppc_widgets as ppc


def test_beta_posterior_near_one_has_conjugate_mean_and_cdf():
    model = ppc.Model("p ~ Beta(0.01, 0.01)\ny ~ Bernoulli(p)\nobserve y", {"y": [1] * 10})
    fit = model.fit(seed=0, ess=10_000)
    assert fit.diagnostics.ok
    assert_mean(1 - fit.chains["p"], 0.01 / 10.02)
    assert_mean(1.0 * (1 - fit.chains["p"] < 1e-12), stats.beta(0.01, 10.01).cdf(1e-12))


def test_gamma_posterior_near_zero_has_conjugate_cdf():
    model = ppc.Model("rate ~ Gamma(0.001, 0.001)\ny ~ Poisson(rate)\nobserve y", {"y": [0] * 10})
    fit = model.fit(seed=0, ess=2000)
    assert fit.diagnostics.ok
    assert_mean(1.0 * (fit.chains["rate"] < 1e-300), stats.gamma(0.001, scale=1 / 10.001).cdf(1e-300))


def test_dirichlet_posterior_of_empty_category_has_conjugate_cdf():
    model = ppc.Model("p ~ Dirichlet([0.002, 1, 1])\ny ~ Categorical(p)\nobserve y", {"y": [1, 2, 2, 1, 2]})
    fit = model.fit(seed=0, ess=1000)
    assert fit.diagnostics.ok
    assert_mean(1.0 * (fit.chains["p"][..., 0] < 1e-300), stats.beta(0.002, 7).cdf(1e-300))


@pytest.mark.parametrize("prior", ["scipy_beta(0.05, 0.05)", "Truncated(Beta(0.05, 0.05), lower=0.5)"])
def test_mass_that_other_families_lose_at_bound_fails_diagnostics(prior):
    data = {"y": np.ones(10), "scipy_beta": stats.beta}
    fit = ppc.Model(f"p ~ {prior}\ny ~ Bernoulli(p)\nobserve y", data).fit(seed=0)
    assert not fit.diagnostics.ok
    assert "p lies closer to its bound" in fit.diagnostics.problems[0]
