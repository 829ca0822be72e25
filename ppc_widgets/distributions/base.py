"""The interface of a family. A family is a subclass of `Distribution`, and a distribution is an instance of it."""

from collections.abc import Mapping
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ppc_widgets.distributions.constraints import REAL, Support
from ppc_widgets.distributions.metadata import (
    AlternativeFamily,
    Argument,
    FormulaFamily,
    LabelKind,
    NestedFamily,
    OutcomeKind,
)
from ppc_widgets.distributions.special import is_all_true
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape, xp


class Moments(NamedTuple):
    """The log probability of an event, with the mean and variance conditional on it."""

    log_mass: Array
    mean: Array
    variance: Array


class Distribution:
    """A family with values for its arguments, which are float arrays that broadcast against each other.

    Every method except sampling must also work while JAX traces it, so it uses `xp` and `special` in place of NumPy
    and SciPy. No method raises on invalid values, since one call evaluates many walkers or replications. The caller
    checks the domain of each argument and `is_valid`, and silences NumPy's floating-point warnings.

    Attributes
    ----------
    arguments
        The arguments in positional order. An instance has the value of each as an attribute, and in `values`.
    one_of
        The names of optional arguments of which exactly one must be passed.
    requirement
        The condition that `is_valid` tests, for error messages.
    has_unconstrained_density
        Whether `compute_unconstrained_log_density` is implemented.
    event_ndim
        The number of trailing axes of one value: 1 for a vector, 2 for a matrix.
    support
        The set of possible values.
    is_proper, has_cdf, can_sample
        Whether the density integrates to 1, whether `log_cdf` works, and whether `sample` works.
    is_black_box
        Whether the family calls code that JAX cannot trace.
    aliases
        Lowercase names of the family in Stan, BUGS, PyMC or R, for error hints.
    invalid_data_hint
        The error hint for data that are in `support` but have zero probability.
    outcome_kind
        Selects the advice on a misfit. If None, the advice follows from `support`.
    label_kind
        How an observed column of labels is encoded as values. If None, the column must be numeric.
    location_complement
        A second argument that repeats the linear predictor, as `b` in `Beta(kappa*m, kappa*(1 - m))`.
    is_random_effect_prior
        Whether a vector parameter with this prior is read as `mu` plus group-level deviations.
    is_outcome_modifier
        Whether the family is a wrapper whose regression is in its base distribution `f`.
    has_structural_zeros
        Whether the argument `p_zero` adds mass at 0.
    nested_families, alternative_families, formula_families
        Its special cases, the families that a network proposes in place of it, and its forms in a formula.
    """

    arguments: ClassVar[tuple[Argument, ...]] = ()
    one_of: ClassVar[tuple[str, ...]] = ()
    requirement: ClassVar[str] = ""
    has_unconstrained_density: ClassVar[bool] = False

    # Wrappers and black-box families set these for each instance.
    event_ndim: int = 0
    support: Support = REAL
    is_proper: bool = True
    has_cdf: bool = True
    can_sample: bool = True
    is_black_box: bool = False

    # Metadata for the packages that compile, edit and check models. Each default means "does not apply".
    aliases: ClassVar[tuple[str, ...]] = ()
    invalid_data_hint: ClassVar[str] = ""
    outcome_kind: ClassVar[OutcomeKind | None] = None
    label_kind: ClassVar[LabelKind | None] = None
    location_complement: ClassVar[str | None] = None
    is_random_effect_prior: ClassVar[bool] = False
    is_outcome_modifier: ClassVar[bool] = False
    has_structural_zeros: ClassVar[bool] = False
    nested_families: ClassVar[tuple[NestedFamily, ...]] = ()
    alternative_families: ClassVar[tuple[AlternativeFamily, ...]] = ()
    formula_families: ClassVar[tuple[FormulaFamily, ...]] = ()

    def __init__(self, /, **values: Any) -> None:
        self.values = values
        for argument in self.arguments:
            setattr(self, argument.name, values.get(argument.name))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Tell the type checker that `__init__` sets an attribute for each argument."""

    @property
    def name(self) -> str:
        """The name of the family."""
        return type(self).__name__

    @cached_property
    def is_discrete(self) -> bool:
        """Whether all the mass is on single points, which need not be integers."""
        return self.support.integer

    @cached_property
    def has_atoms(self) -> bool:
        """Whether any single point has positive probability."""
        return self.is_discrete

    @classmethod
    def find_nested_family(cls, family: type[Distribution] | None) -> NestedFamily | None:
        """Return how `family` is a special case of this family, or None. Pass None for a wrapper's base family."""
        return next((nested for nested in cls.nested_families if nested.family is family), None)

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        """Return the shape of one draw. Raises ValueError or ModelError if the shapes do not match.

        `shapes` maps the name of each passed argument to its shape. For an argument of kind "size" it has the
        integer itself, for "family" the shape of a draw, and for "families" a tuple of such shapes.
        """
        batch_shapes = []
        for argument in cls.arguments:
            if argument.name not in shapes:
                continue
            shape = shapes[argument.name]
            if len(shape) < argument.event_ndim:
                kind = "a vector" if argument.event_ndim == 1 else "a matrix"
                raise ModelError(
                    f"{cls.__name__} needs {kind} for {argument.name}, but it has shape {shape}."
                )
            batch_shapes.append(shape[: len(shape) - argument.event_ndim])
        return np.broadcast_shapes(*batch_shapes)

    def validate_structure(self) -> None:
        """Raise ModelError if the distribution is invalid for all values of its arguments."""

    def is_valid(self) -> Array:
        """Return whether the arguments meet `requirement`, assuming that each is in its domain."""
        return True

    def log_density(self, x: Array) -> Array:
        """Return the log density or mass at `x`, without its event axes. It is -inf outside the support."""
        is_inside = _is_in_support(self.support, x, self.event_ndim)
        if self.event_ndim == 0 and not is_all_true(is_inside):
            x = xp.where(is_inside, x, self.get_support_point())  # a masked NaN still makes the gradient NaN
        return xp.where(is_inside, self.log_density_unchecked(x), -np.inf)

    def log_density_unchecked(self, x: Array) -> Array:
        """Return `log_density(x)` for `x` known to be in the support. This is the sampler's hot path."""
        raise NotImplementedError

    def compute_unconstrained_log_density(self, unconstrained: Array) -> Array:
        """Return the log density of a draw on the sampler's unconstrained scale, Jacobian included.

        A family whose density can be infinite at a bound implements this, since much of its mass can lie
        closer to the bound than a float can represent.

        Parameters
        ----------
        unconstrained : array
            Values on the scale that `transforms.constrain` maps to the support.
        """
        raise NotImplementedError

    def sum_log_density(self, x: Array) -> Array:
        """Return the sum of `log_density_unchecked(x)` over the last axis. Override it with a faster form."""
        return xp.sum(self.log_density_unchecked(x), axis=-1)

    def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        """Return float draws of `shape`, which includes the batch and event axes.

        A draw is NaN where an argument is invalid, and NaN or inf where it overflows.
        """
        array_arguments = self.get_array_arguments()
        conditions = [
            _is_in_support(argument.domain, value, argument.event_ndim)
            for argument, value in array_arguments
            if argument.domain is not None
        ]
        conditions.append(self.is_valid())
        if all(map(np.all, conditions)):
            return self.sample_unchecked(rng, shape)
        valid_mask = np.asarray(reduce(np.logical_and, conditions))
        # NumPy raises for the entire call if one element is invalid, and 1 is valid for every argument.
        safe_values = {
            argument.name: np.where(_append_axes(valid_mask, argument.event_ndim), value, 1.0)
            for argument, value in array_arguments
        }
        draws = type(self)(**self.values | safe_values).sample_unchecked(rng, shape)
        return np.where(_append_axes(valid_mask, self.event_ndim), draws, np.nan)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        """Return `sample(rng, shape)` for arguments known to be valid."""
        raise ModelError(f"{self.name} cannot be drawn from.")

    def mean(self) -> Array:
        """Return the mean, which is NaN or inf where it does not exist."""
        raise ModelError(f"{self.name} has no mean.")

    def variance(self) -> Array:
        """Return the variance of each element, which is NaN or inf where it does not exist."""
        raise ModelError(f"{self.name} has no variance.")

    def log_cdf(self, x: Array) -> Array:
        """Return log P(X <= x) for any real or infinite `x`."""
        return self.log_interval_mass(-np.inf, x)

    def log_sf(self, x: Array) -> Array:
        """Return log P(X > x) for any real or infinite `x`."""
        return self.log_interval_mass(x, np.inf)

    def get_unconstrained_loc_scale(self) -> tuple[Array, Array] | None:
        """Return the approximate location and scale of a draw on the unconstrained scale, or None if unknown.

        That scale is x without bounds, log(x - lower) above a bound, and the logit between two bounds. The sampler
        uses the result for non-centered parameterizations, so an error in it reduces speed but not accuracy.
        """
        return None

    # Wrappers call the following methods on their base distribution. `low` and `high` may be infinite.

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        """Return log P(low < X <= high)."""
        raise self._create_cdf_error()

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        """Return draws of `shape` conditional on low < X <= high, with NaN where that has zero probability."""
        raise self._create_cdf_error()

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        """Return the moments conditional on low < X <= high. They are arbitrary where `log_mass` is -inf."""
        raise self._create_cdf_error()

    def invert_log_tail(self, log_tail: np.ndarray, is_upper_tail: bool) -> np.ndarray:
        """Return the smallest x with `log_cdf(x) >= log_tail`, or if `is_upper_tail`, `log_sf(x) <= log_tail`."""
        raise self._create_cdf_error()

    def get_left_limit(self, x: Array) -> Array:
        """Return a point t such that P(X <= t) equals P(X < x)."""
        if self.support.integer:
            return xp.ceil(x) - 1
        if self.has_atoms:
            return x * xp.where(x > 0, 1 - 2**-52, 1 + 2**-52) - 1e-300
        return x

    def get_support_point(self) -> Array:
        """Return a point in the support, near the center if possible, at which every method is finite."""
        lower = self.support.lower
        upper = self.support.upper
        if lower is None:
            return 0.0 if upper is None else upper - 1.0
        if self.support.integer:
            return lower
        return lower + 1.0 if upper is None else (lower + upper) / 2

    def get_array_arguments(self) -> list[tuple[Argument, Array]]:
        """Return each passed argument of kind "values", with its value."""
        return [
            (argument, self.values[argument.name])
            for argument in self.arguments
            if argument.kind == "values" and self.values.get(argument.name) is not None
        ]

    def get_batch_shape(self) -> Shape:
        """Return the shape to which the arguments broadcast, without their event axes."""
        return np.broadcast_shapes(
            *(
                np.shape(value)[: np.ndim(value) - argument.event_ndim]
                for argument, value in self.get_array_arguments()
            )
        )

    def _create_cdf_error(self) -> ModelError:
        return ModelError(f"{self.name} has no distribution function.")


