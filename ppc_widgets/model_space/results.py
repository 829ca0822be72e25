"""The reports that a network returns: the table of tests, the comparison along an edge, and a quantity by model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppc_widgets.model_space.verdicts import Verdict
from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.report import MappingReport, Report, ReportContent
from ppc_widgets.reporting.tables import FLAG_SUFFIX, flag_cell, format_to_precision
from ppc_widgets.text import format_list
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.comparison import plot_edge_comparison, plot_intervals

_MAX_PLOTTED_PARAMETERS = 7
_MAX_LISTED_TESTS = 8


@dataclass(frozen=True, repr=False)
class TestTable(MappingReport[Mapping[str, Verdict]]):
    """The verdicts of tests on the models of a network, as a mapping by test and then by model.

    Each verdict has a `p_value`, and whether it is `flagged`. A test is absent for a model to which it does not apply.

    Attributes
    ----------
    models : tuple of str
        The names of the models.

    Examples
    --------
    >>> table = ppc.Network({"normal": model.extend("test largest = max(y)")}, seed=1).tests()
    >>> table["largest"]["normal"].flagged
    True
    """

    __test__ = False  # not a test class for pytest
    models: tuple[str, ...]
    by_name: Mapping[str, Mapping[str, Verdict]]

    def build_content(self) -> ReportContent:
        if not self.by_name:
            return ReportContent("", ["The models have no tests of their own, and the screen flags none."])
        table = [["test", *self.models]]
        for test, verdicts in self.by_name.items():
            table.append([test, *(_format_verdict(verdicts.get(model)) for model in self.models)])
        message = (
            f"p-values of the models' own tests, and of the screen's where it flags any model.{FLAG_SUFFIX} marks a"
            " misfit, allowing for the number of tests in the screen."
        )
        return ReportContent("", [message], table)


def _format_verdict(verdict: Verdict | None) -> str:
    if verdict is None:
        return ""
    if verdict.p_value < 0.001:
        text = "< 0.001"
    elif verdict.p_value > 0.999:
        text = "> 0.999"
    else:
        text = f"{verdict.p_value:.3f}"
    return flag_cell(text, verdict.flagged)


class NestingPosterior(NamedTuple):
    """The `draws` of the quantity `label` in the larger of two nested models. In the smaller, it equals `point`."""

    label: str
    draws: np.ndarray
    point: float


@dataclass(frozen=True, repr=False)
class EdgeComparison(Report):
    """The effect of the change between two models. `Network.edge` returns it.

    Attributes
    ----------
    first, second : str
        The names of the models before and after the change.
    label : str
        A description of the change.
    difference, difference_se : float
        The elpd of `second` minus that of `first`, and its standard error. NaN if they cannot be compared.
    linked : mapping of str to (ndarray, ndarray)
        The draws of each common parameter before and after the change, both in the units of `first`.
    expansion : (str, ndarray, float) or None
        If one model is a special case of the other: the joining parameter's label, its draws in the larger model,
        and its value in the smaller.
    repaired, broken : tuple of str
        The tests that are flagged only before, or only after, the change.
    remarks : tuple of str
        Messages about the comparison of elpd.
    """

    first: str
    second: str
    label: str
    difference: float
    difference_se: float
    linked: Mapping[str, tuple[np.ndarray, np.ndarray]]
    expansion: NestingPosterior | None
    repaired: tuple[str, ...]
    broken: tuple[str, ...]
    remarks: tuple[str, ...]

    def figure(self) -> Figure | None:
        """Plot the common parameters that move most, and the joining parameter of nested models.

        Returns
        -------
        matplotlib.figure.Figure or None
            None if the models have neither.
        """
        ranked_names = sorted(self.linked, key=self._compute_standardized_shift, reverse=True)
        plotted_names = ranked_names[:_MAX_PLOTTED_PARAMETERS]
        pairs = {name: pair for name, pair in self.linked.items() if name in plotted_names}
        if not pairs and self.expansion is None:
            return None
        return plot_edge_comparison(pairs, self.expansion)

    def _compute_standardized_shift(self, name: str) -> float:
        """Return the absolute change in the posterior mean of `name`, in standard deviations before the change."""
        before, after = self.linked[name]
        return float(abs(after.mean() - before.mean()) / (before.std() or 1))

    def build_content(self) -> ReportContent:
        messages = list(self.remarks)
        if not np.isnan(self.difference):
            messages.append(f"elpd {self.difference:+z,.1f} ± {self.difference_se:,.1f}.")
        if self.expansion is not None:
            label, draws, point = self.expansion
            summary = summarize_draws(draws)
            lower, upper = format_to_precision(
                [float(summary.lower), float(summary.upper)], float(summary.sd), 2
            )
            messages.append(
                f"The smaller model has {label} = {point:g}. In the larger, 90% lies from {lower} to {upper}."
            )
        if self.repaired:
            messages.append(f"Repaired: {format_list(self.repaired, _MAX_LISTED_TESTS)}.")
        else:
            messages.append("No test is repaired.")
        if self.broken:
            messages.append(f"Newly flagged: {format_list(self.broken, _MAX_LISTED_TESTS)}.")
        return ReportContent(f"From {self.first} to {self.second}: {self.label}", messages)


@dataclass(frozen=True, repr=False)
class PosteriorByModel(MappingReport[np.ndarray]):
    """The draws of one scalar quantity, as a mapping by model name. `Network.across` returns it.

    Attributes
    ----------
    expression : str
        The quantity.
    remarks : tuple of str
        Which models lack the quantity, give it another name or meaning, or did not converge.
    """

    expression: str
    by_name: Mapping[str, np.ndarray]
    remarks: tuple[str, ...]

    def figure(self) -> Figure:
        """Plot the posterior intervals of the quantity, one row for each model.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_intervals(self.by_name, self.expression)

    def build_content(self) -> ReportContent:
        summaries = [summarize_draws(draws).to_columns() for draws in self.values()]
        columns = {header: np.array([summary[header] for summary in summaries]) for header in summaries[0]}
        table = format_summary_table({"": list(self)}, columns, scale=columns["sd"].min())
        return ReportContent(f"{self.expression} across the models", self.remarks, table)
