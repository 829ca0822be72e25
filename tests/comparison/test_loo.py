"""Cross-validation agrees with closed forms and reference values.

Each case states an upper bound on its Monte Carlo error. The tolerance follows from that bound, and the reported
error must not exceed it, so a result cannot widen its own tolerance.
"""

import numpy as np
import pytest
from examples import MEAN, NEWCOMB, SLOPE, X, Y, build_classic_model
from figures import assert_html_has_plot
from montecarlo import SIGMAS
from scipy import stats

import ppc_widgets as ppc

NEWCOMB_DATA = ppc.datasets.load("newcomb")
NEWCOMB_OUTLIER = np.argmin(NEWCOMB_DATA["y"])


def compute_loo(source, data, **options):
    return ppc.Model(source, data).fit(ess=2000, seed=1).loo(seed=1, **options)


def assert_elpd(result, expected, max_mcse, rounding=5e-4):
    assert not result.problems
    assert result.mcse <= max_mcse
    assert result.elpd == pytest.approx(expected, abs=SIGMAS * max_mcse + rounding)


def assert_pointwise(result, expected, max_mcse):
    np.testing.assert_array_less(np.sqrt(result.pointwise_variance), max_mcse)
    np.testing.assert_array_less(np.abs(result.pointwise - expected), SIGMAS * np.asarray(max_mcse))


@pytest.mark.parametrize("folds", [None, 3])
def test_pointwise_elpd_of_normal_mean_equals_closed_form(folds):
    result = compute_loo(MEAN, {"y": Y}, folds=folds)
    assert_pointwise(result, [-2.104446, -1.104446, -10.437780], max_mcse=[0.03, 0.01, 0.05])


def test_reported_mcse_equals_sd_of_elpd_over_independent_posterior_samples():
    y = np.random.default_rng(1).normal(size=20)
    model = ppc.Model(MEAN, {"y": y})
    sample_count = 60
    samples = np.random.default_rng(2).normal(y.sum() / 21, 21**-0.5, (sample_count, 4, 250))
    results = [model.with_draws({"mu": chains}).loo(seed=1) for chains in samples]
    # The weights' variance omits the covariance between rows, so single rows are compared.
    worst = np.argmax(np.abs(y - y.mean()))
    observed_sd = np.std([result.pointwise[worst] for result in results], ddof=1)
    reported_sd = np.sqrt(np.mean([result.pointwise_variance[worst] for result in results]))
    assert reported_sd == pytest.approx(observed_sd, rel=SIGMAS / np.sqrt(2 * sample_count))


def test_missing_row_is_not_scored():
    result = compute_loo(MEAN, {"y": [1, np.nan, 2, 6]})
    assert result.labels == ["row 0", "row 2", "row 3"]
    assert_elpd(result, -13.646672, max_mcse=0.055)


def test_row_with_constant_likelihood_is_not_refitted():
    result = compute_loo(SLOPE, {"x": [*X, 0], "y": [*Y, 0]})
    assert result.pointwise[3] == pytest.approx(-0.918939, abs=1e-6)
    assert not result.refitted[3]
    assert result.pareto_k[3] < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_outlier_is_refitted_and_equals_closed_form(seed):
    result = ppc.Model(NEWCOMB, NEWCOMB_DATA).fit(seed=seed).loo(seed=seed)
    assert result.refitted[NEWCOMB_OUTLIER]
    assert result.pareto_k[NEWCOMB_OUTLIER] > 0.7
    assert result.pointwise[NEWCOMB_OUTLIER] == pytest.approx(-38.497, abs=SIGMAS * 0.2)
    assert_elpd(result, -265.218, max_mcse=0.2)
    assert "bridge" in repr(result)


def test_folds_equal_closed_form_despite_outlier():
    y = NEWCOMB_DATA["y"]
    result = compute_loo(NEWCOMB, NEWCOMB_DATA, folds=6)
    expected = np.empty(66)
    for fold in result.units.assign_folds(6).values():
        training = np.delete(y, fold)
        scale = training.std(ddof=1) * np.sqrt(1 + 1 / 55)
        expected[fold] = stats.t.logpdf(y[fold], 54, training.mean(), scale)
    max_mcse = np.where(np.abs(y - np.median(y)) > 10, 0.02, 0.007)
    max_mcse[NEWCOMB_OUTLIER] = 0.13
    assert_pointwise(result, expected, max_mcse)


