"""The scope of expressions that read data only, such as the right side of `observe`."""

import ast
from collections.abc import Mapping

from ppc_widgets.data.columns import Column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.scope import Scope
from ppc_widgets.language.syntax.parser import parse_expression
from ppc_widgets.language.syntax.statement import Statement


class DataScope(Scope):
    """Resolves no nodes, so a node may share its name with the column that it observes.

    Attributes
    ----------
    observes : mapping of str to Statement
        The model's `observe` statements, for `missing(node)`.
    missing_queries : list of str
        The nodes that were arguments of `missing` since the list was last cleared.
    """

    def __init__(self, namespace: DataNamespace, observes: Mapping[str, Statement] = frozendict()) -> None:
        super().__init__(namespace)
        self.observes = observes
        self.missing_queries: list[str] = []

    def compile_node_function(
        self, function: str, name: str, statement: Statement, group_index: GroupIndex | None = None
    ) -> Expr:
        if function != "missing":
            return super().compile_node_function(function, name, statement)
        is_other_node = name in self.observes and self.observes[name] is not statement
        if (
            is_other_node and name not in self.missing_queries
        ):  # the second condition prevents infinite recursion
            self.missing_queries.append(name)
            return create_constant(self.compile_column(self.observes[name]).missing_mask)
        reference = ast.copy_location(ast.Name(name), statement.expression)
        return create_constant(
            ExpressionCompiler(self, statement, group_index).compile_column(reference).missing_mask
        )

    def compile_column(self, statement: Statement, group_index: GroupIndex | None = None) -> Column:
        """Evaluate the right side of `statement`, by level if it has a `group_index`."""
        return ExpressionCompiler(self, statement, group_index).compile_column(statement.expression)


def evaluate_column(namespace: DataNamespace, text: str) -> Column:
    """Evaluate the expression `text` on the data in `namespace`."""
    try:
        return DataScope(namespace).compile_column(parse_expression(text))
    except ModelError as error:
        error.location = None  # it refers to a placeholder statement, which the user did not write
        raise
