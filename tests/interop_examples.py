"""Exact posterior draws and replications of the MEAN model, as another library would supply them."""

import numpy as np
from montecarlo import assert_p_value

_RNG = np.random.default_rng(1)
MU = _RNG.normal(2.25, 0.5, (4, 2000))
REPLICATED = _RNG.normal(MU[..., None], 1, (4, 2000, 3))


def assert_exact_p_values(fit):
    assert_p_value(fit.test("mean(y)", seed=1), 0.163055)
    assert_p_value(
        fit.test("sum((y - mu)**2)", seed=1), 0.001396
    )  # needs each draw beside its own replication
