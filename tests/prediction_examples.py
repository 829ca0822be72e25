"""The data and helpers that the tests of predictions and effects share."""

import numpy as np
import pandas as pd
from montecarlo import assert_sample_mean

import ppc_widgets as ppc

_RNG = np.random.default_rng(1)
DATA = pd.DataFrame(
    {"x": _RNG.normal(size=50), "g": np.tile(list("abcde"), 10), "sex": np.repeat(["f", "m"], 25)}
)
DATA["z"] = DATA.x + _RNG.normal(size=50)
DATA["y"] = DATA.x + _RNG.normal(size=50)
DATA["u"] = DATA.g.map(dict(zip("abcde", range(5), strict=True)))
DATA["s"] = DATA.y > 0
FIXED_INTERCEPT = "c ~ Normal(0, 1e-9)\n"  # with no uncertainty, answers are exact
DAYS = pd.date_range("2020-01-01", periods=9)


def assert_normal_draws(values, mean, variance):
    assert_sample_mean(values, mean)
    assert_sample_mean((values - mean) ** 2, variance)


def fit_source(source, data=DATA, ess=400):
    return ppc.Model(source, data).fit(ess=ess, seed=1)
