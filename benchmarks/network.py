"""Eight models of the wells, from their formulas to a ranking, beside Bambi and ArviZ. Each side has a warm process."""

import numpy as np
import pandas as pd
from problems import DATA_DIRECTORY
from processes import run_in_fresh_process, run_in_rival_process
from rivals import rank_with_bambi
from timing import time_ranking

import ppc_widgets as ppc

FORMULAS = [
    "dist",
    "dist + arsenic",
    "dist + log_arsenic",
    "dist + arsenic + educ",
    "dist + log_arsenic + educ",
    "dist + log_arsenic + educ + assoc",
    "dist*log_arsenic + educ",
    "dist*educ + log_arsenic",
]


def rank_models(wells, formulas):
    """Return the elpd of each right-hand side in `formulas`."""
    models = {
        formula: ppc.Model(f"formula switch ~ {formula}, family=Bernoulli", wells) for formula in formulas
    }
    return {name: row.elpd for name, row in ppc.Network(models, seed=1).compare().items()}


def load_wells():
    """Return the wells data with standardized predictors, which suit NUTS."""
    wells = pd.read_csv(DATA_DIRECTORY / "wells.csv")
    wells["log_arsenic"] = np.log(wells["arsenic"])
    predictors = wells.columns.drop("switch")
    wells[predictors] = (wells[predictors] - wells[predictors].mean()) / wells[predictors].std()
    return wells


def print_report():
    if not DATA_DIRECTORY.exists():
        print("network: skipped, as its data are not beside the checkout")
        return
    wells = load_wells()
    rival_seconds, rival_elpds = run_in_rival_process(time_ranking, rank_with_bambi, wells, FORMULAS)
    seconds, elpds = run_in_fresh_process(time_ranking, rank_models, wells, FORMULAS)
    largest_difference = max(abs(elpds[name] - rival_elpds[name]) for name in FORMULAS)
    print(
        f"8 wells models: Bambi and ArviZ {rival_seconds:.1f} s, ppc_widgets {seconds:.2f} s:"
        f" {rival_seconds / seconds:.0f}× (goal 10×)."
    )
    print(f"The elpds differ by at most {largest_difference:.2f}.")
