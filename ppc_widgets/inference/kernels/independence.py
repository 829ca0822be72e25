"""The independence Metropolis-Hastings move, and the gradient-free kernels that are built on it."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import emcee
import numpy as np

from ppc_widgets.inference.diagnostics import GROUP_COUNT
from ppc_widgets.inference.ensemble import WeightedMoves, iterate_ensemble
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import (
    WARMUP_STAGE,
    TunedKernel,
    reinitialize_outlier_walkers,
    sample_initial_positions,
)
from ppc_widgets.inference.kernels.differential_evolution import GroupedDEMove, can_split_into_groups
from ppc_widgets.inference.kernels.proposal_adaptation import (
    create_initial_proposal,
    fit_proposal_to_draws,
    tune_proposal,
)
from ppc_widgets.inference.kernels.student_t_mixture import StudentTMixtureProposal
from ppc_widgets.inference.log_density import LogDensity, LogDensityFunction

_KERNEL_NAME = "independence and differential evolution"
_MAX_DIMENSION = 120  # in more dimensions, HMC is tried first
_MIN_ESS_FRACTION = 0.2  # of a usable proposal
_HIGH_ESS_FRACTION = 0.85
_MAX_PREFETCH_STEPS = 16
_FALLBACK_WINDOW_LENGTHS = (100, 200, 400)


class _ProposedStep(NamedTuple):
    """The proposals of one step, each array with a row for each walker."""

    positions: np.ndarray
    log_densities: np.ndarray
    proposal_log_densities: np.ndarray
    log_uniforms: np.ndarray


class IndependenceMove(emcee.moves.Move):
    """Metropolis-Hastings with proposals that do not depend on the walkers' positions.

    Parameters
    ----------
    density
        The target log density.
    proposal
        The proposal distribution.
    prefetch_steps
        The number of steps whose proposals are sampled and evaluated in one call.
    is_antithetic
        Whether each proposal is reflected to the side of the center opposite to its walker, which makes
        successive draws negatively correlated. That doubles the proposal density in both directions, so the
        acceptance ratio is unchanged. It requires a single component, and disables prefetching.
    """

    def __init__(
        self,
        density: LogDensityFunction,
        proposal: StudentTMixtureProposal,
        prefetch_steps: int = 1,
        is_antithetic: bool = False,
    ) -> None:
        self.density = density
        self.proposal = proposal
        self.prefetch_steps = 1 if is_antithetic else prefetch_steps
        self.is_antithetic = is_antithetic
        self._prefetched: list[_ProposedStep] = []
        # The proposal's density at the walkers is valid until another move changes them.
        self._cached_positions = np.empty(0)
        self._cached_proposal_log_densities = np.empty(0)

    def propose(self, model: emcee.model.Model, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        if not self._prefetched:
            self._prefetched = self._sample_steps(model.random, state.coords)
        step = self._prefetched.pop()
        current = self._cached_proposal_log_densities
        if not np.array_equal(self._cached_positions, state.coords):
            current = self.proposal.log_density(state.coords)
        log_ratios = (step.log_densities - step.proposal_log_densities) - (state.log_prob - current)
        accepted = step.log_uniforms < log_ratios
        state = self.update(state, emcee.State(step.positions, log_prob=step.log_densities), accepted)
        self._cached_positions = state.coords.copy()
        self._cached_proposal_log_densities = np.where(accepted, step.proposal_log_densities, current)
        return state, accepted

    def _sample_steps(
        self, random: np.random.RandomState, walker_positions: np.ndarray
    ) -> list[_ProposedStep]:
        positions = self.proposal.sample(random, len(walker_positions) * self.prefetch_steps)
        if self.is_antithetic:
            positions = self.proposal.reflect_away_from(positions, walker_positions)
        fields = (
            positions,
            self.density(positions),
            self.proposal.log_density(positions),
            np.log(random.random(len(positions))),
        )
        fields_by_step = [values.reshape(self.prefetch_steps, -1, *values.shape[1:]) for values in fields]
        return list(map(_ProposedStep, *fields_by_step, strict=True))


@dataclass
class IndependenceKernel:
    """The independence move, with a proposal that is fitted by importance sampling.

    Attributes
    ----------
    walker_count : int or None
        None selects it by the cost of the density.
    proposal : StudentTMixtureProposal or None
        The fitted proposal. The warm-up sets it, even if it is too poor for this kernel.
    ess_fraction : float
        The effective sample size of an importance sample from `proposal`, divided by its size.
    """

    walker_count: int | None = None
    proposal: StudentTMixtureProposal | None = None
    ess_fraction: float = 0.0

    def is_applicable(self, density: LogDensity, search: ModeSearchResult) -> bool:
        return search.dimension <= _MAX_DIMENSION or not density.is_traceable

    def run_warmup(
        self, density: LogDensity, search: ModeSearchResult, rng: np.random.Generator
    ) -> TunedKernel | None:
        initial_proposal = create_initial_proposal(density, search)
        self.proposal, self.ess_fraction = tune_proposal(
            density, initial_proposal, rng, extended_adaptation=not density.is_traceable
        )
        if self.ess_fraction < _MIN_ESS_FRACTION:
            return None
        walker_count = self.walker_count or (64 if density.is_cheap else 32)
        positions = sample_initial_positions(density, search, walker_count, rng)
        is_antithetic = (
            self.ess_fraction > _HIGH_ESS_FRACTION
            and _count_prefetch_steps(density, walker_count) == 1
            and len(self.proposal.components) == 1
        )
        density.report_progress(0.15, WARMUP_STAGE)
        moves = _create_moves(density, self.proposal, self.ess_fraction, walker_count, is_antithetic)
        *_, state = islice(iterate_ensemble(density, moves, positions, rng), round(6 / self.ess_fraction))
        positions = reinitialize_outlier_walkers(state.coords, state.log_prob, rng)

        # New moves discard the proposals that the burn-in prefetched.
        moves = _create_moves(density, self.proposal, self.ess_fraction, walker_count, is_antithetic)
        anticorrelation = 0.6 / math.sqrt(search.dimension + 1) if is_antithetic else 0.0
        efficiency = _estimate_efficiency(self.ess_fraction) * (1 + anticorrelation) / (1 - anticorrelation)
        return TunedKernel(_KERNEL_NAME, moves, positions, efficiency, max_draws_per_ess=25)


@dataclass(frozen=True)
class FallbackKernel:
    """Mostly differential evolution, with an independence proposal that is refitted to the walkers' draws.

    It is slow, but needs neither gradients nor a good initial `proposal`. The attributes are those of an
    `IndependenceKernel` after its warm-up.
    """

    walker_count: int | None = None
    proposal: StudentTMixtureProposal | None = None
    ess_fraction: float = 0.0

    def is_applicable(self, density: LogDensity, search: ModeSearchResult) -> bool:
        return True

    def run_warmup(
        self, density: LogDensity, search: ModeSearchResult, rng: np.random.Generator
    ) -> TunedKernel:
        proposal = self.proposal or create_initial_proposal(density, search)
        acceptance_rate = min(self.ess_fraction, 0.1)
        walker_count = self.walker_count or max(32, 4 * search.dimension)
        positions = sample_initial_positions(density, search, walker_count, rng)
        for window_index, window_length in enumerate(_FALLBACK_WINDOW_LENGTHS):
            density.report_progress(0.15 + 0.05 * window_index, WARMUP_STAGE)
            moves = _create_moves(density, proposal, acceptance_rate, walker_count)
            draws = []
            log_densities = []
            for state in islice(iterate_ensemble(density, moves, positions, rng), window_length):
                draws.append(state.coords.copy())
                log_densities.append(state.log_prob.copy())
            positions = reinitialize_outlier_walkers(draws[-1], log_densities[-1], rng)
            thinned_second_half = slice(window_length // 2, None, window_length // 100)  # 50 steps
            proposal, acceptance_rate = fit_proposal_to_draws(
                density,
                proposal,
                np.concatenate(draws[thinned_second_half]),
                np.concatenate(log_densities[thinned_second_half]),
                rng,
            )
        moves = _create_moves(density, proposal, acceptance_rate, walker_count)
        efficiency = _estimate_efficiency(acceptance_rate)
        return TunedKernel(_KERNEL_NAME, moves, positions, efficiency, max_draws_per_ess=1000)


def _create_moves(
    density: LogDensity,
    proposal: StudentTMixtureProposal,
    proposal_quality: float,
    walker_count: int,
    is_antithetic: bool = False,
) -> WeightedMoves:
    """Return the independence move, with more differential evolution the lower `proposal_quality` is.

    `proposal_quality` is an ESS fraction or an acceptance rate, from 0 to 1.
    """
    if proposal_quality > _HIGH_ESS_FRACTION:
        evolution_weight = 0.03
    elif proposal_quality > 0.25:
        evolution_weight = 0.08
    elif proposal_quality > 0.1:
        evolution_weight = 0.25
    else:
        evolution_weight = 0.7
    prefetch_steps = _count_prefetch_steps(density, walker_count)
    moves = [(IndependenceMove(density, proposal, prefetch_steps, is_antithetic), 1 - evolution_weight)]
    if can_split_into_groups(walker_count):
        return [*moves, (GroupedDEMove(density, GROUP_COUNT), evolution_weight)]
    return moves


def _count_prefetch_steps(density: LogDensity, walker_count: int) -> int:
    return max(1, min(_MAX_PREFETCH_STEPS, density.efficient_batch_size // walker_count))


def _estimate_efficiency(proposal_quality: float) -> float:
    """Return the expected effective sample size per draw, without antithetic proposals."""
    return max(proposal_quality, 0.02) * (0.8 if proposal_quality > _HIGH_ESS_FRACTION else 0.6)
