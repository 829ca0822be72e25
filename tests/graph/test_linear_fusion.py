"""A linear predictor gives the same values as one product as it does term by term."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.linear_fusion import fuse_linear_terms
from ppc_widgets.inference.posterior import UnconstrainedPosterior

ROW_COUNT = 150
RNG = np.random.default_rng(1)
DATA = {"x": RNG.normal(size=ROW_COUNT), "z": RNG.normal(size=ROW_COUNT), "y": RNG.normal(size=ROW_COUNT)}
X = DATA["x"]
Z = DATA["z"]
PRIORS = "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\nc ~ Normal(0, 1)\n"


@pytest.mark.parametrize(
    ("predictor", "compute_expected", "is_fused"),
    [
        ("a + b*x + c*z", lambda a, b, c: a + b * X + c * Z, True),
        ("x*b - (a - z*c*x) + 2", lambda a, b, c: X * b - (a - Z * c * X) + 2, True),
        ("z - a*x - b*x - exp(c*z) - c", lambda a, b, c: Z - a * X - b * X - np.exp(c * Z) - c, True),
        ("exp(a + b*x + c*z) - a*b*x", lambda a, b, c: np.exp(a + b * X + c * Z) - a * b * X, True),
        ("a + b*(x - c)", lambda a, b, c: a + b * (X - c), False),
    ],
)
def test_fused_predictor_has_same_values_and_density(predictor, compute_expected, is_fused):
    model = ppc.Model(f"{PRIORS}mu = {predictor}\ny ~ Normal(mu, 1)\nobserve y", DATA)
    roots = model.graph.inline_recursions([model.graph.nodes["mu"].value])
    assert (fuse_linear_terms(roots) != list(roots)) == is_fused

    # One coefficient is the same for the whole batch, as a fixed or shared one is.
    values = {"a": RNG.normal(size=5), "b": RNG.normal(size=1), "c": RNG.normal(size=5)}
    expected = compute_expected(*(v[:, None] for v in values.values()))
    np.testing.assert_allclose(
        Program(fuse_linear_terms(roots)).run(values)[0], expected, rtol=1e-12, atol=1e-13
    )

    points = RNG.normal(size=(5, 3))
    log_density = stats.norm.logpdf(DATA["y"], compute_expected(*points.T[:, :, None])).sum(axis=1)
    log_density += stats.norm.logpdf(points).sum(axis=1)
    np.testing.assert_allclose(UnconstrainedPosterior(model.graph).log_density(points), log_density)


def test_partial_sum_that_is_also_an_output_keeps_its_value():
    model = ppc.Model(f"{PRIORS}part = a + b*x + c*z\nmu = part - b*z - c*x - a\ny ~ Normal(mu, 1)", DATA)
    roots = model.graph.inline_recursions([model.graph.nodes[name].value for name in ("part", "mu")])
    part, mu = Program(fuse_linear_terms(roots)).run(
        {"a": np.ones(1), "b": np.full(1, 2.0), "c": np.full(1, 3.0)}
    )
    np.testing.assert_allclose(part[0], 1 + 2 * X + 3 * Z)
    np.testing.assert_allclose(mu[0], Z - X)
