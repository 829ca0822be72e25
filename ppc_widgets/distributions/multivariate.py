"""Families whose values are vectors or matrices."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ppc_widgets.distributions.base import Distribution, Wrapper
from ppc_widgets.distributions.constraints import (
    CORRELATION,
    COUNT,
    COVARIANCE,
    POSITIVE,
    SIMPLEX,
    Support,
    compute_log_simplex,
)
from ppc_widgets.distributions.discrete import MAX_COUNT
from ppc_widgets.distributions.metadata import BASE_FAMILY_ARGUMENT, Argument
from ppc_widgets.distributions.positive import MIN_POSITIVE_FLOAT
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import LOG_PI, LOG_SQRT_2PI, log, multiply_log
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape, special, xp
from ppc_widgets.runtime.linalg import cholesky, solve_triangular


@register_family
class MvNormal(Distribution):
    """MvNormal(mu, cov)

    The multivariate normal distribution of a vector, which lies along the last axis.

    Parameters
    ----------
    mu : array_like
        The mean vector.
    cov : array_like
        The covariance matrix. Its diagonal holds variances, not standard deviations.

    Examples
    --------
    In a model: `y ~ MvNormal(mu, outer(sd, sd) * R)`.

    >>> model = ppc.Model("y ~ MvNormal([0, 0], [[2, 1], [1, 2]])")
    >>> round(model.log_density({"y": [1, 0]}), 3)
    -2.721
    """

    arguments = (Argument("mu", event_ndim=1, is_location=True), Argument("cov", COVARIANCE, event_ndim=2))
    event_ndim = 1
    has_cdf = False
    aliases = ("multi_normal", "multivariatenormal")
    is_random_effect_prior = True

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        mu_shape = shapes["mu"]
        cov_shape = shapes["cov"]
        if len(cov_shape) < 2 or cov_shape[-1] != cov_shape[-2]:
            raise ModelError(
                f"MvNormal needs a square matrix for cov, but it has shape {cov_shape}.",
                "For independent elements use Normal, or diag(sd**2).",
            )
        if mu_shape[-1:] not in ((), (1,), cov_shape[-1:]):
            raise ModelError(
                f"MvNormal has {mu_shape[-1]} means, but cov is {cov_shape[-1]} × {cov_shape[-1]}."
            )
        return np.broadcast_shapes(mu_shape, cov_shape[:-1])

    @cached_property
    def cholesky_factor(self) -> Array:
        """The lower Cholesky factor of `cov`."""
        return cholesky(self.cov)

    def log_density_unchecked(self, x: Array) -> Array:
        z = solve_triangular(self.cholesky_factor, x - self.mu)
        constant = _sum_log_diagonal(self.cholesky_factor) + z.shape[-1] * LOG_SQRT_2PI
        return -0.5 * xp.sum(z * z, axis=-1) - constant

    def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        # An invalid cov gives a factor of NaN, so the domain check, a second factorization, is skipped.
        return self.mu + (self.cholesky_factor @ rng.standard_normal((*shape, 1)))[..., 0]

    def mean(self) -> Array:
        return self.mu

    def variance(self) -> Array:
        return xp.diagonal(self.cov, axis1=-2, axis2=-1)


@register_family
class Dirichlet(Distribution):
    """Dirichlet(alpha)

    A vector of positive proportions that sum to 1. The mean is alpha / sum(alpha), and the variance is mean
    (1 - mean) / (sum(alpha) + 1).

    Parameters
    ----------
    alpha : array_like
        A vector of concentrations, like prior counts of the categories. All ones is uniform.

    Examples
    --------
    In a model: `p ~ Dirichlet([1, 1, 1])`.

    >>> model = ppc.Model("y ~ Dirichlet([1, 1, 1])")
    >>> round(model.log_density({"y": [0.2, 0.5, 0.3]}), 3)
    0.693
    """

    arguments = (Argument("alpha", POSITIVE, event_ndim=1),)
    event_ndim = 1
    support = Support(lower=0.0, strict=True, structure="simplex")
    has_cdf = False
    has_unconstrained_density = True

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        if shapes["alpha"][-1:] in ((), (1,)):
            raise ModelError(
                "Dirichlet needs a vector for alpha, with a number for each of two or more categories.",
                "For three categories: Dirichlet([1, 1, 1]).",
            )
        return shapes["alpha"]

    def log_density_unchecked(self, x: Array) -> Array:
        return self._compute_log_normalizer() + xp.sum((self.alpha - 1) * xp.log(x), axis=-1)

    def compute_unconstrained_log_density(self, unconstrained: Array) -> Array:
        log_proportions = compute_log_simplex(unconstrained)
        return self._compute_log_normalizer() + xp.sum(self.alpha * log_proportions, axis=-1)

    def _compute_log_normalizer(self) -> Array:
        log_gammas = special.gammaln(xp.concatenate([self.alpha, self._alpha_sum], axis=-1))
        return log_gammas[..., -1] - xp.sum(log_gammas[..., :-1], axis=-1)

    @property
    def _alpha_sum(self) -> Array:
        return xp.sum(self.alpha, axis=-1, keepdims=True)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        if np.all(self.alpha > 0.1):
            gammas = rng.standard_gamma(self.alpha, shape)
        else:  # all of a vector's gammas could underflow, so they are drawn as logarithms
            log_gammas = (
                np.log(rng.standard_gamma(self.alpha + 1, shape))
                - rng.standard_exponential(shape) / self.alpha
            )
            gammas = np.exp(log_gammas - log_gammas.max(axis=-1, keepdims=True))
        return np.maximum(gammas / gammas.sum(axis=-1, keepdims=True), MIN_POSITIVE_FLOAT)

    def mean(self) -> Array:
        return self.alpha / self._alpha_sum

    def variance(self) -> Array:
        return self.mean() * (1 - self.mean()) / (self._alpha_sum + 1)


@register_family
class Multinomial(Distribution):
    """Multinomial(n, p)

    The number of independent trials in each category: a vector of integers that sum to n. The mean is n p,
    and the variance is n p (1 - p).

    Parameters
    ----------
    n : array_like
        The number of trials.
    p : array_like
        A vector of probabilities that sum to 1.

    Examples
    --------
    In a model: `votes ~ Multinomial(1447, p)`.

    >>> model = ppc.Model("y ~ Multinomial(4, [0.25, 0.75])")
    >>> round(model.log_density({"y": [1, 3]}), 3)
    -0.863
    """

    arguments = (Argument("n", COUNT), Argument("p", SIMPLEX, event_ndim=1, is_location=True))
    event_ndim = 1
    support = COUNT
    has_cdf = False
    invalid_data_hint = "The counts must add up to n."

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        return (*super().infer_shape(shapes), shapes["p"][-1])

    def log_density_unchecked(self, x: Array) -> Array:
        log_coefficient = special.gammaln(self.n + 1.0) - xp.sum(special.gammaln(x + 1.0), axis=-1)
        log_mass = log_coefficient + xp.sum(multiply_log(x, log(self.p)), axis=-1)
        return xp.where(xp.sum(x, axis=-1) == self.n, log_mass, -np.inf)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        is_representable = np.asarray(self.n <= MAX_COUNT)
        p = self.p / np.sum(self.p, axis=-1, keepdims=True)
        draws = rng.multinomial(np.where(is_representable, self.n, 0).astype(np.int64), p, size=shape[:-1])
        return np.where(is_representable[..., None], draws, np.nan)

    def mean(self) -> Array:
        return xp.expand_dims(self.n, -1) * self.p

    def variance(self) -> Array:
        return self.mean() * (1 - self.p)


@register_family
class LKJ(Distribution):
    """LKJ(k, eta)

    A correlation matrix, with density proportional to its determinant to the power eta - 1. Each
    correlation has mean 0 and variance 1 / (2 eta + k - 1).

    Parameters
    ----------
    k : int
        The number of rows and columns.
    eta : array_like
        The concentration. 1 is uniform, and a larger value favors weak correlations.

    Examples
    --------
    In a model: `R ~ LKJ(3, 2)`.

    >>> model = ppc.Model("y ~ LKJ(2, 2)")
    >>> round(model.log_density({"y": [[1, 0], [0, 1]]}), 3)
    -0.288
    """

    arguments = (Argument("k", None, kind="size"), Argument("eta", POSITIVE))
    event_ndim = 2
    support = CORRELATION
    has_cdf = False

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        k = shapes["k"]
        if k < 2:
            raise ModelError(f"LKJ needs k of 2 or more, not {k}.", "The size comes first: LKJ(k, eta).")
        return (*shapes["eta"], k, k)

    def log_density_unchecked(self, x: Array) -> Array:
        k = self.k
        log_gammas = special.gammaln(xp.expand_dims(self.eta, -1) + np.arange(k) / 2)
        log_volume = k * (k - 1) / 4 * LOG_PI + xp.sum(log_gammas, axis=-1) - k * log_gammas[..., -1]
        return 2 * (self.eta - 1) * _sum_log_diagonal(cholesky(x)) - log_volume

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        # The partial correlations are independent betas, and fill the Cholesky factor a column at a time.
        k = self.k
        factor = np.zeros(shape)
        residual_variance = np.ones(shape[:-1])
        for column in range(k):
            concentration = np.expand_dims(self.eta, -1) + max(k - 2 - column, 0) / 2
            partial = 2 * rng.beta(concentration, concentration, (*shape[:-2], k - 1 - column)) - 1
            factor[..., column, column] = np.sqrt(residual_variance[..., column])
            factor[..., column + 1 :, column] = partial * np.sqrt(residual_variance[..., column + 1 :])
            residual_variance[..., column + 1 :] *= 1 - partial**2
        return np.where(np.eye(k, dtype=bool), 1.0, factor @ np.swapaxes(factor, -1, -2))

    def mean(self) -> Array:
        return np.broadcast_to(np.eye(self.k), (*np.shape(self.eta), self.k, self.k))

    def variance(self) -> Array:
        return (1 - np.eye(self.k)) / (2 * xp.expand_dims(self.eta, (-2, -1)) + self.k - 1)


@register_family
class Ordered(Wrapper):
    """Ordered(f)

    A vector of independent draws in increasing order: a prior for cutpoints, or for the means of a mixture.
    The size of the node sets its length. Its mean and variance are not available.

    Parameters
    ----------
    f : distribution
        A continuous distribution, with the same arguments for all elements.

    Examples
    --------
    In a model: `cutpoints[4] ~ Ordered(Normal(0, 5))`.

    >>> model = ppc.Model("y[2] ~ Ordered(Normal(0, 5))")
    >>> round(model.log_density({"y": [-1, 1]}), 3)
    -4.404
    """

    arguments = (BASE_FAMILY_ARGUMENT,)
    event_ndim = 1

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.has_cdf = False
        self.support = replace(self.f.support, structure="ordered")

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        if shapes["f"][-1:] not in ((), (1,)):
            raise ModelError(
                "Ordered needs identical components, but the arguments of its family differ between them.",
                "Give it single numbers, and the node a size: c[3] ~ Ordered(Normal(0, 5)).",
            )
        return shapes["f"]

    def validate_structure(self) -> None:
        self.require_univariate()
        if self.f.has_atoms:
            raise ModelError(f"Ordered needs a continuous family, but draws from {self.f.name} can tie.")

    def log_density_unchecked(self, x: Array) -> Array:
        log_permutation_count = math.lgamma(np.shape(x)[-1] + 1)
        return log_permutation_count + xp.sum(
            self.f.log_density_unchecked(x) + np.zeros(np.shape(x)), axis=-1
        )

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.sort(self.f.sample(rng, shape), axis=-1)


def _sum_log_diagonal(factor: Array) -> Array:
    return xp.sum(xp.log(xp.diagonal(factor, axis1=-2, axis2=-1)), axis=-1)
