"""A model's joint density as a list of factors, in the user's parameterization.

The sampler, cross-validation and `Model.log_density` all read these factors.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr, create_constant, get_batch_shape, get_event_shape
from ppc_widgets.graph.nodes import CensoringNode, RandomNode
from ppc_widgets.graph.ops.distribution import build_log_density, build_validity_conditions
from ppc_widgets.graph.ops.elementwise import broadcast_to
from ppc_widgets.graph.ops.row_selection import select_rows
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.text import format_list


@dataclass(frozen=True, eq=False)
class Factor:
    """The terms that one random node contributes to the log density, one for each row.

    Attributes
    ----------
    node : RandomNode
        The node.
    distribution, value : Expr
        The distribution and the value of the factor's rows. They refer to random nodes only.
    row_weights : ndarray or None
        The multiplier of each row's term, with shape `batch_shape`. None means 1.
    """

    node: RandomNode
    distribution: Expr
    value: Expr
    row_weights: np.ndarray | None = None

    @property
    def batch_shape(self) -> Shape:
        """The shape of the rows."""
        return get_batch_shape(self.value, self.distribution.event_ndim)

    def build_log_density(self, is_in_support: bool = False) -> Expr:
        """Return each row's unweighted term. With `is_in_support`, the value is not checked against the support."""
        return build_log_density(self.distribution, self.value, is_in_support)

    def build_conditions(self) -> list[Expr]:
        """Return the conditions on the distribution's arguments. The density is zero unless all hold."""
        return build_validity_conditions(self.distribution)

    def select_rows(self, row_indices: np.ndarray) -> Factor:
        """Return the factor of the rows at `row_indices`, a vector of flat indices. No other row is computed."""
        event_ndim = self.distribution.event_ndim
        distribution, value = select_rows(
            [(self.distribution, event_ndim), (self.value, event_ndim)], self.batch_shape or (1,), row_indices
        )
        value = broadcast_to(value, (len(row_indices), *get_event_shape(value.shape, event_ndim)))
        row_weights = None if self.row_weights is None else self.row_weights.ravel()[row_indices]
        return Factor(self.node, distribution, value, row_weights)


def build_full_factor(graph: Graph, name: str) -> Factor:
    """Return the factor of all rows of the random node `name`, in which observed nodes are still references."""
    node = graph.get_random_node(name)
    distribution, value = graph.inline_recursions([node.distribution, node.value])
    return Factor(node, distribution, value, node.row_weights)


def build_factor(graph: Graph, name: str) -> Factor:
    """Return the factor of the included rows of the random node `name`, with the data substituted as constants.

    An observed node whose missing values are sampled stays a reference.
    """
    full_factor = build_full_factor(graph, name)
    references = full_factor.distribution.references | {name}
    data = {
        observed_name: create_constant(observation.values)
        for observed_name, observation in graph.observations.items()
        if observed_name in references and not graph.needs_imputation(observed_name)
    }
    distribution, value = substitute_references([full_factor.distribution, full_factor.value], data)
    factor = Factor(full_factor.node, distribution, value, full_factor.row_weights)
    is_included = compute_included_row_mask(graph, factor.node)
    return factor if is_included.all() else factor.select_rows(np.flatnonzero(is_included))


def build_factors(graph: Graph, names: Container[str] | None = None) -> tuple[Factor, ...]:
    """Return the factors of the joint density in the graph's order, or only those of the nodes in `names`."""
    return tuple(
        build_factor(graph, name)
        for name, node in graph.random.items()
        if not isinstance(node, CensoringNode) and (names is None or name in names)
    )


def compute_included_row_mask(graph: Graph, node: RandomNode) -> np.ndarray:
    """Return which rows of `node` have a term: all but initial conditions, and missing rows that are not sampled."""
    batch_shape = get_batch_shape(node.value, node.distribution.event_ndim)
    is_excluded = node.initial_condition_mask
    if is_excluded is None:
        is_excluded = np.zeros(batch_shape, bool)
    if node.missing_mask is not None and not graph.needs_imputation(node.name):
        is_excluded = is_excluded | node.missing_mask.reshape(*batch_shape, -1).all(axis=-1)
    return ~is_excluded


def build_pointwise_log_likelihood(graph: Graph, name: str) -> Expr:
    """Return the log likelihood of each included row of the observed node `name`."""
    return build_factor(graph, name).build_log_density()


def compute_joint_log_density(graph: Graph, values: Mapping[str, ArrayLike]) -> float:
    """Return the joint log density at `values`, which have no batch axis.

    `values` must have each parameter, and the complete array of each node whose missing values are sampled.
    """
    required_names = [
        name for name in graph.random if name in graph.parameters or graph.needs_imputation(name)
    ]
    absent_names = [name for name in required_names if name not in values]
    if absent_names:
        raise ModelError(f"The density needs a value for {format_list(absent_names)}.")
    inputs = {
        name: np.broadcast_to(np.asarray(values[name], float), graph.nodes[name].value.shape)[None]
        for name in required_names
    }
    factors = build_factors(graph)
    conditions = Program([*factor.build_conditions() for factor in factors]).run(inputs)
    if not all(condition.all() for condition in conditions):
        return -np.inf
    terms = Program([factor.build_log_density() for factor in factors]).run(inputs)
    return float(sum(term.sum() for term in terms))
