"""Posterior predictive p-values against exact and published values, with ties and undefined replications."""

import itertools

import numpy as np
import pytest
from examples import COIN, FLIPS, MEAN, NEWCOMB, SLOPE, X, Y
from figures import assert_html_has_plot
from montecarlo import assert_mean, assert_normal, assert_p_value, assert_probability, assert_sample_mean

import ppc_widgets as ppc
from ppc_widgets.stats.p_values import compute_tail_probabilities


@pytest.fixture(scope="module")
def newcomb_fit():
    return ppc.Model(NEWCOMB, ppc.datasets.load("newcomb")).fit(ess=20_000, seed=1)


@pytest.fixture(scope="module")
def mean_fit():
    return ppc.Model(MEAN, {"y": Y}).fit(ess=20_000, seed=1)


@pytest.fixture(scope="module")
def coin_fit():
    return ppc.Model(COIN, {"y": FLIPS}).fit(ess=20_000, seed=1)


def test_conjugate_posteriors_match_closed_forms(mean_fit, coin_fit):
    assert_normal(mean_fit.chains["mu"], 2.25, 0.5)
    assert_normal(ppc.Model(SLOPE, {"y": Y, "x": X}).fit(ess=20_000, seed=1).chains["b"], 1.533333, 0.258199)
    assert_normal(coin_fit.chains["p"], 0.5, 1 / 6)


def test_newcomb_posterior_has_exact_quantiles(newcomb_fit):
    assert newcomb_fit.diagnostics.ok
    assert_mean(newcomb_fit.chains["mu"] < 23.571, 0.025)
    assert_mean(newcomb_fit.chains["mu"] > 28.854, 0.025)
    assert_mean(newcomb_fit.chains["sigma"] < 10.801, 0.5)


@pytest.mark.parametrize(
    ("text", "p"),
    [("var(y)", 0.5), ("max(y)", 0.9963), ("abs(sort(y)[60] - mu) - abs(sort(y)[5] - mu)", 0.208)],
)
def test_newcomb_p_values_match_reference_values(newcomb_fit, text, p):
    assert_p_value(newcomb_fit.test(text, n=40_000, seed=2), p, rounding=0.0005 * (p == 0.208))


def test_zero_tail_probability_is_reported_as_a_count(newcomb_fit):
    result = newcomb_fit.test("min(y)", seed=2)
    assert (result.observed, result.p_greater) == (-44, 1)
    assert result.headline == "0 of 4,000 replications are as small"
    assert result.z < -6
    assert result.misfit == pytest.approx(-44 - result.replicated.mean())
    assert_html_has_plot(result._repr_html_())


def test_rows_of_a_replication_share_one_posterior_draw(mean_fit):
    y = mean_fit.replicate(20_000, seed=2)["y"] - 2.25
    assert_sample_mean(y[:, 0] * y[:, 1], 0.25)
    assert_sample_mean(y[:, 2] ** 2, 1.25)
    assert_p_value(mean_fit.test("mean(y)", n=40_000, seed=3), 0.163055)
    assert_p_value(mean_fit.test("sum((y - mu)**2)", n=200_000, seed=4), 0.001396)


def test_discrete_statistic_has_exact_tie_probability(coin_fit):
    result = coin_fit.test("sum(abs(diff(y)))", n=40_000, seed=2)
    for fraction, expected in (
        (result.p_less, 0.592075),
        (result.p_tie, 0.256410),
        (result.p_greater, 0.151515),
    ):
        assert abs(fraction - expected) < 4.5 * np.sqrt(
            expected * (1 - expected) * (1 / 40_000 + 0.2 / 20_000)
        )
    largest = coin_fit.test("max(y)", n=40_000, seed=2)
    assert_probability(largest, largest.p_value, 0.951 / 2, rounding=0.0003)


def test_only_differences_at_rounding_level_count_as_ties():
    orderings = np.array([np.std(order, ddof=1) for order in itertools.permutations([0, 0, 1, 3, 3])])
    assert len(set(orderings)) > 1
    assert compute_tail_probabilities(orderings, orderings[0]).tie == 1
    assert compute_tail_probabilities(np.array([6e-15]), np.array(1e-15)).greater == 1
    assert compute_tail_probabilities(np.array([2460000.500001]), np.array(2460000.5)).greater == 1
    assert compute_tail_probabilities(np.array([np.inf, -np.inf]), np.array(1.0))[:3] == (0.5, 0, 0.5)


def test_undefined_replications_are_counted(mean_fit):
    result = mean_fit.test("mean(log(y))", seed=2)
    assert result.undefined == np.isnan(result.replicated).sum() > 100
    assert result.p_greater + result.p_tie + result.p_less + result.p_undefined == pytest.approx(1)
    assert f"Undefined in {result.undefined} of 4,000" in repr(result)


def test_sufficient_statistic_is_reported_as_having_low_power(newcomb_fit, mean_fit):
    assert "detect little" in repr(newcomb_fit.test("sum(y)/66", seed=1))
    assert newcomb_fit.test("var(y)", seed=1).detects_little
    assert not mean_fit.test("var(y)", seed=1).detects_little
    assert not ppc.Model(MEAN, {"y": [0, 0.85, 1.7]}).fit(seed=1).test("var(y)", seed=1).detects_little


def test_mcse_includes_error_from_finite_posterior_sample():
    model = ppc.Model(MEAN, {"y": Y})
    results = [
        model.fit(steps=10, walkers=8, seed=seed).test("mean(y)", n=8000, seed=seed) for seed in range(60)
    ]
    actual = np.sqrt(np.mean([(result.p_value - 0.163055) ** 2 for result in results]))
    assert 0.6 < np.mean([result.mcse for result in results]) / actual < 1.4


def test_seeded_results_repeat_without_using_global_random_state():
    def collect_seeded_results():
        fit = ppc.Model(MEAN, {"y": Y}).fit(seed=7)
        return (
            fit.draws["mu"],
            fit.replicate(19, seed=1)["y"],
            fit.replicate(999, seed=1)["y"][:19],
            [p["y"] for p in fit.lineup(seed=1).panels],
        )

    first = collect_seeded_results()
    np.random.seed(3)  # noqa: NPY002
    second = collect_seeded_results()
    assert np.random.random() == np.random.RandomState(3).random()  # noqa: NPY002
    assert all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
    assert np.array_equal(first[1], first[2])
