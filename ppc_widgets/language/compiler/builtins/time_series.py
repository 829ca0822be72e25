"""Built-in functions of a time series.

`by` separates independent series, `order` is the time column, and `irregular=True` treats consecutive rows as
adjacent whatever the interval between their times.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ppc_widgets.data.columns import Column, read_column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.ops.elementwise import union_masks
from ppc_widgets.graph.ops.indexing import apply_subscript
from ppc_widgets.graph.ops.reductions import apply_reduction
from ppc_widgets.graph.ops.statistics import compute_autocorrelation
from ppc_widgets.graph.ops.time_series import Timeline, apply_cumulative_sum, apply_difference, apply_lag
from ppc_widgets.language.compiler.builtins.reductions import mark_nonzero, sum_
from ppc_widgets.language.compiler.coordinates import SUMMARY_NODE_NAME, encode_groups


def lag(
    x: Expr,
    k: int = 1,
    start: Expr | None = None,
    by: Column | None = None,
    order: Column | None = None,
    irregular: Expr | None = None,
) -> Expr:
    """The value of `x` at `k` steps earlier. Before the series begins it is `start`, or else missing."""
    return apply_lag(x, k, start, _build_timeline(x, by, order, irregular))


def cumsum(
    x: Expr, *, by: Column | None = None, order: Column | None = None, irregular: Expr | None = None
) -> Expr:
    return apply_cumulative_sum(x, _build_timeline(x, by, order, irregular))


def diff(
    x: Expr, *, by: Column | None = None, order: Column | None = None, irregular: Expr | None = None
) -> Expr:
    """First differences. With `by` or `order` the result has the shape of `x`; otherwise it is one shorter."""
    timeline = _build_timeline(x, by, order, irregular)
    if by is not None or order is not None:
        return apply_difference(x, timeline)
    is_declared_by_levels = x.coordinates is not None and x.coordinates.node_name != SUMMARY_NODE_NAME
    if timeline.spacing is not None and is_declared_by_levels:
        timeline.spacing.require_contiguous("diff")
    return apply_difference(x, None)


def switches(
    x: Expr, *, by: Column | None = None, order: Column | None = None, irregular: Expr | None = None
) -> Expr:
    """The number of steps at which `x` changes."""
    return sum_(mark_nonzero(diff(x, by=by, order=order, irregular=irregular)), by=by)


def autocorr(
    x: Expr,
    k: int = 1,
    *,
    by: Column | None = None,
    order: Column | None = None,
    irregular: Expr | None = None,
) -> Expr:
    """The autocorrelation of `x` at lag `k`."""
    if not x.shape or not 1 <= k < x.shape[-1]:
        raise ModelError(f"There is no autocorrelation at lag {k} in the shape {x.shape}.")
    by, order = _resolve_time_columns(x, by, order)
    if order is not None:
        # Each gap becomes missing elements. They keep their indices, so only adjacent times are paired.
        rows, is_gap = Timeline(x.shape, by, order, _read_irregular_flag(irregular)).expand_gaps(k)
        x = apply_subscript(x.replace(coordinates=None), [..., create_constant(rows)])
        x = x.replace(missing_mask=union_masks([x.missing_mask, create_constant(is_gap)], x.shape))
        if by is not None:
            by = by.take(rows)
    axis = -1 if by is None else None
    return apply_reduction(
        lambda values, included: compute_autocorrelation(values, included, k), [x], encode_groups(by), axis
    )


def _build_timeline(x: Expr, by: Column | None, order: Column | None, irregular: Expr | None) -> Timeline:
    by, order = _resolve_time_columns(x, by, order)
    is_time_column = order is not None and x.is_constant and np.array_equal(x.array, order.values)
    return Timeline(x.shape, by, order, is_time_column or _read_irregular_flag(irregular))


def _resolve_time_columns(
    x: Expr, by: Column | None, order: Column | None
) -> tuple[Column | None, Column | None]:
    """Return the groups and times of the series `x`. Without `order`, a vector declared by levels runs along them."""
    _validate_time_order(x, by, order)
    if order is not None or x.coordinates is None or x.ndim != 1:
        return by, order
    names = x.coordinates.columns
    labels_by_column = zip(*x.coordinates.labels, strict=True) if len(names) > 1 else [x.coordinates.labels]
    level_columns = {
        name: read_column(name, list(labels)) for name, labels in zip(names, labels_by_column, strict=True)
    }
    if by is not None and by.name in level_columns:
        by = replace(level_columns.pop(by.name), is_categorical=True)
    if len(level_columns) != 1:
        return by, None
    (times,) = level_columns.values()
    is_sorted = len(names) > 1 or (np.diff(times.values) > 0).all()
    if not is_sorted or times.is_alphabetical:
        return by, None
    return by, times


def _validate_time_order(x: Expr, by: Column | None, order: Column | None) -> None:
    """Raise ModelError if `x` runs along text, in `order` or its levels. Two levels are adjacent in either order."""
    unordered_names = []
    if order is not None:
        unordered_names = [order.name] if order.is_alphabetical else []
    elif x.coordinates and x.ndim == 1 and x.size > 2:
        unordered_names = [name for name in x.coordinates.unordered_columns if by is None or name != by.name]
    if unordered_names:
        raise ModelError(
            f"{unordered_names[0]} is text, whose alphabetical order need not be its order in time.",
            "Convert it to numbers, dates or an ordered categorical. If it names separate series, use by=.",
        )


def _read_irregular_flag(irregular: Expr | None) -> bool:
    if irregular is None:
        return False
    if not irregular.is_constant or irregular.shape:
        raise ModelError("irregular= must be True or False.")
    return bool(irregular.array)


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "lag": lag,
    "cumsum": cumsum,
    "diff": diff,
    "switches": switches,
    "autocorr": autocorr,
}
