"""Families of counts."""

import math
from functools import cached_property

import numpy as np

from ppc_widgets.distributions.categorical import FiniteDiscrete
from ppc_widgets.distributions.constraints import BINARY, COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, Support
from ppc_widgets.distributions.metadata import (
    CONCENTRATION_PRIOR,
    DISPERSION_MISFITS,
    PROBABILITY_LINKS,
    AlternativeFamily,
    Argument,
    FormulaFamily,
    NestedFamily,
)
from ppc_widgets.distributions.registry import register_family
from ppc_widgets.distributions.special import (
    is_all_true,
    log,
    log1m,
    log1mexp,
    log_beta_tails,
    log_choose,
    log_gamma_cdf,
    log_gamma_sf,
    log_rising_factorial,
    multiply_log,
)
from ppc_widgets.distributions.univariate import SizeBiased, Univariate
from ppc_widgets.runtime.backend import Array, Shape, is_traced, special, xp
from ppc_widgets.runtime.numerics import approximate_exp_negative, approximate_softplus, softplus

MAX_COUNT = 9.2e18  # NumPy draws counts as 64-bit integers
_ROWS_PER_LOGARITHM = 8
_CERTAIN_LOGIT = 1000.0  # gives the same probabilities as infinity, since exp(-1000) underflows

_PHI_PRIOR = "LogNormal(1, 2)"
_P_ZERO_PRIOR = "Beta(1, 1)"
_ZERO_INFLATION = AlternativeFamily(
    "ZeroInflated", "ZeroInflated({p_zero}, {same})", ("zeros",), frozendict(p_zero=_P_ZERO_PRIOR)
)
_P_OR_LOGIT = (
    Argument("p", PROBABILITY, optional=True, is_location=True),
    Argument("logit", optional=True, is_location=True, link="logit"),
)


class BernoulliTrials(Univariate):
    """A family whose success probability is passed as `p` or as `logit`."""

    one_of = ("p", "logit")

    @property
    def success(self) -> Array:
        """The probability of success."""
        return special.expit(self.logit) if self.p is None else self.p

    @property
    def failure(self) -> Array:
        """The probability of failure, accurate also where `success` rounds to 1."""
        return special.expit(-self.logit) if self.p is None else 1 - self.p


@register_family
class Bernoulli(BernoulliTrials):
    """Bernoulli(p) or Bernoulli(logit=...)

    1 with probability p and otherwise 0, with mean p and variance p (1 - p).

    Parameters
    ----------
    p : array_like, optional
        The probability of 1.
    logit : array_like, optional
        The log odds, in place of `p`. Use it in a regression: it stays accurate where p would round to 0 or
        1.

    Examples
    --------
    In a model: `y ~ Bernoulli(logit=a + b*x)`.

    >>> model = ppc.Model("y ~ Bernoulli(0.3)")
    >>> round(model.log_density({"y": 1}), 3)
    -1.204
    """

    arguments = _P_OR_LOGIT
    support = BINARY
    aliases = ("dbern",)
    label_kind = "binary"
    formula_families = (
        FormulaFamily("Bernoulli", "Bernoulli({m})", PROBABILITY_LINKS, linked_argument="logit"),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        if self.p is None:
            return x * self.logit - approximate_softplus(self.logit)
        # With a p for each row, this takes one logarithm, not two.
        if np.shape(self.p)[-1:] == np.shape(x)[-1:]:
            return log(xp.where(x == 1, self.p, 1 - self.p))
        return xp.where(x == 1, log(self.p), log1m(self.p))

    def sum_log_density(self, x: Array) -> Array:
        if not is_traced(self.logit) or self.logit.shape[-1] != x.shape[-1]:
            return super().sum_log_density(x)
        # Each term includes log(1 + exp(-|logit|)). Its argument is in [1, 2], so a product of several cannot overflow.
        block_size = x.shape[-1] // _ROWS_PER_LOGARITHM
        linear_sum = 0.0
        product = 1.0
        for start in range(0, block_size * _ROWS_PER_LOGARITHM, block_size):
            logit = self.logit[..., start : start + block_size]
            y = x[..., start : start + block_size]
            magnitude = xp.abs(logit)
            linear_sum = linear_sum + (y - 0.5) * logit - magnitude / 2
            product = product * (1 + approximate_exp_negative(magnitude))
        remainder = np.s_[..., block_size * _ROWS_PER_LOGARITHM :]
        remainder_terms = Bernoulli(logit=self.logit[remainder]).log_density_unchecked(x[remainder])
        return xp.sum(linear_sum - xp.log(product), axis=-1) + xp.sum(remainder_terms, axis=-1)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return -softplus(self.logit) if self.p is None else log1m(self.p)

    def log_sf_unchecked(self, x: Array) -> Array:
        return -softplus(-self.logit) if self.p is None else log(self.p)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        if self.p is not None:
            uniform = rng.random(shape)
            return np.less(uniform, self.p, out=uniform)
        # The threshold is 256 p, to seven digits: NumPy's exp is much faster in single precision.
        threshold = np.negative(np.atleast_1d(self.logit), dtype=np.float32)
        np.exp(threshold, out=threshold)
        np.divide(256, np.add(threshold, 1, out=threshold), out=threshold)
        integer_threshold = threshold.astype(np.int16)
        # One random byte decides 255 of 256 comparisons. Only the ties need a random float.
        size = math.prod(shape)
        random_bytes = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)
        draws = (random_bytes < integer_threshold).astype(float)
        tie_indices = np.flatnonzero(random_bytes == integer_threshold)
        fractions = np.broadcast_to(threshold, draws.shape).take(tie_indices) - random_bytes.take(tie_indices)
        draws.put(tie_indices, rng.random(len(tie_indices)) < fractions)
        return draws.reshape(shape)

    def mean(self) -> Array:
        return self.success

    def variance(self) -> Array:
        return self.success * self.failure


