"""Replications of variable length: under a stopping rule, or with a sample size that is itself redrawn.

The model is compiled again with longer, padded nodes, and the rows past a replication's length are missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import create_reference, walk_expressions
from ppc_widgets.graph.nodes import LengthNode, Node
from ppc_widgets.graph.ops.time_series import CumulativeSum, Lag
from ppc_widgets.graph.simulation import Simulator
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.graph_builder import build_graph
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.predictive.replicator import SimulatedBatch
from ppc_widgets.runtime.rng import BatchRng
from ppc_widgets.text import format_list, format_suggestion

MAX_STOPPED_ROWS = 1000  # of data, since the rule is evaluated after each row
_MAX_LENGTH_FACTOR = 20  # a replication is undefined beyond this multiple of the data's length
_SAMPLE_SIZE_FACTOR = 50  # a redrawn sample size may be this much larger again, since no rule is evaluated


class _PaddedModel(NamedTuple):
    """The model with a given number of rows: its `scope`, its `simulator`, and its compiled stopping `rule`."""

    scope: CheckScope
    simulator: Simulator
    rule: Program | None


class VariableLengthSimulator:
    """Simulates the nodes whose number of rows varies between replications.

    Parameters
    ----------
    scope : CheckScope
        The model at the data's length.
    nodes : list of str
        The nodes of variable length.
    length_node : str
        The node that holds each replication's length.
    rule : Statement or None
        The `stop` statement, or None if `length_node` has a distribution.
    """

    def __init__(self, scope: CheckScope, nodes: list[str], length_node: str, rule: Statement | None) -> None:
        self.scope = scope
        self.nodes = nodes
        self.length_node = length_node
        self.rule = rule
        self.row_count = scope.graph.nodes[nodes[0]].value.shape[0]
        self.max_length = max(_MAX_LENGTH_FACTOR * self.row_count, MAX_STOPPED_ROWS)
        if rule is None:
            self.max_length *= _SAMPLE_SIZE_FACTOR
        self._padded_models: dict[tuple[int, int], _PaddedModel] = {}
        for name in nodes:
            self._require_rowwise(scope.graph.nodes[name])
        self._get_padded_model(self.row_count + 1)  # reports an unsuitable model before any simulation

    def simulate(self, inputs: Mapping[str, Any], rng: BatchRng) -> SimulatedBatch:
        """Return the padded nodes and their lengths, given the values of the other nodes in `inputs`."""
        if self.rule is not None:
            values, scope, lengths = self._simulate_until_stopped(inputs, rng)
        else:
            lengths = inputs[self.length_node]
            lengths = np.where((lengths >= 0) & (lengths <= self.max_length), lengths, np.nan)
            longest = int(np.nanmax(lengths, initial=self.row_count + 1))
            scope, simulator, _ = self._get_padded_model(2 ** (longest - 1).bit_length())
            values = simulator.run(inputs, rng)
        undefined = np.isnan(lengths)
        for node_values in values.values():
            is_invalid = ~np.isfinite(node_values).reshape(*node_values.shape[:2], -1).all(axis=2)
            is_within_length = np.arange(node_values.shape[1]) < lengths[:, None]
            undefined |= (is_invalid & is_within_length).any(axis=1)
        return SimulatedBatch({**values, self.length_node: lengths}, scope, undefined)

    def build_resized_graph(self, row_count: int) -> Graph:
        """Return the model's graph with `row_count` rows in each node of variable length."""
        row_counts = dict.fromkeys(self.nodes, row_count)
        try:
            return build_graph(self.scope.symbol_table, self.scope.namespace.create_child(), row_counts)
        except ModelError as error:
            reason = "the model has predictors or parameters for each row, which further rows lack"
            raise self._create_error(reason) from error

    def describe_lengths(self) -> str:
        """Return the clause on the number of rows for the description of a replication."""
        if self.rule is None:
            return f"as many rows as the new {self.length_node} says"
        condition = self.rule.get_source(self.rule.expression)
        return (
            f"rows collected until {condition} (at most {self.max_length:,}{self._describe_rule_mismatch()})"
        )

    def _create_error(self, reason: str) -> ModelError:
        problem = f"{format_list(self.nodes)} cannot vary in length: {reason}."
        if self.rule is not None:
            return ModelError(problem, "", self.rule.location)
        hint = f"To keep the sample size, write: keep {self.length_node}"
        return ModelError(problem, hint, self.scope.graph.nodes[self.nodes[0]].location)

    def _require_rowwise(self, node: Node) -> None:
        """Raise ModelError unless each row of `node` depends on earlier rows only."""
        graph = self.scope.graph
        if node.missing_mask is not None or any(
            other.owner_name == node.name for other in graph.nodes.values()
        ):
            raise self._create_error(f"{node.name} has missing rows or censoring times of its own")
        dependents = (graph.find_descendants([node.name]) & graph.random.keys()) - set(self.nodes)
        if dependents:
            raise self._create_error(
                f"{format_list(sorted(dependents))} would depend on rows that may not exist"
            )
        for expr in walk_expressions([node.distribution] if node.distribution else []):
            reads_all_rows = any(
                event_ndim != 0 and arg.dtype != "family" and not arg.references.isdisjoint(self.nodes)
                for arg, event_ndim in zip(expr.args, expr.arg_event_ndims, strict=True)
            )
            if reads_all_rows and not isinstance(expr.function, Lag | CumulativeSum):
                raise self._create_error(f"the statement for {node.name} summarises or indexes all the rows")

    def _get_padded_model(self, row_count: int, known_count: int = 0) -> _PaddedModel:
        """Return the model of `row_count` rows, whose simulator keeps the first `known_count` rows of its input."""
        if (row_count, known_count) not in self._padded_models:
            self._padded_models[row_count, known_count] = self._build_padded_model(row_count, known_count)
        return self._padded_models[row_count, known_count]

    def _build_padded_model(self, row_count: int, known_count: int) -> _PaddedModel:
        graph = self.build_resized_graph(row_count)
        for name, node in graph.random.items():
            if name not in self.nodes and node.value.shape != self.scope.graph.nodes[name].value.shape:
                raise self._create_error("the model has parameters for each row, which further rows lack")
        first = graph.nodes[self.nodes[0]]
        length_value = create_reference(self.length_node, (), "integer")
        counter = LengthNode(self.length_node, length_value, first.location, owner_name=first.name)
        graph = replace(
            graph,
            nodes=frozendict({self.length_node: counter, **graph.nodes}),
            initial_values={**graph.initial_values, self.length_node: np.array([float(row_count)])},
            length_node_names=frozendict.fromkeys(self.nodes, self.length_node),
        )
        scope = CheckScope(self.scope.symbol_table, self.scope.namespace, graph)
        if self.rule is None:
            return _PaddedModel(scope, Simulator(graph, self.nodes, {}), None)

        condition = scope.compile_statement(self.rule)
        if condition.shape or condition.dtype != "boolean":
            raise ModelError(
                "A stopping rule is one condition, such as sum(y == 0) == 13.", "", self.rule.location
            )
        simulator = Simulator(graph, self.nodes, known_masks={first.name: np.arange(row_count) < known_count})
        return _PaddedModel(scope, simulator, Program([scope.lower_for_evaluation(condition)]))

    def _simulate_until_stopped(
        self, inputs: Mapping[str, Any], rng: BatchRng
    ) -> tuple[dict[str, np.ndarray], CheckScope, np.ndarray]:
        """Return the series, its scope and its lengths, which are NaN where the rule was never met.

        A series that has not stopped is continued. Restarting it would favor short series.
        """
        name = self.nodes[0]
        values = np.zeros((rng.size, 0))
        lengths = np.full(rng.size, np.nan)
        while np.isnan(lengths).any() and values.shape[1] < self.max_length:
            known_count = values.shape[1]
            row_count = min(max(2 * known_count, self.row_count + 1), self.max_length)
            scope, simulator, rule = self._get_padded_model(row_count, known_count)
            assert rule is not None
            padded_values = np.pad(values, [(0, 0), (0, row_count - known_count)])
            values = simulator.run({**inputs, name: padded_values}, rng)[name]
            rule_inputs = {
                key: value for key, value in {**inputs, name: values}.items() if key in rule.input_names
            }
            for length in range(known_count + 1, row_count + 1):
                active = np.flatnonzero(np.isnan(lengths))
                if not len(active):
                    break
                active_inputs = {
                    key: value[active] if len(value) > 1 else value for key, value in rule_inputs.items()
                }
                is_met = rule.run({**active_inputs, self.length_node: np.array([float(length)])})[0] == 1
                lengths[active[np.broadcast_to(is_met, active.shape)]] = length
        if np.isnan(lengths).all() and rng.size > 20:
            raise self._create_error(f"no replication met the rule within {self.max_length:,} rows")
        return {name: values}, scope, lengths

    def _describe_rule_mismatch(self) -> str:
        """Return a clause if the data themselves would not have stopped at their last row, and otherwise ""."""
        data = self.scope.graph.data
        name = self.nodes[0]
        rule = self._get_padded_model(self.row_count + 1).rule
        assert rule is not None
        if name not in data or not rule.input_names <= {*data, self.length_node}:
            return ""
        padded = np.pad(data[name], [(0, 0), (0, 1)])
        lengths = np.arange(1.0, self.row_count + 1)
        stopping_lengths = (
            np.flatnonzero(rule.run({**data, name: padded, self.length_node: lengths})[0] == 1) + 1
        )
        if not len(stopping_lengths):
            return "; the data themselves never meet this rule"
        if stopping_lengths[0] < self.row_count:
            return f"; the data themselves meet this rule at row {stopping_lengths[0]} of {self.row_count}"
        return ""


