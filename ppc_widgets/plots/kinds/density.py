"""Displays of the distribution of one variable as a curve: `density`, `ecdf`, `qq` and `survival`."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage, special

from ppc_widgets.plots.binning import BinCounts, count_in_bins
from ppc_widgets.plots.curves import build_curve_plot
from ppc_widgets.plots.kinds.histogram import build_bar_plot, compute_peak_limit, create_off_scale_marks
from ppc_widgets.plots.marks import PanelCurves, Plot
from ppc_widgets.plots.panel_arrays import flatten_panels, sort_non_missing
from ppc_widgets.plots.scales import (
    AxisScale,
    build_position_scale,
    build_variable_scale,
    compute_trimmed_range,
    sample_finite_values,
    widen_constant_range,
)
from ppc_widgets.plots.spec import Variable
from ppc_widgets.stats.survival import estimate_kaplan_meier

GRID_SIZE = 160
MAX_QUANTILES = 120


def build_density_plot(y: Variable) -> Plot:
    """Return the `density` display: a Gaussian kernel estimate for `y`, reflected at the bounds of the support.

    All panels share one bandwidth. A discrete `y` is drawn as bars.
    """
    if y.integer or y.categories is not None:
        plot = build_bar_plot(y)
        return replace(plot, notes=(f"{y.label} is discrete, so it gets bars.", *plot.notes))
    counts = _count_on_grid(y, margin=0.12)
    sample = sample_finite_values(y.values)
    robust_sd = float(np.subtract(*np.quantile(sample, [0.75, 0.25]))) / 1.34 if sample.size else 0.0
    bandwidth = 0.8 * robust_sd * y.values[0].size ** -0.2
    bandwidth_in_bins = min(max(bandwidth / counts.bin_width, 1.0), GRID_SIZE / 10)
    histograms = counts.within / counts.totals / counts.bin_width
    densities = ndimage.gaussian_filter1d(histograms, bandwidth_in_bins, axis=1, mode="reflect")
    y_scale = AxisScale("density", 0.0, compute_peak_limit(densities), margins=(0.0, 0.06))
    curves = PanelCurves(counts.edges[None, :-1] + counts.bin_width / 2, densities)
    return replace(_build_grid_curve_plot(y, counts, curves, y_scale, ("x", "density")), y_is_count=True)


def build_ecdf_plot(y: Variable) -> Plot:
    """Return the `ecdf` display: the empirical distribution function of `y`."""
    counts = _count_on_grid(y, margin=0.02)
    fractions = np.cumsum(np.column_stack([counts.below, counts.within]), axis=1) / counts.totals
    y_scale = AxisScale("share at or below", 0.0, 1.0)
    return _build_grid_curve_plot(
        y, counts, PanelCurves(counts.edges[None], fractions), y_scale, ("x", "share")
    )


def build_qq_plot(y: Variable) -> Plot:
    """Return the `qq` display: the sorted values of `y` against standard normal quantiles."""
    table = flatten_panels(y)
    point_count = min(table.shape[1], MAX_QUANTILES)
    xs, ys = np.full((2, len(table), point_count), np.nan)
    for panel, values in enumerate(map(sort_non_missing, table)):
        ranks = _select_ranks(len(values), point_count)
        xs[panel, : len(ranks)] = special.ndtri((ranks + 0.5) / max(len(values), 1))
        ys[panel, : len(ranks)] = values[ranks]
    return build_curve_plot(
        PanelCurves(xs, ys, is_line=False),
        build_position_scale("normal quantile", xs),
        build_variable_scale(y),
        column_names=("normal", "value"),
    )


def _select_ranks(value_count: int, max_count: int) -> np.ndarray:
    """Return all ranks below `value_count`, or `max_count` of them whose normal quantiles are evenly spaced."""
    if value_count <= max_count:
        return np.arange(value_count)
    min_quantile = special.ndtri(0.5 / value_count)
    probabilities = special.ndtr(np.linspace(min_quantile, -min_quantile, max_count))
    return np.clip(probabilities * value_count, 0, value_count - 1).astype(int)


def build_survival_plot(time: Variable, censored: Variable | None = None) -> Plot:
    """Return the `survival` display: the Kaplan-Meier curve of `time`. `censored` is nonzero for censored times."""
    counts = _count_on_grid(time, margin=0.02)
    time_table = flatten_panels(time)
    censored_table = (
        np.zeros(time_table.shape) if censored is None else flatten_panels(censored, len(time_table))
    )
    survival_table = np.full((len(time_table), GRID_SIZE + 1), np.nan)
    for survival, times, is_censored in zip(survival_table, time_table, censored_table, strict=True):
        is_present = ~(np.isnan(times) | np.isnan(is_censored))
        if not is_present.any():
            continue
        event_times, probabilities = estimate_kaplan_meier(times[is_present], is_censored[is_present] == 0)
        survival[:] = np.append(1.0, probabilities)[np.searchsorted(event_times, counts.edges, side="right")]
        # The estimate is undefined after the last follow-up time, unless it has reached zero.
        survival[(counts.edges > times[is_present].max()) & (survival > 0)] = np.nan
    curves = PanelCurves(counts.edges[None], survival_table)
    y_scale = AxisScale("share surviving", 0.0, 1.0)
    return _build_grid_curve_plot(time, counts, curves, y_scale, ("time", "surviving"))


def _count_on_grid(variable: Variable, margin: float) -> BinCounts:
    """Count `variable` in `GRID_SIZE` bins over its trimmed range, padded by `margin` of it within the support."""
    lower, upper = widen_constant_range(*compute_trimmed_range(variable.values, variable.integer))
    padding = margin * (upper - lower)
    lower -= padding
    upper += padding
    if variable.lower is not None and variable.lower < upper:
        lower = max(lower, variable.lower)
    if variable.upper is not None and variable.upper > lower:
        upper = min(upper, variable.upper)
    return count_in_bins(variable.values, np.linspace(lower, upper, GRID_SIZE + 1))


def _build_grid_curve_plot(
    variable: Variable,
    counts: BinCounts,
    curves: PanelCurves,
    y_scale: AxisScale,
    column_names: tuple[str, str],
) -> Plot:
    """Return a plot of `curves` over the grid of `counts`, with the number of values beyond each end of the grid."""
    x_scale = AxisScale(
        variable.label,
        float(counts.edges[0]),
        float(counts.edges[-1]),
        variable.integer,
        variable.categories,
        margins=(0.07, 0.07),
    )
    get_off_scale_marks = partial(create_off_scale_marks, counts, x_scale=x_scale, y_scale=y_scale)
    return build_curve_plot(
        curves,
        x_scale,
        y_scale,
        column_names=column_names,
        get_off_scale_marks=get_off_scale_marks if counts.has_off_scale_values else None,
        x_variable=variable,
    )
