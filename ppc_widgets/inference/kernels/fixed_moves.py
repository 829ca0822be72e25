"""The kernel for moves that are not tuned: those that the user passes as `fit(moves=...)`."""

import math
from dataclasses import dataclass
from itertools import islice

import emcee
import numpy as np

from ppc_widgets.inference.diagnostics import GROUP_COUNT
from ppc_widgets.inference.ensemble import iterate_ensemble
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import WARMUP_STAGE, TunedKernel, sample_initial_positions
from ppc_widgets.inference.kernels.differential_evolution import GroupedDEMove, can_split_into_groups
from ppc_widgets.inference.log_density import LogDensity
from ppc_widgets.inference.options import MovesOption, normalize_moves
from ppc_widgets.text import format_list


@dataclass(frozen=True)
class FixedMovesKernel:
    """Runs `moves`, by default differential evolution, after a burn-in of fixed length.

    An improper posterior gets no burn-in and the shortest possible run, since its draws have no meaning.
    """

    walker_count: int | None = None
    moves: MovesOption = None

    def is_applicable(self, density: LogDensity, search: ModeSearchResult) -> bool:
        return True

    def run_warmup(
        self, density: LogDensity, search: ModeSearchResult, rng: np.random.Generator
    ) -> TunedKernel:
        walker_count = self.walker_count or max(32, 4 * math.ceil((search.dimension + 1) / 2))
        positions = sample_initial_positions(density, search, walker_count, rng)
        moves = normalize_moves(self.moves or _create_default_move(density, walker_count))
        name = format_list(type(move).__name__ for move, _ in moves)
        if search.is_improper:
            return TunedKernel(name, moves, positions, efficiency=0.03, max_draws_per_ess=0)
        density.report_progress(0.1, WARMUP_STAGE)
        *_, state = islice(iterate_ensemble(density, moves, positions, rng), 100 + 30 * search.dimension)
        return TunedKernel(name, moves, state.coords, efficiency=0.03, max_draws_per_ess=1000)


def _create_default_move(density: LogDensity, walker_count: int) -> emcee.moves.Move:
    if can_split_into_groups(walker_count):
        return GroupedDEMove(density, GROUP_COUNT)
    return emcee.moves.DEMove()
