"""`Neighbors` and `Neighbor`: the models that are one step from a given model, as public objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ppc_widgets.checks.misfit import Misfit
from ppc_widgets.errors import ModelError
from ppc_widgets.model_space.neighbors import Proposal, find_neighborhood
from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.text import format_list, format_suggestion
lazy from ppc_widgets.api.model import Model

_MAX_STATEMENT_LENGTH = 80  # in the table of neighbors


@dataclass(frozen=True, repr=False)
class Neighbor:
    """A model that is one change from `base`.

    Attributes
    ----------
    base : Model
        The model that the change applies to.
    label : str
        A description of the change, such as "add x".
    statements : str
        The statements that make the change.
    model : Model
        `base.extend(statements)`, compiled on first use.

    Examples
    --------
    >>> network.neighbours("base").proposals["add speed**2"].statements
    'formula distance ~ speed + I(speed**2)'
    """

    base: Model
    proposal: Proposal

    @property
    def label(self) -> str:
        """A description of the change."""
        return self.proposal.label

    @property
    def statements(self) -> str:
        """The statements that make the change, one on each line."""
        return self.proposal.edit.source

    @cached_property
    def model(self) -> Model:
        """The changed model."""
        return self.base.extend(self.statements)

    def __repr__(self) -> str:
        return f"# {self.label}\n{self.statements}"


class Neighbors(Report, Mapping[str, "Model"]):
    """The models that are one change from `model`, by the label of the change. In a label, "->" can stand for "→".

    Attributes
    ----------
    proposals : dict of str to Neighbor
        Each change, with its statements.

    Examples
    --------
    >>> "nu" in network.neighbours("base")["Normal -> StudentT"].source
    True
    """

    def __init__(self, model: Model) -> None:
        neighborhood = find_neighborhood(model.compiled)
        self.proposals = {
            label: Neighbor(model, proposal) for label, proposal in neighborhood.proposals.items()
        }
        self._incomplete_columns = neighborhood.incomplete_columns

    def get_proposal(self, label: str) -> Neighbor:
        """Return the neighbor with `label`. Raise ModelError, with the closest label, if there is none."""
        key = _normalize_label(label)
        if key not in self.proposals:
            hint = format_suggestion(key, self.proposals) or "Print the neighbours to see their labels."
            raise ModelError(f"There is no neighbour {label!r}.", hint)
        return self.proposals[key]

    def find_repair(self, misfit: Misfit, outcome: str | None) -> Neighbor | None:
        """Return the preferred neighbor that addresses `misfit` in `outcome`, which is None for a prior."""
        for neighbor in self.proposals.values():
            if neighbor.proposal.can_repair(misfit, outcome):
                return neighbor
        return None

    def __getitem__(self, label: str) -> Model:
        try:
            neighbor = self.get_proposal(label)
        except ModelError as error:
            raise KeyError(f"{error.problem} {error.hint}") from None
        return neighbor.model

    def __contains__(self, label: object) -> bool:
        return _normalize_label(label) in self.proposals

    def __iter__(self) -> Iterator[str]:
        return iter(self.proposals)

    def __len__(self) -> int:
        return len(self.proposals)

    def build_content(self) -> ReportContent:
        messages = []
        if self._incomplete_columns:
            messages.append(
                f"Not offered, since they have missing values: {format_list(self._incomplete_columns)}."
            )
        rows = [
            [label, _abbreviate_statement(neighbor.proposal.edit.main_statement)]
            for label, neighbor in self.proposals.items()
        ]
        table = [["change", "statement"], *rows] if rows else []
        return ReportContent(f"{len(self)} neighbours", messages, table)


def _normalize_label(label: object) -> str:
    return str(label).replace("->", "→")


def _abbreviate_statement(statement: str) -> str:
    """Return a long `statement` without its middle. New terms are at the end, so whole summands are kept there."""
    if len(statement) <= _MAX_STATEMENT_LENGTH:
        return statement
    prefix = statement[:18].rpartition(" ")[0]
    suffix = statement[-70:].partition(" + ")[2] or statement[-58:]
    return f"{prefix} … {suffix}"
