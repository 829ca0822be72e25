"""Traversal of what `grade` accepts: directories, files, text, tables, mappings, and collections of these."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.errors import ModelError
from ppc_widgets.teaching.responses import (
    Problem,
    Response,
    is_record,
    parse_record,
    parse_text,
    sanitize_name,
)
from ppc_widgets.teaching.roster import normalize_name

type ParseResults = Iterator[Response | Problem]

_MAX_FILE_BYTES = 50_000_000
# "eyJ" is the base 64 encoding of the start of a JSON object, so it marks a code.
_PATH_LIKE_TEXT = re.compile(r"(?!.*(PPC1|eyJ))[^{\n]{1,1000}")
_FILE_NAME = re.compile(r"[^{\n]{1,200}(\.json|\.txt|\.csv|/)")


def read_responses(responses: object) -> ParseResults:
    """Yield each response in `responses`, and a problem for each item that holds none."""
    if isinstance(responses, str):
        if os.path.exists(responses):
            return _read_path(Path(responses))
        if _PATH_LIKE_TEXT.fullmatch(responses):
            raise ModelError(f"There is no file or directory {responses!r}.")
        return _read_item(responses, "the text")
    if isinstance(responses, Mapping) and not is_record(responses):
        return _read_mapping(responses, "")
    if isinstance(responses, os.PathLike | Iterable) or _get_rows(responses) is not None:
        return _read_item(responses, "")
    raise ModelError(
        f"responses must be files, a directory, codes or a table of codes; got a {type(responses).__name__}."
    )


def _read_item(item: Any, source: str) -> ParseResults:
    """Read `item`, of any accepted type. `source` names its origin, and is empty for the argument of `grade`."""
    item = _unwrap_value(item)
    if isinstance(item, str):
        yield from _read_string(item, source or "the text")
    elif isinstance(item, os.PathLike):
        yield from _read_path(Path(item))
    elif is_record(item):
        yield parse_record(item, source or "the response")
    elif isinstance(item, Mapping):
        yield from _read_row(item.values(), source) if _is_row(item) else _read_mapping(item, source)
    elif _is_indexed_by_name(item):
        yield from _read_by_name(item.items())
    elif (rows := _get_rows(item)) is not None:
        yield from _read_rows(rows, source)
    elif isinstance(item, Iterable):
        for number, element in enumerate(item, 1):
            yield from _read_item(element, f"{source}, item {number}" if source else f"response {number}")
    else:
        yield Problem(source, "", "It is empty, or neither a file nor a code.")


def _unwrap_value(value: Any) -> Any:
    """Convert an Arrow scalar, an open file or bytes to a plain value."""
    if hasattr(value, "as_py"):
        value = value.as_py()
    if isinstance(value, io.IOBase):
        value = value.read()
    if isinstance(value, bytes):
        return value.decode(json.detect_encoding(value), errors="replace")
    return value


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | io.IOBase)


def _is_indexed_by_name(item: Any) -> bool:
    """Return whether `item` is a pandas Series whose index holds students' names."""
    if not hasattr(item, "iloc") or item.ndim != 1:
        return False
    return bool(item.index.name) or all(isinstance(label, str) for label in item.index)


def _is_row(mapping: Mapping[Any, Any]) -> bool:
    """Return whether `mapping` is one row of a table: none of its values is a collection or a path."""
    # csv.DictReader lists a row's surplus cells under the key None.
    cells = (cell for column, cell in mapping.items() if column is not None)
    return not any(_is_collection(cell) or isinstance(cell, os.PathLike) for cell in cells)


def _get_rows(item: Any) -> Iterable[Iterable[Any]] | None:
    """Return the rows of `item`, or None if it is not a table."""
    if hasattr(item, "itertuples"):  # pandas, whose column names may repeat
        return list(item.itertuples(name=None))
    columns = None if isinstance(item, list) else get_table_columns(item)
    return None if columns is None else zip(*columns.values(), strict=True)


def _read_mapping(mapping: Mapping[Any, Any], source: str) -> ParseResults:
    """Read `mapping` as the columns of a table, or else as responses by student name."""
    if not all(_is_collection(value) and _get_rows(value) is None for value in mapping.values()):
        return _read_by_name(mapping.items())
    columns = {label: list(values) for label, values in mapping.items()}
    if _is_table(columns):
        return _read_rows(zip(*columns.values(), strict=True), source)
    return _read_by_name(columns.items())


