"""Posterior draws of a graph's sampled nodes, and the evaluation of expressions on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr

_CHUNK_ELEMENTS = 2**20  # of the largest intermediate array in one evaluation


@dataclass(frozen=True, eq=False)
class Draws:
    """The sampled nodes of `graph`.

    Attributes
    ----------
    graph : Graph
        The model whose nodes were sampled.
    chains : frozendict of str to ndarray
        Each node's draws, with shape (chain, step, *shape). Empty if nothing was sampled.
    """

    graph: Graph
    chains: frozendict[str, np.ndarray] = frozendict()

    @property
    def chain_shape(self) -> tuple[int, int]:
        """The numbers of chains and of steps. Without sampled nodes, two chains of one step."""
        for values in self.chains.values():
            return values.shape[0], values.shape[1]
        return 2, 1

    @cached_property
    def flat(self) -> dict[str, np.ndarray]:
        """Each node's draws with the chains concatenated, with shape (draw, *shape)."""
        return flatten_chains(self.chains)

    @property
    def count(self) -> int:
        """The number of draws in all chains. It is 1 if nothing was sampled."""
        return count_draws(self.flat)

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        """The observed data and the draws, as the inputs of a `Program`."""
        return {**self.graph.data, **self.flat}

    def evaluate(self, expression: Expr) -> np.ndarray:
        """Return the value of `expression` in each draw, with shape (draw, *expression.shape)."""
        (lowered,) = self.graph.inline_recursions([expression])
        return evaluate_in_chunks(lowered, self.inputs, self.count)


def flatten_chains(chains: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Reshape each array of `chains` from (chain, step, *shape) to (draw, *shape)."""
    return {
        name: values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])
        for name, values in chains.items()
    }


def count_draws(draws: Mapping[str, np.ndarray]) -> int:
    """Return the length of the batch axis of `draws`, which is 1 if `draws` is empty."""
    return max(map(len, draws.values()), default=1)


def evaluate_in_chunks(
    expression: Expr, inputs: Mapping[str, np.ndarray], count: int, total: bool = False
) -> np.ndarray:
    """Evaluate `expression` on a large batch with bounded memory.

    Parameters
    ----------
    expression : Expr
        An expression that refers to random nodes only.
    inputs : mapping of str to ndarray
        Each node's values, with a batch axis of length `count` or 1.
    count : int
        The length of the batch.
    total : bool
        Whether to return the sum of the expression's elements in place of the elements.
    """
    program = Program([expression])
    chunk_size = max(1, _CHUNK_ELEMENTS // program.max_element_count)
    result = np.empty((count,) if total else (count, *expression.shape))
    for start in range(0, count, chunk_size):
        rows = slice(start, start + chunk_size)
        chunk = {
            name: (values if len(values) == 1 else values[rows]).astype(float, copy=False)
            for name, values in inputs.items()
            if name in expression.references
        }
        (output,) = program.run(chunk)
        result[rows] = output.reshape(len(output), -1).sum(axis=1) if total else output
    return result
