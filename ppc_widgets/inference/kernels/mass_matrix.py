"""The mass matrix of HMC, as a diagonal with a low-rank correction, and its estimation."""

from typing import NamedTuple

import numpy as np

from ppc_widgets.runtime.backend import Array, xp

_RIDGE = 0.1
_MIN_VARIANCE_RATIO = 1.6  # with few draws, a direction whose variance is nearer to 1 counts as noise


class LowRankMassMatrix(NamedTuple):
    """The inverse mass matrix S (I + D' diag(excess_variances) D) S, which estimates the posterior covariance.

    S is diag(`scales`), and D is `directions`, whose rows are orthonormal or zero. The rank is fixed, so
    that the integrator is compiled once.
    """

    scales: np.ndarray
    directions: np.ndarray
    excess_variances: np.ndarray

    def transform_noise(self, noise: np.ndarray) -> np.ndarray:
        """Map standard normal `noise` to momenta whose covariance is the mass matrix."""
        corrections = 1 / np.sqrt(1 + self.excess_variances) - 1
        return (noise + (noise @ self.directions.T * corrections) @ self.directions) / self.scales

    def compute_velocity(self, momenta: Array) -> Array:
        """Multiply each row of `momenta` by the inverse mass matrix. JAX can trace this."""
        scaled = momenta * self.scales
        projections = xp.matmul(scaled, self.directions.T)
        return self.scales * (scaled + xp.matmul(projections * self.excess_variances, self.directions))

    def compute_kinetic_energy(self, momenta: np.ndarray) -> np.ndarray:
        return np.vecdot(momenta, self.compute_velocity(momenta)) / 2


def create_mass_matrix(
    basis: np.ndarray, indices: np.ndarray, dimension: int, rank: int
) -> LowRankMassMatrix:
    """Approximate the covariance that is `basis @ basis.T` at the coordinates `indices`, and else the identity."""
    scales = np.ones(dimension)
    scales[indices] = np.sqrt((basis**2).sum(axis=1))
    correlation_root: np.ndarray = basis / scales[indices, None]
    axes, singular_values, _ = np.linalg.svd(correlation_root)
    directions = np.zeros((len(indices), dimension))
    directions[:, indices] = axes.T
    return _truncate_to_rank(scales, np.maximum(singular_values**2, 1e-15), directions, rank)


def estimate_mass_matrix(
    draws: np.ndarray, gradients: np.ndarray, previous: LowRankMassMatrix
) -> LowRankMassMatrix:
    """Return the matrix that minimizes the Fisher divergence (Seyboldt, Carlson and Carpenter).

    The covariance C solves C cov(`gradients`) C = cov(`draws`). For a normal posterior this is exact from few
    draws, even before they have converged. The result is `previous` if a coordinate does not vary.
    """
    draws = draws - draws.mean(axis=0)
    gradients = gradients - gradients.mean(axis=0)
    with np.errstate(all="ignore"):
        scales = np.sqrt(draws.std(axis=0) / gradients.std(axis=0))
    if not (np.isfinite(scales) & (scales > 0)).all():
        return previous
    draw_count, dimension = draws.shape
    draws = draws / scales / np.sqrt(draw_count)
    gradients = gradients * scales / np.sqrt(draw_count)
    subspace = None
    if 2 * draw_count < dimension:
        subspace = _compute_row_space(np.concatenate([draws, gradients]))
        draws = draws @ subspace.T
        gradients = gradients @ subspace.T
    has_many_draws = draw_count > 4 * dimension
    ridge = np.eye(draws.shape[1]) * (1e-10 if has_many_draws else _RIDGE * dimension / draw_count)
    root, inverse_root = _compute_matrix_roots(gradients.T @ gradients + ridge)
    inner_root = _compute_matrix_roots(root @ (draws.T @ draws + ridge) @ root)[0]
    variances, axes = np.linalg.eigh(inverse_root @ inner_root @ inverse_root)
    variances = np.maximum(variances, 1e-15)
    if not has_many_draws:
        variances = np.where(np.abs(np.log(variances)) > np.log(_MIN_VARIANCE_RATIO), variances, 1.0)
    directions = axes.T if subspace is None else axes.T @ subspace
    return _truncate_to_rank(scales, variances, directions, len(previous.excess_variances))


def _truncate_to_rank(
    scales: np.ndarray, variances: np.ndarray, directions: np.ndarray, rank: int
) -> LowRankMassMatrix:
    """Select the `rank` directions whose `variances` differ most from 1, padding with zeros if there are fewer."""
    selected = np.argsort(-np.abs(np.log(variances)))[:rank]
    padding = rank - len(selected)
    return LowRankMassMatrix(
        scales,
        np.pad(directions[selected], ((0, padding), (0, 0))),
        np.pad(variances[selected] - 1, (0, padding)),
    )


def _compute_row_space(matrix: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span the rows of a wide `matrix`."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix @ matrix.T)
    is_nonzero = eigenvalues > 1e-10 * eigenvalues[-1]
    return (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])).T @ matrix


def _compute_matrix_roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the symmetric square root of `matrix`, and its inverse."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(eigenvalues, 1e-30))
    return (eigenvectors * roots) @ eigenvectors.T, (eigenvectors / roots) @ eigenvectors.T
