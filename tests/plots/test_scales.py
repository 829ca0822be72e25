"""Shared axis ranges and their ticks."""

import numpy as np
import pytest

from ppc_widgets.plots.scales import AxisScale, compute_trimmed_range


def test_trimmed_range_includes_a_few_large_counts_among_zeros():
    values = np.zeros((100, 200))
    values[:, :3] = [5, 20, 50]
    assert compute_trimmed_range(values, integer=True) == (0, 50)


@pytest.mark.parametrize(
    ("lower", "upper", "labels", "title"),
    [
        (-42, 70, ("−40", "0", "40"), "y"),
        (0, 1, ("0", "0.5", "1"), "y"),
        (0, 4e-15, ("0", "2e−15", "4e−15"), "y"),
        (2460000.498, 2460000.502, ("−0.002", "0", "0.002"), "y − 2460000.5"),
    ],
)
def test_tick_labels_use_round_values_and_subtract_a_common_offset(lower, upper, labels, title):
    ticks = AxisScale("y", lower, upper).compute_ticks(22)
    assert (ticks.labels, ticks.title) == (labels, title)
