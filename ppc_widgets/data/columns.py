"""`Column`, one named input of a model, and its conversion from any container."""

import datetime
import numbers
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from ppc_widgets.data.containers import Categories, get_categories, is_astropy_time, to_array, wrap_column
from ppc_widgets.data.labels import (
    Label,
    get_sort_key,
    is_date,
    is_duration,
    normalize_item,
    parse_number,
    simplify_labels,
)
from ppc_widgets.errors import ModelError
from ppc_widgets.text import format_list

_MAX_EXACT_INTEGER = 2**53


def format_position(position: int, shape: tuple[int, ...]) -> str:
    """Return the flat index `position` into an array of `shape` as text for a message, such as "row 3"."""
    index = [int(i) for i in np.unravel_index(position, shape)] if shape else []
    if not index:
        return "its value"
    return f"row {index[0]}" if len(index) == 1 else f"entry {index}"


@dataclass(frozen=True, eq=False)
class Column:
    """A scalar, vector or matrix of the user's data, as numbers or as codes of labels.

    Attributes
    ----------
    name
        The source text of the input, for messages.
    values
        Floats, with NaN for missing values. If there are `labels`, these are indices into them.
    labels
        The distinct labels in order, or None for a numeric column.
    is_categorical
        Whether the container has a categorical type, so that the user declared the labels.
    is_integer, is_boolean
        Whether the container stores integers or booleans, and whether it stores booleans.
    index
        The row labels of a pandas object, or None.
    is_ordered
        Whether the column is categorical with a meaningful order.
    time_zone
        The time zone of dates. Each label has only its UTC offset.
    """

    name: str
    values: np.ndarray
    labels: tuple[Label, ...] | None = None
    is_categorical: bool = False
    is_integer: bool = False
    is_boolean: bool = False
    index: Any = None
    is_ordered: bool = False
    time_zone: datetime.tzinfo | None = None

    @property
    def missing_mask(self) -> np.ndarray:
        """Whether each value is missing."""
        return np.isnan(self.values)

    def take(self, rows: np.ndarray | list[int] | slice | int | tuple[np.ndarray, ...]) -> Column:
        """Return the column with only `rows`, and without its pandas index."""
        return replace(self, values=np.asarray(self.values[rows]), index=None)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column has no labels, or only labels that parse as numbers."""
        return self.labels is None or all(parse_number(label) is not None for label in self.labels)

    @property
    def is_alphabetical(self) -> bool:
        """Whether the labels are text without a declared order, and so are sorted alphabetically."""
        if self.is_numeric or self.is_ordered or not self.labels:
            return False
        return isinstance(self.labels[0], str)

    @property
    def has_numeric_order(self) -> bool:
        """Whether the column is numeric, and declares no order that differs from the numeric order."""
        if not self.is_numeric:
            return False
        return not self.is_ordered or list(self.labels or ()) == sorted(self.labels or (), key=get_sort_key)

    def to_numbers(self) -> np.ndarray:
        """Return the values as floats, parsing any labels. Raises ModelError if a label is not a number."""
        if self.labels is None:
            return self.values
        label_numbers = [parse_number(label) for label in self.labels]
        codes = np.nan_to_num(self.values, nan=len(label_numbers)).astype(int)
        is_non_numeric = np.array([number is None for number in label_numbers] + [False])[codes]
        if is_non_numeric.any():
            raise self._create_non_numeric_error(int(np.argmax(is_non_numeric)))
        return np.array([*label_numbers, None], dtype=float)[codes]

    def _create_non_numeric_error(self, position: int) -> ModelError:
        """Return the error for the label at the flat index `position`, which is not a number."""
        assert self.labels is not None
        label = self.labels[int(self.values.flat[position])]
        name = self.name
        location = format_position(position, self.values.shape)
        if is_date(label) or is_duration(label):
            return ModelError(
                f"{name} holds dates or durations ({location} is {label}), which are not numbers.",
                f"Choose an origin and a unit, as in ({name} - {name}.min()) / np.timedelta64(1, 'D').",
            )
        if any(character.isdigit() for character in str(label)) or any(map(parse_number, self.labels)):
            hint = "Clean the column, or read the file with decimal=, thousands= or na_values= to suit it."
        else:
            hint = f"Compare it, as in {name} == {label!r}, or give each level its own value with a[{name}]."
        return ModelError(f"{name} must hold numbers, but {location} is {label!r}.", hint)

    def require_complete(self, role: str) -> None:
        """Raise ModelError if a value is missing. `role` names the use of the column, such as "a predictor"."""
        if self.missing_mask.any():
            location = format_position(int(np.argmax(self.missing_mask)), self.values.shape)
            missing_count = int(self.missing_mask.sum())
            if missing_count == self.values.size > 1:
                raise ModelError(
                    f"{self.name} is missing in all {missing_count:,} rows, and {role} cannot be missing.",
                    "Check how the column was read or joined.",
                )
            remainder = f" and {missing_count - 1:,} more" if missing_count > 1 else ""
            raise ModelError(
                f"{self.name} is missing in {location}{remainder}, and {role} cannot be missing.",
                "Drop those rows or fill them in. A predictor can also get a distribution and be observed.",
            )

    def factorize(self) -> tuple[np.ndarray, tuple[Label, ...]]:
        """Return each row's index into the labels that occur, and those labels in declared or else sorted order."""
        self.require_complete("a group label")
        unique_values, codes = np.unique(self.values, return_inverse=True)
        if self.labels is None:
            return codes, tuple(
                int(value) if value.is_integer() else value for value in unique_values.tolist()
            )
        labels = tuple(self.labels[int(code)] for code in unique_values)
        self.require_distinct_labels()
        return codes, labels

    def require_distinct_labels(self) -> None:
        """Raise ModelError if undeclared labels differ only in case, white space, type or a final period."""
        if self.is_categorical or self.labels is None:
            return
        spellings: dict[str, list[str]] = {}
        for label in self.labels:
            words = unicodedata.normalize("NFKC", str(label)).casefold().split()
            normalized = "".join(filter(str.isprintable, " ".join(words))).removesuffix(".")
            spellings.setdefault(normalized, []).append(repr(label))
        collisions = [" and ".join(variants) for variants in spellings.values() if len(variants) > 1]
        if collisions:
            raise ModelError(
                f"{self.name} has labels that differ only in case, spaces, type or a final period:"
                f" {format_list(collisions)}.",
                "Spell them alike, as with .str.strip().str.lower(). If they really differ, make the column "
                "a categorical.",
            )

    def to_numpy(self) -> Any:
        """Return the labels or numbers in their natural NumPy type, to pass to a Python function."""
        if self.labels is not None:
            codes = np.nan_to_num(self.values, nan=len(self.labels)).astype(int)
            labels = [*self.labels, None] if self.missing_mask.any() else self.labels
            return np.array(labels, dtype=self._get_time_dtype())[codes]
        if self.is_integer and not self.missing_mask.any():
            return self.values.astype(bool if self.is_boolean else int)[()]
        return self.values.copy()[()]

    def _get_time_dtype(self) -> str | None:
        """Return NumPy's type for the labels if they are durations, or dates without a time zone."""
        if self.labels and self.time_zone is None and all(map(is_date, self.labels)):
            return "datetime64"
        return "timedelta64" if self.labels and all(map(is_duration, self.labels)) else None


