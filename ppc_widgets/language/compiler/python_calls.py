"""Compile calls of arbitrary Python functions.

A call on data alone is evaluated once, during compilation. A call with a random argument becomes a `PythonCall`
operation, which is evaluated for each draw.
"""

import ast
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ppc_widgets.data.columns import Column, is_data
from ppc_widgets.data.namespace import DataNamespace, copy_data
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.errors import ModelError, report_user_errors
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.ops.elementwise import fill_missing_with_nan
from ppc_widgets.graph.ops.python_call import apply_python_function, is_numpy_function
from ppc_widgets.graph.ops.shape import reshape
from ppc_widgets.language.compiler.operands import OperandCompiler
from ppc_widgets.language.compiler.scope import Operand, PythonValue
from ppc_widgets.language.syntax.trees import find_referenced_names, is_sequence_literal

type _ArgumentKey = int | str  # a position or a keyword
type _Template = int | Sequence[_Template]  # a nested list or tuple literal, with the index of each element

_MAX_NUMPY_SIZE_ARGUMENT = 100_000_000


def compile_python_call(compiler: OperandCompiler, function: PythonValue, node: ast.Call) -> Operand:
    """Compile the call `node`, whose callee has the value `function`."""
    if is_data(getattr(function.value, "__self__", None)):
        compiler = compiler.row_compiler  # a method of a column operates on its rows
    argument_nodes: dict[_ArgumentKey, ast.expr] = dict(enumerate(node.args))
    argument_nodes.update({str(keyword.arg): keyword.value for keyword in node.keywords})
    takes_sequences = is_numpy_function(function.value) and not isinstance(function.value, np.ufunc)
    if takes_sequences and any(map(is_sequence_literal, argument_nodes.values())):
        function, argument_nodes = _flatten_arguments(function, argument_nodes)
    arguments = {
        key: to_python_argument(compiler, compiler.compile_operand(argument), argument)
        for key, argument in argument_nodes.items()
    }
    if not any(isinstance(value, Expr) for value in arguments.values()):
        return _evaluate_data_call(compiler, function, arguments, node)
    for key, value in arguments.items():
        if _is_incomplete_vector(value):  # as an expression, its missing rows are omitted from all arguments
            arguments[key] = compiler.compile_numeric(argument_nodes[key])
    location = compiler.statement.get_location(node)
    return apply_python_function(
        function.value, function.name, arguments, compiler.scope.initial_values, location
    )


def to_python_argument(compiler: OperandCompiler, operand: Operand, node: ast.expr) -> Any:
    """Return `operand`, the result of compiling `node`, as a Python value. A random one remains an `Expr`."""
    if isinstance(operand, Expr):
        has_random_mask = operand.missing_mask is not None and not operand.missing_mask.is_constant
        if not operand.is_constant or has_random_mask:
            return operand
        values = Column(
            "",
            fill_missing_with_nan(operand).array,
            is_integer=operand.dtype != "real",
            is_boolean=operand.dtype == "boolean",
        ).to_numpy()
        return values if operand.shape else values.item()
    is_array = isinstance(operand.value, Column) or (is_data(operand.value) and np.ndim(operand.value) > 0)
    if not is_array or get_table_columns(operand.value) is not None:
        return copy_data(operand.value)
    column = compiler.to_column(operand, node)
    if compiler.scope.needs_complete_data:
        column.require_complete("a predictor")
    return column.to_numpy()


def evaluate_cached(namespace: DataNamespace, text: str, compute: Callable[[], object]) -> PythonValue:
    """Return the result of `compute`, which evaluates the expression `text`. It runs once for each `namespace`."""
    results = namespace.call_results
    if text not in results:
        with report_user_errors(text):
            results[text] = compute()
    return PythonValue(text, results[text])


def _evaluate_data_call(
    compiler: OperandCompiler, function: PythonValue, arguments: Mapping[_ArgumentKey, Any], node: ast.Call
) -> Operand:
    """Call `function` now, with `arguments` that are all constant."""
    if isinstance(node.func, ast.Attribute) and find_referenced_names(node.func)[:1] in (["np"], ["numpy"]):
        _validate_size_arguments(
            function, [value for key, value in arguments.items() if isinstance(key, int)]
        )
    group_index = compiler.group_index
    text = ast.unparse(node)
    if group_index is not None:
        text += f" for each {group_index.coordinates.columns}"
    result = evaluate_cached(
        compiler.scope.namespace, text, lambda: _call_function(function.value, arguments)
    )
    if _is_single_column_result(function.value, result.value):
        return reshape(compiler.row_compiler.to_numeric(result, node), result.value.shape)
    if group_index is not None:
        level_shape = group_index.first_rows.shape
        argument_shapes = {value.shape[:1] for value in arguments.values() if isinstance(value, np.ndarray)}
        if np.shape(result.value)[:1] == level_shape and level_shape in argument_shapes:
            return compiler.row_compiler.to_numeric(result, node).replace(coordinates=group_index.coordinates)
    return result


def _call_function(function: Callable[..., object], arguments: Mapping[_ArgumentKey, object]) -> object:
    positional = [value for key, value in arguments.items() if isinstance(key, int)]
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    return function(*positional, **keywords)


def _validate_size_arguments(function: PythonValue, positional: Iterable[object]) -> None:
    """Raise ModelError for a call such as np.zeros(10**11), which would exhaust memory."""
    for value in positional:
        if isinstance(value, int) and abs(value) > _MAX_NUMPY_SIZE_ARGUMENT:
            raise ModelError(
                f"{function.name} is given the size {value:,}, beyond the limit of {_MAX_NUMPY_SIZE_ARGUMENT:,}."
            )


def _is_incomplete_vector(value: object) -> bool:
    is_float_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == float
    return is_float_vector and bool(np.isnan(np.asarray(value)).any())


def _is_single_column_result(function: Callable[..., object], result: object) -> bool:
    """Return whether NumPy made numbers of shape (n, 1), as with `keepdims=True`. Data of that shape lose an axis."""
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf" or result.shape[1:] != (1,):
        return False
    owner = getattr(function, "__self__", None)
    is_array_method = isinstance(owner, np.ndarray) and owner.shape[1:] != (1,)
    return is_array_method or is_numpy_function(function)


def _flatten_arguments(
    function: PythonValue, argument_nodes: Mapping[_ArgumentKey, ast.expr]
) -> tuple[PythonValue, dict[_ArgumentKey, ast.expr]]:
    """Return a wrapper of `function` that takes the elements of its list and tuple arguments, and those elements.

    NumPy thus gets lists and tuples as written, whose elements may differ in shape.
    """
    leaves: list[ast.expr] = []

    def create_template(node: ast.expr) -> _Template:
        if is_sequence_literal(node):
            children = [create_template(element) for element in node.elts]
            return children if isinstance(node, ast.List) else tuple(children)
        leaves.append(node)
        return len(leaves) - 1

    templates = {key: create_template(node) for key, node in argument_nodes.items()}
    wrapper = functools.partial(_call_with_templates, function.value, templates)
    functools.update_wrapper(wrapper, function.value, updated=())
    return PythonValue(function.name, wrapper), dict(enumerate(leaves))


def _call_with_templates(
    function: Callable[..., object], templates: Mapping[_ArgumentKey, _Template], *leaves: object
) -> object:
    return _call_function(
        function, {key: _fill_template(template, leaves) for key, template in templates.items()}
    )


def _fill_template(template: _Template, leaves: Sequence[object]) -> object:
    if isinstance(template, int):
        return leaves[template]
    children = [_fill_template(child, leaves) for child in template]
    return children if isinstance(template, list) else tuple(children)
