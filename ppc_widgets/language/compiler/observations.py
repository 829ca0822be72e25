"""Read the data of `observe` statements and `event=` arguments, and encode their labels as numbers."""

import ast
from dataclasses import dataclass, replace

import numpy as np

from ppc_widgets.data.columns import Column, format_position
from ppc_widgets.distributions import Support
from ppc_widgets.distributions.metadata import LabelKind
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.nodes import Observation
from ppc_widgets.language.compiler.coordinates import GroupIndex
from ppc_widgets.language.compiler.data_scope import DataScope
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.scope import PythonValue
from ppc_widgets.language.compiler.supports import validate_support
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.text import format_list

# Lowercase labels that mean 1 and 0. Opposites have the same index.
_TRUE_LABELS = ("yes", "y", "true", "t", "success")
_FALSE_LABELS = ("no", "n", "false", "f", "failure")
_OPPOSITE_LABELS = frozendict(zip(_TRUE_LABELS + _FALSE_LABELS, _FALSE_LABELS + _TRUE_LABELS, strict=True))


@dataclass(frozen=True)
class ObservedData:
    """A node's data, the labels that their codes stand for, and the notes that tell the user how they were read."""

    observation: Observation
    categories: tuple[object, ...] | None
    notes: tuple[str, ...]


def read_observed(
    scope: DataScope, statement: Statement, label_kind: LabelKind | None, group_index: GroupIndex | None
) -> ObservedData:
    """Evaluate the `observe` `statement` in `scope`.

    `label_kind` is that of the node's family, and `group_index` is that of the node's declaration.
    """
    name = statement.name
    scope.missing_queries.clear()
    compiler = ExpressionCompiler(scope, statement, group_index)
    operand = compiler.compile_operand(statement.expression)
    column = compiler.to_column(operand, statement.expression)
    if isinstance(operand, Expr):
        _validate_defined(operand, statement)
    values, categories = _encode_values(column, label_kind, name)
    is_missing = np.isnan(values)
    if is_missing.all():
        raise ModelError(f"{name} has no values: all {is_missing.size:,} are missing.")
    notes = []
    if is_missing.any():
        notes.append(f"{name}: {is_missing.sum():,} of {is_missing.size:,} missing.")
    if categories is not None:
        coding = ", ".join(f"{code} is {label!r}" for code, label in enumerate(categories))
        if label_kind == "binary":
            coding = f"the event is {categories[1]!r} ({coding})"
        notes.append(f"{name}: {coding}.")
    indicator_of = _find_indicated_node(scope, values) if scope.missing_queries else None
    filled = np.where(is_missing, values[~is_missing][0], values)  # any value in the support will do
    filled.flags.writeable = False
    observation = Observation(filled, is_missing if is_missing.any() else None, indicator_of)
    return ObservedData(observation, categories, tuple(notes))


def read_censored_mask(compiler: ExpressionCompiler, node: ast.expr, observation: Observation) -> np.ndarray:
    """Return which values of `observation` are censored according to `node`, the argument `event=`."""
    operand = compiler.compile_operand(node)
    column = compiler.to_column(operand, node)
    is_missing = False if observation.missing_mask is None else observation.missing_mask
    with compiler.locate_errors(node):
        if column.values.shape != observation.values.shape:
            raise ModelError(
                f"event= has shape {column.values.shape}, but the data have shape {observation.values.shape}."
            )
        if not column.is_numeric and isinstance(operand, PythonValue):
            if not any(_normalize_label(label) in _OPPOSITE_LABELS for label in column.labels or ()):
                raise ModelError(
                    f"It is unclear which label of {column.name} is the event.",
                    f"Write event={column.name} == '...'.",
                )
            column = Column(column.name, encode_binary(column)[0])
        hint = "It is 1 where the event was seen and 0 where the time is censored."
        support = Support(0.0, 1.0, integer=True)
        validate_support(support, column.to_numbers(), f"event={column.name}", is_missing, hint)
    return (column.to_numbers() == 0) & ~np.asarray(is_missing)


