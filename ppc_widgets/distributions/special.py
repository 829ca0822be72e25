"""Log-scale arithmetic and tails of special functions, with finite gradients under JAX.

An infinite value in a branch that `where` discards still makes the gradient NaN, so each branch gets a safe input.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ppc_widgets.runtime.backend import Array, is_traced, special, xp

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_2PI = math.log(2 * math.pi) / 2

# A smaller tail is close to underflow, and is computed by a continued fraction, which converges quickly there.
_MIN_TAIL = 1e-200
_CONTINUED_FRACTION_DEPTH = 5
_MAX_BETALN_ARGUMENT = 1e9  # above this, the rounding error of SciPy's betaln can create false modes
_STIRLING_COEFFICIENTS = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def is_all_true(condition: Array) -> bool:
    """Return whether `condition` is known to be true for all elements. It is never known while JAX traces it."""
    return not is_traced(condition) and bool(np.all(condition))


def log(x: Array) -> Array:
    """Return log(x), with gradient 0 at 0."""
    if not is_traced(x):
        return np.log(x)
    return xp.where(x == 0, -np.inf, xp.log(xp.where(x == 0, 1.0, x)))


def log1m(p: Array) -> Array:
    """Return log(1 - p), with gradient 0 at 1."""
    if not is_traced(p):
        return np.log1p(-p)
    return xp.where(p == 1, -np.inf, xp.log1p(-xp.where(p == 1, 0.0, p)))


def log1mexp(x: Array) -> Array:
    """Return log(1 - exp(x)), which is -inf for x >= 0."""
    return log(-xp.expm1(xp.minimum(x, 0.0)))


def log1mexp_of_log(t: Array) -> Array:
    """Return log(1 - exp(-exp(t))), which stays finite where exp(t) underflows."""
    return xp.where(t < -40, t, log1mexp(-xp.exp(xp.clip(t, -41.0, 7.0))))


def log_difference(larger: Array, smaller: Array) -> Array:
    """Return log(exp(larger) - exp(smaller)), which is -inf for larger <= smaller."""
    return larger + log1mexp(smaller - replace_nonfinite(larger, 0.0))


def log_sum(terms: Sequence[Array]) -> Array:
    """Return the log of the sum of the exponentials of `terms`, which broadcast and can all be -inf."""
    offset = compute_exp_offset(reduce(xp.maximum, terms))
    return offset + log(sum(xp.exp(term - offset) for term in terms))


def compute_exp_offset(largest: Array) -> Array:
    """Return the shift for a log-sum-exp with maximum `largest`. It is rounded, so its gradient is 0."""
    return replace_nonfinite(xp.floor(largest), 0.0)


def replace_nonfinite(x: Array, fill_value: Array) -> Array:
    """Return `x` with `fill_value` in place of NaN and infinity."""
    return xp.where(xp.isfinite(x), x, fill_value)


def multiply_log(count: Array, log_p: Array) -> Array:
    """Return `count * log_p`, with 0 * -inf defined as 0."""
    if is_all_true(log_p > -np.inf):
        return count * log_p
    return count * xp.where(count == 0, 0.0, log_p)


def mask_imprecise(constant: Array, magnitude: Array) -> Array:
    """Return the log normalizer `constant`, or NaN where `magnitude` is so large that it loses all precision."""
    return constant if is_all_true(magnitude < 1e12) else xp.where(magnitude < 1e12, constant, np.nan)


def log_choose(n: Array, k: Array) -> Array:
    """Return the log of the binomial coefficient of `n` and `k`."""
    return special.gammaln(n + 1.0) - special.gammaln(n - k + 1.0) - special.gammaln(k + 1.0)


def log_beta(a: Array, b: Array) -> Array:
    """Return the log of the beta function of `a` and `b`."""
    smaller = xp.minimum(a, b)
    larger = xp.maximum(a, b)
    if not is_traced(a, b) and not np.any(larger > _MAX_BETALN_ARGUMENT):
        return special.betaln(a, b)
    # This form has no cancellation in `larger`, and is much less to compile than JAX's betaln.
    accurate = special.gammaln(smaller) - log_rising_factorial(larger, smaller)
    if is_traced(a, b):
        return accurate
    return np.where(larger > _MAX_BETALN_ARGUMENT, accurate, special.betaln(a, b))


def log_rising_factorial(a: Array, steps: Array) -> Array:
    """Return log Γ(a + steps) - log Γ(a), without cancellation for large `a`."""
    if not is_traced(a, steps) and not np.any(a > 1e5):
        return special.gammaln(a + steps) - special.gammaln(a)
    # Stirling's series at a + 8. The eight factors between pair up: (a + i)(a + 7 - i) = a(a + 7) + i(7 - i).
    start = a + 8.0
    end = a + steps + 8.0
    start_pair = a * (a + 7.0)
    end_pair = (a + steps) * (a + steps + 7.0)
    factors = math.prod((end_pair + offset) / (start_pair + offset) for offset in (0.0, 6.0, 10.0, 12.0))
    leading = (end - 0.5) * xp.log1p(steps / start) + steps * (xp.log(start) - 1)
    return leading + (_compute_stirling_remainder(end) - _compute_stirling_remainder(start)) - xp.log(factors)


def _compute_stirling_remainder(z: Array) -> Array:
    """Return log Γ(z) minus Stirling's approximation of it, for z >= 8."""
    inverse = 1 / z
    square = inverse * inverse
    return inverse * reduce(lambda total, coefficient: total * square + coefficient, _STIRLING_COEFFICIENTS)


