"""Hierarchical posteriors are exact under each reparameterization."""

import numpy as np
import pytest
from converged_fit import fit_and_require_ok
from montecarlo import assert_mean
from scipy import special, stats

import ppc_widgets as ppc
from ppc_widgets.inference.posterior import UnconstrainedPosterior


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0.01, 1.0, 100.0])
def test_hierarchical_normal_matches_quadrature_for_strong_and_weak_data(noise, seed):
    rng = np.random.default_rng(seed)
    errors = noise * rng.uniform(0.3, 3, 150)
    y = rng.normal(rng.normal(size=150), errors)
    fit = fit_and_require_ok(
        "tau ~ HalfNormal(2)\na[:] ~ Normal(0, tau)\ny ~ Normal(a, s)\nobserve y",
        {"y": y, "s": errors},
        seed,
        ess=1000,
    )
    grid = np.linspace(0.0005, 9.9995, 10_000)
    log_weights = stats.norm.logpdf(y, 0, np.hypot(grid[:, None], errors)).sum(axis=1) - grid**2 / 8
    weights = np.exp(log_weights - log_weights.max())
    assert_mean(fit.chains["tau"], np.average(grid, weights=weights))
    assert_mean(
        fit.chains["a"][..., 0], np.average(y[0] * grid**2 / (grid**2 + errors[0] ** 2), weights=weights)
    )


@pytest.mark.parametrize("noise", [0.1, 5.0])
def test_random_walk_step_scale_matches_quadrature(noise):
    rng = np.random.default_rng(1)
    y = rng.normal(rng.normal(size=80).cumsum() * 0.5, noise)
    fit = fit_and_require_ok(
        f"s ~ HalfNormal(1)\nx[:] ~ Normal(lag(x, start=0), s)\ny ~ Normal(x, {noise})\nobserve y",
        {"y": y},
        ess=1000,
    )
    grid, steps = np.linspace(0.005, 3.995, 400), np.minimum.outer(np.arange(1, 81), np.arange(1, 81))
    log_weights = np.array(
        [
            stats.multivariate_normal.logpdf(y, cov=s**2 * steps + noise**2 * np.eye(80)) - s**2 / 2
            for s in grid
        ]
    )
    assert_mean(fit.chains["s"], np.average(grid, weights=np.exp(log_weights - log_weights.max())))


def test_hierarchical_truncated_normal_matches_quadrature():
    rng = np.random.default_rng(1)
    y = rng.normal(np.abs(rng.normal(size=40)) * 2, 0.5)
    fit = fit_and_require_ok(
        "s ~ HalfNormal(3)\na[:] ~ Truncated(Normal(0, s), lower=0)\ny ~ Normal(a, 0.5)\nobserve y",
        {"y": y},
        ess=1000,
    )
    grid = np.linspace(0.005, 5.995, 600)[:, None]
    log_weights = (
        stats.skewnorm.logpdf(y, grid / 0.5, 0, np.hypot(grid, 0.5)).sum(axis=1) - grid[:, 0] ** 2 / 18
    )
    assert_mean(fit.chains["s"], np.average(grid[:, 0], weights=np.exp(log_weights - log_weights.max())))


def test_local_level_with_two_unknown_scales_matches_quadrature():
    y = np.cumsum(np.random.default_rng(1).normal(0, 0.5, 40)) + np.random.default_rng(2).normal(0, 1, 40)
    fit = fit_and_require_ok(
        "q ~ HalfNormal(1)\ns ~ HalfNormal(2)\nz[:] ~ Normal(lag(z, start=0), q)\ny ~ Normal(z, s)\nobserve y",
        {"y": y},
        ess=400,
    )
    spectrum, axes = np.linalg.eigh(np.minimum.outer(np.arange(1, 41), np.arange(1, 41)))
    q, s = np.meshgrid(*[np.linspace(0.005, 2.995, 300)] * 2)
    log_weights = (
        stats.norm.logpdf(y @ axes, 0, np.sqrt(q[..., None] ** 2 * spectrum + s[..., None] ** 2)).sum(axis=2)
        - q**2 / 2
        - s**2 / 8
    )
    assert_mean(fit.chains["s"], np.average(s, weights=np.exp(log_weights - log_weights.max())))


@pytest.mark.parametrize("groups", [6, 70])  # without gradients, and with them
def test_correlated_intercepts_and_slopes_match_quadrature(groups):
    rng, g = np.random.default_rng(1), np.repeat(np.arange(groups), 4)
    x, y = rng.normal(1, 1, len(g)), rng.normal(0, 2, len(g))
    source = (
        "r ~ Uniform(-1, 1)\nu[g, 2] ~ MvNormal(0, [[1, 2*r], [2*r, 4]])\ny ~ Normal(u[g, 0] + u[g, 1]*x, 1)"
    )
    fit = ppc.Model(f"{source}\nobserve y", {"g": g, "x": x, "y": y}).fit(ess=1000, seed=1)
    grid, same = np.linspace(-0.995, 0.995, 200), g[:, None] == g
    covs = [np.eye(len(g)) + same * (1 + 2 * r * (x + x[:, None]) + 4 * np.outer(x, x)) for r in grid]
    solutions = [np.linalg.solve(cov, y) for cov in covs]
    weights = special.softmax(
        [
            -(np.linalg.slogdet(cov)[1] + y @ solution) / 2
            for cov, solution in zip(covs, solutions, strict=True)
        ]
    )
    slopes = [(2 * r + 4 * x[:4]) @ solution[:4] for r, solution in zip(grid, solutions, strict=True)]
    assert fit.diagnostics.ok
    assert_mean(fit.chains["r"], weights @ grid)
    assert_mean(fit.chains["u"][:, :, 0, 1], weights @ slopes)


def test_sequential_mvn_reparameterization_has_exact_jacobian():
    source = (
        "s[3] ~ LogNormal(0, 1)\nu[2, 3] ~ MvNormal(1, outer(s, s)*(eye(3) + 1))\ny ~ Normal(u, 1)\nobserve y"
    )
    model, rng = ppc.Model(source, {"y": np.ones((2, 3))}), np.random.default_rng(1)
    posterior = UnconstrainedPosterior(model.graph)
    (block,) = posterior.reparameterized_blocks
    posterior = posterior.replace_block_approximation(block, *rng.uniform(0.5, 2, (2, block.size)))
    points = rng.normal(size=9) + np.vstack([np.zeros(9), 1e-7 * np.eye(9)])
    values = posterior.constrain_points(points)
    flat = np.hstack([draws.reshape(10, -1) for draws in values.values()])
    expected = (
        model.log_density({k: v[0] for k, v in values.items()})
        + np.linalg.slogdet((flat[1:] - flat[0]) / 1e-7)[1]
    )
    assert posterior.log_density(points[:1])[0] == pytest.approx(expected, abs=1e-4)
