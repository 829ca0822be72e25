"""Base classes that `Truncated`, `Censored` and `Rounded` share."""

from functools import cached_property

import numpy as np

from ppc_widgets.distributions.base import Moments, Wrapper
from ppc_widgets.distributions.constraints import Support
from ppc_widgets.distributions.metadata import BASE_FAMILY_ARGUMENT, Argument
from ppc_widgets.distributions.special import is_all_true
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape, xp


class IntervalMomentsWrapper(Wrapper):
    """A wrapper that derives its mean and variance from `compute_interval_moments`."""

    @cached_property
    def moments(self) -> Moments:
        """The moments over the entire real line."""
        return self.compute_interval_moments(-np.inf, np.inf)

    def mean(self) -> Array:
        return self.moments.mean if self.is_proper else super().mean()

    def variance(self) -> Array:
        return self.moments.variance if self.is_proper else super().variance()


class BoundedWrapper(IntervalMomentsWrapper):
    """A wrapper with a lower limit, an upper one or both."""

    arguments = (
        BASE_FAMILY_ARGUMENT,
        Argument("lower", None, optional=True),
        Argument("upper", None, optional=True),
    )

    @property
    def limits(self) -> tuple[Array, Array]:
        """The arguments `lower` and `upper`, with -inf and inf for an omitted one."""
        return Support(self.lower, self.upper).bounds

    def require_limit(self) -> None:
        """Raise ModelError if both `lower` and `upper` are omitted."""
        if self.lower is None and self.upper is None:
            raise ModelError(
                f"{self.name} needs a limit.", f"Give lower=, upper= or both: {self.name}(..., upper=10)."
            )

    def get_support_point(self) -> Array:
        return xp.clip(self.f.get_support_point(), *self.support.bounds)

    def _create_support(self, lower: Array, upper: Array) -> Support:
        """Return the support of `f` with the bounds `lower` and `upper`. An infinite bound becomes None."""
        return Support(
            None if is_all_true(lower == -np.inf) else lower,
            None if is_all_true(upper == np.inf) else upper,
            integer=self.f.support.integer,
            excluded=self.f.support.excluded_points,
        )


class CoarseningWrapper(IntervalMomentsWrapper):
    """The distribution of `coarsen(X)` for a latent X drawn from `f`, where `coarsen` is non-decreasing."""

    def coarsen(self, latent: Array) -> Array:
        """Return the value that is recorded for each `latent` value."""
        raise NotImplementedError

    def get_latent_threshold(self, x: Array) -> Array:
        """Return the t for which `coarsen(latent) <= x` if and only if `latent <= t`."""
        raise NotImplementedError

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        return self.f.log_interval_mass(self.get_latent_threshold(low), self.get_latent_threshold(high))

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return self.coarsen(self.f.sample(rng, shape))

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        latent_low = self.get_latent_threshold(low)
        latent_high = self.get_latent_threshold(high)
        return self.coarsen(self.f.sample_truncated(rng, shape, latent_low, latent_high))

    def get_support_point(self) -> Array:
        return self.coarsen(self.f.get_support_point())
