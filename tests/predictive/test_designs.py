"""Replication designs (redraw, keep, hold and stop) give the closed-form and published p-values."""

import tracemalloc

import numpy as np
import pytest
from examples import COIN, MEAN, Y, build_classic_model, load_table
from montecarlo import assert_normal, assert_p_value, assert_probability, assert_sample_mean
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.predictive import replicator

N = 20_000
TRIALS = [1, 1, *[0] * 5, *[1] * 5, *[0] * 8]
SWITCHES = "sum(abs(diff(y)))"


def fit_source(source, data=None, **options):
    return ppc.Model(source, data).fit(**{"ess": 10_000, "seed": 1, **options})


@pytest.fixture(scope="module")
def nested():
    return fit_source("mu ~ Normal(0, 1)\na[2] ~ Normal(mu, 1)\ny ~ Normal(a, 1)\nobserve y", {"y": [0, 6]})


@pytest.mark.parametrize(
    ("redraw", "p", "expected_text"),
    [
        ([], 0.038778, "new y, with the same mu and a"),
        (["a"], 0.002213, "new a and new y, with the same mu"),
        ("all", 0.000266, "from the prior"),
    ],
)
def test_redraw_switch_gives_closed_form_p_value(nested, redraw, p, expected_text):
    result = nested.test("y[1]", n=400_000, redraw=redraw, seed=2)
    assert_p_value(result, p)
    assert expected_text in repr(result)


def test_a_switch_carries_through_to_descendants_unless_they_are_kept(nested):
    assert_sample_mean(nested.replicate(N, ["mu"], seed=2)["a"][:, 1] ** 2, 2.0)
    assert np.isin(nested.replicate(100, ["mu"], keep=["a"], seed=2)["a"], nested.draws["a"]).all()
    result = nested.test("a[1] - mu", redraw=["a"], seed=2)  # theta beside the data, theta_rep beside y_rep
    assert_sample_mean(result.replicated, 0)
    assert result.observed.mean() == pytest.approx(2.25, abs=0.1)


def test_a_predictor_with_a_distribution_is_redrawn_or_kept():
    fit = fit_source(
        "m ~ Normal(0, 1)\nx ~ Normal(m, 1)\ny ~ Normal(10*x, 1)\nobserve x, y",
        {"x": Y, "y": [10, 20, 60]},
        ess=400,
    )
    replications = fit.replicate(2000, seed=1)
    assert_sample_mean((replications["y"] - 10 * replications["x"]) ** 2, 1)
    assert replications["x"].std(axis=0).min() > 1
    assert (fit.replicate(5, keep="x")["x"] == Y).all()


def test_a_prior_check_needs_no_fit_and_no_data(monkeypatch):
    monkeypatch.setattr(ppc.Model, "fit", lambda *a, **k: pytest.fail("fitted"))
    check = ppc.Check(ppc.Model(f"{MEAN}\nredraw all\ntest mean(y)", {"y": Y}), seed=1)
    assert_p_value(check.tests["mean(y)"], stats.norm.sf(3, 0, (4 / 3) ** 0.5))
    overflowing = ppc.Model("b ~ Normal(0, 10)\ny ~ Poisson(log=b*x)\ntest max(y)", {"x": [0, 1, 10]})
    check = ppc.Check(overflowing, seed=1)
    assert any(f"About {share}% of replications overflow" in check.lineup.notes[0] for share in range(31, 37))
    assert len(check.lineup.figure().axes) == 20
    assert "Undefined in" in check.tests["max(y)"]._repr_html_()
    assert_sample_mean(overflowing.simulate(N, seed=1).undefined, stats.norm.sf(np.log(9.2e18) / 100))


def test_a_flat_prior_allows_a_posterior_check_and_no_prior_check():
    fit = fit_source(MEAN.replace("Normal(0, 1)", "Flat()"), {"y": Y})
    assert_normal(fit.chains["mu"], 3, 0.577350)
    assert_p_value(fit.test("mean(y)", n=N, seed=2), 0.5)
    assert_p_value(fit.test("var(y)", n=400_000, seed=2), 0.000912)
    for refused in (lambda: fit.replicate(redraw="all"), fit.model.simulate):
        with pytest.raises(ppc.ModelError, match="mu has an improper prior"):
            refused()


