"""Pareto-smoothed importance sampling (Vehtari and others, 2024), vectorized over held-out units."""

import math

import numpy as np

from ppc_widgets.runtime.numerics import logsumexp

_MIN_GRID_SIZE = 30


@np.errstate(all="ignore")
def compute_psis_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return smoothed importance weights, and the Pareto shape k of their tail.

    Parameters
    ----------
    log_ratios
        Log importance ratios of shape (unit, draw).

    Returns
    -------
    weights
        Of the same shape. Each row sums to 1.
    k
        Of shape (unit,). It is -inf for constant weights, and inf where the tail cannot be fitted.
    """
    draw_count = log_ratios.shape[1]
    tail_length = int(min(draw_count / 5, 3 * math.sqrt(draw_count)))
    weights = np.exp(log_ratios - log_ratios.max(axis=1, keepdims=True))
    # These index the cutoff and then the tail above it, in increasing order.
    cutoff_rank = draw_count - tail_length - 1
    indices = np.argpartition(weights, cutoff_rank, axis=1)[:, cutoff_rank:]
    order = np.argsort(np.take_along_axis(weights, indices, 1), axis=1)
    indices = np.take_along_axis(indices, order, 1)
    largest = np.take_along_axis(weights, indices, 1)
    cutoff = largest[:, :1]
    tail = largest[:, 1:]
    k, scale = _fit_generalized_pareto(tail - cutoff)
    quantiles = np.expm1(-k * np.log1p(-(np.arange(tail_length) + 0.5) / tail_length)) * scale / k
    is_fitted = np.isfinite(quantiles).all(axis=1, keepdims=True)
    smoothed_tail = np.where(is_fitted, np.minimum(cutoff + quantiles, 1), tail)
    np.put_along_axis(weights, indices[:, 1:], smoothed_tail, 1)
    unfitted_k = np.where(cutoff > 1 - 1e-9, -np.inf, np.inf)
    return weights / weights.sum(axis=1, keepdims=True), np.where(is_fitted, k, unfitted_k)[:, 0]


def _fit_generalized_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shape k and the scale for each sorted row of `excess` (Zhang and Stephens, 2009).

    A weak prior shrinks k toward 0.5.
    """
    length = excess.shape[1]
    grid_size = _MIN_GRID_SIZE + math.isqrt(length)
    quartile = excess[:, int(length / 4 + 0.5) - 1, None]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))) / (3 * quartile)
    shapes = np.column_stack([np.log(1 - rate[:, None] * excess).mean(axis=1) for rate in rates.T])
    log_likelihood = length * (np.log(-rates / shapes) - shapes - 1)
    rate = (rates * np.exp(log_likelihood - logsumexp(log_likelihood)[:, None])).sum(axis=1, keepdims=True)
    k = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    return (length * k + 5) / (length + 10), -k / rate
