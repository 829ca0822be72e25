"""Displays of one variable against another, or against its index: `scatter` and `line`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ppc_widgets.plots.marks import OFF_SCALE_NOTE, Mark, PanelCurves, Plot, create_empty_marks
from ppc_widgets.plots.panel_arrays import sort_by_x
from ppc_widgets.plots.scales import AxisScale, build_variable_scale, exceeds_scale
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_line_marks, create_point_marks

MAX_LINES = 60
MAX_JITTERED_RANGE = 25  # points on an integer axis with at most this range are jittered


def build_scatter_plot(x: Variable, y: Variable) -> Plot:
    """Return the `scatter` display of `y` against `x`."""
    x_scale = build_variable_scale(x)
    y_scale = build_variable_scale(y)
    shape = np.broadcast_shapes(x.values.shape[1:], y.values.shape[1:])
    # A row has the same jitter in every panel, so equal panels stay equal.
    rng = np.random.default_rng(0)
    x_jitter = rng.uniform(-0.2, 0.2, shape) if _needs_jitter(x_scale) else np.zeros(shape)
    y_jitter = rng.uniform(-0.2, 0.2, shape) if _needs_jitter(y_scale) else np.zeros(shape)

    def get_marks(panel: int) -> list[Mark]:
        xs = x.get_panel(panel) + x_jitter
        ys = y.get_panel(panel) + y_jitter
        marks = create_point_marks(xs.ravel(), ys.ravel(), x_scale, y_scale)
        return marks or create_empty_marks(x_scale, y_scale)

    notes = ["Whole numbers are jittered."] if _needs_jitter(x_scale) or _needs_jitter(y_scale) else []
    return _build_xy_plot(x, y, x_scale, y_scale, get_marks, notes, is_line=False)


def _needs_jitter(scale: AxisScale) -> bool:
    return scale.integer and scale.upper - scale.lower <= MAX_JITTERED_RANGE


def build_line_plot(first: Variable, second: Variable | None = None) -> Plot:
    """Return the `line` display of `second` against `first`, or of `first` alone against its index.

    A line runs along the last axis in the order of x, so a matrix gives one line for each row.
    """
    if second is None:
        return replace(build_line_plot(create_index_variable(first), first), x_variable=None)
    x_scale = build_variable_scale(first)
    y_scale = build_variable_scale(second)
    shape = np.broadcast_shapes(first.values.shape[1:], second.values.shape[1:])
    line_count = math.prod(shape[:-1])
    line_indices = np.linspace(0, line_count - 1, min(line_count, MAX_LINES)).round().astype(int)
    width = 1.1 if len(line_indices) == 1 and shape[-1] <= 150 else 0.7
    opacity = max(0.3, len(line_indices) ** -0.3)

    def select_lines(variable: Variable, panel: int) -> np.ndarray:
        return np.broadcast_to(variable.get_panel(panel), shape).reshape(line_count, shape[-1])[line_indices]

    def get_marks(panel: int) -> list[Mark]:
        xs = select_lines(first, panel)
        ys = select_lines(second, panel)
        if not np.all(xs[:, 1:] >= xs[:, :-1]):
            xs, ys = sort_by_x(xs, ys)
        marks = create_line_marks(xs, ys, x_scale, y_scale, width, opacity)
        return marks or create_empty_marks(x_scale, y_scale)

    notes = []
    if line_count > MAX_LINES:
        notes.append(f"Each panel shows the same {MAX_LINES} of the {line_count:,} lines.")
    return _build_xy_plot(first, second, x_scale, y_scale, get_marks, notes, is_line=True)


def create_index_variable(y: Variable) -> Variable:
    """Return the indices along the last axis of `y`, named by its row labels if it has any."""
    indices = np.arange(y.values.shape[-1], dtype=float)
    return Variable("index", indices[None], integer=True, categories=y.row_labels)


def _build_xy_plot(
    x: Variable,
    y: Variable,
    x_scale: AxisScale,
    y_scale: AxisScale,
    get_marks: Callable[[int], list[Mark]],
    notes: Sequence[str],
    *,
    is_line: bool,
) -> Plot:
    """Return a plot of `y` against `x`. It can be superimposed if each panel is a single series."""

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return {"x": x.get_panel(panel), "y": y.get_panel(panel)}

    if exceeds_scale(x.values, x_scale) or exceeds_scale(y.values, y_scale):
        notes = [OFF_SCALE_NOTE, *notes]
    is_single_series = x.values.ndim == y.values.ndim == 2 and len(y.values) >= len(x.values)
    curves = PanelCurves(x.values, y.values, is_line) if is_single_series else None
    return Plot(
        x_scale, y_scale, get_marks, tuple(notes), get_numbers=get_numbers, curve=curves, x_variable=x
    )
