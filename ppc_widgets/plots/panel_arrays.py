"""Reshaping and quantiles of arrays whose leading axis is the panel."""

from collections.abc import Sequence

import numpy as np

from ppc_widgets.plots.spec import Variable

INTERVAL_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)  # the median, with the central 50% and 90% intervals


def flatten_panels(variable: Variable, panel_count: int | None = None) -> np.ndarray:
    """Return the values of `variable` with shape (panel, row). Shared values are broadcast to `panel_count`."""
    table = variable.values.reshape(len(variable.values), -1)
    return np.broadcast_to(table, (panel_count or len(table), table.shape[1]))


def sort_non_missing(values: np.ndarray) -> np.ndarray:
    """Return the vector `values` in ascending order, without NaN."""
    sorted_values = np.sort(values)
    return sorted_values[: np.searchsorted(sorted_values, np.inf, side="right")]


def sort_by_x(xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices `xs` and `ys` with each row in the ascending order of `xs`."""
    order = np.argsort(xs, axis=1, kind="stable")
    return np.take_along_axis(xs, order, axis=1), np.take_along_axis(ys, order, axis=1)


def compute_panel_quantiles(
    table: np.ndarray, facet_count: int, probabilities: Sequence[float]
) -> np.ndarray:
    """Return nearest-rank quantiles across panels, ignoring NaN. They do not depend on the order of the panels.

    Parameters
    ----------
    table : numpy.ndarray
        Values of shape (panel * facet, ...).
    facet_count : int
        The number of consecutive rows of `table` that belong to one panel.
    probabilities : sequence of float
        The probability of each quantile.

    Returns
    -------
    numpy.ndarray
        Quantiles of shape (probability, facet, ...).
    """
    sorted_table = np.sort(table.reshape(-1, facet_count, *table.shape[1:]), axis=0)
    last_indices = np.maximum((~np.isnan(sorted_table)).sum(axis=0, keepdims=True) - 1, 0)
    quantiles = []
    for probability in probabilities:
        indices = np.rint(probability * last_indices).astype(int)
        quantiles.append(np.take_along_axis(sorted_table, indices, axis=0)[0])
    return np.array(quantiles)


def compute_panel_medians(table: np.ndarray, facet_count: int) -> np.ndarray:
    """Return the medians of `table` across panels, of shape (facet, ...). See `compute_panel_quantiles`."""
    return compute_panel_quantiles(table, facet_count, [0.5])[0]
