"""Conversion of a column from any library to a NumPy array, and of its categorical type to `Categories`."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
lazy from numpy.typing import DTypeLike

from ppc_widgets.data.labels import Label
from ppc_widgets.errors import ModelError


@dataclass(frozen=True)
class Categories:
    """What the type of a categorical column declares.

    Attributes
    ----------
    labels
        The categories, including any that no row has.
    is_ordered
        Whether the type is marked as ordered.
    has_chosen_order
        False where the library arranges `labels` itself, such as by first appearance.
    """

    labels: np.ndarray
    is_ordered: bool
    has_chosen_order: bool


@dataclass(frozen=True, eq=False)
class OrderedCategorical:
    """An ordered categorical that needs no data frame library.

    Attributes
    ----------
    codes
        Each value's index in `labels`, or NaN where it is missing.
    labels
        The categories, in order.
    """

    codes: np.ndarray
    labels: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        indices = np.nan_to_num(self.codes, nan=len(self.labels)).astype(int)
        return np.asarray(np.fromiter([*self.labels, None], dtype=object)[indices], dtype=dtype)


def wrap_column(value: Any) -> Any:
    """Return `value` as a narwhals series or data frame if it is from a data frame library, else unchanged."""
    pandas = nw.dependencies.get_pandas()
    pyarrow = nw.dependencies.get_pyarrow()
    if pandas and isinstance(value, pandas.Index):
        value = pandas.Series(value.to_flat_index())
    elif pandas and isinstance(value, pandas.api.extensions.ExtensionArray):
        value = pandas.Series(value)
    elif pyarrow and isinstance(value, pyarrow.Array):
        value = pyarrow.chunked_array([value])
    return nw.from_native(value, allow_series=True, eager_only=True, pass_through=True)


def is_astropy_time(value: object) -> bool:
    """Return whether `value` is astropy's Time or TimeDelta, which NumPy does not convert."""
    return type(value).__module__.startswith("astropy.time") and hasattr(value, "to_datetime")


def get_categories(value: Any) -> Categories | None:
    """Return the categories of a result of `wrap_column`, or None if it is not categorical."""
    if isinstance(value, OrderedCategorical):
        return Categories(np.fromiter(value.labels, dtype=object), is_ordered=True, has_chosen_order=True)
    if not isinstance(value, nw.Series) or value.dtype not in (nw.Categorical, nw.Enum):
        return None
    native = value.to_native()
    if nw.dependencies.is_polars_series(native):
        if isinstance(value.dtype, nw.Enum):
            return Categories(
                np.array(value.dtype.categories, dtype=object), is_ordered=True, has_chosen_order=True
            )
        return Categories(value.drop_nulls().unique().to_numpy(), is_ordered=False, has_chosen_order=False)
    if hasattr(getattr(native, "dtype", None), "categories"):
        return Categories(
            to_array("categories", native.dtype.categories).data, native.dtype.ordered, has_chosen_order=True
        )
    encoded = nw.dependencies.get_pyarrow().chunked_array(value.to_arrow()).combine_chunks()
    labels = to_array("categories", encoded.dictionary.drop_null()).data
    return Categories(labels, encoded.type.ordered, encoded.type.ordered)


def to_array(name: str, value: Any) -> np.ma.MaskedArray:
    """Return the series, array, list or number `value` as an array in which nulls are masked."""
    value = wrap_column(value)
    if isinstance(value, nw.Series):
        return _convert_series(name, value)
    if is_astropy_time(value):
        value = value.to_datetime()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ModelError(f"{name} has rows of different lengths.", "Pad the short rows with NaN.") from error
    if array.dtype.names:
        raise ModelError(f"{name} is a table: name one of its columns.")
    if array.dtype.kind in "SU" and isinstance(value, list | tuple):
        array = np.array(value, dtype=object)  # NumPy would turn a NaN among strings into "nan"
    if array.dtype == object and array.ndim == 1 and len(array) and all(map(_is_row, array)):
        return to_array(name, array.tolist())
    return np.ma.MaskedArray(array, np.ma.getmask(value))


def _is_row(item: object) -> bool:
    return isinstance(item, list) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _convert_series(name: str, series: nw.Series[Any]) -> np.ma.MaskedArray:
    """Return `series` as an array in which nulls are masked. `name` is for error messages."""
    is_null = series.is_null().to_numpy()
    if series.dtype == nw.String:  # Arrow cannot filter a string_view
        return np.ma.MaskedArray(series.to_numpy(), is_null)
    # Nulls are dropped first, since NumPy would convert integers with nulls to floats.
    present = series.drop_nulls() if is_null.any() else series
    has_time_zone = any(getattr(item, "tzinfo", None) for item in present.head(1).to_list())
    if series.dtype in (nw.Int128, nw.UInt128) or has_time_zone:
        array = to_array(name, present.to_list())  # NumPy has no such types
    else:
        array = to_array(name, present.to_numpy())
    if not is_null.any():
        return array
    result = np.ma.MaskedArray(np.zeros((len(series), *array.shape[1:]), array.dtype), mask=True)
    result[~is_null] = array
    return result
