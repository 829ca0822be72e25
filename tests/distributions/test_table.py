"""Every family against SciPy: density, tails, moments, support, draws, and gradients under JAX."""

# ruff: noqa: C408 (keywords read like the calls that they stand for)

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import ppc_widgets as ppc
from ppc_widgets.distributions import FAMILIES
from ppc_widgets.errors import ModelError
from ppc_widgets.runtime import backend

DRAW_COUNT = 20_000
COUNTS = np.arange(0.0, 3000)


@dataclass
class UnivariateReference:
    """A reference that knows only a density. Its tails and moments are sums and SciPy's integrals of it."""

    log_density: object = None
    breaks: tuple = ()  # the bounds of the continuous part, and its kinks
    atoms: object = ()
    log_masses: object = ()
    moments: tuple | None = None

    def __post_init__(self):
        self.atoms = np.asarray(self.atoms, float)
        self.log_masses = np.asarray(self.log_masses, float)

    def evaluate(self, x):
        is_atom = np.isclose(x[:, None], self.atoms, rtol=1e-12, atol=0)
        masses = np.max(np.where(is_atom, self.log_masses, -inf), axis=1, initial=-inf)
        return np.where(is_atom.any(axis=1), masses, self.log_density(x)) if self.breaks else masses

    def log_interval_mass(self, low, high):
        low, high = np.broadcast_arrays(low, high)
        is_in_interval = (self.atoms > low[:, None]) & (self.atoms <= high[:, None])
        total = np.logaddexp.reduce(np.where(is_in_interval, self.log_masses, -inf), axis=1, initial=-inf)
        for piece in pairwise(self.breaks):
            a = np.clip(low, *piece)
            b = np.clip(high, *piece)
            is_nonempty = np.nextafter(a, inf) < b
            part = integrate.tanhsinh(
                self.compute_floored_log_density,
                a[is_nonempty],
                b[is_nonempty],
                log=True,
                minlevel=6,
                maxlevel=6,
            ).integral
            total[is_nonempty] = np.logaddexp(total[is_nonempty], part.real)
        return total

    def compute_floored_log_density(self, x):
        return np.fmax(self.log_density(x.real), -1e300)

    def compute_expectation(self, function):
        total = np.sum(function(self.atoms) * np.exp(self.log_masses))
        for piece in pairwise(self.breaks):
            weighted = lambda x: function(x) * np.exp(self.log_density(x))  # noqa: E731
            total += integrate.tanhsinh(weighted, *piece, minlevel=6, maxlevel=6).integral
        return total

    def compute_moments(self):
        if self.moments:
            return self.moments
        mean = self.compute_expectation(lambda x: x)
        return mean, self.compute_expectation(lambda x: (x - mean) ** 2)


def from_frozen(frozen):
    moments = frozen.mean(), frozen.var()
    if hasattr(frozen, "logpmf"):
        atoms = np.arange(frozen.support()[0], min(frozen.support()[1] + 1, len(COUNTS)))
        return UnivariateReference(atoms=atoms, log_masses=frozen.logpmf(atoms), moments=moments)
    return UnivariateReference(
        frozen.logpdf, (frozen.support()[0], frozen.median(), frozen.support()[1]), moments=moments
    )


def from_probabilities(probabilities):
    return UnivariateReference(atoms=range(len(probabilities)), log_masses=np.log(probabilities))


def truncate_reference(reference, low, high):
    is_inside = (reference.atoms >= low) & (reference.atoms <= high)
    log_mass = reference.log_interval_mass(np.array([np.nextafter(low, -inf)]), high)[0]
    return UnivariateReference(
        lambda x: np.where((x >= low) & (x <= high), reference.log_density(x) - log_mass, -inf),
        tuple(np.unique(np.clip(reference.breaks, low, high))),
        reference.atoms[is_inside],
        reference.log_masses[is_inside] - log_mass,
    )


def censor_reference(reference, low, high):
    is_inside = (reference.atoms > low) & (reference.atoms < high)
    tails = reference.log_interval_mass(np.array([-inf, np.nextafter(high, -inf)]), np.array([low, inf]))
    is_finite = np.isfinite([low, high])
    return UnivariateReference(
        lambda x: np.where((x > low) & (x < high), reference.log_density(x), -inf),
        tuple(np.unique(np.clip(reference.breaks, low, high))),
        [*reference.atoms[is_inside], *np.array([low, high])[is_finite]],
        [*reference.log_masses[is_inside], *tails[is_finite]],
    )


