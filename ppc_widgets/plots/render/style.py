"""The package's matplotlib style, and figures that use it regardless of the user's `rcParams`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, override

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import EngFormatter, LogFormatter, LogitFormatter, ScalarFormatter

from ppc_widgets.plots import colors
from ppc_widgets.plots.render.thread_settings import get_global_setting, override_settings
from ppc_widgets.runtime.thread_warnings import ignore_warnings

CSS_DPI = 96
PIXEL_RATIO = 2  # image pixels per CSS pixel

_STYLE_SETTINGS = {
    "font.size": 9.0,
    "text.color": colors.TEXT_COLOR,
    "text.parse_math": False,  # a dollar sign in a label does not start mathtext
    "axes.edgecolor": colors.MUTED_COLOR,
    "axes.labelcolor": colors.TEXT_COLOR,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.0,
    "figure.facecolor": colors.BACKGROUND_COLOR,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    **{f"{tick}.color": colors.MUTED_COLOR for tick in ("xtick", "ytick")},
    **{f"{tick}.labelsize": 8.0 for tick in ("xtick", "ytick")},
    **{f"{tick}.major.size": 2.5 for tick in ("xtick", "ytick")},
    **{f"{tick}.major.width": 0.6 for tick in ("xtick", "ytick")},
    **{f"{tick}.major.pad": 2.0 for tick in ("xtick", "ytick")},
}
_NON_STYLE_PREFIXES = (
    "backend",
    "interactive",
    "keymap",
    "toolbar",
    "webagg",
    "animation",
    "timezone",
    "date",
)
_FONTS_FOR_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")
_GENERIC_FAMILIES = ("serif", "sans-serif", "cursive", "fantasy", "monospace")
_NUMBER_FORMATTERS = (ScalarFormatter, LogFormatter, LogitFormatter, EngFormatter)


@cache
def _get_style_settings() -> dict[Any, Any]:
    """Return matplotlib's default settings, overridden by the validated `_STYLE_SETTINGS`."""
    defaults = {
        key: value
        for key, value in dict.items(mpl.rcParamsDefault)
        if not key.startswith(_NON_STYLE_PREFIXES)
    }
    return {**defaults, **dict(dict.items(mpl.RcParams(_STYLE_SETTINGS)))}


@cache
def _list_installed_fonts(font_count: int) -> frozenset[str]:
    """Return lower-case font names. `font_count` invalidates the cache when the user adds a font."""
    return frozenset(font.name.lower() for font in fontManager.ttflist)


def _list_font_families() -> list[str]:
    """Return the primary font, then the fallbacks for glyphs that it lacks, starting with the user's fonts."""
    installed = _list_installed_fonts(len(fontManager.ttflist))
    families = ["DejaVu Sans"]
    for family in (*get_global_setting("font.family"), *_FONTS_FOR_OTHER_SCRIPTS):
        generic = "sans-serif" if family in ("sans", "sans serif") else family
        candidates = get_global_setting(f"font.{generic}") if generic in _GENERIC_FAMILIES else [family]
        families += [name for name in candidates if name.lower() in installed][:1]
    return list(dict.fromkeys(families))


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply the style to artists that this thread creates or draws. Other threads keep the user's settings."""
    with (
        override_settings({**_get_style_settings(), "font.family": _list_font_families()}),
        ignore_warnings("Glyph .* missing from|Matplotlib currently does not support"),
    ):
        yield


def _configure_tick_labels(axis: Axis) -> None:
    """Typeset the labels of `axis` that matplotlib formats as mathtext, such as 10². Other labels stay literal text."""
    for formatter, ticks in (
        (axis.get_major_formatter(), axis.get_major_ticks()),
        (axis.get_minor_formatter(), axis.get_minor_ticks()),
    ):
        if isinstance(formatter, _NUMBER_FORMATTERS):
            axis.get_offset_text().set_parse_math(True)
            for tick in ticks:
                tick.label1.set_parse_math(True)
                tick.label2.set_parse_math(True)


class StyledFigure(Figure):
    """A figure that applies the style while it is drawn, which is when ticks are created. It needs no pyplot."""

    @override
    def draw(self, renderer: RendererBase) -> None:
        with use_plot_style():
            for axes in self.axes:
                if axes.axison:
                    _configure_tick_labels(axes.xaxis)
                    _configure_tick_labels(axes.yaxis)
            # Ticks with fixed labels now exist. Those that the layout adds are numbers.
            with override_settings({"text.parse_math": True}):
                super().draw(renderer)

    @override
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with use_plot_style():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render_png(self), {"width": round(self.get_figwidth() * CSS_DPI)}


def create_figure(width: float, height: float) -> Figure:
    """Return an empty figure of `width` by `height` inches. Add its axes inside `use_plot_style()`."""
    with use_plot_style():
        figure = StyledFigure(figsize=(width, height), dpi=CSS_DPI * PIXEL_RATIO, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def render_png(figure: Figure) -> bytes:
    """Return `figure` as a PNG file with `PIXEL_RATIO` image pixels per CSS pixel."""
    buffer = io.BytesIO()
    with use_plot_style():
        figure.savefig(buffer, format="png", dpi=CSS_DPI * PIXEL_RATIO, metadata={"Software": None})
    return buffer.getvalue()
