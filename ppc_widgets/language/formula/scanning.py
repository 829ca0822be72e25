"""Scan formula text while skipping the content of brackets and quoted strings."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator

from ppc_widgets.language.syntax.tokens import QUOTED_STRING_PATTERN


def split_top_level(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` character that is outside brackets and quotes."""
    offsets = [offset for offset, character in _iterate_top_level(text) if character == separator]
    return [text[start + 1 : end] for start, end in itertools.pairwise([-1, *offsets, len(text)])]


def find_bracket_end(text: str, opening_offset: int) -> int:
    """Return the offset after the bracket that closes the one at `opening_offset` in `text`."""
    closing_offset, _ = next(_iterate_top_level(text[opening_offset:]))
    return opening_offset + closing_offset + 1


def replace_calls(text: str, functions: Collection[str], replace: Callable[[str, list[str]], str]) -> str:
    """Return `text` with `replace(function, arguments)` in place of each outermost call of one of `functions`."""
    result = ""
    position = 0
    for match in re.finditer(rf"{QUOTED_STRING_PATTERN}|(?<![\w.])({'|'.join(functions)})\s*\(", text):
        if match[1] and match.start() >= position:
            end = find_bracket_end(text, match.end() - 1)
            arguments = split_top_level(text[match.end() : end - 1], ",")
            result += text[position : match.start()] + replace(match[1], arguments)
            position = end
    return result + text[position:]


def _iterate_top_level(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and value of each character outside brackets and quotes, and of each outermost closer."""
    depth = 0
    for match in re.finditer(rf"{QUOTED_STRING_PATTERN}|.", text):
        token = match[0]
        if token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1
        if depth == 0 and len(token) == 1:
            yield match.start(), token
