"""Split a model's source text into statements, and parse their expressions with Python's parser."""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ppc_widgets.errors import Location, ModelError
from ppc_widgets.language.syntax.statement import FIRST_TREE_LINE, KEYWORDS, Statement
from ppc_widgets.language.syntax.tokens import QUOTED_STRING_PATTERN
from ppc_widgets.language.syntax.trees import get_index_parts
from ppc_widgets.runtime.thread_warnings import ignore_warnings
from ppc_widgets.text import format_suggestion

MAX_CHARACTERS = 200_000
MAX_STATEMENTS = 1000
MAX_NESTING_DEPTH = 50
# The compiler iterates over a chain such as a + b + c, so this many of its operators count as one level.
_OPERATORS_PER_LEVEL = 4

_TOKEN = re.compile(rf"{QUOTED_STRING_PATTERN}|\#.*|\\\n|[=!<>]=|[][(){{}}~=\n]")
# A leading word that is not the target of a definition, so that `test = 1` and `show[g] ~ ...` define nodes.
_FIRST_WORD = re.compile(r"\s*(\w+)(\s+(?![\s=~]|\[[^]]*\]\s*(~|=(?!=)))|\s*$)")
_STOP_RULE = re.compile(r"\s*\w+\s+(when)\b")
_LIKELY_RESERVED_NAMES = ("lambda", "class", "yield", "return")
_SYNTAX_HINT = (
    "A statement looks like: mu ~ Normal(0, 5), m = a + b*x, observe y, show hist(y) or test min(y)."
)


class _LogicalLine(NamedTuple):
    text: str
    line_number: int
    operator_offset: int | None  # of the first ~ or = outside brackets


def parse_statements(source: str, first_line: int = 1) -> list[Statement]:
    """Parse `source`, whose first line has the number `first_line`. Raise ModelError for invalid syntax."""
    if not isinstance(source, str):
        raise ModelError(f"A model is written as text, not as a {type(source).__name__}.", _SYNTAX_HINT)
    if len(source) > MAX_CHARACTERS:
        raise ModelError(f"The model has {len(source):,} characters. The limit is {MAX_CHARACTERS:,}.")
    source = re.sub(r"\r\n?", "\n", source).encode(errors="replace").decode()  # replaces lone surrogates
    lines = list(_split_logical_lines(source, first_line))
    if len(lines) > MAX_STATEMENTS:
        raise ModelError(
            f"The model has {len(lines):,} statements. The limit is {MAX_STATEMENTS:,}.",
            "Declare similar nodes as one vector: b[50] ~ Normal(0, 1).",
        )
    return [*_parse_line(line) for line in lines]


def parse_statement(kind: str, text: str) -> Statement:
    """Parse the one statement with keyword `kind` and body `text`, as passed to `fit.test("min(y)")`."""
    if not isinstance(text, str):
        raise ModelError(f'Give the {kind} as text, such as "min(y)" or "my_function(y)".')
    statements = parse_statements(f"{kind} {text.strip()}")
    if len(statements) != 1:
        raise ModelError(f"Give one {kind} at a time.")
    return statements[0]


def parse_expression(text: str) -> Statement:
    """Return a placeholder statement whose right side is the expression `text`."""
    return parse_statement("test", f"t = {text}")


def _split_logical_lines(source: str, first_line: int) -> Iterator[_LogicalLine]:
    """Yield the non-empty logical lines of `source`. A line continues inside brackets and after a backslash."""
    start = 0
    line_number = first_line
    operator_offset = None
    open_brackets: list[int] = []
    source += "\n"
    for match in _TOKEN.finditer(source):
        token = match.group()
        if token in "([{":
            open_brackets.append(match.start())
        elif token in ")]}":
            if not open_brackets:
                problem = f"This {token} has no matching opening bracket."
                raise _create_error_at(problem, source, match.start(), first_line)
            open_brackets.pop()
        elif token in "~=" and not open_brackets and operator_offset is None:
            operator_offset = match.start() - start
        elif token == "\n" and not open_brackets:
            text = source[start : match.start()]
            if not _is_empty(text):
                yield _LogicalLine(text, line_number, operator_offset)
            start = match.end()
            line_number += text.count("\n") + 1
            operator_offset = None
    if open_brackets:
        offset = open_brackets[0]
        raise _create_error_at(f"This {source[offset]} is never closed.", source, offset, first_line)


