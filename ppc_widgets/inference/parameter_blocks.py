"""Assign a range of the sampler's coordinates to each sampled node, and choose its reparameterization."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ppc_widgets.distributions import Distribution, MvNormal, transforms
from ppc_widgets.distributions.mixtures import Mixture
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, create_reference, walk_expressions
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_arguments, iterate_distributions
from ppc_widgets.graph.ops.matrix import multiply_matrices
from ppc_widgets.graph.ops.row_selection import select_rows
from ppc_widgets.inference.reparameterization import (
    Reparameterization,
    reparameterize_affine,
    reparameterize_loc_scale,
    reparameterize_mvn,
    reparameterize_mvn_sequentially,
)
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.runtime.linalg import MAX_UNROLLED_SIZE

# From this size, a vector is reparameterized even under a fixed prior, since that finds its scales cheaply.
_LARGE_VECTOR_SIZE = 25
# The coefficients of a design matrix are strongly correlated, so they need the full Hessian up to this size.
_LARGE_REGRESSION_SIZE = 250

# The inputs of a reparameterized block: its likelihood approximation, and an offset added to its value.
type BlockInput = Literal["estimate", "precision", "perturbation"]


@dataclass(frozen=True, eq=False)
class ParameterBlock:
    """The coordinates of one parameter, or of the missing values of one observed node.

    Attributes
    ----------
    node : RandomNode
        The sampled node.
    span : slice
        The block's range in the vector of all coordinates.
    shape : tuple of int
        The shape of the unconstrained value.
    distribution : Expr
        The prior. For missing values, it is restricted to their rows.
    reparameterization : Reparameterization or None
        None if the block is direct: its coordinates are its unconstrained value.
    imputed_indices : ndarray or None
        The flat indices of an observed node's missing values.
    is_recurrent : bool
        Whether the node depends on its own lags.
    """

    node: RandomNode
    span: slice
    shape: Shape
    distribution: Expr
    reparameterization: Reparameterization | None
    imputed_indices: np.ndarray | None = None
    is_recurrent: bool = False

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    @property
    def prototype(self) -> Distribution:
        """The prior at the graph's initial values, for properties that do not depend on its arguments."""
        return self.node.prototype

    @property
    def is_constrained(self) -> bool:
        """Whether the node's values differ from its unconstrained values, as for a scale and its logarithm."""
        return not transforms.is_unbounded(self.prototype.support)

    @property
    def has_unconstrained_density(self) -> bool:
        """Whether the prior is evaluated on the unconstrained scale, so that no mass at a bound is lost."""
        return (
            self.prototype.has_unconstrained_density
            and self.imputed_indices is None
            and not self.is_recurrent
        )

    def get_input_name(self, kind: BlockInput) -> str:
        return f"<{kind} {self.name}>"

    def create_input(self, kind: BlockInput) -> Expr:
        return create_reference(self.get_input_name(kind), self.shape)


def create_blocks(graph: Graph) -> list[ParameterBlock]:
    """Return consecutive blocks for the parameters that data depend on, and for the nodes that need imputation."""
    blocks: list[ParameterBlock] = []
    for node in graph.random.values():
        is_informed_parameter = node.name in graph.observed_ancestors and node.observation is None
        if is_informed_parameter or graph.needs_imputation(node.name):
            blocks.append(_create_block(graph, node, blocks[-1].span.stop if blocks else 0))
    return blocks


def list_coordinates(blocks: Iterable[ParameterBlock]) -> np.ndarray:
    """Return the indices of the coordinates of `blocks`."""
    return np.array([*range(block.span.start, block.span.stop) for block in blocks], int)


def count_mixture_components(graph: Graph, name: str) -> set[int]:
    """Return the number of components of each `Mixture` in a distribution that depends on the node `name`."""
    parts = [
        *iterate_distributions(distribution) for distribution in _list_dependent_distributions(graph, name)
    ]
    return {len(part.args) - 1 for part in parts if get_distribution_op(part).family is Mixture}


def _create_block(graph: Graph, node: RandomNode, start: int) -> ParameterBlock:
    is_recurrent = node.name in graph.recurrent_nodes
    _validate_samplable(node, is_recurrent)
    distribution = node.distribution
    if node.missing_mask is None:
        imputed_indices = None
        shape = transforms.get_unconstrained_shape(node.prototype.support, node.value.shape)
    else:
        imputed_indices = np.flatnonzero(node.missing_mask)
        shape = imputed_indices.shape
        if not is_recurrent and not distribution.event_ndim:
            (distribution,) = select_rows([(distribution, 0)], node.value.shape, imputed_indices)
    span = slice(start, start + math.prod(shape))
    block = ParameterBlock(node, span, shape, distribution, None, imputed_indices, is_recurrent)
    return replace(block, reparameterization=_choose_reparameterization(graph, block))


