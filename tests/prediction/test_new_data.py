"""`Fit.predict` gives the posterior predictive distribution of new rows and new groups."""

import numpy as np
import pandas as pd
import pytest
from examples import MEAN, SLOPE, X, Y
from montecarlo import SIGMAS
from prediction_examples import DATA, FIXED_INTERCEPT, assert_normal_draws, fit_source
from scipy import stats

import ppc_widgets as ppc

MEASUREMENT_ERROR = """
    true_x[:] ~ Normal(0, 1)
    x ~ Normal(true_x, 1)
    y ~ Normal(2*true_x, 0.5)
    observe x
    observe y
"""


def test_prediction_equals_conjugate_posterior_predictive():
    prediction = fit_source(SLOPE, {"x": X, "y": Y}, 20_000).predict(
        pd.DataFrame({"x": [0, 10], "y": [99, 99]}), 2000, seed=1
    )
    assert prediction["y"].shape == (2000, 2)
    assert_normal_draws(prediction["y"][:, 1], 230 / 15, 100 / 15 + 1)
    assert_normal_draws(prediction.expected["y"][:, 1], 230 / 15, 100 / 15)
    assert "2 new rows" in repr(prediction)
    assert fit_source(MEAN, {"y": Y}).predict(5, 10)["y"].shape == (10, 5)


def test_old_groups_keep_their_effects_and_rows_of_new_group_share_one():
    fit = fit_source(
        FIXED_INTERCEPT + "a[g] ~ Normal(c + 10*u, 2)\ny ~ Normal(a[g], 1)\nobserve y",
        {"g": ["t", "m"], "u": [0, 1], "y": [5, 0]},
        20_000,
    )
    prediction = fit.predict({"g": ["t", "b", "b", "z"], "u": [0, 3, 3, -1]}, 2000, seed=1)
    assert_normal_draws(prediction["y"][:, 0], 4, 1.8)
    assert_normal_draws(prediction["y"][:, 1], 30, 5)
    assert_normal_draws(prediction["y"][:, 1] - prediction["y"][:, 2], 0, 2)
    assert_normal_draws(prediction["y"][:, 1] - prediction["y"][:, 3], 40, 10)
    assert "New g, drawn from the population: b and z" in repr(prediction)


def test_new_row_is_uncensored_and_draws_its_row_effect():
    times = fit_source(
        FIXED_INTERCEPT + "y ~ Censored(Exponential(exp(c)), event=seen)\nobserve y",
        {"y": [0.1, 0.2], "seen": [1, 0]},
    )
    assert stats.kstest(times.predict(1, 2000, seed=1)["y"][:, 0], "expon").pvalue > 1e-4
    row_effects = fit_source(
        FIXED_INTERCEPT + "t[:] ~ Normal(c, 2)\nw ~ Normal(t, 1)\nobserve w = log(y)", {"y": Y}
    )
    assert_normal_draws(row_effects.predict(1, 2000, seed=1)["w"][:, 0], 0, 5)


@pytest.mark.parametrize(
    "centered", ["(x - mean(x))/sd(x)", "(x - np.mean(x))/np.std(x, ddof=1)", "(x - middle(x))/1"]
)
def test_data_summaries_keep_their_fitted_values(centered):
    fit = fit_source(
        FIXED_INTERCEPT + f"y ~ Normal(c + {centered}, 1)\nobserve y",
        {"x": X, "y": Y, "middle": lambda x: np.median(x)},
    )
    assert fit.predict({"x": [100, 200]}, 10).expected["y"][0] == pytest.approx([98, 198])


@pytest.mark.parametrize(
    ("source", "rows", "message"),
    [
        ("formula y ~ x + z", {"x": [1]}, "lack z"),
        ("formula y ~ x", {"x": [1, np.nan]}, "x is missing in row 1"),
        ("formula y ~ x + z", {"x": [1, 2], "z": [1, 2, 3]}, "shape"),
        ("formula y ~ g", {"g": ["q"]}, "no such level"),
        ("formula y ~ C(u)", {"u": [7]}, "no such level"),
        ("formula y ~ (1 | g)", {"g": ["A "]}, "differ only in case"),
        ("formula y ~ zscore(x)", {"x": [9]}, "would change"),
    ],
)
def test_invalid_new_rows_are_rejected(source, rows, message):
    with pytest.raises(ppc.ModelError, match=message):
        fit_source(source, {**DATA, "zscore": stats.zscore}).predict(rows)


@pytest.mark.parametrize(
    ("terms", "known", "unseen", "message"),
    [
        ("g + (1 | sex:g)", {"g": "a", "sex": "other"}, {"g": "new"}, "g is 'new'"),
        ("C(u) + x:u", {"u": 2, "x": 0}, {"u": 9}, "u is 9"),
        ("C(u // 2)", {"u": 5}, {"u": 6}, "u // 2 is 3"),
        ("0 + g:side", {"g": "a", "side": "low"}, {"side": "high"}, "g is 'a' and side is 'high'"),
    ],
)
def test_unseen_level_or_cell_is_rejected(terms, known, unseen, message):
    data = DATA.assign(side=np.where(DATA.u < 2, "low", "high"))
    fit = ppc.Model(f"formula y ~ {terms}", data).fit(ess=100, seed=1)
    assert fit.predict(pd.DataFrame([known]))["y"].shape == (1000, 1)
    with pytest.raises(ppc.ModelError, match=message):
        fit.predict(pd.DataFrame([known, known | unseen]))


