"""Posterior predictions for a user's table of new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import override

import numpy as np

from ppc_widgets.data.columns import Column, read_column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.ops.elementwise import drop_metadata
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.prediction.expectation import build_expectation, describe_expectation, get_categories
from ppc_widgets.prediction.predictor import MAX_PREDICTED_VALUES, NewDataPredictor
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.report import MappingReport, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.text import format_list, pluralize
from ppc_widgets.validation import validate_integer

_MAX_TABLE_ROWS = 12  # for each outcome
_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(MappingReport[np.ndarray]):
    """A mapping from node names to their draws on the new rows.

    Attributes
    ----------
    by_name : mapping of str to ndarray
        The outcomes and the other nodes that have a value for each row, with shape (draw, row). The draws of a
        nominal outcome are indices into its `categories`.
    outcomes : tuple of str
        The names of the outcomes.
    expected : mapping of str to ndarray
        Each outcome's mean given each draw. For a nominal outcome, the probabilities as (draw, row, category).
    categories : mapping of str to tuple
        The labels of each nominal outcome.
    messages : tuple of str
        The fit's problems, and notes on new groups and labeled outcomes.
    """

    by_name: Mapping[str, np.ndarray]
    outcomes: tuple[str, ...]
    expected: Mapping[str, np.ndarray]
    categories: Mapping[str, tuple[object, ...]]
    messages: tuple[str, ...]

    @staticmethod
    def combine_outcomes(parts: Sequence[tuple[Prediction, str]], name: str, order: np.ndarray) -> Prediction:
        """Concatenate one outcome of each prediction in `parts` under `name`, with the draws permuted by `order`."""
        draws = np.concatenate([prediction[outcome] for prediction, outcome in parts])[order]
        expected = {}
        if all(outcome in prediction.expected for prediction, outcome in parts):
            expected[name] = np.concatenate([prediction.expected[outcome] for prediction, outcome in parts])[
                order
            ]
        first, first_outcome = parts[0]
        categories = {name: first.categories[first_outcome]} if first_outcome in first.categories else {}
        messages = dict.fromkeys(message for prediction, _ in parts for message in prediction.messages)
        return Prediction({name: draws}, (name,), expected, categories, tuple(messages))

    @override
    def build_content(self) -> ReportContent:
        columns: dict[str, np.ndarray] = {}
        for name in self.outcomes:
            columns |= self._select_summarized_draws(name)
        summary = summarize_draws(np.column_stack(list(columns.values())))
        table = format_summary_table({"": list(columns)}, summary.to_columns(include_median=True), summary.sd)
        draw_count, row_count = self[self.outcomes[0]].shape[:2]
        title = f"{draw_count:,} predictions of {pluralize(row_count, 'new row')}"
        return ReportContent(title, self.messages, table)

    def _select_summarized_draws(self, name: str) -> dict[str, np.ndarray]:
        """Return the draws of the first elements of the outcome `name`, or of their probabilities, by label."""
        draw_count = len(self[name])
        if name not in self.categories:
            columns = self[name].reshape(draw_count, -1).T[:_MAX_TABLE_ROWS]
            return {f"{name}[{index}]": draws for index, draws in enumerate(columns)}
        labels = self.categories[name]
        probabilities = self.expected[name].reshape(draw_count, -1, len(labels))
        row_count = min(probabilities.shape[1], max(_MAX_TABLE_ROWS // len(labels), 1))
        return {
            f"P({name}[{index}] is {label!r})": probabilities[:, index, code]
            for index in range(row_count)
            for code, label in enumerate(labels)
        }


def predict_new_rows(source: ModelSource, rows: object, n: int, seed: Seed) -> Prediction:
    """Return `n` posterior predictions from `source` for `rows`: a table of inputs, or a number of rows."""
    validate_integer("n", n, 1)
    table = DataNamespace({} if isinstance(rows, Integral) else rows)
    new_columns = _read_new_columns(source.model, table)
    row_count = int(rows) if isinstance(rows, Integral) else _count_new_rows(new_columns, table)
    if row_count < 1:
        raise ModelError(f"There must be 1 or more new rows, not {row_count:,}.")
    if n * row_count > MAX_PREDICTED_VALUES:
        raise ModelError(
            f"n={n:,} predictions of {pluralize(row_count, 'new row')} exceed the limit of"
            f" {MAX_PREDICTED_VALUES:,} values.",
            "Use a smaller n or fewer rows.",
        )
    predictor = NewDataPredictor(source, new_columns, row_count)
    if measurements := _read_measurements(predictor, table):
        predictor = NewDataPredictor(source, new_columns | measurements, row_count)
        predictor.fit_all_rows(seed)
    return _simulate_prediction(predictor, n, seed)


def _read_new_columns(model: CompiledModel, table: DataNamespace) -> dict[str, Column]:
    """Return from `table` the inputs of `model`, and the columns of outcomes that other outcomes depend on."""
    graph = model.graph
    input_names = list(get_regression_structure(model).input_columns)
    if missing_names := [name for name in input_names if name not in table]:
        raise ModelError(
            f"The new rows lack {format_list(missing_names)}.",
            f"The model reads {format_list(input_names, _MAX_LISTED_COLUMNS)}.",
        )
    names = list(input_names)
    for outcome in graph.outcomes:
        if (graph.find_descendants([outcome]) - {outcome}) & graph.observed.keys():
            names += [name for name in model.symbol_table.find_observed_sources(outcome) if name in table]
    columns = {name: table.read_column(name, table.get_value(name)) for name in names}
    for name in input_names:
        _validate_matrix_columns(name, model.namespace.get_value(name), table.get_value(name))
        columns[name].require_complete("a predictor")
    return columns


def _validate_matrix_columns(name: str, old_value: object, new_value: object) -> None:
    """Raise ModelError if the input `name` is a data frame whose columns differ between the old and new rows."""
    old_names = list(getattr(old_value, "columns", ()))
    new_names = list(getattr(new_value, "columns", ()))
    if len(old_names) > 1 and new_names and old_names != new_names:
        raise ModelError(
            f"{name} had the columns {format_list(old_names, _MAX_LISTED_COLUMNS)}, and now has"
            f" {format_list(new_names, _MAX_LISTED_COLUMNS)}."
        )


def _count_new_rows(new_columns: Mapping[str, Column], table: DataNamespace) -> int:
    """Return the length of `new_columns`, or if the model reads none that of the first column of `table`."""
    columns = list(new_columns.values())
    if not columns and table.data:
        columns = [read_column(*next(iter(table.data.items())))]
    return max((len(column.values) for column in columns if column.values.ndim), default=1)


def _read_measurements(predictor: NewDataPredictor, table: DataNamespace) -> dict[str, Column]:
    """Return the columns in `table` of each outcome that measures a new latent value that a prediction needs."""
    model = predictor.source.model
    source_names = {
        outcome: [
            name
            for name in model.symbol_table.find_observed_sources(outcome)
            if name in predictor.extended_names
        ]
        for outcome in model.graph.outcomes
    }
    supplied = [
        outcome for outcome, names in source_names.items() if names and all(name in table for name in names)
    ]
    targets = [outcome for outcome in source_names if outcome not in supplied]
    if not targets:
        _validate_unambiguous_target(predictor, supplied)
    if not predictor.find_shared_latents(supplied, targets):
        return {}
    return {
        name: table.read_column(name, table.get_value(name))
        for outcome in supplied
        if predictor.find_shared_latents([outcome], targets)
        for name in source_names[outcome]
    }


def _validate_unambiguous_target(predictor: NewDataPredictor, outcomes: Sequence[str]) -> None:
    """Raise ModelError if one of `outcomes`, which are all in the new rows, would inform another."""
    for name in outcomes:
        others = [other for other in outcomes if other != name]
        for latent in predictor.find_shared_latents(others, [name]):
            if predictor.graph.nodes[latent].value.coordinates is None:
                raise ModelError(
                    f"The new rows have {format_list(outcomes)}, which all depend on {latent}, so it is unclear which"
                    " to predict.",
                    "Drop the column to predict. The others are used as measurements.",
                )


def _simulate_prediction(predictor: NewDataPredictor, draw_count: int, seed: Seed) -> Prediction:
    graph = predictor.graph
    total_row_count = predictor.old_row_count + predictor.new_row_count
    values = {}
    for name, node in graph.nodes.items():
        is_by_row = node.value.shape[:1] == (total_row_count,) and not node.value.coordinates
        if is_by_row and node.value.references and not node.owner_name:
            values[name] = drop_metadata(node.value)
    outcomes = {name: graph.get_random_node(name) for name in graph.outcomes if name in values}
    expectations = {
        name: build_expectation(node) for name, node in outcomes.items() if not node.prototype.is_black_box
    }
    arrays = predictor.evaluate_new_rows([*values.values(), *expectations.values()], draw_count, seed)

    messages = [
        *format_convergence_warnings(predictor.source.diagnostics.problems),
        *_describe_new_groups(predictor),
    ]
    for name, outcome in outcomes.items():
        if outcome.value.categories and not outcome.is_nominal:
            messages.append(f"The mean of {name} is the {describe_expectation(outcome)}.")
    return Prediction(
        by_name=dict(zip(values, arrays[: len(values)], strict=True)),
        outcomes=tuple(outcomes),
        expected=dict(zip(expectations, arrays[len(values) :], strict=True)),
        categories={name: get_categories(node) for name, node in outcomes.items() if node.is_nominal},
        messages=tuple(messages),
    )


def _describe_new_groups(predictor: NewDataPredictor) -> list[str]:
    """Return a message for each grouping that has levels in the new rows only."""
    new_levels = {}
    for name, node in predictor.old_graph.parameters.items():
        old_coordinates = node.value.coordinates
        new_coordinates = predictor.graph.nodes[name].value.coordinates
        if old_coordinates and new_coordinates:
            new_levels[old_coordinates.columns] = sorted(
                set(new_coordinates.names) - set(old_coordinates.names)
            )
    return [
        f"New {', '.join(columns)}, drawn from the population: {format_list(labels)}."
        for columns, labels in new_levels.items()
        if labels
    ]
