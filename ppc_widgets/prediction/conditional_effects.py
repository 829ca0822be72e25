"""Conditional effects: the expected outcome as a function of one input, with the others fixed or averaged over."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np

from ppc_widgets.data.columns import Column, read_column
from ppc_widgets.data.concatenation import append_rows
from ppc_widgets.errors import ModelError
from ppc_widgets.prediction.inputs import RegressionInputs
from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.rng import Seed, create_rng
from ppc_widgets.text import format_list, format_suggestion
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.comparison import plot_intervals
lazy from ppc_widgets.plots.figures.effects import plot_category_curves, plot_conditional_effect

_GRID_SIZE = 25
_MAX_AVERAGED_ROW_COUNT = 400
_MAX_LEVEL_COUNT = 100


@dataclass(frozen=True, repr=False)
class Curve(Report):
    """The posterior of the expected outcome at several values of one input.

    Attributes
    ----------
    name, outcome : str
        The input and the observed node.
    x : ndarray
        The values or levels of the input.
    draws : ndarray
        The expected outcome, with shape (draw, len(x)). For a nominal outcome, the probabilities with shape
        (draw, len(x), category).
    is_factor : bool
        Whether the input is categorical.
    messages : tuple of str
        The fit's problems, and how the other inputs were set.
    quantity : str
        What `draws` holds, such as "expected y".
    categories : tuple
        The labels of a nominal outcome. Otherwise empty.
    """

    name: str
    outcome: str
    x: np.ndarray
    draws: np.ndarray
    is_factor: bool
    messages: tuple[str, ...]
    quantity: str
    categories: tuple[object, ...]

    @override
    def figure(self) -> Figure:
        """Plot the posterior median and the central 50% and 90% intervals against `x`."""
        if self.is_factor:
            columns = self.draws.reshape(len(self.draws), -1).T
            return plot_intervals(dict(zip(self._format_labels(), columns, strict=True)), self.quantity)
        if self.categories:
            titles = [f"{self.outcome} is {category!r}" for category in self.categories]
            return plot_category_curves(self.x, self.draws, self.name, titles)
        return plot_conditional_effect(self.x, self.draws, self.name, self.quantity)

    @override
    def build_content(self) -> ReportContent:
        return ReportContent(self._title, [*self.messages, "The median, and the central 50% and 90%."])

    def __repr__(self) -> str:
        summary = summarize_draws(self.draws)
        columns = {"median": summary.median, "5%": summary.lower, "95%": summary.upper}
        table = format_summary_table({self.name: self._format_labels()}, columns, summary.sd.max())
        return ReportContent(self._title, self.messages, table).render_text()

    @property
    def _title(self) -> str:
        return f"The {self.quantity} against {self.name}"

    def _format_labels(self) -> list[str]:
        """Return a label for each element of one draw."""
        labels = [f"{value}" if self.is_factor else f"{value:.6g}" for value in self.x]
        if self.categories:
            return [f"{label}: {category}" for label in labels for category in self.categories]
        return labels


def compute_curve(inputs: RegressionInputs, name: str, at: Mapping[str, Any], seed: Seed) -> Curve:
    """Return the expected outcome against the input `name`.

    The inputs in `at` are fixed at its values. The others are averaged over a random subset of the data's rows.
    """
    inputs.get_variable_column(name)
    if not isinstance(at, Mapping):
        raise ModelError("at= takes the other inputs' values by name.", 'As in at={"z": 0}.')
    averaged_names = set(inputs.names) - {*inputs.find_linked_inputs(other) for other in (name, *at)}
    row_count = _MAX_AVERAGED_ROW_COUNT if averaged_names else 1
    rows = np.sort(create_rng(seed, "rows").permutation(inputs.row_count)[:row_count])

    x, replacements = _build_grid(inputs, name, len(rows))
    replacements |= _build_fixed_columns(inputs, name, at, len(x) * len(rows))
    expected = inputs.compute_expected(np.tile(rows, len(x)), replacements, seed)
    averages = expected.reshape(*expected.shape[:-1], len(x), len(rows)).mean(axis=-1)

    messages = format_convergence_warnings(inputs.source.diagnostics.problems)
    if at:
        messages.append(f"{format_list(f'{other} = {value}' for other, value in at.items())}.")
    if averaged_names:
        messages.append(
            f"Averaged over {format_list(sorted(averaged_names))} in {len(rows):,} rows of the data."
        )
    return Curve(
        name=name,
        outcome=inputs.outcome,
        x=x,
        draws=np.moveaxis(averages, -1, 1),
        is_factor=inputs.is_factor(name),
        messages=tuple(messages),
        quantity=inputs.quantity,
        categories=inputs.categories,
    )


def _build_grid(
    inputs: RegressionInputs, name: str, repeat_count: int
) -> tuple[np.ndarray, dict[str, Column]]:
    """Return the values of the input `name` to evaluate, and columns that hold each of them `repeat_count` times."""
    column = inputs.columns[name]
    is_factor = inputs.is_factor(name)
    observed_rows = np.flatnonzero(~column.missing_mask)
    distinct_values, first_indices = np.unique(column.values[observed_rows], return_index=True)
    if is_factor and len(distinct_values) > _MAX_LEVEL_COUNT:
        raise ModelError(
            f"{name} has {len(distinct_values):,} levels, and a curve shows at most {_MAX_LEVEL_COUNT}."
        )
    has_few_integers = len(distinct_values) <= _GRID_SIZE and np.all(distinct_values % 1 == 0)
    if is_factor or has_few_integers:
        first_rows = observed_rows[first_indices]
        return column.take(first_rows).to_numpy(), inputs.take_linked_rows(
            name, np.repeat(first_rows, repeat_count)
        )
    numbers = column.to_numbers()
    x = np.linspace(np.nanmin(numbers), np.nanmax(numbers), _GRID_SIZE)
    if column.is_integer:
        x = np.round(x)
    return x, {name: replace(column, values=np.repeat(x, repeat_count), labels=None)}


def _build_fixed_columns(
    inputs: RegressionInputs, varied_name: str, at: Mapping[str, Any], row_count: int
) -> dict[str, Column]:
    """Return constant columns of length `row_count` for the values in `at`, and for the inputs that they determine."""
    columns = {}
    match_masks = {}  # the rows of the data that have each value
    for name, value in at.items():
        old_column = inputs.get_variable_column(name, varied_with=at)
        if name == varied_name or np.ndim(value):
            raise ModelError(
                f"at= takes one value each for inputs other than {varied_name}; got {name}={value!r:.40}."
            )
        columns[name] = read_column(name, [value] * row_count)
        # Appending converts the value to the column's own codes, whatever its spelling.
        codes = append_rows(old_column, columns[name].take([0]), 1).values
        match_masks[name] = codes[:-1] == codes[-1]
        if match_masks[name].any():
            columns |= inputs.take_linked_rows(name, np.full(row_count, match_masks[name].argmax()))
        elif inputs.is_factor(name):
            labels = [repr(label) for label in old_column.take(~old_column.missing_mask).factorize()[1]]
            hint = format_suggestion(repr(value), labels) or f"Its levels are {format_list(labels)}."
            raise ModelError(f"{name} has no level {value!r}.", f"{hint} fit.predict takes new groups.")
    for inner, outer in itertools.permutations(at, 2):
        if (
            outer in inputs.outer_groupings.get(inner, ())
            and not (match_masks[inner] & match_masks[outer]).any()
        ):
            raise ModelError(f"{inner} {at[inner]!r} is not in {outer} {at[outer]!r}.")
    return columns
