"""Simulation-based calibration (Talts et al., 2018): collect runs, and test their ranks for uniformity."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Self, override

import numpy as np

from ppc_widgets.calibration.sbc_ranks import LOG_LIKELIHOOD, SbcProblem, SbcRun
from ppc_widgets.plots.scales import truncate_text
from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.runtime.jobs import (
    MAX_RUN_COUNT,
    ExecutorLike,
    Failure,
    format_failures,
    generate_run_seeds,
    partition_failures,
    require_results,
    run_jobs,
)
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.stats import rank_uniformity
from ppc_widgets.stats.rank_uniformity import RankFault
from ppc_widgets.text import format_list, pluralize
from ppc_widgets.validation import validate_integer
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.calibration import SbcPanel, plot_sbc

_INTERVAL_PROBABILITIES = (0.5, 0.9)
_MIN_RUN_COUNT = 10
_SENSITIVE_RUN_COUNT = 100
_MAX_FAILED_FRACTION = 0.1
_MAX_PANELS = 8
_MAX_PLOTTED_ELEMENTS = 100
_MAX_TITLE_CHARACTERS = 24
_MAX_TABLE_ROWS = 20
_FAULT_EXPLANATIONS = {
    RankFault.TOO_NARROW: "Too narrow: the truth falls in the tails too often, so intervals are overconfident.",
    RankFault.TOO_WIDE: "Too wide: the truth falls in the middle too often, so intervals waste what the data say.",
    RankFault.TOO_HIGH: "Too high: the draws are biased upward, and tend to lie above the truth.",
    RankFault.TOO_LOW: "Too low: the draws are biased downward, and tend to lie below the truth.",
    RankFault.MISSHAPEN: "Misshapen: the ranks leave their band, with no clear fault in the centre or the spread.",
}


class SbcResult(Report):
    """The rank of each run's true values among 99 of its posterior draws. Correct inference makes them uniform.

    Parameters
    ----------
    problem : SbcProblem
        What each run does.
    seed : int or SeedSequence
        The seed from which the runs' seeds follow.
    planned_count : int
        The number of requested runs, which exceeds that of `outcomes` after an interrupt.
    outcomes : mapping of int to SbcRun or Failure
        The finished runs, by seed.

    Attributes
    ----------
    runs : int
        The number of runs that gave a result.
    seeds : tuple of int
        The seeds of those runs.
    failures : tuple of Failure
        The runs that gave no result.
    """

    def __init__(
        self,
        problem: SbcProblem,
        seed: Seed,
        planned_count: int = 0,
        outcomes: Mapping[int, SbcRun | Failure] = frozendict(),
    ) -> None:
        self._problem = problem
        self._seed = seed
        self._planned_count = planned_count
        self._outcomes = dict(outcomes)
        planned_seeds = generate_run_seeds(seed, planned_count) if planned_count else []
        self._runs_by_seed, self.failures = partition_failures(outcomes, planned_seeds)
        self.seeds = tuple(self._runs_by_seed)
        self.runs = len(self.seeds)
        self._slices: dict[str, slice] = {}  # each quantity's elements in the arrays of a run
        start = 0
        for name, shape in problem.shapes.items():
            self._slices[name] = slice(start, start + math.prod(shape))
            start += math.prod(shape)

    def extend(self, runs: int = 200, executor: ExecutorLike | None = None) -> Self:
        """Return a study with more runs. It equals one in which all runs were requested at once.

        A keyboard interrupt returns the runs that have finished.

        Parameters
        ----------
        runs : int, default 200
            The number of runs to add.
        executor : concurrent.futures.Executor or Dask client, optional
            Where the fits run.

        Returns
        -------
        SbcStudy

        Examples
        --------
        >>> model.fake_data(runs=2, seed=1).extend(1).runs
        3
        """
        validate_integer("runs", runs, 1, MAX_RUN_COUNT)
        planned_count = max(self._planned_count, len(self._outcomes) + runs)
        outcomes = dict(self._outcomes)
        pending_seeds = [
            seed for seed in generate_run_seeds(self._seed, planned_count) if seed not in outcomes
        ]

        # `run_jobs` fills `outcomes` as runs finish, so this gives the study at the time of the call.
        build_result = partial(type(self), self._problem, self._seed, planned_count, outcomes)

        def render_preview() -> str:
            return ReportContent("").render_html(build_result().figure())

        job = self._problem.create_job()
        try:
            run_jobs(job, pending_seeds[:runs], executor, "Fitting fake data", outcomes, render_preview)
        except KeyboardInterrupt:
            if not build_result().runs:
                raise
        result = build_result()
        require_results(result._runs_by_seed, result.failures)
        return result

    @cached_property
    def ranks(self) -> dict[str, np.ndarray]:
        """The number of draws below the true value, from 0 to 99, with ties broken at random.

        There is an array (run, *shape) for each parameter, each tracked expression and "log_likelihood".
        """
        return self._split_by_quantity(self._stacked.ranks)

    @cached_property
    def truths(self) -> dict[str, np.ndarray]:
        """The true values, in the layout of `ranks`."""
        return self._split_by_quantity(self._stacked.truths)

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        """The posterior means, in the layout of `ranks`."""
        return self._split_by_quantity(self._stacked.means)

    @cached_property
    def errors(self) -> dict[str, np.ndarray]:
        """Each posterior mean minus the true value, in posterior sds. If calibrated, they have mean 0 and sd 1."""
        runs = self._stacked
        with np.errstate(all="ignore"):
            is_variable = runs.sds > 1e-12 * np.abs(runs.means)
            return self._split_by_quantity(np.where(is_variable, (runs.means - runs.truths) / runs.sds, 0))

    @cached_property
    def coverage(self) -> dict[str, dict[float, np.ndarray]]:
        """`coverage["mu"][0.9]` is the fraction of runs whose central 90% interval held the true value; also 0.5."""
        return {
            name: {
                probability: rank_uniformity.compute_coverage(ranks, probability)
                for probability in _INTERVAL_PROBABILITIES
            }
            for name, ranks in self.ranks.items()
        }

    @cached_property
    def faults(self) -> dict[str, str]:
        """What is wrong with the draws of each element that fails the uniformity tests, the worst first."""
        labels = [*element_labels for element_labels in self._problem.labels.values()]
        faults, severities = self._diagnosis
        return {
            labels[index]: " and ".join(faults[index]) for index in np.argsort(-severities) if faults[index]
        }

    @property
    def ok(self) -> bool:
        """Whether no fault was found, in 10 runs or more, with at most a tenth of the runs failed."""
        return not self.faults and self._explain_missing_verdict() is None

    @cached_property
    def _stacked(self) -> SbcRun:
        """All runs, with a leading run axis in each array."""
        runs = self._runs_by_seed.values()
        return SbcRun(
            ranks=np.array([run.ranks for run in runs]),
            jitter=np.array([run.jitter for run in runs]),
            truths=np.array([run.truths for run in runs]),
            means=np.array([run.means for run in runs]),
            sds=np.array([run.sds for run in runs]),
        )

    @cached_property
    def _diagnosis(self) -> tuple[list[tuple[RankFault, ...]], np.ndarray]:
        """Each element's faults, and its distance from uniformity."""
        return rank_uniformity.find_rank_faults(self._stacked.ranks, self._stacked.jitter)

    def _split_by_quantity(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Split `values` of shape (run, element) into an array (run, *shape) for each quantity."""
        return {
            name: values[:, elements].reshape(len(values), *self._problem.shapes[name])
            for name, elements in self._slices.items()
        }

    def _explain_missing_verdict(self) -> str | None:
        if len(self.failures) > _MAX_FAILED_FRACTION * len(self._outcomes):
            return f"{len(self.failures):,} of {len(self._outcomes):,} runs gave no result"
        if self.runs < _MIN_RUN_COUNT:
            return f"a verdict needs {_MIN_RUN_COUNT} runs"
        return None

    def _sort_elements(self, name: str) -> np.ndarray:
        """Return the indices of the elements of the quantity `name`, the least uniform first."""
        _, severities = self._diagnosis
        elements = self._slices[name]
        return elements.start + np.argsort(-severities[elements])

    def _format_worst_faults(self, name: str) -> str:
        """Return the faults of the least uniform element of the quantity `name` as text, which may be empty."""
        faults, _ = self._diagnosis
        return " and ".join(faults[self._sort_elements(name)[0]])

    def _select_quantities(self, max_count: int) -> list[str]:
        """Return up to `max_count` quantities in their own order, preferring faulty ones and the log-likelihood."""
        by_priority = sorted(
            self._slices, key=lambda name: (not self._format_worst_faults(name), name != LOG_LIKELIHOOD)
        )
        return [name for name in self._slices if name in by_priority[:max_count]]

    @override
    def figure(self) -> Figure | None:
        """Plot each quantity's rank ECDF in its simultaneous band, and its estimates against the true values."""
        if not self.runs:
            return None
        panels = [self._build_panel(name) for name in self._select_quantities(_MAX_PANELS)]
        return plot_sbc(panels, rank_uniformity.compute_rank_band(*self._stacked.ranks.shape))

    def _build_panel(self, name: str) -> SbcPanel:
        runs = self._stacked
        faults, _ = self._diagnosis
        elements = self._sort_elements(name)[:_MAX_PLOTTED_ELEMENTS]
        title = truncate_text(name, _MAX_TITLE_CHARACTERS)
        if fault := self._format_worst_faults(name):
            title += f"\n{fault}"
        ecdfs = rank_uniformity.compute_rank_ecdfs(runs.ranks[:, elements])
        is_faulty = np.array([bool(faults[index]) for index in elements])
        return SbcPanel(title, ecdfs, is_faulty, runs.truths[:, elements], runs.means[:, elements])

    @override
    def build_content(self) -> ReportContent:
        table = [["", "in 50%", "in 90%", "mean error", "sd of errors", "draws are"]]
        for name in self._select_quantities(_MAX_TABLE_ROWS):
            coverages = [f"{np.mean(coverage):.0%}" for coverage in self.coverage[name].values()]
            errors = self.errors[name]
            fault = self._format_worst_faults(name) or "fine"
            table.append([name, *coverages, f"{errors.mean():+z.2f}", f"{errors.std():.2f}", fault])
        return ReportContent(self._format_title(), self._format_messages(), table)

    def _format_title(self) -> str:
        run_count = pluralize(self.runs, "run")
        if self.faults:
            faults = format_list((f"{label} is {fault}" for label, fault in self.faults.items()), 4)
            return f"Not calibrated, in {run_count}: {faults}."
        if reason := self._explain_missing_verdict():
            return f"No verdict: {reason}."
        return f"No fault found in {run_count}."

    def _format_messages(self) -> list[str]:
        faults, _ = self._diagnosis
        messages = [
            explanation
            for kind, explanation in _FAULT_EXPLANATIONS.items()
            if any(kind in element_faults for element_faults in faults)
        ]
        if list(self.faults) == [LOG_LIKELIHOOD]:
            messages.append(
                "Only the log-likelihood fails: the fit may ignore some of the data, or a correlation."
            )
        elif self.faults:
            messages.append("Look for a simulator and a density that disagree, or a missing Jacobian.")
        messages.append(
            "Errors are posterior means less the truth, in posterior sds. The bands and the verdict allow for"
            f" {len(faults):,} quantities: a right fit fails at most 1 study in"
            f" {1 / rank_uniformity.FAMILYWISE_LEVEL:.0f}."
        )
        if self.runs < _SENSITIVE_RUN_COUNT and not self.faults:
            messages.append("So few runs show only gross faults.")
        if pending_count := self._planned_count - len(self._outcomes):
            messages.append(
                f"Interrupted with {pluralize(pending_count, 'run')} to go."
                f" To finish: study = study.extend({pending_count})"
            )
        return [*messages, *format_failures(self.failures)]
