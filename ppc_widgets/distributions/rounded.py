"""A distribution whose values are rounded to multiples of a step."""

from functools import cached_property
from typing import Any

import numpy as np

from ppc_widgets.distributions.base import Moments
from ppc_widgets.distributions.constraints import POSITIVE, Support
from ppc_widgets.distributions.location_scale import Normal
from ppc_widgets.distributions.metadata import BASE_FAMILY_ARGUMENT, Argument
from ppc_widgets.distributions.moments import combine_moments, compute_point_moments
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import is_all_true, replace_nonfinite
from ppc_widgets.distributions.wrappers import CoarseningWrapper
from ppc_widgets.runtime.backend import Array, is_traced, xp


@register_family
class Rounded(CoarseningWrapper):
    """Rounded(f, step)

    A draw from `f`, rounded to the nearest multiple of step: x stands for [x - step/2, x + step/2). For a
    small step, the mean is close to that of `f`, and the variance to that of `f` plus step² / 12.

    Parameters
    ----------
    f : distribution
        A univariate distribution with a CDF.
    step : array_like
        The resolution of the recorded values.

    Examples
    --------
    In a model: `weight ~ Rounded(Normal(mu, sigma), 0.1)`.

    >>> model = ppc.Model("y ~ Rounded(Normal(0, 1), 0.5)")
    >>> round(model.log_density({"y": 1}), 3)
    -2.112
    """

    arguments = (BASE_FAMILY_ARGUMENT, Argument("step", POSITIVE))
    invalid_data_hint = "Every value must be a multiple of the step."
    is_outcome_modifier = True

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        self.is_discrete = self.has_atoms = True

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        lower = self.f.support.lower
        upper = self.f.support.upper
        if lower is not None:
            lower = self.coarsen(lower)
        if upper is not None and self.f.has_atoms:
            upper = self.coarsen(upper)
        elif upper is not None:  # a continuous family has no mass in a cell that only touches its bound
            upper = self._multiply_step(xp.ceil(upper / self.step - 0.5))
        return Support(lower, upper, integer=is_all_true(self.step == xp.floor(self.step)))

    def validate_structure(self) -> None:
        self.require_cdf()

    @cached_property
    def _step_fraction(self) -> tuple[Array, Array]:
        """`step` as an integer and a power of ten if it is a short decimal, and otherwise as itself and 1."""
        if is_traced(self.step):
            return self.step, 1.0
        powers = 10.0 ** np.arange(23)
        steps = np.expand_dims(self.step, -1)
        is_exact = (np.round(steps * powers) / powers == steps) & (steps * powers < 1e9)
        denominator = powers[np.argmax(is_exact, axis=-1)]
        numerator = np.where(is_exact.any(axis=-1), np.round(self.step * denominator), self.step)
        return numerator, denominator

    def _multiply_step(self, count: Array) -> Array:
        """Return `count * step` as the float of its decimal literal: 3 * 0.1 is not 0.3, but 3 / 10 is."""
        numerator, denominator = self._step_fraction
        return count * numerator / denominator + 0.0  # adding 0.0 turns -0.0 into 0.0

    def _divide_by_step(self, x: Array) -> tuple[Array, Array]:
        """Return `x / step`, and a tolerance for its distance from an integer that allows for float32 data."""
        count = x / self.step
        return count, xp.clip(2e-7 * xp.abs(count), 1e-9, 0.01)

    def _get_upper_edge(self, count: Array) -> Array:
        """Return the largest latent value that rounds to `count * step` or less."""
        return self.f.get_left_limit((count + 0.5) * self.step)

    def coarsen(self, latent: Array) -> Array:
        return self._multiply_step(xp.floor(latent / self.step + 0.5))

    def get_latent_threshold(self, x: Array) -> Array:
        if is_all_true(xp.isinf(x)):
            return x
        count, tolerance = self._divide_by_step(x)
        return self._get_upper_edge(xp.floor(count + tolerance))

    def get_left_limit(self, x: Array) -> Array:
        count, tolerance = self._divide_by_step(x)
        return self._multiply_step(xp.ceil(count - tolerance) - 1)

    def log_density_unchecked(self, x: Array) -> Array:
        count, tolerance = self._divide_by_step(x)
        nearest = xp.round(count)
        log_mass = self.f.log_interval_mass(self._get_upper_edge(nearest - 1), self._get_upper_edge(nearest))
        return xp.where(xp.abs(count - nearest) <= tolerance, log_mass, -np.inf)

    @cached_property
    def moments(self) -> Moments:
        if not isinstance(self.f, Normal):
            return self.compute_interval_moments(-np.inf, np.inf)
        # Sheppard's correction is exact to machine precision unless sigma is small relative to the step.
        is_wide = self.f.sigma > 1.4 * self.step
        corrected = Moments(0.0, self.f.mu, self.f.sigma**2 + self.step**2 / 12)
        if is_all_true(is_wide):
            return corrected
        summed = self.compute_interval_moments(-np.inf, np.inf, cell_radius=12)
        return Moments(*(xp.where(is_wide, *pair) for pair in zip(corrected, summed, strict=True)))

    def compute_interval_moments(self, low: Array, high: Array, cell_radius: int = 100) -> Moments:
        """Sum over the cells within `cell_radius` steps of the mean, and use the moments of `f` beyond them.

        If there is mass beyond those cells, `step` is small enough for Sheppard's correction.
        """
        low = self.get_latent_threshold(low)
        high = self.get_latent_threshold(high)
        mean = self.f.compute_interval_moments(low, high).mean
        center = replace_nonfinite(mean, xp.clip(self.f.get_support_point(), low, high))
        center_cell = xp.round(center / self.step)

        def get_edge(offset: Array) -> Array:
            return xp.clip(self._get_upper_edge(center_cell + offset), low, high)

        left_edge = get_edge(-cell_radius - 1)
        right_edge = get_edge(cell_radius)
        log_central_mass = self.f.log_interval_mass(left_edge, right_edge)
        log_normalizer = xp.where(log_central_mass == -np.inf, 0.0, log_central_mass)

        def evaluate_cell(index: Array) -> tuple[Array, Array]:
            offset = index - cell_radius
            log_mass = self.f.log_interval_mass(get_edge(offset - 1), get_edge(offset))
            return xp.exp(log_mass - log_normalizer), offset * self.step

        central = compute_point_moments(self, 2 * cell_radius + 1, center_cell * self.step, evaluate_cell)
        parts = [central._replace(log_mass=log_central_mass)]
        for interval in ((low, left_edge), (right_edge, high)):
            tail = self.f.compute_interval_moments(*interval)
            parts.append(tail._replace(variance=tail.variance + self.step**2 / 12))
        return combine_moments(parts)
