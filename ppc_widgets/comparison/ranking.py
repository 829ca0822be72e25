"""Rank models by their cross-validated predictions, on one scale and the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import override

import numpy as np

from ppc_widgets.comparison.common_scale import CommonScale
from ppc_widgets.comparison.loo import LooResult, compute_sum_standard_error
from ppc_widgets.errors import ModelError
from ppc_widgets.reporting.report import MappingReport, ReportContent
from ppc_widgets.stats.stacking import compute_stacking_weights
from ppc_widgets.text import pluralize
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.comparison import plot_elpd_differences

_MIN_CLEAR_DIFFERENCE = 4  # in elpd; below it, the standard error of a difference is unreliable


@dataclass(frozen=True)
class ComparisonRow:
    """One model's result in a comparison.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density and its standard error.
    difference, difference_se : float
        `elpd` minus that of the best model, and the standard error of that difference.
    weight : float
        The stacking weight.
    pointwise : ndarray
        The terms of `elpd`.
    """

    elpd: float
    se: float
    difference: float
    difference_se: float
    weight: float
    pointwise: np.ndarray


@dataclass(frozen=True, repr=False, eq=False)
class ModelRanking(MappingReport[ComparisonRow]):
    """A mapping from model names to their results, the best first and those that failed last.

    Attributes
    ----------
    by_name : mapping of str to ComparisonRow
        The items of the mapping.
    messages : tuple of str
        The models' problems, and the adjustments that made them comparable.
    """

    by_name: Mapping[str, ComparisonRow]
    messages: tuple[str, ...]

    @property
    def best(self) -> str:
        """The name of the model with the highest elpd."""
        return next(iter(self))

    @property
    def weights(self) -> dict[str, float]:
        """The stacking weights, by model name."""
        return {name: row.weight for name, row in self.items()}

    @override
    def figure(self) -> Figure | None:
        """Plot each model's difference from the best with its standard error, if there are several models."""
        if len(self) < 2:
            return None
        differences = np.array([row.difference for row in self.values()])
        standard_errors = np.array([row.difference_se for row in self.values()])
        return plot_elpd_differences(list(self), differences, standard_errors)

    @override
    def build_content(self) -> ReportContent:
        table = [["", "elpd", "se", "difference", "se", "stacking weight"]]
        for name, row in self.items():
            elpd = [f"{row.elpd:,.1f}", f"{row.se:,.1f}"]
            difference = [f"{row.difference:z,.1f}", f"{row.difference_se:,.1f}"]
            table.append([name, *elpd, *difference, f"{row.weight:.2f}"])
        return ReportContent(self._format_title(), self.messages, table)

    def _format_title(self) -> str:
        if len(self) < 2:
            return ""
        for name, row in self.items():
            if name != self.best and -row.difference < max(_MIN_CLEAR_DIFFERENCE, 2 * row.difference_se):
                return f"{self.best} predicts best, but not clearly better than {name}."
        return f"{self.best} predicts best."


def rank_models(results: Mapping[str, LooResult], scale: CommonScale | None) -> ModelRanking:
    """Compare the cross-validation `results` of several models, on the `scale` from `find_common_scale`."""
    messages = [f"{name}: {problem}" for name, result in results.items() for problem in result.problems]
    shared_rows = _find_shared_rows(results)
    if shared_rows is not None:
        messages.append(
            f"Some first rows are conditioned on, so all are scored on the {pluralize(len(shared_rows), 'row')}"
            " in common."
        )
    if scale is not None:
        messages.append(
            f"The outcomes are transformed, so each elpd is put on the scale of {scale.name} by its Jacobian."
        )

    pointwise = {}
    for name, result in results.items():
        units = result.units
        values = result.pointwise
        if scale is not None:
            values = values + np.add.reduceat(
                scale.log_jacobians[name].ravel()[units.rows], units.starts[:-1]
            )
        pointwise[name] = values if shared_rows is None else values[np.isin(units.rows, shared_rows)]

    complete = {name: values for name, values in pointwise.items() if not np.isnan(values).any()}
    if not complete:
        raise ModelError(f"No model could be cross-validated. {messages[-1]}")
    weights = dict(zip(complete, compute_stacking_weights(np.array(list(complete.values()))), strict=True))
    ranking = sorted(complete, key=lambda name: -complete[name].sum())
    ranking += [name for name in pointwise if name not in complete]
    rows = {}
    for name in ranking:
        differences = pointwise[name] - pointwise[ranking[0]]
        rows[name] = ComparisonRow(
            elpd=float(pointwise[name].sum()),
            se=compute_sum_standard_error(pointwise[name]),
            difference=float(differences.sum()),
            difference_se=compute_sum_standard_error(differences),
            weight=float(weights.get(name, 0)),
            pointwise=pointwise[name],
        )
    return ModelRanking(rows, tuple(messages))


def _find_shared_rows(results: Mapping[str, LooResult]) -> np.ndarray | None:
    """Return the rows that all `results` score, or None if they all score the same rows."""
    first, *others = (result.units for result in results.values())
    if first.labels is not None and any(not np.array_equal(units.rows, first.rows) for units in others):
        raise ModelError("The models' groups hold different rows, so they cannot be ranked.")
    shared_rows = reduce(np.intersect1d, (units.rows for units in others), first.rows)
    is_identical = all(len(units.rows) == len(shared_rows) for units in (first, *others))
    return None if is_identical else shared_rows
