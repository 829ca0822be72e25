"""Tests that the ranks of true values among posterior draws are uniform, for simulation-based calibration.

`ranks` always has the shape (run, quantity), with integers from 0 to `RANK_DRAW_COUNT`.
"""

from enum import StrEnum

import numpy as np
from scipy import special

from ppc_widgets.stats.ecdf_bands import compute_uniform_band

RANK_DRAW_COUNT = 99  # gives 100 ranks, which the usual numbers of bins divide evenly
FAMILYWISE_LEVEL = 0.01  # the false alarm rate of all tests of all quantities together
_TESTS_PER_QUANTITY = 3
_FAULT_SEVERITY = 100  # sorts every quantity with a fault before those without


class RankFault(StrEnum):
    """How the posterior draws of a quantity deviate from its true values."""

    TOO_HIGH = "too high"
    TOO_LOW = "too low"
    TOO_WIDE = "too wide"
    TOO_NARROW = "too narrow"
    MISSHAPEN = "misshapen"  # the ECDF leaves its band, without a fault in location or scale


def compute_rank_ecdfs(ranks: np.ndarray) -> np.ndarray:
    """Return the fraction of `ranks` below 0, 1, ..., 100, with a row for each quantity."""
    counts = [np.bincount(column, minlength=RANK_DRAW_COUNT + 1) for column in ranks.T]
    return np.array([np.append(0, count.cumsum()) for count in counts]) / len(ranks)


def compute_rank_band(run_count: int, quantity_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds for `compute_rank_ecdfs`, corrected for testing `quantity_count` quantities."""
    level = 1 - FAMILYWISE_LEVEL / _TESTS_PER_QUANTITY / quantity_count
    return compute_uniform_band(run_count, RANK_DRAW_COUNT + 1, level)


def find_rank_faults(ranks: np.ndarray, jitter: np.ndarray) -> tuple[list[tuple[RankFault, ...]], np.ndarray]:
    """Return the faults of each quantity, and a severity by which to sort the quantities.

    Three tests apply: to the mean of the normal scores of `ranks`, to their variance, and to their ECDF.
    `jitter` is uniform on (0, 1) with the shape of `ranks`, which makes the scores exactly normal.
    """
    run_count, quantity_count = ranks.shape
    threshold = -special.ndtri(FAMILYWISE_LEVEL / _TESTS_PER_QUANTITY / quantity_count / 2)
    scores = special.ndtri((ranks + jitter) / (RANK_DRAW_COUNT + 1))
    location_z = scores.mean(axis=0) * np.sqrt(run_count)
    scale_z = np.zeros(quantity_count)
    if run_count > 1:
        scale_z = special.ndtri(special.chdtr(run_count - 1, scores.var(axis=0) * run_count))
        scale_z = np.clip(np.nan_to_num(scale_z), -30, 30)
    lower, upper = compute_rank_band(run_count, quantity_count)
    ecdfs = compute_rank_ecdfs(ranks)
    leaves_band = ((ecdfs < lower - 1e-12) | (ecdfs > upper + 1e-12)).any(axis=1)
    faults = [
        _classify_faults(location_z[index], scale_z[index], leaves_band[index], threshold)
        for index in range(quantity_count)
    ]
    has_fault = np.array([bool(quantity_faults) for quantity_faults in faults])
    return faults, np.hypot(location_z, scale_z) + _FAULT_SEVERITY * has_fault


def _classify_faults(
    location_z: float, scale_z: float, leaves_band: bool, threshold: float
) -> tuple[RankFault, ...]:
    """Return the faults of one quantity from the z-scores of its tests."""
    faults = []
    if abs(location_z) > threshold:  # high ranks mean that the draws are below the truth
        faults.append(RankFault.TOO_LOW if location_z > 0 else RankFault.TOO_HIGH)
    if abs(scale_z) > threshold:
        faults.append(RankFault.TOO_NARROW if scale_z > 0 else RankFault.TOO_WIDE)
    if leaves_band and not faults:
        faults.append(RankFault.MISSHAPEN)
    return tuple(faults)


def compute_coverage(ranks: np.ndarray, probability: float) -> np.ndarray:
    """Return the fraction of runs whose central interval of `probability` contains the truth, for each quantity."""
    tail_count = round((RANK_DRAW_COUNT + 1) * (1 - probability) / 2)
    return ((ranks >= tail_count) & (ranks <= RANK_DRAW_COUNT - tail_count)).mean(axis=0)