CELLS = "r ~ Beta(1, 1)\nc ~ Beta(1, 1)\np = [r*c, r*(1 - c), (1 - r)*c, (1 - r)*(1 - c)]\nobserve y\n"
TABLE = {"y": [3, 1, 1, 3], "row": [0, 0, 1, 1], "col": ["a", "b", "a", "b"]}
ROWS, COLUMNS = "sum(y, by=row)", "sum(y, by=col)"


@pytest.mark.parametrize("distribution", ["Multinomial(8, p)", "Poisson(8*p)"])
@pytest.mark.parametrize(
    ("hold", "greater", "tie", "undefined"),
    [
        (["sum(y)"], 0.0749, 0.0417, 0.0407),
        ([ROWS], 0.0288, 0.1016, 0),
        ([COLUMNS, "sum(y)"], 0.1522, 0.0461, 0.0407),
        ([ROWS, COLUMNS], 0.0143, 0.2286, 0),
    ],
)
def test_held_margins_give_exact_table_probabilities(distribution, hold, greater, tie, undefined):
    result = fit_source(f"{CELLS}y ~ {distribution}", TABLE).test(
        "y[0]/(y[0] + y[1]) - y[2]/(y[2] + y[3])", n=N, hold=hold, seed=2
    )
    for share, expected in (
        (result.p_greater, greater),
        (result.p_tie, tie),
        (result.p_undefined, undefined),
    ):
        assert_probability(result, share, expected, rounding=0.00005)
    assert f"{hold[0]} held" in result.description


def test_margins_of_a_matrix_and_successes_among_trials_give_fishers_test():
    fisher = stats.fisher_exact([[3, 1], [1, 3]], "greater").pvalue
    matrix = fit_source(
        "a[2] ~ Gamma(1, 1)\nb[2] ~ Gamma(1, 1)\ny ~ Poisson(outer(a, b))\nobserve y\nhold sum(y,"
        " axis=0)\nhold sum(y, axis=1)",
        {"y": [[3, 1], [1, 3]]},
        ess=400,
    )
    assert_p_value(matrix.test("y[0, 0]", n=N, seed=1), fisher)
    assert_p_value(
        fit_source(COIN, {"y": [1, 1, 1, 0, 1, 0, 0, 0, None]}).test(
            "sum(y[:4])", n=N, hold="sum(y)", seed=1
        ),
        fisher,
    )
    assert_p_value(
        fit_source(COIN.replace("Bernoulli(p)", "Binomial(4, p)"), {"y": [3, 1]}).test(
            "y[0]", n=N, hold="sum(y)", seed=1
        ),
        fisher,
    )


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        (f"{CELLS}y ~ Normal(p, 1)\nhold sum(y)", "counts only"),
        (f"{CELLS}y ~ Poisson(p)\nhold max(y)", "Only the total or the margins"),
        (f"{CELLS}y ~ Binomial(4, p)\nhold sum(y)", "chance of success varies"),
        (
            f"p[4] ~ Dirichlet([1, 2, 3, 9])\ny ~ Multinomial(8, p)\nobserve y\nhold {ROWS}\nhold {COLUMNS}",
            "independent",
        ),
        ("b ~ Normal(0, 1)\ny ~ Poisson(log=b*row)\nobserve y\nstop y when sum(y) > 5", "predictors"),
        ("b ~ Gamma(1, 1)\ny ~ Poisson(b)\nobserve y\nstop y when y > 5", "one condition"),
        (
            "b ~ Gamma(1, 1)\ny ~ Poisson(b)\nobserve y\nstop y when sum(y) < 0",
            "no replication met the rule within 1,000 rows",
        ),
        ("b ~ Gamma(1, 1)\ny ~ Poisson(b)\nobserve y\nkeep y", "copy of the data"),
    ],
)
def test_a_design_that_cannot_be_carried_out_is_refused(source, expected_text):
    with pytest.raises(ppc.ModelError, match=expected_text):
        ppc.Check(ppc.Model(source, TABLE), seed=1)


@pytest.mark.parametrize(
    ("design", "p_upper", "p_lower", "rounding"),
    [
        ({}, 0.98297, 0.02865, 0),
        ({"redraw": "all"}, 0.79721, 0.22839, 0),
        ({"stop": "y when sum(y == 0) == 13"}, 0.944, 0.071, 0.0005),
    ],
)
def test_switch_count_p_value_depends_on_design(design, p_upper, p_lower, rounding):
    result = fit_source(COIN, {"y": TRIALS}).test(SWITCHES, n=N, seed=2, **design)
    assert result.observed == 3
    assert_p_value(result, p_upper, rounding)
    assert_probability(result, result.p_less + result.p_tie, p_lower, rounding)


