"""Simulation-based calibration passes correct inference and names the faults of incorrect inference."""

import time

import numpy as np
import pytest
from calibration_examples import MEAN_MODEL, assert_binomial_fraction
from examples import MEAN, NEWCOMB, Y
from figures import assert_html_has_plot
from montecarlo import SIGMAS, assert_normal
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.calibration import refit
from ppc_widgets.distributions import transforms
from ppc_widgets.inference.fitting import refit_graph
from ppc_widgets.runtime import jit, parallel

NORMAL = "mu ~ Normal(0, 1)\nsigma ~ LogNormal(0, 1)\ny[3] ~ Normal(mu, sigma)"


CORRECT_MODELS = {
    "normal": (NORMAL, {}),
    "logistic": (
        "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\ny ~ Bernoulli(logit=a + b*x)",
        {"x": np.linspace(-2, 2, 30)},
    ),
    "mixture": (
        "w ~ Beta(4, 4)\nm[2] ~ Ordered(Normal(0, 3))\ny[30] ~ Mixture(w, Normal(m[0], 1), Normal(m[1], 1))",
        {},
    ),
    "hierarchical": (
        (
            "mu ~ Normal(0, 5)\ntau ~ HalfNormal(5)\ntheta[school] ~ Normal(mu, tau)\ny ~"
            " Normal(theta[school], sigma)\nobserve y"
        ),
        ppc.datasets.load("eight_schools"),
    ),
}


def sample_exact_posterior(data, seed, width=1.0, shift=0.0, draw_count=99):
    return {"mu": np.random.default_rng(seed).normal(data["y"].sum() / 4 + shift / 2, width / 2, draw_count)}


@pytest.mark.slow
@pytest.mark.parametrize("name", CORRECT_MODELS)
def test_correct_model_passes_with_nominal_coverage(name):
    study = ppc.Model(*CORRECT_MODELS[name]).fake_data(seed=1)
    assert study.ok, study
    assert study.runs + len(study.failures) == 200
    for coverage in study.coverage.values():
        for probability, fractions in coverage.items():
            assert_binomial_fraction(np.ravel(fractions)[0], probability, study.runs)


def test_exact_sampler_gives_uniform_ranks_and_calibrated_means():
    study = MEAN_MODEL.fake_data(
        500, fit=sample_exact_posterior, track=["positive = mu > 0", "[mu, mu**2]"], seed=1
    )
    assert study.ok
    assert study.ranks["[mu, mu**2]"].shape == (500, 2)
    for name in ("mu", "positive", "log_likelihood"):  # the second ties in most runs
        assert stats.chisquare(np.bincount(study.ranks[name] // 5, minlength=20)).pvalue > 1e-4
    assert (study.ranks["mu"].min(), study.ranks["mu"].max()) == (0, 99)
    assert stats.kstest(study.errors["mu"], "norm").pvalue > 1e-4
    assert stats.kstest(study.truths["mu"], "norm").pvalue > 1e-4
    assert "No fault found" in repr(study)
    assert_html_has_plot(study._repr_html_())


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"width": 0.6}, "too narrow"),
        ({"width": 1.6}, "too wide"),
        ({"shift": 0.5}, "too high"),
        ({"shift": -0.5}, "too low"),
    ],
)
def test_biased_or_misscaled_sampler_gets_its_fault_named(settings, fault):
    study = MEAN_MODEL.fake_data(
        fit=lambda data, seed: sample_exact_posterior(data, seed, **settings), seed=1
    )
    assert not study.ok
    assert study.faults["mu"] == fault
    assert f"mu is {fault}" in repr(study)


def test_sampler_that_ignores_data_fails_on_log_likelihood():
    study = MEAN_MODEL.fake_data(
        fit=lambda _, seed: {"mu": np.random.default_rng(seed).normal(size=99)}, seed=1
    )
    assert list(study.faults) == ["log_likelihood"]


@pytest.mark.slow
def test_missing_jacobian_is_detected(monkeypatch):
    monkeypatch.setattr(transforms, "compute_log_jacobian", lambda support, u: 0 * u)
    monkeypatch.setattr(parallel, "count_cores", lambda: 1)  # a worker would have the unpatched function
    assert "too low" in ppc.Model(NORMAL).fake_data(seed=1).faults["sigma"]


@pytest.mark.slow
def test_simulator_that_contradicts_its_density_is_detected():
    inconsistent_family = ppc.family(
        lambda x, rate: np.log(rate) - rate * x,
        lambda rng, rate, size: rng.exponential(rate, size),
        "positive",
    )
    assert (
        "r"
        in ppc.Model("r ~ Gamma(4, 2)\ny[5] ~ Wait(r)", {"Wait": inconsistent_family})
        .fake_data(40, seed=1)
        .faults
    )


@pytest.mark.parametrize("kind", ["failed", "overlong"])
def test_failed_or_timed_out_run_is_reported_with_its_seed(kind):
    seeds = []

    def fail_on_seventh_call(data, seed):
        seeds.append(seed)
        if len(seeds) == 7:
            if kind == "failed":
                raise RuntimeError("The sampler crashed.")
            time.sleep(1.1)
        return sample_exact_posterior(data, seed)

    study = MEAN_MODEL.fake_data(20, fit=fail_on_seventh_call, seed=1, seconds=1)
    (failure,) = study.failures
    assert (len(study.ranks["mu"]), failure.seed, failure.kind) == (19, seeds[6], kind)
    assert f"Seed {seeds[6]}" in repr(study)


