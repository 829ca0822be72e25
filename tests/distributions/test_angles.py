"""Residuals and moments of angles do not depend on where the circle is cut."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc

GRID = (np.arange(200_000) + 0.5) / 200_000 * 2 * np.pi - np.pi
Y = np.array([3.1, -3.0, 2.5, -2.2, 0.3])


def wrap_angle(angle):
    return np.angle(np.exp(1j * angle))


def test_von_mises_residual_is_wrapped():
    """For kappa = 20 and directions around pi, the residuals have a standard deviation near 0.23."""
    rng = np.random.default_rng(4)
    x = rng.uniform(-1, 1, 80)
    source = "a ~ Normal(3, 0.5)\nb ~ Normal(0, 1)\nk ~ Gamma(2, 0.1)\ny ~ VonMises(a + b*x, k)\nobserve y"
    fit = ppc.Model(source, {"x": x, "y": rng.vonmises(3 + 0.8 * x, 20)}).fit(seed=1)
    assert np.mean(fit.test("sd(residual(y))", seed=1).observed) == pytest.approx(0.23, abs=0.06)


@pytest.mark.parametrize(
    ("distribution", "density"),
    [
        *((f"VonMises(9, {k})", stats.vonmises.pdf(GRID, k, 9)) for k in (0.01, 2, 20, 5000)),
        (
            "Mixture(0.3, VonMises(3, 8), VonMises(-2.8, 20))",
            0.3 * stats.vonmises.pdf(GRID, 8, 3) + 0.7 * stats.vonmises.pdf(GRID, 20, -2.8),
        ),
        (
            "Mixture(0.8, VonMises(3, 8), Uniform(-pi, pi))",
            0.8 * stats.vonmises.pdf(GRID, 8, 3) + 0.1 / np.pi,
        ),
    ],
)
def test_functions_of_angular_node_match_quadrature(distribution, density):
    resultant = np.average(np.exp(1j * GRID), weights=density)
    direction = np.angle(resultant)
    residuals = wrap_angle(Y - direction)
    standardized = residuals / np.sqrt(np.average(wrap_angle(GRID - direction) ** 2, weights=density))
    fit = ppc.Model(f"y ~ {distribution}\nobserve y", {"y": Y}).fit(seed=1)
    for expression, expected in {
        "expected(y)": direction,
        "variance(y)": 1 - abs(resultant),
        "residual(y)": residuals,
        "standardized(y)": standardized,
        "chi_square(y)": np.sum(standardized**2),
    }.items():
        actual = fit.test(expression, n=5, seed=1).observed
        np.testing.assert_allclose(actual, expected, rtol=1e-5, err_msg=expression)


def test_residual_in_model_statement_is_wrapped():
    model = ppc.Model(
        "y ~ VonMises(3, 2)\nw ~ Normal(residual(y), 1)\nobserve y\nobserve w", {"y": Y, "w": 0 * Y}
    )
    expected = stats.vonmises.logpdf(Y, 2, 3).sum() + stats.norm.logpdf(wrap_angle(Y - 3)).sum()
    assert model.log_density({}) == pytest.approx(expected)


def test_predictive_comparison_of_angle_equals_slope_across_the_cut():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 40)
    source = "b ~ Normal(0, 1)\ny ~ VonMises(3 + b*x, 20)\nobserve y"
    model = ppc.Model(source, {"x": x, "y": rng.vonmises(3 + 0.8 * x, 20)})
    fit = model.with_draws({"b": rng.normal(0.8, 0.001, (4, 100))})
    np.testing.assert_allclose(fit.predictive_comparison("x", seed=1).draws, 0.8, atol=0.005)