@np.errstate(all="ignore")
def round_reference(frozen, step, first, last):
    grid = np.round(np.arange(first, last + 1) * step, 10)
    low = grid - step / 2
    high = grid + step / 2
    if hasattr(frozen, "logpmf"):
        low = np.ceil(low) - 1
        high = np.ceil(high) - 1
    left = frozen.logcdf(high) + np.log(-np.expm1(frozen.logcdf(low) - frozen.logcdf(high)))
    right = frozen.logsf(low) + np.log(-np.expm1(frozen.logsf(high) - frozen.logsf(low)))
    return UnivariateReference(
        atoms=grid,
        log_masses=np.nan_to_num(np.where(grid < frozen.median(), left, right), nan=-inf, neginf=-inf),
    )


def mix_references(weights, *parts):
    pairs = list(zip(np.log(weights), parts, strict=True))
    atoms = np.unique(np.concatenate([part.atoms for part in parts]))
    log_masses = np.full(len(atoms), -inf)
    for log_weight, part in pairs:
        np.logaddexp.at(log_masses, np.searchsorted(atoms, part.atoms), log_weight + part.log_masses)
    return UnivariateReference(
        lambda x: np.logaddexp.reduce([w + part.log_density(x) for w, part in pairs if part.breaks]),
        tuple(sorted({end for part in parts for end in part.breaks})),
        atoms,
        log_masses,
    )


@dataclass
class JointReference:
    """A reference for a family with no distribution function."""

    evaluate: object
    moments: tuple | None = None
    marginal: tuple = ()  # a function of a value, and its distribution


@dataclass
class Case:
    build: object
    values: dict
    reference: object
    points: list  # in the bulk, far into the tails, and outside the support
    fixed: tuple = ()  # integers, and arguments in which JAX cannot differentiate the tails
    label: str = ""
    shape: tuple = ()

    def get_arrays(self):
        return {name: np.array([value], dtype=float) for name, value in self.values.items()}

    def create_distribution(self, **changes):
        return self.build(**self.get_arrays() | changes)

    @property
    def x(self):
        return np.array(self.points, dtype=float)

    @property
    def id(self):
        return "-".join(filter(None, [self.create_distribution().name, self.label]))


def create_wrapper_builder(wrapper, inner, *wrapper_arguments, **constants):
    def build(**values):
        outer = {name: values.pop(name) for name in wrapper_arguments}
        return wrapper(f=inner(**values), **outer, **constants)

    return build


def create_mixture_builder(first, second):
    """Builds a mixture from a weight and the arguments of its first component."""
    return lambda w, **values: ppc.Mixture(
        weights=backend.xp.stack([w, 1 - w], -1), components=(first(**values), second)
    )


def compute_lkj_log_density(x, eta=2.5):
    """Through the partial correlation, which is independent of the first row's two."""
    a = x[:, 0, 1]
    b = x[:, 0, 2]
    c = x[:, 1, 2]
    scale = np.sqrt((1 - a**2) * (1 - b**2))
    wide, narrow = (stats.beta(shape, shape, -1, 2) for shape in (eta + 0.5, eta))
    return wide.logpdf(a) + wide.logpdf(b) + narrow.logpdf((c - a * b) / scale) - np.log(scale)


def create_correlation_matrix(a, b, c):
    return [[1, a, b], [a, 1, c], [b, c, 1]]


def restrict_to_increasing(log_density):
    return lambda x: np.where(np.all(np.diff(x) > 0, axis=1), log_density(x), -inf)


ZERO = from_probabilities([1.0])
MU_SIGMA = dict(mu=1, sigma=2)
REAL_POINTS = [-79, -9, 0.3, 1, 2.5, 12, 81]
POSITIVE_POINTS = [-1, 1e-9, 0.3, 2.5, 12, 81]
COUNT_POINTS = [-1, 0, 1, 2, 2.5, 5, 12, 400]
NORMAL = from_frozen(stats.norm(1, 2))
POISSON = from_frozen(stats.poisson(3))
NEGATIVE_BINOMIAL = from_frozen(stats.nbinom(2, 1 / 3))
GAMMA = from_frozen(stats.gamma(2.5, scale=0.5))
WEIBULL = from_frozen(stats.weibull_min(1.5, scale=2))
COV = np.array([[2, 0.6], [0.6, 1]])
MEANS = np.array([1, -2.0])
PROBABILITIES = np.array([0.2, 0.5, 0.3])
MV = stats.multivariate_normal(MEANS, COV)
OTHER_MV = stats.multivariate_normal([0, 0], np.eye(2))
DIRICHLET = stats.dirichlet([0.05, 2, 3])
MULTINOMIAL = stats.multinomial(6, PROBABILITIES)
VON_MISES = stats.vonmises(2.0, 3.0)

