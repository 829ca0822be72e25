"""Structural hashes of expressions, which tell whether two models have a term in common."""

import hashlib
import inspect
import operator
from collections.abc import Callable
from types import CodeType

import numpy as np

from ppc_widgets.graph.expression import Expr, walk_expressions
from ppc_widgets.graph.linear_terms import LINK_ARGUMENT_NAME
from ppc_widgets.graph.op_metadata import Op
from ppc_widgets.graph.ops.distribution import DistributionOp
from ppc_widgets.graph.ops.scan import ScanOp

_MAX_CLOSURE_DEPTH = 3


def hash_expression(expr: Expr, describe_node: Callable[[str], str]) -> str:
    """Return a digest of `expr` that ignores the order of operands in sums and products, and of keyword arguments.

    `describe_node(name)` is hashed in place of a reference's name, so that renaming a node need not change the digest.
    """
    digests: dict[Expr, str] = {}
    flattened_operands: dict[Expr, list[str]] = {}  # of each sum or product, with nested ones expanded
    for part in walk_expressions([expr]):
        function = part.function
        if part.is_constant:
            tokens = [hash_values(part.array)]
        elif part.name is not None:
            tokens = [part.name if part.name == LINK_ARGUMENT_NAME else describe_node(part.name)]
        elif function is operator.add or function is operator.mul:
            operands = []
            for arg in part.args:
                operands += flattened_operands[arg] if arg.function is function else [digests[arg]]
            flattened_operands[part] = sorted(operands)
            tokens = [_describe_object(function), *flattened_operands[part]]
        elif isinstance(function, DistributionOp):
            pairs = zip(function.arguments, part.args, strict=True)
            tokens = [function.signature, *sorted(argument.name + digests[arg] for argument, arg in pairs)]
        elif isinstance(function, ScanOp):
            tokens = [*_hash_recurrences(function), *(digests[arg] for arg in part.args)]
        else:
            tokens = [_describe_object(function), *(digests[arg] for arg in part.args)]
        digests[part] = hashlib.sha256(" ".join(tokens).encode()).hexdigest()[:16]
    return digests[expr]


def _hash_recurrences(scan: ScanOp) -> list[str]:
    """Return a digest of each definition in `scan`. Other nodes are anonymous here, since they are its arguments."""
    member_labels = {name: str(index) for index, name in enumerate(scan.members)}
    return [hash_expression(expr, lambda name: member_labels.get(name, "")) for expr in scan.members.values()]


def hash_values(values: np.ndarray) -> str:
    """Return a weighted mean of `values` as text, which ignores rounding errors and the broadcasting of a scalar."""
    flat_values = np.nan_to_num(np.ravel(values), posinf=1e200, neginf=-1e200)
    weights = np.random.default_rng(0).random(flat_values.size) + 0.5
    return f"{flat_values @ weights / weights.sum():z.7g}"


def _describe_object(value: object, depth: int = _MAX_CLOSURE_DEPTH) -> str:
    """Return text that identifies a function, or a value in a function's closure.

    A Python function is identified by its bytecode and by its closure, down to `depth` levels of nested functions.
    """
    if isinstance(value, Op):
        return value.signature
    if isinstance(value, int | float | str | slice | tuple):
        return repr(value)
    if isinstance(value, np.ufunc) or inspect.isbuiltin(value):
        return value.__name__
    if not inspect.isfunction(value):
        return type(value).__name__
    tokens = [value.__qualname__, _describe_code(value.__code__)]
    if depth:
        tokens += [_describe_object(cell.cell_contents, depth - 1) for cell in value.__closure__ or ()]
    return " ".join(tokens)


def _describe_code(code: CodeType) -> str:
    constants = [
        _describe_code(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts
    ]
    return " ".join([code.co_code.hex(), *code.co_names, *constants])
