"""`Network.edge` reports the change in elpd, the common parameters and the repaired tests."""

import numpy as np
import pandas as pd
import pytest
from examples import build_classic_model, load_table
from figures import assert_html_has_plot
from network_examples import DATA, NEWCOMB_MODEL

import ppc_widgets as ppc


@pytest.mark.parametrize(
    ("create_model", "label", "test_name", "constraint_label"),
    [
        (lambda: NEWCOMB_MODEL, "Normal → StudentT", "minimum of y", "1/nu"),
        pytest.param(
            lambda: build_classic_model("poisson roaches"),
            "Poisson → NegativeBinomial",
            "zeros of y",
            "1/phi",
            marks=pytest.mark.slow,
        ),
        (
            lambda: ppc.Model("formula log_radon ~ floor", load_table("radon_mn")),
            "vary intercept by county",
            "groups of log_radon by county",
            "sd of intercept by county",
        ),
    ],
    ids=["newcomb", "roaches", "radon"],
)
def test_neighbor_suggested_by_the_screen_repairs_the_finding_and_ranks_first(
    create_model, label, test_name, constraint_label
):
    network = ppc.Network({"base": create_model()}, seed=1)
    flagged = {finding.name: finding for finding in network.fit("base").screen(seed=1).flagged}
    assert flagged[test_name].neighbour.label == label
    better = network.follow("base", label)
    ranking = network.compare()
    comparison = network.edge("base", better)
    assert ranking.best == better
    assert comparison.difference == pytest.approx(-ranking["base"].difference)
    assert comparison.difference > (2 if "vary" in label else 1) * comparison.difference_se
    assert test_name in comparison.repaired
    assert comparison.expansion[0] == constraint_label
    assert (
        np.quantile(comparison.expansion[1], 0.05) > comparison.expansion[2] + comparison.expansion[1].std()
    )
    assert comparison.linked
    assert network.tests()[test_name]["base"].flagged
    assert_html_has_plot(comparison._repr_html_())


@pytest.mark.parametrize(
    ("other", "label", "linked"),
    [
        ("formula y ~ center(x)*center(z) + g", "recode x:z", {f"b_g_{k}" for k in "bcdef"}),
        ("formula y ~ x*z + h", None, {"b_x", "b_z", "b_x_z"}),
    ],
)
def test_coefficients_with_another_center_or_baseline_are_not_linked(other, label, linked):
    reordered = DATA.assign(g=pd.Categorical(DATA.g, list("bcdefa")))
    second = ppc.Model(other, DATA) if label else ppc.Model("formula y ~ x*z + g", reordered)
    comparison = ppc.Network({"a": ppc.Model("formula y ~ x*z + g", DATA), "b": second}, seed=1).edge(
        "a", "b"
    )
    assert (comparison.label, comparison.linked.keys()) == (label or "recode g", {*linked, "sigma"})
