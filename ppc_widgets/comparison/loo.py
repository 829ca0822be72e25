"""Cross-validation: the expected log predictive density (elpd) of held-out rows, groups or folds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import override

import numpy as np

from ppc_widgets.comparison.exact_refits import HoldoutJob
from ppc_widgets.comparison.holdout_units import FlatDraws, HoldoutUnits, build_holdout_units
from ppc_widgets.comparison.importance_sampling import PointwiseScores, compute_psis_loo, thin_draws
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import count_draws
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.jobs import ExecutorLike, Failure, run_jobs
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.stats.psis import compute_psis_weights
from ppc_widgets.text import format_list, pluralize
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.comparison import plot_loo

_MIN_DRAW_COUNT = 100


@dataclass(frozen=True, repr=False, eq=False)
class LooResult(Report):
    """The cross-validated log predictive density of each unit, which is a row or a group.

    Attributes
    ----------
    units : HoldoutUnits
        The rows or groups.
    folds : int or None
        The number of folds, or None if each unit is held out alone.
    pointwise, pointwise_variance : ndarray
        Each unit's log predictive density, which is NaN if its refit failed, and its Monte Carlo variance.
    pareto_k : ndarray
        The shape of the tail of each unit's importance weights. It is NaN with folds.
    refitted : ndarray of bool
        Which units have their value from refits.
    refits : int
        The number of refits.
    failures : tuple of Failure
        The refits that gave no result.
    """

    units: HoldoutUnits
    folds: int | None
    pointwise: np.ndarray
    pointwise_variance: np.ndarray
    pareto_k: np.ndarray
    refitted: np.ndarray
    refits: int
    failures: tuple[Failure, ...]
    _fit_problems: tuple[str, ...] = field(kw_only=True)
    # `pit` is computed on demand from these.
    _draws: FlatDraws = field(kw_only=True)
    _refitted_cdf: np.ndarray = field(kw_only=True)
    _seed: Seed = field(kw_only=True)

    @property
    def elpd(self) -> float:
        """The sum of `pointwise`."""
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`, from the variation between units."""
        return compute_sum_standard_error(self.pointwise)

    @property
    def mcse(self) -> float:
        """The Monte Carlo standard error of `elpd`."""
        return float(np.sqrt(self.pointwise_variance.sum()))

    @property
    def labels(self) -> list[str]:
        """The name of each unit."""
        return [self.units.get_label(unit) for unit in range(len(self.units))]

    @property
    def problems(self) -> list[str]:
        """Why the result cannot be trusted: the fit's first diagnostic problem, and the first failed refit."""
        return [
            *format_convergence_warnings(self._fit_problems),
            *(failure.reason for failure in self.failures[:1]),
        ]

    @cached_property
    def pit(self) -> np.ndarray:
        """Each row's probability integral transform under its prediction from the other rows.

        Ties of a discrete outcome are broken at random.
        """
        units = self.units
        if not units.has_cdf:
            raise ModelError("LOO-PIT needs single rows of a family with a distribution function.")
        cdf = self._refitted_cdf.copy()
        for chunk in units.iterate_chunks(np.flatnonzero(~self.refitted), self._draws):
            weights: np.ndarray | float = 1.0
            if self._draws:
                weights, _ = compute_psis_weights(-units.compute_log_likelihood(chunk, self._draws))
            cdf[:, chunk] = units.compute_cdf(chunk, self._draws, weights)
        lower, upper = cdf
        return lower + create_rng(self._seed, "pit").random(len(units)) * (upper - lower)

    @override
    def figure(self) -> Figure | None:
        """Plot `pointwise`, and `pit` where it is defined."""
        units = self.units
        pit = self.pit[~np.isnan(self.pit)] if units.has_cdf else np.empty(0)
        positions = units.rows if units.labels is None else np.arange(len(units))
        return plot_loo(self.pointwise, self.refitted & (self.folds is None), pit, units.noun, positions)

    @override
    def build_content(self) -> ReportContent:
        messages = [
            *self.problems,
            self._describe_method(),
            f"The Monte Carlo error is about {self.mcse:.2g}.",
        ]
        if self.units.outcome in self.units.graph.recurrent_nodes:
            messages.append(
                "A row that is left out still serves as the past of later rows, so this is no forecast."
            )
        title = "No elpd" if self.failures else f"elpd {self.elpd:,.1f} ± {self.se:,.1f}"
        return ReportContent(title, messages)

    def _describe_method(self) -> str:
        subject = f"{pluralize(len(self.units), self.units.noun)} of {self.units.outcome}"
        refits = pluralize(self.refits, "refit")
        if self.folds:
            return f"{subject}, in {self.folds} folds, from {refits}."
        if not self.refitted.any():
            return f"{subject}, each left out in turn by importance sampling."
        labels = format_list((self.units.get_label(int(unit)) for unit in np.flatnonzero(self.refitted)), 4)
        return (
            f"{subject}, each left out in turn. Importance sampling was unreliable for {labels}, which took"
            f" {refits} and bridge sampling."
        )


