"""Continuous families with a lower bound and no upper bound."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from ppc_widgets.distributions.constraints import NON_NEGATIVE, POSITIVE, Support
from ppc_widgets.distributions.location_scale import Cauchy, Normal, StudentT
from ppc_widgets.distributions.metadata import (
    CONCENTRATION_PRIOR,
    DISPERSION_MISFITS,
    RESIDUAL_SCALE_PRIOR,
    AlternativeFamily,
    Argument,
    FormulaFamily,
    NestedFamily,
)
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import (
    LOG_2,
    LOG_PI,
    approximate_log_gamma_moments,
    log,
    log1mexp,
    log1mexp_of_log,
    log_gamma_cdf,
    log_gamma_sf,
    log_rising_factorial,
    log_student_tails,
    mask_imprecise,
)
from ppc_widgets.distributions.univariate import SizeBiased, Univariate
from ppc_widgets.runtime.backend import Array, Shape, special, xp

_WEIBULL_SHAPE_PRIOR = "LogNormal(0, 1.5)"
# Replaces a draw that underflows to 0, which is outside the support.
MIN_POSITIVE_FLOAT = np.finfo(float).tiny


class HalfDistribution(Univariate):
    """The absolute value of a `symmetric_family` that is centered on 0."""

    arguments: ClassVar[tuple[Argument, ...]] = (Argument("sigma", POSITIVE),)
    support = NON_NEGATIVE
    symmetric_family: ClassVar[type[Univariate]]

    @property
    def unfolded(self) -> Univariate:
        """The symmetric distribution before the absolute value is taken."""
        return self.symmetric_family(mu=0.0, **self.values)

    def log_density_unchecked(self, x: Array) -> Array:
        return LOG_2 + self.unfolded.log_density_unchecked(x)

    def log_sf_unchecked(self, x: Array) -> Array:
        return LOG_2 + self.unfolded.log_sf_unchecked(x)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.abs(self.unfolded.sample_unchecked(rng, shape))

    def get_support_point(self) -> Array:
        return self.sigma

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return xp.log(self.sigma), 1.0


@register_family
class HalfNormal(HalfDistribution):
    """HalfNormal(sigma)

    The absolute value of a Normal(0, sigma), with mean sigma sqrt(2/π) and variance sigma² (1 - 2/π).

    Parameters
    ----------
    sigma : array_like
        The scale. Values above 2 sigma have a probability of about 5%.

    Examples
    --------
    In a model: `tau ~ HalfNormal(5)`.

    >>> model = ppc.Model("y ~ HalfNormal(5)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.855
    """

    symmetric_family = Normal

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log(special.erf(x / (math.sqrt(2) * self.sigma)))

    def mean(self) -> Array:
        return self.sigma * math.sqrt(2 / math.pi)

    def variance(self) -> Array:
        return self.sigma**2 * (1 - 2 / math.pi)


@register_family
class HalfCauchy(HalfDistribution):
    """HalfCauchy(sigma)

    The absolute value of a Cauchy(0, sigma). Its mean and variance are infinite.

    Parameters
    ----------
    sigma : array_like
        The median.

    Examples
    --------
    In a model: `tau ~ HalfCauchy(5)`.

    >>> model = ppc.Model("y ~ HalfCauchy(5)")
    >>> round(model.log_density({"y": 1}), 3)
    -2.1
    """

    symmetric_family = Cauchy

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log(xp.arctan(x / self.sigma)) + (LOG_2 - LOG_PI)

    def mean(self) -> Array:
        return np.full(np.shape(self.sigma), np.inf)

    def variance(self) -> Array:
        return self.mean()


@register_family
class HalfStudentT(HalfDistribution):
    """HalfStudentT(nu, sigma)

    The absolute value of a StudentT(nu, 0, sigma). The mean is finite if nu > 1, and the variance if nu >
    2.

    Parameters
    ----------
    nu : array_like
        The degrees of freedom.
    sigma : array_like
        The scale.

    Examples
    --------
    In a model: `tau ~ HalfStudentT(3, 2.5)`.

    >>> model = ppc.Model("y ~ HalfStudentT(3, 2.5)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.328
    """

    arguments = (Argument("nu", POSITIVE), Argument("sigma", POSITIVE))
    symmetric_family = StudentT

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log_student_tails(self.nu, x / self.sigma)[1]

    def _compute_finite_mean(self) -> Array:
        """Return the mean where nu > 1, and an arbitrary finite value otherwise."""
        nu = xp.where(self.nu > 1, self.nu, 2.0)
        return 2 * self.sigma * xp.sqrt(nu / math.pi) * xp.exp(log_rising_factorial(nu / 2, 0.5)) / (nu - 1)

    def mean(self) -> Array:
        return xp.where(self.nu > 1, self._compute_finite_mean(), np.inf)

    def variance(self) -> Array:
        second_moment = self.sigma**2 * self.nu / xp.where(self.nu > 2, self.nu - 2, 1.0)
        return xp.where(self.nu > 2, second_moment - self._compute_finite_mean() ** 2, np.inf)


@register_family
class Exponential(SizeBiased):
    """Exponential(rate)

    The waiting time for an event: 0 or more, with mean 1 / rate and variance 1 / rate².

    Parameters
    ----------
    rate : array_like
        The expected number of events in a unit of time.

    Examples
    --------
    In a model: `wait ~ Exponential(rate)`.

    >>> model = ppc.Model("y ~ Exponential(2)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.307
    """

    arguments = (Argument("rate", POSITIVE, is_location=True, link="inverse"),)
    support = NON_NEGATIVE
    aliases = ("exp",)
    alternative_families = (
        AlternativeFamily(
            "Weibull",
            "Weibull({shape}, 1/({rate}))",
            DISPERSION_MISFITS,
            frozendict(shape=_WEIBULL_SHAPE_PRIOR),
        ),
        AlternativeFamily(
            "LogNormal", "LogNormal(-log({rate}), {sigma})", priors=frozendict(sigma="HalfNormal(2.5)")
        ),
    )
    formula_families = (FormulaFamily("Exponential", "Exponential(1 / {m})", ("log",)),)

    def log_density_unchecked(self, x: Array) -> Array:
        return xp.log(self.rate) - self.rate * x

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log1mexp(-self.rate * x)

    def log_sf_unchecked(self, x: Array) -> Array:
        return -self.rate * x

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        return -(log_tail if is_upper_tail else np.log1p(-np.exp(log_tail))) / self.rate

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return Gamma(shape=1.0 + order, rate=self.rate).log_interval_mass(low, high)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.standard_exponential(shape) / self.rate

    def mean(self) -> Array:
        return 1 / self.rate

    def variance(self) -> Array:
        return 1 / self.rate**2

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return -xp.log(self.rate), 1.0


@register_family
class Gamma(SizeBiased):
    """Gamma(shape, rate)

    The gamma distribution above 0, with mean shape / rate and variance shape / rate².

    Parameters
    ----------
    shape : array_like
        The shape. An integer shape gives the waiting time for that many events.
    rate : array_like
        The rate, which is the reciprocal of the scale.

    Examples
    --------
    In a model: `nu ~ Gamma(2, 0.1)`.

    >>> model = ppc.Model("y ~ Gamma(2, 0.1)")
    >>> round(model.log_density({"y": 10}), 3)
    -3.303
    """

    arguments = (Argument("shape", POSITIVE), Argument("rate", POSITIVE, is_location=True, link="inverse"))
    support = POSITIVE
    has_unconstrained_density = True
    nested_families = (NestedFamily(Exponential, "shape", 1.0),)
    formula_families = (
        FormulaFamily(
            "Gamma", "Gamma({shape}, {shape} / {m})", ("log",), frozendict(shape=CONCENTRATION_PRIOR)
        ),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        return self._compute_log_normalizer() + (self.shape - 1) * xp.log(x) - self.rate * x

    def compute_unconstrained_log_density(self, unconstrained: Array) -> Array:
        return self._compute_log_normalizer() + self.shape * unconstrained - self.rate * xp.exp(unconstrained)

    def _compute_log_normalizer(self) -> Array:
        return mask_imprecise(self.shape * xp.log(self.rate) - special.gammaln(self.shape), self.shape)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log_gamma_cdf(self.shape, self.rate * x)

    def log_sf_unchecked(self, x: Array) -> Array:
        return log_gamma_sf(self.shape, self.rate * x)

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return Gamma(shape=self.shape + order, rate=self.rate).log_interval_mass(low, high)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.maximum(rng.standard_gamma(self.shape, shape) / self.rate, MIN_POSITIVE_FLOAT)

    def mean(self) -> Array:
        return self.shape / self.rate

    def variance(self) -> Array:
        return self.shape / self.rate**2

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        log_mean, variance = approximate_log_gamma_moments(self.shape)
        return log_mean - xp.log(self.rate), xp.sqrt(variance)


@register_family
class InverseGamma(Univariate):
    """InverseGamma(shape, scale)

    The reciprocal of a Gamma(shape, rate=scale), which is the conjugate prior for a variance. The mean is
    scale / (shape - 1) if shape > 1, and the variance is mean² / (shape - 2) if shape > 2.

    Parameters
    ----------
    shape : array_like
        The shape.
    scale : array_like
        The scale.

    Examples
    --------
    In a model: `variance ~ InverseGamma(3, 2)`.

    >>> model = ppc.Model("y ~ InverseGamma(3, 2)")
    >>> round(model.log_density({"y": 1}), 3)
    -0.614
    """

    arguments = (Argument("shape", POSITIVE), Argument("scale", POSITIVE))
    support = POSITIVE

    def log_density_unchecked(self, x: Array) -> Array:
        constant = self.shape * xp.log(self.scale) - special.gammaln(self.shape)
        return mask_imprecise(constant, self.shape) - (self.shape + 1) * xp.log(x) - self.scale / x

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log_gamma_sf(self.shape, self.scale / x)

    def log_sf_unchecked(self, x: Array) -> Array:
        return log_gamma_cdf(self.shape, self.scale / x)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return self.scale / rng.standard_gamma(self.shape, shape)

    def mean(self) -> Array:
        return _divide_or_inf(self.scale, self.shape - 1)

    def variance(self) -> Array:
        return _divide_or_inf(self.scale**2, (self.shape - 1) ** 2 * (self.shape - 2))

    def get_support_point(self) -> Array:
        return self.scale / self.shape

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        log_mean, variance = approximate_log_gamma_moments(self.shape)
        return xp.log(self.scale) - log_mean, xp.sqrt(variance)


@register_family
class LogNormal(SizeBiased):
    """LogNormal(mu, sigma)

    A positive number whose logarithm is Normal(mu, sigma). The median is exp(mu), the mean is exp(mu +
    sigma²/2), and the variance is mean² (exp(sigma²) - 1).

    Parameters
    ----------
    mu : array_like
        The mean of the logarithm.
    sigma : array_like
        The standard deviation of the logarithm.

    Examples
    --------
    In a model: `income ~ LogNormal(a + b*x, sigma)`.

    >>> model = ppc.Model("y ~ LogNormal(0, 1)")
    >>> round(model.log_density({"y": 2}), 3)
    -1.852
    """

    arguments = (Argument("mu", is_location=True, link="log"), Argument("sigma", POSITIVE))
    support = POSITIVE
    alternative_families = (
        AlternativeFamily("Weibull", "Weibull(1/({sigma}), exp({mu}))", ("tails", "skew")),
    )
    formula_families = (
        FormulaFamily(
            "LogNormal",
            "LogNormal({m}, {sigma})",
            ("identity",),
            frozendict(sigma=RESIDUAL_SCALE_PRIOR),
            is_log_scale=True,
        ),
    )

    @property
    def log_distribution(self) -> Normal:
        """The distribution of log(X)."""
        return Normal(**self.values)

    def log_density_unchecked(self, x: Array) -> Array:
        log_x = xp.log(x)
        return self.log_distribution.log_density_unchecked(log_x) - log_x

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self.log_distribution.log_cdf_unchecked(xp.log(x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return self.log_distribution.log_sf_unchecked(xp.log(x))

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        return np.exp(self.log_distribution.invert_log_tail(log_tail, is_upper_tail))

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return LogNormal(mu=self.mu + order * self.sigma**2, sigma=self.sigma).log_interval_mass(low, high)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.maximum(np.exp(self.log_distribution.sample_unchecked(rng, shape)), MIN_POSITIVE_FLOAT)

    def mean(self) -> Array:
        return xp.exp(self.mu + self.sigma**2 / 2)

    def variance(self) -> Array:
        return self.mean() ** 2 * xp.expm1(self.sigma**2)

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return self.mu, self.sigma


@register_family
class Weibull(SizeBiased):
    """Weibull(shape, scale)

    A lifetime that exceeds t with probability exp(-(t / scale)^shape). The mean is scale Γ(1 + 1/shape),
    and the variance is scale² Γ(1 + 2/shape) - mean².

    Parameters
    ----------
    shape : array_like
        The shape. The hazard increases with time if it is above 1.
    scale : array_like
        The scale.

    Examples
    --------
    In a model: `time ~ Weibull(shape, exp(a + b*treated))`.

    >>> model = ppc.Model("y ~ Weibull(1.5, 2)")
    >>> round(model.log_density({"y": 1}), 3)
    -0.988
    """

    arguments = (Argument("shape", POSITIVE), Argument("scale", POSITIVE, is_location=True))
    support = POSITIVE
    nested_families = (NestedFamily(Exponential, "shape", 1.0),)
    alternative_families = (
        AlternativeFamily("LogNormal", "LogNormal(log({scale}), 1/({shape}))", ("tails", "skew")),
        AlternativeFamily("Exponential", "Exponential(1/({scale}))"),
    )
    formula_families = (
        FormulaFamily("Weibull", "Weibull({shape}, {m})", ("log",), frozendict(shape=_WEIBULL_SHAPE_PRIOR)),
    )

    def _log_cumulative_hazard(self, x: Array) -> Array:
        return self.shape * (xp.log(x) - xp.log(self.scale))

    def log_density_unchecked(self, x: Array) -> Array:
        log_hazard = self._log_cumulative_hazard(x)
        return xp.log(self.shape) - xp.log(x) + log_hazard - xp.exp(log_hazard)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log1mexp_of_log(self._log_cumulative_hazard(x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return -xp.exp(self._log_cumulative_hazard(x))

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        if not is_upper_tail:
            return super().invert_log_tail(log_tail, is_upper_tail)
        return self.scale * (-log_tail) ** (1 / self.shape)

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return Gamma(shape=1 + order / self.shape, rate=1.0).log_interval_mass(
            -self.log_sf(low), -self.log_sf(high)
        )

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.maximum(
            self.scale * rng.standard_exponential(shape) ** (1 / self.shape), MIN_POSITIVE_FLOAT
        )

    def mean(self) -> Array:
        return self.scale * xp.exp(special.gammaln(1 + 1 / self.shape))

    def variance(self) -> Array:
        return self.scale**2 * xp.exp(special.gammaln(1 + 2 / self.shape)) - self.mean() ** 2

    def get_support_point(self) -> Array:
        return self.scale

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return xp.log(self.scale) - np.euler_gamma / self.shape, math.pi / math.sqrt(6) / self.shape


@register_family
class Pareto(Univariate):
    """Pareto(alpha, minimum)

    A power law, which exceeds x with probability (minimum / x)^alpha. The mean is alpha minimum / (alpha -
    1) if alpha > 1, and the variance is mean² / (alpha (alpha - 2)) if alpha > 2.

    Parameters
    ----------
    alpha : array_like
        The exponent of the tail.
    minimum : array_like
        The smallest value.

    Examples
    --------
    In a model: `size ~ Pareto(alpha, 1)`.

    >>> model = ppc.Model("y ~ Pareto(3, 1)")
    >>> round(model.log_density({"y": 2}), 3)
    -1.674
    """

    arguments = (Argument("alpha", POSITIVE), Argument("minimum", POSITIVE))

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(lower=self.minimum)

    def log_density_unchecked(self, x: Array) -> Array:
        return (xp.log(self.alpha) + self.alpha * xp.log(self.minimum)) - (self.alpha + 1) * xp.log(x)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log1mexp(self.log_sf_unchecked(x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return -self.alpha * xp.log1p((x - self.minimum) / self.minimum)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return self.minimum * np.exp(rng.standard_exponential(shape) / self.alpha)

    def mean(self) -> Array:
        return _divide_or_inf(self.alpha * self.minimum, self.alpha - 1)

    def variance(self) -> Array:
        return _divide_or_inf(self.alpha * self.minimum**2, (self.alpha - 1) ** 2 * (self.alpha - 2))

    def get_support_point(self) -> Array:
        return self.minimum * (1 + 1 / self.alpha)

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return xp.log(self.minimum / self.alpha), 1 + 1 / self.alpha


def _divide_or_inf(numerator: Array, denominator: Array) -> Array:
    """Return `numerator / denominator`, or inf where `denominator` is not positive and the moment diverges."""
    return xp.where(denominator > 0, numerator / xp.where(denominator > 0, denominator, 1.0), np.inf)
