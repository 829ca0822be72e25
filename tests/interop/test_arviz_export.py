"""`Fit.to_arviz` exports draws, replications and log-likelihoods that ArviZ and `with_draws` can read."""

import arviz
import matplotlib
import numpy as np
import pandas as pd
import pytest
from examples import MEAN
from montecarlo import SIGMAS
from scipy import stats

import ppc_widgets as ppc

SCHOOLS = (
    "mu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)\ntheta[school] ~ Normal(mu, tau)\ny ~ Normal(theta[school],"
    " sigma)\nobserve y"
)


def test_exported_groups_are_correct_and_restore_the_fit():
    data = ppc.datasets.load("eight_schools")
    fit = ppc.Model(SCHOOLS, data).fit(seed=1)
    tree = fit.to_arviz(seed=1)
    theta, y = fit.chains["theta"], data["y"]
    np.testing.assert_allclose(tree.log_likelihood["y"], stats.norm.logpdf(y, theta, data["sigma"]))
    assert (
        abs(np.corrcoef(tree.posterior_predictive["y"].values[..., 1].ravel(), theta[..., 1].ravel())[0, 1])
        > 0.3
    )
    assert np.array_equal(tree.posterior["theta"].sel(school_level="C"), theta[..., 2])
    restored = fit.model.with_draws(tree)
    assert (
        restored.test("sd(y)", redraw=["theta"], seed=2).p_value
        == fit.test("sd(y)", redraw=["theta"], seed=2).p_value
    )
    assert np.array_equal(fit.model.with_draws(fit.draws).draws["theta"], fit.draws["theta"])
    assert np.array_equal(fit.model.with_draws(fit.chains).chains["theta"], theta)
    reversed_labels = ppc.Model(
        SCHOOLS,
        {**data, "school": pd.Categorical(data["school"], data["school"][::-1])},
    )
    assert np.array_equal(reversed_labels.with_draws(tree).chains["theta"], theta[..., ::-1])
    assert np.array_equal(
        reversed_labels.with_draws(dict(tree.posterior.data_vars)).chains["theta"], theta[..., ::-1]
    )
    with pytest.raises(ppc.ModelError, match="other values of y"):
        ppc.Model(SCHOOLS, {**data, "y": y + 1}).with_draws(tree)
    with pytest.raises(ppc.ModelError, match="draws of tau are not"):
        fit.model.with_draws({**fit.draws, "tau": np.log(fit.draws["tau"])})


@pytest.mark.parametrize(("event", "stored"), [("relapsed", "relapsed"), ("relapsed == 1", "weeks_event")])
def test_each_exported_replication_has_its_events(event, stored):
    data = ppc.datasets.load("leukemia")
    source = f"rate ~ Gamma(1, 1)\nweeks ~ Censored(Exponential(rate), event={event})\nobserve weeks"
    fit = ppc.Model(source, data).fit(ess=2000, seed=1)
    tree = fit.to_arviz(seed=1)
    assert np.array_equal(tree.observed_data[stored], data["relapsed"])
    assert not hasattr(tree, "constant_data") or "relapsed" not in tree.constant_data
    direct = fit.test("sum(weeks*(1 - censored(weeks)))", seed=2).replicated
    imported = ppc.from_arviz(tree).test(f"sum(weeks*{stored})", seed=2).replicated
    error = np.sqrt(direct.var() / len(direct) + imported.var() / len(imported))
    assert abs(direct.mean() - imported.mean()) < SIGMAS * error


def test_export_keeps_problems_and_omits_missing_rows_from_likelihood():
    fit = ppc.Model(MEAN, {"y": [1, None, 2, 6]}).fit(ess=10**6, steps=50, seed=1)
    tree = fit.to_arviz()
    assert tree.log_likelihood["y"].y_dim_0.values.tolist() == [0, 2, 3]
    assert not fit.model.with_draws(tree).diagnostics.ok


@pytest.mark.slow
def test_arviz_plots_and_cross_validates_export():
    matplotlib.use("agg")
    tree = ppc.Model(SCHOOLS, ppc.datasets.load("eight_schools")).fit(ess=4000, seed=1).to_arviz(seed=1)
    loo = arviz.loo(tree)
    assert loo.elpd == pytest.approx(-30.742, abs=0.15)
    for plots in (arviz.plot_forest(tree), arviz.plot_ppc_dist(tree)):
        assert any(axes.has_data() for axes in plots.viz["figure"].item().axes)
