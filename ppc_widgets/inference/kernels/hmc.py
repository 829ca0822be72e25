"""Hamiltonian Monte Carlo for all walkers at once, and its windowed adaptation."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import emcee
import numpy as np

from ppc_widgets.inference.ensemble import iterate_ensemble
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import (
    WARMUP_STAGE,
    SampleStats,
    TunedKernel,
    reinitialize_outlier_walkers,
    sample_initial_positions,
)
from ppc_widgets.inference.kernels.independence import IndependenceMove
from ppc_widgets.inference.kernels.integrators import Integrator, compile_leapfrog
from ppc_widgets.inference.kernels.mass_matrix import (
    LowRankMassMatrix,
    create_mass_matrix,
    estimate_mass_matrix,
)
from ppc_widgets.inference.kernels.student_t_mixture import StudentTMixtureProposal
from ppc_widgets.inference.log_density import LogDensity

_MAX_LEAPFROG_STEPS = 256
_MAX_ENERGY_ERROR = 1000.0  # a trajectory with a larger error is divergent
_INITIAL_DURATION = (
    2.2  # a little over a quarter period for a standard normal, where the autocorrelation is 0
)
_SMALL_STEP_PROBABILITY = 0.05
_MAX_WINDOW_COUNT = 6
_MAX_RANK = 100


class HamiltonianMove(emcee.moves.Move):
    """One trajectory for each walker, with `step_size` and `duration` jittered.

    Attributes
    ----------
    acceptance_probabilities : ndarray
        For each walker, in the last step.
    trajectory_count, divergence_count : int
        Totals over all walkers and steps.
    """

    def __init__(
        self, integrate: Integrator, mass_matrix: LowRankMassMatrix, step_size: float, duration: float
    ) -> None:
        self.integrate = integrate
        self.mass_matrix = mass_matrix
        self.step_size = step_size
        self.duration = duration
        self.acceptance_probabilities = np.empty(0)
        self.trajectory_count = 0
        self.divergence_count = 0
        self._cached_positions = np.empty(0)
        self._cached_gradients = np.empty(0)

    def get_sample_stats(self) -> SampleStats:
        return SampleStats(self.divergence_count, self.trajectory_count)

    def get_gradients(self, positions: np.ndarray) -> np.ndarray:
        """Return the gradients at `positions`, which are cached unless another move has changed the walkers."""
        if not np.array_equal(self._cached_positions, positions):
            zeros = np.zeros(positions.shape)
            _, _, gradients, _ = self.integrate(
                positions, zeros, zeros, zeros[:, :1], np.int64(1), self.mass_matrix
            )
            self._cached_positions = positions.copy()
            self._cached_gradients = np.nan_to_num(gradients, posinf=0, neginf=0)
        return self._cached_gradients

    def propose(self, model: emcee.model.Model, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        random = model.random
        walker_count = len(state.coords)
        initial_gradients = self.get_gradients(state.coords)
        noise = random.standard_normal(state.coords.shape)
        duration = self.duration * random.uniform(0.5, 1.3)
        step_count = np.int64(min(math.ceil(duration / self.step_size), _MAX_LEAPFROG_STEPS))
        step_sizes = self.step_size * random.uniform(0.7, 1.15, (walker_count, 1))
        # An occasional small step lets a walker leave a region of high curvature.
        step_sizes[random.random(walker_count) < _SMALL_STEP_PROBABILITY] /= 4
        initial_momenta = self.mass_matrix.transform_noise(noise)
        positions, momenta, gradients, log_densities = self.integrate(
            state.coords, initial_momenta, initial_gradients, step_sizes, step_count, self.mass_matrix
        )
        with np.errstate(all="ignore"):
            kinetic_change = self.mass_matrix.compute_kinetic_energy(momenta) - np.vecdot(noise, noise) / 2
            log_ratios = log_densities - state.log_prob - kinetic_change
        log_ratios[~np.isfinite(log_ratios)] = -np.inf
        accepted = np.log(random.random(walker_count)) < log_ratios
        self.acceptance_probabilities = np.exp(np.minimum(log_ratios, 0))
        self.trajectory_count += walker_count
        self.divergence_count += int((log_ratios < -_MAX_ENERGY_ERROR).sum())
        state = self.update(state, emcee.State(positions, log_prob=log_densities), accepted)
        self._cached_positions = state.coords.copy()
        self._cached_gradients = np.where(accepted[:, None], gradients, initial_gradients)
        return state, accepted


@dataclass
class HmcAdapter:
    """Adapts the step size, mass matrix and duration of `move`, in windows of increasing length."""

    density: LogDensity
    move: HamiltonianMove
    positions: np.ndarray
    window_length: int

    def run_windows(self, target_acceptance: float, rng: np.random.Generator) -> float:
        """Adapt until the walkers mix well, and return the largest autocorrelation in the last window."""
        move = self.move
        for window_index in range(_MAX_WINDOW_COUNT):
            draws, gradients = self._run_window(target_acceptance, 0.15 + 0.03 * window_index, rng)
            autocorrelation = _estimate_max_autocorrelation(draws)
            step_count = min(move.duration / move.step_size, _MAX_LEAPFROG_STEPS)
            if _is_adaptation_complete(window_index, autocorrelation, step_count):
                break
            burn_in = len(draws) // 3 if window_index == 0 else 0
            shape = (-1, self.density.dimension)
            move.mass_matrix = estimate_mass_matrix(
                draws[burn_in:].reshape(shape), gradients[burn_in:].reshape(shape), move.mass_matrix
            )
            if window_index > 0 and autocorrelation > 0.6:
                # For a normal posterior, the autocorrelation is the cosine of the phase that a trajectory covers.
                growth = min(2.0, 1.1 / math.acos(min(autocorrelation, 0.99)))
                move.duration = min(move.duration * growth, 64 * move.step_size)
            self.window_length = int(self.window_length * 1.5)
        move.trajectory_count = 0
        move.divergence_count = 0
        return autocorrelation

    def _run_window(
        self, target_acceptance: float, progress: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Adapt the step size, and return the draws and their gradients, with shape (step, walker, coordinate)."""
        move = self.move
        draws = []
        gradients = []
        step_sizes = []
        ensemble = iterate_ensemble(self.density, [(move, 1.0)], self.positions, rng)
        for step_index, state in enumerate(islice(ensemble, self.window_length)):
            self.density.report_progress(progress, WARMUP_STAGE)
            acceptance = float(move.acceptance_probabilities.mean())
            learning_rate = 1.5 if acceptance < 0.05 else 2.0 / (1 + step_index) ** 0.6
            move.step_size *= math.exp((acceptance - target_acceptance) * learning_rate)
            step_sizes.append(move.step_size)
            draws.append(state.coords.copy())
            gradients.append(move.get_gradients(state.coords))
        move.step_size = float(np.exp(np.mean(np.log(step_sizes[self.window_length // 2 :]))))
        self.positions = reinitialize_outlier_walkers(state.coords, state.log_prob, rng)
        return np.array(draws), np.array(gradients)


@dataclass
class HmcKernel:
    """HMC with a low-rank mass matrix.

    Attributes
    ----------
    walker_count : int or None
        None selects it by the cost of the density.
    jump_proposal : StudentTMixtureProposal or None
        If given, half of the steps are independence moves, which cross between modes as no trajectory does.
    target_acceptance : float
        The mean acceptance probability to which the step size is adapted.
    max_draws_per_ess : float
        As in `TunedKernel`.
    adapter : HmcAdapter or None
        The state of the adaptation. A warm-up creates it, or continues from it.
    """

    walker_count: int | None = None
    jump_proposal: StudentTMixtureProposal | None = None
    target_acceptance: float = 0.8
    max_draws_per_ess: float = 40
    adapter: HmcAdapter | None = None

    @property
    def has_gradient(self) -> bool:
        """Whether a warm-up has compiled the gradient."""
        return self.adapter is not None

    def create_conservative_kernel(self) -> HmcKernel:
        """Return a kernel that continues this one's adaptation toward smaller steps, and may run longer."""
        return replace(self, target_acceptance=0.95, max_draws_per_ess=100)

    def is_applicable(self, density: LogDensity, search: ModeSearchResult) -> bool:
        return density.is_traceable

    def run_warmup(
        self, density: LogDensity, search: ModeSearchResult, rng: np.random.Generator
    ) -> TunedKernel | None:
        if self.adapter is None:
            walker_count = self.walker_count or _choose_walker_count(density)
            self.adapter = _create_adapter(density, search, walker_count, rng)
        if self.adapter is None:
            return None
        autocorrelation = self.adapter.run_windows(self.target_acceptance, rng)
        move = self.adapter.move
        moves: list[tuple[emcee.moves.Move, float]] = [(move, 1.0)]
        if self.jump_proposal is not None:
            moves.append((IndependenceMove(density, self.jump_proposal), 1.0))
        efficiency = max(0.05, (1 - autocorrelation) / (1 + autocorrelation)) / len(moves)
        return TunedKernel(
            "gradient",
            moves,
            self.adapter.positions,
            efficiency,
            self.max_draws_per_ess,
            move.get_sample_stats,
        )


def _create_adapter(
    density: LogDensity, search: ModeSearchResult, walker_count: int, rng: np.random.Generator
) -> HmcAdapter | None:
    """Compile the integrator and initialize the move from the main mode. Return None if there is no gradient."""
    rank = _choose_rank(search)
    density.report_progress(0.1, "Compiling the gradient")
    integrate = compile_leapfrog(density, walker_count, rank)
    if integrate is None:
        return None
    mass_matrix = create_mass_matrix(search.modes[0].basis, search.direct_indices, search.dimension, rank)
    move = HamiltonianMove(
        integrate, mass_matrix, step_size=search.dimension**-0.25, duration=_INITIAL_DURATION
    )
    positions = sample_initial_positions(density, search, walker_count, rng)
    return HmcAdapter(density, move, positions, window_length=max(10, 100 // walker_count))


def _choose_walker_count(density: LogDensity) -> int:
    if density.element_count < 1500:
        return 16
    return 8 if density.element_count < 25_000 else 4


def _choose_rank(search: ModeSearchResult) -> int:
    """Return the rank of the mass matrix. A direction costs about as much as a simple density."""
    if search.dimension <= _MAX_RANK:
        return search.dimension
    if search.has_coupled_elements:
        return 48
    return min(2 * len(search.direct_indices), _MAX_RANK)


def _is_adaptation_complete(window_index: int, autocorrelation: float, step_count: float) -> bool:
    """Return whether to stop after `window_index`. Cheap trajectories of `step_count` steps get more windows."""
    if window_index == 0 or (window_index == 1 and not autocorrelation < 0.3):
        return False
    if autocorrelation < 0.55 and step_count < 12:
        return True
    return window_index >= (4 if step_count < 30 else 3)


def _estimate_max_autocorrelation(draws: np.ndarray) -> float:
    """Return the largest lag-1 autocorrelation of a coordinate, corrected for the selection of a maximum."""
    step_count, walker_count, dimension = draws.shape
    with np.errstate(all="ignore"):
        correlations = 1 - (np.diff(draws, axis=0) ** 2).mean(axis=(0, 1)) / (2 * draws.var(axis=(0, 1)))
    maximum = float(np.nan_to_num(correlations, nan=1.0).max())
    selection_bias = math.sqrt(2 * math.log(dimension + 1) / (step_count * walker_count))
    return max(0.0, maximum - selection_bias * (1 - maximum**2))
