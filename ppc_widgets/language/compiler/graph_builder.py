"""Compile a model's definitions, in dependency order, to the nodes of a `Graph`."""

import ast
import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.distributions import FAMILIES
from ppc_widgets.distributions.metadata import LabelKind
from ppc_widgets.errors import ModelError, attach_location
from ppc_widgets.graph.censoring import (
    create_censoring_family,
    get_censoring_node_name,
    get_entry_times,
    remove_censoring,
)
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.dependence import require_contiguous_increments
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr, create_constant, create_reference
from ppc_widgets.graph.nodes import (
    CensoringNode,
    DeterministicNode,
    Node,
    Observation,
    RandomNode,
    RecurrentNode,
)
from ppc_widgets.graph.ops.distribution import (
    build_distribution,
    build_moment,
    compute_residual,
    iterate_arguments,
)
from ppc_widgets.graph.ops.elementwise import broadcast_to
from ppc_widgets.graph.simulation import Simulator, require_simulator
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.data_scope import DataScope
from ppc_widgets.language.compiler.declarations import (
    Declaration,
    compile_declaration,
    validate_broadcast_shape,
)
from ppc_widgets.language.compiler.dependence import ArgumentValues, require_replicated_past
from ppc_widgets.language.compiler.distributions import DistributionCompiler
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.node_scope import NodeScope
from ppc_widgets.language.compiler.observations import ObservedData, read_censored_mask, read_observed
from ppc_widgets.language.compiler.predictor_validation import require_finite_predictors
from ppc_widgets.language.compiler.random_nodes import (
    compute_initial_value,
    evaluate_prototypes,
    find_initial_conditions,
    infer_layout,
)
from ppc_widgets.language.compiler.supports import (
    find_scalar_support,
    has_constant_support,
    snap_to_grid,
    snap_to_limits,
    validate_observation,
)
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.symbol_table import SymbolTable
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.text import format_suggestion

_MAX_LAG_DEPTH = 20


def build_graph(
    symbol_table: SymbolTable, namespace: DataNamespace, lengths: Mapping[str, int] | None = None
) -> Graph:
    """Compile the definitions in `symbol_table` over the data in `namespace`.

    `lengths` overrides the row count of some nodes, for replications that vary in length.
    """
    return ModelScope(symbol_table, namespace, lengths or {}).build_graph()


