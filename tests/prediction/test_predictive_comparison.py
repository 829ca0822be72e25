"""Average predictive comparisons equal coefficients in linear models, and their definition in others."""

import numpy as np
import pandas as pd
import pytest
from montecarlo import SIGMAS
from prediction_examples import DATA, FIXED_INTERCEPT, fit_source
from scipy import special

import ppc_widgets as ppc


def test_comparisons_of_linear_model_equal_its_coefficients():
    linear = fit_source("formula y ~ x + sex + (1 | g)")
    comparisons = linear.predictive_comparison(seed=1)
    assert comparisons.keys() == {"x", "sex", "g"}
    assert np.isin(comparisons["x"].draws.round(8), linear.draws["b_x"].round(8)).mean() > 0.99
    assert np.isin(comparisons["sex"].draws.round(8), linear.draws["b_sex_m"].round(8)).mean() > 0.99
    assert comparisons["sex"].per == "from f to m"
    assert 0 < comparisons["g"].mean < 1
    assert "one unit more" in repr(comparisons)


@pytest.mark.parametrize("copies", [1, 30])
def test_comparison_equals_gelman_and_pardoe_definition(copies):
    fit = fit_source(
        FIXED_INTERCEPT + "s ~ Bernoulli(logit=c + x - 2*z + x*z)\nobserve s", pd.concat([DATA] * copies)
    )
    x, z = DATA.x.to_numpy(), DATA.z.to_numpy()
    weights = np.sign(x - x[:, None]) / (1 + (z - z[:, None]) ** 2 / np.tile(z, copies).var(ddof=1))
    probabilities = special.expit(x - 2 * z[:, None] + x * z[:, None])
    gains = probabilities - np.diag(probabilities)[:, None]
    expected = (weights * gains).sum() / (weights * (x - x[:, None])).sum()
    error = SIGMAS * gains.std() / np.sqrt(10_000) if copies > 1 else 1e-7  # 10,000 pairs stand for all
    assert fit.predictive_comparison("x", seed=1).mean == pytest.approx(expected, abs=error)


def test_group_level_predictor_is_not_varied_alone():
    fit = fit_source("b ~ Normal(0, 1)\na[g] ~ Normal(b*u, 1)\ny ~ Normal(a[g] + x, 1)\nobserve y")
    assert fit.predictive_comparison(seed=1).keys() == {"g", "x"}
    with pytest.raises(ppc.ModelError, match="through the prior"):
        fit.predictive_comparison("u")


def test_numeric_input_with_indicator_is_compared_per_unit():
    assert fit_source("formula y ~ u + I(u == 0)").predictive_comparison("u", seed=1).per == "one unit more"


def test_transformed_mediator_is_fixed():
    fit = fit_source("formula log(w) ~ x\nformula y ~ log(w) + x", DATA.assign(w=np.exp(DATA.z)), 4000)
    comparisons = fit.predictive_comparison(seed=1)
    assert set(comparisons) == {"w", "x"}
    assert np.isin(comparisons["x"].draws.round(8), fit.draws["y_b_x"].round(8)).mean() > 0.99
