"""Nodes that are declared by the levels of columns are aligned by label."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppc_widgets as ppc

RNG = np.random.default_rng(0)
NESTED_SOURCE = """
    r[region] ~ Normal(0, 1)
    s[state] ~ Normal(r[region] + 2*income, 0.5)
    c[state, age] ~ Normal(s[state], 2)
    y ~ Normal(c[state, age] + 0.3*lag(y, by=state, order=t, start=0), 1)
    observe y
"""
TABLE = pd.DataFrame(
    {"state": list("aabbccdd"), "region": list("nnnnssss"), "age": [1, 2, 1, 1, 2, 3, 1, 3], "t": [0, 1] * 4}
)
TABLE = TABLE.assign(income=np.repeat([0.1, 0.2, 0.3, 0.4], 2), y=RNG.normal(size=8))
EFFECTS = {"r": {"n": 0.3, "s": -0.2}, "s": dict(zip("abcd", RNG.normal(size=4), strict=True))}
EFFECTS["c"] = {cell: RNG.normal() for cell in zip(TABLE.state, TABLE.age, strict=True)}


def compute_expected_log_density():
    r, s, c = EFFECTS.values()
    states = TABLE.drop_duplicates("state")
    lagged = TABLE.groupby("state").y.shift().fillna(0)
    return (
        stats.norm.logpdf(list(r.values())).sum()
        + stats.norm.logpdf(states.state.map(s), states.region.map(r) + 2 * states.income, 0.5).sum()
        + sum(stats.norm.logpdf(value, s[state], 2) for (state, _), value in c.items())
        + stats.norm.logpdf(
            TABLE.y, [c[cell] for cell in zip(TABLE.state, TABLE.age, strict=True)] + 0.3 * lagged
        ).sum()
    )


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.permutations(range(8)), st.permutations([5, -3, 40, 7]) | st.permutations(["x", "É", "a b", "<q>"]))
def test_log_density_is_invariant_to_labels_and_row_order(rows, labels):
    renamed = dict(zip("abcd", labels, strict=True))
    original = dict(zip(labels, "abcd", strict=True))
    model = ppc.Model(NESTED_SOURCE, TABLE.assign(state=TABLE.state.map(renamed)).iloc[list(rows)])
    values = {
        "r": [EFFECTS["r"][label] for label in model.levels["region"]],
        "s": [EFFECTS["s"][original[label]] for label in model.levels["state"]],
        "c": [EFFECTS["c"][original[state], age] for state, age in model.levels["state", "age"]],
    }
    assert model.log_density(values) == pytest.approx(compute_expected_log_density())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("y ~ Normal(s, 1)", r"levels are not rows(.|\n)*s\[state\]"),
        ("z = s + income", "levels are not rows"),
        ("z = s[0]", "no level 0"),
        ("z = s[1:]", "by label"),
        ("z = s[region]", "no level 'n'"),
        ("s[state] ~ Normal(age, 1)", "age varies within state a"),
        ("s[state] ~ Normal(r, 1)", "levels are not rows"),
        ("s[state] ~ Normal([1, 2, 3, 4], 1)", "levels are not rows"),
    ],
)
def test_misaligned_coordinates_raise_model_error(change, message):
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Model(NESTED_SOURCE, TABLE).extend(change)


def test_vector_by_level_is_rejected_as_rows_even_with_one_row_per_level():
    with pytest.raises(ppc.ModelError, match="levels are not rows"):
        ppc.Model("a[g] ~ Normal(0, 1)\ny ~ Normal(a, 1)\nobserve y", {"g": ["b", "a"], "y": [1, 2]})


def test_derived_nodes_and_group_means_are_reduced_to_group_predictors():
    model = ppc.Model(
        "k ~ Normal(0, 1)\nu = k*income\ns[state] ~ Normal(u + mean(y, by=state), 1)\nb[state, 2] ~ Normal(0,"
        " 1)\nz = b[state, 1]",
        TABLE,
    )
    means = TABLE.groupby("state")[["income", "y"]].mean()
    expected = stats.norm.logpdf([2, *(2 * means.income + means.y), *[0] * 8]).sum()
    assert model.log_density({"k": 2, "s": 0, "b": 0}) == pytest.approx(expected)
    draws = model.fit(seed=1).draws
    assert np.array_equal(draws["z"], draws["b"][:, [0, 0, 1, 1, 2, 2, 3, 3], 1])
