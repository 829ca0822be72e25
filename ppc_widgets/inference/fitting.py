"""Fit a graph: sample the parameters that the data inform, and simulate the others from their priors."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.draws import flatten_chains
from ppc_widgets.graph.simulation import Simulator, require_simulator
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.inference.options import SamplerOptions
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.runtime import progress
from ppc_widgets.runtime.jobs import RefitError
from ppc_widgets.runtime.rng import BatchRng, Seed, create_rng

# emcee takes a second to import, which a prior check or an external fit need not wait for.
lazy from ppc_widgets.inference.sampler import sample_posterior

_PRIOR_DRAW_COUNT = 1000


def fit_graph(graph: Graph, seed: Seed, **options: Any) -> tuple[dict[str, np.ndarray], Diagnostics]:
    """Return the chains of the parameters of `graph`, each (walker, step, *shape), and their diagnostics.

    `options` are the fields of `SamplerOptions`.
    """
    sampler_options = SamplerOptions(**options)
    with progress.track_progress() as progress_callback:
        rng = create_rng(seed, "fit")
        posterior = UnconstrainedPosterior(graph)
        for name in graph.parameters.keys() - graph.observed_ancestors:
            require_simulator(graph.parameters[name])
        chains: dict[str, np.ndarray] = {}
        diagnostics = Diagnostics()
        if posterior.dimension:
            chains, diagnostics = sample_posterior(posterior, sampler_options, rng, progress_callback)
        draw_count = max(_PRIOR_DRAW_COUNT, int(sampler_options.ess))
        return sample_prior_only_parameters(graph, chains, rng, draw_count), diagnostics


def refit_graph(
    graph: Graph, seed: Seed, seconds: float, **options: Any
) -> tuple[dict[str, np.ndarray], Diagnostics]:
    """Return the result of `fit_graph` with a time limit of `seconds`, and each node as (draw, *shape)."""
    chains, diagnostics = fit_graph(graph, seed, seconds=seconds, **options)
    return flatten_chains(chains), diagnostics


def sample_prior_only_parameters(
    graph: Graph,
    chains: Mapping[str, np.ndarray],
    rng: np.random.Generator,
    draw_count: int = _PRIOR_DRAW_COUNT,
) -> dict[str, np.ndarray]:
    """Add to `chains` the parameters that no data depend on, simulated given each draw of the others.

    `draw_count` applies only if `chains` is empty.
    """
    chain_shape = next(iter(chains.values())).shape[:2] if chains else (2, draw_count // 2)
    # Nodes of variable length exist in replications only.
    variable_length = [
        name for name, node in graph.parameters.items() if node.length_node_name in graph.parameters
    ]
    excluded = {*chains, *variable_length, *graph.find_descendants(variable_length)}
    inputs = {**graph.data, **flatten_chains(chains)}
    simulator = Simulator(graph, graph.parameters.keys() - excluded)
    simulated = simulator.run(inputs, BatchRng(rng, chain_shape[0] * chain_shape[1]))
    reshaped = {name: values.reshape(*chain_shape, *values.shape[1:]) for name, values in simulated.items()}
    return {**chains, **reshaped}


def validate_convergence(diagnostics: Diagnostics, start_time: float, timeout_seconds: float) -> None:
    """Raise RefitError if `timeout_seconds` have passed since the monotonic `start_time`, or the fit is not ok."""
    elapsed_seconds = time.monotonic() - start_time
    if elapsed_seconds > timeout_seconds:
        raise RefitError(
            f"It took {elapsed_seconds:.3g} seconds, and seconds= allows {timeout_seconds:g}.", "overlong"
        )
    if not diagnostics.ok:
        raise RefitError(diagnostics.problems[0], "unconverged")