def test_unconverged_runs_are_reported_and_many_leave_no_verdict(monkeypatch):
    def refit_briefly_for_odd_seeds(graph, seed, seconds):
        options = {"steps": 8, "walkers": 4} if seed % 2 else {}
        return refit_graph(graph, seed, seconds, **options)

    monkeypatch.setattr(refit, "refit_graph", refit_briefly_for_odd_seeds)
    study = ppc.Model("b ~ Normal(0, 1)\ny[3] ~ Normal(b, 1)").fake_data(24, seed=1)
    assert {failure.kind for failure in study.failures} == {"unconverged"}
    assert (study.runs, study.ok) == (12, False)
    assert repr(study).startswith("No verdict")


def test_interrupt_keeps_finished_runs_and_extend_completes_them():
    calls = []

    def interrupt_on_thirteenth_call(data, seed):
        calls.append(seed)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return sample_exact_posterior(data, seed)

    study = MEAN_MODEL.fake_data(30, fit=interrupt_on_thirteenth_call, seed=1)
    assert study.runs == 12
    assert "study.extend(18)" in repr(study)
    uninterrupted = MEAN_MODEL.fake_data(40, fit=sample_exact_posterior, seed=1)
    assert np.array_equal(study.extend(18).extend(10).ranks["mu"], uninterrupted.ranks["mu"])


def test_rerun_reproduces_truth_and_posterior_of_run():
    study = MEAN_MODEL.fake_data(3, seed=1)
    rerun = study.rerun(study.seeds[2])
    assert rerun.truth["mu"] == study.truths["mu"][2]
    assert_normal(rerun.fit.chains["mu"], rerun.data["y"].sum() / 4, 0.5)


@pytest.mark.parametrize(
    ("source", "data"),
    [
        (MEAN, {"y": [1, np.nan, 2, 6]}),
        ("mu ~ Normal(0, 1)\nz ~ Normal(mu, 1)\nobserve z = log(w)", {"w": [1, 2, 6]}),
        ("mu ~ Normal(0, 0.4)\ny ~ Normal(mu*lag(y), 1)\nobserve y", {"y": [1, 2, 6, 3]}),
        (
            "mu ~ Gamma(3, 3)\ny ~ Censored(Exponential(mu), event=seen)\nobserve y",
            {"y": [1, 2, 3, 4], "seen": [1, 0, 1, 0]},
        ),
        ("mu ~ Gamma(30, 3)\nn ~ Poisson(mu)\ny[n] ~ Normal(0, 1)\nobserve y\nobserve n = len(y)", {"y": Y}),
        (
            (
                "mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nr ~ Bernoulli(logit=y - 2)\nobserve y\nobserve r ="
                " missing(y)"
            ),
            {"y": [1, np.nan, 2, 6, 1, 1]},
        ),
    ],
    ids=["missing", "transformed", "lagged", "censored", "random size", "informative missingness"],
)
def test_rerun_matches_study_estimate_for_each_design(source, data):
    study = ppc.Model(source, data).fake_data(4, seed=2)
    rerun = study.rerun(study.seeds[0]).fit.draws["mu"]
    assert abs(rerun.mean() - study.estimates["mu"][0]) < SIGMAS * rerun.std() * np.sqrt(2 / 300)


def test_gradient_is_compiled_once_for_all_runs(monkeypatch):
    monkeypatch.setattr(parallel, "count_cores", lambda: 1)
    monkeypatch.setattr(jit, "_executables", {})
    model = ppc.Model("m ~ Normal(0, 1)\nt ~ Gamma(8, 8)\na[130] ~ Normal(m, t)\ny ~ Poisson(log=a)")
    study = model.fake_data(3, seed=1)
    assert (study.runs, len(jit._executables)) == (3, 1)
    assert np.abs(study.errors["m"]).max() < SIGMAS


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ppc.Model(NEWCOMB, {"y": Y}).fake_data(), "mu has an improper prior"),
        (lambda: MEAN_MODEL.fake_data(0), "runs must be"),
        (lambda: MEAN_MODEL.fake_data(10**9), "runs must be"),
        (lambda: MEAN_MODEL.fake_data(track="mean(y)"), "must involve parameters"),
        (
            lambda: MEAN_MODEL.fake_data(3, fit=lambda d, s: sample_exact_posterior(d, s, draw_count=50)),
            "99 or more",
        ),
        (lambda: MEAN_MODEL.fake_data(3, fit=lambda d, s: {"m": np.zeros(99)}), "no draws of mu"),
        (lambda: MEAN_MODEL.fake_data(3, executor=4), "executor= takes"),
        (lambda: MEAN_MODEL.fake_data(10, track=["mu = 2*mu"]), "already has mu"),
    ],
)
def test_fake_data_rejects_invalid_argument(call, message):
    with pytest.raises(ppc.ModelError, match=message):
        call()


def test_tracking_a_parameter_by_name_adds_no_quantity():
    study = MEAN_MODEL.fake_data(2, fit=sample_exact_posterior, track="mu", seed=1)
    assert list(study.ranks) == ["mu", "log_likelihood"]