def encode_binary(column: Column) -> tuple[np.ndarray, tuple[object, ...]]:
    """Return the two labels of `column` as 0 and 1, and the labels in that order.

    The event, coded as 1, is a label such as "yes", and otherwise the later label.
    """
    assert column.labels is not None
    labels = list(column.labels)
    if len(labels) > 2:  # a categorical may have unused labels
        labels = [labels[int(code)] for code in np.unique(column.values[~column.missing_mask])]
    normalized = [_normalize_label(label) for label in labels]
    if len(labels) == 1 and normalized[0] in _OPPOSITE_LABELS:
        labels.insert(0 if normalized[0] in _TRUE_LABELS else 1, _OPPOSITE_LABELS[normalized[0]])
    elif len(labels) != 2:
        raise ModelError(
            f"{column.name} must have two labels, but it has {format_list(map(repr, labels))}.",
            f"Name the event, as in: observe y = {column.name} == {labels[-1]!r}",
        )
    elif normalized[0] in _TRUE_LABELS or normalized[1] in _FALSE_LABELS:
        labels.reverse()
    event_code = column.labels.index(labels[1]) if labels[1] in column.labels else -1
    return np.where(column.missing_mask, np.nan, column.values == event_code), tuple(labels)


def _normalize_label(label: object) -> str:
    return str(label).strip().lower()


def _validate_defined(expr: Expr, statement: Statement) -> None:
    """Raise ModelError if a transformation in `statement` produced NaN, which would pass for a missing value."""
    is_undefined = np.isnan(expr.array)
    if expr.missing_mask is not None:
        is_undefined = is_undefined & (expr.missing_mask.array == 0)
    if is_undefined.any():
        position = format_position(int(np.argmax(is_undefined)), expr.shape)
        raise ModelError(
            f"{statement.expression_text} is undefined in {position}, so {statement.name} has no value there."
        )


def _find_indicated_node(scope: DataScope, values: np.ndarray) -> tuple[str, bool]:
    """Return the node whose missingness `values` indicate, and whether 1 means missing."""
    name = scope.missing_queries[0]
    is_missing = scope.compile_column(scope.observes[name]).missing_mask
    if np.array_equal(values, is_missing):
        return name, True
    if np.array_equal(values, ~is_missing):
        return name, False
    raise ModelError(f"A model for what is missing observes missing({name}) or ~missing({name}).")


def _encode_values(
    column: Column, label_kind: LabelKind | None, name: str
) -> tuple[np.ndarray, tuple[object, ...] | None]:
    """Return the values of the node `name`, with NaN where `column` is missing, and its categories if it has any."""
    if label_kind in ("nominal", "ordinal") and _has_numbered_categories(column):
        return column.values, column.labels
    if column.is_numeric or label_kind is None:
        if column.name != name:
            column = replace(column, name=f"{name} ({column.name})")  # for error messages
        return column.to_numbers(), None
    assert column.labels is not None
    column.require_distinct_labels()
    if label_kind == "binary":
        return encode_binary(column)
    if label_kind == "ordinal" and not column.is_ordered:
        raise ModelError(
            f"The labels of {name} ({format_list(map(repr, column.labels))}) have no declared order.",
            "Make the column an ordered categorical, or number the categories from 0.",
        )
    return column.values, column.labels


def _has_numbered_categories(column: Column) -> bool:
    """Return whether `column` is a categorical of numbers that are its labels, and not its indices from 0."""
    if not (column.is_categorical and column.is_numeric and column.labels):
        return False
    numbers = replace(column, values=np.arange(len(column.labels), dtype=float)).to_numbers()
    if column.is_ordered:
        return not np.array_equal(numbers, np.arange(len(numbers)))
    return bool(numbers[0] != 0 or (numbers % 1).any())  # astype("category") omits an index that no row has
