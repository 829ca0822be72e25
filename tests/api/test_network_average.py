"""`Network.average` stacks the models into one fit."""

import numpy as np
import pytest
from montecarlo import SIGMAS
from network_examples import COUNT_PRIORS, DATA
from scipy import stats

import ppc_widgets as ppc


def test_average_replicates_from_each_model_in_proportion_to_its_weight():
    y = np.append(np.zeros(30), np.full(10, 20.0))
    models = {
        name: ppc.Model(
            f"mu ~ Normal({m}, 0.001)\ny ~ Normal(mu, 1)\nobserve y\ntest max(y)\ntest chi_square(y)",
            {"y": y},
        )
        for name, m in (("low", 0), ("high", 20))
    }
    average = ppc.Network(models, seed=1).average()
    assert average.weights == pytest.approx({"low": 0.75, "high": 0.25}, abs=1e-4)
    replications = average.replicate(4000, seed=1)
    assert (replications["mu"] > 10).mean() == pytest.approx(0.25, abs=1e-3)
    assert stats.kstest((replications["y"] - replications["mu"][:, None])[:, 0], "norm").pvalue > 1e-4
    lineup = average.lineup(seed=1)
    assert np.array_equal(lineup.panels[lineup.reveal().position - 1]["y"], y)
    assert list(lineup.tests) == ["max(y)"]
    assert average.screen(seed=1).flagged[0].neighbour is None


def test_average_predicts_by_weight_and_omits_coefficients_in_other_units():
    data = DATA.assign(y=DATA.y + DATA.z + 2 * DATA.s)
    models = {"z": ppc.Model("formula y ~ x + z", data)}
    models["s"] = ppc.Model("formula y ~ x + s", data.assign(x=100 * data.x))
    average = ppc.Network(models, seed=1).average()
    assert min(average.weights.values()) > 0.1
    assert {"sigma", "b_x"} & average.predictive_source.draws.chains.keys() == {"sigma"}
    is_from_z_model = average.predict({"x": [5], "z": [1000], "s": [0]}, 2000, seed=1)["y"] > 100
    assert is_from_z_model.mean() == pytest.approx(average.weights["z"], abs=SIGMAS * 0.5 / np.sqrt(2000))


def test_average_preserves_censoring_and_fixed_totals():
    times = np.random.default_rng(0).weibull(1.5, 60) * 3
    data = {"t": np.minimum(times, 3.5), "e": (times < 3.5) * 1}
    censored_model = ppc.Model("formula t ~ 1, family=Weibull, event=e\ntest sum(e)", data)
    average = ppc.Network({"timed": censored_model}, seed=1).average()
    assert average.replicate(seed=1)["t"].max() == 3.5
    assert not any(finding.flagged for finding in average.screen(seed=1).findings)
    assert not average.lineup().tests  # it has no events to count

    fixed_total = ppc.Model(COUNT_PRIORS + "k ~ Poisson(log=a + b*z)\nhold sum(k)", DATA)
    totals = ppc.Network({"held": fixed_total}, seed=1).average().replicate(seed=1)["k"].sum(axis=1)
    assert (totals == DATA.k.sum()).all()


def test_average_uses_the_selected_outcome_and_shadows_no_column():
    model = ppc.Model("formula z ~ x\nformula y ~ z", DATA.assign(model=DATA.g))
    for outcome in "zy":
        average = ppc.Network({"both": model}, outcome=outcome, seed=1).average()
        predicted = average.predict({"x": [5]}, seed=1)
        assert list(predicted) == [outcome]
        assert predicted.expected[outcome].mean() == pytest.approx(DATA[outcome].mean(), abs=0.3)
    means = DATA.groupby("g").y.mean()
    assert average.test("max(mean(y, by=model))", seed=1).observed == pytest.approx(means.max())


def test_average_preserves_outcome_labels():
    data = DATA.assign(use=np.where(DATA.s, "yes", "no"))
    model = ppc.Model("formula use ~ x, family=Bernoulli\ntest share = mean(use == 'yes')", data)
    tests = ppc.Network({"one": model}, seed=1).average().lineup().tests
    assert tests["share"].observed == pytest.approx(DATA.s.mean())


def test_average_indexes_a_vector_parameter_by_label():
    model = ppc.Model("formula y ~ x + (1 | g)\ntest t = mean(u_g[g]*y)", DATA)
    average = ppc.Network({"one": model}, seed=1).average()
    assert np.isfinite(average.lineup().tests["t"].p_value)
    assert average.summary()["u_g[a]"]["mean"] == pytest.approx(average.draws["u_g"][:, 0].mean())
