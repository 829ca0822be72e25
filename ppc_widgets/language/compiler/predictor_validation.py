"""Reject predictors that are infinite or undefined, naming the expression and the row."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ppc_widgets.data.columns import Column, format_position
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.distributions import Distribution
from ppc_widgets.distributions.constraints import REAL
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import pad_distribution
from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import walk_expressions
from ppc_widgets.graph.nodes import Node, Observation, RandomNode
from ppc_widgets.language.compiler.data_scope import DataScope, evaluate_column
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.syntax.parser import parse_expression
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names

_LIMIT_ARGUMENTS = ("lower", "upper")  # infinity is a valid value of these


def require_finite_term(namespace: DataNamespace, text: str) -> None:
    """Raise ModelError if the numeric term `text` is infinite or undefined in a row, or missing in all rows.

    Other missing values are left to the compiler, which allows those of a lag and of an observed node.
    """
    column = evaluate_column(namespace, text)
    values = column.to_numbers()
    if np.isnan(values).all():
        replace(column, values=values).require_complete("a predictor")
    statement = parse_expression(text)
    compiler = ExpressionCompiler(DataScope(namespace), statement)
    missing_mask = compiler.compile_numeric(statement.expression).missing_mask
    if values.ndim == 1:
        _require_finite(column, True if missing_mask is None else missing_mask.array == 0)


def _require_finite(column: Column, row_mask: np.ndarray | bool) -> None:
    """Raise ModelError if the numeric `column` is infinite or NaN in a row of `row_mask`."""
    values = column.to_numbers()
    is_invalid = (~np.isfinite(values).T & row_mask).T
    if is_invalid.any():
        index = int(np.argmax(is_invalid))
        value = "undefined" if np.isnan(values.flat[index]) else values.flat[index]
        raise ModelError(
            f"{column.name} is {value} in {format_position(index, values.shape)}, and a predictor must be finite.",
            "Drop those rows, or use a transformation that is finite in all of them.",
        )


def require_finite_predictors(
    node: Node,
    definitions: Mapping[str, Statement],
    namespace: DataNamespace,
    initial_values: Mapping[str, np.ndarray],
) -> None:
    """Raise ModelError if a predictor that is not finite makes the distribution of an observed node invalid.

    An infinite input with a valid result, as in exp(-rate*time) for a positive rate, is accepted.

    Parameters
    ----------
    node
        A node that was just compiled.
    definitions
        The model's statements, by node.
    namespace
        The model's data.
    initial_values
        A valid value of each node that `node` depends on.
    """
    if not isinstance(node, RandomNode) or node.observation is None or not node.value.shape:
        return
    constants = [expr.array for expr in walk_expressions([node.distribution]) if expr.is_constant]
    if all(np.isfinite(array).all() for array in constants):
        return
    # At a slope of 0 an infinite predictor gives NaN, also under a link that is finite at infinity.
    zeros = {
        expr.name: np.zeros_like(initial_values[expr.name])
        for expr in walk_expressions([node.distribution])
        if expr.name is not None and expr.support == REAL
    }
    at_zero = evaluate_expression(
        pad_distribution(node.distribution, node.value.ndim), {**initial_values, **zeros}
    )
    row_mask = _find_invalid_rows(node.prototype, node.observation)
    row_mask |= _find_invalid_rows(at_zero, node.observation)
    conditioned = node.initial_condition_mask
    if conditioned is not None and conditioned.ndim:
        row_mask &= ~conditioned.reshape(len(conditioned), -1).any(axis=1)
    if not row_mask.any():
        return
    for tree in _walk_predictors(definitions[node.name].expression, definitions, {node.name}):
        if not definitions.keys().isdisjoint(find_referenced_names(tree)):
            continue
        try:
            column = evaluate_column(namespace, ast.unparse(tree))
        except ModelError:  # a function, a label or a distribution
            continue
        if column.is_numeric and column.values.shape[:1] == row_mask.shape:
            _require_finite(column, row_mask)


def _find_invalid_rows(distribution: Distribution, observation: Observation) -> np.ndarray:
    """Return the mask of rows in which `distribution` is invalid, or gives `observation` no finite density."""
    values = observation.values
    with np.errstate(all="ignore"):
        is_invalid = ~np.isfinite(distribution.log_density(values[None]))
        if observation.missing_mask is not None:
            is_invalid &= ~observation.missing_mask.reshape(*is_invalid.shape, -1).any(axis=-1)
        is_invalid = (is_invalid | ~np.asarray(distribution.is_valid()))[0]
    if not is_invalid.ndim:  # one multivariate value has no rows
        return np.zeros(len(values), bool)
    return is_invalid.reshape(len(values), -1).any(axis=1)


def _walk_predictors(
    tree: ast.AST, definitions: Mapping[str, Statement], visited: set[str]
) -> Iterator[ast.expr]:
    """Yield the subexpressions of `tree` and of the derived nodes that it reads, innermost first."""
    if isinstance(tree, ast.keyword) and tree.arg in _LIMIT_ARGUMENTS:
        return
    if isinstance(tree, ast.Name) and tree.id in definitions and tree.id not in visited:
        visited.add(tree.id)
        if definitions[tree.id].kind == "=":
            yield from _walk_predictors(definitions[tree.id].expression, definitions, visited)
    for child in ast.iter_child_nodes(tree):
        yield from _walk_predictors(child, definitions, visited)
    if isinstance(tree, ast.expr):
        yield tree
