"""Finite mixtures, including those with a point mass at zero."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ppc_widgets.distributions.base import Distribution, Moments, Wrapper
from ppc_widgets.distributions.categorical import sample_category
from ppc_widgets.distributions.constraints import PROBABILITY, SIMPLEX, Support, compute_hull
from ppc_widgets.distributions.metadata import BASE_FAMILY_ARGUMENT, Argument, NestedFamily
from ppc_widgets.distributions.moments import combine_moments
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import log, log1m, log_sum, replace_nonfinite
from ppc_widgets.distributions.truncated import Truncated
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime.backend import Array, Shape, xp
from ppc_widgets.text import pluralize


class MixtureBase(Wrapper):
    """The methods of a mixture that follow from `weighted_components`."""

    @property
    def weighted_components(self) -> Sequence[tuple[Array, Distribution]]:
        """The log weight and the distribution of each component."""
        raise NotImplementedError

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        return log_sum(
            [log_weight + f.log_interval_mass(low, high) for log_weight, f in self.weighted_components]
        )

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        log_weights = [log_weight for log_weight, _ in self.weighted_components]
        draws = [f.sample(rng, shape) for _, f in self.weighted_components]
        return self._select_component_draws(rng, shape, log_weights, draws)

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        log_weights = [
            log_weight + f.log_interval_mass(low, high) for log_weight, f in self.weighted_components
        ]
        draws = [f.sample_truncated(rng, shape, low, high) for _, f in self.weighted_components]
        return self._select_component_draws(rng, shape, log_weights, draws)

    def _select_component_draws(
        self, rng: np.random.Generator, shape: Shape, log_weights: list[Array], draws: list[np.ndarray]
    ) -> np.ndarray:
        """Return each value from one of `draws`, chosen by the unnormalized `log_weights`. NaN if all are -inf."""
        stacked = np.stack(np.broadcast_arrays(*log_weights), axis=-1)
        max_log_weight = stacked.max(axis=-1, keepdims=True)
        choice = sample_category(
            rng,
            np.exp(stacked - replace_nonfinite(max_log_weight, 0.0)),
            shape[: len(shape) - self.event_ndim],
        )
        choice = self._append_event_axes(np.where(np.isfinite(max_log_weight[..., 0]), choice, np.nan))
        return np.select([choice == k for k in range(len(draws))], draws, np.nan)

    def _append_event_axes(self, array: Array) -> Array:
        return xp.reshape(array, np.shape(array) + (1,) * self.event_ndim)

    def mean(self) -> Array:
        parts = [
            Moments(self._append_event_axes(log_weight), f.mean(), 0.0)
            for log_weight, f in self.weighted_components
        ]
        return combine_moments(parts).mean

    def variance(self) -> Array:
        parts = [
            Moments(self._append_event_axes(log_weight), f.mean(), f.variance())
            for log_weight, f in self.weighted_components
        ]
        return combine_moments(parts).variance

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        parts = []
        for log_weight, f in self.weighted_components:
            moments = f.compute_interval_moments(low, high)
            parts.append(moments._replace(log_mass=log_weight + moments.log_mass))
        return combine_moments(parts)

    def get_left_limit(self, x: Array) -> Array:
        if self.is_discrete:
            return reduce(xp.maximum, (f.get_left_limit(x) for f in self.base_distributions))
        return super().get_left_limit(x)


@register_family
class Mixture(MixtureBase):
    """Mixture(weights, f1, f2, ...)

    A draw from `f1` with probability weights[0], from `f2` with probability weights[1], and so on. The
    component is summed out, so a mixture can also be a prior.

    Parameters
    ----------
    weights : array_like
        A vector of probabilities that sum to 1. With two components, a number p means [p, 1 - p].
    f1, f2, ... : distribution
        The components, which are all discrete or all continuous.

    Examples
    --------
    In a model: `y ~ Mixture(w, Normal(mu[0], sigma), Normal(mu[1], sigma))`.

    >>> model = ppc.Model("y ~ Mixture(0.3, Normal(-2, 1), Normal(2, 1))")
    >>> round(model.log_density({"y": 2}), 3)
    -1.275
    """

    arguments = (Argument("weights", SIMPLEX, event_ndim=1), Argument("components", None, kind="families"))

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.event_ndim = max((f.event_ndim for f in self.base_distributions), default=0)
        self.is_discrete = all(f.is_discrete for f in self.base_distributions)
        self.has_atoms = any(f.has_atoms for f in self.base_distributions)

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return compute_hull([f.support for f in self.base_distributions])

    @cached_property
    def weighted_components(self) -> Sequence[tuple[Array, Distribution]]:
        log_weights = log(self.weights)
        return [(log_weights[..., k], f) for k, f in enumerate(self.base_distributions)]

    @classmethod
    def infer_shape(cls, shapes: Mapping[str, Any]) -> Shape:
        """Return the shape of one draw. `shapes["rank"]` is the `event_ndim` of multivariate components."""
        _require_weights(shapes["weights"], len(shapes["components"]))
        return np.broadcast_shapes(
            shapes["weights"][:-1] + (1,) * shapes.get("rank", 0), *shapes["components"]
        )

    def validate_structure(self) -> None:
        _require_weights(np.shape(self.weights), len(self.base_distributions))
        self.require_proper()
        first = self.base_distributions[0]
        for f in self.base_distributions:
            if f.has_atoms and not f.is_discrete:
                raise ModelError(
                    f"A Mixture cannot hold {f.name}, which is partly discrete and partly continuous.",
                    "Put the Mixture inside it instead.",
                )
            if f.is_discrete != first.is_discrete:
                discrete, continuous = (f, first) if f.is_discrete else (first, f)
                raise ModelError(
                    f"A Mixture cannot hold both {discrete.name}, which is discrete, and {continuous.name}, "
                    "which is continuous.",
                    "For exact zeros among continuous values, use Hurdle(p_zero, f).",
                )
            is_simplex = f.support.structure == "simplex"
            if f.event_ndim != first.event_ndim or is_simplex != (first.support.structure == "simplex"):
                raise ModelError(
                    f"A Mixture cannot hold both {first.name} and {f.name}: their values differ in kind."
                )

    def log_density_unchecked(self, x: Array) -> Array:
        terms = []
        for log_weight, f in self.weighted_components:
            # `x` is in the hull of the supports, which can be larger than the support of a component.
            log_density = f.log_density_unchecked(x) if f.support is self.support else f.log_density(x)
            terms.append(log_weight + log_density)
        return log_sum(terms)


def _require_weights(weight_shape: Shape, component_count: int) -> None:
    """Raise ModelError unless there are two or more components, and one weight for each."""
    if component_count < 2:
        raise ModelError(
            "A Mixture needs two or more components, each written out.",
            "For example: Mixture(w, Normal(mu[0], sigma[0]), Normal(mu[1], sigma[1])).",
        )
    if weight_shape[-1:] != (component_count,):
        weight_count = weight_shape[-1] if weight_shape else 1
        raise ModelError(
            f"This Mixture has {component_count} components but {pluralize(weight_count, 'weight')}.",
            "Give one weight for each.",
        )


class PointMassAtZero(Distribution):
    """The distribution of the constant 0."""

    support = Support(0.0, 0.0, integer=True)

    def log_interval_mass(self, low: Array, high: Array) -> Array:
        return xp.where((low < 0) & (high >= 0), 0.0, -np.inf)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.zeros(shape)

    def sample_truncated(self, rng: np.random.Generator, shape: Shape, low: Array, high: Array) -> np.ndarray:
        return np.zeros(shape)

    def mean(self) -> Array:
        return 0.0

    def variance(self) -> Array:
        return 0.0

    def compute_interval_moments(self, low: Array, high: Array) -> Moments:
        return Moments(self.log_interval_mass(low, high), 0.0, 0.0)


class ZeroTruncated(Truncated):
    """A distribution on the non-negative numbers, conditional on a value other than 0."""

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        return 0.0, np.inf

    # Zeros contribute nothing to the raw moments, so these methods need no CDF.

    def mean(self) -> Array:
        return self.f.mean() * xp.exp(-self.log_mass)

    def variance(self) -> Array:
        return (self.f.variance() + self.f.mean() ** 2) * xp.exp(-self.log_mass) - self.mean() ** 2


class ZeroMixture(MixtureBase):
    """0 with probability `p_zero`, and otherwise a draw from `second_component`."""

    arguments = (Argument("p_zero", PROBABILITY), BASE_FAMILY_ARGUMENT)
    is_outcome_modifier = True
    has_structural_zeros = True

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.is_discrete = self.f.is_discrete
        self.has_atoms = True

    @cached_property
    def second_component(self) -> Distribution:
        """The component with weight `1 - p_zero`."""
        return self.f

    @cached_property
    def weighted_components(self) -> Sequence[tuple[Array, Distribution]]:
        return [(log(self.p_zero), PointMassAtZero()), (log1m(self.p_zero), self.second_component)]

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        base_support = self.f.support
        if base_support.lower is None and base_support.upper is None:
            return base_support
        return replace(
            compute_hull([PointMassAtZero.support, base_support]),
            excluded=tuple(point for point in base_support.excluded_points if point != 0),
        )

    def validate_structure(self) -> None:
        self.require_univariate()
        self.require_proper()


@register_family
class ZeroInflated(ZeroMixture):
    """ZeroInflated(p_zero, f)

    0 with probability p_zero, and otherwise a draw from `f`, which can also be 0. If `f` has mean m and
    variance v, the mean is (1 - p_zero) m and the variance is (1 - p_zero) (v + p_zero m²).

    Parameters
    ----------
    p_zero : array_like
        The probability of a structural zero.
    f : distribution
        A discrete distribution.

    Examples
    --------
    In a model: `fish ~ ZeroInflated(p_zero, Poisson(rate))`.

    >>> model = ppc.Model("y ~ ZeroInflated(0.3, Poisson(2))")
    >>> round(model.log_density({"y": 0}), 3)
    -0.93
    """

    nested_families = (NestedFamily(None, "p_zero", 0.0),)

    def validate_structure(self) -> None:
        super().validate_structure()
        if not self.f.is_discrete:
            raise ModelError(
                f"ZeroInflated needs a family of counts, but {self.f.name} is continuous.",
                f"For exact zeros among continuous values, use Hurdle(p_zero, {self.f.name}(...)).",
            )

    def log_density_unchecked(self, x: Array) -> Array:
        log_zero_weight, _ = self.weighted_components[0]
        log_base_weight, f = self.weighted_components[1]
        return log_sum([xp.where(x == 0, log_zero_weight, -np.inf), log_base_weight + f.log_density(x)])


@register_family
class Hurdle(ZeroMixture):
    """Hurdle(p_zero, f)

    0 with probability p_zero, and otherwise a nonzero draw from `f`. If the nonzero values have mean m and
    variance v, the mean is (1 - p_zero) m and the variance is (1 - p_zero) (v + p_zero m²).

    Parameters
    ----------
    p_zero : array_like
        The probability of 0.
    f : distribution
        A distribution of counts, which is truncated at 1, or a continuous distribution.

    Examples
    --------
    In a model: `rain ~ Hurdle(p_dry, Gamma(shape, rate))`.

    >>> model = ppc.Model("y ~ Hurdle(0.3, Gamma(2, 1))")
    >>> round(model.log_density({"y": 0}), 3)
    -1.204
    """

    @cached_property
    def second_component(self) -> Distribution:
        return ZeroTruncated(f=self.f) if self.f.has_atoms else self.f

    def validate_structure(self) -> None:
        super().validate_structure()
        if self.f.has_atoms and np.any(self.f.support.bounds[0] < 0):
            raise ModelError(
                f"Hurdle needs counts or a continuous family, but {self.f.name} can be negative.",
                "Use ZeroInflated, or truncate the family at 0.",
            )

    def log_density_unchecked(self, x: Array) -> Array:
        log_zero_weight, _ = self.weighted_components[0]
        log_base_weight, f = self.weighted_components[1]
        # Zeros are masked first, since a continuous density can be infinite at 0.
        nonzero_x = x if self.is_discrete else xp.where(x == 0, np.nan, x)
        return xp.where(x == 0, log_zero_weight, log_base_weight + f.log_density(nonzero_x))
