"""Gradients are correct where the density is finite although an intermediate value or derivative is not."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.runtime.jit import compile_function, compute_values_and_gradients

pytest.importorskip("jax")

DATA = {"x": np.array([0, 0, 1, 3.0]), "y": np.array([0, 0, 1, 1]), "g": list("ppqq")}
MEANS = [
    "(x/a)**b / (1 + (x/a)**b)",
    "power(a*x, b) + x**b + (b*x)**0.5",
    "sqrt(a*x) + abs(b*x)",
    "hypot(a*x, b*x) + arctan2(a*x, b*x)",
    "where(x > 0, a*log(b*x), 0) + where(x > 0, a*log(x), b)",
    "where(x > 0, sin(a + b/x), 0)",
    "where(x > a, sqrt(x - a), b)",
    "maximum(x - a, 0)**b",
    "exp(b*log(x/a)) + inv_logit(b*(log(x) - log(a)))",
    "arccos(exp(-a*x)) + arcsin(exp(-b*x))",
    "b / (1 + exp(2000*a*(1 - x)))",
    "sd(a*x, by=g)[g] + b",
    "cumsum(sqrt(a*x)) * b",
    "inv_logit(b*logit(a*x/10)) + inv_probit(b*probit(a*x/10))",
]
LIKELIHOODS = [
    *(f"Normal({mean}, 1)" for mean in MEANS),
    "Poisson(a*x**b)",
    "Poisson(a*b*x)",
    "NegativeBinomial(a*x, b)",
    "Bernoulli(1 - exp(-a*b*x))",
    "Binomial(3, 1 - exp(-a*b*x))",
    "ZeroInflated(inv_logit(b), Poisson(a*x))",
]


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_gradient_at_boundary_matches_finite_differences(likelihood):
    model = ppc.Model(f"a ~ LogNormal(0, 1)\nb ~ LogNormal(0, 1)\ny ~ {likelihood}\nobserve y", DATA)
    posterior = UnconstrainedPosterior(model.graph)
    points = np.array([[0.3, -0.5], [-0.4, 0.6]])

    def compute_gradients(points):
        return compute_values_and_gradients(
            lambda q: posterior.trace_log_density(q, posterior.approximation), points
        )[1]

    differences = [
        posterior.log_density(points + h) - posterior.log_density(points - h) for h in 1e-6 * np.eye(2)
    ]
    actual = compile_function(compute_gradients, points)(points)
    np.testing.assert_allclose(
        actual, np.transpose(differences) / 2e-6, rtol=1e-5, atol=1e-7, equal_nan=False
    )


@pytest.mark.slow
def test_hill_curve_with_zero_dose_is_fitted_without_divergences():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(130), 4)
    dose = np.tile([0, 1, 3, 10.0], 130)
    y = rng.normal(rng.normal(size=130)[group] + 3 * dose**0.7 / (2**0.7 + dose**0.7), 0.5)
    source = """
        c ~ LogNormal(1, 0.5)
        h ~ LogNormal(0, 0.5)
        a[group] ~ Normal(0, 1)
        y ~ Normal(a[group] + 3*(dose/c)**h / (1 + (dose/c)**h), 0.5)
        observe y
    """
    fit = ppc.Model(source, {"y": y, "group": group, "dose": dose}).fit(seed=1, ess=100, steps=50)
    assert fit.diagnostics.divergences < 5
