"""Read the groups of an ArviZ container, and turn another library's fit into a predictive source."""

import json
from collections.abc import Mapping

import numpy as np
lazy from xarray import DataArray

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import MAX_DIVERGENT_FRACTION, diagnose_chains
from ppc_widgets.interop.array_import import read_replications
from ppc_widgets.interop.arviz_names import (
    ALL_ROWS_SUFFIX,
    PROBLEMS_ATTRIBUTE,
    SAMPLE_DIMS,
    WALKERS_ATTRIBUTE,
)
from ppc_widgets.predictive.external import ExternalContext, ExternalSource, Simulation
from ppc_widgets.text import format_list

# Conventional names of an observed variable's replications, in order of preference.
_REPLICATION_SUFFIXES = ("", "_rep", "rep", "_hat", "_pred", "_new", "_tilde")


def import_arviz(tree: object, pairs: Mapping[str, str] | None, data: object) -> ExternalSource:
    """Return the draws and replications in `tree` as a source.

    `pairs` maps observed variables to replicated ones, by default according to their names. `data` has more columns.
    """
    predictive = read_sample_group(tree, "posterior_predictive")
    observed = read_group(tree, "observed_data")
    if not predictive or not observed:
        raise ModelError(
            f"The fit has no {'observed_data' if predictive else 'posterior_predictive'} group.",
            "In PyMC, call pm.sample_posterior_predictive(idata, extend_inferencedata=True). "
            "Or write the model here, and use model.with_draws(idata).",
        )
    pairs = _resolve_pairs(pairs, observed, predictive)
    posterior = {
        name: variable
        for name, variable in read_sample_group(tree, "posterior").items()
        if name not in pairs and variable.dtype.kind in "biuf"
    }
    chains = _select_replicated_draws(posterior, predictive[next(iter(pairs.values()))])

    replications = {}
    outcomes = {}
    for name, replicated_name in pairs.items():
        aligned = _align_with_observed(predictive[replicated_name], observed[name])
        replications[name] = read_replications(name, convert_to_chains(aligned), batch_ndim=2)
        values = observed[name].values
        outcomes[name] = values.reshape(()) if replications[name].ndim == 1 else values
    columns = {
        name: variable.values
        for name, variable in (read_group(tree, "constant_data") | observed).items()
        if name not in pairs
    }
    labels = {
        name: tuple(map(str, variable[dims[0]].values))
        for name, variable in posterior.items()
        if (dims := [dim for dim in variable.dims if dim not in SAMPLE_DIMS])
    }
    context = ExternalContext(chains, outcomes, replications, columns, labels=labels).extend("", data)

    all_chains = {name: convert_to_chains(variable) for name, variable in posterior.items()}
    diagnostics = diagnose_chains(
        all_chains,
        context.graph,
        "Run the sampler longer.",
        read_problems(tree),
        not has_interacting_chains(tree),
    )
    draws = Draws(context.graph, frozendict(chains))
    return ExternalSource(context, draws, diagnostics, Simulation.wrap_precomputed(replications))


def _resolve_pairs(
    pairs: Mapping[str, str] | None, observed: Mapping[str, DataArray], predictive: Mapping[str, DataArray]
) -> Mapping[str, str]:
    """Return the validated `pairs`, or without any those that follow from conventional names."""
    if not pairs:
        pairs = {}
        for name in observed:
            candidates = [name + suffix for suffix in _REPLICATION_SUFFIXES if name + suffix in predictive]
            if candidates:
                pairs[name] = candidates[0]
    if not pairs or not set(pairs) <= set(observed) or not set(pairs.values()) <= set(predictive):
        raise ModelError(
            f"It is unclear which of {format_list(predictive)} replicates which of {format_list(observed)}.",
            'Say so, as in pairs={"y": "y_rep"}.',
        )
    return pairs


