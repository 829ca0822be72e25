"""Parsing of a magic's first line: a name, then options whose values are Python expressions."""

import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

from ppc_widgets.errors import Location, ModelError, report_user_errors
from ppc_widgets.text import format_list, format_suggestion

# A string literal is matched so that it is skipped, since it may contain "--" or "#".
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|(?<!\S)--(?P<option>[A-Za-z][\w-]*)=?"
    r"|(?P<comment>#.*)"
)
_FLAGS = ("open",)  # the options without a value
_INTEGER_MINIMUMS = frozendict(seed=0, replications=1, runs=1)


@dataclass(frozen=True)
class MagicArguments:
    """A parsed first line."""

    names: tuple[str, ...]
    options: Mapping[str, Any]  # the value of each option's expression; True for a flag
    location: Location

    @property
    def name(self) -> str:
        """The first name, or "" if there is none."""
        return self.names[0] if self.names else ""


def parse_arguments(
    magic: str,
    line: str,
    allowed_options: Sequence[str],
    namespace: dict[str, Any],
    *,
    allow_multiple_names: bool = False,
) -> MagicArguments:
    """Parse the first line of a magic, and evaluate its options.

    Parameters
    ----------
    magic
        The magic's name with its percent signs, for error messages.
    line
        The text after the magic's name.
    allowed_options
        The names of the options, without dashes.
    namespace
        The notebook's variables, in which the options are evaluated.
    allow_multiple_names
        Whether the line may start with several names, separated by spaces or commas.
    """
    location = Location(1, f"{magic} {line}")
    name_text, option_texts = _split_line(line)
    parts = name_text.replace(",", " ").split() if allow_multiple_names else [name_text]
    names = tuple(part for part in parts if part)
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name):
            hint = f"Write: {magic} name --{allowed_options[0]} ..."
            raise ModelError(f"{name!r} cannot be the name of a variable.", hint, location)
    options: dict[str, Any] = {}
    for option, text in option_texts:
        if option in options:
            raise ModelError(f"--{option} is given twice.", "", location)
        _validate_option(option, text, allowed_options, location)
        options[option] = True if option in _FLAGS else _evaluate_option(option, text, namespace, location)
    return MagicArguments(names, options, location)


def _split_line(line: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the text of `line` before its first option, and each option's name and text. A comment is dropped."""
    delimiters = [match for match in _TOKEN.finditer(line) if match["option"] or match["comment"]]
    boundaries = [*(match.start() for match in delimiters), len(line)]
    option_texts = [
        (match["option"], line[match.end() : end].strip())
        for match, end in zip(delimiters, boundaries[1:], strict=True)
        if match["option"]
    ]
    return line[: boundaries[0]].strip(), option_texts


def _validate_option(option: str, text: str, allowed_options: Sequence[str], location: Location) -> None:
    """Raise ModelError unless `option` is allowed, and has a value `text` exactly if it is not a flag."""
    if option not in allowed_options:
        choices = [f"--{name}" for name in allowed_options]
        hint = format_suggestion(f"--{option}", choices) or f"The options are {format_list(choices)}."
        raise ModelError(f"There is no option --{option}.", hint, location)
    if option in _FLAGS and text:
        raise ModelError(f"--{option} takes no value; got {text}.", "", location)
    if option not in _FLAGS and not text:
        raise ModelError(f"--{option} needs a value.", "", location)


def _evaluate_option(option: str, text: str, namespace: dict[str, Any], location: Location) -> object:
    """Return the value of the expression `text` in `namespace`. An error names `option` and has `location`."""

    def suggest_name(error: Exception) -> str:
        return format_suggestion(text, namespace) if isinstance(error, NameError) else ""

    with report_user_errors(f"--{option} {text}", suggest_name, location):
        value = eval(text, namespace)  # the user's own expression, in the user's own notebook
    minimum = _INTEGER_MINIMUMS.get(option)
    if minimum is not None and not (isinstance(value, SupportsIndex) and int(value) >= minimum):
        raise ModelError(f"--{option} must be an integer of {minimum} or more; got {text}.", "", location)
    return value
