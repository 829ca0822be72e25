"""Compile arithmetic, logical and comparison operators."""

import ast
import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

from ppc_widgets.data.labels import parse_number
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import DType, Expr, create_constant
from ppc_widgets.graph.ops.elementwise import (
    apply_elementwise,
    apply_predicate,
    broadcast_shapes,
    create_misalignment_error,
    logical_not,
)
from ppc_widgets.graph.ops.matrix import matmul
from ppc_widgets.language.compiler.builtins.elementwise import get_arithmetic_dtype
from ppc_widgets.language.compiler.coordinates import find_label_index
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.compiler.scope import Operand, PythonValue
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.runtime.backend import Array, xp

_ARITHMETIC_OPERATORS: dict[type[ast.operator], Callable[[Array, Array], Array]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISON_OPERATORS: dict[type[ast.cmpop], Callable[[Array, Array], Array]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Integer powers that are computed by multiplication, which is faster and has a gradient at negative bases.
_MULTIPLIED_EXPONENTS = range(2, 9)


class _Comparand(NamedTuple):
    operand: Operand
    node: ast.expr


def compile_binary_operator(compiler: OperandCompiler, node: ast.BinOp) -> Expr:
    """Compile `node`. The chain of left operands is a loop, so that a long sum does not recurse deeply."""
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    result = compiler.compile_numeric(chain[-1].left)
    for operation in reversed(chain):
        right = compiler.compile_numeric(operation.right)
        with compiler.locate_errors(operation):
            result = _apply_binary_operator(compiler.statement, operation, result, right)
    return result


def compile_unary_operator(compiler: OperandCompiler, node: ast.UnaryOp) -> Expr:
    operand = compiler.compile_numeric(node.operand)
    if isinstance(node.op, ast.Invert | ast.Not):
        return logical_not(operand)
    if isinstance(node.op, ast.UAdd):
        return operand
    return apply_elementwise(operator.neg, operand, dtype=get_arithmetic_dtype(operand))


def compile_boolean_operator(compiler: OperandCompiler, node: ast.BoolOp) -> Expr:
    """Compile `and` or `or` as an elementwise operation."""
    combine = operator.and_ if isinstance(node.op, ast.And) else operator.or_
    result = compiler.compile_numeric(node.values[0])
    for value in node.values[1:]:
        result = apply_predicate(
            lambda a, b: combine(a != 0, b != 0), result, compiler.compile_numeric(value)
        )
    return result


def compile_comparison(compiler: OperandCompiler, node: ast.Compare) -> Expr:
    """Compile a comparison of numbers or labels. A chain such as `a < b < c` is an elementwise conjunction."""
    comparands = [_Comparand(compiler.compile_operand(side), side) for side in (node.left, *node.comparators)]
    results = []
    for op, (left, right) in zip(node.ops, itertools.pairwise(comparands), strict=True):
        if type(op) not in _COMPARISON_OPERATORS:
            raise ModelError(
                "Compare with ==, !=, <, <=, > or >=.", "For several labels: (g == 'a') | (g == 'b')."
            )
        if _is_string(right.operand) or _is_numeric_label(right.operand, left.operand):
            left_value, right_value = _encode_comparands(compiler, left, right, op)
        else:
            right_value, left_value = _encode_comparands(compiler, right, left, op)
        results.append(apply_predicate(_COMPARISON_OPERATORS[type(op)], left_value, right_value))
    if len(results) == 1:
        return results[0]
    return apply_elementwise(_compute_conjunction, *results, dtype="boolean")


def _apply_binary_operator(statement: Statement, node: ast.BinOp, left: Expr, right: Expr) -> Expr:
    """Apply the operator of `node` to its compiled operands `left` and `right`."""
    op = node.op
    if isinstance(op, ast.MatMult):
        return matmul(left, right)
    if isinstance(op, ast.BitAnd | ast.Mult | ast.BitOr) and left.dtype == right.dtype == "boolean":
        function = xp.maximum if isinstance(op, ast.BitOr) else operator.mul
        return apply_elementwise(function, left, right, dtype="boolean")
    if isinstance(op, ast.BitXor):
        raise ModelError("^ is not a power in Python.", "Write x**2.")
    if type(op) not in _ARITHMETIC_OPERATORS:
        raise ModelError(
            "Bitwise operators are not defined for numbers.",
            "Put comparisons in brackets: (x > 0) & (y > 0).",
        )
    _validate_broadcast(statement, node, left, right)
    if isinstance(op, ast.Pow):
        return _apply_power(left, right)
    dtype: DType = "real" if isinstance(op, ast.Div) else get_arithmetic_dtype(left, right)
    return apply_elementwise(_ARITHMETIC_OPERATORS[type(op)], left, right, dtype=dtype)


def _apply_power(base: Expr, exponent: Expr) -> Expr:
    if exponent.is_constant and not exponent.shape and exponent.array in _MULTIPLIED_EXPONENTS:
        power = int(exponent.array)
        return apply_elementwise(lambda x: x**power, base, dtype=get_arithmetic_dtype(base))
    is_nonnegative = exponent.is_constant and (exponent.array >= 0).all()
    dtype: DType = get_arithmetic_dtype(base, exponent) if is_nonnegative else "real"
    return apply_elementwise(operator.pow, base, exponent, dtype=dtype)


def _validate_broadcast(statement: Statement, node: ast.BinOp, left: Expr, right: Expr) -> None:
    """Raise a ModelError that quotes the operands of `node` if `left` and `right` do not broadcast."""
    try:
        broadcast_shapes([left.shape, right.shape])
    except ModelError:
        for operand in (left, right):
            if operand.coordinates is not None:
                raise create_misalignment_error(operand.coordinates) from None
        raise ModelError(
            f"{statement.get_source(node.left)} has shape {left.shape} and {statement.get_source(node.right)} "
            f"has shape {right.shape}: they do not match."
        ) from None


def _encode_comparands(
    compiler: OperandCompiler, subject: _Comparand, other: _Comparand, op: ast.cmpop
) -> tuple[Expr, Expr]:
    """Return `subject` and `other` as numbers. If `other` is a label, both become codes of the subject's labels."""
    if _is_numeric_label(other.operand, subject.operand):
        codes = compiler.to_numeric(*subject)
        number = compiler.to_numeric(*other).array.item()
        numbers = [parse_number(label) for label in codes.categories or ()]
        index = find_label_index(number, numbers, compiler.statement.get_source(subject.node))
        return codes, create_constant(index)
    if isinstance(other.operand, PythonValue) and isinstance(other.operand.value, str):
        return _encode_label_comparison(compiler, subject, other.operand.value, op)
    return compiler.to_numeric(*subject), compiler.to_numeric(*other)


def _encode_label_comparison(
    compiler: OperandCompiler, subject: _Comparand, label: str, op: ast.cmpop
) -> tuple[Expr, Expr]:
    """Return the label codes of `subject`, and the code of `label`."""
    name = compiler.statement.get_source(subject.node)
    if isinstance(subject.operand, Expr):
        codes = subject.operand
        labels = codes.categories
        is_ordered = True
    else:
        column = compiler.to_column(*subject)
        column.require_distinct_labels()
        codes = compiler.create_constant(column, column.values, "integer")
        labels = column.labels
        is_ordered = column.is_ordered
    if labels is None:
        raise ModelError(f"{name} holds numbers, so it never equals the text {label!r}.")
    if not is_ordered and not isinstance(op, ast.Eq | ast.NotEq):
        raise ModelError(f"The labels of {name} have no order.", "Make it an ordered categorical.")
    return codes, create_constant(find_label_index(label, labels, name))


def _is_string(operand: Operand) -> bool:
    return isinstance(operand, PythonValue) and isinstance(operand.value, str)


def _is_numeric_label(operand: Operand, subject: Operand) -> bool:
    """Return whether `operand` is one number that is a label, because all categories of `subject` are numbers."""
    if not (isinstance(subject, Expr) and subject.categories and isinstance(operand, Expr)):
        return False
    return operand.is_constant and not operand.shape and None not in map(parse_number, subject.categories)


def _compute_conjunction(*conditions: Array) -> Array:
    return (sum(conditions) == len(conditions)) * 1.0
