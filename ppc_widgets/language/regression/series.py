"""Heuristics that find the subject column and the time column along which an outcome's rows form time series."""

import datetime
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.graph.dependence import find_stepped_operations
from ppc_widgets.graph.spacing import measure_spacing
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.regression.predictors import find_declaring_columns

_TIME_WORDS = re.compile(
    r"(time|timestamp|date|datetime|second|minute|hour|day|week|month|quarter|year|yr|visit|wave|period|occasion"
    r"|trial|age)s?"
)
_SUBJECT_WORDS = re.compile(r"(subject|subj|id|patient|participant|person|individual|unit)s?")


@dataclass(frozen=True)
class SeriesIndex:
    """The expressions for `by=` and `order=` of `lag`. An empty one means a single series, or row order."""

    by: str = ""
    order: str = ""
    is_irregular: bool = False  # the times have no regular step, so a step is one row
    has_gaps: bool = False  # the regular times skip a step, which a lag with start= cannot cross

    def format_keywords(self) -> str:
        """Return the keyword arguments of `lag`, each with a leading comma."""
        keywords = {"by": self.by, "order": self.order, "irregular": self.is_irregular}
        return "".join(f", {name}={value}" for name, value in keywords.items() if value)


def is_time_column(column: Column) -> bool:
    """Return whether `column` holds dates or durations, or is named for a unit of time."""
    time_types = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
    if column.labels and isinstance(column.labels[0], time_types):
        return True
    return column.name == "t" or _has_word(column.name, _TIME_WORDS)


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    """Return whether `pattern` matches a word of the snake_case or CamelCase identifier `name`."""
    return any(pattern.fullmatch(word.lower()) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name))


def find_series_index(scope: CheckScope, columns: Mapping[str, Column]) -> SeriesIndex:
    """Find the series in a model's rows.

    Parameters
    ----------
    scope : CheckScope
        The model. The `by=` and `order=` of its own lags take precedence.
    columns : mapping of str to Column
        The columns with one value for each row, by their expressions.

    Returns
    -------
    SeriesIndex
        A time column that is unique within each subject, or else the model's finest grouping in row order.
    """
    by, order = _find_lag_columns(scope, columns) or _infer_series_columns(scope, columns)
    if not order:
        return SeriesIndex(by)
    times = columns[order]
    subject_codes = columns[by].factorize()[0] if by else np.zeros(len(times.values), int)
    spacing = measure_spacing(times, subject_codes)
    if spacing.irregular_rows.size:
        return SeriesIndex(by, order, is_irregular=True)
    return SeriesIndex(by, order, has_gaps=bool(spacing.gap_rows.size))


def _find_lag_columns(scope: CheckScope, columns: Mapping[str, Column]) -> tuple[str, str] | None:
    """Return the `by=` and `order=` of the first series operation in `scope` that uses only `columns`."""
    expressions: dict[str | None, str] = {column.name: text for text, column in columns.items()}
    expressions[None] = ""  # a single series has no group column
    for _, operation in find_stepped_operations(scope.graph):
        by = operation.timeline.group_column
        spacing = operation.timeline.spacing
        if spacing is not None and by in expressions and spacing.times.name in expressions:
            return expressions[by], expressions[spacing.times.name]
    return None


def _infer_series_columns(scope: CheckScope, columns: Mapping[str, Column]) -> tuple[str, str]:
    """Return the subject and time expressions among `columns`. Either is empty if there is none.

    A column that is named or typed as a time takes precedence over one that only advances by a constant step.
    """
    complete = {text: column for text, column in columns.items() if np.isfinite(column.values).all()}
    modeled, unmodeled = _find_subjects(scope, complete)
    times = [
        text for text, column in complete.items() if is_time_column(column) and not column.is_alphabetical
    ]
    for by, order in itertools.product([*modeled, "", *unmodeled], times):
        subjects = complete[by].values if by else None
        has_ties = not _compute_steps(complete[order].values, subjects).all()
        if has_ties:
            continue
        if by and _is_seasonal(complete[by], complete[order]):
            return "", order
        return by, order
    for by, (order, column) in itertools.product(modeled or [""], complete.items()):
        if (by or column.name in scope.namespace.columns) and _is_counter(column, complete.get(by)):
            return by, order
    return next(iter(modeled), ""), ""


def _find_subjects(scope: CheckScope, columns: Mapping[str, Column]) -> tuple[list[str], list[str]]:
    """Return the `columns` that group the nodes or lags of `scope`, finest first, and other groupings, coarsest first.

    In both lists, a column that is named like a subject identifier comes first.
    """
    declared = find_declaring_columns(scope.graph)
    lag_groups = {operation.timeline.group_column for _, operation in find_stepped_operations(scope.graph)}
    level_counts = {
        text: len(np.unique(column.values))
        for text, column in columns.items()
        if not is_time_column(column) and not (column.values % 1).any()
    }
    groupings = [text for text, count in level_counts.items() if 2 <= count <= len(columns[text].values) / 2]
    is_unnamed = {text: not _has_word(columns[text].name, _SUBJECT_WORDS) for text in groupings}
    modeled = [text for text in groupings if columns[text].name in declared | lag_groups]
    unmodeled = [text for text in groupings if text not in modeled]
    return (
        sorted(modeled, key=lambda text: (is_unnamed[text], -level_counts[text])),
        sorted(unmodeled, key=lambda text: (is_unnamed[text], level_counts[text])),
    )


def _compute_steps(times: np.ndarray, subjects: np.ndarray | None) -> np.ndarray:
    """Return the differences between consecutive `times` within `subjects`, which is None for a single series."""
    if subjects is None:
        return np.diff(np.sort(times))
    rows = np.lexsort((times, subjects))
    return np.diff(times[rows])[np.diff(subjects[rows]) == 0]


def _is_counter(column: Column, subjects: Column | None) -> bool:
    """Return whether `column` advances by a constant step within `subjects`, apart from a few gaps."""
    if not column.is_numeric:
        return False
    steps = _compute_steps(column.to_numbers(), None if subjects is None else subjects.values)
    return bool(steps.size and steps.all() and np.isclose(steps, steps.min(), atol=0).mean() >= 0.75)


def _is_seasonal(groups: Column, times: Column) -> bool:
    """Return whether `groups` alternate along one series of unique, regular `times`, as weekdays do."""
    if _has_word(groups.name, _SUBJECT_WORDS) or not _compute_steps(times.values, None).all():
        return False
    codes = groups.values[np.argsort(times.values)]
    period = len(np.unique(codes))
    is_periodic = np.mean(codes[period:] == codes[:-period]) > 0.9
    is_alternating = np.mean(np.diff(codes) != 0) > 0.9
    return bool(is_periodic and is_alternating)
