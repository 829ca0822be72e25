"""Predictive densities from refits, for folds and for units whose importance sampling is unreliable.

The mean of an outlier's density over a fit without it is unreliable too, since it depends on the far tail of that
posterior. So the density is estimated as a ratio of normalizing constants: bridge sampling connects the fits in
which the unit's log-likelihood has the weights 0 and 1, through intermediate temperatures where needed.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppc_widgets.comparison.holdout_units import HoldoutUnits
from ppc_widgets.comparison.importance_sampling import (
    MAX_UNIT_MCSE,
    PointwiseScores,
    ThinnedDraws,
    compute_pointwise_elpd,
    concatenate_scores,
    thin_draws,
)
from ppc_widgets.graph.draws import count_draws
from ppc_widgets.inference.fitting import refit_graph, validate_convergence
from ppc_widgets.runtime.jobs import RefitError
from ppc_widgets.runtime.rng import Seed, derive_seed
from ppc_widgets.stats.bridge_sampling import LogRatioEstimate, estimate_log_normalizer_ratio

_MAX_TEMPERATURE_COUNT = 40
_TIMEOUT_SECONDS = 600
_TARGET_ESS = 400
# No intermediate temperature smooths a change of the support, so that takes more draws.
_VARIABLE_SUPPORT_TARGET_ESS = 4000


class FoldResult(NamedTuple):
    """The `scores` of a fold's units, their `cdf` as in `HoldoutUnits.compute_cdf`, and the number of fits made."""

    scores: PointwiseScores
    cdf: np.ndarray | None
    fit_count: int


class _TemperedFit(NamedTuple):
    """One unit's `log_likelihood` in each draw of a fit that weights it by `temperature`."""

    temperature: float
    log_likelihood: np.ndarray
    ess: float


@dataclass(frozen=True)
class HoldoutJob:
    """A picklable function from a fold's index to its result.

    Attributes
    ----------
    units : HoldoutUnits
        The rows or groups.
    folds : mapping of int to ndarray
        The unit indices of each fold.
    full_posterior : ThinnedDraws or None
        The fit to all data if each fold is one unit, which then always gets bridge sampling. Otherwise None.
    seed : int or SeedSequence
        The seed from which each fit derives its own.
    """

    units: HoldoutUnits
    folds: Mapping[int, np.ndarray]
    full_posterior: ThinnedDraws | None
    seed: Seed

    def __call__(self, fold_index: int) -> FoldResult:
        units = self.units
        fold = self.folds[fold_index]
        holdout_weights = dict.fromkeys(fold.tolist(), 0.0)
        posterior = self._fit_weighted(holdout_weights, f"fold {fold_index}")
        fit_count = 1
        chunks = list(units.iterate_chunks(fold, posterior.draws))
        log_likelihoods = (units.compute_log_likelihood(chunk, posterior.draws) for chunk in chunks)
        scores = concatenate_scores(
            [compute_pointwise_elpd(terms, posterior.ess, is_held_out=True) for terms in log_likelihoods]
        )
        for index in np.flatnonzero(scores.is_unreliable | (self.full_posterior is not None)):
            estimate, bridge_fit_count = self._estimate_by_bridging(
                int(fold[index]), holdout_weights, posterior
            )
            scores.elpd[index], scores.variance[index] = estimate
            fit_count += bridge_fit_count
        cdf = None
        if units.has_cdf:
            weight = 1 / count_draws(posterior.draws)
            cdf = np.hstack([units.compute_cdf(chunk, posterior.draws, weight) for chunk in chunks])
        return FoldResult(scores, cdf, fit_count)

    def _fit_weighted(self, unit_weights: Mapping[int, float], seed_label: str) -> ThinnedDraws:
        """Fit the model with `unit_weights` on the log-likelihood. Raise RefitError if the fit is unusable."""
        start_time = time.monotonic()
        draws, diagnostics = refit_graph(
            self.units.build_weighted_graph(unit_weights),
            derive_seed(self.seed, seed_label),
            _TIMEOUT_SECONDS,
            ess=_TARGET_ESS if self.units.has_constant_support else _VARIABLE_SUPPORT_TARGET_ESS,
        )
        validate_convergence(diagnostics, start_time, _TIMEOUT_SECONDS)
        return thin_draws(draws, diagnostics.smallest_ess)

    def _estimate_by_bridging(
        self, unit: int, holdout_weights: Mapping[int, float], holdout_posterior: ThinnedDraws
    ) -> tuple[LogRatioEstimate, int]:
        """Return the log predictive density of `unit`, and the number of further fits that it took.

        `holdout_posterior` is the fit with `holdout_weights`, which are zero for the unit's whole fold.
        """

        def fit_tempered(temperature: float, posterior: ThinnedDraws | None = None) -> _TemperedFit:
            if posterior is None:
                weights = {**holdout_weights, unit: temperature}
                posterior = self._fit_weighted(weights, f"unit {unit} at {temperature}")
            (log_likelihood,) = self.units.compute_log_likelihood(np.array([unit]), posterior.draws)
            return _TemperedFit(temperature, log_likelihood, posterior.ess)

        fits = [fit_tempered(0.0, holdout_posterior), fit_tempered(1.0, self.full_posterior)]
        steps: list[LogRatioEstimate] = []
        while len(steps) < len(fits) - 1:
            lower = fits[len(steps)]
            upper = fits[len(steps) + 1]
            width = upper.temperature - lower.temperature
            step = estimate_log_normalizer_ratio(
                width * lower.log_likelihood, width * upper.log_likelihood, (lower.ess, upper.ess)
            )
            if step.variance <= MAX_UNIT_MCSE**2:
                steps.append(step)
            elif len(fits) < _MAX_TEMPERATURE_COUNT:
                fits.insert(len(steps) + 1, fit_tempered(_choose_temperature(lower, upper)))
            else:
                raise RefitError(
                    f"{_MAX_TEMPERATURE_COUNT} fits did not bridge the posteriors with and without it.",
                    "failed",
                )
        reused_count = 1 if self.full_posterior is None else 2
        return LogRatioEstimate(*np.sum(steps, axis=0)), len(fits) - reused_count


def _choose_temperature(lower: _TemperedFit, upper: _TemperedFit) -> float:
    """Return an intermediate temperature, nearer to the fit in which the log-likelihood varies more.

    The posterior changes faster with the temperature there.
    """
    with np.errstate(all="ignore"):
        sd_ratio = lower.log_likelihood.std() / upper.log_likelihood.std()
        fraction = np.clip(np.nan_to_num(1 / (1 + np.sqrt(sd_ratio)), nan=0.5), 0.1, 0.9)
    return float(lower.temperature + fraction * (upper.temperature - lower.temperature))