CASES = [
    Case(ppc.Normal, MU_SIGMA, NORMAL, REAL_POINTS),
    Case(
        ppc.StudentT, dict(nu=4.5, **MU_SIGMA), from_frozen(stats.t(4.5, 1, 2)), [*REAL_POINTS, 1e4], ("nu",)
    ),
    Case(
        ppc.StudentT,
        dict(nu=1e6, **MU_SIGMA),
        from_frozen(stats.t(1e6, 1, 2)),
        REAL_POINTS,
        ("nu",),
        "nearly normal",
    ),
    Case(ppc.Cauchy, MU_SIGMA, from_frozen(stats.cauchy(1, 2)), [*REAL_POINTS, -1e6]),
    Case(ppc.Laplace, MU_SIGMA, from_frozen(stats.laplace(1, 2)), [-900, 0.3, 2.5, 900]),
    Case(ppc.Logistic, MU_SIGMA, from_frozen(stats.logistic(1, 2)), [*REAL_POINTS, -2000, 2000]),
    Case(ppc.Gumbel, MU_SIGMA, from_frozen(stats.gumbel_r(1, 2)), [*REAL_POINTS[1:], 2000]),
    Case(
        ppc.SkewNormal,
        dict(alpha=3, **MU_SIGMA),
        from_frozen(stats.skewnorm(3, 1, 2)),
        [-25, *REAL_POINTS[1:]],
    ),
    Case(
        ppc.SkewNormal,
        dict(alpha=-0.4, **MU_SIGMA),
        from_frozen(stats.skewnorm(-0.4, 1, 2)),
        REAL_POINTS,
        label="left",
    ),
    Case(
        ppc.LogNormal,
        dict(mu=1, sigma=0.5),
        from_frozen(stats.lognorm(0.5, scale=np.e)),
        [0, *POSITIVE_POINTS],
    ),
    Case(ppc.HalfNormal, dict(sigma=2), from_frozen(stats.halfnorm(scale=2)), [0, *POSITIVE_POINTS]),
    Case(ppc.HalfCauchy, dict(sigma=2), from_frozen(stats.halfcauchy(scale=2)), [0, *POSITIVE_POINTS, 1e6]),
    Case(
        ppc.HalfStudentT,
        dict(nu=5, sigma=2),
        truncate_reference(from_frozen(stats.t(5, 0, 2)), 0, inf),
        [0, *POSITIVE_POINTS],
        ("nu",),
    ),
    Case(ppc.Exponential, dict(rate=2), from_frozen(stats.expon(scale=0.5)), [0, *POSITIVE_POINTS, 900]),
    Case(ppc.Gamma, dict(shape=2.5, rate=2), GAMMA, [0, 1e-150, *POSITIVE_POINTS, 900]),
    Case(
        ppc.Gamma,
        dict(shape=2000, rate=2),
        from_frozen(stats.gamma(2000, scale=0.5)),
        [300, 990, 2100],
        label="narrow",
    ),
    Case(
        ppc.InverseGamma,
        dict(shape=5, scale=2),
        from_frozen(stats.invgamma(5, scale=2)),
        [-1, 0.002, 0.3, 2.5, 1e4],
    ),
    Case(ppc.Weibull, dict(shape=1.5, scale=2), WEIBULL, [*POSITIVE_POINTS, 200]),
    Case(ppc.Pareto, dict(alpha=5, minimum=2), from_frozen(stats.pareto(5, scale=2)), [1.9, 2.01, 3, 1e4]),
    Case(
        ppc.Beta,
        dict(a=2, b=3.5),
        from_frozen(stats.beta(2, 3.5)),
        [-1, 0, 1e-200, 0.3, 0.9999, 1, 2],
        ("a", "b"),
    ),
    Case(
        ppc.Beta,
        dict(a=900, b=700),
        from_frozen(stats.beta(900, 700)),
        [0.1, 0.55, 0.95],
        ("a", "b"),
        "narrow",
    ),
    Case(ppc.Uniform, dict(lower=-1, upper=3), from_frozen(stats.uniform(-1, 4)), [-2, -0.99, 0.3, 2.9, 4]),
    Case(ppc.LogUniform, dict(lower=0.1, upper=30), from_frozen(stats.loguniform(0.1, 30)), POSITIVE_POINTS),
    Case(
        ppc.VonMises,
        dict(mu=3, kappa=2),
        JointReference(
            lambda x: np.where(np.abs(x) <= np.pi, VON_MISES.logpdf(x), -inf),
            (3, 1 - VON_MISES.expect(lambda x: np.cos(x - 3))),
            (lambda x: x % (2 * np.pi), lambda x: VON_MISES.cdf(x) - VON_MISES.cdf(0)),
        ),
        [-4, -3, 0, 3, 4],
    ),
    Case(ppc.Flat, {}, JointReference(np.zeros_like), REAL_POINTS),
    Case(ppc.HalfFlat, {}, JointReference(lambda x: np.log(x > 0, dtype=float)), [0, *POSITIVE_POINTS]),
    Case(ppc.LogFlat, {}, JointReference(lambda x: np.where(x > 0, -np.log(x), -inf)), [0, *POSITIVE_POINTS]),
    Case(ppc.Bernoulli, dict(p=0.3), from_frozen(stats.bernoulli(0.3)), [-1, 0, 0.5, 1, 2]),
    Case(
        ppc.Bernoulli, dict(logit=-1), from_frozen(stats.bernoulli(special.expit(-1))), [0, 1], label="logit"
    ),
    Case(ppc.Binomial, dict(n=12, p=0.3), from_frozen(stats.binom(12, 0.3)), COUNT_POINTS, ("n",)),
    Case(
        ppc.Binomial,
        dict(n=2000, logit=0.5),
        from_frozen(stats.binom(2000, special.expit(0.5))),
        [0, 200, 1240, 1990, 2000],
        ("n",),
        "logit",
    ),
    Case(
        ppc.BetaBinomial,
        dict(n=12, a=0.7, b=3),
        from_frozen(stats.betabinom(12, 0.7, 3)),
        COUNT_POINTS,
        ("n",),
    ),
    Case(ppc.Poisson, dict(rate=3), POISSON, COUNT_POINTS),
    Case(ppc.Poisson, dict(log=7), from_frozen(stats.poisson(np.exp(7))), [0, 20, 1100, 2700], label="log"),
    Case(ppc.NegativeBinomial, dict(mu=4, phi=2), NEGATIVE_BINOMIAL, [*COUNT_POINTS, 2500], ("phi",)),
    Case(ppc.Geometric, dict(p=0.3), from_frozen(stats.geom(0.3)), COUNT_POINTS),
    Case(
        ppc.DiscreteUniform,
        dict(lower=-1, upper=5),
        from_frozen(stats.randint(-1, 6)),
        [-2, *COUNT_POINTS],
        ("lower", "upper"),
    ),
    Case(ppc.Categorical, dict(p=PROBABILITIES), from_probabilities(PROBABILITIES), COUNT_POINTS),
    Case(
        ppc.Categorical,
        dict(logit=[0, 2, -1]),
        from_probabilities(special.softmax([0, 2, -1])),
        COUNT_POINTS,
        label="logit",
    ),
    Case(
        ppc.OrderedLogistic,
        dict(eta=0.5, cutpoints=[-1, 2]),
        from_probabilities(np.diff(stats.logistic(0.5).cdf([-inf, -1, 2, inf]))),
        COUNT_POINTS,
    ),
    Case(
        lambda mu, root: ppc.MvNormal(mu=mu, cov=root @ backend.xp.swapaxes(root, -1, -2)),
        dict(mu=MEANS, root=np.linalg.cholesky(COV)),
        JointReference(
            MV.logpdf, (MEANS, np.diag(COV)), (lambda x: x.sum(1), stats.norm(-1, np.sqrt(COV.sum())).cdf)
        ),
        [[0, 0], [30, -40]],
        shape=(2,),
    ),
    Case(
        ppc.Dirichlet,
        dict(alpha=DIRICHLET.alpha),
        JointReference(
            lambda x: [DIRICHLET.logpdf(row) if row.sum() == 1 and row.min() > 0 else -inf for row in x],
            (DIRICHLET.mean(), DIRICHLET.var()),
            (lambda x: x[:, 0], stats.beta(0.05, 5).cdf),
        ),
        [PROBABILITIES, [0.5, 0.25, 0.5]],
        shape=(3,),
    ),
    Case(
        ppc.Multinomial,
        dict(n=6, p=PROBABILITIES),
        JointReference(MULTINOMIAL.logpmf, (MULTINOMIAL.mean(), np.diag(MULTINOMIAL.cov()))),
        [[1, 2, 3], [0, 6, 0], [1, 2, 2]],
        ("n",),
        shape=(3,),
    ),
    Case(
        lambda eta: ppc.LKJ(k=3, eta=eta),
        dict(eta=2.5),
        JointReference(
            compute_lkj_log_density,
            (np.eye(3), (1 - np.eye(3)) * stats.beta(3, 3, -1, 2).var()),
            (lambda x: x[:, 1, 2], stats.beta(3, 3, -1, 2).cdf),
        ),
        [create_correlation_matrix(0.3, -0.5, 0.1), create_correlation_matrix(0, 0, 0)],
        shape=(3, 3),
    ),
    Case(
        lambda mu, sigma: ppc.Ordered(f=ppc.Normal(mu=mu[:, None], sigma=sigma[:, None])),
        MU_SIGMA,
        JointReference(
            restrict_to_increasing(lambda x: np.log(6) + stats.norm(1, 2).logpdf(x).sum(1)),
            marginal=(lambda x: x[:, 2], lambda x: stats.norm(1, 2).cdf(x) ** 3),
        ),
        [[-1, 0, 4], [0, -1, 4]],
        shape=(3,),
    ),
    Case(
        create_wrapper_builder(ppc.Ordered, ppc.Flat),
        {},
        JointReference(restrict_to_increasing(lambda x: np.log(6))),
        [[-1, 0, 4], [0, -1, 4]],
        label="Flat",
        shape=(3,),
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Normal, "lower", "upper"),
        dict(lower=-1, upper=2.6, **MU_SIGMA),
        from_frozen(stats.truncnorm(-1, 0.8, 1, 2)),
        REAL_POINTS,
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Normal, "lower", upper=np.array([inf])),
        dict(lower=31, **MU_SIGMA),
        truncate_reference(NORMAL, 31, inf),
        [30, 31.01, 31.2, 40],
        label="far",
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Gumbel, "upper"),
        dict(upper=-5, **MU_SIGMA),
        truncate_reference(from_frozen(stats.gumbel_r(1, 2)), -inf, -5),
        [-9, -5.1, 0],
        label="Gumbel",
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Gamma, "lower"),
        dict(lower=30, shape=2.5, rate=2),
        truncate_reference(GAMMA, 30, inf),
        [12, 30.4, 81],
        label="Gamma",
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Poisson, "lower", "upper"),
        dict(lower=20, upper=23.5, rate=3),
        truncate_reference(POISSON, 20, 23),
        [19, 20, 21, 23, 24],
        ("lower", "upper"),
        "Poisson",
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.Flat, "lower", "upper"),
        dict(lower=-1, upper=3),
        from_frozen(stats.uniform(-1, 4)),
        REAL_POINTS,
        label="Flat",
    ),
    Case(
        create_wrapper_builder(ppc.Truncated, ppc.LogFlat, "upper"),
        dict(upper=3),
        JointReference(lambda x: np.where((x > 0) & (x <= 3), -np.log(x), -inf)),
        [0, *POSITIVE_POINTS],
        label="LogFlat",
    ),
    Case(
        create_wrapper_builder(
            ppc.Truncated, create_mixture_builder(ppc.Normal, ppc.Exponential(rate=2.0)), "lower"
        ),
        dict(lower=-1, w=0.3, **MU_SIGMA),
        truncate_reference(mix_references([0.3, 0.7], NORMAL, from_frozen(stats.expon(scale=0.5))), -1, inf),
        REAL_POINTS,
        label="Mixture",
    ),
    Case(
        create_wrapper_builder(ppc.Censored, ppc.Normal, "lower", "upper"),
        dict(lower=-9, upper=2.5, **MU_SIGMA),
        censor_reference(NORMAL, -9, 2.5),
        REAL_POINTS,
        ("lower", "upper"),
    ),
    Case(
        create_wrapper_builder(ppc.Censored, ppc.Weibull, "upper", lower=np.array([-inf])),
        dict(upper=2.5, shape=1.5, scale=2),
        censor_reference(WEIBULL, -inf, 2.5),
        POSITIVE_POINTS,
        ("upper",),
        "Weibull",
    ),
    Case(
        create_wrapper_builder(ppc.Censored, ppc.Poisson, "lower", "upper"),
        dict(lower=1, upper=5, rate=3),
        censor_reference(POISSON, 1, 5),
        COUNT_POINTS,
        ("lower", "upper"),
        "Poisson",
    ),
    Case(
        create_wrapper_builder(ppc.Rounded, ppc.Normal, "step"),
        dict(step=0.1, **MU_SIGMA),
        round_reference(stats.norm(1, 2), 0.1, -900, 900),
        [*REAL_POINTS, 0.35],
        ("step",),
    ),
    Case(
        create_wrapper_builder(ppc.Rounded, ppc.Normal, "step"),
        dict(step=5, **MU_SIGMA),
        round_reference(stats.norm(1, 2), 5, -30, 30),
        [-80, 0, 1, 5, 80],
        ("step",),
        "coarse",
    ),
    Case(
        create_wrapper_builder(ppc.Rounded, ppc.Exponential, "step"),
        dict(step=0.25, rate=2),
        round_reference(stats.expon(scale=0.5), 0.25, 0, 900),
        [0, *POSITIVE_POINTS[2:], -1],
        ("step",),
        "Exponential",
    ),
    Case(
        create_mixture_builder(ppc.Normal, ppc.Gamma(shape=2.5, rate=2.0)),
        dict(w=0.3, **MU_SIGMA),
        mix_references([0.3, 0.7], NORMAL, GAMMA),
        REAL_POINTS,
    ),
    Case(
        create_mixture_builder(ppc.Poisson, ppc.Binomial(n=4.0, p=0.5)),
        dict(w=0.3, rate=3),
        mix_references([0.3, 0.7], POISSON, from_frozen(stats.binom(4, 0.5))),
        COUNT_POINTS,
        label="counts",
    ),
    Case(
        create_mixture_builder(
            lambda mu: ppc.MvNormal(mu=mu, cov=COV), ppc.MvNormal(mu=np.zeros(2), cov=np.eye(2))
        ),
        dict(w=0.3, mu=MEANS),
        JointReference(
            lambda x: np.logaddexp(np.log(0.3) + MV.logpdf(x), np.log(0.7) + OTHER_MV.logpdf(x)),
            (0.3 * MEANS, 0.3 * np.diag(COV) + 0.7 + 0.21 * MEANS**2),
            (
                lambda x: x.sum(1),
                lambda x: 0.3 * stats.norm.cdf(x, -1, 4.2**0.5) + 0.7 * stats.norm.cdf(x, 0, 2**0.5),
            ),
        ),
        [[0, 0], [30, -40]],
        label="vectors",
        shape=(2,),
    ),
    Case(
        create_wrapper_builder(ppc.ZeroInflated, ppc.Poisson, "p_zero"),
        dict(p_zero=0.3, rate=3),
        mix_references([0.3, 0.7], ZERO, POISSON),
        COUNT_POINTS,
    ),
    Case(
        create_wrapper_builder(ppc.Hurdle, ppc.NegativeBinomial, "p_zero"),
        dict(p_zero=0.3, mu=4, phi=2),
        mix_references([0.3, 0.7], ZERO, truncate_reference(NEGATIVE_BINOMIAL, 1, inf)),
        COUNT_POINTS,
        ("phi",),
    ),
    Case(
        create_wrapper_builder(ppc.Hurdle, ppc.Gamma, "p_zero"),
        dict(p_zero=0.3, shape=2.5, rate=2),
        mix_references([0.3, 0.7], ZERO, GAMMA),
        [0, *POSITIVE_POINTS],
        label="Gamma",
    ),
    Case(
        create_wrapper_builder(
            ppc.Censored, create_wrapper_builder(ppc.Hurdle, ppc.Weibull, "p_zero"), "upper"
        ),
        dict(upper=2.5, p_zero=0.3, shape=1.5, scale=2),
        censor_reference(mix_references([0.3, 0.7], ZERO, WEIBULL), -inf, 2.5),
        [0, *POSITIVE_POINTS],
        ("upper",),
        "Hurdle",
    ),
    Case(
        create_wrapper_builder(
            ppc.Truncated, create_wrapper_builder(ppc.Rounded, ppc.Normal, "step"), "lower"
        ),
        dict(lower=0.3, step=0.1, **MU_SIGMA),
        truncate_reference(round_reference(stats.norm(1, 2), 0.1, -900, 900), 0.3, inf),
        [0.2, *REAL_POINTS],
        ("step", "lower"),
        "Rounded",
    ),
]

