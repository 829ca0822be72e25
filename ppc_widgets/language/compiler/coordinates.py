"""Encode columns of labels as group codes, and find a label among the coordinates of an axis."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.labels import find_label
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Coordinates
from ppc_widgets.text import format_list, format_suggestion

# The `Coordinates.node_name` of the result of a reduction with `by=`.
SUMMARY_NODE_NAME = "summary"


@dataclass(eq=False)
class GroupIndex:
    """Maps the rows of the data to the levels of a declaration such as `a[county]`.

    Attributes
    ----------
    coordinates : Coordinates
        The labels of the levels.
    codes : numpy.ndarray
        The level of each row.
    first_rows : numpy.ndarray
        The first row of each level.
    """

    coordinates: Coordinates
    codes: np.ndarray
    first_rows: np.ndarray
    _reduced_columns: list[Column] = field(default_factory=list)

    def reduce_column(self, column: Column) -> Column:
        """Return `column` with one value for each level, or unchanged if it does not have one for each row.

        Raise ModelError if it varies within a level.
        """
        if column.values.shape[:1] != self.codes.shape or self.is_reduced(column):
            return column
        reduced = column.take(self.first_rows)
        expected = reduced.values[self.codes]
        differs = (column.values != expected) & ~(np.isnan(column.values) & np.isnan(expected))
        if differs.any():
            column.require_complete("a predictor")
            row = int(np.argmax(differs.reshape(len(differs), -1).any(axis=1)))
            level = self.codes[row]
            group_columns = self.coordinates.columns
            raise ModelError(
                f"{column.name} varies within {', '.join(group_columns)} {self.coordinates.names[level]} "
                f"(rows {self.first_rows[level]} and {row}), but here it is read once for each level.",
                f"Use a summary such as mean({column.name}, by={group_columns[0]}), or move the term to "
                "the statement about the rows.",
            )
        self._reduced_columns.append(reduced)
        return reduced

    def is_reduced(self, column: Column) -> bool:
        """Return whether `column` is a result of `reduce_column`."""
        return column in self._reduced_columns


def create_group_index(columns: Sequence[Column], node_name: str) -> GroupIndex:
    """Return the index of the node `node_name`, whose levels are the combinations that occur in `columns`."""
    codes, first_rows, labels = encode_combinations(columns)
    column_names = tuple(column.name for column in columns)
    unordered_columns = tuple(column.name for column in columns if column.is_alphabetical)
    return GroupIndex(Coordinates(column_names, labels, node_name, unordered_columns), codes, first_rows)


def encode_groups(by: Column | None) -> tuple[np.ndarray, Coordinates] | None:
    """Return each row's group code and the groups' coordinates for the argument `by=`, if it is given."""
    if by is None:
        return None
    codes, labels = by.factorize()
    unordered_columns = (by.name,) if by.is_alphabetical else ()
    return codes, Coordinates((by.name,), labels, SUMMARY_NODE_NAME, unordered_columns)


def encode_combinations(columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray, tuple[Any, ...]]:
    """Return the code of each row's combination of labels, and each combination's first row and label.

    The label of a combination is a tuple if there are several `columns`.
    """
    if len({column.values.shape for column in columns}) > 1:
        shapes = format_list(f"{column.name} {column.values.shape}" for column in columns)
        raise ModelError(f"These columns have different shapes: {shapes}.")
    factors = [column.factorize() for column in columns]
    codes = np.zeros(columns[0].values.size, dtype=np.int64)
    for column_codes, labels in factors:
        combined_codes = codes * len(labels) + column_codes.ravel()
        _, first_rows, codes = np.unique(combined_codes, return_index=True, return_inverse=True)
    labels_by_column = []
    for column_codes, labels in factors:
        labels_by_column.append([labels[code] for code in column_codes.ravel()[first_rows]])
    combinations = labels_by_column[0] if len(columns) == 1 else zip(*labels_by_column, strict=True)
    return codes.reshape(columns[0].values.shape), first_rows, tuple(combinations)


def find_label_index(label: object, labels: Sequence[object], name: str) -> int:
    """Return the index of `label` in `labels`, the levels of `name`. A date or an interval matches its text."""
    index = find_label(label, labels)
    if index is None:
        raise _create_unknown_label_error(label, labels, name)
    return index


def find_coordinate_indices(labels: Sequence[Hashable], coordinates: Coordinates) -> np.ndarray:
    """Return the index of each of `labels` in `coordinates`. Raise ModelError for one that is absent."""
    index_by_label = {label: index for index, label in enumerate(coordinates.labels)}
    indices = []
    for label in labels:
        key = label if label in index_by_label else _match_label(label, coordinates)
        if key not in index_by_label:
            raise _create_unknown_label_error(label, coordinates.labels, coordinates.node_name)
        indices.append(index_by_label[key])
    return np.array(indices)


def _match_label(label: Any, coordinates: Coordinates) -> Hashable:
    """Return `label` with each date, interval or other part without a literal in the form that `coordinates` has."""
    is_crossed = len(coordinates.columns) > 1
    labels_by_column = zip(*coordinates.labels, strict=True) if is_crossed else [coordinates.labels]
    parts = []
    for part, column_labels in zip(label if is_crossed else [label], labels_by_column, strict=True):
        candidates = [
            other for other in dict.fromkeys(column_labels) if not isinstance(other, str | int | float)
        ]
        index = find_label(part, candidates)
        parts.append(part if index is None else candidates[index])
    return tuple(parts) if is_crossed else parts[0]


def _create_unknown_label_error(label: object, labels: Sequence[object], name: str) -> ModelError:
    suggestion = format_suggestion(repr(label), map(repr, labels)) if isinstance(label, str) else ""
    return ModelError(
        f"{name} has no level {label!r}.", suggestion or f"Its levels are {format_list(map(repr, labels))}."
    )
