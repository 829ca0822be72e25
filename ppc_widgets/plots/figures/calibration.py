"""Figures of simulate-and-refit studies: simulation-based calibration (SBC), recovery, power and u-values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ppc_widgets.plots.colors import MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR, TEXT_COLOR
from ppc_widgets.plots.figures.components import compute_grid_shape, create_panel_grid, draw_marked_histogram
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import truncate_text

_MAX_LINES = 40
_MAX_POINTS = 1500
_P_VALUE_BIN_COUNT = 20
# The size in inches of the two axes of one SBC panel, with their labels.
_SBC_PANEL_WIDTH = 2.2
_SBC_PANEL_HEIGHT = 3.9


@dataclass(frozen=True)
class SbcPanel:
    """The SBC results of one node or expression, with its worst calibrated elements first."""

    title: str
    ecdfs: np.ndarray  # (element, step): the ECDF of the ranks of the true values
    faulty: np.ndarray  # (element,): whether the ranks fail the test of uniformity
    truths: np.ndarray  # (run, element)
    estimates: np.ndarray  # (run, element): the posterior means


def plot_sbc(panels: Sequence[SbcPanel], band: tuple[np.ndarray, np.ndarray]) -> Figure:
    """Plot, for each of `panels`, its rank ECDFs over the confidence `band`, and its estimates against the truth."""
    row_count, column_count = compute_grid_shape(len(panels))
    width = 0.25 + _SBC_PANEL_WIDTH * column_count
    height = _SBC_PANEL_HEIGHT * row_count
    figure = create_figure(width, height)
    with use_plot_style():
        # The figure is redrawn whenever runs finish, so a constrained layout would be too slow.
        figure.set_layout_engine("none")
        for index, panel in enumerate(panels):
            row, column = divmod(index, column_count)
            left = (0.72 + _SBC_PANEL_WIDTH * column) / width
            bottom = _SBC_PANEL_HEIGHT * (row_count - 1 - row)
            rank_axes = figure.add_axes((left, (bottom + 2.3) / height, 1.6 / width, 1.2 / height))
            estimate_axes = figure.add_axes((left, (bottom + 0.45) / height, 1.6 / width, 1.3 / height))
            _draw_rank_ecdfs(rank_axes, panel, band)
            _draw_estimates(estimate_axes, panel)
            if column == 0:
                rank_axes.set_ylabel("ECDF, less uniform")
                estimate_axes.set_ylabel("posterior mean")
    return figure


def _draw_rank_ecdfs(axes: Axes, panel: SbcPanel, band: tuple[np.ndarray, np.ndarray]) -> None:
    """Draw the ECDFs of `panel` and the `band`, each minus the uniform CDF. The worst element is on top."""
    low, high = band
    grid = np.linspace(0, 1, len(low))
    axes.fill_between(grid, low - grid, high - grid, color=MUTED_COLOR, alpha=0.15, linewidth=0)
    line_count = min(len(panel.ecdfs), _MAX_LINES)
    linewidth = 0.7 if line_count > 3 else 1.3
    alpha = 0.5 if line_count > 3 else None
    for element in reversed(range(line_count)):
        color = OBSERVED_COLOR if panel.faulty[element] else REPLICATED_COLOR
        axes.plot(grid, panel.ecdfs[element] - grid, color=color, linewidth=linewidth, alpha=alpha)
    axes.set_title(panel.title, color=OBSERVED_COLOR if panel.faulty.any() else TEXT_COLOR, fontsize=9, y=1)
    axes.set(xlim=(0, 1), xticks=(0, 0.5, 1), xlabel="rank of the truth")
    axes.yaxis.set_major_locator(MaxNLocator(3))


def _draw_estimates(axes: Axes, panel: SbcPanel) -> None:
    """Draw the posterior means of `panel` against the true values, with the diagonal."""
    truths = panel.truths.T.ravel()[:_MAX_POINTS]
    estimates = panel.estimates.T.ravel()[:_MAX_POINTS]
    color = OBSERVED_COLOR if panel.faulty.any() else REPLICATED_COLOR
    axes.plot(truths, estimates, ".", color=color, markersize=3.5, alpha=0.55, markeredgewidth=0)
    limits = _compute_trimmed_limits(np.concatenate([truths, estimates]))
    axes.plot(limits, limits, color=MUTED_COLOR, linewidth=0.7)
    axes.set(xlim=limits, ylim=limits, xlabel="truth")
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.yaxis.set_major_locator(MaxNLocator(3))


def _compute_trimmed_limits(values: np.ndarray) -> tuple[float, float]:
    """Return axis limits around the central 96% of `values`, so that a heavy-tailed prior does not extend them."""
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.02, 0.98]) if len(values) else (0, 1)
    margin = (high - low) / 6 or max(abs(low), 1) / 6
    return float(low - margin), float(high + margin)


def plot_recovery(nodes: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Plot each posterior against its true value: a histogram for a scalar, and 90% intervals for an array.

    `nodes` maps a name to the true value, and to the draws of shape (draw, *shape).
    """
    with use_plot_style():
        figure = create_panel_grid(len(nodes), panel_width=2.2, panel_height=2.0)
        for axes, (name, (truth, draws)) in zip(figure.axes, nodes.items(), strict=True):
            axes.set_title(truncate_text(name, 26))
            axes.xaxis.set_major_locator(MaxNLocator(4))
            if truth.size == 1:
                draw_marked_histogram(axes, draws, truth.item(), quantile_range=(0.002, 0.998))
                axes.set_xlabel("the line is the truth")
            else:
                _draw_recovery_intervals(axes, truth.ravel(), draws.reshape(len(draws), -1))
    return figure


