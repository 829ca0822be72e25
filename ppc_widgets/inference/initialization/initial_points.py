"""Starts for the mode search: from the prior, from the scale of the data, or from the user."""

import contextlib
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.distributions import Support, transforms
from ppc_widgets.errors import ModelError
from ppc_widgets.inference.log_density import LogDensityEvaluator
from ppc_widgets.inference.parameter_blocks import ParameterBlock
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.text import format_list, format_suggestion

_WIDENING_FACTORS = (1.0, 1.0, 3.0, 10.0, 30.0)  # of the candidates' spread, in successive attempts


class _Strategy(IntEnum):
    """Where a block's coordinates are initialized."""

    NEAR_PRIOR_CENTER = 0
    PRIOR_DRAW = 1
    DATA_SCALE = 2
    AT_PRIOR_CENTER = 3


_STRATEGY_CYCLE = np.array([*_Strategy, _Strategy.PRIOR_DRAW, _Strategy.PRIOR_DRAW])


class _DataScale(NamedTuple):
    mean: float
    sd: float
    max_magnitude: float


def find_initial_points(
    density: LogDensityEvaluator, count: int, rng: np.random.Generator, user_starts: Mapping[str, ArrayLike]
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` points of positive density, the best first, and a guess at each coordinate's scale.

    The nodes in `user_starts` take the values given there. Raises ModelError if no point is found.
    """
    posterior = density.posterior
    _validate_start_names(posterior, user_starts)
    for widening in _WIDENING_FACTORS:
        candidate_count = 6 * count if widening == 1 else 200
        points, scales = _generate_candidates(posterior, candidate_count, widening, rng, user_starts)
        log_densities = density(points)
        feasible = np.flatnonzero(np.isfinite(log_densities))
        if len(feasible) >= min(count, 2) or (len(feasible) and widening > 1):
            ranked = feasible[np.argsort(-log_densities[feasible])]
            return _select_dispersed_points(points[ranked], count), scales
    raise _create_no_start_error(posterior, points)


def apply_hints(
    posterior: UnconstrainedPosterior, start: np.ndarray, hints: Mapping[str, ArrayLike]
) -> np.ndarray:
    """Return `start` with the valid values of `hints`, as one row if that raises the density, else as no rows."""
    point = start[None].copy()
    if not hints:
        return point[:0]
    for block in posterior.direct_blocks:
        if block.imputed_indices is None and block.name in hints:
            with contextlib.suppress(ModelError), np.errstate(all="ignore"):
                point[:, block.span] = _unconstrain_user_values(posterior, block, point, hints[block.name])
    return point[posterior.log_density(point) > posterior.log_density(start[None])]


def _select_dispersed_points(ranked_points: np.ndarray, count: int) -> np.ndarray:
    """Select the best third of `count` points, and the others by farthest-point sampling on coordinate ranks."""
    eligible_count = len(ranked_points) if count >= 8 else len(ranked_points) // 2
    candidates = ranked_points[: max(count, eligible_count)]
    ranks = np.argsort(np.argsort(candidates[:, np.ptp(candidates, axis=0) > 0], axis=0), axis=0)
    distances = ((ranks[:, None] - ranks) ** 2).sum(axis=2)
    selected = list(range(min(len(candidates), max(1, count // 3))))
    while len(selected) < min(count, len(candidates)):
        selected.append(int(np.argmax(distances[selected].min(axis=0))))
    return candidates[selected]


@np.errstate(all="ignore")
def _generate_candidates(
    posterior: UnconstrainedPosterior,
    count: int,
    widening: float,
    rng: np.random.Generator,
    user_starts: Mapping[str, ArrayLike],
) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` points, each block conditional on the earlier ones, and the coordinates' scales."""
    points = np.zeros((count, posterior.dimension))
    scales = np.ones(posterior.dimension)
    for block in posterior.direct_blocks:
        if block.name in user_starts:
            points[:, block.span] = _unconstrain_user_values(
                posterior, block, points, user_starts[block.name]
            )
        else:
            guesses, block_scales = _guess_block_coordinates(posterior, block, points, widening, rng)
            points[:, block.span] = guesses.reshape(count, -1)
            scales[block.span] = block_scales.ravel()
    return points, scales


def _guess_block_coordinates(
    posterior: UnconstrainedPosterior,
    block: ParameterBlock,
    points: np.ndarray,
    widening: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates of `block` for each of `points`, and a scale for each coordinate."""
    count = len(points)
    shape = (count, *block.shape)
    prior = posterior.evaluate_prior(block, points)
    support = prior.support
    noise = rng.standard_normal(shape) * widening
    has_own_prior = block.imputed_indices is None and not block.is_recurrent
    loc_scale = None
    if has_own_prior and not support.structure and not prior.event_ndim:
        loc_scale = prior.get_unconstrained_loc_scale()
    loc, prior_scale = loc_scale or (0.0, 1.0)
    data_scale = _measure_data_scale(posterior, block)
    is_flat_on_real_line = not prior.is_proper and support.lower is None

    near_center = loc + np.minimum(prior_scale, 1.0) * noise / 2
    at_center = loc + np.minimum(prior_scale, 1.0) * noise * (0 if is_flat_on_real_line else 1e-3)
    if prior.can_sample and has_own_prior and widening == 1:
        from_prior = transforms.unconstrain(support, prior.sample(rng, (count, *block.node.value.shape)))
    else:
        from_prior = loc + prior_scale * noise
    from_data = near_center
    if support.structure in (None, "ordered") and support.upper is None:
        from_data = _guess_from_data(support, data_scale, noise, widening)
    strategies = _choose_strategies(block, count, rng).reshape(-1, *[1] * len(block.shape))
    guesses = np.choose(strategies, np.broadcast_arrays(near_center, from_prior, from_data, at_center))

    if is_flat_on_real_line:
        scales = np.full(block.shape, data_scale.sd)
    else:
        scales = np.median(np.broadcast_to(prior_scale, shape), axis=0)
    if support.lower is not None:
        scales = np.minimum(scales, 1.0)
    return np.where(np.isfinite(guesses), guesses, noise), np.where(
        np.isfinite(scales) & (scales > 0), scales, 1.0
    )


def _choose_strategies(block: ParameterBlock, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a `_Strategy` for each candidate: the same in all blocks at odd indices, and else random."""
    indices = np.arange(count)
    random_choices = rng.integers(len(_STRATEGY_CYCLE), size=count)
    if block.imputed_indices is not None:
        return np.full(count, _Strategy.DATA_SCALE)
    return _STRATEGY_CYCLE[np.where(indices % 2, indices // 2 % len(_STRATEGY_CYCLE), random_choices)]


def _guess_from_data(
    support: Support, data_scale: _DataScale, noise: np.ndarray, widening: float
) -> np.ndarray:
    """Treat a real parameter as a location of the data, and one with a lower bound as their scale."""
    if support.lower is None:
        guesses = data_scale.mean + data_scale.sd * noise
        log_increment = np.log(data_scale.sd)
    else:
        guesses = np.log(data_scale.sd if widening == 1 else data_scale.max_magnitude) + noise / 2
        log_increment = 0
    if support.structure:  # after the first, the coordinates of an ordered vector are log increments
        guesses[..., 1:] = log_increment + noise[..., 1:] / 2
    return guesses


def _measure_data_scale(posterior: UnconstrainedPosterior, block: ParameterBlock) -> _DataScale:
    """Summarize the first continuous observed node that depends on `block`."""
    graph = posterior.graph
    dependents = graph.find_descendants([block.name]) | {block.name}
    for name, node in graph.observed.items():
        if name in dependents and node.value.dtype == "real":
            values = graph.data[name].ravel()
            values = values[:: max(1, len(values) // 1000)]
            max_magnitude = float(np.abs(values).max()) or 1.0
            return _DataScale(float(values.mean()), float(values.std()) or max_magnitude, max_magnitude)
    return _DataScale(0.0, 1.0, 1.0)


def _validate_start_names(posterior: UnconstrainedPosterior, user_starts: Mapping[str, ArrayLike]) -> None:
    names = [block.name for block in posterior.blocks if block.imputed_indices is None]
    for name in user_starts:
        if name not in names:
            raise ModelError(
                f"starts= names {name}, which is not sampled.",
                format_suggestion(name, names) or f"The sampled parameters are {format_list(names)}.",
            )


def _unconstrain_user_values(
    posterior: UnconstrainedPosterior, block: ParameterBlock, points: np.ndarray, user_values: ArrayLike
) -> np.ndarray:
    """Return coordinates for each of `points` from `user_values`: one value, or several along a first axis."""
    shape = block.node.value.shape
    try:
        values = np.asarray(user_values, dtype=float)
    except TypeError, ValueError:
        raise ModelError(f"starts= must give {block.name} numbers, not {user_values!r}.") from None
    if values.shape not in ((), shape) and values.shape[1:] != shape:
        raise ModelError(
            f"starts= gives {block.name} the shape {values.shape}, but it has the shape {shape}."
        )
    support = posterior.evaluate_prior(block, points).support
    coordinates = transforms.unconstrain(support, np.resize(values, (len(points), *shape)))
    if not np.isfinite(coordinates).all():
        raise ModelError(f"starts= puts {block.name} outside its support, or on its boundary.")
    return coordinates.reshape(len(points), -1)


def _create_no_start_error(posterior: UnconstrainedPosterior, points: np.ndarray) -> ModelError:
    """Return the error that names the node whose density is zero or NaN at the most `points`."""
    failure_rates = {
        name: np.mean(~np.isfinite(terms)) for name, terms in posterior.evaluate_terms(points).items()
    }
    node = posterior.graph.nodes[max(failure_rates, key=lambda name: failure_rates[name])]
    return ModelError(
        f"No values of the parameters were found at which {node.name} has a positive density.",
        "Check that its arguments can be valid (a scale above 0, a probability between 0 and 1, no NaN from a "
        "function) and that its data are possible. Or give a start: model.fit(starts={...}).",
        node.location,
    )
