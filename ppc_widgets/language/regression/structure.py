"""The regression structure of a compiled model, computed on demand and cached for the model's lifetime."""

import copy
import weakref
from collections.abc import Mapping
from functools import cached_property

from ppc_widgets.data.columns import Column
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.formula.naming import format_column
from ppc_widgets.language.regression.decomposition import OutcomeDecomposer
from ppc_widgets.language.regression.indicators import find_factors
from ppc_widgets.language.regression.predictors import (
    find_declaring_columns,
    find_input_columns,
    find_series_columns,
)
from ppc_widgets.language.regression.term_labels import TermLabeler
from ppc_widgets.language.regression.terms import OutcomeStructure


class RegressionStructure:
    """The outcomes, terms, factors, groups and time indices of `model`. Use `get_regression_structure` to get one.

    Each property is computed on first use, so a caller that needs only the columns does not pay for the terms.
    """

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        self.labeler = TermLabeler(model)

    @cached_property
    def outcomes(self) -> tuple[OutcomeStructure, ...]:
        """The families, links and terms of each outcome, in an order that all models of the same data share."""
        decomposer = OutcomeDecomposer(self._model, self.labeler)
        outcomes = map(decomposer.decompose_outcome, self._model.graph.outcomes)
        return tuple(sorted(outcomes, key=lambda outcome: outcome.columns_hash))

    @cached_property
    def input_columns(self) -> Mapping[str, Column]:
        """The columns with one value for each row that the model reads. Raises ModelError if it has no common rows."""
        return frozendict(find_input_columns(self._model))

    @cached_property
    def grouping_columns(self) -> frozenset[str]:
        """The names of the columns by whose levels some node is declared."""
        return frozenset(find_declaring_columns(self._model.graph))

    @cached_property
    def time_columns(self) -> Mapping[str, str | None]:
        """The `order=` columns along which a series takes regular steps, each with its `by=` column."""
        return frozendict(find_series_columns(self._model.graph))

    @cached_property
    def factors(self) -> frozenset[str]:
        """The data expressions that the model treats as categorical, as `g` in `b*(g == "B")`."""
        return frozenset(find_factors(self._model, self.input_columns))

    @cached_property
    def factor_columns(self) -> frozenset[str]:
        """The names of the input columns that are `factors`."""
        return frozenset(name for name in self.input_columns if format_column(name) in self.factors)

    def get_outcome(self, name: str) -> OutcomeStructure:
        """Return the structure of the outcome node `name`."""
        return next(outcome for outcome in self.outcomes if outcome.name == name)


_structures: weakref.WeakKeyDictionary[CompiledModel, RegressionStructure] = weakref.WeakKeyDictionary()


def get_regression_structure(model: CompiledModel) -> RegressionStructure:
    """Return the regression structure of `model`. Every call with the same model returns the same object."""
    if model not in _structures:
        # The structure gets a shallow copy, since a value that referred to its key would never be collected.
        _structures[model] = RegressionStructure(copy.copy(model))
    return _structures[model]
