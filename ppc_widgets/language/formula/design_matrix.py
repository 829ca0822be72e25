"""Build the columns of a formula's design matrix, with R's treatment coding of factors."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiler.data_scope import evaluate_column
from ppc_widgets.language.compiler.predictor_validation import require_finite_term
from ppc_widgets.language.formula.atoms import (
    FACTOR_FUNCTIONS,
    get_atom_function,
    get_atom_label,
    translate_atom,
)
from ppc_widgets.language.formula.default_priors import compute_center, compute_design_scales, format_centered
from ppc_widgets.language.formula.naming import name_levels
from ppc_widgets.language.formula.terms import Term
from ppc_widgets.text import format_list

MAX_COEFFICIENTS = 150

_VARIABLE_NAME = re.compile(r"[^\W\d]\w*\b(?!\()")
_NUMERIC_LABEL = re.compile(r"\s*[−+-]?[\s\d.,']+")


@dataclass(frozen=True)
class DesignColumn:
    """One column of a design matrix. The intercept has no operands.

    Attributes
    ----------
    term : Term
        The term that the column belongs to.
    words : tuple of str
        The parts of its coefficient's name.
    operands : tuple of str
        The expressions whose product is the column.
    values : numpy.ndarray
        That product on the data.
    """

    term: Term
    words: tuple[str, ...]
    operands: tuple[str, ...]
    values: np.ndarray

    @property
    def expression(self) -> str:
        return "*".join(self.operands)

    def format_product(self, coefficient: str) -> str:
        return "*".join([coefficient, *self.operands])

    def subtract_center(self) -> DesignColumn:
        text = format_centered(self.expression, self.values)
        return replace(self, operands=(text,), values=self.values - compute_center(self.values))


class _Span(NamedTuple):
    """The terms that a term spans: those between its numeric atoms and all its atoms.

    A factor's indicators sum to 1, so x:a spans x. A numeric variable's values do not, so x:z does not.
    """

    numeric_atoms: frozenset[str]
    atoms: frozenset[str]


def build_design_columns(
    namespace: DataNamespace, terms: Sequence[Term], max_count: int
) -> list[DesignColumn]:
    """Return the columns of `terms`. Raise ModelError if there would be more than `max_count`."""
    columns: list[DesignColumn] = []
    spans: list[_Span] = []
    shapes: set[tuple[int, ...]] = set()
    for term in terms:
        atom_columns, span = _encode_term(namespace, term, spans)
        spans.append(span)
        label = ":".join(term)
        if len(columns) + math.prod(map(len, atom_columns)) > max_count:
            raise ModelError(
                f"With {label} there would be over {max_count} coefficients.",
                "Let a factor with many levels vary instead, as in (1 | g).",
            )
        shapes |= {choices[0].values.shape for choices in atom_columns}
        if len(shapes) > 1:
            raise ModelError(f"With {label}, the variables have the shapes {format_list(shapes)}.")
        products = [_multiply_columns(term, operands) for operands in itertools.product(*atom_columns)]
        if len(term) > 1:
            products = [
                column for column in products if column.values.any()
            ]  # an empty cell has no coefficient
        if not products:
            raise ModelError(f"No row shows the interaction {label}: its cells are empty.", "Remove it.")
        columns += products
    return columns


def compute_column_scales(
    columns: Sequence[DesignColumn], about_zero: bool, scales: Sequence[float]
) -> np.ndarray:
    """Return `compute_design_scales` of `columns`, with a rank tolerance that depends on their variables.

    Columns that share a variable can be nearly collinear to many digits. Unrelated columns, such as shares of a
    total, are so only through rounding.
    """
    names = [*set(_VARIABLE_NAME.findall(" ".join(column.term))) for column in columns]
    are_related = about_zero or len(set(names)) < len(names)
    rank_tolerance = 1e-7 if are_related else 1e-3
    return compute_design_scales([column.values for column in columns], about_zero, scales, rank_tolerance)


def _encode_term(
    namespace: DataNamespace, term: Term, earlier_spans: Sequence[_Span]
) -> tuple[list[list[DesignColumn]], _Span]:
    """Return the columns of each atom of `term`, and the term's span.

    A factor loses its first level if the rest of the term is in one of `earlier_spans`.
    """
    atom_columns = []
    numeric_atoms = set()
    for atom in term:
        columns, is_factor = _encode_atom(namespace, atom)
        other_atoms = frozenset(term) - {atom}
        if not is_factor:
            numeric_atoms.add(atom)
        elif any(span.numeric_atoms <= other_atoms <= span.atoms for span in earlier_spans):
            columns = columns[1:]
        atom_columns.append(columns)
    return atom_columns, _Span(frozenset(numeric_atoms), frozenset(term))


def _multiply_columns(term: Term, columns: Sequence[DesignColumn]) -> DesignColumn:
    words = tuple(word for column in columns for word in column.words)
    operands = tuple(column.expression for column in columns)
    values = math.prod((column.values for column in columns), start=np.ones(()))
    return DesignColumn(term, words, operands, values)


def _encode_atom(namespace: DataNamespace, atom: str) -> tuple[list[DesignColumn], bool]:
    """Return the columns of `atom`, and whether it is a factor, which has one indicator for each level."""
    text = translate_atom(namespace, atom)
    column = evaluate_column(namespace, text)
    label = get_atom_label(atom)
    if column.values.ndim != 1 or get_atom_function(atom) == "offset":
        raise ModelError(f"{atom} cannot be a term here: each needs one number or label for each row.")
    if column.is_boolean and not column.is_categorical:
        require_finite_term(namespace, text)
        values = column.to_numbers()
        negation = DesignColumn((atom,), ("not", label), (f"(1 - {text})",), 1 - values)
        return [negation, DesignColumn((atom,), (label,), (text,), values)], True
    if column.is_categorical or _has_text_labels(column) or get_atom_function(atom) in FACTOR_FUNCTIONS:
        return _encode_factor(atom, text, column), True
    try:
        values = column.to_numbers()
    except ModelError as error:  # one stray word must not turn a numeric column into a factor
        raise ModelError(error.problem, f"{error.hint} If these are levels, write C({atom}).") from error
    require_finite_term(namespace, text)
    return [DesignColumn((atom,), (label,), (text,), values)], False


def _encode_factor(atom: str, text: str, column: Column) -> list[DesignColumn]:
    """Return the indicators of `column`, which is the value of `atom`, translated to the expression `text`."""
    codes, labels = column.factorize()
    if not 2 <= len(labels) <= MAX_COEFFICIENTS:
        raise ModelError(
            f"{atom} has {len(labels):,} levels, and a factor needs from 2 to {MAX_COEFFICIENTS}.",
            "Let one with many levels vary instead, as in (1 | g).",
        )
    indicators = []
    for code, (label, word) in enumerate(zip(labels, name_levels(labels), strict=True)):
        comparison = f"({text} == {_format_label(label)})"
        values = (codes == code).astype(float)
        indicators.append(DesignColumn((atom,), (get_atom_label(atom), word), (comparison,), values))
    return indicators


def _has_text_labels(column: Column) -> bool:
    """Return whether all labels of `column` are text that does not look like a number."""
    if column.labels is None:
        return False
    return all(isinstance(label, str) and not _NUMERIC_LABEL.fullmatch(label) for label in column.labels)


def _format_label(label: object) -> str:
    """Return `label` as a literal: a number if a float holds it exactly, and otherwise its text."""
    is_exact = isinstance(label, float) or (isinstance(label, int) and abs(label) <= 2**53)
    return repr(label if is_exact else str(label))
