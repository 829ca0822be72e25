"""Format the definitions of a model as LaTeX."""

import ast
import re
from collections.abc import Iterable
from enum import IntEnum, auto

from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import get_index_parts


class _Precedence(IntEnum):
    LOWEST = auto()
    OR = auto()
    AND = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    UNARY = auto()
    POWER = auto()
    ATOM = auto()


_GREEK_LETTER_NAMES = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi
chi psi omega Gamma Delta Theta Lambda Sigma Phi Psi Omega"""
_GREEK_LETTERS = frozenset(_GREEK_LETTER_NAMES.split())
_OPERATORS: dict[type[ast.AST], tuple[str, _Precedence]] = {
    ast.Or: (r"\lor", _Precedence.OR),
    ast.BitOr: (r"\lor", _Precedence.OR),
    ast.And: (r"\land", _Precedence.AND),
    ast.BitAnd: (r"\land", _Precedence.AND),
    ast.Eq: ("=", _Precedence.COMPARISON),
    ast.NotEq: (r"\ne", _Precedence.COMPARISON),
    ast.Lt: (r"\lt", _Precedence.COMPARISON),
    ast.LtE: (r"\le", _Precedence.COMPARISON),
    ast.Gt: (r"\gt", _Precedence.COMPARISON),
    ast.GtE: (r"\ge", _Precedence.COMPARISON),
    ast.Add: ("+", _Precedence.SUM),
    ast.Sub: ("-", _Precedence.SUM),
    ast.Mult: (r"\cdot", _Precedence.PRODUCT),
    ast.MatMult: (r"\,", _Precedence.PRODUCT),
    ast.Div: ("/", _Precedence.PRODUCT),
    ast.Mod: (r"\bmod", _Precedence.PRODUCT),
}


def format_latex(statements: Iterable[Statement]) -> str:
    """Return an `aligned` environment with one row for each of the definitions in `statements`."""
    rows = []
    for statement in statements:
        target = _format_name(statement.name)
        if statement.index:
            parts = [
                "i" if isinstance(part, ast.Slice) else _format_expression(part) for part in statement.index
            ]
            target += f"[{', '.join(parts)}]"
        relation = r"\sim" if statement.kind == "~" else "="
        rows.append(f"{target} &{relation} {_format_expression(statement.expression)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _escape_text(text: str) -> str:
    """Return the user's `text` as literal text. Characters that are special in TeX or HTML become code points."""
    parts = []
    # The regular expression \w matches an underscore, so a placeholder takes it out of the safe runs.
    for safe_run, character in re.findall(r"([\w ,.:+-]+)|(.)", text.replace("_", "\0"), flags=re.DOTALL):
        if safe_run:
            parts.append(rf"\text{{{safe_run}}}")
        elif character == "\0":
            parts.append(r"\_")
        else:
            parts.append(rf"\unicode{{{ord(character)}}}")
    return "".join(parts)


def _format_symbol(word: str) -> str:
    if word in _GREEK_LETTERS:
        return rf"{{\{word}}}"
    if len(word) == 1 and word != "_":
        return word
    return _escape_text(word)


def _format_name(name: str) -> str:
    """Format the identifier `name`. After a single or Greek letter, a suffix becomes a subscript: `b_x`, `mu0`."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_(\w+)|(\d+))", name)
    if match and (len(match[1]) == 1 or match[1] in _GREEK_LETTERS):
        return f"{{{_format_symbol(match[1])}_{{{_format_symbol(match[2] or match[3])}}}}}"
    return _format_symbol(name.rstrip("_") or name)


def _format_expression(node: ast.expr, min_precedence: int = _Precedence.LOWEST) -> str:
    """Format `node`, in parentheses if its precedence is below `min_precedence`."""
    text, precedence = _format_with_precedence(node)
    return rf"\left({text}\right)" if precedence < min_precedence else text


def _format_list(nodes: Iterable[ast.expr]) -> str:
    return f"[{', '.join(map(_format_expression, nodes))}]"


def _format_number(number: float) -> tuple[str, _Precedence]:
    mantissa, _, exponent = repr(number).partition("e")
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}", _Precedence.PRODUCT
    return mantissa, _Precedence.ATOM


def _format_call(call: ast.Call) -> str:
    arguments = [_format_expression(argument) for argument in call.args]
    for keyword in call.keywords:
        arguments.append(f"{_escape_text(str(keyword.arg))} = {_format_expression(keyword.value)}")
    return f"{_escape_text(ast.unparse(call.func))}({r',\ '.join(arguments)})"


def _format_with_precedence(node: ast.expr) -> tuple[str, _Precedence]:
    """Return the LaTeX of `node`, and the precedence of its outermost operator."""
    match node:
        case ast.Name(id=name):
            return _format_name(name), _Precedence.ATOM
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return _format_number(number)
        case ast.BinOp(left, ast.Pow(), right):
            base = _format_expression(left, _Precedence.ATOM)
            return f"{{{base}}}^{{{_format_expression(right)}}}", _Precedence.POWER
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            symbol, precedence = _OPERATORS[type(op)]
            left_text = _format_expression(left, precedence)
            right_text = _format_expression(right, precedence + 1)  # operators associate to the left
            return f"{left_text} {symbol} {right_text}", precedence
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_format_expression(operand, _Precedence.UNARY)}", _Precedence.UNARY
        case ast.Subscript(value):
            return _format_expression(value, _Precedence.ATOM) + _format_list(
                get_index_parts(node)
            ), _Precedence.ATOM
        case ast.List(elements) | ast.Tuple(elements):
            return _format_list(elements), _Precedence.ATOM
        case ast.Call(ast.Name(id="sqrt"), [argument], []):
            return rf"\sqrt{{{_format_expression(argument)}}}", _Precedence.ATOM
        case ast.Call():
            return _format_call(node), _Precedence.ATOM
        case ast.Constant() | ast.Slice() | ast.Attribute():
            return _escape_text(ast.unparse(node)), _Precedence.ATOM
    return _escape_text(ast.unparse(node)), _Precedence.LOWEST
