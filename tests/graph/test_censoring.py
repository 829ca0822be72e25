"""Censoring enters the likelihood, and replications are censored as the data were."""

import numpy as np
import pytest
from examples import build_classic_model
from montecarlo import assert_mean, assert_sample_mean
from scipy import stats

import ppc_widgets as ppc


def replicate_outcome(source, data=None, n=20_000):
    return ppc.Model(source, data).fit(seed=1).replicate(n, seed=2)["y"]


def create_survival_data(seed, entry=0.0):
    rng = np.random.default_rng(seed)
    times = entry + rng.exponential(3, 400)
    limits = entry + rng.uniform(0, 5, 400)
    return {"t": np.minimum(times, limits), "seen": times <= limits, "lost": times > limits, "entry": entry}


def test_censoring_enters_the_likelihood_and_the_replications():
    model = ppc.Model(
        "r ~ Gamma(1, 1)\ny ~ Censored(Exponential(r), upper=5)\nobserve y", {"y": [1, 2, 5, 5]}
    )
    fit = model.fit(ess=20_000, seed=1)
    assert_mean(fit.chains["r"], 0.214286)
    assert fit.replicate(4000, seed=2)["y"].max() == 5
    result = fit.test("mean(censored(y))", seed=3)
    assert result.observed == 0.5
    assert_sample_mean(result.replicated, 0.400058)
    completed = fit.test("(completed(y) - y)*r", seed=4).observed
    assert not completed[:, :2].any()
    assert_sample_mean(completed[:, 2:], 1.0)


def test_true_model_with_censoring_times_has_moderate_p_values():
    source = "k ~ Gamma(2, 1)\ns ~ LogNormal(0, 2)\ny ~ Censored(Weibull(k, s), event=seen)\nobserve y"
    rng = np.random.default_rng(1)
    for seed in range(5):
        times = 2 * rng.weibull(1.5, 200)
        limits = rng.uniform(0, 3, 200)
        fit = ppc.Model(source, {"y": np.minimum(times, limits), "seen": times < limits}).fit(seed=seed)
        for text in ("mean(y)", "median(y)", "mean(seen)"):
            assert 0.05 < fit.test(text, n=1000, seed=seed).p_value < 0.95


def test_censoring_is_replicated_within_groups():
    result = build_classic_model("leukemia").fit(seed=1).test("sum(censored(weeks), by=group)", seed=2)
    counts = dict(zip(result.rows, result.replicated.mean(axis=0), strict=True))
    assert counts.pop("control") == 0
    assert 9 < counts.popitem()[1] < 15


def test_residuals_under_events_do_not_use_the_hidden_censoring_times():
    source = "r ~ Gamma(1, 1)\nt ~ Censored(Exponential(r), event=seen)\nobserve t"
    fit = ppc.Model(source, create_survival_data(1)).fit(seed=1)
    for test in ("chi_square(t)", "mean(residual(t))"):
        assert 0.01 < fit.test(test, seed=1).p_value < 0.99
    result = fit.test("mean(expected(t))*r", seed=1)
    assert result.observed == pytest.approx(1)
    assert result.replicated == pytest.approx(1)


def test_censoring_times_follow_delayed_entry():
    data = create_survival_data(1, entry=np.linspace(0, 10, 400))
    source = "r ~ Gamma(1, 1)\nt ~ Censored(Truncated(Exponential(r), lower=entry), event=seen)\nobserve t"
    fit = ppc.Model(source, data).fit(seed=1)
    assert (fit.replicate(seed=1)["t"] >= data["entry"]).all()
    assert not fit.screen(seed=1).flagged


def test_column_in_event_expression_is_rejected():
    fit = ppc.Model(
        "r ~ Gamma(1, 1)\nt ~ Censored(Exponential(r), event=~lost)\nobserve t", create_survival_data(1)
    ).fit(seed=1)
    with pytest.raises(ppc.ModelError, match=r"Write censored\(t\)"):
        fit.test("mean(t[~lost])")


@pytest.mark.parametrize("stored", [lambda k: np.float32(k / 10), lambda k: k * 0.1])
def test_rounded_and_censored_values_tie_however_they_are_stored(stored):
    tenths = np.array([1, 1, 3, 3, 3, 6, 7, 11, 12])
    source = "m ~ Normal(0, 1)\ny ~ Censored(Rounded(Normal(m, 1), 0.1), lower=0.1)\nobserve y"
    fit = ppc.Model(source, {"y": stored(tenths)}).fit(seed=1)
    assert fit.model.graph.data["y"][0].tolist() == (tenths / 10).tolist()
    assert fit.test("sum(censored(y))", seed=1).observed == 2


@pytest.mark.parametrize(
    ("side", "percent", "typed"), [("lower", 1.1, 0.011), ("lower", 0.7, 0.007), ("upper", 0.7, 0.007)]
)
def test_value_within_rounding_error_of_limit_is_censored(side, percent, typed):
    other = percent + (0.2 if side == "lower" else -0.2)
    source = f"mu ~ Normal(0, 1)\ny ~ Censored(Normal(mu, 0.01), {side}={typed})\nobserve y = w/100"
    tail = stats.norm.logcdf if side == "lower" else stats.norm.logsf
    expected = stats.norm.logpdf(0) + tail(typed, 0, 0.01) + stats.norm.logpdf(other / 100, 0, 0.01)
    assert ppc.Model(source, {"w": [percent, other]}).log_density({"mu": 0}) == pytest.approx(expected)


def test_hidden_censoring_times_come_after_their_events():
    # Of 6 at risk 2 are censored at time 2, and of 3 at risk 2 at time 4.
    data = {"y": [1.0, 2, 2, 3, 4, 4, 5], "seen": [1, 0, 0, 1, 0, 0, 1]}
    y = replicate_outcome("y ~ Censored(Normal(99, 1), event=seen)\nobserve y", data)
    assert (y[:, [1, 2, 4, 5]] == [2, 2, 4, 4]).all()
    assert (y[:, 6] > 50).all()
    assert_sample_mean(y[:, 0] == 2, 1 / 3)
    assert_sample_mean(y[:, 0] == 4, 4 / 9)
    assert_sample_mean(y[:, 3] == 4, 2 / 3)


def test_heavily_censored_data_have_uniform_rank_among_replications():
    rng = np.random.default_rng(1)
    ranks = []
    for seed in range(60):
        times = rng.exponential(20, 300)
        limits = rng.uniform(0, 10, 300)
        data = {"y": np.minimum(times, limits), "seen": times < limits}
        fit = ppc.Model("y ~ Censored(Exponential(0.05), event=seen)\nobserve y", data).fit(seed=seed)
        panels = np.array([panel["y"] for panel in fit.lineup("hist(y)", seed=seed).panels])
        assert all(len(np.unique(y)) == 300 for y in panels)
        counts = np.array([np.histogram(y, 20, (0, 10))[0] for y in panels])
        discrepancies = [
            (residuals**2).sum(axis=1) for residuals in (np.diff(counts, 2), counts - counts.mean(axis=0))
        ]
        ranks.append(stats.rankdata(discrepancies, axis=1)[:, (panels == data["y"]).all(axis=1).argmax()])
    assert (np.abs(np.mean(ranks, axis=0) - 10.5) < 4.5 * np.sqrt((20**2 - 1) / 12 / 60)).all()
