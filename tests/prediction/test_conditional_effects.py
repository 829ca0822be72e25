"""`Fit.curve` gives the expected outcome against one input, with the others fixed or averaged over."""

import numpy as np
import pandas as pd
import pytest
from figures import assert_html_has_plot
from prediction_examples import DATA, DAYS, FIXED_INTERCEPT, fit_source
from scipy import special

import ppc_widgets as ppc


def test_curve_averages_over_or_fixes_other_inputs():
    fit = fit_source(FIXED_INTERCEPT + "s ~ Bernoulli(logit=c + x - 2*z + (sex == 'm'))\nobserve s")
    curve = fit.curve("x", seed=1)
    offsets = (DATA.sex == "m").to_numpy() - 2 * DATA.z.to_numpy()
    assert curve.draws[0] == pytest.approx(special.expit(curve.x[:, None] + offsets).mean(axis=1))
    fixed = fit.curve("sex", at={"x": 1, "z": 2})
    assert (list(fixed.x), fixed.draws[0]) == (["f", "m"], pytest.approx(special.expit([-3, -2])))
    assert_html_has_plot(curve._repr_html_())
    assert_html_has_plot(fixed._repr_html_())


def test_curve_skips_missing_values_of_input():
    data = {"u": [np.nan, np.nan, 0, 0, 1, 2, 3, 3], "y": np.arange(8.0)}
    fit = ppc.Model(
        FIXED_INTERCEPT + "u ~ Normal(1.5, 1)\ny ~ Normal(c + 2*u, 1)\nobserve u\nobserve y", data
    ).fit(seed=1)
    curve = fit.curve("u")
    assert curve.x.tolist() == [0, 1, 2, 3]
    assert curve.draws.mean(axis=0) == pytest.approx([0, 2, 4, 6], abs=1e-6)


def test_nested_group_determines_its_outer_group():
    data = {"school": list("aabb"), "room": list("pqrs"), "y": [1.0, 2, 7, 9]}
    source = "u[school] ~ Normal(0, 5)\nv[school, room] ~ Normal(0, 5)\ny ~ Normal(u[school] + v[school, room], 0.001)"
    fit = fit_source(source + "\nobserve y", data)
    assert fit.curve("room", seed=1).draws.mean(axis=0) == pytest.approx(data["y"], abs=0.001)
    sloped = fit_source(source.replace(", 0.001", " + x, 0.001") + "\nobserve y", {**data, "x": [0, 0, 0, 1]})
    assert sloped.curve("x", at={"school": "b", "room": "r"}).draws.mean(axis=0) == pytest.approx(
        [7, 8], abs=0.001
    )
    with pytest.raises(ppc.ModelError, match="room 'r' is not in school 'a'"):
        sloped.curve("x", at={"school": "a", "room": "r"})
    with pytest.raises(ppc.ModelError, match="Each room lies in one school"):
        fit.predictive_comparison("school")


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_at_accepts_only_existing_level(zone):
    days = DAYS[:3].tz_localize(zone)
    data = pd.DataFrame({"day": days.repeat(2), "x": [0.0, 1] * 3, "y": [0, 1, 5, 6, 9, 10]})
    fit = fit_source("a[day] ~ Normal(0, 10)\ny ~ Normal(a[day] + x, 0.001)\nobserve y", data)
    for day in (days[1], days[1].isoformat(), *([] if zone else ["2020-01-02", days[1].date()])):
        assert fit.curve("x", at={"day": day}).draws.mean(axis=0) == pytest.approx([5, 6], abs=0.001)
    with pytest.raises(ppc.ModelError, match="day has no level"):
        fit.curve("x", at={"day": "2020-02-02"})


def test_at_that_is_not_a_mapping_is_rejected():
    with pytest.raises(ppc.ModelError, match="by name"):
        fit_source("formula y ~ x").curve("x", at=["z"])
