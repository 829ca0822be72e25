"""Simulate a fitted model on additional rows.

The model is compiled again with the new rows appended to the old. The elements that the fit has draws of are kept
and the others are simulated, so a new group comes from its population and a time series continues from its end.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from types import EllipsisType

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.concatenation import append_rows
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import build_full_factor
from ppc_widgets.graph.evaluator import Program, evaluate_expression
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.nodes import Node
from ppc_widgets.graph.simulation import Simulator
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.factors import validate_known_levels
from ppc_widgets.prediction.forecast_steps import validate_forecast_steps
from ppc_widgets.predictive.replicator import choose_batch_size
from ppc_widgets.predictive.source import ModelSource, fit_model
from ppc_widgets.runtime import progress
from ppc_widgets.runtime.rng import BatchRng, Seed, create_rng, derive_seed
from ppc_widgets.text import format_list

MAX_PREDICTED_VALUES = 200_000_000
_BATCH_FACTOR = 4  # relative to the batches of replications
_RECURRENT_BATCH_FACTOR = 50  # a loop pays for each time step once for the whole batch

type _Index = slice | np.ndarray | EllipsisType  # along a node's first axis


class NewDataPredictor:
    """The model of a fit, extended by new rows.

    Parameters
    ----------
    source : ModelSource
        The fit.
    new_columns : mapping of str to Column
        The inputs of the new rows, and the columns of any outcomes that are known in them.
    new_row_count : int
        The number of new rows.

    Attributes
    ----------
    old_graph, graph : Graph
        The model of the old rows, and of all rows.
    old_row_count : int
        The number of old rows, which come first.
    extended_names : set of str
        The columns that have the new rows appended.
    """

    def __init__(self, source: ModelSource, new_columns: Mapping[str, Column], new_row_count: int) -> None:
        old_model = source.model
        self.source = source
        self.old_graph = old_model.graph
        self.old_row_count = old_model.count_rows()
        self.new_row_count = new_row_count
        for name, node in self.old_graph.nodes.items():
            if node.length_node_name or self.old_graph.find_missingness_indicator(name):
                raise ModelError(
                    f"New rows cannot be predicted, since the model includes the number of rows of {name} or"
                    " which of them are missing."
                )
        columns = {
            name: append_rows(column, new_columns.get(name), new_row_count)
            for name, column in old_model.namespace.columns.items()
            if name in old_model.namespace.used_values and column.values.shape[:1] == (self.old_row_count,)
        }
        self.extended_names = set(columns)
        self._model = _compile_extended_model(old_model, columns)
        self.graph = self._model.graph
        # For each random node, the elements that `source` has data or draws of.
        self._fitted_indices = {
            name: _find_old_indices(self.old_graph.nodes[name], node)
            for name, node in self.graph.random.items()
            if not node.owner_name
        }
        self._simulator = self._build_simulator()
        self._validate_old_rows_unchanged()

    def find_shared_latents(self, measured: Collection[str], targets: Collection[str]) -> list[str]:
        """Return the parameters with new elements on which both the `measured` and the `targets` outcomes depend.

        A dependence of `targets` through one of `measured` does not count.
        """
        target_ancestors = set[str]()
        stack = list(targets)
        while stack:
            parents = self.graph.nodes[stack.pop()].parents - target_ancestors - set(measured)
            target_ancestors |= parents
            stack.extend(parents)
        shared = target_ancestors & self.graph.find_ancestors(measured) & self.old_graph.parameters.keys()
        return [
            name
            for name in sorted(shared)
            if self.graph.nodes[name].value.shape != self.old_graph.nodes[name].value.shape
        ]

    def fit_all_rows(self, seed: Seed) -> None:
        """Replace `source` by a fit that includes the new rows, whose measurements inform their latent values."""
        self.source = fit_model(self._model, derive_seed(seed, "new rows"))
        for name in self._fitted_indices:
            if name in self.graph.parameters or self.graph.needs_imputation(name):
                self._fitted_indices[name] = ...
        self._simulator = self._build_simulator()

    def evaluate_new_rows(self, expressions: Sequence[Expr], draw_count: int, seed: Seed) -> list[np.ndarray]:
        """Return the new rows of each of `expressions` in `draw_count` simulations, with shape (draw, row, ...)."""
        values_per_row = sum(expression.size // expression.shape[0] for expression in expressions)
        if draw_count * values_per_row * self.new_row_count > MAX_PREDICTED_VALUES:
            raise ModelError(
                f"{draw_count:,} predictions of {self.new_row_count:,} rows would hold over"
                f" {MAX_PREDICTED_VALUES:,} values."
            )
        program = Program(self.graph.inline_recursions(expressions))
        rng = create_rng(seed, "prediction")
        order = np.resize(rng.permutation(self.source.draws.count), draw_count)
        batch_factor = _RECURRENT_BATCH_FACTOR if self.graph.recurrent_nodes else _BATCH_FACTOR
        batch_size = choose_batch_size(max(self._simulator.max_element_count // batch_factor, 1))
        batches: list[list[np.ndarray]] = [[] for _ in expressions]
        with progress.track_progress() as report_progress:
            for start in range(0, draw_count, batch_size):
                report_progress(start / draw_count, "Predicting")
                draw_indices = order[start : start + batch_size]
                outputs = program.run(self._simulate_batch(draw_indices, rng))
                for output, output_batches in zip(outputs, batches, strict=True):
                    all_rows = np.broadcast_to(output, (len(draw_indices), *output.shape[1:]))
                    # A view would keep the old rows in memory.
                    output_batches.append(all_rows[:, self.old_row_count :].copy())
        return [np.concatenate(output_batches) for output_batches in batches]

    def _build_simulator(self) -> Simulator:
        """Return a simulator of the elements that are neither observed nor fitted."""
        known_masks = {}
        for name, indices in self._fitted_indices.items():
            node = self.graph.nodes[name]
            if node.observation and node.missing_mask is None:
                continue
            known_mask = np.zeros(node.value.shape, bool) if node.missing_mask is None else ~node.missing_mask
            known_mask[indices] = True
            if not known_mask.all():
                known_masks[name] = known_mask
        return Simulator(self.graph, known_masks.keys(), known_masks=known_masks)

    def _simulate_batch(self, draw_indices: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return every random node on all rows, for the posterior draws `draw_indices`."""
        draws = self.source.draws.flat
        # Censoring times are infinite, since the event time itself is predicted.
        inputs = {
            name: np.full((1, *node.value.shape), np.inf)
            for name, node in self.graph.random.items()
            if node.owner_name
        }
        for name, indices in self._fitted_indices.items():
            values = self.graph.data.get(name, self.graph.initial_values[name])
            if name in draws:
                values = np.repeat(values, len(draw_indices), axis=0)
                values[:, indices] = draws[name][draw_indices]
            inputs[name] = values
        return inputs | self._simulator.run(inputs, BatchRng(rng, len(draw_indices)))

    def _validate_old_rows_unchanged(self) -> None:
        """Raise ModelError if appending the rows changed the log density of an old element, in one draw."""
        extended_values = self._simulate_batch(np.zeros(1, int), np.random.default_rng(0))
        old_values = {
            name: extended_values[name][:, self._fitted_indices.get(name, slice(self.old_row_count))]
            for name in self.old_graph.random
        }
        for name, indices in self._fitted_indices.items():
            old_terms = _compute_log_density_terms(self.old_graph, name, old_values)
            new_terms = _compute_log_density_terms(self.graph, name, extended_values)
            if new_terms.ndim:
                new_terms = new_terms[indices]
            if not np.allclose(old_terms, new_terms, rtol=1e-9, atol=1e-9, equal_nan=True):
                raise ModelError(
                    f"New rows would change the distribution of {name} in the old rows.",
                    "Its statement summarises, sorts or ranks the rows. Make that a column of the data first.",
                    self.old_graph.nodes[name].location,
                )


