"""Operations that rearrange or join arrays without changing their elements."""

from collections.abc import Callable, Sequence

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_unvectorized
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.op_metadata import OpFunction
from ppc_widgets.graph.ops.elementwise import (
    broadcast_shapes,
    broadcast_to,
    drop_metadata,
    promote_dtypes,
    union_masks,
)
from ppc_widgets.runtime.backend import Array, Shape, xp
from ppc_widgets.text import format_list


def apply_rearrangement(x: Expr, rearrange: Callable[[Expr], Expr]) -> Expr:
    """Apply `rearrange`, which only moves or selects elements, to `x` and to its missing mask."""
    missing_mask = None if x.missing_mask is None else rearrange(x.missing_mask)
    result = rearrange(drop_metadata(x))
    # Bounds on each element still hold, but a joint constraint, such as a simplex, does not.
    support = x.support if x.support is not None and x.support.structure is None else None
    return result.replace(
        missing_mask=union_masks([missing_mask], result.shape), categories=x.categories, support=support
    )


def apply_array_rearrangement(x: Expr, function: OpFunction, shape: Shape) -> Expr:
    """Like `apply_rearrangement`, for a `function` of a batch of arrays whose result has `shape`."""
    return apply_rearrangement(x, lambda expr: apply_unvectorized(function, [expr], shape, expr.dtype))


def reshape(x: Expr, shape: Shape) -> Expr:
    if x.shape == shape:
        return x
    return apply_array_rearrangement(x, lambda values: values.reshape(values.shape[0], *shape), shape)


def transpose(x: Expr, axes: Sequence[int]) -> Expr:
    if list(axes) == sorted(axes):
        return x
    batched_axes = (0, *(axis + 1 for axis in axes))
    shape = tuple(x.shape[axis] for axis in axes)
    return apply_array_rearrangement(x, lambda values: xp.transpose(values, batched_axes), shape)


def concatenate(parts: Sequence[Expr]) -> Expr:
    """Join `parts` along their first axis."""
    shapes = [part.shape for part in parts]
    if len({shape[1:] for shape in shapes}) != 1 or () in shapes:
        raise ModelError(f"Arrays of the shapes {format_list(shapes)} cannot be joined.")
    shape = (sum(shape[0] for shape in shapes), *shapes[0][1:])
    result = apply_unvectorized(_concatenate_batches, parts, shape, promote_dtypes(parts))
    if all(part.missing_mask is None for part in parts):
        return result
    masks = [part.missing_mask or create_constant(np.zeros(part.shape, bool)) for part in parts]
    return result.replace(missing_mask=concatenate(masks))


def _concatenate_batches(*parts: Array) -> Array:
    batch_size = max(len(part) for part in parts)
    return xp.concatenate([xp.broadcast_to(part, (batch_size, *part.shape[1:])) for part in parts], axis=1)


def stack(parts: Sequence[Expr]) -> Expr:
    """Broadcast `parts` and join them along a new first axis, as the list `[a, b, c]` does."""
    shape = broadcast_shapes([part.shape for part in parts])
    return concatenate([reshape(broadcast_to(part, shape), (1, *shape)) for part in parts])
