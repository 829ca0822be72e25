"""Identifiers for generated nodes, and references to columns, in generated source text."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

_SYMBOL_NAMES = {
    "+": "plus", "-": "minus", "−": "minus", "<": "lt", ">": "gt", "≤": "le", "≥": "ge", "=": "eq",
    ".": "point", "_": "underscore", "%": "percent", "*": "star", "/": "slash",
}  # fmt: skip


class NameGenerator:
    """Generates distinct identifiers that begin with `prefix` and for which `is_taken` is false."""

    def __init__(self, is_taken: Callable[[str], bool], prefix: str = "") -> None:
        self._is_taken = is_taken
        self._prefix = prefix
        self._generated_names = set[str]()

    def __call__(self, *words: str) -> str:
        """Return `words` joined by underscores, with trailing underscores added until the name is free."""
        name = _join_words("_".join([self._prefix, *words]))
        if not name.isidentifier():
            name = "v" + re.sub(r"[^0-9A-Za-z_]", "", name)
        while name in self._generated_names or self._is_taken(name) or keyword.iskeyword(name):
            name += "_"
        self._generated_names.add(name)
        return name


def name_levels(labels: Sequence[object]) -> list[str]:
    """Return the words for each of a factor's `labels` in its coefficient's name.

    A negative number keeps its sign. Other symbols are spelled out only where levels would otherwise share a name.
    """
    texts = [re.sub(r"(?<![\w.])[-−](?=\.?\d|inf)", " minus ", str(label)) for label in labels]
    counts = Counter(map(_join_words, texts))
    counts[""] += 1  # a label of symbols alone is always spelled out
    return [
        re.sub(r"[^\w\s]|_", _name_symbol, text) if counts[_join_words(text)] > 1 else text for text in texts
    ]


def format_column(name: str) -> str:
    """Return an expression for the column `name`: the name itself if possible, and otherwise `col("name")`."""
    # Python normalizes identifiers to NFKC, so it would read any other form as a different name.
    is_identifier = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return name if is_identifier and not keyword.iskeyword(name) else f"col({name!r})"


def _name_symbol(match: re.Match[str]) -> str:
    return f" {_SYMBOL_NAMES.get(match[0]) or unicodedata.name(match[0], '').lower()} "


def _join_words(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text)))
