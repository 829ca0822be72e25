"""Addition and removal of terms in a linear predictor that is written as explicit statements.

The user's priors are kept, and new priors are scaled to the data as a formula's are.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.formula.default_priors import (
    compute_center,
    compute_design_scales,
    compute_scale,
    format_centered,
    format_group_scale_prior,
    format_slope_prior,
)
from ppc_widgets.language.formula.naming import NameGenerator, format_column
from ppc_widgets.language.regression.edits import Predictor
from ppc_widgets.language.regression.likelihood_syntax import (
    FamilyCall,
    LikelihoodSyntax,
    create_name_generator,
    is_same_tree,
    parse_family_call,
)
from ppc_widgets.language.regression.predictors import get_observed_values
from ppc_widgets.language.regression.products import is_reference_to
from ppc_widgets.language.regression.terms import OutcomeStructure, RegressionTerm
from ppc_widgets.language.syntax.rewriting import parse_tree, replace_subtree, rewrite_statements
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names

_COLLINEARITY_TOLERANCE = (
    1e-3  # columns that are dependent to within this fraction count as exactly dependent
)


@dataclass(frozen=True, eq=False)
class DesignColumn:
    """A new column of the design matrix: its `expression`, its `values`, and the parts of its coefficient's name."""

    name_parts: tuple[str, ...]
    expression: str
    values: np.ndarray


def format_subtraction(amount: float) -> str:
    """Return the text that subtracts `amount` from a preceding expression, such as " - 2.5" or " + 2.5"."""
    return f" {'-' if amount > 0 else '+'} {abs(amount)!r}"


