"""One scalar quantity across the models of a graph: where it has the same meaning, and its posterior in each."""

from collections.abc import Mapping
from dataclasses import dataclass

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.language.regression.terms import RegressionTerm, TermKey
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.model_space.matching import (
    compute_reference_point,
    is_shifted,
    list_matchable_terms,
    match_terms,
)
from ppc_widgets.model_space.model_graph import ModelGraph
from ppc_widgets.model_space.results import PosteriorByModel
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.reporting.report import format_convergence_warnings
from ppc_widgets.text import format_list


@dataclass(frozen=True)
class ModelQuantity:
    """The quantity in one model: `value` times `unit_ratio`. `alias` is its name there, if that is another name."""

    value: Expr
    unit_ratio: float = 1.0
    alias: str | None = None


@dataclass(frozen=True)
class SharedQuantity:
    """The user's `expression` in each model where it has one meaning, with `remarks` on aliases and omitted models."""

    expression: str
    by_model: Mapping[str, ModelQuantity]
    remarks: tuple[str, ...]


def resolve_quantity(graph: ModelGraph, expression: str) -> SharedQuantity:
    """Find the scalar `expression` in the models of `graph`, without fitting any.

    The name of a coefficient is matched to the corresponding coefficient of each model. Any other expression is
    compiled in each model. Raises ModelError if it compiles in none, or is not a scalar function of the parameters.
    """
    statement = parse_statement("test", expression)
    name = expression.replace(" ", "")
    reference_model = _find_reference_model(graph, name)
    if reference_model is None:
        quantities = _compile_in_each_model(graph, statement)
    else:
        quantities = _match_coefficient(graph, reference_model, name)
    if any(quantity.value.shape or RNG_NAME in quantity.value.references for quantity in quantities.values()):
        raise ModelError(
            f"{expression} must be a single number.",
            'Choose an element or a summary: b[0], a["label"] or sd(a).',
        )
    remarks = [
        f"In {model} it is {quantity.alias}." for model, quantity in quantities.items() if quantity.alias
    ]
    comparable = _drop_shifted_intercepts(graph, quantities)
    omitted = [model for model in graph.models if model not in comparable]
    incomparable = [
        model for model in omitted if model in quantities or name in graph.models[model].graph.parameters
    ]
    if incomparable:
        remarks.append(f"In {format_list(incomparable)} it has another scale or meaning, so it is left out.")
    if absent := [model for model in omitted if model not in incomparable]:
        remarks.append(f"It is not in {format_list(absent)}.")
    return SharedQuantity(expression, comparable, tuple(remarks))


def evaluate_quantity(quantity: SharedQuantity, sources: Mapping[str, ModelSource]) -> PosteriorByModel:
    """Return the draws of `quantity` in each of its models, whose fits are `sources`."""
    remarks = list(quantity.remarks)
    draws = {}
    for name, model_quantity in quantity.by_model.items():
        source = sources[name]
        draws[name] = source.draws.evaluate(model_quantity.value) * model_quantity.unit_ratio
        remarks += [
            f"{name}: {warning}" for warning in format_convergence_warnings(source.diagnostics.problems)
        ]
    return PosteriorByModel(quantity.expression, draws, tuple(remarks))


def _is_coefficient(term: RegressionTerm, name: str) -> bool:
    return term.name == name and not term.groups


def _is_derived_parameter(graph: Graph, name: str) -> bool:
    return name in graph.nodes and name not in graph.random and bool(graph.nodes[name].value.references)


def _find_reference_model(graph: ModelGraph, name: str) -> str | None:
    """Return the first model of `graph` in which `name` is a common coefficient.

    The result is None if another model derives a node of that name, as a formula does its `intercept`. The name then
    refers to that node in every model.
    """
    reference_model = None
    for model_name, model in graph.models.items():
        if any(_is_coefficient(term, name) for term in list_matchable_terms(graph.get_outcomes(model_name))):
            if reference_model is None:
                reference_model = model_name
        elif _is_derived_parameter(model.graph, name):
            return None
    return reference_model


def _match_coefficient(graph: ModelGraph, reference_model: str, name: str) -> dict[str, ModelQuantity]:
    """Return the coefficient of each model that matches the coefficient `name` of `reference_model`, in its units."""
    quantities = {}
    for model_name in graph.models:
        for reference, term in match_terms(
            graph.get_outcomes(reference_model), graph.get_outcomes(model_name)
        ):
            if _is_coefficient(reference, name):
                assert term.value is not None
                alias = None if term.name == name else term.name
                quantities[model_name] = ModelQuantity(term.value, term.scale / reference.scale, alias)
    return quantities


def _compile_in_each_model(graph: ModelGraph, statement: Statement) -> dict[str, ModelQuantity]:
    """Return `statement` in each model in which it compiles. If there is none, raise the first model's error."""
    quantities = {}
    errors = []
    for name, model in graph.models.items():
        try:
            value = model.scope.copy_scope().compile_statement(statement)
            quantities[name] = ModelQuantity(model.scope.lower_for_evaluation(value))
        except ModelError as error:
            errors.append(error)
    if not quantities:
        raise errors[0]
    return quantities


def _drop_shifted_intercepts(
    graph: ModelGraph, quantities: Mapping[str, ModelQuantity]
) -> dict[str, ModelQuantity]:
    """Return `quantities` without those that are intercepts at other predictor values than in an earlier model."""
    reference_point: dict[TermKey, float] = {}
    comparable = {}
    for name, quantity in quantities.items():
        point = compute_reference_point(graph.get_outcomes(name), quantity.value)
        if not any(
            is_shifted(point[key], reference_point[key]) for key in point.keys() & reference_point.keys()
        ):
            reference_point.update(point)
            comparable[name] = quantity
    return comparable
