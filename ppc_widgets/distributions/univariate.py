"""Base classes of univariate families, which derive interval masses, truncated draws and moments from the CDF."""

from collections.abc import Callable

import numpy as np

from ppc_widgets.distributions.base import Distribution, Moments
from ppc_widgets.distributions.inverse_cdf import invert_by_bisection, sample_truncated
from ppc_widgets.distributions.moments import compute_moments_by_quadrature, compute_moments_by_summation
from ppc_widgets.distributions.special import is_all_true, log1mexp, log_difference
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape, is_traced, xp


class Univariate(Distribution):
    """A continuous or integer family. A subclass implements its tails only within the bounds of its support."""

    def log_cdf_unchecked(self, x: Array) -> Array:
        """Return `log_cdf(x)` for lower < x < upper, or in an integer family for an integer lower <= x < upper."""
        raise self._create_cdf_error()

    def log_sf_unchecked(self, x: Array) -> Array:
        """Return `log_sf(x)` for the same `x` as `log_cdf_unchecked`."""
        raise self._create_cdf_error()

    def log_cdf(self, x: Array) -> Array:
        is_below, x, is_above = self._mask_outside_support(x)
        return xp.where(is_below, -np.inf, xp.where(is_above, 0.0, self.log_cdf_unchecked(x)))

    def log_sf(self, x: Array) -> Array:
        is_below, x, is_above = self._mask_outside_support(x)
        return xp.where(is_below, 0.0, xp.where(is_above, -np.inf, self.log_sf_unchecked(x)))

    def _mask_outside_support(self, x: Array) -> tuple[Array, Array, Array]:
        """Return where the CDF at `x` is 0, `x` with a support point where it is 0 or 1, and where it is 1."""
        lower, upper = self.support.bounds
        if self.support.integer:
            x = xp.floor(x)
            lower = lower - 1
        is_below = xp.less_equal(x, lower)
        is_above = xp.greater_equal(x, upper)
        is_outside = is_below | is_above
        if not is_all_true(~is_outside):
            x = xp.where(is_outside, self.get_support_point(), x)
        return is_below, x, is_above

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        if is_all_true(high == np.inf):
            broadcast_low = low + np.zeros(np.shape(high))
            if (
                self.support.integer
                and self.support.lower is not None
                and is_all_true(low == self.support.lower)
            ):
                # Zero-truncated counts avoid the CDF, which JAX cannot differentiate in every argument.
                return log1mexp(self.log_density(broadcast_low))
            return self.log_sf(broadcast_low)
        if is_all_true(low == -np.inf):
            return self.log_cdf(high + np.zeros(np.shape(low)))
        return self._log_two_sided_mass(low, high)

    def _log_two_sided_mass(self, low: Array, high: Array) -> Array:
        """Return `log_interval_mass(low, high)` where both limits can be finite."""
        cdf_low, cdf_high = self._evaluate_at_limits(self.log_cdf, low, high)
        sf_low, sf_high = self._evaluate_at_limits(self.log_sf, low, high)
        use_cdf = cdf_high < sf_low  # the difference of the smaller tails has less cancellation
        larger = xp.where(use_cdf, cdf_high, sf_low)
        smaller = xp.where(use_cdf, cdf_low, sf_high)
        return log_difference(larger, smaller)

    def _evaluate_at_limits(
        self, log_tail: Callable[[Array], Array], low: Array, high: Array
    ) -> tuple[Array, Array]:
        """Return `log_tail(low)` and `log_tail(high)`. Under JAX they are stacked, so `log_tail` compiles once."""
        if not is_traced(low, high, *self.values.values()):
            return log_tail(low), log_tail(high)
        shape = np.broadcast_shapes(np.shape(low), np.shape(high), self.get_batch_shape())
        stacked = log_tail(xp.stack([xp.broadcast_to(low, shape), xp.broadcast_to(high, shape)]))
        return stacked[0], stacked[1]

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        return sample_truncated(self, rng, shape, low, high)

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        return invert_by_bisection(self, log_tail, is_upper_tail)

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        log_mass = self.log_interval_mass(low, high)
        is_empty = log_mass == -np.inf
        low = xp.where(is_empty, -np.inf, low)
        high = xp.where(is_empty, np.inf, high)
        mean, variance = self.compute_truncated_moments(low, high, xp.where(is_empty, 0.0, log_mass))
        return Moments(log_mass, mean, xp.maximum(variance, 0.0))

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        """Return the mean and variance conditional on low < X <= high, whose log probability `log_mass` is finite."""
        lower, upper = self.support.bounds
        if self.support.integer:
            mean, variance = compute_moments_by_summation(self, low, high, log_mass)
        else:
            mean, variance = compute_moments_by_quadrature(
                self, xp.maximum(low, lower), xp.minimum(high, upper), log_mass
            )
        try:
            has_mean = xp.isfinite(self.mean())
            has_variance = xp.isfinite(self.variance())
        except ModelError:
            return mean, variance
        # Quadrature cannot detect a divergent integral, but the untruncated moments can.
        has_left_tail = (low == -np.inf) & (lower == -np.inf)
        has_right_tail = (high == np.inf) & (upper == np.inf)
        divergent_mean = xp.where(has_left_tail, xp.where(has_right_tail, np.nan, -np.inf), np.inf)
        is_bounded = ~(has_left_tail | has_right_tail)
        mean = xp.where(has_mean | is_bounded, mean, divergent_mean)
        variance = xp.where(has_variance | is_bounded, variance, np.inf)
        return mean, variance


class SizeBiased(Univariate):
    """A family whose truncated moments follow in closed form from the CDF of its size-biased distribution."""

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        """Return `log_interval_mass(low, high)` for the density weighted by x**order, with `order` 1 or 2.

        For an integer family, the weight of order 2 is x (x - 1).
        """
        raise NotImplementedError

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        decrement = 1.0 if self.support.integer else 0.0  # `second_moment` is E[X (X - decrement)]
        mean = self.mean()
        first_moment = mean * xp.exp(self.log_size_biased_mass(1, low, high) - log_mass)
        mass_ratio = xp.exp(self.log_size_biased_mass(2, low, high) - log_mass)
        second_moment = (self.variance() + mean * (mean - decrement)) * mass_ratio
        return first_moment, second_moment - first_moment * (first_moment - decrement)
