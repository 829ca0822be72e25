"""Average predictive comparisons (Gelman and Pardoe, 2007): the change in the expected outcome for one input."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.prediction.inputs import RegressionInputs
from ppc_widgets.reporting.draw_summary import DrawSummary, format_summary_table, summarize_draws
from ppc_widgets.reporting.report import MappingReport, Report, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.rng import Seed, create_rng

_MAX_PAIR_COUNT = 10_000
_MAX_CANDIDATE_PAIR_COUNT = 500_000
_FACTOR_DISTANCE = 2  # the mean squared distance of two standardized numbers


@dataclass(frozen=True, repr=False)
class PredictiveComparison(Report):
    """The posterior of the average change in the expected outcome for a change in one input.

    Attributes
    ----------
    name, outcome : str
        The input and the observed node.
    per : str
        The change in the input, such as "one unit more".
    draws : ndarray
        The draws of the average change. For a nominal outcome the shape is (draw, category), and each summary
        has a value for each category.
    warnings : tuple of str
        The fit's diagnostic problems.
    quantity : str
        What changes, such as "expected y".
    categories : tuple
        The labels of a nominal outcome. Otherwise empty.
    """

    name: str
    outcome: str
    per: str
    draws: np.ndarray
    warnings: tuple[str, ...]
    quantity: str
    categories: tuple[object, ...]

    @property
    def mean(self) -> float | np.ndarray:
        """The posterior mean."""
        return self._convert_statistic(self._summary.mean)

    @property
    def sd(self) -> float | np.ndarray:
        """The posterior standard deviation."""
        return self._convert_statistic(self._summary.sd)

    @property
    def interval(self) -> tuple[float | np.ndarray, float | np.ndarray]:
        """The central 90% posterior interval."""
        return self._convert_statistic(self._summary.lower), self._convert_statistic(self._summary.upper)

    @cached_property
    def _summary(self) -> DrawSummary:
        return summarize_draws(self.draws, ddof=1)

    def _convert_statistic(self, statistic: np.ndarray) -> float | np.ndarray:
        return statistic if self.categories else float(statistic)

    @override
    def build_content(self) -> ReportContent:
        return PredictiveComparisons({self.name: self}, ()).build_content()


@dataclass(frozen=True, repr=False)
class PredictiveComparisons(MappingReport[PredictiveComparison]):
    """A mapping from input names to their comparisons. `skipped` has a message for each input that has none."""

    by_name: Mapping[str, PredictiveComparison]
    skipped: tuple[str, ...]

    @override
    def build_content(self) -> ReportContent:
        comparisons = list(self.values())
        first = comparisons[0]
        rows_per_input = len(first.categories) or 1
        labels = {
            "input": [comparison.name for comparison in comparisons for _ in range(rows_per_input)],
            "for": [comparison.per for comparison in comparisons for _ in range(rows_per_input)],
        }
        if first.categories:
            # A trailing space keeps an outcome named "input" from replacing that column.
            header = f"{first.outcome} " if first.outcome in labels else first.outcome
            labels[header] = [str(category) for category in first.categories] * len(comparisons)
        summary = summarize_draws(np.column_stack([comparison.draws for comparison in comparisons]), ddof=1)
        messages = [
            *format_convergence_warnings(first.warnings),
            "The other inputs are held as they are in the data. These describe the model, and need not be causal.",
            *self.skipped,
        ]
        table = format_summary_table(labels, summary.to_columns(), summary.sd)
        return ReportContent(f"Average change in the {first.quantity}", messages, table)


class _RowPairs(NamedTuple):
    """Transitions of an input from its value in the `first` rows to that in the `second` rows."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray


def compare_all_inputs(inputs: RegressionInputs, seed: Seed) -> PredictiveComparisons:
    """Return `compare_input` for each of `inputs` that can be varied."""
    comparisons = {}
    skipped = []
    for name in inputs.names:
        try:
            comparisons[name] = compare_input(inputs, name, seed)
        except ModelError as error:
            skipped.append(f"Left out {name}: {error.problem}")
    if not comparisons:
        raise ModelError(" ".join(["The model has no inputs to compare.", *skipped]))
    return PredictiveComparisons(comparisons, tuple(skipped))


