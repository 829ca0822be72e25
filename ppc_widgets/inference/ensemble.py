"""Advance an ensemble of walkers with emcee."""

from collections.abc import Iterator, Sequence

import emcee
import numpy as np

from ppc_widgets.inference.log_density import LogDensityFunction

type WeightedMoves = Sequence[tuple[emcee.moves.Move, float]]


def iterate_ensemble(
    density: LogDensityFunction, moves: WeightedMoves, positions: np.ndarray, rng: np.random.Generator
) -> Iterator[emcee.State]:
    """Return an infinite iterator over the ensemble's states, from `positions` of shape (walker, coordinate).

    Each step applies one of `moves`, selected by weight. The iterator updates one `State` in place, so a
    caller must copy the arrays that it stores.
    """
    sampler = emcee.EnsembleSampler(*positions.shape, density, moves=moves, vectorize=True)
    # emcee silently ignores any seed other than the state of a RandomState.
    random_state = np.random.RandomState(np.random.MT19937(rng.integers(2**63))).get_state()
    initial_state = emcee.State(positions, log_prob=density(positions), random_state=random_state)
    return sampler.sample(initial_state, iterations=None, store=False, skip_initial_state_check=True)
