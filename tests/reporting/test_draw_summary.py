"""Summaries of draws, and the precision at which tables show them."""

import numpy as np
import pytest

from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.tables import format_to_precision


def test_summary_of_a_uniform_grid_matches_closed_forms():
    summary = summarize_draws(np.arange(101.0)[:, None] * [1, -2])
    np.testing.assert_allclose(summary.mean, [50, -100])
    np.testing.assert_allclose(summary.sd, np.sqrt((101**2 - 1) / 12) * np.array([1, 2]))
    np.testing.assert_allclose(
        [summary.lower, summary.median, summary.upper], [[5, -190], [50, -100], [95, -10]]
    )


def test_table_rounds_each_row_to_its_own_scale():
    labels = {"name": ["a", "b"], "level": ["x", "y"]}
    table = format_summary_table(labels, {"mean": [1.23456, 123.456]}, scale=[0.01, 10])
    assert table == [["name", "level", "mean"], ["a", "x", "1.235"], ["b", "y", "123"]]


@pytest.mark.parametrize(
    ("scale", "expected"), [(1, "12.35"), (1000, "12"), (1e-9, "12.35"), (0, "12.346"), (np.nan, "12.346")]
)
def test_precision_follows_the_scale_and_falls_back_for_degenerate_ones(scale, expected):
    assert format_to_precision([12.3456], scale) == [expected]
