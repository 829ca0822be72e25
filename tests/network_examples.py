"""Data and models that the tests of networks share."""

import numpy as np
import pandas as pd
from examples import NEWCOMB

import ppc_widgets as ppc


def _simulate_data():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {"x": rng.normal(5, 1, 60), "z": rng.normal(size=60), "g": np.tile(list("abcdef"), 10)}
    )
    data["y"] = 8 + data.x + rng.normal(size=60)
    data["k"] = rng.poisson(2, 60)
    data["t"] = rng.uniform(1, 2, 60)
    data["s"] = rng.integers(2, size=60)
    return data


DATA = _simulate_data()
LINEAR_PRIORS = "a ~ Normal(0, 20)\nb ~ Normal(0, 3)\nsigma ~ HalfNormal(2)\nobserve y\n"
LINEAR = LINEAR_PRIORS + "y ~ Normal(a + b*x, sigma)\n"
COUNT_PRIORS = "a ~ Normal(0, 2)\nb ~ Normal(0, 1)\nobserve k\n"
NEWCOMB_MODEL = ppc.Model(NEWCOMB + "\ntest smallest = min(y)", ppc.datasets.load("newcomb"))
