"""u-values: the rank of a p-value among the p-values of data sets that are simulated from the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, override

import numpy as np

from ppc_widgets.calibration.data_simulator import simulate_dataset
from ppc_widgets.calibration.refit import Refit, RefitJob
from ppc_widgets.checks.statistic import TestStatistic, run_test_on_graph, run_tests
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.inference.fitting import refit_graph
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.predictive.model_replicator import ModelReplicator
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.jobs import (
    RUN_TIMEOUT_SECONDS,
    ExecutorLike,
    Failure,
    format_failures,
    generate_run_seeds,
)
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.text import format_list, pluralize
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.calibration import plot_p_values

_KEPT_DATA_TARGET_ESS = 2000


@dataclass(frozen=True, repr=False)
class UValue(Report):
    """A calibrated p-value.

    Attributes
    ----------
    expression : str
        The test statistic.
    u_value : float
        The relative rank of `p_value` among `p_values`.
    p_value : float
        The posterior predictive p-value of the data.
    p_values : ndarray
        The p-values of the simulated and refitted data sets.
    source : {"prior", "posterior"}
        The distribution of the parameters that generated those data sets.
    failures : tuple of Failure
        The runs that gave no result.
    details : tuple of str
        The messages of the report.
    """

    expression: str
    u_value: float
    p_value: float
    p_values: np.ndarray
    source: Literal["prior", "posterior"]
    failures: tuple[Failure, ...]
    details: tuple[str, ...]

    @property
    def mcse(self) -> float:
        """The Monte Carlo standard error of `u_value`."""
        return float(np.sqrt(self.u_value * (1 - self.u_value) / len(self.p_values)))

    @override
    def figure(self) -> Figure:
        """Plot the distribution of `p_values`, with `p_value` marked."""
        return plot_p_values(self.p_values, self.p_value, self.expression)

    @override
    def build_content(self) -> ReportContent:
        title = f"{self.expression}: u = {self.u_value:.3f}, where p = {self.p_value:.3f}"
        return ReportContent(title, self.details)


class _ReferenceDistribution(NamedTuple):
    """The distribution of the simulated data sets."""

    replicator: ModelReplicator
    source: Literal["prior", "posterior"]
    description: str  # completes "200 data sets ..."
    problems: tuple[str, ...] = ()  # of the fit to the kept data


class _RunScore(NamedTuple):
    p_value: float
    converged: bool


def compute_u_value(
    source: ModelSource,
    test: Statement,
    design: ReplicationDesign,
    run_count: int,
    replication_count: int,
    seed: Seed,
    executor: ExecutorLike | None,
) -> UValue:
    """Calibrate the p-value of `test` by refitting simulated data sets.

    Parameters
    ----------
    source : ModelSource
        The fit of the real data.
    test : Statement
        A scalar test statistic.
    design : ReplicationDesign
        The design of every p-value's replications.
    run_count : int
        The number of simulated data sets.
    replication_count : int
        The number of replications for each p-value.
    seed : int, SeedSequence or None
        The seed of all runs.
    executor : Executor or None
        Where the refits run.
    """
    scope = source.model.scope.copy_scope()
    statistic = TestStatistic(scope, test)
    if statistic.expr.shape or not source.model.graph.observed:
        raise ModelError("A u-value needs observed data, and a test variable that is a single number.")
    seed = derive_seed(seed, "u-value")
    replicator = ModelReplicator(scope, source.draws.flat, design)
    p_value = run_tests([statistic], replicator, replication_count, seed, ())[test.name].p_value

    reference = _build_reference_distribution(replicator, design, seed)
    job = RefitJob(
        partial(simulate_dataset, reference.replicator),
        partial(_score_refit, scope, test, design, replication_count),
        requires_convergence=False,  # dropping those runs would bias the reference distribution
    )
    scores, failures = job.collect_scores(generate_run_seeds(seed, run_count), executor, "Refitting")
    p_values = np.array([score.p_value for score in scores])
    # The data count as one more run, and take a random rank among their ties.
    tie_count = (p_values == p_value).sum() + 1
    rank = (p_values < p_value).sum() + create_rng(seed, "ties").random() * tie_count

    lower, upper = np.quantile(p_values, [0.05, 0.95])
    details = [
        *format_convergence_warnings((*source.diagnostics.problems, *reference.problems)),
        f"{pluralize(len(p_values), 'data set')} {reference.description}.",
        f"Of their p-values, 90% lie between {lower:.2f} and {upper:.2f}. Uniform ones would span 0.05 to 0.95.",
        *format_failures(failures),
    ]
    if unconverged_count := sum(not score.converged for score in scores):
        details.append(
            f"Counted all the same: {pluralize(unconverged_count, 'refit')} that failed the diagnostics."
        )
    return UValue(
        expression=statistic.text,
        u_value=float(rank / (len(p_values) + 1)),
        p_value=p_value,
        p_values=p_values,
        source=reference.source,
        failures=failures,
        details=tuple(details),
    )


def _score_refit(
    scope: CheckScope, test: Statement, design: ReplicationDesign, replication_count: int, refit: Refit
) -> _RunScore:
    result = run_test_on_graph(
        refit.dataset.graph, refit.draws, scope, test, design, replication_count, refit.seed
    )
    return _RunScore(result.p_value, refit.diagnostics.ok)


def _build_reference_distribution(
    posterior_replicator: ModelReplicator, design: ReplicationDesign, seed: Seed
) -> _ReferenceDistribution:
    """Return the prior predictive distribution under `design`, or the posterior one if a prior cannot be sampled."""
    graph = posterior_replicator.graph
    improper = [name for name, node in graph.parameters.items() if not node.prototype.can_sample]
    if improper:
        description = (
            f"from the posterior, since the prior of {format_list(improper)} is improper:"
            " u is only approximately uniform"
        )
        return _ReferenceDistribution(posterior_replicator, "posterior", description)

    kept_names = [name for name in graph.observed if name not in posterior_replicator.redrawn]
    draws, problems = _fit_kept_data(graph, kept_names, seed)
    prior_design = design.redraw_nodes(graph.parameters).keep_nodes(graph.parameters.keys() & draws.keys())
    description = f"from the prior, given {format_list(kept_names)}" if draws else "from the prior"
    if design.held_sums:
        description += ", with the data's sums: u is only approximately uniform"
    else:
        description += ": if the model is true, u is uniform"
    replicator = ModelReplicator(posterior_replicator.scope, draws, prior_design)
    return _ReferenceDistribution(replicator, "prior", description, problems)


def _fit_kept_data(
    graph: Graph, kept_names: Sequence[str], seed: Seed
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """Return draws of the ancestors of the `kept_names` observed nodes given only those nodes, and that fit's problems.

    Draws from the prior would generate data that contradict the kept data.
    """
    ancestors = graph.find_ancestors(kept_names)
    redrawn_ancestors = sorted((ancestors & graph.observed.keys()) - set(kept_names))
    if redrawn_ancestors:
        raise ModelError(
            f"{format_list(kept_names)} is kept but depends on {format_list(redrawn_ancestors)}, which is redrawn."
            " The model generates no such data sets, so there is no u-value.",
            "Keep both, or neither.",
        )
    if ancestors.isdisjoint(graph.parameters):
        return {}, ()
    included = ancestors.union(kept_names)
    subgraph = replace(graph, nodes={name: node for name, node in graph.nodes.items() if name in included})
    draws, diagnostics = refit_graph(
        subgraph, derive_seed(seed, "kept"), RUN_TIMEOUT_SECONDS, ess=_KEPT_DATA_TARGET_ESS
    )
    return draws, diagnostics.problems
