"""Location-scale families on the real line."""

import math
from typing import ClassVar

import numpy as np

from ppc_widgets.distributions.constraints import POSITIVE
from ppc_widgets.distributions.metadata import (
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
    LOG_SQRT_2PI,
    log1mexp,
    log1mexp_of_log,
    log_difference,
    log_student_density,
    log_student_tails,
    replace_nonfinite,
)
from ppc_widgets.distributions.univariate import Univariate
from ppc_widgets.runtime.backend import Array, Shape, special, xp
from ppc_widgets.runtime.numerics import softplus

_NU_PRIOR = "Gamma(2, 0.1)"
_MU_SIGMA = (Argument("mu", is_location=True), Argument("sigma", POSITIVE))


class LocationScale(Univariate):
    """The distribution of `mu + sigma * Z`. A subclass defines the standard variable Z."""

    arguments: ClassVar[tuple[Argument, ...]] = _MU_SIGMA
    outcome_kind = "real"

    def standard_log_density(self, z: Array) -> Array:
        """Return the log density of Z at `z`."""
        raise NotImplementedError

    def standard_log_cdf(self, z: Array) -> Array:
        """Return log P(Z <= z)."""
        raise NotImplementedError

    def standard_log_sf(self, z: Array) -> Array:
        """Return log P(Z > z)."""
        raise NotImplementedError

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        """Return a new array of `shape` with draws of Z."""
        raise NotImplementedError

    def compute_standard_moments(self) -> tuple[Array, Array]:
        """Return the mean and variance of Z."""
        raise NotImplementedError

    def log_density_unchecked(self, x: Array) -> Array:
        return self.standard_log_density((x - self.mu) / self.sigma) - xp.log(self.sigma)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self.standard_log_cdf((x - self.mu) / self.sigma)

    def log_sf_unchecked(self, x: Array) -> Array:
        return self.standard_log_sf((x - self.mu) / self.sigma)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        draws = self.sample_standard(rng, shape)
        draws *= self.sigma
        draws += self.mu
        return draws

    def mean(self) -> Array:
        return self.mu + self.sigma * self.compute_standard_moments()[0]

    def variance(self) -> Array:
        return self.sigma**2 * self.compute_standard_moments()[1]

    def get_support_point(self) -> Array:
        return self.mu

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array]:
        return self.mu, self.sigma


class Symmetric(LocationScale):
    """A location-scale family that is symmetric about `mu`."""

    def standard_log_sf(self, z: Array) -> Array:
        return self.standard_log_cdf(-z)

    def _log_two_sided_mass(self, low: Array, high: Array) -> Array:
        # An interval on the right is reflected to the left, so that only the CDF is needed.
        is_on_right = low - self.mu > self.mu - high
        reflected_low = xp.where(is_on_right, 2 * self.mu - high, low)
        reflected_high = xp.where(is_on_right, 2 * self.mu - low, high)
        cdf_low, cdf_high = self._evaluate_at_limits(self.log_cdf, reflected_low, reflected_high)
        return log_difference(cdf_high, cdf_low)


