"""A mixture of multivariate t distributions that approximates the posterior, and its EM update."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppc_widgets.runtime.numerics import logsumexp

# A defensive mixture: with this probability, the direct coordinates of a proposal are scaled up.
_WIDE_PROBABILITY = 0.06
_WIDE_SCALE = 2.5
_MAX_COMPONENT_COUNT = 8


@dataclass(frozen=True)
class MixtureComponent:
    """An unnormalized `weight`, a location `loc`, and a block triangular square root `factor` of the scale matrix."""

    weight: float
    loc: np.ndarray
    factor: np.ndarray

    @cached_property
    def inverse_factor(self) -> np.ndarray:
        row_scales = np.abs(self.factor).max(
            axis=1
        )  # rows of very different magnitudes would spoil the pivoting
        return np.linalg.inv(self.factor / row_scales[:, None]) / row_scales

    @cached_property
    def log_determinant(self) -> float:
        return float(np.linalg.slogdet(self.factor)[1])

    def whiten_points(self, points: np.ndarray) -> np.ndarray:
        """Map each row of `points` to the coordinates in which the location is 0 and the scale is the identity."""
        return (points - self.loc) @ self.inverse_factor.T


class StudentTMixtureProposal:
    """A mixture in which each component is a product of two t distributions in its whitened coordinates.

    One is for the direct coordinates and one for the reparameterized ones. With a single heavy tail for both,
    a long vector would have the wrong norm in nearly every proposal.

    Parameters
    ----------
    components
        The components, whose coordinates are in `order`.
    order
        The indices of the direct coordinates, followed by those of the reparameterized ones.
    direct_count
        The number of direct coordinates.
    min_df
        The minimum degrees of freedom of the direct coordinates.
    """

    def __init__(
        self, components: list[MixtureComponent], order: np.ndarray, direct_count: int, min_df: float = 7.0
    ) -> None:
        self.components = components
        self.order = order
        self.direct_count = direct_count
        self.min_df = min_df
        self.dimension = len(order)
        self._inverse_order = np.argsort(order)
        self._direct = slice(direct_count)
        self._reparameterized = slice(direct_count, None)
        self._direct_df = max(min_df, 1.5 * direct_count)
        self._reparameterized_df = 7.0 + 4 * (self.dimension - direct_count)

    def sample(self, rng: np.random.Generator | np.random.RandomState, count: int) -> np.ndarray:
        """Return `count` draws, with shape (draw, coordinate)."""
        points = rng.standard_normal((count, self.dimension))
        for columns, df in (
            (self._direct, self._direct_df),
            (self._reparameterized, self._reparameterized_df),
        ):
            points[:, columns] /= np.sqrt(rng.chisquare(df, (count, 1)) / df)
        points[rng.random(count) < _WIDE_PROBABILITY, self._direct] *= _WIDE_SCALE
        cumulative_weights = np.cumsum([component.weight for component in self.components])
        component_indices = np.searchsorted(cumulative_weights, rng.random(count) * cumulative_weights[-1])
        for index, component in enumerate(self.components):
            rows = component_indices == index
            points[rows] = component.loc + points[rows] @ component.factor.T
        return points[:, self._inverse_order]

    def reflect_away_from(self, points: np.ndarray, walker_positions: np.ndarray) -> np.ndarray:
        """Reflect through the only component's location each of `points` that is on the side of its walker."""
        (component,) = self.components
        whitened_points = component.whiten_points(points[:, self.order])
        whitened_walkers = component.whiten_points(walker_positions[:, self.order])
        is_same_side = np.vecdot(whitened_points, whitened_walkers) > 0
        return np.where(is_same_side[:, None], 2 * component.loc[self._inverse_order] - points, points)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the unnormalized log density at each row of `points`."""
        by_component = self._compute_component_log_densities(points[:, self.order])
        return by_component[0] if len(by_component) == 1 else logsumexp(by_component, axis=0)

    def refit_components(
        self, points: np.ndarray, weights: np.ndarray, relative_ess: float = 1.0
    ) -> StudentTMixtureProposal:
        """Return the proposal after one EM step on `points` with `weights`.

        `relative_ess` is below 1 if the points are autocorrelated.
        """
        ordered_points = points[:, self.order]
        by_component = self._compute_component_log_densities(ordered_points)
        responsibilities = np.exp(by_component - logsumexp(by_component, axis=0)) * weights / weights.sum()
        min_weight = 0.02 / len(self.components)
        components = []
        for component, point_weights in zip(self.components, responsibilities, strict=True):
            updated = self._update_component(component, ordered_points, point_weights, relative_ess)
            components.append(replace(updated, weight=float(point_weights.sum()) + min_weight))
        return self.replace_components(components)

    def add_component(self, point: np.ndarray) -> StudentTMixtureProposal:
        """Return the proposal with a copy of the component nearest to `point`, shifted toward `point`."""
        if len(self.components) >= _MAX_COMPONENT_COUNT:
            return self
        ordered_point = point[self.order]
        parent = self.components[int(np.argmax(self._compute_component_log_densities(ordered_point[None])))]
        whitened = parent.inverse_factor @ (ordered_point - parent.loc)
        whitened[self._reparameterized] = 0
        added = MixtureComponent(
            parent.weight / 3, parent.loc + 0.7 * parent.factor @ whitened, parent.factor
        )
        return self.replace_components([*self.components, added])

    def replace_components(self, components: list[MixtureComponent]) -> StudentTMixtureProposal:
        """Return a proposal with `components`, and the same coordinates and degrees of freedom."""
        return StudentTMixtureProposal(components, self.order, self.direct_count, self.min_df)

    def _compute_component_log_densities(self, ordered_points: np.ndarray) -> np.ndarray:
        """Return the weighted log densities, with shape (component, point)."""
        log_densities = []
        for component in self.components:
            squares = component.whiten_points(ordered_points) ** 2
            direct_squares = squares[:, self._direct].sum(axis=1)
            narrow = math.log(1 - _WIDE_PROBABILITY) + _compute_log_t_kernel(
                direct_squares, self.direct_count, self._direct_df
            )
            wide = math.log(_WIDE_PROBABILITY / _WIDE_SCALE**self.direct_count) + _compute_log_t_kernel(
                direct_squares / _WIDE_SCALE**2, self.direct_count, self._direct_df
            )
            reparameterized = _compute_log_t_kernel(
                squares[:, self._reparameterized].sum(axis=1),
                self.dimension - self.direct_count,
                self._reparameterized_df,
            )
            log_constant = math.log(component.weight) - component.log_determinant
            log_densities.append(np.logaddexp(narrow, wide) + reparameterized + log_constant)
        return np.array(log_densities)

    def _update_component(
        self,
        component: MixtureComponent,
        ordered_points: np.ndarray,
        weights: np.ndarray,
        relative_ess: float,
    ) -> MixtureComponent:
        """Move `component` toward the weighted mean and covariance, with James-Stein shrinkage of each block."""
        if not weights.sum() > 1e-12:
            return component
        weights = weights / weights.sum()
        ess = relative_ess / (weights @ weights)
        whitened = component.whiten_points(ordered_points)
        mean = weights @ whitened
        excess_covariance = (whitened - mean).T * weights @ (whitened - mean) - np.eye(self.dimension)
        direct = self._direct
        reparameterized = self._reparameterized
        _shrink_estimate(mean[direct], ess)
        _shrink_estimate(mean[reparameterized], ess)
        _shrink_estimate(excess_covariance[direct, direct], ess)
        _shrink_estimate(excess_covariance[direct, reparameterized], ess)
        _shrink_estimate(excess_covariance[reparameterized, reparameterized], ess)
        excess_covariance[reparameterized, direct] = excess_covariance[direct, reparameterized].T
        variances, axes = np.linalg.eigh(np.eye(self.dimension) + excess_covariance)
        root = np.linalg.cholesky((axes * np.maximum(variances, 0.1)) @ axes.T)
        return MixtureComponent(
            component.weight, component.loc + component.factor @ mean, component.factor @ root
        )


def _shrink_estimate(estimate: np.ndarray, ess: float) -> None:
    """Shrink `estimate` toward zero in place, by the ratio of its sampling variance at `ess` to its squared norm."""
    squared_norm = float((estimate**2).sum())
    noise = (estimate.size + len(estimate) * (estimate.ndim - 1)) / ess
    estimate *= max(0.0, 1 - noise / squared_norm) if squared_norm else 0
    estimate *= ess / (ess + 5)


def _compute_log_t_kernel(squared_distances: np.ndarray, dimension: int, df: float) -> np.ndarray:
    """Return the log density of a multivariate t, without the constant that all components share."""
    return -(df + dimension) / 2 * np.log1p(squared_distances / df)
