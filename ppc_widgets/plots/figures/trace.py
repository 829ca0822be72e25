"""Trace plots and pair plots of posterior draws."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ppc_widgets.plots.colors import OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.render.style import create_figure, use_plot_style

_MAX_POINTS = 2000
_MAX_STEPS = 500
_BIN_COUNT = 25


def plot_trace(chains: Mapping[str, np.ndarray]) -> Figure:
    """Plot the trace and marginal histogram of each entry of `chains`, whose values have shape (walker, step).

    The two halves of the ensemble have different colors.
    """
    figure = create_figure(7.5, 0.5 + 1.05 * len(chains))
    with use_plot_style():
        grid = figure.subplots(len(chains), 2, squeeze=False, width_ratios=(5, 1), sharey="row", sharex=False)
        for (trace_axes, marginal_axes), (label, values) in zip(grid, chains.items(), strict=True):
            walker_count, step_count = values.shape
            steps = np.arange(0, step_count, math.ceil(step_count / _MAX_STEPS))
            edges = _compute_edges(values)
            alpha = min(0.8, 7 / walker_count)
            for half, color in zip(
                np.array_split(values, 2), (REPLICATED_COLOR, OBSERVED_COLOR), strict=True
            ):
                trace_axes.plot(steps, half[:, steps].T, color=color, linewidth=0.5, alpha=alpha)
                marginal_axes.stairs(
                    np.histogram(half, edges)[0], edges, orientation="horizontal", color=color
                )
            trace_axes.set_ylabel(label)
            trace_axes.margins(x=0)
            marginal_axes.set_axis_off()
        grid[-1, 0].set_xlabel("step")
    return figure


def plot_pairs(draws: Mapping[str, np.ndarray]) -> Figure:
    """Plot a histogram of each vector in `draws` on the diagonal, and a scatterplot of each pair below it."""
    labels = list(draws)
    size = len(labels)
    figure = create_figure(0.8 + 1.5 * size, 0.6 + 1.4 * size)
    with use_plot_style():
        grid = figure.subplots(size, size, squeeze=False, sharex="col")
        for (row, column), axes in np.ndenumerate(grid):
            xs = draws[labels[column]]
            ys = draws[labels[row]]
            if column > row:
                axes.remove()
            elif column == row:
                axes.stairs(*np.histogram(xs, _compute_edges(xs)), fill=True, color=REPLICATED_COLOR)
                axes.set_yticks([])
                axes.spines["left"].set_visible(False)
            else:
                stride = math.ceil(len(xs) / _MAX_POINTS)
                axes.plot(
                    xs[::stride],
                    ys[::stride],
                    ".",
                    color=REPLICATED_COLOR,
                    markersize=2.5,
                    alpha=0.4,
                    markeredgewidth=0,
                )
                axes.tick_params(labelleft=column == 0)
                axes.set_ylabel(labels[row] if column == 0 else "")
            if row == size - 1:
                axes.set_xlabel(labels[column])
    return figure


def _compute_edges(values: np.ndarray) -> np.ndarray:
    return np.linspace(np.nanmin(values), np.nanmax(values), _BIN_COUNT + 1)
