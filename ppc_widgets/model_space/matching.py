"""Matching of the coefficients that have the same meaning in two models."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import Expr, has_untraceable_call, walk_expressions
from ppc_widgets.language.regression.terms import (
    INTERCEPT_KEY,
    OutcomeStructure,
    RegressionTerm,
    TermKey,
    Terms,
)

type TermPair = tuple[RegressionTerm, RegressionTerm]

_SHIFT_TOLERANCE = 0.01  # in standard deviations of a design column
_DIFFERENCE_STEP = 1e-6


def match_terms(first: Sequence[OutcomeStructure], second: Sequence[OutcomeStructure]) -> list[TermPair]:
    """Return the pairs of terms that have the same meaning in the outcomes `first` and `second`.

    Both terms of a pair have a `value`. The ratio of their `scale` converts between their units.
    """
    pairs: list[TermPair] = []
    for old_outcome, new_outcome in zip(first, second, strict=False):
        if old_outcome.values_hash != new_outcome.values_hash:
            continue
        for name, old_argument in old_outcome.arguments.items():
            new_argument = new_outcome.arguments.get(name)
            if new_argument is not None and new_argument.link == old_argument.link:
                pairs += _match_argument_terms(old_argument.terms, new_argument.terms)
    return pairs


def list_matchable_terms(outcomes: Sequence[OutcomeStructure]) -> list[RegressionTerm]:
    """Return the terms of `outcomes` that `match_terms` can pair with those of another model."""
    return [term for term, _ in match_terms(outcomes, outcomes)]


def find_unshared_terms(
    first: Sequence[OutcomeStructure], second: Sequence[OutcomeStructure]
) -> list[RegressionTerm]:
    """Return the terms of `first` that `second` lacks, or has under another name or in other units."""
    shared_terms = {
        old
        for old, new in match_terms(first, second)
        if old.name == new.name and math.isclose(old.scale, new.scale)
    }
    return [term for term in list_matchable_terms(first) if term not in shared_terms]


def find_recoded_variables(old_terms: Terms, new_terms: Terms) -> set[str]:
    """Return the variables that have common terms in both `old_terms` and `new_terms`, but with other columns."""
    removed = _find_exclusive_variables(old_terms, new_terms)
    added = _find_exclusive_variables(new_terms, old_terms)
    recoded = removed & added
    shared_pairs = [(old, new) for old, new in _pair_by_key(old_terms, new_terms) if not old.groups]
    if has_intercept(old_terms) and has_intercept(new_terms):
        return recoded
    if has_intercept(old_terms) or has_intercept(new_terms):
        # The first level of a factor may have replaced the intercept.
        return recoded | ((removed | added) & {old.variable for old, _ in shared_pairs})
    return recoded | {old.variable for old, new in shared_pairs if is_shifted(old.center, new.center)}


def has_intercept(terms: Terms) -> bool:
    """Return whether `terms` have an intercept that can absorb a shift: a common one, or unpooled ones by group."""
    return any(term.is_intercept and not term.is_pooled for term in terms.values())


def is_shifted(first_center: float, second_center: float) -> bool:
    """Return whether two positions along a standardized design column differ by more than rounding."""
    return abs(first_center - second_center) > _SHIFT_TOLERANCE


def compute_reference_point(outcomes: Sequence[OutcomeStructure], value: Expr) -> dict[TermKey, float]:
    """Return the values of the predictors at which the scalar `value` is an intercept of one of `outcomes`.

    The result has the position along each common term's standardized column. It is empty unless `value` is a
    function of one argument's coefficients that depends on its intercept.
    """
    if has_untraceable_call([value]):
        return {}
    for outcome in outcomes:
        for argument in outcome.arguments.values():
            terms = {key: term for key, term in argument.terms.items() if not term.groups}
            if INTERCEPT_KEY not in terms or not value.references <= {term.node for term in terms.values()}:
                continue
            differences = _compute_finite_differences(value, terms)
            intercept_difference = differences.pop(INTERCEPT_KEY)
            if intercept_difference:
                return {
                    key: difference / intercept_difference / terms[key].scale - terms[key].center
                    for key, difference in differences.items()
                }
    return {}


def _compute_finite_differences(value: Expr, terms: Terms) -> dict[TermKey, float]:
    """Return the change in `value` for a small step from 0 in the coefficient of each of `terms`."""
    batch_size = len(terms) + 1  # the origin, then one step for each term
    inputs = {
        expr.name: np.zeros((batch_size, *expr.shape)) for expr in walk_expressions([value]) if expr.name
    }
    for batch_index, term in enumerate(terms.values(), 1):
        if term.node in inputs:
            inputs[term.node].reshape(batch_size, -1)[batch_index, term.index or 0] = _DIFFERENCE_STEP
    at_origin, *at_steps = np.broadcast_to(evaluate_expression(value, inputs), batch_size).tolist()
    return {key: at_step - at_origin for key, at_step in zip(terms, at_steps, strict=True)}


def _match_argument_terms(old_terms: Terms, new_terms: Terms) -> Iterator[TermPair]:
    """Yield the terms with the same column whose meaning is unchanged by the other terms.

    Another baseline or center changes the meaning of the intercept, and of lower-order terms of the same variables.
    """
    pairs = _pair_by_key(old_terms, new_terms)
    recoded_variables = find_recoded_variables(old_terms, new_terms)
    recoded_inputs = set[str]()
    for term in (*old_terms.values(), *new_terms.values()):
        if term.variable in recoded_variables:
            recoded_inputs |= _get_input_names(term)
    shifted_groups = {old.groups for old, new in pairs if is_shifted(old.center, new.center)}
    has_common_shift = () in shifted_groups
    is_shift_absorbed = has_intercept(old_terms) or has_intercept(new_terms)
    for old, new in pairs:
        if not old.is_intercept:
            is_recoded = not recoded_inputs.isdisjoint(_get_input_names(old))
            has_new_meaning = is_recoded or (has_common_shift and not is_shift_absorbed)
        elif old.is_pooled:
            has_new_meaning = old.groups in shifted_groups
        else:
            has_new_meaning = old.groups in shifted_groups or has_common_shift or bool(recoded_variables)
        if old.value is not None and new.value is not None and not has_new_meaning:
            yield old, new


def _get_input_names(term: RegressionTerm) -> frozenset[str]:
    """Return the inputs of the regressor of `term`. If they are unknown, its parameter's name stands in for them."""
    return term.regressor.input_names or frozenset([term.node])


def _pair_by_key(old_terms: Terms, new_terms: Terms) -> list[TermPair]:
    return [(term, new_terms[key]) for key, term in old_terms.items() if key in new_terms]


def _find_exclusive_variables(terms: Terms, other_terms: Terms) -> set[str]:
    """Return the variables of the common `terms` whose columns are not among `other_terms`."""
    return {term.variable for key, term in terms.items() if key not in other_terms and not term.groups}
