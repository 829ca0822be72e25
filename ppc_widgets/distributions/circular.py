"""Moments of angles: of `VonMises`, alone or mixed with `Uniform` and exact zeros."""

from collections.abc import Iterator

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.bounded import Uniform, VonMises, wrap_angle
from ppc_widgets.distributions.mixtures import MixtureBase, PointMassAtZero
from ppc_widgets.runtime.backend import Array, special, xp

_NODE_COUNT = 48
_HALF_WIDTH = 8.0  # of the quadrature interval, in units of 1 / sqrt(kappa)


def is_circular(distribution: Distribution | None) -> bool:
    """Return whether the values of `distribution` are angles."""
    if distribution is None:
        return False
    families = set(_iterate_families(distribution))
    return VonMises in families and families <= {VonMises, Uniform, PointMassAtZero}


def compute_mean_direction(distribution: Distribution) -> Array:
    """Return the direction of the mean resultant vector, from -π to π."""
    if isinstance(distribution, VonMises):
        return distribution.mean()
    resultant = _compute_resultant(distribution)
    return xp.arctan2(xp.imag(resultant), xp.real(resultant))


def compute_unwrapped_direction(distribution: Distribution) -> Array:
    """Return the mean direction, without the jump at ±π if the family has a single `mu`."""
    return distribution.mu if isinstance(distribution, VonMises) else compute_mean_direction(distribution)


def compute_circular_variance(distribution: Distribution) -> Array:
    """Return 1 minus the length of the mean resultant vector."""
    return 1 - xp.abs(_compute_resultant(distribution))


def compute_residual_variance(distribution: Distribution) -> Array:
    """Return the expected square of the wrapped difference from the mean direction, in radians squared."""
    if isinstance(distribution, VonMises):  # independent of mu, which often has a value for each row
        distribution = VonMises(mu=0.0, kappa=distribution.kappa)
    return _compute_square_distance(distribution, compute_mean_direction(distribution))


def _iterate_families(distribution: Distribution) -> Iterator[type[Distribution]]:
    """Yield the family of `distribution`, or of each component of a mixture."""
    if isinstance(distribution, MixtureBase):
        with np.errstate(all="ignore"):
            components = distribution.weighted_components
        for _, component in components:
            yield from _iterate_families(component)
    else:
        yield type(distribution)


def _compute_resultant(distribution: Distribution) -> Array:
    """Return E[exp(iX)]."""
    if isinstance(distribution, MixtureBase):
        return sum(
            xp.exp(log_weight) * _compute_resultant(component)
            for log_weight, component in distribution.weighted_components
        )
    if isinstance(distribution, VonMises):
        return (1 - distribution.variance()) * xp.exp(1j * distribution.mu)
    if isinstance(distribution, Uniform):
        width = distribution.upper - distribution.lower
        return xp.sinc(width / (2 * np.pi)) * xp.exp(1j * distribution.mean())
    return 1.0


def _compute_square_distance(distribution: Distribution, direction: Array) -> Array:
    """Return E[wrap_angle(X - direction)²]."""
    if isinstance(distribution, MixtureBase):
        return sum(
            xp.exp(log_weight) * _compute_square_distance(component, direction)
            for log_weight, component in distribution.weighted_components
        )
    if isinstance(distribution, VonMises):
        kappa = distribution.kappa
        half_width = xp.minimum(np.pi, _HALF_WIDTH / xp.sqrt(kappa))
        total = 0.0
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODE_COUNT), strict=True):
            offset = node * half_width
            mass = weight * xp.exp(-2 * kappa * xp.sin(offset / 2) ** 2)
            total = total + mass * wrap_angle(distribution.mu + offset - direction) ** 2
        return total * half_width / (2 * np.pi * special.i0e(kappa))
    if isinstance(distribution, Uniform):
        upper = _integrate_square_angle(distribution.upper - direction)
        lower = _integrate_square_angle(distribution.lower - direction)
        return (upper - lower) / (distribution.upper - distribution.lower)
    return direction**2


def _integrate_square_angle(limit: Array) -> Array:
    """Return the integral of wrap_angle(t)² from 0 to `limit`."""
    wrapped = wrap_angle(limit)
    return (wrapped**3 + (limit - wrapped) * np.pi**2) / 3
