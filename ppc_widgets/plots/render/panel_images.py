"""Render panels and figures as PNG layers that suit any page theme.

The *frame* layer (axes and tick labels) is an alpha mask that the page fills with its own text color. The *marks*
layer lies over it on a transparent background. All panels of a plot share one frame.
"""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.text import Text

from ppc_widgets.plots.colors import BACKGROUND_COLOR, MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.marks import Plot
from ppc_widgets.plots.render.artists import compute_y_ticks, create_artist, set_scales
from ppc_widgets.plots.render.grid import compute_column_count, format_panel_title
from ppc_widgets.plots.render.png import encode_mask_png, encode_palette_png
from ppc_widgets.plots.render.style import CSS_DPI, PIXEL_RATIO, create_figure, use_plot_style
from ppc_widgets.plots.scales import AxisScale
from ppc_widgets.text import format_list

# Lengths are in CSS pixels.
WIDTH = 184
HEIGHT = 116
TOP_MARGIN = 16  # holds the panel's number
SIDE_MARGIN = 8
BOTTOM_MARGIN = 19
GRID_GAP = 6
DIGIT_WIDTH = 6.8  # in a tick label

PANEL_BACKGROUND_ALPHA = 16  # of 255, for the gray behind each panel of a grid
MAX_TICK_CHARACTERS = 26  # along the x axis of a panel that has no y axis
_MAX_CAPTION_NAMES = 12
_GRID_COLORS = (MUTED_COLOR, REPLICATED_COLOR, OBSERVED_COLOR)

# Titles are the same in every grid, and slower to draw than the panels.
_title_cache: dict[str, np.ndarray] = {}


class PanelRenderer:
    """Renders the panels of `plot` on one small figure, whose axes are drawn only once.

    Attributes
    ----------
    frame_png : bytes
        The frame layer that all panels share.
    """

    def __init__(self, plot: Plot) -> None:
        self._plot = plot
        self._figure = create_figure(WIDTH / CSS_DPI, HEIGHT / CSS_DPI)
        left_margin: float = SIDE_MARGIN
        if not plot.y_is_count:
            left_margin += DIGIT_WIDTH * max(map(len, compute_y_ticks(plot.y).labels), default=0) + 2
        axes_width = WIDTH - left_margin - SIDE_MARGIN
        self._max_characters = round(MAX_TICK_CHARACTERS * axes_width / (WIDTH - 2 * SIDE_MARGIN))
        rectangle = (
            left_margin / WIDTH,
            BOTTOM_MARGIN / HEIGHT,
            1 - (left_margin + SIDE_MARGIN) / WIDTH,
            1 - (BOTTOM_MARGIN + TOP_MARGIN) / HEIGHT,
        )
        with use_plot_style():
            self._figure.set_layout_engine("none")
            self._axes = self._figure.add_axes(rectangle)
            set_scales(self._axes, plot.x, None if plot.y_is_count else plot.y, self._max_characters)
            self._axes.set_ylim(plot.y.limits)
            self._renderer = _get_renderer(self._figure)
            self._frame_alpha = self._render_frame()
        self.frame_png = encode_mask_png(self._frame_alpha, MUTED_COLOR)

    @property
    def caption(self) -> str:
        """The axis titles, which do not fit in a panel, followed by the plot's notes."""
        plot = self._plot
        descriptions = {
            "Across": _describe_axis(plot.x, plot.x.compute_ticks(self._max_characters).title),
            "Up": _describe_axis(plot.y, compute_y_ticks(plot.y).title),
        }
        axis_notes = [f"{direction}: {text}." for direction, text in descriptions.items() if text]
        return " ".join([*axis_notes, *plot.notes])

    def render_panel(self, panel: int, is_data: bool = False) -> bytes:
        """Return the marks layer of `panel` as a PNG, in the data's color if `is_data`."""
        return encode_mask_png(self._render_marks(panel), OBSERVED_COLOR if is_data else REPLICATED_COLOR)

    def render_grid(self, panels: Sequence[int], data_panel: int | None = None) -> tuple[bytes, int]:
        """Return an opaque PNG of the numbered `panels`, and its width in CSS pixels. `data_panel` is labeled."""
        column_count = compute_column_count(len(panels))
        row_count = math.ceil(len(panels) / column_count)
        height, width = self._frame_alpha.shape
        row_stride = height + GRID_GAP * PIXEL_RATIO
        column_stride = width + GRID_GAP * PIXEL_RATIO
        alpha = np.zeros((row_count * row_stride, column_count * column_stride), dtype=np.uint8)
        color_indices = np.zeros_like(alpha)
        shared_frame_alpha = np.maximum(self._frame_alpha, PANEL_BACKGROUND_ALPHA)
        with use_plot_style():
            for index, panel in enumerate(panels):
                is_data = panel == data_panel
                marks_alpha = self._render_marks(panel)
                title_alpha = self._render_title(format_panel_title(index + 1, is_data))
                frame_alpha = shared_frame_alpha.copy()
                frame_alpha[: len(title_alpha)] = np.maximum(frame_alpha[: len(title_alpha)], title_alpha)
                top = index // column_count * row_stride
                left = index % column_count * column_stride
                cell = np.s_[top : top + height, left : left + width]
                alpha[cell] = np.maximum(frame_alpha, marks_alpha)
                color_index = _GRID_COLORS.index(OBSERVED_COLOR if is_data else REPLICATED_COLOR)
                color_indices[cell] = (marks_alpha > frame_alpha) * np.uint8(color_index)
        png = encode_palette_png(alpha, color_indices, _GRID_COLORS, BACKGROUND_COLOR)
        return png, column_count * (WIDTH + GRID_GAP)

    def _render_title(self, title: str) -> np.ndarray:
        """Return the alpha channel of a top margin that holds `title`."""
        if title not in _title_cache:
            text = Text(SIDE_MARGIN * PIXEL_RATIO, (HEIGHT - 12) * PIXEL_RATIO, title, fontsize=8)
            _title_cache[title] = self._render_alpha([text])[: TOP_MARGIN * PIXEL_RATIO].copy()
        return _title_cache[title]

    def _render_frame(self) -> np.ndarray:
        """Return the alpha channel of the axes and their tick labels."""
        axes = self._axes
        # A label that extends past the image is hidden, because a clipped one would lose a digit.
        for label in axes.get_xticklabels():
            extent = label.get_window_extent(self._renderer)
            label.set_visible(extent.x0 >= 0 and extent.x1 <= WIDTH * PIXEL_RATIO)
        artists: list[Artist] = [axes.spines["bottom"], axes.xaxis]
        if not self._plot.y_is_count:
            artists += [axes.spines["left"], axes.yaxis]
        for spine in axes.spines.values():
            spine.set_alpha(0.6)
        return self._render_alpha(artists)

    def _render_marks(self, panel: int) -> np.ndarray:
        """Return the alpha channel of the marks of `panel`."""
        with use_plot_style():
            artists = [create_artist(mark, REPLICATED_COLOR) for mark in self._plot.get_marks(panel)]
            for artist in artists:
                artist.set_transform(self._axes.transData)
            return self._render_alpha(artists)

    def _render_alpha(self, artists: Iterable[Artist]) -> np.ndarray:
        """Draw `artists` on a cleared canvas and return its alpha channel."""
        self._renderer.clear()
        for artist in artists:
            artist.set_figure(self._figure)
            artist.draw(self._renderer)
        return np.asarray(self._renderer.buffer_rgba())[:, :, 3].copy()


