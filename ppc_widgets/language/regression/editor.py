"""One-step edits of an outcome's regression, whether the model was written as a formula or as explicit statements.

Every edit returns a `ModelEdit`, or None if it is invalid for the model.
"""

import ast
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.metadata import PROBABILITY_LINKS, AlternativeFamily
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.formula.default_priors import (
    compute_center,
    compute_scale,
    format_centered,
    format_slope_prior,
)
from ppc_widgets.language.formula.links import INVERSE_LINKS
from ppc_widgets.language.formula.naming import name_levels
from ppc_widgets.language.regression.edits import ModelEdit, Predictor
from ppc_widgets.language.regression.formula_editor import FormulaEditor, quote_column
from ppc_widgets.language.regression.likelihood_syntax import (
    FamilyCall,
    create_name_generator,
    find_base_call,
    parse_family_call,
)
from ppc_widgets.language.regression.series import SeriesIndex
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.language.regression.term_editor import DesignColumn, TermEditor, format_subtraction
from ppc_widgets.language.regression.terms import OutcomeStructure, RegressionTerm
from ppc_widgets.language.syntax.merging import merge_statements
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.rewriting import replace_subtree, simplify_expression
from ppc_widgets.language.syntax.statement import Statement

_LOG_SIGMA_SCALE = 0.4  # the assumed scale of log(sigma), which sets the prior of a slope in it


