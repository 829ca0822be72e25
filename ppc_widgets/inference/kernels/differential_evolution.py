"""Differential evolution (ter Braak, 2006) within groups of walkers."""

import emcee
import numpy as np

from ppc_widgets.inference.diagnostics import GROUP_COUNT
from ppc_widgets.inference.log_density import LogDensityFunction

_MODE_JUMP_PROBABILITY = 0.05


def can_split_into_groups(walker_count: int) -> bool:
    """Return whether each of `GROUP_COUNT` groups has two equal halves of at least two walkers."""
    return walker_count % (2 * GROUP_COUNT) == 0 and walker_count >= 4 * GROUP_COUNT


class GroupedDEMove(emcee.moves.Move):
    """Moves each walker along the difference of two other walkers of its own group.

    emcee's `DEMove` mixes all walkers, which makes the groups dependent and their R-hat too small.
    """

    def __init__(self, density: LogDensityFunction, group_count: int) -> None:
        self.density = density
        self.group_count = group_count

    def propose(self, model: emcee.model.Model, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        walker_count = len(state.coords)
        half_size = walker_count // self.group_count // 2
        group_offsets = np.arange(self.group_count)[:, None] * 2 * half_size
        shuffled = np.argsort(model.random.random((self.group_count, 2 * half_size)), axis=1) + group_offsets
        first_half, second_half = np.split(shuffled, 2, axis=1)
        accepted = np.zeros(walker_count, bool)
        for active_half, complement in ((first_half, second_half), (second_half, first_half)):
            active = np.sort(active_half, axis=1).ravel()
            proposals = state.coords[active] + _sample_steps(model.random, state.coords, complement)
            log_densities = self.density(proposals)
            accepted[active] = (
                np.log(model.random.random(len(active))) < log_densities - state.log_prob[active]
            )
            is_active = np.zeros(walker_count, bool)
            is_active[active] = True
            state = self.update(state, emcee.State(proposals, log_prob=log_densities), accepted, is_active)
        return state, accepted


def _sample_steps(random: np.random.RandomState, positions: np.ndarray, complement: np.ndarray) -> np.ndarray:
    """Return scaled differences of pairs of walkers from `complement`, which has shape (group, walker)."""
    half_size = complement.shape[1]
    first_indices = random.randint(half_size, size=complement.shape)
    second_indices = (first_indices + random.randint(1, half_size, size=complement.shape)) % half_size
    first = positions[np.take_along_axis(complement, first_indices, axis=1).ravel()]
    second = positions[np.take_along_axis(complement, second_indices, axis=1).ravel()]
    # Short steps follow a curved ridge, and an unscaled difference jumps between modes.
    factors = 2.38 / np.sqrt(2 * positions.shape[1]) * np.exp(random.uniform(-1.2, 0.4, complement.size))
    factors[random.random(complement.size) < _MODE_JUMP_PROBABILITY] = 1.0
    return factors[:, None] * (first - second)
