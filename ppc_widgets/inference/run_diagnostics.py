"""The record of a sampler run, and the combination of all its checks into `Diagnostics`."""

from dataclasses import dataclass

import numpy as np

from ppc_widgets.inference.collinearity import find_uncentered_slopes
from ppc_widgets.inference.diagnostics import ConvergenceStatistics, Diagnostics
from ppc_widgets.inference.initialization.newton import MINOR_LOG_MASS, Mode
from ppc_widgets.inference.initialization.propriety import find_propriety_problems, format_improper_message
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import SampleStats
from ppc_widgets.inference.log_density import LogDensityEvaluator
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.text import format_list, pluralize

_MIN_CROSSING_COUNT = 50  # transitions between modes, from which their relative masses count as estimated
_MIN_MODE_FRACTION = 0.005  # of the draws, in a histogram bin


@dataclass(frozen=True)
class SamplerRun:
    """The output of one kernel.

    Attributes
    ----------
    kernel_name : str
        As in `TunedKernel.name`.
    chains : dict of str to ndarray
        The sampled nodes, each with shape (walker, step, *shape).
    positions : ndarray
        The same draws in unconstrained coordinates, with shape (walker, step, coordinate).
    statistics : ConvergenceStatistics
        The effective sample sizes and R-hat of `chains`.
    sample_stats : SampleStats
        The kernel's counts at the end of this run.
    stop_reason : str
        The sentence that names the limit on the run's length, for use if it did not converge.
    """

    kernel_name: str
    chains: dict[str, np.ndarray]
    positions: np.ndarray
    statistics: ConvergenceStatistics
    sample_stats: SampleStats
    stop_reason: str

    @property
    def is_converged(self) -> bool:
        return self.statistics.required_length_ratio <= 1 and not self.sample_stats.is_divergent

    def is_better_than(self, other: SamplerRun) -> bool:
        """Return whether only `other` is divergent, or else whether this run is nearer to its required length."""
        if self.sample_stats.is_divergent != other.sample_stats.is_divergent:
            return other.sample_stats.is_divergent
        return self.statistics.required_length_ratio < other.statistics.required_length_ratio


def diagnose_run(density: LogDensityEvaluator, search: ModeSearchResult, run: SamplerRun) -> Diagnostics:
    """Check `run` for convergence, propriety, missed modes and divergences."""
    posterior = density.posterior
    if search.is_improper:
        propriety_problems = [format_improper_message(posterior.format_node_names(search.improper_indices))]
    else:
        propriety_problems = find_propriety_problems(density, search, run.chains)
    if propriety_problems:  # these explain any failure to converge
        parts = [Diagnostics(problems=tuple(propriety_problems))]
    else:
        parts = [
            Diagnostics(problems=tuple(run.statistics.list_problems(posterior.graph, run.stop_reason))),
            _diagnose_modes(posterior, search, run),
            _diagnose_symmetry(search),
        ]
    parts += [
        Diagnostics(problems=tuple(dict.fromkeys(find_uncentered_slopes(posterior)))),
        _diagnose_divergences(posterior, run),
        _diagnose_nan_proposals(density),
    ]
    bulk_ess, tail_ess, r_hat = map(run.statistics.split_by_node, run.statistics.estimates)
    return Diagnostics(
        problems=tuple(problem for part in parts for problem in part.problems),
        notes=tuple(note for part in parts for note in part.notes),
        moves=run.kernel_name,
        ess_bulk=bulk_ess,
        ess_tail=tail_ess,
        r_hat=r_hat,
        divergences=run.sample_stats.divergence_count,
        non_finite=density.nan_count,
    )


def _diagnose_divergences(posterior: UnconstrainedPosterior, run: SamplerRun) -> Diagnostics:
    stats = run.sample_stats
    if not stats.divergence_count:
        return Diagnostics()
    summary = f"{stats.divergence_count:,} of {stats.trajectory_count:,} trajectories diverged"
    if not stats.is_divergent:
        return Diagnostics(notes=(f"{summary}, too few to matter.",))
    element = run.statistics.format_slowest_element(posterior.graph)
    problem = (
        f"{summary}, so a narrow part of the posterior, probably in {element}, may be missed. Try a prior that"
        " keeps scales away from zero and arguments valid."
    )
    return Diagnostics(problems=(problem,))


