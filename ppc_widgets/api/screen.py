"""`Screen` and `Finding`: the results of `Fit.screen`, linked to lineups and to neighboring models."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from ppc_widgets.checks.result import TestResult
from ppc_widgets.checks.screening import screen_source
from ppc_widgets.checks.screening_tests import ScreeningTest
from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.reporting.tables import flag_cell
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.text import pluralize
lazy from ppc_widgets.api.fit import Fit
lazy from ppc_widgets.api.lineup import Lineup
lazy from ppc_widgets.api.model import Model
lazy from ppc_widgets.api.neighbors import Neighbor, Neighbors

_MIN_DISPLAYED_FINDINGS = 8
_MAX_DISPLAYED_SKIPS = 3


@dataclass(frozen=True, repr=False)
class Finding(Picklable):
    """The result of one of the screen's tests.

    Attributes
    ----------
    name : str
        What was tested, such as "skew of y".
    flagged : bool
        Whether `p_adjusted` is below 0.05.
    p_adjusted : float
        The two-sided p-value, adjusted for all the tests that were run.
    size : float
        The misfit in standard deviations.
    advice : str
        What to try if the finding is flagged.
    show : str
        The display that shows the misfit.
    result : TestResult
        The test, with its unadjusted p-value.

    Examples
    --------
    >>> finding = regression_fit.screen(seed=1).findings[0]
    >>> 0 < finding.p_adjusted <= 1
    True
    """

    name: str
    flagged: bool
    p_adjusted: float
    size: float
    advice: str
    show: str
    result: TestResult
    _test: ScreeningTest
    _fit: Fit = field(compare=False)
    _get_neighbors: Callable[[], Neighbors | None] = field(compare=False)

    @property
    def neighbour(self) -> Neighbor | None:
        """The one-step change that addresses the misfit, with its `label`, `statements` and `model`, or None."""
        neighbors = self._get_neighbors()
        return None if neighbors is None else neighbors.find_repair(self._test.misfit, self._test.outcome)

    def lineup(self, seed: Seed = None, open: bool = True) -> Lineup:
        """Show the misfit in a lineup of the display `show`.

        Parameters
        ----------
        seed : int or SeedSequence, optional
            Makes the replications and the data's position reproducible.
        open : bool, default True
            Whether the data are labeled from the start.

        Returns
        -------
        Lineup

        Examples
        --------
        >>> lineup = regression_fit.screen(seed=1).findings[0].lineup(seed=1)
        """
        return self._fit.lineup(self.show, redraw=self._test.redrawn_nodes, seed=seed, open=open)

    def __repr__(self) -> str:
        summary = f"{self.name}: {self.size:+z.1f} sd, adjusted p {self.p_adjusted:.2g}."
        return f"{summary} {self.advice}" if self.flagged else summary


@dataclass(frozen=True, repr=False)
class Screen(Report):
    """The results of the standard tests that suit a model.

    Attributes
    ----------
    findings : list of Finding
        One for each test: the flagged ones by decreasing size, then the others by increasing adjusted p-value.
    warnings : tuple of str
        The diagnostic problems of the fit.
    skipped : tuple of str
        The tests and columns that could not be used, each with the reason.

    Examples
    --------
    >>> screen = regression_fit.screen(seed=1)
    >>> "skew of distance" in [finding.name for finding in screen.findings]
    True
    """

    findings: list[Finding]
    warnings: tuple[str, ...]
    skipped: tuple[str, ...]

    @property
    def flagged(self) -> list[Finding]:
        """The findings whose adjusted p-value is below 0.05."""
        return [finding for finding in self.findings if finding.flagged]

    def build_content(self) -> ReportContent:
        tests = pluralize(len(self.findings), "test")
        messages = format_convergence_warnings(self.warnings)
        messages += [f"Skipped: {reason}" for reason in self.skipped[:_MAX_DISPLAYED_SKIPS]]
        if self.flagged:
            title = f"{len(self.flagged)} of {tests} flagged."
            messages.append("See one with .findings[0].lineup(). Its .neighbour has the statements to try.")
        else:
            title = f"None of {tests} flagged, which does not show that the model fits."
        displayed = self.findings[: max(_MIN_DISPLAYED_FINDINGS, len(self.flagged))]
        rows = [_format_row(index, finding) for index, finding in enumerate(displayed)]
        return ReportContent(
            title, messages, [["", "finding", "size", "adjusted p", "to see it", "to try"], *rows]
        )


def run_screen(fit: Fit, n: int | None, seed: Seed) -> Screen:
    """Implement `Fit.screen`."""
    results, skipped = screen_source(fit.predictive_source, n, seed)

    @cache  # the findings share one search for neighbors, which runs on first use
    def get_neighbors() -> Neighbors | None:
        return Neighbors(fit.model) if isinstance(fit.model, Model) else None

    findings = [
        Finding(
            name=screened.test.name,
            flagged=screened.is_flagged,
            p_adjusted=screened.p_adjusted,
            size=screened.size,
            advice=screened.test.advice,
            show=screened.test.display,
            result=screened.result,
            _test=screened.test,
            _fit=fit,
            _get_neighbors=get_neighbors,
        )
        for screened in results
    ]
    return Screen(findings, fit.diagnostics.problems, tuple(skipped))


def _format_row(index: int, finding: Finding) -> list[str]:
    p_cell = flag_cell(f"{finding.p_adjusted:.2g}", finding.flagged)
    cells = [str(index), finding.name, f"{finding.size:+z.1f} sd", p_cell]
    if not finding.flagged:
        return [*cells, "", ""]
    neighbor = finding.neighbour
    return [*cells, f"show {finding.show}", finding.advice if neighbor is None else neighbor.label]
