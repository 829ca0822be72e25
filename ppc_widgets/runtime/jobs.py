"""Many independent runs of one job, in this process or through any `concurrent.futures.Executor`.

A job is a function of one integer, its run's seed or index. Its result must depend on that integer alone, so that it
is the same in any process and in any order. A run that raises gives a `Failure`, and the other runs continue.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from ppc_widgets.errors import ModelError, format_exception
from ppc_widgets.runtime import parallel, progress
from ppc_widgets.runtime.rng import Seed, create_rng
from ppc_widgets.runtime.serialization import serialize_job
from ppc_widgets.text import format_list, pluralize
from ppc_widgets.validation import validate_integer

MAX_RUN_COUNT = 100_000
RUN_TIMEOUT_SECONDS = 60
_TARGET_CHUNK_COUNT = 50
_MAX_CHUNK_SIZE = 10
_MAX_CONSECUTIVE_CRASHES = 10  # after which the job is taken to crash every worker
_SEED_STRIDE = 1_327_217_885  # odd, so its multiples are distinct modulo 2**31

type FailureKind = Literal["failed", "unconverged", "overlong"]
type _Outcomes = dict[int, Any]  # a result or a `Failure`, by run
type _Chunk = Sequence[int]  # the runs of one task


@runtime_checkable
class DaskClient(Protocol):
    """The part of `distributed.Client` that `run_jobs` uses."""

    def get_executor(self, *, pure: bool) -> Executor: ...


type ExecutorLike = Executor | DaskClient


@dataclass(frozen=True)
class OffloadThresholds:
    """The estimated remaining time above which a job without an executor moves to the local process pool."""

    cold_seconds: float = 6.0  # if the workers must be started, which takes about 2 seconds
    warm_seconds: float = 0.5  # if they are running


_DEFAULT_THRESHOLDS = OffloadThresholds()
# A setting: `with offload_thresholds.set(OffloadThresholds(math.inf, math.inf)):` keeps all runs in this process.
offload_thresholds: ContextVar[OffloadThresholds] = ContextVar(
    "offload_thresholds", default=_DEFAULT_THRESHOLDS
)


@dataclass(frozen=True)
class Failure:
    """A run that gave no result.

    Attributes
    ----------
    seed : int
        The run's seed.
    reason : str
        The error message.
    kind : {"failed", "unconverged", "overlong"}
        Whether the run raised an exception, did not converge, or exceeded its timeout.
    """

    seed: int
    reason: str
    kind: FailureKind = "failed"


class RefitError(Exception):
    """Raised by a run whose fit finished but must not be used."""

    def __init__(self, reason: str, kind: FailureKind) -> None:
        super().__init__(reason)
        self.kind = kind


def generate_run_seeds(seed: Seed, runs: int) -> list[int]:
    """Return `runs` distinct seeds below 2**31, which any library accepts. A larger `runs` extends the same list."""
    validate_integer("runs", runs, 1, MAX_RUN_COUNT)
    first_seed = int(create_rng(seed, "runs").integers(2**31))
    return [(first_seed + _SEED_STRIDE * index) % 2**31 for index in range(runs)]


def partition_failures[R](
    outcomes: Mapping[int, R | Failure], seeds: Sequence[int]
) -> tuple[dict[int, R], tuple[Failure, ...]]:
    """Split `outcomes` into results and failures, each in the order of `seeds`. Unfinished runs are skipped."""
    results: dict[int, R] = {}
    failures = []
    for seed in seeds:
        if seed not in outcomes:
            continue
        outcome = outcomes[seed]
        if isinstance(outcome, Failure):
            failures.append(outcome)
        else:
            results[seed] = outcome
    return results, tuple(failures)


def require_results(results: Mapping[int, object], failures: Sequence[Failure]) -> None:
    """Raise ModelError with the first failure's reason if every run failed."""
    if failures and not results:
        raise ModelError(
            f"No run of {len(failures):,} gave a result. The first, with seed {failures[0].seed}, said:"
            f" {failures[0].reason}"
        )


