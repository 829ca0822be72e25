"""Detection of factors from the indicator expressions, such as `g == "B"`, in a model's statements."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.compiler.data_scope import evaluate_column
from ppc_widgets.language.formula.naming import format_column
from ppc_widgets.language.regression.products import (
    collect_referenced_names,
    get_referenced_name,
    split_product,
    walk_statements,
)


class Indicator(NamedTuple):
    """An expression that is 1 in the rows where `variable` equals `level`. Both are in the model language."""

    variable: str
    level: str


def find_factors(model: CompiledModel, input_names: Iterable[str]) -> set[str]:
    """Return the data expressions that `model` treats as categorical.

    These are the columns among `input_names` that it reads only through `==` and `!=`, and the results of
    `find_fully_coded_factors`.
    """
    trees = list(walk_statements(model.symbol_table.definitions.values()))
    read_counts = Counter(map(get_referenced_name, trees))
    comparison_counts = Counter(
        get_referenced_name(tree.left)
        for tree in trees
        if isinstance(tree, ast.Compare) and isinstance(tree.ops[0], ast.Eq | ast.NotEq)
    )
    compared_only = {
        format_column(name) for name in input_names if comparison_counts[name] == read_counts[name]
    }
    return compared_only | find_fully_coded_factors(model, trees)


def find_fully_coded_factors(model: CompiledModel, trees: Sequence[ast.expr]) -> set[str]:
    """Return the data expressions of `model` with an indicator among `trees` for every level except a baseline."""
    levels_by_variable = defaultdict(set)
    variable_trees = {}
    for tree in trees:
        indicator = _match_comparison(tree)
        if indicator is not None:
            assert isinstance(tree, ast.Compare)
            levels_by_variable[indicator.variable].add(indicator.level)
            variable_trees[indicator.variable] = tree.left
    factors = set()
    for variable, levels in levels_by_variable.items():
        column = _evaluate_data_vector(model, variable_trees[variable])
        if column is not None and len(np.unique(column.values[~column.missing_mask])) <= len(levels) + 1:
            factors.add(variable)
    return factors


def find_indicator_products(
    model: CompiledModel, trees: Sequence[ast.expr], factors: Collection[str]
) -> set[frozenset[Indicator]]:
    """Return the indicators in each product among `trees`. The empty set stands for the intercept.

    An indicator is a comparison of one of `factors` with a level, or `f` or `1 - f` for a binary column of `model`.
    """
    binary_columns = {
        format_column(name)
        for name, column in model.namespace.columns.items()
        if column.values.ndim == 1 and np.isin(column.values, (0, 1)).all()
    }
    binary_columns -= model.graph.nodes.keys()
    products = set()
    for tree in trees:
        indicators = (_match_indicator(part, factors, binary_columns) for part in split_product(tree))
        products.add(frozenset(indicator for indicator in indicators if indicator is not None))
    return products


def _match_comparison(tree: ast.expr) -> Indicator | None:
    """Return the indicator if `tree` has the form `variable == literal`."""
    match tree:
        case ast.Compare(variable, [ast.Eq()], [ast.Constant() | ast.UnaryOp(_, ast.Constant()) as level]):
            return Indicator(ast.unparse(variable), ast.unparse(level))
    return None


def _match_indicator(
    tree: ast.expr, factors: Collection[str], binary_columns: Collection[str]
) -> Indicator | None:
    """Return the indicator if `tree` selects a level of one of `factors` or `binary_columns`."""
    comparison = _match_comparison(tree)
    if comparison is not None:
        return comparison if comparison.variable in factors else None
    match tree:
        case ast.BinOp(ast.Constant(1), ast.Sub(), operand):
            name = get_referenced_name(operand)
            level = "0"
        case _:
            name = get_referenced_name(tree)
            level = "1"
    if name and format_column(name) in binary_columns:
        return Indicator(format_column(name), level)
    return None


def _evaluate_data_vector(model: CompiledModel, tree: ast.expr) -> Column | None:
    """Return the value of `tree`, or None unless it is a vector that depends only on the data of `model`."""
    names = collect_referenced_names(tree)
    if names & model.graph.nodes.keys() or not names & model.namespace.columns.keys():
        return None
    column = evaluate_column(model.namespace, ast.unparse(tree))
    return column if column.values.ndim == 1 else None