class OutcomeEditor:
    """Edits the regression of `outcome` in `model`. Use `create` to get one.

    `call` is the outcome's family, inside any wrappers such as `Censored`.
    """

    def __init__(self, model: CompiledModel, outcome: OutcomeStructure, call: FamilyCall) -> None:
        self.model = model
        self.outcome = outcome
        self._call = call
        self._statement = model.symbol_table.definitions[outcome.name]

    @classmethod
    def create(cls, model: CompiledModel, outcome: OutcomeStructure) -> OutcomeEditor | None:
        """Return the editor of `outcome` in `model`, or None if the outcome's family is not built in."""
        call = find_base_call(model.symbol_table.definitions[outcome.name].expression)
        return None if call is None else cls(model, outcome, call)

    @property
    def family(self) -> type[Distribution]:
        """The outcome's family, inside any wrappers."""
        return self._call.family

    @property
    def has_linear_predictor(self) -> bool:
        """Whether the outcome is a vector of scalars with a location. All edits except of families require this."""
        node = self.model.graph.get_random_node(self.outcome.name)
        has_location = self._call.location is not None and self.outcome.location is not None
        return has_location and not node.distribution.event_ndim and node.value.ndim == 1

    @cached_property
    def _formula_editor(self) -> FormulaEditor | None:
        return FormulaEditor.create(self.model, self.outcome.name)

    @cached_property
    def _term_editor(self) -> TermEditor:
        return TermEditor(self.model, self.outcome, self._call)

    def find_auxiliary_inputs(self) -> set[str]:
        """Return the data that the arguments other than the location read, such as a number of trials."""
        location_name = self._term_editor.syntax.location_argument.name
        trees = [tree for name, tree in self._call.arguments.items() if name != location_name]
        return self.model.symbol_table.find_input_names(trees)

    # The distribution

    def replace_family(self, alternative: AlternativeFamily) -> ModelEdit | None:
        """Replace the outcome's family by `alternative`."""
        return _replace_family(self.model, self._statement, self._call, alternative)

    def replace_link(self, link: str) -> ModelEdit | None:
        """Replace the link of a probability by `link`, one of `PROBABILITY_LINKS`."""
        syntax = self._term_editor.syntax
        has_logit_argument = any(
            argument.link == "logit" and not argument.event_ndim for argument in self.family.arguments
        )
        if (
            not has_logit_argument
            or syntax.location.link not in PROBABILITY_LINKS
            or syntax.location.outer_hash
        ):
            return None
        predictor = ast.unparse(syntax.find_predictor().tree)
        arguments = [ast.unparse(self._call.arguments["n"])] if "n" in self._call.arguments else []
        arguments.append(f"logit={predictor}" if link == "logit" else INVERSE_LINKS[link].format(predictor))
        new_call = f"{self.family.__name__}({', '.join(arguments)})"
        return _create_edit(replace_subtree(self._statement, self._call.tree, new_call))

    def add_sigma_slope(self, predictor: Predictor) -> ModelEdit | None:
        """Multiply a scalar `sigma` by the exponential of a slope times `predictor`."""
        sigma = self._call.arguments.get("sigma")
        if sigma is None or self.outcome.arguments["sigma"].expr.shape:
            return None
        slope = create_name_generator(self.model)("c", predictor.expression)
        prior = format_slope_prior(_LOG_SIGMA_SCALE, compute_scale(predictor.values))
        new_sigma = (
            f"({ast.unparse(sigma)})*exp({slope}*{format_centered(predictor.expression, predictor.values)})"
        )
        return _create_edit([f"{slope} ~ {prior}", *replace_subtree(self._statement, sigma, new_sigma)])

    @property
    def supports_autocorrelation(self) -> bool:
        """Whether the outcome is observed, continuous, unwrapped and not yet a series, with an identity link."""
        syntax = self._term_editor.syntax
        graph = self.model.graph
        node = graph.nodes[self.outcome.name]
        return (
            syntax.location.link == "identity"
            and syntax.location_argument.name == "mu"
            and len(self.outcome.families) == 1
            and node.value.dtype == "real"
            and node.observation is not None
            and node.name not in graph.recurrent_nodes
        )

    def add_autocorrelation(self, series: SeriesIndex) -> ModelEdit | None:
        """Add first-order autoregressive errors along `series`. It requires `supports_autocorrelation`."""
        rho = create_name_generator(self.model)("rho")
        mean_tree = self._call.arguments["mu"]
        mean = ast.unparse(mean_tree)
        # Without start=, the model conditions on each first row and each row after a gap.
        start = "" if series.has_gaps else ", start=0"
        new_mean = f"({mean}) + {rho}*lag({self.outcome.name} - ({mean}){start}{series.format_keywords()})"
        return _create_edit(
            [f"{rho} ~ Uniform(-1, 1)", *replace_subtree(self._statement, mean_tree, new_mean)]
        )

    # The terms

    def add_slope(self, predictor: Predictor) -> ModelEdit | None:
        """Add a common slope of the numeric `predictor`."""
        if self._formula_editor:
            return self._formula_editor.add_term((_quote(predictor),))
        column = DesignColumn((predictor.expression,), predictor.expression, predictor.values)
        return _create_edit(self._term_editor.add_slopes([column]))

    def add_factor(self, predictor: Predictor) -> ModelEdit | None:
        """Add a coefficient for each level of `predictor` except the first."""
        if self._formula_editor:
            variable = _quote(predictor)
            return self._formula_editor.add_term((variable,)) or self._formula_editor.add_term(
                (f"C({variable})",)
            )
        codes, labels = predictor.column.factorize()
        level_names = name_levels(labels)
        columns = [
            DesignColumn(
                name_parts=(predictor.expression, level_names[code]),
                expression=f"({predictor.expression} == {labels[code]!r})",
                values=(codes == code).astype(float),
            )
            for code in range(1, len(labels))
        ]
        return _create_edit(self._term_editor.add_slopes(columns))

    def add_varying_term(self, groups: Sequence[str], predictor: Predictor | None = None) -> ModelEdit | None:
        """Add a slope of `predictor`, by default an intercept, that varies by the columns `groups`."""
        if self._formula_editor:
            term = () if predictor is None else (f"center({_quote(predictor)})",)
            return self._formula_editor.add_varying_term(term, groups)
        return _create_edit(self._term_editor.add_varying_term(groups, predictor))

    def add_product(
        self, first: Predictor, second: Predictor, main_effects: Sequence[RegressionTerm]
    ) -> ModelEdit | None:
        """Add the interaction of the numeric predictors `first` and `second`, or the square if they are one object.

        `main_effects` are their existing terms.
        """
        if self._formula_editor:
            term = (f"I({_quote(first)}**2)",) if first is second else (_quote(first), _quote(second))
            return self._formula_editor.add_term(term)
        labeler = get_regression_structure(self.model).labeler
        is_centered = any(labeler.is_shifted(term.node, term.index) for term in main_effects)
        column = _build_product_column(first, second, is_zero_at_origin=not is_centered)
        return _create_edit(self._term_editor.add_slopes([column]))

    def replace_with_log(self, predictor: Predictor, term: RegressionTerm) -> ModelEdit | None:
        """Replace `term`, the slope of `predictor`, by a slope of its logarithm."""
        if self._formula_editor:
            edit = self._formula_editor.replace_term(predictor.expression, (f"log({_quote(predictor)})",))
            if edit is not None:
                return edit
        removal = "\n".join(self._term_editor.remove_terms([term]))
        reduced_model = self.model.extend(removal)
        reduced_outcome = get_regression_structure(reduced_model).get_outcome(self.outcome.name)
        reduced_editor = OutcomeEditor.create(reduced_model, reduced_outcome)
        assert reduced_editor is not None
        column = DesignColumn(
            ("log", predictor.expression), f"log({predictor.expression})", np.log(predictor.values)
        )
        addition = "\n".join(reduced_editor._term_editor.add_slopes([column]))
        retained = [
            statement
            for statement in parse_statements(removal)
            if statement.name in reduced_model.graph.nodes
        ]
        return _create_edit(
            [statement.text for statement in merge_statements(retained, parse_statements(addition))]
        )

    def remove_terms(self, terms: Sequence[RegressionTerm]) -> ModelEdit | None:
        """Remove `terms`, which share their variable and their groups."""
        if self._formula_editor:
            edit = self._formula_editor.remove_term(terms[0].variable, terms[0].groups)
            if edit is not None:
                return edit
        return _create_edit(self._term_editor.remove_terms(terms))


