"""Build the expressions of a posterior's log density as functions of the unconstrained coordinates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ppc_widgets.distributions import Distribution, transforms
from ppc_widgets.graph.builders import apply_function, apply_unvectorized
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import Factor, build_factors
from ppc_widgets.graph.expression import Expr, create_constant, create_reference, get_batch_shape
from ppc_widgets.graph.ops.indexing import take
from ppc_widgets.graph.ops.row_selection import find_distinct_rows
from ppc_widgets.graph.ops.scan import resolve_definitions
from ppc_widgets.graph.ops.shape import concatenate, reshape
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.inference.parameter_blocks import ParameterBlock
from ppc_widgets.inference.reparameterization import reparameterize_affine
from ppc_widgets.runtime.backend import Array, Shape, xp

POINTS_NAME = "<points>"  # the input that holds the coordinates
_ROW_MERGE_THRESHOLD = 200  # from this many rows, duplicates are merged into one weighted row
_TOTAL_DENSITY_THRESHOLD = 10_000  # from this many rows, a distribution sums its own log densities


@dataclass
class DensityExpressions:
    """Expressions of `POINTS_NAME` and of the inputs of reparameterized blocks.

    Attributes
    ----------
    values : dict of str to Expr
        The value of each sampled node.
    terms : dict of str to Expr
        The terms of the log density: one for each node, then the Jacobians whose shape differs from their node's.
    conditions : list of Expr
        Boolean expressions. The density is zero unless all their elements are true.
    block_states : dict of str to list of Expr
        The unconstrained value and the conditional scale of each reparameterized block.
    """

    values: dict[str, Expr] = field(default_factory=dict)
    terms: dict[str, Expr] = field(default_factory=dict)
    conditions: list[Expr] = field(default_factory=list)
    block_states: dict[str, list[Expr]] = field(default_factory=dict)


class DensityBuilder:
    """Builds the log density of the observed nodes of `graph` and of the nodes in `blocks`.

    Attributes
    ----------
    node_terms : dict of str to Expr
        Each node's log density, as a function of the sampled nodes.
    """

    def __init__(self, graph: Graph, blocks: list[ParameterBlock]) -> None:
        self._graph = graph
        self._blocks = blocks
        self._sampled_names = {block.name for block in blocks}
        self._data = {
            name: create_constant(values[0])
            for name, values in graph.data.items()
            if name not in self._sampled_names
        }
        self.node_terms: dict[str, Expr] = {}
        self._conditions: list[Expr] = []
        for factor in build_factors(graph, {*self._sampled_names, *graph.observed}):
            if factor.node.name not in self._sampled_names:
                factor = _merge_duplicate_rows(factor, pad_rows=graph.shares_compiled_code)
            self.node_terms[factor.node.name] = self._build_term(factor)
            self._conditions += factor.build_conditions()

    def build_prior(self, block: ParameterBlock, values: Mapping[str, Expr]) -> Expr:
        """Return the prior of `block`, with the data and the `values` of sampled nodes substituted."""
        distributions = self._graph.inline_recursions([block.distribution])
        return substitute_references(distributions, {**self._data, **values})[0]

    def build_expressions(self, is_perturbed: bool = False) -> DensityExpressions:
        """Build the density. If `is_perturbed`, each reparameterized block has an input that is added to its value."""
        result = DensityExpressions()
        jacobians: dict[str, list[Expr]] = {}
        unconstrained_priors: dict[str, Expr] = {}
        dimension = sum(block.size for block in self._blocks)
        for block in self._blocks:
            points = create_reference(POINTS_NAME, (dimension,))
            unconstrained = apply_unvectorized(
                _CoordinateSlice(block.span, block.shape), [points], block.shape
            )
            prior = self.build_prior(block, result.values)
            jacobians[block.name] = []
            if block.reparameterization is not None:
                unconstrained, scale, jacobian = _build_reparameterization(block, prior, unconstrained)
                jacobians[block.name].append(jacobian)
                result.block_states[block.name] = [unconstrained, scale]
                if is_perturbed:
                    unconstrained = apply_function(
                        xp.add, [unconstrained, block.create_input("perturbation")]
                    )
            if block.has_unconstrained_density:
                value, unconstrained_priors[block.name] = _build_interior_prior(block, prior, unconstrained)
            else:
                value, constraint_jacobians = _build_constrained_value(block, prior, unconstrained)
                jacobians[block.name] += constraint_jacobians
            result.values[block.name] = (
                value if block.imputed_indices is None else _build_completed_data(block, value)
            )

        substituted = substitute_references([*self.node_terms.values(), *self._conditions], result.values)
        result.terms = dict(zip(self.node_terms, substituted, strict=False)) | unconstrained_priors
        result.conditions = list(substituted[len(self.node_terms) :])
        for name, block_jacobians in jacobians.items():
            for index, jacobian in enumerate(block_jacobians):
                if jacobian.shape == result.terms[name].shape:
                    result.terms[name] = apply_function(xp.add, [result.terms[name], jacobian])
                else:
                    result.terms[f"<jacobian {index} {name}>"] = jacobian
        return result

    def _build_term(self, factor: Factor) -> Expr:
        """Return the weighted log density of `factor`: for each row, or summed if that is faster."""
        node = factor.node
        is_long_vector = (
            len(factor.batch_shape) == 1
            and factor.distribution.shape == factor.value.shape == factor.batch_shape
            and factor.batch_shape[0] >= _TOTAL_DENSITY_THRESHOLD
        )
        # A likelihood approximation needs the term of each row.
        needs_rows = factor.row_weights is not None or any(block.reparameterization for block in self._blocks)
        if (
            is_long_vector
            and node.has_constant_support
            and not needs_rows
            and node.name not in self._sampled_names
        ):
            return apply_unvectorized(_sum_log_density, [factor.distribution, factor.value], ())
        term = factor.build_log_density(is_in_support=node.has_constant_support or node.observation is None)
        if factor.row_weights is None:
            return term
        return apply_function(_apply_weights, [term, create_constant(factor.row_weights)])


@dataclass(frozen=True)
class _CoordinateSlice:
    """Extracts a block's coordinates from a batch of points."""

    span: slice
    shape: Shape

    def __call__(self, points: Array) -> Array:
        return points[:, self.span].reshape(len(points), *self.shape)