def _is_empty(text: str) -> bool:
    """Return whether `text` has only whitespace before its first comment."""
    return not text.split("#")[0].strip()


def _create_error_at(problem: str, text: str, offset: int, first_line: int, hint: str = "") -> ModelError:
    """Return an error that marks the character at `offset` in `text`, which starts on line `first_line`."""
    line_offset = text.count("\n", 0, offset)
    column = offset - (text.rfind("\n", 0, offset) + 1)
    location = Location(first_line + line_offset, text.split("\n")[line_offset], column, column + 1)
    return ModelError(problem, hint, location)


def _parse_line(line: _LogicalLine) -> list[Statement]:
    """Parse one logical line. `observe`, `redraw` and `keep` give one statement for each name in a list."""
    text, line_number, operator_offset = line
    first_word = _FIRST_WORD.match(text)
    word = first_word.group(1) if first_word else ""
    if first_word is not None and word in KEYWORDS:
        return _parse_keyword_statement(Statement(word, text, line_number), first_word.end(), operator_offset)
    if operator_offset is None or (first_word is not None and first_word.end() < operator_offset):
        raise ModelError(
            "This is not a statement: expected a keyword, or a name followed by '~' or '='.",
            format_suggestion(word, KEYWORDS) or _SYNTAX_HINT,
            Statement("", text, line_number).location,
        )
    return [_parse_definition(Statement(text[operator_offset], text, line_number), operator_offset)]


def _parse_keyword_statement(
    statement: Statement, start: int, operator_offset: int | None
) -> list[Statement]:
    """Fill in the name and value of `statement` from its text after the keyword, which ends at `start`."""
    kind = statement.kind
    if _is_empty(statement.text[start:]):
        raise ModelError(f"Expected an expression after '{kind}'.", _SYNTAX_HINT, statement.location)
    if kind == "formula":
        return [statement]  # `formula/` parses it when the data are available
    if kind == "stop":
        return [_parse_stopping_rule(statement, start)]
    accepts_name = kind in ("observe", "fix", "test", "discrepancy")
    if accepts_name and operator_offset is not None and statement.text[operator_offset] == "=":
        name = _parse_name(statement, start, operator_offset)
        return [replace(statement, name=name, value=_parse_span(statement, operator_offset + 1))]
    if kind == "fix":
        raise ModelError("fix needs a value, as in: fix nu = 4.", "", statement.location)
    value = _parse_span(statement, start)
    if kind in ("observe", "redraw", "keep"):
        parts = value.elts if isinstance(value, ast.Tuple) else [value]
        return [
            replace(
                statement, name=_get_identifier(statement, part), value=part if kind == "observe" else None
            )
            for part in parts
        ]
    name = statement.get_source(value) if kind in ("test", "discrepancy") else ""
    return [replace(statement, name=name, value=value)]


def _parse_stopping_rule(statement: Statement, start: int) -> Statement:
    """Parse `NAME when CONDITION`, which begins at the offset `start`."""
    rule = _STOP_RULE.match(statement.text, start)
    if rule is None:
        raise ModelError("A stopping rule looks like: stop y when sum(y == 0) == 13.", "", statement.location)
    name = _parse_name(statement, start, rule.start(1))
    return replace(statement, name=name, value=_parse_span(statement, rule.end()))


def _parse_definition(statement: Statement, operator_offset: int) -> Statement:
    """Parse `NAME[INDEX] ~ VALUE` or `NAME[INDEX] = VALUE`, where the index is optional."""
    target = _parse_span(statement, 0, operator_offset)
    index: Sequence[ast.expr] = ()
    if isinstance(target, ast.Subscript):
        index = get_index_parts(target)
        target = target.value
    name = _get_identifier(statement, target)
    return replace(
        statement, name=name, index=tuple(index), value=_parse_span(statement, operator_offset + 1)
    )


def _parse_name(statement: Statement, start: int, end: int) -> str:
    return _get_identifier(statement, _parse_span(statement, start, end))


