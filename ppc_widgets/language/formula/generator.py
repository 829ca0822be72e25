"""Generate the source lines that one formula stands for: priors, linear predictor, likelihood and observation."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.distributions import FORMULA_FAMILIES, FormulaFamily
from ppc_widgets.distributions.metadata import PROBABILITY_LINKS
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.linear_terms import is_far_from_zero
from ppc_widgets.language.compiler.data_scope import evaluate_column
from ppc_widgets.language.formula.atoms import (
    get_atom_function,
    get_atom_label,
    translate_atom,
    translate_trials,
)
from ppc_widgets.language.formula.default_priors import (
    compute_center,
    compute_scale,
    format_group_scale_prior,
    format_intercept_prior,
    format_rounded,
    format_slope_prior,
    format_subtraction,
)
from ppc_widgets.language.formula.design_matrix import (
    MAX_COEFFICIENTS,
    DesignColumn,
    build_design_columns,
    compute_column_scales,
)
from ppc_widgets.language.formula.links import INVERSE_LINKS
from ppc_widgets.language.formula.naming import NameGenerator
from ppc_widgets.language.formula.parser import Formula, VaryingTerms
from ppc_widgets.language.formula.terms import Term
from ppc_widgets.text import format_list, format_suggestion

_MAX_VARYING_COEFFICIENTS = 12  # for each group
_FAMILY_BY_SPELLING = frozendict(
    {
        spelling: family
        for name, family in FORMULA_FAMILIES.items()
        for spelling in (name.lower(), *family.aliases)
    }
)


def generate_source_lines(
    formula: Formula, namespace: DataNamespace, taken_names: Collection[str]
) -> list[str]:
    """Return the statements of `formula`, as text. New nodes avoid `taken_names`, the nodes of other formulas."""
    return _SourceGenerator(formula, namespace, taken_names).generate_lines()


class _OutcomeScale(NamedTuple):
    """Summaries of the outcome that scale the default priors."""

    link_center: float
    link_scale: float
    response_scale: float


class _SourceGenerator:
    """Accumulates the lines of one formula and the summands of its linear predictor."""

    def __init__(self, formula: Formula, namespace: DataNamespace, taken_names: Collection[str]) -> None:
        self.formula = formula
        self.namespace = namespace
        self.outcome_expression = translate_atom(namespace, formula.outcome)
        self.outcome_name = self.outcome_expression
        if not self.outcome_name.isidentifier():
            input_names = {*namespace.data, *namespace.variables}
            self.outcome_name = NameGenerator(input_names.__contains__)(formula.outcome)
        self.generate_name = self._create_name_generator(taken_names)
        self.family, self.link = self._resolve_family()
        self.offsets = [
            translate_atom(namespace, f"I{term[0].removeprefix('offset')}")
            for term in formula.terms
            if _is_offset(term)
        ]
        self.outcome_scale = self._compute_outcome_scale()
        self.lines: list[str] = []
        self.summands: list[str] = []

    def generate_lines(self) -> list[str]:
        self._add_population_terms([term for term in self.formula.terms if not _is_offset(term)])
        for varying in self.formula.varying:
            self._add_varying_terms(varying)
        if not self.summands:
            raise ModelError(
                "The formula has no terms.", f"For a mean alone, write: {self.formula.outcome} ~ 1"
            )
        linear_predictor = self.generate_name("eta")
        self.lines.append(f"{linear_predictor} = {' + '.join([*self.summands, *self.offsets])}")
        self._add_likelihood(linear_predictor)
        return self.lines

    def _create_name_generator(self, taken_names: Collection[str]) -> NameGenerator:
        """Return a generator that avoids `taken_names`, the data's columns and every word in the formula."""
        formula = self.formula
        terms = [*formula.terms, *[*(varying.groups, *varying.terms) for varying in formula.varying]]
        texts = [formula.outcome, *formula.options.values(), *[*term for term in terms]]
        reserved_names = {*re.findall(r"\w+", " ".join(texts)), *taken_names}
        # The first formula of a model has unprefixed names. Later ones are prefixed by their outcomes.
        has_unprefixed_formula = any(name.rstrip("_") == "eta" for name in taken_names)
        prefix = self.outcome_name if has_unprefixed_formula else ""
        return NameGenerator(lambda name: name in reserved_names or name in self.namespace.data, prefix)

    def _resolve_family(self) -> tuple[FormulaFamily, str]:
        """Return the family and the name of the link, from the options or by default."""
        options = {name: value.strip("\"'") for name, value in self.formula.options.items()}
        has_trials = "trials" in options
        spelling = options.get("family", "Binomial" if has_trials else "Normal")
        family = _FAMILY_BY_SPELLING.get(spelling.lower().replace("_", "").removesuffix("()"))
        if family is None:
            all_names = format_list(FORMULA_FAMILIES, len(FORMULA_FAMILIES))
            hint = format_suggestion(spelling, FORMULA_FAMILIES) or f"There are {all_names}."
            raise ModelError(
                f"A formula has no family {spelling}.",
                f"{hint} For another, override {self.outcome_name} ~ ...",
            )
        if family is FORMULA_FAMILIES["Binomial"] and not has_trials and self._has_binary_outcome():
            family = FORMULA_FAMILIES["Bernoulli"]  # as R's binomial() means
        link = options.get("link", family.links[0])
        if family.is_log_scale and link == "log":
            link = "identity"
        if link not in family.links:
            raise ModelError(f"{family.name} has no link {link}.", f"It has {format_list(family.links)}.")
        if family.has_trials != has_trials:
            raise ModelError(f"{family.name} {'takes no' if has_trials else 'needs'} trials=.")
        return family, link

    def _has_binary_outcome(self) -> bool:
        column = evaluate_column(self.namespace, self.outcome_expression)
        return not column.is_numeric or bool(np.nanmax(column.to_numbers()) <= 1)

    def _compute_outcome_scale(self) -> _OutcomeScale:
        if self.link in PROBABILITY_LINKS:
            return _OutcomeScale(0.0, 1.0, 1.0)
        column = evaluate_column(self.namespace, self.outcome_expression)
        if not column.is_numeric and len(column.labels or ()) == 2:
            raise ModelError(
                f"{self.outcome_expression} has two labels, and no numbers.", "Add: family=Bernoulli"
            )
        values = column.to_numbers()
        offset = sum(evaluate_column(self.namespace, text).to_numbers() for text in self.offsets)
        with np.errstate(all="ignore"):
            if self.family.is_log_scale:
                values = np.log(values)
            adjusted = np.ravel(values - offset if self.link == "identity" else values / np.exp(offset))
        is_finite = np.isfinite(adjusted)
        adjusted = adjusted[is_finite] if is_finite.any() else np.zeros(1)
        if self.link == "identity":
            scale = compute_scale(adjusted)
            return _OutcomeScale(compute_center(adjusted), scale, scale)
        log_mean = round(math.log(adjusted.mean()), 2) if adjusted.mean() > 0 else 0.0
        return _OutcomeScale(log_mean, 1.0, compute_scale(values))

    def _add_population_terms(self, terms: Sequence[Term]) -> None:
        """Add the intercept and the slopes that do not vary by group."""
        has_intercept = () in terms
        columns = build_design_columns(self.namespace, terms, MAX_COEFFICIENTS)
        columns = [column for column in columns if column.operands]
        link_scale = self.outcome_scale.link_scale
        if not has_intercept:  # the slopes must also account for the outcome's mean
            link_scale = math.hypot(link_scale, self.outcome_scale.link_center)
        marginal_scales = [compute_scale(column.values, not has_intercept) for column in columns]
        scales = compute_column_scales(columns, not has_intercept, marginal_scales)
        centering_terms = []
        for column, scale in zip(columns, scales, strict=True):
            if has_intercept and np.nanmin(column.values) == np.nanmax(column.values):
                raise ModelError(f"{column.expression} is the same in every row, so it has no slope.")
            slope = self.generate_name("b", *column.words)
            self.lines.append(f"{slope} ~ {format_slope_prior(link_scale, scale)}")
            self.summands.append(column.format_product(slope))
            if center := compute_center(column.values, scale):
                centering_terms.append(f"{format_subtraction(center)}*{slope}")
        if has_intercept:
            self._add_intercept(centering_terms)

    def _add_intercept(self, centering_terms: Sequence[str]) -> None:
        """Add the intercept. Its prior applies at the predictors' means, which `centering_terms` subtract."""
        intercept = self.generate_name("intercept")
        prior = format_intercept_prior(self.outcome_scale.link_center, self.outcome_scale.link_scale)
        self.summands.insert(0, intercept)
        if not centering_terms:
            self.lines.insert(0, f"{intercept} ~ {prior}")
            return
        centered = self.generate_name("b0")
        self.lines.insert(0, f"{centered} ~ {prior}  # the intercept where the predictors are at their means")
        self.lines.append(f"{intercept} = {centered} {' '.join(centering_terms)}")

    def _add_varying_terms(self, varying: VaryingTerms) -> None:
        group_expressions = [translate_atom(self.namespace, atom) for atom in varying.groups]
        for text in group_expressions:
            evaluate_column(self.namespace, text).factorize()  # raises if the column cannot define groups
        index = ", ".join(group_expressions)
        group_words = [get_atom_label(atom) for atom in varying.groups]
        columns = build_design_columns(self.namespace, varying.terms, _MAX_VARYING_COEFFICIENTS)
        if varying.is_correlated and () in varying.terms:
            # With a correlated intercept, centering is a reparameterization, and it decorrelates the posterior.
            columns = [
                column.subtract_center() if is_far_from_zero(column.values) else column for column in columns
            ]
        marginal_scales = [compute_scale(column.values) for column in columns]
        scales = self.outcome_scale.link_scale / compute_column_scales(columns, True, marginal_scales)
        if varying.is_correlated and len(columns) > 1:
            self._add_correlated_coefficients(index, group_words, columns, scales)
            return
        for column, scale in zip(columns, scales, strict=True):
            coefficient = self.generate_name("u", *group_words, *column.words)
            sd = self.generate_name("sd", *group_words, *column.words)
            self.lines.append(f"{sd} ~ {format_group_scale_prior([scale])}")
            self.lines.append(f"{coefficient}[{index}] ~ Normal(0, {sd})")
            self.summands.append(column.format_product(f"{coefficient}[{index}]"))

    def _add_correlated_coefficients(
        self, index: str, group_words: Sequence[str], columns: Sequence[DesignColumn], scales: np.ndarray
    ) -> None:
        """Add one multivariate normal vector for each level of `index`, with an element for each of `columns`."""
        size = len(columns)
        coefficients = self.generate_name("u", *group_words)
        sd = self.generate_name("sd", *group_words)
        correlation = self.generate_name("corr", *group_words)
        labels = ", ".join(":".join(column.words) or "intercept" for column in columns)
        self.lines += [
            f"{sd}[{size}] ~ {format_group_scale_prior(scales)}",
            f"{correlation} ~ LKJ({size}, 2)",
            f"{coefficients}[{index}, {size}] ~ MvNormal(0, outer({sd}, {sd})*{correlation})  # {labels}",
        ]
        for element, column in enumerate(columns):
            self.summands.append(column.format_product(f"{coefficients}[{index}, {element}]"))

    def _add_likelihood(self, linear_predictor: str) -> None:
        """Add the priors of the family's auxiliary parameters, the outcome's distribution and its `observe`."""
        options = self.formula.options
        family = self.family
        fields = {}
        for parameter, prior in family.priors.items():
            fields[parameter] = self.generate_name(parameter)
            scale = format_rounded(self.outcome_scale.response_scale)
            self.lines.append(f"{fields[parameter]} ~ {prior.format(s=scale)}")
        if self.link == family.linked_argument:
            fields["m"] = f"{self.link}={linear_predictor}"
        else:
            fields["m"] = INVERSE_LINKS[self.link].format(linear_predictor)
        if family.has_trials:
            fields["n"] = translate_trials(self.namespace, options["trials"], self.outcome_expression)
        distribution = family.template.format(**fields)
        if "event" in options:
            distribution = (
                f"Censored({distribution}, event={translate_atom(self.namespace, options['event'])})"
            )
        self.lines.append(f"{self.outcome_name} ~ {distribution}")
        if self.outcome_name == self.outcome_expression:
            self.lines.append(f"observe {self.outcome_name}")
        else:
            self.lines.append(f"observe {self.outcome_name} = {self.outcome_expression}")


def _is_offset(term: Term) -> bool:
    return len(term) == 1 and get_atom_function(term[0]) == "offset"
