"""Scan the elements of a reparameterized block, such as a period for each group, for other modes.

A likelihood approximation describes one mode of each element, and the sampler stays near it. Each element's
likelihood is therefore evaluated over the block's marginal prior, with all other parameters fixed. Arrays of
log likelihoods have shape (grid point, element), and are relative to the current values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.inference.initialization.likelihood_approximation import LikelihoodApproximator
from ppc_widgets.inference.initialization.newton import MIN_LOG_DENSITY, MINOR_LOG_MASS
from ppc_widgets.inference.initialization.prior_scan import refine_grid, sample_prior_coordinates
from ppc_widgets.inference.parameter_blocks import ParameterBlock
from ppc_widgets.inference.posterior import UnconstrainedPosterior

_MIN_BARRIER = 3.0  # in log density; walkers cross a shallower minimum between two modes
_MAX_LOG_LIKELIHOOD_DROP = 10.0  # of a joint move of all elements that is worth optimizing
_PRIOR_VALUE_COUNT = 8192
_INITIAL_GRID_SIZE = 256
_MAXIMUM_COUNT = 8  # local maxima of each element that are located precisely
_MAX_COUPLED_WORK = 1e9  # array elements in a scan that must vary one element at a time


@dataclass(frozen=True)
class ElementScanResult:
    """The findings of `scan_elements`.

    Attributes
    ----------
    candidates : list of ndarray
        Flat unconstrained values of the block, near which the posterior may have a higher mode.
    is_resolved : bool
        False if the grid was too coarse, or if an element has a second mode with appreciable mass.
    """

    candidates: list[np.ndarray]
    is_resolved: bool


@np.errstate(all="ignore")
def scan_elements(
    posterior: UnconstrainedPosterior, block: ParameterBlock, point: np.ndarray, max_grid_size: int
) -> ElementScanResult:
    """Scan `block` around `point`, whose reparameterized coordinates are zero, with up to `max_grid_size` values."""
    rng = np.random.default_rng(
        0
    )  # not the fit's generator, so that a scan that finds nothing changes no draw
    approximator = LikelihoodApproximator(posterior, block, point)
    if approximator.row_elements is None:
        max_grid_size = min(max_grid_size, int(_MAX_COUPLED_WORK / posterior.element_count / block.size))
        if max_grid_size < _INITIAL_GRID_SIZE:
            return ElementScanResult([], is_resolved=False)
    values, _ = posterior.evaluate_block_state(block, point)

    def evaluate_elements(new_values: np.ndarray) -> np.ndarray:
        steps = new_values - values
        return _guard_evaluation(
            lambda: approximator.compute_changes(posterior, point, np.zeros(block.size), steps), steps.shape
        )

    def evaluate_jointly(steps: np.ndarray) -> np.ndarray:
        steps = np.vstack([np.zeros(block.size), np.broadcast_to(steps, (len(steps), block.size))])
        totals = _guard_evaluation(
            lambda: posterior.evaluate_perturbed_rows(block, point, steps).sum(axis=1), (len(steps),)
        )
        return (totals[1:] - totals[0])[:, None]

    prior_values = _sample_marginal_prior(posterior, block, point, values, rng)
    probabilities, log_likelihoods, is_resolved = refine_grid(
        lambda probabilities: evaluate_elements(np.quantile(prior_values, probabilities)[:, None]),
        (np.arange(_INITIAL_GRID_SIZE) + rng.uniform(0.2, 0.8, _INITIAL_GRID_SIZE)) / _INITIAL_GRID_SIZE,
        max_grid_size,
        rng,
    )
    grid = np.quantile(prior_values, probabilities)
    maxima, max_log_likelihoods = _locate_maxima(evaluate_elements, grid, log_likelihoods)

    # Given the hyperparameters: does an element have a second mode that the walkers would not reach?
    prior_changes = _approximate_prior_changes(posterior, block, point, maxima)
    log_posteriors = log_likelihoods + _approximate_prior_changes(posterior, block, point, grid[:, None])
    max_log_posteriors = max_log_likelihoods + prior_changes
    is_rival = _is_separated(grid, log_posteriors, values, maxima, max_log_posteriors)
    is_resolved &= not (is_rival & (max_log_posteriors > -MINOR_LOG_MASS)).any()

    # Move each element to its best maximum. The hyperparameters would adapt, so the prior gets heavy tails.
    heavy_tailed_changes = np.where(prior_changes > 0, prior_changes, -2 * np.log1p(-prior_changes / 1.5))
    is_distinct = _is_separated(grid, log_likelihoods, values, maxima, max_log_likelihoods)
    gains = np.where(is_distinct, max_log_likelihoods + heavy_tailed_changes, -np.inf)
    best_maxima = np.take_along_axis(maxima, gains.argmax(axis=0)[None], axis=0)[0]
    candidates = []
    if (gains > 0).any():
        candidates.append(np.where(gains.max(axis=0) > 0, best_maxima, values))

    # Move all elements together, as when a phase is shifted by a full turn.
    shifts = grid - np.median(values)
    joint_log_likelihoods = evaluate_jointly(shifts[:, None])
    best_shifts, joint_maxima = _locate_maxima(evaluate_jointly, shifts, joint_log_likelihoods)
    is_promising = _is_separated(shifts, joint_log_likelihoods, np.zeros(1), best_shifts, joint_maxima)
    is_promising &= joint_maxima > -_MAX_LOG_LIKELIHOOD_DROP
    candidates += [values + shift for shift in sorted(best_shifts[is_promising], key=abs)[:2]]
    return ElementScanResult(candidates, bool(is_resolved))


def _guard_evaluation(evaluate: Callable[[], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return `evaluate()` with `MIN_LOG_DENSITY` where it is not finite, or of `shape` if a user's function fails."""
    try:
        log_likelihoods = evaluate()
    except ModelError:
        return np.full(shape, MIN_LOG_DENSITY)
    return np.where(np.isfinite(log_likelihoods), log_likelihoods, MIN_LOG_DENSITY)


