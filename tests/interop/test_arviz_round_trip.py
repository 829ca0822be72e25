"""Draws, labels and diagnostics survive a round trip through ArviZ and netCDF."""

import dataclasses
import datetime

import arviz
import numpy as np
import pandas as pd
import polars
import pytest
import xarray
from montecarlo import assert_p_value

import ppc_widgets as ppc

MEAN_MODEL = "mu ~ Normal(0, 5)\ny ~ Normal(mu, 1)\nobserve y"
GROUP_MODEL = "a[g] ~ Normal(0, 5)\ny ~ Normal(a[g], 1)\nobserve y"
Y = np.array([1.5, -2, 3, -1, -4, 2, 5, -0.5])


def make_fit(source, data, **shapes):
    """Return a fit with standard normal draws of each parameter in `shapes`, without sampling."""
    rng = np.random.default_rng(0)
    draws = {name: rng.normal(size=(4, 100, *shape)) for name, shape in shapes.items()}
    return ppc.Model(source, data).with_draws(draws)


def make_tree(scales=(1, 1, 1, 1), means=(0, 0, 0, 0)):
    """Return a DataTree with 4 independent chains of mu, with these `scales` and `means`."""
    rng = np.random.default_rng(0)
    mu = rng.normal(np.array(means)[:, None], np.array(scales)[:, None], (4, 1000))
    return arviz.from_dict(
        {
            "posterior": {"mu": mu},
            "posterior_predictive": {"y": rng.normal(size=(4, 1000, len(Y)))},
            "observed_data": {"y": Y},
        }
    )


def test_summary_r_hat_compares_all_independent_chains():
    tree = make_tree(means=(0, 3, 0, 3))
    expected = pytest.approx(float(arviz.rhat(tree)["mu"]), abs=0.01)
    model = ppc.Model(MEAN_MODEL, {"y": Y})
    for fit in (
        ppc.from_arviz(tree),
        model.with_draws(tree),
        model.with_draws({"mu": tree.posterior["mu"].values}),
    ):
        assert fit.summary()["mu"]["r_hat"] == expected
        assert fit.diagnostics.r_hat["mu"] == expected


def test_r_hat_detects_independent_chains_with_different_scales():
    fit = ppc.Model(MEAN_MODEL, {"y": Y}).with_draws(make_tree(scales=(1, 3, 1, 3)))
    assert fit.summary()["mu"]["r_hat"] > 1.1
    assert not fit.diagnostics.ok


def test_walkers_keep_their_r_hat_after_round_trip():
    fit = ppc.Model(MEAN_MODEL, {"y": Y}).fit(seed=1)
    tree = fit.to_arviz(seed=1)
    for restored in (
        ppc.from_arviz(tree),
        *map(fit.model.with_draws, (tree, tree.posterior, fit, fit.chains)),
    ):
        assert restored.diagnostics.ok
        assert restored.summary()["mu"]["r_hat"] == pytest.approx(fit.summary()["mu"]["r_hat"])
    assert fit.model.with_draws(dict(fit.chains)).diagnostics.ok


def test_problems_of_fit_survive_with_draws():
    fit = make_fit(MEAN_MODEL, {"y": Y}, mu=())
    diagnostics = dataclasses.replace(fit.diagnostics, problems=("The posterior is improper.",))
    fit = ppc.Fit(dataclasses.replace(fit.predictive_source, diagnostics=diagnostics))
    tree = fit.to_arviz(seed=1)
    for source in (fit, tree, tree.posterior, arviz.extract(tree, keep_dataset=True)):
        assert "The posterior is improper." in fit.model.with_draws(source).diagnostics.problems


def make_labels(kind):
    """Return a column of 8 group labels with 2 levels, of the type that `kind` names."""
    dates = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)] * 4
    if kind == "polars_date":
        return polars.Series(dates)
    return {
        "float": [0.5, 2.0] * 4,
        "interval": pd.cut(Y, 2),
        "date": dates,
        "boolean": Y > 0,
        "time_zone": pd.Series(pd.to_datetime(dates)).dt.tz_localize("Asia/Tokyo"),
        "period": pd.to_datetime(dates).to_period("D"),
        "datetime": pd.Series(pd.to_datetime(dates)),
    }[kind]


@pytest.mark.parametrize("kind", ["float", "polars_date"])
def test_with_draws_accepts_output_of_to_arviz(kind):
    fit = make_fit(GROUP_MODEL, {"y": Y, "g": make_labels(kind)}, a=(2,))
    np.testing.assert_array_equal(fit.model.with_draws(fit.to_arviz(seed=1)).draws["a"], fit.draws["a"])


