"""The labeled set of changes that lead from a model to its neighbors, the models that are one step from it."""

from dataclasses import dataclass

from ppc_widgets.checks.candidate_columns import find_candidate_columns
from ppc_widgets.checks.misfit import Misfit
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.edits import ModelEdit
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.model_space.proposals import propose_changes


@dataclass(frozen=True)
class Proposal:
    """A valid change to a model.

    Attributes
    ----------
    label : str
        The description that users see and select it by, such as "Normal → StudentT".
    short_label : str
        The label without what the change replaces, such as "StudentT". The new model is named after it.
    edit : ModelEdit
        The statements that make the change.
    repairs : tuple of Misfit
        The findings of the screen that the change addresses.
    outcome : str
        The name of the outcome whose regression it changes.
    """

    label: str
    short_label: str
    edit: ModelEdit
    repairs: tuple[Misfit, ...]
    outcome: str

    def can_repair(self, misfit: Misfit, outcome: str | None) -> bool:
        """Return whether the change addresses `misfit` in `outcome`, which is None for the misfit of a prior."""
        return misfit in self.repairs and outcome in (None, self.outcome)


@dataclass(frozen=True)
class Neighborhood:
    """A model's `proposals` by label, and the `incomplete_columns` that are not proposed because of missing values."""

    proposals: frozendict[str, Proposal]
    incomplete_columns: tuple[str, ...]


def find_neighborhood(model: CompiledModel) -> Neighborhood:
    """Return the valid one-step changes to all outcomes of `model`."""
    proposals: dict[str, Proposal] = {}
    incomplete_columns = []
    outcomes = get_regression_structure(model).outcomes
    for outcome in outcomes:
        columns = dict(find_candidate_columns(model.scope, model.graph.nodes[outcome.name], []))
        incomplete_columns += [
            expression for expression, column in columns.items() if column.missing_mask.any()
        ]
        suffix = f" in {outcome.name}" if len(outcomes) > 1 else ""
        for candidate in propose_changes(model, outcome, columns):
            if candidate.edit is None:
                continue
            short_label = candidate.description + suffix
            label = f"{candidate.replaced} → {short_label}" if candidate.replaced else short_label
            proposals.setdefault(
                label, Proposal(label, short_label, candidate.edit, candidate.repairs, outcome.name)
            )
    return Neighborhood(frozendict(proposals), tuple(incomplete_columns))
