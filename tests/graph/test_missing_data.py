"""Missing values are completed from the model, and a model of missingness is fitted and replicated."""

import numpy as np
from examples import MEAN, Y
from montecarlo import assert_mean, assert_sample_mean
from scipy import special, stats

import ppc_widgets as ppc


def test_missing_values_are_completed_from_the_model():
    completed = ppc.Model(MEAN, {"y": [*Y, None]}).fit(ess=8000, seed=1).test("completed(y)", seed=2).observed
    assert (completed[:, :3] == Y).all()
    assert_sample_mean(completed[:, 3], 2.25)
    assert_sample_mean((completed[:, 3] - 2.25) ** 2, 1.25)


def test_missingness_model_informs_fit_and_each_replication_has_its_own_mask():
    source = MEAN + "\nr ~ Bernoulli(logit=2*y)\nobserve r = missing(y)"
    fit = ppc.Model(source, {"y": [-1, 0.5, None, None, None]}).fit(ess=4000, seed=1)
    grid = np.linspace(-6, 8, 701)
    missing_probability = stats.norm.pdf(grid, grid[:, None]) @ special.expit(2 * grid)
    weights = (
        stats.norm.pdf(grid) * stats.norm.pdf(-1, grid) * stats.norm.pdf(0.5, grid) * missing_probability**3
    )
    assert_mean(fit.chains["mu"], np.average(grid, weights=weights))
    replications = fit.replicate(200, seed=2)
    assert np.array_equal(replications["y"].mask, replications["r"] == 1)
    assert len(np.unique(replications["y"].mask, axis=0)) > 10
    assert fit.test("mean(y)").observed == -0.25
    assert len({panel["y"].count() for panel in fit.lineup(seed=3).panels}) > 1
