"""Edges join the models that differ by one change, and are labeled with it."""

import pytest
from network_examples import COUNT_PRIORS, DATA, LINEAR, LINEAR_PRIORS

import ppc_widgets as ppc


def get_edge_labels(first, second):
    return [
        edge.label for edge in ppc.Network({"1": ppc.Model(first, DATA), "2": ppc.Model(second, DATA)}).edges
    ]


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        (LINEAR, LINEAR_PRIORS + "c ~ Normal(0, 1)\ny ~ Normal(z*c + x*b + a, sigma)", "add z"),
        (
            LINEAR,
            (
                "s2 ~ HalfNormal(2)\nq[3] ~ Normal(0, [20, 300, 1])\nm = q[0] + q[2]*z + (x -"
                " mean(x))/100*q[1]\nw ~ Normal(sigma=s2, mu=m)\nobserve w = y"
            ),
            "add z",
        ),
        (LINEAR_PRIORS + "c ~ Normal(0, 1)\ny ~ Normal(a + b*x + c*x*z, sigma)", LINEAR, "remove x:z"),
        (LINEAR, LINEAR + "fix b = 0", "remove x"),
        (LINEAR, LINEAR_PRIORS + "y ~ Normal(a + b*log(x), sigma)", "x → log(x)"),
        (LINEAR, LINEAR_PRIORS + "nu ~ Gamma(2, 0.1)\ny ~ StudentT(nu, a + b*x, sigma)", "Normal → StudentT"),
        (LINEAR, LINEAR.replace("Normal(0, 3)", "Normal(0, 4)"), "prior of b"),
        (LINEAR, LINEAR + "fix sigma = 1", "fix sigma"),
        (LINEAR, LINEAR_PRIORS + "c ~ Normal(0, 1)\ny ~ Normal(a + b*x, sigma*exp(c*z))", "add z to sigma"),
        (
            LINEAR,
            LINEAR_PRIORS + "tau ~ HalfNormal(1)\nu[g] ~ Normal(a, tau)\ny ~ Normal(u[g] + b*x, sigma)",
            "vary intercept by g",
        ),
        (
            LINEAR,
            LINEAR_PRIORS + "tau ~ HalfNormal(1)\nu[g] ~ Normal(b, tau)\ny ~ Normal(a + u[g]*x, sigma)",
            "vary x by g",
        ),
        (LINEAR, LINEAR_PRIORS + "c ~ Normal(0, 1)\ny ~ Normal(a + b*x + c*lag(y), sigma)", "add lag(y)"),
        (LINEAR, LINEAR.replace("observe y", "observe y = log(y)"), "y → log(y)"),
        (
            LINEAR.replace("a + b*x", "u[g]") + "u[g] ~ Normal(0, 9)",
            LINEAR.replace("a + b*x", "u[g]") + "tau ~ HalfNormal(1)\nu[g] ~ Normal(a, tau)",
            "pool intercept by g",
        ),
        (
            COUNT_PRIORS + "k ~ Poisson(log=a + b*x + log(t))",
            COUNT_PRIORS + "phi ~ Exponential(1)\nk ~ NegativeBinomial(t*exp(b*x + a), phi)",
            "Poisson → NegativeBinomial",
        ),
        (
            COUNT_PRIORS + "k ~ Poisson(log=a + b*x)",
            COUNT_PRIORS + "k ~ Poisson(t*exp(a + b*x))",
            "change the offset",
        ),
        (
            "formula s ~ x, family=Bernoulli",
            "formula s ~ x, family=Bernoulli, link=cloglog",
            "logit → cloglog",
        ),
        ("formula y ~ x", "formula y ~ g + x", "add g"),
        ("formula y ~ x + z", "formula y ~ z*x", "add z:x"),
        ("formula y ~ x + (1 | g)", "formula y ~ x + (x | g)", "vary x by g"),
        ("formula y ~ x + (1 | g)", "formula y ~ x + (1 | g) + (1 | g:s)", "vary intercept by g:s"),
        ("formula t ~ x, family=Gamma", "formula t ~ x + z, family=Gamma", "add z"),
        ("formula t ~ x, family=Weibull", "formula t ~ x, family=LogNormal", "Weibull → LogNormal"),
        ("formula y ~ x", "formula y ~ z", None),
        ("formula y ~ x", "formula y ~ x + z, family=StudentT", None),
        ("formula y ~ x", "formula t ~ x + z", None),
        (LINEAR, LINEAR_PRIORS + "m = x*b\ny ~ Normal(m + a, sigma)", None),
    ],
)
def test_edge_label_names_the_single_change_regardless_of_spelling(first, second, label):
    assert get_edge_labels(first, second) == ([] if label is None else [label])


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("g", "0 + g", "recode g"),
        ("C(s)", "0 + C(s)", "recode s"),
        ("0 + x", "0 + center(x)", "recode x"),
        ("x", "0 + x", "remove intercept"),
        ("x + (1 + x || g)", "x + (1 + x | g)", "correlate effects by g"),
        ("x + (1 + x || g)", "x + (1 + center(x) || g)", "recentre x by g"),
    ],
)
def test_recoding_or_recentering_that_alters_the_model_is_an_edge(first, second, label):
    assert get_edge_labels(f"formula y ~ {first}", f"formula y ~ {second}") == [label]


def test_column_named_intercept_is_an_ordinary_predictor():
    data = {"y": DATA.y, "intercept": DATA.x}
    models = {
        "constant": ppc.Model(LINEAR_PRIORS + "y ~ Normal(a, sigma)", data),
        "varying": ppc.Model(LINEAR_PRIORS + "y ~ Normal(a, sigma*exp(b*intercept))", data),
    }
    assert [edge.label for edge in ppc.Network(models).edges] == ["add intercept to sigma"]


def test_recurrences_over_the_same_inputs_differ_by_their_definitions():
    source = """
        a ~ HalfNormal(1)
        b ~ Beta(1, 2)
        v = lag(a + y**2 + {}, start=1)
        y ~ Normal(0, sqrt(v))
        observe y
    """
    terms = {"linear": "b*v", "commuted": "v*b", "root": "b*sqrt(v)"}
    network = ppc.Network(
        {name: ppc.Model(source.format(term), {"y": [1, -2, 0.5]}) for name, term in terms.items()}
    )
    assert {(edge.first, edge.second) for edge in network.edges} == {("linear", "root"), ("commuted", "root")}