CASES_WITH_CDF = [case for case in CASES if isinstance(case.reference, UnivariateReference)]
PROPER_CASES = [case for case in CASES if case.create_distribution().is_proper]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def test_cases_cover_every_family():
    assert {case.create_distribution().name for case in CASES} == set(FAMILIES)
    assert [case.create_distribution().has_cdf for case in CASES] == [
        isinstance(case.reference, UnivariateReference) for case in CASES
    ]


@parametrize_cases(CASES)
def test_density_and_support_match_reference(case):
    distribution = case.create_distribution()
    expected = np.asarray(case.reference.evaluate(case.x))
    distribution.validate_structure()
    assert np.all(distribution.is_valid())
    assert_allclose(distribution.log_density(case.x), expected, rtol=1e-9, atol=1e-9)
    assert np.all(distribution.support.contains(case.x[np.isfinite(expected)]))
    if not distribution.has_atoms:
        assert not np.any(distribution.support.contains(case.x[np.isinf(expected)]))
    assert np.all(distribution.log_density(np.full((1, *case.shape), np.nan)) == -inf)


@parametrize_cases(CASES_WITH_CDF)
def test_cdf_and_interval_masses_match_reference(case):
    distribution = case.create_distribution()
    x = np.array([-inf, *case.points, inf])
    assert_allclose(distribution.log_cdf(x), case.reference.log_interval_mass(-inf, x), rtol=1e-9, atol=1e-8)
    assert_allclose(distribution.log_sf(x), case.reference.log_interval_mass(x, inf), rtol=1e-9, atol=1e-8)
    low = x[:-1]
    high = x[1:]
    assert_allclose(
        distribution.log_interval_mass(low, high),
        case.reference.log_interval_mass(low, high),
        rtol=1e-9,
        atol=1e-8,
    )


