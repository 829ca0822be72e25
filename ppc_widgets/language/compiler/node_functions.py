"""Build the expressions of the functions that compare a random node with its distribution, such as `residual(y)`.

In each function, `node` is the graph's node and `value` is that node as checks see it, with its `missing_mask`.
"""

import numpy as np

from ppc_widgets.distributions import Censored, Normal
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.censoring import remove_censoring
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.ops.distribution import (
    RNG_REFERENCE,
    Moment,
    build_cdf,
    build_moment,
    build_sample,
    compute_residual,
)
from ppc_widgets.graph.ops.elementwise import apply_elementwise, drop_metadata, union_masks, where
from ppc_widgets.graph.ops.reductions import apply_reduction
from ppc_widgets.graph.ops.statistics import compute_ks_uniform, reduce_sum
from ppc_widgets.runtime.backend import special, xp
from ppc_widgets.runtime.rng import BatchRng


def build_expected(node: RandomNode, value: Expr) -> Expr:
    return _build_masked_moment(node, value, "mean")


def build_variance(node: RandomNode, value: Expr) -> Expr:
    return _build_masked_moment(node, value, "variance")


def build_residual(node: RandomNode, value: Expr) -> Expr:
    return compute_residual(node.prototype, value, build_expected(node, value))


def build_chi_square(node: RandomNode, value: Expr) -> Expr:
    """Return the sum of the squared Pearson residuals."""
    terms = apply_elementwise(
        lambda residual, variance: residual * residual / variance,
        build_residual(node, value),
        _build_masked_moment(node, value, "residual_variance"),
    )
    return apply_reduction(reduce_sum, [terms])


def build_mid_cdf(node: RandomNode, value: Expr) -> Expr:
    """Return the mean of P(Y < y) and P(Y <= y), which is the CDF for a continuous family."""
    return apply_elementwise(lambda left, right: (left + right) / 2, *_build_cdf_limits(node, value))


def build_ks(node: RandomNode, value: Expr) -> Expr:
    """Return the Kolmogorov-Smirnov distance of the probability integral transform from the uniform."""
    return apply_reduction(compute_ks_uniform, _build_cdf_limits(node, value))


def build_standardized(node: RandomNode, value: Expr) -> Expr:
    """Return normal scores for a continuous family with a CDF, and otherwise Pearson residuals."""
    prototype = node.prototype
    # The Pearson residuals of a normal family are its normal scores, and do not saturate in the tails.
    if prototype.has_cdf and not prototype.support.integer and not isinstance(prototype, Normal):
        return apply_elementwise(
            lambda probability: special.ndtri(xp.clip(probability, 1e-15, 1 - 1e-15)),
            build_mid_cdf(node, value),
        )
    return apply_elementwise(
        lambda residual, variance: residual / xp.sqrt(xp.maximum(variance, 1e-300)),
        build_residual(node, value),
        _build_masked_moment(node, value, "residual_variance"),
    )


def build_censored_indicator(node: RandomNode, value: Expr) -> Expr:
    if not isinstance(node.prototype, Censored):
        raise ModelError(f"{node.name} is not censored.", "Its family would be Censored(...).")
    indicator = apply_function(
        lambda distribution, values: distribution.is_censored(values) * 1.0,
        [node.distribution, node.value],
        dtype="boolean",
    )
    return indicator.replace(missing_mask=value.missing_mask, coordinates=value.coordinates)


def build_completed(graph: Graph, node: RandomNode) -> Expr:
    """Return `node` of `graph` with missing values sampled from its distribution, and censored ones from its tail."""
    value = drop_metadata(node.value)
    if node.missing_mask is not None and not graph.needs_imputation(
        node.name
    ):  # otherwise the draws have them
        value = where(create_constant(node.missing_mask), build_sample(node.distribution, value.shape), value)
    if isinstance(node.prototype, Censored):
        value = apply_function(_impute_censored, [node.distribution, value, RNG_REFERENCE], [0, 0, None])
    return value.replace(
        dtype=node.value.dtype, coordinates=node.value.coordinates, categories=node.value.categories
    )


def _impute_censored(distribution: Censored, values: np.ndarray, batch_rng: BatchRng) -> np.ndarray:
    return distribution.impute_censored(
        batch_rng.rng, np.broadcast_to(values, (batch_rng.size, *values.shape[1:]))
    )


def _build_masked_moment(node: RandomNode, value: Expr, moment: Moment) -> Expr:
    """Return `moment` of the uncensored distribution, which is missing in the initial conditions."""
    missing_mask = union_masks([_build_initial_condition_mask(node)], value.shape)
    expression = build_moment(remove_censoring(node), value.shape, moment)
    return expression.replace(missing_mask=missing_mask, coordinates=value.coordinates)


def _build_cdf_limits(node: RandomNode, value: Expr) -> list[Expr]:
    """Return P(Y < y) and P(Y <= y)."""
    missing_mask = union_masks([_build_initial_condition_mask(node), value.missing_mask], value.shape)
    limits = [build_cdf(node.distribution, node.value, is_inclusive) for is_inclusive in (False, True)]
    return [limit.replace(missing_mask=missing_mask, coordinates=value.coordinates) for limit in limits]


def _build_initial_condition_mask(node: RandomNode) -> Expr | None:
    """Return the mask of rows that precede the start of a lag, broadcastable to the shape of `node`."""
    mask = node.initial_condition_mask
    if mask is None:
        return None
    return create_constant(mask.reshape(mask.shape + (1,) * node.distribution.event_ndim))
