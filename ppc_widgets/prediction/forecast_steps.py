"""Check that new rows continue each time series of a model without skipping a step."""

from collections.abc import Mapping

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.spacing import measure_spacing
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.structure import get_regression_structure

_MIN_TREND_ROW_COUNT = 4  # with fewer rows, equal steps of an input may be a coincidence
_STEP_TOLERANCE = 1e-3


def validate_forecast_steps(model: CompiledModel, extended_columns: Mapping[str, Column]) -> None:
    """Raise ModelError if the new rows skip a time step, at which the series would be unknown.

    `extended_columns` has the rows of `model` followed by the new rows. If a recurrent model names no time column,
    each numeric input that grows in equal steps is taken to be one.
    """
    old_count = model.count_rows()
    structure = get_regression_structure(model)
    time_columns = structure.time_columns
    implicit_time_columns: Mapping[str, Column] = {}
    if model.graph.recurrent_nodes and not time_columns and old_count >= _MIN_TREND_ROW_COUNT:
        implicit_time_columns = structure.input_columns
    for name, column in extended_columns.items():
        if column.values.ndim != 1 or column.missing_mask.any():
            continue
        if name in time_columns:
            group_column = extended_columns.get(time_columns[name] or "")
            groups = np.zeros(len(column.values)) if group_column is None else group_column.values
            if not _continues_series(column, groups, old_count):
                raise _create_skip_error(name, column, int(column.values[:old_count].argmax()))
        elif (
            name in implicit_time_columns
            and column.labels is None
            and _breaks_trend(column.values, old_count)
        ):
            raise _create_skip_error(name, column, old_count - 1)


def _continues_series(times: Column, groups: np.ndarray, old_count: int) -> bool:
    """Return whether the rows after the first `old_count` keep the step of `times` and add no gap."""
    old = measure_spacing(times.take(slice(old_count)), groups[:old_count])
    extended = measure_spacing(times, groups)
    return not extended.irregular_rows.size and np.isin(extended.gap_rows, old.gap_rows).all().item()


def _breaks_trend(values: np.ndarray, old_count: int) -> bool:
    """Return whether the first `old_count` of `values` have equal non-zero steps, which the others do not keep."""
    steps = np.diff(values)
    is_equal_step = np.isclose(steps, steps[0], rtol=_STEP_TOLERANCE, atol=0)
    return bool(steps[0] != 0 and is_equal_step[: old_count - 1].all() and not is_equal_step.all())


def _create_skip_error(name: str, column: Column, last_row: int) -> ModelError:
    last_time = column.take([last_row]).to_numpy()[0]
    return ModelError(
        f"The new rows of {name} do not continue from {last_time} in the steps of the data.",
        "Each new row is one step of its series, so give every step up to the last that you want.",
    )
