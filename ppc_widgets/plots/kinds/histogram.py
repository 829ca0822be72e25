"""Displays of the counts of one variable in bins: `hist`, `bars`, `rootogram` and `batch`."""

from dataclasses import replace

import numpy as np

from ppc_widgets.plots.binning import BinCounts, compute_bin_edges, count_in_bins, is_integer_valued
from ppc_widgets.plots.marks import (
    OFF_SCALE_NOTE,
    Arrows,
    Bars,
    Mark,
    PanelCurves,
    Plot,
    TextMark,
    create_empty_marks,
)
from ppc_widgets.plots.scales import AxisScale, build_position_scale
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_guide_line, create_zero_line

MIN_BAR_FRACTION = 0.025  # of the y axis, so that one outlier among 100,000 values is visible
MAX_PEAK_RATIO = 4  # to the median panel's peak, so that one spike does not flatten all other panels


def build_histogram(y: Variable, bins: int | None = None) -> Plot:
    """Return the `hist` display of `y`. By default the number of `bins` is estimated from all panels."""
    return _build_count_plot(y, count_in_bins(y.values, compute_bin_edges(y, bins)), gap=0.1)


def build_bar_plot(y: Variable) -> Plot:
    """Return the `bars` display: one bar for each integer or category of `y`, or a histogram if `y` is continuous."""
    if not y.integer and y.categories is None and not is_integer_valued(y.values):
        plot = build_histogram(y)
        return replace(plot, notes=(f"{y.label} is not in whole numbers, so it is binned.", *plot.notes))
    y = replace(y, integer=True)
    return _build_count_plot(y, count_in_bins(y.values, compute_bin_edges(y, max_integer_bins=61)), gap=0.22)


