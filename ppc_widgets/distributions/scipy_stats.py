"""Families made from the distributions of `scipy.stats`."""

import inspect
import sys
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
lazy from scipy import stats
lazy from scipy.stats._distribution_infrastructure import DiscreteDistribution

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.black_box import BlackBoxDistribution, create_black_box_argument
from ppc_widgets.distributions.constraints import INTEGER, POSITIVE, REAL, Support
from ppc_widgets.distributions.metadata import Argument
from ppc_widgets.distributions.scipy_adapters import IndexedAdapter, RandomVariableAdapter
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape

_PROBE_SHAPES = (-2.0, -0.5, 0.5, 1.0, 2.0, 3.0)


def is_scipy_distribution(value: object) -> bool:
    """Return whether `create_scipy_family` accepts `value`. This does not import `scipy.stats`."""
    if "scipy.stats" not in sys.modules:
        return False
    legacy_types = stats.rv_continuous | stats.rv_discrete | stats.distributions.rv_frozen
    return isinstance(value, legacy_types) or _is_random_variable(value)


def _is_random_variable(value: object) -> bool:
    """Return whether `value` is like `stats.Normal` or an instance of it. Their base class is not public."""
    return all(hasattr(value, name) for name in ("logccdf", "sample", "support"))


def create_scipy_family(dist: Any) -> type[Distribution]:
    """Return the family of the univariate `scipy.stats` distribution `dist`.

    The arguments of `stats.gamma` are SciPy's: its shapes, then optionally `loc` and `scale`.
    A frozen one, such as `stats.gamma(2, scale=3)`, has none. The arguments of a class of random variables,
    such as `stats.Normal`, are its parameters, and an instance has none.
    """
    if not is_scipy_distribution(dist):
        raise ModelError(
            f"{type(dist).__name__} is not a univariate scipy.stats distribution such as stats.gamma.",
            "For anything else, write ppc.family(log_density, simulate).",
        )
    if _is_random_variable(dist):
        return _convert_random_variable(dist)
    unfrozen = getattr(dist, "dist", dist)
    is_integer = isinstance(unfrozen, stats.rv_discrete)
    if dist is not unfrozen:
        return _create_frozen_family(str(unfrozen.name), dist, is_integer)
    if dist is stats.poisson_binom:
        raise ModelError(
            "The argument p of poisson_binom is a vector for each value, which a SciPy family cannot take.",
            "Freeze it first: Total = stats.poisson_binom(p).",
        )
    arguments = [create_black_box_argument(name) for name in (dist.shapes or "").replace(",", " ").split()]
    has_bounds = _find_finite_bounds(dist, [argument.name for argument in arguments])
    arguments.append(Argument("loc", INTEGER if is_integer else REAL, optional=True))
    if not is_integer:
        arguments.append(Argument("scale", POSITIVE, optional=True))
    return _create_family(str(dist.name), dist, is_integer, arguments, has_bounds)


def _convert_random_variable(source: Any) -> type[Distribution]:
    """Return the family of `source`, which is a class such as `stats.Normal` or an instance of one."""
    variable_class = source if isinstance(source, type) else type(source)
    name = variable_class.__name__
    is_integer = issubclass(variable_class, DiscreteDistribution)
    adapter = RandomVariableAdapter(source)
    if source is not variable_class:
        return _create_frozen_family(name, adapter, is_integer)
    if not hasattr(source, "_parameterizations"):
        raise ModelError(f"scipy.stats.{name} takes random variables.", "Create an instance, and use that.")
    names = list(source._parameterizations[0].parameters) if source._parameterizations else []
    parameters = inspect.signature(inspect.getattr_static(source, "__init__")).parameters.values()
    optional_names = {parameter.name for parameter in parameters if isinstance(parameter.default, float)}
    arguments = [
        create_black_box_argument(parameter, optional=parameter in optional_names) for parameter in names
    ]
    return _create_family(name, adapter, is_integer, arguments, _find_finite_bounds(adapter, names))


def _create_frozen_family(name: str, frozen: Any, is_integer: bool) -> type[Distribution]:
    """Return the family of `frozen`, whose parameters are fixed. If they are arrays, its argument is their index."""
    has_bounds = _find_finite_bounds(frozen, [])
    shape = np.broadcast_shapes(*map(np.shape, frozen.support()))
    if not shape:
        return _create_family(name, frozen, is_integer, [], has_bounds)
    arguments = [Argument("index", None, optional=True)]
    family = _create_family(name, IndexedAdapter(frozen, shape), is_integer, arguments, has_bounds)
    family.parameter_index = np.arange(np.prod(shape), dtype=float).reshape(shape)
    return family


