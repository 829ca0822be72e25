"""Index a model's statements by node name, and sort the nodes in dependency order."""

import ast
import copy
import graphlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.traversal import find_reachable
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names, get_function_name
from ppc_widgets.text import format_suggestion

_SERIES_FUNCTIONS = ("lag", "diff", "cumsum")
_IRREGULAR_ARGUMENT_INDEX = 5  # in lag(x, k, start, by, order, irregular)


class SymbolTable:
    """The definitions and observations among `statements`. It reads no data.

    Attributes
    ----------
    definitions : dict of str to Statement
        The `~` or `=` statement of each node. A `fix` statement replaces it by an `=` statement.
    observes, fixes : dict of str to Statement
        The `observe` and `fix` statements, by node name.
    order : list of str
        The node names in topological order, ignoring dependencies through `lag`.
    """

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.definitions = index_by_name([s for s in statements if s.is_definition], "defined")
        self.observes = index_by_name([s for s in statements if s.kind == "observe"], "observed")
        self.fixes = index_by_name([s for s in statements if s.kind == "fix"], "fixed")
        self._validate_targets_exist()
        for name, fix in self.fixes.items():
            self.definitions[name] = replace(fix, kind="=", index=self.definitions[name].index)
        self._validate_observed_are_random()
        if statements and not self._list_distribution_expressions():
            raise ModelError("The model has no random node.", "Write one, such as: mu ~ Normal(0, 1)")
        self._derived_inputs = defaultdict[str, list[str]](list)
        for name in filter(self._is_derived, self.definitions):
            self._derived_inputs[name] = self.definitions[name].referenced_names
        self._mark_irregular_series()
        self.order = self._sort_topologically()

    @property
    def event_expressions(self) -> dict[str, ast.expr]:
        """The `event=` argument of each censored node. Like an outcome, it is observed and is not a predictor."""
        events = {}
        for name, statement in self.definitions.items():
            keywords = statement.value.keywords if isinstance(statement.value, ast.Call) else []
            for keyword in keywords:
                if keyword.arg == "event":
                    events[name] = keyword.value
        return events

    @property
    def event_columns(self) -> set[str]:
        """The inputs that the `event=` arguments read."""
        return self.find_input_names(self.event_expressions.values())

    @property
    def predictor_names(self) -> set[str]:
        """The inputs that the distribution of any random node reads."""
        return self.find_input_names(self._list_distribution_expressions())

    def find_parents(self, name: str, through_lags: bool = True) -> list[str]:
        """Return the nodes that the definition of `name` refers to; see `find_referenced_names` for `through_lags`."""
        statement = self.definitions[name]
        index_names = [*find_referenced_names(part) for part in statement.index]
        names = [other for other in index_names if other != name]
        names += find_referenced_names(statement.expression, through_lags)
        return [other for other in dict.fromkeys(names) if other in self.definitions]

    def find_input_names(self, trees: Iterable[ast.expr]) -> set[str]:
        """Return the names other than nodes that `trees` read, directly or through derived nodes."""
        return self._find_transitive_names(trees) - self.definitions.keys()

    def find_observed_sources(self, name: str) -> list[str]:
        """Return the names and string literals in the `observe` statement of `name`: its candidate source columns."""
        tree = self.observes[name].expression if name in self.observes else ast.Name(name)
        constants = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        return [*find_referenced_names(tree), *(value for value in constants if isinstance(value, str))]

    def find_trees(self, trees: Sequence[ast.expr]) -> list[ast.expr]:
        """Return `trees` and the expressions of the derived nodes that they read."""
        names = sorted(filter(self._is_derived, self._find_transitive_names(trees)))
        return [*trees, *(self.definitions[name].expression for name in names)]

    def find_distribution_trees(self) -> list[ast.expr]:
        """Return every expression that enters the distribution of a random node."""
        return self.find_trees(self._list_distribution_expressions())

    def _is_derived(self, name: str) -> bool:
        return name in self.definitions and self.definitions[name].kind == "="

    def _list_distribution_expressions(self) -> list[ast.expr]:
        return [statement.expression for statement in self.definitions.values() if statement.kind == "~"]

    def _find_transitive_names(self, trees: Iterable[ast.expr]) -> set[str]:
        """Return the names that `trees` read, directly or through derived nodes."""
        names = {*find_referenced_names(tree) for tree in trees}
        return names | find_reachable(names, self._derived_inputs)

    def _validate_targets_exist(self) -> None:
        for name, statement in [*self.observes.items(), *self.fixes.items()]:
            if name not in self.definitions:
                hint = format_suggestion(name, self.definitions)
                raise ModelError(
                    f"There is no node {name} to {statement.kind}.",
                    hint or f"Give it a distribution first: {name} ~ ...",
                    statement.location,
                )

    def _validate_observed_are_random(self) -> None:
        for name, statement in self.observes.items():
            if self._is_derived(name):
                description = "fixed" if name in self.fixes else "derived"
                raise ModelError(
                    f"{name} is {description}, and only a random node can be observed.",
                    f"Write {name} ~ ... To model a transformed column, write: observe z = log(y).",
                    statement.location,
                )

    def _mark_irregular_series(self) -> None:
        """Add `irregular=True` along each time column whose intervals the model computes, as in diff(t, order=t).

        Such a model accounts for the length of each step itself.
        """
        irregular_columns = self._find_differenced_time_columns()
        if not irregular_columns:
            return
        for name, statement in self.definitions.items():
            # Other calls are shared with the original: their identity is a key of `DataNamespace.summaries`.
            calls = [node for node in ast.walk(statement.expression) if isinstance(node, ast.Call)]
            shared_calls = {id(call): call for call in calls if not _find_series_calls(call)}
            tree = copy.deepcopy(statement.expression, shared_calls)
            for call in _find_series_calls(tree):
                if _has_irregular_argument(call):
                    continue
                if irregular_columns & self._find_time_columns(statement, call):
                    flag = ast.copy_location(ast.Constant(True), call)
                    call.keywords.append(ast.keyword("irregular", flag))
                    self.definitions[name] = replace(statement, value=tree)

    def _find_differenced_time_columns(self) -> set[str]:
        """Return the time columns that are the only operand of a series function along themselves."""
        columns = set[str]()
        for statement in self.definitions.values():
            for call in _find_series_calls(statement.expression):
                names = self._find_transitive_names(call.args[:1]) - {"np", "numpy"}
                operands = {name for name in names if not self._is_derived(name)}
                if len(operands) == 1 and operands <= self._find_time_columns(statement, call):
                    columns |= operands
        return columns

    def _find_time_columns(self, statement: Statement, call: ast.Call) -> set[str]:
        """Return the columns in the `order=` of `call`, or else those that declare `statement` or the operand."""
        trees = [keyword.value for keyword in call.keywords if keyword.arg == "order"]
        if not trees:
            trees = list(statement.index)
            for name in self._find_transitive_names(call.args[:1]) & self.definitions.keys():
                trees += self.definitions[name].index
        return self.find_input_names(trees)

    def _sort_topologically(self) -> list[str]:
        # Sorting the names makes the order, and thus seeded draws, independent of the order of the statements.
        parents = {
            name: sorted(self.find_parents(name, through_lags=False)) for name in sorted(self.definitions)
        }
        try:
            return list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            hint = "A node can depend on its own past through lag(...), but not on its own value."
            if len(cycle) == 2:
                hint = f"A node hides a column of the same name, so give the new one another name. {hint}"
            problem = f"The model has a cycle: {cycle[0]} depends on {', which depends on '.join(cycle[1:])}."
            raise ModelError(problem, hint, self.definitions[cycle[0]].location) from None


def _find_series_calls(tree: ast.AST) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if get_function_name(call) in _SERIES_FUNCTIONS]


def _has_irregular_argument(call: ast.Call) -> bool:
    is_positional = len(call.args) > _IRREGULAR_ARGUMENT_INDEX
    return is_positional or any(keyword.arg == "irregular" for keyword in call.keywords)


def index_by_name(statements: Sequence[Statement], verb: str) -> dict[str, Statement]:
    """Return `statements` by name. For a duplicate name, raise ModelError with `verb`, as in "y is defined twice"."""
    statements_by_name: dict[str, Statement] = {}
    for statement in statements:
        if previous := statements_by_name.get(statement.name):
            problem = f"{statement.name} is {verb} twice, here and on line {previous.line}."
            raise ModelError(problem, "", statement.location)
        statements_by_name[statement.name] = statement
    return statements_by_name
