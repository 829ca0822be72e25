"""Point and line marks for coordinates that may be missing, out of range, or too many to draw individually."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.plots.marks import Arrows, Direction, Lines, Mark, Points
from ppc_widgets.plots.scales import AxisScale

MAX_POINTS = 2_000  # more points than this are binned in cells about the size of a point
DENSITY_GRID_SHAPE = (110, 70)  # columns and rows
MAX_STEPS_PER_LINE = 600  # about twice the width of a panel in pixels
MAX_TOTAL_STEPS = 3_000
GUIDE_OPACITY = 0.45


def create_guide_line(xs: ArrayLike, ys: ArrayLike, x_scale: AxisScale, y_scale: AxisScale) -> Lines:
    """Return a faint reference line through `xs` and `ys`, clipped to the scales."""
    return Lines(x_scale.clip(xs)[None], y_scale.clip(ys)[None], width=0.7, opacity=GUIDE_OPACITY)


def create_zero_line(x_scale: AxisScale, y_scale: AxisScale) -> Lines:
    """Return a horizontal reference line at y = 0."""
    return create_guide_line([x_scale.lower, x_scale.upper], [0, 0], x_scale, y_scale)


def create_point_marks(
    xs: np.ndarray, ys: np.ndarray, x_scale: AxisScale, y_scale: AxisScale, size: float = 1.0
) -> list[Mark]:
    """Return points at `xs` and `ys`, and arrows for those outside the scales.

    The diameter and opacity decrease as the number of points grows. `size` magnifies them for a larger figure.
    """
    in_range = x_scale.contains(xs) & y_scale.contains(ys)
    arrows = _create_arrows(xs[~in_range], ys[~in_range], x_scale, y_scale)
    if not in_range.any():
        return arrows
    if len(xs) > MAX_POINTS * size**4:
        return [*_create_binned_points(xs[in_range], ys[in_range], x_scale, y_scale, size), *arrows]
    log_count = math.log10(len(xs))
    diameter = size * float(np.interp(log_count, [1, 2, 3.3], [4.0, 2.9, 1.6]))
    opacity = float(np.interp(log_count, [1, 2, 3.3], [0.95, 0.75, 0.45]))
    return [Points(xs[in_range], ys[in_range], diameter, opacity), *arrows]


def _create_binned_points(
    xs: np.ndarray, ys: np.ndarray, x_scale: AxisScale, y_scale: AxisScale, size: float
) -> list[Mark]:
    """Return a translucent point for each occupied grid cell, repeated each time the cell's count quadruples."""
    column_count, row_count = (round(cell_count * size) for cell_count in DENSITY_GRID_SHAPE)
    x_step = (x_scale.upper - x_scale.lower) / (column_count - 1)
    y_step = (y_scale.upper - y_scale.lower) / (row_count - 1)
    cell_indices = np.rint((xs - x_scale.lower) / x_step) * row_count + np.rint((ys - y_scale.lower) / y_step)
    counts = np.bincount(cell_indices.astype(np.intp))
    marks: list[Mark] = []
    for min_count in (1, 4, 16, 64, 256):
        columns, rows = np.divmod(np.flatnonzero(counts >= min_count), row_count)
        marks.append(Points(x_scale.lower + columns * x_step, y_scale.lower + rows * y_step, 2 * size, 0.2))
    return marks


def create_line_marks(
    xs: np.ndarray, ys: np.ndarray, x_scale: AxisScale, y_scale: AxisScale, width: float, opacity: float
) -> list[Mark]:
    """Return a line for each row of the matrices `xs` and `ys`, with arrows where it is clipped to the scales."""
    is_present = ~(np.isnan(xs) | np.isnan(ys))
    if not is_present.any():
        return []
    is_clipped = is_present & ~(x_scale.contains(xs) & y_scale.contains(ys))
    arrows = _create_arrows(xs[is_clipped], ys[is_clipped], x_scale, y_scale)
    xs = x_scale.clip(xs)
    ys = y_scale.clip(ys)
    max_steps = min(MAX_STEPS_PER_LINE, MAX_TOTAL_STEPS // len(xs))
    if xs.shape[1] > 2 * max_steps:
        xs, ys = _downsample_min_max(xs, ys, max_steps // 2)
        is_present = ~(np.isnan(xs) | np.isnan(ys))
    marks: list[Mark] = [Lines(xs, ys, width, opacity)]
    # A value between two missing values is on no segment, so it is drawn as a point.
    padded = np.pad(is_present, ((0, 0), (1, 1)))
    is_isolated = is_present & ~padded[:, :-2] & ~padded[:, 2:]
    if is_isolated.any():
        marks.append(Points(xs[is_isolated], ys[is_isolated], 2 * width, opacity))
    return [*marks, *arrows]


def _downsample_min_max(xs: np.ndarray, ys: np.ndarray, window_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep the lowest and highest vertex in each of `window_count` windows, which preserves a line's envelope."""
    window_length = math.ceil(xs.shape[1] / window_count)
    padded = np.pad(ys, ((0, 0), (0, -ys.shape[1] % window_length)), mode="edge")
    windows = padded.reshape(len(ys), -1, window_length)
    missing_mask = np.isnan(windows)
    min_offsets = np.where(missing_mask, np.inf, windows).argmin(axis=2)
    max_offsets = np.where(missing_mask, -np.inf, windows).argmax(axis=2)
    offsets = np.sort(np.stack([min_offsets, max_offsets], axis=2), axis=2)
    window_starts = window_length * np.arange(windows.shape[1])[:, None]
    indices = (offsets + window_starts).reshape(len(ys), -1)
    return np.take_along_axis(xs, indices, axis=1), np.take_along_axis(ys, indices, axis=1)


def _create_arrows(xs: np.ndarray, ys: np.ndarray, x_scale: AxisScale, y_scale: AxisScale) -> list[Mark]:
    """Return arrows on the boundary of the scales that point to the out-of-range coordinates `xs` and `ys`."""
    is_present = ~(np.isnan(xs) | np.isnan(ys))
    xs = xs[is_present]
    ys = ys[is_present]
    masks: dict[Direction, np.ndarray] = {
        "^": ys > y_scale.upper,
        "v": ys < y_scale.lower,
        "<": y_scale.contains(ys) & (xs < x_scale.lower),
        ">": y_scale.contains(ys) & (xs > x_scale.upper),
    }
    marks: list[Mark] = []
    for direction, mask in masks.items():
        if not mask.any():
            continue
        arrow_xs = x_scale.clip(xs[mask])
        arrow_ys = y_scale.clip(ys[mask])
        # Overlapping arrows look like one, so keep one for each percent of the axis.
        columns = np.rint((arrow_xs - x_scale.lower) / (x_scale.upper - x_scale.lower) * 100)
        rows = np.rint((arrow_ys - y_scale.lower) / (y_scale.upper - y_scale.lower) * 100)
        _, indices = np.unique(columns * 101 + rows, return_index=True)
        marks.append(Arrows(arrow_xs[indices], arrow_ys[indices], direction))
    return marks
