"""Validation of new data against the factor levels and interaction cells for which a model has coefficients.

A cell is a combination of one level from each of several factors. An unseen level or cell would silently get the
baseline's prediction, so it is an error.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.compiler.data_scope import evaluate_column
from ppc_widgets.language.regression.indicators import find_fully_coded_factors, find_indicator_products
from ppc_widgets.language.regression.products import walk_statements
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.text import format_list

type Cell = tuple[object, ...]


@dataclass(frozen=True)
class _CellDifference:
    """The cells of `variables` that occur only in the new data (`added`), or only in the model's (`removed`)."""

    variables: tuple[str, ...]
    added: list[Cell]
    removed: list[Cell]

    @property
    def is_single_factor(self) -> bool:
        return len(self.variables) == 1

    def format_cell(self, cell: Cell) -> str:
        return format_list(f"{name} is {level!r}" for name, level in zip(self.variables, cell, strict=True))


def validate_known_levels(model: CompiledModel, extended: DataNamespace) -> None:
    """Raise ModelError if the data `extended` have a factor level or an interaction cell that `model` lacks."""
    trees = list(walk_statements(model.symbol_table.definitions.values()))
    for difference in _compare_cells(model, trees, get_regression_structure(model).factors, extended):
        if difference.added:
            noun = "level" if difference.is_single_factor else "cell"
            raise ModelError(
                f"{difference.format_cell(difference.added[0])} in a row to predict, and the fit has no such {noun}.",
                f"Only effects that vary by group, as in a[{', '.join(difference.variables)}], can be drawn for a new"
                " one.",
            )


def validate_same_levels(model: CompiledModel, changed: CompiledModel) -> None:
    """Raise ModelError if `changed` reuses a formula's statements from `model` on data with other factor levels."""
    if not any(statement.origin for statement in changed.statements):
        return
    definitions = model.symbol_table.definitions.values()
    trees = list(walk_statements(statement for statement in definitions if statement in changed.statements))
    for difference in _compare_cells(model, trees, find_fully_coded_factors(model, trees), changed.namespace):
        if difference.added:
            problem = f"{difference.format_cell(difference.added[0])} in the new data only"
        elif difference.removed and difference.is_single_factor:
            problem = f"{difference.format_cell(difference.removed[0])} in the old data only"
        else:
            continue
        raise ModelError(
            f"{problem}, and the model's terms were written for the old ones.",
            "Write the formula again, along with the new data.",
        )


def _compare_cells(
    model: CompiledModel, trees: Sequence[ast.expr], factors: Collection[str], new_data: DataNamespace
) -> Iterator[_CellDifference]:
    """Compare the data of `model` with `new_data`, for each of `factors` and each saturated interaction in `trees`.

    An interaction with fewer coefficients than cells is skipped, because the model then says how levels combine.
    """
    products = find_indicator_products(model, trees, factors)
    variable_sets = [{indicator.variable for indicator in product} for product in products]
    interactions = {
        tuple(sorted(variables))
        for product, variables in zip(products, variable_sets, strict=True)
        if len(product) > 1
    }
    main_effects = [(factor,) for factor in sorted(factors)]
    for variables in [*main_effects, *sorted(interactions)]:
        old_cells = _find_occupied_cells(model.namespace, variables, factors)
        new_cells = _find_occupied_cells(new_data, variables, factors)
        coefficient_count = sum(variable_set.issubset(variables) for variable_set in variable_sets)
        if len(variables) == 1 or coefficient_count >= len(old_cells):
            yield _CellDifference(variables, _subtract(new_cells, old_cells), _subtract(old_cells, new_cells))


def _subtract(cells: list[Cell], excluded: list[Cell]) -> list[Cell]:
    excluded_set = set(excluded)
    return [cell for cell in cells if cell not in excluded_set]


def _find_occupied_cells(
    data: DataNamespace, variables: Sequence[str], factors: Collection[str]
) -> list[Cell]:
    """Return the distinct combinations of `variables` in `data`, in order of first occurrence.

    A variable that is not among `factors` is a binary column. Its other values, such as 0.5, are not levels.
    """
    columns = [evaluate_column(data, variable) for variable in variables]
    codes = np.column_stack([column.values for column in columns])
    is_cell = ~np.isnan(codes).any(axis=1)
    for variable, column in zip(variables, columns, strict=True):
        if variable not in factors:
            is_cell &= np.isin(column.values, (0, 1))
    _, first_indices = np.unique(codes[is_cell], axis=0, return_index=True)
    first_rows = np.sort(np.flatnonzero(is_cell)[first_indices])
    return list(zip(*(_list_labels(column.take(first_rows)) for column in columns), strict=True))


def _list_labels(column: Column) -> list[object]:
    if column.labels is None:
        return column.to_numpy().tolist()
    return [column.labels[int(code)] for code in column.values]
