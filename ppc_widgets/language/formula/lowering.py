"""Replace the `formula` statements of a model by the ordinary statements that they stand for."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError, attach_location
from ppc_widgets.language.formula.generator import generate_source_lines
from ppc_widgets.language.formula.parser import parse_formula
from ppc_widgets.language.syntax.merging import merge_statements, remove_unused_nodes
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.rewriting import rewrite_statement
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.text import format_list, format_suggestion


def expand_formulas(
    earlier: Sequence[Statement], added: Sequence[Statement], namespace: DataNamespace
) -> list[Statement]:
    """Return the statements of a new or extended model, with no `formula` among them.

    Parameters
    ----------
    earlier
        The statements of the model that is extended, or none.
    added
        The new statements. A formula replaces an earlier formula for the same outcome, and any other statement
        overrides the generated one for the same node.
    namespace
        The data, which determine the levels of factors and the scales of the default priors.
    """
    generated: list[Statement] = []
    retained = earlier
    for statement in added:
        if statement.kind != "formula":
            continue
        with attach_location(statement.location):
            formula = parse_formula(statement.text)
            if any(_is_generated_for(other, formula.outcome) for other in generated):
                raise ModelError(f"There are two formulas for {formula.outcome}.")
            retained = [other for other in retained if not _is_generated_for(other, formula.outcome)]
            taken_names = {other.name for other in (*retained, *generated) if other.origin}
            source = "\n".join(generate_source_lines(formula, namespace, taken_names))
            origin = replace(statement, name=formula.outcome)
            generated += [replace(new, line=origin.line, origin=origin) for new in parse_statements(source)]
    generated = _link_outcomes(generated, retained)
    explicit = [statement for statement in added if statement.kind != "formula"]
    base = merge_statements(retained, generated)
    merged = merge_statements(base, explicit) if base else explicit
    statements = remove_unused_nodes([*earlier, *base], merged, generated + explicit, generated)
    _validate_overrides_used(statements, explicit)
    return statements


def _is_generated_for(statement: Statement, outcome: str) -> bool:
    return statement.origin is not None and statement.origin.name == outcome


def _link_outcomes(generated: Sequence[Statement], earlier: Sequence[Statement]) -> list[Statement]:
    """Return `generated` with each subexpression that is a formula's outcome replaced by the outcome's node.

    In `formula log(z) ~ lag(log(z))`, the predictor thus reads the replicated outcome and not the data.
    """
    outcome_names = {
        ast.dump(statement.expression): statement.name
        for statement in (*earlier, *generated)
        if statement.kind == "observe" and statement.origin
    }

    def find_outcome(tree: ast.expr) -> ast.expr | None:
        name = outcome_names.get(ast.dump(tree)) if isinstance(tree, ast.Call | ast.BinOp) else None
        return ast.Name(name, ast.Load()) if name else None

    statements = []
    for statement in generated:
        if statement.kind == "=" and (text := rewrite_statement(statement, find_outcome)):
            statement = replace(parse_statements(text)[0], line=statement.line, origin=statement.origin)
        statements.append(statement)
    return statements


def _validate_overrides_used(statements: Sequence[Statement], explicit: Sequence[Statement]) -> None:
    """Raise ModelError for an unused prior in `explicit`: a misspelled override would leave the default in force."""
    generated_names = [
        statement.name for statement in statements if statement.origin and statement.kind == "~"
    ]
    if not generated_names:
        return
    used_names = {*statement.referenced_names for statement in statements}
    used_names |= {statement.name for statement in statements if not statement.is_definition}
    for statement in explicit:
        if statement.kind == "~" and statement.name not in used_names and not statement.referenced_names:
            suggestion = format_suggestion(statement.name, generated_names)
            raise ModelError(
                f"Nothing in the model uses {statement.name}.",
                suggestion or f"The formula has {format_list(generated_names, 12)}.",
                statement.location,
            )
