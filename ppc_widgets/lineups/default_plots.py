"""Choose displays for a model: the defaults when it has no `show` statement, and the suggestions in the widget.

Displays are returned as the source text that a user would write after `show`.
"""

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.distributions import Censored
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.nodes import Node
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.formula.naming import format_column

_MAX_SUGGESTED_COLUMNS = 4
_MAX_BAR_PLOT_RANGE = 40
_MIN_BATCH_PLOT_SIZE = 8


def select_default_plots(graph: Graph) -> list[str]:
    """Return one display for each outcome of `graph`. Missingness indicators come last."""
    indicators = [graph.find_missingness_indicator(name) for name in graph.outcomes]
    plots = []
    for name in sorted(graph.outcomes, key=lambda name: graph.nodes[name] in indicators):
        node = graph.nodes[name]
        argument = name if node.value.shape else f"[{name}]"  # a display takes a vector
        plots.append(f"{_select_default_display(graph, node)}({argument})")
    return plots


def _select_default_display(graph: Graph, node: Node) -> str:
    """Return the name of the display that suits the outcome `node`."""
    has_censoring_times = any(other.owner_name == node.name for other in graph.nodes.values())
    is_right_censored = has_censoring_times and node.prototype and node.prototype.values.get("lower") is None
    if is_right_censored and node.value.ndim == 1:
        return "survival"
    if node.value.dtype == "real":
        return "line" if node.name in graph.recurrent_nodes else "hist"
    return "bars" if np.ptp(graph.initial_values[node.name]) <= _MAX_BAR_PLOT_RANGE else "hist"


def suggest_plots(scope: CheckScope) -> list[str]:
    """Return the displays that suit the outcomes and the vector parameters of the model in `scope`."""
    graph = scope.graph
    plots = []
    for name in graph.outcomes:
        node = graph.nodes[name]
        if node.value.ndim == 1:
            plots += [f"{display}({name})" for display in _suggest_vector_displays(graph, node)]
            plots += _suggest_predictor_plots(scope, node)
        elif node.value.ndim > 1:
            plots += [f"heatmap({name})", f"line({name})", f"hist({name})"]
    for name, parameter in graph.parameters.items():
        is_large = parameter.value.size >= _MIN_BATCH_PLOT_SIZE
        if is_large and parameter.prototype.can_sample and name not in graph.outcomes:
            plots.append(f"batch({name})")
    return plots


def _suggest_vector_displays(graph: Graph, node: Node) -> list[str]:
    """Return the names of the displays that take the vector outcome `node` as their only argument."""
    is_continuous = node.value.dtype == "real"
    is_binary = not is_continuous and bool(graph.initial_values[node.name].max() <= 1)
    if is_continuous:
        displays = ["hist", "density", "ecdf", "qq", "dots", "box"]
    elif is_binary:
        displays = ["bars"]
    else:
        displays = ["bars", "rootogram", "ecdf"]
    displays += ["line", "acf", "pit"]
    if not is_binary and not node.is_nominal:
        displays.append("intervals")
    varies_by_row = node.distribution is not None and node.distribution.size > 1
    if varies_by_row and not node.is_nominal:
        displays.append("binned_residuals")
        if is_binary:
            displays.append("calibration")
    if isinstance(node.prototype, Censored):
        displays.append("survival")
    return displays


def _suggest_predictor_plots(scope: CheckScope, node: Node) -> list[str]:
    """Return displays of the vector outcome `node` against the model's first few predictors."""
    has_residuals = node.distribution is not None and not node.is_nominal
    plots = []
    for column in _find_predictor_columns(scope, node)[:_MAX_SUGGESTED_COLUMNS]:
        if not column.is_numeric:
            plots.append(f"box({node.name}, by={column.name})")
            continue
        plots.append(f"scatter({column.name}, {node.name})")
        if has_residuals:
            plots.append(f"binned_residuals({column.name}, {node.name})")
    return plots


def _find_predictor_columns(scope: CheckScope, node: Node) -> list[Column]:
    """Return the model's columns that have the rows of `node`, are not its data, and need no quoting."""
    excluded_names = {
        *scope.graph.nodes,
        *scope.symbol_table.event_columns,
        *scope.symbol_table.find_observed_sources(node.name),
    }
    return [
        column
        for column in scope.namespace.columns.values()
        if column.values.shape == node.value.shape
        and column.name not in excluded_names
        and format_column(column.name) == column.name
    ]
