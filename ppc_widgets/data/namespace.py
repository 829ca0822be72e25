"""Resolution of the names in a model: first the columns of its data, then the notebook's variables."""

import copy
import hashlib
import unicodedata
import uuid
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ppc_widgets.data import tables
from ppc_widgets.data.columns import Column, is_data, read_column
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.picklable import HasStorageState
from ppc_widgets.runtime.serialization import try_serialize


def copy_data(value: Any) -> Any:
    """Return a deep copy of `value` if it is data, so that later in-place changes do not affect a model."""
    if isinstance(value, dict):
        return {key: copy_data(item) for key, item in value.items()}
    return copy.deepcopy(value) if is_data(value) else value


def _normalize_name(name: str) -> str:
    """Return `name` with single spaces, in the Unicode form that Python uses for identifiers."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _key_columns(columns: Mapping[Any, Any]) -> dict[str, Any]:
    """Return `columns` keyed by header, or by the normalized header if that is an identifier and is not in use."""
    keyed: dict[str, Any] = {}
    for name, value in columns.items():
        header = str(name)
        identifier = _normalize_name(header)
        is_available = identifier not in columns and identifier not in keyed
        keyed[identifier if header.strip().isidentifier() and is_available else header] = value
    return keyed


class DataNamespace(HasStorageState):
    """The data and variables that a model can read, with a record of what it has read.

    Reading a name mutates the namespace. Use `create_child` to read names without changing the parent.

    Attributes
    ----------
    data
        Copies of the columns of the table.
    variables
        The notebook's variables. A value is copied when it is first read.
    used_values
        The value of each name that was read.
    variable_names_read
        The keys of `used_values` that came from `variables`.
    aliases
        The keys of `used_values` that match a header only after normalization.
    columns
        The inputs that were converted to a `Column`, by their source text.
    call_results
        The results of Python calls on data, by their source text, so that each call runs once.
    summaries
        Scalar summaries of the data, such as mean(x), by the syntax node that computed them.
    frozen_summaries
        The summaries to reuse without recomputation, so that new rows do not change them.
    """

    def __init__(self, data: object = None, variables: Mapping[str, Any] | None = None) -> None:
        columns = {} if data is None else tables.get_table_columns(data)
        if columns is None:
            raise ModelError(
                f"The data must be a table or a dict of columns, not a {type(data).__name__}.",
                'Name a single column like this: {"y": values}.',
            )
        tables.require_no_total_row(columns)
        self.data = {key: copy_data(value) for key, value in _key_columns(columns).items()}
        self.aliases: set[str] = set()
        self.variables: Mapping[str, Any] = {} if variables is None else variables
        self.used_values: dict[str, Any] = {}
        self.variable_names_read: set[str] = set()
        self.call_results: dict[str, Any] = {}
        self.columns: dict[str, Column] = {}
        self.summaries: dict[Any, Any] = {}
        self.frozen_summaries: Mapping[Any, Any] = {}

    def create_child(self, data: object = None, variables: Mapping[str, Any] | None = None) -> DataNamespace:
        """Return a namespace that inherits the values read so far, and resolves other names again.

        `data` adds or replaces columns, and `variables` replaces the variables.
        """
        child = DataNamespace(data, self.variables if variables is None else variables)
        if data is None:
            child.columns = dict(self.columns)
            child.call_results = dict(self.call_results)
            child.used_values = dict(self.used_values)
            child.summaries = dict(self.summaries)
        child.variable_names_read = self.variable_names_read - child.data.keys()
        child.aliases = set(self.aliases)
        replaced_aliases = {name for name in self.aliases if child.find_key(name) is not None}
        inherited = {
            name: value
            for name, value in {**self.used_values, **self.data}.items()
            if name not in replaced_aliases
        }
        child.data = {**inherited, **child.data}
        return child

    def create_for_extension(
        self, data: object, variables: Mapping[str, Any] | None, mentioned_names: Collection[str]
    ) -> DataNamespace:
        """Return the namespace of an extended model, whose new statements contain `mentioned_names`.

        If `data` is a dict, it adds or replaces columns. If it is a table with a column that was read, it replaces the
        old table. A scalar or function in `variables` that is mentioned again gets its current value, whereas an array
        keeps the copied value.
        """
        child = self.create_child(data, variables)
        new_data = {} if data is None else DataNamespace(data).data
        is_column = {
            name: hasattr(value, "__len__") for name, value in {**self.data, **self.used_values}.items()
        }
        stale_names = {
            name
            for name in self.variable_names_read.intersection(mentioned_names, variables or ())
            if not is_column[name]
        }
        if not isinstance(data, Mapping) and not new_data.keys().isdisjoint(self.used_values):
            stale_names |= {name for name in self.data if is_column[name]} - self.variable_names_read
        stale_names -= new_data.keys()
        if stale_names:
            child.data = {name: value for name, value in child.data.items() if name not in stale_names}
            child.columns = {}
            child.call_results = {}
            child.used_values = {}
            child.summaries = {}
        return child

    def replace_columns(self, columns: Mapping[str, Column], freeze_summaries: bool = False) -> DataNamespace:
        """Return a child namespace in which `columns` replace the inputs of the same names.

        With `freeze_summaries`, summaries of the old columns keep their values, and per-row results are recomputed.
        """
        child = self.create_child()
        if freeze_summaries:
            row_shapes = {self.columns[name].values.shape[:1] for name in columns}
            child.frozen_summaries = self.summaries
            child.call_results = {
                key: value
                for key, value in self.call_results.items()
                if getattr(value, "shape", ())[:1] not in row_shapes
            }
            child.columns = {
                key: value for key, value in self.columns.items() if value.values.shape[:1] not in row_shapes
            }
        child.columns.update(columns)
        return child

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the values that were read, without the rest of the notebook."""
        return {**self.__dict__, "data": dict(self.used_values), "variables": {}}

    def get_storage_state(self) -> dict[str, Any]:
        """Return the pickled state with every data column, since a stored result can be checked against any."""
        state = self.__getstate__()
        columns = {name: value for name, value in self.data.items() if is_data(value)}
        return {**state, "data": columns | state["data"]}

    def __contains__(self, name: str) -> bool:
        return name in self.variables or self.find_key(name) is not None

    def find_key(self, name: str) -> str | None:
        """Return the key in `data` that is `name`, or the only key that equals it after normalization, or None."""
        if name in self.data:
            return name
        normalized = _normalize_name(name)
        keys = [key for key in self.data if key not in self.aliases and _normalize_name(key) == normalized]
        return keys[0] if len(keys) == 1 else None

    def list_names(self) -> list[str]:
        """Return the names of the columns and the public variables, for suggestions."""
        return [*self.data, *(name for name in self.variables if not name.startswith("_"))]

    def get_value(self, name: str) -> Any:
        """Return the value of `name` and record it in `used_values`. Raises KeyError if it is not defined."""
        if name not in self.used_values:
            key = self.find_key(name)
            if key is None or (key != name and name in self.variables):
                self.used_values[name] = copy_data(self.variables[name])
                self.variable_names_read.add(name)
            else:
                self.used_values[name] = self.used_values[key] = self.data[key]
                if name != key:
                    self.aliases.add(name)
        if isinstance(self.used_values[name], tables.DuplicateColumn):
            raise ModelError(
                f"The data have more than one column named {name}.", "Rename or drop one of them."
            )
        return self.used_values[name]

    def read_column(self, name: str, value: object) -> Column:
        """Return `value` as a `Column` cached under `name`. Raises ModelError if its row labels differ from others."""
        if name in self.columns:
            return self.columns[name]
        column = read_column(name, value)
        for other in self.columns.values():
            _require_aligned(column, other)
        self.columns[name] = column
        return column

    def compute_digest(self, include_code: bool) -> bytes:
        """Return a hash of the columns that were read, and with `include_code` also of the other values read."""
        digest = hashlib.blake2b(digest_size=16)
        for name, column in sorted(self.columns.items()):
            digest.update(repr((name, column.values.shape, column.labels)).encode())
            if column.is_categorical:
                digest.update(b"ordered" if column.is_ordered else b"unordered")
            digest.update(np.ascontiguousarray(column.values).data)
        if include_code:
            for name in sorted(self.used_values.keys() - self.columns.keys()):
                digest.update(compute_object_digest(self.used_values[name]))
        return digest.digest()


def compute_object_digest(value: object) -> bytes:
    """Return a hash of the pickle of `value`. It is random if `value` cannot be pickled, so it never matches."""
    return hashlib.blake2b(try_serialize(value) or uuid.uuid4().bytes, digest_size=16).digest()


def _require_aligned(column: Column, other: Column) -> None:
    """Raise ModelError if `column` and `other` have pandas indices of equal length that are not equal."""
    if column.index is None or other.index is None or len(column.index) != len(other.index):
        return
    if not column.index.equals(other.index):
        has_same_labels = set(column.index) == set(other.index)
        difference = "the same row labels in different orders" if has_same_labels else "different row labels"
        raise ModelError(
            f"{other.name} and {column.name} have {difference}, so it is unclear which rows belong together.",
            "Put them in one data frame to match them by label, or use .to_numpy() to match them by position.",
        )
