"""The job that calibration, power and u-values share: simulate a data set, fit it, and score the fit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.calibration.data_simulator import SimulatedDataset
from ppc_widgets.graph.dag import Graph
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.inference.fitting import refit_graph, validate_convergence
from ppc_widgets.runtime.jobs import (
    RUN_TIMEOUT_SECONDS,
    ExecutorLike,
    Failure,
    partition_failures,
    require_results,
    run_jobs,
)
from ppc_widgets.runtime.rng import create_rng


@dataclass(frozen=True)
class Refit:
    """One simulated data set with its fit.

    Attributes
    ----------
    dataset : SimulatedDataset
        The fitted graph and the true values.
    draws : dict of str to ndarray
        The posterior draws, each with shape (draw, *shape).
    diagnostics : Diagnostics
        The convergence diagnostics of `draws`.
    seed : int
        The seed of the run.
    rng : Generator
        The run's stream for random choices outside the simulation and the built-in sampler.
    """

    dataset: SimulatedDataset
    draws: dict[str, np.ndarray]
    diagnostics: Diagnostics
    seed: int
    rng: np.random.Generator


@dataclass(frozen=True)
class RefitJob[Score]:
    """A picklable function from a run's seed to its score.

    Attributes
    ----------
    simulate : callable
        Returns the data set of a seed.
    score : callable
        Reduces a `Refit` to the run's result.
    timeout_seconds : float
        The time limit of each fit.
    requires_convergence : bool
        Whether a fit that fails its diagnostics or exceeds `timeout_seconds` makes the run a failure.
    sample_posterior : callable, optional
        Replaces the built-in sampler. It takes the graph, the seed and the run's generator, and returns draws.
    """

    simulate: Callable[[int], SimulatedDataset]
    score: Callable[[Refit], Score]
    timeout_seconds: float = RUN_TIMEOUT_SECONDS
    requires_convergence: bool = True
    sample_posterior: Callable[[Graph, int, np.random.Generator], dict[str, np.ndarray]] | None = None

    def __call__(self, seed: int) -> Score:
        dataset = self.simulate(seed)
        rng = create_rng(seed, "ranks")
        start_time = time.monotonic()
        if self.sample_posterior is None:
            draws, diagnostics = refit_graph(dataset.graph, seed, self.timeout_seconds)
        else:
            draws = self.sample_posterior(dataset.graph, seed, rng)
            diagnostics = Diagnostics()
        if self.requires_convergence:
            validate_convergence(diagnostics, start_time, self.timeout_seconds)
        return self.score(Refit(dataset, draws, diagnostics, seed, rng))

    def collect_scores(
        self, seeds: Sequence[int], executor: ExecutorLike | None, progress_label: str
    ) -> tuple[list[Score], tuple[Failure, ...]]:
        """Run the job for each of `seeds`, and return the scores and the failures. Raise ModelError if all fail."""
        scores, failures = partition_failures(run_jobs(self, seeds, executor, progress_label), seeds)
        require_results(scores, failures)
        return list(scores.values()), failures
