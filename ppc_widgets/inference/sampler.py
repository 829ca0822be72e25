"""Sample a posterior: find its modes, then run one tuned kernel after another until the diagnostics pass."""

import math
import time
from collections.abc import Mapping
from itertools import islice

import numpy as np

from ppc_widgets.inference.diagnostics import MIN_ESS, ConvergenceStatistics, Diagnostics
from ppc_widgets.inference.ensemble import iterate_ensemble
from ppc_widgets.inference.initialization.mode_search import find_modes
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import TunedKernel
from ppc_widgets.inference.kernels.selection import tune_kernels
from ppc_widgets.inference.log_density import LogDensityEvaluator
from ppc_widgets.inference.options import SamplerOptions
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.inference.run_diagnostics import SamplerRun, diagnose_run
from ppc_widgets.runtime.progress import ProgressCallback

_MIN_STEP_COUNT = 40  # for each walker, so that its autocorrelation can be estimated
_MAX_FIRST_CHECKPOINT = 400  # steps before the first convergence check
_MIN_STORED_STEPS = 8  # a timeout waits for these
_MAX_STORED_VALUES = 30_000_000  # a longer run is thinned
_MAX_DIVERGENCE_COUNT = 20  # a divergent run is abandoned after this many
_MONITORED_COUNT = 40  # coordinates in the preliminary convergence check of a large model


def sample_posterior(
    posterior: UnconstrainedPosterior,
    options: SamplerOptions,
    rng: np.random.Generator,
    progress_callback: ProgressCallback,
) -> tuple[dict[str, np.ndarray], Diagnostics]:
    """Return the chains of the best run, each with shape (walker, step, *shape), and its diagnostics."""
    deadline = time.monotonic() + options.seconds
    density = LogDensityEvaluator(posterior, progress_callback)
    search = find_modes(density, rng, options.starts, options.hints)
    best_run = None
    for kernel in tune_kernels(density, search, options, rng):
        run = _run_kernel(density, search, kernel, options, rng, deadline)
        if best_run is None or run.is_better_than(best_run):
            best_run = run
        if run.is_converged or options.steps or time.monotonic() > deadline:
            break
    assert best_run is not None
    chains = best_run.chains
    if search.symmetry is not None:
        chains = search.symmetry.randomize_labels(chains, rng)
    return chains, diagnose_run(density, search, best_run)


class _ThinnedTrace:
    """The walkers' positions at regular steps. The interval doubles whenever more than `capacity` are stored."""

    def __init__(self, capacity: int) -> None:
        self.step_count = 0
        self.positions: list[np.ndarray] = []
        self._capacity = capacity
        self._interval = 1

    def add_step(self, positions: np.ndarray) -> None:
        self.step_count += 1
        if self.step_count % self._interval == 0:
            self.positions.append(positions.copy())
        if len(self.positions) > self._capacity:
            self.positions = self.positions[1::2]
            self._interval *= 2


def _run_kernel(
    density: LogDensityEvaluator,
    search: ModeSearchResult,
    kernel: TunedKernel,
    options: SamplerOptions,
    rng: np.random.Generator,
    deadline: float,
) -> SamplerRun:
    """Run `kernel` until it converges, fails, uses its budget of steps or passes the monotonic time `deadline`."""
    target_ess = max(options.ess, MIN_ESS)
    walker_count = len(kernel.initial_positions)
    if options.steps:
        checkpoint = max_steps = capacity = options.steps
    else:
        checkpoint, max_steps, capacity = _plan_run_length(kernel, target_ess)
    ensemble = iterate_ensemble(density, kernel.moves, kernel.initial_positions, rng)
    trace = _ThinnedTrace(capacity)
    while True:
        is_timed_out = False
        for state in islice(ensemble, checkpoint - trace.step_count):
            trace.add_step(state.coords)
            density.report_progress(0.3 + 0.7 * trace.step_count / checkpoint, "Sampling")
            is_timed_out = time.monotonic() > deadline and len(trace.positions) >= _MIN_STORED_STEPS
            if is_timed_out:
                break
        positions = np.stack(trace.positions, axis=1)
        is_final = is_timed_out or trace.step_count >= max_steps
        length_ratio = 0.0 if is_final else _estimate_length_ratio(positions, target_ess)
        if length_ratio <= 1:
            chains = _constrain_chains(density.posterior, positions)
            statistics = _compute_statistics(density.posterior, search, chains, target_ess)
            stop_reason = _format_stop_reason(options, is_timed_out, trace.step_count * walker_count)
            run = SamplerRun(
                kernel.name, chains, positions, statistics, kernel.get_sample_stats(), stop_reason
            )
            length_ratio = statistics.required_length_ratio
            if length_ratio <= 1 or is_final or _cannot_converge(run, trace.step_count, max_steps):
                return run
        growth = min(max(length_ratio * 1.08, 1.15), 4 if density.is_cheap else 1.5)
        checkpoint = min(max_steps, math.ceil(trace.step_count * growth))


