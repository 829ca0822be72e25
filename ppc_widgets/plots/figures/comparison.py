"""Figures of cross-validation, and of posterior quantities compared between models."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppc_widgets.plots.colors import MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.figures.components import create_panel_grid, draw_marked_histogram
from ppc_widgets.plots.panel_arrays import INTERVAL_QUANTILES
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import truncate_text
from ppc_widgets.stats.ecdf_bands import compute_uniform_band

_PIT_STEPS = 50
_MAX_POINTS = 5000
_UNTHINNED_POINT_COUNT = 200  # the worst predicted units are always drawn


def plot_loo(
    pointwise: np.ndarray, refitted: np.ndarray, pit: np.ndarray, unit_name: str, positions: np.ndarray
) -> Figure:
    """Plot the log predictive density of each held-out unit, and the calibration of the LOO-PIT values.

    Parameters
    ----------
    pointwise : numpy.ndarray
        The log predictive density of each unit.
    refitted : numpy.ndarray
        The mask of the units that were refitted exactly.
    pit : numpy.ndarray
        The LOO-PIT values. If it is empty, their panel is omitted.
    unit_name : str
        The label of the x axis, such as "row".
    positions : numpy.ndarray
        The x coordinate of each unit.
    """
    has_pit = len(pit) > 0
    order = np.argsort(pointwise)
    stride = 1 + len(order) // _MAX_POINTS
    indices = np.append(order[:_UNTHINNED_POINT_COUNT], order[_UNTHINNED_POINT_COUNT::stride])
    figure = create_figure(7.2 if has_pit else 4.0, 2.5)
    with use_plot_style():
        axes = figure.add_subplot(1, 2 if has_pit else 1, 1)
        axes.plot(
            positions[indices],
            pointwise[indices],
            ".",
            color=REPLICATED_COLOR,
            markersize=4,
            alpha=0.7,
            markeredgewidth=0,
        )
        if refitted.any():
            axes.plot(
                positions[refitted],
                pointwise[refitted],
                ".",
                color=OBSERVED_COLOR,
                markersize=6,
                label="refitted",
            )
            axes.legend(handletextpad=0, fontsize=8, loc="lower right")
        axes.set(xlabel=unit_name, ylabel="log predictive density")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if has_pit:
            _draw_pit_ecdf(figure.add_subplot(1, 2, 2), pit)
    return figure


def _draw_pit_ecdf(axes: Axes, pit: np.ndarray) -> None:
    """Draw the ECDF of `pit` minus the uniform CDF, with a simultaneous 95% band."""
    grid = np.linspace(0, 1, _PIT_STEPS + 1)
    low, high = compute_uniform_band(len(pit), _PIT_STEPS)
    ecdf = np.append(0, np.searchsorted(np.sort(np.minimum(pit, 1)), grid[1:], "right")) / len(pit)
    axes.fill_between(grid, low - grid, high - grid, color=REPLICATED_COLOR, alpha=0.2, linewidth=0)
    axes.plot(grid, ecdf - grid, color=OBSERVED_COLOR, linewidth=1.5)
    axes.set(xlim=(0, 1), xlabel="LOO-PIT, with a 95% band", ylabel="ECDF, less uniform")


def plot_intervals(draws: Mapping[str, np.ndarray], label: str) -> Figure:
    """Plot the median and the central 50% and 90% of each entry of `draws`, on an x axis titled `label`."""
    figure = _create_row_figure(len(draws))
    with use_plot_style():
        axes = figure.add_subplot()
        _draw_intervals(axes, draws, REPLICATED_COLOR)
        axes.set_xlabel(truncate_text(label, 60))
    return figure


def plot_elpd_differences(
    names: Sequence[str], differences: np.ndarray, standard_errors: np.ndarray
) -> Figure:
    """Plot the elpd `differences` of the models `names` from the best, with bars of two `standard_errors`."""
    figure = _create_row_figure(len(names))
    with use_plot_style():
        axes = figure.add_subplot()
        axes.axvline(0, color=MUTED_COLOR, linewidth=0.7)
        positions = _set_row_labels(axes, names)
        axes.errorbar(
            differences, positions, xerr=2 * standard_errors, fmt="o", color=REPLICATED_COLOR, markersize=4.5
        )
        axes.set_xlabel("elpd less the best, ± 2 se")
    return figure


def plot_edge_comparison(
    shared_draws: Mapping[str, tuple[np.ndarray, np.ndarray]], nesting: tuple[str, np.ndarray, float] | None
) -> Figure:
    """Plot how the posterior changes between two adjacent models.

    Parameters
    ----------
    shared_draws : mapping
        For each parameter of both models, by label, its draws in the first and in the second.
    nesting : tuple, optional
        The label and draws of the parameter that the larger model adds, and the value that gives the smaller model.
    """
    panel_count = len(shared_draws) if nesting is None else len(shared_draws) + 1
    with use_plot_style():
        figure = create_panel_grid(panel_count, panel_width=2.15, panel_height=1.45)
        remaining_axes = list(figure.axes)
        if nesting is not None:
            label, draws, nested_value = nesting
            axes = remaining_axes.pop(0)
            draw_marked_histogram(axes, draws, nested_value, quantile_range=(0, 0.995))
            axes.set_title(truncate_text(label, 26))
            axes.xaxis.set_major_locator(MaxNLocator(4))
        for axes, (label, (before, after)) in zip(remaining_axes, shared_draws.items(), strict=True):
            _draw_intervals(axes, {"before": before, "after": after}, [MUTED_COLOR, REPLICATED_COLOR])
            axes.set_title(truncate_text(label, 22))
    return figure


def _create_row_figure(row_count: int) -> Figure:
    return create_figure(5.4, 0.7 + 0.27 * row_count)


def _set_row_labels(axes: Axes, labels: Sequence[str]) -> np.ndarray:
    """Label one row of `axes` with each of `labels`, from the top down, and return their y coordinates."""
    positions = -np.arange(len(labels))
    axes.set_yticks(positions, [truncate_text(label, 34) for label in labels], fontsize=9)
    axes.set_ylim(0.4 - len(labels), 0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return positions


def _draw_intervals(axes: Axes, draws: Mapping[str, np.ndarray], colors: Sequence[str] | str) -> None:
    """Draw one row of nested intervals for each entry of `draws`. `colors` is one color, or one for each row."""
    quantiles = [np.nanquantile(values, INTERVAL_QUANTILES) for values in draws.values()]
    low, first_quartile, median, third_quartile, high = np.transpose(quantiles)
    positions = _set_row_labels(axes, list(draws))
    axes.hlines(positions, low, high, color=colors, linewidth=1.1)
    axes.hlines(positions, first_quartile, third_quartile, color=colors, linewidth=3.5)
    axes.scatter(median, positions, 22, "white", edgecolors=colors, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(4))
