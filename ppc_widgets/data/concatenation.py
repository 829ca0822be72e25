"""Appending of new rows to a column, with their labels merged into the existing ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppc_widgets.data import times
from ppc_widgets.data.columns import Column
from ppc_widgets.data.labels import (
    Label,
    get_sort_key,
    normalize_item,
    parse_date,
    parse_number,
    simplify_labels,
    to_instant,
)
from ppc_widgets.errors import ModelError


def append_rows(old: Column, new: Column | None, count: int) -> Column:
    """Return `old` with `count` more rows from `new`, which can be one value for all, or None for missing values."""
    shape = (count, *old.values.shape[1:])
    if new is None:
        values = np.full(shape, np.nan)
    elif old.labels is not None:
        old, values = _merge_labels(old, new)
    elif new.is_numeric:
        values = new.to_numbers()
    else:
        raise ModelError(
            f"{old.name} holds numbers, but some new rows have text.", "Give a new group a new number."
        )
    if values.shape not in (shape, shape[1:]):
        raise ModelError(f"{old.name} has shape {values.shape} in the new rows, where {shape} is needed.")
    is_integer = old.is_integer and bool(np.all(np.isnan(values) | (values % 1 == 0)))
    joined = np.concatenate([old.values, np.broadcast_to(values, shape)])
    return replace(
        old, values=joined, is_integer=is_integer, is_boolean=old.is_boolean and is_integer, index=None
    )


def _merge_labels(old: Column, new: Column) -> tuple[Column, np.ndarray]:
    """Return `old` recoded with the labels of both columns, and the codes of the rows of `new`.

    The labels have the order that they would have in one column.
    """
    assert old.labels is not None
    is_present = ~new.missing_mask
    unique_values, codes = np.unique(new.values[is_present], return_inverse=True)
    if new.labels:
        new_labels = [new.labels[int(code)] for code in unique_values]
    else:
        new_labels = replace(new, values=unique_values).to_numpy().tolist()
    new_labels = _match_labels(new_labels, old)
    merged_labels = list(dict.fromkeys([*old.labels, *new_labels]))
    is_ordered = old.is_ordered
    if not old.is_categorical:
        merged_labels.sort(key=get_sort_key)
    elif len(merged_labels) > len(old.labels) and is_ordered:
        # A new label has a rank only if `new` declares an order that extends the old one.
        declared_labels = list(new.labels or ())
        is_ordered = new.is_ordered and [label for label in declared_labels if label in old.labels] == list(
            old.labels
        )
        if is_ordered:
            merged_labels = declared_labels
    merged_codes = {label: float(index) for index, label in enumerate(merged_labels)}
    new_values = np.full(new.values.shape, np.nan)
    new_values[is_present] = np.array([merged_codes[label] for label in new_labels])[codes]
    recoding = np.array([*(merged_codes[label] for label in old.labels), np.nan])
    old_values = recoding[np.nan_to_num(old.values, nan=len(old.labels)).astype(int)]
    return replace(old, values=old_values, labels=tuple(merged_labels), is_ordered=is_ordered), new_values


def _match_labels(labels: Sequence[Label], column: Column) -> list[Label]:
    """Return `labels` in the form of those of `column`, which can write a date in another way or time zone."""
    if not times.has_date_labels(column):
        by_text = {str(label): label for label in column.labels or () if parse_number(label) is None}
        return [by_text.get(label, label) for label in labels]
    by_instant = {to_instant(label): label for label in column.labels or ()}
    matched = []
    for label in labels:
        date = parse_date(label, column.time_zone)
        if date is None:
            raise ModelError(
                f"{column.name} holds dates, and {label!r} is none.", "Write it as in '2020-01-31'."
            )
        instant = to_instant(date)
        if column.time_zone is None:
            (date,) = simplify_labels([normalize_item(instant)])
        matched.append(by_instant.get(instant, date))
    return matched
