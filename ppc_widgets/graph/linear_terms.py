"""Decomposition of an expression into an inverse link and the terms of a linear predictor, whatever its spelling."""

import operator

import numpy as np

from ppc_widgets.graph.expression import Expr, create_constant, create_reference, walk_expressions
from ppc_widgets.graph.rewriting import rewrite_expression

type Summand = tuple[np.ndarray, Expr]  # a constant factor, and an expression that is not a sum

# The reference that stands for the inverse link in the outer expression that `split_link` returns.
LINK_ARGUMENT_NAME = "<inverse link>"

# Fits of varying slopes were correct with a predictor's mean up to 50 sds from zero, and wrong at 350.
_FAR_FROM_ZERO_THRESHOLD = 25


def split_summands(expr: Expr) -> list[Summand]:
    """Return pairs (factor, term), from left to right, such that `expr` is the sum of `factor * term`."""
    summands = []
    stack = [(np.ones(()), expr)]
    while stack:
        factor, term = stack.pop()
        function = term.function
        args = term.args
        if function is operator.add or function is operator.sub:
            stack.append((factor if function is operator.add else -factor, args[1]))
            stack.append((factor, args[0]))
        elif function is operator.neg:
            stack.append((-factor, args[0]))
        elif function is operator.mul and args[0].is_constant:
            stack.append((factor * args[0].array, args[1]))
        elif function is operator.mul and args[1].is_constant:
            stack.append((factor * args[1].array, args[0]))
        elif function is operator.truediv and args[1].is_constant:
            stack.append((factor / args[1].array, args[0]))
        else:
            summands.append((factor, term))
    return summands


def split_link(expr: Expr) -> tuple[str, list[Summand], Expr | None]:
    """Decompose `expr` as `outer(inverse_link(linear_predictor))`.

    Returns
    -------
    link : {"identity", "log", "logit", "probit", "cloglog"}
        The name of the link function.
    summands : list of (ndarray, Expr)
        The terms of the linear predictor.
    outer : Expr or None
        `expr` with a reference to `LINK_ARGUMENT_NAME` in place of the inverse link. None if that is outermost.
    """
    summands = split_summands(expr)
    varying_summands = [(factor, term) for factor, term in summands if term.references]
    link_calls = [
        part for part in walk_expressions([expr]) if part.references and part.metadata.inverse_of_link
    ]
    if len(varying_summands) != 1 or not link_calls:
        return "identity", summands, None
    ((factor, term),) = varying_summands
    innermost_call = link_calls[0]
    link = str(innermost_call.metadata.inverse_of_link)
    predictor = split_summands(innermost_call.args[0])
    has_absorbable_factor = np.all(factor == 1) or (link == "log" and np.all(factor > 0))
    if len(summands) == 1 and term is innermost_call and has_absorbable_factor:
        offset = create_constant(np.log(factor))  # an exposure is an offset on the log scale
        return link, [*predictor, (np.ones(()), offset)], None
    if link == "log" and len(link_calls) == 2 and term is link_calls[1] and np.all(factor == -1):
        return "cloglog", predictor, None
    placeholder = create_reference(LINK_ARGUMENT_NAME, innermost_call.shape)
    (outer,) = rewrite_expression(
        [expr],
        rule=lambda part, _: placeholder if part is innermost_call else None,
        stop=lambda part: part is innermost_call,
    )
    return link, predictor, outer


def is_far_from_zero(column: np.ndarray) -> bool:
    """Return whether `column` varies and `abs(mean(column))` exceeds 25 standard deviations, as calendar years do."""
    return bool(np.ptp(column) > 0 and abs(np.mean(column)) > _FAR_FROM_ZERO_THRESHOLD * np.std(column))
