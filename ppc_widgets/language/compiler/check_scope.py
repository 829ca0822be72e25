"""The scope of tests and plots, in which an observed node has the missing values of the recorded data."""

import ast
import copy
from typing import Any, Self

import numpy as np

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError, attach_location
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr, create_constant, create_reference
from ppc_widgets.graph.nodes import Node, RandomNode
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.graph.ops.elementwise import (
    apply_predicate,
    broadcast_to,
    drop_metadata,
    fill_missing_with_nan,
    logical_not,
)
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.language.compiler import node_functions
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.declarations import compile_declaration
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.node_scope import NodeScope
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.symbol_table import SymbolTable
from ppc_widgets.language.syntax.trees import find_referenced_names
from ppc_widgets.runtime.rng import BatchRng
from ppc_widgets.text import format_suggestion

REPLICATED_PREFIX = "<rep>"  # before a node's name: its value on the replicated side of a discrepancy

_NUMERIC_NODE_FUNCTIONS = ("expected", "residual", "variance", "standardized", "chi_square")
_NODE_FUNCTION_BUILDERS = frozendict(
    expected=node_functions.build_expected,
    variance=node_functions.build_variance,
    residual=node_functions.build_residual,
    chi_square=node_functions.build_chi_square,
    cdf=node_functions.build_mid_cdf,
    ks=node_functions.build_ks,
    censored=node_functions.build_censored_indicator,
)


