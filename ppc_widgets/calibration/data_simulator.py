"""Simulate data sets from a model, with the parameter values that generated them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.data.columns import read_column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.nodes import Node
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.conditioning import ensure_observed, get_observed_data
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.predictive.model_replicator import ModelReplicator
from ppc_widgets.runtime.rng import Seed, derive_seed
from ppc_widgets.text import format_list, format_suggestion


class SimulatedDataset(NamedTuple):
    """A `graph` that observes one simulated data set, and the true `values` of all its random nodes."""

    graph: Graph
    values: dict[str, np.ndarray]


def simulate_dataset(replicator: ModelReplicator, seed: Seed) -> SimulatedDataset:
    """Return one replication from `replicator` as a data set."""
    (batch,) = replicator.iterate_batches(1, derive_seed(seed, "data set"), max_batch_size=1)
    if batch.undefined[0]:
        raise ModelError("The simulated data overflowed, or never met the stopping rule.")
    graph = replicator.graph
    values = {name: batch.replicated[name][0] for name in graph.random if name in batch.replicated}
    variable_length = replicator.variable_length
    if variable_length is not None:
        row_count = int(batch.replicated[variable_length.length_node][0])
        graph = variable_length.build_resized_graph(row_count)
        for name in variable_length.nodes:
            values[name] = values[name][:row_count]
    return SimulatedDataset(graph.replace_observations(values), values)


class DataSimulator:
    """Draws parameters from their priors, and then data from the parameters.

    The model's own replication design is ignored, since calibration holds only for the joint prior distribution.

    Parameters
    ----------
    model : CompiledModel
        The generating model. It needs no data.
    true_values : mapping of str to array_like, optional
        Parameters that are fixed and not drawn.
    """

    def __init__(self, model: CompiledModel, true_values: Mapping[str, ArrayLike] | None = None) -> None:
        self.model = ensure_observed(model)
        graph = self.model.graph
        fixed_draws = _read_true_values(graph, {} if true_values is None else true_values)
        for name, node in graph.parameters.items():
            if name not in fixed_draws and not node.prototype.is_proper:
                raise ModelError(
                    f"{name} has an improper prior, {node.prototype.name}, from which nothing can be drawn.",
                    f'Give it a proper prior, such as a wide Normal, or a value: model.pretend({{"{name}": ...}}).',
                    node.location,
                )
        design = ReplicationDesign().redraw_nodes(graph.parameters).keep_nodes(fixed_draws)
        self.replicator = ModelReplicator(self.model.scope, fixed_draws, design)

    def simulate_dataset(self, seed: Seed) -> SimulatedDataset:
        """Return the data set that `seed` determines."""
        return simulate_dataset(self.replicator, seed)

    def export_data(self, graph: Graph) -> dict[str, np.ndarray]:
        """Return the data set that `graph` observes as a table: the predictors, and each outcome by node name."""
        symbol_table = self.model.symbol_table
        outcome_columns = {
            column for name in symbol_table.observes for column in symbol_table.find_observed_sources(name)
        }
        predictors = symbol_table.find_input_names(
            definition.expression for definition in symbol_table.definitions.values()
        )
        columns = {
            name: column.to_numpy()
            for name, column in self.model.namespace.columns.items()
            if name in predictors or name not in outcome_columns
        }
        return columns | get_observed_data(graph)


def _read_true_values(graph: Graph, true_values: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """Validate `true_values` against the parameters of `graph`, and return each as a batch of one draw."""
    if not isinstance(true_values, Mapping):
        raise ModelError(
            f"at= must map parameter names to values; got a {type(true_values).__name__}.",
            'Give the true values by name, as in {"mu": 0, "sigma": 1}.',
        )
    for name in true_values:
        if name not in graph.parameters:
            suggestion = format_suggestion(str(name), graph.parameters)
            raise ModelError(
                f"{name} is not a parameter of the model, so it cannot be given a value.",
                suggestion or f"There are {format_list(graph.parameters)}.",
            )
    return {name: _read_true_value(graph.nodes[name], value)[None] for name, value in true_values.items()}


def _read_true_value(node: Node, value: Any) -> np.ndarray:
    """Return `value`, which is a number, an array or a mapping by level, with the shape of `node`."""
    shape = node.value.shape
    coordinates = node.value.coordinates
    if coordinates is not None and hasattr(value, "keys"):
        missing_labels = [label for label in coordinates.labels if label not in value]
        if missing_labels:
            raise ModelError(f"{node.name} needs a value for {format_list(map(repr, missing_labels))}.")
        value = [value[label] for label in coordinates.labels]
    array = read_column(node.name, value).to_numbers()
    if array.shape not in ((), shape):
        raise ModelError(
            f"{node.name} has the shape {shape}, but its value in at= has the shape {array.shape}."
        )
    array = np.broadcast_to(array, shape)
    support = node.value.support
    if not np.isfinite(array).all() or (support is not None and not np.all(support.contains(array))):
        raise ModelError(f"{node.name} must be {support.describe() if support else 'finite'}, not {value!r}.")
    return array


def validate_same_outcomes(generating_model: CompiledModel, fitted_model: CompiledModel) -> None:
    """Raise ModelError unless both models observe the same nodes, with equal shapes and `observe` statements."""
    generated = _list_observations(generating_model)
    fitted = _list_observations(fitted_model)
    if generated != fitted:
        raise ModelError(
            f"The generating model has {_format_observations(generated)}, but the model in fit= has"
            f" {_format_observations(fitted)}.",
            "Both must observe the same nodes, in the same way.",
        )


class _ObservationSignature(NamedTuple):
    statement: str  # in canonical form; the node's name if it has no `observe` statement
    shape: tuple[int, ...]


def _list_observations(model: CompiledModel) -> dict[str, _ObservationSignature]:
    observes = model.symbol_table.observes
    return {
        name: _ObservationSignature(
            observes[name].canonical_text if name in observes else name, node.value.shape
        )
        for name, node in model.graph.observed.items()
    }


def _format_observations(observations: Mapping[str, _ObservationSignature]) -> str:
    return format_list(f"{statement} {shape}" for statement, shape in observations.values())
