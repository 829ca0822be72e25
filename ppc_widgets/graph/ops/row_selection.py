"""Restriction of an expression to some of its rows, pushed down to its leaves so that no other row is computed."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ppc_widgets.graph.builders import rebuild_with_args
from ppc_widgets.graph.expression import Expr, get_batch_shape
from ppc_widgets.graph.ops.elementwise import drop_metadata
from ppc_widgets.graph.ops.indexing import take
from ppc_widgets.graph.ops.shape import reshape
from ppc_widgets.runtime.backend import Shape

type LeafRule = Callable[[Expr, int | None], Expr]

_MAX_DEPTH = 120  # a deeper subexpression is treated as a leaf, which bounds the recursion
_MIN_SAMPLED_ROW_COUNT = 20_000
_SAMPLE_SIZE = 5000


def create_row_rewriter(
    rewrite_leaf: LeafRule, should_descend: Callable[[Expr], bool] = lambda expr: True
) -> Callable[[Expr, int], Expr]:
    """Return a memoized function `rewrite(expr, event_ndim)` that rebuilds the row-wise calls of `expr`.

    Unlike `rewrite_expression` this works top-down, because a subexpression's rows depend on its consumer.

    Parameters
    ----------
    rewrite_leaf : callable
        `rewrite_leaf(leaf, event_ndim)` returns the replacement of a subexpression that is not a row-wise call.
        `event_ndim` is None if its consumer takes the entire array.
    should_descend : callable
        A row-wise call that does not satisfy it is a leaf too.
    """
    rewritten: dict[tuple[Expr, int | None], Expr] = {}

    def rewrite(expr: Expr, event_ndim: int | None, depth: int = 0) -> Expr:
        key = (expr, event_ndim)
        if key in rewritten:
            return rewritten[key]
        if expr.dtype == "family" or (
            _is_rowwise(expr, event_ndim) and depth < _MAX_DEPTH and should_descend(expr)
        ):
            assert event_ndim is not None
            extra_ndim = event_ndim - expr.event_ndim
            args = [
                rewrite(arg, None if arg_ndim is None else arg_ndim + extra_ndim, depth + 1)
                for arg, arg_ndim in zip(expr.args, expr.arg_event_ndims, strict=True)
            ]
            rewritten[key] = rebuild_with_args(expr, args)
        else:
            rewritten[key] = rewrite_leaf(drop_metadata(expr), event_ndim)
        return rewritten[key]

    return rewrite


def _is_rowwise(expr: Expr, event_ndim: int | None) -> bool:
    """Return whether each row of `expr`, with `event_ndim` event axes, needs only that row of its arguments."""
    if event_ndim is None or event_ndim < expr.event_ndim:
        return False
    return any(arg_ndim is not None for arg_ndim in expr.arg_event_ndims)


def gather_rows(expr: Expr, event_ndim: int, batch_shape: Shape, row_indices: np.ndarray) -> Expr:
    """Return the rows of `expr` at `row_indices`, which are flat indices into `batch_shape`.

    The rows of `expr` must broadcast to `batch_shape`. If it has a single row, the result has no row axis.
    """
    expr_batch_shape = get_batch_shape(expr, event_ndim)
    row_count = math.prod(expr_batch_shape)
    event_shape = expr.shape[len(expr_batch_shape) :]
    if row_count == 1:
        return reshape(expr, event_shape)
    if expr_batch_shape != batch_shape:
        source_indices = np.broadcast_to(np.arange(row_count).reshape(expr_batch_shape), batch_shape)
        row_indices = source_indices.reshape(-1)[row_indices]
    return take(reshape(expr, (row_count, *event_shape)), row_indices)


def select_rows(roots: Sequence[tuple[Expr, int]], batch_shape: Shape, row_indices: np.ndarray) -> list[Expr]:
    """Restrict `roots`, pairs of an expression and its event_ndim, to the flat `row_indices` into `batch_shape`."""

    def gather_leaf(leaf: Expr, event_ndim: int | None) -> Expr:
        return leaf if event_ndim is None else gather_rows(leaf, event_ndim, batch_shape, row_indices)

    rewrite = create_row_rewriter(gather_leaf)
    return [rewrite(expr, event_ndim) for expr, event_ndim in roots]


def find_distinct_rows(
    roots: Sequence[tuple[Expr, int]], batch_shape: Shape
) -> tuple[np.ndarray, np.ndarray] | None:
    """Group the rows of `roots`, pairs of an expression and its event_ndim, that have equal data.

    Returns
    -------
    tuple of two ndarrays, or None
        The flat index of each group's first row, and each row's group. None if no data vary by row, if a parameter
        does, or if a long column is continuous.
    """
    leaves = _find_row_leaves(roots)
    if not leaves or any(not leaf.is_constant for leaf, _ in leaves):
        return None
    row_count = math.prod(batch_shape)
    group_indices = np.zeros(row_count, dtype=np.int64)
    for leaf, event_ndim in leaves:
        event_shape = leaf.shape[len(get_batch_shape(leaf, event_ndim)) :]
        for column in np.broadcast_to(leaf.array, batch_shape + event_shape).reshape(row_count, -1).T:
            if _is_long_and_continuous(column):
                return None
            distinct_values, value_indices = np.unique(column, return_inverse=True)
            combined_indices = group_indices * len(distinct_values) + value_indices
            group_indices = np.unique(combined_indices, return_inverse=True)[1]
    return np.unique(group_indices, return_index=True)[1], group_indices


def _find_row_leaves(roots: Sequence[tuple[Expr, int]]) -> list[tuple[Expr, int]]:
    """Return the leaves of the row-wise calls of `roots` that have several rows, each with its event_ndim."""
    leaves: list[tuple[Expr, int]] = []

    def record_leaf(leaf: Expr, event_ndim: int | None) -> Expr:
        if event_ndim is not None and math.prod(get_batch_shape(leaf, event_ndim)) > 1:
            leaves.append((leaf, event_ndim))
        return leaf

    rewrite = create_row_rewriter(record_leaf)
    for expr, event_ndim in roots:
        rewrite(expr, event_ndim)
    return leaves


def _is_long_and_continuous(column: np.ndarray) -> bool:
    """Return whether a sample of a long `column` has no ties, which avoids sorting all of it."""
    if len(column) <= _MIN_SAMPLED_ROW_COUNT:
        return False
    sample = column[:: len(column) // _SAMPLE_SIZE]
    return len(np.unique(sample)) == len(sample)
