"""Convert marks to matplotlib artists, and scales to axis limits and ticks. Call these inside `use_plot_style()`."""

import math
from collections.abc import Iterable
from typing import override

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text

from ppc_widgets.plots.marks import Arrows, Band, Bars, Cells, Lines, Mark, Points, TextMark
from ppc_widgets.plots.scales import AxisScale, Ticks, truncate_text

Y_TICK_COUNT = 4


def create_artist(mark: Mark, color: str) -> Artist:
    """Return a single artist that draws `mark` in `color`. An artist for each bar would cost more than drawing."""
    match mark:
        case Bars(left, right, top, bottom, opacity):
            if bottom is None:
                bottom = np.zeros(len(top))
            corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]])
            path = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
            return PathPatch(path, facecolor=color, linewidth=0, snap=False, alpha=opacity)
        case Band(x, low, high, opacity):
            outline = np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])
            return PathPatch(Path(outline), facecolor=color, linewidth=0, alpha=opacity)
        case Cells():
            return _CellImage(mark, color)
        case Points(x, y, size, opacity):
            return Line2D(
                x, y, color=color, linestyle="", marker="o", markersize=size, markeredgewidth=0, alpha=opacity
            )
        case Lines(x, y, width, opacity):
            segments = list(np.stack([x, y], axis=2))
            return LineCollection(segments, colors=color, linewidths=width, alpha=opacity, joinstyle="round")
        case Arrows(x, y, direction):
            return Line2D(x, y, color=color, linestyle="", marker=direction, markersize=5, markeredgewidth=0)
        case TextMark(x, y, text, align):
            return Text(x, y, text, color=color, fontsize=7.5, horizontalalignment=align)


class _CellImage(Artist):
    """An image that is positioned by its own transform, like the other artists, and so needs no axes."""

    def __init__(self, cells: Cells, color: str) -> None:
        super().__init__()
        self._cells = cells
        self._color = color

    @override
    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        corners = np.column_stack([self._cells.x, self._cells.y])
        (left, bottom), (right, top) = self.get_transform().transform(corners)
        magnification = renderer.get_image_magnification()
        row_count, column_count = self._cells.intensity.shape
        rows = _map_pixels_to_cells(magnification * (top - bottom), row_count)
        columns = _map_pixels_to_cells(magnification * (right - left), column_count)
        pixels = np.empty((len(rows), len(columns), 4), np.uint8)
        pixels[..., :3] = np.multiply(to_rgb(self._color), 255)
        pixels[..., 3] = (255 * self._cells.intensity).astype(np.uint8)[rows][:, columns]
        graphics_context = renderer.new_gc()
        renderer.draw_image(graphics_context, round(left), round(bottom), pixels)
        graphics_context.restore()


def _map_pixels_to_cells(length: float, cell_count: int) -> np.ndarray:
    """Return the index of the cell under the center of each pixel, along an axis that is `length` pixels long."""
    pixel_count = max(1, round(length))
    return (np.arange(0.5, pixel_count) * cell_count // pixel_count).astype(int)


def add_marks(axes: Axes, marks: Iterable[Mark], color: str, zorder: float = 2) -> None:
    """Draw `marks` on `axes` in `color`."""
    for mark in marks:
        artist = create_artist(mark, color)
        artist.set(zorder=zorder, in_layout=False)
        axes.add_artist(artist)
        artist.set_clip_on(False)  # marks are within the scales, and a point on the boundary must not be cut


def set_scales(axes: Axes, x_scale: AxisScale, y_scale: AxisScale | None, max_characters: int) -> None:
    """Set the limits and ticks of `axes`. The x tick labels take at most `max_characters` together."""
    x_ticks = x_scale.compute_ticks(max_characters)
    axes.set_xlim(x_scale.limits)
    axes.set_xticks(x_ticks.positions, x_ticks.labels)
    if y_scale is not None:
        y_ticks = compute_y_ticks(y_scale)
        axes.set_ylim(y_scale.limits)
        axes.set_yticks(y_ticks.positions, y_ticks.labels)


def compute_y_ticks(scale: AxisScale) -> Ticks:
    """Return the ticks of a vertical `scale`, which limits the number of labels more than their length."""
    if scale.names is None:
        return scale.compute_ticks(max_characters=7 * Y_TICK_COUNT)
    stride = max(1, math.ceil(len(scale.names) / (2 * Y_TICK_COUNT)))
    positions = range(0, len(scale.names), stride)
    labels = tuple(truncate_text(scale.names[position], 9) for position in positions)
    return Ticks(tuple(map(float, positions)), labels, scale.label)
