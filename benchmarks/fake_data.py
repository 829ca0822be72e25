"""A calibration study of 200 runs beside simuk's, each from a fresh process and with both cores at its disposal."""

import numpy as np
from processes import run_in_fresh_process, run_in_rival_process
from rivals import time_simuk_study
from timing import time_call

import ppc_widgets as ppc

RUN_COUNT = 200
DATA = {"x": np.linspace(-1, 1, 30), "sigma": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}
SOURCES = {
    "regression": "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\ns ~ HalfNormal(1)\ny ~ Normal(a + b*x, s)",
    "schools": "mu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)\ntheta[8] ~ Normal(mu, tau)\ny ~ Normal(theta, sigma)",
}
GOALS = {"regression": 20, "schools": 5}


def time_study(name):
    """Return the seconds of our study, and its number of failed runs."""
    seconds, study = time_call(lambda: ppc.Model(SOURCES[name], DATA).fake_data(RUN_COUNT, seed=2))
    assert study.ok, repr(study)
    return seconds, len(study.failures)


def print_report():
    print(f"| {RUN_COUNT} runs | simuk | ppc_widgets | ratio | goal | failed runs |\n|" + " --- |" * 6)
    for name, goal in GOALS.items():
        rival_seconds = run_in_rival_process(time_simuk_study, name, DATA, RUN_COUNT)
        seconds, failure_count = run_in_fresh_process(time_study, name)
        ratio = rival_seconds / seconds
        print(
            f"| {name} | {rival_seconds:.0f} s | {seconds:.1f} s | {ratio:.0f}× | {goal}× | {failure_count} |",
            flush=True,
        )
