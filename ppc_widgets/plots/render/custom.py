"""Build a `Plot` from the user's own function `f(ax, ...)`.

The function draws each panel on separate axes. These then get common limits and are rasterized to one color.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, cast, override

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg

from ppc_widgets.errors import ModelError, report_user_errors
from ppc_widgets.plots.marks import Cells, Mark, Plot, create_empty_marks
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import AxisScale, Ticks, widen_constant_range
from ppc_widgets.plots.spec import Variable
from ppc_widgets.runtime.thread_warnings import ignore_warnings

type _Limits = tuple[float, float]

FIGURE_SIZE = (2.0, 1.1)  # in inches: about that of a panel, so that marker and font sizes are not rescaled
_LUMINANCE_WEIGHTS = np.array([0.3, 0.59, 0.11])  # of red, green and blue


@dataclass(frozen=True)
class _NonlinearScale(AxisScale):
    """An axis in transformed coordinates, with `candidates` for ticks that are labeled in data units."""

    candidates: Ticks = field(kw_only=True)

    @override
    def compute_ticks(self, max_characters: int) -> Ticks:
        """Return the candidates whose labels do not overlap in a line of `max_characters`."""
        characters_per_unit = max_characters / (self.upper - self.lower)
        # Zero is selected first, since it is the center of a symmetric scale.
        candidates = sorted(
            zip(self.candidates.positions, self.candidates.labels, strict=True), key=lambda tick: abs(tick[0])
        )
        selected: dict[float, str] = {}
        for position, label in candidates:
            if all(
                abs(position - other_position) * characters_per_unit
                >= (len(label) + len(other_label)) / 2 + 2
                for other_position, other_label in selected.items()
            ):
                selected[position] = label
        positions = tuple(sorted(selected))
        return Ticks(positions, tuple(selected[position] for position in positions), self.label)


def build_custom_plot(
    function: Callable[..., object], title: str, variables: Sequence[Variable], options: Mapping[str, object]
) -> Plot:
    """Return the plot whose panels are drawn by `function(ax, *values, **options)`.

    The values are those of `variables` in the panel. `title` names the display in error messages.
    """

    def get_arguments(panel: int) -> list[np.ndarray]:
        return [_get_argument_values(variable, panel) for variable in variables]

    def draw_panel(panel: int) -> Axes | None:
        if any(np.isnan(variable.get_panel(panel)).all() for variable in variables):
            return None
        # Each panel has its own figure, since the function may add axes or modify those that it receives.
        figure = create_figure(*FIGURE_SIZE)
        figure.set_layout_engine("none")
        with use_plot_style(), ignore_warnings():  # a warning about one panel could identify it
            axes = figure.add_axes((0, 0, 1, 1))
            with report_user_errors(title, hint="A display is called as f(ax, ...)."):
                function(axes, *get_arguments(panel), **options)
        return axes

    panel_count = max(len(variable.values) for variable in variables)
    axes_by_panel = [draw_panel(panel) for panel in range(panel_count)]
    drawn_axes = [axes for axes in axes_by_panel if axes is not None]
    if drawn_axes and not any(axes.has_data() for axes in drawn_axes):
        raise ModelError(
            f"{title} drew nothing on the axes that it was given.", "Draw with ax.plot(...), or pass ax=ax."
        )
    x_scale, x_limits = _build_shared_scale(drawn_axes, "x")
    y_scale, y_limits = _build_shared_scale(drawn_axes, "y")

    def get_marks(panel: int) -> list[Mark]:
        axes = axes_by_panel[panel]
        if axes is None:
            return create_empty_marks(x_scale, y_scale)
        intensity = _render_intensity(axes, x_limits, y_limits)
        return [Cells(np.array(x_scale.limits), np.array(y_scale.limits), intensity)]

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return dict(zip((variable.label for variable in variables), get_arguments(panel), strict=True))

    return Plot(x_scale, y_scale, get_marks, get_numbers=get_numbers)


def _get_argument_values(variable: Variable, panel: int) -> np.ndarray:
    """Return a copy of `variable` in `panel`, with category codes replaced by their names if none is missing."""
    values = variable.get_panel(panel).copy()
    if variable.categories is None or np.isnan(values).any():
        return values
    return np.array(variable.categories)[values.astype(int)]


def _build_shared_scale(
    panel_axes: Sequence[Axes], axis_name: Literal["x", "y"]
) -> tuple[AxisScale, _Limits]:
    """Return one scale that covers the axis `axis_name` of all `panel_axes`, and its limits in data units.

    A label or a list of categories that differs between panels could identify one of them, so it is omitted.
    """
    axis_list = [axes.xaxis if axis_name == "x" else axes.yaxis for axes in panel_axes]
    if not axis_list:
        return AxisScale(axis_name, 0.0, 1.0, margins=(0.0, 0.0)), (0.0, 1.0)
    if len({_describe_transform(axis) for axis in axis_list}) > 1:
        for axes in panel_axes:  # the panels share one set of ticks, so they need one transform
            axes.set(**{f"{axis_name}scale": "linear"})
    view_intervals = np.array([axis.get_view_interval() for axis in axis_list])
    limits = widen_constant_range(float(view_intervals.min()), float(view_intervals.max()))
    label = _get_common_value([axis.get_label_text() for axis in axis_list]) or ""
    match axis_list[0].get_scale():
        case "log":
            lower, upper = np.log10(limits)
            scale = AxisScale(f"log10 {label}".strip(), lower, upper, margins=(0.0, 0.0))
        case "linear":
            names = _get_common_value([_get_category_names(axis) for axis in axis_list])
            scale = AxisScale(label or axis_name, *limits, names=names, margins=(0.0, 0.0))
        case _:
            scale = _build_nonlinear_scale(axis_list[0], label or axis_name, limits)
    return scale, limits


def _get_common_value[T](values: Sequence[T]) -> T | None:
    """Return the value that all `values` equal, or None if they differ."""
    return values[0] if len(set(values)) == 1 else None


def _get_category_names(axis: Axis) -> tuple[str, ...] | None:
    """Return the categories of `axis` in order, if it has any. Matplotlib has no public accessor for them."""
    mapping = getattr(axis.units, "_mapping", None)
    return None if mapping is None else tuple(mapping)


def _describe_transform(axis: Axis) -> tuple[str, bytes]:
    """Return a key that is equal for axes with the same scale and scale parameters."""
    with np.errstate(all="ignore"):
        return axis.get_scale(), axis.get_transform().transform(np.array([0.01, 0.3, 7.0, 1e4])).tobytes()


def _build_nonlinear_scale(axis: Axis, label: str, limits: _Limits) -> AxisScale:
    """Return the scale of a symlog, logit, asinh or function `axis` between `limits`, which are in data units."""
    with use_plot_style():
        axis.set_view_interval(*limits, ignore=True)
        values = np.array([value for value in axis.get_majorticklocs() if limits[0] <= value <= limits[1]])
    if len(values) < 2:
        values = np.array(AxisScale(label, *limits, margins=(0.0, 0.0)).compute_ticks(40).positions)
    transform = axis.get_transform().transform
    lower, upper = transform(np.array(limits)).tolist()
    direction = 1 if lower < upper else -1  # a function scale may be decreasing
    labels = tuple(f"{value:.10g}".replace("-", "−") for value in values)
    candidates = Ticks(tuple((direction * transform(values)).tolist()), labels, label)
    return _NonlinearScale(
        label, direction * lower, direction * upper, margins=(0.0, 0.0), candidates=candidates
    )


def _render_intensity(axes: Axes, x_limits: _Limits, y_limits: _Limits) -> np.ndarray:
    """Return the darkness of each pixel of `axes` within the limits, from 0 to 1, with the bottom row first.

    Titles, legends, color bars and any other axes are hidden.
    """
    canvas = cast(FigureCanvasAgg, axes.figure.canvas)
    with use_plot_style():
        for other_axes in canvas.figure.axes:
            other_axes.set_visible(other_axes is axes)
        if (legend := axes.get_legend()) is not None:
            legend.set_visible(False)
        axes.set(xlim=x_limits, ylim=y_limits, position=(0, 0, 1, 1), aspect="auto", title="")
        axes.set_axis_off()
        canvas.draw()
    darkness = 1 - np.asarray(canvas.buffer_rgba())[::-1, :, :3] @ _LUMINANCE_WEIGHTS / 255
    return np.clip(darkness * 1.5, 0, 1)
