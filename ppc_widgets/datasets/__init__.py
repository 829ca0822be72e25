"""Small published data sets for demonstrations."""

import json
from importlib import resources
from typing import TypedDict

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.text import format_list, format_suggestion


class _Dataset(TypedDict):
    """The contents of a JSON file in this package."""

    about: str
    source: str
    columns: dict[str, list[float | str]]


def names() -> list[str]:
    """Return the names of the bundled data sets.

    Returns
    -------
    list of str
        The names, sorted.

    Examples
    --------
    >>> "newcomb" in ppc.datasets.names()
    True
    """
    files = (file.name for file in resources.files(__name__).iterdir())
    return sorted(name.removesuffix(".json") for name in files if name.endswith(".json"))


def load(name: str) -> dict[str, np.ndarray]:
    """Return a bundled data set.

    Parameters
    ----------
    name : str
        One of `ppc.datasets.names()`.

    Returns
    -------
    dict of str to ndarray
        The columns, which `ppc.Model` accepts as its data.

    Examples
    --------
    >>> ppc.datasets.load("newcomb")["y"].shape
    (66,)
    """
    return {column: np.array(values) for column, values in _read_dataset(name)["columns"].items()}


def describe(name: str) -> str:
    """Return the description of a bundled data set.

    Parameters
    ----------
    name : str
        One of `ppc.datasets.names()`.

    Returns
    -------
    str
        What the data set contains, and who published it.

    Examples
    --------
    >>> "Source:" in ppc.datasets.describe("newcomb")
    True
    """
    entry = _read_dataset(name)
    return f"{entry['about']}\nSource: {entry['source']}"


def _read_dataset(name: str) -> _Dataset:
    known_names = names()
    if name not in known_names:
        hint = (
            format_suggestion(str(name), known_names)
            or f"There are {format_list(known_names, max_count=len(known_names))}."
        )
        raise ModelError(f"There is no data set named {name!r}.", hint)
    return json.loads((resources.files(__name__) / f"{name}.json").read_text(encoding="utf-8"))
