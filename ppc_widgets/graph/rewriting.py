"""Bottom-up rewriting of expressions, and substitution of references."""

from collections.abc import Callable, Mapping, Sequence

from ppc_widgets.graph.builders import rebuild_with_args
from ppc_widgets.graph.expression import Expr, walk_expressions

type RewriteRule = Callable[[Expr, Mapping[Expr, Expr]], Expr | None]


def rewrite_expression(
    roots: Sequence[Expr], rule: RewriteRule, stop: Callable[[Expr], bool] | None = None
) -> list[Expr]:
    """Rewrite `roots` bottom-up. Shared subexpressions stay shared, and unchanged ones keep their identity.

    Parameters
    ----------
    roots : sequence of Expr
        The expressions to rewrite.
    rule : callable
        `rule(expr, rewritten)` returns the replacement of `expr`, or None to apply the same function to the
        rewritten arguments. `rewritten` maps the subexpressions of `expr` to their replacements.
    stop : callable, optional
        The arguments of an expression that satisfies `stop` are not visited. `rule` still sees that expression.
    """
    rewritten: dict[Expr, Expr] = {}
    for expr in walk_expressions(roots, stop):
        replacement = rule(expr, rewritten)
        if replacement is not None:
            rewritten[expr] = replacement
        elif stop is not None and stop(expr):
            rewritten[expr] = expr
        else:
            args = tuple(rewritten[arg] for arg in expr.args)
            rewritten[expr] = expr if args == expr.args else rebuild_with_args(expr, args)
    return [rewritten[root] for root in roots]


def substitute_references(roots: Sequence[Expr], values: Mapping[str, Expr]) -> list[Expr]:
    """Replace each reference to a name in `values`, and fold the subexpressions that become constant."""
    names = frozenset(values)
    return rewrite_expression(
        roots,
        rule=lambda expr, _: None if expr.name is None else values.get(expr.name),
        stop=lambda expr: expr.references.isdisjoint(names),
    )
