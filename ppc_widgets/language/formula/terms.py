"""Expand the right side of a formula, such as `a*b - 1`, into its list of terms by R's rules.

An atom is an operand of the formula's operators: a variable, a call, or a varying term `(x | g)`. The `formulae`
library parses the operators. It would drop the parentheses inside a call, and does not report which varying terms
belong together, so each atom is first replaced by a placeholder name.
"""

import re
from collections.abc import Sequence

# `formulae` imports pandas, which takes a second.
lazy from formulae.expr import Binary, Grouping, Literal, Unary, Variable
lazy from formulae.parser import ParseError, Parser
lazy from formulae.scanner import ScanError, Scanner

from ppc_widgets.errors import ModelError
from ppc_widgets.language.formula.scanning import find_bracket_end, split_top_level
from ppc_widgets.language.syntax.tokens import QUOTED_STRING_PATTERN

type Term = tuple[str, ...]  # the atoms of an interaction, as typed; empty for the intercept

SYNTAX_HINT = "A formula looks like: formula y ~ x + (1 | g), family=Bernoulli"
_ATOM_START = re.compile(r"`[^`]*`|(?<![\w.])[^\W\d][\w.]*\s*\(?|[{(]")
_UNQUOTED_WHITESPACE = re.compile(rf"({QUOTED_STRING_PATTERN})|\s")
_MAX_CROSSED_COUNT = 7
_MAX_ATOM_COUNT = 200
_MAX_TERM_COUNT = 50_000
_TOO_MANY_TERMS = f"The formula has too many terms. At most {_MAX_CROSSED_COUNT} variables can be crossed."


def parse_terms(text: str) -> list[Term]:
    """Return the terms of `text` in order of degree, beginning with the intercept unless `text` removes it."""
    skeleton, atoms = _replace_atoms(text)
    _validate_skeleton(skeleton, len(atoms))
    intercept_flags = [True]
    try:
        parser = Parser(Scanner(skeleton).scan(add_intercept=False))
        tree = parser.parse()
        if not parser.at_end():
            raise ParseError
        terms = [tuple(atoms[name] for name in term) for term in _expand_tree(tree, intercept_flags)]
    except (ParseError, ScanError, RecursionError) as error:
        raise ModelError(f"The terms {text.strip()!r} cannot be parsed.", SYNTAX_HINT) from error
    if intercept_flags[-1]:
        terms.insert(0, ())
    return sorted(terms, key=len)


def _replace_atoms(text: str) -> tuple[str, dict[str, str]]:
    """Return `text` with a placeholder `v0`, `v1`, ... for each distinct atom, and the atoms by placeholder."""
    placeholders: dict[str, str] = {}  # by the atom without whitespace, so that log( t ) is log(t)
    atoms: dict[str, str] = {}
    skeleton = ""
    position = 0
    while match := _ATOM_START.search(text, position):
        end = find_bracket_end(text, match.end() - 1) if match[0][-1] in "({" else match.end()
        atom = text[match.start() : end].strip()
        is_grouping = match[0] == "(" and len(split_top_level(atom[1:-1], "|")) == 1
        if is_grouping:
            skeleton += text[position : match.end()]
            position = match.end()
            continue
        key = _UNQUOTED_WHITESPACE.sub(lambda part: part[1] or "", atom)
        placeholder = placeholders.setdefault(key, f"v{len(placeholders)}")
        atoms.setdefault(placeholder, atom)
        skeleton += f"{text[position : match.start()]}{placeholder} "
        position = end
    return skeleton + text[position:], atoms


def _validate_skeleton(skeleton: str, atom_count: int) -> None:
    """Raise ModelError if `skeleton`, from `_replace_atoms`, has an unsupported operator or is too large."""
    if re.search(r"\w\s*\*\*|\^|[*/]\s*\d(?<!\*\*\d)(?<!\*\* \d)", skeleton):
        raise ModelError(
            "In a formula, * and / combine variables, and do no arithmetic.",
            "Put arithmetic inside I(...): I(x**2).",
        )
    if "." in skeleton or "|" in skeleton:
        raise ModelError("Name each variable, and put each varying term in brackets.", SYNTAX_HINT)
    if unsupported := re.search(r"//|[^v0-9\s+\-*/:()]+", skeleton):
        raise ModelError(
            f"{unsupported[0]} has no meaning between a formula's terms.",
            "Put arithmetic and comparisons inside I(...), and a name with special characters in backticks."
            " For b %in% a, write a:b.",
        )
    max_operator_count = max(part.count("*") for part in split_top_level(skeleton, "+"))
    if atom_count > _MAX_ATOM_COUNT or max_operator_count >= _MAX_CROSSED_COUNT:
        raise ModelError(_TOO_MANY_TERMS)


def _expand_tree(tree: object, intercept_flags: list[bool], is_added: bool = True) -> list[Term]:
    """Return the terms of `tree`. The algebra of `formulae` itself is wrong for x - x + x and (a + b)*(a + b).

    Parameters
    ----------
    tree
        An expression of `formulae.expr`.
    intercept_flags
        Each literal 0 or 1 appends whether it includes the intercept. The last entry decides.
    is_added
        False if `tree` is under an odd number of minus signs.
    """
    match tree:
        case Variable(name=name):
            return [(name.lexeme,)]
        case Grouping(expression=inner):
            return _expand_tree(inner, intercept_flags, is_added)
        case Literal(value=0 | 1 as value):
            intercept_flags.append(bool(value) == is_added)
            return []
        case Unary(operator=operator, right=operand):
            is_plus = operator.lexeme == "+"
            terms = _expand_tree(operand, intercept_flags, is_added == is_plus)
            return terms if is_plus else []
        case Binary(left=left, operator=operator, right=Literal(value=int(power))) if (
            operator.lexeme == "**" and power > 0
        ):
            return _raise_to_power(_expand_tree(left, intercept_flags, is_added), power)
        case Binary(left=left, operator=operator, right=right) if operator.lexeme != "**":
            left_terms = _expand_tree(left, intercept_flags, is_added)
            right_terms = _expand_tree(right, intercept_flags, is_added != (operator.lexeme == "-"))
            return _apply_operator(operator.lexeme, left_terms, right_terms)
    raise ParseError


def _apply_operator(operator: str, left: list[Term], right: list[Term]) -> list[Term]:
    if operator == "+":
        return _deduplicate_terms(left + right)
    if operator == "-":
        removed = set(map(frozenset, right))
        return [term for term in left if frozenset(term) not in removed]
    if not left or not right:
        raise ParseError
    if operator == ":":
        return _deduplicate_terms(_cross_terms(left, right))
    if operator == "/":
        return _deduplicate_terms(left + _cross_terms([sum(left, ())], right))
    return _deduplicate_terms(left + right + _cross_terms(left, right))


def _raise_to_power(base: list[Term], power: int) -> list[Term]:
    """Return all interactions of up to `power` of the terms in `base`."""
    terms = base
    for _ in range(min(power, len(base)) - 1):
        terms = _deduplicate_terms(terms + _cross_terms(terms, base))
    return terms


def _cross_terms(left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    if len(left) * len(right) > _MAX_TERM_COUNT:
        raise ModelError(_TOO_MANY_TERMS)
    return [left_term + right_term for left_term in left for right_term in right]


def _deduplicate_terms(terms: Sequence[Term]) -> list[Term]:
    """Return the distinct `terms`, where a:b equals b:a and a:a equals a."""
    terms_by_atoms: dict[frozenset[str], Term] = {}
    for term in terms:
        terms_by_atoms.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(terms_by_atoms.values())
