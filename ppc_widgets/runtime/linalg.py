"""Cholesky factorization and triangular solves on stacks of matrices, for NumPy arrays and JAX tracers."""

import numpy as np
lazy from jax.numpy import linalg as jax_linalg
lazy from jax.scipy.linalg import solve_triangular as jax_solve_triangular

from ppc_widgets.runtime.backend import Array, is_traced, xp

# Up to this vector length, unrolled elementwise arithmetic is faster than a LAPACK call for each vector.
MAX_UNROLLED_SIZE = 6


def cholesky(matrices: Array) -> Array:
    """Return the lower Cholesky factors of `matrices`. Only a matrix that is not positive definite gives NaN."""
    if is_traced(matrices):
        return jax_linalg.cholesky(matrices)
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full(matrices.shape, np.nan)
        return np.stack([cholesky(matrix) for matrix in matrices])


def solve_triangular(lower: Array, vectors: Array, transposed: bool = False) -> Array:
    """Solve `L x = v`, or `L' x = v` if `transposed`.

    Parameters
    ----------
    lower : array of shape (..., n, n)
        The lower triangular matrices `L`.
    vectors : array of shape (..., n)
        The right-hand sides `v`. Their leading axes broadcast with those of `lower`.
    transposed : bool
        Whether to use the transpose of each matrix.
    """
    size = vectors.shape[-1]
    batch_shape = np.broadcast_shapes(lower.shape[:-2], vectors.shape[:-1])
    if is_traced(lower, vectors):
        if size <= MAX_UNROLLED_SIZE:
            return _solve_unrolled(lower, vectors, transposed)
        lower = xp.broadcast_to(lower, (*batch_shape, size, size))
        columns = xp.broadcast_to(vectors, (*batch_shape, size))[..., None]
        return jax_solve_triangular(lower, columns, lower=True, trans=int(transposed))[..., 0]
    # Substitution handles one row of every matrix at a time, whereas LAPACK would be called once for each matrix.
    solution = np.zeros((*batch_shape, size))
    for i in reversed(range(size)) if transposed else range(size):
        row = lower[..., :, i] if transposed else lower[..., i, :]
        solution[..., i] = (vectors[..., i] - np.vecdot(row, solution)) / lower[..., i, i]
    return solution


def _solve_unrolled(lower: Array, vectors: Array, transposed: bool) -> Array:
    """Solve by substitution on single elements, without the in-place assignment that tracers do not support."""
    size = vectors.shape[-1]
    elements: dict[int, Array] = {}
    for i in reversed(range(size)) if transposed else range(size):
        partial_sum = 0
        for j, element in elements.items():
            coefficient = lower[..., j, i] if transposed else lower[..., i, j]
            partial_sum = partial_sum + coefficient * element
        elements[i] = (vectors[..., i] - partial_sum) / lower[..., i, i]
    return xp.stack([elements[i] for i in range(size)], axis=-1)
