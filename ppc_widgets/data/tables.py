"""Extraction of the columns of a table from any library, and detection of a last row of totals."""

import contextlib
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from ppc_widgets.data.columns import is_data
from ppc_widgets.data.containers import to_array, wrap_column
from ppc_widgets.data.labels import normalize_item
from ppc_widgets.errors import ModelError

_TOTAL_LABELS = ("total", "totals", "grand total", "sum", "all")
_TOTAL_DECIMALS = 4
_TOTAL_TOLERANCE = 10.0**-_TOTAL_DECIMALS  # relative; allows for totals that were rounded
_MAX_COINCIDENCE_PROBABILITY = 1e-4


class DuplicateColumn:
    """A placeholder for two or more columns with one name, which is an error only if a model reads that name."""


def get_table_columns(table: Any) -> dict[Any, Any] | None:
    """Return the columns of `table` by their headers, or None if it is not a table.

    A table is a mapping, a data frame, an Arrow or astropy table, a structured array or a list of records.
    """
    if isinstance(table, Mapping):
        return dict(table)
    if nw.dependencies.is_pandas_dataframe(table):
        return _get_pandas_columns(table)
    if (pyarrow := nw.dependencies.get_pyarrow()) and isinstance(table, pyarrow.RecordBatch):
        table = pyarrow.table(table)
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return {name: frame.get_column(name).to_native() for name in frame.columns}
    names = getattr(table, "colnames", None) or getattr(getattr(table, "dtype", None), "names", None)
    if names and isinstance(names, list | tuple):  # the module numpy has `dtype.names` too
        return {name: table[name] for name in names}
    if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        headers = dict.fromkeys(name for row in table for name in row)
        return {name: [row.get(name) for row in table] for name in headers}
    return None


def is_lazy_table(table: Any) -> bool:
    """Return whether `table` is a lazy query, which `get_table_columns` would execute."""
    try:
        return isinstance(nw.from_native(table, pass_through=True), nw.LazyFrame)
    except nw.exceptions.NarwhalsError:  # such as an eager table with duplicate headers
        return False


def _get_pandas_columns(frame: Any) -> dict[Hashable, object]:
    """Return the columns of the pandas `frame`, and the named levels of its index."""
    columns: dict[Hashable, object] = {}
    for index, name in enumerate(frame.columns):
        columns[name] = DuplicateColumn() if name in columns else frame.iloc[:, index]
    for name in filter(None, frame.index.names):
        columns.setdefault(name, frame.index.get_level_values(name).to_series(index=frame.index))
    return columns


def require_no_total_row(columns: Mapping[Any, object]) -> None:
    """Raise ModelError if the last row of `columns` holds their sums, which a model would treat as an outlier.

    With a label such as "Total", one matching sum is sufficient. Without it, two or more numeric columns must
    all match, and they must be unlikely to match by coincidence, as a few small integers can.
    """
    has_total_label = False
    numeric_columns = []
    for array in _iterate_vectors(columns):
        has_total_label |= str(normalize_item(array[-1])).strip(" :").lower() in _TOTAL_LABELS
        with contextlib.suppress(ValueError, TypeError, OverflowError):  # a column of labels has no sum
            values = array.astype(float).filled(np.nan)
            if np.count_nonzero(values[:-1]) > 2 and not np.isnan(values).all():
                numeric_columns.append(values)
    with np.errstate(all="ignore"):
        matches = [_ends_with_sum(values) for values in numeric_columns]
        if has_total_label:
            is_total = any(matches)
        elif len(matches) >= 2 and all(matches):
            probability = math.prod(map(_estimate_coincidence_probability, numeric_columns))
            is_total = probability < _MAX_COINCIDENCE_PROBABILITY
        else:
            is_total = False
    if is_total:
        raise ModelError(
            "The last row of the data is the total of the rows above it.", "Drop it, as with data[:-1]."
        )


def _iterate_vectors(columns: Mapping[Any, object]) -> Iterator[np.ma.MaskedArray]:
    """Yield each of `columns` that is a vector of numbers or labels with more than three rows."""
    for name, value in columns.items():
        if not is_data(value) or isinstance(value, range):
            continue
        try:
            wrapped = wrap_column(value)
            if isinstance(wrapped, nw.Series) and (wrapped.dtype.is_temporal() or wrapped.dtype.is_nested()):
                continue
            array = to_array(name, wrapped)
        except ValueError, TypeError, OverflowError:  # reported only if a model reads the column
            continue
        if array.ndim == 1 and len(array) > 3 and array.dtype.kind not in "bcmM":
            yield array


def _ends_with_sum(values: np.ndarray) -> bool:
    """Return whether the last of `values` is finite and not 0, and equals the sum of the others."""
    total = values[-1]
    return bool(
        0 < abs(total) < np.inf and np.isclose(np.nansum(values[:-1]), total, rtol=_TOTAL_TOLERANCE, atol=0)
    )


def _estimate_coincidence_probability(values: np.ndarray) -> float:
    """Return a rough probability that an ordinary last row equals the sum of the other `values`.

    It is the probability of one point on the grid of the values, reduced where the last value is also an outlier.
    """
    magnitudes = np.abs(np.nan_to_num(values[:-1]))
    # The grid is the greatest common divisor of the values: 1 for counts, 0.1 for values with one decimal.
    multiples = np.nan_to_num(np.round(magnitudes * 10**_TOTAL_DECIMALS))
    resolution = math.gcd(*map(int, multiples)) / 10**_TOTAL_DECIMALS
    match_probability = max(resolution / magnitudes.sum(), _TOTAL_TOLERANCE)
    outlier_probability = min(magnitudes.max() / abs(values[-1]), 1.0) ** 2
    return match_probability * outlier_probability
