"""Built-in functions that create or rearrange arrays, and linear algebra."""

from collections.abc import Callable

import numpy as np

from ppc_widgets.distributions.constraints import SIMPLEX
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Expr, create_constant, validate_size
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    drop_metadata,
    find_common_coordinates,
    logical_not,
    where,
)
from ppc_widgets.graph.ops.indexing import apply_subscript
from ppc_widgets.graph.ops.matrix import matmul
from ppc_widgets.graph.ops.shape import concatenate, reshape, stack
from ppc_widgets.graph.ops.shape import transpose as permute_axes
from ppc_widgets.graph.ops.statistics import sort_values
from ppc_widgets.runtime.backend import xp
from ppc_widgets.runtime.linalg import cholesky as compute_cholesky
from ppc_widgets.runtime.numerics import logsumexp
from ppc_widgets.validation import validate_integer


def create_zeros(length: int) -> Expr:
    _validate_length("zeros", length)
    return create_constant(np.zeros(length))


def ones(length: int) -> Expr:
    _validate_length("ones", length)
    return create_constant(np.ones(length))


def arange(length: int) -> Expr:
    _validate_length("arange", length)
    return create_constant(np.arange(length))


def eye(length: int) -> Expr:
    _validate_length("eye", length, ndim=2)
    return create_constant(np.eye(length))


def sort(x: Expr) -> Expr:
    """Sort along the last axis. Missing elements are dropped if their indices are constant, and otherwise go last."""
    if not x.shape:
        raise ModelError("A single number cannot be sorted.")
    if x.missing_mask is not None and x.missing_mask.is_constant and x.ndim == 1:
        x = apply_subscript(x, [logical_not(x.missing_mask)])
    if x.missing_mask is None:
        return apply_function(
            lambda values: sort_values(values, None), [drop_metadata(x)], [1], x.shape[-1:], x.dtype
        )
    sorted_values = apply_function(
        lambda values, is_missing: sort_values(values, is_missing == 0),
        [drop_metadata(x), x.missing_mask],
        [1, 1],
        x.shape[-1:],
        x.dtype,
    )
    sorted_mask = sort(x.missing_mask)
    return where(sorted_mask, create_constant(0), sorted_values).replace(missing_mask=sorted_mask)


def softmax(x: Expr) -> Expr:
    _validate_complete("softmax", x)
    if not x.shape:
        raise ModelError("softmax needs a vector, not a single number.")
    probabilities = apply_function(
        lambda logits: xp.exp(logits - logsumexp(logits)[..., None]), [x], [1], x.shape[-1:]
    )
    return probabilities.replace(support=SIMPLEX, coordinates=x.coordinates)


def diag(x: Expr) -> Expr:
    """The diagonal matrix of a vector, or the diagonal of a matrix."""
    _validate_complete("diag", x)
    if x.ndim == 1:
        return apply_elementwise(xp.multiply, drop_metadata(x), eye(x.size))
    _validate_square("diag", x)
    return apply_function(lambda matrix: xp.diagonal(matrix, axis1=-2, axis2=-1), [x], [2], x.shape[-1:])


def outer(a: Expr, b: Expr) -> Expr:
    column = reshape(a, (a.size, 1)).replace(coordinates=None)
    row = reshape(b, (b.size,)).replace(coordinates=None)
    return apply_elementwise(xp.multiply, column, row)


def cholesky(x: Expr) -> Expr:
    _validate_square("cholesky", x)
    _validate_complete("cholesky", x)
    return apply_function(compute_cholesky, [x], [2], x.shape[-2:])


def transpose(x: Expr) -> Expr:
    return permute_axes(x, range(x.ndim)[::-1])


def concat(*parts: Expr) -> Expr:
    return concatenate([part if part.shape else reshape(part, (1,)) for part in parts])


def columns(*parts: Expr) -> Expr:
    """Stack `parts` along a new last axis, as for the logits of each row of a Categorical."""
    stacked = stack(parts)
    coordinates = find_common_coordinates(parts, stacked.ndim - 1)
    return permute_axes(stacked, [*range(1, stacked.ndim), 0]).replace(coordinates=coordinates)


def _validate_length(function_name: str, length: int, ndim: int = 1) -> None:
    validate_integer(f"The length of {function_name}", length, 1)
    validate_size((length,) * ndim)


def _validate_complete(function_name: str, x: Expr) -> None:
    if x.missing_mask is not None:
        raise ModelError(
            f"{function_name} cannot skip missing values.",
            "Fill them with completed(y), or select the other rows.",
        )


def _validate_square(function_name: str, x: Expr) -> None:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ModelError(f"{function_name} needs a square matrix, not the shape {x.shape}.")


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "ones": ones,
    "arange": arange,
    "eye": eye,
    "sort": sort,
    "softmax": softmax,
    "dot": matmul,
    "diag": diag,
    "outer": outer,
    "cholesky": cholesky,
    "transpose": transpose,
    "concat": concat,
    "columns": columns,
}