def _merge_duplicate_rows(factor: Factor, pad_rows: bool) -> Factor:
    """Return a large `factor` on its distinct rows with summed weights, if that removes a quarter of the rows.

    With `pad_rows`, rows of weight zero round the number up to a power of two, so that fits to similar data
    share their compiled code.
    """
    row_count = math.prod(factor.batch_shape)
    if row_count < _ROW_MERGE_THRESHOLD or factor.node.prototype.is_black_box:
        return factor
    event_ndim = factor.distribution.event_ndim
    distinct = find_distinct_rows(
        [(factor.distribution, event_ndim), (factor.value, event_ndim)], factor.batch_shape
    )
    if distinct is None:
        return factor
    first_indices, inverse_indices = distinct
    distinct_count = len(first_indices)
    if distinct_count >= 0.75 * row_count:
        return factor
    weights = np.bincount(inverse_indices, None if factor.row_weights is None else factor.row_weights.ravel())
    padding = (0, 2 ** (distinct_count - 1).bit_length() - distinct_count if pad_rows else 0)
    return replace(
        factor.select_rows(np.pad(first_indices, padding, "edge")), row_weights=np.pad(weights, padding)
    )


def _sum_log_density(distribution: Distribution, values: Array) -> Array:
    return distribution.sum_log_density(values)


def _apply_weights(terms: Array, weights: Array) -> Array:
    """Multiply `terms` by `weights`. A row of weight zero gives zero even if its term is infinite."""
    return terms * weights if np.all(weights) else xp.where(weights > 0, terms, 0.0) * weights


