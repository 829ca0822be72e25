"""Fast implementations of softplus, exp and logsumexp, for NumPy arrays and JAX tracers."""

import functools
import math
from collections.abc import Callable

import numpy as np
lazy import jax

from ppc_widgets.runtime.backend import Array, is_traced, special, xp


def softplus(x: Array) -> Array:
    """Return `log(1 + exp(x))`. In NumPy this is several times faster than `logaddexp`."""
    if is_traced(x):
        return xp.logaddexp(x, 0.0)
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def approximate_softplus(x: Array) -> Array:
    """Return `softplus(x)` with an absolute error of 1e-15, enough for a log density, at less than half the cost."""
    magnitude = xp.abs(x)
    exponential = xp.exp(-magnitude)
    if not is_traced(x):
        exponential += 1.0
        return np.log(exponential) + np.maximum(x, 0.0)  # log is twice as fast as log1p
    # XLA does not vectorize logarithms, but it does vectorize this series for log1p.
    ratio = exponential / (2 + exponential)
    square = ratio * ratio
    series = 0.0
    for power in range(29, 0, -2):
        series = series * square + 2 / power
    return ratio * series + (x + magnitude) / 2


def approximate_exp_negative(x: Array) -> Array:
    """Return `exp(-x)` for `x >= 0`, with an absolute error of 1e-13."""
    return _create_traced_exp_negative()(x) if is_traced(x) else np.exp(-x)


@functools.cache
def _create_traced_exp_negative() -> Callable[[Array], Array]:
    """Create `exp(-x)` as the 64th power of a Taylor polynomial. XLA's exp divides, and takes twice as long."""

    @jax.custom_jvp
    def compute_exp_negative(x: Array) -> Array:
        x = jax.numpy.minimum(x, 40.0)
        root = 0.0
        for power in range(7, -1, -1):
            root = root * x + (-1 / 64) ** power / math.factorial(power)
        return root**64

    compute_exp_negative.defjvps(lambda tangent, value, _: -tangent * value)
    return jax.jit(compute_exp_negative)


def logsumexp(x: Array, axis: int = -1) -> Array:
    """Return `log(sum(exp(x), axis))`, like SciPy's function but without its 100 µs of argument checks."""
    if is_traced(x):
        return special.logsumexp(x, axis=axis)
    maximum = np.max(x, axis=axis, keepdims=True)
    shift = np.where(np.isfinite(maximum), maximum, 0.0)
    return np.log(np.sum(np.exp(x - shift), axis=axis)) + np.squeeze(shift, axis)