@register_family
class Normal(Symmetric):
    """Normal(mu, sigma)

    The normal distribution on the real line, with mean mu and variance sigma².

    Parameters
    ----------
    mu : array_like
        The mean.
    sigma : array_like
        The standard deviation, not a variance or a precision.

    Examples
    --------
    In a model: `y ~ Normal(a + b*x, sigma)`.

    >>> model = ppc.Model("y ~ Normal(0, 2)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.737
    """

    aliases = ("gaussian", "n", "dnorm")
    is_random_effect_prior = True
    alternative_families = (
        AlternativeFamily("StudentT", "StudentT({nu}, {mu}, {sigma})", ("tails",), frozendict(nu=_NU_PRIOR)),
        AlternativeFamily(
            "SkewNormal", "SkewNormal({mu}, {sigma}, {alpha})", ("skew",), frozendict(alpha="Normal(0, 4)")
        ),
    )
    formula_families = (
        FormulaFamily(
            "Normal",
            "Normal({m}, {sigma})",
            ("identity", "log"),
            frozendict(sigma=RESIDUAL_SCALE_PRIOR),
            aliases=("gaussian",),
        ),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        z = (x - self.mu) * (math.sqrt(0.5) / self.sigma)
        return (-LOG_SQRT_2PI - xp.log(self.sigma)) - z * z

    def standard_log_cdf(self, z: Array) -> Array:
        return special.log_ndtr(z)

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.standard_normal(shape)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        return self.mu + (-self.sigma if is_upper_tail else self.sigma) * special.ndtri_exp(log_tail)

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        def standardize_limit(limit: Array) -> tuple[Array, Array]:
            """Return the z-score of `limit` and the truncated standard density there. Both are 0 at infinity."""
            z = (replace_nonfinite(limit, self.mu) - self.mu) / self.sigma
            return z, xp.exp(xp.where(xp.isfinite(limit), -z * z / 2 - LOG_SQRT_2PI - log_mass, -np.inf))

        z_low, density_low = standardize_limit(low)
        z_high, density_high = standardize_limit(high)
        z_mean = density_low - density_high
        z_variance = 1 + (z_low - z_mean) * density_low - (z_high - z_mean) * density_high
        return self.mu + self.sigma * z_mean, self.sigma**2 * z_variance


@register_family
class StudentT(Symmetric):
    """StudentT(nu, mu, sigma)

    Student's t distribution on the real line, with heavier tails than the normal. The mean is mu if nu > 1,
    and the variance is sigma² nu / (nu - 2) if nu > 2.

    Parameters
    ----------
    nu : array_like
        The degrees of freedom.
    mu : array_like
        The location.
    sigma : array_like
        The scale.

    Examples
    --------
    In a model: `y ~ StudentT(4, mu, sigma)`.

    >>> model = ppc.Model("y ~ StudentT(4, 0, 1)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.539
    """

    arguments = (Argument("nu", POSITIVE), *_MU_SIGMA)
    aliases = ("t", "student_t")
    is_random_effect_prior = True
    nested_families = (NestedFamily(Normal, "nu", 0.0, is_reciprocal=True),)
    alternative_families = (AlternativeFamily("Normal", "Normal({mu}, {sigma})"),)
    formula_families = (
        FormulaFamily(
            "StudentT",
            "StudentT({nu}, {m}, {sigma})",
            ("identity", "log"),
            frozendict(sigma=RESIDUAL_SCALE_PRIOR, nu=_NU_PRIOR),
            aliases=("t", "student"),
        ),
    )

    def standard_log_density(self, z: Array) -> Array:
        return log_student_density(self.nu, z)

    def standard_log_cdf(self, z: Array) -> Array:
        tail = log_student_tails(self.nu, xp.where(z < 0, -z, z))[0] - LOG_2
        return xp.where(z < 0, tail, log1mexp(tail))

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.standard_t(self.nu, shape)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        nu = self.nu
        variance = xp.where(nu > 2, nu / xp.where(nu > 2, nu - 2, 1.0), np.inf)
        return xp.where(nu > 1, 0.0, np.nan), xp.where(nu > 1, variance, np.nan)


@register_family
class Cauchy(Symmetric):
    """Cauchy(mu, sigma)

    The Cauchy distribution on the real line. Its tails are so heavy that it has no mean or variance.

    Parameters
    ----------
    mu : array_like
        The median.
    sigma : array_like
        The distance from the median to each quartile.

    Examples
    --------
    In a model: `b ~ Cauchy(0, 2.5)`.

    >>> model = ppc.Model("y ~ Cauchy(0, 2.5)")
    >>> round(model.log_density({"y": 1}), 3)
    -2.209
    """

    def standard_log_density(self, z: Array) -> Array:
        return -LOG_PI - xp.log1p(z * z)

    def standard_log_cdf(self, z: Array) -> Array:
        return xp.log(xp.arctan2(1.0, -z)) - LOG_PI

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.standard_cauchy(shape)

    def mean(self) -> Array:
        return np.full(self.get_batch_shape(), np.nan)

    def variance(self) -> Array:
        return self.mean()


@register_family
class Laplace(Symmetric):
    """Laplace(mu, sigma)

    The double exponential distribution on the real line, with mean mu and variance 2 sigma².

    Parameters
    ----------
    mu : array_like
        The mode and mean.
    sigma : array_like
        The mean absolute deviation.

    Examples
    --------
    In a model: `b ~ Laplace(0, 1)`.

    >>> model = ppc.Model("y ~ Laplace(0, 1)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.693
    """

    def standard_log_density(self, z: Array) -> Array:
        return -LOG_2 - xp.abs(z)

    def standard_log_cdf(self, z: Array) -> Array:
        tail = xp.where(z < 0, z, -z) - LOG_2
        return xp.where(z < 0, tail, log1mexp(tail))

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.laplace(size=shape)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        return 0.0, 2.0


@register_family
class Logistic(Symmetric):
    """Logistic(mu, sigma)

    The distribution whose CDF is inv_logit((x - mu) / sigma), with mean mu and variance sigma² π² / 3.

    Parameters
    ----------
    mu : array_like
        The location.
    sigma : array_like
        The scale.

    Examples
    --------
    In a model: `y ~ Logistic(mu, sigma)`.

    >>> model = ppc.Model("y ~ Logistic(0, 1)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.627
    """

    def standard_log_density(self, z: Array) -> Array:
        return z - 2 * softplus(z)

    def standard_log_cdf(self, z: Array) -> Array:
        return -softplus(-z)

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.logistic(size=shape)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        return 0.0, math.pi**2 / 3


@register_family
class Gumbel(LocationScale):
    """Gumbel(mu, sigma)

    The extreme value distribution of maxima, on the real line with a long right tail. The mean is mu +
    0.5772 sigma, and the variance is sigma² π² / 6.

    Parameters
    ----------
    mu : array_like
        The mode.
    sigma : array_like
        The scale.

    Examples
    --------
    In a model: `flood ~ Gumbel(mu, sigma)`.

    >>> model = ppc.Model("y ~ Gumbel(0, 1)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.368
    """

    def standard_log_density(self, z: Array) -> Array:
        return -z - xp.exp(-z)

    def standard_log_cdf(self, z: Array) -> Array:
        return xp.where(z < -700, -np.inf, -xp.exp(xp.minimum(-z, 700.0)))

    def standard_log_sf(self, z: Array) -> Array:
        return log1mexp_of_log(-z)

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return rng.gumbel(size=shape)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        return np.euler_gamma, math.pi**2 / 6


@register_family
class SkewNormal(LocationScale):
    """SkewNormal(mu, sigma, alpha)

    The skew normal distribution on the real line. With d = alpha / sqrt(1 + alpha²), the mean is mu + sigma
    d sqrt(2/π) and the variance is sigma² (1 - 2 d² / π).

    Parameters
    ----------
    mu : array_like
        The location.
    sigma : array_like
        The scale.
    alpha : array_like
        The shape: positive for a right skew, negative for a left skew, and 0 for the normal.

    Examples
    --------
    In a model: `y ~ SkewNormal(mu, sigma, alpha)`.

    >>> model = ppc.Model("y ~ SkewNormal(0, 1, 3)")
    >>> round(model.log_density({"y": 1}), 3)
    -0.727
    """

    arguments = (*_MU_SIGMA, Argument("alpha"))
    nested_families = (NestedFamily(Normal, "alpha", 0.0),)
    alternative_families = (AlternativeFamily("Normal", "Normal({mu}, {sigma})"),)

    def standard_log_density(self, z: Array) -> Array:
        return _log_skew_density(z, self.alpha)

    def standard_log_cdf(self, z: Array) -> Array:
        return _log_skew_cdf(z, self.alpha)

    def standard_log_sf(self, z: Array) -> Array:
        return _log_skew_cdf(-z, -self.alpha)

    def sample_standard(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        folded = np.abs(rng.standard_normal(shape))
        noise = rng.standard_normal(shape)
        return (self.alpha * folded + noise) / np.hypot(1.0, self.alpha)

    def compute_standard_moments(self) -> tuple[Array, Array]:
        mean = math.sqrt(2 / math.pi) * self.alpha / xp.sqrt(1 + self.alpha**2)
        return mean, 1 - mean**2


_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(24)


def _log_skew_density(z: Array, alpha: Array) -> Array:
    return (LOG_2 - LOG_SQRT_2PI) - z * z / 2 + special.log_ndtr(alpha * z)


def _log_skew_cdf(z: Array, alpha: Array) -> Array:
    """Return the log CDF at `z` of the standard skew normal with shape `alpha`.

    Every case follows from the light tail. That is integrated by Gauss-Legendre quadrature, since the formula
    with Owen's T function loses all precision there.
    """
    abs_z = xp.minimum(xp.where(z < 0, -z, z), 1e100)
    abs_alpha = xp.where(alpha < 0, -alpha, alpha)
    decay_rate = xp.sqrt(1 + abs_alpha * abs_alpha)
    start = decay_rate * abs_z
    width = 72 / (xp.sqrt(start * start + 72) + start) / decay_rate  # the density falls by exp(36) over it
    points = abs_z[..., None] + width[..., None] * (_LEGENDRE_NODES + 1) / 2
    log_densities = _log_skew_density(-points, abs_alpha[..., None])
    total = xp.sum(_LEGENDRE_WEIGHTS * xp.exp(log_densities - log_densities[..., :1]), axis=-1)
    light_tail = log_densities[..., 0] + xp.log(total * width / 2)
    heavy_tail = log_difference(LOG_2 + special.log_ndtr(-abs_z), light_tail)
    heavy_complement = xp.log(xp.where(z < 0, 1.0, special.erf(abs_z / math.sqrt(2)) + xp.exp(light_tail)))
    below_zero = xp.where(alpha < 0, heavy_tail, light_tail)
    above_zero = xp.where(alpha < 0, log1mexp(light_tail), heavy_complement)
    return xp.where(z < 0, below_zero, above_zero)