def _is_table(columns: Mapping[Any, list[Any]]) -> bool:
    """Return whether the keys of `columns` label a table's columns, and are not students' names."""
    if len({len(cells) for cells in columns.values()}) != 1:
        return False
    authors = {label: names for label, cells in columns.items() if (names := _find_authors(cells))}
    if authors and all(len(names) > 1 for names in authors.values()):
        return True
    if any(_is_file_or_collection(cell) for cells in columns.values() for cell in cells):
        return False
    return len(authors) == 1 and not any(
        normalize_name(str(label)) in names for label, names in authors.items()
    )


def _is_file_or_collection(cell: object) -> bool:
    if isinstance(cell, str):
        return os.path.isfile(cell)
    return isinstance(cell, os.PathLike) or _is_collection(cell)


def _find_authors(cells: Iterable[Any]) -> set[str]:
    """Return the normalized names in the responses in `cells`, or their sheet ids if none has a name."""
    results = [result for cell in cells for result in _read_row([cell], "")]
    names = {normalize_name(result.student) for result in results if result.student}
    return names or {result.sheet_id for result in results if isinstance(result, Response)}


def _read_by_name(entries: Iterable[tuple[Any, Any]]) -> ParseResults:
    """Read each (name, item) pair in `entries`, and attribute the item's responses and problems to that name."""
    for label, item in entries:
        name = sanitize_name(str(label))
        results = list(_read_item(item, name or "no name")) or [Problem(name, name, "It is empty.")]
        for result in results:
            if isinstance(result, Response):
                yield replace(result, assigned_name=name)
            else:
                yield replace(result, student=name)


def _read_rows(rows: Iterable[Iterable[Any]], source: str, first_number: int = 0) -> ParseResults:
    for number, row in enumerate(rows, first_number):
        yield from _read_row(row, f"{source}, row {number}" if source else f"row {number}")


def _read_row(row: Iterable[Any], source: str) -> ParseResults:
    """Read the responses in `row`. A student may have typed any cell, so none is opened as a path."""
    cells = []
    for cell in map(_unwrap_value, row):
        cells += cell if isinstance(cell, list) else [cell]
    records = [parse_record(cell, source) for cell in cells if is_record(cell)]
    yield from records or parse_text(" ".join(cell for cell in cells if isinstance(cell, str)), source)


def _read_string(text: str, source: str) -> ParseResults:
    """Read `text` as a path if it is or resembles one, and otherwise as text that contains responses."""
    if os.path.isdir(text) and Path.cwd().is_relative_to(Path(text).resolve()):
        # Such as "." or "/", typed into a form in place of a code.
        yield Problem(source, "", "It holds no response. To read this directory, give it as a Path.")
    elif os.path.exists(text) or (_FILE_NAME.fullmatch(text) and "eyJ" not in text):
        yield from _read_path(Path(text))
    else:
        yield from parse_text(text, source)


def _read_path(path: Path) -> ParseResults:
    """Read the file `path`, or every file below the directory `path` that is not hidden."""
    if not path.is_dir():
        yield from _read_file(path, path.name)
        return
    for file in sorted(path.rglob("*")):
        relative_path = file.relative_to(path)
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in relative_path.parts)
        if file.is_file() and not is_hidden:
            yield from _read_file(file, str(relative_path))


def _read_file(path: Path, source: str) -> ParseResults:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise OSError(0, f"it has over {_MAX_FILE_BYTES:,} bytes")
        text = _unwrap_value(path.read_bytes())
    except (OSError, ValueError) as error:  # ValueError: the path has a null character
        yield Problem(source, "", f"The file cannot be read: {getattr(error, 'strerror', error)}.")
        return
    if path.suffix.lower() == ".csv":
        yield from _read_csv(text, source)
    else:
        yield from parse_text(text, source)


def _read_csv(text: str, source: str) -> ParseResults:
    """Read each row of the CSV `text`. A first row without a response is a header, and is not reported."""
    try:
        header, *rows = list(csv.reader(io.StringIO(text, newline=None))) or [[]]
    except csv.Error:  # one cell exceeds the field size limit; the others' responses can still be found
        yield Problem(source, "", "A cell is too long to be a response.")
        yield from parse_text(text.replace('""', '"'), source)
        return
    for result in _read_row(header, source):
        if isinstance(result, Response) or result.student or not rows:
            yield result
    yield from _read_rows(filter(any, rows), source, 2)
