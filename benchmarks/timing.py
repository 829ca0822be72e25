"""Timing loops that both environments share. This module imports neither ppc_widgets nor a rival."""

import logging
import time
import warnings

import numpy as np

REPLICATION_COUNT = 1000
_TIME_BUDGET_SECONDS = 15  # a contender that takes longer is timed once


def silence_libraries():
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)


def time_call(function, *args):
    """Return the seconds that `function(*args)` takes, and its result."""
    start_time = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start_time, result


def measure_median_seconds(function, repeat_count):
    """Return the median time of `repeat_count` calls of `function`, after one untimed call."""
    function()
    return float(np.median([time_call(function)[0] for _ in range(repeat_count)]))


def time_refits(fit_problem, name, data, repeat_count):
    """Return the seconds and the chains of up to `repeat_count` calls of `fit_problem(name, data, edit, seed)`.

    An untimed fit comes first, on enough rows to import every library that the timed fits need.
    """
    silence_libraries()
    row_step = 4 if len(data) > 3500 else 1
    fit_problem(name, data[::row_step], 1.0, 0)
    runs = []
    while len(runs) < repeat_count and sum(seconds for seconds, _ in runs) < _TIME_BUDGET_SECONDS:
        edit = 1 - 1e-6 * np.random.default_rng().uniform(1, 2)  # a new value, so that no disk cache has it
        runs.append(time_call(fit_problem, name, data, edit, len(runs) + 1))
    return runs


def time_ranking(rank_models, data, formulas):
    """Return the seconds and the result of `rank_models(data, formulas)`, after an untimed, smaller call."""
    silence_libraries()
    rank_models(data[::5], ["assoc", "educ"])
    return time_call(rank_models, data, formulas)