def _plan_run_length(kernel: TunedKernel, target_ess: float) -> tuple[int, int, int]:
    """Return the step of the first convergence check, the maximum number of steps, and the maximum to store."""
    walker_count = len(kernel.initial_positions)
    max_steps = max(
        math.ceil(kernel.max_draws_per_ess * max(target_ess, 400) / walker_count), _MIN_STEP_COUNT
    )
    expected_steps = max(math.ceil(target_ess / kernel.efficiency / walker_count), _MIN_STEP_COUNT)
    useful_steps = math.ceil(max(20_000, 12 * target_ess) / walker_count)
    capacity = max(
        4 * _MIN_STEP_COUNT,
        min(_MAX_STORED_VALUES // kernel.initial_positions.size, useful_steps),
        math.ceil(4 * target_ess / walker_count),
    )
    return min(expected_steps, max_steps, _MAX_FIRST_CHECKPOINT), max_steps, capacity


def _cannot_converge(run: SamplerRun, step_count: int, max_steps: int) -> bool:
    """Return whether `run`, after `step_count` steps, diverges too often or needs far more than `max_steps`."""
    if run.sample_stats.is_divergent and run.sample_stats.divergence_count > _MAX_DIVERGENCE_COUNT:
        return True
    return step_count >= max_steps / 3 and run.statistics.required_length_ratio * step_count > 3 * max_steps


def _estimate_length_ratio(positions: np.ndarray, target_ess: float) -> float:
    """Return the required length ratio of a large model's slowest coordinates, or 0 for a small model.

    This preliminary check saves time, since the statistics of all coordinates cost as much as the sampling.
    """
    if positions.shape[2] <= 2 * _MONITORED_COUNT:
        return 0.0
    with np.errstate(all="ignore"):
        squared_jumps = (np.diff(positions, axis=1) ** 2).mean(axis=(0, 1)) / positions.var(axis=(0, 1))
    slowest = positions[:, :, np.argsort(squared_jumps)[:_MONITORED_COUNT]]
    return ConvergenceStatistics({"slowest": slowest}, target_ess).required_length_ratio


def _format_stop_reason(options: SamplerOptions, is_timed_out: bool, draw_count: int) -> str:
    if is_timed_out:
        return f"The run stopped at its limit of {options.seconds:g} seconds, which fit(seconds=...) raises."
    return f"The run stopped after {draw_count:,} draws, which fit(steps=...) raises."


def _constrain_chains(posterior: UnconstrainedPosterior, positions: np.ndarray) -> dict[str, np.ndarray]:
    """Map `positions` of shape (walker, step, coordinate) to the values of the sampled nodes."""
    values = posterior.constrain_points(positions.reshape(-1, positions.shape[2]))
    return {name: draws.reshape(*positions.shape[:2], *draws.shape[1:]) for name, draws in values.items()}


def _compute_statistics(
    posterior: UnconstrainedPosterior,
    search: ModeSearchResult,
    chains: Mapping[str, np.ndarray],
    target_ess: float,
) -> ConvergenceStatistics:
    """Compute the statistics of the sampled elements of `chains`, with exchangeable components sorted."""
    if search.symmetry is not None:
        chains = search.symmetry.sort_labels(chains)
    sampled = {}
    for block in posterior.blocks:
        values = chains[block.name]
        if block.imputed_indices is None:
            sampled[block.name] = values
        else:
            sampled[f"missing {block.name}"] = values.reshape(*values.shape[:2], -1)[
                :, :, block.imputed_indices
            ]
    return ConvergenceStatistics(sampled, target_ess)
