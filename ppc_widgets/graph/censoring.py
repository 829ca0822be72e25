"""Censoring times as part of the design, so that replications are censored as the data were."""

from typing import override

import numpy as np

from ppc_widgets.distributions import Distribution, Truncated
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_arguments
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.stats.survival import estimate_kaplan_meier


def get_censoring_node_name(node_name: str) -> str:
    """Return the name of the `CensoringNode` of `node_name`. It labels a random stream, so its spelling is fixed."""
    return f"censoring of {node_name}"


def remove_censoring(node: RandomNode) -> Expr:
    """Return the distribution of `node` without the censoring that `event=` adds.

    An event hides its censoring time in the data but not in a replication, so no test may depend on that time.
    """
    infinite_times = create_constant(np.full(node.value.shape, np.inf))
    return substitute_references([node.distribution], {get_censoring_node_name(node.name): infinite_times})[0]


def get_entry_times(distribution: Expr) -> np.ndarray:
    """Return the time at which each row entered the study: the constant lower bound of a truncation, or else 0."""
    for owner, argument, value in iterate_arguments(distribution):
        if get_distribution_op(owner).family is Truncated and argument.name == "lower" and value.is_constant:
            return np.where(np.isfinite(value.array), value.array, 0.0)
    return np.zeros(())


def create_censoring_family(
    times: np.ndarray, is_censored: np.ndarray, groups: np.ndarray, entry_times: np.ndarray
) -> type[Distribution]:
    """Create the family of the censoring times, conditional on the data.

    A censored row keeps its time. The others get a time after their event, from their group's estimated distribution.
    Sampling all times would make every replication noisier than the data, which a lineup would reveal.

    Parameters
    ----------
    times : ndarray
        Each row's event or censoring time, or NaN if it is missing.
    is_censored : ndarray
        Whether each row's time is a censoring time.
    groups : ndarray
        Each row's group index.
    entry_times : ndarray
        Each row's entry time. The estimate is of the time since entry, so that no row is censored before it enters.
    """
    durations = times - entry_times
    has_censoring_time = is_censored & ~np.isnan(times)
    estimates = []
    for group in np.unique(groups):
        is_in_group = groups == group
        estimate = _CensoringEstimate(durations[is_in_group], has_censoring_time[is_in_group])
        estimates.append((is_in_group & ~has_censoring_time, estimate))

    class CensoringTimes(Distribution):
        @override
        def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
            sampled_durations = np.empty(shape)
            for is_sampled, estimate in estimates:
                lower_bounds = np.nan_to_num(durations[is_sampled], nan=-np.inf)
                sampled_durations[:, is_sampled] = estimate.sample(rng, shape[0], lower_bounds)
            return np.where(has_censoring_time, times, sampled_durations + entry_times)

    return CensoringTimes


class _CensoringEstimate:
    """The Kaplan-Meier estimate of one group's censoring distribution. Its remaining mass is at infinity.

    A time that occurs once is smoothed into a uniform bin. Resampling it exactly would add ties that the data lack.
    """

    def __init__(self, durations: np.ndarray, is_censored: np.ndarray) -> None:
        is_present = ~np.isnan(durations)
        times, survival = estimate_kaplan_meier(
            durations[is_present], is_censored[is_present], last_in_ties=True
        )
        self._times = np.append(times, np.inf)
        self._cdf_before = np.append(0, 1 - survival)  # the probability of a time before each of `_times`

        midpoints = (times[1:] + times[:-1]) / 2
        left_edges = np.append(times[:1], midpoints)
        edges = np.append(left_edges, 2 * times[-1:] - left_edges[-1:])
        times_per_bin = max(1, round(len(times) ** (2 / 3) / 1.5))  # the rate of a histogram's bin rule
        first_indices = np.arange(len(times)) // times_per_bin * times_per_bin
        end_indices = np.minimum(first_indices + times_per_bin, len(times))
        is_untied = np.unique(durations[is_censored], return_counts=True)[1] == 1
        self._bin_starts = np.append(np.where(is_untied, edges[first_indices], times), np.inf)
        self._bin_ends = np.append(np.where(is_untied, edges[end_indices], times), np.inf)

    def sample(self, rng: np.random.Generator, count: int, lower_bounds: np.ndarray) -> np.ndarray:
        """Return `count` durations for each of `lower_bounds`, conditional on being at least that bound."""
        excluded_mass = self._cdf_before[np.searchsorted(self._times, lower_bounds)]
        uniforms, bin_fractions = rng.random((2, count, len(lower_bounds)))
        quantiles = excluded_mass + (1 - excluded_mass) * uniforms
        indices = np.searchsorted(self._cdf_before[1:], quantiles, side="right")
        start = np.maximum(self._bin_starts[indices], lower_bounds)
        end = self._bin_ends[indices]
        with np.errstate(invalid="ignore"):  # inf - inf in the unused branch
            return np.where(end > start, start + (end - start) * bin_fractions, end)