def test_stopped_replications_are_padded_masked_and_of_the_right_lengths():
    fit = fit_source(
        f"{COIN}\nstop y when sum(y == 0) == 13\nshow line(y)\ndiscrepancy len(rep(y)) - len(y)",
        {"y": TRIALS},
    )
    y = fit.replicate(4000, seed=2)["y"]
    assert ((y == 0).sum(axis=1) == 13).all()
    assert_sample_mean(y.count(axis=1), 13 * 21 / 13)  # 13 / (1 - p), for p ~ Beta(8, 14)
    lineup = fit.lineup(seed=3)
    assert len({panel["y"].count() for panel in lineup.panels}) > 3
    assert len({panel["y"].shape for panel in lineup.panels}) == 1
    assert_sample_mean(lineup.tests["len(rep(y)) - len(y)"].replicated, 1.0)


def test_stopped_random_walk_has_walds_mean_length():
    walk = (
        "y ~ DiscreteUniform(lag(y, start=0) - 1, lag(y, start=0) + 1)\nobserve y\nstop y when max(abs(y))"
        " == 4"
    )
    assert_sample_mean(
        fit_source(walk, {"y": [1, 2, 3, 4]}).test("len(y)", seed=1).replicated, 16 / (2 / 3)
    )  # Wald


def test_a_sample_size_with_a_distribution_is_redrawn_or_kept():
    source = "n ~ Poisson(3)\nobserve n = len(y)\nx[n] ~ Normal(0, 1)\nobserve x\n" + MEAN.replace(
        "Normal(mu, 1)", "Normal(mu + x, 1)"
    )
    fit = fit_source(source, {"y": Y, "x": [0, 0, 0]})
    replications = fit.replicate(4000, seed=2)
    assert np.array_equal(replications["y"].count(axis=1), replications["n"])
    assert_sample_mean(replications["n"] == 0, np.exp(-3))
    assert_sample_mean(fit.test("sum(y - x)", seed=2).replicated, 3 * 2.25)
    assert fit.replicate(10, keep="n")["y"].shape == (10, 3)
    prior = ppc.Model("n ~ Poisson(30)\ny[n] ~ Normal(0, 1)")
    assert len({panel["y"].count() for panel in prior.fit(seed=1).lineup(seed=1).panels}) > 5


@pytest.mark.parametrize(
    ("name", "redraw", "p_values"),
    [
        ("flat schools", [], (0.483, 0.174, 0.447, 0.777)),
        ("flat schools", ["theta"], (0.503, 0.176, 0.452, 0.793)),
        ("proper schools", [], (0.313, 0.099, 0.241, 0.729)),
        ("proper schools", "all", (0.337, 0.034, 0.142, 0.806)),
        ("unpooled schools", [], (0.796, 0.061, 0.500, 0.969)),  # overfitting shows in the spread
        ("pooled schools", [], (0.388, 0.214, 0.431, 0.681)),
    ],
)
def test_eight_schools_p_values_match_reference(name, redraw, p_values):
    fit = build_classic_model(name).fit(ess=10_000, seed=1)
    for text, p in zip(("max(y)", "min(y)", "mean(y)", "sd(y)"), p_values, strict=True):
        result = fit.test(text, n=N, redraw=redraw, seed=2)
        assert_p_value(result, p, rounding=0.0005)
    assert ("8 new schools (theta)" in result.description) == bool(redraw)


@pytest.mark.parametrize(
    ("name", "rows", "text", "redraw", "p"),
    [
        ("flat schools", slice(None), "chi_square(y)", [], 0.688),
        ("hogg", slice(4, None), "chi_square(y)", [], 0.203),
        ("hogg", slice(None), "chi_square(y)", [], 0.0),
        ("overdispersed roaches", slice(None), "zeros(y)", [], 0.321),
        ("poisson roaches", slice(None), "zeros(y)", [], 0.0),
        ("rats", slice(None), "sum(y == 0)", [], 0.127),
        ("rats", slice(None), "sum(y == 0)", ["theta"], 0.120),
    ],
)
def test_classic_model_p_value_matches_reference(name, rows, text, redraw, p):
    assert_p_value(
        build_classic_model(name, rows).fit(ess=4000, seed=1).test(text, n=N, redraw=redraw, seed=2),
        p,
        rounding=0.0005 * bool(p),
    )


