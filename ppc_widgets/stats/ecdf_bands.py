"""Simultaneous confidence bands for the ECDF of uniform values (Säilynoja, Bürkner and Vehtari, 2022)."""

import functools

import numpy as np
from scipy import special

_BISECTION_STEPS = 9


@functools.lru_cache(maxsize=32)
def compute_uniform_band(size: int, step_count: int, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """Return lower and upper bounds for the ECDF of `size` uniform values at 0, 1 / step_count, ..., 1.

    The entire ECDF is within them with probability at least `level`. They are pointwise binomial bounds, whose
    tail probability is found by bisection.
    """
    counts = np.arange(size + 1)
    points = np.arange(1, step_count)[:, None] / step_count
    log_choose = special.gammaln(size + 1) - special.gammaln(counts + 1) - special.gammaln(size - counts + 1)
    cdfs = np.exp(log_choose + counts * np.log(points) + (size - counts) * np.log1p(-points)).cumsum(axis=1)

    def compute_count_bounds(log_tail: float) -> tuple[np.ndarray, np.ndarray]:
        lower = np.array([cdf.searchsorted(np.exp(log_tail)) for cdf in cdfs], int)
        return np.append(lower, size), np.append(size - lower[::-1], size)

    conservative_log_tail = np.log((1 - level) / 2 / step_count)  # the Bonferroni correction
    pointwise_log_tail = np.log((1 - level) / 2)
    for _ in range(_BISECTION_STEPS):
        middle = (conservative_log_tail + pointwise_log_tail) / 2
        if _compute_band_coverage(*compute_count_bounds(middle)) >= level:
            conservative_log_tail = middle
        else:
            pointwise_log_tail = middle
    lower, upper = compute_count_bounds(conservative_log_tail)
    return np.append(0, lower / size), np.append(0, upper / size)


def _compute_band_coverage(lower: np.ndarray, upper: np.ndarray) -> float:
    """Return the exact probability that all cumulative counts are from `lower` to `upper`.

    The counts in the steps are distributed as independent Poisson variables, conditional on their total.
    """
    size = int(upper[-1])
    rate = upper[-1] / len(upper)
    previous_lower = np.append(0, lower[:-1])
    max_increment = int((upper - previous_lower).max())
    increments = np.arange(max_increment + 1)
    increment_masses = np.exp(increments * np.log(rate) - rate - special.gammaln(increments + 1))
    masses = np.ones(1)  # of each cumulative count from `offset` up, for paths that stayed in the band
    offset = 0
    for minimum, maximum in zip(lower, upper, strict=True):
        masses = np.convolve(masses, increment_masses)[minimum - offset : maximum - offset + 1]
        offset = minimum
    return float(masses.sum() / np.exp(size * np.log(size) - size - special.gammaln(size + 1)))
