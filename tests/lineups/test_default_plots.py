"""The default and suggested displays depend on the type and shape of the outcome."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.lineups.default_plots import select_default_plots, suggest_plots

ROW_INDICES = np.arange(12)
DATA = {"x": ROW_INDICES / 10, "g": ["a", "b", "c"] * 4, "is_event": ROW_INDICES % 3 > 0}


def compile_model(distribution, y):
    return ppc.Model(f"y ~ {distribution}\nobserve y", {**DATA, "y": y}).compiled


@pytest.mark.parametrize(
    ("distribution", "y", "expected"),
    [
        ("Normal(0, 1)", ROW_INDICES / 7, "hist(y)"),
        ("Normal(0, 1)", 0.5, "hist([y])"),
        ("Normal(0.5 * lag(y), 1)", ROW_INDICES / 7, "line(y)"),
        ("Poisson(5)", ROW_INDICES, "bars(y)"),
        ("Poisson(50)", 10 * ROW_INDICES, "hist(y)"),
        ("Censored(Exponential(1), event=is_event)", 1 + ROW_INDICES / 7, "survival(y)"),
    ],
)
def test_default_display_suits_the_outcome(distribution, y, expected):
    assert select_default_plots(compile_model(distribution, y).graph) == [expected]


def test_binary_regression_is_offered_calibration_and_plots_against_its_predictor():
    suggestions = suggest_plots(compile_model("Bernoulli(logit=x)", ROW_INDICES % 2).scope)
    assert {"bars(y)", "calibration(y)", "scatter(x, y)", "binned_residuals(x, y)"} <= set(suggestions)
    assert {"density(y)", "rootogram(y)", "intervals(y)"}.isdisjoint(suggestions)


def test_matrix_outcome_is_offered_only_displays_of_matrices():
    scope = compile_model("Normal(0, 1)", ROW_INDICES.reshape(3, 4) / 7).scope
    assert suggest_plots(scope) == ["heatmap(y)", "line(y)", "hist(y)"]
