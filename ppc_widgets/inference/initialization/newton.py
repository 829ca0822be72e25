"""Newton's method from several starts at once, with finite differences of the log density.

Each start has its own basis, in which the posterior is approximately standard normal. Differences are taken in
that basis, so the method is invariant to the location and scale of the parameters.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ppc_widgets.inference.log_density import LogDensityFunction

MIN_LOG_DENSITY = -1e300  # replaces -inf where differences must stay finite
MINOR_LOG_MASS = 5.0  # a mode this far below the main one holds under 1% of the mass
SAME_MODE_DISTANCE = 1.5  # the Mahalanobis distance within which two maxima are one mode

_DIFFERENCE_STEP = 0.3  # in standard deviations: large enough to smooth over kinks and a solver's noise
_LINE_SEARCH_MULTIPLIERS = np.array([1.0, 0.3, 0.05, 0.003, 2.5, 10.0])  # of the Newton step
_NON_FINITE_DROP = 20.0  # the assumed fall of the log density, per squared step, where it is not finite
_MAX_BASIS_GROWTH = 30.0  # in one iteration
_COORDINATE_SEARCH_INTERVAL = 12  # iterations


@dataclass
class Mode:
    """A local maximum with its Laplace approximation, or an iterate on the way to one.

    Attributes
    ----------
    point : ndarray
        The coordinates.
    log_density : float
        The log density at `point`.
    basis : ndarray
        A square root of the covariance: each column is one standard deviation along an axis.
    converged : bool
        Whether the iteration has stopped.
    recent_gain : float
        A decaying maximum of the gains in log density per iteration.
    """

    point: np.ndarray
    log_density: float
    basis: np.ndarray
    converged: bool = False
    recent_gain: float = np.inf

    @property
    def log_mass(self) -> float:
        """The logarithm of the Laplace approximation's integral, up to a constant that all modes share."""
        return self.log_density + float(np.linalg.slogdet(self.basis)[1])

    @property
    def marginal_scales(self) -> np.ndarray:
        """The standard deviation of each coordinate."""
        return np.sqrt((self.basis**2).sum(axis=1))

    def compute_distances(self, points: np.ndarray) -> np.ndarray:
        """Return the Mahalanobis distance of each row of `points` from the mode."""
        scales = np.abs(self.basis).max(axis=1)
        offsets = (points - self.point) / scales
        whitened = np.linalg.lstsq(self.basis / scales[:, None], offsets.T, rcond=1e-15)[0]
        return np.linalg.norm(whitened, axis=0)


def maximize_newton(
    density: LogDensityFunction, modes: list[Mode], max_iterations: int, step_limits: np.ndarray
) -> list[Mode]:
    """Optimize `modes` in place, and return the distinct ones in order of decreasing density.

    `step_limits` has the largest step in each coordinate.
    """
    for iteration in range(max_iterations):
        active = [mode for mode in modes if not mode.converged]
        if not active:
            break
        with np.errstate(all="ignore"):
            if (iteration + 1) % _COORDINATE_SEARCH_INTERVAL == 0 and np.isinf(step_limits).all():
                _search_coordinates(density, active)
            take_newton_step(density, active, step_limits)
        modes = merge_modes(modes)
        if iteration >= 4:
            # Drop the starts that would not approach the best one in ten more iterations.
            best = modes[0].log_density
            modes = [
                mode
                for mode in modes
                if mode.converged or mode.log_density + 10 * mode.recent_gain + 20 >= best
            ]
    return modes


