"""Compile test statistics and discrepancies, and evaluate them on the data and on replications."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ppc_widgets.checks.result import TestResult
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.language.compiler.check_scope import REPLICATED_PREFIX, CheckScope
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.predictive.model_replicator import ModelReplicator
from ppc_widgets.predictive.replicator import ReplicationBatch, Replicator
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.text import format_list

_MAX_VALUE_COUNT = 100_000_000  # values of one statistic over all replications
_PAIR_COUNT = 1000  # pairs of replications that share a draw, in `_estimate_draw_variance_fraction`


class TestStatistic:
    """A `test` or `discrepancy` `statement`, compiled in `scope`. An invalid one raises ModelError.

    Attributes
    ----------
    text : str
        The source of the expression.
    expr : Expr
        The compiled expression.
    is_discrepancy : bool
        Whether it is a function of both the realized and the replicated side.
    depends_on_draw : bool
        Whether its realized value depends on parameters or imputed data, and so varies between replications.
    """

    __test__ = False  # tells pytest not to collect this class

    def __init__(self, scope: CheckScope, statement: Statement) -> None:
        self.statement = statement
        self.scope = scope
        self.is_discrepancy = statement.kind == "discrepancy"
        self.text = statement.expression_text
        self.expr = self._compile_expression(scope, scope)
        lowered = scope.lower_for_evaluation(self.expr)
        self._programs = {(scope, scope): Program([lowered])}
        graph = scope.graph
        self.depends_on_draw = any(
            name not in graph.observed or graph.needs_imputation(name) for name in lowered.references
        )
        if not lowered.references and {*graph.nodes, *graph.aliases}.isdisjoint(statement.referenced_names):
            raise self._create_error(
                f"{self.text} involves no node, so it is the same for the data and for every replication.",
                f"Columns are not replicated. Write it in terms of {format_list(graph.outcomes, conjunction='or')}.",
            )
        if self.is_discrepancy and "rep" not in statement.called_functions:
            raise self._create_error(
                "A discrepancy compares the two sides, so it needs rep(...).", f"Or write: test {self.text}"
            )
        if not self.depends_on_draw and not self.is_discrepancy:
            self._validate_defined(self._evaluate_on_data())

    @property
    def row_labels(self) -> tuple[str, ...] | None:
        """For a vector, the source of each element of a list, or else the labels of its groups."""
        if self.expr.ndim != 1:
            return None
        if self.statement.element_texts is not None:
            return self.statement.element_texts
        return self.expr.coordinates.names if self.expr.coordinates else None

    def evaluate_batch(self, batch: ReplicationBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return T(y, θ) and T(y_rep, θ_rep) for `batch`, or zero and the discrepancy.

        The first array has no rows unless there are data and the statistic `depends_on_draw`.
        """
        if self.is_discrepancy:
            return np.zeros((1, *self.expr.shape)), self._evaluate_discrepancy(batch, is_swapped=False)
        (replicated,) = batch.run_program(self._get_program(batch.scope, batch.scope), batch.replicated)
        if not (self.depends_on_draw and self.scope.graph.observed):
            return np.empty((0, *self.expr.shape)), replicated
        program = self._get_program(self.scope, self.scope)
        (realized,) = batch.run_program(program, batch.realized, mask_undefined=False)
        return realized, replicated

    def validate_antisymmetric(self, batch: ReplicationBatch) -> None:
        """Raise ModelError unless the discrepancy changes sign when the two sides of `batch` are swapped."""
        if RNG_NAME in self.expr.references:
            raise self._create_error(
                "completed(...) is random, so swapping the sides cannot be checked.", "Write it as a test."
            )
        forward = self._evaluate_discrepancy(batch, is_swapped=False)
        backward = self._evaluate_discrepancy(batch, is_swapped=True)
        is_finite = np.isfinite(forward) & np.isfinite(backward)
        scale = np.abs(forward[is_finite]).max(initial=0)
        is_violated = is_finite & ~np.isclose(forward, -backward, rtol=1e-6, atol=1e-9 * scale)
        if is_violated.any():
            value = forward[is_violated][0]
            raise self._create_error(
                f"{self.text} is not antisymmetric: swapping the data and a replication took it from "
                f"{value:.4g} to {backward[is_violated][0]:.4g}, not to {-value:.4g}.",
                "Use a difference, such as max(rep(y)) - max(y). A distance is symmetric: test each side's "
                "distance from the model instead.",
            )

    def combine_observed(self, realized_batches: Sequence[np.ndarray]) -> np.ndarray:
        """Return the realized value, from the first results of `evaluate_batch`.

        It has a leading axis of replications only if it varies between them. Raises ModelError if it is undefined.
        """
        if self.is_discrepancy:
            return np.zeros(self.expr.shape)
        values = np.concatenate(realized_batches) if self.depends_on_draw else self._evaluate_on_data()
        if self.scope.graph.observed:
            self._validate_defined(values)
        is_constant = np.array_equal(values, np.broadcast_to(values[0], values.shape), equal_nan=True)
        return values[0] if is_constant and (len(values) > 1 or not self.depends_on_draw) else values

    def _compile_expression(self, scope: CheckScope, rep_scope: CheckScope) -> Expr:
        """Compile the statement in `scope`, and the arguments of a discrepancy's `rep(...)` in `rep_scope`."""
        namespace = self.scope.namespace
        other_side = rep_scope.copy_with_namespace(namespace) if self.is_discrepancy else None
        return scope.copy_with_namespace(namespace, other_side).compile_statement(self.statement)

    def _get_program(self, scope: CheckScope, rep_scope: CheckScope) -> Program:
        """Return the cached program for these scopes. Only replications of variable length have other graphs."""
        if scope.graph is self.scope.graph:
            scope = self.scope
        if rep_scope.graph is self.scope.graph:
            rep_scope = self.scope
        if (scope, rep_scope) not in self._programs:
            expr = self._compile_expression(scope, rep_scope)
            if expr.shape != self.expr.shape:
                raise self._create_error(
                    f"The replications vary in length, so {self.text} must summarise them."
                )
            self._programs[scope, rep_scope] = Program([scope.lower_for_evaluation(expr)])
        return self._programs[scope, rep_scope]

    def _evaluate_on_data(self) -> np.ndarray:
        return self._get_program(self.scope, self.scope).run(self.scope.graph.data)[0]

    def _evaluate_discrepancy(self, batch: ReplicationBatch, is_swapped: bool) -> np.ndarray:
        """Evaluate the discrepancy. If `is_swapped`, `rep(...)` reads the realized side of `batch`."""
        if is_swapped:
            program = self._get_program(batch.scope, self.scope)
            inputs = batch.replicated
            rep_inputs = batch.realized
        else:
            program = self._get_program(self.scope, batch.scope)
            inputs = batch.realized
            rep_inputs = batch.replicated
        prefixed = {REPLICATED_PREFIX + name: values for name, values in rep_inputs.items()}
        return batch.run_program(program, {**inputs, **prefixed})[0]

    def _validate_defined(self, values: np.ndarray) -> None:
        """Raise ModelError if an element of the realized `values` is always NaN, other than in a missing row."""
        is_undefined = np.isnan(values).all(axis=0)
        missing_mask = self.expr.missing_mask
        if missing_mask is not None and missing_mask.is_constant and not missing_mask.array.all():
            is_undefined = is_undefined & (missing_mask.array == 0)
        has_fixed_rows = missing_mask is None or missing_mask.is_constant
        if is_undefined.all() or (is_undefined.any() and has_fixed_rows):
            raise self._create_error(
                f"{self.text} is undefined on the data, so there is nothing to compare.",
                "Look for a log or root of a negative number, a division by zero, a group that is too small,"
                " or a NumPy function of missing rows.",
            )

    def _create_error(self, problem: str, hint: str = "") -> ModelError:
        return ModelError(problem, hint, self.statement.get_location(self.statement.expression))


