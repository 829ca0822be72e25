"""The inputs of a fitted regression: which can be varied, and the expected outcome when they are."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.compiler.dependence import find_cross_row_input
from ppc_widgets.language.compiler.graph_builder import ModelScope
from ppc_widgets.language.regression.predictors import resolve_outcome
from ppc_widgets.language.regression.structure import get_regression_structure
from ppc_widgets.prediction.expectation import build_expectation, describe_expectation, get_categories
from ppc_widgets.prediction.predictor import NewDataPredictor
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.text import format_list, format_suggestion

_DRAW_COUNT = 400
_PREDICT_HINT = "Use fit.predict(...) on a table of your own."


class RegressionInputs:
    """The input columns of one outcome of a fit.

    Parameters
    ----------
    source : ModelSource
        The fit.
    outcome : str or None
        The observed node, if there are several.

    Attributes
    ----------
    columns : dict of str to Column
        The predictors, and the columns of the observed nodes on which the outcome depends.
    names : list of str
        The one-dimensional `columns`.
    quantity, categories
        The description of the outcome's expectation, and its labels if the outcome is nominal.
    outer_groupings : dict of str to set of str
        For each nested grouping column, those in which it is nested.
    """

    def __init__(self, source: ModelSource, outcome: str | None) -> None:
        model = source.model
        graph = model.graph
        self.source = source
        self.outcome = resolve_outcome(graph, outcome)
        self.row_count = model.count_rows()
        node = graph.get_random_node(self.outcome)
        if node.value.ndim != 1:
            raise ModelError(
                f"{self.outcome} must have one number for each row; it has shape {node.value.shape}."
            )
        self.quantity = describe_expectation(node)
        self.categories = get_categories(node)

        structure = get_regression_structure(model)
        self.columns = dict(structure.input_columns)
        _validate_independent_rows(model, self.columns)
        self._observed_ancestors = set(graph.outcomes) & graph.find_ancestors([self.outcome])
        ancestor_columns = {
            *model.symbol_table.find_observed_sources(name) for name in self._observed_ancestors
        }
        for name, column in model.namespace.columns.items():
            if name in ancestor_columns and column.values.shape[:1] == (self.row_count,):
                self.columns[name] = column
        self.names = [name for name, column in self.columns.items() if column.values.ndim == 1]

        self.outer_groupings = _find_outer_groupings(graph)
        self._group_predictors = _find_group_predictors(model)
        self._factor_names = structure.grouping_columns | structure.factor_columns

    def get_variable_column(self, name: str, varied_with: Collection[str] = ()) -> Column:
        """Return the input `name`. Raise ModelError if it cannot change while all but `varied_with` are fixed."""
        if name not in self.names:
            suggestion = format_suggestion(str(name), self.names)
            raise ModelError(
                f"{name} is not an input of the model.",
                suggestion or f"Its inputs are {format_list(self.names, 12) or 'none'}.",
            )
        if name in self._group_predictors:
            raise ModelError(
                f"{name} enters through the prior of effects by {format_list(self._group_predictors[name])}, whose"
                " draws are fixed by the fit.",
                "Write its term beside the rows' other terms, and centre those effects on zero.",
            )
        for inner, outers in self.outer_groupings.items():
            if name in outers and inner not in varied_with:
                raise ModelError(
                    f"Each {inner} lies in one {name}, so {name} cannot change while {inner} is held.",
                    f"Let the effects of {inner} vary by it alone, as in (1 | {name}) + (1 | {inner}).",
                )
        return self.columns[name]

    def is_factor(self, name: str) -> bool:
        """Return whether the input `name` is categorical."""
        column = self.columns[name]
        return name in self._factor_names or column.is_categorical or not column.is_numeric

    def find_linked_inputs(self, name: str) -> list[str]:
        """Return `name` and the inputs that it determines: its outer groupings, and their group-level predictors."""
        groupings = {name, *self.outer_groupings.get(name, ())}
        predictors = {
            predictor
            for predictor, columns in self._group_predictors.items()
            if groupings.intersection(columns)
        }
        return [other for other in self.columns if other in groupings | predictors]

    def take_linked_rows(self, name: str, rows: np.ndarray) -> dict[str, Column]:
        """Return the `rows` of each input in `find_linked_inputs(name)`."""
        return {linked: self.columns[linked].take(rows) for linked in self.find_linked_inputs(name)}

    def compute_expected(
        self, rows: np.ndarray, replacements: Mapping[str, Column], seed: Seed
    ) -> np.ndarray:
        """Return the expected outcome of the data's `rows`, with the columns in `replacements` substituted.

        The shape is (draw, row), or (draw, category, row) for a nominal outcome.
        """
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        predictor = NewDataPredictor(self.source, {**columns, **replacements}, len(rows))
        if latents := predictor.find_shared_latents(self._observed_ancestors, [self.outcome]):
            raise ModelError(
                f"{format_list(sorted(self._observed_ancestors))} and {self.outcome} share {format_list(latents)},"
                " which has a value for each row and cannot be held.",
                _PREDICT_HINT,
            )
        expectation = build_expectation(predictor.graph.get_random_node(self.outcome))
        (values,) = predictor.evaluate_new_rows([expectation], _DRAW_COUNT, seed)
        return np.moveaxis(values, 1, -1)


def _find_outer_groupings(graph: Graph) -> dict[str, set[str]]:
    """Return the groupings in which each is nested, as `room` is in `school` for a parameter u[school, room]."""
    outer_groupings = defaultdict(set)
    for node in graph.parameters.values():
        coordinates = node.value.coordinates
        if coordinates is None:
            continue
        for (inner_index, inner), (outer_index, outer) in itertools.permutations(
            enumerate(coordinates.columns), 2
        ):
            pairs = {(label[inner_index], label[outer_index]) for label in coordinates.labels}
            inner_count = len({inner_label for inner_label, _ in pairs})
            outer_count = len({outer_label for _, outer_label in pairs})
            if len(pairs) == inner_count > outer_count:
                outer_groupings[inner].add(outer)
    return dict(outer_groupings)


def _find_group_predictors(model: CompiledModel) -> dict[str, tuple[str, ...]]:
    """Return the grouping columns of each predictor that enters the prior of a parameter declared by groups."""
    symbol_table = model.symbol_table
    predictors = {}
    for name, node in model.graph.parameters.items():
        if node.value.coordinates is not None:
            grouping_columns = node.value.coordinates.columns
            input_names = symbol_table.find_input_names([symbol_table.definitions[name].expression])
            for predictor in input_names - set(grouping_columns):
                predictors[predictor] = grouping_columns
    return predictors


def _validate_independent_rows(model: CompiledModel, columns: Mapping[str, Column]) -> None:
    """Raise ModelError if a row depends on other rows, since the rows are evaluated out of their context."""
    scope = ModelScope(model.symbol_table, model.namespace.create_child(), {})
    graph = scope.build_graph()
    row_shape = (model.count_rows(),)
    row_nodes = {
        name: graph.initial_values[name][0]
        for name, node in graph.random.items()
        if node.value.shape[:1] == row_shape and not node.value.coordinates and graph.find_descendants([name])
    }
    recurrent = [name for name in sorted(graph.recurrent_nodes) if not graph.nodes[name].value.coordinates]
    name = recurrent[0] if recurrent else find_cross_row_input(scope, columns, row_nodes)
    if name is not None:
        raise ModelError(f"In this model a row depends on other rows of {name}.", _PREDICT_HINT)