@register_family
class Binomial(BernoulliTrials, SizeBiased):
    """Binomial(n, p) or Binomial(n, logit=...)

    The number of successes in independent trials: an integer from 0 to n, with mean n p and variance n p (1
    - p).

    Parameters
    ----------
    n : array_like
        The number of trials.
    p : array_like, optional
        The probability of success.
    logit : array_like, optional
        The log odds of success, in place of `p`.

    Examples
    --------
    In a model: `deaths ~ Binomial(animals, logit=a + b*dose)`.

    >>> model = ppc.Model("y ~ Binomial(10, 0.3)")
    >>> round(model.log_density({"y": 3}), 3)
    -1.321
    """

    arguments = (Argument("n", COUNT), *_P_OR_LOGIT)
    aliases = ("dbin",)
    outcome_kind = "trials"
    alternative_families = (
        AlternativeFamily(
            "BetaBinomial",
            "BetaBinomial({n}, {kappa}*({p}), {kappa}*(1 - ({p})))",
            DISPERSION_MISFITS,
            frozendict(kappa=CONCENTRATION_PRIOR),
        ),
    )
    formula_families = (
        FormulaFamily("Binomial", "Binomial({n}, {m})", PROBABILITY_LINKS, linked_argument="logit"),
    )

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(0.0, self.n, integer=True)

    def log_density_unchecked(self, x: Array) -> Array:
        log_coefficient = log_choose(self.n, x)
        if self.p is not None:
            return log_coefficient + multiply_log(x, log(self.p)) + multiply_log(self.n - x, log1m(self.p))
        logit = self.logit
        if not is_all_true(xp.isfinite(logit)):  # an outcome that is certain would give 0 * inf or inf - inf
            logit = xp.where((logit == -np.inf) & (x == 0), -_CERTAIN_LOGIT, logit)
            logit = xp.where((logit == np.inf) & (x == self.n), _CERTAIN_LOGIT, logit)
        return log_coefficient + x * logit - self.n * softplus(logit)

    def _compute_log_tails(self, x: Array) -> tuple[Array, Array]:
        return log_beta_tails(xp.maximum(self.n - x, 1.0), x + 1.0, self.failure, self.success)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self._compute_log_tails(x)[0]

    def log_sf_unchecked(self, x: Array) -> Array:
        return self._compute_log_tails(x)[1]

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        biased = Binomial(n=xp.maximum(self.n - order, 0.0), p=self.p, logit=self.logit)
        return biased.log_interval_mass(low - order, high - order)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return _sample_binomial(rng, self.n, self.success, shape)

    def mean(self) -> Array:
        return self.n * self.success

    def variance(self) -> Array:
        return self.n * self.success * self.failure


