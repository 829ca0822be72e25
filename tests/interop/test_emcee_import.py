"""`ppc.from_emcee` checks a user's own sampler and simulator."""

import emcee
import numpy as np
import pytest
from examples import Y
from interop_examples import MU, assert_exact_p_values
from IPython.core.interactiveshell import InteractiveShell

import ppc_widgets as ppc


def run_sampler(moves=None, steps=1500):
    sampler = emcee.EnsembleSampler(
        16, 1, lambda mu: -2 * (mu[:, 0] - 2.25) ** 2, vectorize=True, moves=moves
    )
    sampler.run_mcmc(emcee.State(MU[0, :16, None], random_state=np.random.RandomState(1).get_state()), steps)
    return sampler


def simulate_data(params, rng):
    return {"y": rng.normal(params["mu"], 1, 3)}


def test_emcee_fit_gives_exact_p_values_and_rejects_model_features():
    fit = ppc.from_emcee(run_sampler(), ["mu"], simulate_data, {"y": Y, "x": [1, 2, 3]}, discard=100)
    assert fit.diagnostics.ok
    assert fit.chains["mu"].shape == (16, 1400)
    assert_exact_p_values(fit)
    lineup = fit.lineup("scatter(x, y)", seed=1)
    lineup.pick(1)
    assert lineup.reveal().scored
    for needs_model in (
        lambda: fit.replicate(redraw="all"),
        lambda: fit.u_value("min(y)"),
        fit.to_arviz,
        lambda: fit.test("chi_square(y)"),
    ):
        with pytest.raises(ppc.ModelError, match="external (or averaged )?fit"):
            needs_model()


def test_biased_or_short_run_fails_diagnostics():
    snooker = ppc.from_emcee(run_sampler(emcee.moves.DESnookerMove(), 20), ["mu"], simulate_data, Y)
    assert "DESnookerMove" in repr(snooker.test("min(y)", n=10))
    assert "Too few effective draws" in repr(ppc.from_emcee(run_sampler(steps=20), ["mu"], simulate_data, Y))


def test_magic_accepts_external_fit():
    shell = InteractiveShell.instance()
    shell.user_ns.update(
        external=ppc.from_emcee(run_sampler(), ["mu"], simulate_data, {"y": Y}), t=np.arange(3)
    )
    shell.run_cell("%reload_ext ppc_widgets").raise_error()
    shell.run_cell("%%ppcheck c --model external\nshow line(t, y)\ntest low = min(y)").raise_error()
    assert shell.user_ns["c"].tests["low"].observed == 1
    assert "needs a model" in str(shell.run_cell("%%ppcheck --model external\nredraw mu").error_in_exec)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"simulate": lambda p, rng: {"x": Y, **simulate_data(p, rng)}}, "unclear which"),
        ({"names": {"mu": 1}}, "positions 0 to 0"),
        ({"thin": 0}, "thin"),
        ({"sampler": MU}, "sampler or its backend"),
    ],
)
def test_from_emcee_rejects_invalid_argument(changes, message):
    arguments = {"sampler": run_sampler(steps=30), "names": ["mu"], "simulate": simulate_data, "observed": Y}
    assert ppc.from_emcee(**arguments, discard=9.5).chains["mu"].shape == (16, 20)
    with pytest.raises(ValueError, match=message):
        ppc.from_emcee(**arguments | changes)
