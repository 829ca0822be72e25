"""Lineups under `event=`, whose censoring times are estimated from the data, are fair under a true model."""

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc

SOURCE = "rate ~ Gamma(4, 4)\ny ~ Censored(Exponential(rate), event=seen)\nobserve y"
LINEUP_COUNT = 400
PANEL_COUNT = 20


def compute_features(times, censored):
    """Return what `survival(y)` and `hist(y)` show, each as (panel, feature)."""
    grid = np.quantile(times, np.linspace(0.05, 0.95, 19))
    at_risk_counts = (times[:, None, :] >= times[:, :, None]).sum(axis=2)
    factors = 1 - ~censored / at_risk_counts
    survival = np.where(times[:, :, None] <= grid, factors[:, :, None], 1).prod(axis=1)
    return {
        "survival": survival,
        "ecdf": (times[:, :, None] <= grid).mean(axis=1),
        "censoring marks": ((times[:, :, None] <= grid) & censored[:, :, None]).mean(axis=1),
        "maximum": times.max(axis=1, keepdims=True),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "follow_up"), [(20, 3.0), (100, 1.0)])
def test_event_lineup_data_are_found_at_the_chance_rate(row_count, follow_up):
    """Picking the farthest or the nearest panel succeeds at most 1 time in 20, within Monte Carlo error."""
    rng = np.random.default_rng(1)
    ranks = {}
    for seed in range(LINEUP_COUNT):
        event_times = rng.exponential(1 / rng.gamma(4, 1 / 4), row_count)
        limits = rng.uniform(0, follow_up, row_count)
        y = np.minimum(event_times, limits)
        is_event = event_times < limits
        exact_posterior = rng.gamma(4 + is_event.sum(), 1 / (4 + y.sum()), (2, 20))
        fit = ppc.Model(SOURCE, {"y": y, "seen": is_event}).with_draws({"rate": exact_posterior})
        pool = fit.lineup("survival(y)", seed=seed).generator.generate_panels(
            np.random.SeedSequence(seed), True
        )
        times, censored = (variable.values[:PANEL_COUNT] for variable in pool.plot_specs[0].variables)
        for name, features in compute_features(times, censored == 1).items():
            distances = ((features - features.mean(axis=0)) ** 2).sum(axis=1)
            order = np.lexsort([rng.random(PANEL_COUNT), distances])
            ranks.setdefault(name, []).append(order.argmin())  # the data have pool index 0
    hit_counts = {name: (values.count(0), values.count(PANEL_COUNT - 1)) for name, values in ranks.items()}
    assert np.max(list(hit_counts.values())) <= stats.binom.isf(1e-4, LINEUP_COUNT, 1 / PANEL_COUNT), (
        hit_counts
    )
