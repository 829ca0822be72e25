"""Every public result survives the standard `pickle`, also after its methods have filled its caches."""

import copy
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor

import emcee
import numpy as np
import pytest

import ppc_widgets as ppc

SOURCE = """
    b ~ Normal(0, 1)
    y ~ Normal(b*x, 1)
    observe y
    test largest = max(standardized(y))
"""
RNG = np.random.default_rng(0)
X = RNG.normal(size=12)
DATA = {"x": X, "y": RNG.normal(X), "unused": RNG.normal(size=12)}
PRECISION = 1 + X @ X


def sample_posterior(data, seed):
    return {"b": np.random.default_rng(seed).normal(X @ data["y"] / PRECISION, PRECISION**-0.5, 1000)}


def create_emcee_fit(fit):
    sampler = emcee.EnsembleSampler(4, 1, lambda b: -(b[0] ** 2))
    sampler.run_mcmc(emcee.State(X[:4, None], random_state=np.random.RandomState(1).get_state()), 20)
    return ppc.from_emcee(sampler, ["b"], lambda draw, rng: {"y": rng.normal(draw["b"] * X)}, DATA)


def create_network(fit):
    with ThreadPoolExecutor(1) as executor:
        network = ppc.Network(
            {"wide": fit, "narrow": fit.model.extend("b ~ Normal(0, 0.5)")},
            seed=1,
            executor=executor,
            ess=100,
        )
        network.compare()
    return network


def create_revealed_lineup(fit):
    lineup = fit.lineup("hist(y)", replications=2, seed=1)
    lineup.observe(ThreadPoolExecutor(1).shutdown)  # like a widget, this observer cannot be pickled
    lineup.figure()
    lineup.pick(1)
    lineup.reveal()
    return lineup


def create_saved_exercise(fit):
    exercise = ppc.Exercise([ppc.Round(fit, panels=4)], seed=1)
    with tempfile.TemporaryDirectory() as directory:
        exercise.save(f"{directory}/exercise.html")
    return exercise


def format_practice_sheet(exercise):
    """Generate the panels and solutions again, without the cached ones."""
    return repr(type(exercise).practice.func(exercise))


def format_html(result):
    return result._repr_html_()


def convert_arrays(result):
    return {name: np.asarray(values).tolist() for name, values in result.items()}


def run_test(fit):
    return fit.test("max(y)", n=20, seed=1).replicated.tolist()


# For each result: a function of a fit that creates it, and a function that reads it.
CASES = {
    "model": (lambda fit: fit.model, lambda model: convert_arrays(model.simulate(3, seed=1))),
    "fit": (lambda fit: fit, lambda fit: repr(fit.screen(n=100, seed=1))),
    "diagnostics": (lambda fit: fit.diagnostics, repr),
    "draws": (lambda fit: fit.draws, convert_arrays),
    "summary": (lambda fit: fit.summary(), format_html),
    "replicate": (lambda fit: fit.replicate(5, seed=1), convert_arrays),
    "test": (lambda fit: fit.test("ks(y)", n=50, seed=1), format_html),
    "discrepancy": (lambda fit: fit.discrepancy("max(rep(y)) - max(y)", n=50, seed=1), repr),
    "u_value": (lambda fit: fit.u_value("max(y)", runs=2, n=50, seed=1), repr),
    "screen": (lambda fit: fit.screen(n=100, seed=1), format_html),
    "finding": (lambda fit: fit.screen(n=100, seed=1).findings[0], lambda finding: repr(finding.neighbour)),
    "loo": (lambda fit: fit.loo(seed=1), lambda loo: (loo.elpd, loo.pit.tolist())),
    "predict": (lambda fit: fit.predict({"x": [1.0]}, n=5, seed=1), convert_arrays),
    "predictive_comparison": (lambda fit: fit.predictive_comparison(seed=1), repr),
    "curve": (lambda fit: fit.curve("x", seed=1), format_html),
    "trace": (lambda fit: fit.trace(), lambda figure: figure.axes[0].get_ylabel()),
    "lineup": (
        create_revealed_lineup,
        lambda lineup: (repr(lineup.tests), [*map(convert_arrays, lineup.panels)]),
    ),
    "answer": (lambda fit: create_revealed_lineup(fit).answer, repr),
    "check": (lambda fit: ppc.Check(fit.model, 2, seed=1, fit=fit), lambda check: run_test(check.fit)),
    "fake_data": (
        lambda fit: fit.model.fake_data(3, fit=sample_posterior, seed=1),
        lambda study: repr(study.extend(1)),
    ),
    "pretend": (lambda fit: fit.model.pretend({"b": 1}, seed=1), repr),
    "power": (lambda fit: fit.model.power("b > 0", {"b": 1}, runs=2, seed=1), repr),
    "round": (lambda fit: ppc.Round(fit), lambda stored: repr(stored.source.tests)),
    "exercise": (create_saved_exercise, format_practice_sheet),
    "from_emcee": (create_emcee_fit, run_test),
    "from_arviz": (lambda fit: ppc.from_arviz(fit.to_arviz(seed=1)), run_test),
    "network": (create_network, lambda network: repr(network.compare())),
    "neighbours": (lambda fit: ppc.Network({"only": fit}, seed=1).neighbours("only"), repr),
    "comparison": (lambda fit: create_network(fit).compare(), repr),
    "average": (lambda fit: create_network(fit).average(), run_test),
    "edge": (lambda fit: create_network(fit).edge("wide", "narrow"), repr),
}


@pytest.fixture(scope="module")
def fit():
    """One fit for all cases, so that it accumulates the caches of every method."""
    return ppc.Model(SOURCE, DATA).with_draws(sample_posterior(DATA, 1), seed=1)


@pytest.mark.parametrize(("create_result", "read_result"), CASES.values(), ids=CASES)
def test_result_and_its_fit_survive_pickle(fit, create_result, read_result):
    result = create_result(fit)
    expected = read_result(result)
    restored, restored_fit = pickle.loads(pickle.dumps((result, fit)))
    assert read_result(restored) == expected
    assert run_test(restored_fit) == run_test(fit)


def test_restored_fit_keeps_columns_that_model_does_not_use(fit):
    restored = pickle.loads(pickle.dumps(fit))
    assert restored.test("sum(unused*y)", n=5, seed=1).observed == pytest.approx(DATA["unused"] @ DATA["y"])


def test_shallow_copy_shares_model(fit):
    assert copy.copy(fit).model is fit.model
