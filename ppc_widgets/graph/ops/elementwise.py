"""Elementwise operations and broadcasting, which propagate missing masks and coordinates."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Coordinates, DType, Expr, create_constant
from ppc_widgets.graph.op_metadata import OpFunction
from ppc_widgets.runtime.backend import Array, Shape, xp
from ppc_widgets.text import format_list


def apply_elementwise(function: OpFunction, *args: Expr, dtype: DType = "real") -> Expr:
    """Return the elementwise `function(*args)`, which is missing wherever an argument is."""
    shape = broadcast_shapes([arg.shape for arg in args])
    coordinates = find_common_coordinates(args, len(shape))
    missing_mask = union_masks([arg.missing_mask for arg in args], shape)
    result = apply_function(function, args, dtype=dtype)
    return result.replace(missing_mask=missing_mask, coordinates=coordinates)


def apply_predicate(function: OpFunction, *args: Expr) -> Expr:
    """Return the boolean `function(*args)` as 0.0 or 1.0, so that sums and differences of it are arithmetic."""
    return apply_elementwise(lambda *values: function(*values) * 1.0, *args, dtype="boolean")


def logical_not(x: Expr) -> Expr:
    return apply_predicate(lambda values: values == 0, x)


def promote_dtypes(exprs: Iterable[Expr]) -> DType:
    """Return the narrowest of "boolean", "integer" and "real" that holds the values of all `exprs`."""
    dtypes = {expr.dtype for expr in exprs}
    if "real" in dtypes:
        return "real"
    return "boolean" if dtypes == {"boolean"} else "integer"


def where(condition: Expr, a: Expr, b: Expr) -> Expr:
    """Return `a` where `condition` is true, else `b`. A missing element in the other branch has no effect."""
    result = apply_elementwise(
        lambda flags, x, y: xp.where(flags != 0, x, y), condition, a, b, dtype=promote_dtypes([a, b])
    )
    if a.missing_mask is None and b.missing_mask is None:
        return result
    branch_masks = [branch.missing_mask or create_constant(False) for branch in (a, b)]
    selected_mask = where(drop_metadata(condition), *branch_masks)
    return result.replace(missing_mask=union_masks([selected_mask, condition.missing_mask], result.shape))


def drop_metadata(x: Expr) -> Expr:
    """Return `x` without its missing mask and coordinates, so that missing elements expose their fill values."""
    if x.missing_mask is None and x.coordinates is None:
        return x
    return x.replace(missing_mask=None, coordinates=None)


def fill_missing_with_nan(x: Expr) -> Expr:
    """Return `x` with NaN at its missing elements, and without a mask."""
    if x.missing_mask is None:
        return x
    return where(x.missing_mask, create_constant(np.nan), drop_metadata(x))


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    """Return the shape to which `shapes` broadcast, or raise ModelError."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        distinct_shapes = dict.fromkeys(shape for shape in shapes if shape)
        raise ModelError(f"The shapes {format_list(distinct_shapes)} do not match.") from None


def find_common_coordinates(args: Sequence[Expr], ndim: int) -> Coordinates | None:
    """Return the coordinates of the first axis of `args` broadcast to `ndim` axes, or None if it has none.

    Raises
    ------
    ModelError
        If an axis of levels is aligned with rows of the data, or with other levels.
    """
    for labeled_arg in args:
        if labeled_arg.coordinates is not None:
            coordinates = labeled_arg.coordinates
            break
    else:
        return None
    axis = -labeled_arg.ndim
    for arg in args:
        if arg.ndim < labeled_arg.ndim:
            continue
        has_rows = arg.coordinates is None and arg.shape[axis] > 1
        has_other_levels = arg.coordinates is not None and arg.coordinates.labels != coordinates.labels
        if has_rows or has_other_levels:
            raise create_misalignment_error(coordinates)
    return coordinates if ndim == labeled_arg.ndim else None


def create_misalignment_error(coordinates: Coordinates) -> ModelError:
    """Create the error for an axis with `coordinates` that is combined with an axis without them."""
    columns = ", ".join(coordinates.columns)
    return ModelError(
        f"An array with one value for each level of {columns} is combined with an array of other rows,"
        " but levels are not rows.",
        f"Index it by each row's label, as in {coordinates.node_name}[{columns}].",
    )


def union_masks(masks: Sequence[Expr | None], shape: Shape) -> Expr | None:
    """Return the union of `masks`, broadcast to `shape`, or None if it is known to be empty."""
    distinct_masks = list(dict.fromkeys(drop_metadata(mask) for mask in masks if mask is not None))
    if not distinct_masks:
        return None
    union = functools.reduce(lambda a, b: apply_function(xp.maximum, [a, b], dtype="boolean"), distinct_masks)
    if union.is_constant and not union.array.any():
        return None
    return broadcast_to(union, shape)


def create_shape_template(shape: Shape) -> Expr:
    """Create a constant of `shape` that takes no memory. As an argument, it tells a function which rows to return."""
    return create_constant(np.broadcast_to(0.0, shape))


def broadcast_to(x: Expr, shape: Shape) -> Expr:
    """Return `x` and its missing mask broadcast to `shape`."""
    if x.shape == shape:
        return x
    result = apply_function(broadcast_like, [x, create_shape_template(shape)], dtype=x.dtype)
    missing_mask = None if x.missing_mask is None else broadcast_to(x.missing_mask, shape)
    return result.replace(missing_mask=missing_mask, support=x.support)


def broadcast_like(values: Array, template: Array) -> Array:
    """Return the array `values` broadcast against the array `template`."""
    return xp.broadcast_to(values, np.broadcast_shapes(np.shape(values), template.shape))
