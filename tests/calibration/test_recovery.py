"""`Model.pretend` simulates data from chosen parameter values and fits them."""

import numpy as np
import pytest
from calibration_examples import MEAN_MODEL
from examples import MEAN, NEWCOMB, Y
from figures import assert_html_has_plot
from montecarlo import assert_normal
from scipy import stats

import ppc_widgets as ppc


def test_fixed_true_values_allow_improper_priors():
    recovery = ppc.Model(NEWCOMB, {"y": np.arange(400.0)}).pretend({"mu": 50, "sigma": 2}, seed=1)
    y = recovery.data["y"]
    assert stats.kstest(y, stats.norm(50, 2).cdf).pvalue > 1e-4
    assert_normal(recovery.fit.chains["mu"], y.mean(), y.std(ddof=1) / 20 * np.sqrt(399 / 397))
    assert np.array_equal(recovery.fit.model.extend("m = 2*mu").graph.data["y"][0], y)
    assert_html_has_plot(recovery._repr_html_())


def test_true_values_of_vector_parameter_are_matched_by_label():
    model = ppc.Model("a[g] ~ Flat()\ny ~ Normal(a[g], 0.001)", {"g": ["u", "t", "u"]})
    assert model.pretend({"a": {"u": 1, "t": 5}}, seed=1).data["y"] == pytest.approx([1, 5, 1], abs=0.01)


def test_report_lists_true_value_and_posterior_summary():
    recovery = MEAN_MODEL.pretend({"mu": 0.25}, seed=1)
    draws = recovery.fit.draws["mu"]
    expected = [0.25, draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.95])]
    assert recovery.build_content().table[1] == ["mu", *(f"{number:.2f}" for number in expected)]


@pytest.mark.parametrize(("event", "column"), [("seen", "seen"), ("seen == 1", "event of y")])
def test_fitted_model_observes_simulated_events_and_its_source_compiles(event, column):
    source = f"r ~ Gamma(3, 3)\ny ~ Censored(Exponential(r), event={event})\nobserve y"
    recovery = ppc.Model(source, {"y": np.full(20, 0.7), "seen": [1, 0] * 10}).pretend({"r": 1}, seed=1)
    times = recovery.data["y"]
    events = recovery.data[column]
    expected = stats.gamma.logpdf(2, 3, scale=1 / 3) + events.sum() * np.log(2) - 2 * times.sum()
    assert recovery.fit.model.log_density({"r": 2}) == pytest.approx(expected)
    recompiled = ppc.Model(recovery.fit.model.source, {"fake y": times, column: events})
    assert recompiled.log_density({"r": 2}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ppc.Model(NEWCOMB, {"y": Y}).pretend({"mu": 0}), "sigma has an improper prior"),
        (lambda: ppc.Model(NEWCOMB, {"y": Y}).pretend({"mu": 0, "sigma": -1}), "sigma must be"),
        (lambda: MEAN_MODEL.pretend({"m": 0}), "m is not a parameter"),
        (lambda: MEAN_MODEL.pretend({"mu": [0, 1]}), "shape"),
        (lambda: MEAN_MODEL.pretend(fit=ppc.Model(MEAN, {"y": [1, 2]})), "same nodes"),
    ],
)
def test_pretend_rejects_invalid_argument(call, message):
    with pytest.raises(ppc.ModelError, match=message):
        call()
