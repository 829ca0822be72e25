"""Bin edges that all panels share, and the counts of each panel's values in those bins."""

import math
from dataclasses import dataclass

import numpy as np

from ppc_widgets.plots.scales import (
    compute_round_step,
    compute_trimmed_range,
    is_constant,
    sample_finite_values,
    widen_constant_range,
)
from ppc_widgets.plots.spec import Variable

MIN_BINS = 16
MAX_BINS = 36
MAX_EXACT_INTEGER = 1e14  # float64 represents half-integers exactly well beyond this


@dataclass(frozen=True)
class BinCounts:
    """The histogram of every panel."""

    edges: np.ndarray  # (bin + 1,), evenly spaced
    within: np.ndarray  # (panel, bin)
    below: np.ndarray  # (panel,): the number of values below the first edge, -inf included
    above: np.ndarray  # (panel,): the number of values above the last edge, inf included

    @property
    def centers(self) -> np.ndarray:
        """The midpoint of each bin."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def bin_width(self) -> float:
        return self.edges[1] - self.edges[0]

    @property
    def totals(self) -> np.ndarray:
        """The number of values in each panel, of shape (panel, 1). It is NaN for an empty panel."""
        totals = self.within.sum(axis=1) + self.below + self.above
        return np.where(totals > 0, totals, np.nan)[:, None]

    @property
    def has_off_scale_values(self) -> bool:
        """Whether any panel has a value outside the edges."""
        return bool(self.below.any() or self.above.any())


def compute_bin_edges(variable: Variable, bins: int | None = None, max_integer_bins: int = 30) -> np.ndarray:
    """Return evenly spaced bin edges over the trimmed range of `variable`.

    Parameters
    ----------
    variable : Variable
        The values of all panels.
    bins : int, optional
        The number of bins. By default it is estimated from the values.
    max_integer_bins : int
        An integer variable gets one bin for each integer if its range holds at most this many.
    """
    if variable.categories is not None:
        return np.arange(max(1, len(variable.categories)) + 1) - 0.5
    lower, upper = compute_trimmed_range(variable.values, variable.integer)
    if variable.integer and max(abs(lower), abs(upper)) < MAX_EXACT_INTEGER:
        return _compute_integer_edges(variable, round(lower), round(upper), bins, max_integer_bins)
    if is_constant(lower, upper):
        odd_bin_count = (bins or MIN_BINS) // 2 * 2 + 1  # so that the constant is at the center of a bin
        return np.linspace(*widen_constant_range(lower, upper), odd_bin_count + 1)
    if bins is not None:
        return np.linspace(lower, upper, bins + 1)
    return _compute_round_edges(variable, lower, upper)


def _compute_round_edges(variable: Variable, lower: float, upper: float) -> np.ndarray:
    """Return edges at round numbers that cover `lower` to `upper` and stay in the support of `variable`."""
    # With a width such as 2.5, rounded data would show alternating bar heights that their replications lack.
    min_width = 0.7 * (upper - lower) / _estimate_bin_count(variable, upper - lower)
    width = compute_round_step(min_width, (1, 2, 4, 5))
    start = math.floor(lower / width) * width
    if variable.lower is not None and start < variable.lower <= lower:
        start = variable.lower
    bin_count = max(1, math.ceil((upper - start) / width - 1e-9))
    end = max(start + bin_count * width, upper)
    if variable.upper is not None and upper <= variable.upper < end:
        end = variable.upper
    return np.linspace(min(start, lower), end, bin_count + 1)


def _compute_integer_edges(
    variable: Variable, lower: int, upper: int, bins: int | None, max_integer_bins: int
) -> np.ndarray:
    """Return half-integer edges that cover `lower` to `upper`, with equally many integers in each bin."""
    if lower == upper:  # a single bar would fill the panel
        upper += 1
        if lower != variable.lower:
            lower -= 1
    span = upper - lower + 1
    if bins is None:
        bins = span if span <= max_integer_bins else round(_estimate_bin_count(variable, span))
    width = math.ceil(span / bins)
    return lower - 0.5 + width * np.arange(math.ceil(span / width) + 1)


def _estimate_bin_count(variable: Variable, span: float) -> float:
    """Return the number of bins for a range of width `span`.

    The bins are narrower than those of the Freedman-Diaconis rule, since a check looks for gaps and outliers.
    """
    sample = sample_finite_values(variable.values)
    first_quartile, third_quartile = np.quantile(sample, [0.25, 0.75]) if sample.size else (0.0, 0.0)
    width = 1.2 * float(third_quartile - first_quartile) / max(1, variable.values[0].size) ** (1 / 3)
    return min(max(span / width, MIN_BINS), MAX_BINS) if width > 0 else MAX_BINS / 2


def count_in_bins(values: np.ndarray, edges: np.ndarray) -> BinCounts:
    """Count the `values` of each panel between `edges`. Bins are closed on the left; the last, on both sides."""
    table = np.empty((len(values), len(edges) + 1), dtype=np.int64)
    # Without this tolerance, 0.3 would fall left of an edge computed as 0.30000000000000004.
    boundaries = np.append(edges[:-1] - 1e-9 * (edges[1] - edges[0]), np.nextafter(edges[-1], np.inf))
    for counts, panel_values in zip(table, values, strict=True):
        sorted_values = np.sort(panel_values, axis=None)  # NaN sorts last
        non_missing_count = np.searchsorted(sorted_values, np.inf, side="right")
        counts[:] = np.diff(np.searchsorted(sorted_values, boundaries), prepend=0, append=non_missing_count)
    return BinCounts(edges, within=table[:, 1:-1], below=table[:, 0], above=table[:, -1])


def is_integer_valued(values: np.ndarray) -> bool:
    """Return whether all `values` other than NaN are integers."""
    return bool(np.all((values == np.floor(values)) | np.isnan(values)))
