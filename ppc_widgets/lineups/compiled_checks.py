"""The `show`, `test` and `discrepancy` statements of a lineup, compiled against a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ppc_widgets.checks.statistic import TestStatistic
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.plot_statements import PlotStatement, compile_plot_statement
from ppc_widgets.language.syntax.overrides import split_form
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.lineups.default_plots import select_default_plots


@dataclass(frozen=True, eq=False)
class CompiledDisplay:
    """A `show` statement without its `form=`, its compiled call, and the random nodes that the call reads."""

    statement: Statement
    call: PlotStatement
    node_names: frozenset[str]


class CompiledChecks:
    """The displays and tests among `statements`, compiled in `scope`. Without a `show`, the default displays.

    They need no draws, so that an error in them is reported before the model is fitted.
    """

    def __init__(self, scope: CheckScope, statements: Sequence[Statement]) -> None:
        self.scope = scope
        show_statements = [split_form(statement)[0] for statement in statements if statement.kind == "show"]
        if not show_statements:
            show_statements = [parse_statement("show", text) for text in select_default_plots(scope.graph)]
        distinct_statements = {statement.canonical_text: statement for statement in show_statements}
        self.displays = [_compile_display(scope, statement) for statement in distinct_statements.values()]
        self.tests = [
            TestStatistic(scope, statement)
            for statement in statements
            if statement.kind in ("test", "discrepancy")
        ]

    @property
    def need_draws(self) -> bool:
        """Whether evaluating the checks on the observed data requires posterior draws."""
        graph = self.scope.graph
        if not graph.observed:
            return False
        return (
            any(display.node_names - graph.observed.keys() for display in self.displays)
            or any(test.depends_on_draw for test in self.tests)
            or any(map(graph.needs_imputation, graph.observed))
        )


def _compile_display(scope: CheckScope, statement: Statement) -> CompiledDisplay:
    call = compile_plot_statement(scope, statement)
    node_names = {*scope.lower_for_evaluation(expression).references for _, expression in call.arguments}
    return CompiledDisplay(statement, call, frozenset(node_names))
