"""Find posterior modes, their Laplace covariances, and improper directions."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.inference.initialization.element_scan import scan_elements
from ppc_widgets.inference.initialization.initial_points import apply_hints, find_initial_points
from ppc_widgets.inference.initialization.labelings import (
    add_relabeled_modes,
    align_labels,
    has_biased_masses,
    has_relabeled_mode,
    list_labelings,
)
from ppc_widgets.inference.initialization.likelihood_approximation import LikelihoodApproximator
from ppc_widgets.inference.initialization.newton import (
    MINOR_LOG_MASS,
    Mode,
    maximize_newton,
    merge_modes,
    widen_basis,
)
from ppc_widgets.inference.initialization.nonlinearity import Nonlinearity, find_nonlinearity
from ppc_widgets.inference.initialization.prior_scan import PriorScan, list_improper_axes, list_search_axes
from ppc_widgets.inference.initialization.propriety import MIN_LOG_DENSITY_DROP, find_improper_coordinates
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.initialization.symmetry import SymmetryGroup, find_symmetry_group, list_swaps
from ppc_widgets.inference.log_density import LogDensityEvaluator, LogDensityFunction
from ppc_widgets.inference.parameter_blocks import ParameterBlock, list_coordinates
from ppc_widgets.inference.posterior import UnconstrainedPosterior

_NEGLIGIBLE_LOG_MASS = 12.0  # a mode this far below the best has 6e-6 of its mass
_MAX_SCAN_WORK = 1e8  # array elements in one scan of a coordinate
_MAX_NEWTON_ITERATIONS = 80
_MAX_TUNING_ROUNDS = 15
_MAX_ELEMENT_SCAN_ROUNDS = 10
_MAX_RESTART_DIMENSION = 20
_MAX_RESTART_COUNT = 4


def find_modes(
    density: LogDensityEvaluator,
    rng: np.random.Generator,
    user_starts: Mapping[str, ArrayLike],
    hints: Mapping[str, ArrayLike],
) -> ModeSearchResult:
    """Search `density` for its modes, and replace its `posterior` by one with a tuned reparameterization.

    `user_starts` and `hints` are the `starts` and `hints` of `SamplerOptions`.
    """
    posterior = density.posterior
    direct_indices = list_coordinates(posterior.direct_blocks)
    search = ModeSearchResult(
        posterior.dimension, direct_indices, _get_step_limits(posterior)[direct_indices]
    )
    points, scales = find_initial_points(density, _choose_start_count(posterior), rng, user_starts)
    points = np.concatenate([apply_hints(posterior, points[0], hints), points])

    nonlinearity = find_nonlinearity(posterior.graph)
    nonlinear_blocks = [block for block in posterior.blocks if block.name in nonlinearity.nonlinear]
    search.nonlinear_indices = list_coordinates(nonlinear_blocks).tolist()
    swaps = list_swaps(posterior, nonlinearity) if nonlinearity.mixture or nonlinearity.nonlinear else None
    if swaps is not None:
        search.symmetry = _find_symmetry(density, swaps, points[0], scales)

    marginal = search.restrict_density(density)
    starts = points[:, direct_indices]
    modes = [
        Mode(start, float(log_density), np.diag(scales[direct_indices]))
        for start, log_density in zip(starts, marginal(starts), strict=True)
        if np.isfinite(log_density)
    ]
    if posterior.reparameterized_blocks:
        modes = _tune_reparameterization(density, search, modes)
    if len(direct_indices):
        modes = maximize_newton(marginal, modes, _MAX_NEWTON_ITERATIONS, search.step_limits)
        if not user_starts:
            restarts = _find_restart_points(
                search.restrict_density(density.evaluate_ignoring_errors), modes[0], starts
            )
            modes = maximize_newton(marginal, [*modes, *restarts], _MAX_NEWTON_ITERATIONS, search.step_limits)
        modes = _scan_priors(density, search, nonlinearity, swaps, modes, rng)
    for block in posterior.reparameterized_blocks:
        if block.name in nonlinearity.non_monotone and block.imputed_indices is None:
            best, is_resolved = _optimize_elements(density, search, block, modes[0])
            if best is not modes[0]:  # the other modes belong to the previous reparameterization
                modes = _scan_priors(density, search, nonlinearity, swaps, [best], rng)
            if not is_resolved:
                search.unresolved_indices += list_coordinates([block]).tolist()

    search.modes = [_select_main_mode(modes)]
    search.improper_indices = find_improper_coordinates(density, search)
    if search.is_improper:
        search.symmetry = None  # an improper posterior has no label probabilities
    elif len(direct_indices):
        search.modes = _select_appreciable_modes(marginal, modes, search.modes[0])
        _resolve_labelings(density, search)
    return search


def _get_step_limits(posterior: UnconstrainedPosterior) -> np.ndarray:
    """Limit Newton steps on a log scale if a user's function, such as an ODE solver, may be slow at extreme values."""
    step_limits = np.full(posterior.dimension, np.inf)
    if posterior.has_python_calls:
        step_limits[list_coordinates(block for block in posterior.blocks if block.is_constrained)] = 1.0
    return step_limits