def _sample_marginal_prior(
    posterior: UnconstrainedPosterior,
    block: ParameterBlock,
    point: np.ndarray,
    values: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the current `values` of `block` and draws of all its elements, under random direct hyperparameters."""
    count = max(64, _PRIOR_VALUE_COUNT // block.size)
    points = np.tile(point, (count, 1))
    for parent in posterior.direct_blocks:
        if parent.span.start < block.span.start and parent.imputed_indices is None:
            draws = sample_prior_coordinates(posterior, parent, points, count, rng)
            if draws is None:
                draws = rng.permuted(_create_surrogate_draws(parent, point[parent.span], 0.0, count), axis=0)
            points[:, parent.span] = np.where(np.isfinite(draws), draws, point[parent.span])
    draws = sample_prior_coordinates(posterior, block, points, count, rng)
    if draws is None:
        draws = _create_surrogate_draws(block, values, values.std(), count)
    return np.concatenate([values, draws[np.isfinite(draws)]])


def _create_surrogate_draws(
    block: ParameterBlock, center: np.ndarray, min_scale: np.ndarray | float, count: int
) -> np.ndarray:
    """Return `count` logistic quantiles around the coordinates `center`, in place of draws from a prior.

    They span several orders of magnitude on a log scale, and else several times `center` or `min_scale`.
    """
    probabilities = (np.arange(count)[:, None] + 0.5) / count
    scales = 1.0 if block.is_constrained else np.maximum(np.abs(center), min_scale)
    return center + scales * np.log(probabilities / (1 - probabilities))


def _approximate_prior_changes(
    posterior: UnconstrainedPosterior, block: ParameterBlock, point: np.ndarray, new_values: np.ndarray
) -> np.ndarray:
    """Return each element's change in log prior density at `new_values`, as its reparameterization models it.

    The normal approximation to the prior is that to the conditional posterior, divided by that to the likelihood.
    """
    values, scales = posterior.evaluate_block_state(block, point)
    estimates = posterior.approximation[block.get_input_name("estimate")].ravel()
    precisions = posterior.approximation[block.get_input_name("precision")].ravel()
    steps = new_values - values
    return (
        precisions * (values - estimates) * steps - np.maximum(1 / scales**2 - precisions, 0) * steps**2 / 2
    )


def _locate_maxima(
    evaluate: Callable[[np.ndarray], np.ndarray], grid: np.ndarray, log_likelihoods: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and heights of each column's highest local maxima on `grid`, refined by bisection."""
    padded = np.pad(log_likelihoods, ((1, 1), (0, 0)), constant_values=MIN_LOG_DENSITY)
    is_maximum = (log_likelihoods > padded[:-2]) & (log_likelihoods >= padded[2:])
    indices = np.argsort(-np.where(is_maximum, log_likelihoods, -np.inf), axis=0)[:_MAXIMUM_COUNT]
    positions = grid[indices]
    heights = np.take_along_axis(log_likelihoods, indices, axis=0)
    steps = np.gradient(grid)[indices]
    for _ in range(10):
        steps = steps / 2
        for trial_positions in (positions + steps, positions - steps):
            trial_heights = evaluate(trial_positions)
            positions = np.where(trial_heights > heights, trial_positions, positions)
            heights = np.maximum(trial_heights, heights)
    return positions, heights


def _is_separated(
    grid: np.ndarray, log_densities: np.ndarray, values: np.ndarray, maxima: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """Return whether a deep minimum lies between `values`, of height 0, and each row of `maxima` with `heights`."""
    minima = []
    for positions in maxima:
        is_between = (grid[:, None] > np.minimum(values, positions)) & (
            grid[:, None] < np.maximum(values, positions)
        )
        minima.append(np.where(is_between, log_densities, np.inf).min(axis=0))
    return np.array(minima) < np.minimum(heights, 0) - _MIN_BARRIER
