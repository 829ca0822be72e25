"""A distribution as an expression, and the expressions derived from it: density, samples, moments and validity.

An expression of dtype "family" evaluates to a `Distribution` whose arguments have a batch axis.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, override

import numpy as np

from ppc_widgets.distributions import Argument, Distribution, Support, circular
from ppc_widgets.distributions.constraints import REAL
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import Expr, create_constant, create_reference, get_event_shape
from ppc_widgets.graph.op_metadata import Op, OpMetadata
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    broadcast_like,
    create_shape_template,
    drop_metadata,
    where,
)
from ppc_widgets.runtime.backend import Array, Shape, xp
from ppc_widgets.runtime.rng import BatchRng

type Moment = Literal["mean", "variance", "unwrapped_mean", "residual_variance"]

# The input of a `Program` that holds its `BatchRng`.
RNG_NAME = "<rng>"
RNG_REFERENCE = create_reference(RNG_NAME, (), "object")

_CIRCULAR_MOMENTS = frozendict(
    mean=circular.compute_mean_direction,
    unwrapped_mean=circular.compute_unwrapped_direction,
    variance=circular.compute_circular_variance,
    residual_variance=circular.compute_residual_variance,
)


@dataclass(frozen=True)
class DistributionOp(Op):
    """Constructs a distribution from the values of its arguments.

    Attributes
    ----------
    family : type of Distribution
        The class to construct.
    arguments : tuple of Argument
        The family's argument for each operand. The components of a mixture repeat theirs.
    sizes : mapping of str to int
        The constant integer arguments, such as the dimension of a matrix.
    """

    family: type[Distribution]
    arguments: tuple[Argument, ...]
    sizes: Mapping[str, int]

    @property
    @override
    def metadata(self) -> OpMetadata:
        return OpMetadata(is_traceable=not self.family.is_black_box)

    @property
    @override
    def signature(self) -> str:
        return self.family.__name__

    @override
    def __call__(self, *values: Array) -> Distribution:
        return self.family(**self.bind_arguments(values))

    def bind_arguments(self, values: Sequence[object]) -> dict[str, Any]:
        """Return `sizes` and one of `values` for each operand, by argument name. Components form a tuple."""
        keywords: dict[str, Any] = dict(self.sizes)
        for argument, value in zip(self.arguments, values, strict=True):
            if argument.kind == "families":
                keywords[argument.name] = (*keywords.get(argument.name, ()), value)
            else:
                keywords[argument.name] = value
        return keywords


def build_distribution(
    family: type[Distribution], arguments: Sequence[tuple[Argument, Expr]], sizes: Mapping[str, int]
) -> Expr:
    """Return the expression for `family` with the given `arguments` and constant integer `sizes`."""
    op = DistributionOp(family, tuple(argument for argument, _ in arguments), sizes)
    operands = [drop_metadata(expr) for _, expr in arguments]
    # A wrapper or a mixture has the event axes of the distributions inside it.
    event_ndim = max([family.event_ndim, *(expr.event_ndim for expr in operands if expr.dtype == "family")])
    event_shape: Shape = ()
    if event_ndim:
        shapes = {**op.bind_arguments([expr.shape for expr in operands]), "rank": event_ndim}
        event_shape = get_event_shape((1,) * event_ndim + tuple(family.infer_shape(shapes)), event_ndim)
    arg_event_ndims = [
        event_ndim if expr.dtype == "family" else argument.event_ndim for argument, expr in arguments
    ]
    return apply_function(op, operands, arg_event_ndims, event_shape, "family")


def get_distribution_op(distribution: Expr) -> DistributionOp:
    """Return the operation of `distribution`, an expression of dtype "family"."""
    assert isinstance(distribution.function, DistributionOp)
    return distribution.function


def iterate_arguments(distribution: Expr) -> Iterator[tuple[Expr, Argument, Expr]]:
    """Yield (owner, argument, value) for each array argument of `distribution` and of the distributions inside it."""
    for argument, value in zip(get_distribution_op(distribution).arguments, distribution.args, strict=True):
        if value.dtype == "family":
            yield from iterate_arguments(value)
        else:
            yield distribution, argument, value


def iterate_distributions(distribution: Expr) -> Iterator[Expr]:
    """Yield `distribution` and the distributions inside it, in pre-order."""
    yield distribution
    for arg in distribution.args:
        if arg.dtype == "family":
            yield from iterate_distributions(arg)


def build_validity_conditions(distribution: Expr) -> list[Expr]:
    """Return the conditions that the arguments must meet in each draw, except those that hold by construction."""
    conditions = []
    for _, argument, value in iterate_arguments(distribution):
        domain = argument.domain
        if value.references and domain is not None and _needs_domain_check(domain, value.support):
            conditions.append(apply_function(domain.contains, [value], [domain.event_ndim], dtype="boolean"))
    for part in iterate_distributions(distribution):
        has_joint_constraint = get_distribution_op(part).family.is_valid is not Distribution.is_valid
        if part.references and has_joint_constraint:
            conditions.append(apply_function(_is_valid, [part], [part.event_ndim], dtype="boolean"))
    return conditions


def _is_valid(distribution: Distribution) -> Array:
    return xp.atleast_1d(distribution.is_valid())


def _needs_domain_check(domain: Support, support: Support | None) -> bool:
    """Return whether a value that is known to be in `support` must be checked against `domain`."""
    # A non-finite value, or a matrix without a Cholesky factor, makes the result NaN without a check.
    if domain is REAL or domain.structure == "covariance":
        return False
    if support is None or domain.structure not in (None, support.structure):
        return True
    if domain.integer and not support.integer:
        return True
    meets_lower = domain.lower is None or (support.lower is not None and support.lower >= domain.lower)
    meets_upper = domain.upper is None or (support.upper is not None and support.upper <= domain.upper)
    return not (meets_lower and meets_upper)


def build_log_density(distribution: Expr, x: Expr, is_in_support: bool) -> Expr:
    """Return the log density of each row of `x`. With `is_in_support`, `x` is not checked against the support."""
    event_ndim = distribution.event_ndim

    def compute_log_density(dist: Distribution, values: Array) -> Array:
        log_density = dist.log_density_unchecked(values) if is_in_support else dist.log_density(values)
        row_shape = values.shape[: values.ndim - event_ndim]
        if np.shape(log_density)[1:] == row_shape[1:] and np.ndim(log_density):
            return log_density
        return xp.broadcast_to(log_density, np.broadcast_shapes(np.shape(log_density), row_shape))

    return apply_function(compute_log_density, [distribution, drop_metadata(x)], [event_ndim, event_ndim])


def build_sample(distribution: Expr, shape: Shape, shared_name: str = "") -> Expr:
    """Return a random value of `shape`, which is NaN where the arguments of `distribution` are invalid.

    A non-empty `shared_name` marks an unobserved part of the design, such as censoring times, and labels its random
    stream. Replications that share a posterior draw then share this value too.
    """
    event_ndim = distribution.event_ndim

    def sample_batch(dist: Distribution, template: Array, batch_rng: BatchRng) -> Array:
        if shared_name and batch_rng.shared_seed is not None:
            rng = np.random.default_rng([batch_rng.shared_seed, *shared_name.encode()])
            return np.repeat(dist.sample(rng, template.shape), batch_rng.size, axis=0)
        return dist.sample(batch_rng.rng, (batch_rng.size, *template.shape[1:]))

    args = [distribution, create_shape_template(shape), RNG_REFERENCE]
    sample = apply_function(
        sample_batch, args, [event_ndim, event_ndim, None], get_event_shape(shape, event_ndim)
    )
    event_axes = (1,) * event_ndim
    for condition in build_validity_conditions(distribution):
        is_valid = apply_function(
            lambda flags: flags.reshape(flags.shape + event_axes), [condition], [0], event_axes, "boolean"
        )
        sample = where(is_valid, sample, create_constant(np.nan))
    return sample


def build_moment(distribution: Expr, shape: Shape, moment: Moment) -> Expr:
    """Return `moment` of each element of `shape`. "unwrapped_mean" and "residual_variance" differ only for angles."""
    event_ndim = distribution.event_ndim

    def compute_moment(dist: Distribution, template: Array) -> Array:
        if circular.is_circular(dist):
            values = _CIRCULAR_MOMENTS[moment](dist)
        elif moment in ("mean", "unwrapped_mean"):
            values = dist.mean()
        else:
            values = dist.variance()
        return broadcast_like(values, template)

    args = [distribution, create_shape_template(shape)]
    return apply_function(compute_moment, args, [event_ndim, event_ndim], get_event_shape(shape, event_ndim))


def compute_residual(prototype: Distribution | None, value: Expr, mean: Expr) -> Expr:
    """Return `value - mean`, wrapped to -π to π if `prototype` is a distribution of angles."""
    if circular.is_circular(prototype):
        return apply_elementwise(lambda y, direction: circular.wrap_angle(y - direction), value, mean)
    return apply_elementwise(lambda y, expected: y - expected, value, mean)


def build_cdf(distribution: Expr, x: Expr, inclusive: bool) -> Expr:
    """Return P(X <= x) if `inclusive`, else P(X < x)."""
    if distribution.event_ndim:
        family_name = get_distribution_op(distribution).family.__name__
        raise ModelError(
            f"The values of {family_name} are vectors or matrices, which have no distribution function."
        )

    def compute_cdf(dist: Distribution, values: Array) -> Array:
        if dist.has_atoms:
            points = values if inclusive else dist.get_left_limit(values)
        else:
            # At the adjacent float, a distribution that is too narrow for floats to resolve acts as a point mass.
            points = xp.nextafter(values, np.inf if inclusive else -np.inf)
        return xp.exp(dist.log_cdf(points))

    return apply_function(compute_cdf, [distribution, drop_metadata(x)])
