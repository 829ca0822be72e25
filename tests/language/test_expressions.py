"""Expressions and built-in functions agree with NumPy, SciPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ppc_widgets as ppc

RNG = np.random.default_rng(0)
G = np.array(["b", "a", "c", "b", "b", "a", "b", "b", "c"])
DATA = {"x": RNG.normal(size=9), "g": G, "X": RNG.normal(size=(9, 3)), "t": RNG.permutation(9)}
PRIORS = "v[9] ~ Normal(0, 1)\nb[3] ~ Normal(0, 1)\nM[3, 3] ~ Normal(0, 1)\ns ~ HalfNormal(1)\n"
X = DATA["X"]
COLUMN = DATA["x"]
TIME = DATA["t"]


def apply_by_group(function, v):
    return [function(v[label == G]) for label in "abc"]


def group_in_time_order(v):
    return pd.Series(v).iloc[np.argsort(TIME)].groupby(G[np.argsort(TIME)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("X @ b + s*x", lambda v, b, M, s: X @ b + s * COLUMN),
        ("X @ M @ b", lambda v, b, M, s: X @ M @ b),
        ("b @ M.T", lambda v, b, M, s: b @ M.T),
        ("v @ X", lambda v, b, M, s: v @ X),
        ("v[:, None] - b", lambda v, b, M, s: v[:, None] - b),
        ("[v[-1], M[1, 2], s]", lambda v, b, M, s: [v[-1], M[1, 2], s]),
        ("M[:, [2, 0]][::-1]", lambda v, b, M, s: M[:, [2, 0]][::-1]),
        ("M[(v > 0)*1, 2]", lambda v, b, M, s: M[(v > 0) * 1, 2]),
        ("b[(v > 0) + 1]", lambda v, b, M, s: b[(v > 0) + 1]),
        (
            "[sd(v), var(v), np.std(v), np.var(v, ddof=1)]",
            lambda v, *_: [v.std(ddof=1), v.var(ddof=1), v.std(), v.var(ddof=1)],
        ),
        (
            "[skew(v), kurtosis(v), median(v), corr(v, x)]",
            lambda v, *_: [stats.skew(v), stats.kurtosis(v), np.median(v), np.corrcoef(v, COLUMN)[0, 1]],
        ),
        ("quantile(v, [0.1, 0.75])", lambda v, *_: np.quantile(v, [0.1, 0.75])),
        ("autocorr(v, 2)", lambda v, *_: (v - v.mean())[2:] @ (v - v.mean())[:-2] / (9 * v.var())),
        ("median(v, by=g)", lambda v, *_: apply_by_group(np.median, v)),
        ("sd(v, by=g) + len(v, by=g)", lambda v, *_: apply_by_group(lambda u: u.std(ddof=1) + len(u), v)),
        ("v - max(v, by=g)[g]", lambda v, *_: v - pd.Series(v).groupby(G).transform("max")),
        ("np.sum(M, axis=0) + min(M, axis=1)", lambda v, b, M, s: M.sum(axis=0) + M.min(axis=1)),
        (
            "mean(v[x > 0]) + sum(v[v > 0]) + len(v[v < 0])",
            lambda v, *_: v[COLUMN > 0].mean() + v[v > 0].sum() + (v < 0).sum(),
        ),
        ("sort(v[v > min(v)])[0]", lambda v, *_: np.sort(v)[1]),
        ("sort(v)[2:] + diff(diff(v))", lambda v, *_: np.sort(v)[2:] + np.diff(v, 2)),
        ("cumsum(M)", lambda v, b, M, s: M.cumsum(axis=1)),
        ("np.cumsum(M)", lambda v, b, M, s: M.cumsum()),
        (
            "cumsum(v, by=g, order=t, irregular=True)",
            lambda v, *_: group_in_time_order(v).cumsum().sort_index(),
        ),
        (
            "lag(v, 2, start=s, by=g, order=t, irregular=True)",
            lambda v, b, M, s: group_in_time_order(v).shift(2).sort_index().fillna(s),
        ),
        ("diff(v, by=g, order=t, irregular=True)", lambda v, *_: group_in_time_order(v).diff().sort_index()),
        (
            "softmax(M) + outer(b, b) + diag(b) + diag(M)",
            lambda v, b, M, s: special.softmax(M, axis=1) + np.outer(b, b) + np.diag(b) + np.diag(M),
        ),
        ("cholesky(M @ M.T + eye(3))", lambda v, b, M, s: np.linalg.cholesky(M @ M.T + np.eye(3))),
        (
            "where((v > 0) & (g == 'b'), logit(inv_logit(v)), -1 < v < 0)",
            lambda v, *_: np.where((v > 0) & (G == "b"), v, (v > -1) & (v < 0)),
        ),
        ("columns(0, v, x)", lambda v, *_: np.column_stack([0 * v, v, COLUMN])),
        (
            "np.percentile(v, 30) + np.linalg.det(M) + np.pi",
            lambda v, b, M, s: np.percentile(v, 30) + np.linalg.det(M) + np.pi,
        ),
    ],
)
def test_expression_matches_numpy_for_each_draw(text, expected):
    draws = ppc.Model(f"{PRIORS}z = {text}", DATA).fit(seed=1).draws
    for i in range(4):
        actual = np.ma.filled(draws["z"][i], np.nan)
        np.testing.assert_allclose(
            actual, expected(*(draws[name][i] for name in ("v", "b", "M", "s"))), rtol=1e-9, atol=1e-12
        )


@pytest.mark.parametrize(
    "text",
    [
        "mean(y)",
        "sd(y)",
        "sort(y)[1]",
        "len(y)",
        "corr(y, x)",
        "median(y, by=g)",
        "sum(r**2)",
        "fit_slope(y, x)",
    ],
)
def test_summaries_skip_missing_rows(text):
    frame = pd.DataFrame({"y": RNG.normal(size=9), "x": COLUMN, "g": G})
    frame.loc[[0, 4], "y"] = np.nan
    source = "mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nr = y - x\nobserve y"
    variables = {"fit_slope": lambda y, x: np.polyfit(x, y, 1)[0]}
    incomplete = ppc.Model(source, frame, variables=variables).fit(seed=1).test(text, n=10)
    complete = ppc.Model(source, frame.dropna(), variables=variables).fit(seed=1).test(text, n=10)
    np.testing.assert_allclose(incomplete.observed, complete.observed)
    assert np.isfinite(incomplete.replicated).all()


def test_indices_refer_to_original_rows_when_rows_are_missing_or_filtered():
    data = {"y": [None, 1, 2, 9, 3], "x": [10, 20, 30, 40, 50], "g": list("aabba")}
    data.update(find_peak=lambda y: y.argmax(), in_b=lambda y, g: y[g == "b"].sum())
    fit = ppc.Model("mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nobserve y", data).fit(seed=1)
    expected = {
        "x[np.nanargmax(y)] + 0*y[1]": 40,
        "np.take(y, 3)": 9,
        "sum(np.isnan(y))": 1,
        "y @ y": 95,
        "in_b(y, g)": 11,
    }
    expected.update(
        {"y[y > 1][0]": 2, "y[y > 1][-2]": 9, "np.percentile(y, 50)": 2.5, "sum(np.cbrt(y**3))": 15}
    )
    for text, value in expected.items():
        assert fit.test(text, n=20).observed == pytest.approx(value), text
    with pytest.raises(ppc.ModelError, match="called without the missing rows"):
        fit.test("x[find_peak(y)]")
