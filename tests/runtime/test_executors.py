"""A seed gives the same study wherever it runs."""

import importlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest
from distributed import Client, LocalCluster

import ppc_widgets as ppc
from ppc_widgets.runtime import jobs, parallel
from ppc_widgets.runtime.rng import derive_seed

pytestmark = pytest.mark.slow


def create_model():
    def compute_cubic(x):  # local, like a function in a notebook
        return x + x**3 / 10

    return ppc.Model("mu ~ Normal(0, 1)\ny[4] ~ Normal(bend(mu), 1)", {"bend": compute_cubic})


@pytest.fixture(scope="module")
def local_study():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "count_cores", lambda: 1)
        return create_model().fake_data(40, seed=1)


def assert_same_study(study, expected):
    assert (study.seeds, study.failures) == (expected.seeds, ())
    assert np.array_equal(study.ranks["mu"], expected.ranks["mu"])
    assert np.array_equal(study.estimates["mu"], expected.estimates["mu"])


def test_thread_executor_gives_same_study(local_study):
    with ThreadPoolExecutor(2) as executor:
        assert_same_study(create_model().fake_data(40, executor, seed=1), local_study)


def test_local_process_pool_gives_same_study(local_study, monkeypatch):
    monkeypatch.setattr(parallel, "count_cores", lambda: 2)
    with jobs.offload_thresholds.set(jobs.OffloadThresholds(0, 0)):
        assert_same_study(create_model().fake_data(40, seed=1), local_study)
    assert parallel.has_workers()


def test_dask_cluster_gives_same_study_after_losing_worker(local_study):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        LocalCluster(2, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as background,
    ):
        process_ids = client.run(os.getpid)
        study = background.submit(create_model().fake_data, 40, client, seed=1)
        killed_address = min(process_ids)
        deadline = time.monotonic() + 90
        while client.run(lambda dask_worker: dask_worker.state.executed_count)[killed_address] < 3:
            assert time.monotonic() < deadline
        assert not study.done()
        os.kill(process_ids[killed_address], 9)
        assert_same_study(study.result(180), local_study)
        assert process_ids[killed_address] not in client.run(os.getpid).values()


def test_crashed_worker_of_user_executor_costs_only_its_own_run():
    crashing_seed = jobs.generate_run_seeds(derive_seed(1, "study"), 20)[12]

    def sample_posterior(data, seed):
        if seed == crashing_seed:
            os._exit(1)
        return {"mu": np.random.default_rng(seed).normal(size=99)}

    with loky.ProcessPoolExecutor(1) as executor:
        study = create_model().fake_data(20, executor, fit=sample_posterior, seed=1)
    assert (study.runs, len(study.failures), study.failures[0].seed) == (19, 1, crashing_seed)


def test_compiled_gradient_gives_same_draws_in_worker(monkeypatch):
    model = ppc.Model("t ~ Gamma(8, 8)\na[130] ~ Normal(0, t)\ny ~ Poisson(log=a)")
    worker_study = model.fake_data(2, parallel.get_local_executor(), seed=1)
    monkeypatch.setattr(parallel, "count_cores", lambda: 1)
    assert np.array_equal(model.fake_data(2, seed=1).estimates["a"], worker_study.estimates["a"])


def test_workers_run_current_code_of_reloaded_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for expected in (1, 2):
        (tmp_path / "edited_job.py").write_text(f"def job(number):\n    return {expected}\n")
        job = importlib.reload(importlib.import_module("edited_job")).job
        assert set(jobs.run_jobs(job, range(6), parallel.get_local_executor(), "").values()) == {expected}
