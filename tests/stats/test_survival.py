"""The Kaplan-Meier estimator against SciPy."""

import numpy as np
import pytest
from scipy import stats

from ppc_widgets.stats.survival import estimate_kaplan_meier


@pytest.mark.parametrize("last_in_ties", [False, True])
def test_estimate_matches_scipy(last_in_ties):
    times = np.array([1, 2, 2, 3, 5, 5, 8.0])
    is_event = np.array([1, 1, 0, 0, 1, 1, 0], bool)
    event_times, survival = estimate_kaplan_meier(times, is_event, last_in_ties)
    # SciPy puts events first in ties, so the other order needs slightly earlier censored times.
    reference_times = np.where(is_event, times, times - 0.01) if last_in_ties else times
    expected = stats.ecdf(stats.CensoredData.right_censored(reference_times, ~is_event)).sf
    assert event_times.tolist() == [1, 2, 5]
    np.testing.assert_allclose(survival, expected.evaluate(event_times))
