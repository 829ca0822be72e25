"""NumPy functions that have a native implementation, which is vectorized over draws and can be differentiated.

Each has NumPy's semantics. It raises `UnsupportedArgumentsError` for arguments that only NumPy itself handles.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.ops.elementwise import apply_elementwise, where
from ppc_widgets.graph.ops.matrix import matmul
from ppc_widgets.graph.ops.shape import concatenate, reshape, transpose
from ppc_widgets.language.compiler.builtins import FUNCTIONS
from ppc_widgets.language.compiler.builtins.reductions import mark_nonzero
from ppc_widgets.runtime.backend import xp


class UnsupportedArgumentsError(Exception):
    """The native implementation does not cover these arguments, so NumPy's function must be called."""


def _require_supported(condition: bool) -> None:
    if not condition:
        raise UnsupportedArgumentsError


def _preserve_booleans(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """Wrap `function` so that it gives booleans if all its operands are booleans, as NumPy does."""

    @functools.wraps(function)
    def call_function(*args: Any, **options: Any) -> Expr:
        result = function(*args, **options)
        dtypes = {value.dtype for value in (*args, *options.values()) if isinstance(value, Expr)}
        return mark_nonzero(result) if dtypes == {"boolean"} else result

    return call_function


def _compute_std(x: Expr, *, by: Column | None = None, axis: int | None = None, ddof: int = 0) -> Expr:
    return FUNCTIONS["sd"](x, by=by, axis=axis, ddof=ddof)


def _compute_var(x: Expr, *, by: Column | None = None, axis: int | None = None, ddof: int = 0) -> Expr:
    return FUNCTIONS["var"](x, by=by, axis=axis, ddof=ddof)


def _compute_quantile(x: Expr, q: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
    _require_supported(q.is_constant and q.ndim <= 1)
    return FUNCTIONS["quantile"](x, q, by=by, axis=axis)


def _compute_percentile(x: Expr, q: Expr, *, axis: int | None = None) -> Expr:
    return _compute_quantile(x, apply_elementwise(lambda percent: percent / 100, q), axis=axis)


def _compute_cumsum(x: Expr) -> Expr:
    return FUNCTIONS["cumsum"](reshape(x, (x.size,)))


def _compute_diff(x: Expr) -> Expr:
    return FUNCTIONS["diff"](x.replace(coordinates=None))


def _count_nonzero(x: Expr, axis: int | None = None) -> Expr:
    return FUNCTIONS["sum"](mark_nonzero(x), axis=axis)


def _compute_dot(a: Expr, b: Expr) -> Expr:
    return _compute_matmul(a, b) if a.shape and b.shape else apply_elementwise(xp.multiply, a, b)


def _compute_matmul(a: Expr, b: Expr) -> Expr:
    _require_supported(b.ndim <= 2)
    return matmul(a, b)


def _compute_diag(x: Expr) -> Expr:
    _require_supported(x.ndim == 1 or x.shape == x.shape[:1] * 2)
    return FUNCTIONS["diag"](x)


def _compute_cholesky(x: Expr) -> Expr:
    """NumPy reads the lower triangle alone, whereas JAX averages the two triangles."""
    _require_supported(x.ndim >= 2 and x.shape[-1] == x.shape[-2])
    mirrored = transpose(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
    is_lower = create_constant(np.tri(x.shape[-1], dtype=bool))
    return FUNCTIONS["cholesky"](where(is_lower, x.replace(coordinates=None), mirrored))


def _concatenate_parts(parts: list[Expr], axis: int | None = 0) -> Expr:
    _require_supported(axis == 0)
    return concatenate(parts)


def _stack_horizontally(parts: list[Expr]) -> Expr:
    _require_supported(all(part.ndim <= 1 for part in parts))
    return FUNCTIONS["concat"](*parts)


def _convert_to_array(x: Expr) -> Expr:
    return x


_IDENTICAL_NAMES = """log log2 log10 log1p expm1 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh
square floor ceil sign arctan2 hypot logaddexp power exp where sum prod mean median round any all sort transpose"""
_BOOLEAN_PRESERVING_NAMES = "abs minimum maximum min max clip outer"

NUMPY_SPELLINGS: dict[object, Callable[..., Expr]] = {
    **{getattr(np, name): FUNCTIONS[name] for name in _IDENTICAL_NAMES.split()},
    **{getattr(np, name): _preserve_booleans(FUNCTIONS[name]) for name in _BOOLEAN_PRESERVING_NAMES.split()},
    np.std: _compute_std,
    np.var: _compute_var,
    np.quantile: _compute_quantile,
    np.percentile: _compute_percentile,
    np.cumsum: _compute_cumsum,
    np.count_nonzero: _count_nonzero,
    np.diff: _preserve_booleans(_compute_diff),
    np.dot: _preserve_booleans(_compute_dot),
    np.matmul: _preserve_booleans(_compute_matmul),
    np.diag: _preserve_booleans(_compute_diag),
    np.linalg.cholesky: _compute_cholesky,
    np.concatenate: _concatenate_parts,
    np.hstack: _stack_horizontally,
    np.array: _convert_to_array,
    np.asarray: _convert_to_array,
}
# Those that only move or select values, which may therefore be text.
TEXT_SPELLINGS = frozenset([np.where, np.sort, np.transpose, np.concatenate, np.hstack, np.array, np.asarray])