def _choose_reparameterization(graph: Graph, block: ParameterBlock) -> Reparameterization | None:
    """Return a reparameterization for a hierarchical or large `block`, if its prior admits one."""
    is_hierarchical = _is_hierarchical(graph, block)
    min_size = _LARGE_REGRESSION_SIZE if _is_matrix_operand(graph, block.name) else _LARGE_VECTOR_SIZE
    if not is_hierarchical and block.size < min_size:
        return None
    if block.prototype.support.structure or _is_component_array(graph, block.node):
        return None
    is_imputed = block.imputed_indices is not None
    if isinstance(block.prototype, MvNormal) and not is_imputed and not block.is_recurrent:
        has_short_rows = len(block.shape) > 1 and block.shape[-1] <= MAX_UNROLLED_SIZE
        return reparameterize_mvn_sequentially if has_short_rows else reparameterize_mvn
    has_loc_scale = (
        not block.distribution.event_ndim and block.prototype.get_unconstrained_loc_scale() is not None
    )
    depends_on_own_lags_only = not is_imputed and block.distribution.references & graph.recurrent_nodes == {
        block.name
    }
    if has_loc_scale and (depends_on_own_lags_only or not block.is_recurrent):
        return reparameterize_loc_scale
    min_affine_size = 2 * _LARGE_VECTOR_SIZE
    if is_imputed:
        min_affine_size = _LARGE_VECTOR_SIZE
    elif is_hierarchical:
        min_affine_size = 4
    return reparameterize_affine if block.size >= min_affine_size else None


def _is_hierarchical(graph: Graph, block: ParameterBlock) -> bool:
    """Return whether the prior of `block` depends on parameters. For a scalar, only its scale counts."""
    if block.distribution.references.isdisjoint(graph.parameters):
        return False
    arguments = iterate_arguments(block.distribution)
    return block.size > 1 or any(slot.name == "sigma" and value.references for _, slot, value in arguments)


def _is_component_array(graph: Graph, node: RandomNode) -> bool:
    """Return whether `node` has one element for each component of a `Mixture` that depends on it.

    Such a node stays direct, since a likelihood approximation describes only one mode.
    """
    if node.value.coordinates is not None or node.observation is not None:
        return False
    return node.value.ndim == 1 and node.value.size in count_mixture_components(graph, node.name)


def _is_matrix_operand(graph: Graph, name: str) -> bool:
    """Return whether the node `name` enters a distribution through a matrix product."""
    expressions = walk_expressions(_list_dependent_distributions(graph, name))
    return any(expr.function is multiply_matrices and name in expr.references for expr in expressions)


def _list_dependent_distributions(graph: Graph, name: str) -> list[Expr]:
    distributions = [node.distribution for node in graph.random.values()]
    return [distribution for distribution in distributions if name in distribution.references]


def _validate_samplable(node: RandomNode, is_recurrent: bool) -> None:
    """Raise ModelError unless the values of `node` have a smooth bijection to unconstrained coordinates."""
    name = node.name
    prototype = node.prototype
    support = prototype.support
    if node.observation is not None and (prototype.has_atoms or support.structure):
        raise ModelError(
            f"Other rows or nodes depend on the missing values of {name}, which would have to be sampled. "
            "That works only for continuous families.",
            "Leave out the rows, or the series, that have missing values.",
            node.location,
        )
    if prototype.has_atoms:
        raise ModelError(
            f"{name} is discrete and not observed, and only continuous parameters can be sampled.",
            f"Sum it out with Mixture(weights, f1, f2, ...), or write: observe {name}, or: fix {name} = ...",
            node.location,
        )
    bounds = [bound for bound in (support.lower, support.upper) if bound is not None]
    if any(np.isinf(bound).any() for bound in bounds):
        raise ModelError(
            f"Some elements of {name} have a bound and some have none.", "Make them two nodes.", node.location
        )
    if is_recurrent and not (node.has_constant_support and all(np.size(bound) == 1 for bound in bounds)):
        raise ModelError(
            f"{name} depends on its own past, so its bounds must be single numbers.", "", node.location
        )
