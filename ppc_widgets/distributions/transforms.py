"""Bijections between a support and the unconstrained space in which the sampler moves."""

import math

import numpy as np

from ppc_widgets.distributions.constraints import Support, compute_log_simplex
from ppc_widgets.distributions.positive import MIN_POSITIVE_FLOAT
from ppc_widgets.runtime.backend import Array, Shape, special, xp
from ppc_widgets.runtime.numerics import softplus


def get_unconstrained_shape(support: Support, shape: Shape) -> Shape:
    """Return the unconstrained shape of a value of `shape` in `support`."""
    if support.structure == "simplex":
        return (*shape[:-1], shape[-1] - 1)
    if support.structure == "correlation":
        return (*shape[:-2], shape[-1] * (shape[-1] - 1) // 2)
    return shape


def is_unbounded(support: Support) -> bool:
    """Return whether `support` has no bounds and no structure, so that its transform is the identity."""
    return support.lower is None and support.upper is None and support.structure is None


def constrain(support: Support, unconstrained: Array) -> Array:
    """Return the values in `support` that correspond to the real values `unconstrained`."""
    if support.structure == "simplex":
        return xp.exp(compute_log_simplex(unconstrained))
    if support.structure == "correlation":
        factor = _compute_correlation_factor(unconstrained)
        return factor @ xp.swapaxes(factor, -1, -2)
    if support.structure == "ordered":
        unconstrained = _convert_to_increasing(unconstrained)
    if support.lower is None:
        return unconstrained if support.upper is None else support.upper - xp.exp(-unconstrained)
    if support.upper is None:
        return xp.exp(unconstrained) if _is_zero(support.lower) else support.lower + xp.exp(unconstrained)
    return support.lower + (support.upper - support.lower) * special.expit(unconstrained)


def constrain_to_interior(support: Support, unconstrained: Array) -> Array:
    """Return `constrain(support, unconstrained)`, with the nearest interior float in place of a bound.

    The bounds of `support` must be 0, or 0 and 1.
    """
    values = xp.maximum(constrain(support, unconstrained), MIN_POSITIVE_FLOAT)
    if support.upper is None:
        return values
    return xp.minimum(values, np.nextafter(1.0, 0.0))


def compute_log_jacobian(support: Support, unconstrained: Array) -> Array:
    """Return the log Jacobian determinant of `constrain`, for each element or each structured vector or matrix."""
    if support.structure == "simplex":
        return xp.sum(compute_log_simplex(unconstrained), axis=-1)
    if support.structure == "correlation":
        size = _get_matrix_size(unconstrained)
        log_sech_squared = 2 * (math.log(2) - unconstrained - softplus(-2 * unconstrained))
        return xp.sum(log_sech_squared * (size - np.tril_indices(size, -1)[1]) / 2, axis=-1)
    if support.structure == "ordered":
        return xp.sum(unconstrained[..., 1:], axis=-1) + xp.sum(
            _compute_interval_log_jacobian(support, _convert_to_increasing(unconstrained)), axis=-1
        )
    return _compute_interval_log_jacobian(support, unconstrained)


def unconstrain(support: Support, x: np.ndarray) -> np.ndarray:
    """Return the inverse of `constrain` at `x`. This uses only NumPy."""
    if support.structure == "simplex":
        return np.log(x[..., :-1] / x[..., -1:])
    if support.structure == "correlation":
        factor = np.linalg.cholesky(x)
        residual_sd = np.sqrt(np.maximum(1 - (np.cumsum(factor**2, axis=-1) - factor**2), 0))
        rows, columns = np.tril_indices(x.shape[-1], -1)
        return np.arctanh(factor[..., rows, columns] / residual_sd[..., rows, columns])
    unconstrained = x
    if support.lower is not None or support.upper is not None:
        log_above_lower = 0 if support.lower is None else np.log(x - support.lower)
        log_below_upper = 0 if support.upper is None else np.log(support.upper - x)
        unconstrained = np.asarray(log_above_lower - log_below_upper)
    if support.structure == "ordered":
        return np.concatenate([unconstrained[..., :1], np.log(np.diff(unconstrained, axis=-1))], axis=-1)
    return unconstrained


def _is_zero(bound: Array) -> bool:
    return isinstance(bound, float) and bound == 0


def _compute_interval_log_jacobian(support: Support, unconstrained: Array) -> Array:
    if support.lower is None:
        return 0 * unconstrained if support.upper is None else -unconstrained
    if support.upper is None:
        return unconstrained
    return xp.log(support.upper - support.lower) + unconstrained - 2 * softplus(unconstrained)


def _convert_to_increasing(unconstrained: Array) -> Array:
    """Return increasing vectors from their first element and the logarithms of their differences."""
    return xp.cumsum(
        xp.concatenate([unconstrained[..., :1], xp.exp(unconstrained[..., 1:])], axis=-1), axis=-1
    )


def _get_matrix_size(unconstrained: Array) -> int:
    """Return k for a last axis of length k (k - 1) / 2."""
    return (1 + math.isqrt(1 + 8 * unconstrained.shape[-1])) // 2


def _compute_correlation_factor(unconstrained: Array) -> Array:
    """Return the Cholesky factor whose partial correlations are `tanh(unconstrained)`."""
    size = _get_matrix_size(unconstrained)
    indices = np.zeros((size, size), int)
    indices[np.tril_indices(size, -1)] = np.arange(unconstrained.shape[-1])
    partial = xp.tanh(unconstrained)[..., indices] * np.tri(size, k=-1)
    log_complements = xp.log1p(-(partial**2))
    return (partial + np.eye(size)) * xp.exp((xp.cumsum(log_complements, axis=-1) - log_complements) / 2)
