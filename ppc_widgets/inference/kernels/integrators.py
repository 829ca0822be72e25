"""The leapfrog integrator for all walkers at once, compiled by JAX."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ppc_widgets.inference.kernels.mass_matrix import LowRankMassMatrix
from ppc_widgets.inference.log_density import LogDensity
from ppc_widgets.runtime import jit, parallel
from ppc_widgets.runtime.backend import Array

_THREADING_THRESHOLD = (
    50_000  # array elements in one gradient of all walkers, above which two threads are used
)


class Integrator(Protocol):
    def __call__(
        self,
        positions: np.ndarray,
        momenta: np.ndarray,
        gradients: np.ndarray,
        step_sizes: np.ndarray,
        step_count: np.int64,
        mass_matrix: LowRankMassMatrix,
        /,
    ) -> Sequence[np.ndarray]:
        """Return the positions, momenta, gradients and log densities after `step_count` steps.

        The first three arguments have shape (walker, coordinate), and `step_sizes` has shape (walker, 1). One
        step of size zero gives the gradients at `positions`.
        """


def compile_leapfrog(density: LogDensity, walker_count: int, rank: int) -> Integrator | None:
    """Compile the integrator for a mass matrix of `rank`. Return None if JAX cannot differentiate `density`."""

    def integrate_leapfrog(
        positions: Array,
        momenta: Array,
        gradients: Array,
        step_sizes: Array,
        step_count: Array,
        mass_matrix: LowRankMassMatrix,
    ) -> tuple[Array, ...]:
        def take_step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            positions, momenta, gradients, _ = state
            momenta = momenta + step_sizes / 2 * gradients
            positions = positions + step_sizes * mass_matrix.compute_velocity(momenta)
            log_densities, gradients = jit.compute_values_and_gradients(density.trace_log_density, positions)
            return positions, momenta + step_sizes / 2 * gradients, gradients, log_densities

        initial_state = (positions, momenta, gradients, np.zeros(len(positions)))
        return jit.repeat_step(take_step, initial_state, step_count)

    thread_count = 2 if density.element_count * walker_count > _THREADING_THRESHOLD else 1
    zeros = np.zeros((walker_count // thread_count, density.dimension))
    identity = LowRankMassMatrix(
        np.ones(density.dimension), np.zeros((rank, density.dimension)), np.zeros(rank)
    )
    try:
        integrate = jit.compile_function(
            integrate_leapfrog, zeros, zeros, zeros, zeros[:, :1], np.int64(1), identity
        )
    except NotImplementedError, ValueError:
        return None  # for example, the incomplete beta function has no derivative in its shape arguments

    def integrate_in_threads(
        positions: np.ndarray,
        momenta: np.ndarray,
        gradients: np.ndarray,
        step_sizes: np.ndarray,
        step_count: np.int64,
        mass_matrix: LowRankMassMatrix,
    ) -> list[np.ndarray]:
        split_arguments = [
            np.split(values, thread_count) for values in (positions, momenta, gradients, step_sizes)
        ]
        results = parallel.map_in_threads(
            lambda arguments: integrate(*arguments, step_count, mass_matrix),
            zip(*split_arguments, strict=True),
        )
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    return integrate if thread_count == 1 else integrate_in_threads