def _select_replicated_draws(
    posterior: Mapping[str, DataArray], replicated: DataArray
) -> dict[str, np.ndarray]:
    """Return the draws of `posterior` that generated `replicated`, or none if they cannot be identified."""
    draw_count = replicated.sizes["draw"]
    has_default_labels = np.array_equal(replicated["draw"], np.arange(draw_count))
    if has_default_labels and any(variable.sizes["draw"] != draw_count for variable in posterior.values()):
        return {}  # they may be the first draws, or thinned draws that were renumbered
    try:
        return {
            name: convert_to_chains(variable.sel(chain=replicated["chain"], draw=replicated["draw"]))
            for name, variable in posterior.items()
        }
    except KeyError:
        return {}


def _align_with_observed(replicated: DataArray, observed: DataArray) -> DataArray:
    """Return `replicated` with its dimensions and labels in the order of `observed`, if they share them."""
    if not observed.dims or not set(observed.dims) <= set(replicated.dims):
        return replicated
    replicated = replicated.transpose(*SAMPLE_DIMS, *observed.dims, ...)
    for dim in observed.dims:
        observed_labels = observed[dim].values.tolist()
        replicated_labels = replicated[dim].values.tolist()
        shared_count = len(set(observed_labels) & set(replicated_labels))
        is_permutation = len(observed_labels) == len(replicated_labels) == shared_count
        if is_permutation and observed_labels != replicated_labels:
            replicated = replicated.sel({dim: observed_labels})
    return replicated


def read_group(tree: object, group_name: str) -> dict[str, DataArray]:
    """Return the variables of a group of `tree`, a DataTree or an InferenceData, with all their rows."""
    variables = {}
    for name in (group_name, group_name + ALL_ROWS_SUFFIX):
        group = getattr(tree, name, None)
        if group is not None:
            variables.update({str(key): variable for key, variable in group.data_vars.items()})
    return variables


def read_sample_group(tree: object, group_name: str) -> dict[str, DataArray]:
    """Return `read_group(tree, group_name)`, with the dimensions chain and draw in each variable."""
    return {name: restore_sample_dims(variable) for name, variable in read_group(tree, group_name).items()}


def restore_sample_dims(variable: DataArray) -> DataArray:
    """Return `variable` with the dimensions chain and draw, which stacking or selecting may have removed."""
    if "sample" in variable.dims and "draw" not in variable.dims:
        index = variable["sample"].to_index()
        if set(index.names) == set(SAMPLE_DIMS) and index.is_unique:
            unstacked = variable.unstack("sample")
            if unstacked.size == variable.size:
                return unstacked
        # A subset of the draws has chains of different lengths, so it becomes one chain.
        variable = variable.drop_vars(["sample", *SAMPLE_DIMS], errors="ignore").rename(sample="draw")
    return variable.expand_dims([dim for dim in SAMPLE_DIMS if dim not in variable.dims])


def convert_to_chains(variable: DataArray) -> np.ndarray:
    """Return `variable` as floats with shape (chain, draw, *shape)."""
    return np.asarray(variable.transpose(*SAMPLE_DIMS, ...).values, dtype=float)


def has_interacting_chains(container: object) -> bool:
    """Return whether `container` is marked as holding the walkers of an ensemble, which are not independent."""
    return bool(_get_posterior_attributes(container).get(WALKERS_ATTRIBUTE))


def read_problems(container: object) -> list[str]:
    """Return the diagnostic problems that are stored in `container`, and one for too many divergences."""
    problems = json.loads(_get_posterior_attributes(container).get(PROBLEMS_ATTRIBUTE, "[]"))
    diverging = read_group(container, "sample_stats").get("diverging")
    if diverging is not None and diverging.sum() > max(1, MAX_DIVERGENT_FRACTION * diverging.size):
        problems.append(
            f"{int(diverging.sum()):,} of {diverging.size:,} trajectories diverged, so part of the posterior"
            " may be missed."
        )
    return problems


def _get_posterior_attributes(container: object) -> Mapping[str, str]:
    """Return the attributes of the posterior group of `container`, which may be that group itself."""
    return getattr(getattr(container, "posterior", container), "attrs", {})
