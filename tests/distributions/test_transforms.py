"""With uninformative data the sampler must recover the prior, which fails if a Jacobian is wrong."""

import numpy as np
import pytest
from montecarlo import assert_mean
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.distributions import Support, transforms


@pytest.mark.parametrize(
    ("prior", "quantity", "expected"),
    [
        ("x ~ Gamma(3, 2)", "x", 1.5),
        ("x ~ Uniform(2, 5)", "(x - 3.5)**2", 0.75),
        ("x ~ Truncated(Normal(0, 1), upper=-1)", "x", -1.525135),
        ("x ~ Pareto(5, 2)", "x", 2.5),
        ("w ~ Uniform(1, 3)\nx ~ Uniform(0, w)", "x", 1.0),
        ("x[3] ~ Dirichlet([1, 2, 5])", "x[1]", 0.25),
        ("x[2, 3] ~ Dirichlet(2)", "x[1, 0]**2", 1 / 7),
        ("x[3] ~ Ordered(Normal(0, 1))", "x[2]", 1.5 / np.sqrt(np.pi)),
        ("x[3] ~ Ordered(Exponential(1))", "x[1]", 5 / 6),
        ("x[3] ~ Ordered(Uniform(0, 1))", "x[0]", 0.25),
        ("x ~ LKJ(4, 2)", "x[3, 2]**2 + x[1, 0]**2", 2 / 7),
        ("x ~ Mixture(0.3, Normal(-3, 1), Normal(3, 1))", "x", 1.2),
        ("s ~ HalfNormal(1)\nx[30] ~ Normal(0, s)", "s", np.sqrt(2 / np.pi)),
        ("s ~ LogNormal(0, 0.5)\nx[5] ~ Gamma(s + 1, 1)", "mean(x)", 1 + np.exp(0.125)),
        ("R ~ LKJ(2, 1)\nx[3, 2] ~ MvNormal(0, R)", "x[0, 0]*x[0, 1]*R[0, 1]", 1 / 3),
    ],
)
def test_sampler_recovers_prior_mean(prior, quantity, expected):
    model = ppc.Model(f"{prior}\nq = {quantity}\ny ~ Normal(0*sum(x), 1)\nobserve y", {"y": 0.0})
    fit = model.fit(ess=4000, seed=1)
    assert fit.diagnostics.ok, fit.diagnostics
    assert_mean(fit.chains["q"], expected)


@pytest.mark.parametrize(
    "support",
    [
        Support(1.0),
        Support(None, 2.0),
        Support(-1.0, 3.0),
        Support(0.0, structure="simplex"),
        Support(0.0, 1.0, structure="ordered"),
        Support(structure="correlation"),
    ],
)
def test_constrain_maps_into_support_and_unconstrain_inverts_it(support):
    unconstrained = stats.norm.rvs(size=(5, 6), random_state=1) / 2
    values = transforms.constrain(support, unconstrained)
    assert support.contains(values).all()
    np.testing.assert_allclose(transforms.unconstrain(support, values), unconstrained, atol=1e-7)