def format_failures(failures: Sequence[Failure]) -> list[str]:
    """Return a list of one message that counts `failures` by kind, or an empty list if there are none."""
    if not failures:
        return []
    counts_by_kind = Counter(failure.kind for failure in failures)
    counts = format_list(f"{count:,} {kind}" for kind, count in counts_by_kind.items())
    first = failures[0]
    return [
        f"Left out: {pluralize(len(failures), 'run')} ({counts}), listed in .failures. Seed {first.seed}:"
        f" {first.reason}"
    ]


def run_jobs[R](
    job: Callable[[int], R],
    numbers: Sequence[int],
    executor: ExecutorLike | None,
    stage: str,
    outcomes: dict[int, R | Failure] | None = None,
    preview: Callable[[], str] | None = None,
) -> dict[int, R | Failure]:
    """Return `job(number)`, or a `Failure`, for each of `numbers`.

    Parameters
    ----------
    job : callable
        The function of a run's seed or index.
    numbers : sequence of int
        The seeds or indices.
    executor : concurrent.futures.Executor, Dask client or None
        Where the runs execute. With None they start in this process, and move to the local process pool once the
        estimated remaining time exceeds `offload_thresholds`.
    stage : str
        The label of the progress bar.
    outcomes : dict, optional
        Updated as runs finish, so that the caller keeps them after an interrupt. It is also the return value.
    preview : callable, optional
        Renders the partial result as HTML, for the progress bar.
    """
    if outcomes is None:
        outcomes = {}
    runner = _ChunkRunner(job)
    resolved_executor = _resolve_executor(executor)
    if resolved_executor is None:
        updates = _run_locally(runner, numbers)
    else:
        updates = _run_in_user_executor(runner, numbers, resolved_executor)
    finished_count = 0
    with parallel.limit_blas_threads(), progress.track_progress() as report_progress, closing(updates):
        for update in updates:
            outcomes.update(update)
            finished_count += len(update)
            label = f"{stage}: {finished_count:,} of {len(numbers):,}"
            report_progress(finished_count / len(numbers), label, preview)
    return outcomes


@dataclass(frozen=True)
class _ChunkRunner:
    job: Callable[[int], object]

    def run(self, chunk: _Chunk) -> _Outcomes:
        outcomes: _Outcomes = {}
        for number in chunk:
            try:
                outcomes[number] = self.job(number)
            except Exception as error:  # reported with its seed; the other runs continue
                outcomes[number] = _create_failure(number, error)
        return outcomes

    def run_in_worker(self, chunk: _Chunk) -> _Outcomes:
        with parallel.limit_blas_threads():
            return self.run(chunk)


def _create_failure(number: int, error: BaseException) -> Failure:
    if isinstance(error, RefitError):
        return Failure(number, str(error), error.kind)
    if isinstance(error, ModelError):
        return Failure(number, error.problem)
    return Failure(number, format_exception(error))


def _resolve_executor(executor: object) -> Executor | None:
    if isinstance(executor, DaskClient):
        return executor.get_executor(pure=False)
    if executor is None or isinstance(executor, Executor):
        return executor
    raise ModelError(
        f"executor= takes a concurrent.futures.Executor or a Dask client, not a {type(executor).__name__}."
    )


def _run_in_user_executor(
    runner: _ChunkRunner, numbers: Sequence[int], executor: Executor
) -> Generator[_Outcomes]:
    payload = serialize_job(runner.run_in_worker)
    if payload is None:
        raise ModelError(
            "The model holds an object that cannot be pickled for a worker, such as an open file.",
            "Omit executor= to run in this process.",
        )
    yield from _run_in_executor(payload, numbers, executor)