def test_numeric_input_with_indicator_accepts_new_values():
    source = FIXED_INTERCEPT + "y ~ Normal(c + 2*u + 5*(u == 0), 1)\nobserve y"
    expected = ppc.Model(source, DATA).fit(seed=1).predict({"u": [0, 7.5]}).expected["y"]
    assert expected.mean(axis=0) == pytest.approx([5, 15])


@pytest.mark.parametrize("dtype", [bool, int])
def test_empty_cell_is_rejected_only_if_each_cell_has_a_parameter(dtype):
    data = DATA.assign(f=(DATA.s & (DATA.g != "c")).astype(dtype))
    row = {"g": ["c"], "f": [dtype(1)]}
    with pytest.raises(ppc.ModelError, match="no such cell"):
        ppc.Model("formula y ~ g*f", data).fit(ess=100, seed=1).predict(row)
    source = FIXED_INTERCEPT + "y ~ Normal(c + (g == 'c') + 2*f + 4*(g == 'a')*f, 1)\nobserve y"
    assert ppc.Model(source, data).fit(seed=1).predict(row).expected["y"] == pytest.approx(3)


def test_new_label_of_compared_ordered_column_needs_a_rank():
    order = ["none", "low", "high"]
    data = {"edu": pd.Categorical(order * 2, order, ordered=True), "y": np.zeros(6)}
    fit = fit_source(FIXED_INTERCEPT + 'y ~ Normal(c + (edu > "low"), 1)\nobserve y', data)
    with pytest.raises(ppc.ModelError, match="'lwo' in the new rows has no rank in the order of edu"):
        fit.predict({"edu": ["low", "lwo"]})
    wider = pd.Categorical(["some", "high"], ["none", "some", "low", "high"], ordered=True)
    assert fit.predict({"edu": wider}).expected["y"][0] == pytest.approx([0, 1], abs=1e-6)
    by_group = fit_source("a[edu] ~ Normal(0, 1)\ny ~ Normal(a[edu], 1)\nobserve y", data)
    assert "New edu" in repr(by_group.predict({"edu": ["other"]}))


def test_zero_exposure_predicts_zero_events():
    fit = fit_source("formula k ~ 1 + offset(log(t)), family=Poisson", {"k": [1, 4, 2], "t": [1, 3, 2]})
    assert not fit.predict({"t": [0, 1]}, seed=1)["k"][:, 0].any()


def test_predict_uses_predictor_measured_with_error():
    """With a slope of 2 and a precise measurement, y is near -4 and 4 at x = -2 and 2."""
    rng = np.random.default_rng(1)
    true_x = rng.normal(size=30)
    table = {"x": true_x + rng.normal(0, 0.1, 30), "y": 2 * true_x + rng.normal(0, 0.3, 30)}
    source = """
        b ~ Normal(0, 5)
        s ~ HalfNormal(1)
        true_x[:] ~ Normal(0, 1)
        x ~ Normal(true_x, 0.1)
        y ~ Normal(b*true_x, s)
        observe x
        observe y
    """
    prediction = ppc.Model(source, table).fit(seed=1).predict({"x": [-2.0, 2.0]}, seed=1)
    assert prediction["y"].mean(axis=0) == pytest.approx([-4, 4], abs=1)


def test_predict_shrinks_noisy_measurement_to_conjugate_posterior():
    """Given x, true_x is Normal(x/2, 1/2), so y has mean x and variance 2.25; without x, 0 and 4.25."""
    fit = ppc.Model(MEASUREMENT_ERROR, {"x": [0.0, 1, -1], "y": [1.0, 2, -1]}).fit(seed=1)
    prediction = fit.predict({"x": [3, None]}, 4000, seed=1)
    variances = np.array([2.25, 4.25])
    assert (np.abs(prediction["y"].mean(axis=0) - [3, 0]) < SIGMAS * np.sqrt(variances / 400)).all()
    assert prediction["y"].var(axis=0) == pytest.approx(variances, rel=SIGMAS * np.sqrt(2 / 400))
    assert (prediction["x"][:, 0] == 3).all()
    with pytest.raises(ppc.ModelError, match="unclear which to predict"):
        fit.predict({"x": [3], "y": [0]})


def test_matrix_input_with_reordered_columns_is_rejected():
    fit = fit_source(
        "b[2] ~ Normal(0, 1)\ny ~ Normal(X @ b, 1)\nobserve y", {"X": DATA[["x", "z"]], "y": DATA.y}
    )
    with pytest.raises(ppc.ModelError, match="now has z and x"):
        fit.predict({"X": DATA[["z", "x"]]})
