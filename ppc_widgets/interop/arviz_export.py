"""Export a fit as an ArviZ DataTree."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
lazy import arviz  # type: ignore[import-untyped]
lazy from xarray import DataTree

from ppc_widgets.graph.density import build_pointwise_log_likelihood, compute_included_row_mask
from ppc_widgets.graph.draws import evaluate_in_chunks
from ppc_widgets.graph.expression import Expr
from ppc_widgets.interop.arviz_names import (
    ALL_ROWS_SUFFIX,
    PROBLEMS_ATTRIBUTE,
    WALKERS_ATTRIBUTE,
    escape_name,
    get_posterior_name,
)
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.predictive.node_values import NodeValues
from ppc_widgets.predictive.replications import Replications
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.runtime.thread_warnings import ignore_warnings

_MAX_DERIVED_VALUES = 5_000_000  # over all draws of one derived node

type _Group = dict[str, np.ndarray]


@dataclass
class _OutcomeArrays:
    """The variables of the outcome groups, and `row_masks` of those that have rows without a log-likelihood."""

    replicated: _Group = field(default_factory=dict)
    observed: _Group = field(default_factory=dict)
    log_likelihood: _Group = field(default_factory=dict)
    row_masks: _Group = field(default_factory=dict)


def export_arviz(source: ModelSource, seed: Seed) -> DataTree:
    """Return the draws of `source`, one replication of each from `seed`, the log-likelihood and the data."""
    try:
        arviz.from_dict  # noqa: B018  (resolves the lazy import before any work is done)
    except ImportError as error:
        raise ImportError(
            'fit.to_arviz() needs ArviZ: install the package with its "arviz" extra.'
        ) from error
    model = source.model
    graph = model.graph
    posterior = _collect_posterior(source)
    outcomes = _collect_outcomes(source, seed)
    coords, dims = _build_coordinates(
        {escape_name(name): model.scope.values[name] for name in posterior if name not in graph.observed}
    )

    # ArviZ needs the same rows in an outcome's log-likelihood, replications and data.
    scored_replicated = dict(outcomes.replicated)
    scored_observed = dict(outcomes.observed)
    for name, mask in outcomes.row_masks.items():
        scored_replicated[name] = outcomes.replicated[name][:, :, mask]
        scored_observed[name] = outcomes.observed[name][mask]
        coords[f"{escape_name(name)}_dim_0"] = list(np.flatnonzero(mask))
    groups = {
        "posterior": {get_posterior_name(graph, name): values for name, values in posterior.items()},
        "posterior_predictive": scored_replicated,
        "log_likelihood": outcomes.log_likelihood,
        "observed_data": scored_observed,
        "constant_data": _collect_constant_data(model),
    }
    tree = _convert_groups(groups, coords, dims)
    if outcomes.row_masks:
        unmasked_groups = {
            "posterior_predictive": {name: outcomes.replicated[name] for name in outcomes.row_masks},
            "observed_data": {name: outcomes.observed[name] for name in outcomes.row_masks},
        }
        for group_name, group in _convert_groups(unmasked_groups).children.items():
            tree[group_name + ALL_ROWS_SUFFIX] = group.to_dataset()
    tree["posterior"].attrs[PROBLEMS_ATTRIBUTE] = json.dumps(source.diagnostics.problems)
    tree["posterior"].attrs[WALKERS_ATTRIBUTE] = int(not source.diagnostics.independent_chains)
    return tree


def _collect_posterior(source: ModelSource) -> _Group:
    """Return the chains of the sampled nodes, and of the derived nodes that are neither constant nor too large."""
    scope = source.model.scope
    chains = NodeValues.wrap_draws(scope, source.draws, by_chain=True)
    draw_count = np.prod(source.draws.chain_shape)
    names = list(source.draws.chains)
    for name in chains:
        value = scope.values[name]
        if (
            name not in source.draws.chains
            and value.references
            and value.size * draw_count <= _MAX_DERIVED_VALUES
        ):
            names.append(name)
    return {name: np.ma.filled(chains[name], np.nan) for name in names}


def _collect_outcomes(source: ModelSource, seed: Seed) -> _OutcomeArrays:
    """Return the data, log-likelihood and replications of each outcome, and the events of each censored one."""
    model = source.model
    graph = model.graph
    chain_shape = source.draws.chain_shape
    draw_count = chain_shape[0] * chain_shape[1]
    # The arrays are rectangular, so a random sample size stays as observed.
    length_nodes = [node.length_node_name for node in graph.random.values() if node.length_node_name]
    replicator = source.create_replicator(ReplicationDesign().keep_nodes(length_nodes))
    replications = Replications(replicator, draw_count, seed, np.arange(draw_count))

    def split_chains(values: np.ndarray) -> np.ndarray:
        filled = np.ma.filled(values.astype(float, copy=False), np.nan)
        return filled.reshape(*chain_shape, *values.shape[1:])

    arrays = _OutcomeArrays()
    for name in graph.outcomes:
        node = graph.get_random_node(name)
        if node.observation is None:
            continue
        terms = build_pointwise_log_likelihood(graph, name)
        arrays.log_likelihood[name] = split_chains(evaluate_in_chunks(terms, source.draws.flat, draw_count))
        arrays.replicated[name] = split_chains(replications[name])
        arrays.observed[name] = node.observation.to_nan_array()
        row_mask = compute_included_row_mask(graph, node)
        if not row_mask.all():
            arrays.row_masks[name] = row_mask

    # Each replication has its own events, so they are outcomes and not constant data.
    event_columns = {name: column for column, name in graph.aliases.items()}
    first_draw = {name: values[:1] for name, values in (source.draws.flat | graph.data).items()}
    for name in arrays.log_likelihood:
        if name not in model.symbol_table.event_expressions:
            continue
        events = model.scope.copy_scope().compile_event_indicator(name)
        key = event_columns.get(name, f"{name}_event")
        arrays.replicated[key] = split_chains(replications.evaluate(events))
        arrays.observed[key] = evaluate_in_chunks(model.scope.lower_for_evaluation(events), first_draw, 1)[0]
        if name in arrays.row_masks:
            arrays.row_masks[key] = arrays.row_masks[name]
    return arrays


def _collect_constant_data(model: CompiledModel) -> _Group:
    replicated_names = {*model.graph.nodes, *model.symbol_table.event_columns}
    return {
        name: _convert_for_netcdf(column.to_numpy())
        for name, column in model.namespace.columns.items()
        if name not in replicated_names and name.isidentifier()
    }


def _convert_for_netcdf(array: np.ndarray) -> np.ndarray:
    """Return `array` as numbers or text, since netCDF stores no objects. A missing label is empty text."""
    array = np.asarray(array)
    if array.dtype != object:
        return array
    with suppress(TypeError, ValueError):
        if not any(isinstance(value, str) for value in array.flat):
            return array.astype(float)
    return np.reshape(["" if value is None else str(value) for value in array.flat], array.shape)


def _build_coordinates(values: Mapping[str, Expr]) -> tuple[dict[str, list[object]], dict[str, list[str]]]:
    """Return ArviZ's `coords` and `dims` for those of `values` that are indexed by levels."""
    coords: dict[str, list[object]] = {}
    dims = {}
    for name, value in values.items():
        coordinates = value.coordinates
        if coordinates is None:
            continue
        # The column's own name is that of a variable in constant_data.
        dimension = escape_name(f"{'_'.join(coordinates.columns)}_level")
        is_numeric = all(isinstance(label, int | float) for label in coordinates.labels)
        coords[dimension] = list(coordinates.labels if is_numeric else coordinates.names)
        dims[name] = [dimension, *(f"{name}_dim_{axis}" for axis in range(1, value.ndim))]
    return coords, dims


def _convert_groups(
    groups: Mapping[str, _Group],
    coords: dict[str, list[object]] | None = None,
    dims: dict[str, list[str]] | None = None,
) -> DataTree:
    """Return a tree of the non-empty `groups`, with their variables' names escaped."""
    escaped_groups = {
        group_name: {escape_name(name): values for name, values in group.items()}
        for group_name, group in groups.items()
        if group
    }
    # Each walker is a chain, so there may be more chains than draws.
    with ignore_warnings("More chains|Found chain dimension"):
        return arviz.from_dict(escaped_groups, coords=coords, dims=dims)
