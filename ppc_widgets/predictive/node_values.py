"""Read-only arrays by node name, as users get them from a fit, and the selection of their labeled elements."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import Draws, evaluate_in_chunks
from ppc_widgets.graph.expression import Expr
from ppc_widgets.inference.diagnostics import format_element_names
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.text import format_list, format_suggestion


def mask_missing(values: np.ndarray, may_be_missing: bool) -> np.ndarray:
    """Return `values` with its NaNs masked if `may_be_missing`, and otherwise unchanged."""
    return np.ma.masked_array(values, np.isnan(values)) if may_be_missing else values


class NodeValues(Picklable, Mapping[str, np.ndarray]):
    """Read-only arrays of shape (*batch_shape, *shape). A derived node is evaluated on first access.

    Parameters
    ----------
    scope : CheckScope
        Gives each node's expression.
    names : list of str
        The keys of the mapping.
    inputs : mapping of str to ndarray
        The values of the random nodes, with one batch axis.
    batch_shape : tuple of int
        The shape into which the batch axis is split.
    """

    _masks_missing_rows = False  # a fit's draws of an observed node exist to show its imputed values

    def __init__(
        self,
        scope: CheckScope,
        names: list[str],
        inputs: Mapping[str, np.ndarray],
        batch_shape: tuple[int, ...],
    ) -> None:
        self._scope = scope
        self._names = names
        self._inputs = inputs
        self._batch_shape = batch_shape
        self._cache: dict[str, np.ndarray] = {}

    @classmethod
    def wrap_draws(cls, scope: CheckScope, draws: Draws, by_chain: bool) -> Self:
        """Return the sampled nodes and those derived from them, with separate chain and step axes if `by_chain`."""
        inputs = draws.inputs
        available = {*inputs, *scope.graph.recursions}
        names = [
            name
            for name, value in scope.values.items()
            if name in draws.chains or (name not in scope.graph.observed and value.references <= available)
        ]
        return cls(scope, names, inputs, draws.chain_shape if by_chain else (math.prod(draws.chain_shape),))

    def evaluate(self, expression: Expr) -> np.ndarray:
        """Return `expression` for each draw or replication, masked where it is missing."""
        values = evaluate_in_chunks(
            self._scope.lower_for_evaluation(expression), self._inputs, math.prod(self._batch_shape)
        )
        return mask_missing(
            values.reshape(*self._batch_shape, *expression.shape), expression.missing_mask is not None
        )

    def _compute_node(self, name: str) -> np.ndarray:
        value = self._scope.values[name]
        needs_mask = self._masks_missing_rows and value.missing_mask is not None
        is_stored = name in self._inputs and len(self._inputs[name]) == math.prod(self._batch_shape)
        if is_stored and not needs_mask:
            return self._inputs[name].reshape(*self._batch_shape, *value.shape)
        return self.evaluate(value)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            hint = format_suggestion(str(name), self._names) or f"There are {format_list(self._names)}."
            raise KeyError(f"There are no draws of {name}. {hint}")
        if name not in self._cache:
            self._cache[name] = self._compute_node(name)
            self._cache[name].flags.writeable = False
        return self._cache[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __repr__(self) -> str:
        shapes = (f"{name} {(*self._batch_shape, *self._scope.values[name].shape)}" for name in self._names)
        return f"<Draws of {format_list(shapes, max_count=12)}>"


def select_elements(
    context: CheckContext, draws: Draws, chains: NodeValues, requested: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """Return the labels of some scalar elements, and their chains with shape (element, walker, step).

    `requested` has names of nodes in `chains`, or labels of their elements such as "a[Ramsey]". If it is empty,
    the parameters in `draws` are selected.
    """
    labels = []
    selected_chains = []
    for request in requested or _list_parameters(context, draws, chains):
        name = request.partition("[")[0]
        values = np.ma.filled(chains[name], np.nan)
        node_labels = format_element_names(context.graph, name, values.shape[2:])
        selection = slice(None)
        if request != name:
            if request not in node_labels:
                raise ModelError(f"There is no element {request}.", f"There are {format_list(node_labels)}.")
            index = node_labels.index(request)
            selection = slice(index, index + 1)
        labels += node_labels[selection]
        selected_chains.append(np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)[selection])
    if not selected_chains:
        raise ModelError("This fit has no parameters.")
    return labels, np.concatenate(selected_chains)


def _list_parameters(context: CheckContext, draws: Draws, chains: NodeValues) -> list[str]:
    """Return each formula's derived intercept and the sampled parameters, with scalars first."""
    intercepts = [
        statement.name
        for statement in context.statements
        if statement.origin and statement.name.rstrip("_").endswith("intercept") and statement.name in chains
    ]
    parameters = [name for name in draws.chains if name not in context.graph.observed]
    return sorted(dict.fromkeys([*intercepts, *parameters]), key=lambda name: chains[name].ndim > 2)