def round_counts(values: np.ndarray) -> np.ndarray:
    """Return `values`, rounding those that are integers up to floating-point error, such as 1 / 49 * 49."""
    nearest = np.round(values) + 0.0
    tolerance = np.clip(2e-7 * np.abs(nearest), 1e-9, 1e-3)  # allows for single precision
    return np.where(np.isclose(values, nearest, rtol=0, atol=tolerance), nearest, values)


def is_data(value: object) -> bool:
    """Return whether `value` is a number or an array-like, as opposed to a function, text or another object."""
    if isinstance(value, numbers.Number | np.bool_ | list | tuple | range) or is_astropy_time(value):
        return True
    return hasattr(value, "__array__") and not isinstance(value, type | str)


def read_column(name: str, value: Any) -> Column:
    """Return the series, data frame, array, list or number `value` as a read-only `Column` called `name`.

    A matrix with one column becomes a vector.
    """
    unit = getattr(value, "unit" if type(value).__module__.startswith("astropy") else "units", None)
    if unit is not None and str(unit) and not hasattr(value, "iloc"):
        raise ModelError(
            f"{name} carries the unit {unit}, and a model needs numbers without units.",
            f"Pass the numbers in a unit of your choice, as in astropy's Quantity({name}).to_value('{unit}').",
        )
    wrapped = wrap_column(value)
    if isinstance(wrapped, nw.DataFrame):
        parts = [_read_values(f"{name}[{part.name!r}]", part) for part in wrapped.iter_columns()]
        if len(parts) != 1:
            parts = [Column(name, np.array([part.to_numbers() for part in parts]).T.copy())]
        column = replace(parts[0], name=name)
    else:
        column = _read_values(name, wrapped)
    if hasattr(value, "iloc"):
        column = replace(column, index=value.index)
    if column.values.ndim == 2 and column.values.shape[1] == 1:
        column = replace(column, values=column.values[:, 0])
    column.values.flags.writeable = False
    return column


