"""Tab completion of keywords, families, functions, displays and names in the body of a cell magic."""

import re
from collections.abc import Iterable

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult
from IPython.core.interactiveshell import InteractiveShell

lazy from ppc_widgets.api.check import Check
lazy from ppc_widgets.api.fit import Fit
lazy from ppc_widgets.api.model import Model
lazy from ppc_widgets.data.tables import get_table_columns, is_lazy_table
lazy from ppc_widgets.distributions import FAMILIES
lazy from ppc_widgets.language.check_context import CheckContext
lazy from ppc_widgets.language.compiler.builtins import FUNCTIONS
lazy from ppc_widgets.language.compiler.scope import NODE_FUNCTIONS
lazy from ppc_widgets.language.syntax.statement import KEYWORDS
lazy from ppc_widgets.plots.registry import DISPLAYS

_HEADER = re.compile(r"\s*%%pp(?:check|model)\b(?P<options>.*)\n")
_NODE_DEFINITION = re.compile(r"^\s*(\w+)\s*(?:\[[^]\n]*\])?\s*(?:~|=(?!=))", re.MULTILINE)
_VARIABLE_OPTION = re.compile(r"--(?:data|model)[ =]+(\w+)(?!\S)")


class Completer:
    """An IPython matcher for the body of a `%%ppcheck` or `%%ppmodel` cell."""

    matcher_api_version = 2

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.__qualname__ = self.__name__ = (
            "ppc_widgets"  # IPython identifies a matcher as it would a function
        )

    def __call__(self, context: CompletionContext) -> SimpleMatcherResult:
        is_in_body = context.cursor_line > 0
        matches = self.find_matches(context.full_text, context.text_until_cursor) if is_in_body else {}
        return {
            "completions": [SimpleCompletion(name, type=kind) for name, kind in matches.items()],
            "matched_fragment": _get_last_word(context.text_until_cursor),
            "suppress": bool(matches),
        }

    def find_matches(self, cell: str, line: str) -> dict[str, str]:
        """Return the names that complete the last word of `line`, the text before the cursor in `cell`.

        The values are IPython's completion types, which select the icons.
        """
        header = _HEADER.match(cell)
        prefix = _get_last_word(line)
        preceding_text = line.removesuffix(prefix).strip()
        if header is None or preceding_text.endswith("."):
            return {}
        node_names = [*_NODE_DEFINITION.findall(cell), *self._find_inherited_names(header["options"])]
        candidates = self._list_candidates(preceding_text, node_names)
        return {name: kind for name, kind in candidates.items() if name.startswith(prefix)}

    def _list_candidates(self, preceding_text: str, node_names: Iterable[str]) -> dict[str, str]:
        """Return the completion type of each name that can follow `preceding_text` in a statement."""
        if preceding_text == "show":
            return dict.fromkeys(DISPLAYS, "function")
        if preceding_text.endswith("~"):
            return dict.fromkeys(FAMILIES, "class")
        if not preceding_text:
            return dict.fromkeys(KEYWORDS, "keyword") | dict.fromkeys(node_names, "instance")
        variable_names = [
            name
            for name in self.shell.user_ns
            if name not in self.shell.user_ns_hidden and not name.startswith("_")
        ]
        candidates = dict.fromkeys(node_names, "instance")
        candidates |= dict.fromkeys([*FUNCTIONS, *NODE_FUNCTIONS], "function")
        candidates |= dict.fromkeys(variable_names, "instance")
        if "~" in preceding_text:  # a family may be an argument of another
            candidates |= dict.fromkeys(FAMILIES, "class")
        return candidates

    def _find_inherited_names(self, options: str) -> list[str]:
        """Return the columns of --data and the nodes of --model, if `options` gives them as bare variable names.

        Other expressions are skipped, since completion must not run the user's code.
        """
        names = []
        for variable_name in _VARIABLE_OPTION.findall(options):
            names += _list_member_names(self.shell.user_ns.get(variable_name))
        return [name for name in names if isinstance(name, str) and name.isidentifier()]


def _list_member_names(value: object) -> list[object]:
    """Return the names of the nodes and columns of `value`, a model, a fit, a check or a table; or an empty list."""
    match value:
        case Check() | Fit():
            return _list_member_names(value.model)
        case Model():
            return _list_member_names(value.compiled)
        case CheckContext():
            return [*value.scope.node_names, *value.namespace.data]
    if is_lazy_table(value):  # reading its columns would run the query
        return []
    return list(get_table_columns(value) or ())


def _get_last_word(line: str) -> str:
    return re.split(r"\W", line)[-1]
