"""A predictive source: posterior draws, with a way to replicate the data from them."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from ppc_widgets.errors import Location, ModelError
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.inference.fitting import fit_graph
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.predictive.model_replicator import ModelReplicator
from ppc_widgets.predictive.replicator import Replicator
from ppc_widgets.runtime.rng import Seed


class PredictiveSource(Protocol):
    """What lineups, tests and the screen need of a fit. See `ModelSource`, `ExternalSource` and `StackedSource`."""

    @property
    def context(self) -> CheckContext:
        """The nodes, data and statements against which checks are compiled."""

    @property
    def draws(self) -> Draws:
        """The posterior draws. They are empty in a prior check and where only replications are known."""

    @property
    def diagnostics(self) -> Diagnostics:
        """The convergence diagnostics of `draws`."""

    def create_replicator(self, design: ReplicationDesign | None = None) -> Replicator:
        """Return a replicator for `design`, by default the design that `context` declares."""

    def replace_context(self, context: CheckContext) -> Self:
        """Return the same draws under `context`, which has the same nodes but may have other checks."""

    def require_model(self, purpose: str, location: Location | None = None) -> ModelSource:
        """Return this source if one compiled model is behind it, else raise ModelError that names `purpose`."""


@dataclass(frozen=True, eq=False)
class ModelSource:
    """A compiled model with draws of its parameters."""

    model: CompiledModel
    draws: Draws
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    @classmethod
    def create_unfitted(cls, model: CompiledModel) -> Self:
        """Return a source without draws, which can replicate only under a design that redraws every parameter."""
        return cls(model, Draws(model.graph))

    @property
    def context(self) -> CompiledModel:
        return self.model

    def create_replicator(self, design: ReplicationDesign | None = None) -> ModelReplicator:
        return ModelReplicator(self.model.scope, self.draws.flat, design or self.model.design)

    def replace_context(self, context: CheckContext) -> Self:
        if not isinstance(context, CompiledModel):
            raise ModelError("The draws of a model cannot be used with an external fit's statements.")
        return replace(self, model=context, draws=Draws(context.graph, self.draws.chains))

    def require_model(self, purpose: str, location: Location | None = None) -> Self:
        return self


def fit_model(model: CompiledModel, seed: Seed, **options: Any) -> ModelSource:
    """Sample the posterior of `model`. `options` are those of `Model.fit`."""
    chains, diagnostics = fit_graph(model.graph, seed, **options)
    return ModelSource(model, Draws(model.graph, frozendict(chains)), diagnostics)
