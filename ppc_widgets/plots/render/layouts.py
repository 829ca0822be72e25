"""Draw a plot in one of the forms other than the lineup grid. All but "panel" identify the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from ppc_widgets.plots.colors import MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.marks import Band, Lines, Mark, Plot, Points
from ppc_widgets.plots.panel_arrays import (
    INTERVAL_QUANTILES,
    compute_panel_medians,
    compute_panel_quantiles,
    sort_by_x,
)
from ppc_widgets.plots.render.artists import add_marks, compute_y_ticks, set_scales
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import AxisScale, build_symmetric_scale
from ppc_widgets.plots.xy_marks import create_line_marks, create_point_marks

FIGURE_SIZE = (6.0, 3.4)  # in inches
SIDE_BY_SIDE_FIGURE_SIZE = (7.0, 2.8)
MAX_TICK_CHARACTERS = 64  # along the width of the figure


def plot_single_panel(plot: Plot, panel: int, is_data: bool) -> Figure:
    """Draw the form "panel": the panel of `plot` with index `panel`, enlarged, in the data's color if `is_data`."""
    figure = create_figure(*FIGURE_SIZE)
    with use_plot_style():
        marks = map(_enlarge_points, plot.get_marks(panel))
        add_marks(figure.add_subplot(), marks, OBSERVED_COLOR if is_data else REPLICATED_COLOR)
        _label_axes(figure, plot.x, plot.y, " ".join(plot.notes))
    return figure


def _enlarge_points(mark: Mark) -> Mark:
    return replace(mark, size=1.8 * mark.size) if isinstance(mark, Points) else mark


def plot_form(plot: Plot, form: str, data_index: int, replication_indices: Sequence[int]) -> Figure:
    """Draw the data together with replications.

    Parameters
    ----------
    plot : Plot
        The plot of all panels.
    form : {"beside", "overlay", "bands", "difference"}
        The last three require `plot.curve`.
    data_index : int
        The index of the data panel.
    replication_indices : sequence of int
        "beside" draws the first of these panels, and "overlay" all of them. Bands use every replication in `plot`.
    """
    if form == "beside":
        return _plot_side_by_side(plot, data_index, replication_indices[0])
    return _plot_superimposed(plot, form, data_index, list(replication_indices))


def _plot_side_by_side(plot: Plot, data_index: int, replication_index: int) -> Figure:
    panels = [(data_index, "data", OBSERVED_COLOR), (replication_index, "a replication", REPLICATED_COLOR)]
    figure = create_figure(*SIDE_BY_SIDE_FIGURE_SIZE)
    with use_plot_style():
        for axes, (panel, title, color) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
            add_marks(axes, plot.get_marks(panel), color)
            axes.text(0, 1.03, title, transform=axes.transAxes, color=color, fontweight="bold")
        _label_axes(figure, plot.x, plot.y, " ".join(plot.notes))
    return figure


def _plot_superimposed(plot: Plot, form: str, data_index: int, replication_indices: list[int]) -> Figure:
    """Draw the data's curve over the replications' curves, or over their quantile bands."""
    curves = plot.curve
    assert curves is not None, f"The form {form} requires a plot with curves."
    xs, ys = sort_by_x(np.broadcast_to(curves.x, curves.y.shape), curves.y)
    is_replication = np.arange(len(ys)) != data_index
    y_scale = curves.y_scale or plot.y
    if form == "difference":
        with np.errstate(invalid="ignore"):
            ys = ys - compute_panel_medians(ys[is_replication], facet_count=1)
        y_scale = build_symmetric_scale(f"{y_scale.label}, less the replications' median", ys)

    if form == "overlay":
        background = create_line_marks(
            xs[replication_indices], ys[replication_indices], plot.x, y_scale, width=0.7, opacity=0.4
        )
        caption = f"The data, over {len(replication_indices)} replications."
    else:
        background = _create_quantile_bands(xs[is_replication], ys[is_replication], plot.x, y_scale)
        caption = f"The data, over the central 50% and 90% of {is_replication.sum()} replications."

    data_xs = xs[data_index]
    data_ys = ys[data_index]
    if curves.is_line:
        foreground = create_line_marks(data_xs[None], data_ys[None], plot.x, y_scale, width=2.0, opacity=1.0)
    else:
        foreground = create_point_marks(data_xs, data_ys, plot.x, y_scale, size=1.5)

    figure = create_figure(*FIGURE_SIZE)
    with use_plot_style():
        axes = figure.add_subplot()
        add_marks(axes, background, REPLICATED_COLOR)
        add_marks(axes, foreground, OBSERVED_COLOR, zorder=3)
        _label_axes(figure, plot.x, y_scale, caption)
    return figure


def _create_quantile_bands(
    xs: np.ndarray, ys: np.ndarray, x_scale: AxisScale, y_scale: AxisScale
) -> list[Mark]:
    """Return the pointwise median and central 50% and 90% of the curves `xs` and `ys`, of shape (panel, vertex)."""
    band_xs = x_scale.clip(compute_panel_medians(xs, facet_count=1)[0])
    quantiles = compute_panel_quantiles(ys, 1, INTERVAL_QUANTILES)[:, 0]
    low, first_quartile, median, third_quartile, high = y_scale.clip(quantiles)
    is_defined = ~np.isnan(band_xs + median)
    return [
        Band(band_xs[is_defined], low[is_defined], high[is_defined], opacity=0.2),
        Band(band_xs[is_defined], first_quartile[is_defined], third_quartile[is_defined], opacity=0.3),
        Lines(band_xs[None], median[None], width=0.8),
    ]


def _label_axes(figure: Figure, x_scale: AxisScale, y_scale: AxisScale, caption: str) -> None:
    """Set the scales and titles of the row of axes in `figure`, and write `caption` below them."""
    max_characters = MAX_TICK_CHARACTERS // len(figure.axes)
    for axes in figure.axes:
        set_scales(axes, x_scale, y_scale, max_characters)
        axes.set_xlabel(x_scale.compute_ticks(max_characters).title)
    figure.axes[0].set_ylabel(compute_y_ticks(y_scale).title)
    if caption:
        figure.supxlabel(caption, x=0.01, ha="left", color=MUTED_COLOR, fontsize=7.5)