class Wrapper(Distribution):
    """A family built from other distributions. It has a capability only if all of them have it."""

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.base_distributions: tuple[Distribution, ...] = (self.f,) if "f" in values else self.components
        self.is_proper = all(f.is_proper for f in self.base_distributions)
        self.has_cdf = all(f.has_cdf for f in self.base_distributions)
        self.can_sample = all(f.can_sample for f in self.base_distributions)
        self.is_black_box = any(f.is_black_box for f in self.base_distributions)

    def get_support_point(self) -> Array:
        return self.base_distributions[0].get_support_point()

    def get_batch_shape(self) -> Shape:
        return np.broadcast_shapes(
            super().get_batch_shape(), *(f.get_batch_shape() for f in self.base_distributions)
        )

    def require_univariate(self) -> None:
        """Raise ModelError if a base distribution has vector or matrix values."""
        for f in self.base_distributions:
            if f.event_ndim:
                event_kind = "vector" if f.event_ndim == 1 else "matrix"
                raise ModelError(f"{self.name} needs a univariate family, but {f.name} gives a {event_kind}.")

    def require_proper(self) -> None:
        """Raise ModelError if a base distribution is improper."""
        for f in self.base_distributions:
            if not f.is_proper:
                raise ModelError(
                    f"{self.name} needs a proper family, but {f.name} is improper.",
                    "Use a wide proper family, such as Normal(0, 100).",
                )

    def require_cdf(self) -> None:
        """Raise ModelError unless every base distribution is univariate and proper, and has a CDF."""
        self.require_univariate()
        self.require_proper()
        for f in self.base_distributions:
            if not f.has_cdf:
                raise ModelError(
                    f"{self.name} needs a distribution function, and {f.name} has none.",
                    "Give your family one: ppc.family(..., cdf=...)." if f.is_black_box else "",
                )


def _is_in_support(support: Support, x: Array, event_ndim: int) -> Array:
    """Return whether each value of `x`, which spans `event_ndim` trailing axes, is in `support`."""
    is_inside = support.contains(x)
    if event_ndim > support.event_ndim:
        return xp.all(is_inside, axis=tuple(range(support.event_ndim - event_ndim, 0)))
    return is_inside


def _append_axes(mask: np.ndarray, axis_count: int) -> np.ndarray:
    return mask.reshape(mask.shape + (1,) * axis_count)
