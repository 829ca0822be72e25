"""Draw all panels of a lineup as one matplotlib figure, for a paper or a slide."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from ppc_widgets.plots.colors import MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.marks import Plot
from ppc_widgets.plots.render.artists import add_marks, compute_y_ticks, set_scales
from ppc_widgets.plots.render.style import create_figure, use_plot_style

# Lengths are in inches. A panel's size includes its part of the gaps.
PANEL_WIDTH = 1.75
PANEL_HEIGHT = 1.2
MARGINS = (0.4, 0.15, 0.55, 0.3)  # left, right, bottom and top
MAX_TICK_CHARACTERS = 22


def compute_column_count(panel_count: int) -> int:
    """Return the number of columns in a grid of `panel_count` panels: five for twenty, and at most ten."""
    return panel_count if panel_count <= 3 else min(10, math.ceil(math.sqrt(panel_count)))


def format_panel_title(number: int, is_data: bool) -> str:
    """Return the title of the panel with this `number`, which identifies the data if `is_data`."""
    return f"{number}  data" if is_data else str(number)


def plot_panel_grid(plot: Plot, panels: Sequence[int], data_panel: int | None = None) -> Figure:
    """Draw the `panels` of `plot`, numbered from 1. The one equal to `data_panel` is labeled as the data."""
    column_count = compute_column_count(len(panels))
    row_count = math.ceil(len(panels) / column_count)
    y_ticks = compute_y_ticks(plot.y)
    left, right, bottom, top = MARGINS
    left += 0.075 * max(map(len, y_ticks.labels), default=0)
    if plot.notes:
        bottom += 0.2
    width = column_count * PANEL_WIDTH + left + right
    height = row_count * PANEL_HEIGHT + bottom + top
    figure = create_figure(width, height)
    with use_plot_style():
        # Solving a constrained layout for a hundred axes would take seconds.
        figure.set_layout_engine("none")
        cells = figure.add_gridspec(
            row_count,
            column_count,
            left=left / width,
            right=1 - right / width,
            bottom=bottom / height,
            top=1 - top / height,
            wspace=0.14,
            hspace=0.34,
        )
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(cells[index])
            set_scales(axes, plot.x, plot.y, MAX_TICK_CHARACTERS)
            axes.tick_params(
                labelleft=index % column_count == 0, labelbottom=index + column_count >= len(panels)
            )
            is_data = panel == data_panel
            axes.set_title(
                format_panel_title(index + 1, is_data),
                color=OBSERVED_COLOR if is_data else MUTED_COLOR,
                fontweight="bold" if is_data else "normal",
                fontsize=8,
                pad=3,
                y=1,
            )
            add_marks(axes, plot.get_marks(panel), OBSERVED_COLOR if is_data else REPLICATED_COLOR)
        grid_center = (left + (width - left - right) / 2) / width
        x_title = plot.x.compute_ticks(MAX_TICK_CHARACTERS).title
        figure.supxlabel(x_title, x=grid_center, y=(bottom - 0.45) / height, fontsize=9)
        figure.supylabel(y_ticks.title, x=0.08 / width, fontsize=9)
        if plot.notes:
            figure.text(left / width, 0.08 / height, " ".join(plot.notes), color=MUTED_COLOR, fontsize=7.5)
    return figure
