"""The simultaneous coverage of ECDF bands, by simulation."""

import numpy as np
import pytest
from montecarlo import SIGMAS

from ppc_widgets.stats.ecdf_bands import compute_uniform_band


def test_default_band_contains_95_percent_of_ecdfs():
    lower, upper = compute_uniform_band(200, 50)
    ecdfs = (np.random.default_rng(0).random((4000, 200, 1)) <= np.linspace(0, 1, 51)).mean(axis=1)
    coverage = ((ecdfs >= lower) & (ecdfs <= upper)).all(axis=1).mean()
    assert abs(coverage - 0.95) < SIGMAS * np.sqrt(0.0475 * (1 / 4000 + 1 / 2000))


@pytest.mark.parametrize(("size", "level"), [(30, 0.9), (400, 0.99)])
def test_band_has_requested_level(size, level):
    lower, upper = compute_uniform_band(size, 100, level)
    ecdfs = np.random.default_rng(1).multinomial(size, np.full(100, 0.01), 40_000).cumsum(axis=1) / size
    miss_rate = ((ecdfs < lower[1:]) | (ecdfs > upper[1:])).any(axis=1).mean()
    tolerance = SIGMAS * np.sqrt((1 - level) / 40_000)
    # The counts are integers, so the band is slightly conservative.
    assert 0.8 * (1 - level) - tolerance < miss_rate < 1 - level + tolerance
