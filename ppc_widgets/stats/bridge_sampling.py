"""Bridge sampling (Meng and Wong, 1996) for the ratio of two normalizing constants."""

from typing import NamedTuple

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from ppc_widgets.runtime.numerics import logsumexp

_MIN_OVERLAP_ESS = 10  # with fewer draws in the overlap, their sample variance understates the error


class LogRatioEstimate(NamedTuple):
    """An estimate and its Monte Carlo variance, which is inf if the densities overlap too little."""

    value: float
    variance: float


def estimate_log_normalizer_ratio(
    base_log_ratios: np.ndarray, target_log_ratios: np.ndarray, effective_sizes: tuple[float, float]
) -> LogRatioEstimate:
    """Estimate log(Z_target / Z_base) for two unnormalized densities.

    Parameters
    ----------
    base_log_ratios, target_log_ratios
        log(target / base) at draws from the base density, and at draws from the target density.
    effective_sizes
        The effective sample size of each set of draws.
    """
    log_ratios = np.concatenate([base_log_ratios, target_log_ratios])
    finite_ratios = log_ratios[np.isfinite(log_ratios)]
    low = finite_ratios.min() - 50
    high = finite_ratios.max() + 50

    def compute_residual(estimate: float) -> float:
        base_term = _log_mean_exp(special.log_expit(base_log_ratios - estimate))
        return base_term - _log_mean_exp(special.log_expit(estimate - target_log_ratios))

    if not compute_residual(low) > 0 > compute_residual(high):
        return LogRatioEstimate(np.nan, np.inf)
    estimate = brentq(compute_residual, low, high)
    bridge_weights = special.expit(base_log_ratios - estimate), special.expit(estimate - target_log_ratios)
    samples = list(zip(bridge_weights, effective_sizes, strict=True))
    if min(weights.mean() * size for weights, size in samples) < _MIN_OVERLAP_ESS:
        return LogRatioEstimate(estimate, np.inf)
    return LogRatioEstimate(
        estimate, sum(weights.var() / weights.mean() ** 2 / size for weights, size in samples)
    )


def _log_mean_exp(log_values: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return float(logsumexp(log_values) - np.log(len(log_values)))