@register_family
class BetaBinomial(FiniteDiscrete):
    """BetaBinomial(n, a, b)

    An overdispersed binomial, whose trials share a success probability drawn from Beta(a, b). With p = a /
    (a + b), the mean is n p and the variance is n p (1 - p) (a + b + n) / (a + b + 1).

    Parameters
    ----------
    n : array_like
        The number of trials.
    a, b : array_like
        The shapes of the beta distribution.

    Examples
    --------
    In a model: `tumors ~ BetaBinomial(rats, a, b)`.

    >>> model = ppc.Model("y ~ BetaBinomial(10, 2, 3)")
    >>> round(model.log_density({"y": 3}), 3)
    -1.939
    """

    arguments = (Argument("n", COUNT), Argument("a", POSITIVE, is_location=True), Argument("b", POSITIVE))
    outcome_kind = "trials"
    location_complement = "b"
    formula_families = (
        FormulaFamily(
            "BetaBinomial",
            "BetaBinomial({n}, {kappa}*{m}, {kappa}*(1 - {m}))",
            PROBABILITY_LINKS,
            frozendict(kappa=CONCENTRATION_PRIOR),
        ),
    )

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        return Support(0.0, self.n, integer=True)

    def log_density_unchecked(self, x: Array) -> Array:
        return (
            log_choose(self.n, x)
            + log_rising_factorial(self.a, x)
            + log_rising_factorial(self.b, self.n - x)
            - log_rising_factorial(self.a + self.b, self.n)
        )

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return _sample_binomial(rng, self.n, rng.beta(self.a, self.b, shape), shape)

    def mean(self) -> Array:
        return self.n * self.a / (self.a + self.b)

    def variance(self) -> Array:
        total = self.a + self.b
        return self.mean() * self.b / total * (total + self.n) / (total + 1)


