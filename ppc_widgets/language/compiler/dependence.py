"""Detect whether a distribution in one row depends on the data in another row.

Operations on data are evaluated while a statement is compiled, so the graph does not show them. The statements are
compiled again with one element of the column changed, which covers every spelling and any Python function.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np

from ppc_widgets.data.columns import Column, is_data, read_column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.data.perturbation import perturb_values
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.distributions import FAMILIES
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dependence import choose_probes, crosses_rows, find_changes
from ppc_widgets.language.compiler.perturbation import perturb_column
from ppc_widgets.language.syntax.symbol_table import SymbolTable
from ppc_widgets.language.syntax.trees import get_index_parts

type ArgumentValues = dict[str, list[np.ndarray]]  # by node, the values of the arguments of its distribution


class ProbedModel(Protocol):
    """A model whose statements can be evaluated on other data."""

    symbol_table: SymbolTable
    namespace: DataNamespace

    def evaluate_arguments(
        self, namespace: DataNamespace, node_values: Mapping[str, np.ndarray]
    ) -> ArgumentValues:
        """Return each distribution's arguments, with the random nodes at `node_values` or their initial values."""

    def evaluate_observation(self, name: str, namespace: DataNamespace) -> np.ndarray:
        """Return the right side of the `observe` statement of the node `name`, evaluated over `namespace`."""


def require_replicated_past(model: ProbedModel) -> None:
    """Raise ModelError if a distribution reads other rows of the data from which an observed node is made.

    Columns are not replicated, so every replication would follow the observed past. Of the columns in
    `observe y = c/n`, the first is the measurement. The others are design variables, such as an exposure, unless
    the model reads all of them and can thus reconstruct `y`.
    """
    symbol_table = model.symbol_table
    model_identifiers = _list_identifiers(
        symbol_table.find_distribution_trees(), exclude=symbol_table.definitions
    )
    for name, observe in symbol_table.observes.items():
        identifiers = _list_identifiers([observe.expression])
        if model_identifiers.keys().isdisjoint(identifiers):
            continue
        sources = {key: column for key in identifiers if (column := _find_column(model.namespace, key))}
        measurements = list(sources) if sources.keys() <= model_identifiers.keys() else list(sources)[:1]
        for source in filter(model_identifiers.__contains__, measurements):
            if reader := _find_reader_of_observation(model, name, source, sources[source]):
                replacement = ast.unparse(observe.expression) if observe.origin else name
                raise ModelError(
                    f"The statement for {reader} reads other rows of {source}, the data behind {name}, so"
                    " replications would follow the real past and not their own.",
                    f"Write it in terms of {replacement}, with lag, cumsum or diff."
                    " To hold the real past fixed, make the lagged values a column of the data.",
                    symbol_table.definitions[reader].location,
                )


def find_cross_row_input(
    model: ProbedModel, columns: Mapping[str, Column], nodes: Mapping[str, np.ndarray]
) -> str | None:
    """Return the name of an input whose value in one row enters a distribution in another row, or None.

    Parameters
    ----------
    model : ProbedModel
        The model to analyze.
    columns : mapping of str to Column
        The columns to test.
    nodes : mapping of str to numpy.ndarray
        The random nodes to test, with values at which to test them.
    """
    baseline = model.evaluate_arguments(model.namespace, {})
    symbol_table = model.symbol_table
    operands = [
        part for tree in symbol_table.find_distribution_trees() for part in _find_non_elementwise(tree)
    ]
    candidates = _list_identifiers(symbol_table.find_trees(operands))
    for name in filter(candidates.__contains__, columns):
        for namespace, changed_rows in _perturb_column(model, name, columns[name]):
            if _find_reader(model, baseline, changed_rows, namespace, {}):
                return name
    for name in filter(candidates.__contains__, nodes):
        values = nodes[name]
        baseline = model.evaluate_arguments(model.namespace, {name: values[None]})
        for target, source in choose_probes(values):
            perturbed = perturb_values(values, target, source)
            changed_rows = find_changes(values, perturbed)
            if _find_reader(model, baseline, changed_rows, model.namespace, {name: perturbed[None]}):
                return name
    return None


