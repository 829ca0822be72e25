"""Chains that have not converged are reported."""

import numpy as np

import ppc_widgets as ppc
from ppc_widgets.inference.diagnostics import ConvergenceStatistics


def test_stuck_walker_and_shifted_group_are_each_reported():
    converged = np.random.default_rng(1).normal(size=(32, 200))
    assert not ConvergenceStatistics({"mu": converged}, 400).list_problems(None, "")
    stuck, shifted = converged.copy(), converged.copy()
    stuck[5] = 1.5
    shifted[16:] += 0.5
    assert "1 walker stuck" in " ".join(ConvergenceStatistics({"mu": stuck}, 400).list_problems(None, ""))
    assert "disagree about mu" in " ".join(
        ConvergenceStatistics({"mu": shifted}, 400).list_problems(None, "")
    )


def test_funnel_without_reparameterization_is_not_ok():
    # A mixture hides the batch's scale from the reparameterisation.
    source = (
        "v ~ Normal(0, 3)\nx[40] ~ Mixture(0.5, Normal(0, exp(v)), Normal(0, 2*exp(v)))\ny ~ Normal(0*sum(x),"
        " 1)\nobserve y"
    )
    fit = ppc.Model(source, {"y": 0}).fit(seed=1, steps=300)
    assert not fit.diagnostics.ok
    assert " v" in " ".join(fit.diagnostics.problems)
