"""Factors have the terms of the rows that count, with those rows' weights."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.graph.density import build_factor, build_factors, build_full_factor
from ppc_widgets.graph.evaluator import evaluate_expression

X = np.array([1.0, 2, 4, 8, 16])
Y = np.array([0.5, 1.5, np.nan, 2.5, 7.0])
INPUTS = {"b": np.array([0.5])}


@pytest.fixture(scope="module")
def graph():
    return ppc.Model("b ~ Normal(0, 2)\ny ~ Normal(b*lag(x), 1)\nobserve y", {"x": X, "y": Y}).graph


def test_factors_omit_initial_conditions_and_missing_rows(graph):
    prior, likelihood = (evaluate_expression(f.build_log_density(), INPUTS)[0] for f in build_factors(graph))
    assert prior == pytest.approx(stats.norm.logpdf(0.5, 0, 2))
    np.testing.assert_allclose(likelihood, stats.norm.logpdf(Y[[1, 3, 4]], 0.5 * X[[0, 2, 3]]))


def test_full_factor_selects_rows_by_their_index_in_data(graph):
    factor = build_full_factor(graph, "y").select_rows(np.array([4, 1]))
    terms = evaluate_expression(factor.build_log_density(), {**graph.data, **INPUTS})[0]
    np.testing.assert_allclose(terms, stats.norm.logpdf(Y[[4, 1]], 0.5 * X[[3, 0]]))


def test_row_weights_follow_included_rows(graph):
    factor = build_factor(graph.replace_row_weights("y", np.arange(5.0)), "y")
    assert factor.row_weights.tolist() == [1, 3, 4]


def test_censoring_times_have_no_factor():
    source = "r ~ Gamma(1, 1)\nt ~ Censored(Exponential(r), event=ended)\nobserve t"
    graph = ppc.Model(source, {"t": [1.0, 2], "ended": [1, 0]}).graph
    assert [factor.node.name for factor in build_factors(graph)] == ["r", "t"]
