"""Compile calls: of built-in functions, of NumPy functions with a native implementation, and of Python functions."""

import ast
import builtins
import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable

from ppc_widgets.distributions import FAMILIES
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.compiler.builtins import COLUMN_PARAMETERS, FUNCTIONS, INTEGER_PARAMETERS
from ppc_widgets.language.compiler.numpy_spellings import (
    NUMPY_SPELLINGS,
    TEXT_SPELLINGS,
    UnsupportedArgumentsError,
)
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.compiler.python_calls import compile_python_call
from ppc_widgets.language.compiler.scope import NODE_FUNCTIONS, Operand, PythonValue
from ppc_widgets.language.syntax.trees import is_none_literal, is_sequence_literal
from ppc_widgets.text import format_suggestion

_PYTHON_BUILTINS = ("int", "float", "bool", "pow", "sorted", "list")
_get_signature = functools.cache(inspect.signature)


def compile_call(compiler: OperandCompiler, node: ast.Call) -> Operand:
    """Compile `node`. A constant scalar result, such as mean(x), is recorded so that new data can reuse it."""
    namespace = compiler.scope.namespace
    is_by_row = compiler.group_index is None
    if (node, is_by_row) in namespace.frozen_summaries:
        return namespace.frozen_summaries[node, is_by_row]
    if not is_by_row and (node, True) in namespace.summaries:
        # When a derived node is compiled again by level, its mean(x) remains the mean over the rows.
        return namespace.summaries[node, True]
    result = _compile_uncached(compiler, node)
    if isinstance(result, Expr) and result.is_constant and not result.shape:
        namespace.summaries[node, is_by_row] = result
    return result


def format_parameters(function: Callable[..., Expr]) -> str:
    """Return the parameter list of the built-in `function`, without annotations."""
    texts = []
    for parameter in _get_signature(function).parameters.values():
        is_required = parameter.default is parameter.empty
        texts.append(parameter.name if is_required else f"{parameter.name}={parameter.default}")
    return f"({', '.join(texts)})"


def _compile_uncached(compiler: OperandCompiler, node: ast.Call) -> Operand:
    if any(keyword.arg is None for keyword in node.keywords):
        raise ModelError("Write each argument out: ** is not supported in a call.")
    if not isinstance(node.func, ast.Name):
        return _compile_external_call(compiler, compiler.compile_operand(node.func), node)
    name = node.func.id
    if name in FUNCTIONS:
        return _compile_builtin_call(compiler, name, node)
    if name == "col":
        return _compile_column_reference(compiler, node)
    if name in NODE_FUNCTIONS:
        return _compile_node_function(compiler, name, node)
    if name in FAMILIES:
        raise ModelError(f"{name}(...) is a distribution, and belongs after a ~.", f"As in: x ~ {name}(...).")
    if function := compiler.resolve_input(name):
        return _compile_external_call(compiler, function, node)
    if name in _PYTHON_BUILTINS:
        return _compile_external_call(compiler, PythonValue(name, getattr(builtins, name)), node)
    if name == "std":
        hint = "Write sd(...), which divides by n - 1."
    else:
        hint = format_suggestion(name, [*FUNCTIONS, *NODE_FUNCTIONS, *compiler.scope.namespace.list_names()])
    raise ModelError(f"There is no function named {name}.", hint, compiler.statement.get_location(node.func))


def _bind_arguments(function: Callable[..., Expr], node: ast.Call) -> inspect.BoundArguments:
    """Match the uncompiled arguments of `node` to the parameters of `function`. Raise TypeError on a mismatch."""
    keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
    return _get_signature(function).bind(*node.args, **keywords)


def _is_default_none(bound: inspect.BoundArguments, name: str) -> bool:
    """Return whether the argument `name` is the literal None, and that is also its default."""
    return is_none_literal(bound.arguments[name]) and bound.signature.parameters[name].default is None


def _compile_builtin_call(compiler: OperandCompiler, function_name: str, node: ast.Call) -> Expr:
    function = FUNCTIONS[function_name]
    try:
        bound = _bind_arguments(function, node)
    except TypeError as error:
        hint = ""
        if function_name in ("min", "max"):
            hint = f"For the elementwise one, write {function_name}imum(a, b)."
        problem = f"Invalid arguments for {function_name}{format_parameters(function)}: {error}."
        raise ModelError(problem, hint) from None
    if "by" in bound.arguments:
        compiler = compiler.row_compiler
    for name, argument in bound.arguments.items():
        if isinstance(argument, tuple):  # *parts
            bound.arguments[name] = tuple(map(compiler.compile_numeric, argument))
        elif _is_default_none(bound, name):
            bound.arguments[name] = None
        elif name in COLUMN_PARAMETERS:
            bound.arguments[name] = compiler.compile_column(argument)
        elif name in INTEGER_PARAMETERS:
            bound.arguments[name] = compiler.compile_integer(argument)
        else:
            bound.arguments[name] = compiler.compile_numeric(argument)
    return function(*bound.args, **bound.kwargs)


