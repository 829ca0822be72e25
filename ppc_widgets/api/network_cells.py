"""Notebook cells that rebuild a network's derived models from the models that the network was given."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ppc_widgets.api.check import Check
from ppc_widgets.api.fit import Fit
from ppc_widgets.api.model import Model
from ppc_widgets.language.formula.naming import NameGenerator
from ppc_widgets.language.formula.parser import parse_formula
from ppc_widgets.language.syntax.merging import merge_statements
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.runtime import frontend


def convert_to_identifier(text: str) -> str:
    """Return a Python identifier made of the words and digits in `text`."""
    return NameGenerator(lambda _: False)(text)


@dataclass(frozen=True)
class Derivation:
    """A derived model, as the given model `root` (named `root_name` in the network) and the `statements` added."""

    root_name: str
    root: Model
    statements: tuple[Statement, ...] = ()

    def extend(self, source: str) -> Derivation:
        """Return the derivation with the statements in `source` added or replaced."""
        added = []
        for statement in parse_statements(source):
            if (
                statement.kind == "formula"
            ):  # named after its outcome, so that it replaces an earlier formula for it
                added.append(replace(statement, name=parse_formula(statement.text).outcome))
            else:
                added.append(statement)
        return replace(self, statements=tuple(merge_statements(self.statements, added)))

    def format_cell(self, name: str, model: Model) -> str:
        """Return the cell that builds `model`. It assigns to `name`, with a suffix if that would replace a variable."""
        variables = frontend.get_notebook_variables()
        root_variable = self._find_root_variable(variables)
        base_name = convert_to_identifier(name)
        target = base_name
        suffix = 1
        while target == root_variable or not _is_assignable(target, model, variables):
            suffix += 1
            target = f"{base_name}_{suffix}"
        # A later change may have removed a node that an earlier one added.
        lines = [
            statement.text
            for statement in self.statements
            if statement.kind == "formula" or statement.name in model.graph.nodes
        ]
        return "\n".join([f"%%ppcheck {target} --model {root_variable}", *dict.fromkeys(lines)])

    def _find_root_variable(self, variables: Mapping[str, object]) -> str:
        """Return the name among `variables` that holds `root`. It need not be the model's name in the network."""
        names = []
        for name, value in variables.items():
            model = value.model if isinstance(value, Check | Fit) else value
            if model is self.root and not name.startswith("_"):
                names.append(name)
        if not names or self.root_name in names:
            return self.root_name
        return names[0]


def _is_assignable(name: str, model: Model, variables: Mapping[str, object]) -> bool:
    """Return whether a cell that builds `model` can assign to `name` without losing or shadowing a value."""
    if name not in variables:
        return name not in model.compiled.namespace.used_values and not hasattr(builtins, name)
    # The check from an earlier run of the same cell can be replaced.
    value = variables[name]
    return (
        isinstance(value, Check)
        and isinstance(value.model, Model)
        and value.model.compiled.fingerprint == model.compiled.fingerprint
    )