def _choose_start_count(posterior: UnconstrainedPosterior) -> int:
    direct_count = sum(block.size for block in posterior.direct_blocks)
    if direct_count > 60:
        return 1
    if posterior.has_python_calls:
        return 6
    hessian_cost = posterior.element_count * (direct_count + 2) ** 2
    if hessian_cost < 100_000:
        return 16
    return 8 if hessian_cost < 3_000_000 and not posterior.reparameterized_blocks else 3


def _find_symmetry(
    density: LogDensityEvaluator, swaps: SymmetryGroup, start: np.ndarray, scales: np.ndarray
) -> SymmetryGroup | None:
    """Return the permutations of exchangeable components, tested at points around `start`."""
    offsets = np.random.default_rng(0).normal(size=(8, density.dimension)) * np.minimum(scales, 1)
    points = start + offsets * np.geomspace(0.3, 0.003, len(offsets))[:, None]
    points = points[np.isfinite(density.evaluate_ignoring_errors(points))][:3]
    if not len(points):
        return None
    return find_symmetry_group(density.posterior, density.evaluate_ignoring_errors, swaps, points)


def _tune_reparameterization(
    density: LogDensityEvaluator, search: ModeSearchResult, modes: list[Mode]
) -> list[Mode]:
    """Alternately fit the likelihood approximations at the first of `modes`, and optimize that mode.

    Returns `modes` with their log densities under the tuned `density.posterior`.
    """
    marginal = search.restrict_density(density)
    has_direct_coordinates = len(search.direct_indices) > 0
    best = modes[0]
    approximators = [
        LikelihoodApproximator(density.posterior, block, search.expand_points(best.point))
        for block in density.posterior.reparameterized_blocks
    ]
    search.has_coupled_elements = len(approximators) > 1 or approximators[0].row_elements is None
    for round_index in range(_MAX_TUNING_ROUNDS):
        previous_posterior = density.posterior
        max_shift = 0.0
        for approximator in reversed(approximators):  # a block's likelihood depends on the blocks below it
            point = search.expand_points(best.point)
            density.posterior, shift = approximator.update_approximation(density.posterior, point)
            max_shift = max(max_shift, shift)
        log_density = float(marginal(best.point[None])[0])
        if not np.isfinite(log_density):
            density.posterior = previous_posterior
            break
        if round_index > 0 and max_shift < 0.15 and (best.converged or not has_direct_coordinates):
            break
        best = Mode(best.point, log_density, best.basis)
        if has_direct_coordinates:
            (best,) = maximize_newton(marginal, [best], 3 if round_index < 2 else 14, search.step_limits)
    modes = [best, *modes[1:]]
    log_densities = marginal(np.array([mode.point for mode in modes]))
    return [
        Mode(mode.point, float(log_density), mode.basis)
        for mode, log_density in zip(modes, log_densities, strict=True)
        if np.isfinite(log_density)
    ]