def estimate_derivatives(
    density: LogDensityFunction,
    points: np.ndarray,
    log_densities: np.ndarray,
    bases: np.ndarray,
    pairs: tuple[np.ndarray, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and the negative Hessian at each of `points`, in its own basis.

    `bases` has shape (point, coordinate, axis). `pairs` holds the row and column indices of the off-diagonal
    elements to estimate; the others are zero.
    """
    point_count, dimension, axis_count = bases.shape
    rows, columns = pairs
    # The step must be large enough for the differences to exceed the rounding error of the log density.
    step = np.maximum(_DIFFERENCE_STEP, 1e-6 * np.sqrt(np.abs(log_densities)))[:, None]
    axis_offsets = np.swapaxes(bases, 1, 2) * step[:, :, None]
    pair_offsets = axis_offsets[:, rows] + axis_offsets[:, columns]
    offsets = np.concatenate([axis_offsets, -axis_offsets, pair_offsets, -pair_offsets], axis=1)
    stencil = (points[:, None] + offsets).reshape(-1, dimension)
    changes = density(stencil).reshape(point_count, -1) - log_densities[:, None]
    changes = np.clip(np.where(np.isfinite(changes), changes, -_NON_FINITE_DROP * step**2), -1e200, 1e200)
    forward, backward, pair_changes = np.split(changes, [axis_count, 2 * axis_count], axis=1)
    diagonal = forward + backward
    cross_terms = (
        pair_changes.reshape(point_count, 2, -1).sum(axis=1) - diagonal[:, rows] - diagonal[:, columns]
    )
    hessian = np.zeros((point_count, axis_count, axis_count))
    hessian[:, rows, columns] = hessian[:, columns, rows] = cross_terms / 2
    hessian[:, np.arange(axis_count), np.arange(axis_count)] = diagonal
    return (forward - backward) / (2 * step), -hessian / step[:, :, None] ** 2


def take_newton_step(density: LogDensityFunction, modes: list[Mode], step_limits: np.ndarray) -> None:
    """Update each of `modes` in place, within the span of its basis, which may have fewer columns than rows."""
    points = np.array([mode.point for mode in modes])
    log_densities = np.array([mode.log_density for mode in modes])
    bases = np.array([mode.basis for mode in modes])
    _, dimension, axis_count = bases.shape
    gradients, hessians = estimate_derivatives(
        density, points, log_densities, bases, np.triu_indices(axis_count, 1)
    )

    # Change each basis so that its Hessian becomes the identity. The diagonal scaling comes first, since an
    # axis that is far too long would dominate the eigenvalues.
    scalings = 1 / np.sqrt(np.maximum(np.abs(np.diagonal(hessians, axis1=1, axis2=2)), 1))
    curvatures, axes = np.linalg.eigh(hessians * scalings[:, :, None] * scalings[:, None, :])
    root_curvatures = np.sqrt(np.maximum(np.abs(curvatures), _MAX_BASIS_GROWTH**-2))
    basis_changes = scalings[:, :, None] * axes / root_curvatures[:, None, :]
    basis_changes /= np.maximum(
        (np.abs(bases @ basis_changes) / step_limits[:, None]).max(axis=1, keepdims=True), 1
    )
    bases = bases @ basis_changes

    steps = np.einsum("kij,kj->ki", bases, np.einsum("kij,ki->kj", basis_changes, gradients))
    max_multipliers = 1 / (np.abs(steps) / step_limits).max(axis=1, keepdims=True)
    multipliers = np.minimum(_LINE_SEARCH_MULTIPLIERS * np.minimum(max_multipliers, 1), max_multipliers)
    candidates = points[:, None] + multipliers[..., None] * steps[:, None]
    candidate_log_densities = density(candidates.reshape(-1, dimension)).reshape(len(modes), -1)

    for index, mode in enumerate(modes):
        best = int(np.argmax(candidate_log_densities[index]))
        gain = candidate_log_densities[index, best] - mode.log_density
        mode.recent_gain = max(gain, 0.0, 0.0 if np.isinf(mode.recent_gain) else mode.recent_gain / 3)
        if gain > 0:
            mode.point = candidates[index, best]
            mode.log_density = float(candidate_log_densities[index, best])
        basis = bases[index]
        is_basis_stable = scalings[index].min() > 0.5 and np.abs(curvatures[index]).min() > 0.25
        mode.converged = bool(gain < 0.05 and is_basis_stable) or not np.abs(basis).max() < 1e100
        if np.isfinite(basis).all() and (np.abs(basis).max(axis=1) > 1e-150).sum() >= axis_count:
            mode.basis = basis
        else:
            mode.converged = True


def _search_coordinates(density: LogDensityFunction, modes: list[Mode]) -> None:
    """Search each coordinate of `modes` over many orders of magnitude. Newton's method is slow in a funnel."""
    multipliers = np.concatenate([sign * 4.0 ** np.arange(-2, 14) for sign in (1, -1)])
    dimension = len(modes[0].point)
    for index in range(dimension):
        candidates = np.repeat(np.array([mode.point for mode in modes])[:, None], len(multipliers), axis=1)
        scales = np.array([np.abs(mode.basis[index]).max() for mode in modes])
        candidates[:, :, index] += scales[:, None] * multipliers / 16
        log_densities = density(candidates.reshape(-1, dimension)).reshape(len(modes), -1)
        for mode, points, values in zip(modes, candidates, log_densities, strict=True):
            if values.max() > mode.log_density:
                mode.point = points[np.argmax(values)]
                mode.log_density = float(values.max())


def merge_modes(modes: list[Mode]) -> list[Mode]:
    """Return `modes` in order of decreasing density, without those that are near a higher one."""
    distinct: list[Mode] = []
    remaining = sorted(modes, key=lambda mode: -mode.log_density)
    while remaining:
        best, *remaining = remaining
        distinct.append(best)
        similar = [mode for mode in remaining if best.log_density - mode.log_density < 4]
        if similar:
            distances = best.compute_distances(np.array([mode.point for mode in similar]))
            remaining[: len(similar)] = compress(similar, ~(distances < SAME_MODE_DISTANCE))
    return distinct


def widen_basis(density: LogDensityFunction, mode: Mode, drop: float) -> Mode:
    """Return `mode` with its axes lengthened to match the distance at which the log density falls by `drop`.

    At a boundary, a kink or a discontinuity, that distance measures the width better than the curvature does.
    """
    basis = mode.basis
    is_diagonal = False
    for _ in range(4):
        extents = measure_extent(density, replace(mode, basis=basis), drop).max(axis=0)
        factors = np.clip(extents / np.sqrt(2 * drop), 0, 1e13)
        if factors.max() < 30 and (mode.converged or is_diagonal):
            return replace(mode, basis=basis * np.maximum(factors / 3, 1))
        # The directions are unreliable too, so use the coordinate axes.
        basis = basis * factors if is_diagonal else np.diag(np.abs(basis).max(axis=1))
        is_diagonal = True
    return replace(mode, basis=basis)


def measure_extent(density: LogDensityFunction, mode: Mode, drop: float) -> np.ndarray:
    """Return the distance along each axis of `mode` at which the log density has fallen by `drop`.

    The result has shape (direction, axis), is in units of the basis, and is infinite where it never falls.
    """
    dimension = len(mode.point)
    directions = np.concatenate([mode.basis.T, -mode.basis.T])
    extents = np.full(2 * dimension, np.inf)
    distances = np.sqrt(2 * drop) * np.array([0.7, 1.4, 3.0])
    with np.errstate(all="ignore"):
        while distances[0] < 1e14 and np.isinf(extents).any():
            pending = np.flatnonzero(np.isinf(extents))
            points = mode.point + distances[:, None] * directions[pending, None]
            is_below = (
                density(points.reshape(-1, dimension)).reshape(len(pending), -1) < mode.log_density - drop
            )
            extents[pending] = np.where(
                is_below.any(axis=1), distances[np.argmax(is_below, axis=1)] / 1.4, np.inf
            )
            distances = distances[-1] * 2.0 ** np.arange(1, 9)
    return extents.reshape(2, dimension)
