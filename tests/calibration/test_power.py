"""`Model.power` agrees with closed forms, and resamples rows without unbalancing the design."""

import numpy as np
import pytest
from calibration_examples import MEAN_MODEL, assert_binomial_fraction
from examples import MEAN
from figures import assert_html_has_plot
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.calibration.row_sampling import select_balanced_rows


@pytest.mark.slow
def test_power_of_claim_equals_that_of_z_test():
    model = ppc.Model("b ~ Flat()\ny ~ Normal(b*x, 1)", {"x": [-1, 1, 1, -1]})
    result = model.power("b > 0", {"b": 0.5}, rows=[4, 20], seed=1)
    for rows, power in zip(result.rows, result.power, strict=True):
        assert_binomial_fraction(power, stats.norm.cdf(0.5 * np.sqrt(rows) - stats.norm.ppf(0.95)), 200)
    assert_html_has_plot(result._repr_html_())


@pytest.mark.slow
def test_power_of_variance_test_equals_that_of_chi_square_test():
    wide = ppc.Model("mu ~ Flat()\ny[10] ~ Normal(mu, 1.5)")
    result = wide.power("var(y)", {"mu": 0}, fit=wide.extend("y[10] ~ Normal(mu, 1)"), seed=1)
    low, high = stats.chi2.cdf(stats.chi2.ppf([0.025, 0.975], 9) / 1.5**2, 9)
    assert_binomial_fraction(result.power, low + 1 - high, 200)


@pytest.mark.parametrize("seed", range(3))
def test_smaller_sample_keeps_rare_treatment(seed):
    model = ppc.Model("b ~ Normal(0, 50)\ny ~ Normal(b*w, 1)", {"w": np.arange(60) % 20 == 7})
    assert model.power("b > 0", {"b": 50}, rows=20, runs=3, seed=seed).power == 1


def test_claim_may_depend_on_data():
    model = ppc.Model("b ~ Normal(0, 5)\ny ~ Normal(b*x, 1)", {"x": np.arange(10.0)})
    assert model.power("b*sd(x)/sd(y) > 0.2", {"b": 4}, runs=5, seed=1).power == 1


@pytest.mark.parametrize("size", [14, 15, 25, 40, 55])
def test_resampled_rows_keep_pairs_together(size):
    data = {"subject": np.repeat(np.arange(20), 2), "x": np.tile([0, 1], 20), "y": np.zeros(40)}
    data["c"] = np.random.default_rng(1).integers(5, size=40)
    model = ppc.Model("a[subject] ~ Normal(0, 9)\ny ~ Normal(a[subject] + x + c, 1)\nobserve y", data)
    counts = np.bincount(select_balanced_rows(model.compiled, size), minlength=40).reshape(20, 2)
    assert counts.sum() == size
    assert np.abs(counts[:, 0] - counts[:, 1]).sum() == size % 2


def test_fitted_model_takes_missing_rows_of_generating_model():
    full, sparse = (ppc.Model(MEAN, {"y": y}) for y in (np.zeros(400), [0] + [np.nan] * 399))
    # One row needs y > 2.33, which has a probability of 3%. With 400 the claim is all but certain.
    assert sparse.power("mu > 0", {"mu": 0.5}, fit=full, runs=10, seed=1).power <= 0.3
    assert full.power("mu > 0", {"mu": 0.5}, fit=sparse, runs=10, seed=1).power == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MEAN_MODEL.power("mu"), "neither"),
        (
            lambda: ppc.Model("m ~ Normal(0, 1)\ny[10] ~ Normal(m, 1)").power("m > 0", rows=[10, 40]),
            "size as a number",
        ),
        (lambda: MEAN_MODEL.power("mu > 0", rows=[]), "rows must be"),
        (lambda: MEAN_MODEL.power("mu > 0", level=0.6), "level must be"),
    ],
)
def test_power_rejects_invalid_argument(call, message):
    with pytest.raises(ppc.ModelError, match=message):
        call()
