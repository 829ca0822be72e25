"""Fits with no option but the ESS, against gold-standard draws and exact values."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from examples import POSTERIORDB, build_classic_model, build_posteriordb_model, load_reference_posterior
from montecarlo import SIGMAS, assert_mean, assert_normal, compute_mcse

GOLD_DRAWS = 10_000
SLOW = [pytest.mark.slow]
EXHAUSTIVE = [pytest.mark.slow, pytest.mark.exhaustive]
RUNS = [
    (400, 0),
    *(
        pytest.param(ess, seed, marks=SLOW if (ess, seed) == (4000, 1) else EXHAUSTIVE)
        for ess in (400, 4000)
        for seed in range(1, 6)
    ),
]


@pytest.mark.parametrize(("ess", "seed"), RUNS)
@pytest.mark.parametrize("name", POSTERIORDB)
def test_posteriordb_fit_matches_reference_draws(name, ess, seed):
    fit = build_posteriordb_model(name).fit(ess=ess, seed=seed)
    assert fit.diagnostics.ok, fit.diagnostics
    for label, reference in load_reference_posterior(name)["reference"].items():
        node, _, index = label.partition("[")
        chains = fit.chains[node][..., int(index[:-1]) - 1] if index else fit.chains[node]
        assert_mean(chains, reference["mean"], reference["sd"] / np.sqrt(GOLD_DRAWS))
        assert ess < 4000 or abs(chains.mean() - reference["mean"]) < 0.1 * reference["sd"]
        for key, probability in (("q05", 0.05), ("q50", 0.5), ("q95", 0.95)):
            size = min(float(array_stats.ess(chains, method="quantile", prob=probability)), chains.size)
            error = np.sqrt(probability * (1 - probability) * (1 / size + 1 / GOLD_DRAWS))
            assert abs((chains < reference[key]).mean() - probability) < SIGMAS * error, (label, key)


ROUNDING_ERROR = 0.0005 / SIGMAS


def assert_flat_schools(chains):
    assert_normal(chains["mu"], 7.932, 5.178)
    assert_mean(chains["tau"], 6.575)
    assert_mean(chains["tau"] < 5.239, 0.5)


def assert_wells(chains):
    for i, (mean, sd) in enumerate([(0.000, 0.079), (-0.889, 0.104), (0.460, 0.041)]):
        b = chains["b"][..., i]
        assert_mean(b, mean, ROUNDING_ERROR)
        assert abs(b.std() - sd) < SIGMAS * compute_mcse((b - mean) ** 2) / (2 * sd) + 0.0005


def create_roaches_assertion(*means):
    def assert_posterior(chains):
        parameters = [chains["intercept"], *np.moveaxis(chains["b"], -1, 0), chains.get("phi")]
        for values, mean in zip(parameters, means, strict=False):
            assert_mean(values, mean, ROUNDING_ERROR)

    return assert_posterior


def assert_rats(chains):
    assert_mean(chains["m"], 0.1443, ROUNDING_ERROR / 10)
    assert_mean(np.log(chains["a"] + chains["b"]), 2.756, ROUNDING_ERROR)


def create_hogg_assertion(slope, intercept):
    def assert_posterior(chains):
        assert_normal(chains["slope"], *slope)
        assert_normal(chains["intercept"], *intercept)

    return assert_posterior


@pytest.mark.parametrize(("ess", "seed"), RUNS)
@pytest.mark.parametrize(
    ("name", "rows", "assert_posterior"),
    [
        ("flat schools", slice(None), assert_flat_schools),
        ("wells", slice(None), assert_wells),
        ("poisson roaches", slice(None), create_roaches_assertion(3.089, 0.698, -0.517, -0.380)),
        ("overdispersed roaches", slice(None), create_roaches_assertion(2.846, 1.319, -0.783, -0.330, 0.272)),
        ("rats", slice(None), assert_rats),
        ("hogg", slice(4, None), create_hogg_assertion((2.2399, 0.1078), (34.05, 18.25))),
        ("hogg", slice(None), create_hogg_assertion((1.0767, 0.0774), (213.27, 14.39))),
    ],
)
def test_classic_fit_matches_published_values(name, rows, assert_posterior, ess, seed):
    fit = build_classic_model(name, rows).fit(ess=ess, seed=seed)
    assert fit.diagnostics.ok, fit.diagnostics
    assert_posterior(fit.chains)
