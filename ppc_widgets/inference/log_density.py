"""The log density that kernels sample: its protocol, and its implementation for a model's posterior."""

import math
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.runtime import jit, parallel
from ppc_widgets.runtime.backend import Array, has_jax
from ppc_widgets.runtime.progress import ProgressCallback

# Maps points of shape (point, coordinate) to log densities of shape (point,).
type LogDensityFunction = Callable[[np.ndarray], np.ndarray]

# Above these sizes JAX repays its compile time. The choice depends on the model and not on a timer, so that a
# seed always gives the same draws.
_COMPILE_THRESHOLD = 60_000  # array elements in one evaluation
_COMPILE_STEP_THRESHOLD = 30  # sequential steps in one evaluation
_CHEAP_THRESHOLD = 3000  # array elements in one evaluation
_MAX_COMPILED_BATCH_SIZE = 16
_MAX_COMPILED_BATCH_ELEMENTS = 12_000_000
_WORKER_START_SECONDS = 2.0  # time spent in the user's functions before worker processes start
_MIN_PARALLEL_BATCH_SECONDS = 0.01  # a batch that takes less time is evaluated in this process


class LogDensity(Protocol):
    """An unnormalized log density over unconstrained vectors, evaluated in batches.

    Attributes
    ----------
    dimension : int
        The length of a vector.
    is_traceable : bool
        Whether JAX can compile and differentiate `trace_log_density`.
    is_cheap : bool
        Whether thousands of evaluations take negligible time.
    element_count : int
        The number of array elements computed for one point, as a measure of cost.
    efficient_batch_size : int
        The number of points up to which a larger batch lowers the cost of each point.
    """

    dimension: int
    is_traceable: bool
    is_cheap: bool
    element_count: int
    efficient_batch_size: int

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at each row of `points`. It is -inf, and never NaN, where it is undefined."""

    def evaluate_ignoring_errors(self, points: np.ndarray) -> np.ndarray:
        """Evaluate `points` far from the posterior mass, where an error in a user's function counts as -inf."""

    def trace_log_density(self, points: Array) -> Array:
        """Evaluate `points` with operations that JAX can trace. The result may contain NaN."""

    def report_progress(self, progress: float, stage: str) -> None:
        """Set the completed fraction of the fit, from 0 to 1, and the name of its current stage."""


class LogDensityEvaluator:
    """The `LogDensity` of a posterior, evaluated by NumPy, by compiled JAX code or in worker processes.

    Attributes
    ----------
    posterior : UnconstrainedPosterior
        The mode search replaces it when it tunes the reparameterization.
    evaluation_count, nan_count : int
        The number of points passed to `__call__`, and the number of those at which the density was NaN.
    """

    def __init__(self, posterior: UnconstrainedPosterior, progress_callback: ProgressCallback) -> None:
        self.posterior = posterior
        self.dimension = posterior.dimension
        self.element_count = posterior.element_count
        self.is_traceable = not posterior.has_python_calls and has_jax()
        self.is_cheap = not posterior.has_python_calls and posterior.element_count < _CHEAP_THRESHOLD
        self.efficient_batch_size = 1 if posterior.has_python_calls else posterior.chunk_size
        self.evaluation_count = 0
        self.nan_count = 0
        self._progress_callback = progress_callback
        self._progress = 0.0
        self._stage = "Finding a start"
        self._elapsed_seconds = 0.0
        self._timed_count = 0
        self._workers: parallel.BatchWorkerPool | None = None
        is_expensive = (
            posterior.element_count > _COMPILE_THRESHOLD
            or posterior.sequential_step_count > _COMPILE_STEP_THRESHOLD
        )
        self._compiled = compile_log_density(posterior) if self.is_traceable and is_expensive else None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        log_densities = self._evaluate(points)
        self.evaluation_count += len(points)
        self.nan_count += int(np.isnan(log_densities).sum())
        return np.where(np.isfinite(log_densities), log_densities, -np.inf)

    def evaluate_ignoring_errors(self, points: np.ndarray) -> np.ndarray:
        try:
            log_densities = self._evaluate(points)
        except ModelError:
            return np.full(len(points), -np.inf)
        return np.where(np.isfinite(log_densities), log_densities, -np.inf)

    def trace_log_density(self, points: Array) -> Array:
        return self.posterior.trace_log_density(points, self.posterior.approximation)

    def report_progress(self, progress: float, stage: str) -> None:
        self._progress = progress
        self._stage = stage
        self._progress_callback(progress, stage)

    def _evaluate(self, points: np.ndarray) -> np.ndarray:
        self._progress_callback(self._progress, self._stage)  # lets the progress bar appear in a slow stage
        if self._compiled is not None:
            return self._compiled(points, self.posterior)
        if self.posterior.has_python_calls:
            return self._evaluate_python_calls(points)
        return self.posterior.log_density(points)

    def _evaluate_python_calls(self, points: np.ndarray) -> np.ndarray:
        """Evaluate `points` in this process, or in worker processes once the user's functions prove slow."""
        batch_seconds = self._elapsed_seconds / max(self._timed_count, 1) * len(points)
        is_slow = (
            self._elapsed_seconds > _WORKER_START_SECONDS and batch_seconds > _MIN_PARALLEL_BATCH_SECONDS
        )
        if is_slow and len(points) > 1:
            self._workers = self._workers or parallel.BatchWorkerPool()
            parallel_result = self._workers.map_rows(self.posterior, "log_density", points)
            if parallel_result is not None:
                return parallel_result
        start_time = time.perf_counter()
        log_densities = self.posterior.log_density(points)
        self._elapsed_seconds += time.perf_counter() - start_time
        self._timed_count += len(points)
        return log_densities


def compile_log_density(
    posterior: UnconstrainedPosterior,
) -> Callable[[np.ndarray, UnconstrainedPosterior], np.ndarray]:
    """Compile the log density of `posterior` with JAX.

    The result takes any number of points, and a copy of `posterior` with any likelihood approximation.
    """
    largest_power_of_two = 2 ** int(np.log2(_MAX_COMPILED_BATCH_ELEMENTS / posterior.element_count))
    batch_size = max(2, min(_MAX_COMPILED_BATCH_SIZE, largest_power_of_two))  # even, for two threads
    function = jit.compile_function(
        posterior.trace_log_density, np.zeros((batch_size, posterior.dimension)), posterior.approximation
    )

    def evaluate_points(points: np.ndarray, tuned_posterior: UnconstrainedPosterior) -> np.ndarray:
        batches = np.resize(points, (math.ceil(len(points) / batch_size), batch_size, points.shape[1]))
        log_densities = [function(batch, tuned_posterior.approximation) for batch in batches]
        return np.concatenate(log_densities)[: len(points)]

    return evaluate_points
