"""Copy a model's data with one element of a column changed, for the probes of `dependence`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.data.perturbation import perturb_array, perturb_table, perturb_values
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.graph.dependence import choose_probes, find_changes


def perturb_column(
    namespace: DataNamespace, name: str, column: Column, dependent_names: Iterable[str]
) -> Iterator[tuple[DataNamespace, np.ndarray]]:
    """Yield copies of `namespace` with one element of `column`, called `name`, changed, and a mask of that element.

    `dependent_names` are the derived nodes that read the column.
    """
    # The caches are keyed by the user's expressions. Any entry that may depend on the column is dropped.
    stale_pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, [name, *dependent_names]))})(?!\w)")
    for target, source in choose_probes(column.values):
        child = namespace.create_child()
        child.frozen_summaries = namespace.summaries  # a scalar such as mean(z) is a constant of the model
        child.call_results = {
            text: value
            for text, value in child.call_results.items()
            if np.isscalar(value) or not stale_pattern.search(text)
        }
        child.columns = {
            text: value for text, value in child.columns.items() if not stale_pattern.search(text)
        }
        values = perturb_values(column.values, target, source)
        if column.labels is None and target != source and values.flat[target] == column.values.flat[target]:
            values.flat[target] += 1  # the column is constant
        child.columns[name] = replace(column, values=values)
        for key, value in child.used_values.items():
            if key == name and np.shape(value) == values.shape:
                child.used_values[key] = perturb_array(value, target, source)
            elif np.shape((get_table_columns(value) or {}).get(name, ())) == values.shape:
                child.used_values[key] = perturb_table(value, name, target, source)
        yield child, find_changes(column.values, values)