def _draw_recovery_intervals(axes: Axes, truths: np.ndarray, draws: np.ndarray) -> None:
    """Draw the median and 90% interval of each column of `draws` against its entry of `truths`."""
    truths = truths[:_MAX_POINTS]
    low, median, high = np.quantile(draws[:, :_MAX_POINTS], [0.05, 0.5, 0.95], axis=0)
    axes.vlines(truths, low, high, color=REPLICATED_COLOR, linewidth=0.9, alpha=0.6)
    axes.plot(truths, median, ".", color=REPLICATED_COLOR, markersize=4)
    axes.axline((truths[0], truths[0]), slope=1, color=OBSERVED_COLOR, linewidth=1.2)
    axes.set(xlabel="truth", ylabel="90% interval")


def plot_power(sizes: Sequence[int], power: np.ndarray, standard_errors: np.ndarray, label: str) -> Figure:
    """Plot `power`, with bars of two `standard_errors`, against the sample `sizes` on an axis titled `label`."""
    figure = create_figure(4.6, 2.6)
    with use_plot_style():
        axes = figure.add_subplot()
        axes.errorbar(
            sizes, power, 2 * standard_errors, fmt="o-", color=REPLICATED_COLOR, markersize=4, linewidth=1.2
        )
        axes.axhline(0.8, color=MUTED_COLOR, linewidth=0.7, linestyle="--")
        axes.set(xlabel=label, ylabel="power", ylim=(0, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def plot_p_values(p_values: np.ndarray, observed: float, label: str) -> Figure:
    """Plot a histogram of the `p_values` of the statistic `label` in refitted data sets, and the `observed` one."""
    counts, edges = np.histogram(p_values, _P_VALUE_BIN_COUNT, (0, 1))
    uniform_count = len(p_values) / _P_VALUE_BIN_COUNT
    figure = create_figure(4.8, 2.5)
    with use_plot_style():
        axes = figure.add_subplot()
        axes.bar(
            edges[:-1],
            counts,
            1 / _P_VALUE_BIN_COUNT,
            align="edge",
            color=REPLICATED_COLOR,
            edgecolor="white",
            linewidth=0.5,
        )
        axes.axhline(uniform_count, color=MUTED_COLOR, linewidth=0.9, linestyle="--")
        axes.annotate(
            "uniform", (1, uniform_count), (4, 0), textcoords="offset points", va="center", color=MUTED_COLOR
        )
        axes.axvline(observed, color=OBSERVED_COLOR, linewidth=2, clip_on=False, zorder=3)
        axes.text(
            observed,
            1.02,
            f"data: {observed:.3f}",
            transform=axes.get_xaxis_transform(),
            ha="left" if observed < 0.8 else "right",
            color=OBSERVED_COLOR,
            weight="bold",
        )
        axes.set(xlim=(0, 1), xlabel=f"p-value of {truncate_text(label, 40)}", ylabel="refitted data sets")
    return figure
