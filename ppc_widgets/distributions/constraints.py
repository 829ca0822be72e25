"""Sets of values: the support of a distribution, and the domain of an argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from ppc_widgets.runtime.backend import Array, xp
from ppc_widgets.runtime.linalg import cholesky
from ppc_widgets.runtime.numerics import logsumexp

type Structure = Literal["simplex", "ordered", "correlation", "covariance"]

_EVENT_NDIMS = {None: 0, "simplex": 1, "ordered": 1, "correlation": 2, "covariance": 2}
_STRUCTURE_DESCRIPTIONS = {
    "simplex": "probabilities that sum to 1",
    "ordered": "in increasing order",
    "correlation": "a correlation matrix",
    "covariance": "a symmetric, positive definite matrix",
}
_TOLERANCE = 1e-6  # for the sum of a simplex and the symmetry of a matrix, as a user types them


@dataclass(frozen=True)
class Support:
    """An interval of real numbers or integers, optionally with a constraint along the trailing axes.

    Attributes
    ----------
    lower, upper
        Numbers or arrays that broadcast against the values, or None for no bound.
    integer
        Whether the values are integers.
    strict
        Whether both bounds are excluded.
    structure
        The constraint on each vector or matrix, if any.
    excluded
        Single points that are not in the set, such as one of the bounds.
    """

    lower: Array | None = None
    upper: Array | None = None
    integer: bool = False
    strict: bool = False
    structure: Structure | None = None
    excluded: tuple[float, ...] = ()

    @property
    def event_ndim(self) -> int:
        """The number of trailing axes that `structure` spans."""
        return _EVENT_NDIMS[self.structure]

    @property
    def bounds(self) -> tuple[Array, Array]:
        """`lower` and `upper`, with -inf and inf in place of None."""
        lower = -np.inf if self.lower is None else self.lower
        upper = np.inf if self.upper is None else self.upper
        return lower, upper

    @property
    def excluded_points(self) -> tuple[float, ...]:
        """The points in `excluded`, and the bounds if they are `strict`."""
        bounds = (self.lower, self.upper) if self.strict else ()
        return (*self.excluded, *(bound for bound in bounds if bound is not None))

    def contains(self, x: Array) -> Array:
        """Return whether each value of `x` is in the set. With `structure`, a value is a vector or matrix."""
        is_inside = xp.isfinite(x)
        if self.lower is not None:
            is_inside = is_inside & (x > self.lower if self.strict else x >= self.lower)
        if self.upper is not None:
            is_inside = is_inside & (x < self.upper if self.strict else x <= self.upper)
        for number in self.excluded:
            is_inside = is_inside & (x != number)
        if self.integer:
            is_inside = is_inside & (x == xp.floor(x))
        if self.structure is None:
            return is_inside
        if self.structure == "simplex":
            return xp.all(is_inside, axis=-1) & (xp.abs(xp.sum(x, axis=-1) - 1) < _TOLERANCE)
        if self.structure == "ordered":
            return xp.all(is_inside, axis=-1) & xp.all(x[..., 1:] > x[..., :-1], axis=-1)
        diagonal = xp.diagonal(x, axis1=-2, axis2=-1)
        scale = xp.sqrt(xp.abs(diagonal[..., :, None] * diagonal[..., None, :]))
        is_inside = is_inside & (xp.abs(x - xp.swapaxes(x, -1, -2)) <= _TOLERANCE * scale)
        if self.structure == "correlation":
            is_inside = is_inside & (xp.abs(diagonal - 1) < _TOLERANCE)[..., None]
        return xp.all(is_inside & xp.isfinite(cholesky(x)), axis=(-2, -1))

    def describe(self) -> str:
        """Return the set in English, to follow "must be". Only the first element of an array bound is used."""
        if self.structure:
            return _STRUCTURE_DESCRIPTIONS[self.structure]
        noun = "a whole number" if self.integer else "a number"
        lower, upper = (float(np.ravel(bound)[0]) for bound in self.bounds)
        excludes_lower = self.strict or lower in self.excluded
        excludes_upper = self.strict or upper in self.excluded
        if np.isfinite(lower) and np.isfinite(upper):
            if excludes_lower and excludes_upper:
                return f"{noun} strictly between {lower:.12g} and {upper:.12g}"
            description = f"{noun} from {lower:.12g} to {upper:.12g}"
            if excludes_lower or excludes_upper:
                description += f", but not {lower if excludes_lower else upper:.12g}"
            return description
        if np.isfinite(lower):
            return f"{noun} above {lower:.12g}" if excludes_lower else f"{noun}, {lower:.12g} or more"
        if np.isfinite(upper):
            return f"{noun} below {upper:.12g}" if excludes_upper else f"{noun}, {upper:.12g} or less"
        return noun if self.integer else "a finite number"


def compute_hull(supports: Sequence[Support]) -> Support:
    """Return the smallest `Support` that contains all of `supports`."""
    first = supports[0]
    if all(support is first for support in supports):
        return first

    def combine_bounds(bounds: list[Array], select_outer: Callable[..., Array]) -> Array | None:
        return None if any(bound is None for bound in bounds) else reduce(select_outer, bounds)

    return Support(
        lower=combine_bounds([support.lower for support in supports], xp.minimum),
        upper=combine_bounds([support.upper for support in supports], xp.maximum),
        integer=all(support.integer for support in supports),
        structure=first.structure if all(s.structure == first.structure for s in supports) else None,
        excluded=tuple(
            point for point in first.excluded_points if all(point in s.excluded_points for s in supports)
        ),
    )


def compute_log_simplex(logits: Array) -> Array:
    """Return the log proportions whose log ratios to the last proportion are `logits`."""
    padded = xp.concatenate([logits, np.zeros((*logits.shape[:-1], 1))], axis=-1)
    return padded - logsumexp(padded)[..., None]


REAL = Support()
POSITIVE = Support(lower=0.0, strict=True)
NON_NEGATIVE = Support(lower=0.0)
PROBABILITY = Support(lower=0.0, upper=1.0)
UNIT = Support(lower=0.0, upper=1.0, strict=True)
BINARY = Support(lower=0.0, upper=1.0, integer=True)
INTEGER = Support(integer=True)
COUNT = Support(lower=0.0, integer=True)
SIMPLEX = Support(lower=0.0, structure="simplex")
ORDERED = Support(structure="ordered")
CORRELATION = Support(structure="correlation")
COVARIANCE = Support(structure="covariance")
