"""The replication design: which nodes a replication redraws, which sums it holds, and when it stops."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from ppc_widgets.errors import Location, ModelError
from ppc_widgets.language.syntax.merging import merge_statements
from ppc_widgets.language.syntax.parser import parse_statements
from ppc_widgets.language.syntax.statement import DESIGN_KEYWORDS, Statement

type DesignOption = str | Iterable[str] | None


@dataclass(frozen=True)
class NodeSwitch:
    """Whether a node is redrawn or kept, and the `location` of the statement that says so, if there is one."""

    is_redrawn: bool
    location: Location | None = None


@dataclass(frozen=True)
class ReplicationDesign:
    """How replications differ from the default, in which observed nodes are redrawn and parameters are kept.

    Attributes
    ----------
    switches : frozendict of str to NodeSwitch
        By node name. Redrawing "all" redraws every node that is not explicitly kept.
    held_sums, stopping_rules : tuple of Statement
        The `hold` and `stop` statements, which are compiled against a model when it is replicated.
    """

    switches: frozendict[str, NodeSwitch] = frozendict()
    held_sums: tuple[Statement, ...] = ()
    stopping_rules: tuple[Statement, ...] = ()

    def apply_statements(self, statements: Iterable[Statement]) -> Self:
        """Return this design overridden by the `redraw`, `keep`, `hold` and `stop` among `statements`."""
        switches: dict[str, NodeSwitch] = {}
        held_sums = []
        stopping_rules = []
        for statement in statements:
            if statement.kind == "hold":
                held_sums.append(statement)
            elif statement.kind == "stop":
                stopping_rules.append(statement)
            elif statement.kind in DESIGN_KEYWORDS:
                switch = NodeSwitch(statement.kind == "redraw", statement.location)
                if switches.setdefault(statement.name, switch).is_redrawn != switch.is_redrawn:
                    raise ModelError(
                        f"{statement.name} cannot be both kept and redrawn.", "", switch.location
                    )
        return replace(
            self._replace_switches(switches),
            held_sums=tuple(merge_statements(self.held_sums, held_sums)),
            stopping_rules=tuple(merge_statements(self.stopping_rules, stopping_rules)),
        )

    def apply_options(self, options: Mapping[str, DesignOption]) -> Self:
        """Return this design overridden by a caller's `redraw=`, `keep=`, `hold=` and `stop=` in `options`."""
        statements = []
        for keyword, option in options.items():
            if keyword not in DESIGN_KEYWORDS:
                raise TypeError(
                    f"There is no option {keyword}=. A replication takes redraw=, keep=, hold= and stop=."
                )
            texts = [option] if isinstance(option, str) else option
            for text in texts or ():
                statements += parse_statements(f"{keyword} {text}")
        return self.apply_statements(statements)

    def redraw_nodes(self, names: Iterable[str]) -> Self:
        """Return this design with the nodes `names` redrawn."""
        return self._replace_switches(dict.fromkeys(names, NodeSwitch(is_redrawn=True)))

    def keep_nodes(self, names: Iterable[str]) -> Self:
        """Return this design with the nodes `names` kept."""
        return self._replace_switches(dict.fromkeys(names, NodeSwitch(is_redrawn=False)))

    def reset_node(self, name: str) -> Self:
        """Return this design without a switch for the node `name`."""
        switches = {other: switch for other, switch in self.switches.items() if other != name}
        return replace(self, switches=frozendict(switches))

    def format_statements(self) -> list[str]:
        """Return the statements that a user would write for this design."""
        lines = [
            f"{'redraw' if switch.is_redrawn else 'keep'} {name}" for name, switch in self.switches.items()
        ]
        return lines + [statement.canonical_text for statement in (*self.held_sums, *self.stopping_rules)]

    def _replace_switches(self, switches: Mapping[str, NodeSwitch]) -> Self:
        unchanged = {name: switch for name, switch in self.switches.items() if name not in switches}
        return replace(self, switches=frozendict({**unchanged, **switches}))