def _read_values(name: str, value: object) -> Column:
    """Return the series, array, list or number `value` as a `Column` called `name`."""
    masked = to_array(name, value)
    categories = get_categories(value)
    array = np.asarray(masked.data)
    missing_mask = np.ma.getmaskarray(masked)
    kind = array.dtype.kind
    if kind == "c":
        raise ModelError(f"{name} is complex: use its real parts.")
    has_large_integers = kind in "iu" and array.size and np.abs(array).max() > _MAX_EXACT_INTEGER
    if categories is not None or kind not in "biuf" or has_large_integers:
        return _read_objects(name, array, missing_mask, categories)
    if kind == "f" and array.itemsize < 8:
        array = array.astype(str)  # the shortest decimal, so that float32's 0.1 equals the literal 0.1
    return Column(
        name,
        np.where(missing_mask, np.nan, array.astype(float)),
        is_integer=kind != "f",
        is_boolean=kind == "b",
    )


def _read_objects(
    name: str, array: np.ndarray, missing_mask: np.ndarray, categories: Categories | None
) -> Column:
    """Return a `Column` for an `array` that is categorical or has no exact numeric dtype."""
    present = array[~missing_mask]
    codes = np.arange(len(present))
    if array.dtype.kind in "fiumM":
        present, codes = np.unique(present, return_inverse=True)
    items = [normalize_item(item) for item in present]
    try:
        unique_items = [item for item in dict.fromkeys(items) if item is not None]
    except TypeError as error:
        raise ModelError(f"{name} must hold numbers or labels, not lists or other containers.") from error
    values = np.full(array.shape, np.nan)
    if categories is None and all(map(_is_exact_number, unique_items)):
        values[~missing_mask] = np.array(items, dtype=float)[codes]
        is_integer = all(isinstance(item, int) for item in unique_items)
        is_boolean = bool(unique_items) and all(isinstance(item, bool) for item in unique_items)
        return Column(name, values, is_integer=is_integer, is_boolean=is_boolean)
    if categories is None:
        labels = sorted(unique_items, key=get_sort_key)
        is_ordered = False
    else:
        labels, is_ordered = _order_categories(categories)
    indices = {label: index for index, label in enumerate(labels)}
    values[~missing_mask] = np.array([indices.get(item) for item in items], dtype=float)[codes]
    time_zone = next((item.tzinfo for item in present if getattr(item, "tzinfo", None)), None)
    return Column(
        name,
        values,
        simplify_labels(labels),
        is_categorical=categories is not None,
        is_ordered=is_ordered,
        time_zone=time_zone,
    )


def _order_categories(categories: Categories) -> tuple[list[Label], bool]:
    """Return the labels of `categories` in order, and whether the order is meaningful.

    A default order is not meaningful, since `astype("category")` only sorts the labels.
    """
    labels = [label for label in dict.fromkeys(map(normalize_item, categories.labels)) if label is not None]
    default_order = sorted(labels, key=get_sort_key)
    is_alphabetical = all(isinstance(label, str) for label in labels) and labels == sorted(labels)
    if categories.is_ordered or (
        categories.has_chosen_order and labels != default_order and not is_alphabetical
    ):
        return labels, True
    return default_order, False


def _is_exact_number(item: object) -> bool:
    if isinstance(item, int):
        return abs(item) <= _MAX_EXACT_INTEGER  # larger integers are identifiers, which floats would merge
    return isinstance(item, numbers.Real) and not is_duration(item)
