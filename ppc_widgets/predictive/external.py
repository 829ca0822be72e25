"""A predictive source without a model: named draws and data, with replications from outside the package."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np

from ppc_widgets.data.columns import read_column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import Location, ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.draws import Draws, count_draws
from ppc_widgets.graph.expression import create_reference
from ppc_widgets.graph.nodes import ExternalNode, Observation
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.merging import merge_statements
from ppc_widgets.language.syntax.overrides import apply_overrides
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.statement import CHECK_KEYWORDS, Statement
from ppc_widgets.language.syntax.symbol_table import SymbolTable
from ppc_widgets.predictive.replicator import Replicator, SimulatedBatch, choose_batch_size
from ppc_widgets.runtime.rng import BatchRng
from ppc_widgets.text import format_list

_NO_LOCATION = Location(1, "")
_INSPECTED_REPLICATION_COUNT = 20


@dataclass(frozen=True)
class FitOrigin:
    """Why a fit has no single model, for error messages: a `description` of the fit, and a `hint`."""

    description: str
    hint: str

    def reject(self, purpose: str, location: Location | None = None) -> NoReturn:
        """Raise the ModelError for `purpose`, a feature or a statement that needs a model."""
        raise ModelError(f"{purpose} needs a model, but this is {self.description}.", self.hint, location)


EXTERNAL_ORIGIN = FitOrigin(
    "an external fit", "Write the model with ppc.Model, and give it these draws: model.with_draws(...)."
)


@dataclass(frozen=True)
class Simulation:
    """A way to obtain replications.

    Attributes
    ----------
    simulate : callable
        Takes draw indices and a batch's random generator, and returns one replication for each index.
    description : str
        Completes the sentence "Each replication of y ...".
    max_batch_size : int
        The largest number of indices in one call.
    precomputed_count : int or None
        The number of replications, if they are stored and not simulated.
    """

    simulate: Callable[[np.ndarray, BatchRng], dict[str, np.ndarray]]
    description: str
    max_batch_size: int = 500
    precomputed_count: int | None = None

    @classmethod
    def wrap_precomputed(cls, replications: Mapping[str, np.ndarray]) -> Self:
        """Return a simulation that reads `replications`, each with shape (draw, *shape)."""

        def read_replications(draw_indices: np.ndarray, rng: BatchRng) -> dict[str, np.ndarray]:
            return {name: values[draw_indices] for name, values in replications.items()}

        count = len(next(iter(replications.values())))
        return cls(read_replications, "came ready-made, from its own draw", precomputed_count=count)


class ExternalContext(CheckContext):
    """Nodes without distributions, against which tests and displays can be compiled.

    Parameters
    ----------
    chains : mapping of str to ndarray
        The parameters' draws, each with shape (chain, step, *shape).
    observed : mapping
        The observed values of each node in `examples`.
    examples : mapping of str to ndarray
        Some replications of each observed node, which determine its shape and dtype.
    data : table, optional
        Other columns that checks may use.
    labels : mapping of str to tuple of str, optional
        The labels along the first axis of each node.
    template : Graph, optional
        Nodes take their levels and categories from its nodes of the same name.
    statements : sequence of Statement
        The tests and displays.
    origin : FitOrigin
        How error messages describe the fit.
    """

    def __init__(
        self,
        chains: Mapping[str, np.ndarray],
        observed: Mapping[str, Any],
        examples: Mapping[str, np.ndarray],
        data: object = None,
        *,
        labels: Mapping[str, tuple[str, ...]] | None = None,
        template: Graph | None = None,
        statements: Sequence[Statement] = (),
        origin: FitOrigin = EXTERNAL_ORIGIN,
    ) -> None:
        nodes = {
            name: ExternalNode(name, create_reference(name, values.shape[2:]), _NO_LOCATION)
            for name, values in chains.items()
        }
        for name, values in examples.items():
            nodes[name] = _build_observed_node(name, observed[name], values)
        notes = []
        for name, node in nodes.items():
            value = node.value
            if template is not None and name in template.nodes:
                template_value = template.nodes[name].value
                value = value.replace(
                    coordinates=template_value.coordinates, categories=template_value.categories
                )
            nodes[name] = replace(node, value=value, labels=(labels or {}).get(name))
            if node.missing_mask is not None:
                notes.append(f"{name}: {node.missing_mask.sum():,} of {node.missing_mask.size:,} missing.")

        initial_values = {name: values[0, :1] for name, values in chains.items()}
        graph = Graph(nodes, initial_values, tuple(notes))
        self.graph = replace(graph, initial_values={**initial_values, **graph.data})
        self.origin = origin
        self.statements = tuple(statements)
        self._observed = {f"the observed {name}": observed[name] for name in examples}
        self.namespace = self._align_rows(DataNamespace(data))
        self.scope = CheckScope(SymbolTable([]), self.namespace, self.graph)
        self.fingerprint = hashlib.sha256(
            b"".join(values.tobytes() for values in graph.data.values())
        ).digest()
        self.identity = self.fingerprint

    def extend(
        self,
        source: str,
        data: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        first_line: int = 1,
    ) -> Self:
        """Return a copy with the tests and displays in `source` and the columns in `data` added."""
        added = apply_overrides(parse_statements(source, first_line))
        for statement in added:
            if statement.kind not in CHECK_KEYWORDS:
                self.origin.reject(
                    "A new node" if statement.is_definition else statement.kind, statement.location
                )
        names = self._align_rows(self.namespace.create_child(data, variables))
        return self.replace_checks(merge_statements(self.statements, added), names)

    def _align_rows(self, names: DataNamespace) -> DataNamespace:
        """Register the observed data in `names`, so that columns that are read later must have the same rows."""
        for name, values in self._observed.items():
            names.read_column(name, values)
        return names

    def __repr__(self) -> str:
        return f"<The nodes of {self.origin.description}: {format_list(self.graph.nodes)}>"


def _build_observed_node(name: str, observed: object, examples: np.ndarray) -> ExternalNode:
    values = read_column(name, observed).to_numbers()
    if examples.shape[1:] != values.shape or not values.size:
        raise ModelError(
            f"{name} has shape {values.shape}, but a replication of it has shape {examples.shape[1:]}.",
            "Replications go along the first axis, as (draw, *y.shape).",
        )
    missing = np.isnan(values)
    if missing.all() or np.isinf(values).any():
        raise ModelError(f"{name} must hold finite numbers, not all of them missing.")
    examples = examples[:_INSPECTED_REPLICATION_COUNT]
    if np.array_equal(examples, examples.astype(np.float32), equal_nan=True) and np.any(examples % 1):
        # Otherwise the data would never tie with single-precision replications.
        values = values.astype(np.float32).astype(float)
    is_integer = all(np.array_equal(array, np.round(array), equal_nan=True) for array in (values, examples))
    filled_values = np.where(missing, values[~missing][0], values)
    observation = Observation(filled_values, missing if missing.any() else None)
    value = create_reference(name, values.shape, "integer" if is_integer else "real")
    return ExternalNode(name, value, _NO_LOCATION, observation=observation)


class ExternalReplicator(Replicator):
    """Replicates the observed nodes of `context` by `simulation`. It supports the default `design` only."""

    def __init__(
        self, context: ExternalContext, draws: Draws, simulation: Simulation, design: ReplicationDesign | None
    ) -> None:
        if design is not None:
            _require_default_design(design, context.origin)
        self.scope = context.scope
        self.draws = draws.flat
        self.count = simulation.precomputed_count or count_draws(self.draws)
        self.redrawn = list(self.graph.observed)
        self.outputs = self.redrawn
        self.can_share_draw = simulation.precomputed_count is None
        self.batch_size = min(simulation.max_batch_size, choose_batch_size(self.scope.size))
        self.description = f"Each replication of {format_list(self.redrawn)} {simulation.description}."
        self._simulation = simulation

    def simulate_batch(
        self, inputs: Mapping[str, Any], draw_indices: np.ndarray, rng: BatchRng
    ) -> SimulatedBatch:
        values = self._simulation.simulate(draw_indices, rng)
        undefined = np.zeros(len(draw_indices), bool)
        for name, node in self.graph.observed.items():
            if node.missing_mask is not None:
                values[name] = np.where(node.missing_mask, self.graph.data[name], values[name])
            undefined |= ~np.isfinite(values[name]).reshape(len(draw_indices), -1).all(axis=1)
        return SimulatedBatch(values, self.scope, undefined)


def _require_default_design(design: ReplicationDesign, origin: FitOrigin) -> None:
    for switch in design.switches.values():
        origin.reject("redraw" if switch.is_redrawn else "keep", switch.location)
    for statement in (*design.held_sums, *design.stopping_rules):
        origin.reject(statement.kind, statement.location)


@dataclass(frozen=True, eq=False)
class ExternalSource:
    """Draws and replications that another library, or the user's own sampler, produced."""

    context: ExternalContext
    draws: Draws
    diagnostics: Diagnostics
    simulation: Simulation

    def create_replicator(self, design: ReplicationDesign | None = None) -> ExternalReplicator:
        return ExternalReplicator(self.context, self.draws, self.simulation, design)

    def replace_context(self, context: CheckContext) -> Self:
        assert isinstance(context, ExternalContext)
        return replace(self, context=context)

    def require_model(self, purpose: str, location: Location | None = None) -> NoReturn:
        self.context.origin.reject(purpose, location)
