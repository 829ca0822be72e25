"""Convergence criteria for chains (effective sample sizes, R-hat and stuck walkers), and their messages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from ppc_widgets.graph.dag import Graph
from ppc_widgets.stats.convergence import EssAndRhat, compute_ess_and_rhat
from ppc_widgets.text import format_list, pluralize

GROUP_COUNT = 2  # groups of walkers, which start independently and which the built-in moves never mix
MIN_ESS = 100  # below this effective sample size, the diagnostics themselves are unreliable
MAX_DIVERGENT_FRACTION = 0.002  # of the trajectories
_MAX_STUCK_CHECK_COLUMNS = 20


@dataclass(frozen=True)
class Diagnostics:
    """Whether the draws of a fit can be trusted, and the statistics behind that.

    Attributes
    ----------
    problems : tuple of str
        The reasons why the draws cannot be trusted.
    notes : tuple of str
        Remarks that do not affect `ok`.
    moves : str
        A description of the MCMC moves.
    ess_bulk, ess_tail, r_hat : mapping of str to ndarray
        The bulk and tail effective sample sizes and R-hat of each sampled node's elements.
    divergences : int
        The number of divergent trajectories.
    non_finite : int
        The number of proposals that were rejected because the log density was NaN.
    independent_chains : bool
        Whether R-hat compares all chains. Otherwise it compares two independent groups of walkers.

    Examples
    --------
    >>> fit.diagnostics.ok
    True
    >>> fit.diagnostics.smallest_ess >= 400
    True
    """

    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    moves: str = ""
    ess_bulk: Mapping[str, np.ndarray] = field(default_factory=dict)
    ess_tail: Mapping[str, np.ndarray] = field(default_factory=dict)
    r_hat: Mapping[str, np.ndarray] = field(default_factory=dict)
    divergences: int = 0
    non_finite: int = 0
    independent_chains: bool = False

    @property
    def ok(self) -> bool:
        """Whether there are no `problems`."""
        return not self.problems

    @property
    def messages(self) -> list[str]:
        """The `problems`, followed by the `notes`."""
        return [*self.problems, *self.notes]

    @property
    def smallest_ess(self) -> float:
        """The smallest bulk effective sample size of any parameter."""
        minima = [np.nanmin(values, initial=np.inf) for values in self.ess_bulk.values()]
        return float(min(minima, default=np.inf))

    def __repr__(self) -> str:
        if not self.ok:
            verdict = "The fit cannot be trusted."
        elif self.ess_bulk:
            verdict = f"The fit passed its checks. The smallest bulk effective sample size is {self.smallest_ess:,.0f}."
        else:
            verdict = "The fit passed its checks."
        return "\n".join([verdict, *self.messages])


def format_element_names(graph: Graph, name: str, shape: tuple[int, ...]) -> list[str]:
    """Return a name such as "a[Ramsey, 0]" for each element of the node `name`, whose draws have `shape`."""
    if not shape:
        return [name]
    node = graph.nodes[name]
    labels = node.axis_labels or range(shape[0])
    return [f"{name}[{', '.join(map(str, (labels[index[0]], *index[1:])))}]" for index in np.ndindex(shape)]


class ConvergenceStatistics:
    """The convergence statistics of chains, compared with their targets.

    Parameters
    ----------
    chains
        Each node's draws, with shape (walker, step, *shape).
    target_ess
        The required bulk effective sample size.
    group_count
        The number of independent groups of walkers that R-hat compares.

    Attributes
    ----------
    is_varying : ndarray of bool
        For each element of all nodes, whether it varies. The diagonal of a correlation matrix does not.
    estimates : EssAndRhat
        For the same elements, with NaN at those that do not vary.
    stuck_walker_count : int
        The number of walkers that accept far fewer proposals than the others.
    """

    def __init__(
        self, chains: Mapping[str, np.ndarray], target_ess: float, group_count: int = GROUP_COUNT
    ) -> None:
        self.target_ess = target_ess
        self.group_count = group_count
        self.shapes = {name: values.shape[2:] for name, values in chains.items()}
        elements = np.concatenate(
            [np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0) for values in chains.values()]
        )
        self.is_varying = np.ptp(elements, axis=(1, 2)) > 1e-14 * np.abs(elements[:, 0, 0])
        estimates = compute_ess_and_rhat(elements, group_count)
        self.estimates = EssAndRhat(*(np.where(self.is_varying, values, np.nan) for values in estimates))
        self.stuck_walker_count = _count_stuck_walkers(elements[self.is_varying][:_MAX_STUCK_CHECK_COLUMNS])

    @property
    def target_tail_ess(self) -> float:
        """The required tail ESS. It is lower for many elements, since the minimum of noisy estimates is biased."""
        return max(self.target_ess / (2 if len(self.is_varying) < 40 else 4), MIN_ESS)

    @property
    def r_hat_limit(self) -> float:
        """1.01, or up to 1.1 if converged chains with this ESS and this many elements would exceed 1.01."""
        df = 2 * self.group_count - 1
        critical_value = special.chdtri(df, 0.01 / len(self.is_varying)) / df
        min_ess = np.nanmin([self.estimates.bulk_ess, self.estimates.tail_ess])
        return float(np.clip(np.sqrt(1 + critical_value * 2 * self.group_count / min_ess), 1.01, 1.1))

    @property
    def required_length_ratio(self) -> float:
        """The estimated factor by which the run must be longer. It is at most 1 if the run has converged."""
        if not self.is_varying.any():
            return np.inf
        bulk_ess, tail_ess, r_hat = self.estimates
        ratio = max(
            self.target_ess / np.nanmin(bulk_ess), self.target_tail_ess / np.nanmin(tail_ess, initial=np.inf)
        )
        if np.isnan(ratio):
            return np.inf
        if (r_hat > self.r_hat_limit).any() or self.stuck_walker_count:
            return max(ratio, 1.3)
        return float(ratio)

    def split_by_node(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Split `values`, which has one number for each element, into an array for each node."""
        boundaries = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = np.split(values, boundaries[:-1])
        return {
            name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def list_problems(self, graph: Graph | None, stop_reason: str) -> list[str]:
        """Return a message for each failed criterion, with element labels from `graph`.

        `stop_reason` is a sentence that says what limited the run's length, and how to raise that limit.
        """
        if not self.is_varying.any():
            return [
                f"The walkers never moved, so nothing is known about {format_list(self.shapes)}. Check the"
                " model's bounds."
            ]
        bulk_ess, tail_ess, r_hat = self.estimates
        problems = []
        has_high_r_hat = r_hat > self.r_hat_limit
        if has_high_r_hat.any():
            problems.append(
                "Independently started groups of walkers disagree about"
                f" {self._format_worst_elements(has_high_r_hat, -r_hat, graph)} (R-hat up to"
                f" {np.nanmax(r_hat):.2f}). The posterior may have several modes or a narrow ridge: try"
                " tighter priors, or Ordered(...) for parts that can swap places."
            )
        ess_criteria = ((bulk_ess, self.target_ess, ""), (tail_ess, self.target_tail_ess, " in the tails"))
        for ess, target, region in ess_criteria:
            if (ess < target).any():
                problems.append(
                    f"Too few effective draws{region} of {self._format_worst_elements(ess < target, ess, graph)}:"
                    f" {np.nanmin(ess):,.0f}, where {target:,.0f} are required. {stop_reason} Tighter priors and"
                    " centred predictors make sampling easier."
                )
                break
        if self.stuck_walker_count:
            problems.append(
                f"{pluralize(self.stuck_walker_count, 'walker')} stuck for most of the run, which can shift"
                f" {self._format_worst_elements(self.is_varying, bulk_ess, graph)}. Look at fit.trace(), and try"
                " tighter priors."
            )
        return problems

    def format_slowest_element(self, graph: Graph) -> str:
        """Return the name of the element with the smallest tail ESS."""
        return self._format_worst_elements(self.is_varying, self.estimates.tail_ess, graph, max_count=1)

    def _format_worst_elements(
        self, is_selected: np.ndarray, scores: np.ndarray, graph: Graph | None, max_count: int = 4
    ) -> str:
        """Name the selected element with the lowest score in each of up to `max_count` nodes, the lowest first."""
        worst_elements = []
        for name, node_scores in self.split_by_node(
            np.where(is_selected, np.nan_to_num(scores), np.inf)
        ).items():
            if node_scores.min() == np.inf:
                continue
            flat_index = np.argmin(node_scores)
            if graph is not None and name in graph.nodes:
                label = format_element_names(graph, name, node_scores.shape)[flat_index]
            else:
                index = [int(i) for i in np.unravel_index(flat_index, node_scores.shape)]
                label = f"{name}{index}" if index else name
            worst_elements.append((node_scores.min(), label))
        return format_list([label for _, label in sorted(worst_elements)][:max_count])


def _count_stuck_walkers(elements: np.ndarray) -> int:
    """Count the walkers in `elements`, of shape (element, walker, step), with under a fifth of the median moves."""
    move_counts = (np.diff(elements, axis=2) != 0).any(axis=0).sum(axis=1)
    median = np.median(move_counts)
    return int((move_counts < median / 5).sum()) if median >= 15 else 0


def count_groups(chain_count: int, independent: bool) -> int:
    """Return the number of groups that R-hat compares, among `chain_count` chains that may be `independent`."""
    return chain_count if independent or chain_count % GROUP_COUNT else GROUP_COUNT


def diagnose_chains(
    chains: Mapping[str, np.ndarray],
    graph: Graph,
    advice: str,
    problems: list[str],
    independent: bool = False,
) -> Diagnostics:
    """Return the diagnostics of chains from an external sampler.

    Parameters
    ----------
    chains
        Each node's draws, with shape (chain, step, *shape).
    graph
        Supplies the labels of elements.
    advice
        A sentence that says how to obtain longer chains.
    problems
        Problems that the caller has already found.
    independent
        Whether the chains are independent, unlike the walkers of an ensemble. R-hat then compares them all.
    """
    if not chains:
        return Diagnostics(tuple(problems))
    chain_count, step_count = next(iter(chains.values())).shape[:2]
    if step_count < 4:
        return Diagnostics(
            (*problems, f"Chains of {pluralize(step_count, 'draw')} are too short to check. {advice}")
        )
    statistics = ConvergenceStatistics(chains, MIN_ESS, count_groups(chain_count, independent))
    bulk_ess, tail_ess, r_hat = map(statistics.split_by_node, statistics.estimates)
    return Diagnostics(
        problems=tuple(dict.fromkeys([*problems, *statistics.list_problems(graph, advice)])),
        moves="external sampler",
        ess_bulk=bulk_ess,
        ess_tail=tail_ess,
        r_hat=r_hat,
        independent_chains=independent,
    )