def compare_input(inputs: RegressionInputs, name: str, seed: Seed) -> PredictiveComparison:
    """Return the average predictive comparison for the input `name`.

    It averages over pairs of rows, in which `name` goes from its value in the first row to that in the second
    while the other inputs stay those of the first.
    """
    column = inputs.get_variable_column(name)
    is_factor = inputs.is_factor(name)
    values = column.values if is_factor else column.to_numbers()
    first, second, weights = _select_row_pairs(inputs, name, values, seed)
    replacements = inputs.take_linked_rows(name, np.append(first, second))
    before, after = np.split(inputs.compute_expected(np.tile(first, 2), replacements, seed), 2, axis=-1)
    changes = after - before
    steps = values[second] - values[first]
    if not is_factor:
        per = "one unit more"
        draws = changes @ (weights * np.sign(steps)) / (weights @ np.abs(steps))
    elif len(labels := column.factorize()[1]) == 2:
        per = f"from {labels[0]} to {labels[1]}"
        draws = changes @ (weights * np.sign(steps)) / weights.sum()
    else:
        per = "another level (root mean square)"
        draws = np.sqrt(changes**2 @ weights / weights.sum())
    problems = inputs.source.diagnostics.problems
    return PredictiveComparison(
        name, inputs.outcome, per, draws, problems, inputs.quantity, inputs.categories
    )


def _select_row_pairs(inputs: RegressionInputs, name: str, values: np.ndarray, seed: Seed) -> _RowPairs:
    """Return pairs of rows that differ in the `values` of `name`, weighted by the similarity of their other inputs."""
    row_count = inputs.row_count
    if row_count**2 <= _MAX_CANDIDATE_PAIR_COUNT:
        pair_indices = np.arange(row_count**2)
    else:
        pair_indices = create_rng(seed, "pairs").integers(row_count**2, size=_MAX_CANDIDATE_PAIR_COUNT)
    first, second = np.divmod(pair_indices, row_count)
    is_different = np.abs(values[first] - values[second]) > 0  # false if either is missing
    if not is_different.any():
        raise ModelError(f"{name} is the same in all rows, or nearly all.")
    first = first[is_different]
    second = second[is_different]
    weights = 1 / (1 + _compute_squared_distances(inputs, name, first, second))
    if len(weights) <= _MAX_PAIR_COUNT:
        return _RowPairs(first, second, weights)
    # Systematic resampling, after which the weights are equal.
    thresholds = (np.arange(_MAX_PAIR_COUNT) + 0.5) / _MAX_PAIR_COUNT * weights.sum()
    selected = np.searchsorted(weights.cumsum(), thresholds)
    return _RowPairs(first[selected], second[selected], np.ones(_MAX_PAIR_COUNT))


def _compute_squared_distances(
    inputs: RegressionInputs, name: str, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return the squared Mahalanobis distance of the `first` from the `second` rows in the inputs other than `name`."""
    linked_names = inputs.find_linked_inputs(name)
    distances = np.zeros(len(first))
    standardized = []
    for other in inputs.names:
        if other in linked_names:
            continue
        column = inputs.columns[other]
        if inputs.is_factor(other):
            distances += _FACTOR_DISTANCE * (column.values[first] != column.values[second])
            continue
        numbers = column.to_numbers()
        if np.nanstd(numbers) > 0:
            standardized.append(np.nan_to_num((numbers - np.nanmean(numbers)) / np.nanstd(numbers, ddof=1)))
    if standardized:
        matrix = np.transpose(standardized)
        differences = matrix[first] - matrix[second]
        precision = np.linalg.pinv(np.atleast_2d(np.cov(standardized)))
        distances += np.vecdot(differences @ precision, differences)
    return distances
