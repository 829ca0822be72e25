"""Each way of evaluating a posterior satisfies the `LogDensity` protocol."""

import jax
import numpy as np
import pytest
from converged_fit import fit_and_require_ok
from examples import MEAN, Y
from montecarlo import assert_normal
from scipy import special, stats

import ppc_widgets as ppc
from ppc_widgets.inference import log_density
from ppc_widgets.inference.kernels.integrators import compile_leapfrog
from ppc_widgets.inference.kernels.mass_matrix import LowRankMassMatrix
from ppc_widgets.inference.log_density import LogDensityEvaluator, compile_log_density
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.runtime import parallel
from ppc_widgets.runtime.progress import ignore_progress


@pytest.mark.skipif(parallel.count_cores() == 1, reason="worker processes need a second core")
def test_evaluation_in_worker_processes_gives_identical_draws(monkeypatch):
    model = ppc.Model(MEAN.replace("Normal(mu, 1)", "Normal(f(mu), 1)"), {"y": Y, "f": lambda mu: mu})
    expected = model.fit(seed=1).draws["mu"]
    monkeypatch.setattr(log_density, "_WORKER_START_SECONDS", -1)
    monkeypatch.setattr(log_density, "_MIN_PARALLEL_BATCH_SECONDS", -1)
    submissions = []
    submit_tasks = parallel.submit_tasks
    monkeypatch.setattr(
        parallel, "submit_tasks", lambda *args: submissions.append(args) or submit_tasks(*args)
    )
    assert np.array_equal(model.fit(seed=1).draws["mu"], expected)
    assert submissions


def test_compiled_density_is_exact_and_leaves_jax_precision_unchanged():
    y = np.random.default_rng(1).normal(size=100_000)
    assert_normal(fit_and_require_ok(MEAN, {"y": y}, ess=1000).chains["mu"], y.sum() / 100_001, 100_001**-0.5)
    assert jax.numpy.ones(1).dtype == np.float32


@pytest.mark.parametrize("rows", [20_000, 20_003])
def test_compiled_logistic_density_and_gradient_match_closed_forms(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=rows), rng.integers(2, size=rows)
    model = ppc.Model("b ~ Flat()\ny ~ Bernoulli(logit=b*x)\nobserve y", {"x": x, "y": y})
    posterior, slopes = UnconstrainedPosterior(model.graph), np.array([[0.0], [0.3], [-4.0], [900.0]])
    expected = special.log_expit(slopes * x * (2 * y - 1)).sum(axis=1)
    assert compile_log_density(posterior)(slopes, posterior) == pytest.approx(expected, rel=1e-12)
    assert posterior.log_density(slopes) == pytest.approx(expected, rel=1e-12)

    integrate = compile_leapfrog(LogDensityEvaluator(posterior, ignore_progress), 4, 1)
    zeros = np.zeros((4, 1))
    identity = LowRankMassMatrix(np.ones(1), zeros[:1], np.zeros(1))
    _, _, gradients, _ = integrate(slopes, zeros, zeros, zeros, np.int64(1), identity)
    assert gradients[:, 0] == pytest.approx((y - special.expit(slopes * x)) @ x, rel=1e-9)


@pytest.mark.parametrize(
    ("scale", "row_count", "is_traceable", "is_cheap"),
    [("sqrt(v)", 5, True, True), ("sqrt(v)", 100_000, True, False), ("root(v)", 5, False, False)],
    ids=["NumPy", "compiled", "Python function"],
)
def test_evaluator_satisfies_log_density_protocol(scale, row_count, is_traceable, is_cheap):
    """The scale is NaN at a negative `v`, where the log density must be -inf."""
    y = np.random.default_rng(1).normal(size=row_count)
    source = f"mu ~ Normal(0, 1)\nv ~ Normal(1, 1)\ny ~ Normal(mu, {scale})\nobserve y"
    model = ppc.Model(source, {"y": y, "root": lambda v: np.sqrt(v) if v > 0 else np.nan})
    reports = []
    density = LogDensityEvaluator(UnconstrainedPosterior(model.graph), lambda *args: reports.append(args))
    points = np.array([[0.0, 1.0], [0.5, 4.0], [0.0, -1.0]])
    expected = [
        stats.norm.logpdf(y, mu, np.sqrt(v)).sum() + stats.norm.logpdf([mu, v], [0, 1]).sum()
        for mu, v in points[:2]
    ]

    assert (density.dimension, density.is_traceable, density.is_cheap) == (2, is_traceable, is_cheap)
    assert density.element_count >= row_count
    assert density.efficient_batch_size >= 1
    assert density(points) == pytest.approx([*expected, -np.inf])
    assert density.evaluate_ignoring_errors(points) == pytest.approx([*expected, -np.inf])
    assert density.trace_log_density(points[:2]) == pytest.approx(expected)
    density.report_progress(0.5, "Sampling")
    assert reports[-1] == (0.5, "Sampling")


def test_error_in_user_function_is_ignored_only_on_request():
    def compute_bounded(mu):
        if abs(mu) > 100:
            raise KeyError("mu is too large")
        return mu

    model = ppc.Model(MEAN.replace("Normal(mu, 1)", "Normal(f(mu), 1)"), {"y": Y, "f": compute_bounded})
    density = LogDensityEvaluator(UnconstrainedPosterior(model.graph), ignore_progress)
    assert density.evaluate_ignoring_errors(np.array([[1000.0]]))[0] == -np.inf
    with pytest.raises(ppc.ModelError, match="KeyError"):
        density(np.array([[1000.0]]))