@parametrize_cases(CASES)
def test_mean_and_variance_match_reference(case):
    distribution = case.create_distribution()
    reference = case.reference
    expected = (
        reference.compute_moments() if isinstance(reference, UnivariateReference) else reference.moments
    )
    if expected is None:
        with pytest.raises(ModelError, match="has no mean"):
            distribution.mean()
    else:
        assert_allclose(np.squeeze(distribution.mean()), expected[0], rtol=1e-8, atol=1e-10)
        assert_allclose(np.squeeze(distribution.variance()), expected[1], rtol=1e-7)


def assert_matches_cdf(draws, reference):
    """At nine of the draws' quantiles, the fraction at or below is within 4.5 standard errors."""
    x = np.quantile(draws, np.linspace(0.02, 0.98, 9), method="lower")
    expected = np.minimum(reference(x), 1.0)
    error = np.sqrt(expected * (1 - expected) / len(draws))
    assert np.all(np.abs(np.mean(draws[:, None] <= x, axis=0) - expected) <= 4.5 * error + 1e-9)


@parametrize_cases(PROPER_CASES)
def test_draws_match_reference(case):
    distribution = case.create_distribution()
    reference = case.reference
    draws = distribution.sample(np.random.default_rng(1), (DRAW_COUNT, *case.shape))
    assert (draws.shape, draws.dtype) == ((DRAW_COUNT, *case.shape), np.float64)
    assert np.all(np.isfinite(distribution.log_density(draws)))
    if isinstance(reference, UnivariateReference):
        assert_matches_cdf(draws, lambda x: np.exp(reference.log_interval_mass(-inf, x)))
        return
    if reference.marginal:
        assert_matches_cdf(reference.marginal[0](draws), reference.marginal[1])
    if reference.moments and case.shape:
        for values, expected in zip(
            (draws, (draws - reference.moments[0]) ** 2), reference.moments, strict=True
        ):
            assert np.all(np.abs(values.mean(0) - expected) <= 4.5 * values.std(0) / np.sqrt(DRAW_COUNT))


