"""Figures of an expected outcome as a function of one predictor."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppc_widgets.plots.colors import REPLICATED_COLOR
from ppc_widgets.plots.figures.components import MAX_COLUMNS, create_panel_grid
from ppc_widgets.plots.panel_arrays import INTERVAL_QUANTILES
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import truncate_text


def plot_conditional_effect(x: np.ndarray, draws: np.ndarray, x_label: str, y_label: str) -> Figure:
    """Plot the median and the central 50% and 90% of `draws`, of shape (draw, step), against `x`."""
    figure = create_figure(4.8, 2.8)
    with use_plot_style():
        axes = figure.add_subplot()
        _draw_quantile_bands(axes, x, draws)
        axes.set(xlabel=truncate_text(x_label, 50), ylabel=truncate_text(y_label, 36))
    return figure


def plot_category_curves(x: np.ndarray, draws: np.ndarray, x_label: str, titles: Sequence[str]) -> Figure:
    """Plot the probability of each category of a nominal outcome in its own panel.

    Parameters
    ----------
    x : numpy.ndarray
        The values of the predictor.
    draws : numpy.ndarray
        Probabilities of shape (draw, step, category).
    x_label : str
        The name of the predictor.
    titles : sequence of str
        The title of each category's panel.
    """
    with use_plot_style():
        figure = create_panel_grid(len(titles), panel_width=2.15, panel_height=2.2)
        for index, (axes, title) in enumerate(zip(figure.axes, titles, strict=True)):
            _draw_quantile_bands(axes, x, draws[..., index])
            axes.set(title=truncate_text(title, 26), xlabel=truncate_text(x_label, 26), ylim=(0, 1))
            if index % MAX_COLUMNS == 0:
                axes.set_ylabel("probability")
    return figure


def _draw_quantile_bands(axes: Axes, x: np.ndarray, draws: np.ndarray) -> None:
    low, first_quartile, median, third_quartile, high = np.quantile(draws, INTERVAL_QUANTILES, axis=0)
    axes.fill_between(x, low, high, color=REPLICATED_COLOR, alpha=0.18, linewidth=0)
    axes.fill_between(x, first_quartile, third_quartile, color=REPLICATED_COLOR, alpha=0.3, linewidth=0)
    axes.plot(x, median, color=REPLICATED_COLOR, linewidth=1.5)
    axes.margins(x=0)
