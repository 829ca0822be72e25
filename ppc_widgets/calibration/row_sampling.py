"""Systematic sampling of a model's rows, which gives a design of another size with the same balance."""

import numpy as np

from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.structure import get_regression_structure

_MIN_CROSSED_FRACTION = 0.85


def select_balanced_rows(model: CompiledModel, size: int) -> np.ndarray:
    """Return `size` sorted row indices of `model`. They repeat if `size` exceeds its number of rows.

    The rows are sorted by their inputs, those with the fewest distinct values first, and taken at equal steps.
    If the model has groups, every stratum of the design takes the same steps, so that pairs stay together.
    """
    row_count = model.count_rows()
    selections = []
    selected_count = 0
    visited_count = 0
    for stratum in _split_into_strata(model):
        visited_count += len(stratum)
        # The running total is rounded, so that the strata's counts add up to `size`.
        count = (2 * visited_count * size + row_count) // (2 * row_count) - selected_count
        step_count = -(-len(stratum) * size // row_count)  # ceiling division
        selections.append(stratum[((np.arange(count) + 0.5) * len(stratum) / step_count).astype(int)])
        selected_count += count
    return np.sort(np.concatenate(selections))


def _split_into_strata(model: CompiledModel) -> list[np.ndarray]:
    """Return the row indices of each stratum, sorted by group and then by the other inputs."""
    structure = get_regression_structure(model)
    inputs = {
        name: column.values for name, column in structure.input_columns.items() if column.values.ndim == 1
    }
    names = sorted(inputs, key=lambda name: len(np.unique(inputs[name])))
    group = next((name for name in names if name in structure.grouping_columns), None)
    sort_keys = names
    stratifiers = []
    if group is not None:
        stratifiers = [
            name for name in names[: names.index(group)] if _is_stratifier(inputs[name], inputs[group])
        ]
        sort_keys = list(dict.fromkeys([*stratifiers, group, *names]))
    order = np.lexsort([np.arange(model.count_rows()), *(inputs[name] for name in reversed(sort_keys))])
    is_boundary = np.any([np.diff(inputs[name][order]) != 0 for name in stratifiers], axis=0)
    return np.split(order, np.flatnonzero(is_boundary) + 1)


def _is_stratifier(values: np.ndarray, groups: np.ndarray) -> bool:
    """Return whether `values` is constant within each of `groups`, or is almost fully crossed with them."""
    values_per_group = np.unique([groups, values], axis=1).shape[1] / len(np.unique(groups))
    return values_per_group == 1 or values_per_group > _MIN_CROSSED_FRACTION * len(np.unique(values))