def test_the_twenty_trials_are_the_published_ones():
    assert load_table("switches").y.tolist() == TRIALS


def test_a_mixture_started_at_a_spike_is_exposed_by_its_replications():
    y = np.random.default_rng(1).normal([-2, 2], 1, (50, 2)).ravel()
    model = ppc.Model(
        "m[2] ~ Flat()\ns[2] ~ LogFlat()\ny ~ Mixture(0.5, Normal(m[0], s[0]), Normal(m[1],"
        " s[1]))\nobserve y",
        {"y": y},
    )
    spike = model.fit(seed=1, starts={"m": [y[0], 0], "s": [1e-6, 2]})
    assert np.median(spike.draws["s"].min(axis=1)) < 1e-5
    assert spike.test("ks(y)", seed=2).p_value < 0.002
    assert not spike.diagnostics.ok
    assert model.fit(seed=1, starts={"m": [-2, 2], "s": [1, 1]}).test("ks(y)", seed=2).p_value > 0.1
    with pytest.raises(ppc.ModelError, match="not antisymmetric"):
        spike.discrepancy("ks_distance(y, rep(y))")


def test_a_discrepancy_is_a_test_when_it_is_a_difference(nested):
    one = nested.test("max(y - a)", redraw=["a"], seed=2)
    other = nested.discrepancy("rep(max(y - a)) - max(y - a)", redraw=["a"], seed=2)
    assert (other.p_value, other.observed) == (one.p_value, 0)
    with pytest.raises(ppc.ModelError, match="not antisymmetric"):
        nested.discrepancy("mean((y - rep(y))**2)")


def test_pairs_vectors_and_groups_name_their_parts():
    fit = fit_source(MEAN, {"y": [1, 2, 6, 3], "g": ["b", "a", "b", "a"]}, ess=400)
    pair, groups = fit.test("min(y), max(y)", seed=1), fit.test("mean(y, by=g)", seed=1)
    assert (pair.rows, pair.observed.tolist(), pair.p_value.shape) == (("min(y)", "max(y)"), [1, 6], (2,))
    assert (groups.rows, groups.observed.tolist()) == (("a", "b"), [2.5, 3.5])
    for result in (pair, groups, fit.test("y - mu")):
        assert any(axes.has_data() for axes in result.figure().axes)


def test_builtin_summaries_match_numpy_and_scipy():
    rng = np.random.default_rng(1)
    y, east, north = rng.poisson(2, 30), *rng.random((2, 30))
    distance = np.hypot(east[:, None] - east, north[:, None] - north)
    W = (distance <= np.sort(distance)[:, [3]]) * (distance > 0)
    z = y - y.mean()
    fit = fit_source(
        "y ~ Poisson(2)\nw ~ Normal(0.5, 0.3)\nobserve y\nobserve w",
        {"y": y, "w": east, "east": east, "north": north, "W": W},
    )
    for text, expected in {
        "switches(y)": (y[1:] != y[:-1]).sum(),
        "zeros(y)": (y == 0).mean(),
        "dispersion(y)": y.var(ddof=1) / y.mean(),
        "chi_square(y)": ((y - 2) ** 2 / 2).sum(),
        "ks(w)": stats.kstest(east, stats.norm(0.5, 0.3).cdf).statistic,
        "ks_distance(y[:10], y[10:])": stats.ks_2samp(y[:10], y[10:]).statistic,
        "moran(y, W)": 30 / W.sum() * (z @ W @ z) / (z @ z),
        "moran(y, east, north, k=3)": 30 / W.sum() * (z @ W @ z) / (z @ z),
    }.items():
        assert fit.test(text, n=5).observed == pytest.approx(expected), text


