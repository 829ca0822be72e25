"""Simulate a pool of replications, and evaluate the nodes and display arguments of every panel."""

from collections.abc import Mapping, Sequence

import numpy as np

from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.plot_statements import PlotStatement, compile_plot_statement
from ppc_widgets.lineups.compiled_checks import CompiledDisplay
from ppc_widgets.lineups.panels import MAX_REPLICATIONS, PanelData
from ppc_widgets.plots.spec import PlotSpec, Variable
from ppc_widgets.predictive.node_values import mask_missing
from ppc_widgets.predictive.replicator import Replicator, concatenate_padded
from ppc_widgets.runtime.rng import create_rng

_MAX_POOL_ELEMENTS = 25_000_000
_MIN_REPLICATIONS = 19
_MAX_CUSTOM_PLOT_REPLICATIONS = (
    39  # a user's function draws every panel of the pool, to find their shared axes
)
_MAX_BATCH_SIZE = 100


class PanelSimulator:
    """Simulates pools with `replicator`, for `displays` that were compiled in `scope`.

    Attributes
    ----------
    replication_count : int
        The number of panels in a pool, apart from the data's.
    """

    def __init__(
        self, scope: CheckScope, displays: Sequence[CompiledDisplay], replicator: Replicator
    ) -> None:
        self._scope = scope
        self._displays = displays
        self._replicator = replicator
        self._has_data = bool(replicator.graph.observed)
        self._node_names = [name for name in scope.values if self._has_panel_values(name)]
        self._expressions = self._list_expressions(scope, [display.call for display in displays])
        self.replication_count = self._choose_replication_count()

    def simulate_pool(self, seed: np.random.SeedSequence, shared_draw: bool) -> tuple[PanelData, int]:
        """Return a pool without notes, and the number of its replications that are undefined.

        If `shared_draw`, all replications use one posterior draw, which is selected by `seed`.
        """
        values, undefined_count = self._evaluate_panels(seed, shared_draw)
        nodes = {}
        for name in self._node_names:
            node_values = values[self._scope.values[name]]
            nodes[name] = mask_missing(node_values, may_be_missing=bool(np.isnan(node_values).any()))
        plot_specs = tuple(_build_plot_spec(display.call, values) for display in self._displays)
        return PanelData(self.replication_count + 1, nodes, plot_specs), undefined_count

    def _has_panel_values(self, name: str) -> bool:
        """Return whether the node `name` has a value in every panel, the first included."""
        if name in self._scope.graph.observed or name in self._replicator.draws:
            return True
        return not self._has_data and name in self._replicator.redrawn

    def _list_expressions(self, scope: CheckScope, calls: Sequence[PlotStatement]) -> list[Expr]:
        """Return the expressions to evaluate in each panel: the nodes in `scope`, then the arguments of `calls`."""
        node_values = [scope.values[name] for name in self._node_names]
        return node_values + [expression for call in calls for _, expression in call.arguments]

    def _choose_replication_count(self) -> int:
        """Return the largest number of replications that memory, drawing time and the source allow."""
        redrawn = self._replicator.redrawn
        element_count = 1 + sum(
            expression.size
            for expression in self._expressions
            if not expression.references.isdisjoint(redrawn)
        )
        count = min(MAX_REPLICATIONS, max(_MIN_REPLICATIONS, _MAX_POOL_ELEMENTS // element_count))
        if any(display.call.function is not None for display in self._displays):
            count = min(count, _MAX_CUSTOM_PLOT_REPLICATIONS)
        return self._replicator.limit_count(count)

    def _evaluate_panels(
        self, seed: np.random.SeedSequence, shared_draw: bool
    ) -> tuple[dict[Expr, np.ndarray], int]:
        """Return the values of each expression, of shape (panel, *shape), and the number of undefined replications.

        A constant expression has a single row, which also applies to undefined replications.
        """
        replicator = self._replicator
        draw_indices = create_rng(seed, "draw").integers(replicator.count, size=1) if shared_draw else None
        count = self.replication_count if self._has_data else self.replication_count + 1
        data_program = _compile_program(self._scope, self._expressions)
        programs = {self._scope.graph: data_program}
        chunks: list[list[np.ndarray]] = []  # each holds consecutive panels of every expression
        outputs: list[np.ndarray] = []
        undefined_count = 0
        for batch in replicator.iterate_batches(count, seed, draw_indices, _MAX_BATCH_SIZE):
            if batch.scope.graph not in programs:
                programs[batch.scope.graph] = self._recompile_program(batch.scope)
            if self._has_data and not chunks:
                chunks.append([output[:1] for output in data_program.run(batch.realized)])
            outputs = programs[batch.scope.graph].run(batch.replicated)
            chunks.append(batch.trim_outputs(outputs))
            undefined_count += int(batch.undefined[: batch.requested_count].sum())
        values = {}
        for index, expression in enumerate(self._expressions):
            parts = [chunk[index] for chunk in chunks] if expression.references else [outputs[index]]
            values[expression] = concatenate_padded(parts)
        return values, undefined_count

    def _recompile_program(self, batch_scope: CheckScope) -> Program:
        """Return the program for replications whose length differs from the data's, as does `batch_scope`."""
        scope = batch_scope.copy_with_namespace(self._scope.namespace)
        calls = [compile_plot_statement(scope, display.statement) for display in self._displays]
        return _compile_program(scope, self._list_expressions(scope, calls))


def _compile_program(scope: CheckScope, expressions: Sequence[Expr]) -> Program:
    return Program([scope.lower_for_evaluation(expression) for expression in expressions])


def _build_plot_spec(call: PlotStatement, values: Mapping[Expr, np.ndarray]) -> PlotSpec:
    """Return `call` with each argument replaced by its `values` in all panels."""
    variables = tuple(
        _build_variable(label, expression, values[expression]) for label, expression in call.arguments
    )
    return PlotSpec(call.display, call.title, variables, call.options, call.by, call.function)


def _build_variable(label: str, expression: Expr, values: np.ndarray) -> Variable:
    """Return `values` with the metadata of the `expression` that they come from."""
    return Variable(
        label,
        values,
        integer=expression.dtype != "real" and bool(expression.references or expression.categories),
        categories=tuple(map(str, expression.categories)) if expression.categories else None,
        row_labels=expression.coordinates.names if expression.coordinates and expression.ndim == 1 else None,
        lower=expression.support.lower if expression.support else None,
        upper=expression.support.upper if expression.support else None,
    )