class ModelScope(NodeScope):
    """The scope of a model's definitions, which accumulates their nodes; see `build_graph` for the parameters.

    The topological order ignores dependencies through `lag`. A node that a lag reads before its turn is compiled on
    demand, or represented by a forward reference if its shape is known or it is part of a recurrence.
    """

    needs_complete_data = True

    def __init__(
        self, symbol_table: SymbolTable, namespace: DataNamespace, lengths: Mapping[str, int]
    ) -> None:
        super().__init__(symbol_table, namespace)
        self.lengths = lengths
        self.initial_values: dict[str, np.ndarray] = {}
        self.nodes: dict[str, Node] = {}
        self.aliases: dict[str, str] = {}  # the censored node of each `event=` column
        self._data_scope = DataScope(namespace, symbol_table.observes)
        self._observed_data: dict[str, ObservedData] = {}
        self._declarations: dict[str, Declaration | None] = {}
        self._compile_stack: list[str] = []
        self._forward_references: dict[str, Expr] = {}

    @property
    def compiled_names(self) -> set[str]:
        return set(self.nodes)

    def build_graph(self) -> Graph:
        """Compile all nodes, and raise ModelError if the graph cannot be replicated."""
        for name in self.symbol_table.order:
            self._compile_node(name)
        notes = [*data.notes for data in self._observed_data.values()]
        notes += self._describe_conditioned_rows()
        graph = Graph(self.nodes, self.initial_values, tuple(notes), self.aliases)
        for name in graph.observed:
            require_simulator(graph.random[name])
        require_contiguous_increments(graph)
        if not self.lengths:
            require_replicated_past(self)
        if graph.recurrent_nodes:
            with attach_location(graph.nodes[min(graph.recurrent_nodes)].location):
                # The constructor raises if a recurrence cannot be evaluated step by step.
                Simulator(graph, [name for name in graph.recurrent_nodes if name in graph.random])
        return graph

    def resolve_node(self, name: str, group_index: GroupIndex | None) -> Expr | None:
        if name not in self.symbol_table.definitions:
            return None
        if name not in self.nodes:
            is_random = self.symbol_table.definitions[name].kind == "~"
            if name in self._compile_stack or (is_random and self._get_known_shape(name) is not None):
                return self._get_forward_reference(name)
            self._compile_node(name)
        return self.adapt_to_groups(name, self.nodes[name].value, group_index)

    def compile_node_function(
        self, function: str, name: str, statement: Statement, group_index: GroupIndex | None = None
    ) -> Expr:
        if function == "missing" and (data := self._get_observed_data(name)):
            mask = data.observation.missing_mask
            return create_constant(np.zeros(data.observation.values.shape, bool) if mask is None else mask)
        node = self.nodes.get(name)
        if function in ("expected", "residual") and isinstance(node, RandomNode):
            node.require_numeric(function)
            mean = build_moment(remove_censoring(node), node.value.shape, "mean")
            mean = mean.replace(coordinates=node.value.coordinates)
            return mean if function == "expected" else compute_residual(node.prototype, node.value, mean)
        hint = "It belongs in a test or a display."
        if name not in self.node_names:
            hint = format_suggestion(name, self.node_names)
        raise ModelError(f"{function}({name}) cannot be used in this statement.", hint)

    def evaluate_arguments(
        self, namespace: DataNamespace, node_values: Mapping[str, np.ndarray]
    ) -> ArgumentValues:
        """Compile the statements over `namespace`, and evaluate each distribution's arguments and each recurrence.

        The nodes are at `node_values`, or else at their initial values. Call `build_graph` first.
        """
        scope = copy.copy(self)
        scope.namespace = namespace
        scope.initial_values = {**self.initial_values, **node_values}
        # Derived nodes are left out, so that they are compiled again over `namespace`.
        scope.nodes = {
            name: node for name, node in self.nodes.items() if not isinstance(node, DeterministicNode)
        }
        scope._compile_stack = []
        arguments = {}
        for name, node in list(scope.nodes.items()):
            if isinstance(node, CensoringNode):
                continue
            statement = self.symbol_table.definitions[name]
            if isinstance(node, RecurrentNode):
                expressions = [scope.compile_deterministic(statement, self._get_declaration(name))]
            else:
                compiler = scope._create_distribution_compiler(statement)
                distribution = compiler.compile_distribution(statement.expression)
                expressions = [expression for _, _, expression in iterate_arguments(distribution)]
            arguments[name] = [values[0] for values in Program(expressions).run(scope.initial_values)]
        return arguments

    def evaluate_observation(self, name: str, namespace: DataNamespace) -> np.ndarray:
        """Evaluate the right side of the `observe` statement of the node `name` over `namespace`."""
        observes = self.symbol_table.observes
        return (
            DataScope(namespace, observes).compile_column(observes[name], self._get_group_index(name)).values
        )

    def _compile_node(self, name: str) -> None:
        if name in self.nodes:
            return
        if len(self._compile_stack) > _MAX_LAG_DEPTH:
            raise ModelError(
                f"The lag dependency depth of {self._compile_stack[0]} exceeds {_MAX_LAG_DEPTH}."
            )
        statement = self.symbol_table.definitions[name]
        self._compile_stack.append(name)
        with attach_location(statement.location):
            node: Node
            if statement.kind == "~":
                node = self._compile_random_node(statement)
            else:
                node = self._compile_deterministic_node(statement)
            require_finite_predictors(
                node, self.symbol_table.definitions, self.namespace, self.initial_values
            )
            reference = self._forward_references.get(name)
            if reference is not None and node.value.shape != reference.shape:
                raise ModelError(
                    f"{name} has shape {node.value.shape}, but its recurrence through lag has {reference.shape}."
                )
        self._compile_stack.pop()
        self.nodes[name] = node

    def _compile_deterministic_node(self, statement: Statement) -> DeterministicNode | RecurrentNode:
        name = statement.name
        value = self.compile_deterministic(statement, self._get_declaration(name))
        if name in self.symbol_table.fixes and not value.is_constant:
            raise ModelError(
                f"fix needs a constant, but this value of {name} is random.", f"Write {name} = ... instead."
            )
        reference = self._forward_references.get(name)
        if reference is None:
            return DeterministicNode(name, value, statement.location)
        if value.missing_mask is not None:
            raise ModelError(f"{name} depends on its own past, so each lag in it needs start=.")
        validate_broadcast_shape(name, value.shape, reference.shape, "its recurrence")
        return RecurrentNode(
            name, reference, statement.location, recursion=broadcast_to(value, reference.shape)
        )

    def _compile_random_node(self, statement: Statement) -> RandomNode:
        name = statement.name
        declaration = self._get_declaration(name)
        data = self._get_observed_data(name)
        observation = data.observation if data else None
        compiler = self._create_distribution_compiler(statement)
        distribution = compiler.compile_distribution(statement.expression)
        if compiler.event_arguments and observation is not None:
            self._add_censoring_node(statement, compiler, observation, get_entry_times(distribution))
        shape, coordinates = infer_layout(compiler, distribution, declaration, observation)
        data_names = set(filter(self._is_complete_data, distribution.references))
        prototype, nan_prototype = evaluate_prototypes(distribution, shape, self.initial_values, data_names)
        if compiler.event_arguments and prototype.support.integer:
            raise ModelError(
                "event= is for continuous times.", "For counts, give each row's limit with upper=."
            )
        batch_shape = shape[: len(shape) - distribution.event_ndim]
        initial_condition_mask = find_initial_conditions(
            name, compiler.missing_masks, batch_shape, observation
        )

        if observation is not None and name not in self.lengths:
            observation = snap_to_limits(observation, nan_prototype)
            with attach_location(self.symbol_table.observes[name].location):
                validate_observation(name, observation, initial_condition_mask, prototype, nan_prototype)
            observation = snap_to_grid(observation, prototype)
        is_support_constant = has_constant_support(prototype, nan_prototype)
        has_known_bounds = is_support_constant and not compiler.event_arguments
        value = create_reference(
            name,
            shape,
            "integer" if prototype.support.integer else "real",
            coordinates=coordinates,
            categories=data.categories if data else None,
            support=find_scalar_support(prototype.support) if has_known_bounds else None,
        )
        if observation is None:
            self.initial_values[name] = compute_initial_value(prototype, shape)
        else:
            self.initial_values[name] = observation.values[None]
        return RandomNode(
            name,
            value,
            statement.location,
            distribution=distribution,
            prototype=prototype,
            has_constant_support=is_support_constant,
            observation=observation,
            initial_condition_mask=initial_condition_mask,
            length_node_name=self._get_length_node_name(name),
        )

    def _create_distribution_compiler(self, statement: Statement) -> DistributionCompiler:
        name = statement.name
        compiler = ExpressionCompiler(self, statement, self._get_group_index(name))
        shape = self._get_known_shape(name)
        censoring_limit = None
        if name in self.symbol_table.observes:
            censoring_limit = create_reference(get_censoring_node_name(name), shape or ())
        return DistributionCompiler(compiler, shape, censoring_limit)

    def _add_censoring_node(
        self,
        statement: Statement,
        compiler: DistributionCompiler,
        observation: Observation,
        entry_times: np.ndarray,
    ) -> None:
        """Add the auxiliary node of the censoring times, whose distribution is estimated from `event=`."""
        assert compiler.censoring_limit is not None
        event = compiler.event_arguments["event"]
        data_compiler = ExpressionCompiler(self._data_scope, statement)
        times = observation.values
        is_censored = read_censored_mask(data_compiler, event, observation)
        group_codes = np.zeros(times.shape)
        if "by" in compiler.event_arguments:
            group_codes, _ = data_compiler.compile_column(compiler.event_arguments["by"]).factorize()
            if group_codes.shape != times.shape:
                raise ModelError(f"by= has shape {group_codes.shape}, but the data have shape {times.shape}.")
        family = create_censoring_family(observation.to_nan_array(), is_censored, group_codes, entry_times)
        limits = np.where(is_censored, times, np.inf)
        name = get_censoring_node_name(statement.name)
        self.initial_values[name] = limits[None]
        self.nodes[name] = CensoringNode(
            name,
            compiler.censoring_limit,
            statement.location,
            distribution=build_distribution(family, [], {}),
            prototype=family(),
            observation=Observation(limits),
            owner_name=statement.name,
        )
        if isinstance(event, ast.Name):
            self.aliases[event.id] = statement.name

    def _is_complete_data(self, name: str) -> bool:
        """Return whether the referenced node `name` is observed without missing values, or holds censoring times."""
        if name not in self.symbol_table.definitions:
            return True
        data = self._get_observed_data(name)
        return data is not None and data.observation.missing_mask is None

    def _get_length_node_name(self, name: str) -> str | None:
        """Return the random node that gives the length of the node `name`, if there is one."""
        declaration = self._get_declaration(name)
        length_node_name = declaration.length_node_name if declaration else None
        observes = self.symbol_table.observes
        if length_node_name and observes and length_node_name not in observes:
            raise ModelError(f"{length_node_name} gives the size of {name}, so it must be observed or fixed.")
        return length_node_name

    def _get_declaration(self, name: str) -> Declaration | None:
        """Return the declaration of the node `name`, which is compiled on first use, with `lengths` applied."""
        if name not in self._declarations:
            statement = self.symbol_table.definitions[name]
            self._declarations[name] = (
                None  # `y[:]` counts the rows of y's data, which asks for this declaration
            )
            if statement.index:
                has_slice = any(isinstance(part, ast.Slice) for part in statement.index)
                row_count = self._count_rows(name) if has_slice else None
                self._declarations[name] = compile_declaration(ExpressionCompiler(self, statement), row_count)
        declaration = self._declarations[name]
        if declaration is not None and name in self.lengths:
            return replace(declaration, shape=(self.lengths[name], *declaration.shape[1:]))
        return declaration

    def _get_group_index(self, name: str) -> GroupIndex | None:
        declaration = self._get_declaration(name)
        return declaration.group_index if declaration else None

    def _count_rows(self, name: str) -> int | None:
        """Return the row count of the data of `name`, or else that of all observed nodes, or else of all columns."""
        observes = self.symbol_table.observes
        if name in observes:
            shapes = [self._get_known_shape(name)]
        elif observes:
            shapes = [self._get_known_shape(other) for other in observes]
        else:
            shapes = [
                np.shape(column) for column in self.namespace.data.values() if hasattr(column, "__len__")
            ]
        lengths = {shape[0] for shape in shapes if shape}
        return lengths.pop() if len(lengths) == 1 else None

    def _get_observed_data(self, name: str) -> ObservedData | None:
        """Return the data of the node `name`, which are read on first use, or None if it is not observed."""
        if name not in self.symbol_table.observes:
            return None
        if name not in self._observed_data:
            statement = self.symbol_table.observes[name]
            label_kind = _get_label_kind(self.symbol_table.definitions[name])
            group_index = self._get_group_index(name)
            with attach_location(statement.location):
                data = read_observed(self._data_scope, statement, label_kind, group_index)
            if name in self.lengths:  # only the shape of these values is used
                values = data.observation.values
                resized = np.resize(values, (self.lengths[name], *values.shape[1:]))
                data = replace(data, observation=Observation(resized))
            self._observed_data[name] = data
        return self._observed_data[name]

    def _get_known_shape(self, name: str) -> Shape | None:
        """Return the shape of the node `name` if its data or its declaration determine it."""
        if data := self._get_observed_data(name):
            return data.observation.values.shape
        declaration = self._get_declaration(name)
        return declaration.shape if declaration else None

    def _get_forward_reference(self, name: str) -> Expr:
        """Return a reference to the node `name`, which is not compiled yet, and give it a provisional value."""
        if name not in self._forward_references:
            shape = self._get_known_shape(name)
            if shape is None:
                shape = self._infer_recurrence_shape(name)
            declaration = self._get_declaration(name)
            data = self._get_observed_data(name)
            self._forward_references[name] = create_reference(
                name,
                shape,
                coordinates=declaration.coordinates if declaration else None,
                categories=data.categories if data else None,
            )
            self.initial_values[name] = data.observation.values[None] if data else np.full((1, *shape), 0.5)
        return self._forward_references[name]

    def _infer_recurrence_shape(self, name: str) -> Shape:
        """Return the largest shape among the observed nodes in the recurrence of `name`, or else among all known."""
        observes = self.symbol_table.observes
        parents = sorted({*self.symbol_table.find_parents(member) for member in self._compile_stack})
        candidates = [parent for parent in parents if parent in observes] or [*observes, *parents]
        shapes = [shape for candidate in candidates if (shape := self._get_known_shape(candidate))]
        if not shapes:
            raise ModelError(
                f"{name} depends on its own past, and its length is unknown.", f"Declare it: {name}[100]."
            )
        return max(shapes, key=np.prod)

    def _describe_conditioned_rows(self) -> Iterator[str]:
        """Yield a note for each node that has a lag along a time column, which may have gaps."""
        for name, node in self.nodes.items():
            mask = node.initial_condition_mask
            if mask is None:
                continue
            trees = self.symbol_table.find_trees([self.symbol_table.definitions[name].expression])
            subtrees = [*ast.walk(tree) for tree in trees]
            has_order = any(
                isinstance(subtree, ast.keyword) and subtree.arg == "order" for subtree in subtrees
            )
            if has_order or node.value.coordinates:
                yield (
                    f"{name}: conditioned on {mask.sum():,} of {mask.size:,} rows, which start a series or follow a"
                    " gap in time."
                )


def _get_label_kind(definition: Statement) -> LabelKind | None:
    """Return the `label_kind` of the family in `definition`, which is needed before its arguments are compiled."""
    match definition.expression:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in FAMILIES:
            return FAMILIES[name].label_kind
    return None
