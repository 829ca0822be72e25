"""A distribution whose values beyond a limit are recorded as that limit."""

from functools import cached_property
from typing import Any

import numpy as np

from ppc_widgets.distributions.base import Moments
from ppc_widgets.distributions.constraints import Support
from ppc_widgets.distributions.moments import combine_moments
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import is_all_true
from ppc_widgets.distributions.wrappers import BoundedWrapper, CoarseningWrapper
from ppc_widgets.runtime.backend import Array, xp


@register_family
class Censored(CoarseningWrapper, BoundedWrapper):
    """Censored(f, lower=..., upper=...) or Censored(f, event=column, by=column)

    A draw from `f` that is recorded as a limit if it is at or beyond that limit. The mean and variance are
    those of the recorded value.

    Parameters
    ----------
    f : distribution
        A univariate distribution with a CDF.
    lower, upper : array_like, optional
        The limits. A column of limits can hold inf.
    event : column, optional
        For survival times, in place of `upper`: 1 or True where the event was observed, and 0 or False
        where the time is only a lower bound. Replications draw their censoring times from the Kaplan-Meier
        estimate.
    by : column, optional
        With `event`, the groups that have separate distributions of censoring times.

    Examples
    --------
    In a model: `time ~ Censored(Weibull(shape, scale), event=died)`.

    >>> model = ppc.Model("y ~ Censored(Exponential(1), upper=2)")
    >>> round(model.log_density({"y": 2}), 3)
    -2.0
    """

    requirement = "lower must be below upper, and both must be integers if the family's values are"
    is_outcome_modifier = True

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.is_discrete = self.f.is_discrete
        self.has_atoms = True

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        base_lower, base_upper = self.f.support.bounds
        # An absent bound stays absent, even while JAX traces the other limit.
        return self._create_support(
            base_lower if self.lower is None and self.f.support.lower is None else self.coarsen(base_lower),
            base_upper if self.upper is None and self.f.support.upper is None else self.coarsen(base_upper),
        )

    def validate_structure(self) -> None:
        self.require_limit()
        self.require_cdf()

    def is_valid(self) -> Array:
        lower, upper = self.limits
        if self.f.support.integer:
            return (lower < upper) & (lower == xp.floor(lower)) & (upper == xp.floor(upper))
        return lower < upper

    def coarsen(self, latent: Array) -> Array:
        return xp.clip(latent, *self.limits)

    def get_latent_threshold(self, x: Array) -> Array:
        if is_all_true(xp.isinf(x)):
            return x
        lower, upper = self.limits
        return xp.where(x < lower, -np.inf, xp.where(x >= upper, np.inf, x))

    def get_left_limit(self, x: Array) -> Array:
        return self.f.get_left_limit(x) if self.is_discrete else super().get_left_limit(x)

    def log_density_unchecked(self, x: Array) -> Array:
        result = self.f.log_density(x)
        if self.lower is not None:
            result = xp.where(x <= self.lower, self.f.log_cdf(self.lower), result)
        if self.upper is not None:
            result = xp.where(x >= self.upper, self.f.log_sf(self.f.get_left_limit(self.upper)), result)
        return result

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        lower, upper = self.limits
        below_upper = upper if self.upper is None else self.f.get_left_limit(upper)
        parts = [self.f.compute_interval_moments(xp.maximum(low, lower), xp.minimum(high, below_upper))]
        for limit, tail in ((self.lower, (-np.inf, lower)), (self.upper, (below_upper, np.inf))):
            if limit is not None:
                log_mass = xp.where((low < limit) & (limit <= high), self.f.log_interval_mass(*tail), -np.inf)
                parts.append(Moments(log_mass, limit, 0.0))
        return combine_moments(parts)

    def is_censored(self, x: Array) -> Array:
        """Return whether each value of `x` is at or beyond a limit."""
        lower, upper = self.limits
        return (x <= lower) | (x >= upper)

    def impute_censored(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        """Return `x` with each censored value replaced by a draw from the tail of `f` beyond its limit."""
        lower, upper = self.limits
        low = np.where(x >= upper, self.f.get_left_limit(upper), -np.inf)
        high = np.where(x <= lower, lower, np.inf)
        shape = np.broadcast_shapes(np.shape(x), self.get_batch_shape())
        return np.where(self.is_censored(x), self.f.sample_truncated(rng, shape, low, high), x)
