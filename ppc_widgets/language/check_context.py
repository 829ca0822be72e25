"""What tests and displays need of a model, whether it was compiled from text or describes an external fit."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.graph.dag import Graph
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.plots.svg.dag import Vertex


class CheckContext:
    """A graph, with the data and the statements against which checks are compiled.

    Attributes
    ----------
    graph : Graph
        The nodes. In an external fit they have no distributions.
    names : DataNamespace
        The data columns and the notebook's variables.
    statements : tuple of Statement
        All statements, with formulas expanded.
    scope : CheckScope
        The meaning of names in a test or a display.
    fingerprint : bytes
        A digest of the statements and the data that is the same in every process. It is mixed into seeds.
    identity : bytes
        `fingerprint` with a digest of the code of the user's functions. A fit can be reused only if it is equal.
    """

    graph: Graph
    namespace: DataNamespace
    statements: tuple[Statement, ...]
    scope: CheckScope
    fingerprint: bytes
    identity: bytes

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read: which rows are missing, and which label is the event."""
        return self.graph.notes

    @property
    def design(self) -> ReplicationDesign:
        """The replication design that the statements declare."""
        return ReplicationDesign().apply_statements(self.statements)

    def extend(
        self,
        source: str,
        data: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        first_line: int = 1,
    ) -> Self:
        """Return a copy with the statements in `source` and the columns in `data` added."""
        raise NotImplementedError

    def build_vertices(self) -> list[Vertex]:
        """Return the vertices of the model's diagram, or none if its dependencies are unknown."""
        return []

    def replace_checks(self, statements: Sequence[Statement], names: DataNamespace) -> Self:
        """Return a copy with the same graph. `statements` may differ from the current ones in their checks only."""
        other = copy.copy(self)
        other.statements = tuple(statements)
        other.namespace = names
        other.scope = self.scope.copy_with_namespace(names)
        return other
