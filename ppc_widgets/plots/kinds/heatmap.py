"""Displays that encode a value as color intensity: `heatmap` and `map`."""

import math
from dataclasses import replace

import numpy as np

from ppc_widgets.plots.marks import Cells, Mark, Plot, Points, create_empty_marks
from ppc_widgets.plots.panel_arrays import flatten_panels, sort_non_missing
from ppc_widgets.plots.scales import (
    AxisScale,
    build_position_scale,
    sample_finite_values,
    widen_constant_range,
)
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_point_marks

# Adjacent rows or columns beyond these numbers are averaged.
MAX_ROWS = 60
MAX_COLUMNS = 100
MIN_INTENSITY = 0.08  # distinguishes the lowest value from a missing one
SHADE_COUNT = 5
DEFAULT_TOP_FRACTION = 0.1


def build_heatmap(y: Variable, row: Variable | None = None, column: Variable | None = None) -> Plot:
    """Return the `heatmap` display: the mean of `y` in each cell of the coordinates `row` and `column`.

    Without coordinates, `y` is a matrix with its first row at the bottom, or a stack of matrices side by side.
    """
    if row is None or column is None:
        return replace(build_heatmap(y, *_create_matrix_coordinates(y)), x_variable=None)
    row_indices, row_count, y_scale = _assign_cells(row, MAX_ROWS)
    column_indices, column_count, x_scale = _assign_cells(column, MAX_COLUMNS)
    cell_count = row_count * column_count
    table = flatten_panels(y)
    low, high = _compute_value_range(y)

    def broadcast_to_table(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values.reshape(-1, table.shape[1]), table.shape)

    cell_indices = broadcast_to_table(row_indices * column_count + column_indices)
    has_coordinates = broadcast_to_table(~np.isnan(row.values + column.values))

    def compute_cell_means(panel: int) -> np.ndarray:
        is_present = has_coordinates[panel] & ~np.isnan(table[panel])
        indices = cell_indices[panel][is_present]
        with np.errstate(all="ignore"):
            sums = np.bincount(indices, np.clip(table[panel][is_present], -1e300, 1e300), cell_count)
            return (sums / np.bincount(indices, minlength=cell_count)).reshape(row_count, column_count)

    def get_marks(panel: int) -> list[Mark]:
        intensity = _compute_intensity(compute_cell_means(panel), low, high)
        if np.isnan(intensity).all():
            return create_empty_marks(x_scale, y_scale)
        x_bounds = np.array([x_scale.lower, x_scale.upper])
        y_bounds = np.array([y_scale.lower, y_scale.upper])
        return [Cells(x_bounds, y_bounds, np.nan_to_num(intensity))]

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return {"value": compute_cell_means(panel)}

    notes = (_format_legend(y, low, high),)
    return Plot(x_scale, y_scale, get_marks, notes, get_numbers=get_numbers, x_variable=column)


def _create_matrix_coordinates(y: Variable) -> tuple[Variable, Variable]:
    """Return the row and column of each element of `y`, which has up to three axes in each panel."""
    shape = (1, 1, *y.values.shape[1:])[-3:]
    matrix_count, _, column_count = shape
    matrices, rows, columns = np.indices(shape).reshape(3, 1, -1).astype(float)
    if matrix_count == 1:
        return Variable("row", rows), Variable("column", columns, categories=y.row_labels)
    return Variable("row", rows), Variable("column, matrix by matrix", matrices * column_count + columns)


def _assign_cells(coordinate: Variable, max_cell_count: int) -> tuple[np.ndarray, int, AxisScale]:
    """Return the cell index of each value of `coordinate`, the number of cells, and their axis."""
    levels, codes = np.unique(coordinate.values, return_inverse=True)
    levels = levels[~np.isnan(levels)]
    if coordinate.categories:
        names = tuple(coordinate.categories[int(level)] for level in levels)
    else:
        names = tuple(f"{level:g}" for level in levels)
    level_count = max(1, len(levels))
    cell_count = min(level_count, max_cell_count)
    codes = np.minimum(codes.reshape(coordinate.values.shape), level_count - 1)  # NaN has the highest code
    scale = AxisScale(
        coordinate.label, -0.5, level_count - 0.5, integer=True, names=names, margins=(0.0, 0.0)
    )
    return codes * cell_count // level_count, cell_count, scale


