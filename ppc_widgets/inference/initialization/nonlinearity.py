"""Find the parameters that can make a posterior multimodal or long-tailed, from the model's expressions."""

import operator
from dataclasses import dataclass

import numpy as np

from ppc_widgets.distributions.mixtures import Mixture
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, walk_expressions
from ppc_widgets.graph.linear_terms import split_link
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_arguments, iterate_distributions

_AFFINE_FUNCTIONS = (operator.add, operator.sub, operator.neg)
_TEST_ARGUMENTS = np.linspace(-4, 4, 16)


@dataclass(frozen=True)
class Nonlinearity:
    """Names of parameters, by how they enter the model. All sets are empty for a generalized linear model.

    Attributes
    ----------
    nonlinear
        Parameters inside a nonlinear function of an array, other than a link function.
    non_monotone
        The subset of `nonlinear` inside a periodic or even function, such as a period or a line position.
    mixture
        Parameters of a `Mixture`.
    """

    nonlinear: frozenset[str]
    non_monotone: frozenset[str]
    mixture: frozenset[str]


def find_nonlinearity(graph: Graph) -> Nonlinearity:
    """Classify the parameters of `graph` without evaluating its density."""
    parameters = frozenset(graph.parameters)
    nodes = [
        node
        for name, node in graph.random.items()
        if name in graph.observed_ancestors or name in graph.observed
    ]
    distributions = [node.distribution for node in nodes]
    mixture: set[str] = set()
    arguments: list[Expr] = []
    nonlinear: set[str] = set()
    for distribution in graph.inline_recursions(distributions):
        arguments += [
            expr
            for _, _, expr in iterate_arguments(distribution)
            if expr.references and expr.function is not None
        ]
        for part in iterate_distributions(distribution):
            if get_distribution_op(part).family is Mixture:
                mixture |= part.references
    non_monotone: set[str] = set()
    for expr in walk_expressions(term for argument in arguments for term in _remove_link(argument)):
        if _is_nonlinear(expr, parameters):
            nonlinear |= expr.references
            if _is_non_monotone(expr):
                non_monotone |= expr.references
    return Nonlinearity(parameters & nonlinear, parameters & non_monotone, parameters & mixture)


def _remove_link(argument: Expr) -> list[Expr]:
    """Return the terms of the linear predictor, or `argument` itself if its link is not outermost."""
    _, terms, outer = split_link(argument)
    return [term for _, term in terms] if outer is None else [argument]


def _is_nonlinear(expr: Expr, parameters: frozenset[str]) -> bool:
    """Return whether the outermost function of `expr` is nonlinear in one parameter, the others being fixed."""
    function = expr.function
    if function is None or expr.size == 1 or function in _AFFINE_FUNCTIONS:
        return False
    if not expr.metadata.is_traceable or expr.metadata.step_count:  # a Python function or a loop
        return True
    if function is operator.mul:
        return bool(expr.args[0].references & expr.args[1].references & parameters)
    if function is operator.truediv:
        return bool(expr.args[1].references & parameters)
    return all(event_ndim == 0 for event_ndim in expr.arg_event_ndims)


def _is_non_monotone(expr: Expr) -> bool:
    """Return whether a nonlinear function is periodic or even. Functions of one argument are evaluated."""
    function = expr.function
    if function is None or not expr.metadata.is_traceable or expr.arg_event_ndims != (0,):
        return function is operator.mul or function is operator.mod
    if expr.args[0].name is not None:  # involves no data, like the square of a standard deviation
        return False
    with np.errstate(all="ignore"):
        differences = np.diff(function(_TEST_ARGUMENTS[None]))
    return bool((differences > 0).any() and (differences < 0).any())
