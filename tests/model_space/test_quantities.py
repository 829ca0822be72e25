"""`Network.across` shows a quantity in the models where it has the same meaning, in the same units."""

import pytest
from figures import assert_html_has_plot
from network_examples import DATA, LINEAR

import ppc_widgets as ppc


def test_coefficient_is_matched_across_names_and_units():
    other = "s2 ~ HalfNormal(2)\nq[2] ~ Normal(0, [20, 300])\ny ~ Normal(q[0] + q[1]*x/100, s2)\nobserve y"
    models = {"line": LINEAR, "other": other, "flat": LINEAR + "fix b = 0"}
    network = ppc.Network({name: ppc.Model(source, DATA) for name, source in models.items()}, seed=1)
    slopes = network.across("b")
    assert list(slopes) == ["line", "other"]
    assert slopes["other"] == pytest.approx(network.fit("other").draws["q"][:, 1] / 100)
    assert network.across("a/sigma").keys() == {"line", "flat"}
    assert_html_has_plot(slopes._repr_html_())
    with pytest.raises(ppc.ModelError, match="single number"):
        network.across("residual(y)")


def test_formula_intercept_is_its_own_node_next_to_a_model_without_slopes():
    network = ppc.Network({t: ppc.Model(f"formula y ~ {t}", DATA) for t in ("x", "1")}, seed=1)
    intercepts = network.across("intercept")
    for name in network.models:
        assert intercepts[name] == pytest.approx(network.fit(name).draws["intercept"])


def test_coefficient_sign_follows_the_mean_in_every_parameterization():
    signs = {
        "Gamma(c, c/exp(m))": 1,
        "Gamma(c, c*exp(-m))": 1,
        "Gamma(exp(m)**2/c**2, exp(m)/c**2)": 1,
        "Weibull(c, exp(m))": 1,
        "LogNormal(m, c)": 1,
        "Gamma(c, exp(m))": -1,
    }
    priors = "a ~ Normal(0, 5)\nb ~ Normal(0, 1)\nc ~ Gamma(2, 0.1)\nm = a + b*x\nobserve y\n"
    network = ppc.Network(
        {distribution: ppc.Model(f"{priors}y ~ {distribution}", DATA) for distribution in signs},
        seed=1,
        ess=100,
    )
    slopes = network.across("b")
    for distribution, sign in signs.items():
        assert slopes[distribution] == pytest.approx(sign * network.fit(distribution).draws["b"])
        assert slopes[distribution].mean() > 0


def test_coefficient_under_another_link_is_omitted_with_a_remark():
    models = {
        link: ppc.Model(f"formula s ~ x, family=Bernoulli, link={link}", DATA) for link in ("logit", "probit")
    }
    slopes = ppc.Network(models, seed=1).across("b_x")
    assert (list(slopes), slopes.remarks) == (
        ["logit"],
        ("In probit it has another scale or meaning, so it is left out.",),
    )


@pytest.mark.parametrize(("factor", "name"), [("g", "b_g_b"), ("C(s)", "b_s_1")])
def test_contrast_is_not_matched_to_a_level_mean(factor, name):
    models = {intercept: ppc.Model(f"formula y ~ {intercept} + {factor}", DATA) for intercept in "10"}
    assert list(ppc.Network(models, seed=1, ess=100).across(name)) == ["1"]


def test_intercept_at_another_center_is_omitted():
    network = ppc.Network({"z": ppc.Model("formula y ~ z", DATA)}, seed=1, ess=100)
    network.add("centred", ppc.Model("formula y ~ z + center(x)", DATA))
    network.add("typed", ppc.Model("formula y ~ z + x", DATA))
    intercepts = network.across("intercept")
    assert list(intercepts) == list(network.across("exp(intercept)")) == ["z", "centred"]
    assert "In typed it has another scale or meaning" in repr(intercepts)


def test_intercept_is_comparable_after_a_log_transformation():
    network = ppc.Network({"x": ppc.Model("formula y ~ x", DATA)}, seed=1, ess=100)
    network.follow("x", "x -> log(x)", "log")
    assert list(network.across("intercept")) == ["x", "log"]
    with pytest.raises(ppc.ModelError, match="name of one column"):
        network.compare(by=["g"])
