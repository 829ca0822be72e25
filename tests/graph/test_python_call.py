"""The user's functions and families are called on one draw at a time, and their failures are reported."""

import math

import numpy as np
import pytest
from examples import MEAN, Y
from montecarlo import assert_mean, assert_normal, assert_sample_mean
from scipy import stats

import ppc_widgets as ppc


def test_function_gets_one_draw_at_a_time_and_may_modify_its_arguments():
    def add_to_argument(mu, x):
        assert (np.ndim(mu), x.shape) == (0, (3,))
        x += mu
        return x

    fit = ppc.Model(
        MEAN.replace("Normal(mu, 1)", "Normal(f(mu, x), 1)"), {"y": Y, "x": np.zeros(3), "f": add_to_argument}
    ).fit(seed=1)
    assert_normal(fit.chains["mu"], 2.25, 0.5)


def test_non_finite_result_rejects_proposal_and_is_counted():
    model = ppc.Model(
        MEAN.replace("Normal(mu, 1)", "Normal(f(mu), 1)"),
        {"y": Y, "f": lambda mu: mu if mu < 2.25 else np.nan},
    )
    fit = model.fit(ess=2000, seed=1)
    assert_mean(fit.chains["mu"], 2.25 - 0.5 * np.sqrt(2 / np.pi))
    assert fit.diagnostics.ok
    assert "no finite result" in fit.diagnostics.messages[0]


def test_exception_stops_fit_and_shows_arguments():
    def raise_above_two(mu, scale):
        if mu > 2:
            raise ZeroDivisionError("too far")
        return mu

    model = ppc.Model(
        MEAN.replace("Normal(mu, 1)", "Normal(f(mu, scale=7), 1)"), {"y": Y, "f": raise_above_two}
    )
    with pytest.raises(
        ppc.ModelError, match=r"f raised ZeroDivisionError: too far(.|\n)*f\([\d.]+, scale=7\)"
    ):
        model.fit(seed=1)


def test_custom_and_scipy_families_have_exact_posterior():
    def log_density(x, loc):
        return -((x - loc) ** 2) / 2

    custom_family = ppc.family(log_density, lambda rng, loc, size: rng.normal(loc, 1, size))
    for distribution in ("Mine(mu)", "stats.norm(mu, 1)"):
        fit = ppc.Model(
            MEAN.replace("Normal(mu, 1)", distribution), {"y": Y, "Mine": custom_family, "stats": stats}
        ).fit(ess=2000, seed=1)
        assert_normal(fit.chains["mu"], 2.25, 0.5)
        assert_sample_mean(fit.test("mean(y) - mu", n=2000, seed=2).replicated ** 2, 1 / 3)
    with pytest.raises(ppc.ModelError, match="no simulator"):
        ppc.Model(MEAN.replace("Normal(mu, 1)", "Mine(mu)"), {"y": Y, "Mine": ppc.family(log_density)})


def test_function_may_raise_far_outside_posterior():
    def look_up_table(mu):
        if abs(mu) > 1000:
            raise ValueError("outside the table")
        return math.log(math.exp(mu)) if mu > -700 else mu

    fit = ppc.Model("mu ~ Flat()\ny ~ Normal(f(mu), 1)\nobserve y", {"y": Y, "f": look_up_table}).fit(seed=1)
    assert_normal(fit.chains["mu"], 3, 3**-0.5)


def test_function_gets_no_missing_row_of_column():
    def scale_values(values, by):
        assert not np.isnan(values).any()
        return values * by

    x = np.array([1.0, 2, 4, 8])
    y = np.array([9.0, 1, 2, 3])
    data = {"x": x, "y": y, "z": [np.nan, 1, 1, 2], "scaled": scale_values}
    model = ppc.Model("b ~ Flat()\ny ~ Normal(scaled(lag(x), b), 1)\nobserve y", data)
    assert model.log_density({"b": 0.5}) == pytest.approx(stats.norm.logpdf(y[1:], 0.5 * x[:-1]).sum())
    assert model.fit(seed=1).test("sum(scaled(z, y))", seed=1).observed == 9
