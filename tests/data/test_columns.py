"""Numeric columns in a model: missing values, dtypes, rounding errors and invalid values."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy import units
from astropy.table import MaskedColumn, QTable, Table
from examples import COIN, FLIPS, MEAN, SLOPE, X, Y
from montecarlo import assert_mean, assert_normal, assert_p_value
from scipy import stats

import ppc_widgets as ppc

GROUPS = "a[g] ~ Normal(0, 1)\ny ~ Normal(a[g], 1)\nobserve y"


def sample_parameter(source, data, name):
    return ppc.Model(source, data).fit(seed=1).draws[name]


@pytest.mark.parametrize(
    "data",
    [
        {"y": [1, 2, np.nan, 6]},
        {"y": [1, 2, None, 6]},
        {"y": [1, 2, pd.NA, 6]},
        {"y": ["1", "2", " ", "6"]},
        pd.DataFrame({"y": pd.array([1, 2, pd.NA, 6], dtype="Int64")}),
        pd.DataFrame({"y": [1, 2, pd.NA, 6]}),
        pl.DataFrame({"y": [1, 2, None, 6]}),
        pl.DataFrame({"y": [1.0, 2.0, float("nan"), 6.0]}),
        {"y": np.ma.masked_equal([1, 2, -999, 6], -999)},
        Table({"y": MaskedColumn([1, 2, -999, 6], mask=[0, 0, 1, 0])}),
        np.ma.array(np.array([(1,), (2,), (-999,), (6,)], dtype=[("y", int)]), mask=[(0,), (0,), (1,), (0,)]),
    ],
)
def test_missing_value_in_any_container_is_omitted_and_masked_in_replications(data):
    fit = ppc.Model(MEAN, data).fit(ess=2000, seed=1)
    assert_normal(fit.chains["mu"], 2.25, 0.5)
    assert_p_value(fit.test("mean(y)", seed=2), 0.163055)
    assert "1 of 4 missing" in repr(fit)
    assert (fit.replicate(50, seed=3)["y"].mask == [False, False, True, False]).all()
    assert all(panel["y"].mask.tolist() == [False, False, True, False] for panel in fit.lineup(seed=4).panels)


@pytest.mark.parametrize(
    ("source", "data", "message"),
    [
        (SLOPE, {"y": Y, "x": [1, None, 3]}, "x is missing in row 1"),
        (SLOPE, {"y": Y, "x": ["1", "nan", "3"]}, "x is missing in row 1"),
        (GROUPS, {"y": Y, "g": ["a", "b", None]}, "g is missing in row 2"),
        (GROUPS, {"y": Y, "g": ["a", "b", np.nan]}, "g is missing in row 2"),
        (GROUPS, pd.DataFrame({"y": Y, "g": pd.Categorical(["a", None, "b"])}), "g is missing in row 1"),
        (SLOPE, {"y": Y, "x": [1, 2, 3, 4]}, r"\(3,\).*\(4,\)"),
        (SLOPE, {"y": pd.Series(Y), "x": pd.Series(X[::-1], index=[2, 1, 0])}, "different orders"),
        (GROUPS, {"y": Y, "g": ["Ramsey", "ramsey ", "Anoka"]}, "'Ramsey' and 'ramsey '"),
        (GROUPS, {"y": Y, "g": [1, "1", 2]}, "differ only in"),
        (MEAN, {"y": ["1", "1,5", "2"]}, "y must hold numbers, but row 1 is '1,5'"),
        (MEAN, {"y": [1, np.inf, 2]}, "y, being Normal.*row 1 is inf"),
        (MEAN, pd.DataFrame({"g": [*"abc", "Total"], "y": [*Y, 9]}), "last row of the data is the total"),
        (MEAN, pd.read_csv(io.StringIO("x;y\n1;2\n")), "part of the header 'x;y'"),
        (GROUPS, {"y": Y, "g": ["a", "a\u200b", "b"]}, "differ only in"),
        (GROUPS, {"y": Y, "g": ["north", "north.", "b"]}, "'north' and 'north.'"),
        (MEAN, {"y": []}, "y is empty"),
        (MEAN, {"y": [None, None]}, "all 2 are missing"),
        (MEAN, {"y": [[1, 2], [3]]}, "different lengths"),
        (MEAN, [1, 2, 3], "table or a dict"),
        (MEAN, pd.DataFrame([[1, 2]], columns=["y", "y"]), "more than one column named y"),
        (MEAN, QTable({"y": Y * units.mJy}), "unit mJy(.|\n)*to_value"),
        (MEAN, Table({"y": Y * units.mJy}), "unit mJy"),
        (MEAN + " = log(w)", {"w": [1, -1, 2]}, r"log\(w\) is undefined in row 1"),
        (
            SLOPE,
            pd.DataFrame({"y": Y, "x": pd.date_range("2020-01-01", periods=3)}),
            "dates(.|\n)*timedelta64",
        ),
        (
            "r ~ Exponential(1)\ny ~ Poisson(r)\nobserve y",
            {"y": [0.9, 2.9]},
            "y, being Poisson.*row 0 is 0.9",
        ),
        (COIN, {"y": [0, 1, 2]}, "y, being Bernoulli.*row 2 is 2"),
        (COIN, {"y": ["a", "b", "c"]}, "two labels"),
        (
            "p ~ Beta(1, 1)\ny ~ Binomial(n, p)\nobserve y",
            {"y": [5, 5], "n": [9, 4]},
            "from 0 to 4, but row 1 is 5",
        ),
        ("m ~ Flat()\ny ~ LogNormal(m, 1)\nobserve y", {"y": [1, 0]}, "above 0, but row 1 is 0"),
        ("p[3] ~ Dirichlet(1)\ny ~ Categorical(p)\nobserve y", {"y": [1, 2, 3]}, "count from 0"),
        (
            "p[2] ~ Dirichlet(1)\ny ~ Multinomial(5, p)\nobserve y",
            {"y": [[2, 3], [2, 2]]},
            "row 1(.|\n)*add up",
        ),
        ("m ~ Flat()\ny ~ Rounded(Normal(m, 1), 1)\nobserve y", {"y": [1, 2.5]}, "row 1 is 2.5"),
        (
            "c[1] ~ Normal(0, 1)\ny ~ OrderedLogistic(0, c)\nobserve y",
            {"y": ["low", "high"]},
            "no declared order",
        ),
    ],
)
def test_invalid_data_raise_error_that_names_the_cause(source, data, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(source, data)


FRAME = pd.DataFrame({"y": Y, "x": X})


@pytest.mark.parametrize(
    "data",
    [
        {"y": np.array(Y)[:, None], "x": X},
        {"y": Y, "x": np.array(X)[:, None]},
        {"y": FRAME[["y"]], "x": FRAME["x"]},
        {"y": (1, 2, 6), "x": range(1, 4)},
        FRAME.set_axis([0, 0, 7]),
        FRAME.set_index("x"),
        FRAME.astype("Float32"),
        FRAME.astype(str),
        {"y": Y, "x": ["1", "2.0", "3e−0"]},
        FRAME.astype("category"),
        FRAME.to_records(),
        FRAME.to_dict("records"),
        pl.DataFrame(FRAME.to_dict("list")),
        pl.DataFrame(FRAME.to_dict("list")).lazy(),
        Table.from_pandas(FRAME),
        {"y": np.array(Y, dtype=">f4"), "x": np.matrix(X).T},
        pd.read_csv(io.StringIO("x, y\n1, 1\n2, 2\n3, 6\n")),
    ],
)
def test_any_container_gives_the_same_draws(data):
    assert np.array_equal(sample_parameter(SLOPE, data, "b"), sample_parameter(SLOPE, {"y": Y, "x": X}, "b"))


@pytest.mark.parametrize("dtype", [bool, "uint8", float, "boolean", "Int8", "Float64", object])
def test_binary_data_of_any_dtype_give_the_same_results(dtype):
    def count_switches(y):
        return ppc.Model(COIN, {"y": y}).fit(seed=1).test("sum(abs(diff(y)))", seed=2)

    result = count_switches(pd.Series(FLIPS).astype(dtype))
    assert result.observed == 3
    assert np.array_equal(result.replicated, count_switches(FLIPS).replicated)


def test_counts_may_be_stored_as_floats():
    fit = ppc.Model("r ~ Gamma(1, 1)\ny ~ Poisson(r)\nobserve y", {"y": [1.0, 3.0, 4.0]}).fit(
        ess=2000, seed=1
    )
    assert_mean(fit.chains["r"], 9 / 4)
    assert fit.lineup().views == ("bars(y)",)


def test_float32_values_are_read_as_shortest_decimals():
    typed = [0.1, -2.7, 0.000977, 12345.67, 3e-20, 0.0, 1e6]
    model = ppc.Model(MEAN, pd.DataFrame({"y": np.float32(typed)}))
    assert model.graph.data["y"][0].tolist() == pytest.approx(typed, rel=1e-7)
    assert model.graph.data["y"][0].tolist()[:4] == typed[:4]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "distribution",
    [
        "Binomial(n, p)",
        "BetaBinomial(n, p, 2)",
        "Poisson(p)",
        "NegativeBinomial(p, 2)",
        "ZeroInflated(p, Poisson(3))",
        "Truncated(Poisson(p), lower=1)",
        "Censored(Poisson(p), upper=29)",
    ],
)
def test_count_family_accepts_counts_with_floating_point_error(distribution, dtype):
    n = np.array([49, 100, 25, 55])
    counts = np.array([1, 29, 7, 15])
    data = {"n": n, "share": (counts / n).astype(dtype), "y": counts}
    source = f"p ~ Beta(1, 1)\ny ~ {distribution}\nobserve y"
    model = ppc.Model(f"{source} = share*n", data)
    assert model.graph.data["y"][0].tolist() == counts.tolist()
    assert model.log_density({"p": 0.2}) == ppc.Model(source, data).log_density({"p": 0.2})


@pytest.mark.parametrize("count", [1.001, 1e-6, 1e9 + 0.5])
def test_count_family_rejects_a_fraction_beyond_floating_point_error(count):
    with pytest.raises(ppc.ModelError, match="must be a whole number"):
        ppc.Model("r ~ Exponential(1)\ny ~ Poisson(r)\nobserve y", {"y": [1, count]})


def test_binomial_accepts_trials_with_floating_point_error():
    n = np.array([49, 100, 25, 55])
    y = np.array([1, 29, 7, 15])
    assert (y / (y / n) != n).any()
    model = ppc.Model(
        "p ~ Beta(1, 1)\ny ~ Binomial(y0/share, p)\nobserve y", {"y": y, "y0": y, "share": y / n}
    )
    assert model.log_density({"p": 0.2}) == pytest.approx(stats.binom.logpmf(y, n, 0.2).sum())


@pytest.mark.parametrize(
    ("distribution", "x", "message"),
    [
        ("Normal(b*x, 1)", [np.inf, 1, 2], "x is inf in row 0"),
        ("Normal(m, 1)\nm = b*log(x)", [1, 0, 2], r"log\(x\) is -inf in row 1"),
        ("Normal(b*sqrt(x), 1)", [1, 1, -2], r"sqrt\(x\) is undefined in row 2"),
        ("Bernoulli(inv_logit(b*x))", [np.inf, 1, 2], "x is inf in row 0"),
        ("Poisson(exp(b + log(x)))", [0, 1, 2], r"log\(x\) is -inf in row 0"),
        ("Mixture(0.5, Normal(b*x, 1), Normal(0, 1))", [np.inf, 1, 2], "x is inf in row 0"),
        ("Normal(b*x, 1)", [None] * 3, "x is missing in all 3 rows"),
    ],
)
def test_model_rejects_predictor_that_is_not_finite(distribution, x, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(f"b ~ Normal(0, 1)\ny ~ {distribution}\nobserve y", {"x": x, "y": [1, 0, 1]})


@pytest.mark.parametrize(
    ("distribution", "x", "means"),
    [
        ("Normal(exp(-k*x), 1)", [np.inf, 1, 2], np.exp([-np.inf, -1, -2])),
        ("Normal(where(x > 0, k*log(x), 0), 1)", [0, 1, 2], np.log([1, 1, 2])),
        ("Censored(Normal(k, 1), upper=x)", [np.inf, 1, 2], 1),
    ],
)
def test_model_accepts_infinite_input_with_a_valid_distribution(distribution, x, means):
    model = ppc.Model(f"k ~ Exponential(1)\ny ~ {distribution}\nobserve y", {"x": x, "y": [1, 0, 1]})
    assert model.log_density({"k": 1}) == pytest.approx(stats.norm.logpdf([1, 0, 1], means).sum() - 1)


def test_zero_exposure_is_accepted_in_a_row_without_events():
    model = ppc.Model("b ~ Flat()\ny ~ Poisson(exp(b + log(t)))\nobserve y", {"t": [0, 2], "y": [0, 3]})
    assert model.log_density({"b": 0}) == pytest.approx(stats.poisson.logpmf(3, 2))
