"""The interface of a kernel, and the placement of walkers that all warm-ups share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ppc_widgets.inference.diagnostics import GROUP_COUNT, MAX_DIVERGENT_FRACTION
from ppc_widgets.inference.ensemble import WeightedMoves
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.log_density import LogDensity

WARMUP_STAGE = "Warming up"


@dataclass(frozen=True)
class SampleStats:
    """What a kernel counted after its warm-up. A kernel without trajectories reports zeros."""

    divergence_count: int = 0
    trajectory_count: int = 0

    @property
    def is_divergent(self) -> bool:
        """Whether enough trajectories diverged to make the draws unreliable."""
        return self.divergence_count > max(1, MAX_DIVERGENT_FRACTION * self.trajectory_count)


@dataclass(frozen=True)
class TunedKernel:
    """The result of a warm-up. The moves do not adapt any further.

    Attributes
    ----------
    name : str
        The description in `Diagnostics.moves`.
    moves : sequence of (emcee.moves.Move, float)
        Each move with its weight.
    initial_positions : ndarray
        The walkers at the end of the warm-up, with shape (walker, coordinate).
    efficiency : float
        An estimate of the effective sample size per draw, which sets the initial length of the run.
    max_draws_per_ess : float
        The run is abandoned after this many draws for each requested effective draw.
    get_sample_stats : callable
        Returns the counts for the steps taken since the warm-up.
    """

    name: str
    moves: WeightedMoves
    initial_positions: np.ndarray
    efficiency: float
    max_draws_per_ess: float
    get_sample_stats: Callable[[], SampleStats] = SampleStats


class Kernel(Protocol):
    """A way to sample a density. An instance serves one fit, and may store what its warm-up estimated."""

    def is_applicable(self, density: LogDensity, search: ModeSearchResult) -> bool:
        """Return whether a warm-up is worth trying. This must not evaluate `density`."""

    def run_warmup(
        self, density: LogDensity, search: ModeSearchResult, rng: np.random.Generator
    ) -> TunedKernel | None:
        """Tune the moves, starting from the modes in `search`. Return None if they do not suit `density`."""


def sample_initial_positions(
    density: LogDensity, search: ModeSearchResult, walker_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return independent positions around the modes, each contracted until its density is high enough."""
    positions = search.sample_near_modes(walker_count, 1.0, rng)
    centers = search.sample_near_modes(walker_count, 0.0, rng)
    mode_log_densities = np.resize([mode.log_density for mode in search.modes], walker_count)
    min_log_densities = mode_log_densities - 10 - 2 * search.dimension
    for _ in range(40):
        is_rejected = ~(density(positions) > min_log_densities)
        if not is_rejected.any():
            return positions
        # A negative factor tries the opposite side, for a mode at a boundary of the support.
        factors = rng.choice([-0.6, 0.6], (is_rejected.sum(), 1))
        offsets = positions[is_rejected] - centers[is_rejected]
        positions[is_rejected] = centers[is_rejected] + offsets * factors
    return np.where(is_rejected[:, None], centers, positions)


def reinitialize_outlier_walkers(
    positions: np.ndarray, log_densities: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `positions` with each walker far below its group's median log density moved to another's position.

    This does not preserve the target distribution, so it is for warm-up only.
    """
    positions = positions.copy()
    max_drop = 10 + 4 * np.sqrt(positions.shape[1])
    for group in np.split(np.arange(len(positions)), GROUP_COUNT):
        median = np.sort(log_densities[group])[len(group) // 2]
        is_outlier = log_densities[group] < median - max_drop
        positions[group[is_outlier]] = positions[rng.choice(group[~is_outlier], is_outlier.sum())]
    return positions
