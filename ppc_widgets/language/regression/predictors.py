"""The roles of a model's nodes and data columns: outcome, input, grouping and time index."""

import ast

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.dependence import find_stepped_operations
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.products import get_referenced_name
from ppc_widgets.text import format_list, format_suggestion


def resolve_outcome(graph: Graph, name: str | None = None) -> str:
    """Return the name of the outcome that a call applies to.

    Parameters
    ----------
    graph : Graph
        The model.
    name : str, optional
        The user's choice, which is validated. By default, the one observed node on which no other depends.
    """
    if not graph.observed:
        raise ModelError("The model has no data.", "Add an observe line.")
    outcomes = [outcome for outcome in graph.outcomes if not graph.observations[outcome].indicator_of]
    if name is not None:
        if name not in outcomes:
            hint = format_suggestion(name, outcomes) or f"There are {format_list(outcomes)}."
            raise ModelError(f"{name} is not an outcome.", hint)
        return name
    leaves = [
        outcome
        for outcome in outcomes
        if (graph.find_descendants([outcome]) - {outcome}).isdisjoint(outcomes)
    ]
    if len(leaves) != 1:
        raise ModelError(
            f"The model observes {format_list(outcomes)}.", f'Choose one: outcome="{outcomes[0]}".'
        )
    return leaves[0]


def get_observed_values(model: CompiledModel, outcome: str | None) -> np.ndarray:
    """Return the data of `outcome`, which is resolved by `resolve_outcome`, with NaN for missing values."""
    return model.graph.observations[resolve_outcome(model.graph, outcome)].to_nan_array()


def find_input_columns(model: CompiledModel) -> dict[str, Column]:
    """Return the columns with one value for each row that the definitions of `model` read.

    An `event=` argument is part of the outcome, so it does not make its columns inputs.
    """
    row_count = model.count_rows()
    event_trees = {
        tree for event in model.symbol_table.event_expressions.values() for tree in ast.walk(event)
    }
    names = set()
    for statement in model.symbol_table.definitions.values():
        for root in (statement.expression, *statement.index):
            names |= {get_referenced_name(tree) for tree in ast.walk(root) if tree not in event_trees}
    names -= model.graph.nodes.keys()
    return {
        name: column
        for name, column in model.namespace.columns.items()
        if name in names and column.values.shape[:1] == (row_count,)
    }


def find_declaring_columns(graph: Graph) -> set[str]:
    """Return the columns by whose levels some node of `graph` is declared, as `g` is in `u[g] ~ ...`."""
    return {
        name
        for node in graph.nodes.values()
        if node.value.coordinates
        for name in node.value.coordinates.columns
    }


def find_series_columns(graph: Graph) -> dict[str, str | None]:
    """Return the `order=` columns along which a series of `graph` takes regular steps, each with its `by=` column."""
    timelines = [operation.timeline for _, operation in find_stepped_operations(graph)]
    return {
        timeline.spacing.times.name: timeline.group_column
        for timeline in timelines
        if timeline.spacing is not None
    }
