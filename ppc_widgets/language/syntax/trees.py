"""Queries on the Python syntax trees that represent a statement's expressions."""

import ast
from collections.abc import Sequence
from typing import TypeIs


def find_referenced_names(tree: ast.AST, through_lags: bool = True) -> list[str]:
    """Return the distinct variable names in `tree`, in source order, without the names of called functions.

    If `through_lags` is false, the first argument of each `lag` call is not searched.
    """
    names = []
    stack = [tree]
    while stack:
        node = stack.pop()
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            names.append(node.id)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            skips_operand = node.func.id == "lag" and node.args and not through_lags
            children = children[2:] if skips_operand else children[1:]
        stack.extend(reversed(children))
    return list(dict.fromkeys(names))


def get_function_name(node: ast.AST | None) -> str | None:
    """Return `"f"` if `node` is a call `f(...)` of a simple name, and otherwise None."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id
    return None


def get_index_parts(node: ast.Subscript) -> Sequence[ast.expr]:
    """Return the comma-separated parts between the brackets of `node`."""
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_sequence_literal(node: ast.AST | None) -> TypeIs[ast.List | ast.Tuple]:
    return isinstance(node, ast.List | ast.Tuple)


def is_none_literal(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_full_slice(node: ast.AST) -> bool:
    """Return whether `node` is the slice `:`."""
    return isinstance(node, ast.Slice) and not (node.lower or node.upper or node.step)
