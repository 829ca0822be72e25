"""The options of a fit are applied, and invalid ones raise ModelError."""

import emcee
import numpy as np
import pytest
from converged_fit import fit_and_require_ok
from examples import MEAN, Y
from montecarlo import assert_normal

import ppc_widgets as ppc


def test_walkers_steps_moves_and_starts_are_used():
    fit = fit_and_require_ok(
        MEAN, {"y": Y}, ess=400, walkers=12, steps=3000, moves=emcee.moves.StretchMove(), starts={"mu": 9}
    )
    assert fit.chains["mu"].shape == (12, 3000)
    assert_normal(fit.chains["mu"], 2.25, 0.5)
    with pytest.raises(ppc.ModelError, match="DESnookerMove"):
        fit.model.fit(moves=[(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)])


@pytest.mark.parametrize("source", [MEAN, "mu ~ Normal(0, 1)"], ids=["posterior", "prior only"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ess", 0),
        ("ess", float("nan")),
        ("ess", "many"),
        ("seconds", -1),
        ("seconds", None),
        ("walkers", 2),
        ("walkers", 7),
        ("walkers", 8.5),
        ("steps", 3),
        ("steps", 10.5),
        ("starts", [1.5]),
        ("moves", "stretch"),
        ("moves", emcee.moves.DEMove),
    ],
)
def test_invalid_option_raises_model_error_with_its_name_and_value(source, name, value):
    with pytest.raises(ppc.ModelError, match=f"^{name} must") as error:
        ppc.Model(source, {"y": Y}).fit(**{name: value})
    assert repr(value) in error.value.problem


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ({"sigma": 1}, "names sigma, which is not sampled"),
        ({"mu": "one"}, "must give mu numbers, not 'one'"),
        ({"mu": [[1, 2]]}, r"gives mu the shape \(1, 2\)"),
        ({"mu": np.inf}, "puts mu outside its support"),
    ],
)
def test_invalid_start_raises_model_error_that_names_the_parameter(starts, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(MEAN, {"y": Y}).fit(starts=starts)