def _describe_axis(scale: AxisScale, title: str) -> str:
    """Return `title`, followed by the category names of `scale` unless they are a long run of indices."""
    names = scale.names or ()
    are_indices = names[:2] == ("0", "1") and len(names) > _MAX_CAPTION_NAMES
    if any(names) and not are_indices:
        return f"{title} ({format_list(names, _MAX_CAPTION_NAMES)})".strip()
    return title.strip()


@dataclass(frozen=True)
class FigureLayers:
    """A figure as PNG files."""

    frame: bytes
    marks: bytes
    composite: bytes  # both layers, on the background color
    width: int  # in CSS pixels


def render_layers(figure: Figure) -> FigureLayers:
    """Render `figure` as a frame layer and a marks layer. Its titles are removed, since the page has headings."""
    marks: list[Artist] = []
    backgrounds: list[Artist] = [figure.patch]
    for axes in figure.axes:
        axes.set_title("", loc="left")
        marks += [*axes.patches, *axes.collections, *axes.lines, *axes.images, *axes.artists, *axes.texts]
        backgrounds.append(axes.patch)
    with use_plot_style():
        renderer = _get_renderer(figure)
        renderer.clear()
        figure.draw(renderer)
        composite_png = _encode_rgba_png(renderer)

        _redraw_without(figure, renderer, [*marks, *backgrounds])
        frame_png = encode_mask_png(np.asarray(renderer.buffer_rgba())[:, :, 3], MUTED_COLOR)

        renderer.clear()
        for artist in sorted(marks, key=lambda artist: artist.get_zorder()):
            artist.draw(renderer)
        marks_png = _encode_rgba_png(renderer)
    return FigureLayers(frame_png, marks_png, composite_png, round(figure.get_figwidth() * CSS_DPI))


def _redraw_without(figure: Figure, renderer: RendererAgg, hidden_artists: Sequence[Artist]) -> None:
    """Draw `figure` on the cleared `renderer` without `hidden_artists`, in the layout of its previous drawing."""
    layout_engine = figure.get_layout_engine()
    try:
        figure.set_layout_engine("none")
        for artist in hidden_artists:
            artist.set_visible(False)
        renderer.clear()
        figure.draw(renderer)
    finally:
        figure.set_layout_engine(layout_engine)
        for artist in hidden_artists:
            artist.set_visible(True)


def _encode_rgba_png(renderer: RendererAgg) -> bytes:
    buffer = io.BytesIO()
    imsave(buffer, np.asarray(renderer.buffer_rgba()), format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _get_renderer(figure: Figure) -> RendererAgg:
    return cast(FigureCanvasAgg, figure.canvas).get_renderer()
