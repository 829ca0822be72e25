"""Statistics of arrays along their last axis, for NumPy arrays and JAX tracers.

Each takes `included` after its arrays: None, or a mask of the elements to use. `reductions.apply_reduction` applies a
statistic to expressions.
"""

from collections.abc import Callable

import numpy as np

from ppc_widgets.graph.gradients import call_guarded
from ppc_widgets.runtime.backend import Array, is_traced, xp

type Statistic = Callable[..., Array]

_MIN_PARTITION_LENGTH = 2000  # above which `np.quantile`, which partitions, is faster than a sort


def fill_excluded(x: Array, included: Array | None, fill_value: float) -> Array:
    """Return `x` with `fill_value` at the elements that are not `included`."""
    return x if included is None else xp.where(included, x, fill_value)


def subtract_mean(x: Array, included: Array | None) -> Array:
    return x - reduce_mean(x, included)[..., None]


def _set_nan_if_empty(result: Array, x: Array, included: Array | None) -> Array:
    return result if included is None else xp.where(reduce_count(x, included) > 0, result, np.nan)


def reduce_count(x: Array, included: Array | None) -> Array:
    if included is None:
        return np.full((1, *x.shape[1:-1]), float(x.shape[-1]))
    return xp.sum(included * 1.0, axis=-1)


def reduce_sum(x: Array, included: Array | None) -> Array:
    return xp.sum(fill_excluded(x, included, 0.0), axis=-1)


def reduce_product(x: Array, included: Array | None) -> Array:
    return xp.prod(fill_excluded(x, included, 1.0), axis=-1)


def reduce_mean(x: Array, included: Array | None) -> Array:
    return reduce_sum(x, included) / reduce_count(x, included)


def reduce_min(x: Array, included: Array | None) -> Array:
    return _set_nan_if_empty(xp.min(fill_excluded(x, included, np.inf), axis=-1), x, included)


def reduce_max(x: Array, included: Array | None) -> Array:
    return _set_nan_if_empty(xp.max(fill_excluded(x, included, -np.inf), axis=-1), x, included)


def compute_variance(x: Array, included: Array | None, ddof: float = 1) -> Array:
    """Return the sum of squared deviations over `count - ddof`, or NaN unless that divisor is positive."""
    df = reduce_count(x, included) - ddof
    return reduce_sum(subtract_mean(x, included) ** 2, included) / xp.where(df > 0, df, np.nan)


def compute_standard_deviation(x: Array, included: Array | None, ddof: float = 1) -> Array:
    return call_guarded(xp.sqrt, compute_variance(x, included, ddof))


def compute_skewness(x: Array, included: Array | None) -> Array:
    deviations = subtract_mean(x, included)
    squares = deviations * deviations
    return reduce_mean(squares * deviations, included) / reduce_mean(squares, included) ** 1.5


def compute_kurtosis(x: Array, included: Array | None) -> Array:
    """Return the excess kurtosis, which is 0 for a normal distribution."""
    squares = subtract_mean(x, included) ** 2
    return reduce_mean(squares * squares, included) / reduce_mean(squares, included) ** 2 - 3


def compute_correlation(x: Array, y: Array, included: Array | None) -> Array:
    """Return the Pearson correlation of `x` and `y`."""
    x = subtract_mean(x, included)
    y = subtract_mean(y, included)
    cross_product = reduce_sum(x * y, included)
    return cross_product / xp.sqrt(reduce_sum(x * x, included)) / xp.sqrt(reduce_sum(y * y, included))


def compute_autocorrelation(x: Array, included: Array | None, k: int = 1) -> Array:
    """Return the autocorrelation at lag `k`. A pair with an excluded element contributes zero."""
    deviations = fill_excluded(subtract_mean(x, included), included, 0.0)
    return xp.sum(deviations[..., k:] * deviations[..., :-k], axis=-1) / xp.sum(deviations**2, axis=-1)


def sort_values(x: Array, included: Array | None) -> Array:
    """Sort `x`, with infinity for the excluded elements. One NaN makes the entire result NaN."""
    sorted_values = xp.sort(fill_excluded(x, included, np.inf), axis=-1)
    return xp.where(xp.isnan(sorted_values[..., -1:]), np.nan, sorted_values)


def compute_quantile(x: Array, included: Array | None, q: float = 0.5) -> Array:
    """Return the quantile `q`, with NumPy's default linear interpolation."""
    if included is None and not is_traced(x) and x.shape[-1] > _MIN_PARTITION_LENGTH:
        return np.quantile(x, q, axis=-1)
    sorted_values = sort_values(x, included)
    last_index = xp.maximum(reduce_count(x, included) - 1, 0)
    fractional_index = xp.broadcast_to(last_index * q, sorted_values.shape[:-1])[..., None]
    lower_index = xp.floor(fractional_index)
    lower = xp.take_along_axis(sorted_values, lower_index.astype(int), axis=-1)
    upper = xp.take_along_axis(sorted_values, xp.ceil(fractional_index).astype(int), axis=-1)
    # The first branch avoids inf - inf.
    quantile = xp.where(lower == upper, lower, lower + (upper - lower) * (fractional_index - lower_index))
    return _set_nan_if_empty(quantile[..., 0], x, included)


def compute_ks_uniform(left_cdf: Array, right_cdf: Array, included: Array | None) -> Array:
    """Return the one-sample Kolmogorov-Smirnov statistic, given P(X < x) and P(X <= x) at each value x."""
    count = reduce_count(left_cdf, included)[..., None]
    ranks = np.arange(left_cdf.shape[-1])
    distances = xp.maximum(
        (ranks + 1) / count - sort_values(right_cdf, included),
        sort_values(left_cdf, included) - ranks / count,
    )
    return xp.max(xp.where(ranks < count, distances, 0.0), axis=-1)


def compute_ks_two_sample(a: Array, b: Array) -> Array:
    """Return the two-sample Kolmogorov-Smirnov statistic of the batches `a` and `b`, where NaN means missing."""
    batch_size = max(len(a), len(b))
    samples = [xp.broadcast_to(sample, (batch_size, sample.shape[-1])) for sample in (a, b)]
    weights = [~xp.isnan(sample) / xp.sum(~xp.isnan(sample), axis=-1, keepdims=True) for sample in samples]
    pooled_values = xp.concatenate(samples, axis=-1)
    ecdf_increments = xp.concatenate([weights[0], -weights[1]], axis=-1)
    order = xp.argsort(pooled_values, axis=-1)
    distances = xp.abs(xp.cumsum(xp.take_along_axis(ecdf_increments, order, axis=-1), axis=-1))
    is_last_of_tie = xp.diff(xp.take_along_axis(pooled_values, order, axis=-1)) != 0
    return xp.max(distances[:, :-1] * is_last_of_tie, axis=-1)