def create_variable_length_simulator(
    scope: CheckScope, rules: Sequence[Statement], redrawn: Sequence[str]
) -> VariableLengthSimulator | None:
    """Return the simulator for the `stop` statement in `rules` or a sample size in `redrawn`, if there is one."""
    length_nodes = {
        node.length_node_name for node in scope.graph.random.values() if node.length_node_name in redrawn
    }
    if len(rules) + len(length_nodes) > 1:
        raise ModelError(
            "A model can have one stopping rule, or one sample size that is redrawn.", "Keep the others."
        )
    if rules:
        return _create_stopped_simulator(scope, rules[0], redrawn)
    if length_nodes:
        return _create_sized_simulator(scope, str(length_nodes.pop()), redrawn)
    return None


def _create_stopped_simulator(
    scope: CheckScope, rule: Statement, redrawn: Sequence[str]
) -> VariableLengthSimulator:
    graph = scope.graph
    if rule.name not in graph.outcomes or rule.name not in redrawn:
        hint = format_suggestion(rule.name, graph.outcomes)
        raise ModelError(f"{rule.name} is not an outcome that is redrawn.", hint, rule.location)
    shape = graph.nodes[rule.name].value.shape
    if len(shape) != 1 or shape[0] > MAX_STOPPED_ROWS:
        problem = (
            f"A stopping rule needs a vector of at most {MAX_STOPPED_ROWS:,} rows, not the shape {shape}."
        )
        raise ModelError(problem, "", rule.location)
    return VariableLengthSimulator(scope, [rule.name], f"length of {rule.name}", rule)


def _create_sized_simulator(
    scope: CheckScope, length_node: str, redrawn: Sequence[str]
) -> VariableLengthSimulator:
    graph = scope.graph
    sized_nodes = [name for name, node in graph.random.items() if node.length_node_name == length_node]
    row_shape = graph.nodes[sized_nodes[0]].value.shape[:1]
    descendants = graph.find_descendants(sized_nodes)
    nodes = [
        name
        for name, node in graph.random.items()
        if name in sized_nodes or (name in descendants and node.value.shape[:1] == row_shape)
    ]
    kept_nodes = [name for name in nodes if name not in redrawn]
    if kept_nodes:
        problem = f"{format_list(kept_nodes)} cannot be kept while its size, {length_node}, is redrawn."
        raise ModelError(problem, f"Write: keep {length_node}")
    return VariableLengthSimulator(scope, nodes, length_node, None)