class CheckScope(NodeScope):
    """Resolves names to the nodes of `graph`, which was compiled from `symbol_table` and `namespace`.

    Attributes
    ----------
    values : dict of str to Expr
        The expression of each node that users can name, with its `missing_mask`.
    replicated_scope : CheckScope or None
        In a discrepancy, the scope of the argument of `rep`.
    """

    def __init__(self, symbol_table: SymbolTable, namespace: DataNamespace, graph: Graph) -> None:
        super().__init__(symbol_table, namespace)
        self.graph = graph
        self.initial_values: dict[str, Any] = {
            **graph.initial_values,
            RNG_NAME: BatchRng(np.random.default_rng(0), 1),
            **{REPLICATED_PREFIX + name: value for name, value in graph.initial_values.items()},
        }
        self.replicated_scope: CheckScope | None = None
        # All statements share one expression for each node, so it is evaluated, or sampled, once for each draw.
        self._completed: dict[str, Expr] = {}
        self._standardized: dict[str, Expr] = {}
        self.values: dict[str, Expr] = {}
        missing_masks = {name: self._build_missing_mask(node) for name, node in graph.nodes.items()}
        has_missing_values = any(mask is not None for mask in missing_masks.values())
        for name, node in graph.nodes.items():
            is_derived = node.value.name != name and not node.value.is_constant
            if has_missing_values and is_derived:
                self.values[name] = self._recompile_derived_node(node)
            elif node.owner_name is None:
                self.values[name] = node.value.replace(
                    missing_mask=missing_masks[name] or node.value.missing_mask
                )

    @property
    def size(self) -> int:
        """The total number of elements of all nodes."""
        return sum(node.value.size for node in self.graph.nodes.values())

    @property
    def node_names(self) -> list[str]:
        return list(self.values)

    def copy_scope(self) -> Self:
        """Return a copy that reads the current values of the user's variables which the model does not use."""
        return self.copy_with_namespace(self.namespace.create_child())

    def copy_with_namespace(
        self, namespace: DataNamespace, replicated_scope: CheckScope | None = None
    ) -> Self:
        scope = copy.copy(self)
        scope.namespace = namespace
        scope.replicated_scope = replicated_scope
        return scope

    def compile_statement(self, statement: Statement) -> Expr:
        """Compile the right side of a `test`, `discrepancy` or `stop` `statement`."""
        self.require_replicable(statement)
        with attach_location(statement.location):
            return ExpressionCompiler(self, statement).compile_numeric(statement.expression)

    def lower_for_evaluation(self, expression: Expr) -> Expr:
        """Return `expression` as a function of the random nodes alone, with NaN for its missing elements."""
        return self.graph.inline_recursions([fill_missing_with_nan(expression)])[0]

    def can_standardize(self, node: Node) -> bool:
        """Return whether `standardized` is defined for `node`."""
        if node.is_nominal or node.prototype is None:
            return False
        return node.prototype.has_cdf or not node.prototype.is_black_box

    def resolve_node(self, name: str, group_index: GroupIndex | None) -> Expr | None:
        if name in self.values:
            return self.adapt_to_groups(name, self.values[name], group_index)
        if name in self.graph.aliases:  # an event column is replicated along with its times
            return self.compile_event_indicator(self.graph.aliases[name])
        return None

    def compile_event_indicator(self, name: str) -> Expr:
        """Return the boolean expression that is true where the censored node `name` is an observed event."""
        return logical_not(
            node_functions.build_censored_indicator(self.graph.get_random_node(name), self.values[name])
        )

    def compile_node_function(
        self, function: str, name: str, statement: Statement, group_index: GroupIndex | None = None
    ) -> Expr:
        if name in self.values:
            if function == "missing":
                return self._build_missing_indicator(name)
            return self._build_distribution_function(function, name)
        compiler = ExpressionCompiler(self, statement, group_index)
        if function == "missing" and (column := compiler.resolve_input(name)) is not None:
            return create_constant(compiler.to_column(column, statement.expression).missing_mask)
        raise ModelError(
            f"{function} needs a node, and there is none named {name}.", format_suggestion(name, self.values)
        )

    def compile_replicated(self, node: ast.expr, statement: Statement) -> Expr:
        if self.replicated_scope is None:
            return super().compile_replicated(node, statement)
        graph = self.replicated_scope.graph
        value = ExpressionCompiler(self.replicated_scope, statement).compile_numeric(node)
        roots = graph.inline_recursions([value, value.missing_mask] if value.missing_mask else [value])
        names = {*root.references for root in roots} & graph.nodes.keys()
        references = {
            name: create_reference(REPLICATED_PREFIX + name, graph.nodes[name].value.shape) for name in names
        }
        roots = substitute_references(roots, references)
        return roots[0].replace(
            missing_mask=roots[1] if value.missing_mask else None,
            coordinates=value.coordinates,
            categories=value.categories,
            dtype=value.dtype,
        )

    def require_replicable(self, statement: Statement) -> None:
        """Raise ModelError if `statement` reads a column that holds observed data, as w does in `observe y = log(w)`.

        Columns are not replicated, so every replication would have the observed values.
        """
        table = self.symbol_table
        input_names = table.find_input_names([statement.expression]) - self.graph.aliases.keys()
        for name, event in table.event_expressions.items():
            event_names = find_referenced_names(event)
            if len(event_names) == 1 and event_names[0] in input_names:
                raise ModelError(
                    f"{event_names[0]} says which times of {name} are censored in the data, and would not be"
                    " replicated.",
                    f"Write censored({name}).",
                    statement.location,
                )
        input_names -= table.predictor_names
        columns = self.namespace.columns
        for name in table.observes:
            sources = columns.keys() & table.find_observed_sources(name)
            array_sources = [source for source in sources if columns[source].values.size > 1]
            if len(array_sources) == 1 and array_sources[0] in input_names:
                raise ModelError(
                    f"{array_sources[0]} is the data behind {name}, and columns are not replicated.",
                    f"Write it in terms of {name}.",
                    statement.location,
                )

    def _recompile_derived_node(self, node: Node) -> Expr:
        """Compile the statement of `node` in this scope, so that the missing masks of its parents propagate."""
        statement = self.symbol_table.definitions[node.name]
        declaration = None
        if statement.index:
            declaration = compile_declaration(ExpressionCompiler(self, statement), node.value.shape[0])
        return self.compile_deterministic(statement, declaration)

    def _build_missing_mask(self, node: Node) -> Expr | None:
        """Return the mask of the elements of `node` that are unrecorded, in the data or in a replication."""
        shape = node.value.shape
        if node.name in self.graph.length_node_names:  # a replication of variable length is padded
            row_indices = create_constant(np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1)))
            length = create_reference(self.graph.length_node_names[node.name], ())
            return broadcast_to(
                apply_predicate(lambda index, count: index >= count, row_indices, length), shape
            )
        indicator = self.graph.find_missingness_indicator(node.name)
        if indicator is not None and indicator.observation is not None and indicator.observation.indicator_of:
            _, one_means_missing = indicator.observation.indicator_of
            flags = drop_metadata(indicator.value).replace(dtype="boolean", categories=None)
            return flags if one_means_missing else logical_not(flags)
        return None if node.missing_mask is None else create_constant(node.missing_mask)

    def _build_missing_indicator(self, name: str) -> Expr:
        """Return `missing(name)`. The padding of a variable-length replication does not count as missing."""
        value = self.values[name]
        all_false = create_constant(np.zeros(value.shape, bool))
        if name in self.graph.length_node_names:
            return all_false.replace(missing_mask=value.missing_mask)
        return value.missing_mask or all_false

    def _build_distribution_function(self, function: str, name: str) -> Expr:
        """Return `function(name)` for one of the node functions that need the node's distribution."""
        node = self.graph.nodes[name]
        if not isinstance(node, RandomNode):
            reason = "is not random"
            if not self.symbol_table.definitions:
                reason = "comes from an external or averaged fit, which has no model"
            raise ModelError(f"{function}({name}) needs the family of {name}, but {name} {reason}.")
        if function in _NUMERIC_NODE_FUNCTIONS:
            node.require_numeric(function)
        if function == "completed":
            if name not in self._completed:
                self._completed[name] = node_functions.build_completed(self.graph, node)
            return self._completed[name]
        if function == "standardized":
            if name not in self._standardized:
                self._standardized[name] = node_functions.build_standardized(node, self.values[name])
            return self._standardized[name]
        return _NODE_FUNCTION_BUILDERS[function](node, self.values[name])
