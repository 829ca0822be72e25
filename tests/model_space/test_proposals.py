"""Proposed neighbors compile, make the change in their label, and suit the data."""

import numpy as np
import pytest
from examples import CLASSICS, POSTERIORDB, build_classic_model, build_posteriordb_model
from network_examples import COUNT_PRIORS, DATA, LINEAR, LINEAR_PRIORS

import ppc_widgets as ppc


def assert_neighbors_compile(model):
    neighbors = ppc.Network({"base": model}).neighbours("base")
    for label, other in neighbors.items():
        assert other.compiled.fingerprint != model.compiled.fingerprint, label
        assert other.graph.parameters.keys() <= other.graph.observed_ancestors, label
    return neighbors


@pytest.mark.parametrize("name", [*CLASSICS, *POSTERIORDB])
def test_every_neighbor_of_a_reference_model_compiles(name):
    assert_neighbors_compile(build_classic_model(name) if name in CLASSICS else build_posteriordb_model(name))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "formula y ~ x + z + (1 | g)",
            [
                "add t",
                "add x:z",
                "add x**2",
                "x → log(x)",
                "remove z",
                "vary x by g",
                "remove intercept by g",
                "add x to sigma",
                "Normal → StudentT",
            ],
        ),
        (LINEAR, ["add z", "remove x", "vary intercept by g"]),
        ("formula s ~ x, family=Bernoulli", ["logit → probit", "logit → cloglog", "add z"]),
        ("formula s ~ x, family=Bernoulli, link=cloglog", ["cloglog → logit", "add z"]),
        (
            COUNT_PRIORS + "k ~ Poisson(t*exp(a + b*x))",
            ["Poisson → NegativeBinomial", "Poisson → ZeroInflated(Poisson)", "add z"],
        ),
    ],
)
def test_proposal_label_equals_the_label_of_its_edge(source, expected):
    model = ppc.Model(source, DATA)
    neighbors = assert_neighbors_compile(model)
    for label in expected:
        (edge,) = ppc.Network({"1": model, "2": neighbors[label]}).edges
        assert edge.label == label


def test_event_indicator_and_row_number_are_not_proposed_as_predictors():
    data = DATA.assign(status=DATA.s + 1, rownames=np.arange(60), minutes=60 * DATA.t)
    fit = ppc.Model("formula t ~ x, family=Weibull, event=status == 2", data).fit(seed=1)
    labels = " ".join(
        [*ppc.Network({"a": fit}).neighbours("a"), *(f.name for f in fit.screen(seed=1).findings), ""]
    )
    assert [name for name in ("z", "s", "status", "rownames", "minutes") if f" {name} " in labels] == ["z"]
    assert fit.predict({"x": [5]})["t"].shape == (1000, 1)
    assert fit.lineup().views == ("survival(t)",)
    recovery = fit.model.pretend({"b0": 0, "b_x": 0, "shape": 2}, seed=1)
    censored = np.isfinite(recovery.fit.model.graph.data["censoring of t"][0])
    assert np.array_equal(censored, recovery.data["event of t"] == 0)


@pytest.mark.parametrize("name", ["class", "yield", "a * b"])
def test_repair_quotes_columns_and_levels_that_look_like_code(name):
    data = {"y": DATA.y, name: DATA.x, "dose": np.tile(["1 * day", "2 * day"], 30)}
    model = ppc.Model("formula y ~ dose", data)
    finding = model.fit(seed=1).screen(seed=1).findings[0]
    assert finding.flagged
    assert finding.name == f"trend of y against col({name!r})"
    assert "'2 * day'" in finding.neighbour.model.source
    assert len(finding.neighbour.model.graph.parameters) == len(model.graph.parameters) + 1


def test_curvature_is_repaired_for_three_doses_but_a_factor_gets_no_square():
    dose = np.tile([0.5, 1, 2], 20)
    data = {"dose": dose, "y": 4 * (dose == 1) + DATA.z}
    findings = ppc.Model("formula y ~ dose", data).fit(seed=1).screen(seed=1).flagged
    assert {f.name: f.neighbour for f in findings}["curve of y against dose"].label in (
        "add dose**2",
        "dose → log(dose)",
    )
    assert not [
        label
        for label in ppc.Network({"m": ppc.Model("formula y ~ C(dose)", data)}).neighbours("m")
        if "**" in label
    ]


def test_new_prior_is_scaled_to_the_observed_rows():
    data = DATA.assign(y=DATA.y.mask(DATA.index % 2 == 1))
    added = ppc.Network({"m": ppc.Model(LINEAR, data)}).neighbours("m").proposals["add z"].statements
    assert added.splitlines()[0] in ppc.Model("formula y ~ x + z", data).source


def test_existing_interaction_of_a_column_with_a_colon_is_not_proposed_again():
    data = {"y": DATA.y, "a:b": DATA.x, "z": DATA.z}
    additive = assert_neighbors_compile(
        ppc.Model(LINEAR_PRIORS + "y ~ Normal(a + b*col('a:b') + sigma*z, 1)", data)
    )
    assert "add col('a:b'):z" in additive
    assert "add col('a:b'):z" not in assert_neighbors_compile(additive["add col('a:b'):z"])