@pytest.mark.parametrize("kind", ["interval", "date", "period", "datetime", "time_zone", "float", "boolean"])
def test_fit_survives_netcdf_round_trip(kind, tmp_path):
    fit = make_fit(GROUP_MODEL, {"y": Y, "g": make_labels(kind)}, a=(2,))
    fit.to_arviz(seed=1).to_netcdf(tmp_path / "fit.nc")
    restored = fit.model.with_draws(arviz.from_netcdf(tmp_path / "fit.nc"))
    np.testing.assert_array_equal(restored.draws["a"], fit.draws["a"])


def test_to_arviz_keeps_outcome_named_draw():
    source = "b ~ Normal(0, 1)\ndraw ~ Bernoulli(logit=b)\nobserve draw"
    tree = make_fit(source, {"draw": Y > 0}, b=()).to_arviz(seed=1)
    assert len(tree["posterior_predictive"].data_vars) == len(tree["log_likelihood"].data_vars) == 1


def test_arviz_loo_pit_accepts_outcome_with_missing_rows():
    tree = make_fit(MEAN_MODEL, {"y": [1, None, 0, 2, -1, 0.5]}, mu=()).to_arviz(seed=1)
    assert np.isfinite(arviz.loo_pit(tree)["y"]).sum() == 5


def test_with_draws_accepts_sample_dimension_of_arviz_extract():
    fit = make_fit(GROUP_MODEL, {"y": Y, "g": ["p", "q"] * 4}, a=(2,))
    extracted = arviz.extract(fit.to_arviz(seed=1), keep_dataset=True)
    assert fit.model.with_draws(extracted).draws["a"].shape == (400, 2)


def test_with_draws_accepts_random_subset_of_arviz_extract():
    fit = make_fit(GROUP_MODEL, {"y": Y, "g": ["p", "q"] * 4}, a=(2,))
    extracted = arviz.extract(fit.to_arviz(seed=1), num_samples=50, random_seed=1, keep_dataset=True)
    restored = fit.model.with_draws(extracted.isel(g_level=[1, 0]))
    np.testing.assert_array_equal(restored.draws["a"], extracted["a"].transpose("sample", ...))


def test_with_draws_matches_datetime_coordinates_to_dates():
    fit = make_fit(GROUP_MODEL, {"y": Y, "g": make_labels("date")}, a=(2,))
    days = np.array(["2020-01-02", "2020-01-01"], "datetime64[ns]")
    draws = xarray.DataArray(fit.chains["a"][..., ::-1], {"day": days}, ("chain", "draw", "day"))
    np.testing.assert_array_equal(fit.model.with_draws({"a": draws}).draws["a"], fit.draws["a"])


def test_parameter_named_chain_survives_round_trip():
    fit = make_fit(
        "chain[g] ~ Normal(0, 1)\ny ~ Normal(chain[g], 1)\nobserve y", {"y": Y, "g": Y > 0}, chain=(2,)
    )
    np.testing.assert_array_equal(
        fit.model.with_draws(fit.to_arviz(seed=1)).draws["chain"], fit.draws["chain"]
    )


def test_missing_rows_keep_their_indices_after_netcdf_round_trip(tmp_path):
    data = {"y": [1, None, 0, 2], "x": [1, 10, 100, 1000]}
    fit = make_fit("b ~ Normal(0, 1)\ny ~ Normal(b*x, 1)\nobserve y", data, b=())
    fit.to_arviz(seed=1).to_netcdf(tmp_path / "fit.nc")
    tree = arviz.from_netcdf(tmp_path / "fit.nc")
    assert tree.observed_data["y"].y_dim_0.values.tolist() == [0, 2, 3]
    assert ppc.from_arviz(tree).test("sum(x*y)").observed == 2001
    np.testing.assert_array_equal(fit.model.with_draws(tree).draws["b"], fit.draws["b"])


def test_from_arviz_accepts_single_selected_chain():
    rng = np.random.default_rng(1)
    mu = rng.normal(2.25, 0.5, (2, 2000))
    groups = {
        "posterior": {"mu": mu},
        "posterior_predictive": {"y": rng.normal(mu[..., None], 1, (2, 2000, 3))},
        "observed_data": {"y": np.array([1.0, 2.0, 6.0])},
    }
    fit = ppc.from_arviz(arviz.from_dict(groups).sel(chain=1))
    np.testing.assert_array_equal(fit.draws["mu"], mu[1])
    assert_p_value(fit.test("mean(y)", seed=1), 0.163055)  # Normal(2.25, sqrt(1/4 + 1/3)) above 3