def get_prior_family(model: CompiledModel, name: str) -> type[Distribution] | None:
    """Return the family in the definition of the node `name`, or None unless that calls a built-in family."""
    call = parse_family_call(model.symbol_table.definitions[name].expression)
    return None if call is None else call.family


def replace_prior_family(model: CompiledModel, name: str, alternative: AlternativeFamily) -> ModelEdit | None:
    """Replace the result of `get_prior_family` for the node `name` by `alternative`."""
    statement = model.symbol_table.definitions[name]
    call = parse_family_call(statement.expression)
    return None if call is None else _replace_family(model, statement, call, alternative)


def _replace_family(
    model: CompiledModel, statement: Statement, call: FamilyCall, alternative: AlternativeFamily
) -> ModelEdit | None:
    """Replace `call`, a part of `statement`, by `alternative`, and add priors for its new parameters."""
    fields = {name: ast.unparse(tree) for name, tree in call.arguments.items()}
    fields["same"] = ast.unparse(call.tree)
    # Templates use the untransformed arguments.
    if "log" in fields:
        fields["rate"] = f"exp({fields['log']})"
    if "logit" in fields:
        fields["p"] = f"inv_logit({fields['logit']})"
    generate_name = create_name_generator(model)
    priors = []
    for field, prior in alternative.priors.items():
        fields[field] = generate_name(field)
        priors.append(f"{fields[field]} ~ {prior}")
    new_call = simplify_expression(alternative.template.format(**fields))
    return _create_edit([*priors, *replace_subtree(statement, call.tree, new_call)])


def _build_product_column(first: Predictor, second: Predictor, *, is_zero_at_origin: bool) -> DesignColumn:
    """Return the product of the centered predictors `first` and `second`.

    They are centered because the user's priors on the main effects do not allow for collinearity. If
    `is_zero_at_origin`, a constant is subtracted so that the intercept remains the value where both are 0.
    """
    first_text = format_centered(first.expression, first.values)
    if first is second:
        name_parts = (first.expression, "2")
        expression = f"{first_text}**2"
    else:
        name_parts = (first.expression, second.expression)
        expression = f"{first_text}*{format_centered(second.expression, second.values)}"
    first_center = compute_center(first.values)
    second_center = compute_center(second.values)
    values = (first.values - first_center) * (second.values - second_center)
    value_at_origin = float(f"{first_center * second_center:.15g}")  # rounded, so that its text is short
    if is_zero_at_origin and value_at_origin:
        expression = f"({expression}{format_subtraction(value_at_origin)})"
        values = values - value_at_origin
    return DesignColumn(name_parts, expression, values)


def _quote(predictor: Predictor) -> str:
    return quote_column(predictor.column.name)


def _create_edit(statements: Sequence[str]) -> ModelEdit | None:
    return ModelEdit(tuple(statements)) if statements else None
