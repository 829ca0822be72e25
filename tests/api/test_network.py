"""Adding, following and ranking the models of a network."""

import numpy as np
import pytest
from examples import MEAN, Y, build_classic_model
from montecarlo import SIGMAS
from network_examples import DATA, LINEAR, LINEAR_PRIORS

import ppc_widgets as ppc
from ppc_widgets.model_space import fit_cache


def test_wells_elpd_difference_matches_the_reference():
    wells = build_classic_model("wells")
    logged = wells.extend("switch ~ Bernoulli(logit=b[0] + b[1]*(dist/100) + b[2]*log(arsenic))")
    network = ppc.Network({"plain": wells, "log": logged}, seed=1)
    ranking = network.compare()
    tolerance = SIGMAS * np.hypot(*(network.loo(name).mcse for name in network.models))
    assert ranking["log"].elpd == pytest.approx(-1952.19, abs=tolerance)
    assert ranking["plain"].difference == pytest.approx(-16.24, abs=tolerance)
    assert ranking["plain"].difference_se == pytest.approx(4.40, abs=0.1)


def test_transformed_outcome_is_scored_on_the_scale_of_the_data():
    data = {"y": Y}
    models = {
        "log": ppc.Model(MEAN + " = log(y)", data),
        "plain": ppc.Model(MEAN, data),
        "other units": ppc.Model("mu ~ Normal(0, 100)\nz ~ Normal(mu, 100)\nobserve z = -100*y", data),
        "standardised": ppc.Model(
            "mu ~ Normal(-3/sqrt(7), 1/sqrt(7))\nz ~ Normal(mu, 1/sqrt(7))\nobserve z = (y - mean(y))/sd(y)",
            data,
        ),
    }
    network = ppc.Network(models, seed=1, ess=4000)
    ranking = network.compare()
    assert network.loo("log").elpd == pytest.approx(-4.362500, abs=SIGMAS * network.loo("log").mcse)
    for name in models:
        assert ranking[name].elpd == pytest.approx(
            -6.847407 if name == "log" else -13.646672, abs=SIGMAS * network.loo(name).mcse
        )
    with pytest.raises(ppc.ModelError, match="cannot be mixed"):
        network.average()


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (MEAN, [1, 2]),
        (MEAN, [6, 2, 1]),
        (MEAN, [100, 200, 600]),
        (MEAN, np.log(Y)),
        (MEAN, [1, np.nan, 6]),
        (MEAN + " = (y - 3)**2", Y),
        (MEAN + " = cumsum(y)", Y),
        (MEAN + " = round(y/2)", Y),
        ("r ~ Gamma(1, 1)\ny ~ Poisson(r)\nobserve y", Y),
        ("r ~ Gamma(1, 1)\ny ~ Censored(Exponential(r), upper=6)\nobserve y", Y),
    ],
)
def test_models_of_different_data_are_rejected_before_any_fit(source, y, monkeypatch):
    monkeypatch.setattr(fit_cache, "run_jobs", lambda *_: pytest.fail("A model was fitted."))
    network = ppc.Network({"a": ppc.Model(MEAN, {"y": Y}), "b": ppc.Model(source, {"y": y})})
    with pytest.raises(ppc.ModelError, match="a (and|takes)"):
        network.compare()


def test_lagged_model_is_compared_on_the_common_rows():
    network = ppc.Network(
        {
            "iid": ppc.Model(LINEAR, DATA),
            "lag": ppc.Model(LINEAR_PRIORS + "y ~ Normal(a + b*lag(y), sigma)", DATA),
        },
        seed=1,
    )
    assert network.compare()["iid"].elpd == pytest.approx(network.loo("iid").pointwise[1:].sum())
    assert "59 rows" in repr(network.compare())


def test_follow_returns_an_equivalent_existing_model():
    models = {
        name: ppc.Model(f"formula k ~ x, family={name}", DATA) for name in ("Poisson", "NegativeBinomial")
    }
    assert ppc.Network(models).follow("Poisson", "Poisson → NegativeBinomial") == "NegativeBinomial"


def test_remove_drops_the_edges_and_the_fit_of_a_model():
    network = ppc.Network({name: ppc.Model(MEAN, {"y": Y}) for name in "ab"}, seed=1, ess=100)
    network.add("c", network.models["a"].extend("mu ~ Normal(0, 2)"))
    assert [(edge.first, edge.second) for edge in network.edges] == [("a", "c"), ("b", "c")]
    network.fit("a")
    network.remove("a")
    assert [(edge.first, edge.second) for edge in network.edges] == [("b", "c")]
    network.add("a", network.models["b"].extend("mu ~ Normal(50, 0.01)"))
    assert network.fit("a").draws["mu"].mean() == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda network: network.add("a", network.models["a"]), "already has a model named 'a'"),
        (lambda network: network.add(1, network.models["a"]), "name is text, not a int"),
        (lambda network: network.compare(["a"]), "name is text, not a list"),
        (lambda network: network.fit("b"), "no model 'b'"),
        (lambda network: network.edge("a", "a"), "'a' is given twice"),
        (lambda _: ppc.Network({}), "from 1 to 200 models by name; got 0 models"),
    ],
)
def test_invalid_model_name_raises_model_error(call, message):
    network = ppc.Network({"a": ppc.Model(MEAN, {"y": Y})})
    with pytest.raises(ppc.ModelError, match=message):
        call(network)
