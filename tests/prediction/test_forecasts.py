"""A forecast continues a time series from its end, and may not skip a step."""

import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_sample_mean
from prediction_examples import DATA, DAYS, FIXED_INTERCEPT, assert_normal_draws, fit_source

import ppc_widgets as ppc

FORECAST = (
    "fix rho = 0.5\nrho ~ Normal(0, 1)\ns ~ HalfNormal(1)\ny ~ Normal(rho*lag(y, order=t), s)\nobserve y"
)


PANEL = {"t": [1, 2, 3, 4] * 2, "g": list("aaaabbbb"), "y": [1.0, 0, 2, 1, 3, 1, 2, 2]}


MONTHS = pd.period_range("2020-01", periods=12, freq="M")


def test_autoregressive_forecast_has_exact_moments():
    y = fit_source(FIXED_INTERCEPT + "y ~ Normal(c + 0.5*lag(y), 1)\nobserve y", {"y": [2, 5, 1, 4]}).predict(
        3, 4000, seed=1
    )["y"]
    for step, (mean, variance) in enumerate([(2, 1), (1, 1.25), (0.5, 1.3125)]):
        assert_normal_draws(y[:, step], mean, variance)


def test_forecast_that_skips_steps_of_trend_is_rejected():
    series = fit_source(
        "b ~ Normal(0, 1)\ny ~ Normal(b*year/2000 + 0.5*lag(y), 1)\nobserve y",
        {"year": range(1990, 2000), "y": DATA.y[:10]},
    )
    assert series.predict({"year": [2000, 2001]})["y"].shape == (1000, 2)
    with pytest.raises(ppc.ModelError, match="do not continue from 1999"):
        series.predict({"year": [2020]})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.arange(6), [8, 7, 6]),
        (DAYS[:6], DAYS[:5:-1]),
        (DAYS[:6], ["2020-01-09", "2020-01-08", "2020-01-07"]),
        (DAYS[:6].date, DAYS[:5:-1]),
        (DAYS[:6].tz_localize("Asia/Tokyo"), list(DAYS[:5:-1].tz_localize("Asia/Tokyo"))),
        (pd.date_range("2020-01", periods=6, freq="MS"), pd.to_datetime(["2020-09", "2020-08", "2020-07"])),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_forecast_follows_time_order_and_not_row_order(old, new, step):
    fit = fit_source(FORECAST, pd.DataFrame({"t": old, "y": [1, 0, 2, 1, 3, 8]})[::step])
    expected = fit.predict({"t": new}, 4000, seed=1).expected["y"]
    assert expected[:, 2] == pytest.approx(4)
    assert_sample_mean(expected[:, 1], 2)
    assert_sample_mean(expected[:, 0], 1)


@pytest.mark.parametrize(
    ("day", "message"),
    [
        ("2021-06-01", "do not continue"),
        ("2019-06-01", "do not continue"),
        ("2019-12-31", "new rows|New rows"),
        ("soon", "holds dates"),
    ],
)
def test_date_that_is_not_next_step_is_rejected(day, message):
    with pytest.raises(ppc.ModelError, match=message):
        fit_source(FORECAST, pd.DataFrame({"t": DAYS[:6], "y": [1, 0, 2, 1, 3, 8]})).predict({"t": [day]})


@pytest.mark.parametrize(
    ("source", "data", "next_rows", "skipping_rows"),
    [
        (
            "y ~ Normal(c + lag(y, order=t, by=g, start=0)/2, 1)",
            PANEL,
            {"t": [5, 6, 5, -9, -8], "g": list("aabcc")},
            {"t": [5, 6, 6], "g": list("aab")},
        ),
        ("a[t] ~ Normal(lag(a, start=c), 1)\ny ~ Normal(a[t], 1)", PANEL, {"t": [2, 5]}, {"t": [9]}),
        ("z[t] ~ Normal(c, 1)\na = cumsum(z)\ny ~ Normal(a[t], 1)", PANEL, {"t": [6, 5]}, {"t": [6]}),
        (
            "y ~ Normal(c + lag(y, order=t)/2, 1)",
            {**PANEL, "t": MONTHS[:8]},
            {"t": MONTHS[8:]},
            {"t": MONTHS[9:]},
        ),
    ],
)
def test_skipped_step_is_rejected_for_each_kind_of_series(source, data, next_rows, skipping_rows):
    fit = fit_source(FIXED_INTERCEPT + source + "\nobserve y", data)
    assert np.isfinite(fit.predict(next_rows, 10)["y"]).all()
    with pytest.raises(ppc.ModelError, match="do not continue"):
        fit.predict(skipping_rows)


@pytest.mark.parametrize(
    ("mean", "expected"),
    [("2**(lag(t, order=t, start=0) - t)*lag(y, order=t, start=0)", 0.5), ("cumsum(x, order=t)", 5)],
)
def test_model_without_fixed_steps_predicts_any_time(mean, expected):
    data = {"t": [1, 2, 4, 5], "x": np.ones(4), "y": [1.0, 2, 3, 8]}
    fit = fit_source(f"{FIXED_INTERCEPT}y ~ Normal(c + {mean}, 1)\nobserve y", data)
    assert fit.predict({"t": [9], "x": [1]}, 10).expected["y"] == pytest.approx(expected)
