"""Fits share a process with the user's executors, threads and warning filters, and survive lost workers."""

import multiprocessing
import os
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import distributed
import loky
import numpy as np
import pytest
import threadpoolctl

import ppc_widgets as ppc
from ppc_widgets.inference import log_density
from ppc_widgets.runtime import jobs, parallel

# Runs in another process. The thresholds make every batch worth sharing among workers.
SHARED_FIT_SCRIPT = """
import ppc_widgets as ppc
from ppc_widgets.inference import log_density
log_density._WORKER_START_SECONDS = log_density._MIN_PARALLEL_BATCH_SECONDS = -1
ppc.Model("mu ~ Normal(0, 1)\\ny ~ Normal(f(mu), 1)\\nobserve y", {"y": [1.0], "f": lambda x: x}).fit(seed=1, steps=8)
"""


@pytest.fixture
def offload_all_work(monkeypatch):
    monkeypatch.setattr(parallel, "count_cores", lambda: 2)
    monkeypatch.setattr(log_density, "_WORKER_START_SECONDS", -1)
    monkeypatch.setattr(log_density, "_MIN_PARALLEL_BATCH_SECONDS", -1)
    with jobs.offload_thresholds.set(jobs.OffloadThresholds(-1, -1)):
        yield


def sample_mean(function):
    model = ppc.Model("mu ~ Normal(0, 1)\ny ~ Normal(f(mu), 1)\nobserve y", {"y": [1.0, 2.0], "f": function})
    return model.fit(seed=1, steps=8).draws["mu"]


@pytest.mark.slow
def test_slow_function_is_fitted_on_dask_workers():
    def lower_thresholds():
        from ppc_widgets.inference import log_density

        log_density._WORKER_START_SECONDS = log_density._MIN_PARALLEL_BATCH_SECONDS = -1

    model = ppc.Model("mu ~ Normal(0, 1)\ny[3] ~ Normal(f(mu), 1)", {"f": lambda value: value})
    with distributed.Client(
        n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        client.run(lower_thresholds)
        assert model.fake_data(runs=1, executor=client, seed=1).runs == 1


def test_slow_function_is_fitted_in_daemonic_process(monkeypatch):
    # Spawning reads this attribute, which the main module of an earlier test's IPython shell lacks.
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None, raising=False)
    process = multiprocessing.get_context("spawn").Process(
        target=exec, args=(SHARED_FIT_SCRIPT, {}), daemon=True
    )
    process.start()
    process.join(timeout=300)
    assert process.exitcode == 0


def test_task_of_executor_starts_no_workers():
    with ThreadPoolExecutor(1) as executor:
        assert jobs.run_jobs(lambda number: parallel.count_cores(), [0], executor, "") == {0: 1}


@pytest.mark.usefixtures("offload_all_work")
def test_fit_leaves_loky_executor_of_user_running():
    # By default loky replaces a worker that is idle for 10 seconds, which the fit may take on a busy machine.
    with loky.get_reusable_executor(max_workers=1, timeout=600) as executor:
        process_id = executor.submit(os.getpid).result()
        sample_mean(lambda value: value)
        assert parallel.has_workers()
        assert executor.submit(os.getpid).result() == process_id


@pytest.mark.usefixtures("offload_all_work")
def test_fit_gives_same_draws_after_worker_dies():
    parent_id = os.getpid()

    def exit_in_worker(value):
        if os.getpid() != parent_id:
            os._exit(1)
        return value

    np.testing.assert_array_equal(sample_mean(exit_in_worker), sample_mean(lambda value: value))


@pytest.mark.usefixtures("offload_all_work")
def test_killed_worker_loses_no_runs(tmp_path):
    parent_id = os.getpid()
    marker_path = tmp_path / "killed"

    def sample_posterior(data, seed):
        if os.getpid() != parent_id and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"mu": np.random.default_rng(seed).normal(data["y"].sum() / 6, 6**-0.5, 99)}

    model = ppc.Model("mu ~ Normal(0, 1)\ny[5] ~ Normal(mu, 1)")
    study = model.fake_data(runs=110, fit=sample_posterior, seed=1)
    assert marker_path.exists()
    assert (study.runs, study.failures) == (110, ())


@pytest.mark.slow
def test_job_that_crashes_every_worker_is_abandoned(monkeypatch):
    monkeypatch.setattr(jobs, "_MAX_CONSECUTIVE_CRASHES", 2)
    outcomes = jobs.run_jobs(os._exit, range(1, 9), parallel.get_local_executor(), "")
    assert ["not run" in outcomes[number].reason for number in range(1, 9)] == [False] * 2 + [True] * 6


def test_failed_task_costs_only_run_that_caused_it():
    class RejectingExecutor(ThreadPoolExecutor):
        """Fails each task that has run 7, as Dask does with a task that keeps killing its workers."""

        def submit(self, function, payload, numbers):
            return super().submit(function, b"" if 7 in numbers else payload, numbers)

    with RejectingExecutor(1) as executor:
        outcomes = jobs.run_jobs(abs, range(200), executor, "")
    assert [number for number in range(200) if outcomes[number] != number] == [7]


def test_thread_executor_leaves_warning_filters_unchanged():
    def compute_identity(value):
        time.sleep(1e-5)  # releases the GIL, so that the two threads overlap
        return value

    model = ppc.Model("mu ~ Normal(0, 1)\ny[3] ~ Normal(f(mu), 1)", {"f": compute_identity})
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as executor:
        warnings.resetwarnings()
        model.fake_data(runs=2, executor=executor, seed=1)
        # Libraries add filters for their own messages on import. A leaked filter has no message.
        patterns = {
            getattr(message, "pattern", None)
            for _, message, category, *_ in warnings.filters
            if category is Warning
        }
        assert patterns.isdisjoint({None, "(?!)"})


def test_overlapping_blas_limits_restore_thread_count():
    with threadpoolctl.threadpool_limits(2, "blas"):
        expected = threadpoolctl.threadpool_info()
        first, second = parallel.limit_blas_threads(), parallel.limit_blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert all(
            pool["num_threads"] == 1 for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"
        )
        second.__exit__(None, None, None)
        assert threadpoolctl.threadpool_info() == expected
