"""u-values equal their closed forms and are uniform under a true model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from examples import COIN, FLIPS, MEAN, Y
from montecarlo import SIGMAS
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.runtime import parallel


def test_u_value_of_mean_equals_prior_tail_probability():
    # Here p falls as the mean rises, so u is the prior probability of a larger mean.
    result = ppc.Model(MEAN, {"y": [0.5, 1, 1.5]}).fit(seed=1).u_value("mean(y)", runs=300, n=4000, seed=2)
    expected = stats.norm.sf(1, 0, (4 / 3) ** 0.5)
    noise = np.hypot(
        np.sqrt(expected * (1 - expected) / 300), 0.012 * 2.1
    )  # the p-value's own error, times the slope of u against p
    assert abs(result.u_value - expected) < SIGMAS * noise
    assert result.p_values.std() < 0.2
    assert "from the prior" in result._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize(("source", "text"), [(MEAN, "mean(y)"), (COIN, "max(y)")])
@pytest.mark.exhaustive
def test_u_values_are_uniform_where_p_values_are_not(source, text):
    datasets = ppc.Model(source, {"y": FLIPS}).simulate(200, seed=1)["y"]
    results = [
        ppc.Model(source, {"y": y}).fit(seed=i).u_value(text, runs=9, n=100, seed=i)
        for i, y in enumerate(datasets)
    ]
    assert stats.kstest([result.u_value for result in results], "uniform").pvalue > 0.001
    assert stats.kstest([result.p_value for result in results], "uniform").pvalue < 1e-6


def test_improper_prior_falls_back_to_posterior_and_reports_it():
    result = (
        ppc.Model(MEAN.replace("Normal(0, 1)", "Flat()"), {"y": Y})
        .fit(seed=1)
        .u_value("var(y)", runs=40, seed=1)
    )
    assert result.source == "posterior"
    assert "mu is improper: u is only approximately uniform" in repr(result)
    assert result.u_value < 0.1


@pytest.mark.parametrize(
    ("source", "data"),
    [
        (f"{COIN}\nstop y when sum(y == 0) == 3", {"y": FLIPS}),
        (f"{MEAN}\nr ~ Bernoulli(logit=y - 3)\nobserve r = missing(y)", {"y": [*Y, None]}),
        ("r ~ Gamma(2, 2)\ny ~ Censored(Exponential(r), event=seen)\nobserve y", {"y": Y, "seen": [1, 0, 1]}),
    ],
)
def test_refits_succeed_under_each_design(source, data):
    result = ppc.Model(source, data).fit(seed=1).u_value("mean(y)", runs=6, seed=1)
    assert (len(result.p_values), result.failures) == (6, ())


def test_executors_give_same_result_with_notebook_function():
    notebook = {"width": lambda y: np.ptp(y), "unsendable": (i for i in ())}
    fit = ppc.Model(MEAN, {"y": Y}, variables=notebook).fit(seed=1)
    with ThreadPoolExecutor(2) as threads:
        results = [
            fit.u_value("width(y)", runs=6, n=50, seed=1, executor=executor)
            for executor in (None, threads, parallel.get_local_executor())
        ]
    assert len({(result.u_value, *result.p_values) for result in results}) == 1


def test_failed_runs_are_reported_with_their_seeds():
    result = ppc.Model(MEAN, {"y": Y}).fit(seed=1).u_value("log(max(y))", runs=30, seed=1)
    assert len(result.p_values) + len(result.failures) == 30
    assert "undefined on the data" in result.failures[0].reason
    assert f"({len(result.failures)} failed), listed in .failures. Seed {result.failures[0].seed}" in repr(
        result
    )


def test_kept_data_inform_simulated_datasets():
    # Given x, the mean of y is normal, with variance 1/10 + 1/10.04; and p falls as it rises.
    source = "mu ~ Normal(0, 5)\nx ~ Normal(mu, 1)\ny ~ Normal(mu, 1)\nobserve x\nobserve y"
    fit = ppc.Model(source, {"x": np.zeros(10), "y": np.full(10, 0.7)}).fit(ess=4000, seed=1)
    result = fit.u_value("mean(y)", runs=150, keep="x", seed=1)
    expected = stats.norm.sf(0.7, 0, (1 / 10 + 1 / 10.04) ** 0.5)
    assert abs(result.u_value - expected) < SIGMAS * (expected * (1 - expected) / 150) ** 0.5
    assert "from the prior, given x" in repr(result)
    chain = ppc.Model(source.replace("y ~ Normal(mu", "y ~ Normal(x"), {"x": [0, 1], "y": [1, 2]})
    with pytest.raises(ppc.ModelError, match="y is kept but depends on x"):
        chain.fit(seed=1).u_value("mean(x)", keep="y")
