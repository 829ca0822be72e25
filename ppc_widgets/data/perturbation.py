"""Copies of arrays and tables with one element replaced, in the container type of the original."""

from typing import Any

import narwhals as nw
import numpy as np

from ppc_widgets.data.tables import get_table_columns


def perturb_values(values: np.ndarray, target: int, source: int) -> np.ndarray:
    """Return a copy of `values` in which the element at the flat index `target` is the one at `source`."""
    perturbed = values.copy()
    perturbed.flat[target] = values.flat[source]
    return perturbed


def perturb_array(array: Any, target: int, source: int) -> object:
    """Like `perturb_values` for the user's `array`. The result has the same type, and thus the same methods."""
    series = nw.from_native(array, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.scatter([target], series[[source]]).to_native()
    return perturb_values(np.asanyarray(array), target, source)


def perturb_table(table: Any, name: str, target: int, source: int) -> object:
    """Like `perturb_array` for the column `name` of the user's `table`."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.with_columns(frame[name].scatter([target], frame[name][[source]])).to_native()
    return {**(get_table_columns(table) or {}), name: perturb_array(table[name], target, source)}