def build_rootogram(y: Variable) -> Plot:
    """Return the `rootogram` display of `y`.

    The square roots of the counts hang from those of the expected counts, so the bars of a good fit end near zero.
    """
    y = replace(y, integer=y.integer or is_integer_valued(y.values))
    counts = count_in_bins(y.values, compute_bin_edges(y, max_integer_bins=41))
    root_expected = np.sqrt(_compute_expected_counts(counts, y.facet_count))
    tops = np.tile(root_expected, (len(counts.within) // y.facet_count, 1))
    bottoms = np.where(np.isnan(counts.totals), np.nan, tops - np.sqrt(counts.within))
    centers = counts.centers
    half_width = 0.4 * counts.bin_width
    x_scale = AxisScale(y.label, float(counts.edges[0]), float(counts.edges[-1]), y.integer, y.categories)
    y_scale = AxisScale("√count", float(np.nanmin(bottoms, initial=-0.5)), float(max(root_expected.max(), 1)))

    def get_marks(panel: int) -> list[Mark]:
        if np.isnan(bottoms[panel]).all():
            return create_empty_marks(x_scale, y_scale)
        return [
            Bars(centers - half_width, centers + half_width, tops[panel], bottoms[panel], opacity=0.75),
            create_guide_line(centers, tops[panel], x_scale, y_scale),
            create_zero_line(x_scale, y_scale),
            *create_off_scale_marks(counts, panel, x_scale, y_scale),
        ]

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return {"edges": counts.edges, "count": counts.within[panel], "expected": tops[panel] ** 2}

    notes = ["Bars hang from the expected counts."]
    if counts.has_off_scale_values:
        notes.append(OFF_SCALE_NOTE)
    # Superimposed curves show the root counts themselves, which rise from zero.
    root_counts = tops - bottoms
    curve_scale = replace(build_position_scale(y_scale.label, root_counts), lower=0.0)
    curves = PanelCurves(centers[None], root_counts, y_scale=curve_scale)
    return Plot(
        x_scale, y_scale, get_marks, tuple(notes), get_numbers=get_numbers, curve=curves, x_variable=y
    )


def build_batch_plot(parameter: Variable, bins: int | None = None) -> Plot:
    """Return the `batch` display: a histogram of one draw of a vector `parameter`, under the curve of its prior."""
    if bins is None and not parameter.integer:
        bins = 14
    counts = count_in_bins(parameter.values, compute_bin_edges(parameter, bins))
    histogram = _build_count_plot(parameter, counts, gap=0.1)
    prior_counts = _compute_expected_counts(counts, parameter.facet_count)

    def get_marks(panel: int) -> list[Mark]:
        first_mark, *other_marks = histogram.get_marks(panel)
        if not isinstance(first_mark, Bars):
            return [first_mark, *other_marks]
        facet = panel % parameter.facet_count
        prior_line = create_guide_line(counts.centers, prior_counts[facet], histogram.x, histogram.y)
        return [replace(first_mark, opacity=0.5), *other_marks, replace(prior_line, width=1.3, opacity=1.0)]

    return replace(histogram, get_marks=get_marks, notes=("The line is the prior.", *histogram.notes))


def _compute_expected_counts(counts: BinCounts, facet_count: int) -> np.ndarray:
    """Return the mean of `counts` over the non-empty panels, of shape (facet, bin)."""
    table = counts.within.reshape(-1, facet_count, counts.within.shape[1])
    has_values = ~np.isnan(counts.totals).reshape(-1, facet_count, 1)
    return table.sum(axis=0) / np.maximum(has_values.sum(axis=0), 1)


def compute_peak_limit(heights: np.ndarray) -> float:
    """Return the upper limit of the y axis for bars or curves with `heights` of shape (panel, bin)."""
    peaks = heights.max(axis=1)
    positive_peaks = peaks[peaks > 0]
    if not positive_peaks.size:
        return 1.0
    return float(min(positive_peaks.max(), MAX_PEAK_RATIO * np.median(positive_peaks)))


def _build_count_plot(variable: Variable, counts: BinCounts, gap: float) -> Plot:
    """Return a bar plot of the `counts` of `variable`. `gap` is the empty fraction of each bin's width."""
    max_height = compute_peak_limit(counts.within)
    has_clipped_bars = bool(counts.within.max() > max_height)
    x_margin = 0.07 if counts.has_off_scale_values else 0.03
    top_margin = 0.12 if has_clipped_bars else 0.04
    x_scale = AxisScale(
        variable.label,
        float(counts.edges[0]),
        float(counts.edges[-1]),
        variable.integer,
        variable.categories,
        margins=(x_margin, x_margin),
    )
    y_scale = AxisScale("count", 0.0, max_height, integer=True, margins=(0.0, top_margin))

    def get_marks(panel: int) -> list[Mark]:
        return create_count_marks(counts, panel if len(counts.within) > 1 else 0, x_scale, y_scale, gap)

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return {
            "edges": counts.edges,
            "count": counts.within[panel],
            "below": counts.below[panel],
            "above": counts.above[panel],
        }

    return Plot(
        x_scale,
        y_scale,
        get_marks,
        notes=(OFF_SCALE_NOTE,) if counts.has_off_scale_values or has_clipped_bars else (),
        get_numbers=get_numbers,
        y_is_count=True,
        curve=PanelCurves(counts.centers[None], counts.within.astype(float)),
        x_variable=variable,
    )


def create_count_marks(
    counts: BinCounts,
    panel: int,
    x_scale: AxisScale,
    y_scale: AxisScale,
    gap: float,
    min_bar_fraction: float = MIN_BAR_FRACTION,
) -> list[Mark]:
    """Return the bars of `counts` in one `panel`, with marks for the values and heights outside the scales.

    `gap` is the empty fraction of each bin's width. A non-empty bar spans at least `min_bar_fraction` of the y axis.
    """
    heights = counts.within[panel]
    has_values = heights > 0
    if not (has_values.any() or counts.below[panel] or counts.above[panel]):
        return create_empty_marks(x_scale, y_scale)
    inset = gap / 2 * counts.bin_width
    lefts = counts.edges[:-1] + inset
    rights = counts.edges[1:] - inset
    tops = np.clip(heights[has_values], min_bar_fraction * y_scale.upper, y_scale.upper)
    marks: list[Mark] = [Bars(lefts[has_values], rights[has_values], tops)]
    is_clipped = heights > y_scale.upper
    if is_clipped.any():
        arrow_ys = np.full(is_clipped.sum(), y_scale.interpolate(0.95))
        marks.append(Arrows((lefts + rights)[is_clipped] / 2, arrow_ys, "^"))
    return [*marks, *create_off_scale_marks(counts, panel, x_scale, y_scale)]


def create_off_scale_marks(
    counts: BinCounts, panel: int, x_scale: AxisScale, y_scale: AxisScale
) -> list[Mark]:
    """Return an arrow and a count at each end of the x axis beyond which `panel` has values."""
    arrow_ys = np.array([y_scale.interpolate(0.07)])
    text_y = y_scale.interpolate(0.15)
    marks: list[Mark] = []
    if below_count := counts.below[panel]:
        marks.append(Arrows(np.array([x_scale.interpolate(0.025)]), arrow_ys, "<"))
        marks.append(TextMark(x_scale.interpolate(0.005), text_y, f"{below_count:,}", "left"))
    if above_count := counts.above[panel]:
        marks.append(Arrows(np.array([x_scale.interpolate(0.975)]), arrow_ys, ">"))
        marks.append(TextMark(x_scale.interpolate(0.995), text_y, f"{above_count:,}", "right"))
    return marks
