"""Continuous families with a lower and an upper bound."""

import math
from functools import cached_property

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.constraints import NON_NEGATIVE, POSITIVE, UNIT, Support
from ppc_widgets.distributions.metadata import CONCENTRATION_PRIOR, PROBABILITY_LINKS, Argument, FormulaFamily
from ppc_widgets.distributions.positive import MIN_POSITIVE_FLOAT
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import (
    approximate_log_gamma_moments,
    log_beta,
    log_beta_tails,
    mask_imprecise,
)
from ppc_widgets.distributions.univariate import SizeBiased, Univariate
from ppc_widgets.runtime.backend import Array, Shape, special, xp
from ppc_widgets.runtime.numerics import softplus


@register_family
class Beta(SizeBiased):
    """Beta(a, b)

    A proportion strictly between 0 and 1. Beta(1, 1) is uniform. The mean is a / (a + b), and the variance
    is mean (1 - mean) / (a + b + 1).

    Parameters
    ----------
    a : array_like
        The first shape, like a prior count of successes.
    b : array_like
        The second shape, like a prior count of failures.

    Examples
    --------
    In a model: `p ~ Beta(2, 2)`.

    >>> model = ppc.Model("y ~ Beta(2, 2)")
    >>> round(model.log_density({"y": 0.5}), 3)
    0.405
    """

    arguments = (Argument("a", POSITIVE, is_location=True), Argument("b", POSITIVE))
    support = UNIT
    has_unconstrained_density = True
    location_complement = "b"
    formula_families = (
        FormulaFamily(
            "Beta",
            "Beta({kappa}*{m}, {kappa}*(1 - {m}))",
            PROBABILITY_LINKS,
            frozendict(kappa=CONCENTRATION_PRIOR),
        ),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        constant = mask_imprecise(log_beta(self.a, self.b), xp.minimum(self.a, self.b))
        return (self.a - 1) * xp.log(x) + (self.b - 1) * xp.log1p(-x) - constant

    def compute_unconstrained_log_density(self, unconstrained: Array) -> Array:
        constant = mask_imprecise(log_beta(self.a, self.b), xp.minimum(self.a, self.b))
        return -self.a * softplus(-unconstrained) - self.b * softplus(unconstrained) - constant

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log_beta_tails(self.a, self.b, x, 1 - x)[0]

    def log_sf_unchecked(self, x: Array) -> Array:
        return log_beta_tails(self.a, self.b, x, 1 - x)[1]

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return Beta(a=self.a + order, b=self.b).log_interval_mass(low, high)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.clip(rng.beta(self.a, self.b, shape), MIN_POSITIVE_FLOAT, 1 - 2**-53)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def variance(self) -> Array:
        total = self.a + self.b
        return self.a * self.b / (total**2 * (total + 1))

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        # The logit of a beta variable is the difference of the logarithms of two gamma variables.
        mean_a, variance_a = approximate_log_gamma_moments(self.a)
        mean_b, variance_b = approximate_log_gamma_moments(self.b)
        return mean_a - mean_b, xp.sqrt(variance_a + variance_b)


class IntervalDistribution(Univariate):
    """A family whose arguments `lower` and `upper` are the bounds of its support."""

    requirement = "lower must be below upper"

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(self.lower, self.upper)

    def is_valid(self) -> Array:
        return self.lower < self.upper


@register_family
class Uniform(IntervalDistribution):
    """Uniform(lower, upper)

    The uniform distribution, with mean (lower + upper) / 2 and variance (upper - lower)² / 12.

    Parameters
    ----------
    lower, upper : array_like
        The bounds.

    Examples
    --------
    In a model: `rho ~ Uniform(-1, 1)`.

    >>> model = ppc.Model("y ~ Uniform(-1, 1)")
    >>> round(model.log_density({"y": 0.5}), 3)
    -0.693
    """

    arguments = (Argument("lower"), Argument("upper"))
    aliases = ("dunif",)

    def log_density_unchecked(self, x: Array) -> Array:
        return np.zeros(np.shape(x)) - xp.log(self.upper - self.lower)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return xp.log((x - self.lower) / (self.upper - self.lower))

    def log_sf_unchecked(self, x: Array) -> Array:
        return xp.log((self.upper - x) / (self.upper - self.lower))

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return self.lower + (self.upper - self.lower) * rng.random(shape)

    def mean(self) -> Array:
        return (self.lower + self.upper) / 2

    def variance(self) -> Array:
        return (self.upper - self.lower) ** 2 / 12

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        truncated = Uniform(lower=xp.maximum(low, self.lower), upper=xp.minimum(high, self.upper))
        return truncated.mean(), truncated.variance()

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return 0.0, math.pi / math.sqrt(3)


@register_family
class LogUniform(IntervalDistribution):
    """LogUniform(lower, upper)

    A positive number whose logarithm is uniform, so that every order of magnitude is equally likely. The
    mean is (upper - lower) / log(upper / lower), and the variance is mean (lower + upper) / 2 - mean².

    Parameters
    ----------
    lower, upper : array_like
        The bounds of the value itself, not of its logarithm.

    Examples
    --------
    In a model: `mass ~ LogUniform(0.01, 100)`.

    >>> model = ppc.Model("y ~ LogUniform(0.01, 100)")
    >>> round(model.log_density({"y": 1}), 3)
    -2.22
    """

    arguments = (Argument("lower", POSITIVE), Argument("upper", POSITIVE))

    @property
    def _log_range(self) -> Array:
        return xp.log(self.upper) - xp.log(self.lower)

    def log_density_unchecked(self, x: Array) -> Array:
        return -xp.log(x) - xp.log(self._log_range)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return xp.log(xp.log1p((x - self.lower) / self.lower) / self._log_range)

    def log_sf_unchecked(self, x: Array) -> Array:
        return xp.log(xp.log1p((self.upper - x) / x) / self._log_range)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.minimum(self.lower * np.exp(self._log_range * rng.random(shape)), self.upper)

    def mean(self) -> Array:
        return (self.upper - self.lower) / self._log_range

    def variance(self) -> Array:
        return self.mean() * ((self.lower + self.upper) / 2 - self.mean())

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        truncated = LogUniform(lower=xp.maximum(low, self.lower), upper=xp.minimum(high, self.upper))
        return truncated.mean(), truncated.variance()

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return -self._log_range / 2, 1.8 + self._log_range / 4


@register_family
class VonMises(Distribution):
    """VonMises(mu, kappa)

    An angle in radians, from -π to π. The mean is the direction mu, and the variance is the circular
    variance, 1 - I₁(kappa) / I₀(kappa). It has no CDF.

    Parameters
    ----------
    mu : array_like
        The mean direction.
    kappa : array_like
        The concentration. A large value is like 1 / variance, and 0 makes all directions equally likely.

    Examples
    --------
    In a model: `heading ~ VonMises(mu, kappa)`.

    >>> model = ppc.Model("y ~ VonMises(0, 2)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.581
    """

    arguments = (Argument("mu", is_location=True), Argument("kappa", NON_NEGATIVE))
    support = Support(-math.pi, math.pi)
    has_cdf = False
    outcome_kind = "bounded"

    def log_density_unchecked(self, x: Array) -> Array:
        log_normalizer = xp.log(2 * math.pi * special.i0e(self.kappa))
        return -2 * self.kappa * xp.sin((x - self.mu) / 2) ** 2 - log_normalizer

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        # NumPy rejects a kappa of -0.0.
        return wrap_angle(self.mu + rng.vonmises(0.0, np.abs(self.kappa), shape))

    def mean(self) -> Array:
        return wrap_angle(self.mu)

    def variance(self) -> Array:
        return 1 - special.i1e(self.kappa) / special.i0e(self.kappa)


def wrap_angle(angle: Array) -> Array:
    """Return the equivalent of `angle` from -π to π."""
    return angle - 2 * math.pi * xp.round(angle / (2 * math.pi))
