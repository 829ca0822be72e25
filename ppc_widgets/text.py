"""English lists, plurals and spelling suggestions for messages."""

import difflib
from collections.abc import Iterable


def find_closest_match(word: str, choices: Iterable[str]) -> str | None:
    """Return the element of `choices` that is most similar to `word`, ignoring case, or None if none is similar."""
    # Reversed, so that the first of several choices that differ only in case is returned.
    choices_by_lowercase = {choice.lower(): choice for choice in reversed(list(choices))}
    matches = difflib.get_close_matches(word.lower(), choices_by_lowercase, n=1)
    return choices_by_lowercase[matches[0]] if matches else None


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return "Did you mean x?" for the closest match of `word` in `choices`, or "" if there is none."""
    match = find_closest_match(word, choices)
    return "" if match is None else f"Did you mean {match}?"


def format_list(items: Iterable[object], max_count: int = 6, conjunction: str = "and") -> str:
    """Join `items` as in "a, b and c". More than `max_count` items are abbreviated: "a, b and 40 more"."""
    words = [str(item) for item in items]
    if len(words) > max_count:
        omitted_count = len(words) - max_count + 1
        words = [*words[: max_count - 1], f"{omitted_count:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def format_plural(noun: str) -> str:
    """Return the regular English plural of `noun`. A noun that ends in "s" is taken to be plural already."""
    if noun.endswith("s"):
        return noun
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith(("x", "ch", "sh")):
        return f"{noun}es"
    return f"{noun}s"


def pluralize(count: int, noun: str) -> str:
    """Return `count` followed by the singular `noun` or its plural: "1 row", "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else format_plural(noun)}"
