"""The matrix product."""

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.ops.elementwise import (
    apply_predicate,
    create_misalignment_error,
    drop_metadata,
    union_masks,
    where,
)
from ppc_widgets.runtime.backend import Array


def matmul(a: Expr, b: Expr) -> Expr:
    """Return `a @ b`, where `b` is a vector or a matrix.

    The product of two vectors is a sum, so it skips missing elements. In any other product, an element that involves
    a missing element is missing.
    """
    if not a.shape or b.ndim not in (1, 2) or a.shape[-1] != b.shape[0]:
        raise ModelError(f"The shapes {a.shape} and {b.shape} do not match for a matrix product.")
    if b.coordinates is not None:
        is_aligned = (
            a.ndim == 1 and a.coordinates is not None and a.coordinates.labels == b.coordinates.labels
        )
        if not is_aligned:
            raise create_misalignment_error(b.coordinates)
    if a.ndim == b.ndim == 1:
        missing_mask = union_masks([a.missing_mask, b.missing_mask], a.shape)
        if missing_mask is not None:
            a = where(missing_mask, create_constant(0), drop_metadata(a))
            b = where(missing_mask, create_constant(0), drop_metadata(b))
    product = apply_function(multiply_matrices, [a, b], [1, None], b.shape[1:])
    if a.missing_mask is None and b.missing_mask is None:
        return product.replace(coordinates=a.coordinates if a.ndim > 1 else None)
    missing_counts = [
        matmul(a.missing_mask or create_constant(np.zeros(a.shape)), create_constant(np.ones(b.shape))),
        matmul(create_constant(np.ones(a.shape)), b.missing_mask or create_constant(np.zeros(b.shape))),
    ]
    masks = [apply_predicate(lambda count: count > 0, counts) for counts in missing_counts]
    return product.replace(missing_mask=union_masks(masks, product.shape))


def multiply_matrices(a: Array, b: Array) -> Array:
    """Return the matrix product of each pair in the batches `a` and `b`."""
    rows = a.reshape(len(a), -1, a.shape[-1])
    is_vector = b.ndim == 2
    if is_vector and len(a) == 1:
        return (b @ rows[0].T).reshape(len(b), *a.shape[1:-1])  # the entire batch in one BLAS call
    product = rows @ (b[..., None] if is_vector else b)
    return product.reshape(len(product), *a.shape[1:-1], *b.shape[2:])
