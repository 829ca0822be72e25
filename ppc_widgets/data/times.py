"""Conversion of a column of times to numbers."""

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.labels import is_date, is_datetime, is_duration, to_instant


def has_date_labels(column: Column) -> bool:
    """Return whether `column` has labels, and all of them are dates."""
    return bool(column.labels) and all(map(is_date, column.labels or ()))


def to_numeric_times(column: Column) -> np.ndarray:
    """Return the times in `column` as numbers.

    Dates and durations are in days, pandas periods are their ordinals, and other labels are their codes.
    """
    labels = column.labels or ()
    if labels and all(hasattr(label, "ordinal") for label in labels):  # pandas' periods
        return np.array([label.ordinal for label in labels])[column.values.astype(int)]
    if labels and all(map(is_duration, labels)):
        return column.to_numpy() / np.timedelta64(1, "D")
    if not has_date_labels(column):
        return column.to_numbers() if column.has_numeric_order else column.values
    if all(map(is_datetime, labels)) and len({label.time() for label in labels}) == 1:
        local_dates = tuple(label.date() for label in labels)  # a day of 23 or 25 hours is one day
        labels = local_dates if len(set(local_dates)) == len(labels) else labels
    instants = np.array([to_instant(label) for label in labels])
    return ((instants - instants[0]) / np.timedelta64(1, "D"))[column.values.astype(int)]