def _create_family(
    name: str, dist: Any, is_integer: bool, arguments: list[Argument], has_bounds: tuple[bool, ...]
) -> type[ScipyFamily]:
    """Return a subclass of `ScipyFamily` called `name`, with the other parameters as its class attributes."""
    members = {
        "__doc__": f"{name}({', '.join(argument.name for argument in arguments)})\n\nSee scipy.stats.{name}.",
        "arguments": tuple(arguments),
        "requirement": f"the arguments must be ones that scipy.stats.{name} accepts",
        "dist": dist,
        "is_integer": is_integer,
        "has_bounds": has_bounds,
    }
    return type(name, (ScipyFamily,), members)


def _find_finite_bounds(dist: Any, shape_names: list[str]) -> tuple[bool, ...]:
    """Return whether each bound of `dist` is finite for all probed values of its shape parameters `shape_names`.

    A bound that is only sometimes finite is ignored, since the sampler's transform must not depend on the values.
    """
    grids = np.meshgrid(*[_PROBE_SHAPES] * len(shape_names))
    with np.errstate(all="ignore"):
        bounds = dist.support(**{name: grid.ravel() for name, grid in zip(shape_names, grids, strict=True)})
    return tuple(not np.isinf(bound).any() for bound in bounds)


class ScipyFamily(BlackBoxDistribution):
    """A family that delegates to `dist`, a SciPy distribution or an adapter with the same methods."""

    dist: ClassVar[Any]
    is_integer: ClassVar[bool]
    has_bounds: ClassVar[tuple[bool, bool]]
    parameter_index: ClassVar[np.ndarray | None] = None  # the implicit argument of an `IndexedAdapter`

    def __init__(self, /, **values: Array) -> None:
        super().__init__(**{"index": self.parameter_index, **values})

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """The bounds of the support, with NaN where SciPy rejects the arguments."""
        return self.dist.support(**self.values)

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        lower, upper = (
            np.asarray(bound, dtype=float) if has_bound and not np.isinf(bound).all() else None
            for bound, has_bound in zip(self._bounds, self.has_bounds, strict=True)
        )
        return Support(lower, upper, integer=self.is_integer)

    def is_valid(self) -> Array:
        return ~np.isnan(self._bounds[0]) & np.ones(self.get_batch_shape(), dtype=bool)

    def log_density_unchecked(self, x: Array) -> Array:
        return (self.dist.logpmf if self.is_integer else self.dist.logpdf)(x, **self.values)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self.dist.logcdf(x, **self.values)

    def log_sf_unchecked(self, x: Array) -> Array:
        return self.dist.logsf(x, **self.values)

    def mean(self) -> Array:
        return self.dist.mean(**self.values)

    def variance(self) -> Array:
        return self.dist.var(**self.values)

    def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        valid_mask = np.broadcast_to(self.is_valid(), shape)
        values = {name: np.broadcast_to(value, shape)[valid_mask] for name, value in self.values.items()}
        draws = np.full(shape, np.nan)
        draws[valid_mask] = self._sample_vector(rng, values, int(np.count_nonzero(valid_mask)))
        return draws

    def _sample_vector(
        self, rng: np.random.Generator, values: dict[str, np.ndarray], count: int
    ) -> np.ndarray:
        """Return `count` draws for the arguments `values`, with NaN where one overflows.

        SciPy raises for the entire call if one element overflows, so that element is isolated by bisection.
        """
        try:
            cast_values = {name: self._cast_argument(value) for name, value in values.items()}
            return self.dist.rvs(**cast_values, size=count, random_state=rng)
        except ValueError, OverflowError:
            if count <= 1 or not values:
                return np.full(count, np.nan)
        half = count // 2
        first = self._sample_vector(rng, {name: value[:half] for name, value in values.items()}, half)
        second = self._sample_vector(
            rng, {name: value[half:] for name, value in values.items()}, count - half
        )
        return np.concatenate([first, second])

    def _cast_argument(self, value: np.ndarray) -> np.ndarray:
        """Return `value` as integers if possible, since some of SciPy's discrete samplers reject floats."""
        is_integral = self.is_integer and np.all((value == np.floor(value)) & (np.abs(value) < 2**53))
        return value.astype(np.int64) if is_integral else value
