"""The numbers that each display computes for the data panel of a model, against independent calculations."""

import io

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import integrate, stats

import ppc_widgets as ppc
from ppc_widgets.plots.render.panel_images import PanelRenderer
from ppc_widgets.stats.ecdf_bands import compute_uniform_band

_rng = np.random.default_rng(1)
X = _rng.normal(size=100)
Y = _rng.normal(X)
BINARY_Y = 1.0 * (_rng.random(100) < stats.logistic.cdf(X))
GROUPS = np.arange(100) % 4
QUINTILE_ROWS = np.argsort(X).reshape(5, 20)
NORMAL_MODEL = "y ~ Normal(x, 1)\nobserve y"
LOGISTIC_MODEL = "y ~ Bernoulli(logit=x)\nobserve y"


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def compute_data_numbers(show, source=NORMAL_MODEL, **data):
    """Return the arrays that the display `show` plots in the data panel."""
    lineup = ppc.Model(source, {"x": X, "y": Y, "g": GROUPS, **data}).fit(seed=1).lineup(show, seed=1)
    return lineup.numbers[lineup.reveal().position - 1]


def test_ecdf_matches_scipy():
    numbers = compute_data_numbers("ecdf(y)")
    np.testing.assert_allclose(numbers["share"], stats.ecdf(Y).cdf.evaluate(numbers["x"]))


def test_qq_pairs_sorted_values_with_normal_quantiles():
    numbers = compute_data_numbers("qq(y)")
    np.testing.assert_allclose(numbers["normal"], stats.norm.ppf(np.arange(0.5, 100) / 100))
    np.testing.assert_allclose(numbers["value"], np.sort(Y))


def test_box_quartiles_of_a_group_match_numpy():
    numbers = compute_data_numbers("box(y, by=g)")
    quartiles = [numbers[key][2] for key in ("q1", "median", "q3")]
    np.testing.assert_allclose(quartiles, np.quantile(Y[GROUPS == 2], [0.25, 0.5, 0.75]))


def test_faceted_histogram_counts_match_numpy():
    numbers = compute_data_numbers("hist(y, by=g)")
    assert numbers["count"][3].tolist() == np.histogram(Y[GROUPS == 3], numbers["edges"][3])[0].tolist()


def test_density_of_proportions_keeps_all_its_mass_in_the_support(rng):
    numbers = compute_data_numbers("density(y)", "y ~ Beta(0.7, 2)\nobserve y", y=rng.beta(0.7, 2, 100))
    assert 0 < numbers["x"].min() < numbers["x"].max() < 1
    # The grid omits half a bin at each end.
    assert integrate.trapezoid(numbers["density"], numbers["x"]) == pytest.approx(1, abs=0.02)


def test_rootogram_expected_counts_match_the_poisson_pmf(rng):
    numbers = compute_data_numbers("rootogram(y)", "y ~ Poisson(2)\nobserve y", y=rng.poisson(2, 100))
    expected = 100 * stats.poisson.pmf(np.arange(5), 2)
    assert (np.abs(numbers["expected"][:5] - expected) < 4.5 * np.sqrt(expected / 100)).all()


def test_binned_residuals_are_means_in_quantile_bins():
    numbers = compute_data_numbers("binned_residuals(y, bins=5)")
    np.testing.assert_allclose(numbers["residual"], (Y - X)[QUINTILE_ROWS].mean(axis=1))


def test_calibration_pairs_mean_probabilities_with_mean_outcomes():
    numbers = compute_data_numbers("calibration(y, bins=5)", LOGISTIC_MODEL, y=BINARY_Y)
    np.testing.assert_allclose(numbers["expected"], stats.logistic.cdf(X)[QUINTILE_ROWS].mean(axis=1))
    np.testing.assert_allclose(numbers["observed"], BINARY_Y[QUINTILE_ROWS].mean(axis=1))


def test_acf_matches_lagged_dot_products():
    centered = Y - Y.mean()
    expected = [centered[lag:] @ centered[:-lag] / (centered @ centered) for lag in (1, 2, 3)]
    np.testing.assert_allclose(compute_data_numbers("acf(y, lags=3)")["autocorrelation"], expected)


def test_survival_of_censored_times_matches_scipy_kaplan_meier(rng):
    times = rng.exponential(size=100)
    is_event = BINARY_Y == 1
    source = "y ~ Censored(Exponential(1), event=is_event)\nobserve y"
    numbers = compute_data_numbers("survival(y)", source, y=times, is_event=is_event)
    in_follow_up = numbers["time"] <= times.max()
    estimate = stats.ecdf(stats.CensoredData.right_censored(times, ~is_event)).sf
    np.testing.assert_allclose(
        numbers["surviving"][in_follow_up], estimate.evaluate(numbers["time"][in_follow_up])
    )


def test_heatmap_arranges_values_by_row_and_column():
    numbers = compute_data_numbers("heatmap(y, g, t)", t=np.arange(100) // 4)
    np.testing.assert_array_equal(numbers["value"], Y.reshape(25, 4).T)


def test_map_highlights_the_top_fraction():
    np.testing.assert_array_equal(compute_data_numbers("map(x, g, y, top=0.1)")["top"], np.sort(Y)[90] <= Y)


def test_heatmap_draws_the_first_row_at_the_bottom():
    y = np.array([[1.0, 0.0], [0.0, 0.0]])
    lineup = ppc.lineup(y, [y], "heatmap(y)")
    alpha = imread(io.BytesIO(PanelRenderer(lineup.plot).render_panel(0)))[..., 3]
    rows, columns = np.nonzero(alpha > 0.9)
    assert rows.mean() > len(alpha) / 2
    assert columns.mean() < alpha.shape[1] / 2


def test_pit_band_has_95_percent_simultaneous_coverage(rng):
    low, high = compute_uniform_band(200, 50)
    ecdfs = (rng.random((4000, 200, 1)) <= np.linspace(0, 1, 51)).mean(axis=1)
    coverage = ((ecdfs >= low) & (ecdfs <= high)).all(axis=1).mean()
    assert abs(coverage - 0.95) < 4.5 * np.sqrt(0.0475 * (1 / 4000 + 1 / 2000))


def test_pit_is_uniform_for_a_true_discrete_model_and_not_for_a_wrong_scale():
    low, high = np.array(compute_uniform_band(100, 50, 0.99)) - np.linspace(0, 1, 51)
    excess = compute_data_numbers("pit(y)", LOGISTIC_MODEL, y=BINARY_Y)["excess"]
    assert ((excess >= low - 1e-9) & (excess <= high + 1e-9)).all()
    assert (compute_data_numbers("pit(y)", y=X + 3 * (Y - X))["excess"] > high).any()
