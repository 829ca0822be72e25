"""Compile the declaration in brackets after a node's name: `b[3]`, `z[:]`, `a[county]` or `b[county, 2]`."""

import ast
from dataclasses import dataclass

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Coordinates, Expr, create_constant, validate_size
from ppc_widgets.language.compiler.coordinates import GroupIndex, create_group_index
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.syntax.trees import is_full_slice
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.validation import validate_integer

MAX_NODE_SIZE = 10_000_000


@dataclass(frozen=True)
class Declaration:
    """A node's declared shape.

    Attributes
    ----------
    shape : tuple of int
        The number of levels, if the declaration has columns, followed by the sizes.
    group_index : GroupIndex or None
        The levels of the first axis.
    length_node_name : str or None
        The random node that gives the length of the first axis, as `n` does in `y[n]`.
    """

    shape: Shape
    group_index: GroupIndex | None = None
    length_node_name: str | None = None

    @property
    def coordinates(self) -> Coordinates | None:
        return self.group_index.coordinates if self.group_index else None


def compile_declaration(compiler: OperandCompiler, row_count: int | None) -> Declaration:
    """Compile the declaration of `compiler.statement`. `row_count` is the size that `:` stands for, if known."""
    statement = compiler.statement
    columns: list[Column] = []
    sizes: list[int] = []
    length_node_name = None
    for position, part in enumerate(statement.index):
        with compiler.locate_errors(part):
            if isinstance(part, ast.Slice):
                if not is_full_slice(part) or row_count is None:
                    raise ModelError(
                        "[:] means one for each row, which needs observed data of one length.",
                        f"Give the size instead, as in {statement.name}[8].",
                    )
                sizes.append(row_count)
                continue
            operand = compiler.compile_operand(part)
            if position == 0 and isinstance(operand, Expr) and operand.name is not None and not operand.shape:
                length_node_name = operand.name
                operand = create_constant(compiler.scope.initial_values[length_node_name][0])
            column = compiler.to_column(operand, part)
            if column.values.ndim == 0:
                size = float(column.to_numbers())
                size = int(size) if size.is_integer() else size
                sizes.append(validate_integer(f"The size of {statement.name}", size, 1))
            elif column.values.ndim > 1 or sizes:
                raise ModelError("A node is declared by columns first and then by sizes, as in b[county, 2].")
            else:
                columns.append(column)
    group_index = create_group_index(columns, statement.name) if columns else None
    shape = (len(group_index.first_rows), *sizes) if group_index else tuple(sizes)
    if np.prod(shape, dtype=float) > MAX_NODE_SIZE:
        raise ModelError(
            f"{statement.name} would have the shape {shape}. A node has at most {MAX_NODE_SIZE:,} elements."
        )
    validate_size(shape)
    return Declaration(shape, group_index, length_node_name)


def validate_broadcast_shape(name: str, shape: Shape, target_shape: Shape, target_source: str) -> None:
    """Raise ModelError unless `shape`, of the right side, broadcasts to the `target_shape` of the node `name`.

    `target_source` says where that shape comes from, such as "its data".
    """
    trailing_sizes = zip(shape[::-1], target_shape[::-1], strict=False)
    if len(shape) > len(target_shape) or any(size not in (1, target) for size, target in trailing_sizes):
        raise ModelError(
            f"{name} has shape {target_shape} from {target_source}, but the right side has shape {shape}."
        )
