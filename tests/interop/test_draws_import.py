"""`Model.with_draws` matches existing draws to a model."""

import numpy as np
import pandas as pd
import pytest
from examples import MEAN, Y
from interop_examples import MU, REPLICATED

import ppc_widgets as ppc


def test_table_of_draws_is_matched_by_label():
    data = {"g": list("cab"), "y": [5, 0, -5]}
    model = ppc.Model("a[g] ~ Normal(0, 1)\ny ~ Normal(a[g], 1)\nobserve y", data)
    draws = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=list("cab"))
    assert np.array_equal(model.with_draws({"a": draws}).draws["a"], draws[list("abc")])
    named = draws.rename(columns="a[{}]".format)
    assert np.array_equal(model.with_draws({"a": named}).draws["a"], draws[list("abc")])
    with pytest.raises(ppc.ModelError, match="are labelled"):
        model.with_draws({"a": draws.rename(columns={"c": "d"})})


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (MU, "not as a ndarray"),
        ({"m": MU}, "no draws of mu"),
        ({"mu": REPLICATED}, "draws of mu have shape"),
        ({"mu": np.full(100, np.inf)}, "Some draws of mu are not"),
    ],
)
def test_with_draws_rejects_invalid_draws(draws, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(MEAN, {"y": Y}).with_draws(draws)
