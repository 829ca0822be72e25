"""Compile `show` statements."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppc_widgets.distributions import Censored
from ppc_widgets.errors import ModelError, attach_location
from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.python_calls import to_python_argument
from ppc_widgets.language.compiler.scope import PythonValue
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.plots.registry import DISPLAYS, validate_call, validate_group_count
from ppc_widgets.plots.spec import Variable

type LabeledArguments = tuple[tuple[str, Expr], ...]


@dataclass(frozen=True)
class PlotStatement:
    """A compiled `show` statement.

    Attributes
    ----------
    display : str
        A key of `DISPLAYS`, or the name of `function`.
    title : str
        The source text of the call.
    arguments : tuple of (str, Expr)
        The label and the expression of each positional argument.
    options : dict
        The values of the keyword arguments, other than the `by=` of a built-in display.
    by : Variable or None
        The groups that `by=` defines.
    function : callable or None
        The user's function, if the display is not built in.
    """

    display: str
    title: str
    arguments: LabeledArguments
    options: dict[str, Any]
    by: Variable | None = None
    function: Callable[..., Any] | None = None


def compile_plot_statement(scope: CheckScope, statement: Statement) -> PlotStatement:
    """Compile the `show` `statement` in `scope`, and validate its arguments against the display."""
    call = statement.expression
    title = statement.expression_text
    scope.require_replicable(statement)
    with attach_location(statement.expression_location):
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ModelError("show needs a display.", f"Write, for example: show hist({title})")
        compiler = ExpressionCompiler(scope, statement)
        display = call.func.id
        arguments = tuple(
            (statement.get_source(node), _compile_plot_argument(compiler, node)) for node in call.args
        )
        user_display = None if display in DISPLAYS else compiler.resolve_input(display)
        keyword_nodes = {str(keyword.arg): keyword.value for keyword in call.keywords}
        by_node = None if user_display else keyword_nodes.pop("by", None)
        options = {
            name: to_python_argument(compiler, compiler.compile_operand(node), node)
            for name, node in keyword_nodes.items()
        }
        if user_display is not None and callable(user_display.value):
            if not arguments or any(isinstance(value, Expr) for value in options.values()):
                raise ModelError(f"Give {display} its nodes by position, as in {display}(y).")
            return PlotStatement(display, title, arguments, options, function=user_display.value)
        if call.args and isinstance(last_argument := call.args[-1], ast.Name):
            arguments = _add_implicit_arguments(scope, statement, last_argument.id, arguments)
        validate_call(display, [expression.shape for _, expression in arguments], options)
        by = None if by_node is None else _compile_groups(compiler, by_node, display, arguments)
    return PlotStatement(display, title, arguments, options, by)


def _add_implicit_arguments(
    scope: CheckScope, statement: Statement, name: str, arguments: LabeledArguments
) -> LabeledArguments:
    """Return `arguments` with those that the display derives from the last one, if that is the random node `name`.

    For example, `calibration(y)` also needs `expected(y)`, and `survival(y)` needs `censored(y)`.
    """
    node = scope.graph.nodes.get(name)
    if node is None or node.value.name != name:
        return arguments

    def compile_argument(function: str) -> tuple[str, Expr]:
        return f"{function}({name})", scope.compile_node_function(function, name, statement)

    display = statement.function_name
    if display == "binned_residuals":
        x_arguments = arguments[:-1] or (compile_argument("expected"),)
        return *x_arguments, compile_argument("residual")
    if display == "calibration" and len(arguments) == 1:
        return compile_argument("expected"), *arguments
    if display == "survival" and len(arguments) == 1 and isinstance(node.prototype, Censored):
        if node.prototype.values.get("lower") is not None:
            raise ModelError(f"survival is for times censored from above, and {name} has a lower limit.")
        return *arguments, compile_argument("censored")
    return arguments


def _compile_groups(
    compiler: ExpressionCompiler, node: ast.expr, display: str, arguments: LabeledArguments
) -> Variable:
    """Compile `node`, the argument `by=` of `display`, which must have the shape of the other `arguments`."""
    column = compiler.compile_column(node)
    codes, labels = column.factorize()
    if any(expression.shape != codes.shape for _, expression in arguments):
        raise ModelError(f"by= has shape {codes.shape}, and what is shown must have that shape too.")
    validate_group_count(display, len(labels))
    group_names = tuple(str(bool(label) if column.is_boolean else label) for label in labels)
    return Variable(column.name, np.asarray(codes, dtype=float)[None], True, group_names)


def _compile_plot_argument(compiler: ExpressionCompiler, node: ast.expr) -> Expr:
    """Compile `node` to numbers. A column of labels becomes its codes, with the labels as categories."""
    operand = compiler.compile_operand(node)
    if isinstance(operand, PythonValue) and not (column := compiler.to_column(operand, node)).is_numeric:
        column.require_distinct_labels()
        return compiler.create_constant(column, column.values, "integer").replace(categories=column.labels)
    return compiler.to_numeric(operand, node)
