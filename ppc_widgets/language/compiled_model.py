"""A model's statements and data, compiled to a graph."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.graph_builder import build_graph
from ppc_widgets.language.formula.lowering import expand_formulas
from ppc_widgets.language.syntax.overrides import apply_overrides
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.statement import MODEL_KEYWORDS, Statement
from ppc_widgets.language.syntax.symbol_table import SymbolTable, index_by_name
from ppc_widgets.language.syntax.trees import find_referenced_names
from ppc_widgets.plots.svg.dag import Vertex
from ppc_widgets.text import format_list


class CompiledModel(CheckContext):
    """The graph that `statements` define over the data in `names`. Features take this in place of `Model`."""

    def __init__(self, statements: Sequence[Statement], names: DataNamespace) -> None:
        self.statements = tuple(statements)
        self.namespace = names
        index_by_name(
            [s for s in statements if s.kind in ("test", "discrepancy")], "tested"
        )  # rejects duplicates
        if not statements:
            raise ModelError("The model is empty.", "Write a statement, such as: mu ~ Normal(0, 1)")
        self.symbol_table = SymbolTable(statements)
        self.graph = build_graph(self.symbol_table, names)
        self.scope = CheckScope(self.symbol_table, names, self.graph)
        meanings = sorted(statement.canonical_text for statement in statements if _affects_graph(statement))
        self.fingerprint = hashlib.sha256(
            "\n".join(meanings).encode() + names.compute_digest(include_code=False)
        ).digest()
        # Computed now, before the variables of a user's function can change.
        self.identity = self.fingerprint + names.compute_digest(include_code=True)

    @classmethod
    def compile_source(cls, source: str, names: DataNamespace, first_line: int = 1) -> Self:
        """Compile the text `source`, whose lines are numbered from `first_line` in error messages."""
        statements = apply_overrides(parse_statements(source, first_line))
        return cls(expand_formulas([], statements, names), names)

    def extend(
        self,
        source: str,
        data: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        first_line: int = 1,
    ) -> Self:
        """Return the model with the statements in `source` and the columns in `data` added or replaced."""
        return self.extend_with_statements(
            apply_overrides(parse_statements(source, first_line)), data, variables
        )

    def extend_with_statements(
        self, added: Sequence[Statement], data: object = None, variables: Mapping[str, object] | None = None
    ) -> Self:
        """Return the model with the parsed statements `added` and the columns in `data` added or replaced."""
        graph_statements = [statement for statement in added if _affects_graph(statement)]
        words = set(re.findall(r"\w+", " ".join(statement.text for statement in graph_statements)))
        names = self.namespace.create_for_extension(data, variables, words)
        statements = expand_formulas(self.statements, added, names)
        if data is None and not graph_statements:
            return self.replace_checks(statements, names)
        model = type(self)(statements, names)
        if data is not None and not added and DataNamespace(data).data.keys().isdisjoint(names.used_values):
            raise ModelError(
                f"The new data have none of the model's columns, {format_list(names.columns, 12)}."
            )
        return model

    def replace_data(self, names: DataNamespace) -> Self:
        """Return the same statements compiled over the data in `names`."""
        return type(self)(self.statements, names)

    def count_rows(self) -> int:
        """Return the length that all outcomes share, or raise ModelError if they share none."""
        shapes = [self.graph.nodes[name].value.shape for name in self.graph.outcomes]
        lengths = {shape[0] for shape in shapes if shape}
        if len(lengths) != 1:
            raise ModelError(
                f"This needs data in rows of one table, and {format_list(self.graph.outcomes)} are not."
            )
        return lengths.pop()

    def select_rows(self, row_indices: np.ndarray) -> Self:
        """Return the model compiled over the rows `row_indices` of its data, which may repeat."""
        row_count = self.count_rows()
        columns = {
            name: column.take(row_indices)
            for name, column in self.namespace.columns.items()
            if column.values.shape[:1] == (row_count,)
        }
        return self.replace_data(self.namespace.replace_columns(columns))

    @property
    def source(self) -> str:
        """The text of the statements, with each formula expanded."""
        return "\n".join(dict.fromkeys(statement.text.strip() for statement in self.statements))

    @property
    def levels(self) -> dict[str | tuple[str, ...], list[object]]:
        """The labels of each column that declares a node; under a tuple of columns, their combinations."""
        labels: dict[str | tuple[str, ...], list[object]] = {}
        for node in self.graph.nodes.values():
            levels = node.value.coordinates
            if levels is not None:
                key = levels.columns if len(levels.columns) > 1 else levels.columns[0]
                labels[key] = list(levels.labels)
        return labels

    def build_vertices(self) -> list[Vertex]:
        """Return a vertex for each node, after those of the data columns that it reads."""
        vertices: dict[str, Vertex] = {}
        for name in self.symbol_table.order:
            statement = self.symbol_table.definitions[name]
            parents = self.symbol_table.find_parents(name, through_lags=False)
            lagged_parents = tuple(
                parent for parent in self.symbol_table.find_parents(name) if parent not in parents
            )
            columns = [
                used
                for used in find_referenced_names(statement.expression)
                if used in self.namespace.used_values and used not in self.graph.nodes
            ]
            for column in columns:
                vertices.setdefault(column, Vertex(column, column, "data"))
            role = self._get_role(statement)
            vertices[name] = Vertex(
                name, name + statement.index_text, role, (*parents, *columns), lagged_parents
            )
        return list(vertices.values())

    def _get_role(self, definition: Statement) -> Literal["observed", "parameter", "derived"]:
        if definition.name in self.graph.observed:
            return "observed"
        return "parameter" if definition.kind == "~" else "derived"


def _affects_graph(statement: Statement) -> bool:
    return statement.is_definition or statement.kind in (*MODEL_KEYWORDS, "formula")
