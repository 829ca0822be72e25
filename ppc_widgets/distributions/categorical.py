"""Families on a finite set of consecutive integers."""

from functools import cached_property

import numpy as np

from ppc_widgets.distributions.constraints import INTEGER, ORDERED, SIMPLEX, Support
from ppc_widgets.distributions.metadata import Argument
from ppc_widgets.distributions.moments import iterate_index_blocks
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import compute_exp_offset, log, log1mexp, log_sum, replace_nonfinite
from ppc_widgets.distributions.univariate import Univariate
from ppc_widgets.runtime.backend import Array, Shape, is_traced, special, xp
from ppc_widgets.runtime.numerics import logsumexp, softplus

_OUTER_CUTPOINT = 1e30  # acts as infinity, but has a finite gradient


class FiniteDiscrete(Univariate):
    """A family on the integers from 0 to a finite bound, whose CDF is a sum of its masses."""

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self._log_two_sided_mass(-np.inf, x)

    def log_sf_unchecked(self, x: Array) -> Array:
        return self._log_two_sided_mass(x, np.inf)

    def _log_two_sided_mass(self, low: Array, high: Array) -> Array:
        shape = np.broadcast_shapes(self.get_batch_shape(), np.shape(low), np.shape(high))
        total: Array = -np.inf
        outcome_count = int(np.max(replace_nonfinite(self.support.upper, 0.0), initial=0)) + 1
        for outcomes in iterate_index_blocks(outcome_count, shape):
            terms = xp.where((outcomes > low) & (outcomes <= high), self.log_density(1.0 * outcomes), -np.inf)
            offset = compute_exp_offset(xp.max(terms, axis=0))
            total = log_sum([total, offset + log(xp.sum(xp.exp(terms - offset), axis=0))])
        return total


@register_family
class Categorical(FiniteDiscrete):
    """Categorical(p) or Categorical(logit=...)

    One of K unordered categories, numbered from 0 to K - 1.

    Parameters
    ----------
    p : array_like, optional
        A vector of K probabilities that sum to 1, or a matrix with such a row for each observation.
    logit : array_like, optional
        Any vector or matrix whose softmax gives the probabilities, in place of `p`.

    Examples
    --------
    In a model: `choice ~ Categorical(logit=X @ B)`.

    >>> model = ppc.Model("y ~ Categorical([0.2, 0.5, 0.3])")
    >>> round(model.log_density({"y": 1}), 3)
    -0.693
    """

    arguments = (
        Argument("p", SIMPLEX, event_ndim=1, optional=True, is_location=True),
        Argument("logit", event_ndim=1, optional=True, is_location=True, link="logit"),
    )
    one_of = ("p", "logit")
    outcome_kind = "ordinal"
    label_kind = "nominal"

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(0.0, np.shape(self.logit if self.p is None else self.p)[-1] - 1.0, integer=True)

    @property
    def probabilities(self) -> Array:
        """The probability of each category, along the last axis."""
        return xp.exp(self.logit - logsumexp(self.logit)[..., None]) if self.p is None else self.p

    def log_density_unchecked(self, x: Array) -> Array:
        if self.p is None:
            return _gather_last_axis(self.logit, x) - logsumexp(self.logit)
        return log(_gather_last_axis(self.p, x))

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return sample_category(rng, self.probabilities, shape)

    def mean(self) -> Array:
        p = self.probabilities
        return xp.sum(p * np.arange(p.shape[-1]), axis=-1)

    def variance(self) -> Array:
        p = self.probabilities
        return xp.sum(p * (np.arange(p.shape[-1]) - self.mean()[..., None]) ** 2, axis=-1)