@pytest.mark.parametrize("folds", [None, 4])
def test_elpd_of_groups_equals_ratio_of_marginal_likelihoods(folds):
    g = np.array([3, 1, 1, 2, 2, 2, 0, 0])
    y = np.array([-1, 2, 3, 0.5, 1, 0, 7, 6])
    source = "mu ~ Normal(0, 1)\na[g] ~ Normal(mu, 1)\ny ~ Normal(a[g], 1)\nobserve y"
    covariance = 1 + (g[:, None] == g) + np.eye(8)

    def compute_log_marginal(rows):
        return stats.multivariate_normal.logpdf(y[rows], cov=covariance[rows][:, rows])

    result = compute_loo(source, {"g": g, "y": y}, by="g", folds=folds)
    assert result.labels == ["0", "1", "2", "3"]
    expected = [compute_log_marginal(g >= 0) - compute_log_marginal(g != group) for group in range(4)]
    assert_pointwise(result, expected, max_mcse=[0.08, 0.03, 0.04, 0.06])


def test_loo_pit_equals_predictive_cdf():
    y = np.array(Y)
    expected = stats.norm.cdf(y, (9 - y) / 3, np.sqrt(4 / 3))
    assert compute_loo(MEAN, {"y": Y}).pit == pytest.approx(expected, abs=SIGMAS * 0.2 / np.sqrt(1000))


def test_loo_pit_of_counts_is_uniform_and_displayed():
    y = np.random.default_rng(1).poisson(1, 500)
    result = compute_loo("r ~ Gamma(2, 1)\ny ~ Poisson(r)\nobserve y", {"y": y})
    assert stats.kstest(result.pit, "uniform").pvalue > 1e-3
    assert len(result.lineup().panels) == 20
    assert_html_has_plot(result._repr_html_())


def test_row_that_bounds_the_support_equals_closed_form():
    result = compute_loo("top ~ Pareto(1, 0.5)\ny ~ Uniform(0, top)\nobserve y", {"y": [1.0, 2.0, 3.0, 8.0]})
    expected = np.log([4 / 5 / 8] * 3 + [4 / 5 * 3**4 / 8**5])
    assert_pointwise(result, expected, max_mcse=[0.008, 0.008, 0.008, 0.14])


def test_elpd_is_nan_if_posterior_without_a_row_is_improper():
    result = compute_loo("a[:] ~ Flat()\ny ~ Normal(a, 1)\nobserve y", {"y": Y})
    assert np.isnan(result.elpd)
    assert "improper" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must"),
        ({"by": "h"}, "h is not"),
        ({"by": 10}, "folds="),
        ({"by": ["g"]}, "one column"),
        ({"refits": 0}, "folds=10"),
    ],
)
def test_loo_rejects_invalid_argument(options, message):
    with pytest.raises(ppc.ModelError, match=message):
        compute_loo(NEWCOMB, NEWCOMB_DATA, **options)


@pytest.mark.parametrize(
    ("name", "change", "expected", "max_mcse"),
    [
        ("flat schools", "", -31.342, 0.06),
        ("proper schools", "", -30.742, 0.05),
        ("pooled schools", "", -30.561, 0.035),
        ("wells", "", -1968.43, 0.07),
        pytest.param("poisson roaches", "b0 ~ Normal(0, 5)", -6303.67, 1.5, marks=pytest.mark.slow),
        ("overdispersed roaches", "b0 ~ Normal(0, 5)", -895.65, 0.12),
    ],
)
def test_elpd_equals_reference_value(name, change, expected, max_mcse):
    result = build_classic_model(name).extend(change).fit(seed=1).loo(seed=1)
    assert_elpd(result, expected, max_mcse, rounding=0.005)
    if name == "wells":
        assert result.se == pytest.approx(15.60, abs=0.05)


@pytest.mark.slow
def test_elpd_of_groups_with_local_parameters_equals_closed_form():
    g = np.arange(120) % 30
    rng = np.random.default_rng(1)
    y = rng.normal(size=30)[g] + rng.normal(size=120)
    model = ppc.Model("a[g] ~ Normal(0, 1)\ny ~ Normal(a[g], 1)\nobserve y", {"g": g, "y": y})
    expected = stats.multivariate_normal.logpdf(y.reshape(4, 30).T, cov=1 + np.eye(4)).sum()
    assert_elpd(model.fit(seed=1).loo("g", seed=1), expected, max_mcse=0.2)


def test_folds_do_not_change_when_first_row_is_conditioned_on():
    y = np.random.default_rng(1).normal(size=13)
    source = "mu ~ Normal(0, 1)\ny ~ Normal(mu{}, 1)\nobserve y"
    unlagged = compute_loo(source.format(""), {"y": y}, folds=3).units
    lagged = compute_loo(source.format(" + 0*lag(y)"), {"y": y}, folds=3).units
    lagged_folds = lagged.assign_folds(3)
    for index, rows in unlagged.assign_folds(3).items():
        assert lagged.get_rows(lagged_folds[index]).tolist() == [row for row in rows if row]
