"""Lags, cumulative sums and differences along a timeline."""

import math
from dataclasses import dataclass
from typing import override

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_unvectorized
from ppc_widgets.graph.expression import DType, Expr, create_constant
from ppc_widgets.graph.op_metadata import Op
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    broadcast_shapes,
    broadcast_to,
    drop_metadata,
    union_masks,
    where,
)
from ppc_widgets.graph.ops.indexing import apply_subscript
from ppc_widgets.graph.spacing import Spacing, measure_spacing
from ppc_widgets.runtime.backend import Array, Shape, xp


class Timeline:
    """The time order of an array's elements. Each series runs along the last axis, within one group.

    Parameters
    ----------
    shape : tuple of int
        The array's shape.
    by : Column or None
        Each row's group. By default all rows form one group.
    order : Column or None
        Each row's time. By default the rows are in time order.
    irregular : bool
        Whether consecutive rows are one step apart, whatever the interval between their times.

    Attributes
    ----------
    sorted_indices : ndarray
        The flat indices of the elements, sorted by series and then by time.
    series_starts, series_lengths : ndarray
        Each series' range in `sorted_indices`.
    ranks, series_indices, step_indices : ndarray
        For each element: its index in `sorted_indices`, its series, and its index within that series.
    contiguous_steps : ndarray
        For each element, the number of steps since the start of its series or the last gap.
    group_column : str or None
        The name of `by`.
    spacing : Spacing or None
        The intervals of `order`. None if each row is one step: without `order`, or if `irregular` is true.
    """

    def __init__(
        self, shape: Shape, by: Column | None, order: Column | None, irregular: bool = False
    ) -> None:
        _validate_columns(shape, by, order)
        row_count = shape[-1]
        groups = np.zeros(row_count, int) if by is None else by.factorize()[0]
        times = np.arange(row_count) if order is None else order.factorize()[0]
        sorted_rows = _sort_rows(groups, times)
        leading_size = math.prod(shape[:-1])
        self.shape = shape
        self.sorted_indices = (np.arange(leading_size)[:, None] * row_count + sorted_rows).ravel()
        self.series_lengths = np.tile(np.bincount(groups), leading_size)
        self.series_starts = np.cumsum(self.series_lengths) - self.series_lengths
        self.ranks = np.argsort(self.sorted_indices)
        self.series_indices = np.repeat(np.arange(len(self.series_lengths)), self.series_lengths)[self.ranks]
        self.step_indices = self.ranks - self.series_starts[self.series_indices]
        self.group_column = None if by is None else by.name
        self.spacing: Spacing | None = None
        self.contiguous_steps = self.step_indices
        if order is not None and not irregular:
            self.spacing = measure_spacing(order, groups)
            is_start = np.tile(self.spacing.step_counts != 1, leading_size)[self.sorted_indices]
            last_start = np.maximum.accumulate(np.where(is_start, np.arange(is_start.size), 0))
            self.contiguous_steps = self.ranks - last_start[self.ranks]

    def expand_gaps(self, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Return row indices in time order, repeated for up to `max_steps` skipped steps, and a mask of those."""
        rows = self.sorted_indices[: self.shape[-1]]
        if self.spacing is None:
            return rows, np.zeros(len(rows), bool)
        self.spacing.require_regular()
        repeats = np.clip(self.spacing.step_counts[rows], 1, max_steps + 1)
        is_skipped = np.ones(repeats.sum(), bool)
        is_skipped[np.cumsum(repeats) - 1] = False
        return np.repeat(rows, repeats), is_skipped

    def has_same_order(self, other: Timeline) -> bool:
        """Return whether `other` divides the same elements into the same series, in the same order."""
        return (
            self.shape == other.shape
            and np.array_equal(self.sorted_indices, other.sorted_indices)
            and np.array_equal(self.series_lengths, other.series_lengths)
        )

    def build_grid(self) -> np.ndarray:
        """Return the flat indices as a (step, series) matrix. A series that has ended repeats its last index."""
        steps = np.arange(self.series_lengths.max())[:, None]
        return self.sorted_indices[self.series_starts + np.minimum(steps, self.series_lengths - 1)]

    def restore_row_order(self, values: Array) -> Array:
        """Convert `values` from the shape (batch, step, series) to (batch, *shape)."""
        grid_indices = self.step_indices * len(self.series_lengths) + self.series_indices
        flat_values = xp.take(values.reshape(len(values), -1), grid_indices, axis=1)
        return flat_values.reshape(len(values), *self.shape)


def _validate_columns(shape: Shape, by: Column | None, order: Column | None) -> None:
    if not shape:
        raise ModelError(
            "A single number has no earlier values.", "Observe the node, or give it a length: y[100] ~ ..."
        )
    for keyword, column in (("by", by), ("order", order)):
        if column is not None and column.values.shape != shape[-1:]:
            raise ModelError(
                f"{keyword}= has shape {column.values.shape}, but the series has {shape[-1]} rows."
            )


def _sort_rows(groups: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the row indices sorted by group and time. Raise ModelError if two rows have both in common."""
    sorted_rows = np.lexsort((times, groups))
    is_tied = (np.diff(groups[sorted_rows]) == 0) & (np.diff(times[sorted_rows]) == 0)
    if is_tied.any():
        first, second = sorted_rows[np.argmax(is_tied) :][:2]
        raise ModelError(
            f"Rows {first} and {second} have the same value of order=, so neither is earlier.",
            "If they belong to different series, name the groups with by=.",
        )
    return sorted_rows


@dataclass(frozen=True)
class TimeSeriesOp(Op):
    """An operation whose result in one row depends on the earlier rows of its series, and on no later row."""

    timeline: Timeline


@dataclass(frozen=True)
class Lag(TimeSeriesOp):
    """The value `steps` rows earlier. A row without one keeps its own value, which is a valid fill value."""

    steps: int

    @property
    @override
    def signature(self) -> str:
        return f"Lag {self.steps}"

    @property
    def initial_mask(self) -> np.ndarray:
        """True at the elements that have no lagged value: at the start of a series, and after a gap."""
        return (self.timeline.contiguous_steps < self.steps).reshape(self.timeline.shape)

    @override
    def __call__(self, x: Array) -> Array:
        timeline = self.timeline
        source_ranks = np.where(
            timeline.step_indices < self.steps, timeline.ranks, timeline.ranks - self.steps
        )
        return xp.take(x.reshape(len(x), -1), timeline.sorted_indices[source_ranks], axis=1).reshape(x.shape)


@dataclass(frozen=True)
class CumulativeSum(TimeSeriesOp):
    """The sum of a series up to and including each row."""

    @override
    def __call__(self, x: Array) -> Array:
        grid_values = xp.take(x.reshape(len(x), -1), self.timeline.build_grid(), axis=1)
        return self.timeline.restore_row_order(xp.cumsum(grid_values, axis=1))


def apply_lag(x: Expr, steps: int, start: Expr | None, timeline: Timeline) -> Expr:
    """Return `x` lagged by `steps`. Rows without a lagged value get `start`, or are missing if it is None."""
    if steps < 1:
        raise ModelError(f"A lag must be 1 or more, not {steps}.")
    if timeline.spacing is not None:
        timeline.spacing.require_regular()
        if start is not None:
            timeline.spacing.require_contiguous("a lag with start=")
    op = Lag(timeline, min(steps, x.shape[-1]))
    result = apply_unvectorized(op, [drop_metadata(x)], x.shape, x.dtype)
    is_initial = create_constant(op.initial_mask)
    masks = []
    if x.missing_mask is not None:
        lagged_mask = apply_unvectorized(op, [x.missing_mask], x.shape, "boolean")
        masks.append(where(is_initial, create_constant(False), lagged_mask))
    if start is None:
        masks.append(is_initial)
    elif broadcast_shapes([start.shape, x.shape]) == x.shape:
        result = where(is_initial, drop_metadata(broadcast_to(start, x.shape)), result)
    else:
        raise ModelError(f"start= has shape {start.shape}, which does not broadcast to the shape {x.shape}.")
    return result.replace(
        missing_mask=union_masks(masks, x.shape), coordinates=x.coordinates, categories=x.categories
    )


def apply_cumulative_sum(x: Expr, timeline: Timeline) -> Expr:
    """Return the cumulative sum of `x` within each series. Missing elements add zero, and stay missing."""
    values = drop_metadata(x)
    if x.missing_mask is not None:
        values = where(x.missing_mask, create_constant(0), values)
    result = apply_unvectorized(CumulativeSum(timeline), [values], x.shape, _get_sum_dtype(x))
    return result.replace(missing_mask=x.missing_mask, coordinates=x.coordinates)


def apply_difference(x: Expr, timeline: Timeline | None) -> Expr:
    """Return the first differences of `x`.

    Without a `timeline` the last axis is one shorter, as in NumPy. With one, each series' first row is missing.
    """
    if timeline is None:
        later = apply_subscript(x, [..., slice(1, None)])
        earlier = apply_subscript(x, [..., slice(None, -1)])
    else:
        later = x
        earlier = apply_lag(x, 1, None, timeline)
    return apply_elementwise(xp.subtract, later, earlier, dtype=_get_sum_dtype(x))


def _get_sum_dtype(x: Expr) -> DType:
    return "real" if x.dtype == "real" else "integer"
