"""`ExpressionCompiler`: compile a syntax tree to an expression by dispatching on the type of its root."""

import ast
import builtins
import re

from ppc_widgets.distributions import FAMILIES
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr, create_constant
from ppc_widgets.graph.ops.elementwise import where
from ppc_widgets.graph.ops.shape import stack
from ppc_widgets.language.compiler.builtins import FUNCTIONS
from ppc_widgets.language.compiler.calls import compile_call
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.compiler.operators import (
    compile_binary_operator,
    compile_boolean_operator,
    compile_comparison,
    compile_unary_operator,
)
from ppc_widgets.language.compiler.scope import Operand, PythonValue
from ppc_widgets.language.compiler.subscripts import compile_subscript
from ppc_widgets.text import find_closest_match, format_list, format_suggestion

_TYPE_NAMES = ("int", "float", "bool", "str")  # for arguments such as dtype=float
_FUNCTION_FOR_ATTRIBUTE = frozendict(std="sd", size="len", shape="len")


class ExpressionCompiler(OperandCompiler):
    """Compiles the expressions of one statement; see `OperandCompiler` for the parameters."""

    def compile_operand(self, node: ast.expr) -> Operand:
        with self.locate_errors(node):
            match node:
                case ast.Name(name):
                    return self._compile_name(name)
                case ast.Constant(value):
                    return _compile_literal(value)
                case ast.List() | ast.Tuple():
                    return self._compile_sequence(node)
                case ast.BinOp():
                    return compile_binary_operator(self, node)
                case ast.UnaryOp():
                    return compile_unary_operator(self, node)
                case ast.BoolOp():
                    return compile_boolean_operator(self, node)
                case ast.Compare():
                    return compile_comparison(self, node)
                case ast.IfExp(condition, if_true, if_false):
                    return where(*map(self.compile_numeric, (condition, if_true, if_false)))
                case ast.Attribute():
                    return self._compile_attribute(node)
                case ast.Subscript():
                    return compile_subscript(self, node)
                case ast.Call():
                    return compile_call(self, node)
            raise ModelError(
                f"A Python expression of type {type(node).__name__} cannot be used in a model.",
                "Define a function in another cell, and call it here.",
            )

    def _compile_name(self, name: str) -> Operand:
        operand = self.scope.resolve_node(name, self.group_index) or self.resolve_input(name)
        if operand is not None:
            return operand
        if name in FAMILIES or name in FUNCTIONS:
            raise ModelError(f"{name} needs its arguments: {name}(...).")
        if name in _TYPE_NAMES:
            return PythonValue(name, getattr(builtins, name))
        raise self._create_unknown_name_error(name)

    def _create_unknown_name_error(self, name: str) -> ModelError:
        namespace = self.scope.namespace
        for header in namespace.data:
            if name in re.split(r"[;\t|]", header):
                return ModelError(
                    f"{name} is only a part of the header {header!r}.",
                    "Read the file with its separator: sep=...",
                )
        closest = find_closest_match(name, [*self.scope.node_names, *namespace.list_names()])
        if closest is None:
            hint = "Check its spelling."
            if namespace.data:
                hint += f" The data have {format_list(namespace.data, 12)}."
        elif closest.isidentifier():
            hint = f"Did you mean {closest}?"
        else:
            hint = f"Did you mean col({closest!r})?"
        return ModelError(f"{name} is not {self.scope.name_description}.", hint)

    def _compile_sequence(self, node: ast.List | ast.Tuple) -> Operand:
        """Compile a list of strings to a Python list, and any other list to an array."""
        if not node.elts:
            raise ModelError("This list is empty.")
        operands = [self.compile_operand(element) for element in node.elts]
        values = [operand.value for operand in operands if isinstance(operand, PythonValue)]
        if len(values) == len(operands) and all(isinstance(value, str) for value in values):
            return PythonValue(ast.unparse(node), values)
        return stack(list(map(self.to_numeric, operands, node.elts, strict=True)))

    def _compile_attribute(self, node: ast.Attribute) -> Operand:
        owner = self.compile_operand(node.value)
        if isinstance(owner, Expr):
            if node.attr == "T":
                return FUNCTIONS["transpose"](owner)
            function = _FUNCTION_FOR_ATTRIBUTE.get(node.attr, node.attr)
            hint = (
                f"Write {function}({self.statement.get_source(node.value)})." if function in FUNCTIONS else ""
            )
            raise ModelError(f"A node has no attribute {node.attr}.", hint)
        if not hasattr(owner.value, node.attr):
            raise ModelError(
                f"{owner.name} has no attribute {node.attr}.", format_suggestion(node.attr, dir(owner.value))
            )
        return PythonValue(f"{owner.name}.{node.attr}", getattr(owner.value, node.attr))


def _compile_literal(value: object) -> Operand:
    if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 2**63):
        return create_constant(value)
    if isinstance(value, int | complex):
        raise ModelError(
            "A number must be a float or a 64-bit integer.", "Write a large one as a float, such as 1e20."
        )
    return PythonValue(repr(value), value)