def _get_identifier(statement: Statement, node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return node.id
    hint = _SYNTAX_HINT
    if isinstance(node, ast.Call):
        hint = "To model a transformed column, name it: observe z = log(y)."
    raise ModelError(
        f"Expected a name; got {statement.get_source(node)}.", hint, statement.get_location(node)
    )


def _parse_span(statement: Statement, start: int, end: int | None = None) -> ast.expr:
    """Parse `statement.text[start:end]` as an expression whose positions refer to the whole text."""
    text = statement.text
    span = text[start:end]
    if _is_empty(span):
        if end is None:
            problem = f"Expected an expression after '{re.findall(r'\w+|\S', text[:start])[-1]}'."
        else:
            problem = f"Expected a name before '{text[end]}'."
        raise _create_error_at(problem, text, max(start - 1, 0), statement.line, _SYNTAX_HINT)
    # One space for each byte of the preceding text preserves the column offsets.
    padding = re.sub(rb"[^\n]", b" ", text[:start].encode()).decode()
    try:
        with ignore_warnings():
            tree = ast.parse(f"(\n{padding}{span}\n)", mode="eval").body
    except SyntaxError as error:
        raise _convert_syntax_error(statement, error, span, len(padding) - start) from None
    except ValueError, RecursionError, MemoryError:
        raise ModelError(
            "This expression exceeds the limits of Python's parser, or contains a null character.",
            "",
            statement.location,
        ) from None
    if isinstance(tree, ast.Tuple) and tree.lineno < FIRST_TREE_LINE and tree.elts:
        # The tuple's range includes the parentheses that were added above.
        tree.lineno = tree.elts[0].lineno
        tree.col_offset = tree.elts[0].col_offset
        tree.end_lineno = tree.elts[-1].end_lineno
        tree.end_col_offset = tree.elts[-1].end_col_offset
    _validate_depth(statement, tree)
    return tree


def _convert_syntax_error(
    statement: Statement, error: SyntaxError, span: str, column_shift: int
) -> ModelError:
    """Return the ModelError for `error`, which Python raised for `span`.

    `column_shift` is the number of characters by which the padding of the first line exceeds the text it replaced.
    """
    lines = statement.text.split("\n")
    reported_offset = (error.lineno or FIRST_TREE_LINE) - FIRST_TREE_LINE
    line_offset = min(max(reported_offset, 0), len(lines) - 1)
    if reported_offset >= len(lines):
        column = len(lines[line_offset]) - 1
    else:
        column = max((error.offset or 1) - 1 - (column_shift if line_offset == 0 else 0), 0)
    location = Location(statement.line + line_offset, lines[line_offset], column, column + 1)

    reserved = [word for word in re.findall(r"\w+", span.split("#")[0]) if word in _LIKELY_RESERVED_NAMES]
    if reserved or keyword.iskeyword(span.strip()):
        word = reserved[0] if reserved else span.strip()
        hint = f'Choose another name, such as {word}_. A column of that name is col("{word}").'
        return ModelError(f"{word} is a reserved word in Python.", hint, location)
    problem = error.msg.replace(". Perhaps you forgot a comma?", "").rstrip(".")
    hint = ""
    if "comma" in error.msg:
        hint = 'Is an operator or a comma missing? A column whose name has spaces is col("my column").'
    return ModelError(f"This expression cannot be parsed: {problem}.", hint, location)


def _validate_depth(statement: Statement, tree: ast.AST) -> None:
    """Raise ModelError if `tree` is so deep that compiling it could exceed the recursion limit."""
    stack = [(tree, 0.0)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_NESTING_DEPTH:
            raise ModelError(
                f"This expression is nested more than {MAX_NESTING_DEPTH} deep, or chains more than "
                f"{_OPERATORS_PER_LEVEL * MAX_NESTING_DEPTH} operators.",
                "Name some of its parts as derived nodes.",
                statement.location,
            )
        for child in ast.iter_child_nodes(node):
            is_chained = isinstance(node, ast.BinOp) and child is node.left
            stack.append((child, depth + (1 / _OPERATORS_PER_LEVEL if is_chained else 1)))
