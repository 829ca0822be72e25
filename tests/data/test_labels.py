"""The encoding and order of labels, in groups, outcomes and time series."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import COIN, X
from montecarlo import assert_mean
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.language.conditioning import condition_on_data

GROUPS = "a[g] ~ Normal(0, 1)\ny ~ Normal(a[g], 1)\nobserve y"


@pytest.mark.parametrize(
    ("g", "levels"),
    [
        ([1, 1, 2, 3], [1, 2, 3]),
        ([10, 10, 20, 70], [10, 20, 70]),
        ([10.0, 10.0, 20.0, 70.0], [10, 20, 70]),
        (["2", "2", "10", "11"], ["2", "10", "11"]),
        ([2**60, 2**60, 2**60 + 1, 2**60 + 2], [2**60, 2**60 + 1, 2**60 + 2]),
        (["a", "a", "b", "c"], ["a", "b", "c"]),
        (pd.Categorical(["z", "z", "Z ", "a"], ["z", "unused", "Z ", "a"]), ["z", "Z ", "a"]),
        (pd.Series(pd.Categorical([3, 3, 1, 2], [3, 1, 2])), [3, 1, 2]),
        (pl.Series(["z", "z", "m", "a"], dtype=pl.Enum(["z", "m", "q", "a"])), ["z", "m", "a"]),
        (pl.Series(["a", "a", "b", "c"], dtype=pl.Categorical), ["a", "b", "c"]),
    ],
)
def test_groups_keep_their_labels(g, levels):
    fit = ppc.Model(GROUPS, {"y": [1, 3, 4, 8], "g": g}).fit(ess=1000, seed=1)
    assert fit.model.levels["g"] == levels
    assert list(fit.summary()) == [f"a[{level}]" for level in levels]
    for i, mean in enumerate([4 / 3, 2, 4]):
        assert_mean(fit.chains["a"][..., i], mean)


@pytest.mark.parametrize(
    "y",
    [
        ["no", "yes", "yes", "yes"],
        ["yes", "yes", "no", "yes"],
        pd.Categorical(["yes", "no", "yes", "yes"], ["yes", "no"]),
    ],
)
def test_yes_label_is_the_event_in_any_order(y):
    fit = ppc.Model(COIN, {"y": y}).fit(ess=2000, seed=1)
    assert_mean(fit.chains["p"], 2 / 3)
    assert "the event is 'yes'" in repr(fit)
    assert fit.test("sum(y == 'yes')").observed == 3


@pytest.mark.parametrize(("label", "mean"), [("yes", 3 / 4), ("No", 1 / 4)])
def test_column_with_one_label_keeps_its_encoding(label, mean):
    assert_mean(ppc.Model(COIN, {"y": [label] * 2}).fit(ess=2000, seed=1).chains["p"], mean)


@pytest.mark.parametrize("predictor", ["x", "x.astype(float)", "x.to_numpy()", "x.clip(0, x)", "identity(x)"])
def test_column_method_is_evaluated_by_row_in_statement_indexed_by_level(predictor):
    table = pd.DataFrame({"study": list("cab"), "x": [1.0, 2, 3]})
    source = f"b ~ Normal(0, 1)\nm[study] = b*{predictor}\ny ~ Normal(m[study], 1)"
    simulated = ppc.Model(source, table, variables={"identity": lambda x: x}).simulate(1, seed=1)
    assert simulated["m"][0] / simulated["b"][0] == pytest.approx([2, 3, 1])


def test_derived_node_has_equal_values_by_row_and_by_level():
    source = "b ~ Normal(0, 1)\nc = b*(u - mean(u))\nm[g] = c\ny ~ Normal(m[g], 1)"
    simulated = ppc.Model(source, {"u": [1, 1, 1, 1, 5, 9], "g": list("bbbbac")}).simulate(1, seed=1)
    assert simulated["m"][0] / simulated["b"][0] == pytest.approx([2, -2, 6])


@pytest.mark.parametrize(
    "source",
    [
        "x = lag([1, 2, 3], start=0, order=g)\ny ~ Normal(x, 1)",
        "y ~ Normal(g >= 'medium', 1)",
        "c[2] ~ Ordered(Normal(0, 1))\ng ~ OrderedLogistic(0, c)\nobserve g",
    ],
)
def test_alphabetical_categorical_is_unordered_unless_declared_ordered(source):
    g = pd.Series(["low", "medium", "high"])
    with pytest.raises(ppc.ModelError, match="ordered categorical"):
        ppc.Model(source, {"g": g.astype("category")})
    for declared in (pd.Categorical(g, ordered=True), pd.Categorical(g, categories=g)):
        assert ppc.Model(source, {"g": declared}).graph.random


MONTHS = ["Jan", "Feb", "Mar", "Apr"]


@pytest.mark.parametrize(
    "source",
    [
        "a[month] ~ Normal(lag(a, start=0), 1)",
        "z[month] ~ Normal(0, 1)\na = cumsum(z)",
        "a[month] ~ Normal(0, 1)\nd = diff(a)",
        "a[month] ~ Normal(0, 1)\nr = autocorr(a)",
        "d = diff(mean(x, by=month))\na ~ Normal(d, 1)",
        "a[site, month] ~ Normal(lag(a, start=0, by=site), 1)",
    ],
)
def test_time_series_rejects_alphabetical_levels(source):
    data = {"month": MONTHS * 2, "site": ["a"] * 4 + ["b"] * 4, "x": np.arange(8.0)}
    with pytest.raises(ppc.ModelError, match="month is text, whose alphabetical order"):
        ppc.Model(source, data)
    for month in (pd.Categorical(data["month"], categories=MONTHS), [1, 2, 3, 4] * 2):
        assert ppc.Model(source, {**data, "month": month}).graph.random


def test_random_walk_follows_declared_order_of_levels():
    data = {"month": pd.Categorical(MONTHS[::-1], categories=MONTHS)}
    model = ppc.Model("a[month] ~ Normal(lag(a, start=0), 1)\nm = a[month]", data)
    assert model.simulate(4000, seed=1)["m"].var(axis=0) == pytest.approx(
        [4, 3, 2, 1], rel=4.5 * (2 / 4000) ** 0.5
    )


ORDINAL = "b ~ Normal(0, 2)\nc[4] ~ Ordered(Normal(0, 3))\ny ~ OrderedLogistic(b*x, c)\nobserve y"


def compute_ordinal_log_density(y, x):
    """Return the log density of ORDINAL at fixed parameters, less that of the priors."""
    point = {"b": 0.7, "c": [-2, -0.7, 0.7, 2]}
    prior = ppc.Model("\n".join(ORDINAL.splitlines()[:2])).log_density(point)
    return ppc.Model(ORDINAL, {"x": x, "y": y}).log_density(point) - prior


@pytest.mark.parametrize(
    "categories", [[4, 3, 2, 1, 0], [0.5, 1, 1.5, 2, 2.5], [0, 10, 20, 30, 40], list("43210"), list("edcba")]
)
def test_ordered_logistic_uses_declared_order_of_numeric_categories(categories):
    codes = np.array([0, 1, 1, 2, 3, 4])
    x = np.linspace(-1, 2, 6)
    edges = np.array([-np.inf, -2, -0.7, 0.7, 2, np.inf])
    expected = np.log(
        stats.logistic.cdf(edges[codes + 1] - 0.7 * x) - stats.logistic.cdf(edges[codes] - 0.7 * x)
    )
    y = pd.Categorical.from_codes(codes, categories, ordered=True)
    assert compute_ordinal_log_density(y, x) == pytest.approx(expected.sum())


@pytest.mark.parametrize("ordered", [True, False])
def test_ordered_logistic_maps_lowest_declared_category_to_index_zero(ordered):
    """Category 1 of 1 to 5 is below the first cutpoint, although no row has category 5."""
    y = pd.Categorical([1, 2, 3, 4], [1, 2, 3, 4, 5], ordered=ordered)
    expected = np.log(np.diff(stats.logistic.cdf([-np.inf, -2, -0.7, 0.7, 2]))).sum()
    assert compute_ordinal_log_density(y, np.zeros(4)) == pytest.approx(expected)


def test_unordered_categorical_of_indices_keeps_an_index_that_no_row_has():
    model = ppc.Model(ORDINAL, {"x": X, "y": pd.Series([0, 1, 4]).astype("category")})
    assert model.graph.data["y"][0].tolist() == [0, 1, 4]


RATINGS = "c[2] ~ Ordered(Normal(0, 1))\ny ~ OrderedLogistic(0, c)\nobserve y"


def evaluate_observed(model, expression):
    fit = model.with_draws({"c": np.sort(np.random.default_rng(0).normal(size=(400, 2)))})
    return fit.test(expression, n=10, seed=1).observed


def test_outcome_with_numbered_categories_is_compared_by_label_in_declared_order():
    y = pd.Series(pd.Categorical([3, 2, 2, 1, 1, 1, 1], [3, 2, 1], ordered=True))
    model = ppc.Model(RATINGS, {"y": y})
    for comparison in ("y == 1", "3 == y", "y != 2", "y >= 2", "2 > y"):
        assert evaluate_observed(model, f"sum({comparison})") == eval(comparison, {"y": y}).sum()
    with pytest.raises(ppc.ModelError, match="y has no level 0"):
        evaluate_observed(model, "sum(y == 0)")


def test_model_of_fake_data_keeps_the_labels_of_its_outcome():
    model = ppc.Model(RATINGS, {"y": pd.Categorical([1, 2, 3, 3], ordered=True)})
    conditioned = ppc.Model.wrap_compiled(condition_on_data(model.compiled, {"y": np.array([0, 0, 0, 1])}))
    assert evaluate_observed(conditioned, "sum(y == 1)") == 3