def build_map_plot(east: Variable, north: Variable, y: Variable, top: float | bool | None = None) -> Plot:
    """Return the `map` display: points at the coordinates `east` and `north`, shaded by `y`.

    With `top`, that fraction of the points with the highest `y` is highlighted instead. True means 10%.
    """
    table = flatten_panels(y)
    low, high = _compute_value_range(y)
    x_table = flatten_panels(east, len(table))
    y_table = flatten_panels(north, len(table))
    x_scale = build_position_scale(east.label, east.values)
    y_scale = build_position_scale(north.label, north.values)
    top_fraction = DEFAULT_TOP_FRACTION if top is True else top
    point_size = float(np.interp(math.log10(table.shape[1]), [1, 2, 3.5], [6.0, 4.0, 1.7]))

    def create_layer(panel: int, mask: np.ndarray, opacity: float, size: float) -> list[Mark]:
        marks = create_point_marks(x_table[panel][mask], y_table[panel][mask], x_scale, y_scale)
        if len(marks) >= 5:  # binned points are drawn in five translucent layers, which add up
            opacity /= 3
        return [
            replace(mark, size=size, opacity=opacity) if isinstance(mark, Points) else mark for mark in marks
        ]

    def get_marks(panel: int) -> list[Mark]:
        values = table[panel]
        marks: list[Mark] = []
        if top_fraction:
            marks += create_layer(panel, ~np.isnan(values), 0.1, point_size * 0.8)
            marks += create_layer(panel, _select_highest(values, top_fraction), 1.0, point_size)
        else:
            shades = np.ceil(_compute_intensity(values, low, high) * SHADE_COUNT - 1e-9)
            for shade in range(1, SHADE_COUNT + 1):
                marks += create_layer(panel, shades == shade, (shade / SHADE_COUNT) ** 1.5, point_size)
        return marks or create_empty_marks(x_scale, y_scale)

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        numbers = {"x": x_table[panel], "y": y_table[panel], "value": table[panel]}
        if top_fraction:
            numbers["top"] = _select_highest(table[panel], top_fraction)
        return numbers

    if top_fraction:
        note = f"Dark places have the highest {top_fraction:.0%} of {y.label}."
    else:
        note = _format_legend(y, low, high)
    return Plot(x_scale, y_scale, get_marks, (note,), get_numbers=get_numbers, x_variable=east)


def _select_highest(values: np.ndarray, fraction: float) -> np.ndarray:
    """Return the mask of the highest `fraction` of `values`.

    Ties at the threshold are all included or all excluded, whichever comes closer to `fraction`.
    """
    sorted_values = sort_non_missing(values)
    count = len(sorted_values)
    if not count:
        return np.zeros(values.shape, bool)
    threshold = sorted_values[min(count - 1, int(count * (1 - fraction)))]
    return min((values >= threshold, values > threshold), key=lambda mask: abs(mask.sum() - count * fraction))


def _compute_value_range(y: Variable) -> tuple[float, float]:
    """Return the values of `y` that map to the lowest and highest intensity: its central 98%, if that has a width."""
    sample = sample_finite_values(y.values)
    if not sample.size:
        return 0.0, 1.0
    low, high = np.quantile(sample, [0.01, 0.99], method="nearest")
    if low == high:
        return widen_constant_range(sample.min(), sample.max())
    return widen_constant_range(low, high)


def _compute_intensity(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `values` linearly from the range `low` to `high` onto `MIN_INTENSITY` to 1."""
    return MIN_INTENSITY + (1 - MIN_INTENSITY) * (np.clip(values, low, high) - low) / (high - low)


def _format_legend(y: Variable, low: float, high: float) -> str:
    """Return the note that says which values of `y` the intensities stand for."""
    if y.categories:
        return f"Stronger ink is more {y.label}, from {y.categories[0]} to {y.categories[-1]}."
    return f"Stronger ink is more {y.label}, from {low:.3g} to {high:.3g}."
