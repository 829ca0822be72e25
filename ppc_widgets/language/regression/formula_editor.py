"""Edits of a model that was written as a formula, made by restating the formula with other terms."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.formula.lowering import expand_formulas
from ppc_widgets.language.formula.naming import format_column
from ppc_widgets.language.formula.parser import Formula, VaryingTerms, parse_formula
from ppc_widgets.language.formula.scanning import replace_calls
from ppc_widgets.language.formula.terms import Term
from ppc_widgets.language.regression.edits import ModelEdit
from ppc_widgets.language.regression.products import split_product
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.language.regression.terms import INTERCEPT
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.rewriting import parse_tree
from ppc_widgets.language.syntax.statement import Statement

# Functions of a formula that change how a variable is coded, but not which variable it is.
_CODING_FUNCTIONS = ("I", "C", "factor", "scale", "standardize", "center")


def quote_column(name: str) -> str:
    """Return the column `name` as a variable of a formula."""
    expression = format_column(name)
    if expression == name or "`" in name:
        return expression
    return f"`{name}`"


def format_formula(formula: Formula) -> str:
    """Return the statement that `parse_formula` parses to `formula`."""
    summands = _format_terms(formula.terms)
    if len(summands) > 1 and () in formula.terms:
        del summands[0]  # the intercept is implicit
    for varying in formula.varying:
        separator = "|" if varying.is_correlated else "||"
        summands.append(
            f"({' + '.join(_format_terms(varying.terms))} {separator} {':'.join(varying.groups)})"
        )
    options = "".join(f", {name}={value}" for name, value in formula.options.items())
    return f"formula {formula.outcome} ~ {' + '.join(summands)}{options}"


def _format_terms(terms: Sequence[Term]) -> list[str]:
    """Return "1" or "0" for the intercept, followed by the other `terms`."""
    intercept = "1" if () in terms else "0"
    return [intercept, *(":".join(term) for term in terms if term)]


class FormulaEditor:
    """Edits the formula statement `origin` of `model`. Use `create` to get one.

    Each edit consists of the new formula and the user's overrides, which restating a formula would otherwise discard.
    It is None if the new formula is invalid or is the same model.
    """

    def __init__(self, model: CompiledModel, origin: Statement) -> None:
        self._model = model
        self._origin = origin
        self._formula = parse_formula(origin.text)
        self._expansion = self._expand_formula(self._formula)
        self._node_names = {statement.name for statement in self._expansion}
        self._overrides = [
            statement
            for statement in model.statements
            if not statement.origin
            and statement.name in self._node_names
            and statement.kind in ("~", "=", "fix", "observe")
        ]

    @classmethod
    def create(cls, model: CompiledModel, outcome: str) -> FormulaEditor | None:
        """Return the editor of the formula for `outcome`, or None unless a formula defines its linear predictor."""
        observe = model.symbol_table.observes.get(outcome)
        if observe is None or observe.origin is None:
            return None
        try:
            editor = cls(model, observe.origin)
        except ModelError:  # the model's data were replaced by some that the formula rejects
            return None
        return editor if editor._defines_predictor() else None

    def add_term(self, term: Term) -> ModelEdit | None:
        """Add the common term `term`."""
        return self._restate_formula(replace(self._formula, terms=(*self._formula.terms, term)))

    def add_varying_term(self, term: Term, groups: Sequence[str]) -> ModelEdit | None:
        """Add `term` with a coefficient that varies by the columns `groups`, independently of the others."""
        varying = VaryingTerms((term,), tuple(map(quote_column, groups)), is_correlated=True)
        return self._restate_formula(replace(self._formula, varying=(*self._formula.varying, varying)))

    def replace_term(self, variable: str, new_term: Term) -> ModelEdit | None:
        """Put `new_term` in the position of the common term of `variable`."""
        terms = tuple(
            new_term if self._get_variable(term) == variable else term for term in self._formula.terms
        )
        return self._restate_formula(replace(self._formula, terms=terms))

    def remove_term(self, variable: str, groups: Sequence[str]) -> ModelEdit | None:
        """Remove the term of `variable` that varies by the columns `groups`, which are empty for a common term."""
        if groups:
            return self._remove_varying_term(variable, tuple(map(quote_column, groups)))
        formula = replace(self._formula, terms=self._exclude_variable(self._formula.terms, variable))
        # Without x, the interaction x:g gets a column for each level, which restores the same model.
        if _count_priors(self._try_expand_formula(formula)) >= _count_priors(self._expansion):
            return None
        return self._restate_formula(formula)

    def _remove_varying_term(self, variable: str, quoted_groups: tuple[str, ...]) -> ModelEdit | None:
        remaining = []
        for varying in self._formula.varying:
            if varying.groups != quoted_groups:
                remaining.append(varying)
            elif terms := self._exclude_variable(varying.terms, variable):
                remaining.append(replace(varying, terms=terms))
        return self._restate_formula(replace(self._formula, varying=tuple(remaining)))

    def _exclude_variable(self, terms: Sequence[Term], variable: str) -> tuple[Term, ...]:
        return tuple(term for term in terms if self._get_variable(term) != variable)

    def _defines_predictor(self) -> bool:
        """Return whether the model still has the formula's linear predictor, and no nodes from an earlier expansion."""
        predictor = [statement for statement in self._expansion if statement.kind == "="][-1]
        current_predictor = self._model.symbol_table.definitions.get(predictor.name)
        if current_predictor is None or current_predictor.canonical_text != predictor.canonical_text:
            return False
        statements = _select_expansion(self._model.statements, self._origin.name)
        return all(statement.name in self._node_names for statement in statements)

    def _get_variable(self, term: Term) -> str:
        """Return the `RegressionTerm.variable` of the coefficients to which `term` expands."""
        if not term:
            return INTERCEPT
        if ":".join(term) in self._model.namespace.data:  # a name with a dot is one column
            product = format_column(term[0])
        else:
            product = "*".join(f"({atom.strip('{}')})" for atom in term)
            product = re.sub(r"`([^`]*)`", lambda match: format_column(match[1]), product)
            product = replace_calls(product, _CODING_FUNCTIONS, lambda _, arguments: f"({arguments[0]})")
        labeler = get_regression_structure(self._model).labeler
        return labeler.build_regressor(split_product(parse_tree(product))).variable

    def _expand_formula(self, formula: Formula) -> list[Statement]:
        """Return the statements to which `formula` expands in the model."""
        added = parse_statements(format_formula(formula))
        statements = expand_formulas(self._model.statements, added, self._model.namespace.create_child())
        return _select_expansion(statements, formula.outcome)

    def _try_expand_formula(self, formula: Formula) -> list[Statement]:
        """Return the result of `_expand_formula`, or no statements if `formula` is invalid."""
        try:
            return self._expand_formula(formula)
        except ModelError:
            return []

    def _restate_formula(self, formula: Formula) -> ModelEdit | None:
        """Return the edit that replaces the model's formula by `formula`."""
        if formula == self._formula:
            return None
        names = {statement.name for statement in self._try_expand_formula(formula)}
        redefined_names = (names - self._node_names) & self._model.symbol_table.definitions.keys()
        if not names or redefined_names:
            return None
        overrides = [statement.text.strip() for statement in self._overrides if statement.name in names]
        return ModelEdit((format_formula(formula), *dict.fromkeys(overrides)), is_formula=True)


def _select_expansion(statements: Sequence[Statement], outcome: str) -> list[Statement]:
    """Return those of `statements` that come from the formula for `outcome`."""
    return [statement for statement in statements if statement.origin and statement.origin.name == outcome]


def _count_priors(statements: Sequence[Statement]) -> int:
    return sum(statement.kind == "~" for statement in statements)
