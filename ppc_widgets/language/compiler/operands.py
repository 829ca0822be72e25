"""`OperandCompiler`: compile a subtree and convert the result to a number, a column or an integer.

`operators`, `subscripts` and `calls` compile their operands through this base class. `ExpressionCompiler` completes
it by dispatching to them.
"""

import ast
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from ppc_widgets.data.columns import Column, is_data
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import DType, Expr, create_constant
from ppc_widgets.graph.ops.elementwise import fill_missing_with_nan
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.scope import Operand, PythonValue, Scope
from ppc_widgets.language.syntax.statement import Statement

_PREDEFINED_NAMES = frozendict(np=np, numpy=np, pi=np.pi, inf=np.inf)


class OperandCompiler(ABC):
    """Compiles subtrees of one statement. Each `node` parameter is such a subtree, and locates errors.

    Parameters
    ----------
    scope
        Resolves names.
    statement
        The statement that is compiled.
    group_index
        If the statement is declared by levels, each column is reduced to one value for each level.
    """

    def __init__(self, scope: Scope, statement: Statement, group_index: GroupIndex | None = None) -> None:
        self.scope = scope
        self.statement = statement
        self.group_index = group_index

    @property
    def row_compiler(self) -> Self:
        """A compiler for the same statement that reads columns by row."""
        return self if self.group_index is None else type(self)(self.scope, self.statement)

    @abstractmethod
    def compile_operand(self, node: ast.expr) -> Operand:
        """Compile `node` without converting the result."""

    def compile_numeric(self, node: ast.expr) -> Expr:
        return self.to_numeric(self.compile_operand(node), node)

    def compile_column(self, node: ast.expr) -> Column:
        return self.to_column(self.compile_operand(node), node)

    def compile_integer(self, node: ast.expr) -> int:
        value = self.compile_numeric(node)
        if not value.is_constant or value.size != 1 or not float(value.array.item()).is_integer():
            raise ModelError(
                f"Expected a constant integer; got {self.statement.get_source(node)}.",
                "",
                self.statement.get_location(node),
            )
        return int(value.array.item())

    def to_numeric(self, operand: Operand, node: ast.expr) -> Expr:
        """Convert `operand`, the result of compiling `node`, to an expression."""
        if isinstance(operand, Expr):
            return operand
        with self.locate_errors(node):
            column = self.to_column(operand, node)
            return self.create_constant(column, column.to_numbers(), _get_dtype(column))

    def to_column(self, operand: Operand, node: ast.expr) -> Column:
        """Convert `operand`, the result of compiling `node`, to a column. It must not be random."""
        with self.locate_errors(node):
            if isinstance(operand, Expr):
                text = self.statement.get_source(node)
                if not operand.is_constant:
                    raise ModelError(f"Expected a column of data, but {text} is random.")
                values = fill_missing_with_nan(operand).array
                return Column(text, values, operand.categories, is_boolean=operand.dtype == "boolean")
            column = self._read_column(operand)
            if not column.values.size:
                raise ModelError(f"{operand.name} is empty.")
            return self.group_index.reduce_column(column) if self.group_index else column

    def create_constant(self, column: Column, values: np.ndarray, dtype: DType) -> Expr:
        """Return a constant with `values`, the numbers or label codes of `column`, in which NaN means missing."""
        if self.scope.needs_complete_data:
            Column(column.name, values).require_complete("a predictor")
        is_missing = np.isnan(values)
        missing_mask = None
        if is_missing.any():
            values = np.where(is_missing, 1.0, values)
            missing_mask = create_constant(is_missing)
        coordinates = None
        if self.group_index and self.group_index.is_reduced(column):
            coordinates = self.group_index.coordinates
        return create_constant(values, dtype).replace(missing_mask=missing_mask, coordinates=coordinates)

    def resolve_input(self, name: str) -> PythonValue | None:
        """Return the column, variable or predefined value called `name`, if there is one. Nodes are ignored."""
        if name in self.scope.namespace:
            return PythonValue(name, self.scope.namespace.get_value(name))
        if name in _PREDEFINED_NAMES:
            return PythonValue(name, _PREDEFINED_NAMES[name])
        return None

    def locate_errors(self, node: ast.expr) -> _ErrorLocator:
        """Return a context manager that gives the location of `node` to any ModelError that has none."""
        return _ErrorLocator(self.statement, node)

    def _read_column(self, operand: PythonValue) -> Column:
        if isinstance(operand.value, Column):
            return operand.value
        if is_data(operand.value):
            return self.scope.namespace.read_column(operand.name, operand.value)
        description = "a function" if callable(operand.value) else f"of type {type(operand.value).__name__}"
        raise ModelError(f"Expected numbers, but {operand.name} is {description}.")


class _ErrorLocator:
    """Like `attach_location`, but computes the location only if there is an error."""

    def __init__(self, statement: Statement, node: ast.expr) -> None:
        self.statement = statement
        self.node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModelError) and error.location is None:
            error.location = self.statement.get_location(self.node)


def _get_dtype(column: Column) -> DType:
    if column.is_boolean:
        return "boolean"
    return "integer" if column.is_integer else "real"
