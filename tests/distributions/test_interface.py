"""Shape inference, validation and numerical limits in the interface that all families share."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ppc_widgets as ppc
from ppc_widgets.errors import ModelError

STANDARD_NORMAL = ppc.Normal(mu=np.zeros(1), sigma=np.ones(1))
POISSON = ppc.Poisson(rate=np.array([0.5]))
MV_NORMAL = ppc.MvNormal(mu=np.zeros((1, 2)), cov=np.eye(2)[None])
EQUAL_WEIGHTS = np.array([[0.5, 0.5]])


def test_importing_loads_neither_scipy_stats_nor_jax():
    code = "import sys, ppc_widgets.distributions; sys.exit('scipy.stats' in sys.modules or 'jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_huge_shape_argument_gives_limiting_family():
    x = np.arange(8.0)
    huge = np.array([1e17])
    assert_allclose(ppc.NegativeBinomial(mu=3.0, phi=huge).log_density(x), stats.poisson(3).logpmf(x))
    assert_allclose(ppc.BetaBinomial(n=7.0, a=huge, b=huge).log_density(x), stats.binom(7, 0.5).logpmf(x))
    assert_allclose(ppc.StudentT(nu=huge, mu=0.0, sigma=1.0).log_density(x), stats.norm.logpdf(x))


@pytest.mark.parametrize(
    ("distribution", "shape"),
    [
        (ppc.Gamma(shape=0.001, rate=0.001), (2000,)),
        (ppc.Beta(a=0.01, b=0.01), (2000,)),
        (ppc.Dirichlet(alpha=np.full(3, 0.001)), (2000, 3)),
    ],
)
def test_draws_that_underflow_stay_in_the_support(rng, distribution, shape):
    assert np.all(distribution.support.contains(distribution.sample(rng, shape)))


@pytest.mark.parametrize(
    ("distribution", "unconstrain"),
    [
        (ppc.Gamma(shape=0.3, rate=5.0), np.log),
        (ppc.InverseGamma(shape=40.0, scale=0.1), np.log),
        (ppc.Weibull(shape=3.0, scale=7.0), np.log),
        (ppc.LogNormal(mu=3.0, sigma=0.1), np.log),
        (ppc.HalfNormal(sigma=50.0), np.log),
        (ppc.Exponential(rate=50.0), np.log),
        (ppc.Pareto(alpha=3.0, minimum=2.0), lambda x: np.log(x - 2)),
        (ppc.Beta(a=2.0, b=30.0), special.logit),
        (ppc.LogUniform(lower=1.0, upper=1e4), lambda x: special.logit((x - 1) / 9999)),
    ],
)
def test_unconstrained_loc_scale_approximately_standardizes_draws(rng, distribution, unconstrain):
    loc, scale = distribution.get_unconstrained_loc_scale()
    z = (unconstrain(distribution.sample(rng, (5000,))) - loc) / scale
    assert abs(z.mean()) < 1
    assert 0.5 < z.std() < 2


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (ppc.Truncated(f=STANDARD_NORMAL), "needs a limit"),
        (ppc.Censored(f=STANDARD_NORMAL), "needs a limit"),
        (ppc.Truncated(f=MV_NORMAL, lower=0.0), "gives a vector"),
        (ppc.Truncated(f=ppc.VonMises(mu=0.0, kappa=1.0), lower=0.0), "distribution function"),
        (ppc.Censored(f=ppc.Flat(), lower=0.0), "improper"),
        (ppc.Rounded(f=MV_NORMAL, step=1.0), "gives a vector"),
        (ppc.Ordered(f=POISSON), "can tie"),
        (ppc.ZeroInflated(p_zero=0.5, f=STANDARD_NORMAL), "Hurdle"),
        (ppc.Hurdle(p_zero=0.5, f=ppc.DiscreteUniform(lower=-1.0, upper=1.0)), "negative"),
        (
            ppc.Mixture(weights=EQUAL_WEIGHTS, components=(STANDARD_NORMAL, POISSON)),
            "Poisson, which is discrete",
        ),
        (ppc.Mixture(weights=EQUAL_WEIGHTS, components=(STANDARD_NORMAL, ppc.Flat())), "improper"),
        (ppc.Mixture(weights=EQUAL_WEIGHTS, components=(STANDARD_NORMAL, MV_NORMAL)), "differ in kind"),
        (
            ppc.Mixture(
                weights=EQUAL_WEIGHTS,
                components=(STANDARD_NORMAL, ppc.Censored(f=STANDARD_NORMAL, lower=0.0)),
            ),
            "inside it",
        ),
        (ppc.Mixture(weights=EQUAL_WEIGHTS, components=(STANDARD_NORMAL,) * 3), "3 components but 2 weights"),
        (ppc.Mixture(weights=EQUAL_WEIGHTS, components=(STANDARD_NORMAL,)), r"Normal\(mu\[0\], sigma\[0\]\)"),
    ],
)
def test_invalid_structure_raises_model_error(distribution, message):
    with pytest.raises(ModelError, match=message):
        distribution.validate_structure()


@pytest.mark.parametrize(
    ("family", "shapes", "expected"),
    [
        (ppc.Normal, {"mu": (5,), "sigma": ()}, (5,)),
        (ppc.Categorical, {"logit": (5, 3)}, (5,)),
        (ppc.OrderedLogistic, {"eta": (5,), "cutpoints": (3,)}, (5,)),
        (ppc.Multinomial, {"n": (5,), "p": (3,)}, (5, 3)),
        (ppc.MvNormal, {"mu": (5, 3), "cov": (3, 3)}, (5, 3)),
        (ppc.MvNormal, {"mu": (), "cov": (3, 3)}, (3,)),
        (ppc.LKJ, {"k": 3, "eta": ()}, (3, 3)),
        (ppc.Truncated, {"f": (), "lower": (5,)}, (5,)),
        (ppc.Mixture, {"weights": (5, 2), "components": ((), ())}, (5,)),
        (ppc.Mixture, {"weights": (5, 2), "components": ((3,), (3,)), "rank": 1}, (5, 3)),
        (ppc.Ordered, {"f": (5, 1)}, (5, 1)),
        (ppc.Ordered, {"f": (3,)}, "identical components"),
        (ppc.Categorical, {"p": ()}, "a vector for p"),
        (ppc.Dirichlet, {"alpha": ()}, "a vector for alpha"),
        (ppc.MvNormal, {"mu": (3,), "cov": (3,)}, "square matrix"),
        (ppc.MvNormal, {"mu": (2,), "cov": (3, 3)}, "2 means"),
        (ppc.LKJ, {"k": 1, "eta": ()}, "2 or more"),
    ],
)
def test_infer_shape_returns_shape_or_raises_model_error(family, shapes, expected):
    if isinstance(expected, str):
        with pytest.raises(ModelError, match=expected):
            family.infer_shape(shapes)
    else:
        assert family.infer_shape(shapes) == expected


@pytest.mark.parametrize(("a", "b"), [(2e11, 1.4e17), (1.4e17, 2e11), (3e9, 1e15)])
def test_beta_with_huge_arguments_has_the_normal_density_at_its_mode(a, b):
    """The logit of a Beta(a, b) is then normal, with the mode log(a / b) and the variance 1/a + 1/b."""
    distribution = ppc.Beta(a=np.array([a]), b=np.array([b]))
    log_density = distribution.compute_unconstrained_log_density(np.log([a / b]))
    rounding_error = 200 * min(a, b) * np.finfo(float).eps
    assert_allclose(log_density, stats.norm.logpdf(0, 0, np.sqrt(1 / a + 1 / b)), atol=rounding_error)
