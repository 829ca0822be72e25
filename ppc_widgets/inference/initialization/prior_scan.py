"""Search the prior range of nonlinear parameters for modes that no start reaches.

Each scan varies one coordinate over its prior, with the others fixed at an anchor point. Its grid is refined
until it resolves the oscillations of the density. Newton's method then starts from the highest local maxima.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ppc_widgets.distributions import transforms
from ppc_widgets.inference.initialization.newton import (
    MIN_LOG_DENSITY,
    Mode,
    maximize_newton,
    measure_extent,
    merge_modes,
)
from ppc_widgets.inference.initialization.nonlinearity import Nonlinearity
from ppc_widgets.inference.log_density import LogDensityFunction
from ppc_widgets.inference.parameter_blocks import ParameterBlock
from ppc_widgets.inference.posterior import UnconstrainedPosterior

_PRIOR_DRAW_COUNT = 2048
_PROBE_SIZE = 32  # grid points that decide whether a coordinate needs a scan
_INITIAL_GRID_SIZE = 256
_MIN_GRID_SPACING = 2.0**-17  # in prior probability
_MAX_UNRESOLVED_PROBABILITY = 0.1
_MIN_DIFFERENCE = 0.01  # smaller differences in log density count as ties
_PRIOR_ANCHOR_COUNT = 4
_LOG_SCALE_EXTENT_RANGE = (2.0, 20.0)  # of a scan without a prior, on each side of the mode
_BATCH_SIZE = 6  # local maxima of each scan that are optimized together
_MAX_BATCH_COUNT = 12
_MAX_ROUND_COUNT = 6
_MIN_MASS_GAIN = 0.002  # in log mass; a batch that adds less ends the round


@dataclass(frozen=True)
class SearchAxis:
    """A coordinate to scan, with sorted draws from its prior on the unconstrained scale."""

    index: int
    prior_draws: np.ndarray
    is_non_monotone: bool

    def get_quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the empirical prior quantiles at `probabilities`."""
        return np.interp(probabilities, np.linspace(0, 1, len(self.prior_draws)), self.prior_draws)

    def get_probability(self, value: float) -> float:
        """Return the empirical prior distribution function at `value`."""
        return float(np.interp(value, self.prior_draws, np.linspace(0, 1, len(self.prior_draws))))


def list_search_axes(
    posterior: UnconstrainedPosterior, nonlinearity: Nonlinearity, point: np.ndarray, rng: np.random.Generator
) -> list[SearchAxis]:
    """Return an axis for each direct coordinate of a nonlinear or mixture parameter with a proper prior.

    Priors are conditional on `point`. Indices count the direct coordinates only.
    """
    axes = []
    offset = 0
    for block in posterior.direct_blocks:
        name = block.name
        draws = None
        if name in nonlinearity.nonlinear or name in nonlinearity.mixture:
            draws = sample_prior_coordinates(posterior, block, point[None], _PRIOR_DRAW_COUNT, rng)
        if draws is not None:
            columns = np.sort(draws[np.isfinite(draws).all(axis=1)], axis=0).T
            axes += [
                SearchAxis(offset + index, column, name in nonlinearity.non_monotone)
                for index, column in enumerate(columns)
                if len(column) > 1
            ]
        offset += block.size
    return axes


def list_improper_axes(
    posterior: UnconstrainedPosterior, nonlinearity: Nonlinearity, density: LogDensityFunction, mode: Mode
) -> list[SearchAxis]:
    """Return an axis for each direct coordinate of a non-monotone parameter whose prior cannot be sampled.

    The axis is uniform around `mode`, as far as the likelihood allows: to where `density` has fallen by several
    times what a better fit to the data could gain.
    """
    coordinate_blocks = [*[block] * block.size for block in posterior.direct_blocks]
    indices = [
        index
        for index, block in enumerate(coordinate_blocks)
        if block.name in nonlinearity.non_monotone and not block.prototype.can_sample
    ]
    if not indices:
        return []
    scales = mode.marginal_scales
    drop = max(100.0, 4 * abs(mode.log_density))
    extents = measure_extent(density, replace(mode, basis=np.diag(scales)), drop) * scales
    extents[~np.isfinite(extents)] = 0  # the posterior is then improper, which `propriety` reports
    axes = []
    for index in indices:
        center = mode.point[index]
        if coordinate_blocks[index].is_constrained:
            above, below = np.clip(extents[:, index], *_LOG_SCALE_EXTENT_RANGE)
        else:
            above, below = np.maximum(extents[:, index], 2 * abs(center))
        axes.append(SearchAxis(index, np.array([center - below, center + above]), is_non_monotone=True))
    return axes


