"""Numerical means and variances of truncated distributions, for families without a closed form."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ppc_widgets.distributions.base import Distribution, Moments
from ppc_widgets.distributions.inverse_cdf import compute_truncated_quantile
from ppc_widgets.distributions.special import log, log_sum, replace_nonfinite
from ppc_widgets.runtime.backend import Array, Shape, is_traced, xp

_MAX_BLOCK_ELEMENTS = 2**20
_MAX_SUM_TERMS = 100_000

# The tanh-sinh quadrature rule on (0, 1). Many nodes round to 1, so `1 - node` is computed separately.
_STEP = 0.05
_GRID = np.arange(-3.2, 4.9, _STEP)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_GRID)))
_NODE_COMPLEMENTS = 1 / (1 + np.exp(np.pi * np.sinh(_GRID)))
_LOG_WEIGHTS = np.log(_STEP * np.pi * np.cosh(_GRID) * _NODES * _NODE_COMPLEMENTS)


def iterate_index_blocks(count: int, shape: Shape) -> Iterator[np.ndarray]:
    """Yield `range(count)` in blocks of bounded memory, each along a new axis that broadcasts before `shape`."""
    block_size = max(1, _MAX_BLOCK_ELEMENTS // max(1, math.prod(shape)))
    for start in range(0, count, block_size):
        yield np.arange(start, min(start + block_size, count)).reshape(-1, *(1,) * len(shape))


def combine_moments(parts: Sequence[Moments]) -> Moments:
    """Return the moments of the union of disjoint `parts`. A part without mass is ignored, even if its mean is NaN."""
    log_mass = log_sum([part.log_mass for part in parts])
    weights = [xp.exp(part.log_mass - replace_nonfinite(log_mass, 0.0)) for part in parts]
    means = [xp.where(part.log_mass == -np.inf, 0.0, part.mean) for part in parts]
    variances = [xp.where(part.log_mass == -np.inf, 0.0, part.variance) for part in parts]
    mean = sum(weight * part_mean for weight, part_mean in zip(weights, means, strict=True))
    variance = sum(
        weight * (part_variance + (part_mean - mean) ** 2)
        for weight, part_mean, part_variance in zip(weights, means, variances, strict=True)
    )
    return Moments(log_mass, mean, xp.where(xp.isinf(mean), np.inf, variance))


def compute_point_moments(
    distribution: Distribution,
    point_count: int,
    center: Array,
    evaluate_point: Callable[[Array], tuple[Array, Array]],
    *broadcast_arrays: Array,
) -> Moments:
    """Return the moments of a finite set of weighted points.

    Parameters
    ----------
    distribution
        The distribution that `evaluate_point` calls.
    point_count
        The number of points.
    center
        A point near the mean, about which the sums are taken to avoid cancellation.
    evaluate_point
        Maps an index, or a block of them, to the mass of each point and its offset from `center`.
    *broadcast_arrays
        Other arrays that the results of `evaluate_point` broadcast against.
    """
    shape = np.broadcast_shapes(distribution.get_batch_shape(), *map(np.shape, (center, *broadcast_arrays)))
    # The functions of a black-box family accept no extra axis, so they get one point at a time.
    indices = range(point_count) if distribution.is_black_box else iterate_index_blocks(point_count, shape)
    sums: list[Array] = [0.0, 0.0, 0.0]
    for index in indices:
        mass, offset = evaluate_point(index)
        terms = [mass, mass * offset, mass * offset * offset]
        if not distribution.is_black_box:
            terms = [xp.sum(term, axis=0) for term in terms]
        sums = [total + term for total, term in zip(sums, terms, strict=True)]
    total_mass, first_moment, second_moment = sums
    divisor = xp.where(total_mass == 0, 1.0, total_mass)
    shift = first_moment / divisor
    return Moments(log(total_mass), center + shift, second_moment / divisor - shift * shift)


def compute_moments_by_summation(
    distribution: Distribution, low: Array, high: Array, log_mass: Array
) -> tuple[Array, Array]:
    """Return the mean and variance of an integer `distribution` conditional on low < X <= high.

    `log_mass` is the log probability of the interval. The results are NaN where the sum has too many terms.
    """
    if distribution.is_black_box:
        first = compute_truncated_quantile(distribution, 1e-15, low, high)
        last = compute_truncated_quantile(distribution, 1 - 1e-15, low, high)
    else:
        first, last = distribution.support.bounds
    term_counts = replace_nonfinite(last - first + 1, 1.0)
    is_feasible = term_counts <= _MAX_SUM_TERMS

    def evaluate_point(index: Array) -> tuple[Array, Array]:
        x = first + index
        is_inside = (x > low) & (x <= high)
        return xp.exp(xp.where(is_inside, distribution.log_density(x) - log_mass, -np.inf)), index

    point_count = int(np.max(term_counts, initial=1, where=is_feasible))
    _, mean, variance = compute_point_moments(distribution, point_count, first, evaluate_point, log_mass)
    return xp.where(is_feasible, mean, np.nan), xp.where(is_feasible, variance, np.nan)


def compute_moments_by_quadrature(
    distribution: Distribution, low: Array, high: Array, log_mass: Array
) -> tuple[Array, Array]:
    """Return the mean and variance of a continuous `distribution` conditional on low < X <= high.

    `log_mass` is the log probability of the interval. Each side of a central point is integrated separately.
    """
    if distribution.is_black_box:
        center = compute_truncated_quantile(distribution, 0.5, low, high)
    else:
        center = distribution.get_support_point()
    center = xp.where(center <= low, low, xp.where(center >= high, high, center))
    # The length scale is the width of a uniform distribution with the same mass and the density at `center`.
    log_width = log_mass - distribution.log_density_unchecked(center)
    width = xp.exp(log_width)

    def integrate_side(direction: float, length: Array) -> Moments:
        is_infinite = length == np.inf
        is_empty = length == 0
        ratio = xp.where(is_infinite, 0.0, width / xp.where(is_infinite | is_empty, 1.0, length))

        def evaluate_point(index: Array) -> tuple[Array, Array]:
            denominator = _NODE_COMPLEMENTS[index] + ratio
            offset = direction * width * _NODES[index] / denominator
            x = xp.clip(center + offset, low, high)
            log_density = distribution.log_density(x)
            is_included = ~is_empty & (log_density > log_mass - log_width - 700) & (log_density < np.inf)
            if is_traced(log_density):  # where the density overflows, so does its gradient
                log_density = distribution.log_density(xp.where(is_included, x, center))
            log_weight = _LOG_WEIGHTS[index] + log_width + xp.log1p(ratio) - 2 * xp.log(denominator)
            return xp.exp(xp.where(is_included, log_density - log_mass + log_weight, -np.inf)), offset

        return compute_point_moments(distribution, len(_NODES), center, evaluate_point, log_mass)

    _, mean, variance = combine_moments(
        [integrate_side(-1.0, center - low), integrate_side(1.0, high - center)]
    )
    return mean, variance
