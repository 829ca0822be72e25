"""`Scope`, which resolves the names in an expression, and the operands that names resolve to.

Its subclasses are `DataScope` for `observe`, `ModelScope` for definitions, and `CheckScope` for tests and displays.
"""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.syntax.statement import Statement

# Built-in functions whose meaning depends on the scope. All but `rep` take the name of a node.
NODE_FUNCTIONS = (
    "expected",
    "residual",
    "standardized",
    "variance",
    "missing",
    "censored",
    "completed",
    "cdf",
    "chi_square",
    "ks",
    "rep",
)


@dataclass(frozen=True, eq=False)
class PythonValue:
    """An operand that is not converted to an expression yet: data, a string, a function or a module."""

    name: str  # for error messages
    value: Any


type Operand = Expr | PythonValue


class Scope:
    """A scope with data and no nodes. Subclasses add the nodes of a model or of its checks.

    Attributes
    ----------
    namespace : DataNamespace
        The user's data and variables.
    initial_values : mapping of str to array
        One value of each random node, with a batch axis of length 1, at which expressions are probed.
    name_description : str
        What a name can be, for the error about an unknown name.
    needs_complete_data : bool
        Whether a missing value in a column is an error. Otherwise it sets the expression's `missing_mask`.
    """

    name_description = "a column of the data or a variable"
    needs_complete_data = False

    def __init__(self, namespace: DataNamespace) -> None:
        self.namespace = namespace
        self.initial_values: Mapping[str, Any] = {}

    @property
    def node_names(self) -> Collection[str]:
        return ()

    @property
    def compiled_names(self) -> set[str]:
        """The nodes whose compilation is complete, so that their initial values are in their supports."""
        return set()

    def resolve_node(self, name: str, group_index: GroupIndex | None) -> Expr | None:
        """Return the node `name` as read by a statement with `group_index`, or None if there is no such node."""
        return None

    def compile_node_function(
        self, function: str, name: str, statement: Statement, group_index: GroupIndex | None = None
    ) -> Expr:
        """Compile `function(name)`, one of `NODE_FUNCTIONS`, in `statement`, which has `group_index`."""
        raise ModelError(f"{function}({name}) cannot be used here.")

    def compile_replicated(self, node: ast.expr, statement: Statement) -> Expr:
        """Compile `rep(node)` in `statement`."""
        raise ModelError("rep(...) belongs in a discrepancy.", "A test is evaluated on both sides by itself.")
