"""Application of a statistic to expressions: to all elements, by group or along an axis, skipping missing elements."""

import math
from collections.abc import Sequence

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Coordinates, DType, Expr, create_constant
from ppc_widgets.graph.ops.elementwise import (
    broadcast_shapes,
    broadcast_to,
    drop_metadata,
    find_common_coordinates,
    union_masks,
)
from ppc_widgets.graph.ops.indexing import take
from ppc_widgets.graph.ops.shape import concatenate, reshape, transpose
from ppc_widgets.graph.ops.statistics import Statistic
from ppc_widgets.runtime.backend import Array


def apply_reduction(
    statistic: Statistic,
    values: Sequence[Expr],
    groups: tuple[np.ndarray, Coordinates] | None = None,
    axis: int | None = None,
    dtype: DType = "real",
) -> Expr:
    """Return `statistic` of `values`. An element is skipped if it is missing in any of them.

    Parameters
    ----------
    statistic : callable
        A function of arrays and a mask, like those in `ops.statistics`.
    values : sequence of Expr
        The statistic's arguments, which broadcast.
    groups : tuple of ndarray and Coordinates, optional
        Each row's group index and the groups' labels. The result then has one element for each group.
    axis : int, optional
        The axis to reduce. By default all axes are reduced.
    dtype : DType
        The type of the result.
    """
    shape = broadcast_shapes([value.shape for value in values])
    coordinates = find_common_coordinates(values, len(shape))
    size = math.prod(shape)
    if size == 0:
        raise ModelError(f"There are no values to summarise: the array has shape {shape}.")
    mask = union_masks([value.missing_mask for value in values], shape)
    args = [broadcast_to(drop_metadata(value), shape) for value in values]

    if axis is not None:
        if groups is not None:
            raise ModelError("Give either by= or axis=, not both.")
        if not -len(shape) <= axis < len(shape):
            raise ModelError(f"The shape {shape} has no axis {axis}.")
        axis %= len(shape)
        result = _reduce_axis(statistic, args, mask, axis, dtype)
        return result.replace(coordinates=coordinates if axis > 0 else None)

    args = [reshape(arg, (size,)) for arg in args]
    if mask is not None:
        mask = reshape(mask, (size,))
    if groups is None:
        return _reduce_all(statistic, args, mask, dtype)

    group_indices, group_coordinates = groups
    if group_indices.shape != shape[: group_indices.ndim] or coordinates is not None:
        raise ModelError(f"by= has shape {group_indices.shape}, but the values are not rows of that shape.")
    padded_shape = group_indices.shape + (1,) * (len(shape) - group_indices.ndim)
    flat_group_indices = np.broadcast_to(group_indices.reshape(padded_shape), shape).ravel()
    result = _reduce_groups(statistic, args, mask, flat_group_indices, dtype)
    return result.replace(coordinates=group_coordinates)


def _reduce_last_axis(
    statistic: Statistic, args: list[Expr], missing_mask: Expr | None, dtype: DType
) -> Expr:
    """Reduce the last axis of `args`. The result is missing where a constant `missing_mask` covers all of it."""
    if missing_mask is None:
        return apply_function(lambda *arrays: statistic(*arrays, None), args, [1] * len(args), dtype=dtype)

    def reduce_masked(*arrays: Array) -> Array:
        return statistic(*arrays[:-1], arrays[-1] == 0)

    result = apply_function(reduce_masked, [*args, missing_mask], [1] * (len(args) + 1), dtype=dtype)
    if missing_mask.is_constant and result.shape:
        is_empty = create_constant(missing_mask.array.all(axis=-1))
        return result.replace(missing_mask=union_masks([is_empty], result.shape))
    return result


def _reduce_axis(
    statistic: Statistic, args: list[Expr], missing_mask: Expr | None, axis: int, dtype: DType
) -> Expr:
    axes = [*(other for other in range(args[0].ndim) if other != axis), axis]
    if missing_mask is not None:
        missing_mask = transpose(missing_mask, axes)
    return _reduce_last_axis(statistic, [transpose(arg, axes) for arg in args], missing_mask, dtype)


def _reduce_all(statistic: Statistic, args: list[Expr], missing_mask: Expr | None, dtype: DType) -> Expr:
    """Reduce the vectors `args`. Elements that are always missing are removed, which is faster than masking."""
    if missing_mask is not None and missing_mask.is_constant and not missing_mask.array.all():
        present_indices = np.flatnonzero(missing_mask.array == 0)
        return _reduce_last_axis(statistic, [take(arg, present_indices) for arg in args], None, dtype)
    return _reduce_last_axis(statistic, args, missing_mask, dtype)


def _reduce_groups(
    statistic: Statistic, args: list[Expr], missing_mask: Expr | None, group_indices: np.ndarray, dtype: DType
) -> Expr:
    """Reduce the vectors `args` within each group, as the rows of padded matrices.

    Groups whose sizes are within a factor of 2 share a matrix, so that one large group does not pad all the others.
    """
    group_sizes = np.bincount(group_indices)
    group_starts = np.cumsum(group_sizes) - group_sizes
    sorted_rows = np.argsort(group_indices, kind="stable")
    size_classes = np.ceil(np.log2(group_sizes))
    results = []
    for size_class in np.unique(size_classes):
        groups = np.flatnonzero(size_classes == size_class)
        sizes = group_sizes[groups, None]
        offsets = np.arange(sizes.max())
        row_matrix = sorted_rows[group_starts[groups, None] + np.minimum(offsets, sizes - 1)]
        is_missing = None if missing_mask is None else take(missing_mask, row_matrix)
        is_padding = create_constant(offsets >= sizes)
        mask = union_masks([is_missing, is_padding], row_matrix.shape)
        results.append(_reduce_last_axis(statistic, [take(arg, row_matrix) for arg in args], mask, dtype))
    return take(concatenate(results), np.argsort(np.argsort(size_classes, kind="stable")))
