"""`Statement`, the parser's output, and the keywords that begin a statement.

Code outside `language/` reads a statement through its properties, and does not inspect its syntax trees.
"""

import ast
from dataclasses import dataclass

from ppc_widgets.errors import Location
from ppc_widgets.language.syntax.trees import find_referenced_names, get_function_name, is_sequence_literal

MODEL_KEYWORDS = ("observe", "fix")
DESIGN_KEYWORDS = ("redraw", "keep", "hold", "stop")
CHECK_KEYWORDS = ("show", "test", "discrepancy")
KEYWORDS = (*MODEL_KEYWORDS, *DESIGN_KEYWORDS, *CHECK_KEYWORDS, "formula")

# The parser wraps an expression in "(\n...\n)", so the statement's first line has this number in its trees.
FIRST_TREE_LINE = 2


@dataclass(frozen=True, eq=False)
class Statement:
    """One logical line of a model. Statements compare by identity; use `canonical_text` to compare content.

    Attributes
    ----------
    kind : str
        `"~"`, `"="` or one of `KEYWORDS`.
    text : str
        The source text, which may span several lines.
    line : int
        The number of the first line in the cell.
    name : str
        The node that the statement defines or refers to, or the name of a test.
    index : tuple of ast.expr
        The declaration in brackets after `name`.
    value : ast.expr or None
        The right side, if the statement has one.
    origin : Statement or None
        The `formula` statement that generated this one.
    """

    kind: str
    text: str
    line: int
    name: str = ""
    index: tuple[ast.expr, ...] = ()
    value: ast.expr | None = None
    origin: Statement | None = None

    @property
    def expression(self) -> ast.expr:
        """`value`, for a statement that has one."""
        assert self.value is not None
        return self.value

    @property
    def expression_text(self) -> str:
        """The source text of the right side, on one line."""
        return self.get_source(self.expression)

    @property
    def element_texts(self) -> tuple[str, ...] | None:
        """The source text of each element if the right side is a list or tuple literal, and otherwise None."""
        if not is_sequence_literal(self.value):
            return None
        return tuple(map(self.get_source, self.value.elts))

    @property
    def index_text(self) -> str:
        """The normalized declaration, such as `"[county, 2]"`, or an empty string."""
        return f"[{', '.join(map(ast.unparse, self.index))}]" if self.index else ""

    @property
    def canonical_text(self) -> str:
        """The statement without comments and with normalized spacing."""
        if self.is_definition:
            return f"{self.name}{self.index_text} {self.kind} {ast.unparse(self.expression)}"
        return f"{self.kind} {self.canonical_body}"

    @property
    def canonical_body(self) -> str:
        """The part of `canonical_text` after the keyword, for a statement that is not a definition."""
        value = "" if self.value is None else ast.unparse(self.value)
        separator = " when " if self.kind == "stop" else " = "
        # `observe y` and `test min(y)` have a name that equals their value.
        return separator.join(dict.fromkeys(filter(None, [self.name, value])))

    @property
    def is_definition(self) -> bool:
        return self.kind in ("~", "=")

    @property
    def has_literal_length(self) -> bool:
        """Whether the first axis is declared by a number, as in `y[100]`."""
        return bool(self.index) and isinstance(self.index[0], ast.Constant)

    @property
    def referenced_names(self) -> list[str]:
        """The variable names on the right side, in source order."""
        return [] if self.value is None else find_referenced_names(self.value)

    @property
    def called_functions(self) -> frozenset[str]:
        """The simple names that are called anywhere on the right side."""
        nodes = () if self.value is None else ast.walk(self.value)
        return frozenset(filter(None, map(get_function_name, nodes)))

    @property
    def function_name(self) -> str | None:
        """`"f"` if the whole right side is a call `f(...)`, and otherwise None."""
        return get_function_name(self.value)

    @property
    def first_argument_name(self) -> str | None:
        """`"x"` if the whole right side is a call `f(x, ...)` whose first argument is a name, and otherwise None."""
        match self.value:
            case ast.Call(args=[ast.Name(name), *_]):
                return name
        return None

    @property
    def location(self) -> Location:
        """The location of the first line, without a column range."""
        return Location(self.line, self.text.split("\n")[0])

    @property
    def expression_location(self) -> Location:
        """The location of the right side."""
        return self.get_location(self.expression)

    def get_location(self, node: ast.expr) -> Location:
        """Return the location of `node`, a subtree of this statement, limited to its first line."""
        line_offset = max(node.lineno - FIRST_TREE_LINE, 0)
        text = self.text.split("\n")[line_offset]
        encoded = text.encode()  # `ast` counts columns in UTF-8 bytes
        end_byte = node.end_col_offset if node.end_lineno == node.lineno else len(encoded)
        start = len(encoded[: node.col_offset].decode(errors="ignore"))
        end = len(encoded[:end_byte].decode(errors="ignore"))
        return Location(self.line + line_offset, text, start, end)

    def get_source(self, node: ast.expr) -> str:
        """Return the source text of `node`, a subtree of this statement, with whitespace collapsed."""
        source = ast.get_source_segment(f"\n{self.text}", node) or ast.unparse(node)
        return " ".join(source.split())
