"""Detect rounding and sorting in the data that the model lacks.

Either can identify the data panel of a lineup without being a misfit that matters.
"""

import numpy as np

from ppc_widgets.distributions import Censored
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.nodes import Node
from ppc_widgets.graph.ops.distribution import get_distribution_op

_MAX_ROUNDING_SAMPLE_SIZE = 5000
_MIN_ROUNDING_SAMPLE_SIZE = 8
_MIN_SORTED_SAMPLE_SIZE = 10


def detect_data_artifacts(graph: Graph) -> list[str]:
    """Return a message for each vector outcome of `graph` whose data are rounded, and for each that is sorted."""
    messages = []
    for name in graph.outcomes:
        node = graph.nodes[name]
        if node.observation is None or node.value.ndim != 1:
            continue
        values = node.observation.values
        if node.missing_mask is not None:
            values = values[~node.missing_mask]
        is_continuous = node.value.dtype == "real" and not (node.prototype and node.prototype.is_discrete)
        if is_continuous and (step := _detect_rounding_step(values[:_MAX_ROUNDING_SAMPLE_SIZE])):
            messages.append(_format_rounding_message(node, step))
        is_identically_distributed = node.distribution is not None and node.distribution.size == 1
        if is_identically_distributed and _is_sorted(values):
            messages.append(
                f"The data's {name} is sorted, and the replications are not. Where order shows, use sort({name})."
            )
    return messages


def _format_rounding_message(node: Node, step: float) -> str:
    """Return the message that the data of `node` are multiples of `step`, with the remedy if there is one."""
    message = f"The data's {node.name} is rounded to {step:g}, and the replications are not."
    if node.distribution is None:
        return message
    family = get_distribution_op(node.distribution).family
    if family is Censored:
        return message
    return f"{message} To round them too, write Rounded({family.__name__}(...), {step:g})."


def _is_sorted(values: np.ndarray) -> bool:
    """Return whether `values` are monotonic, not constant, and too many for that to be a coincidence."""
    differences = np.diff(values)
    is_monotonic = (differences >= 0).all() or (differences <= 0).all()
    return bool(len(values) >= _MIN_SORTED_SAMPLE_SIZE and differences.any() and is_monotonic)


def _detect_rounding_step(values: np.ndarray) -> float | None:
    """Return the largest round step of which all `values` are multiples, if it is coarse enough to cause ties."""
    distinct_values = np.unique(values)
    if len(values) < _MIN_ROUNDING_SAMPLE_SIZE or not 2 <= len(distinct_values) <= 0.9 * len(values):
        return None
    power_of_ten = 10 ** np.ceil(np.log10(np.diff(distinct_values).min()))
    for step in power_of_ten * np.array([1, 0.5, 0.25, 0.2, 0.1]):
        if step <= np.ptp(distinct_values) / 1000:  # too fine to be visible
            break
        multiples = distinct_values / step
        if np.abs(multiples - np.round(multiples)).max() < 1e-6:
            return float(step)
    return None
