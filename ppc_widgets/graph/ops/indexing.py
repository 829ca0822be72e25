"""Indexing of expressions with NumPy's semantics, including indices and masks that vary from draw to draw.

Shapes are fixed, so an array whose length varies is padded at its end with missing elements.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, override

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Expr, create_constant, walk_expressions
from ppc_widgets.graph.op_metadata import Op
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    apply_predicate,
    drop_metadata,
    find_common_coordinates,
    logical_not,
    union_masks,
)
from ppc_widgets.graph.ops.shape import apply_array_rearrangement, apply_rearrangement, reshape
from ppc_widgets.runtime.backend import Array, is_traced, xp

type Index = Expr | slice | EllipsisType | None

_FULL_SLICE = slice(None)


@dataclass(frozen=True)
class TakeOp(Op):
    """Selects rows of a table. Unless the indices are constant, an invalid index gives NaN."""

    has_constant_indices: bool  # which `take` has validated

    @override
    def __call__(self, table: Array, indices: Array) -> Array:
        if self.has_constant_indices:
            if is_traced(table, indices):
                return xp.take(table, indices[0].astype(np.int32), axis=1, mode="clip")
            return np.take(table, indices[0].astype(np.intp), axis=1)
        length = table.shape[1]
        event_axes = (1,) * (table.ndim - 2)
        is_valid = (indices >= -length) & (indices < length) & (indices == xp.floor(indices))
        valid_indices = xp.where(is_valid, indices, 0).astype(int) % length
        flat_indices = valid_indices.reshape(len(valid_indices), -1, *event_axes)
        batch_size = max(len(table), len(flat_indices))
        rows = xp.take_along_axis(
            xp.broadcast_to(table, (batch_size, *table.shape[1:])), flat_indices, axis=1
        )
        rows = rows.reshape(batch_size, *indices.shape[1:], *table.shape[2:])
        return xp.where(is_valid.reshape(*is_valid.shape, *event_axes), rows, np.nan)


def take(table: Expr, indices: Expr | np.ndarray) -> Expr:
    """Return `table[indices]` along the first axis. The result is missing where an index is."""
    index = indices if isinstance(indices, Expr) else create_constant(indices)
    if any(expr.metadata.drops_missing_rows for expr in walk_expressions([index])):
        raise ModelError(
            "This index comes from a Python function that was called without the missing rows,"
            " so its positions are not those of the data's rows."
        )
    index_mask = index.missing_mask
    if index.is_constant:
        index = _normalize_constant_index(index, table.shape[0])
    op = TakeOp(index.is_constant)

    def take_rows(expr: Expr) -> Expr:
        return apply_function(op, [expr, drop_metadata(index)], [None, 0], expr.shape[1:], expr.dtype)

    result = apply_rearrangement(table, take_rows)
    if index_mask is not None:
        index_mask = reshape(index_mask, index.shape + (1,) * (table.ndim - 1))
    missing_mask = union_masks([result.missing_mask, index_mask], result.shape)
    return result.replace(missing_mask=missing_mask, coordinates=index.coordinates)


def _normalize_constant_index(index: Expr, length: int) -> Expr:
    """Return `index` without negative values or a mask. Raise ModelError if it is invalid for an axis of `length`."""
    values = index.array
    if index.missing_mask is not None and index.missing_mask.is_constant:
        values = np.where(index.missing_mask.array, 0, values)
    is_invalid = (values != np.floor(values)) | (values < -length) | (values >= length)
    if is_invalid.any():
        raise ModelError(
            f"The index {values[is_invalid].flat[0]:g} is not a position among {length} values, "
            f"which count from 0 to {length - 1}.",
            "To have one value for each group, declare the node by its column: a[group] ~ ...",
        )
    return create_constant(values % length, "integer").replace(coordinates=index.coordinates)


def apply_subscript(x: Expr, key: Sequence[Index]) -> Expr:
    """Return `x[*key]`. Indices that vary from draw to draw must come first, followed only by full slices."""
    if not key:
        return x
    if len(key) == 1 and isinstance(key[0], Expr) and key[0].dtype == "boolean":
        return _select_by_mask(x, key[0])
    if x.ndim == len(key) == 1 and x.missing_mask is not None and not x.missing_mask.is_constant:
        result = _index_from_variable_end(x, x.missing_mask, key[0])
        if result is not None:
            return result
    index_count = sum(part is not None and part is not Ellipsis for part in key)
    if index_count > x.ndim:
        raise ModelError(f"There are more indices ({index_count}) than the shape {x.shape} has axes.")
    indices = [part for part in key if isinstance(part, Expr)]
    has_leading_integers = all(
        isinstance(part, Expr) and part.dtype != "boolean" for part in key[: len(indices)]
    )
    if indices and has_leading_integers and all(part == _FULL_SLICE for part in key[len(indices) :]):
        return _take_leading_axes(x, indices)
    return _apply_constant_subscript(x, key)


def _apply_constant_subscript(x: Expr, key: Sequence[Index]) -> Expr:
    """Return `x[*key]` for any constant `key`. NumPy determines which elements it selects."""
    numpy_key: tuple[Any, ...] = tuple(
        _convert_to_numpy_index(part) if isinstance(part, Expr) else part for part in key
    )
    try:
        flat_indices = np.arange(x.size).reshape(x.shape)[numpy_key]
    except (IndexError, ValueError) as error:
        raise ModelError(f"This index is invalid for the shape {x.shape}: {error}.") from None
    if any(isinstance(part, np.ndarray) for part in numpy_key):
        result = take(reshape(x, (x.size,)), flat_indices)
    else:
        batched_key = (
            _FULL_SLICE,
            *(int(part) if isinstance(part, np.integer) else part for part in numpy_key),
        )
        result = apply_array_rearrangement(x, lambda values: values[batched_key], flat_indices.shape)
    return result.replace(coordinates=x.coordinates) if key[0] == _FULL_SLICE else result


def _convert_to_numpy_index(index: Expr) -> np.ndarray | np.generic:
    if not index.is_constant:
        raise ModelError("An index that depends on the draw must come first, and cannot mix with slices.")
    is_fractional = index.array != np.floor(index.array)
    if is_fractional.any():
        raise ModelError(f"An index must be a whole number, not {index.array[is_fractional].flat[0]:g}.")
    return index.array.astype(bool if index.dtype == "boolean" else int)[()]


def _index_from_variable_end(x: Expr, missing_mask: Expr, index: Index) -> Expr | None:
    """Index the padded vector `x` so that negative indices count from its last value. None if `index` has none."""
    if isinstance(index, slice):
        start = index.start or 0
        stop = index.stop or 0
        if min(start, stop, index.step or 1) >= 0:
            return None
        if index.step not in (None, 1) or start < 0 < stop:
            raise ModelError(
                "The length of this array varies, so a slice with a negative part must have step 1,"
                f" and no positive stop after a negative start; got {start}:{stop or ''}:{index.step or 1}."
            )
        if start >= 0:
            # An element is within x[start:stop] if the one that is -stop later exists.
            shifted_mask = apply_subscript(missing_mask, [slice(start - stop, None)])
            return apply_subscript(x, [slice(start, x.size + stop)]).replace(missing_mask=shifted_mask)
        index = create_constant(np.arange(start, stop))
    if not isinstance(index, Expr) or not index.is_constant or (index.array >= 0).all():
        return None
    ordinals = np.arange(1.0, x.size + 1)
    length = apply_function(lambda mask: xp.max((mask == 0) * ordinals, axis=-1), [missing_mask], [1])
    absolute_index = apply_elementwise(lambda n, i: xp.where(i < 0, n + i, i), length, index)
    is_before_start = apply_predicate(lambda i: i < 0, absolute_index)
    return take(x, absolute_index.replace(missing_mask=is_before_start))


def _take_leading_axes(x: Expr, indices: Sequence[Expr]) -> Expr:
    """Return `x[*indices]` for integer `indices`, which broadcast."""
    if len(indices) == 1:
        return take(x, indices[0])
    sizes = x.shape[: len(indices)]
    # Taking from a range validates each index against its own axis.
    validated_indices = [
        take(create_constant(np.arange(size)), index) for size, index in zip(sizes, indices, strict=True)
    ]
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]

    def ravel_indices(*axis_indices: Array) -> Array:
        return sum(index * stride for index, stride in zip(axis_indices, strides, strict=True))

    flat_index = apply_elementwise(ravel_indices, *validated_indices)
    return take(reshape(x, (math.prod(sizes), *x.shape[len(indices) :])), flat_index)


def _select_by_mask(x: Expr, mask: Expr) -> Expr:
    """Return `x[mask]`. If `mask` varies from draw to draw, the result is padded to the size of `mask`."""
    if not mask.shape or x.shape[: mask.ndim] != mask.shape:
        raise ModelError(f"A mask of shape {mask.shape} cannot select from the shape {x.shape}.")
    find_common_coordinates([x, reshape(mask, mask.shape + (1,) * (x.ndim - mask.ndim))], x.ndim)
    is_dropped = union_masks([logical_not(drop_metadata(mask)), mask.missing_mask], mask.shape)
    rows = reshape(x, (mask.size, *x.shape[mask.ndim :]))
    if is_dropped is None:
        return rows
    if is_dropped.is_constant:
        return take(rows, np.flatnonzero(is_dropped.array == 0))
    is_dropped = reshape(is_dropped, (mask.size,))
    # A stable sort moves the dropped rows to the end, and keeps the others in order.
    order = apply_function(
        lambda flags: xp.argsort(flags, axis=-1, stable=True) * 1.0, [is_dropped], [1], is_dropped.shape
    )
    return take(rows, order.replace(missing_mask=take(is_dropped, order)))