@parametrize_cases(CASES_WITH_CDF)
def test_truncated_moments_and_draws_match_reference(case):
    distribution = case.create_distribution()
    rng = np.random.default_rng(2)
    low, high = np.quantile(distribution.sample(rng, (2000,)), [0.96, 0.995], method="lower")
    high = high if high > low else inf
    truncated = ppc.Truncated(f=distribution, lower=low, upper=high)
    reference = truncate_reference(case.reference, low, high)
    mean, variance = reference.compute_moments()
    assert_allclose(np.squeeze(truncated.mean()), mean, rtol=1e-8, atol=1e-10)
    assert_allclose(np.squeeze(truncated.variance()), variance, rtol=1e-6, atol=1e-10 * (1 + mean**2))
    draws = truncated.sample(rng, (2000,))
    assert np.all(np.isfinite(truncated.log_density(draws)))
    assert_matches_cdf(draws, lambda x: np.exp(reference.log_interval_mass(-inf, x)))


@parametrize_cases([case for case in PROPER_CASES if case.values])
def test_invalid_argument_affects_only_its_draws(case):
    for name, valid in case.get_arrays().items():
        for invalid in (np.nan, -1.0, 0.0, 1e300, inf):
            distribution = case.create_distribution(
                **{name: np.concatenate([valid, np.full_like(valid, invalid)])}
            )
            draws = distribution.sample(np.random.default_rng(3), (20, 2, *case.shape))
            assert np.all(np.isfinite(draws[:, 0])), (name, invalid)
            assert not np.isnan(invalid) or np.any(np.isnan(draws[:, 1])), name


