"""Displays of values against the model's expectation: `binned_residuals`, `calibration`, `acf`, `intervals`, `pit`."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ppc_widgets.plots.curves import build_curve_plot
from ppc_widgets.plots.marks import Band, Bars, Mark, PanelCurves, Plot
from ppc_widgets.plots.panel_arrays import (
    INTERVAL_QUANTILES,
    compute_panel_medians,
    compute_panel_quantiles,
    flatten_panels,
)
from ppc_widgets.plots.scales import MAX_MAGNITUDE, AxisScale, build_position_scale, build_symmetric_scale
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_guide_line, create_zero_line
from ppc_widgets.stats.ecdf_bands import compute_uniform_band

MAX_INTERVALS = 150
MAX_RANKED_ROWS = 10_000
PIT_STEPS = 50
_NORMAL_95_QUANTILE = 1.96  # the half-width of a central 95% interval, in standard deviations


class _BinnedMeans(NamedTuple):
    """Statistics of shape (panel, bin). They are NaN for an empty bin."""

    x: np.ndarray
    y: np.ndarray
    y_variance: np.ndarray  # the squared standard error of `y`


def _compute_binned_means(x: Variable, y: Variable, bins: int | None) -> _BinnedMeans:
    """Return the means of `x` and `y` in `bins` intervals of `x` with about equal counts.

    Rows with equal x share a bin, so that their order in the data cannot appear as a pattern.
    """
    panel_count = max(len(x.values), len(y.values))
    shape = (panel_count, *np.broadcast_shapes(x.values.shape[1:], y.values.shape[1:]))
    x_table = np.broadcast_to(x.values, shape).reshape(panel_count, -1)
    y_table = np.broadcast_to(y.values, shape).reshape(panel_count, -1)
    bins = bins or int(np.clip(np.sqrt(y_table.shape[1]), 1, 20))
    result = _BinnedMeans(*np.full((3, panel_count, bins), np.nan))
    bin_indices = np.empty(0, int)
    previous_xs = np.empty(0)
    with np.errstate(all="ignore"):
        for panel in range(panel_count):
            is_finite = (np.abs(x_table[panel]) <= MAX_MAGNITUDE) & (np.abs(y_table[panel]) <= MAX_MAGNITUDE)
            xs = x_table[panel][is_finite]
            ys = y_table[panel][is_finite]
            if not len(xs):
                continue
            if not np.array_equal(xs, previous_xs):  # panels usually share x, and then their bins
                edges = np.sort(xs)[len(xs) * np.arange(1, bins) // bins]
                bin_indices = np.searchsorted(edges, xs, side="right")
                previous_xs = xs
            counts = np.bincount(bin_indices, minlength=bins)
            means = np.bincount(bin_indices, ys, bins) / counts
            sums_of_squares = np.bincount(bin_indices, (ys - means[bin_indices]) ** 2, bins)
            result.x[panel] = np.bincount(bin_indices, xs, bins) / counts
            result.y[panel] = means
            result.y_variance[panel] = sums_of_squares / counts**2
    return result


def build_binned_residual_plot(x: Variable, residual: Variable, bins: int | None = None) -> Plot:
    """Return the `binned_residuals` display: the mean `residual` in `bins` intervals of `x`, with a 95% band."""
    means = _compute_binned_means(x, residual, bins)
    facet_count = residual.facet_count
    # Sorting makes the floating-point sum independent of the order of the panels.
    variances = np.sort(means.y_variance.reshape(-1, facet_count, means.y.shape[1]), axis=0)
    with np.errstate(all="ignore"):
        mean_variances = np.nansum(variances, axis=0) / (~np.isnan(variances)).sum(axis=0)
        half_widths = _NORMAL_95_QUANTILE * np.sqrt(mean_variances)
    band_xs = compute_panel_medians(means.x, facet_count)
    x_scale = build_position_scale(x.label, means.x)
    y_scale = build_symmetric_scale(f"average {residual.label}", np.concatenate([means.y, half_widths]))

    def get_background_marks(panel: int) -> list[Mark]:
        facet = panel % facet_count
        is_defined = ~np.isnan(band_xs[facet] + half_widths[facet])
        half_width = np.minimum(half_widths[facet][is_defined], y_scale.upper)
        band = Band(x_scale.clip(band_xs[facet][is_defined]), -half_width, half_width)
        return [band, create_zero_line(x_scale, y_scale)]

    return build_curve_plot(
        PanelCurves(means.x, means.y, is_line=False),
        x_scale,
        y_scale,
        column_names=("x", "residual"),
        get_background_marks=get_background_marks,
        notes=("The band holds 95% of averages under the model.",),
        x_variable=x,
    )


def build_calibration_plot(expected: Variable, y: Variable, bins: int | None = None) -> Plot:
    """Return the `calibration` display: the mean of `y` against that of `expected`, in `bins` intervals."""
    bins = bins or int(np.clip(np.sqrt(y.values[0].size) / 2, 1, 12))
    means = _compute_binned_means(expected, y, bins)
    x_scale = build_position_scale(expected.label, means.x)
    y_scale = build_position_scale(f"average {y.label}", means.y)
    lower = max(x_scale.lower, y_scale.lower)
    upper = min(x_scale.upper, y_scale.upper)
    diagonal: list[Mark] = []
    if lower < upper:
        diagonal.append(create_guide_line([lower, upper], [lower, upper], x_scale, y_scale))
    return build_curve_plot(
        PanelCurves(means.x, means.y, is_line=False),
        x_scale,
        y_scale,
        column_names=("expected", "observed"),
        get_background_marks=lambda panel: diagonal,
        x_variable=expected,
    )


def build_acf_plot(y: Variable, lags: int | None = None) -> Plot:
    """Return the `acf` display: the autocorrelation of `y` along its last axis, at lags 1 to `lags`."""
    length = y.values.shape[-1]
    max_lag = max(1, min(lags or min(20, length // 3), length - 1))
    autocorrelations = np.array([_compute_autocorrelations(values, max_lag) for values in y.values])
    lag_values = np.arange(1.0, max_lag + 1)
    white_noise_bound = min(1.0, _NORMAL_95_QUANTILE / np.sqrt(y.values[0].size))
    limit = float(np.nanmax(np.abs(autocorrelations), initial=white_noise_bound))
    x_scale = AxisScale("lag", 0.5, max_lag + 0.5, integer=True, margins=(0.02, 0.02))
    y_scale = AxisScale("autocorrelation", -limit, limit)
    band = Band(
        np.array([x_scale.lower, x_scale.upper]),
        np.full(2, -white_noise_bound),
        np.full(2, white_noise_bound),
    )

    def get_background_marks(panel: int) -> list[Mark]:
        return [band, Bars(lag_values - 0.1, lag_values + 0.1, autocorrelations[panel], np.zeros(max_lag))]

    return build_curve_plot(
        PanelCurves(lag_values[None], autocorrelations, is_line=False),
        x_scale,
        y_scale,
        column_names=("lag", "autocorrelation"),
        get_background_marks=get_background_marks,
    )


@np.errstate(all="ignore")
def _compute_autocorrelations(values: np.ndarray, max_lag: int) -> np.ndarray:
    """Return the autocorrelations at lags 1 to `max_lag`. The rows of a matrix `values` are pooled as series."""
    length = values.shape[-1]
    is_present = ~np.isnan(values)
    mean = values[is_present].sum() / is_present.sum()
    centered = np.where(is_present, values - mean, 0.0).reshape(-1, length)
    centered /= np.abs(centered).max()  # prevents overflow in the products
    if length > 50 * max_lag:  # a few dot products are faster than the FFT
        lagged_sums = np.array(
            [np.vecdot(centered[:, lag:], centered[:, : length - lag]).sum() for lag in range(max_lag + 1)]
        )
    else:
        fft_length = fft.next_fast_len(length + max_lag, real=True)
        power_spectrum = (np.abs(fft.rfft(centered, fft_length)) ** 2).sum(axis=0)
        lagged_sums = fft.irfft(power_spectrum, fft_length)[: max_lag + 1]
    return lagged_sums[1:] / lagged_sums[0]


def build_interval_plot(first: Variable, second: Variable | None = None) -> Plot:
    """Return the `intervals` display: each row's value over the central 50% and 90% of that row in all panels.

    With two arguments, `second` is plotted against `first`. With one, named rows keep their order and others are
    sorted by their median.
    """
    x = None if second is None else first
    y = first if second is None else second
    row_count = y.values[0].size
    rows = np.linspace(0, row_count - 1, min(row_count, MAX_INTERVALS)).round().astype(int)
    table = flatten_panels(y)[:, rows]
    y_scale = build_position_scale(y.label, table, y.integer, y.categories)
    quantiles = compute_panel_quantiles(table, y.facet_count, INTERVAL_QUANTILES)
    positions, x_scale = _compute_interval_positions(x, y, rows, medians=quantiles[2])
    half_width = (x_scale.upper - x_scale.lower) / max(len(rows), 12) * 0.35
    low, first_quartile, _, third_quartile, high = y_scale.clip(quantiles)

    def get_background_marks(panel: int) -> list[Mark]:
        facet = panel % y.facet_count
        is_visible = x_scale.contains(positions[facet]) & ~np.isnan(low[facet])
        xs = positions[facet][is_visible]
        return [
            Bars(xs - half_width, xs + half_width, top[facet][is_visible], bottom[facet][is_visible], 0.16)
            for bottom, top in ((low, high), (first_quartile, third_quartile))
        ]

    notes = ["Bars span 50% and 90% of all panels."]
    if len(rows) < row_count:
        notes.append(f"These are {len(rows)} of the rows.")
    return build_curve_plot(
        PanelCurves(np.tile(positions, (len(table) // y.facet_count, 1)), table, is_line=False),
        x_scale,
        y_scale,
        column_names=("x", "value"),
        get_background_marks=get_background_marks,
        notes=tuple(notes),
        x_variable=x,
    )


def _compute_interval_positions(
    x: Variable | None, y: Variable, rows: np.ndarray, medians: np.ndarray
) -> tuple[np.ndarray, AxisScale]:
    """Return the x coordinates of the selected `rows` of `y`, of shape (facet, row) like `medians`, and their axis."""
    if x is not None:
        x_table = np.broadcast_to(x.values, y.values.shape).reshape(len(y.values), -1)
        positions = compute_panel_medians(x_table[:, rows], y.facet_count)
        return positions, build_position_scale(x.label, positions, x.integer, x.categories)
    if y.row_labels is not None and len(y.row_labels) == len(rows):
        positions = np.tile(np.arange(float(len(rows))), (y.facet_count, 1))
        return positions, build_position_scale("", positions, integer=True, names=y.row_labels)
    ranks = np.argsort(np.argsort(medians, axis=1, kind="stable"), axis=1) + 1.0
    return ranks, build_position_scale("rows, from low to high", ranks, integer=True)


def build_pit_plot(y: Variable) -> Plot:
    """Return the `pit` display: the ECDF of the ranks of `y` among the panels, minus the uniform CDF.

    Under the model each rank is uniform, so the curve stays near zero.
    """
    ranks = _compute_fractional_ranks(y)
    grid = np.linspace(0, 1, PIT_STEPS + 1)
    rank_counts = (~np.isnan(ranks)).sum(axis=1)
    cumulative_counts = np.array([np.searchsorted(np.sort(panel_ranks), grid) for panel_ranks in ranks])
    with np.errstate(all="ignore"):
        differences = cumulative_counts / rank_counts[:, None] - grid
    median_counts = compute_panel_medians(np.where(rank_counts > 0, rank_counts, np.nan), y.facet_count)
    band_counts = np.nan_to_num(median_counts, nan=1).astype(int).tolist()
    bands = np.array([compute_uniform_band(count, PIT_STEPS) for count in band_counts]) - grid
    limit = float(np.nanmax(np.abs(differences), initial=np.abs(bands).max()))
    notes = ["If rows are independent, 95% of curves stay wholly in the band."]
    if y.values[0].size > MAX_RANKED_ROWS:
        notes.append(f"These are {MAX_RANKED_ROWS:,} of the rows.")
    return build_curve_plot(
        PanelCurves(grid[None], differences),
        AxisScale(f"rank of {y.label} among the panels", 0.0, 1.0),
        AxisScale("share below, less uniform", -limit, limit),
        column_names=("rank", "excess"),
        get_background_marks=lambda panel: [Band(grid, *bands[panel % y.facet_count])],
        notes=tuple(notes),
    )


def _compute_fractional_ranks(y: Variable) -> np.ndarray:
    """Return the rank of each value of `y` among the panels, from 0 to 1, with shape (panel * facet, row).

    Ties are broken by one random fraction for each row, so that equal panels stay equal.
    """
    rng = np.random.default_rng(0)
    table = flatten_panels(y)[:, rng.permutation(y.values[0].size)[:MAX_RANKED_ROWS]]
    row_count = table.shape[1]
    table = table.reshape(-1, y.facet_count, row_count)
    missing_mask = np.isnan(table)
    min_ranks, max_ranks = _compute_rank_bounds(table)
    with np.errstate(all="ignore"):
        ranks = (min_ranks + (max_ranks - min_ranks) * rng.random(row_count)) / (~missing_mask).sum(axis=0)
    return np.where(missing_mask, np.nan, ranks).reshape(-1, row_count)


def _compute_rank_bounds(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each value of `table` (panel, facet, row), the number of panels below it and at or below it."""
    order = np.argsort(table, axis=0)
    sorted_table = np.take_along_axis(table, order, axis=0)
    indices = np.arange(len(table))[:, None, None]
    # A run is a sequence of tied values in the sorted table.
    differs_from_next = sorted_table[1:] != sorted_table[:-1]
    boundary = np.ones((1, *table.shape[1:]), bool)
    is_run_start = np.concatenate([boundary, differs_from_next])
    is_run_end = np.concatenate([differs_from_next, boundary])
    run_starts = np.maximum.accumulate(np.where(is_run_start, indices, 0), axis=0)
    run_ends = np.minimum.accumulate(np.where(is_run_end, indices, len(table))[::-1], axis=0)[::-1]
    min_ranks, max_ranks = np.empty((2, *table.shape))
    np.put_along_axis(min_ranks, order, run_starts, axis=0)
    np.put_along_axis(max_ranks, order, run_ends + 1, axis=0)
    return min_ranks, max_ranks
