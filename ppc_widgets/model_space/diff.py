"""The list of changes that lead from one model's regression structure to another's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ppc_widgets.distributions.metadata import NestedFamily
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.regression.terms import (
    INTERCEPT_KEY,
    LOCATION,
    ArgumentStructure,
    OutcomeStructure,
    RegressionTerm,
    Terms,
)
from ppc_widgets.model_space.matching import find_recoded_variables, has_intercept, is_shifted
from ppc_widgets.runtime.backend import xp


@dataclass(frozen=True)
class NestingConstraint:
    """The constraint under which the larger of two models equals the smaller.

    Attributes
    ----------
    label : str
        The name of the constrained quantity, such as "1/nu".
    value : Expr
        The constrained quantity, a scalar in the larger model.
    point : float
        Its value under the constraint.
    is_second_larger : bool
        Whether the second model of the comparison is the larger one.
    """

    label: str
    value: Expr
    point: float
    is_second_larger: bool


@dataclass(frozen=True)
class ModelChange:
    """One difference between two models, with its `label`, and its `constraint` if it makes them nested."""

    label: str
    constraint: NestingConstraint | None = None


def diff_models(
    first: Sequence[OutcomeStructure], second: Sequence[OutcomeStructure]
) -> list[ModelChange] | None:
    """Return the changes from the outcomes `first` to `second`, or None if they observe different columns.

    Differences with the same label, such as the terms of one factor, are one change.
    """
    if [outcome.columns_hash for outcome in first] != [outcome.columns_hash for outcome in second]:
        return None
    changes: dict[str, ModelChange] = {}
    for old, new in zip(first, second, strict=True):
        suffix = f" in {new.name}" if len(first) > 1 else ""
        for change in _diff_outcome(old, new):
            label = change.label + suffix
            # A change of several parameters has no single constraint.
            changes[label] = ModelChange(label, None if label in changes else change.constraint)
    return list(changes.values())


def format_family(names: Sequence[str]) -> str:
    """Return the family `names`, outermost first, as in "ZeroInflated(Poisson)"."""
    outer, *inner = names
    return f"{outer}({', '.join(inner)})" if inner else outer


def _diff_outcome(old: OutcomeStructure, new: OutcomeStructure) -> Iterator[ModelChange]:
    """Yield the changes in the observed values, the family, and each argument that `old` and `new` share."""
    has_new_values = old.values_hash != new.values_hash
    has_new_family = old.family_names != new.family_names
    if has_new_values:
        yield ModelChange(f"{old.observed_expression} → {new.observed_expression}")
    if has_new_family:
        yield _diff_families(old, new)
    else:
        for name in sorted(old.arguments.keys() ^ new.arguments.keys()):
            yield ModelChange(f"change {name}")
    shared = {
        name: (argument, new.arguments[name])
        for name, argument in old.arguments.items()
        if name in new.arguments
    }
    has_new_link = any(
        old_argument.link != new_argument.link for old_argument, new_argument in shared.values()
    )
    for name, (old_argument, new_argument) in shared.items():
        if name != LOCATION and (change := _diff_auxiliary_argument(name, old_argument, new_argument)):
            yield change
            continue
        if old_argument.link != new_argument.link and not has_new_family:
            yield ModelChange(f"{old_argument.link} → {new_argument.link}{_format_target('for', name)}")
        # A new family or link implies another enclosing expression, and a new scale implies other priors.
        compare_outer = not (has_new_family or has_new_link)
        if change := _diff_other_summands(name, old_argument, new_argument, compare_outer=compare_outer):
            yield change
        compare_priors = not (has_new_values or has_new_link)
        yield from _diff_terms(name, old_argument.terms, new_argument.terms, compare_priors=compare_priors)


def _format_target(preposition: str, argument_name: str) -> str:
    """Return a suffix such as " to sigma" for a label. The location is implied, so it has none."""
    return "" if argument_name == LOCATION else f" {preposition} {argument_name}"


def _diff_families(old: OutcomeStructure, new: OutcomeStructure) -> ModelChange:
    """Return the change of family. Its label omits the wrappers if only the innermost family differs."""
    old_names = old.family_names
    new_names = new.family_names
    if old_names[:-1] == new_names[:-1]:
        label = f"{old_names[-1]} → {new_names[-1]}"
    else:
        label = f"{format_family(old_names)} → {format_family(new_names)}"
    constraint = _find_family_constraint(old, new, is_second_larger=True)
    return ModelChange(label, constraint or _find_family_constraint(new, old, is_second_larger=False))


def _find_nested_family(smaller: OutcomeStructure, larger: OutcomeStructure) -> NestedFamily | None:
    """Return how the family of `smaller` is a special case of that of `larger`, or None if it is not one."""
    if larger.family_names[1:] == smaller.family_names:
        return larger.families[0].find_nested_family(None)
    if len(smaller.families) != len(larger.families):
        return None
    pairs = zip(smaller.families, larger.families, strict=True)
    differing_pairs = [
        (special, general) for special, general in pairs if special.__name__ != general.__name__
    ]
    if len(differing_pairs) != 1:
        return None
    special, general = differing_pairs[0]
    return general.find_nested_family(special)


def _find_family_constraint(
    smaller: OutcomeStructure, larger: OutcomeStructure, *, is_second_larger: bool
) -> NestingConstraint | None:
    """Return the constraint on one scalar parameter under which the family of `larger` is that of `smaller`."""
    nested = _find_nested_family(smaller, larger)
    if nested is None:
        return None
    argument = larger.arguments[nested.argument]
    if argument.expr.shape or not argument.is_estimated:
        return None
    if nested.is_reciprocal:
        reciprocal = apply_function(xp.reciprocal, [argument.expr])
        return NestingConstraint(f"1/{nested.argument}", reciprocal, nested.value, is_second_larger)
    return NestingConstraint(nested.argument, argument.expr, nested.value, is_second_larger)


def _diff_auxiliary_argument(name: str, old: ArgumentStructure, new: ArgumentStructure) -> ModelChange | None:
    """Return the change if the argument `name` gained or lost its only predictor, or was fixed or freed."""
    if old.link != new.link:
        if variable := _find_only_predictor(old, new):
            return ModelChange(f"add {variable} to {name}")
        if variable := _find_only_predictor(new, old):
            return ModelChange(f"remove {variable} from {name}")
    if old.is_estimated != new.is_estimated:
        return ModelChange(f"estimate {name}" if new.is_estimated else f"fix {name}")
    return None


def _find_only_predictor(constant: ArgumentStructure, regression: ArgumentStructure) -> str | None:
    """Return "x" if `constant` is like `sigma` and `regression` is like `sigma*exp(c*x)`, and otherwise None."""
    if constant.link != "identity" or list(constant.terms) != [INTERCEPT_KEY]:
        return None
    variables = {term.variable for term in regression.terms.values() if not term.is_intercept}
    return variables.pop() if len(variables) == 1 else None


def _diff_other_summands(
    name: str, old: ArgumentStructure, new: ArgumentStructure, *, compare_outer: bool
) -> ModelChange | None:
    """Return the change in the nonlinear part or the offset of the argument `name`.

    If `compare_outer`, the expression that encloses the inverse link counts as part of the former.
    """
    if old.nonlinear_hashes != new.nonlinear_hashes or (compare_outer and old.outer_hash != new.outer_hash):
        return ModelChange(f"change the {name}" if name == LOCATION else f"change {name}")
    if old.offset_hash == new.offset_hash:
        return None
    if old.is_estimated:
        return ModelChange(f"change the offset{_format_target('of', name)}")
    return ModelChange(f"change {name}")


def _diff_terms(
    name: str, old_terms: Terms, new_terms: Terms, *, compare_priors: bool
) -> Iterator[ModelChange]:
    """Yield the recoded, added, removed and modified terms of the argument `name`."""
    recoded_variables = find_recoded_variables(old_terms, new_terms)
    for variable in sorted(recoded_variables):
        yield ModelChange(f"recode {variable}")
    if _is_intercept_redundant(old_terms, new_terms, recoded_variables):
        old_terms = _drop_intercept(old_terms)
        new_terms = _drop_intercept(new_terms)
    removed = _find_exclusive_terms(old_terms, new_terms, recoded_variables)
    added = _find_exclusive_terms(new_terms, old_terms, recoded_variables)
    if len(removed) == len(added) == 1 and _is_transformation(removed[0], added[0]):
        yield ModelChange(f"{removed[0].regressor.label} → {added[0].regressor.label}")
    else:
        yield from (_describe_addition(name, term) for term in added)
        yield from (_describe_removal(name, term) for term in removed)
    # Adding or removing a varying term also changes the joint prior of the others in its groups.
    changed_groups = {term.groups for term in (*added, *removed) if term.groups}
    for key, new in new_terms.items():
        if key not in old_terms or new.groups in changed_groups:
            continue
        if change := _diff_shared_term(old_terms[key], new, compare_priors=compare_priors):
            yield change


def _is_intercept_redundant(old_terms: Terms, new_terms: Terms, recoded_variables: set[str]) -> bool:
    """Return whether, on either side, an intercept for each group or level stands in for the common intercept."""
    terms = [*old_terms.values(), *new_terms.values()]
    if any(term.is_intercept and term.groups and not term.is_pooled for term in terms):
        return True
    has_recoded_factor = any(
        term.variable in recoded_variables and term.regressor.has_level for term in terms
    )
    return has_recoded_factor and has_intercept(old_terms) != has_intercept(new_terms)


def _drop_intercept(terms: Terms) -> Terms:
    return {key: term for key, term in terms.items() if key != INTERCEPT_KEY}


def _find_exclusive_terms(
    terms: Terms, other_terms: Terms, recoded_variables: set[str]
) -> list[RegressionTerm]:
    """Return the `terms` that `other_terms` lack, except those of `recoded_variables`."""
    return [
        term
        for key, term in terms.items()
        if key not in other_terms and term.variable not in recoded_variables
    ]


def _is_transformation(old: RegressionTerm, new: RegressionTerm) -> bool:
    """Return whether `old` and `new` are common terms of the same inputs, as `x` and `log(x)` are."""
    input_names = old.regressor.input_names
    return not (old.groups or new.groups) and bool(input_names) and input_names == new.regressor.input_names


def _describe_addition(argument_name: str, term: RegressionTerm) -> ModelChange:
    if term.groups:
        label = f"vary {term.description}{_format_target('in', argument_name)}"
    else:
        label = f"add {term.description}{_format_target('to', argument_name)}"
    return ModelChange(label, _create_zero_constraint(term, is_second_larger=True))


def _describe_removal(argument_name: str, term: RegressionTerm) -> ModelChange:
    label = f"remove {term.description}{_format_target('from', argument_name)}"
    return ModelChange(label, _create_zero_constraint(term, is_second_larger=False))


def _create_zero_constraint(term: RegressionTerm, *, is_second_larger: bool) -> NestingConstraint | None:
    """Return the constraint that removes `term`: its coefficient or its group-level standard deviation is 0."""
    if term.value is None:
        return None
    label = f"sd of {term.description}" if term.groups else term.name
    return NestingConstraint(label, term.value, 0.0, is_second_larger)


def _diff_shared_term(
    old: RegressionTerm, new: RegressionTerm, *, compare_priors: bool
) -> ModelChange | None:
    """Return the change in pooling, correlation, center or prior between two terms with the same column and groups."""
    if old.is_pooled != new.is_pooled:
        verb = "pool" if new.is_pooled else "unpool"
        return ModelChange(f"{verb} {new.description}")
    if old.is_correlated != new.is_correlated:
        verb = "correlate" if new.is_correlated else "uncorrelate"
        return ModelChange(f"{verb} effects by {':'.join(new.groups)}")
    # Only a correlation with the varying intercept can absorb a shift in the predictor of a varying slope.
    if new.is_pooled and not new.is_correlated and is_shifted(old.center, new.center):
        return ModelChange(f"recentre {new.description}")
    has_default_priors = old.has_default_prior and new.has_default_prior
    if compare_priors and not has_default_priors and old.prior_hash != new.prior_hash:
        return ModelChange(f"prior of {new.node}")
    return None
