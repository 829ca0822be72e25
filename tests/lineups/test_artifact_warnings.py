"""Warnings about rounded or sorted data, which would identify the data panel."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.lineups.artifact_warnings import detect_data_artifacts

Y = np.random.default_rng(0).normal(size=200)


def detect_artifacts(distribution, y):
    return detect_data_artifacts(ppc.Model(f"y ~ {distribution}\nobserve y", {"y": y, "x": Y}).graph)


@pytest.mark.parametrize("step", [0.1, 0.25, 0.5, 1])
def test_rounded_data_get_a_warning_with_the_step_and_the_remedy(step):
    (message,) = detect_artifacts("Normal(0, 1)", np.round(Y / step) * step)
    assert f"write Rounded(Normal(...), {step:g})" in message


@pytest.mark.parametrize("sign", [1, -1])
def test_sorted_data_get_a_warning(sign):
    (message,) = detect_artifacts("Normal(0, 1)", sign * np.sort(Y))
    assert "y is sorted" in message


@pytest.mark.parametrize(
    ("distribution", "y"),
    [
        ("Normal(0, 1)", Y),
        ("Rounded(Normal(0, 1), 0.5)", np.round(2 * Y) / 2),
        ("Poisson(1)", np.round(np.abs(Y))),
        ("Normal(x, 1)", np.sort(Y)),
    ],
)
def test_data_that_the_model_could_produce_get_no_warning(distribution, y):
    assert detect_artifacts(distribution, y) == []
