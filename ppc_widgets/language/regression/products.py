"""Pattern matching on the syntax trees of regression terms: products, indicators and references."""

import ast
from collections.abc import Iterable, Iterator

from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names


def walk_statements(statements: Iterable[Statement]) -> Iterator[ast.expr]:
    """Yield every subexpression on the right-hand sides of `statements`, breadth first within each."""
    for statement in statements:
        for tree in ast.walk(statement.expression):
            if isinstance(tree, ast.expr):
                yield tree


def split_product(tree: ast.expr) -> list[ast.expr]:
    """Return the multiplicands of `tree`, without signs and literal divisors. A divisor `d` appears as `1/d`."""
    match tree:
        case ast.BinOp(left, ast.Mult(), right):
            return [*split_product(left), *split_product(right)]
        case ast.BinOp(left, ast.Div(), right) if find_referenced_names(right):
            return [*split_product(left), ast.BinOp(ast.Constant(1), ast.Div(), right)]
        case ast.BinOp(operand, ast.Div(), _) | ast.UnaryOp(ast.USub(), operand):
            return split_product(operand)
    return [tree]


def get_referenced_name(tree: ast.AST) -> str | None:
    """Return "x" if `tree` is `x` or `col("x")`, and otherwise None."""
    match tree:
        case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return name
    return None


def collect_referenced_names(tree: ast.AST) -> set[str]:
    """Return the result of `get_referenced_name` for all subtrees of `tree`. It includes names of functions."""
    return {name for subtree in ast.walk(tree) if (name := get_referenced_name(subtree))}


def is_reference_to(tree: ast.AST, name: str, index: int | None) -> bool:
    """Return whether `tree` reads the parameter `name`.

    If `index` is None, any subscript matches. Otherwise the last subscript must be the literal `index`.
    """
    match tree:
        case ast.Name(identifier):
            return identifier == name and index is None
        case ast.Subscript(ast.Name(identifier), key) if identifier == name:
            last_key = key.elts[-1] if isinstance(key, ast.Tuple) else key
            return index is None or (isinstance(last_key, ast.Constant) and last_key.value == index)
    return False
