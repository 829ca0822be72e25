"""The fits of the models in a `ModelGraph`, each made once, when it is first requested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.draws import Draws
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.inference.fitting import fit_graph
from ppc_widgets.model_space.model_graph import ModelGraph
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.runtime.jobs import ExecutorLike, Failure, run_jobs
from ppc_widgets.runtime.rng import Seed, derive_seed

type _FitResult = tuple[dict[str, np.ndarray], Diagnostics]

_HINT_THINNING = 10  # the median of every tenth draw is precise enough for a starting point


@dataclass(frozen=True)
class _FitTask:
    """The arguments of one call of `fit_graph`. `hints` is an additional starting point."""

    graph: Graph
    seed: Seed
    hints: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class _FitJob:
    """A picklable function from an index into `tasks` to that fit, with the target effective sample size `ess`."""

    tasks: Sequence[_FitTask]
    ess: float

    def __call__(self, index: int) -> _FitResult:
        task = self.tasks[index]
        return fit_graph(task.graph, task.seed, ess=self.ess, hints=task.hints)


class FitCache:
    """Fits the models of `graph` on request.

    Parameters
    ----------
    graph : ModelGraph
        The models. A fitted model gives those adjacent to it an additional starting point.
    seed : Seed
        Each fit's seed is derived from this and the model's name.
    executor : ExecutorLike or None
        Runs the fits. None selects the default of `run_jobs`.
    ess : float
        The target effective sample size of each fit.

    Attributes
    ----------
    sources : dict of str to ModelSource
        The completed fits, by model name. A caller may insert existing fits.
    """

    def __init__(self, graph: ModelGraph, seed: Seed, executor: ExecutorLike | None, ess: float) -> None:
        self._graph = graph
        self._seed = seed
        self._executor = executor
        self._ess = ess
        self.sources: dict[str, ModelSource] = {}

    def get_or_fit(self, names: Sequence[str]) -> dict[str, ModelSource]:
        """Return the fits of the models `names`. Raise ModelError if one fails; the others are still cached."""
        if not self.sources:
            self._fit_models(names[:1])  # alone, so that its neighbors can start from its posterior
        self._fit_models([name for name in dict.fromkeys(names) if name not in self.sources])
        return {name: self.sources[name] for name in names}

    def _fit_models(self, names: Sequence[str]) -> None:
        """Fit the models `names`, in parallel where that is faster, and add them to `sources`."""
        models = [self._graph.models[name] for name in names]
        tasks = [
            _FitTask(model.graph, derive_seed(self._seed, name), self._compute_hints(name))
            for name, model in zip(names, models, strict=True)
        ]
        results: dict[int, _FitResult | Failure] = {}
        try:
            run_jobs(_FitJob(tasks, self._ess), range(len(tasks)), self._executor, "Fitting", results)
        finally:  # keep the completed fits after an interrupt
            for index, result in results.items():
                if not isinstance(result, Failure):
                    chains, diagnostics = result
                    draws = Draws(models[index].graph, frozendict(chains))
                    self.sources[names[index]] = ModelSource(models[index], draws, diagnostics)
        for index, result in results.items():
            if isinstance(result, Failure):
                raise ModelError(f"Fitting {names[index]} failed. {result.reason}")

    def _compute_hints(self, name: str) -> dict[str, np.ndarray]:
        """Return the posterior medians of the first fitted model adjacent to `name`, or nothing if there is none."""
        for adjacent_name in self._graph.find_adjacent(name):
            if adjacent_name in self.sources:
                draws = self.sources[adjacent_name].draws.flat
                return {node: np.median(values[::_HINT_THINNING], axis=0) for node, values in draws.items()}
        return {}
