"""Read observed data and precomputed replications from plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.predictive.external import ExternalContext, ExternalSource, Simulation


def import_arrays(y: object, y_rep: object, data: object, tests: Sequence[Statement]) -> ExternalSource:
    """Return a source with the outcome `y`, its replications `y_rep`, the other columns `data`, and `tests`."""
    replications = {"y": read_replications("y", _align_columns(y, y_rep))}
    context = ExternalContext({}, {"y": y}, replications, data, statements=tests)
    return ExternalSource(
        context, Draws(context.graph), Diagnostics(), Simulation.wrap_precomputed(replications)
    )


def read_replications(name: str, values: object, batch_ndim: int = 1) -> np.ndarray:
    """Return the replications `values` of the node `name` with their first `batch_ndim` axes merged into one.

    A single column counts as a vector, as it does in the data.
    """
    try:
        array: np.ndarray = np.ma.filled(np.ma.array(values, dtype=float, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The replications of {name} must be an array of numbers: {error}") from error
    if array.ndim < batch_ndim or not array.size:
        raise ModelError(f"There are no replications of {name}.")
    array = array.reshape(-1, *array.shape[batch_ndim:])
    return array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array


def _align_columns(y: Any, y_rep: Any) -> object:
    """Return `y_rep` with its columns in the order of the pandas index of `y`, if both have the same labels."""
    if not hasattr(y, "iloc") or not hasattr(y_rep, "columns"):
        return y_rep
    has_default_labels = list(y_rep.columns) == list(range(len(y)))
    if y.index.is_unique and not has_default_labels and set(y.index) == set(y_rep.columns):
        return y_rep[list(y.index)]
    return y_rep
