"""Select the data columns that may serve as predictors of an outcome, for the screen and for model edits."""

import re
from collections.abc import Iterator, Sized

import numpy as np

from ppc_widgets.checks.derived_columns import DerivedColumnDetector
from ppc_widgets.data.columns import Column, is_data, read_column
from ppc_widgets.distributions import Censored
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.nodes import Node
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.formula.naming import format_column
from ppc_widgets.language.regression.series import is_time_column

_MAX_CANDIDATE_COLUMNS = 25
_ROW_NUMBER_NAME = re.compile(r"(?i)rownames|index|id|unnamed: 0|")


def find_candidate_columns(scope: CheckScope, node: Node, skipped: list[str]) -> Iterator[tuple[str, Column]]:
    """Yield the columns that have one value for each row of the outcome `node`, each with its expression.

    The columns that the model in `scope` uses come first. Row numbers, the columns behind observed nodes, and
    functions of those are excluded. For a column that is unusable, the reason is appended to `skipped`.
    """
    outcome_columns = set(scope.symbol_table.event_columns)
    for name in scope.graph.observed:
        outcome_columns.update(scope.symbol_table.find_observed_sources(name))
    detectors = _create_detectors(scope, node, outcome_columns)
    column_count = 0
    for name, value in {**scope.namespace.used_values, **scope.namespace.data}.items():
        if name in scope.graph.nodes or name in outcome_columns or name != name.strip():
            continue
        if not _is_vector(value, node.value.size):
            continue
        try:
            column = read_column(name, value)
            column.require_distinct_labels()
        except ModelError as error:
            skipped.append(error.problem)
            continue
        if column.values.ndim != 1 or _is_row_number(scope, column):
            continue
        if name not in scope.namespace.columns and not _admit_column(column, detectors):
            continue
        column_count += 1
        if column_count > _MAX_CANDIDATE_COLUMNS:
            skipped.append(f"the columns after the first {_MAX_CANDIDATE_COLUMNS}.")
            return
        yield format_column(name), column


def is_grouping_column(column: Column) -> bool:
    """Return whether the values of `column` look like the labels of groups that have several rows each."""
    level_count = len(np.unique(column.values[~column.missing_mask]))
    if column.missing_mask.any() or level_count > column.values.size / 3:
        return False
    if column.is_categorical or not column.is_numeric:
        return True
    return level_count > 3 and bool((column.values % 1 == 0).all())


def _is_vector(value: object, length: int) -> bool:
    """Return whether the user's `value` is one-dimensional data with `length` elements."""
    if not is_data(value) or not isinstance(value, Sized):
        return False
    return getattr(value, "ndim", 1) == 1 and len(value) == length


def _is_row_number(scope: CheckScope, column: Column) -> bool:
    """Return whether `column` is a row identifier that the model in `scope` does not use."""
    if column.name in scope.namespace.columns or not _ROW_NUMBER_NAME.fullmatch(column.name):
        return False
    return len(np.unique(column.values)) == len(column.values)


def _create_detectors(
    scope: CheckScope, node: Node, outcome_columns: set[str]
) -> list[DerivedColumnDetector]:
    """Return a detector for each outcome that has the rows of `node`.

    The outcomes are the observed nodes, their censoring indicators, and the columns named in `outcome_columns`.
    """
    outcomes = []
    covariates = []
    for name, column in scope.namespace.columns.items():
        if column.values.shape != node.value.shape:
            continue
        if name in outcome_columns:
            outcomes.append(_get_values(column))
        elif column.is_numeric:
            covariates.append(column.to_numbers())
    for name, observed in scope.graph.observed.items():
        values = scope.graph.data[name][0]
        if observed.owner_name:
            outcomes.append(np.isfinite(values) * 1.0)
            continue
        if observed.missing_mask is None:
            outcomes.append(values)
        else:
            outcomes.append(np.where(observed.missing_mask, np.nan, values))
        if isinstance(observed.prototype, Censored):
            outcomes.append(observed.prototype.is_censored(values[None])[0] * 1.0)
    distinct_outcomes = {
        values.tobytes(): values
        for values in outcomes
        if values.ndim == 1 and values.shape == node.value.shape
    }
    covariates = covariates[:_MAX_CANDIDATE_COLUMNS]
    return [DerivedColumnDetector(values, covariates) for values in distinct_outcomes.values()]


def _admit_column(column: Column, detectors: list[DerivedColumnDetector]) -> bool:
    """Return False if `column` is a function of an outcome; else add it to `detectors` as a covariate.

    Of `before` and `change = y - before`, each is a function of y and the other. The earlier one is admitted.
    """
    values = _get_values(column)
    is_time = is_time_column(column)
    for detector in detectors:
        if detector.is_derived(values, is_numeric=column.is_numeric, is_time=is_time):
            return False
    if column.is_numeric:
        for detector in detectors:
            detector.add_covariate(values)
    return True


def _get_values(column: Column) -> np.ndarray:
    """Return the numbers in `column`, or its level codes if it is not numeric."""
    return column.to_numbers() if column.is_numeric else column.values
