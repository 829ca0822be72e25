"""Parse the text of a `formula` statement into its outcome, terms and options."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ppc_widgets.errors import ModelError
from ppc_widgets.language.formula.scanning import split_top_level
from ppc_widgets.language.formula.terms import SYNTAX_HINT, Term, parse_terms
from ppc_widgets.language.syntax.tokens import QUOTED_STRING_PATTERN
from ppc_widgets.text import format_list, format_suggestion

OPTIONS = ("family", "link", "trials", "event")
_COMMENT_OR_CONTINUATION = re.compile(rf"({QUOTED_STRING_PATTERN})|#.*|\\\n")


@dataclass(frozen=True)
class VaryingTerms:
    """`(terms | groups)`, or `(terms || groups)` if the coefficients are not correlated."""

    terms: tuple[Term, ...]
    groups: Term
    is_correlated: bool


@dataclass(frozen=True)
class Formula:
    """A parsed formula. The outcome, atoms and option values are the user's text."""

    outcome: str
    terms: tuple[Term, ...]
    varying: tuple[VaryingTerms, ...]
    options: dict[str, str]
    model_text: str  # the text before the options


def parse_formula(text: str) -> Formula:
    """Parse `text`, with or without the leading keyword `formula`."""
    text = _COMMENT_OR_CONTINUATION.sub(lambda match: match[1] or " ", text).replace("\n", " ")
    parts = [part.strip() for part in split_top_level(text.strip().removeprefix("formula"), ",")]
    model_text = parts[0]
    options = _parse_options(parts[1:])
    sides = split_top_level(model_text, "~")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise ModelError("A formula needs an outcome, one ~ and its terms.", SYNTAX_HINT)
    outcome = sides[0].strip()
    if outcome.startswith("Surv("):
        raise ModelError("A formula has no Surv.", "Write: formula time ~ x, family=Weibull, event=status")
    if counts := _split_trials(outcome):
        outcome, options["trials"] = counts

    terms = []
    varying: list[VaryingTerms] = []
    for term in parse_terms(sides[1]):
        if not any(atom.startswith("(") for atom in term):
            terms.append(term)
        elif len(term) == 1:
            _add_varying_terms(varying, term[0])
        else:
            raise ModelError(
                f"{':'.join(term)} crosses a varying term.", "Put the interaction inside its brackets."
            )
    return Formula(outcome, tuple(terms), tuple(varying), options, model_text)


def _parse_options(texts: Sequence[str]) -> dict[str, str]:
    options = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if name not in OPTIONS or not value or name in options:
            suggestion = format_suggestion(name, set(OPTIONS) - {name})
            raise ModelError(
                f"{text!r} is not an option of a formula.",
                suggestion or f"Give each of {format_list(OPTIONS)} once, as name=value.",
            )
        options[name] = value
    return options


def _add_varying_terms(varying: list[VaryingTerms], atom: str) -> None:
    """Append to `varying` one entry for each grouping of `atom`, which is `(terms | groupings)`."""
    parts = split_top_level(atom[1:-1], "|")
    is_correlated = len(parts) == 2
    is_uncorrelated = len(parts) == 3 and not parts[1]
    groupings = [groups for groups in parse_terms(parts[-1]) if groups]
    if not groupings or not (is_correlated or is_uncorrelated):
        raise ModelError(
            f"{atom} cannot be parsed.", "Write (1 + x | g), or (1 + x || g) for no correlation."
        )
    for groups in groupings:
        # A term that already varies by these groups does not get a second coefficient.
        existing = {*map(frozenset, other.terms) for other in varying if set(other.groups) == set(groups)}
        terms = tuple(term for term in parse_terms(parts[0]) if frozenset(term) not in existing)
        if terms:
            varying.append(VaryingTerms(terms, groups, is_correlated))


def _split_trials(outcome: str) -> list[str]:
    """Return the successes and trials of p(y, n) or y | trials(n), or an empty list for any other `outcome`."""
    parts = []
    if match := re.fullmatch(r"(?:p|prop|proportion)\((.+)\)", outcome):
        parts = split_top_level(match[1], ",")
    elif match := re.fullmatch(r"(.+)\|\s*trials\((.+)\)", outcome):
        parts = [match[1], match[2]]
    return [part.strip() for part in parts] if len(parts) == 2 else []
