"""Compile subscripts: indexing by position or mask, lookup by label, and item access on Python objects."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from types import EllipsisType

import numpy as np

from ppc_widgets.data.columns import Column, is_data
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import Coordinates, Expr, create_constant
from ppc_widgets.graph.ops.elementwise import broadcast_shapes, drop_metadata
from ppc_widgets.graph.ops.indexing import apply_subscript
from ppc_widgets.language.compiler.coordinates import encode_combinations, find_coordinate_indices
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.compiler.python_calls import evaluate_cached, to_python_argument
from ppc_widgets.language.compiler.scope import Operand, PythonValue, Scope
from ppc_widgets.language.syntax.trees import get_index_parts, is_full_slice

type _IndexPart = Expr | slice | EllipsisType | None

# A shorter index of zeros and ones is plausible as positions.
_MIN_SUSPECTED_MASK_SIZE = 5


def compile_subscript(compiler: OperandCompiler, node: ast.Subscript) -> Operand:
    parts = get_index_parts(node)
    # In table[index], only the index is reduced to the levels of the statement. The table keeps its rows.
    has_array_index = bool(parts) and not isinstance(parts[0], ast.Slice | ast.Constant)
    table_compiler = compiler.row_compiler if has_array_index else compiler
    owner = table_compiler.compile_operand(node.value)
    if isinstance(owner, Expr):
        if owner.coordinates is not None and parts and not is_full_slice(parts[0]):
            return _compile_label_lookup(compiler, owner, owner.coordinates, parts)
    elif not is_data(owner.value) or get_table_columns(owner.value) is not None:
        return _compile_item_access(compiler, owner, node.slice)

    key = [_compile_index_part(compiler, part) for part in parts]
    if isinstance(owner, PythonValue):
        column = table_compiler.to_column(owner, node.value)
        if not column.is_numeric and (selection := _select_labels(column, key)) is not None:
            return PythonValue(ast.unparse(node), selection)
        if key and isinstance(key[0], Expr):
            _validate_default_row_labels(column, key[0])
    table = table_compiler.to_numeric(owner, node.value)
    if len(key) == 1 and _is_numeric_mask(compiler.scope, key[0], table):
        index_text = compiler.statement.get_source(parts[0])
        raise ModelError(
            f"{index_text} holds zeros and ones, which as an index would be the positions 0 and 1.",
            f"To select rows, write {compiler.statement.get_source(node.value)}[{index_text} == 1].",
        )
    return apply_subscript(table, key)


def _compile_index_part(compiler: OperandCompiler, node: ast.expr) -> _IndexPart:
    if isinstance(node, ast.Slice):
        bounds = (node.lower, node.upper, node.step)
        return slice(*(None if bound is None else compiler.compile_integer(bound) for bound in bounds))
    operand = compiler.compile_operand(node)
    if isinstance(operand, PythonValue) and (operand.value is None or operand.value is Ellipsis):
        return operand.value
    return compiler.to_numeric(operand, node)


def _compile_item_access(compiler: OperandCompiler, owner: PythonValue, key_node: ast.expr) -> PythonValue:
    """Evaluate `owner[key]` in Python, where `owner` is a table, a mapping or another object that is not an array."""
    key = to_python_argument(compiler, compiler.compile_operand(key_node), key_node)
    if isinstance(key, np.ndarray) and key.dtype.kind == "U":
        key = key.tolist()  # column names
    return evaluate_cached(compiler.scope.namespace, f"{owner.name}[{key!r}]", lambda: owner.value[key])


def _select_labels(column: Column, key: Sequence[_IndexPart]) -> Column | None:
    """Return `column[key]` for a column of labels, or None if `key` is random."""
    shape = column.values.shape
    flat_indices = apply_subscript(create_constant(np.arange(column.values.size).reshape(shape)), key)
    if not flat_indices.is_constant:
        return None
    return column.take(np.unravel_index(flat_indices.array.astype(int), shape))


def _validate_default_row_labels(column: Column, index: Expr) -> None:
    """Raise ModelError if `index` is an integer array and pandas would read it as labels of the Series `column`."""
    is_lookup = index.is_constant and index.shape and index.dtype != "boolean"
    if is_lookup and column.index is not None and list(column.index) != list(range(len(column.index))):
        raise ModelError(
            f"{column.name} has row labels of its own, so it is unclear whether these are labels or positions.",
            f"Write {column.name}.loc[...].to_numpy() for labels, or {column.name}.to_numpy()[...] for positions.",
        )


def _is_numeric_mask(scope: Scope, index: _IndexPart, table: Expr) -> bool:
    """Return whether `index` holds the numbers 0 and 1 for each row of `table`, and is thus meant as a mask."""
    if not isinstance(index, Expr) or index.dtype == "boolean":
        return False
    if index.shape != table.shape[:1] or index.size < _MIN_SUSPECTED_MASK_SIZE:
        return False
    if not index.references <= scope.initial_values.keys():
        return False
    return np.unique(evaluate_expression(drop_metadata(index), scope.initial_values)).tolist() == [0, 1]


def _compile_label_lookup(
    compiler: OperandCompiler, table: Expr, coordinates: Coordinates, parts: Sequence[ast.expr]
) -> Expr:
    """Compile `a[county]`, `a["Ramsey"]`, `a[age, state]` or `b[county, 0]`: labels first, then positions."""
    label_count = len(coordinates.columns)
    label_parts = parts[:label_count]
    if len(label_parts) < label_count or any(isinstance(part, ast.Slice) for part in label_parts):
        name = coordinates.node_name
        raise ModelError(
            f"{name} is looked up by label, as in {name}[{', '.join(coordinates.columns)}], and not by position."
        )
    columns = [_compile_labels(compiler, part) for part in label_parts]
    shape = broadcast_shapes([column.values.shape for column in columns])
    columns = [replace(column, values=np.broadcast_to(column.values, shape)) for column in columns]
    codes, _, labels = encode_combinations(columns)
    index = create_constant(find_coordinate_indices(labels, coordinates)[codes])
    if compiler.group_index is not None and shape == compiler.group_index.first_rows.shape:
        index = index.replace(coordinates=compiler.group_index.coordinates)
    positions = [_compile_index_part(compiler, part) for part in parts[label_count:]]
    return apply_subscript(table, [index, *positions]).replace(coordinates=index.coordinates)


def _compile_labels(compiler: OperandCompiler, node: ast.expr) -> Column:
    """Compile `node` to a column. A string literal becomes a scalar column with that one label."""
    operand = compiler.compile_operand(node)
    if isinstance(operand, PythonValue) and isinstance(operand.value, str):
        return Column(operand.name, np.zeros(()), (operand.value,))
    return compiler.to_column(operand, node)