@register_family
class OrderedLogistic(Univariate):
    """OrderedLogistic(eta, cutpoints)

    One of K ordered categories, numbered from 0 to K - 1, with P(y <= k) = inv_logit(cutpoints[k] - eta).
    The mean and variance are those of the category's number.

    Parameters
    ----------
    eta : array_like
        The linear predictor.
    cutpoints : array_like
        An increasing vector of K - 1 thresholds. Give it an `Ordered` prior.

    Examples
    --------
    In a model: `rating ~ OrderedLogistic(b*x, cutpoints)`.

    >>> model = ppc.Model("y ~ OrderedLogistic(0, [-1, 1])")
    >>> round(model.log_density({"y": 1}), 3)
    -0.772
    """

    arguments = (Argument("eta", is_location=True), Argument("cutpoints", ORDERED, event_ndim=1))
    outcome_kind = "ordinal"
    label_kind = "ordinal"

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(0.0, float(np.shape(self.cutpoints)[-1]), integer=True)

    def log_density_unchecked(self, x: Array) -> Array:
        outer_cutpoint = np.full((*np.shape(self.cutpoints)[:-1], 1), _OUTER_CUTPOINT)
        edges = xp.concatenate([-outer_cutpoint, self.cutpoints, outer_cutpoint], axis=-1)
        lower_edges = edges[..., :-1]
        upper_edges = edges[..., 1:]
        # The difference of two inverse logits, as a product that cannot cancel.
        log_width_factor = _gather_last_axis(log1mexp(lower_edges - upper_edges), x)
        return (
            log_width_factor
            - softplus(self.eta - _gather_last_axis(upper_edges, x))
            - softplus(_gather_last_axis(lower_edges, x) - self.eta)
        )

    def log_cdf_unchecked(self, x: Array) -> Array:
        return -softplus(self.eta - _gather_last_axis(self.cutpoints, x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return -softplus(_gather_last_axis(self.cutpoints, x) - self.eta)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return _count_edges_below(self.cutpoints, self.eta + rng.logistic(size=shape))

    def _compute_exceedance_probabilities(self) -> Array:
        """Return P(X > k) for each cutpoint k, along the last axis."""
        return special.expit(xp.expand_dims(self.eta, -1) - self.cutpoints)

    def mean(self) -> Array:
        return xp.sum(self._compute_exceedance_probabilities(), axis=-1)

    def variance(self) -> Array:
        exceedance = self._compute_exceedance_probabilities()
        return (
            xp.sum(exceedance * (2 * np.arange(exceedance.shape[-1]) + 1), axis=-1)
            - xp.sum(exceedance, axis=-1) ** 2
        )


@register_family
class DiscreteUniform(Univariate):
    """DiscreteUniform(lower, upper)

    The uniform distribution on consecutive integers. The mean is (lower + upper) / 2, and the variance is
    ((upper - lower + 1)² - 1) / 12.

    Parameters
    ----------
    lower, upper : array_like
        The smallest and the largest value.

    Examples
    --------
    In a model: `roll ~ DiscreteUniform(1, 6)`.

    >>> model = ppc.Model("y ~ DiscreteUniform(1, 6)")
    >>> round(model.log_density({"y": 3}), 3)
    -1.792
    """

    arguments = (Argument("lower", INTEGER), Argument("upper", INTEGER))
    requirement = "lower must not be above upper"
    outcome_kind = "trials"

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(self.lower, self.upper, integer=True)

    @property
    def _outcome_count(self) -> Array:
        return self.upper - self.lower + 1

    def is_valid(self) -> Array:
        return self.lower <= self.upper

    def log_density_unchecked(self, x: Array) -> Array:
        return np.zeros(np.shape(x)) - xp.log(self._outcome_count)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return xp.log((x - self.lower + 1) / self._outcome_count)

    def log_sf_unchecked(self, x: Array) -> Array:
        return log((self.upper - x) / self._outcome_count)

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        first = xp.maximum(xp.floor(low) + 1, self.lower)
        last = xp.minimum(xp.floor(high), self.upper)
        truncated = DiscreteUniform(lower=first, upper=last)
        return truncated.mean(), truncated.variance()

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return self.lower + np.floor(self._outcome_count * rng.random(shape))

    def mean(self) -> Array:
        return (self.lower + self.upper) / 2

    def variance(self) -> Array:
        return (self._outcome_count**2 - 1) / 12


def sample_category(rng: np.random.Generator, weights: np.ndarray, shape: Shape) -> np.ndarray:
    """Return indices into the last axis of the unnormalized `weights`, as floats of `shape`."""
    cumulative = np.cumsum(weights, axis=-1)
    return _count_edges_below(cumulative[..., :-1], (1 - rng.random(shape)) * cumulative[..., -1])


def _count_edges_below(edges: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return how many `edges`, along their last axis, are below each value of `x`."""
    count = np.zeros(np.shape(x))
    for edge in np.moveaxis(edges, -1, 0):
        count += edge < x
    return count


def _gather_last_axis(table: Array, x: Array) -> Array:
    """Return `table[..., x]`, where `x` holds floats and broadcasts against the other axes of `table`."""
    size = np.shape(table)[-1]
    index = xp.expand_dims(x, -1)
    if is_traced(table, x):  # the gradient of a gather is a scatter, which is slow
        return xp.sum(xp.where(index == np.arange(size), table, 0.0), axis=-1)
    ndim = max(np.ndim(table), index.ndim)
    table = np.reshape(table, (1,) * (ndim - np.ndim(table)) + np.shape(table))
    index = np.reshape(index, (1,) * (ndim - index.ndim) + index.shape)
    return np.take_along_axis(table, np.fmin(np.fmax(index, 0), size - 1).astype(np.intp), axis=-1)[..., 0]
