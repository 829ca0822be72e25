"""Every `Kernel` samples any `LogDensity`, and kernels are tried in their documented order."""

from dataclasses import dataclass
from itertools import islice

import emcee
import numpy as np
import pytest
from montecarlo import assert_mean

import ppc_widgets as ppc
from ppc_widgets.inference import sampler
from ppc_widgets.inference.ensemble import iterate_ensemble
from ppc_widgets.inference.initialization.newton import Mode
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import SampleStats, TunedKernel
from ppc_widgets.inference.kernels.fixed_moves import FixedMovesKernel
from ppc_widgets.inference.kernels.hmc import HmcKernel
from ppc_widgets.inference.kernels.independence import FallbackKernel, IndependenceKernel
from ppc_widgets.inference.kernels.selection import tune_kernels
from ppc_widgets.inference.options import SamplerOptions
from ppc_widgets.runtime.backend import xp

SCALES = np.array([0.1, 1.0, 30.0])


@dataclass
class GumbelDensity:
    """A `LogDensity` without a model: independent Gumbel variables with `SCALES`."""

    is_traceable: bool = True
    dimension: int = 3
    is_cheap: bool = True
    element_count: int = 10
    efficient_batch_size: int = 1000
    evaluation_count: int = 0

    def __call__(self, points):
        self.evaluation_count += len(points)
        with np.errstate(over="ignore"):
            return self.trace_log_density(points)

    evaluate_ignoring_errors = __call__

    def trace_log_density(self, points):
        return -xp.sum(points / SCALES + xp.exp(-points / SCALES), axis=1)

    def report_progress(self, progress, stage):
        assert 0 <= progress <= 1


def create_search_result():
    mode = Mode(np.zeros(3), -3.0, np.diag(SCALES), converged=True)
    return ModeSearchResult(3, np.arange(3), np.full(3, np.inf), modes=[mode])


@pytest.mark.parametrize("kernel_class", [IndependenceKernel, HmcKernel, FallbackKernel, FixedMovesKernel])
def test_kernel_satisfies_protocol_and_samples_exact_moments(kernel_class):
    density = GumbelDensity()
    search = create_search_result()
    rng = np.random.default_rng(1)
    kernel = kernel_class(walker_count=16)
    assert kernel.is_applicable(density, search)
    assert density.evaluation_count == 0

    tuned = kernel.run_warmup(density, search, rng)
    assert tuned.initial_positions.shape == (16, 3)
    assert tuned.efficiency > 0
    assert tuned.max_draws_per_ess > 0
    assert tuned.get_sample_stats() == SampleStats(), "warm-up steps must not be counted"

    states = islice(iterate_ensemble(density, tuned.moves, tuned.initial_positions, rng), 1000)
    chains = np.stack([state.coords / SCALES for state in states], axis=1)
    for index in range(3):
        assert_mean(chains[..., index], np.euler_gamma)
        assert_mean((chains[..., index] - np.euler_gamma) ** 2, np.pi**2 / 6)
    assert tuned.get_sample_stats().trajectory_count == (16_000 if kernel_class is HmcKernel else 0)


@pytest.mark.parametrize(
    ("is_traceable", "moves", "expected"),
    [
        (True, None, [("independence", 25), ("gradient", 40), ("gradient", 100), ("independence", 1000)]),
        (False, None, [("independence", 25), ("independence", 1000)]),
        (True, emcee.moves.StretchMove(), [("StretchMove", 1000)]),
    ],
    ids=["with gradients", "without gradients", "user's moves"],
)
def test_kernels_are_tuned_in_order_of_speed(is_traceable, moves, expected):
    options = SamplerOptions(walkers=16, moves=moves)
    kernels = tune_kernels(
        GumbelDensity(is_traceable), create_search_result(), options, np.random.default_rng(1)
    )
    assert [(kernel.name.split()[0], kernel.max_draws_per_ess) for kernel in kernels] == expected


def test_divergent_run_is_not_accepted_with_the_counts_of_a_later_run(monkeypatch):
    """Successive HMC kernels share one move, whose counts each warm-up resets."""

    def tune_shared_move(density, search, options, rng):
        kernel = IndependenceKernel().run_warmup(density, search, rng)
        stats = SampleStats(divergence_count=500, trajectory_count=1000)
        yield TunedKernel("divergent", kernel.moves, kernel.initial_positions, 0.01, 100, lambda: stats)
        stats = SampleStats(divergence_count=0, trajectory_count=1000)
        yield TunedKernel("not divergent", kernel.moves, kernel.initial_positions, 1.0, 100, lambda: stats)

    monkeypatch.setattr(sampler, "tune_kernels", tune_shared_move)
    fit = ppc.Model("mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nobserve y", {"y": 1}).fit(seed=1)
    assert fit.diagnostics.moves == "not divergent"
