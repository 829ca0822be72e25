"""Log densities at fixed parameter values, which detect a change in the results of a user's function."""

import contextlib
from collections.abc import Mapping

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import build_factors
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import has_untraceable_call
from ppc_widgets.graph.nodes import Node

_SPACED_DRAW_COUNT = 8
_EXTREME_DRAW_COUNT = 16
_DISPERSION_FACTOR = 2.0


def probe_density(graph: Graph, draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """Evaluate each node's log density at points inside and around the posterior.

    Parameters
    ----------
    graph
        The model's graph.
    draws
        Posterior draws by node name, each of shape (draw, *shape).

    Returns
    -------
    numpy.ndarray
        Shape (point, node), with NaN where a user's function raises. The points depend on `draws` alone.
        Empty if no density calls a user's function, since the model's fingerprint then determines it.
    """
    distributions = [node.distribution for node in graph.random.values()]
    if not draws or not has_untraceable_call(graph.inline_recursions(distributions)):
        return np.empty((0, 0))
    terms = [factor.build_log_density() for factor in build_factors(graph)]
    program = Program([term for term in terms if term.references <= draws.keys()])
    indices = _select_draw_indices(draws)
    points = [{name: values[[index]] for name, values in draws.items()} for index in indices]
    means = {name: values.mean(axis=0) for name, values in draws.items()}
    points += [
        {name: _disperse_value(graph.nodes[name], value, means[name]) for name, value in point.items()}
        for point in points
    ]
    densities = np.full((len(points), len(program.outputs)), np.nan)
    for row, point in zip(densities, points, strict=True):
        with contextlib.suppress(ModelError), np.errstate(all="ignore"):
            row[:] = [np.sum(term) for term in program.run(point)]
    return densities


def _select_draw_indices(draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return evenly spaced indices, and those of the minimum and maximum of each node's first element."""
    columns = np.column_stack([values.reshape(len(values), -1)[:, 0] for values in draws.values()])
    extremes = np.column_stack([columns.argmin(axis=0), columns.argmax(axis=0)]).ravel()
    spaced = np.linspace(0, len(columns) - 1, _SPACED_DRAW_COUNT).astype(int)
    return np.union1d(spaced, extremes[:_EXTREME_DRAW_COUNT])


def _disperse_value(node: Node, value: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Move `value` away from `mean` within the node's support, into regions that the function may have rejected."""
    dispersed = mean + _DISPERSION_FACTOR * (value - mean)
    support = node.value.support
    return dispersed if support is not None and np.all(support.contains(dispersed)) else value
