"""Moran's I and other statistics without an order do not depend on the order of the rows."""

import numpy as np
import pandas as pd
import pytest

import ppc_widgets as ppc


def evaluate_observed(expression, table):
    fit = ppc.Model("y ~ Normal(0, 2)\nobserve y", table).fit(seed=1)
    return fit.test(expression, n=5, seed=1).observed


def create_table(layout):
    """Return rows with integer coordinates, whose distances tie exactly."""
    rng = np.random.default_rng(0)
    east, north = {
        "duplicates": np.repeat(rng.integers(100, size=(2, 5)), 20, axis=1),
        "grid": np.indices((7, 6)).reshape(2, -1),
        "mixed": rng.integers(5, size=(2, 60)),
        "few": np.array([[0, 0, 1], [0, 0, 2]]),
    }[layout]
    return pd.DataFrame({"east": east, "north": north, "y": np.round(rng.normal(east % 3), 1)})


@pytest.mark.parametrize("layout", ["duplicates", "grid", "mixed", "few"])
@pytest.mark.parametrize("missing_count", [0, 1])
def test_moran_shares_weight_among_tied_neighbors(layout, missing_count):
    table = create_table(layout)
    points = table[["east", "north"]].to_numpy()
    distances = ((points[:, None] - points) ** 2).sum(axis=-1) + np.diag(np.full(len(points), np.inf))
    k = min(6, len(points) - 1)
    radii = np.sort(distances)[:, [k - 1]]
    closer = distances < radii
    tied = distances == radii
    weights = closer + tied * (k - closer.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    weights = weights[missing_count:, missing_count:]
    table.loc[: missing_count - 1, "y"] = np.nan
    z = (table.y - table.y.mean()).dropna().to_numpy()
    expected = len(z) / weights.sum() * (z @ weights @ z) / (z @ z)
    for rows in (table, table.sort_values("y")):
        assert evaluate_observed("moran(y, east/10 + 50, north/10)", rows) == pytest.approx(expected)


@pytest.mark.parametrize(
    "expression",
    ["moran(y, east, north)", "ks(y)", "ks_distance(y[east > 2], y[east <= 2])", "median(y, by=east)"],
)
def test_statistic_with_ties_is_invariant_to_row_order(expression):
    table = create_table("mixed")
    expected = evaluate_observed(expression, table)
    np.testing.assert_allclose(evaluate_observed(expression, table.sort_values("y")), expected)