def _get_only_argument(node: ast.Call) -> ast.expr | None:
    return node.args[0] if len(node.args) == 1 and not node.keywords else None


def _compile_column_reference(compiler: OperandCompiler, node: ast.Call) -> PythonValue:
    """Compile `col("name")`."""
    argument = _get_only_argument(node)
    if not isinstance(argument, ast.Constant) or not isinstance(argument.value, str):
        raise ModelError('col takes the name of a column in quotes: col("flux (mJy)").')
    column = compiler.resolve_input(argument.value)
    if column is None:
        hint = format_suggestion(argument.value, compiler.scope.namespace.data)
        raise ModelError(f"There is no column {argument.value!r}.", hint)
    return column


def _compile_node_function(compiler: OperandCompiler, function_name: str, node: ast.Call) -> Expr:
    argument = _get_only_argument(node)
    if function_name == "rep" and argument is not None:
        return compiler.scope.compile_replicated(argument, compiler.statement)
    if not isinstance(argument, ast.Name):
        raise ModelError(f"{function_name} takes the name of one node, as in {function_name}(y).")
    return compiler.scope.compile_node_function(
        function_name, argument.id, compiler.statement, compiler.group_index
    )


def _compile_external_call(compiler: OperandCompiler, function: Operand, node: ast.Call) -> Operand:
    """Compile a call of a Python `function`, with its native implementation if it has one for these arguments."""
    if isinstance(function, Expr) or not callable(function.value):
        raise ModelError(f"{compiler.statement.get_source(node.func)} is not a function.", "Is a * missing?")
    python_function: Callable[..., object] = function.value
    if isinstance(function.value, Hashable) and python_function in NUMPY_SPELLINGS:
        with contextlib.suppress(UnsupportedArgumentsError):
            return _compile_numpy_spelling(compiler, python_function, node)
    return compile_python_call(compiler, function, node)


def _compile_numpy_spelling(
    compiler: OperandCompiler, function: Callable[..., object], node: ast.Call
) -> Expr:
    """Call the native implementation of a NumPy `function`, or raise `UnsupportedArgumentsError`."""
    implementation = NUMPY_SPELLINGS[function]
    try:
        bound = _bind_arguments(implementation, node)
    except TypeError:
        raise UnsupportedArgumentsError from None
    if "by" in bound.arguments:
        compiler = compiler.row_compiler
    accepts_text = function in TEXT_SPELLINGS
    for name, argument in bound.arguments.items():
        if _is_default_none(bound, name):
            bound.arguments[name] = None
        elif name in COLUMN_PARAMETERS:
            bound.arguments[name] = compiler.compile_column(argument)
        elif name == "parts":
            if not is_sequence_literal(argument):
                raise UnsupportedArgumentsError
            bound.arguments[name] = [
                _compile_numpy_operand(compiler, part, accepts_text) for part in argument.elts
            ]
        elif name in INTEGER_PARAMETERS:
            bound.arguments[name] = _compile_numpy_integer(compiler, argument)
        else:
            bound.arguments[name] = _compile_numpy_operand(compiler, argument, accepts_text)
    return implementation(*bound.args, **bound.kwargs)


def _compile_numpy_operand(compiler: OperandCompiler, node: ast.expr, accepts_text: bool) -> Expr:
    """Compile `node`. Raise `UnsupportedArgumentsError` for None, an empty list, or text if NumPy `accepts_text`."""
    if is_none_literal(node) or (is_sequence_literal(node) and not node.elts):
        raise UnsupportedArgumentsError
    operand = compiler.compile_operand(node)
    if accepts_text and isinstance(operand, PythonValue):
        is_text = isinstance(operand.value, str) or not compiler.to_column(operand, node).is_numeric
        if is_text:
            raise UnsupportedArgumentsError
    return compiler.to_numeric(operand, node)


def _compile_numpy_integer(compiler: OperandCompiler, node: ast.expr) -> int:
    value = _compile_numpy_operand(compiler, node, accepts_text=False)
    if not value.is_constant or value.shape or not float(value.array).is_integer():
        raise UnsupportedArgumentsError
    return int(value.array)
