"""Boolean expressions select rows, and numeric zeros and ones are not mistaken for indices."""

import numpy as np
import pytest
from examples import MEAN

import ppc_widgets as ppc


@pytest.mark.parametrize("mask", ["inner(y)", "np.logical_and(y > -3, y < 3)", "(y > -3)*(y < 3)"])
def test_any_boolean_expression_selects_rows(mask):
    data = {"y": [9.0, -7, 1, 2, 0.5], "inner": lambda y: abs(y) < 3}
    assert ppc.Model(MEAN, data).fit(seed=1).test(f"sum(y[{mask}])", 10).observed == pytest.approx(3.5)


@pytest.mark.parametrize("flags", ["y", "treated", "1 - (x > 2)"])
def test_indicator_column_is_rejected_as_index(flags):
    data = {"x": np.arange(6.0), "y": np.arange(6) > 3, "treated": [0, 1] * 3}
    fit = ppc.Model("p ~ Beta(1, 1)\ny ~ Bernoulli(p)\nobserve y", data).fit(seed=1)
    with pytest.raises(ppc.ModelError, match="would be the positions 0 and 1"):
        fit.test(f"mean(x[{flags}]) + p")
