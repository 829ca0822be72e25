"""Finite gradients for expressions whose value is finite although an intermediate value or derivative is not.

At `dose = 0`, `(dose/c)**h` is 0 for all `c` and `h`, but the chain rule multiplies an infinite derivative by
zero. The resulting NaN would spread to the whole gradient, so it is set to zero element by element, before
broadcast elements are summed.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np
lazy import jax

from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.op_metadata import OpFunction
from ppc_widgets.runtime.backend import Array, is_traced, xp


def find_calls_to_guard(exprs: Sequence[Expr]) -> set[Expr]:
    """Return the elementwise calls among `exprs`, which are in post-order, that are at or after a singularity."""
    unsafe: set[Expr] = set()
    overflowing: set[Expr] = set()
    for expr in exprs:
        if not expr.is_array or expr.name is not None:
            continue
        if _is_singular(expr) or not unsafe.isdisjoint(expr.args):
            unsafe.add(expr)
        if expr.metadata.can_overflow:
            overflowing.add(expr)
    # An overflow gives a finite result only through a later singular call, such as a division.
    if not unsafe:
        return set()
    return set(filter(_is_elementwise, unsafe | overflowing))


def _is_singular(expr: Expr) -> bool:
    """Return whether `expr` is a non-finite constant, or a call that may meet a singularity of its function."""
    if expr.function is None:
        return not np.isfinite(expr.value).all()
    if expr.function is operator.truediv and expr.args[1].is_constant:
        return not expr.args[1].array.all()
    return expr.metadata.is_singular


def _is_elementwise(expr: Expr) -> bool:
    has_array_operands = all(arg.is_array for arg in expr.args)
    return has_array_operands and expr.event_ndim == 0 and set(expr.arg_event_ndims) == {0}


def call_guarded(function: OpFunction, *operands: Array) -> Array:
    """Call an elementwise `function`, and replace non-finite elements of its operands' gradients by zero."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    return function(*(_create_guard()(xp.broadcast_to(x, shape)) if is_traced(x) else x for x in operands))


@functools.cache
def _create_guard() -> Callable[[Array], Array]:
    """Create an identity function whose backward pass drops non-finite cotangents."""
    guard = jax.custom_vjp(lambda x: x)
    guard.defvjp(
        lambda x: (x, None), lambda _, cotangent: (xp.where(xp.isfinite(cotangent), cotangent, 0.0),)
    )
    return guard