def _find_restart_points(density: LogDensityFunction, mode: Mode, starts: np.ndarray) -> list[Mode]:
    """Return the highest points at which the density increases again along a ray from `mode`.

    The rays follow each coordinate, past its negative, and pass through each of `starts`.
    """
    dimension = len(mode.point)
    if dimension > _MAX_RESTART_DIMENSION:
        return []
    lengths = np.maximum(np.abs(mode.point), np.ptp(starts, axis=0) / 4)
    directions = np.concatenate([np.diag(lengths), -np.diag(lengths), (starts - mode.point) / 2])
    with np.errstate(all="ignore"):
        points = mode.point + directions[:, None] * np.linspace(0, 3, 10)[:, None]
        log_densities = density(points.reshape(-1, dimension)).reshape(len(directions), -1)
    is_increasing = log_densities[:, 1:] > log_densities[:, :-1] + 1
    candidates = np.where(is_increasing, log_densities[:, 1:], -np.inf)
    restarts = [
        Mode(points[ray, step + 1], float(candidates[ray, step]), mode.basis)
        for ray, step in enumerate(np.argmax(candidates, axis=1))
        if candidates[ray, step] > -np.inf
    ]
    return sorted(restarts, key=lambda restart: -restart.log_density)[:_MAX_RESTART_COUNT]


def _scan_priors(
    density: LogDensityEvaluator,
    search: ModeSearchResult,
    nonlinearity: Nonlinearity,
    swaps: SymmetryGroup | None,
    modes: list[Mode],
    rng: np.random.Generator,
) -> list[Mode]:
    """Return `modes` and those found by scanning the priors of nonlinear and mixture parameters."""
    if not len(search.direct_indices):
        return modes
    posterior = density.posterior
    axes = list_search_axes(posterior, nonlinearity, search.expand_points(modes[0].point), rng)
    marginal = search.restrict_density(density.evaluate_ignoring_errors)
    scan = PriorScan(marginal, search.step_limits, _choose_max_grid_size(posterior), rng)
    modes = scan.run(modes, axes)
    # A generator of its own leaves the fit's draws unchanged if this scan finds nothing.
    improper_scan = replace(scan, rng=np.random.default_rng(0), incomplete=set())
    modes = improper_scan.run(modes, list_improper_axes(posterior, nonlinearity, marginal, modes[0]))
    scan.incomplete |= improper_scan.incomplete
    if swaps is not None:
        modes, is_complete = add_relabeled_modes(marginal, swaps, modes, search)
        if not is_complete:
            scan.incomplete.update(axis.index for axis in axes)
    other_indices = np.setdiff1d(search.unresolved_indices, search.direct_indices).tolist()
    search.unresolved_indices = other_indices + search.direct_indices[sorted(scan.incomplete)].tolist()
    return modes


def _optimize_elements(
    density: LogDensityEvaluator, search: ModeSearchResult, block: ParameterBlock, mode: Mode
) -> tuple[Mode, bool]:
    """Move the elements of the reparameterized `block` to their highest mode, and tune `density.posterior` there.

    Returns that mode, which is `mode` itself if nothing moved, and whether it holds nearly all the mass.
    """
    runner_up_log_mass = -np.inf
    for _ in range(_MAX_ELEMENT_SCAN_ROUNDS):
        posterior = density.posterior
        point = search.expand_points(mode.point)
        scan = scan_elements(posterior, block, point, _choose_max_grid_size(posterior))
        restarts = [_restart_from_values(density, search, block, mode, values) for values in scan.candidates]
        solutions = [(mode, posterior), *filter(None, restarts)]
        solutions.sort(key=lambda solution: -solution[0].log_mass)
        if len(solutions) > 1:
            runner_up_log_mass = max(runner_up_log_mass, solutions[1][0].log_mass)
        best, density.posterior = solutions[0]
        if best is mode:
            return mode, scan.is_resolved and runner_up_log_mass < mode.log_mass - MINOR_LOG_MASS
        mode = best
    return mode, False


