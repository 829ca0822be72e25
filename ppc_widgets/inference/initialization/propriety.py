"""Detect posteriors that are improper, or whose mass at a bound floating-point numbers cannot represent.

`find_improper_coordinates` runs before sampling, and finds directions in which the density stays near its
maximum. `find_propriety_problems` runs afterward, and finds flat tails at any depth and mass at the bounds.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ppc_widgets.distributions import Support
from ppc_widgets.inference.initialization.newton import Mode, maximize_newton, measure_extent
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.log_density import LogDensityEvaluator, LogDensityFunction
from ppc_widgets.inference.parameter_blocks import ParameterBlock, list_coordinates
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.text import format_list

MIN_LOG_DENSITY_DROP = 7.0  # a direction in which the log density never falls by this much is improper
_MAX_LOG_COORDINATE = 150.0  # a parameter with a larger logarithm is about to overflow
_MAX_CONDITION_NUMBER = 1e11  # of the correlation matrix's square root

# Tail probes, as distances from the mode: for a bounded parameter, in its logarithm, and for an unbounded
# one, in the logarithm of its distance in standard deviations.
_PROBE_DISTANCES = np.linspace(20.0, 25.0, 6)
_FAR_PROBE_SHIFT = 40.0  # outliers can delay the start of a plateau
_MIN_DECAY_RATE = 0.01  # of the log density for each unit of probe distance; a slower tail is improper
_MAX_MEASURABLE_DROP = 1e8  # of the log density; below this, rounding hides the decay rate
_MIN_MARGINAL_DECAY_RATE = 0.25  # allows for the error of the Laplace approximation

# A value is unresolved if it is this near to a bound, relative to the bound or, at 0 and infinity, absolutely.
_RELATIVE_RESOLUTION = 1e-13
_ABSOLUTE_RESOLUTION = 1e-280
_MAX_UNRESOLVED_FRACTION = 0.005


def find_improper_coordinates(density: LogDensityEvaluator, search: ModeSearchResult) -> np.ndarray:
    """Return the coordinates with improper priors that the data do not bound near the main mode of `search`."""
    flat_indices = _find_flat_coordinates(density, search)
    if not len(search.direct_indices):
        return flat_indices
    return np.union1d(flat_indices, _find_unidentified_coordinates(density, search))


def find_propriety_problems(
    density: LogDensityEvaluator, search: ModeSearchResult, chains: Mapping[str, np.ndarray]
) -> list[str]:
    """Return a message for each way in which the posterior has mass that the draws cannot represent.

    `chains` has the draws of each sampled node, with shape (walker, step, *shape).
    """
    posterior = density.posterior
    problems = []
    improper_names = [block.name for block in posterior.blocks if _has_improper_tail(density, search, block)]
    if improper_names:
        problems.append(format_improper_message(format_list(improper_names)))
    for block in posterior.blocks:
        problem = _find_boundary_problem(posterior, search, block, chains[block.name])
        if problem is not None:
            problems.append(problem)
    return problems


def format_improper_message(names: str) -> str:
    """Return the diagnostic message for a posterior that is improper in the parameters `names`."""
    return (
        f"The posterior looks improper: the data do not bound {names}, and neither does the prior, so the"
        f" draws mean nothing. Give {names} a proper prior, such as a wide Normal or HalfNormal."
    )


def _list_improper_prior_coordinates(posterior: UnconstrainedPosterior) -> np.ndarray:
    return list_coordinates(block for block in posterior.blocks if not block.prototype.is_proper)


def _list_log_scale_coordinates(posterior: UnconstrainedPosterior) -> np.ndarray:
    return list_coordinates(block for block in posterior.direct_blocks if block.is_constrained)


def _find_flat_coordinates(density: LogDensityEvaluator, search: ModeSearchResult) -> np.ndarray:
    """Return the coordinates along which, far from the mode, the density is still near its maximum."""
    candidates = _list_improper_prior_coordinates(density.posterior)
    distances = 1e9 * search.coordinate_scales
    distances[_list_log_scale_coordinates(density.posterior)] = 20.0
    center = search.expand_points(search.modes[0].point)
    max_log_density = density(center[None])[0]
    if not len(candidates):
        return candidates

    def evaluate_higher_side(offsets: np.ndarray) -> np.ndarray:
        points = np.concatenate([center + offsets, center - offsets])
        return density.evaluate_ignoring_errors(points).reshape(2, -1).max(axis=0)

    flat_indices = []
    for indices in np.array_split(candidates, len(candidates) // 100 + 1):
        offsets = (indices[:, None] == np.arange(search.dimension)) * distances
        is_flat_far = evaluate_higher_side(offsets) > max_log_density - MIN_LOG_DENSITY_DROP
        is_flat_near = evaluate_higher_side(0.4 * offsets) > max_log_density - 1
        flat_indices.append(indices[is_flat_far | is_flat_near])
    return np.concatenate(flat_indices)


def _find_unidentified_coordinates(density: LogDensityEvaluator, search: ModeSearchResult) -> np.ndarray:
    """Return the direct coordinates that the optimization took near overflow, or that lie on an infinite ridge."""
    mode = search.modes[0]
    extents = measure_extent(search.restrict_density(density), mode, MIN_LOG_DENSITY_DROP)
    has_improper_prior = np.isin(search.direct_indices, _list_improper_prior_coordinates(density.posterior))
    is_log_scale = np.isin(search.direct_indices, _list_log_scale_coordinates(density.posterior))
    with np.errstate(all="ignore"):
        scales = mode.marginal_scales
        loadings = mode.basis / scales[:, None]  # (coordinate, axis)
        magnitudes = np.abs(mode.point)[:, None] + np.abs(mode.basis) * np.minimum(extents.max(axis=0), 1e20)
        is_overflowing = is_log_scale[:, None] & (magnitudes > _MAX_LOG_COORDINATE)
        is_unbounded = (np.abs(loadings) > 0.3) & (np.isinf(extents).any(axis=0) | is_overflowing)
        axes, singular_values, _ = np.linalg.svd(np.nan_to_num(loadings))
        is_singular = singular_values[0] > _MAX_CONDITION_NUMBER * singular_values[-1]
        is_on_ridge = (np.abs(axes[:, -1]) > 0.1) & is_singular
    return search.direct_indices[
        has_improper_prior & (is_unbounded.any(axis=1) | is_on_ridge | (scales > 1e90))
    ]


def _has_improper_tail(density: LogDensityEvaluator, search: ModeSearchResult, block: ParameterBlock) -> bool:
    """Return whether the density stops decaying along a coordinate of `block`, at any depth below the mode."""
    if block.prototype.is_proper:
        return False
    is_log_scale = block.reparameterization is None and block.is_constrained
    scales = search.coordinate_scales
    improper_count = len(_list_improper_prior_coordinates(density.posterior))
    for index in range(block.span.start, block.span.stop):
        if is_log_scale:
            probes = np.array([_PROBE_DISTANCES, _PROBE_DISTANCES + _FAR_PROBE_SHIFT])
        else:
            probes = scales[index] * np.exp(_PROBE_DISTANCES[None])
        for offsets in (*probes, *-probes):
            decay_rate = _measure_decay_rate(density, search, index, offsets, is_log_scale)
            if decay_rate < _MIN_DECAY_RATE:
                return True
            # Each other improper coordinate can widen with a scale, and so cancel one unit of its decay.
            may_cancel = is_log_scale and decay_rate < improper_count - 0.5
            if may_cancel and _has_flat_marginal(density, search, index, np.sign(offsets[0])):
                return True
    return False


def _measure_decay_rate(
    density: LogDensityEvaluator,
    search: ModeSearchResult,
    index: int,
    offsets: np.ndarray,
    is_log_scale: bool,
) -> float:
    """Return the slowest decay of the log density between `offsets` of coordinate `index`; inf if it vanishes."""
    mode = search.modes[0]
    points = np.tile(search.expand_points(mode.point), (len(offsets), 1))
    points[:, index] += offsets
    if not density.evaluate_ignoring_errors(points[-1:])[0] > mode.log_density - _MAX_MEASURABLE_DROP:
        return np.inf
    log_densities = density.evaluate_ignoring_errors(points)
    if not np.isfinite(log_densities).all():
        return np.inf
    if not is_log_scale:
        log_densities = log_densities + _PROBE_DISTANCES  # the Jacobian of the log distance
    return float(np.min(-np.diff(log_densities) / np.diff(_PROBE_DISTANCES)))


def _has_flat_marginal(
    density: LogDensityEvaluator, search: ModeSearchResult, index: int, direction: float
) -> bool:
    """Return whether the tail of coordinate `index` is flat once the other direct coordinates are integrated out."""
    mode = search.modes[0]
    is_other = search.direct_indices != index
    if not is_other.any():
        return False
    marginal = search.restrict_density(density.evaluate_ignoring_errors)
    start = mode.point[is_other]
    basis = np.diag(np.abs(mode.basis).max(axis=1)[is_other])
    distances = (8.0, 12.0)
    log_marginals = []
    for distance in distances:
        conditional = partial(_evaluate_conditional, marginal, mode.point + direction * distance, is_other)
        initial = Mode(start, float(conditional(start[None])[0]), basis)
        (conditional_mode,) = maximize_newton(conditional, [initial], 30, np.full(len(start), np.inf))
        if not conditional_mode.converged:
            return False
        log_marginals.append(conditional_mode.log_mass)
    decay_rate = (log_marginals[0] - log_marginals[1]) / (distances[1] - distances[0])
    return bool(decay_rate < _MIN_MARGINAL_DECAY_RATE)


def _evaluate_conditional(
    density: LogDensityFunction, fixed_point: np.ndarray, is_variable: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Evaluate `density` at `fixed_point` with the coordinates in `is_variable` set to each row of `values`."""
    points = np.tile(fixed_point, (len(values), 1))
    points[:, is_variable] = values
    return density(points)