def run_tests(
    statistics: Iterable[TestStatistic],
    replicator: Replicator,
    n: int,
    seed: Seed,
    warnings: tuple[str, ...],
    skipped: list[str] | None = None,
) -> dict[str, TestResult]:
    """Evaluate all `statistics` on the same replications, and return their results by name.

    Parameters
    ----------
    statistics
        The statistics to evaluate.
    replicator
        Generates the replications, one batch at a time.
    n
        The number of replications.
    seed
        The seed of the replications.
    warnings
        The fit's diagnostic problems, which each result repeats.
    skipped
        If given, a statistic that is undefined on the data gets a message here in place of raising ModelError.
    """
    batch_values: dict[TestStatistic, list[tuple[np.ndarray, np.ndarray]]] = {
        statistic: [] for statistic in statistics
    }
    if not batch_values:
        return {}
    seed = derive_seed(seed, "tests")
    positions = []
    for batch_index, batch in enumerate(replicator.iterate_batches(n, seed)):
        positions.append(batch.positions[: batch.requested_count])
        for statistic, values in batch_values.items():
            if batch_index == 0:
                _validate_statistic(statistic, batch, n)
            realized, replicated = statistic.evaluate_batch(batch)
            values.append((realized.copy(), replicated.copy()))  # a view would keep its whole batch in memory

    results = {}
    for statistic, values in batch_values.items():
        realized_batches, replicated_batches = zip(*values, strict=True)
        try:
            observed = statistic.combine_observed(realized_batches) if replicator.graph.observed else None
        except ModelError as error:
            if skipped is None:
                raise
            skipped.append(error.problem)
            continue
        results[statistic.statement.name] = TestResult(
            statistic.statement.name,
            statistic.text,
            observed,
            np.concatenate(replicated_batches),
            np.concatenate(positions),
            rows=statistic.row_labels,
            description=replicator.description,
            warnings=warnings,
            is_discrepancy=statistic.is_discrepancy,
            estimate_draw_variance_fraction=partial(
                _estimate_draw_variance_fraction, statistic, replicator, seed
            ),
        )
    return results


