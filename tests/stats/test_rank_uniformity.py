"""The false alarm rate and the power of the tests of rank uniformity."""

import numpy as np
import pytest
from scipy import stats

from ppc_widgets.stats.rank_uniformity import FAMILYWISE_LEVEL, RankFault, compute_coverage, find_rank_faults


@pytest.mark.parametrize(("run_count", "quantity_count"), [(20, 1), (200, 4), (200, 60)])
def test_false_alarm_rate_does_not_exceed_familywise_level(run_count, quantity_count):
    rng = np.random.default_rng(run_count)
    study_count = 40_000 // (10 + quantity_count)
    shape = (run_count, quantity_count)
    alarm_count = sum(
        any(find_rank_faults(rng.integers(100, size=shape), rng.random(shape))[0]) for _ in range(study_count)
    )
    assert stats.binomtest(alarm_count, study_count, FAMILYWISE_LEVEL, "greater").pvalue > 1e-3


@pytest.mark.parametrize(
    ("shift", "scale", "expected"),
    [
        (0.3, 1, RankFault.TOO_LOW),
        (-0.3, 1, RankFault.TOO_HIGH),
        (0, 1.25, RankFault.TOO_NARROW),
        (0, 0.8, RankFault.TOO_WIDE),
    ],
)
def test_fault_is_identified_in_majority_of_studies(shift, scale, expected):
    """The truth has the mean `shift` and the standard deviation `scale`, in posterior standard deviations."""
    scores = np.random.default_rng(1).normal([shift, 0, 0], [scale, 1, 1], (100, 200, 3))
    detections = []
    for percentiles in 100 * stats.norm.cdf(scores):
        faults, _ = find_rank_faults(percentiles.astype(int), percentiles % 1)
        detections.append(expected in faults[0])
    assert np.mean(detections) > 0.6


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_coverage_of_uniform_ranks_equals_interval_probability(probability):
    assert compute_coverage(np.arange(100)[:, None], probability).tolist() == [probability]
