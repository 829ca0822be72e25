"""Exact sampling from a truncated univariate distribution, by rejection and then by inverting the CDF."""

from types import EllipsisType

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.runtime.backend import Array, Shape

_MAX_REJECTION_ROUNDS = 50
_MAX_REJECTION_ROUNDS_WITHOUT_CDF = 2000
_MIN_ACCEPTANCE_RATE = 0.05  # below this, inversion is faster than rejection


def sample_truncated(
    distribution: Distribution, rng: np.random.Generator, shape: Shape, low: Array, high: Array
) -> np.ndarray:
    """Return draws of `shape` from `distribution` conditional on low < X <= high.

    A draw is NaN where the interval has no mass, or where rejection fails for a distribution without a CDF.
    """
    low = np.broadcast_to(low, shape)
    high = np.broadcast_to(high, shape)
    draws = np.array(distribution.sample(rng, shape))
    is_pending = np.array((draws <= low) | (draws > high))
    max_rounds = _MAX_REJECTION_ROUNDS if distribution.has_cdf else _MAX_REJECTION_ROUNDS_WITHOUT_CDF
    for round_index in range(max_rounds):
        pending_count = np.count_nonzero(is_pending)
        if not pending_count:
            return draws
        subset, index = _select_elements(distribution, is_pending.copy())
        proposals = subset.sample(rng, low[index].shape)
        is_accepted = is_pending[index] & (proposals > low[index]) & (proposals <= high[index])
        updated = np.where(is_accepted, proposals, draws[index])
        draws[index] = updated
        is_pending[index] &= ~is_accepted
        is_inefficient = np.count_nonzero(is_accepted) < _MIN_ACCEPTANCE_RATE * pending_count
        if distribution.has_cdf and round_index >= 2 and is_inefficient:
            break
    if distribution.has_cdf and is_pending.any():
        subset, index = _select_elements(distribution, is_pending)
        probabilities = 1 - rng.random(low[index].shape)
        quantiles = compute_truncated_quantile(subset, probabilities, low[index], high[index])
        completed = np.where(is_pending[index], quantiles, draws[index])
        draws[index] = completed
        return draws
    return np.where(is_pending, np.nan, draws)


def compute_truncated_quantile(
    distribution: Distribution, probability: Array, low: Array, high: Array
) -> np.ndarray:
    """Return the quantile at `probability` of `distribution` conditional on low < X <= high."""
    log_mass = distribution.log_interval_mass(low, high)
    log_cdf = np.logaddexp(distribution.log_cdf(low), np.log(probability) + log_mass)
    log_sf = np.logaddexp(distribution.log_sf(high), np.log1p(-probability) + log_mass)
    log_cdf, log_sf, has_mass = np.broadcast_arrays(log_cdf, log_sf, log_mass > -np.inf)
    quantiles = np.full(log_cdf.shape, np.nan)
    # Each element inverts its smaller tail, whose logarithm is the more accurate.
    for is_upper_tail, log_tail in ((False, log_cdf), (True, log_sf)):
        mask = np.asarray(has_mass & ((log_sf < log_cdf) == is_upper_tail))
        if mask.any():
            subset, index = _select_elements(distribution, mask)
            inverted = subset.invert_log_tail(log_tail[index], is_upper_tail)
            updated = np.where(mask[index], inverted, quantiles[index])
            quantiles[index] = updated
    minimum = np.floor(low) + 1 if distribution.support.integer else low
    return np.clip(quantiles, minimum, high)


def invert_by_bisection(distribution: Distribution, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
    """Implement `Distribution.invert_log_tail` with only `log_cdf` and `log_sf`.

    Bisection runs on the bit patterns of floats, so 64 steps reach machine precision without an initial bracket.
    """
    is_integer = distribution.support.integer
    limit = 2.0**62 if is_integer else 1e300
    lower, upper = (
        np.broadcast_to(np.clip(bound, -limit, limit), log_tail.shape)
        for bound in distribution.support.bounds
    )
    left = _convert_to_ordinal(lower - 1 if is_integer else lower)
    right = _convert_to_ordinal(upper)
    for _ in range(64):
        middle = (left >> 1) + (right >> 1) + (left & right & 1)  # the mean, without overflow
        x = _convert_to_float(middle)
        excess = log_tail - distribution.log_sf(x) if is_upper_tail else distribution.log_cdf(x) - log_tail
        is_reached = np.where(np.isnan(excess), x > 0, excess >= 0)  # a tail is NaN only far from the root
        left = np.where(is_reached, left, middle)
        right = np.where(is_reached, middle, right)
        if is_integer and np.all(np.floor(_convert_to_float(right)) - np.floor(_convert_to_float(left)) <= 1):
            break
    root = _convert_to_float(right)
    return np.floor(root) if is_integer else root


def _convert_to_ordinal(x: np.ndarray) -> np.ndarray:
    """Return integers that have the order of the floats `x`, and that are consecutive for adjacent floats."""
    magnitude = np.asarray(np.abs(x), dtype=float).view(np.int64)
    return np.where(x < 0, -magnitude, magnitude)


def _convert_to_float(ordinal: np.ndarray) -> np.ndarray:
    """Invert `_convert_to_ordinal`."""
    return np.copysign(np.asarray(np.abs(ordinal)).view(float), ordinal)


def _select_elements(
    distribution: Distribution, mask: np.ndarray
) -> tuple[Distribution, np.ndarray | EllipsisType]:
    """Return the distribution of the elements in `mask`, and their index.

    A black-box distribution is returned with all elements, since its functions expect complete draws.
    """
    if distribution.is_black_box:
        return distribution, ...
    values = {}
    for argument, value in distribution.get_array_arguments():
        event_shape = np.shape(value)[np.ndim(value) - argument.event_ndim :]
        values[argument.name] = np.broadcast_to(value, mask.shape + event_shape)[mask]
    return type(distribution)(**values), mask
