"""The local thread pool and process pool. Workers are new processes, never forks of one that has loaded JAX."""

import functools
import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import threadpoolctl
lazy import loky

from ppc_widgets.runtime.serialization import serialize_job

_THREAD_COUNT = min(4, os.cpu_count() or 1)
_IDLE_TIMEOUT_SECONDS = 120
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # By default loky restarts a worker that has grown by 300 MB, which importing JAX does.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",
}

_is_in_task: ContextVar[bool] = ContextVar("is_in_task", default=False)


class _ProcessState:
    """The state that the threads of one process share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.thread_pool = ThreadPoolExecutor(_THREAD_COUNT, thread_name_prefix="ppc_widgets")
        self.process_pool: loky.ProcessPoolExecutor | None = None
        self.blas_limit = ExitStack()
        self.blas_limit_count = 0


_states_by_process_id: dict[int, _ProcessState] = {}


def _get_state() -> _ProcessState:
    """Return the current process's state. A forked child cannot use its parent's threads, workers or locks."""
    process_id = os.getpid()
    if process_id not in _states_by_process_id:
        _states_by_process_id.setdefault(process_id, _ProcessState())  # another thread may have been first
    return _states_by_process_id[process_id]


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in a thread pool, for a `function` that releases the GIL. Only a few items are computed ahead."""
    yield from _get_state().thread_pool.map(function, items, buffersize=_THREAD_COUNT)


def count_cores() -> int:
    """Return how many processes may share a job: 1 in a daemonic process or in an executor's task."""
    if multiprocessing.current_process().daemon or _is_in_task.get():
        return 1
    return int(loky.cpu_count())


def has_workers() -> bool:
    """Return whether the local process pool has running workers, so that a job need not start them."""
    process_pool = _get_state().process_pool
    return process_pool is not None and bool(process_pool._processes)


def get_local_executor() -> Executor:
    """Return this package's process pool. loky's reusable executor is a singleton that belongs to the user."""
    state = _get_state()
    with state.lock:
        if state.process_pool is None:
            state.process_pool = loky.ProcessPoolExecutor(
                count_cores(), timeout=_IDLE_TIMEOUT_SECONDS, env=_WORKER_ENVIRONMENT
            )
        return state.process_pool


def discard_executor(executor: Executor) -> None:
    """Make `get_local_executor` start a new pool if `executor`, which is broken, is the current one."""
    state = _get_state()
    with state.lock:
        if state.process_pool is executor:
            state.process_pool = None


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. Its rounding depends on the thread count, and HMC trajectories amplify rounding.

    The limit applies to the whole process, so the first thread to enter sets it and the last to exit restores it.
    """
    state = _get_state()
    with state.lock:
        if not state.blas_limit_count:
            state.blas_limit.enter_context(threadpoolctl.threadpool_limits(1, "blas"))
        state.blas_limit_count += 1
    try:
        yield
    finally:
        with state.lock:
            state.blas_limit_count -= 1
            if not state.blas_limit_count:
                state.blas_limit.close()


@contextmanager
def submit_tasks(executor: Executor, payload: bytes, items: Sequence[object]) -> Iterator[list[Future[Any]]]:
    """Yield a future of `job(item)` for each of `items`, and cancel the pending ones on exit.

    `payload` is `serialize_job(job)`. Each worker deserializes it once.
    """
    futures: list[Future[Any]] = []
    try:
        for item in items:
            futures.append(_submit_task(executor, payload, item))
        yield futures
    finally:
        for future in futures:
            future.cancel()


def _submit_task(executor: Executor, payload: bytes, item: object) -> Future[Any]:
    """Submit a task. A pool that is already broken reports that through the future, like one that breaks later."""
    try:
        return executor.submit(_run_task, payload, item)
    except BrokenProcessPool as error:
        future: Future[Any] = Future()
        future.set_exception(error)
        return future


def _run_task(payload: bytes, item: object) -> object:
    with _is_in_task.set(True):
        return _deserialize_job(payload)(item)


@functools.lru_cache(maxsize=2)
def _deserialize_job(payload: bytes) -> Callable[[object], object]:
    return pickle.loads(payload)


class BatchWorkerPool:
    """Splits the rows of a batch among the workers of the local process pool."""

    def __init__(self) -> None:
        self._worker_count = count_cores()
        self._owner: object = None
        self._payload: bytes | None = None

    def map_rows(self, owner: object, method_name: str, rows: np.ndarray) -> np.ndarray | None:
        """Return `getattr(owner, method_name)(rows)`, or None if the caller must evaluate it in this process.

        The method is serialized again only when `owner` is another object than in the previous call.
        """
        if owner is not self._owner:
            self._owner = owner
            self._payload = serialize_job(getattr(owner, method_name)) if self._worker_count > 1 else None
        if self._payload is None:
            return None
        chunks = np.array_split(rows, min(self._worker_count, len(rows)))
        executor = get_local_executor()
        try:
            with submit_tasks(executor, self._payload, chunks) as futures:
                return np.concatenate([future.result() for future in futures])
        except BrokenProcessPool:  # a worker died, so the caller evaluates this batch and the later ones
            discard_executor(executor)
            self._payload = None
            return None