def test_tests_are_reduced_in_batches_whose_handling_changes_no_result(monkeypatch):
    fit = fit_source(MEAN, {"y": np.random.default_rng(1).normal(size=50_000)}, ess=400)
    tracemalloc.start()
    result = fit.test("y[0] + min(y)", n=1000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 50_000 * 8 / 10
    monkeypatch.setattr(replicator, "map_in_threads", map)
    assert np.array_equal(fit.test("y[0] + min(y)", n=33, seed=1).replicated, result.replicated[:33])


def test_negative_index_reads_last_row_of_each_stopped_replication():
    fit = fit_source(f"{COIN}\nstop y when sum(y == 0) == 13", {"y": TRIALS}, ess=400)
    parts = (
        "[y[-1], sum(y[-13:-1] >= 0), len(y) - len(y[:-2]), cumsum(y == 0)[-1], sort(y)[-1] - max(y),"
        " sum(missing(y))]"
    )
    assert (fit.test(parts, n=300, seed=1).replicated == [0, 12, 2, 13, 0, 0]).all()


@pytest.mark.parametrize(
    ("rule", "expected_text"),
    [
        ("sum(y == 0) == 13", "(at most 1,000)"),
        ("sum(y) == 3", "meet this rule at row 8 of 20"),
        ("sum(y) == 13", "never meet this rule"),
    ],
)
def test_a_rule_that_the_data_did_not_follow_is_named(rule, expected_text):
    fit = fit_source(COIN, {"y": TRIALS}, ess=400)
    assert expected_text in repr(fit.test("len(y)", 100, stop=f"y when {rule}", seed=1))


def test_transformed_autoregression_replicates_with_simulated_lags():
    z = np.random.default_rng(1).normal(size=30).cumsum()
    logged, untransformed = (
        fit_source(f"formula {y} ~ lag({y})", {"z": z, "w": np.exp(z)}, ess=400) for y in ("log(w)", "z")
    )
    ours, theirs = logged.replicate(4000, seed=1)["log_w"], untransformed.replicate(4000, seed=2)["z"]
    for replicated in (ours, theirs):  # steps that followed the real past would undo each other's noise
        steps = np.diff(replicated - replicated.mean(axis=0))
        assert np.corrcoef(steps[:, 10], steps[:, 11])[0, 1] > -0.25


@pytest.mark.parametrize(
    "source",
    [
        "formula log(w) ~ log(lag(w))",
        "formula log(w/v) ~ lag(log(w)) + lag(log(v))",
        "b ~ Normal(0, 1)\nz ~ Normal(b*(cumsum(w) - w), 1)\nobserve z = w",
        "b ~ Normal(0, 1)\nz ~ Normal(b*lag(v), 1)\nu ~ Normal(b*lag(z), 1)\nobserve z = w\nobserve u = v",
        "b ~ Normal(0, 1)\nz ~ Normal(b*lag(log(w)), 1)\nobserve z = log(w)",
        "b ~ Normal(0, 1)\npast = lag(w, start=0)\nz ~ Normal(b*past, 1)\nobserve z = w",
    ],
)
def test_a_lag_of_the_data_behind_a_node_is_refused(source):
    with pytest.raises(ppc.ModelError, match="follow the real past"):
        ppc.Model(source, {"w": [1.0, 2, 4, 3], "v": [2.0, 1, 5, 3]})


@pytest.mark.parametrize(
    ("test", "value"),
    [
        ("np.count_nonzero(y == 0)", 2),
        ("np.count_nonzero(y, axis=0)", 1),
        ("np.argmax(y == 2)", 2),
        ("np.nanmean(y == 0)", 2 / 3),
    ],
)
def test_a_missing_row_is_not_true(test, value):
    fit = fit_source("r ~ Gamma(2, 1)\ny ~ Poisson(r)\nobserve y", {"y": [0, np.nan, 2, 0]}, ess=400)
    assert fit.test(test, 10).observed == pytest.approx(value)
    with pytest.raises(ppc.ModelError):  # nor is it false
        fit.test("np.average(y > 0)", 10)


def test_zeros_and_ones_are_integers_unless_some_are_undefined():
    source = "p ~ Uniform(0, {})\ny[3] ~ Bernoulli(p)\nhalf = y**-1/2"
    defined, partial = (ppc.Model(source.format(end)).simulate(2000, seed=1) for end in (1, 1.002))
    assert defined["y"].dtype == np.int32
    assert np.array_equal(defined["half"] == 0.5, defined["y"] == 1)
    assert 0 < partial.undefined.sum() == np.isnan(partial["y"]).all(axis=1).sum() == (partial["p"] > 1).sum()
    assert_sample_mean(partial["y"][~partial.undefined, 0], 0.5)
