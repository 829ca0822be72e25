"""Under a true model, no viewer finds the data more often than chance."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc

LINEUP_COUNT = 1000
MODELS = {
    "normal": (
        "mu ~ Normal(0, 3)\nsigma ~ LogNormal(0, 0.5)\ny ~ Normal(mu, sigma)\nobserve y",
        lambda rng: rng.normal(rng.normal(0, 3), rng.lognormal(0, 0.5), 20),
    ),
    "poisson": (
        "rate ~ Gamma(4, 1)\ny ~ Poisson(rate)\nobserve y",
        lambda rng: rng.poisson(rng.gamma(4), 20),
    ),
}


def compute_distances(panels):
    """Return the distance of each panel from the others: by its mean, and by its sorted values."""
    sorted_panels = np.sort(panels, axis=1)
    return np.abs(panels.mean(axis=1) - panels.mean()), (
        (sorted_panels - sorted_panels.mean(axis=0)) ** 2
    ).sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_rule_based_picks_find_the_data_one_time_in_twenty(name):
    source, simulate = MODELS[name]
    rng = np.random.default_rng(1)
    positions = []
    picks = []
    for _ in range(LINEUP_COUNT):
        lineup = ppc.Model(source, {"y": simulate(rng)}).fit(seed=42).lineup(seed=42)
        panels = np.array([panel["y"] for panel in lineup.panels])
        jittered = [distance + rng.random(20) * 1e-9 for distance in compute_distances(panels)]
        picks.append(
            [select_index(distance) + 1 for distance in jittered for select_index in (np.argmax, np.argmin)]
        )
        positions.append(lineup.reveal().position)
    assert stats.chisquare(np.bincount(positions, minlength=21)[1:]).pvalue > 0.001
    hit_counts = (np.array(picks) == np.array(positions)[:, None]).sum(axis=0)
    assert all(stats.binomtest(int(count), LINEUP_COUNT, 1 / 20).pvalue > 0.001 for count in hit_counts), (
        hit_counts
    )
