"""Shared bin edges, and the counts in them."""

import numpy as np
import pytest

from ppc_widgets.plots.binning import compute_bin_edges, count_in_bins
from ppc_widgets.plots.spec import Variable


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_bin_edges_exclude_heavy_tails(rng):
    values = rng.standard_cauchy((100, 200))
    counts = count_in_bins(values, compute_bin_edges(Variable("y", values)))
    assert -25 < counts.edges[0] < counts.edges[-1] < 25
    assert len(counts.edges) < 60
    assert np.all(counts.within.sum(axis=1) + counts.below + counts.above == 200)


def test_bin_counts_match_numpy_histogram(rng):
    values = rng.normal(size=(5, 300))
    edges = compute_bin_edges(Variable("y", values), bins=7)
    expected = [np.histogram(panel, edges)[0] for panel in values]
    assert len(edges) == 8
    np.testing.assert_array_equal(count_in_bins(values, edges).within, expected)


def test_bin_counts_ignore_nan_and_put_infinities_off_scale():
    counts = count_in_bins(np.array([[np.nan, -np.inf, 0, 1, 2, np.inf, np.inf]]), np.array([0.0, 1, 2]))
    assert (counts.below[0], *counts.within[0], counts.above[0]) == (1, 1, 2, 2)


def test_rounded_values_fall_evenly_into_bins():
    counts = count_in_bins(np.arange(30)[None] / 10, np.linspace(0, 3, 31))
    assert np.all(counts.within == 1)


@pytest.mark.parametrize(("rate", "bins"), [(3, None), (500, None), (500, 7), (3, 200)])
def test_integer_bins_have_equal_widths_and_half_integer_edges(rng, rate, bins):
    edges = compute_bin_edges(Variable("y", 1.0 * rng.poisson(rate, (20, 50)), integer=True), bins)
    assert np.all(edges % 1 == 0.5)
    assert len(set(np.diff(edges))) == 1


def test_bin_edges_stay_within_the_support(rng):
    edges = compute_bin_edges(Variable("p", rng.uniform(0.13, 0.97, (20, 50)), lower=0.13, upper=0.97))
    assert 0.13 <= edges[0] < edges[-1] <= 0.97
