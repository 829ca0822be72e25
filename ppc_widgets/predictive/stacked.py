"""A predictive source that stacks several fits: each replication comes from one of them, chosen by weight."""

import copy
from collections.abc import Collection, Mapping
from typing import NoReturn, Self

import numpy as np

from ppc_widgets.errors import Location, ModelError
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.language.compiler.scope import NODE_FUNCTIONS
from ppc_widgets.language.formula.naming import NameGenerator
from ppc_widgets.language.regression.predictors import get_observed_values, resolve_outcome
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.merging import merge_statements
from ppc_widgets.language.syntax.statement import CHECK_KEYWORDS, Statement
from ppc_widgets.plots.registry import DISPLAYS
from ppc_widgets.predictive.external import ExternalContext, ExternalReplicator, FitOrigin, Simulation
from ppc_widgets.predictive.replicator import Replicator
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.runtime.rng import BatchRng, Seed, create_rng

_DRAW_COUNT = 4000
_EXAMPLE_COUNT = 20
_DISTRIBUTION_FUNCTIONS = frozenset(NODE_FUNCTIONS) - {"missing", "rep"}
_STACKED_ORIGIN = FitOrigin("an average of several models", "Use network.fit(name) for one of them.")


class StackedSource:
    """The mixture of the posterior predictive distributions of `sources`.

    Its draws are those of the parameters that every model with weight has under one name and shape, and "model",
    the index of the model that each draw comes from.

    Parameters
    ----------
    sources : mapping of str to ModelSource
        The fits, by model name.
    weights : mapping of str to float
        The stacking weights, by model name.
    outcome : str or None
        The observed node to replicate, if there are several.
    excluded_parameters : collection of str
        Parameters whose units or meaning differ between the models.
    seed : int, SeedSequence or None
        For the choice of the draws.
    """

    def __init__(
        self,
        sources: Mapping[str, ModelSource],
        weights: Mapping[str, float],
        outcome: str | None,
        excluded_parameters: Collection[str],
        seed: Seed,
    ) -> None:
        self.weights = dict(weights)
        self.components = [sources[name] for name in weights]
        self.outcomes = [resolve_outcome(source.model.graph, outcome) for source in self.components]
        self._replicators = list(
            map(_create_outcome_replicator, weights, self.components, self.outcomes, strict=True)
        )

        rng = create_rng(seed, "average")
        cumulative_weights = np.cumsum(list(weights.values()))
        quantiles = (np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT * cumulative_weights[-1]
        self._model_indices = rng.permutation(np.searchsorted(cumulative_weights, quantiles))
        draw_counts = np.array([source.draws.count for source in self.components])
        self._draw_indices = rng.integers(draw_counts[self._model_indices])
        self._used_indices = [int(index) for index in np.unique(self._model_indices)]

        draws = self._mix_draws(excluded_parameters)
        chains = {name: values.reshape(2, -1, *values.shape[1:]) for name, values in draws.items()}
        examples = self._simulate_outcome(np.arange(_EXAMPLE_COUNT), BatchRng(rng, _EXAMPLE_COUNT))
        self.context = self._build_context(chains, examples, outcome)
        self.draws = Draws(self.context.graph, frozendict(chains))
        problems = [
            f"In {list(weights)[index]}: {problem}"
            for index in self._used_indices
            for problem in self.components[index].diagnostics.problems[:1]
        ]
        self.diagnostics = Diagnostics(tuple(problems))

    def create_replicator(self, design: ReplicationDesign | None = None) -> Replicator:
        simulation = Simulation(self._simulate_outcome, "comes from one of the models, chosen by its weight")
        return ExternalReplicator(self.context, self.draws, simulation, design)

    def replace_context(self, context: CheckContext) -> Self:
        assert isinstance(context, ExternalContext)
        other = copy.copy(self)
        other.context = context
        return other

    def require_model(self, purpose: str, location: Location | None = None) -> NoReturn:
        self.context.origin.reject(purpose, location)

    def _mix_draws(self, excluded_parameters: Collection[str]) -> dict[str, np.ndarray]:
        first_model = self.components[0].model
        reserved_names = {*first_model.namespace.data, *first_model.graph.nodes}
        draws = {NameGenerator(reserved_names.__contains__)("model"): self._model_indices.astype(float)}
        redrawn = {name for index in self._used_indices for name in self._replicators[index].redrawn}
        for name, node in first_model.graph.parameters.items():
            if name in excluded_parameters or name in redrawn or not self._is_shared(name):
                continue
            draws[name] = np.empty((_DRAW_COUNT, *node.value.shape))
            for index in self._used_indices:
                is_selected = self._model_indices == index
                draws[name][is_selected] = self.components[index].draws.flat[name][
                    self._draw_indices[is_selected]
                ]
        return draws

    def _is_shared(self, name: str) -> bool:
        """Return whether each model with weight has the parameter `name` with the first model's shape and levels."""
        expected = self.components[0].model.graph.parameters[name].value
        for index in self._used_indices:
            node = self.components[index].model.graph.parameters.get(name)
            if (
                node is None
                or node.value.shape != expected.shape
                or node.value.coordinates != expected.coordinates
            ):
                return False
        return True

    def _build_context(
        self, chains: Mapping[str, np.ndarray], examples: Mapping[str, np.ndarray], outcome: str | None
    ) -> ExternalContext:
        first_model = self.components[0].model
        available_nodes = {self.outcomes[0], *chains}
        # The columns behind the outcome and its censoring describe the data, not a replication.
        hidden_names = {
            *available_nodes,
            *first_model.symbol_table.find_observed_sources(self.outcomes[0]),
            *first_model.symbol_table.event_columns,
        }
        all_columns = {**first_model.namespace.used_values, **first_model.namespace.data}
        columns = {name: column for name, column in all_columns.items() if name not in hidden_names}
        checks: list[Statement] = []
        for source in reversed(self.components):
            unavailable_names = (source.model.graph.nodes.keys() | hidden_names) - available_nodes
            checks = merge_statements(
                checks, [s for s in source.model.statements if _is_portable(s, unavailable_names)]
            )
        observed = {self.outcomes[0]: get_observed_values(first_model, outcome)}
        return ExternalContext(
            chains,
            observed,
            examples,
            columns,
            template=first_model.graph,
            statements=checks,
            origin=_STACKED_ORIGIN,
        )

    def _simulate_outcome(self, draw_indices: np.ndarray, rng: BatchRng) -> dict[str, np.ndarray]:
        shape = self.components[0].model.graph.nodes[self.outcomes[0]].value.shape
        replications = np.empty((len(draw_indices), *shape))
        model_indices = self._model_indices[draw_indices]
        for index in np.unique(model_indices):
            is_selected = model_indices == index
            draws = self.components[index].draws
            component_indices = self._draw_indices[draw_indices[is_selected]]
            inputs = {
                **draws.graph.data,
                **{name: values[component_indices] for name, values in draws.flat.items()},
            }
            component_rng = BatchRng(rng.rng, len(component_indices), rng.shared_seed)
            simulated = self._replicators[index].simulate_batch(inputs, component_indices, component_rng)
            replications[is_selected] = simulated.values[self.outcomes[index]]
        return {self.outcomes[0]: replications}


def _create_outcome_replicator(name: str, source: ModelSource, outcome: str) -> Replicator:
    """Return the replicator of the model `name` under its own design, with the outcomes other than `outcome` kept."""
    graph = source.model.graph
    design = source.model.design.keep_nodes(other for other in graph.outcomes if other != outcome)
    replicator = source.create_replicator(design)
    if replicator.has_variable_length or graph.find_missingness_indicator(outcome):
        raise ModelError(
            f"The replications of {name} differ in which rows they have, so they cannot be mixed with others.",
            "compare().weights has the weights.",
        )
    return replicator


def _is_portable(statement: Statement, unavailable_names: set[str]) -> bool:
    """Return whether `statement` is a check that needs neither a distribution nor any of `unavailable_names`."""
    if statement.kind not in CHECK_KEYWORDS or statement.called_functions & _DISTRIBUTION_FUNCTIONS:
        return False
    display = DISPLAYS.get(statement.function_name or "")
    if statement.kind == "show" and display is not None and display.needs_distribution:
        return False
    return unavailable_names.isdisjoint(statement.referenced_names)
