"""Partially non-centered reparameterization of hierarchical parameters.

Suppose that the likelihood of element j is approximately Normal(estimate[j], 1 / sqrt(precision[j])). Given the
hyperparameters, the elements are then approximately normal, and the sampler moves their standard scores z. Zero
precision gives the non-centered form and infinite precision the centered one, element by element. The change of
variables is exact for any estimates and precisions: poor ones only slow the sampler.

Each `Reparameterization` takes the `prior` given the hyperparameters, and `z`, `estimate` and `precision`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppc_widgets.distributions import Distribution
from ppc_widgets.runtime.backend import Array, xp
from ppc_widgets.runtime.linalg import cholesky, solve_triangular


class ReparameterizedValue(NamedTuple):
    """The unconstrained `value` at z, the `log_jacobian` of that map, and each element's conditional `scale`."""

    value: Array
    log_jacobian: Array
    scale: Array


type Reparameterization = Callable[[Distribution, Array, Array, Array], ReparameterizedValue]


def reparameterize_loc_scale(
    prior: Distribution, z: Array, estimate: Array, precision: Array
) -> ReparameterizedValue:
    """Reparameterize independent elements whose prior has a location and a scale on the unconstrained scale."""
    loc_scale = prior.get_unconstrained_loc_scale()
    assert loc_scale is not None
    return _reparameterize_normal(*loc_scale, z, estimate, precision)


def reparameterize_affine(
    prior: Distribution, z: Array, estimate: Array, precision: Array
) -> ReparameterizedValue:
    """Shift and scale `z` without reading `prior`. Here `estimate` and `precision` include the prior's density."""
    scale = 1 / xp.sqrt(xp.where(precision > 0, precision, 1.0))
    return ReparameterizedValue(estimate + scale * z, xp.log(scale), scale)


def reparameterize_mvn(
    prior: Distribution, z: Array, estimate: Array, precision: Array
) -> ReparameterizedValue:
    """Reparameterize a multivariate normal, without inverting its covariance, which is often nearly singular."""
    factor = prior.cholesky_factor
    weighted_factor = xp.swapaxes(factor, -1, -2) * precision[..., None, :]
    precision_factor = cholesky(weighted_factor @ factor + np.eye(z.shape[-1]))  # in whitened coordinates
    shift = solve_triangular(precision_factor, _multiply_matrix_vector(weighted_factor, estimate - prior.mu))
    whitened = solve_triangular(precision_factor, shift + z, transposed=True)
    value = prior.mu + _multiply_matrix_vector(factor, whitened)
    diagonal = xp.diagonal(factor, axis1=-2, axis2=-1) / xp.diagonal(precision_factor, axis1=-2, axis2=-1)
    scale = 1 / xp.sqrt(1 / xp.sum(factor * factor, axis=-1) + precision)
    return ReparameterizedValue(value, xp.sum(xp.log(diagonal), axis=-1), scale)


def reparameterize_mvn_sequentially(
    prior: Distribution, z: Array, estimate: Array, precision: Array
) -> ReparameterizedValue:
    """Reparameterize many short normal vectors, such as varying slopes, each element given the earlier ones.

    This is slightly less accurate than `reparameterize_mvn`, but needs no factorization for each vector.
    """
    factor = prior.cholesky_factor
    conditional_locs = prior.mu + 0 * z
    elements = []
    for index in range(z.shape[-1]):
        loc = conditional_locs[..., index]
        scale = factor[..., index, index]
        element = _reparameterize_normal(
            loc, scale, z[..., index], estimate[..., index], precision[..., index]
        )
        elements.append(element)
        conditional_locs = conditional_locs + factor[..., index] * ((element.value - loc) / scale)[..., None]
    values, log_jacobians, scales = zip(*elements, strict=True)
    return ReparameterizedValue(xp.stack(values, axis=-1), sum(log_jacobians), xp.stack(scales, axis=-1))


def _reparameterize_normal(
    prior_loc: Array, prior_scale: Array, z: Array, estimate: Array, precision: Array
) -> ReparameterizedValue:
    precision_ratio = prior_scale * prior_scale * precision
    scale = prior_scale / xp.sqrt(1 + precision_ratio)
    value = prior_loc + (estimate - prior_loc) * (precision_ratio / (1 + precision_ratio)) + scale * z
    # If z is lost to rounding, the density increases spuriously and would trap a walker, so it is made NaN.
    nan_if_rounded = xp.where(prior_scale > 1e-14 * xp.abs(prior_loc), 0.0, np.nan)
    return ReparameterizedValue(value, xp.log(scale) + nan_if_rounded, scale)


def _multiply_matrix_vector(matrices: Array, vectors: Array) -> Array:
    return xp.sum(matrices * vectors[..., None, :], axis=-1)
