"""Interrupts, misbehaving functions and extreme sizes each end in a right result or a clear message."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from examples import NEWCOMB
from montecarlo import assert_mean, assert_normal

import ppc_widgets as ppc
from ppc_widgets.runtime import progress

LIGHT = ppc.Model(NEWCOMB, ppc.datasets.load("newcomb"))
BATCH = ppc.Model(
    "t ~ Gamma(8, 8)\na[:] ~ Normal(0, t)\ny ~ Poisson(log=a)\nobserve y", {"y": np.arange(130) % 4}
)
FIT = LIGHT.fit(seed=1)


def compute_edge_difference(network):
    return network.edge("a", "b").difference


JOBS = {
    "Finding a start": lambda: LIGHT.fit(seed=1).draws["mu"].sum(),
    "Warming up": lambda: LIGHT.fit(seed=1).draws["mu"].sum(),
    "Compiling the gradient": lambda: BATCH.fit(seed=1).draws["t"].sum(),
    "Sampling": lambda: LIGHT.fit(seed=1).draws["mu"].sum(),
    "Replicating": lambda: FIT.test("max(y)", seed=1).p_value,
    "Leaving out": lambda: FIT.loo(seed=1).elpd,
    "Refitting": lambda: FIT.u_value("max(y)", 3, seed=1).u_value,
    "Predicting": lambda: FIT.predict(2, seed=1)["y"].sum(),
    "Dealing": lambda: ppc.Exercise(["skew"], seed=1).practice,
}


@contextmanager
def interrupt_at(stage):
    def report_progress(fraction, current_stage, preview=None):
        if current_stage.startswith(stage):
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(progress, "_display", lambda: nullcontext(report_progress))
        with pytest.raises(KeyboardInterrupt):
            yield


@pytest.mark.parametrize("stage", JOBS)
def test_after_an_interrupt_the_same_call_gives_the_same_result(stage):
    before = JOBS[stage]()
    with interrupt_at(stage):
        JOBS[stage]()
    assert JOBS[stage]() == before


@pytest.mark.parametrize("stage", ["Fitting", "Refitting", "Screening"])
def test_interrupted_network_resumes_with_same_result(stage):
    models = {"a": LIGHT, "b": LIGHT.extend("y ~ StudentT(3, mu, sigma)")}
    network = ppc.Network(models, seed=1)
    with interrupt_at(stage):
        compute_edge_difference(network)
    assert compute_edge_difference(network) == compute_edge_difference(ppc.Network(models, seed=1))


def overwrite_input(y):
    largest = y.max()
    y[:] = 0
    return largest


def test_faulty_statistic_is_isolated_or_reported():
    functions = {
        "clobber": overwrite_input,
        "fails": lambda y: 1 / 0,
        "nothing": lambda y: np.nan,
        "some": lambda y: np.nan if y[0] > 30 else y[1],
    }
    fit = LIGHT.extend("", {**ppc.datasets.load("newcomb"), **functions}).fit(seed=1)
    assert fit.test("clobber(y) - min(y)", seed=1).observed == 84
    assert fit.test("some(y)", seed=1).p_undefined > 0.2
    for name, expected_text in (("fails", "ZeroDivisionError"), ("nothing", "undefined on the data")):
        with pytest.raises(ppc.ModelError, match=expected_text):
            fit.test(f"{name}(y)")


@pytest.mark.parametrize("source", [NEWCOMB, "formula y ~ x + (1 | g)"])
def test_empty_data_are_refused(source):
    with pytest.raises(ppc.ModelError, match="is empty"):
        ppc.Model(source, {"y": [], "x": [], "g": []})


def test_single_row_gives_conjugate_posterior_or_clear_error():
    assert "improper" in ppc.Model(NEWCOMB, {"y": [3.0]}).fit(seed=1).diagnostics.messages[0]
    model = ppc.Model("mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nobserve y", {"y": [3.0]})
    fit = model.fit(seed=1)
    assert_normal(fit.chains["mu"], 1.5, np.sqrt(0.5))
    assert len(fit.lineup().figure().axes) == 20
    assert "fewer than 8 rows" in fit.screen()._repr_html_()
    assert fit.predict(2)["y"].shape == (1000, 2)
    with pytest.raises(ppc.ModelError, match="nothing can be left out"):
        ppc.Network({"a": fit}).compare()


@pytest.mark.slow
def test_million_row_regression_matches_least_squares():
    rng = np.random.default_rng(1)
    x = rng.normal(size=10**6)
    y = 1 + 2 * x + rng.normal(size=10**6)
    fit = ppc.Model("formula y ~ x", {"x": x, "y": y}).fit(seed=1)
    assert_mean(fit.chains["b_x"], np.polyfit(x, y, 1)[0])
    assert fit.lineup("hist(residual(y))").figure().axes[0].has_data()
    with pytest.raises(ppc.ModelError, match="Ask for fewer"):
        fit.replicate(4000)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_ten_thousand_groups_recover_within_group_sd():
    rng = np.random.default_rng(1)
    g = np.arange(30_000) % 10_000
    y = rng.normal(0, 2, 10_000)[g] + rng.normal(size=30_000)
    fit = ppc.Model("formula y ~ (1 | g)", {"g": g, "y": y}).fit(ess=100, seed=1)
    within = y.reshape(3, -1).var(axis=0, ddof=1).mean()
    assert fit.diagnostics.ok
    assert_mean(fit.chains["sigma"], np.sqrt(within), 0.05 * fit.draws["sigma"].std())
    assert fit.lineup("box(y, by=g)").figure().axes[0].has_data()
    assert "more rows" in repr(fit.summary())
