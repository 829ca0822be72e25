"""`ppc.from_arviz` checks the fits of other libraries."""

import arviz
import numpy as np
import pytest
from examples import MEAN, Y
from interop_examples import MU, REPLICATED, assert_exact_p_values

import ppc_widgets as ppc


@pytest.mark.parametrize("name", ["y", "y_rep"])
def test_container_gives_exact_p_values_under_conventional_names(name):
    fit = ppc.from_arviz(
        arviz.from_dict(
            {
                "posterior": {"mu": MU},
                "posterior_predictive": {name: REPLICATED},
                "observed_data": {"y": np.array(Y)},
            }
        )
    )
    assert fit.diagnostics.ok
    assert_exact_p_values(fit)
    with pytest.raises(ppc.ModelError, match="no posterior_predictive"):
        ppc.from_arviz(arviz.from_dict({"posterior": {"mu": MU}}))


def test_renumbered_replications_are_not_paired_with_draws():
    groups = {
        "posterior": {"mu": MU},
        "posterior_predictive": {"y": REPLICATED[:, ::2]},
        "observed_data": {"y": np.array(Y)},
    }
    fit = ppc.from_arviz(arviz.from_dict(groups))
    assert len(fit.test("max(y)").replicated) == 4000
    with pytest.raises(ppc.ModelError, match="mu is not"):
        fit.test("sum((y - mu)**2)")


@pytest.mark.slow
@pytest.mark.interop
def test_pymc_fit_gives_exact_p_values():
    pm = pytest.importorskip("pymc", reason="needs tests/requirements-interop.txt")
    with pm.Model():
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=Y)
        tree = pm.sample(2000, chains=2, cores=1, random_seed=1, progressbar=False)
        pm.sample_posterior_predictive(tree, extend_inferencedata=True, random_seed=2, progressbar=False)
    assert_exact_p_values(ppc.from_arviz(tree))
    assert_exact_p_values(ppc.Model(MEAN, {"y": Y}).with_draws(tree))


@pytest.mark.slow
@pytest.mark.interop
def test_numpyro_fit_gives_exact_p_values():
    numpyro = pytest.importorskip("numpyro", reason="needs tests/requirements-interop.txt")
    import jax

    def define_model(y=None):
        mu = numpyro.sample("mu", numpyro.distributions.Normal(0, 1))
        numpyro.sample("y", numpyro.distributions.Normal(mu, 1).expand([3]), obs=y)

    mcmc = numpyro.infer.MCMC(
        numpyro.infer.NUTS(define_model),
        num_warmup=300,
        num_samples=2000,
        num_chains=2,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(1), np.array(Y))
    replicated = numpyro.infer.Predictive(define_model, mcmc.get_samples())(jax.random.key(2))
    assert_exact_p_values(ppc.from_arviz(arviz.from_numpyro(mcmc, posterior_predictive=replicated)))
