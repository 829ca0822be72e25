"""Normalization, parsing and ordering of the labels of a column, independent of its container."""

import datetime
import math
import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

type Label = Any  # text, a number, a date, a duration, or another hashable object such as a pandas Interval


def normalize_item(item: Any) -> Label:
    """Return `item` as a standard Python object, or None if it is any kind of missing value.

    A datetime with a time zone gets its fixed UTC offset, so that the hour that repeats in autumn stays distinct.
    """
    if isinstance(item, bytes):
        item = item.decode(errors="backslashreplace")
    if isinstance(item, str):
        return str(item) if item.strip() else None
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(item, datetime.datetime | datetime.timedelta | np.datetime64 | np.timedelta64):
        return _normalize_time(item)
    if isinstance(item, float | np.floating | Decimal):
        number = float(str(item))  # the shortest decimal of a float32
        if isinstance(item, Decimal) and item.is_finite() and item == int(item):
            return int(item)
        return None if math.isnan(number) else number
    return item.item() if isinstance(item, np.generic) else item


def _normalize_time(item: Any) -> Label:
    """Return the datetime or duration `item` as a Python object if that loses no precision, or None for NaT."""
    if getattr(item, "tzinfo", None) is not None:
        time = item.time().replace(fold=0)
        return datetime.datetime.combine(item.date(), time, datetime.timezone(item.utcoffset()))
    if hasattr(item, "to_numpy"):  # pandas' Timestamp and Timedelta
        item = item.to_numpy()
    if not isinstance(item, np.datetime64 | np.timedelta64):
        return item
    if np.isnat(item):
        return None
    if item.dtype in ("m8[Y]", "m8[M]"):  # these have no fixed length
        return item
    microseconds = item.astype(f"{item.dtype.char}8[us]")
    return microseconds.item() if microseconds == item else item  # Python has no nanoseconds


def simplify_labels(labels: Sequence[Label]) -> tuple[Label, ...]:
    """Return `labels` with integral floats as integers, or as dates if all are naive datetimes at midnight."""
    if all(is_datetime(label) and label.timetz() == datetime.time() for label in labels):
        return tuple(label.date() for label in labels)
    return tuple(int(label) if isinstance(label, float) and label.is_integer() else label for label in labels)


def is_datetime(label: Label) -> bool:
    """Return whether `label` is a Python datetime."""
    return isinstance(label, datetime.datetime)


def is_date(label: Label) -> bool:
    """Return whether `label` is a date, with or without a time of day."""
    return isinstance(label, datetime.date | np.datetime64)


def is_duration(label: Label) -> bool:
    """Return whether `label` is a duration."""
    return isinstance(label, datetime.timedelta | np.timedelta64)


def parse_number(label: Label) -> float | None:
    """Return the number that `label` is or spells, or None."""
    if is_duration(label) or not isinstance(label, str | numbers.Real | Decimal):
        return None
    if not isinstance(label, str):
        return float(label)
    try:
        return None if "_" in label else float(label.replace("−", "-"))
    except ValueError:
        return None


def parse_date(label: Label, time_zone: datetime.tzinfo | None = None) -> Label:
    """Return the date that `label` is or spells in ISO 8601, or None.

    With `time_zone`, the result is in that zone, and a `label` without a UTC offset is a local time there.
    """
    if isinstance(label, str):
        try:
            label = datetime.datetime.fromisoformat(label)
        except ValueError:
            return None
    if not isinstance(label, datetime.date):
        return label if is_date(label) else None
    if not is_datetime(label):
        label = datetime.datetime.combine(label, datetime.time())
    if time_zone is not None:
        label = label.astimezone(time_zone) if label.tzinfo else label.replace(tzinfo=time_zone)
    return normalize_item(label)


def to_instant(label: Label) -> np.datetime64:
    """Return the date `label` as a NumPy datetime, in UTC if it has a time zone."""
    if getattr(label, "tzinfo", None) is not None:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(label)


def find_label(label: Label, labels: Sequence[Label]) -> int | None:
    """Return the index of `label` in `labels`, or None.

    Text matches a label that prints as that text. A date without a UTC offset matches by local time.
    """
    for candidates in (labels, [str(other) for other in labels]):
        if label in candidates:
            return candidates.index(label)
    for index, other in enumerate(labels):
        date = parse_date(label, getattr(other, "tzinfo", None)) if is_date(other) else None
        if date is not None and to_instant(date) == to_instant(other):
            return index
    return None


def get_sort_key(label: Label) -> tuple[int, Any, str]:
    """Return a key that sorts numbers and numeric text by value, then durations, dates, intervals and text."""
    number = parse_number(label)
    if number is not None and not math.isnan(number):
        return 0, label if isinstance(label, int) else number, str(label)
    if is_duration(label):
        return 1, np.timedelta64(label), ""
    if is_date(label):
        return 2, to_instant(label), ""
    if hasattr(label, "left"):  # pandas' Interval
        return 3, get_sort_key(label.left), str(label)
    return 4, str(label), ""
