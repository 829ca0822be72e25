"""Families defined by the user's functions, and what they share with SciPy's."""

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.distributions import Support, create_scipy_family
from ppc_widgets.errors import ModelError
from ppc_widgets.inference.posterior import UnconstrainedPosterior

SCALES = np.array([[1.0], [2.0]])
X = np.array([[0.5, 1.0, 4.0]])


def rayleigh(x, scale):
    return np.log(x / scale**2) - x**2 / (2 * scale**2)


Rayleigh = ppc.family(
    rayleigh,
    lambda rng, scale, size: rng.rayleigh(scale, size),
    "positive",
    cdf=lambda x, scale: -np.expm1(-(x**2) / (2 * scale**2)),
    mean=lambda scale: scale * np.sqrt(np.pi / 2),
)


@pytest.mark.parametrize("family", [Rayleigh, create_scipy_family(stats.rayleigh)])
def test_black_box_family_matches_scipy_and_can_be_truncated(rng, family):
    family = cloudpickle.loads(cloudpickle.dumps(family))
    distribution = family(scale=SCALES)
    reference = stats.rayleigh(scale=SCALES)
    assert (
        distribution.name,
        distribution.is_black_box,
        distribution.can_sample,
        distribution.has_atoms,
    ) == ("rayleigh", True, True, False)
    assert_allclose(distribution.log_density(X), reference.logpdf(X))
    assert_allclose(distribution.log_sf(X), reference.logsf(X))
    assert_allclose(distribution.mean(), reference.mean())
    assert np.all(distribution.log_density(-X) == -np.inf)
    assert stats.kstest(distribution.sample(rng, (2, 2000))[1], stats.rayleigh(scale=2).cdf).pvalue > 0.001

    tail = ppc.Truncated(f=distribution, lower=np.array([[4.0]]))
    assert tail.is_black_box
    means = [stats.rayleigh(scale=scale).expect(lb=4, conditional=True) for scale in (1, 2)]
    assert_allclose(tail.mean()[:, 0], means, rtol=1e-7)
    draws = tail.sample(rng, (2, 2000))
    assert np.all(np.abs(draws.mean(1) - means) < 4.5 * draws.std(1) / np.sqrt(2000))


def test_user_function_receives_one_read_only_draw_with_scalar_arguments():
    calls = []

    def log_density(x, mean, rank, spread=3):
        calls.append((x.shape, x.flags.writeable, np.shape(mean), rank.shape, rank.flags.writeable, spread))
        return x * mean

    distribution = ppc.family(log_density)(mean=SCALES, rank=X.copy())
    assert_array_equal(distribution.log_density(X.copy()), X * SCALES)
    assert calls == [((3,), False, (), (3,), False, 3)] * 2
    assert [(a.name, a.optional) for a in distribution.arguments] == [
        ("mean", False),
        ("rank", False),
        ("spread", True),
    ]
    assert (distribution.can_sample, distribution.has_cdf) == (False, False)


def test_simulator_without_size_is_called_for_each_element(rng):
    distribution = ppc.family(lambda x, mu: -((x - mu) ** 2) / 2, lambda rng, mu: mu + rng.normal())(
        mu=100 * X
    )
    noise = distribution.sample(rng, (4, 3)) - 100 * X
    assert len(np.unique(noise.round(9))) == 12
    assert np.abs(noise).max() < 5
    assert type(distribution)(mu=np.zeros(1)).sample(rng, (4,)).shape == (4,)


def test_nan_arguments_never_reach_the_function(rng):
    distribution = ppc.family(lambda x, rate: x, lambda rng, rate, size: rng.poisson(rate, size))(
        rate=np.array([np.nan, 1])
    )
    assert_array_equal(np.isnan(distribution.sample(rng, (2,))), [True, False])


def test_hurdle_accepts_family_without_cdf(rng):
    counts = ppc.family(
        lambda x: stats.poisson.logpmf(x, 0.5), lambda rng, size: rng.poisson(0.5, size), "count"
    )
    distribution = ppc.Hurdle(p_zero=np.array([[0.3]]), f=counts())
    distribution.validate_structure()
    assert_allclose(np.exp(distribution.log_density(np.arange(30.0)[None])).sum(), 1)
    draws = distribution.sample(rng, (1, 20_000))
    assert abs(draws.mean() - 0.7 * 1.270747) < 4.5 * draws.std() / np.sqrt(draws.size)


def test_user_exception_is_reported_with_arguments():
    distribution = ppc.family(lambda x, scale: 1 / int(scale - 2) + x, name="Fragile")(scale=SCALES)
    with pytest.raises(ModelError, match=r"(?s)Fragile raised ZeroDivisionError.*scale=2\.") as caught:
        distribution.log_density(X)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: ppc.family(lambda x: x.sum())().log_density(X), "not their sum"),
        (lambda: ppc.family(lambda x: None)().log_density(X), "returned None"),
        (
            lambda: ppc.family(lambda x: x, lambda rng, size: 0.0)().sample(None, (2, 3)),
            r"must return shape \(3,\)",
        ),
        (lambda: ppc.family(lambda x: x)().sample(None, (2, 3)), "Give it a simulator"),
        (lambda: ppc.Censored(f=ppc.family(lambda x: x)(), upper=1.0).validate_structure(), "cdf="),
        (lambda: ppc.family(lambda *values: 0), "must name the value"),
        (lambda: ppc.family(rayleigh, lambda scale, rng: 0), r"must take \(rng, scale, size\)"),
        (lambda: ppc.family(rayleigh, cdf=lambda x: 0), r"must take \(x, scale\)"),
        (lambda: ppc.family(rayleigh, "positive"), "must be a function"),
        (lambda: ppc.family(rayleigh, support="postive"), "Did you mean positive"),
        (lambda: ppc.family(rayleigh, support=(1, 0)), "lower bound"),
        (lambda: create_scipy_family(stats.multivariate_normal), "univariate"),
    ],
)
def test_invalid_family_definition_raises_model_error(action, message):
    with pytest.raises(ModelError, match=message):
        action()


def test_support_accepts_pair_of_bounds():
    assert ppc.family(rayleigh, support=(2, np.inf)).support == Support(lower=2.0)


@pytest.mark.parametrize(
    ("call", "prior"),
    [("Prior(2)", Rayleigh), ("Prior()", stats.expon()), ("Truncated(Prior(), lower=0)", stats.Normal())],
)
def test_python_family_with_constant_arguments_makes_posterior_untraceable(call, prior):
    model = ppc.Model(f"s ~ {call}\ny ~ Normal(0, s)\nobserve y", {"y": [1.0, 2.0], "Prior": prior})
    assert UnconstrainedPosterior(model.graph).has_python_calls
