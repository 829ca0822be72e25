"""Replace the observations of a compiled model by simulated values."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ppc_widgets.data.containers import OrderedCategorical
from ppc_widgets.graph.dag import Graph
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.syntax.statement import Statement


def get_observed_data(graph: Graph) -> dict[str, np.ndarray]:
    """Return the outcomes of `graph`, with NaN where they are missing, and the event column of each censored one."""
    data = {}
    for name in graph.outcomes:
        node = graph.nodes[name]
        values = graph.observations[name].to_nan_array()
        if node.missing_mask is None and node.value.dtype != "real":
            values = values.astype(int)
        data[name] = values
    for limit_name, node in graph.observed.items():
        if node.owner_name is not None:
            is_event = graph.data[node.owner_name][0] < graph.data[limit_name][0]
            data[_get_event_column(graph, node.owner_name)] = is_event.astype(int)
    return data


def ensure_observed(model: CompiledModel) -> CompiledModel:
    """Return `model` if it has data, and otherwise a copy that observes placeholder values of its outcomes."""
    graph = model.graph
    if graph.observed:
        return model
    return condition_on_data(model, {name: graph.initial_values[name][0] for name in graph.outcomes})


def condition_on_data(model: CompiledModel, values: Mapping[str, np.ndarray]) -> CompiledModel:
    """Return `model` with its outcomes observed at `values`, which has the form that `get_observed_data` returns.

    The values are those of the nodes themselves, so a transformation such as `observe z = log(y)` is dropped.
    """
    graph = model.graph
    statements = []
    for name, event in model.symbol_table.event_expressions.items():
        if name not in graph.aliases.values():
            definition = model.symbol_table.definitions[name]
            replacement = _create_column_call(_get_event_column(graph, name))
            # deepcopy takes the copy of `event` from its memo.
            expression = copy.deepcopy(definition.expression, {id(event): replacement})
            statements.append(_create_statement(definition.kind, name, expression, definition.index))

    columns: dict[str, object] = {
        _get_outcome_column(name) if name in graph.nodes else name: column for name, column in values.items()
    }
    for name in graph.outcomes:
        node = graph.nodes[name]
        if node.observation and node.observation.indicator_of:
            continue  # a missingness indicator follows from the NaNs of its outcome
        if node.value.categories:
            columns[_get_outcome_column(name)] = OrderedCategorical(values[name], node.value.categories)
        statements.append(_create_statement("observe", name, _create_column_call(_get_outcome_column(name))))
    return model.extend_with_statements(statements, columns)


def _get_outcome_column(node_name: str) -> str:
    return f"fake {node_name}"


def _get_event_column(graph: Graph, node_name: str) -> str:
    """Return the name of the column with the events of the censored node `node_name`."""
    columns = {censored_name: column for column, censored_name in graph.aliases.items()}
    return columns.get(node_name, f"event of {node_name}")


def _create_column_call(column_name: str) -> ast.expr:
    return ast.Call(ast.Name("col"), [ast.Constant(column_name)])


def _create_statement(
    kind: str, name: str, expression: ast.expr, index: tuple[ast.expr, ...] = ()
) -> Statement:
    """Return a statement that has no source text. An error in any part of it underlines its whole line."""
    index = copy.deepcopy(index)
    for tree in (expression, *index):
        for node in ast.walk(tree):
            if isinstance(node, ast.expr | ast.keyword):
                node.lineno = 1
                node.col_offset = 0
                node.end_lineno = None
                node.end_col_offset = None
    statement = Statement(kind, text="", line=1, name=name, index=index, value=expression)
    return replace(statement, text=statement.canonical_text)
