"""Pointwise predictive densities from one set of draws, with a test of whether each estimate is reliable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppc_widgets.comparison.holdout_units import FlatDraws, HoldoutUnits
from ppc_widgets.graph.draws import count_draws
from ppc_widgets.runtime import progress
from ppc_widgets.runtime.parallel import map_in_threads
from ppc_widgets.stats.psis import compute_psis_weights

MAX_UNIT_MCSE = 0.15  # of one unit's log predictive density
_MAX_DRAW_COUNT = 4000
_MAX_PARETO_K = 0.7
# Above this relative variance of the weights, Pareto k is often underestimated too.
_MAX_WEIGHT_VARIANCE = 5.0
# If units have their own parameters, the weights usually have heavy tails that the draws do not reveal.
_MAX_WEIGHT_VARIANCE_WITH_LOCAL_PARAMETERS = 0.5


class ThinnedDraws(NamedTuple):
    """Posterior `draws` and their effective sample size `ess`."""

    draws: FlatDraws
    ess: float


class PointwiseScores(NamedTuple):
    """For each unit: its `elpd`, that estimate's Monte Carlo `variance`, `pareto_k`, and `is_unreliable`."""

    elpd: np.ndarray
    variance: np.ndarray
    pareto_k: np.ndarray
    is_unreliable: np.ndarray


def thin_draws(draws: FlatDraws, ess: float) -> ThinnedDraws:
    """Return at most 4,000 evenly spaced `draws`, with `ess` limited to their number."""
    draw_count = count_draws(draws)
    indices = np.linspace(0, draw_count - 1, min(draw_count, _MAX_DRAW_COUNT)).astype(int)
    return ThinnedDraws({name: values[indices] for name, values in draws.items()}, min(ess, len(indices)))


def concatenate_scores(chunks: Sequence[PointwiseScores]) -> PointwiseScores:
    """Join the scores of consecutive `chunks` of units."""
    return PointwiseScores(*map(np.concatenate, zip(*chunks, strict=True)))


def compute_pointwise_elpd(
    log_likelihood: np.ndarray, ess: float, *, is_held_out: bool, has_local_parameters: bool = False
) -> PointwiseScores:
    """Estimate each unit's log predictive density given the other units.

    Parameters
    ----------
    log_likelihood : ndarray
        With shape (unit, draw).
    ess : float
        The effective sample size of the draws.
    is_held_out : bool
        Whether the draws come from a fit without these units. If so, the densities are averaged. Otherwise they
        are reweighted by Pareto-smoothed importance sampling.
    has_local_parameters : bool
        Whether units have their own parameters, which tightens the test of reliability.
    """
    unit_count, draw_count = log_likelihood.shape
    if draw_count == 1:  # a model without parameters, whose densities are exact
        return PointwiseScores(
            log_likelihood[:, 0],
            np.zeros(unit_count),
            np.full(unit_count, -np.inf),
            np.zeros(unit_count, bool),
        )
    weights, pareto_k = compute_psis_weights(log_likelihood if is_held_out else -log_likelihood)
    with np.errstate(all="ignore"):
        maxima = log_likelihood.max(axis=1)
        densities = np.exp(log_likelihood - maxima[:, None])
        mean_densities = densities.mean(axis=1) if is_held_out else np.vecdot(weights, densities)
        elpd = maxima + np.log(mean_densities)
        weight_variance = np.maximum(draw_count * np.vecdot(weights, weights) - 1, 0)
        max_pareto_k = min(1 - 1 / np.log10(draw_count), _MAX_PARETO_K)
        # The tail's shape is irrelevant if all weights are within a factor of two.
        has_heavy_tail = (pareto_k > max_pareto_k) & (densities.min(axis=1) < 0.5)
    max_variance = (
        _MAX_WEIGHT_VARIANCE_WITH_LOCAL_PARAMETERS if has_local_parameters else _MAX_WEIGHT_VARIANCE
    )
    is_precise = weight_variance <= min(max_variance, ess * MAX_UNIT_MCSE**2)
    is_unreliable = has_heavy_tail | ~is_precise | ~np.isfinite(elpd)
    return PointwiseScores(elpd, weight_variance / ess, pareto_k, is_unreliable)


def compute_psis_loo(units: HoldoutUnits, posterior: ThinnedDraws) -> PointwiseScores:
    """Score all `units` by importance sampling from `posterior`, the fit to all data."""
    draws = posterior.draws
    has_local_parameters = any(values[0].size >= max(2, len(units) / 2) for values in draws.values())

    def score_chunk(chunk: np.ndarray) -> PointwiseScores:
        log_likelihood = units.compute_log_likelihood(chunk, draws)
        return compute_pointwise_elpd(
            log_likelihood, posterior.ess, is_held_out=False, has_local_parameters=has_local_parameters
        )

    chunks = list(units.iterate_chunks(np.arange(len(units)), draws))
    chunk_scores = []
    with progress.track_progress() as report_progress:
        for scores in map_in_threads(score_chunk, chunks):
            chunk_scores.append(scores)
            report_progress(len(chunk_scores) / len(chunks), "Leaving out each in turn")
    scores = concatenate_scores(chunk_scores)
    return scores._replace(is_unreliable=scores.is_unreliable | units.find_boundary_units(draws))
