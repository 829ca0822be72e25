"""A graph whose vertices are named models, and whose edges join the models that differ by exactly one change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.language.regression.terms import OutcomeStructure
from ppc_widgets.model_space.diff import ModelChange, NestingConstraint, diff_models


@dataclass(frozen=True)
class Edge:
    """The one change that separates two models of a network.

    Attributes
    ----------
    first, second : str
        The names of the models.
    label : str
        The change that turns `first` into `second`, such as "add x".
    expansion : NestingConstraint or None
        If one model is a special case of the other, the constraint that makes them equal.
    """

    first: str
    second: str
    label: str
    expansion: NestingConstraint | None = field(default=None, repr=False, compare=False)


class ModelGraph:
    """Compiled `models` by name, in order of insertion, and the `edges` between them."""

    def __init__(self) -> None:
        self.models: dict[str, CompiledModel] = {}
        self.edges: list[Edge] = []

    def add_model(self, name: str, model: CompiledModel) -> None:
        """Add `model` under the new `name`, with an edge from each model that is one change from it."""
        for other_name, changes in self._diff_against_all(model).items():
            if changes is not None and len(changes) == 1:
                self.edges.append(Edge(other_name, name, changes[0].label, changes[0].constraint))
        self.models[name] = model

    def remove_model(self, name: str) -> None:
        """Remove the model `name` and its edges."""
        del self.models[name]
        self.edges = [edge for edge in self.edges if name not in (edge.first, edge.second)]

    def label_edge(self, first: str, second: str, label: str) -> None:
        """Record that the change `label` turns `first` into `second`.

        This adds or relabels their edge. An existing edge in the opposite direction is left as it is.
        """
        for index, edge in enumerate(self.edges):
            if (edge.first, edge.second) == (first, second):
                self.edges[index] = replace(edge, label=label)
                return
            if (edge.first, edge.second) == (second, first):
                return
        self.edges.append(Edge(first, second, label))

    def get_outcomes(self, name: str) -> Sequence[OutcomeStructure]:
        """Return the regression structure of each outcome of the model `name`."""
        return get_regression_structure(self.models[name]).outcomes

    def find_edge(self, first: str, second: str) -> Edge | None:
        """Return the edge that leads from `first` to `second`, if there is one."""
        return next((edge for edge in self.edges if (edge.first, edge.second) == (first, second)), None)

    def find_adjacent(self, name: str) -> list[str]:
        """Return the names of the models that share an edge with `name`, in the order of the edges."""
        edges = [edge for edge in self.edges if name in (edge.first, edge.second)]
        return [edge.first if edge.second == name else edge.second for edge in edges]

    def find_equivalent(self, model: CompiledModel) -> list[str]:
        """Return the names of the models whose regression structure does not differ from that of `model`."""
        return [name for name, changes in self._diff_against_all(model).items() if changes == []]

    def _diff_against_all(self, model: CompiledModel) -> dict[str, list[ModelChange] | None]:
        """Return the result of `diff_models` from each model of the graph to `model`."""
        outcomes = get_regression_structure(model).outcomes
        return {name: diff_models(self.get_outcomes(name), outcomes) for name in self.models}
