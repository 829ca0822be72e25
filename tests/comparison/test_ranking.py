"""Models are ranked on a common scale, or rejected if their densities are not comparable."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.comparison.common_scale import find_common_scale

Y = np.array([1.0, 2.0, 4.0, 9.0])


def compile_model(family, observe="y"):
    source = f"mu ~ Gamma(2, 1)\n{observe[0]} ~ {family}\nobserve {observe}"
    return ppc.Model(source, {"y": Y}).compiled


def test_equal_outcomes_need_no_common_scale():
    models = {"normal": compile_model("Normal(mu, 1)"), "gamma": compile_model("Gamma(mu, 1)")}
    assert find_common_scale(models, None) is None


def test_log_jacobian_of_transformed_outcome_equals_its_derivative():
    models = {"raw": compile_model("Normal(mu, 1)"), "log": compile_model("Normal(mu, 1)", "z = log(y)")}
    scale = find_common_scale(models, None)
    assert scale.name == "y"
    assert scale.log_jacobians["raw"] == pytest.approx(0, abs=1e-6)
    assert scale.log_jacobians["log"] == pytest.approx(-np.log(Y), abs=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (("Normal(mu, 1)",), ("Poisson(mu)",), "to be continuous, and second discrete"),
        (("Poisson(mu)",), ("Poisson(mu)", "z = 2*y"), "different values of the outcome"),
        (("Normal(mu, 1)",), ("Normal(mu, 1)", "z = (y - 3)**2"), "different values of the outcome"),
    ],
    ids=["different measures", "transformed counts", "not monotonic"],
)
def test_incomparable_outcomes_are_rejected(first, second, message):
    with pytest.raises(ppc.ModelError, match=message):
        find_common_scale({"first": compile_model(*first), "second": compile_model(*second)}, None)


def test_network_comparisons_reject_invalid_names():
    network = ppc.Network({"one": ppc.Model("formula y ~ 1", {"y": Y})})
    with pytest.raises(ppc.ModelError, match="not a list"):
        network.compare(["one"])
    with pytest.raises(ppc.ModelError, match="twice"):
        network.edge("one", "one")
