"""Time from an edited model to a posterior and replications, beside the rivals. Each runs in its own process."""

from functools import partial
from typing import NamedTuple

import numpy as np
from problems import DATA_DIRECTORY, PROBLEMS
from processes import run_in_fresh_process, run_in_rival_process
from rivals import fit_with_numpyro, fit_with_nutpie
from timing import REPLICATION_COUNT, time_refits

import ppc_widgets as ppc
from ppc_widgets.runtime import jit
from ppc_widgets.stats.convergence import compute_ess_and_rhat

SELF_CONTAINED_PROBLEMS = ("newcomb", "schools", "logistic")


class PosteriorSummary(NamedTuple):
    """One value for each scalar parameter, in the order of the node names."""

    mean: np.ndarray
    sd: np.ndarray
    ess: np.ndarray


class Measurement(NamedTuple):
    """The median time and minimum bulk ESS of several runs, and the posterior of the last run."""

    seconds: float
    min_ess: float
    posterior: PosteriorSummary


def fit_with_ppc_widgets(name, data, edit, seed, ess=400):
    jit._executables.clear()  # as if the edit had changed the structure
    fit = ppc.Model(f"{PROBLEMS[name].source}\ne = {edit}\nobserve y", data).fit(ess=ess, seed=seed)
    assert fit.replicate(REPLICATION_COUNT, seed=seed)["y"].shape == (REPLICATION_COUNT, len(data))
    assert fit.diagnostics.ok, fit.diagnostics
    return dict(fit.predictive_source.draws.chains)


def summarize_chains(chains):
    columns = np.concatenate(
        [np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0) for _, values in sorted(chains.items())]
    )
    return PosteriorSummary(
        columns.mean(axis=(1, 2)), columns.std(axis=(1, 2)), compute_ess_and_rhat(columns, 2).bulk_ess
    )


def summarize_runs(runs):
    posteriors = [summarize_chains(chains) for _, chains in runs]
    median_seconds = np.median([seconds for seconds, _ in runs])
    median_ess = np.median([posterior.ess.min() for posterior in posteriors])
    return Measurement(float(median_seconds), float(median_ess), posteriors[-1])


def compute_largest_z(first, second):
    """Return the largest difference between two posteriors' means, in combined Monte Carlo errors."""
    standard_error = np.sqrt(first.sd**2 / first.ess + second.sd**2 / second.ess)
    return float((np.abs(first.mean - second.mean) / standard_error).max())


def print_report(names):
    print("| model | nutpie | NumPyro | ppc_widgets | ratio | goal | largest gap |\n|" + " --- |" * 7)
    for name in names:
        if not DATA_DIRECTORY.exists() and name not in SELF_CONTAINED_PROBLEMS:
            print(f"| {name} | skipped: its data are not beside the checkout |")
            continue
        data = PROBLEMS[name].load()
        rivals = [
            summarize_runs(run_in_rival_process(time_refits, fit_problem, name, data, 3))
            for fit_problem in (fit_with_nutpie, fit_with_numpyro)
        ]
        fastest = min(rivals, key=lambda measurement: measurement.seconds)
        fit_problem = partial(fit_with_ppc_widgets, ess=fastest.min_ess)
        ours = summarize_runs(run_in_fresh_process(time_refits, fit_problem, name, data, 5))
        largest_z = compute_largest_z(ours.posterior, fastest.posterior)
        cells = [
            f"{measurement.seconds:.3g} s ({measurement.min_ess:,.0f})" for measurement in (*rivals, ours)
        ]
        cells += [f"{fastest.seconds / ours.seconds:.1f}×", f"{PROBLEMS[name].goal}×"]
        cells.append(f"{largest_z:.1f}" if largest_z < 5 else f"{largest_z:.1f} WRONG")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