def _find_boundary_problem(
    posterior: UnconstrainedPosterior, search: ModeSearchResult, block: ParameterBlock, draws: np.ndarray
) -> str | None:
    """Return a message if an appreciable fraction of the `draws` of `block` is indistinguishable from a bound."""
    support = block.prototype.support
    is_bounded = support.lower is not None or support.upper is not None
    if not is_bounded or not block.node.has_constant_support or block.imputed_indices is not None:
        return None
    if _is_unresolved(support, draws).mean(axis=(0, 1)).max() <= _MAX_UNRESOLVED_FRACTION:
        return None
    name = block.name
    mode_value = posterior.constrain_points(search.expand_points(search.modes[0].point)[None])[name]
    if block.reparameterization is None and _is_unresolved(support, mode_value).any():
        return (
            f"The posterior looks improper: its density increases without limit as {name} approaches its bound,"
            " so the draws mean nothing. This happens when the model fits the data exactly, as with a constant"
            " outcome. Check the data, or model their resolution with Rounded(...)."
        )
    if block.has_unconstrained_density:
        return None
    return (
        f"Part of the posterior of {name} lies closer to its bound than floating-point numbers can represent,"
        f" and is missing from the draws. Give {name} a prior with less mass at the bound."
    )


def _is_unresolved(support: Support, values: np.ndarray) -> np.ndarray:
    """Return whether each of `values` is at the limit of floating-point resolution near a bound or infinity."""
    is_unresolved = np.abs(values) > 1 / _ABSOLUTE_RESOLUTION
    for bound in (support.lower, support.upper):
        if bound is not None:
            resolution = np.maximum(_RELATIVE_RESOLUTION * np.abs(bound), _ABSOLUTE_RESOLUTION)
            is_unresolved = is_unresolved | (np.abs(values - bound) < resolution)
    return is_unresolved
