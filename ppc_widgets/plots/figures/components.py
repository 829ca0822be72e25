"""Subplot grids and histograms that several figures use. Call these inside `use_plot_style()`."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppc_widgets.plots.colors import OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.render.style import create_figure

MAX_COLUMNS = 4


def compute_grid_shape(panel_count: int) -> tuple[int, int]:
    """Return the numbers of rows and columns of a grid of `panel_count` panels."""
    column_count = min(panel_count, MAX_COLUMNS)
    return math.ceil(panel_count / column_count), column_count


def create_panel_grid(panel_count: int, panel_width: float, panel_height: float) -> Figure:
    """Return a figure with `panel_count` axes in row-major order. The panel sizes are in inches."""
    row_count, column_count = compute_grid_shape(panel_count)
    figure = create_figure(0.3 + panel_width * column_count, panel_height * row_count)
    for index in range(panel_count):
        figure.add_subplot(row_count, column_count, index + 1)
    return figure


def draw_marked_histogram(
    axes: Axes, draws: np.ndarray, marked_value: float, quantile_range: tuple[float, float]
) -> None:
    """Draw a histogram of `draws` between the quantiles `quantile_range`, with a line at `marked_value`."""
    counts, edges = np.histogram(draws, 25, tuple(np.quantile(draws, quantile_range)))
    axes.stairs(counts, edges, fill=True, color=REPLICATED_COLOR)
    axes.axvline(marked_value, color=OBSERVED_COLOR, linewidth=2)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
