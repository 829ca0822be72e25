"""Improper priors, whose densities have no finite integral and which cannot be sampled."""

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.bounded import LogUniform, Uniform
from ppc_widgets.distributions.constraints import POSITIVE
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import is_all_true
from ppc_widgets.runtime.backend import Array, xp


class Improper(Distribution):
    """An improper family, with a constant density unless a subclass overrides it."""

    is_proper = False
    can_sample = False
    has_cdf = False

    def log_density_unchecked(self, x: Array) -> Array:
        return np.zeros(np.shape(x))

    def restrict_to_interval(self, lower: Array, upper: Array) -> Distribution:
        """Return the distribution truncated to the finite bounds `lower` and `upper`."""
        return Uniform(lower=lower, upper=upper)


@register_family
class Flat(Improper):
    """Flat()

    An improper prior with constant density on the real line. The posterior can be improper too, and prior
    checks and fake data are not possible.

    Examples
    --------
    In a model: `mu ~ Flat()`.

    >>> model = ppc.Model("y ~ Flat()")
    >>> round(model.log_density({"y": 1}), 3)
    0.0
    """


@register_family
class HalfFlat(Improper):
    """HalfFlat()

    An improper prior with constant density above 0. The posterior can be improper too, and prior checks and
    fake data are not possible.

    Examples
    --------
    In a model: `tau ~ HalfFlat()`.

    >>> model = ppc.Model("y ~ HalfFlat()")
    >>> round(model.log_density({"y": 1}), 3)
    0.0
    """

    support = POSITIVE


@register_family
class LogFlat(Improper):
    """LogFlat()

    An improper prior with density 1/x above 0, which is flat in log(x). Prior checks and fake data are not
    possible. As the prior of a group-level scale, it makes the posterior improper.

    Examples
    --------
    In a model: `sigma ~ LogFlat()`.

    >>> model = ppc.Model("y ~ LogFlat()")
    >>> round(model.log_density({"y": 2}), 3)
    -0.693
    """

    support = POSITIVE

    def log_density_unchecked(self, x: Array) -> Array:
        return -xp.log(x)

    def restrict_to_interval(self, lower: Array, upper: Array) -> Distribution:
        return self if is_all_true(lower == 0) else LogUniform(lower=lower, upper=upper)
