"""Attach existing draws to a model: match their names, shapes and levels, and check that they are possible."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppc_widgets.data.labels import find_label, parse_number
from ppc_widgets.data.tables import get_table_columns
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import compute_joint_log_density
from ppc_widgets.graph.draws import Draws
from ppc_widgets.graph.expression import Coordinates
from ppc_widgets.graph.nodes import Node
from ppc_widgets.inference.diagnostics import diagnose_chains
from ppc_widgets.inference.fitting import sample_prior_only_parameters
from ppc_widgets.interop.arviz_import import (
    convert_to_chains,
    has_interacting_chains,
    read_group,
    read_problems,
    read_sample_group,
    restore_sample_dims,
)
from ppc_widgets.interop.arviz_names import SAMPLE_DIMS, escape_name, get_posterior_name
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.predictive.node_values import NodeValues
from ppc_widgets.predictive.source import ModelSource, PredictiveSource
from ppc_widgets.runtime.rng import Seed, create_rng
from ppc_widgets.text import format_list


def import_draws(model: CompiledModel, container: object, seed: Seed) -> ModelSource:
    """Return a fit of `model` from `container`: an ArviZ container, or a table or mapping of arrays by node name."""
    is_independent = not isinstance(container, NodeValues) and not has_interacting_chains(container)
    return _build_source(
        model, read_chains(model.graph, container), read_problems(container), is_independent, seed
    )


def transfer_draws(model: CompiledModel, source: PredictiveSource, seed: Seed) -> ModelSource:
    """Return a fit of `model` from the draws of `source`, whose diagnostic problems it inherits."""
    chains = read_chains(model.graph, source.draws.chains)
    diagnostics = source.diagnostics
    return _build_source(model, chains, list(diagnostics.problems), diagnostics.independent_chains, seed)


def _build_source(
    model: CompiledModel,
    chains: Mapping[str, np.ndarray],
    problems: list[str],
    is_independent: bool,
    seed: Seed,
) -> ModelSource:
    graph = model.graph
    draws = Draws(graph, frozendict(sample_prior_only_parameters(graph, chains, create_rng(seed, "fit"))))
    for name, values in draws.flat.items():
        support = graph.nodes[name].value.support
        if not np.isfinite(values).all() or (support is not None and not np.all(support.contains(values))):
            raise ModelError(
                f"Some draws of {name} are not {support.describe() if support else 'finite'}.",
                "Give them untransformed.",
            )
    first_draw = {name: values[0] for name, values in draws.flat.items()}
    if compute_joint_log_density(graph, first_draw) == -np.inf:
        raise ModelError("These draws are impossible under this model and its data.")
    diagnostics = diagnose_chains(chains, graph, "Give more draws.", problems, is_independent)
    return ModelSource(model, draws, diagnostics)


def read_chains(graph: Graph, container: object) -> dict[str, np.ndarray]:
    """Return from `container` the draws of the sampled nodes of `graph`, each with shape (chain, draw, *shape).

    A parameter that no data depend on may be absent.
    """
    is_tree = hasattr(container, "posterior")
    variables: Mapping[str, object] | None
    if is_tree:
        _validate_same_data(graph, container)
        variables = read_sample_group(container, "posterior")
    else:
        variables = get_table_columns(getattr(container, "data_vars", container))
    if variables is None:
        raise ModelError(
            f"Draws come as a dict of arrays or in an ArviZ container, not as a {type(container).__name__}."
        )
    chains = {}
    for name, node in graph.random.items():
        is_imputed = graph.needs_imputation(name)
        if name not in graph.parameters and not is_imputed:
            continue
        key = get_posterior_name(graph, name)
        if not is_tree and key not in variables:
            key = name
        if key in variables:
            chains[name] = _read_node_chains(node, variables[key])
        elif is_imputed or name in graph.observed_ancestors:
            raise ModelError(f"There are no draws of {key}.", f"There are draws of {format_list(variables)}.")
    if len({values.shape[:2] for values in chains.values()}) != 1:
        shapes = format_list(f"{name} {values.shape}" for name, values in chains.items())
        raise ModelError(f"Every parameter needs the same number of draws, not {shapes}.")
    return chains


def _validate_same_data(graph: Graph, tree: object) -> None:
    """Raise ModelError if the observed data in `tree` differ from those of `graph`."""
    stored_data = read_group(tree, "observed_data")
    for name, observation in graph.observations.items():
        if escape_name(name) not in stored_data:
            continue
        stored = np.ravel(stored_data[escape_name(name)].values)
        expected = np.ravel(observation.to_nan_array())
        is_observed = ~np.isnan(expected)
        has_same_shape = stored.shape == expected.shape
        if not has_same_shape or not np.allclose(
            stored[is_observed], expected[is_observed], rtol=1e-6, atol=0
        ):
            raise ModelError(f"These draws were fitted to other values of {name} than this model's.")


def _read_node_chains(node: Node, variable: Any) -> np.ndarray:
    """Return the chains of `node` from `variable`: a DataArray, a data frame with a column for each level, or an array.

    Levels are matched by label. Without labels, the order is taken to be that of `model.levels`.
    """
    labels = None
    if {"draw", "sample"}.intersection(getattr(variable, "dims", ())):
        variable = restore_sample_dims(variable).transpose(*SAMPLE_DIMS, ...)
        chains = _reshape_to_chains(node, convert_to_chains(variable))
        if node.value.coordinates is not None:
            labels = variable[variable.dims[2]].to_index()
    else:
        chains = _reshape_to_chains(node, variable)
        labels = getattr(variable, "columns", None)
    coordinates = node.value.coordinates
    if coordinates is None or labels is None:
        return chains

    # Other libraries label an element as "a[Ramsey]".
    texts = [re.sub(rf"^{re.escape(node.name)}\[(.*)\]$", r"\1", str(label)) for label in labels]
    indices = _match_levels(texts, coordinates)
    if indices is not None:
        return chains[:, :, indices]
    if texts != [str(index) for index in range(len(texts))]:
        raise ModelError(
            f"The draws of {node.name} are labelled {format_list(texts)}, but its levels are"
            f" {format_list(coordinates.names)}.",
            "A plain array is taken to be in the order of the levels.",
        )
    return chains


def _reshape_to_chains(node: Node, values: object) -> np.ndarray:
    """Return the draws `values` of `node` with a chain axis, after validating their shape."""
    shape = node.value.shape
    draws = np.array(values, dtype=float)
    batch_ndim = draws.ndim - len(shape)
    if batch_ndim not in (1, 2) or draws.shape[batch_ndim:] != shape or not draws.size:
        raise ModelError(
            f"The draws of {node.name} have shape {draws.shape}, not (draw, *{shape}) or (chain, draw, *{shape})."
        )
    return draws if batch_ndim == 2 else draws[None]


def _match_levels(labels: Sequence[str], coordinates: Coordinates) -> list[int] | None:
    """Return the index in `labels` of each level, or None. Numbers and dates match in any spelling."""
    indices_by_name = {name: index for index, name in enumerate(coordinates.names)}
    indices_by_number: dict[object, int] = {
        label: index for index, label in enumerate(coordinates.labels) if isinstance(label, int | float)
    }
    label_indices = {}
    for label_index, label in enumerate(labels):
        level_index = indices_by_name.get(label, indices_by_number.get(parse_number(label)))
        if level_index is None:
            level_index = find_label(label, coordinates.labels)
        if level_index is None:
            return None
        label_indices[level_index] = label_index
    if len(label_indices) != len(coordinates.labels):
        return None
    return [label_indices[index] for index in range(len(coordinates.labels))]
