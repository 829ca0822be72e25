"""Invalid models raise ModelError with a location, a cause and a hint."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ppc_widgets as ppc

DATA = {
    "y": [1.0, 2.0, 6.0],
    "x": [1.0, 2.0, 3.0],
    "long": [1, 2, 3, 4],
    "g": ["a", "b", "a"],
    "my col": [1, 2, 3],
}
PREFIX = "mu ~ Normal(0, 1)\nobserve y\n"
SUFFIX = "\ny ~ Normal(mu, 1)"


@pytest.mark.parametrize(
    ("third_line", "fragments"),
    [
        ("y ~ Normal(mu, 1", ["never closed"]),
        ("y ~ Normal(mu, 1))", ["no matching opening bracket"]),
        ("y ~ Normal(mu 1)", ["cannot be parsed", "comma"]),
        ("y ~ Normal(2mu, 1)", ["cannot be parsed"]),
        ("y ~", ["Expected an expression after '~'"]),
        ("~ Normal(mu, 1)", ["Expected a name before '~'"]),
        ("show" + SUFFIX, ["Expected an expression after 'show'"]),
        ("stop y when" + SUFFIX, ["Expected an expression after 'when'"]),
        ("log(y) ~ Normal(mu, 1)", ["Expected a name; got log(y)", "observe z = log(y)"]),
        ("y ~ Normal(lag(y, mu), 1)", ["Expected a constant integer; got mu"]),
        ("z = ones(0)" + SUFFIX, ["The length of ones", "at least 1", "0"]),
        ("y Normal(mu, 1)", ["not a statement"]),
        ("y ~ Nromal(mu, 1)", ["no family named Nromal", "Did you mean Normal?"]),
        ("y ~ normal(mu, 1)", ["Did you mean Normal?"]),
        ("y ~ Gaussian(mu, 1)", ["Did you mean Normal?"]),
        ("y ~ Normal", ["needs its brackets"]),
        ("y ~ mu + 1", ["A distribution belongs", "= in place of ~"]),
        ("y ~ Normal(mu)", ["needs sigma", "Normal(mu, sigma)"]),
        ("y ~ Normal(mu, 1, 2)", ["too many"]),
        ("y ~ Normal(mu, sd=1)", ["no argument sd"]),
        ("y ~ Poisson(1, log=mu)", ["exactly one of rate or log"]),
        ("y ~ Normal(muu, 1)", ["muu is not a node", "Did you mean mu?"]),
        ("y ~ Normal(mu*my_col, 1)", ["col('my col')"]),
        ("y ~ Normal(expp(mu), 1)", ["no function named expp", "Did you mean exp?"]),
        ("y ~ Normal(mu^2, 1)", ["x**2"]),
        ("y ~ Normal(mu, -1)", ["sigma of Normal must be a number above 0", "-1"]),
        ("y ~ Normal(mu*long, 1)", ["(3,)", "(4,)"]),
        ("y ~ Normal(x + mu*long, 1)", ["x has shape (3,)", "mu*long has shape (4,)"]),
        ("y ~ Normal(mu*x[:, None], 1)", ["(3,)", "(3, 1)"]),
        ("y ~ Normal(mu*g, 1)", ["g must hold numbers", "a[g]"]),
        ("y ~ Normal(x[3], 1)", ["index 3", "0 to 2"]),
        ("y ~ Normal(mu*(g == 'c'), 1)", ["no level 'c'"]),
        ("y ~ Normal(y, 1)", ["cycle"]),
        ("y ~ Uniform(9, 0)", ["Uniform"]),
        ("lambda ~ Exponential(1)" + SUFFIX, ["reserved word"]),
        ("mu ~ Normal(1, 2)" + SUFFIX, ["defined twice", "line 1"]),
        ("obsreve x" + SUFFIX, ["Did you mean observe?"]),
        ("observe z" + SUFFIX, ["no node z"]),
        ("a = b + 1\nb = a*2" + SUFFIX, ["cycle", "a depends on b"]),
        ("z = Normal(0, 1)" + SUFFIX, ["belongs after a ~"]),
        ("b[10**10] ~ Normal(0, 1)" + SUFFIX, ["at most 10,000,000"]),
        ("b[2.5] ~ Normal(0, 1)" + SUFFIX, ["The size of b", "at least 1", "2.5"]),
        ("z = eye(10**6)" + SUFFIX, ["limit"]),
        ("z = np.zeros(10**11)" + SUFFIX, ["limit"]),
        ("z = " + "exp(" * 60 + "mu" + ")" * 60 + SUFFIX, ["nested"]),
        ("z = [mu for i in x]" + SUFFIX, ["Define a function"]),
        ("show histo(y)" + SUFFIX, ["Did you mean hist?"]),
        ("show y" + SUFFIX, ["show hist(y)"]),
        ("test t = mean(x)" + SUFFIX, ["involves no node"]),
        ("test t = y.mean()" + SUFFIX, ["Write mean(y)"]),
        ("test t = mean(log(y - 3))" + SUFFIX, ["undefined on the data"]),
        ("redraw muu" + SUFFIX, ["Did you mean mu?"]),
    ],
)
def test_invalid_statement_raises_model_error_with_its_line_before_sampling(
    third_line, fragments, monkeypatch
):
    monkeypatch.setattr(ppc.Model, "fit", lambda *a, **k: pytest.fail("sampled"))
    with pytest.raises(ppc.ModelError) as caught:
        ppc.Check(ppc.Model(PREFIX + third_line, DATA))
    assert caught.value.line == 3
    for fragment in fragments:
        assert fragment in str(caught.value)


def test_error_location_is_correct_after_non_ascii_characters_and_line_breaks():
    with pytest.raises(ppc.ModelError) as caught:
        ppc.Model("σ ~ HalfNormal(1)  # (\ny ~ Normal(0,\n    σ*σ + oops)\nobserve y", DATA)
    location = caught.value.location
    assert (location.line, location.text[location.start : location.end]) == (3, "oops")


def test_too_many_statements_raise_model_error():
    with pytest.raises(ppc.ModelError, match="limit is 1,000"):
        ppc.Model("\n".join(f"b{i} ~ Normal(0, 1)" for i in range(1001)))


def test_long_chain_of_nodes_and_long_sum_are_within_the_limits():
    chain = "\n".join(f"m{i + 1} = m{i} + 1" for i in range(900))
    model = ppc.Model(
        f"m0 ~ Normal(0, 1)\n{chain}\ny ~ Normal(m900 {'- 6' * 150}, 1)\nobserve y", {"y": np.zeros(300)}
    )
    assert model.log_density({"m0": 0}) == pytest.approx(-301 * np.log(2 * np.pi) / 2)
    assert model.fit(seed=1).diagnostics.ok


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("y ~ Normal(m, 1)\nobserve y = log(w)\nz = log(w) - m\ntest max(z)", "w is the data behind y"),
        ("y ~ Normal(m, 1)\nobserve y = log(w)\nshow scatter(w, y)", "w is the data behind y"),
        ("w ~ Binomial(exp(m), 0.5)\nobserve w", "varies continuously"),
        ("w ~ Normal(m + u[g], 1)\nobserve w", "labels or positions"),
    ],
)
def test_misleading_statement_raises_model_error(lines, message):
    data = {"w": [1, 2, 3], "g": [0, 1, 1], "u": pd.Series([10.0, 0.0], index=[1, 0])}
    with pytest.raises(ppc.ModelError, match=message):
        ppc.Check(ppc.Model(f"m ~ Normal(0, 1)\n{lines}", data))


def test_lag_dependency_depth_is_limited():
    chain = "\n".join(f"a{index} = lag(a{index + 1}, start=0)" for index in range(30))
    with pytest.raises(ppc.ModelError, match="lag dependency depth of a0 exceeds 20"):
        ppc.Model(f"{chain}\na30 = x + mu\nmu ~ Normal(0, 1)", DATA)


BASE_MODEL = ppc.Model(PREFIX + "a[g] ~ Normal(0, 1)" + SUFFIX, DATA)
ATOMS = st.sampled_from(
    ["mu", "y", "x", "g", "a", "b", "long", "0", "1", "-2", "2.5", "1e400", "'a'", "None", "np", "..."]
)
FUNCTIONS = [
    "exp",
    "sum",
    "mean",
    "sort",
    "lag",
    "cumsum",
    "diff",
    "quantile",
    "len",
    "diag",
    "softmax",
    "outer",
    "autocorr",
    "missing",
    "expected",
    "cholesky",
    "corr",
    "where",
    "np.std",
    "np.tan",
    "concat",
    "columns",
    "eye",
]
FAMILIES = [
    "Normal",
    "Poisson",
    "Mixture",
    "Truncated",
    "Censored",
    "Rounded",
    "Ordered",
    "Dirichlet",
    "MvNormal",
    "Categorical",
    "LKJ",
    "Multinomial",
    "Flat",
    "Binomial",
]


def extend_expressions(inner):
    arguments = st.lists(
        inner
        | st.builds("{}={}".format, st.sampled_from(["by", "start", "lower", "axis", "event", "k"]), inner),
        max_size=3,
    )
    return (
        st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["+", "*", "/", "**", "@", "==", "<", "&", "and", "%"]),
            inner,
        )
        | st.builds(
            "{}[{}]".format,
            inner,
            inner | st.sampled_from([":", ":, None", "::-1", "0, 0", "5:", "::0", "()"]),
        )
        | st.builds("[{}, {}]".format, inner, inner)
        | st.builds(
            lambda f, args: f"{f}({', '.join(args)})", st.sampled_from(FUNCTIONS + FAMILIES), arguments
        )
    )


EXPRESSIONS = st.recursive(ATOMS, extend_expressions, max_leaves=5)
DISTRIBUTIONS = st.builds(
    lambda f, args: f"{f}({', '.join(args)})", st.sampled_from(FAMILIES), st.lists(EXPRESSIONS, max_size=3)
)
STATEMENTS = (
    st.builds(
        "{} ~ {}".format,
        st.sampled_from(["y", "b", "b[3]", "b[g]", "b[:]", "b[g, 2]", "b[mu]"]),
        DISTRIBUTIONS,
    )
    | st.builds(
        "{} {}".format,
        st.sampled_from(["b =", "b[g] =", "fix mu =", "observe y =", "observe a ="]),
        EXPRESSIONS,
    )
    | st.text(max_size=20)
    | st.text("ab~=()[]'\"#\\\n\t :,.1", max_size=15)
)


@settings(
    max_examples=1500, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(STATEMENTS, min_size=1, max_size=2))
def test_arbitrary_text_compiles_or_raises_model_error(lines):
    """Any other exception, in compiling or in rendering, fails the test."""
    try:
        model = BASE_MODEL.extend("\n".join(lines))
    except ppc.ModelError:
        return
    assert r"\begin{aligned}" in model._repr_html_()
