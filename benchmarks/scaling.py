"""Time and memory as the rows grow."""

import resource
import sys
import time

import numpy as np
from problems import PROBLEMS, simulate_logistic
from processes import run_in_fresh_process

import ppc_widgets as ppc


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def time_fit(rows):
    source = f"{PROBLEMS['logistic'].source}\ne = 1\nobserve y"
    ppc.Model(source, simulate_logistic(30_000)).fit(seed=0)  # imports JAX
    data = simulate_logistic(rows)
    start_time = time.perf_counter()
    fit = ppc.Model(source, data).fit(seed=1)
    assert fit.diagnostics.ok
    return time.perf_counter() - start_time, get_peak_megabytes()


def time_large_test(rows=50_000, n=4000):
    rng = np.random.default_rng(0)
    fit = ppc.Model(
        "mu ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(mu, sigma)\nobserve y", {"y": rng.normal(size=rows)}
    ).fit()
    start_time = time.perf_counter()
    fit.test("min(y)", n=n)
    test_end_time = time.perf_counter()
    for _ in range(n):
        rng.standard_normal(rows)
    return test_end_time - start_time, time.perf_counter() - test_end_time, get_peak_megabytes()


def print_report():
    print("| rows | fit | peak memory |\n| --- | --- | --- |")
    for rows in (10_000, 100_000, 300_000, 1_000_000):
        seconds, megabytes = run_in_fresh_process(time_fit, rows)
        print(f"| {rows:,} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)
    test_seconds, numpy_seconds, megabytes = run_in_fresh_process(time_large_test)
    print(
        f"A test on 4,000 replications of 50,000 rows: {test_seconds:.2f} s and {megabytes:.0f} MB;"
        f" the bare draws {numpy_seconds:.2f} s"
    )