def _restart_from_values(
    density: LogDensityEvaluator,
    search: ModeSearchResult,
    block: ParameterBlock,
    mode: Mode,
    values: np.ndarray,
) -> tuple[Mode, UnconstrainedPosterior] | None:
    """Return the mode nearest to the unconstrained `values` of `block`, with the posterior that is tuned to it.

    The result is None if that is `mode` again. `density.posterior` is left unchanged.
    """
    posterior = density.posterior
    previous_values, scales = posterior.evaluate_block_state(block, search.expand_points(mode.point))
    marginal = search.restrict_density(density.evaluate_ignoring_errors)

    def optimize_direct_coordinates(start: Mode, max_iterations: int) -> Mode:
        start = Mode(start.point, float(marginal(start.point[None])[0]), start.basis)
        if not len(start.point) or not np.isfinite(start.log_density):
            return start
        return maximize_newton(marginal, [start], max_iterations, search.step_limits)[0]

    # A very precise approximation holds the elements at `values` while the other parameters adapt to them.
    density.posterior = posterior.replace_block_approximation(block, values, 1e6 / scales**2)
    start = optimize_direct_coordinates(mode, 20)
    tuned_modes = _tune_reparameterization(density, search, [start]) if np.isfinite(start.log_density) else []
    restarted = [optimize_direct_coordinates(tuned, _MAX_NEWTON_ITERATIONS) for tuned in tuned_modes]
    tuned_posterior = density.posterior
    density.posterior = posterior
    if not restarted or not np.isfinite(restarted[0].log_mass):
        return None
    new_values, new_scales = tuned_posterior.evaluate_block_state(
        block, search.expand_points(restarted[0].point)
    )
    is_distinct = (np.abs(new_values - previous_values) > 2 * (scales + new_scales)).any()
    return (restarted[0], tuned_posterior) if is_distinct else None


def _choose_max_grid_size(posterior: UnconstrainedPosterior) -> int:
    limit = 8192 if posterior.has_python_calls else 32_768
    return int(np.clip(_MAX_SCAN_WORK / posterior.element_count, 2048, limit))


def _select_main_mode(modes: list[Mode]) -> Mode:
    """Return the converged mode with the largest mass, unless the first of `modes` has a far higher density."""
    largest = max(modes, key=lambda mode: mode.log_mass if mode.converged else -np.inf)
    return largest if largest.log_density > modes[0].log_density - 50 else modes[0]


def _select_appreciable_modes(density: LogDensityFunction, modes: list[Mode], main_mode: Mode) -> list[Mode]:
    """Return those of `modes` with appreciable mass after their widths are corrected, by decreasing mass."""
    min_log_mass = main_mode.log_mass - _NEGLIGIBLE_LOG_MASS
    candidates = [
        mode for mode in modes if mode is main_mode or (mode.converged and mode.log_mass > min_log_mass)
    ]
    widened = merge_modes([widen_basis(density, mode, MIN_LOG_DENSITY_DROP) for mode in candidates])
    widened.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in widened if mode.log_mass > widened[0].log_mass - _NEGLIGIBLE_LOG_MASS]


def _resolve_labelings(density: LogDensityEvaluator, search: ModeSearchResult) -> None:
    """Set `search.distinct_modes`, and replace `search.modes` by the labelings that the walkers must cover."""
    search.distinct_modes = search.modes
    group = search.symmetry
    if group is None:
        return
    is_reparameterized = any(block.name in group.names for block in density.posterior.reparameterized_blocks)
    marginal = search.restrict_density(density.evaluate_ignoring_errors)
    if not is_reparameterized and not any(
        has_relabeled_mode(marginal, group, mode, search) for mode in search.modes
    ):
        search.symmetry = None
        return
    search.distinct_modes = align_labels(group, search.modes, search)
    labelings = None if is_reparameterized else list_labelings(group, search.distinct_modes, search)
    search.modes = labelings or search.distinct_modes
    search.has_biased_masses = labelings is None and has_biased_masses(group, search.distinct_modes, search)
