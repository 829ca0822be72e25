"""Check statements that override earlier ones in the same source, so that they can be appended to a cell."""

import ast
from collections.abc import Sequence

from ppc_widgets.errors import ModelError
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.statement import DESIGN_KEYWORDS, Statement
from ppc_widgets.plots.forms import FORMS
from ppc_widgets.plots.registry import DISPLAYS
from ppc_widgets.text import format_list

SWITCH_KEYWORDS = ("redraw", "keep")


def apply_overrides(statements: Sequence[Statement]) -> list[Statement]:
    """Return `statements` without those that a later one overrides.

    The last `redraw` or `keep` of each node applies, and a repeated `hold` or `stop` counts once. The last `show`
    that has `form=` becomes the first `show`, which is the default plot.
    """
    design_statements = [statement for statement in statements if statement.kind in DESIGN_KEYWORDS]
    latest = {_get_design_key(statement): statement for statement in design_statements}
    overridden = set(design_statements) - set(latest.values())
    result = [statement for statement in statements if statement not in overridden]
    plots = [statement for statement in result if statement.kind == "show"]
    if plots_with_form := [plot for plot in plots if split_form(plot)[1] is not None]:
        first_index = result.index(plots[0])
        result.remove(plots_with_form[-1])
        result.insert(first_index, plots_with_form[-1])
    return result


def split_form(statement: Statement) -> tuple[Statement, str | None]:
    """Return the `show` `statement` without its `form=` argument, and that argument's value or None."""
    call = statement.expression
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        return statement, None
    match next((keyword.value for keyword in call.keywords if keyword.arg == "form"), None):
        case ast.Constant(str(form)) if form in FORMS:
            text = _format_call(statement, call)
            return parse_statements(f"show {text}", statement.line)[0], form
        case ast.expr() as value if call.func.id in DISPLAYS:
            raise ModelError(
                f"form={statement.get_source(value)} is not a form.",
                f"Write {format_list([f'"{name}"' for name in FORMS], conjunction='or')}.",
                statement.get_location(value),
            )
    return statement, None  # any other value is an argument of the user's own display function


def format_with_form(statement: Statement, form: str) -> str:
    """Return the text of the valid `show` `statement` with `form` as its argument `form=`."""
    call = statement.expression
    assert isinstance(call, ast.Call)
    return f"show {_format_call(statement, call, f'form="{form}"')}"


def _get_design_key(statement: Statement) -> str:
    return statement.name if statement.kind in SWITCH_KEYWORDS else statement.canonical_text


def _format_call(statement: Statement, call: ast.Call, *extra_arguments: str) -> str:
    """Return `call` as typed, without `form=` and with `extra_arguments`."""
    arguments = [statement.get_source(argument) for argument in call.args]
    for keyword in call.keywords:
        if keyword.arg != "form":
            arguments.append(f"{keyword.arg}={statement.get_source(keyword.value)}")
    return f"{statement.get_source(call.func)}({', '.join([*arguments, *extra_arguments])})"
