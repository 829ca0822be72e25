"""Replications of truncated, rounded and mixture models follow their distributions."""

import numpy as np
import pytest
from examples import MEAN
from montecarlo import assert_sample_mean
from scipy import stats

import ppc_widgets as ppc


def replicate_outcome(source, data=None, n=20_000):
    return ppc.Model(source, data).fit(seed=1).replicate(n, seed=2)["y"]


def test_negative_binomial_draws_agree_with_its_density():
    y = replicate_outcome("y ~ NegativeBinomial(4, 2)")
    assert_sample_mean(y == 0, 1 / 9)
    assert_sample_mean((y - 4) ** 2, 12)
    assert ppc.Model("y ~ NegativeBinomial(4, 2)").log_density({"y": 0}) == pytest.approx(np.log(1 / 9))


@pytest.mark.parametrize(
    ("distribution", "mean"),
    [
        ("Normal(0, 1), lower=1", 1.525135),
        ("Normal(0, 1), lower=10, upper=inf", 10.098093),
        ("Poisson(0.5), lower=1", 1.270747),
    ],
)
def test_truncated_replications_have_exact_mean(distribution, mean):
    assert_sample_mean(replicate_outcome(f"y ~ Truncated({distribution})"), mean)


def test_rounded_data_are_replicated_rounded_and_unmodeled_rounding_is_noted():
    data = {"y": np.round(np.random.default_rng(0).normal(size=40) * 2) / 2}
    unrounded_model = ppc.Model(MEAN, data)
    assert "Rounded(Normal(...), 0.5)" in " ".join(unrounded_model.fit(seed=1).lineup().notes)
    assert "sorted" in " ".join(unrounded_model.extend("observe y = sort(y)").fit(seed=1).lineup().notes)
    fit = unrounded_model.extend("y ~ Rounded(Normal(mu, 1), 0.5)").fit(seed=1)
    assert not fit.lineup().notes
    assert not (fit.replicate(100)["y"] % 0.5).any()


def test_mixture_weights_are_rejected_if_ambiguous_between_rows_and_components():
    source = "y ~ Mixture({}, Normal(0, 1), Normal(3, 1))\nobserve y"
    data = {"p": [0.6, 0.4], "y": [0, 3]}
    with pytest.raises(ppc.ModelError, match="by row or by component"):
        ppc.Model(source.format("p"), data)
    expected = 2 * np.log(0.6 * stats.norm.pdf(0) + 0.4 * stats.norm.pdf(3))
    assert ppc.Model(source.format("columns(p, 1 - p)"), data).log_density({}) == pytest.approx(expected)
