"""Resolve a `ReplicationDesign` against a graph: the nodes that it redraws, the sums that it holds, and its summary."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ppc_widgets.errors import ModelError, attach_location
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.fixed_margins import sample_with_fixed_margins
from ppc_widgets.graph.nodes import RecurrentNode
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.replication_design import NodeSwitch, ReplicationDesign
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.text import format_list, format_plural, format_suggestion

_MAX_LISTED_NODES = 8


def find_redrawn_nodes(graph: Graph, design: ReplicationDesign) -> list[str]:
    """Return the nodes of `graph` that `design` redraws: the observed ones, those it names, and their descendants."""
    redrawn_names = set(graph.observed or graph.random)
    kept_names: set[str] = set()
    for name, switch in design.switches.items():
        if switch.is_redrawn and name == "all" and name not in graph.nodes:
            redrawn_names.update(graph.random)
            continue
        _validate_switch(graph, name, switch)
        if switch.is_redrawn:
            redrawn_names.add(name)
        else:
            kept_names.add(name)
    kept_names |= {name for name, node in graph.nodes.items() if node.owner_name in kept_names}
    redrawn_names -= kept_names
    redrawn_names |= graph.find_descendants(redrawn_names, stop=kept_names)
    if redrawn_names.isdisjoint(graph.random):
        location = next(
            (switch.location for switch in design.switches.values() if not switch.is_redrawn), None
        )
        raise ModelError("Every node is kept, so a replication would be a copy of the data.", "", location)
    return [name for name in graph.random if name in redrawn_names]


def describe_design(graph: Graph, redrawn_names: Iterable[str], clauses: Sequence[str] = ()) -> str:
    """Return a sentence such as "Each replication has 8 new schools (theta) and new y, with the same mu and tau.".

    `clauses` describe further constraints, and follow the nodes that are not in `redrawn_names`.
    """
    visible_names = [
        name
        for name, node in graph.nodes.items()
        if node.owner_name is None and node.value.name == name and not isinstance(node, RecurrentNode)
    ]
    new_names = [name for name in redrawn_names if name in visible_names]
    kept_names = [name for name in visible_names if name not in new_names]
    new_phrases = [_describe_redrawn_node(graph, name) for name in new_names]
    sentence = f"Each replication has {format_list(new_phrases, max_count=_MAX_LISTED_NODES)}"
    if kept_names:
        clauses = [f"the same {format_list(kept_names, max_count=_MAX_LISTED_NODES)}", *clauses]
    elif graph.parameters:
        sentence += ", all drawn from the prior"
    if clauses:
        sentence += f", with {format_list(clauses)}"
    return f"{sentence}."


def compile_held_sums(
    scope: CheckScope, statements: Sequence[Statement], redrawn_names: Sequence[str]
) -> dict[str, Expr]:
    """Return, for each node that the `hold` `statements` name, an expression that samples it given its sums."""
    partitions = defaultdict[str, list[np.ndarray]](list)
    locations = {}
    for statement in statements:
        with attach_location(statement.location):
            name, partition = _compile_partition(ExpressionCompiler(scope, statement))
            if name not in redrawn_names:
                raise ModelError(f"{name} is not redrawn, so there is nothing to hold.")
        partitions[name].append(partition)
        locations[name] = statement.location
    graph = scope.graph
    return {
        name: sample_with_fixed_margins(graph, graph.random[name], node_partitions, locations[name])
        for name, node_partitions in partitions.items()
    }


def _validate_switch(graph: Graph, name: str, switch: NodeSwitch) -> None:
    """Raise ModelError unless `name`, the target of `switch`, is a random node of `graph`."""
    if name not in graph.nodes:
        keyword = "redraw" if switch.is_redrawn else "keep"
        hint = format_suggestion(name, graph.random)
        raise ModelError(f"There is no node {name} to {keyword}.", hint, switch.location)
    if name not in graph.random:
        sources = graph.nodes[name].value.references | graph.nodes[name].parents
        hint = ""
        if sources:
            hint = f"Name what it is made of: {format_list(sorted(sources & graph.random.keys()), conjunction='or')}."
        raise ModelError(f"{name} is not random, so it has no switch.", hint, switch.location)


def _describe_redrawn_node(graph: Graph, name: str) -> str:
    coordinates = graph.nodes[name].value.coordinates
    if coordinates is None or name not in graph.parameters:
        return f"new {name}"
    column = coordinates.columns[0]
    if len(coordinates.columns) > 1:
        noun = f"combinations of {format_list(coordinates.columns)}"
    elif column.isalpha() and len(column) >= 3:  # probably a noun
        noun = format_plural(column)
    else:
        noun = f"levels of {column}"
    return f"{len(coordinates.labels):,} new {noun} ({name})"


def _compile_partition(compiler: ExpressionCompiler) -> tuple[str, np.ndarray]:
    """Return the node that a `hold` statement sums, and for each of its elements the index of its sum."""
    match call := compiler.statement.expression:
        case ast.Call(ast.Name(id="sum"), [ast.Name(id=name) as argument], keywords):
            compiler.compile_numeric(call)  # validates the arguments
        case _:
            raise ModelError(
                "Only the total or the margins of a node can be held exactly.",
                "Write hold sum(y), hold sum(y, by=row) or hold sum(y, axis=0).",
            )
    shape = compiler.compile_numeric(argument).shape
    sum_indices: np.ndarray = np.zeros(1, int)
    for keyword in keywords:
        if keyword.arg == "by":
            codes, _ = compiler.compile_column(keyword.value).factorize()
            sum_indices = codes.reshape(codes.shape + (1,) * (len(shape) - codes.ndim))
        else:
            flat_indices = np.arange(np.prod(shape)).reshape(shape)
            sum_indices = flat_indices.min(axis=compiler.compile_integer(keyword.value), keepdims=True)
    return name, np.broadcast_to(sum_indices, shape or (1,))
