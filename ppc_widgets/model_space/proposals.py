"""Selection of the one-step changes that suit an outcome, each with the misfits that it may repair."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.checks.candidate_columns import is_grouping_column
from ppc_widgets.checks.misfit import Misfit, MisfitKind
from ppc_widgets.data.columns import Column
from ppc_widgets.distributions.metadata import PROBABILITY_LINKS
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.editor import OutcomeEditor, get_prior_family, replace_prior_family
from ppc_widgets.language.regression.edits import ModelEdit, Predictor
from ppc_widgets.language.regression.series import find_series_index
from ppc_widgets.language.regression.terms import ArgumentStructure, OutcomeStructure, RegressionTerm
from ppc_widgets.model_space.diff import format_family

_MAX_EXPANDED_PREDICTORS = 6  # whose transformations, interactions and varying slopes are proposed
_MAX_FACTOR_LEVELS = 5  # a factor with more levels is proposed only as a varying intercept
_SKEW_THRESHOLD = (
    1.1  # the ratio of mean to median above which a logarithm is the preferred repair of curvature
)


@dataclass(frozen=True)
class Candidate:
    """A change to one outcome.

    Attributes
    ----------
    description : str
        What the change does, such as "add x", or if `replaced` is set, what it introduces, such as "log(x)".
    edit : ModelEdit or None
        The statements of the change, or None if it is invalid for the model.
    repairs : tuple of Misfit
        The findings of the screen that the change addresses.
    replaced : str
        The family, link or variable that the change replaces, if any.
    """

    description: str
    edit: ModelEdit | None
    repairs: tuple[Misfit, ...] = ()
    replaced: str = ""


def propose_changes(
    model: CompiledModel, outcome: OutcomeStructure, columns: Mapping[str, Column]
) -> Iterator[Candidate]:
    """Yield the changes to `outcome` in `model`. Among repairs of one misfit, the preferred one comes first.

    `columns` are the candidate predictors, by their expressions.
    """
    editor = OutcomeEditor.create(model, outcome)
    if editor is not None:
        yield from _propose_families(editor)
    if outcome.location is None:
        return
    yield from _propose_priors(model, outcome.location)
    if editor is not None and editor.has_linear_predictor:
        yield from _PredictorProposer(editor, outcome.location, columns).propose_changes()


def _propose_families(editor: OutcomeEditor) -> Iterator[Candidate]:
    family_name = editor.family.__name__
    is_wrapped = len(editor.outcome.families) > 1
    for alternative in editor.family.alternative_families:
        if alternative.is_wrapper and is_wrapped:
            continue
        new_names = (alternative.name, family_name) if alternative.is_wrapper else (alternative.name,)
        repairs = tuple(Misfit(MisfitKind(kind)) for kind in alternative.misfits)
        yield Candidate(format_family(new_names), editor.replace_family(alternative), repairs, family_name)


def _propose_priors(model: CompiledModel, location: ArgumentStructure) -> Iterator[Candidate]:
    """Yield a prior with heavier tails for each random effect in `location` whose family has one."""
    for term in location.terms.values():
        family = get_prior_family(model, term.node) if term.is_pooled else None
        if family is None or not family.is_random_effect_prior:
            continue
        for alternative in family.alternative_families:
            if MisfitKind.TAILS in map(MisfitKind, alternative.misfits):
                edit = replace_prior_family(model, term.node, alternative)
                yield Candidate(
                    f"{alternative.name} for {term.node}", edit, (Misfit(MisfitKind.PRIOR, term.node),)
                )


class _PredictorProposer:
    """Proposes changes to the linear predictor `location` of the outcome of `editor`, from the candidate `columns`."""

    def __init__(
        self, editor: OutcomeEditor, location: ArgumentStructure, columns: Mapping[str, Column]
    ) -> None:
        self._editor = editor
        self._link = location.link
        self._columns = columns
        self._terms = list(location.terms.values())
        self._common_terms = [term for term in self._terms if not term.groups]
        self._predictors = [
            Predictor(expression, column)
            for expression, column in columns.items()
            if not column.missing_mask.any() and np.ptp(column.values)
        ]

    def propose_changes(self) -> Iterator[Candidate]:
        """Yield changes of link, new predictors, expansions of existing ones, autocorrelation, and removals."""
        editor = self._editor
        for link in PROBABILITY_LINKS:
            if link != self._link:
                yield Candidate(link, editor.replace_link(link), replaced=self._link)
        for predictor in self._find_unused_predictors():
            yield from self._propose_additions(predictor)
        main_effects = self._find_main_effects()
        for predictor, term in main_effects:
            yield from self._propose_transformations(predictor, term)
            repairs = (Misfit(MisfitKind.SPREAD, predictor.expression),)
            yield Candidate(
                f"add {predictor.expression} to sigma", editor.add_sigma_slope(predictor), repairs
            )
            yield from self._propose_varying_slopes(predictor)
        for (first, first_term), (second, second_term) in itertools.combinations(main_effects, 2):
            if not self._has_term([first.expression, second.expression]):
                edit = editor.add_product(first, second, [first_term, second_term])
                yield Candidate(f"add {first.expression}:{second.expression}", edit)
        if editor.supports_autocorrelation:
            edit = editor.add_autocorrelation(find_series_index(editor.model.scope, self._columns))
            yield Candidate("add autocorrelation", edit, (Misfit(MisfitKind.AUTOCORRELATION),))
        yield from self._propose_removals()

    def _find_unused_predictors(self) -> list[Predictor]:
        """Return the predictors that are no main effect, no group of an intercept, and in no other argument."""
        used_expressions = self._editor.find_auxiliary_inputs()
        for term in self._common_terms:
            used_expressions |= {term.variable, term.regressor.expression}
        intercept_groups = {term.groups for term in self._terms if term.is_intercept}
        return [
            predictor
            for predictor in self._predictors
            if predictor.expression not in used_expressions
            and (predictor.column.name,) not in intercept_groups
        ]

    def _find_main_effects(self) -> list[tuple[Predictor, RegressionTerm]]:
        """Return the first few quantitative predictors that have a common slope, each with that term."""
        main_effects = []
        for predictor in self._predictors:
            terms = [
                term
                for term in self._common_terms
                if predictor.expression in (term.regressor.label, term.regressor.expression)
            ]
            if terms and predictor.is_quantitative:
                main_effects.append((predictor, terms[0]))
        return main_effects[:_MAX_EXPANDED_PREDICTORS]

    def _has_term(self, variables: Sequence[str], groups: tuple[str, ...] = ()) -> bool:
        """Return whether the product of `variables`, in any order, has a coefficient that varies by `groups`."""
        return any(
            term.groups == groups and set(term.regressor.variables) == set(variables) for term in self._terms
        )

    def _propose_additions(self, predictor: Predictor) -> Iterator[Candidate]:
        """Yield the new `predictor` as a slope or a factor, and as the group of a varying intercept."""
        expression = predictor.expression
        column = predictor.column
        _, labels = column.factorize()
        group_repairs = (Misfit(MisfitKind.GROUPS, expression),)
        if predictor.is_quantitative:
            repairs = (Misfit(MisfitKind.TREND, expression), Misfit(MisfitKind.CURVATURE, expression))
            yield Candidate(f"add {expression}", self._editor.add_slope(predictor), repairs)
        elif len(labels) <= _MAX_FACTOR_LEVELS and all(isinstance(label, str | int) for label in labels):
            yield Candidate(f"add {expression}", self._editor.add_factor(predictor), group_repairs)
        is_row_identifier = not predictor.is_quantitative and len(labels) == len(column.values)
        if len(labels) > 2 and (
            is_grouping_column(column) or (is_row_identifier and self._identifies_row_effects())
        ):
            edit = self._editor.add_varying_term((column.name,))
            yield Candidate(f"vary intercept by {column.name}", edit, group_repairs)

    def _identifies_row_effects(self) -> bool:
        """Return whether an effect for each row is identified: the outcome is not binary and estimates no `sigma`."""
        sigma = self._editor.outcome.arguments.get("sigma")
        estimates_sigma = sigma is not None and sigma.is_estimated
        return not estimates_sigma and self._editor.family.label_kind != "binary"

    def _propose_transformations(self, predictor: Predictor, term: RegressionTerm) -> Iterator[Candidate]:
        """Yield the logarithm and the square of `predictor`, whose slope is `term`."""
        expression = predictor.expression
        values = predictor.values
        square = f"{expression}**2"
        if len(np.unique(values)) <= 2 or self._has_term([square]):
            return
        repairs = (Misfit(MisfitKind.CURVATURE, expression),)
        if values.min() > 0 and term.regressor.expression == expression:
            is_skewed = np.mean(values) > _SKEW_THRESHOLD * np.median(values)
            edit = self._editor.replace_with_log(predictor, term)
            yield Candidate(f"log({expression})", edit, repairs if is_skewed else (), replaced=expression)
        yield Candidate(f"add {square}", self._editor.add_product(predictor, predictor, [term]), repairs)

    def _propose_varying_slopes(self, predictor: Predictor) -> Iterator[Candidate]:
        """Yield a slope of `predictor` for each grouping of the model within which `predictor` varies."""
        columns = self._editor.model.namespace.columns
        for groups in dict.fromkeys(term.groups for term in self._terms if term.groups):
            if not all(group in columns for group in groups) or self._has_term(
                [predictor.expression], groups
            ):
                continue
            if _varies_within(predictor.values, [columns[group].values for group in groups]):
                edit = self._editor.add_varying_term(groups, predictor)
                yield Candidate(f"vary {predictor.expression} by {':'.join(groups)}", edit)

    def _propose_removals(self) -> Iterator[Candidate]:
        """Yield the removal of each variable and each random effect, unless no term would remain."""
        terms_by_variable = defaultdict(list)
        for term in self._terms:
            if term.is_pooled or (term.regressor.expression and not term.groups):
                terms_by_variable[term.variable, term.groups].append(term)
        for terms in terms_by_variable.values():
            if len(terms) < len(self._terms):
                yield Candidate(f"remove {terms[0].description}", self._editor.remove_terms(terms))


def _varies_within(values: np.ndarray, group_codes: Sequence[np.ndarray]) -> bool:
    """Return whether `values` differ within some combination of the columns `group_codes`."""
    group_count = np.unique(group_codes, axis=1).shape[1]
    return np.unique([*group_codes, values], axis=1).shape[1] > group_count
