"""Generate the source text of a statement with parts of its syntax tree replaced."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.tokens import QUOTED_STRING_PATTERN

# Returns the replacement of a subtree, or None to descend into it.
type RewriteRule = Callable[[ast.expr], ast.expr | None]

_SPACED_PRODUCT = re.compile(rf"({QUOTED_STRING_PATTERN})| (\*\*?) ")


def parse_tree(text: str) -> ast.expr:
    """Parse a generated expression. Unlike the statement parser, this does not convert a SyntaxError."""
    return ast.parse(text, mode="eval").body


def rewrite_statement(statement: Statement, rule: RewriteRule) -> str | None:
    """Return the text of the definition `statement` with `rule` applied, or None if it is unchanged."""
    text = ast.unparse(_rewrite_tree(statement.expression, rule))
    if text == ast.unparse(statement.expression):
        return None
    compact_text = _SPACED_PRODUCT.sub(lambda match: match[1] or match[2], text)  # b * x becomes b*x
    return f"{statement.name}{statement.index_text} {statement.kind} {compact_text}"


def rewrite_statements(statements: Sequence[Statement], rule: RewriteRule) -> list[str]:
    """Return the new text of each of `statements` that `rule` changes."""
    return [text for statement in statements if (text := rewrite_statement(statement, rule))]


def replace_subtree(statement: Statement, subtree: ast.expr, text: str) -> list[str]:
    """Return, as a list of at most one line, `statement` with the expression `text` in place of `subtree`."""
    return rewrite_statements([statement], lambda node: parse_tree(text) if node is subtree else None)


def simplify_expression(text: str) -> str:
    """Return the expression `text` without zero terms and without operations that cancel."""
    return ast.unparse(_rewrite_tree(parse_tree(text), lambda node: None))


def _rewrite_tree(node: Any, rule: RewriteRule) -> Any:
    """Return a simplified copy of `node`, which is a tree or the value of one of its fields, with `rule` applied."""
    if isinstance(node, list):
        return [_rewrite_tree(item, rule) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.expr) and (replacement := rule(node)) is not None:
        return replacement
    fields = {name: _rewrite_tree(value, rule) for name, value in ast.iter_fields(node)}
    return _simplify_node(type(node)(**fields))


def _simplify_node(node: ast.AST) -> ast.AST:
    """Apply one algebraic identity at the root of `node`, if any matches."""
    match node:
        case ast.BinOp(ast.Constant(0), ast.Mult() | ast.Div(), _):
            return ast.Constant(0)
        case ast.BinOp(_, ast.Mult(), ast.Constant(0)):
            return ast.Constant(0)
        case ast.BinOp(operand, ast.Add() | ast.Sub(), ast.Constant(0)):
            return operand
        case ast.BinOp(ast.Constant(0), ast.Add(), operand):
            return operand
        case ast.Call(ast.Name("log"), [ast.Call(ast.Name("exp"), [operand])]):
            return operand
        case ast.BinOp(ast.Constant(1), ast.Div(), ast.BinOp(ast.Constant(1), ast.Div(), operand)):
            return operand
    return node