class TermEditor:
    """Rewrites the linear predictor of `outcome` in `model`. `call` is as in `LikelihoodSyntax`.

    Each method returns the text of the new statements, or an empty list if the change does not apply.
    """

    def __init__(self, model: CompiledModel, outcome: OutcomeStructure, call: FamilyCall) -> None:
        self._model = model
        self._outcome_name = outcome.name
        self.syntax = LikelihoodSyntax(model, outcome, call)
        self._outcome_scale = self._compute_outcome_scale()

    def add_slopes(self, columns: Sequence[DesignColumn]) -> list[str]:
        """Add a common coefficient for each of `columns`.

        If the intercept is a node of its own, it remains the value where `columns` are 0, and its prior moves to the
        value at their means. Otherwise `columns` are centered.
        """
        generate_name = create_name_generator(self._model)
        intercept = self.syntax.find_intercept()
        statements = []
        summands = []
        intercept_shift = ""
        for column, scale in zip(columns, self._compute_column_scales(columns), strict=True):
            slope = generate_name("b", *column.name_parts)
            statements.append(f"{slope} ~ {format_slope_prior(self._outcome_scale, scale)}")
            if intercept is None:
                summands.append(f"{slope}*{format_centered(column.expression, column.values)}")
            else:
                summands.append(f"{slope}*{column.expression}")
            if center := compute_center(column.values):
                intercept_shift += f"{format_subtraction(center)}*{slope}"
        if intercept is not None and intercept_shift:
            statements += _shift_intercept(intercept, intercept_shift, generate_name)
        return [*statements, *self._add_summand(" + ".join(summands))]

    def add_varying_term(self, groups: Sequence[str], predictor: Predictor | None) -> list[str]:
        """Add a slope of `predictor`, or if that is None an intercept, that varies by the columns `groups`."""
        generate_name = create_name_generator(self._model)
        name_parts = groups if predictor is None else (*groups, predictor.expression)
        effect = f"{generate_name('u', *name_parts)}[{', '.join(map(format_column, groups))}]"
        sd = generate_name("sd", *name_parts)
        if predictor is None:
            scale = self._outcome_scale
            summand = effect
        else:
            scale = self._outcome_scale / compute_scale(predictor.values)
            summand = f"{effect}*{format_centered(predictor.expression, predictor.values)}"
        return [
            f"{sd} ~ {format_group_scale_prior([scale])}",
            f"{effect} ~ Normal(0, {sd})",
            *self._add_summand(summand),
        ]

    def remove_terms(self, terms: Sequence[RegressionTerm]) -> list[str]:
        """Replace the coefficient of each common term in `terms` by 0, and of each varying term by its prior mean."""
        replacements = [(term, self._find_replacement(term)) for term in terms]
        if any(replacement is None for _, replacement in replacements):
            return []

        def replace_coefficient(tree: ast.expr) -> ast.expr | None:
            for term, replacement in replacements:
                if is_reference_to(tree, term.node, term.index):
                    return replacement
            return None

        symbol_table = self._model.symbol_table
        excluded_names = {term.node for term in terms} | symbol_table.fixes.keys()
        statements = [
            statement for name, statement in symbol_table.definitions.items() if name not in excluded_names
        ]
        return rewrite_statements(statements, replace_coefficient)

    def _find_replacement(self, term: RegressionTerm) -> ast.expr | None:
        """Return the value of the coefficient of `term` once it is removed, or None if that cannot be written."""
        if not term.groups:
            return ast.Constant(0)
        prior = parse_family_call(self._model.symbol_table.definitions[term.node].expression)
        if prior is None or not prior.family.is_random_effect_prior:
            return None
        mean = prior.arguments.get("mu", ast.Constant(0))
        is_vector_mean = term.index is not None and find_referenced_names(mean)
        return None if is_vector_mean else mean

    def _add_summand(self, summand: str) -> list[str]:
        """Return the statement of the linear predictor with the expression `summand` added on the link scale."""
        syntax = self.syntax
        site = syntax.find_sum()
        predictor = ast.unparse(site.tree)
        if site.is_unbounded:
            new_tree = parse_tree(f"({predictor}) + {summand}")
        elif syntax.location_argument.name == "p":
            new_tree = parse_tree(f"inv_logit(logit({predictor}) + {summand})")
        else:
            new_tree = parse_tree(f"({predictor})*exp({summand})")
        # The predictor is written twice in Beta(k*m, k*(1 - m)) and in mean + rho*lag(y - mean).
        is_autoregressive = (
            site.statement is syntax.statement and site.tree is not syntax.find_predictor().tree
        )
        has_copies = site.is_unbounded and (
            syntax.call.family.location_complement is not None or is_autoregressive
        )

        def replace_predictor(tree: ast.expr) -> ast.expr | None:
            if tree is site.tree or (has_copies and is_same_tree(tree, site.tree)):
                return new_tree
            return None

        return rewrite_statements([site.statement], replace_predictor)

    def _compute_outcome_scale(self) -> float:
        """Return the scale of a continuous outcome in the units of its linear predictor, and otherwise 1."""
        argument = self.syntax.location_argument
        graph = self._model.graph
        is_continuous = graph.nodes[self._outcome_name].value.dtype == "real"
        if argument.name != "mu" or not is_continuous or self._outcome_name not in graph.data:
            return 1.0
        values = get_observed_values(self._model, self._outcome_name)
        if argument.link == "log":
            return compute_scale(np.log(values))
        return compute_scale(values) if self.syntax.location.link == "identity" else 1.0

    def _compute_column_scales(self, columns: Sequence[DesignColumn]) -> np.ndarray:
        """Return the scales for the priors of `columns`, reduced for collinearity with the existing terms."""
        design = [column.values for column in columns]
        terms = self.syntax.location.terms.values()
        design += [term.column for term in terms if term.column is not None and not term.is_intercept]
        marginal_scales = [compute_scale(values) for values in design]
        return compute_design_scales(design, False, marginal_scales, _COLLINEARITY_TOLERANCE)[: len(columns)]


def _shift_intercept(intercept: Statement, shift: str, generate_name: NameGenerator) -> list[str]:
    """Return statements that append the signed summands `shift` to `intercept`. Its prior moves to a new node."""
    value = ast.unparse(intercept.expression)
    if intercept.kind == "=":
        return replace_subtree(intercept, intercept.expression, f"({value}){shift}")
    centered_name = generate_name(intercept.name, "centred")
    return [f"{centered_name} ~ {value}", f"{intercept.name} = {centered_name}{shift}"]