def log_gamma_cdf(a: Array, x: Array) -> Array:
    """Return log P(G <= x) for G ~ Gamma(a, 1)."""
    is_zero = x == 0
    x = xp.where(is_zero, 1.0, xp.minimum(x, 1e300))
    tail = special.gammainc(a, x)
    result = xp.log(xp.maximum(tail, _MIN_TAIL))
    if not is_all_true(tail > _MIN_TAIL):
        is_tiny = tail <= _MIN_TAIL
        safe_x = xp.where(is_tiny, x, 0.0)
        fraction = 1.0
        for m in range(_CONTINUED_FRACTION_DEPTH, 0, -1):
            fraction = 1 + m / (a + 2 * m) * safe_x / (a + 2 * m - 1) / fraction
            fraction = 1 - (a + m - 1) / (a + 2 * m - 2) * safe_x / (a + 2 * m - 1) / fraction
        result = xp.where(is_tiny, a * xp.log(x) - x - special.gammaln(a) - xp.log(a * fraction), result)
    return xp.where(is_zero, -np.inf, result)


def log_gamma_sf(a: Array, x: Array) -> Array:
    """Return log P(G > x) for G ~ Gamma(a, 1)."""
    is_zero = x == 0
    x = xp.where(is_zero, 1.0, xp.minimum(x, 1e300))
    tail = special.gammaincc(a, x)
    result = xp.log(xp.maximum(tail, _MIN_TAIL))
    if not is_all_true(tail > _MIN_TAIL):
        is_tiny = tail <= _MIN_TAIL
        excess = xp.where(is_tiny, x - a, a + 100.0)
        fraction = excess + 2 * _CONTINUED_FRACTION_DEPTH + 1
        for m in range(_CONTINUED_FRACTION_DEPTH, 0, -1):
            fraction = excess + (2 * m - 1) - m * (m - a) / fraction
        result = xp.where(is_tiny, a * xp.log(x) - x - special.gammaln(a) - xp.log(fraction), result)
    return xp.where(is_zero, 0.0, result)


def log_beta_tails(a: Array, b: Array, x: Array, x_complement: Array) -> tuple[Array, Array]:
    """Return log P(B <= x) and log P(B > x) for B ~ Beta(a, b).

    `x_complement` is 1 - x, which the caller can compute more accurately. JAX cannot differentiate in `a` or `b`.
    """
    original_shapes = a, b
    # The smaller tail is computed directly, by the symmetry I(x; a, b) = 1 - I(1 - x; b, a).
    is_mirrored = x * (b + 1) > x_complement * (a + 1)
    a, b = _swap_where(is_mirrored, a, b)
    x, x_complement = _swap_where(is_mirrored, x, x_complement)
    is_zero = x == 0
    x = xp.where(is_zero, 0.5, x)
    tail = special.betainc(a, b, x)
    log_cdf = xp.log(xp.maximum(tail, _MIN_TAIL))
    if not is_all_true(tail > _MIN_TAIL):
        is_tiny = tail <= _MIN_TAIL
        safe_x = xp.where(is_tiny, x, 0.0)
        fraction = 1.0
        for m in range(_CONTINUED_FRACTION_DEPTH, 0, -1):
            scaled = safe_x / (a + 2 * m - 1)
            fraction = 1 + m * (b - m) / (a + 2 * m) * scaled / fraction
            fraction = 1 - (a + m - 1) / (a + 2 * m - 2) * (a + b + m - 1) * scaled / fraction
        log_prefactor = a * xp.log(x) + b * xp.log(x_complement) - log_beta(*original_shapes)
        log_cdf = xp.where(is_tiny, log_prefactor - xp.log(a * fraction), log_cdf)
    log_cdf = xp.where(is_zero, -np.inf, log_cdf)
    log_sf = xp.where(is_zero, 0.0, log1m(tail))
    return _swap_where(is_mirrored, log_cdf, log_sf)


def _swap_where(condition: Array, first: Array, second: Array) -> tuple[Array, Array]:
    return xp.where(condition, second, first), xp.where(condition, first, second)


def log_student_tails(nu: Array, magnitude: Array) -> tuple[Array, Array]:
    """Return log P(|T| > magnitude) and log P(|T| <= magnitude) for Student's T with `nu` degrees of freedom."""
    magnitude = xp.minimum(magnitude + 1e-140, 1e150)  # at 0 the chain rule would multiply 0 by infinity
    square = magnitude * magnitude
    return log_beta_tails(nu / 2, 0.5, nu / (nu + square), square / (nu + square))


def log_student_density(nu: Array, z: Array) -> Array:
    """Return the log density at `z` of Student's T with `nu` degrees of freedom."""
    constant = log_rising_factorial(nu / 2, 0.5) - (xp.log(nu) + LOG_PI) / 2
    return constant - (nu + 1) / 2 * xp.log1p(z * z / nu)


def approximate_log_gamma_moments(shape: Array) -> tuple[Array, Array]:
    """Return approximations of digamma(shape) and trigamma(shape), the mean and variance of a log-gamma variable."""
    return xp.log(shape + 0.5) - 1 / shape, 1 / (shape + 0.5) + 1 / (shape * shape)