@register_family
class Poisson(SizeBiased):
    """Poisson(rate) or Poisson(log=...)

    The number of independent events: an integer, 0 or more, whose mean and variance are rate.

    Parameters
    ----------
    rate : array_like, optional
        The expected count.
    log : array_like, optional
        The logarithm of the expected count, in place of `rate`.

    Examples
    --------
    In a model: `cases ~ Poisson(log=a + b*x + log(exposure))`.

    >>> model = ppc.Model("y ~ Poisson(3)")
    >>> round(model.log_density({"y": 2}), 3)
    -1.496
    """

    arguments = (
        Argument("rate", NON_NEGATIVE, optional=True, is_location=True),
        Argument("log", optional=True, is_location=True, link="log"),
    )
    one_of = ("rate", "log")
    support = COUNT
    aliases = ("dpois",)
    outcome_kind = "count"
    alternative_families = (
        AlternativeFamily(
            "NegativeBinomial",
            "NegativeBinomial({rate}, {phi})",
            DISPERSION_MISFITS,
            frozendict(phi=_PHI_PRIOR),
        ),
        _ZERO_INFLATION,
    )
    formula_families = (
        FormulaFamily("Poisson", "Poisson({m})", ("log",), linked_argument="log"),
        FormulaFamily(
            "ZeroInflatedPoisson",
            "ZeroInflated({p_zero}, Poisson({m}))",
            ("log",),
            frozendict(p_zero=_P_ZERO_PRIOR),
            linked_argument="log",
        ),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        log_rate = self.log if self.rate is None else log(self.rate)
        return multiply_log(x, log_rate) - self.mean() - special.gammaln(x + 1.0)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log_gamma_sf(x + 1.0, self.mean())

    def log_sf_unchecked(self, x: Array) -> Array:
        return log_gamma_cdf(x + 1.0, self.mean())

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        return self.log_interval_mass(low - order, high - order)

    def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        # A `log` of -inf, as from zero exposure, is outside its domain, but a rate of 0 is not.
        if self.rate is None:
            return Poisson(rate=self.mean()).sample(rng, shape)
        return super().sample(rng, shape)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return _sample_poisson(rng, self.mean(), shape)

    def mean(self) -> Array:
        return xp.exp(self.log) if self.rate is None else self.rate

    def variance(self) -> Array:
        return self.mean()


@register_family
class NegativeBinomial(SizeBiased):
    """NegativeBinomial(mu, phi)

    An overdispersed Poisson: an integer, 0 or more, with mean mu and variance mu + mu² / phi.

    Parameters
    ----------
    mu : array_like
        The mean.
    phi : array_like
        The inverse dispersion. The limit at infinity is the Poisson.

    Examples
    --------
    In a model: `roaches ~ NegativeBinomial(exp(a + b*x), phi)`.

    >>> model = ppc.Model("y ~ NegativeBinomial(4, 2)")
    >>> round(model.log_density({"y": 0}), 3)
    -2.197
    """

    arguments = (Argument("mu", NON_NEGATIVE, is_location=True), Argument("phi", POSITIVE))
    support = COUNT
    outcome_kind = "count"
    nested_families = (NestedFamily(Poisson, "phi", 0.0, is_reciprocal=True),)
    alternative_families = (_ZERO_INFLATION, AlternativeFamily("Poisson", "Poisson({mu})"))
    formula_families = (
        FormulaFamily(
            "NegativeBinomial",
            "NegativeBinomial({m}, {phi})",
            ("log",),
            frozendict(phi=_PHI_PRIOR),
            aliases=("negbinomial",),
        ),
        FormulaFamily(
            "ZeroInflatedNegativeBinomial",
            "ZeroInflated({p_zero}, NegativeBinomial({m}, {phi}))",
            ("log",),
            frozendict(p_zero=_P_ZERO_PRIOR, phi=_PHI_PRIOR),
        ),
    )

    def log_density_unchecked(self, x: Array) -> Array:
        ratio = self.mu / self.phi
        log_coefficient = log_rising_factorial(self.phi, x) - special.gammaln(x + 1.0)
        return log_coefficient + multiply_log(x, log(ratio)) - (x + self.phi) * xp.log1p(ratio)

    def _compute_log_tails(self, x: Array) -> tuple[Array, Array]:
        total = self.mu + self.phi
        return log_beta_tails(self.phi, x + 1.0, self.phi / total, self.mu / total)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return self._compute_log_tails(x)[0]

    def log_sf_unchecked(self, x: Array) -> Array:
        return self._compute_log_tails(x)[1]

    def log_size_biased_mass(self, order: int, low: Array, high: Array) -> Array:
        biased = NegativeBinomial(mu=self.mu * (1 + order / self.phi), phi=self.phi + order)
        return biased.log_interval_mass(low - order, high - order)

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return _sample_poisson(rng, rng.standard_gamma(self.phi, shape) * (self.mu / self.phi), shape)

    def mean(self) -> Array:
        return self.mu

    def variance(self) -> Array:
        return self.mu + self.mu**2 / self.phi


@register_family
class Geometric(Univariate):
    """Geometric(p)

    The number of trials up to and including the first success: an integer, 1 or more. The mean is 1 / p,
    and the variance is (1 - p) / p².

    Parameters
    ----------
    p : array_like
        The probability of success.

    Examples
    --------
    In a model: `attempts ~ Geometric(p)`.

    >>> model = ppc.Model("y ~ Geometric(0.3)")
    >>> round(model.log_density({"y": 2}), 3)
    -1.561
    """

    arguments = (Argument("p", Support(0.0, 1.0, excluded=(0.0,)), is_location=True),)
    support = Support(lower=1.0, integer=True)
    outcome_kind = "count"

    def log_density_unchecked(self, x: Array) -> Array:
        return xp.log(self.p) + multiply_log(x - 1, log1m(self.p))

    def log_cdf_unchecked(self, x: Array) -> Array:
        return log1mexp(self.log_sf_unchecked(x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return x * log1m(self.p)

    def compute_truncated_moments(self, low: Array, high: Array, log_mass: Array) -> tuple[Array, Array]:
        failures = NegativeBinomial(mu=(1 - self.p) / self.p, phi=1.0)
        mean, variance = failures.compute_truncated_moments(low - 1, high - 1, log_mass)
        return mean + 1, variance

    def sample_unchecked(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.floor(rng.standard_exponential(shape) / -np.log1p(-self.p)) + 1

    def mean(self) -> Array:
        return 1 / self.p

    def variance(self) -> Array:
        return (1 - self.p) / self.p**2


def _sample_poisson(rng: np.random.Generator, rate: Array, shape: Shape) -> np.ndarray:
    """Return Poisson draws of `shape` as floats, with NaN where `rate` exceeds `MAX_COUNT`."""
    is_representable = rate <= MAX_COUNT
    if np.all(is_representable):
        return rng.poisson(rate, shape).astype(float)
    return np.where(is_representable, rng.poisson(np.where(is_representable, rate, 0.0), shape), np.nan)


def _sample_binomial(rng: np.random.Generator, n: Array, p: Array, shape: Shape) -> np.ndarray:
    """Return binomial draws of `shape` as floats, with NaN where `n` exceeds `MAX_COUNT`."""
    is_representable = n <= MAX_COUNT
    draws = rng.binomial(np.where(is_representable, n, 0).astype(np.int64), p, shape).astype(float)
    return draws if np.all(is_representable) else np.where(is_representable, draws, np.nan)