def assert_jax_agrees(jax, compute, values):
    """Values match NumPy's, and the gradient of a weighted sum of the finite ones matches its differences."""
    expected = compute(values)
    finite = np.isfinite(expected)
    rng = np.random.default_rng(4)
    weights = rng.uniform(0.5, 1.5, finite.sum()) / (1 + np.abs(expected[finite]))

    def total(values):
        results = compute(values)
        return backend.xp.sum(results[finite] * weights), results

    lowered = jax.jit(jax.grad(total, has_aux=True)).lower(values)
    gradient, results = lowered.compile({"xla_backend_optimization_level": 0})(values)
    assert_allclose(results, expected, rtol=1e-8, atol=1e-9)
    for name, value in values.items():
        direction = rng.normal(size=value.shape) * np.maximum(np.abs(value), 0.01) * 1e-7
        forward, backward = (total(values | {name: value + sign * direction})[0] for sign in (1, -1))
        assert np.sum(np.asarray(gradient[name]) * direction) == pytest.approx(
            (forward - backward) / 2, rel=1e-4, abs=2e-11
        )


def concatenate_flat(results):
    return backend.xp.concatenate([backend.xp.ravel(result) for result in results])


@parametrize_cases(CASES)
def test_jax_density_and_gradient_match_numpy(case, jax):
    distribution = case.create_distribution()
    fixed = set(case.fixed) - {"nu", "a", "b", "phi"}  # JAX cannot differentiate only the tails in these
    values = {name: value for name, value in case.get_arrays().items() if name not in fixed}
    if (
        not distribution.has_atoms and not distribution.support.structure
    ):  # as a prior, it is differentiated in x too
        is_interior = [np.isfinite(distribution.log_density(case.x + shift)) for shift in (-1e-4, 1e-4)]
        values["x"] = case.x[is_interior[0] & is_interior[1]]

    def compute(values):
        distribution = case.create_distribution(
            **{name: value for name, value in values.items() if name != "x"}
        )
        as_prior = (
            [distribution.log_density(values["x"]), *(distribution.get_unconstrained_loc_scale() or [])]
            if "x" in values
            else []
        )
        return concatenate_flat([distribution.log_density(case.x), *as_prior])

    assert_jax_agrees(jax, compute, values)


@pytest.mark.slow
@parametrize_cases(
    [
        case
        for case in PROPER_CASES
        if isinstance(case.reference, UnivariateReference) or case.reference.moments
    ]
)
@pytest.mark.exhaustive
def test_jax_tails_and_moments_match_numpy(case, jax):
    def compute(values):
        distribution = case.create_distribution(**values)
        x = np.array([-inf, *np.ravel(case.points), inf])
        return concatenate_flat(
            [
                distribution.mean(),
                distribution.variance(),
                *([distribution.log_cdf(x), distribution.log_sf(x)] if distribution.has_cdf else []),
            ]
        )

    assert_jax_agrees(
        jax, compute, {name: v for name, v in case.get_arrays().items() if name not in case.fixed}
    )