def _compile_extended_model(model: CompiledModel, columns: Mapping[str, Column]) -> CompiledModel:
    """Return `model` over the extended `columns`. Summaries of the data, such as mean(x), keep their old values."""
    namespace = model.namespace.replace_columns(columns, freeze_summaries=True)
    validate_known_levels(model, namespace)
    validate_forecast_steps(model, columns)
    try:
        return model.replace_data(namespace)
    except ModelError as error:
        _validate_ordered_labels(model, columns)
        hint = (
            f"The new rows follow the {model.count_rows():,} old ones. They need inputs that are plain columns."
            f" {error.hint}"
        )
        raise ModelError(f"With the new rows: {error.problem}", hint.strip(), error.location) from error


def _validate_ordered_labels(model: CompiledModel, columns: Mapping[str, Column]) -> None:
    """Raise ModelError if a new label in `columns` has no rank in an ordered column whose order `model` needs."""
    for name, column in columns.items():
        old_column = model.namespace.columns[name]
        if column.is_ordered or not old_column.is_ordered:
            continue
        unordered = {name: replace(old_column, is_ordered=False)}
        try:
            model.replace_data(model.namespace.replace_columns(unordered))
        except ModelError as error:
            old_labels = old_column.labels or ()
            new_labels = [repr(label) for label in column.labels or () if label not in old_labels]
            raise ModelError(
                f"{format_list(new_labels)} in the new rows has no rank in the order of {name}.",
                f"Its levels are {format_list(map(repr, old_labels))}.",
            ) from error


def _find_old_indices(old_node: Node, new_node: Node) -> _Index:
    """Return the indices of the elements of `old_node` along the first axis of its extension `new_node`."""
    old_value = old_node.value
    new_value = new_node.value
    is_single_event = new_node.distribution is None or new_node.distribution.event_ndim == new_value.ndim
    if is_single_event and new_value.shape != old_value.shape:
        raise ModelError(
            f"{old_node.name} is one vector over all rows, so new ones cannot be added.",
            "",
            old_node.location,
        )
    if old_value.coordinates is None or new_value.coordinates is None:
        return slice(old_value.shape[0]) if old_value.shape else ...
    indices = {label: index for index, label in enumerate(new_value.coordinates.labels)}
    return np.array([indices[label] for label in old_value.coordinates.labels])


def _compute_log_density_terms(graph: Graph, name: str, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the log density of each row of the node `name`, given a batch of one draw in `values`."""
    return evaluate_expression(build_full_factor(graph, name).build_log_density(), values)[0]
