"""Gaps in time, and replications that must follow their own past."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from montecarlo import SIGMAS, assert_sample_mean

import ppc_widgets as ppc

PRIORS = "rho ~ Uniform(-1, 1)\nsigma ~ HalfNormal(2)\n"
VALUES = np.array([2.0, 5, 1, 4, 8, 3, 7, 6, 9, 0])
RECORDED_STEPS = np.array([0, 1, 2, 3, 4, 5, 7, 8, 11, 12])
CALENDARS = {
    "integers": np.arange(1990, 2003),
    "fives": np.arange(13) * 5,
    "floats": np.arange(13) * 0.1,
    "decimal_years": np.round(2020 + np.arange(13) / 12, 3),
    "days": pd.date_range("2020-01-01", periods=13),
    "daylight_saving": pd.date_range("2020-03-27", periods=13, tz="Europe/Paris"),
    "hours": pd.date_range("2020-01-01", periods=13, freq="h"),
    "business_days": pd.bdate_range("2020-01-01", periods=13),
    "tokyo_business_days": pd.bdate_range("2020-01-01", periods=13, tz="Asia/Tokyo"),
    "month_ends": pd.date_range("2021-01-01", periods=13, freq="ME"),
    "years": pd.date_range("2000", periods=13, freq="YS"),
    "quarters": pd.period_range("2020Q1", periods=13, freq="Q"),
    "durations": pd.to_timedelta(np.arange(13), "min"),
    "ordered_labels": pd.Categorical(list("mlkjihgfedcba"), list("mlkjihgfedcba"), ordered=True),
}


def simulate_autoregression(row_count, rho):
    rng = np.random.default_rng(1)
    values = np.zeros(row_count)
    for index in range(1, row_count):
        values[index] = rho * values[index - 1] + rng.normal()
    return values


def compute_statistic(expression, data):
    fit = ppc.Model("y ~ Normal(0, 5)\nobserve y", data).fit(seed=1)
    return fit.test(expression, n=20, seed=1).observed


def test_lag_respects_gaps_in_order_column():
    """With half of the times dropped, rho has the posterior of a regression on the adjacent pairs alone."""
    y = simulate_autoregression(1000, 0.8)
    is_recorded = np.random.default_rng(2).random(1000) < 0.5
    source = PRIORS + "y ~ Normal(rho*lag(y, order=t), sigma)\nobserve y"
    fit = ppc.Model(source, {"y": y[is_recorded], "t": np.flatnonzero(is_recorded)}).fit(seed=1)
    rows = np.flatnonzero(is_recorded[1:] & is_recorded[:-1])
    rho = fit.draws["rho"]
    assert rho.mean() == pytest.approx(0.8, abs=0.07)
    least_squares = y[rows] @ y[rows + 1] / (y[rows] @ y[rows])
    assert rho.mean() == pytest.approx(least_squares, abs=SIGMAS * rho.std() / np.sqrt(400))
    assert f"{is_recorded.sum() - len(rows)} of {is_recorded.sum()} rows" in " ".join(fit.model.graph.notes)


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("steps", [np.arange(10), RECORDED_STEPS], ids=["complete", "gaps"])
def test_diff_pairs_only_adjacent_times(calendar, steps):
    shuffle = np.random.default_rng(0).permutation(10)
    data = {"y": VALUES[shuffle], "t": CALENDARS[calendar][steps[shuffle]]}
    expected = (np.diff(VALUES)[np.diff(steps) == 1] ** 2).sum()
    assert compute_statistic("sum(diff(y, order=t)**2)", data) == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_autocorr_skips_gaps_within_groups(k):
    data = {
        "y": np.append(VALUES, VALUES**2),
        "t": np.append(RECORDED_STEPS, np.arange(10)),
        "g": [0] * 10 + [1] * 10,
    }
    expected = 0
    for _, group in pd.DataFrame(data).groupby("g"):
        centered = (group.y - group.y.mean()).set_axis(group.t).reindex(range(13))
        expected += (centered * centered.shift(k)).sum() / (centered**2).sum()
    assert compute_statistic(f"sum(autocorr(y, {k}, by=g, order=t))", data) == pytest.approx(expected)


def test_replications_restart_from_observed_value_after_gap_in_group():
    data = {"y": [8.0, 1, 4, 1, 2, 1, 1, 1], "t": [1, 2, 4, 5, 1, 2, 3, 4], "g": list("aaaabbbb")}
    fit = ppc.Model("y ~ Normal(lag(y, by=g, order=t)/2, 1)\nobserve y", data).fit(seed=1)
    replicated = fit.replicate(2000, seed=1)["y"]
    assert (replicated[:, [0, 2, 4]] == [8, 4, 2]).all()
    for row, expected in {1: 4, 3: 2, 5: 1, 6: 0.5, 7: 0.25}.items():
        assert_sample_mean(replicated[:, row], expected)


@pytest.mark.parametrize(
    "statements",
    [
        "y ~ Normal(lag(y, start=0, order=t{}), 1)",
        "a[t] ~ Normal(lag(a, start=0{}), 1)\ny ~ Normal(a[t], 1)",
        "a[g, t] ~ Normal(lag(a, start=0, by=g{}), 1)\ny ~ Normal(a[g, t], 1)",
        "z[t] ~ Normal(0, 1)\na = cumsum(z{})\ny ~ Normal(a[t], 1)",
        "z[:] ~ Normal(0, 1)\ny ~ Normal(cumsum(z, order=t{}), 1)",
        "a[t] ~ Normal(0, 1)\nd = diff(a{})\ny ~ Normal(a[t], 1)",
    ],
)
def test_gap_that_cannot_be_conditioned_on_is_rejected_unless_irregular(statements):
    data = {"y": VALUES, "t": 2000 + RECORDED_STEPS, "g": ["a"] * 10}
    with pytest.raises(ppc.ModelError, match=r"(?s)from 2005 at index 5 to 2007 at index 6.*Add a row"):
        ppc.Model(statements.format("") + "\nobserve y", data)
    assert "y" in ppc.Model(statements.format(", irregular=True") + "\nobserve y", data).graph.observed


def test_times_without_regular_step_are_rejected_unless_irregular():
    data = {"y": VALUES, "t": np.sort(np.random.default_rng(1).random(10))}
    with pytest.raises(ppc.ModelError, match="t has no regular step"):
        ppc.Model("y ~ Normal(lag(y, order=t), 1)\nobserve y", data)
    assert compute_statistic("sum(diff(y, order=t, irregular=True))", data) == VALUES[-1] - VALUES[0]


def test_model_that_computes_its_intervals_lags_across_gaps():
    source = "dt = diff(t, order=t)\ny ~ Normal(0.5**dt*lag(y, order=t), 1e-6)\nobserve y"
    fit = ppc.Model(source, {"y": [64.0, 32, 4], "t": [0, 1, 4]}).fit(seed=1)
    assert fit.predict({"t": [6]}, 10, seed=1)["y"] == pytest.approx(1, abs=1e-4)


def test_formula_with_elapsed_time_term_keeps_rows_after_gaps():
    model = ppc.Model("formula y ~ lag(y, order=t) + diff(t, order=t)", {"y": VALUES, "t": RECORDED_STEPS})
    assert np.flatnonzero(model.graph.nodes["y"].initial_condition_mask).tolist() == [0]


def test_note_counts_rows_conditioned_on_for_lagged_predictor():
    model = ppc.Model("formula y ~ lag(x, order=t)", {"y": VALUES, "x": VALUES**2, "t": RECORDED_STEPS})
    assert "conditioned on 3 of 10 rows" in " ".join(model.graph.notes)


def test_levels_are_lagged_within_their_own_groups_in_any_row_order():
    data = {"g": list("abab"), "t": [1, 1, 2, 2], "x": [1.0, 10, 2, 20]}
    source = "b ~ Normal(0, 1)\na[g, t] = x\nprevious = lag(a, start=0, by=g)"
    assert ppc.Model(source, data).fit(seed=1).draws["previous"][0].tolist() == [0, 1, 0, 10]


def test_forecast_after_old_gap_needs_every_business_day():
    days = pd.bdate_range("2020-01-01", periods=15)
    data = {"y": VALUES + 4, "t": days[RECORDED_STEPS]}
    fit = ppc.Model("y ~ Normal(lag(y, order=t)/2, 1)\nobserve y", data).fit(seed=1)
    assert fit.predict({"t": days[13:14]}, 10).expected["y"] == pytest.approx(2)
    with pytest.raises(ppc.ModelError, match="do not continue from 2020-01-17"):
        fit.predict({"t": days[14:]})


def test_lag_of_observed_numerator_is_rejected():
    """`lag(c)/n` would give every replication the observed past of `y = c/n`."""
    data = {"c": 100 * simulate_autoregression(200, 0.9), "n": 100.0 + np.arange(200) % 2}
    with pytest.raises(ppc.ModelError, match="other rows of c, the data behind y"):
        ppc.Model(PRIORS + "y ~ Normal(rho*lag(c)/n, sigma)\nobserve y = c/n", data)


def build_model(term, outcome, container=pd.DataFrame):
    z = simulate_autoregression(100, 0.5)
    frame = container({"z": z, "n": 100.0 + np.arange(100) % 7, "g": np.arange(100) // 2})
    variables = {
        "np": np,
        "frame": frame,
        "shift": lambda values, scale=1: scale * np.append(0, values[:-1]),
        "cube": lambda values, scale=1: scale * values**3,
        "previous_row": np.maximum(np.arange(100) - 1, 0),
    }
    source = PRIORS + f"alias = 2*z\ny ~ Normal(rho*{term}, sigma)\nobserve y = {outcome}"
    return ppc.Model(source, frame, variables=variables)


@pytest.mark.parametrize(
    ("term", "outcome"),
    [
        ("np.cumsum(z)", "z"),
        ("concat([0], np.diff(z))", "z"),
        ("np.roll(z, 1)", "z"),
        ("np.roll(alias, 1)", "z"),
        ("np.maximum.accumulate(z)", "z"),
        ("shift(z)", "z"),
        ("shift(z, sigma)", "z"),
        ("concat(0, z[:-1])", "z"),
        ("z[previous_row]", "z"),
        ("z[:-1]", "z[1:]"),
        ("z[:-1]", "diff(z)"),
        ("lag(z > 0, by=g)", "z"),
        ("lag(z)", "z/n"),
        ("lag(z)/n", "1/n*z"),
        ("lag(frame.z)", 'frame["z"]'),
    ],
)
def test_function_that_reads_other_rows_of_observed_column_is_rejected(term, outcome):
    with pytest.raises(ppc.ModelError, match="other rows of z, the data behind y"):
        build_model(term, outcome)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("term", ["z.shift(1, fill_value=0)", 'frame["z"].shift(1, fill_value=0)'])
def test_series_method_that_reads_other_rows_is_rejected(term, container):
    with pytest.raises(ppc.ModelError, match="other rows of z"):
        build_model(term, "z", container)


@pytest.mark.parametrize(
    ("term", "outcome"),
    [
        ("cube(z)", "z"),
        ("cube(z, sigma)", "z"),
        ("(z - mean(z))/z.std()", "z"),
        ("lag(n)/n", "z/n"),
        ("lag(y, start=z[0])", "z[1:]"),
        ("z[:50]", "z[50:]"),
    ],
)
def test_own_row_scalar_summary_and_exposure_are_accepted(term, outcome):
    assert "y" in build_model(term, outcome).graph.observed


@pytest.mark.parametrize("term", ["np.roll(x, 1)", "lag(x, start=0)", "np.roll(w, 1)", "lag(y, start=0) + x"])
def test_predictive_comparison_rejects_rows_that_depend_on_other_rows(term):
    source = f"w ~ Normal(x, 1)\ny ~ Normal({term}, 1)\nobserve y\nobserve w"
    fit = ppc.Model(source, {"x": VALUES, "w": VALUES**2, "y": VALUES[::-1]}).fit(seed=1)
    with pytest.raises(ppc.ModelError, match="depends on other rows"):
        fit.predictive_comparison("x", outcome="y")
