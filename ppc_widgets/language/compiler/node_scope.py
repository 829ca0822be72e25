"""The base class of the scopes that resolve a model's nodes."""

from collections.abc import Collection

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.ops.elementwise import broadcast_to, find_common_coordinates
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.declarations import Declaration, validate_broadcast_shape
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.scope import Scope
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.symbol_table import SymbolTable


class NodeScope(Scope):
    """Compiles the derived nodes of `symbol_table`, for both `ModelScope` and `CheckScope`."""

    name_description = "a node, a column of the data or a variable"

    def __init__(self, symbol_table: SymbolTable, namespace: DataNamespace) -> None:
        super().__init__(namespace)
        self.symbol_table = symbol_table

    @property
    def node_names(self) -> Collection[str]:
        return self.symbol_table.definitions

    def adapt_to_groups(self, name: str, value: Expr, group_index: GroupIndex | None) -> Expr:
        """Return `value`, the node `name`. If it is derived by row, compile it again by level of `group_index`."""
        statement = self.symbol_table.definitions.get(name)
        if group_index is None or statement is None or statement.kind != "=":
            return value
        if value.coordinates or value.shape[:1] != group_index.codes.shape:
            return value
        return ExpressionCompiler(self, statement, group_index).compile_numeric(statement.expression)

    def compile_deterministic(self, statement: Statement, declaration: Declaration | None) -> Expr:
        """Compile the right side of the `=` `statement`, broadcast to its `declaration`."""
        if declaration is None:
            return ExpressionCompiler(self, statement).compile_numeric(statement.expression)
        value = ExpressionCompiler(self, statement, declaration.group_index).compile_numeric(
            statement.expression
        )
        validate_broadcast_shape(statement.name, value.shape, declaration.shape, "its declaration")
        declared_axes = Expr(declaration.shape, coordinates=declaration.coordinates)
        find_common_coordinates([value, declared_axes], declared_axes.ndim)  # raises if they are misaligned
        return broadcast_to(value, declaration.shape).replace(coordinates=declaration.coordinates)
