"""A node that depends on its own past is fitted and replicated one step at a time."""

import numpy as np
from montecarlo import assert_normal, assert_sample_mean

import ppc_widgets as ppc


def replicate_outcome(source, data=None, n=20_000):
    return ppc.Model(source, data).fit(seed=1).replicate(n, seed=2)["y"]


def test_autoregressive_replication_uses_simulated_lags():
    y = replicate_outcome("y ~ Normal(0.5*lag(y), 1)\nobserve y", {"y": [2, 5, 1, 4]})
    assert (y[:, 0] == 2).all()
    for t, (mean, variance) in enumerate([(1, 1), (0.5, 1.25), (0.25, 1.3125)], 1):
        assert_sample_mean(y[:, t], mean)
        assert_sample_mean((y[:, t] - mean) ** 2, variance)


def test_missing_value_in_series_has_exact_posterior():
    fit = ppc.Model("y ~ Normal(0.5*lag(y), 1)\nobserve y", {"y": [2, None, 1, 4]}).fit(ess=4000, seed=1)
    assert_normal(fit.chains["y"][..., 1], 1.2, 0.8**0.5)


def test_interleaved_polya_urns_are_independent_and_uniform():
    source = "y ~ Bernoulli((1 + lag(cumsum(y, by=g), start=0, by=g)) / (2 + t))\nobserve y"
    g = np.array([0, 1, 0, 1, 0, 0])
    y = replicate_outcome(source, {"y": [0] * 6, "g": g, "t": [0, 0, 1, 1, 2, 3]})
    for total in range(5):  # Pólya's urn: every total is equally likely
        assert_sample_mean(y[:, g == 0].sum(axis=1) == total, 1 / 5)
    assert_sample_mean(y[:, 0] * y[:, 1], 1 / 4)


def test_recurrent_node_follows_replicated_series():
    model = ppc.Model(
        "v = lag(0.2 + 0.3*y**2 + 0.4*v, start=1)\ny ~ Normal(0, sqrt(v))\nobserve y", {"y": np.ones((2, 6))}
    )
    replications = model.fit().replicate(5000, seed=1)
    y = replications["y"]
    v = replications["v"]
    np.testing.assert_allclose(v[..., 1:], 0.2 + 0.3 * y[..., :-1] ** 2 + 0.4 * v[..., :-1])
    assert_sample_mean(y**2 / v, 1.0)


def test_markov_chain_uses_transition_row_of_lagged_state():
    y = replicate_outcome(
        "y ~ Categorical(P[lag(y)])\nobserve y", {"y": [0, 1, 1], "P": [[0.9, 0.1], [0.5, 0.5]]}
    )
    assert_sample_mean(y[:, 2], 0.9 * 0.1 + 0.1 * 0.5)


def test_latent_random_walk_has_exact_posterior():
    y = np.array([0.5, 1.5, 1.0, 3.0])
    fit = ppc.Model("x[:] ~ Normal(lag(x, start=0), 1)\ny ~ Normal(x, 1)\nobserve y", {"y": y}).fit(
        ess=4000, seed=1
    )
    prior = np.minimum.outer(np.arange(1, 5), np.arange(1, 5))
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.eye(4))
    assert_normal(fit.chains["x"][..., 2], (covariance @ y)[2], covariance[2, 2] ** 0.5)