def _diagnose_nan_proposals(density: LogDensityEvaluator) -> Diagnostics:
    """Report the proposals at which a user's function returned NaN."""
    if not (density.nan_count and density.posterior.has_python_calls):
        return Diagnostics()
    note = (
        f"{pluralize(density.nan_count, 'proposal')} of {density.evaluation_count:,} gave no finite result and"
        " counted as impossible."
    )
    return Diagnostics(notes=(note,))


def _diagnose_modes(
    posterior: UnconstrainedPosterior, search: ModeSearchResult, run: SamplerRun
) -> Diagnostics:
    """Report modes that differ in more than their labels."""
    if search.unresolved_indices:
        names = posterior.format_node_names(np.array(search.unresolved_indices))
        problem = (
            f"The posterior has more modes in {names} than the search can resolve, so the main mode may be"
            f" missing. Narrow the prior of {names}, and subtract any large offset from times or positions."
        )
        return Diagnostics(problems=(problem,))
    positions = run.positions[:, :, search.direct_indices]
    main_mode, *other_modes = search.distinct_modes or search.modes
    if len(search.reparameterized_indices):
        # The search then maximizes a lower bound of the marginal density, which can have spurious maxima.
        # Walkers start at every maximum, so their draws show which ones are modes.
        other_modes = [mode for mode in other_modes if _is_bimodal(positions, main_mode, mode)]
    if not other_modes:
        return Diagnostics()
    second_mode = other_modes[0]
    separations = np.abs(main_mode.point - second_mode.point) / main_mode.marginal_scales
    names = posterior.format_node_names(search.direct_indices[separations >= min(2, separations.max())])
    summary = f"The posterior has {len(other_modes) + 1} or more modes, apart in {names}."
    if search.has_biased_masses:
        problem = (
            f"{summary} They have too many labellings to sample, so their shares are unknown. Use Ordered(...) to"
            " identify the components."
        )
        return Diagnostics(problems=(problem,))
    if _count_crossings(search, main_mode, positions) >= _MIN_CROSSING_COUNT:
        note = f"{summary} The walkers move between them, but a mean may lie where there is no mass."
        return Diagnostics(notes=(note,))
    if second_mode.log_mass > main_mode.log_mass - MINOR_LOG_MASS and run.statistics.is_varying.any():
        problem = (
            f"{summary} The walkers seldom cross, so their shares are unknown. Use priors, or Ordered(...),"
            " that pick one."
        )
        return Diagnostics(problems=(problem,))
    return Diagnostics()


def _is_bimodal(positions: np.ndarray, first: Mode, second: Mode) -> bool:
    """Return whether the histogram of `positions` along the line between two modes has a clear minimum."""
    draws = positions.reshape(-1, positions.shape[-1])
    squared_length = first.compute_distances(second.point[None])[0] ** 2
    shifted_first = Mode(second.point, second.log_density, first.basis)
    difference = first.compute_distances(draws) ** 2 - shifted_first.compute_distances(draws) ** 2
    projections = 0.5 + difference / (2 * squared_length)  # 0 at `first` and 1 at `second`
    fractions = np.histogram(projections, bins=12, range=(-0.5, 1.5))[0] / len(draws)
    left_maxima = np.maximum.accumulate(fractions)
    right_maxima = np.maximum.accumulate(fractions[::-1])[::-1]
    return bool((np.minimum(left_maxima, right_maxima) > 2 * fractions + _MIN_MODE_FRACTION).any())


def _count_crossings(search: ModeSearchResult, main_mode: Mode, positions: np.ndarray) -> int:
    """Count the steps in `positions` to or from `main_mode` and its relabeled copies."""
    is_main = np.arange(len(search.modes)) == 0
    if search.symmetry is not None:
        is_main = np.array([mode.log_density == main_mode.log_density for mode in search.modes])
    draws = positions.reshape(-1, positions.shape[2])
    nearest = np.argmin([mode.compute_distances(draws) for mode in search.modes], axis=0)
    return int(np.diff(is_main[nearest].reshape(positions.shape[:2]), axis=1).sum())


def _diagnose_symmetry(search: ModeSearchResult) -> Diagnostics:
    """Report exchangeable components."""
    group = search.symmetry
    if group is None:
        return Diagnostics()
    subject = f"The components of {format_list(group.names)} are exchangeable"
    advice = "Use Ordered(...) to identify the components."
    if not group.is_complete:
        return Diagnostics(problems=(f"{subject}, with too many labellings to enumerate. {advice}",))
    note = (
        f"{subject}. The draws cover all {len(group.permutations):,} labellings equally, so each component's"
        f" summary averages over all of them. {advice}"
    )
    return Diagnostics(notes=(note,))
