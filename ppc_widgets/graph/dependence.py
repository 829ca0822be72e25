"""How a row of an expression depends on other rows.

Lags and cumulative sums of nodes are visible in an expression. Any other dependence, through an index or a
Python function, is found by changing one element of an input and comparing the values before and after.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ppc_widgets.errors import attach_location
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, walk_expressions
from ppc_widgets.graph.nodes import Node
from ppc_widgets.graph.ops.time_series import CumulativeSum, Lag, TimeSeriesOp

_PROBE_COUNT = 10


def find_time_operations(exprs: Iterable[Expr]) -> Iterator[tuple[TimeSeriesOp, Expr]]:
    """Yield each lag and cumulative sum of a random value in `exprs`, with its operand."""
    for expr in walk_expressions(exprs):
        if isinstance(expr.function, TimeSeriesOp):
            yield expr.function, expr.args[0]


def find_stepped_operations(graph: Graph) -> Iterator[tuple[Node, TimeSeriesOp]]:
    """Yield each operation for which one row is one step of a random process, with the node that uses it.

    These are the lags, and the cumulative sums of latent increments.
    """
    for node in graph.nodes.values():
        for operation, operand in find_time_operations([node.definition]):
            shapes = [graph.nodes[name].value.shape for name in operand.references & graph.parameters.keys()]
            if isinstance(operation, Lag) or operand.shape in shapes:
                yield node, operation


def require_contiguous_increments(graph: Graph) -> None:
    """Raise ModelError if a latent process has no value for a skipped time."""
    for node, operation in find_stepped_operations(graph):
        if isinstance(operation, CumulativeSum) and operation.timeline.spacing is not None:
            with attach_location(node.location):
                operation.timeline.spacing.require_contiguous("a cumsum of latent increments")


def choose_probes(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield flat indices (target, source): copying the source to the target changes that element the most.

    The first element along the last axis is never a target, since it may serve as a series' initial value.
    """
    is_candidate = ~np.isnan(values)
    is_candidate[..., 0] = False
    candidates = np.flatnonzero(is_candidate)
    if not candidates.size:
        return
    extremes = [int(np.nanargmin(values)), int(np.nanargmax(values))]
    targets = [index for index in extremes if is_candidate.flat[index]]  # these affect a running maximum
    targets.extend(np.random.default_rng(0).permutation(candidates)[:_PROBE_COUNT])
    for target in dict.fromkeys(targets):
        distances = np.abs(values.flat[extremes] - values.flat[target])
        yield int(target), extremes[np.argmax(distances)]


def find_changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return a mask of the elements that differ beyond rounding. A change of shape is not comparable."""
    if before.shape != after.shape:
        return np.zeros((), bool)
    return ~np.isclose(before, after, rtol=1e-12, atol=0, equal_nan=True)


def crosses_rows(changed_inputs: np.ndarray, changed_outputs: np.ndarray) -> bool:
    """Return whether an output changed in one row and an input in another, on their common leading axes."""
    common_ndim = 0
    for input_size, output_size in zip(changed_inputs.shape, changed_outputs.shape, strict=False):
        if input_size != output_size:
            break
        common_ndim += 1
    inputs = changed_inputs.any(axis=tuple(range(common_ndim, changed_inputs.ndim)))
    outputs = changed_outputs.any(axis=tuple(range(common_ndim, changed_outputs.ndim)))
    return bool(inputs.any() and outputs.any() and np.count_nonzero(inputs | outputs) > 1)