def _run_locally(runner: _ChunkRunner, numbers: Sequence[int]) -> Generator[_Outcomes]:
    """Yield each run's outcome from this process, until the remaining runs are worth moving to the process pool."""
    thresholds = offload_thresholds.get()
    min_run_seconds = math.inf
    may_offload = parallel.count_cores() > 1
    for finished_count, number in enumerate(numbers, 1):
        start_time = time.perf_counter()
        outcomes = runner.run([number])
        min_run_seconds = min(min_run_seconds, time.perf_counter() - start_time)
        yield outcomes
        remaining_count = len(numbers) - finished_count
        # The first run's time includes imports and compilation, so the estimate needs two runs.
        if not may_offload or finished_count < 2 or remaining_count < 2:
            continue
        threshold = thresholds.warm_seconds if parallel.has_workers() else thresholds.cold_seconds
        if min_run_seconds * remaining_count > threshold:
            payload = serialize_job(runner.run_in_worker)
            if payload is not None:
                yield from _run_in_executor(payload, numbers[finished_count:], parallel.get_local_executor())
                return
            may_offload = False


def _run_in_executor(payload: bytes, numbers: Sequence[int], executor: Executor) -> Iterator[_Outcomes]:
    chunk_size = max(1, min(len(numbers) // _TARGET_CHUNK_COUNT, _MAX_CHUNK_SIZE))
    chunks = [numbers[start : start + chunk_size] for start in range(0, len(numbers), chunk_size)]
    lost_chunks = yield from _run_chunks(payload, chunks, executor)
    yield from _recover_chunks(payload, list(lost_chunks))


def _run_chunks(
    payload: bytes, chunks: Sequence[_Chunk], executor: Executor
) -> Generator[_Outcomes, None, dict[tuple[int, ...], BrokenProcessPool]]:
    """Yield the outcomes of each chunk. Return the chunks that a broken pool lost, in order, with its error."""
    pool_errors: dict[Future[Any], BrokenProcessPool] = {}
    retried_chunks: list[_Chunk] = []
    with parallel.submit_tasks(executor, payload, chunks) as futures:
        chunks_by_future = dict(zip(futures, chunks, strict=True))
        for future in as_completed(futures):
            chunk = chunks_by_future[future]
            try:
                outcomes = future.result()
            except BrokenProcessPool as error:
                parallel.discard_executor(executor)
                pool_errors[future] = error
            except Exception as error:  # Dask abandoned the task, or a worker could not load the job
                if len(chunk) > 1:
                    retried_chunks += [[number] for number in chunk]
                else:
                    yield {chunk[0]: _create_failure(chunk[0], error)}
            else:
                yield outcomes
    lost_chunks = {
        tuple(chunk): pool_errors[future]
        for future, chunk in chunks_by_future.items()
        if future in pool_errors
    }
    if retried_chunks:
        lost_chunks |= yield from _run_chunks(payload, retried_chunks, executor)
    return lost_chunks


def _recover_chunks(payload: bytes, chunks: Sequence[_Chunk]) -> Iterator[_Outcomes]:
    """Repeat lost chunks in new local workers. Only a run that crashes a worker while it runs alone fails.

    A pool that loses one worker fails every task. Tasks start in order, so the first chunks were the running ones.
    """
    crash_count = 0
    while chunks:
        running_count = parallel.count_cores()
        suspects = [*chunk for chunk in chunks[:running_count]]
        chunks = chunks[running_count:]
        for index, number in enumerate(suspects):
            lost_chunks = yield from _run_chunks(payload, [[number]], parallel.get_local_executor())
            crash_count = crash_count + 1 if lost_chunks else 0
            for error in lost_chunks.values():
                yield {number: _create_failure(number, error)}
            if crash_count == _MAX_CONSECUTIVE_CRASHES:
                remaining = suspects[index + 1 :] + [*chunk for chunk in chunks]
                reason = f"It was not run, since {crash_count} consecutive runs crashed their worker process."
                yield {other: Failure(other, reason) for other in remaining}
                return
        lost_chunks = yield from _run_chunks(payload, chunks, parallel.get_local_executor())
        chunks = list(lost_chunks)