def run_test_on_graph(
    graph: Graph,
    draws: Mapping[str, np.ndarray],
    scope: CheckScope,
    test: Statement,
    design: ReplicationDesign,
    n: int,
    seed: Seed,
) -> TestResult:
    """Run `test` with `n` replications for the model of `scope`, on the data of `graph` and `draws` fitted to them."""
    scope = CheckScope(scope.symbol_table, scope.namespace, graph)
    statistic = TestStatistic(scope, test)
    return run_tests([statistic], ModelReplicator(scope, draws, design), n, seed, ())[test.name]


def _validate_statistic(statistic: TestStatistic, first_batch: ReplicationBatch, n: int) -> None:
    if n * statistic.expr.size > _MAX_VALUE_COUNT:
        raise ModelError(
            f"{statistic.text} has {statistic.expr.size:,} elements: too many for {n:,} replications.",
            "Summarise it.",
        )
    if statistic.is_discrepancy:
        statistic.validate_antisymmetric(first_batch)


def _estimate_draw_variance_fraction(statistic: TestStatistic, replicator: Replicator, seed: Seed) -> float:
    """Return the fraction of the variance of `statistic` that is due to the posterior draw.

    The estimate is the rank correlation between two replications of each draw. It is one half if the model has
    a parameter for which the statistic is sufficient.
    """
    if not replicator.can_share_draw:
        return 0.0
    draw_indices = create_rng(seed, "pairs").permutation(replicator.count)
    ranks = []
    for seed_label in ("first", "second"):
        batch_differences = []
        for batch in replicator.iterate_batches(_PAIR_COUNT, derive_seed(seed, seed_label), draw_indices):
            realized, replicated = statistic.evaluate_batch(batch)
            batch_differences.append(replicated - (realized if len(realized) else 0))
        differences = np.concatenate(batch_differences).ravel()
        ranks.append(np.searchsorted(np.sort(differences), differences))
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1]) if np.ptp(ranks, axis=1).all() else 0.0