def cross_validate(
    source: ModelSource,
    *,
    by: str | None,
    fold_count: int | None,
    outcome: str | None,
    seed: Seed,
    executor: ExecutorLike | None,
    max_refitted_units: int,
) -> LooResult:
    """Score each unit by importance sampling, and by refitting where that is unreliable or folds are requested.

    Parameters
    ----------
    source : ModelSource
        The fit to all data.
    by : str or None
        The column whose groups are the units. By default the units are rows.
    fold_count : int or None
        The number of folds. By default each unit is held out alone.
    outcome : str or None
        The observed node to predict, if there are several.
    seed : int, SeedSequence or None
        The seed of the refits.
    executor : Executor or None
        Where the refits run.
    max_refitted_units : int
        Without folds, ModelError is raised if more units than this need refits.
    """
    units = build_holdout_units(source.model, outcome, by)
    seed = derive_seed(seed, "loo")
    relevant_names = units.graph.observed_ancestors | {units.outcome}
    draws = {name: values for name, values in source.draws.flat.items() if name in relevant_names}
    posterior = thin_draws(draws, source.diagnostics.smallest_ess)
    if draws and count_draws(draws) < _MIN_DRAW_COUNT:
        raise ModelError(f"Cross-validation needs {_MIN_DRAW_COUNT} draws or more; got {count_draws(draws)}.")

    if fold_count is None:
        scores = compute_psis_loo(units, posterior)
        job = HoldoutJob(units, _list_unreliable_units(units, scores, max_refitted_units), posterior, seed)
    else:
        elpd, variance, pareto_k = np.full((3, len(units)), np.nan)
        scores = PointwiseScores(elpd, variance, pareto_k, is_unreliable=np.ones(len(units), bool))
        job = HoldoutJob(units, units.assign_folds(fold_count), None, seed)

    cdf = np.full((2, len(units)), np.nan)
    refit_count = 0
    failures = []
    for fold_index, result in sorted(run_jobs(job, list(job.folds), executor, "Refitting").items()):
        fold = job.folds[fold_index]
        if isinstance(result, Failure):
            scores.elpd[fold] = np.nan
            label = units.get_label(fold_index) if fold_count is None else f"fold {fold_index + 1}"
            failures.append(Failure(fold_index, f"Without {label}: {result.reason}", result.kind))
            continue
        scores.elpd[fold] = result.scores.elpd
        scores.variance[fold] = result.scores.variance
        if result.cdf is not None:
            cdf[:, fold] = result.cdf
        refit_count += result.fit_count

    return LooResult(
        units=units,
        folds=fold_count,
        pointwise=scores.elpd,
        pointwise_variance=scores.variance,
        pareto_k=scores.pareto_k,
        refitted=scores.is_unreliable,
        refits=refit_count,
        failures=tuple(failures),
        _fit_problems=source.diagnostics.problems,
        _draws=posterior.draws,
        _refitted_cdf=cdf,
        _seed=seed,
    )


def _list_unreliable_units(
    units: HoldoutUnits, scores: PointwiseScores, max_count: int
) -> dict[int, np.ndarray]:
    """Return a fold of one unit, under that unit's index, for each unreliable one of `scores`."""
    unreliable = np.flatnonzero(scores.is_unreliable)
    if len(unreliable) > max_count:
        raise ModelError(
            f"{len(unreliable):,} of {len(units):,} {units.noun}s each need refits, and refits= allows {max_count:,}.",
            "Use loo(folds=10), or raise refits=. A model with a parameter for each row needs many.",
        )
    return {int(unit): np.array([unit]) for unit in unreliable}


def compute_sum_standard_error(pointwise: np.ndarray) -> float:
    """Return the standard error of `pointwise.sum()`."""
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(len(pointwise)) * pointwise.std())