def _find_non_elementwise(tree: ast.expr) -> Iterator[ast.expr]:
    """Yield the parts of `tree` that may read other rows. Arithmetic and a lookup's index need no probe."""
    stack = [tree]
    while stack:
        match stack.pop():
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
                stack += [left, right]
            case ast.Compare(left, _, others):
                stack += [left, *others]
            case ast.Call(ast.Name(function), arguments, keywords) if function in FAMILIES:
                stack += [*arguments, *(keyword.value for keyword in keywords)]
            case ast.Subscript(table) as subscript:
                yield table
                stack += get_index_parts(subscript)
            case ast.Name():
                pass
            case node:
                yield node


def _find_reader_of_observation(model: ProbedModel, name: str, source: str, column: Column) -> str | None:
    """Return a node that reads other rows of `column`, called `source`, from which `name` is observed."""
    baseline = model.evaluate_arguments(model.namespace, {})
    observed = model.evaluate_observation(name, model.namespace)
    for namespace, _ in _perturb_column(model, source, column):
        try:
            changed_rows = find_changes(observed, model.evaluate_observation(name, namespace))
        except ModelError:  # the changed value is invalid here, so this probe has no result
            continue
        if reader := _find_reader(model, baseline, changed_rows, namespace, {}):
            return reader
    return None


def _find_reader(
    model: ProbedModel,
    baseline: ArgumentValues,
    changed_rows: np.ndarray,
    namespace: DataNamespace,
    node_values: Mapping[str, np.ndarray],
) -> str | None:
    """Return a node whose arguments differ from `baseline` outside `changed_rows`, at the perturbed inputs."""
    try:
        arguments = model.evaluate_arguments(namespace, node_values)
    except ModelError:  # the changed value is invalid, as a repeated time is, so the probe has no result
        return None
    for name, values in arguments.items():
        for before, after in zip(baseline[name], values, strict=False):
            if crosses_rows(changed_rows, find_changes(before, after)):
                return name
    return None


def _list_identifiers(trees: Iterable[ast.expr], exclude: Iterable[str] = ()) -> dict[str, None]:
    """Return, in source order, every text that may name a column: `z`, `frame.z`, `frame["z"]` or `col("z")`."""
    excluded = set(exclude)
    identifiers: dict[str, None] = {}
    stack: list[ast.AST] = list(trees)
    while stack:
        node = stack.pop()
        match node:
            case ast.Name(identifier) if identifier not in excluded:
                identifiers[identifier] = None
            case ast.Attribute(attr=identifier) | ast.Constant(str(identifier)):
                identifiers[identifier] = None
        stack.extend(reversed(list(ast.iter_child_nodes(node))))
    return identifiers


def _find_column(namespace: DataNamespace, name: str) -> Column | None:
    """Return the array that the model read as `name`, directly or from a table."""
    column = namespace.columns.get(name)
    if column is None:
        tables = filter(None, map(get_table_columns, namespace.used_values.values()))
        value = next((table[name] for table in [namespace.used_values, *tables] if name in table), None)
        if not is_data(value) or get_table_columns(value) is not None:
            return None
        try:
            column = read_column(name, value)
        except ModelError:  # not a column of numbers or labels, as an array with units is not
            return None
    return column if column.values.size > 1 else None


def _perturb_column(
    model: ProbedModel, name: str, column: Column
) -> Iterator[tuple[DataNamespace, np.ndarray]]:
    """Return `perturb_column` for the data of `model`."""
    table = model.symbol_table
    dependent_names = [
        statement.name
        for statement in table.definitions.values()
        if statement.kind == "=" and name in _list_identifiers(table.find_trees([statement.expression]))
    ]
    return perturb_column(model.namespace, name, column, dependent_names)
