"""Check that models' predictive densities are comparable, and find the Jacobians of transformed outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.distributions import Censored
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.compiler.data_scope import DataScope
from ppc_widgets.language.regression.predictors import resolve_outcome

_RELATIVE_STEP = 1e-7  # of the finite differences


@dataclass(frozen=True)
class CommonScale:
    """The column `name` on whose scale all densities are compared, and each model's log Jacobian for each row."""

    name: str
    log_jacobians: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class _BaseMeasure:
    """The measure with respect to which an outcome's density is defined. Only equal measures are comparable."""

    is_discrete: bool
    is_multivariate: bool
    has_atoms: bool

    def describe(self) -> str:
        if self.has_atoms:
            return "partly censored or zero"
        kind = "discrete" if self.is_discrete else "continuous"
        return f"{kind}, in vectors" if self.is_multivariate else kind


@dataclass(frozen=True, eq=False)
class _Outcome:
    """The observed node `name` of `model`.

    `values` has NaN where it is missing. `atom_mask` marks the values of a continuous outcome that have a point
    mass: those censored, or the zeros of a hurdle.
    """

    model: CompiledModel
    name: str
    values: np.ndarray
    measure: _BaseMeasure
    atom_mask: np.ndarray

    def find_source_columns(self) -> list[Column]:
        """Return the columns from which the `observe` statement computes `values`."""
        columns = self.model.namespace.columns
        return [
            columns[name]
            for name in self.model.symbol_table.find_observed_sources(self.name)
            if name in columns
        ]

    def recompute_values(self, column: Column, column_values: np.ndarray) -> np.ndarray:
        """Return the right side of the `observe` statement, with `column_values` in `column`."""
        changed_column = replace(column, values=column_values, is_integer=False)
        namespace = self.model.namespace.replace_columns({column.name: changed_column}, freeze_summaries=True)
        statement = self.model.symbol_table.observes[self.name]
        return DataScope(namespace).compile_column(statement).to_numbers()


def find_common_scale(models: Mapping[str, CompiledModel], outcome: str | None) -> CommonScale | None:
    """Return the scale on which `models` can be compared, or None if their values of `outcome` are equal.

    Raises ModelError if they cannot be compared. This needs no fit, so call it first.
    """
    outcomes = {name: _read_outcome(model, outcome) for name, model in models.items()}
    _validate_same_measure(outcomes)
    (first_name, first), *others = outcomes.items()
    differing = [name for name, other in others if not _are_equal(first.values, other.values)]
    if not differing:
        return None
    for column in first.find_source_columns():
        log_jacobians = {}
        for name, candidate in outcomes.items():
            if (log_jacobian := _compute_log_jacobian(candidate, column.values)) is not None:
                log_jacobians[name] = log_jacobian
        if len(log_jacobians) == len(outcomes):
            return CommonScale(column.name, log_jacobians)

    other_shape = outcomes[differing[0]].values.shape
    difference = "different values of the outcome"
    if first.values.shape != other_shape:
        difference = f"outcomes of shapes {first.values.shape} and {other_shape}"
    raise ModelError(
        f"{first_name} and {differing[0]} have {difference}, so they cannot be ranked.",
        "Give them the same rows in the same order. Write a transformation or a change of units in the model,"
        " as in observe z = log(y), and it is allowed for if it is one to one.",
    )


def _read_outcome(model: CompiledModel, outcome: str | None) -> _Outcome:
    node = model.graph.get_random_node(resolve_outcome(model.graph, outcome))
    prototype = node.prototype
    filled_values = model.graph.data[node.name]
    atom_mask = np.zeros(filled_values.shape, bool)
    if prototype.has_atoms and not prototype.is_discrete and not prototype.event_ndim:
        is_atom = (
            prototype.is_censored(filled_values) if isinstance(prototype, Censored) else filled_values == 0
        )
        atom_mask = np.broadcast_to(is_atom, filled_values.shape)
    measure = _BaseMeasure(prototype.is_discrete, prototype.event_ndim > 0, bool(atom_mask.any()))
    return _Outcome(
        model, node.name, model.graph.observations[node.name].to_nan_array(), measure, atom_mask[0]
    )


def _validate_same_measure(outcomes: Mapping[str, _Outcome]) -> None:
    (first_name, first), *others = outcomes.items()
    for name, other in others:
        if first.measure != other.measure:
            raise ModelError(
                f"{first_name} takes its outcome to be {first.measure.describe()}, and {name}"
                f" {other.measure.describe()}, so their scores mean different things.",
                "To compare a continuous family with counts, write Rounded(..., 1) around it.",
            )
        if first.measure.has_atoms and not np.array_equal(first.atom_mask, other.atom_mask):
            raise ModelError(f"{first_name} and {name} censor different rows, so they are of different data.")


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-14, atol=0, equal_nan=True)


def _compute_log_jacobian(outcome: _Outcome, raw_values: np.ndarray) -> np.ndarray | None:
    """Return log |d outcome / d raw_values| for each row, by central differences.

    The result is None unless `outcome` is a monotonic, elementwise function of a column that equals `raw_values`.
    """
    columns = [column for column in outcome.find_source_columns() if _are_equal(column.values, raw_values)]
    is_scalar_continuous = not outcome.measure.is_discrete and not outcome.measure.is_multivariate
    if not columns or outcome.values.shape != raw_values.shape or not is_scalar_continuous:
        return None

    def compute_slope(step: np.ndarray) -> np.ndarray:
        upper = raw_values + step
        lower = raw_values - step
        change = outcome.recompute_values(columns[0], upper) - outcome.recompute_values(columns[0], lower)
        return change / (upper - lower)

    magnitude = np.where(raw_values != 0, np.abs(raw_values), np.nanstd(raw_values))
    step = np.maximum(_RELATIVE_STEP * np.minimum(magnitude, 100 * np.nanstd(raw_values)), 1e-12 * magnitude)
    # If a row depends on other rows, unequal changes of the steps change its slope.
    step_factors = np.random.default_rng(0).uniform(0.3, 1, raw_values.shape)
    with np.errstate(all="ignore"):
        try:
            slope = compute_slope(step)
            second_slope = compute_slope(step * step_factors)
        except ModelError:
            return None
        is_observed = ~np.isnan(outcome.values)
        is_monotonic = abs(np.sign(slope[is_observed]).sum()) == is_observed.sum()
        if not is_monotonic or not np.allclose(
            slope[is_observed], second_slope[is_observed], rtol=1e-3, atol=0
        ):
            return None
        return np.where(outcome.atom_mask, 0.0, np.log(np.abs(slope)))  # a point mass has no Jacobian
