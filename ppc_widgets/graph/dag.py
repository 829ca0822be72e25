"""`Graph`, a model as an immutable collection of named nodes, and the queries on its structure."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.nodes import ExternalNode, Node, Observation, ObservedNode, RandomNode, RecurrentNode
from ppc_widgets.graph.ops.scan import resolve_definitions
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.graph.traversal import find_reachable, sort_dependency_groups


@dataclass(frozen=True, eq=False)
class Graph:
    """A model's nodes. The only cycles between them pass through a lag.

    Attributes
    ----------
    nodes : mapping of str to Node
        The nodes by name, in topological order except for dependencies through a lag.
    initial_values : mapping of str to ndarray
        A valid value for each reference, with a batch axis of length 1, for trial evaluations.
    notes : tuple of str
        Messages for the user about how the data were read.
    aliases : mapping of str to str
        For each `event=` column, the node that it censors.
    length_node_names : mapping of str to str
        For each padded node, the `LengthNode` that has its number of rows.
    shares_compiled_code : bool
        Whether other data sets will be fitted with the same compiled code, so that array shapes should be stable.
    """

    nodes: Mapping[str, Node]
    initial_values: Mapping[str, np.ndarray]
    notes: tuple[str, ...] = ()
    aliases: Mapping[str, str] = frozendict()
    length_node_names: Mapping[str, str] = frozendict()
    shares_compiled_code: bool = False

    def __post_init__(self) -> None:
        # The cached properties would be stale if the caller's dictionaries changed later.
        for name in ("nodes", "initial_values", "aliases", "length_node_names"):
            object.__setattr__(self, name, frozendict(getattr(self, name)))

    @cached_property
    def random(self) -> dict[str, RandomNode]:
        """The nodes that have a distribution, including censoring times."""
        return {name: node for name, node in self.nodes.items() if isinstance(node, RandomNode)}

    @cached_property
    def parameters(self) -> dict[str, RandomNode]:
        """The random nodes that are not observed."""
        return {name: node for name, node in self.random.items() if node.observation is None}

    @cached_property
    def observed(self) -> dict[str, ObservedNode]:
        """The nodes that have data, including censoring times."""
        return {
            name: node
            for name, node in self.nodes.items()
            if isinstance(node, RandomNode | ExternalNode) and node.observation is not None
        }

    @cached_property
    def observations(self) -> dict[str, Observation]:
        """The `Observation` of each observed node."""
        return {name: node.observation for name, node in self.nodes.items() if node.observation is not None}

    @cached_property
    def data(self) -> dict[str, np.ndarray]:
        """The values of each observed node, with a batch axis of length 1."""
        return {name: observation.values[None] for name, observation in self.observations.items()}

    @cached_property
    def outcomes(self) -> list[str]:
        """The nodes that a lineup shows: the observed ones, or without data those with no random descendant."""
        if self.observed:
            return [name for name, node in self.observed.items() if node.owner_name is None]
        return [
            name
            for name in self.random
            if self.find_descendants([name]).isdisjoint(self.random.keys() - {name})
        ]

    @cached_property
    def recursions(self) -> dict[str, Expr]:
        """The formula of each `RecurrentNode`."""
        return {name: node.recursion for name, node in self.nodes.items() if isinstance(node, RecurrentNode)}

    @cached_property
    def recurrent_nodes(self) -> set[str]:
        """The names of the nodes that depend on their own past, whether they are random or not."""
        names: set[str] = set()
        for group in sort_dependency_groups(self._parents):
            names.update(name for name in group if not self._parents[name].isdisjoint(group))
        return names

    @cached_property
    def observed_ancestors(self) -> set[str]:
        """The names of the nodes that the data inform. MCMC samples these, and the others are simulated."""
        return self.find_ancestors(self.observed)

    def get_random_node(self, name: str) -> RandomNode:
        """Return the node `name`, or raise ModelError if it has no distribution."""
        if name not in self.random:
            raise ModelError(f"{name} is not a random node, so it has no distribution.")
        return self.random[name]

    def find_ancestors(self, names: Iterable[str]) -> set[str]:
        """Return the nodes that `names` depend on. One of `names` is included only if it is such a node."""
        return find_reachable(names, self._parents)

    def find_descendants(self, names: Iterable[str], stop: Container[str] = ()) -> set[str]:
        """Return the nodes that depend on `names`, except the nodes in `stop` and those reached only through them."""
        return find_reachable(names, self._children, stop)

    def find_missingness_indicator(self, name: str) -> ObservedNode | None:
        """Return the node that is observed as `missing(name)`, or None."""
        for indicator_name, observation in self.observations.items():
            if observation.indicator_of is not None and observation.indicator_of[0] == name:
                return self.observed[indicator_name]
        return None

    def needs_imputation(self, name: str) -> bool:
        """Return whether the missing values of `name` must be sampled, because their rows cannot be dropped.

        That is so if an observed node depends on them, or if only part of a vector-valued row is missing.
        """
        node = self.nodes[name]
        if not isinstance(node, RandomNode) or node.missing_mask is None:
            return False
        if name in self.observed_ancestors:
            return True
        row_shape = node.missing_mask.shape[: node.missing_mask.ndim - node.distribution.event_ndim]
        mask_by_row = node.missing_mask.reshape(*row_shape, -1)
        return bool((mask_by_row.any(axis=-1) != mask_by_row.all(axis=-1)).any())

    def inline_recursions(self, exprs: Sequence[Expr]) -> list[Expr]:
        """Return `exprs` with a scan in place of each reference to a `RecurrentNode`."""
        return substitute_references(exprs, self._inlined_recursions) if self.recursions else list(exprs)

    def replace_observations(self, values: Mapping[str, np.ndarray]) -> Graph:
        """Return the same model with `values`, which have no batch axis, as the data of the observed nodes.

        The missing masks stay, except those that a missingness indicator determines.
        """
        missing_masks = {name: observation.missing_mask for name, observation in self.observations.items()}
        # Reversed, so that the first indicator of a node applies, as in `find_missingness_indicator`.
        for name, observation in reversed(self.observations.items()):
            if observation.indicator_of is not None:
                target_name, missing_value = observation.indicator_of
                mask = values[name] == missing_value
                missing_masks[target_name] = mask if np.any(mask) else None
        nodes = dict(self.nodes)
        initial_values = dict(self.initial_values)
        for name, observation in self.observations.items():
            new_observation = replace(observation, values=values[name], missing_mask=missing_masks[name])
            nodes[name] = replace(self.observed[name], observation=new_observation)
            initial_values[name] = values[name][None]
        return replace(self, nodes=nodes, initial_values=initial_values, shares_compiled_code=True)

    def replace_row_weights(self, name: str, row_weights: np.ndarray) -> Graph:
        """Return the model in which the likelihood of each row of node `name` has the power `row_weights`."""
        node = replace(self.get_random_node(name), row_weights=row_weights)
        return replace(self, nodes={**self.nodes, name: node}, shares_compiled_code=True)

    @cached_property
    def _inlined_recursions(self) -> dict[str, Expr]:
        return resolve_definitions(self.recursions)

    @cached_property
    def _parents(self) -> dict[str, frozenset[str]]:
        return {name: node.parents for name, node in self.nodes.items()}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name, parents in self._parents.items():
            for parent in parents:
                children[parent].append(name)
        return children
