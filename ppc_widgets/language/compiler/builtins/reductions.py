"""Built-in summary statistics. They skip missing elements, and reduce within the groups `by` or along `axis`."""

from collections.abc import Callable

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import DType, Expr, create_constant
from ppc_widgets.graph.ops import statistics
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    apply_predicate,
    fill_missing_with_nan,
    logical_not,
)
from ppc_widgets.graph.ops.reductions import apply_reduction
from ppc_widgets.graph.ops.shape import reshape, stack
from ppc_widgets.graph.ops.spatial import build_spatial_weights, create_moran_statistic
from ppc_widgets.graph.ops.statistics import Statistic
from ppc_widgets.language.compiler.builtins.arrays import create_zeros
from ppc_widgets.language.compiler.builtins.elementwise import get_arithmetic_dtype
from ppc_widgets.language.compiler.coordinates import encode_groups
from ppc_widgets.runtime.backend import xp
from ppc_widgets.validation import validate_integer

_MAX_NEIGHBOR_COUNT = 99


def _create_reduction(statistic: Statistic, preserves_integers: bool = False) -> Callable[..., Expr]:
    def reduce_values(x: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
        dtype: DType = get_arithmetic_dtype(x) if preserves_integers else "real"
        return apply_reduction(statistic, [x], encode_groups(by), axis, dtype)

    return reduce_values


def _create_ddof_reduction(statistic: Statistic) -> Callable[..., Expr]:
    def reduce_values(x: Expr, *, by: Column | None = None, axis: int | None = None, ddof: int = 1) -> Expr:
        return apply_reduction(
            lambda values, included: statistic(values, included, ddof), [x], encode_groups(by), axis
        )

    return reduce_values


sum_ = _create_reduction(statistics.reduce_sum, preserves_integers=True)
mean = _create_reduction(statistics.reduce_mean)
var = _create_ddof_reduction(statistics.compute_variance)


def mark_nonzero(x: Expr) -> Expr:
    """Return the boolean expression `x != 0`."""
    return apply_predicate(lambda values: values != 0, x)


def len_(x: Expr, *, by: Column | None = None) -> Expr:
    """The length of the first axis. For a vector, the number of elements that are not missing."""
    if not x.shape:
        raise ModelError("A single number has no length.")
    if by is None and (x.missing_mask is None or x.ndim > 1):
        return create_constant(x.shape[0])
    return apply_reduction(statistics.reduce_count, [x], encode_groups(by), dtype="integer")


def any_(x: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
    return apply_predicate(lambda count: count > 0, sum_(mark_nonzero(x), by=by, axis=axis))


def all_(x: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
    return logical_not(any_(logical_not(x), by=by, axis=axis))


def quantile(x: Expr, q: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
    if not q.is_constant or q.ndim > 1 or not q.size or not ((q.array >= 0) & (q.array <= 1)).all():
        raise ModelError("q of quantile must be a constant probability between 0 and 1, or a vector of them.")

    def reduce_quantile(probability: float) -> Expr:
        return apply_reduction(
            lambda values, included: statistics.compute_quantile(values, included, probability),
            [x],
            encode_groups(by),
            axis,
        )

    quantiles = [reduce_quantile(probability) for probability in q.array.ravel()]
    return stack(quantiles) if q.ndim else quantiles[0]


def corr(x: Expr, y: Expr, *, by: Column | None = None, axis: int | None = None) -> Expr:
    return apply_reduction(statistics.compute_correlation, [x, y], encode_groups(by), axis)


def zeros(x: Expr, *, by: Column | None = None) -> Expr:
    """The fraction of `x` that is zero. If `x` is a constant integer, a vector of that many zeros."""
    if x.is_constant and not x.shape and x.dtype == "integer":
        return create_zeros(int(x.array))
    return mean(logical_not(x), by=by)


def dispersion(x: Expr, *, by: Column | None = None) -> Expr:
    """The ratio of the variance to the mean."""
    return apply_elementwise(xp.divide, var(x, by=by), mean(x, by=by))


def ks_distance(a: Expr, b: Expr) -> Expr:
    """The Kolmogorov-Smirnov distance between the empirical distributions of the samples `a` and `b`."""
    samples = [fill_missing_with_nan(reshape(sample, (sample.size,))) for sample in (a, b)]
    return apply_function(statistics.compute_ks_two_sample, samples, [1, 1])


def moran(x: Expr, where: Expr, north: Expr | None = None, *, k: int = 6) -> Expr:
    """Moran's I, for the weight matrix `where`, or for the `k` nearest neighbors at coordinates (`where`, `north`)."""
    spatial_arguments = [where] if north is None else [where, north]
    if not all(argument.is_constant for argument in spatial_arguments):
        raise ModelError("The weights or coordinates of moran must be data.")
    expected_shape = x.shape * 2 if north is None else x.shape
    if x.ndim != 1 or any(argument.shape != expected_shape for argument in spatial_arguments):
        raise ModelError(
            f"moran is given values of shape {x.shape} and weights or coordinates of shape {where.shape}.",
            "Write moran(y, W) with a square matrix of weights, or moran(y, lon, lat, k=6).",
        )
    validate_integer("k of moran", k, 1, _MAX_NEIGHBOR_COUNT)
    arrays = [fill_missing_with_nan(argument).array for argument in spatial_arguments]
    statistic = create_moran_statistic(build_spatial_weights(arrays, k))
    return apply_reduction(statistic, [x], axis=-1)


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "sum": sum_,
    "prod": _create_reduction(statistics.reduce_product, preserves_integers=True),
    "mean": mean,
    "median": _create_reduction(statistics.compute_quantile),
    "min": _create_reduction(statistics.reduce_min, preserves_integers=True),
    "max": _create_reduction(statistics.reduce_max, preserves_integers=True),
    "skew": _create_reduction(statistics.compute_skewness),
    "kurtosis": _create_reduction(statistics.compute_kurtosis),
    "sd": _create_ddof_reduction(statistics.compute_standard_deviation),
    "var": var,
    "len": len_,
    "any": any_,
    "all": all_,
    "quantile": quantile,
    "corr": corr,
    "zeros": zeros,
    "dispersion": dispersion,
    "ks_distance": ks_distance,
    "moran": moran,
}
