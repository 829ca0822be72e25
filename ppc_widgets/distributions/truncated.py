"""A distribution conditional on an interval."""

from functools import cached_property
from typing import Any

import numpy as np

from ppc_widgets.distributions.base import Distribution, Moments
from ppc_widgets.distributions.constraints import Support
from ppc_widgets.distributions.improper import Improper
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.wrappers import BoundedWrapper
from ppc_widgets.runtime.backend import Array, Shape, xp


@register_family
class Truncated(BoundedWrapper):
    """Truncated(f, lower=..., upper=...)

    The distribution `f`, conditional on a value from lower to upper. Values beyond the limits are neither
    recorded nor counted. If they are counted, use `Censored`.

    Parameters
    ----------
    f : distribution
        A univariate distribution with a CDF, or an improper prior.
    lower, upper : array_like, optional
        The inclusive limits, of which at least one is required. A column of limits can hold inf.

    Examples
    --------
    In a model: `y ~ Truncated(Normal(mu, sigma), lower=0)`.

    >>> model = ppc.Model("y ~ Truncated(Normal(0, 1), lower=0)")
    >>> round(model.log_density({"y": 1}), 3)
    -0.726
    """

    requirement = "lower and upper must leave some of the family's values between them"
    aliases = ("truncatednormal",)
    is_outcome_modifier = True

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.is_discrete = self.f.is_discrete
        self.has_atoms = self.f.has_atoms
        self.untruncated: Distribution = self.f
        if isinstance(self.f, Improper) and self.support.lower is not None and self.support.upper is not None:
            self.untruncated = self.f.restrict_to_interval(*self.support.bounds)
            self.is_proper = self.has_cdf = self.can_sample = self.untruncated.is_proper

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        lower, upper = self.limits
        base_lower, base_upper = self.f.support.bounds
        if self.f.support.integer:
            lower = xp.ceil(lower)
            upper = xp.floor(upper)
        return self._create_support(
            base_lower if self.lower is None else xp.maximum(lower, base_lower),
            base_upper if self.upper is None else xp.minimum(upper, base_upper),
        )

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        """The limits as a half-open interval, low < X <= high."""
        lower, upper = self.limits
        if self.lower is not None:
            lower = self.untruncated.get_left_limit(lower)
        return lower, upper

    @cached_property
    def log_mass(self) -> Array:
        """The log normalizing constant. It is inf where the interval has no mass, so that the density is 0."""
        if not self.is_proper:
            return 0.0
        log_mass = self.untruncated.log_interval_mass(*self.interval)
        return xp.where(log_mass == -np.inf, np.inf, log_mass)

    def validate_structure(self) -> None:
        self.require_limit()
        self.require_univariate()
        if self.f.is_proper:
            self.require_cdf()

    def is_valid(self) -> Array:
        lower, upper = self.support.bounds
        return lower <= upper if self.has_atoms else lower < upper

    def log_density_unchecked(self, x: Array) -> Array:
        return self.untruncated.log_density_unchecked(x) - self.log_mass

    def _intersect_interval(self, low: Array, high: Array) -> tuple[Array, Array]:
        return xp.maximum(low, self.interval[0]), xp.minimum(high, self.interval[1])

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        low, high = self._intersect_interval(low, high)
        return xp.where(low >= high, -np.inf, self.untruncated.log_interval_mass(low, high) - self.log_mass)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        if not self.can_sample:
            return super().sample_unchecked(rng, shape)
        return self.untruncated.sample_truncated(rng, shape, *self.interval)

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        return self.untruncated.sample_truncated(rng, shape, *self._intersect_interval(low, high))

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        moments = self.untruncated.compute_interval_moments(*self._intersect_interval(low, high))
        return moments._replace(log_mass=moments.log_mass - self.log_mass)

    def get_left_limit(self, x: Array) -> Array:
        return self.f.get_left_limit(x)