def sample_prior_coordinates(
    posterior: UnconstrainedPosterior,
    block: ParameterBlock,
    points: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Draw `count` unconstrained values of `block` from its prior given `points`, which has 1 or `count` rows.

    The result has shape (draw, coordinate), and is None if the prior cannot be sampled.
    """
    prior = posterior.evaluate_prior(block, points)
    if not prior.can_sample or block.is_recurrent:
        return None
    with np.errstate(all="ignore"):
        values = prior.sample(rng, (count, *block.node.value.shape))
        return transforms.unconstrain(prior.support, values).reshape(count, -1)


def refine_grid(
    evaluate: Callable[[np.ndarray], np.ndarray], grid: np.ndarray, max_size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Subdivide `grid` of prior probabilities wherever a column of `evaluate(grid)` oscillates, up to `max_size`.

    Returns the grid, the log densities on it, and whether it resolves nearly all of the prior.
    """
    log_densities = evaluate(grid)
    while True:
        widths = np.diff(grid)
        columns = log_densities.reshape(len(grid), -1).T
        is_unresolved = np.any([_find_unresolved_intervals(column) for column in columns], axis=0)
        indices = np.flatnonzero(is_unresolved & (widths > _MIN_GRID_SPACING))
        if not len(indices) or len(grid) >= max_size:
            return grid, log_densities, bool(widths[is_unresolved].sum() <= _MAX_UNRESOLVED_PROBABILITY)
        midpoints = grid[indices] + widths[indices] * rng.uniform(0.4, 0.6, len(indices))
        grid = np.insert(grid, indices + 1, midpoints)
        log_densities = np.insert(log_densities, indices + 1, evaluate(midpoints), axis=0)


@dataclass
class PriorScan:
    """A search for further modes of `density`.

    Attributes
    ----------
    density
        The log density of the direct coordinates.
    step_limits
        The largest Newton step in each coordinate.
    max_grid_size
        The number of points from which a scan is not refined further.
    incomplete
        After `run`, the coordinates in which modes with appreciable mass may remain undiscovered.
    """

    density: LogDensityFunction
    step_limits: np.ndarray
    max_grid_size: int
    rng: np.random.Generator
    incomplete: set[int] = field(default_factory=set)

    def run(self, modes: list[Mode], axes: list[SearchAxis]) -> list[Mode]:
        """Return `modes` and the modes found along `axes`, in order of decreasing density."""
        scanned = [axis for axis in axes if axis.is_non_monotone or self._is_multimodal(modes[0], axis)]
        if not scanned:
            return modes
        anchors = [modes[0], *self._draw_anchors(modes[0], scanned)]
        for _ in range(_MAX_ROUND_COUNT):
            self.incomplete.clear()
            previous_log_density = modes[0].log_density
            scans = [(axis.index, self._scan(anchor, axis)) for anchor in anchors for axis in scanned]
            modes = self._optimize_maxima(modes, scans)
            if modes[0].log_density < previous_log_density + 1:
                return modes
            anchors = [modes[0]]
        self.incomplete.update(axis.index for axis in scanned)
        return modes

    def _evaluate(self, anchor: Mode, axis: SearchAxis, probabilities: np.ndarray) -> np.ndarray:
        points = np.tile(anchor.point, (len(probabilities), 1))
        points[:, axis.index] = axis.get_quantiles(probabilities)
        return np.maximum(self.density(points), MIN_LOG_DENSITY)

    def _create_grid(self, anchor: Mode, axis: SearchAxis, size: int) -> np.ndarray:
        """Return stratified prior probabilities and that of `anchor`. Jitter prevents aliasing."""
        grid = (np.arange(size) + self.rng.uniform(0.2, 0.8, size)) / size
        return np.union1d(grid, [axis.get_probability(anchor.point[axis.index])])

    def _is_multimodal(self, anchor: Mode, axis: SearchAxis) -> bool:
        """Return whether a coarse scan has a local minimum, or a plateau that may contain a narrow mode."""
        values = self._evaluate(anchor, axis, self._create_grid(anchor, axis, _PROBE_SIZE))
        is_tied = np.abs(np.diff(values[values > MIN_LOG_DENSITY])) < 1e-9
        return len(_find_turning_points(values)) > 1 or is_tied.sum() > _PROBE_SIZE / 2

    def _draw_anchors(self, mode: Mode, axes: list[SearchAxis]) -> list[Mode]:
        """Return points around `mode`, with `axes` spread over their priors.

        At a minor mode, a width or phase may be wrong, and an amplitude may be zero or have the wrong sign.
        """
        offsets = self.rng.standard_normal((_PRIOR_ANCHOR_COUNT // 2, len(mode.point))) @ mode.basis.T
        offsets = np.clip(2 * offsets, -self.step_limits, self.step_limits)
        points = mode.point + np.concatenate([offsets, -offsets])
        for axis in axes:
            strata = self.rng.permutation(_PRIOR_ANCHOR_COUNT) + 0.5
            points[:, axis.index] = axis.get_quantiles(strata / _PRIOR_ANCHOR_COUNT)
        return [replace(mode, point=point) for point in points]

    def _scan(self, anchor: Mode, axis: SearchAxis) -> list[Mode]:
        """Return the local maxima along `axis` through `anchor`, in order of decreasing density."""
        grid = self._create_grid(anchor, axis, min(_INITIAL_GRID_SIZE, self.max_grid_size // 32))
        evaluate = partial(self._evaluate, anchor, axis)
        grid, values, is_resolved = refine_grid(evaluate, grid, self.max_grid_size, self.rng)
        if not is_resolved:
            self.incomplete.add(axis.index)
        return _create_starts(anchor, axis.index, axis.get_quantiles(grid), values)

    def _optimize_maxima(self, modes: list[Mode], scans: list[tuple[int, list[Mode]]]) -> list[Mode]:
        """Optimize each scan's maxima in batches, until a batch adds no appreciable mass."""
        for offset in range(0, _MAX_BATCH_COUNT * _BATCH_SIZE, _BATCH_SIZE):
            starts = [start for _, maxima in scans for start in maxima[offset : offset + _BATCH_SIZE]]
            if not starts:
                return modes
            previous_mass = _compute_log_mass(modes)
            modes = merge_modes(
                [*modes, *maximize_newton(self.density, [modes[0], *starts], 40, self.step_limits)]
            )
            if offset and _compute_log_mass(modes) < previous_mass + _MIN_MASS_GAIN:
                return modes
        self.incomplete.update(index for index, maxima in scans if len(maxima) > offset + _BATCH_SIZE)
        return modes


def _compute_log_mass(modes: list[Mode]) -> float:
    """Return the log of the total mass of `modes`. It is -inf if their bases are singular, as at a step."""
    log_masses = [mode.log_mass for mode in modes if mode.converged or mode is modes[0]]
    return float(np.logaddexp.reduce(log_masses))


def _find_turning_points(values: np.ndarray) -> np.ndarray:
    """Return the indices of the local extrema of `values`, ignoring ties."""
    differences = np.diff(values)
    indices = np.flatnonzero(np.abs(differences) > _MIN_DIFFERENCE)
    return indices[1:][np.diff(np.sign(differences[indices])) != 0]


def _find_unresolved_intervals(values: np.ndarray) -> np.ndarray:
    """Return a mask of the grid intervals near two extrema that are at most two intervals apart."""
    extrema = _find_turning_points(values)
    is_oscillating = np.zeros(len(values) - 1)
    is_oscillating[extrema[:-1][np.diff(extrema) <= 2]] = 1
    return np.convolve(is_oscillating, np.ones(9), "same") > 0


def _create_starts(anchor: Mode, index: int, grid: np.ndarray, values: np.ndarray) -> list[Mode]:
    """Return a start at each of the highest local maxima of a scan, scaled by the grid spacing there."""
    padded = np.pad(values, 1, constant_values=MIN_LOG_DENSITY)
    maxima = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    maxima = maxima[np.argsort(-values[maxima])][: _MAX_BATCH_COUNT * _BATCH_SIZE + 1]
    spacings = np.gradient(grid)
    starts = []
    for maximum in maxima:
        point = anchor.point.copy()
        point[index] = grid[maximum]
        scales = np.minimum(np.linalg.norm(anchor.basis, axis=1), 1e100)
        scales[index] = spacings[maximum] or scales[index]
        starts.append(Mode(point, float(values[maximum]), np.diag(scales)))
    return starts
