"""Combine the statements of a model with those that extend it."""

from collections.abc import Collection, Sequence

from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names

# Kinds of statement that replace each other have the same entry.
_REPLACEMENT_GROUPS = frozendict({"~": "=", "keep": "redraw", "discrepancy": "test"})


def merge_statements(earlier: Sequence[Statement], later: Sequence[Statement]) -> list[Statement]:
    """Return `earlier` extended by `later`, whose statements replace those for the same node, test or switch."""
    replaced_keys = {_get_merge_key(statement) for statement in later}
    replaced_keys |= {("fix", statement.name) for statement in later if statement.is_definition}
    retained = [statement for statement in earlier if _get_merge_key(statement) not in replaced_keys]
    # The first `show` is the default plot, so the earlier ones go last.
    plots = [statement for statement in retained if statement.kind == "show"]
    others = [statement for statement in retained if statement.kind != "show"]
    return [*others, *later, *plots]


def _get_merge_key(statement: Statement) -> tuple[str, str]:
    return _REPLACEMENT_GROUPS.get(statement.kind, statement.kind), statement.name or statement.canonical_text


def remove_unused_nodes(
    before: Sequence[Statement],
    after: Sequence[Statement],
    added: Collection[Statement],
    optional: Collection[Statement] = (),
) -> list[Statement]:
    """Return `after` without the nodes that were used in `before` and no longer are.

    Parameters
    ----------
    before, after
        The statements of a model before and after a merge.
    added
        The statements that the merge added. Their nodes are retained even if they are unused.
    optional
        The members of `added` that may nevertheless be removed.
    """
    protected_names = {
        statement.name for statement in added if statement.is_definition and statement not in optional
    }
    removable_names = _find_used_names(before) - protected_names
    statements = list(after)
    while True:
        defined_names = {statement.name for statement in statements if statement.is_definition}
        unused_names = (removable_names - _find_used_names(statements)) & defined_names
        if not unused_names:
            return statements
        statements = [
            statement
            for statement in statements
            if not (_sets_value(statement) and statement.name in unused_names)
        ]


def _sets_value(statement: Statement) -> bool:
    return statement.is_definition or statement.kind == "fix"


def _find_used_names(statements: Sequence[Statement]) -> set[str]:
    """Return the names that `statements` read or apply a keyword to. A self-reference is not a use."""
    used_names = set[str]()
    for statement in statements:
        names = {*statement.referenced_names, *[*find_referenced_names(part) for part in statement.index]}
        used_names |= names - {statement.name}
        if not _sets_value(statement):
            used_names.add(statement.name)
    return used_names
