"""Translate the atoms of a formula, such as `scale(x)` or a backticked name, into expressions of the language."""

import ast
import re
from functools import partial

import numpy as np

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiler.data_scope import evaluate_column
from ppc_widgets.language.compiler.predictor_validation import require_finite_term
from ppc_widgets.language.formula.naming import format_column
from ppc_widgets.language.formula.scanning import replace_calls
from ppc_widgets.language.syntax.parser import parse_expression

FACTOR_FUNCTIONS = ("C", "factor")
_FORMULA_FUNCTIONS = ("I", *FACTOR_FUNCTIONS, "scale", "standardize", "center")


def translate_atom(namespace: DataNamespace, atom: str) -> str:
    """Return `atom` as an expression that can be an operand of `*` without further parentheses."""
    atom = re.sub(r"`([^`]*)`", lambda match: _translate_name(namespace, match[1]), atom.strip())
    # As in R, `z.age` is one name, provided that the data have such a column.
    is_name = re.fullmatch(r"[\w.]+", atom) and (atom in namespace or "." not in atom)
    if is_name and not atom.isdigit():
        return _translate_name(namespace, atom)
    if atom.startswith("{"):
        atom = f"I({atom[1:-1]})"
    return replace_calls(atom, _FORMULA_FUNCTIONS, partial(_translate_call, namespace))


def translate_trials(namespace: DataNamespace, atom: str, outcome: str) -> str:
    """Translate the number of trials. In `k + failures`, the `outcome` k is the column, so the total is fixed."""
    text = translate_atom(namespace, atom)
    tree = parse_expression(text).expression
    rewritten = ast.unparse(_replace_with_column(tree, outcome))
    return text if rewritten == ast.unparse(tree) else rewritten


def get_atom_function(atom: str) -> str:
    """Return `"f"` if `atom` is a call `f(...)`, and otherwise an empty string."""
    match = re.fullmatch(r"(\w+)\s*\(.*\)", atom)
    return match[1] if match else ""


def get_atom_label(atom: str) -> str:
    """Return the part of `atom` that goes into a node's name: `I(dist/100)` gives the name `dist_100`."""
    return re.sub(r"^(I|C|factor|np\.)\b", "", atom)


def _translate_name(namespace: DataNamespace, name: str) -> str:
    key = None if name in namespace.variables else namespace.find_key(name)
    return format_column(key or name)


def _translate_call(namespace: DataNamespace, function: str, arguments: list[str]) -> str:
    """Translate a call of one of `_FORMULA_FUNCTIONS`. Centering and scaling use the data's values as literals."""
    if len(arguments) != 1:
        hint = ""
        if function in FACTOR_FUNCTIONS:
            hint = "For another baseline, make the column a categorical with that level first."
        raise ModelError(f"{function}(...) takes one argument; got {len(arguments)}.", hint)
    operand = translate_atom(namespace, arguments[0])
    if not isinstance(parse_expression(operand).value, ast.Name | ast.Call | ast.Subscript):
        operand = f"({operand})"
    if function == "I" or function in FACTOR_FUNCTIONS:
        return operand
    require_finite_term(namespace, operand)
    values = evaluate_column(namespace, operand).to_numbers()
    centered = f"({operand} - {float(np.nanmean(values))!r})"
    if function == "center":
        return centered
    return f"({centered}/{float(np.nanstd(values, ddof=1))!r})"


def _replace_with_column(tree: ast.expr, name: str) -> ast.expr:
    """Return `tree` with col("name") for each operand `name` outside calls. In lag(name), it remains the node."""
    if isinstance(tree, ast.BinOp):
        return ast.BinOp(
            _replace_with_column(tree.left, name), tree.op, _replace_with_column(tree.right, name)
        )
    if isinstance(tree, ast.Name) and tree.id == name:
        return ast.Call(ast.Name("col"), [ast.Constant(name)])
    return tree
