"""Posterior predictive tail probabilities, from replicated and realized values of a test statistic."""

from typing import NamedTuple

import numpy as np

_TIE_TOLERANCE = 64 * np.finfo(float).eps  # relative; the rounding error of a sum in another order
_BATCH_COUNT = 40


class TailProbabilities(NamedTuple):
    """The fractions of replications in each relation to the realized value, for each element of the statistic.

    `mcse` is the Monte Carlo standard error of the mid-p-value, `greater + tie / 2`.
    """

    greater: np.ndarray
    tie: np.ndarray
    less: np.ndarray
    undefined: np.ndarray
    mcse: np.ndarray


def compute_tail_probabilities(
    replicated: np.ndarray, realized: np.ndarray, positions: np.ndarray | None = None
) -> TailProbabilities:
    """Compare replicated with realized values. Those that differ only by rounding error are ties.

    Parameters
    ----------
    replicated
        The statistic in each replication, along the first axis.
    realized
        The statistic of the data. It broadcasts against `replicated`.
    positions
        The position in the chains of each replication's draw, in [0, 1), or None for independent draws.
    """
    realized = np.broadcast_to(realized, replicated.shape)
    undefined = np.isnan(replicated) | np.isnan(realized)
    with np.errstate(invalid="ignore"):
        difference = replicated - realized
        tie = (replicated == realized) | (
            np.abs(difference) <= _TIE_TOLERANCE * _compute_magnitude(replicated, realized)
        )
        tie &= np.isfinite(difference) | (replicated == realized)
        greater = (difference > 0) & ~tie
    less = ~(greater | tie | undefined)
    return TailProbabilities(
        greater=greater.mean(axis=0),
        tie=tie.mean(axis=0),
        less=less.mean(axis=0),
        undefined=undefined.mean(axis=0),
        mcse=_estimate_mcse(greater + tie / 2, positions),
    )


def _compute_magnitude(replicated: np.ndarray, realized: np.ndarray) -> np.ndarray:
    """Return the scale of rounding errors: the larger absolute value, or the median if the values cancel to near 0."""
    median = np.sort(np.abs(replicated[:200]), axis=0)[min(len(replicated), 200) // 2]
    return np.maximum(np.maximum(np.abs(replicated), np.abs(realized)), np.nan_to_num(median, posinf=0))


def _estimate_mcse(scores: np.ndarray, positions: np.ndarray | None) -> np.ndarray:
    """Return the standard error of the mean of `scores`, by batch means over `positions` in the chains.

    Replications from nearby draws are correlated. The result is never below the error for independent draws.
    """
    count = len(scores)
    independent_mcse = scores.std(axis=0) / np.sqrt(count)
    if positions is None or count < 2 * _BATCH_COUNT:
        return independent_mcse
    batch_indices = (positions * _BATCH_COUNT).astype(int)
    membership = batch_indices == np.arange(_BATCH_COUNT)[:, None]
    sums = membership @ (scores - scores.mean(axis=0)).reshape(count, -1)
    batch_mcse = np.sqrt((sums**2).sum(axis=0) * _BATCH_COUNT / (_BATCH_COUNT - 1)) / count
    return np.maximum(independent_mcse, batch_mcse.reshape(scores.shape[1:]))