def _build_reparameterization(block: ParameterBlock, prior: Expr, z: Expr) -> tuple[Expr, Expr, Expr]:
    """Return the unconstrained value of `block` at the standard scores `z`, its scale, and the log Jacobian."""
    reparameterize = block.reparameterization
    assert reparameterize is not None
    approximation = [block.create_input("estimate"), block.create_input("precision")]
    if reparameterize is reparameterize_affine:
        prior = create_constant(0.0)  # it is not read, so it need not be computed
    elif block.name in prior.references:  # a series: each step's prior depends on the earlier steps' values
        step = apply_function(lambda *args: reparameterize(*args).value, [prior, z, *approximation])
        series, _ = _build_constrained_value(block, prior, step)
        (prior,) = substitute_references([prior], resolve_definitions({block.name: series}))
    event_ndim = prior.event_ndim
    event_shape = block.shape[len(block.shape) - event_ndim :]
    result = apply_function(
        reparameterize, [prior, z, *approximation], [event_ndim] * 4, event_shape, "object"
    )
    return (
        apply_unvectorized(lambda result: result.value, [result], block.shape),
        apply_unvectorized(lambda result: result.scale, [result], block.shape),
        apply_unvectorized(lambda result: result.log_jacobian, [result], get_batch_shape(z, event_ndim)),
    )


def _build_constrained_value(
    block: ParameterBlock, prior: Expr, unconstrained: Expr
) -> tuple[Expr, list[Expr]]:
    """Return the value of `block` at `unconstrained`, and a list with the log Jacobian if there is one."""
    if not block.is_constrained:
        return unconstrained, []
    support = block.prototype.support
    node_value = block.node.value
    event_shape = node_value.shape[node_value.ndim - support.event_ndim :]
    event_ndim = min(support.event_ndim, 1)  # the coordinates of a matrix are a vector
    if (
        block.is_recurrent
        or support.structure in ("simplex", "correlation")
        or node_value.support is not None
    ):
        fixed_support = node_value.support or support
        value = apply_function(
            lambda u: transforms.constrain(fixed_support, u), [unconstrained], [event_ndim], event_shape
        )
        jacobian = apply_function(
            lambda u: transforms.compute_log_jacobian(fixed_support, u), [unconstrained], [event_ndim]
        )
    else:  # the bounds depend on other parameters
        arguments = [prior, unconstrained]
        value = apply_function(_constrain_to_prior_support, arguments, [event_ndim] * 2, event_shape)
        jacobian = apply_function(_compute_prior_support_jacobian, arguments, [event_ndim] * 2)
    return value, [jacobian]


def _constrain_to_prior_support(prior: Distribution, unconstrained: Array) -> Array:
    return transforms.constrain(prior.support, unconstrained)


def _compute_prior_support_jacobian(prior: Distribution, unconstrained: Array) -> Array:
    return transforms.compute_log_jacobian(prior.support, unconstrained)


def _build_interior_prior(block: ParameterBlock, prior: Expr, unconstrained: Expr) -> tuple[Expr, Expr]:
    """Return the value of `block` at `unconstrained`, and the log prior density of `unconstrained` itself."""
    support = block.prototype.support
    event_ndim = support.event_ndim
    event_shape = block.node.value.shape[block.node.value.ndim - event_ndim :]
    constrain = partial(transforms.constrain_to_interior, support)
    value = apply_function(constrain, [unconstrained], [event_ndim], event_shape)
    return value, apply_function(_compute_unconstrained_prior, [prior, unconstrained], [event_ndim] * 2)


def _compute_unconstrained_prior(prior: Distribution, unconstrained: Array) -> Array:
    return prior.compute_unconstrained_log_density(unconstrained)


def _build_completed_data(block: ParameterBlock, imputed: Expr) -> Expr:
    """Return the observed values of `block`'s node, with `imputed` in place of the missing ones."""
    assert block.node.observation is not None
    assert block.imputed_indices is not None
    data = block.node.observation.values
    indices = np.arange(data.size)
    indices[block.imputed_indices] = data.size + np.arange(len(block.imputed_indices))
    return reshape(take(concatenate([create_constant(data.ravel()), imputed]), indices), data.shape)
