"""Construction of function calls as expressions, with shape inference and constant folding."""

from collections.abc import Sequence

import numpy as np

from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import DType, Expr, get_batch_shape, get_event_shape, validate_size
from ppc_widgets.graph.op_metadata import OpFunction
from ppc_widgets.runtime.backend import Shape


def apply_function(
    function: OpFunction,
    args: Sequence[Expr],
    arg_event_ndims: Sequence[int | None] | None = None,
    event_shape: Shape = (),
    dtype: DType = "real",
) -> Expr:
    """Return the expression `function(*args)`. An array that depends on no reference is evaluated at once.

    The result has no missing mask and no coordinates. The functions in `ops` propagate those.

    Parameters
    ----------
    function : callable
        Takes and returns values with a batch axis.
    args : sequence of Expr
        The arguments. Their rows must broadcast.
    arg_event_ndims : sequence of (int or None), optional
        The number of event axes of each argument, or None for one without rows. By default the call is elementwise.
    event_shape : tuple of int
        The shape of each row of the result.
    dtype : DType
        The type of the result.
    """
    event_ndims = (0,) * len(args) if arg_event_ndims is None else tuple(arg_event_ndims)
    batch_shape = _broadcast_batch_shapes(args, event_ndims)
    shape = batch_shape + event_shape
    validate_size(shape)
    padded_args = []
    for arg, event_ndim in zip(args, event_ndims, strict=True):
        if arg.dtype == "family" and event_ndim is not None:
            arg = pad_distribution(arg, len(batch_shape) + event_ndim)
        padded_args.append(arg)
    expr = Expr(
        shape,
        dtype,
        function=function,
        args=tuple(padded_args),
        arg_event_ndims=event_ndims,
        event_ndim=len(event_shape),
        references=frozenset[str]().union(*(arg.references for arg in args)),
    )
    if expr.references or not expr.is_array:
        return expr
    value = np.asarray(evaluate_expression(expr, {}), dtype=float)
    return Expr(shape, dtype, value=np.broadcast_to(value, (1, *shape)))


def _broadcast_batch_shapes(args: Sequence[Expr], event_ndims: Sequence[int | None]) -> Shape:
    shapes = {
        get_batch_shape(arg, event_ndim)
        for arg, event_ndim in zip(args, event_ndims, strict=True)
        if event_ndim is not None
    }
    if len(shapes) > 1:
        return np.broadcast_shapes(*shapes)
    return shapes.pop() if shapes else ()


def apply_unvectorized(
    function: OpFunction, args: Sequence[Expr], shape: Shape, dtype: DType = "real"
) -> Expr:
    """Return `function(*args)` for a function without rows: it takes entire arguments, and returns `shape`."""
    return apply_function(function, args, [None] * len(args), shape, dtype)


def pad_distribution(distribution: Expr, ndim: int) -> Expr:
    """Return `distribution` with leading axes of length 1 up to `ndim` axes.

    A `Distribution` cannot be reshaped after construction, so the evaluator pads its arguments instead.
    """
    new_axis_count = ndim - distribution.ndim
    if new_axis_count <= 0:
        return distribution
    args = tuple(
        pad_distribution(arg, arg.ndim + new_axis_count) if arg.dtype == "family" else arg
        for arg in distribution.args
    )
    return distribution.replace(shape=(1,) * new_axis_count + distribution.shape, args=args)


def rebuild_with_args(expr: Expr, args: Sequence[Expr]) -> Expr:
    """Return the function of the call `expr` applied to `args`, which may have other rows."""
    assert expr.function is not None
    event_shape = get_event_shape(expr.shape, expr.event_ndim)
    rebuilt = apply_function(expr.function, args, expr.arg_event_ndims, event_shape, expr.dtype)
    return rebuilt.replace(support=expr.support)
