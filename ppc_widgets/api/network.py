"""`Network`: the public interface for growing, fitting and comparing a set of related models."""

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from ppc_widgets.api.check import Check
from ppc_widgets.api.fit import Fit
from ppc_widgets.api.loo import Loo
from ppc_widgets.api.model import Model, get_model
from ppc_widgets.api.neighbors import Neighbor, Neighbors
from ppc_widgets.api.network_cells import Derivation, convert_to_identifier
from ppc_widgets.api.stacked_fit import StackedFit
from ppc_widgets.comparison.common_scale import find_common_scale
from ppc_widgets.comparison.ranking import ModelRanking, rank_models
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.model_space.edge_comparison import Endpoint, compare_endpoints
from ppc_widgets.model_space.fit_cache import FitCache
from ppc_widgets.model_space.matching import find_unshared_terms
from ppc_widgets.model_space.model_graph import Edge, ModelGraph
from ppc_widgets.model_space.quantities import evaluate_quantity, resolve_quantity
from ppc_widgets.model_space.results import EdgeComparison, PosteriorByModel, TestTable
from ppc_widgets.model_space.verdicts import (
    Verdict,
    Verdicts,
    collect_tests,
    compute_test_verdicts,
    tabulate_verdicts,
)
from ppc_widgets.predictive.source import ModelSource
from ppc_widgets.predictive.stacked import StackedSource
from ppc_widgets.runtime import frontend, progress
from ppc_widgets.runtime.jobs import ExecutorLike
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed, derive_seed
from ppc_widgets.text import format_list, format_suggestion, pluralize

MAX_MODELS = 200
_MIN_STACKING_WEIGHT = 1e-4  # a model with less weight does not restrict which parameters an average pools


class _Member:
    """A network's public objects and cached results for one model. `holder` is the object that the user gave."""

    def __init__(self, holder: Model | Fit | Check) -> None:
        self.holder = holder
        self.model = get_model(holder)
        self.derivation: Derivation | None = None
        self.fit: Fit | None = None
        self.neighbors: Neighbors | None = None
        self.loo_results: dict[tuple[str | None, int | None], Loo] = {}  # by the arguments `by` and `folds`
        self.screen_verdicts: Verdicts | None = None
        self.test_verdicts: dict[
            tuple[str, ...], Verdicts
        ] = {}  # by the canonical texts of all the network's tests


class Network(Picklable):
    """Named models, with an edge between any two that differ by one change.

    Each model is fitted once, when a result first needs it. In a notebook, a network is displayed as a widget.

    Parameters
    ----------
    models : mapping of str to Model, Fit or Check
        From 1 to 200 models by name. The draws of a fit or a check are reused.
    seed : int, optional
        Makes all fits, scores and tests reproducible.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the fits. By default, other cores are used where that is faster.
    ess : float, default 1000
        The target effective sample size of each fit.
    outcome : str, optional
        The observed node to compare on, if the models have several.

    Attributes
    ----------
    models : mapping of str to Model
    edges : list of Edge
        Each has the names `first` and `second`, and the `label` of the change.

    Examples
    --------
    >>> robust = model.extend("y ~ StudentT(4, mu, 1)")
    >>> ppc.Network({"normal": model, "robust": robust}, seed=1).edges
    [Edge(first='normal', second='robust', label='Normal → StudentT')]
    """

    def __init__(
        self,
        models: Mapping[str, Model | Fit | Check],
        *,
        seed: Seed = None,
        executor: ExecutorLike | None = None,
        ess: float = 1000,
        outcome: str | None = None,
    ) -> None:
        if not isinstance(models, Mapping) or not 1 <= len(models) <= MAX_MODELS:
            received = (
                pluralize(len(models), "model")
                if isinstance(models, Mapping)
                else f"a {type(models).__name__}"
            )
            raise ModelError(
                f"A network takes from 1 to {MAX_MODELS} models by name; got {received}.",
                'As in {"normal": m1, "robust": m2}.',
            )
        self._seed = derive_seed(seed, "network")
        self._executor = executor
        self._outcome = outcome
        self._members: dict[str, _Member] = {}
        self._models: dict[str, Model] = {}
        self._graph = ModelGraph()
        self._fit_cache = FitCache(self._graph, self._seed, executor, ess)
        for name, model in models.items():
            self.add(name, model)

    @property
    def models(self) -> Mapping[str, Model]:
        """The models by name, in the order in which they were added."""
        return MappingProxyType(self._models)

    @property
    def edges(self) -> list[Edge]:
        """The pairs of models that differ by one change."""
        return self._graph.edges

    # Changing the set of models

    def add(self, name: str, model: Model | Fit | Check) -> None:
        """Add a model, with an edge to each model that is one change from it.

        Parameters
        ----------
        name : str
            A name that the network does not have yet.
        model : Model, Fit or Check
            The model. The draws of a fit or a check are reused.

        Examples
        --------
        >>> models = ppc.Network({"wide": model})
        >>> models.add("narrow", model.extend("mu ~ Normal(0, 0.1)"))
        >>> models.edges[0].label
        'prior of mu'
        """
        _validate_name_type(name)
        if name in self._members:
            raise ModelError(f"The network already has a model named {name!r}.", "Choose another name.")
        if len(self._members) >= MAX_MODELS:
            raise ModelError(f"Cannot add {name!r}: a network holds at most {MAX_MODELS} models.")
        member = _Member(model)
        self._graph.add_model(name, member.model.compiled)
        self._members[name] = member
        self._models[name] = member.model

    def remove(self, name: str) -> None:
        """Remove a model, with its edges, its fit and its cached results.

        Parameters
        ----------
        name : str
            The model's name.

        Examples
        --------
        >>> models = ppc.Network({"first": model, "second": model})
        >>> models.remove("first")
        >>> list(models.models)
        ['second']
        """
        self._get_member(name)
        del self._members[name]
        del self._models[name]
        self._graph.remove_model(name)
        self._fit_cache.sources.pop(name, None)

    def neighbours(self, name: str) -> Neighbors:
        """Propose the models that are one change from a model. They are not added or fitted.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        Neighbors
            A mapping from the label of each change to its model. `.proposals[label].statements` has the statements.

        Examples
        --------
        >>> "add speed**2" in network.neighbours("base")
        True
        """
        member = self._get_member(name)
        if member.neighbors is None:
            member.neighbors = Neighbors(member.model)
        return member.neighbors

    def follow(self, name: str, label: str, call: str | None = None) -> str:
        """Add a neighbour of a model, with the edge that leads to it.

        Parameters
        ----------
        name : str
            The model's name.
        label : str
            A key of `neighbours(name)`. "->" can stand for "→".
        call : str, optional
            The new model's name. By default it is made from `label`, and if the network already has an equivalent
            model, that one is used and nothing is added.

        Returns
        -------
        str
            The neighbour's name in the network.

        Examples
        --------
        >>> ppc.Network({"normal": model}).follow("normal", "Normal -> StudentT")
        'StudentT'
        """
        neighbor = self.neighbours(name).get_proposal(label)
        equivalent_names = [
            other for other in self._graph.find_equivalent(neighbor.model.compiled) if other != name
        ]
        if equivalent_names and not call:
            new_name = equivalent_names[0]
        else:
            new_name = call or self._generate_unused_name(_create_default_name(neighbor))
            self.add(new_name, neighbor.model)
            self._members[new_name].derivation = self._extend_derivation(name, neighbor)
        self._graph.label_edge(name, new_name, neighbor.label)
        return new_name

    def is_derived(self, name: str) -> bool:
        """Return whether a model was added by `follow`, so that `cell(name)` is a notebook cell.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        bool

        Examples
        --------
        >>> network.is_derived("base")
        False
        """
        return self._get_member(name).derivation is not None

    def cell(self, name: str, label: str | None = None) -> str:
        """Write the notebook cell that builds a neighbour from the given model that it descends from.

        Parameters
        ----------
        name : str
            The name of a model that `follow` added; or with `label`, of any model.
        label : str, optional
            Write the cell of this neighbour of `name` instead.

        Returns
        -------
        str
            A `%%ppcheck` cell whose name replaces no variable of the notebook. For a given model, its statements.

        Examples
        --------
        >>> print(network.cell("base", "add speed**2"))
        %%ppcheck add_speed2 --model base
        formula distance ~ speed + I(speed**2)
        """
        if label is not None:
            neighbor = self.neighbours(name).get_proposal(label)
            return self._extend_derivation(name, neighbor).format_cell(
                _create_default_name(neighbor), neighbor.model
            )
        member = self._get_member(name)
        if member.derivation is None:
            return member.model.source
        return member.derivation.format_cell(name, member.model)

    def _extend_derivation(self, name: str, neighbor: Neighbor) -> Derivation:
        """Return the derivation of `neighbor`, a neighbor of the model `name`."""
        member = self._members[name]
        derivation = member.derivation or Derivation(name, member.model)
        return derivation.extend(neighbor.statements)

    def _generate_unused_name(self, base_name: str) -> str:
        name = base_name
        suffix = 1
        while name in self._members:
            suffix += 1
            name = f"{base_name}_{suffix}"
        return name

    def _get_member(self, name: str) -> _Member:
        """Return the state of the model `name`. Raise ModelError if the network has none."""
        _validate_name_type(name)
        if name not in self._members:
            hint = format_suggestion(name, self._members) or f"There are {format_list(self._members)}."
            raise ModelError(f"The network has no model {name!r}.", hint)
        return self._members[name]

    def _select_models(self, names: Sequence[str]) -> dict[str, CompiledModel]:
        """Return the models `names`, or all models if `names` is empty."""
        for name in names:
            self._get_member(name)  # validates the name before it is used as a key
        return {name: self._graph.models[name] for name in names or self._members}

    # Fitting and ranking

    def fit(self, name: str) -> Fit:
        """Return a model's fit, which is made on the first call.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        Fit

        Examples
        --------
        >>> network.fit("base") is network.fit("base")
        True
        """
        source = self._fit_models([name])[name]
        member = self._members[name]
        if member.fit is None:
            member.fit = Fit(source, member.model)
        return member.fit

    def _fit_models(self, names: Sequence[str]) -> dict[str, ModelSource]:
        """Return the fits of the models `names`, sampling those that have none and were not given with one."""
        members = [self._get_member(name) for name in names]
        for name, member in zip(names, members, strict=True):
            if member.fit is None and not isinstance(member.holder, Model):
                member.fit = member.holder.fit if isinstance(member.holder, Check) else member.holder
                self._fit_cache.sources[name] = member.fit.predictive_source.require_model("A network")
        return self._fit_cache.get_or_fit(names)

    def loo(self, name: str, by: str | None = None, folds: int | None = None) -> Loo:
        """Cross-validate one model. The result is cached.

        Parameters
        ----------
        name : str
            The model's name.
        by, folds
            As in `Fit.loo`.

        Returns
        -------
        Loo

        Examples
        --------
        >>> network.loo("base").pointwise.shape
        (50,)
        """
        results = self._get_member(name).loo_results
        # Arguments that cannot be a key go on to Fit.loo, which reports them.
        is_hashable = isinstance(by, str | None) and isinstance(folds, Hashable)
        if not is_hashable or (by, folds) not in results:
            seed = derive_seed(self._seed, name)
            results[by, folds] = self.fit(name).loo(
                by, folds, outcome=self._outcome, seed=seed, executor=self._executor
            )
        return results[by, folds]

    def compare(self, *names: str, by: str | None = None, folds: int | None = None) -> ModelRanking:
        """Rank models by cross-validation.

        Parameters
        ----------
        *names : str
            The models to rank. By default, all.
        by, folds
            As in `Fit.loo`.

        Returns
        -------
        ModelRanking
            By name, best first: `elpd`, `se`, `difference`, `difference_se` and the stacking `weight`.

        Raises
        ------
        ModelError
            If the models are of different data. This is checked before any fit.

        Examples
        --------
        >>> network.compare("base").best
        'base'
        """
        models = self._select_models(names)
        scale = find_common_scale(models, self._outcome)
        self._fit_models(list(models))
        return rank_models({name: self.loo(name, by, folds) for name in models}, scale)

    def average(self, *names: str, by: str | None = None, folds: int | None = None) -> StackedFit:
        """Combine models into one fit by stacking.

        Parameters
        ----------
        *names : str
            The models to combine. By default, all.
        by, folds
            The cross-validation that determines the weights, as in `Fit.loo`.

        Returns
        -------
        StackedFit
            A fit with `weights`, each of whose replications comes from one model.

        Examples
        --------
        >>> list(network.average("base").weights)
        ['base']
        """
        if find_common_scale(self._select_models(names), self._outcome):
            raise ModelError(
                "The models observe different transformations, so their replications cannot be mixed.",
                "compare().weights has their weights. LogNormal(...) can stand for a normal on the log scale.",
            )
        weights = self.compare(*names, by=by, folds=folds).weights
        first, *others = (
            self._graph.get_outcomes(name) for name in weights if weights[name] > _MIN_STACKING_WEIGHT
        )
        unshared_nodes = {term.node for other in others for term in find_unshared_terms(first, other)}
        sources = self._fit_models(list(weights))
        return StackedFit(StackedSource(sources, weights, self._outcome, unshared_nodes, self._seed))

    # Comparing tests and parameters

    def compute_verdicts(self, *names: str) -> dict[str, Verdicts]:
        """Run the screen, and every model's tests, on each model.

        Parameters
        ----------
        *names : str
            The models, by default all.

        Returns
        -------
        dict
            For each model, the verdict of each test by name. `tests` shows them as a table.

        Examples
        --------
        >>> list(network.compute_verdicts())
        ['base']
        """
        sources = self._fit_models(names or list(self._members))
        # The screen runs in this process, since a worker receives only the columns that a model uses.
        with progress.track_progress() as report_progress:
            for index, name in enumerate(sources):
                member = self._members[name]
                if member.screen_verdicts is None:
                    report_progress(index / len(sources), f"Screening {name}")
                    member.screen_verdicts = _compute_screen_verdicts(
                        self.fit(name), derive_seed(self._seed, name)
                    )
        tests = collect_tests(self._graph.models.values())
        key = tuple(test.canonical_text for test in tests)
        verdicts: dict[str, Verdicts] = {}
        for name, source in sources.items():
            member = self._members[name]
            if key not in member.test_verdicts:
                member.test_verdicts[key] = compute_test_verdicts(
                    source, tests, derive_seed(self._seed, name)
                )
            verdicts[name] = {**member.test_verdicts[key], **(member.screen_verdicts or {})}
        return verdicts

    def tests(self) -> TestTable:
        """Run every model's tests on all models, and screen each.

        Returns
        -------
        TestTable
            By test and then by model, a `p_value` and whether it is `flagged`. It has the models' own tests, and
            those of the screen that flag some model.

        Examples
        --------
        >>> "base" in network.tests().models
        True
        """
        verdicts = self.compute_verdicts()
        return TestTable(
            tuple(verdicts), tabulate_verdicts(verdicts, collect_tests(self._graph.models.values()))
        )

    def edge(self, first: str, second: str) -> EdgeComparison:
        """Show the effect of the change between two models on the elpd, the common parameters and the tests.

        Parameters
        ----------
        first, second : str
            The names of the models before and after the change. They need not share an edge.

        Returns
        -------
        EdgeComparison
            With `difference`, `difference_se`, `linked`, `expansion`, `repaired` and `broken`.

        Examples
        --------
        >>> models = ppc.Network({"wide": fit, "narrow": model.extend("mu ~ Normal(0, 0.5)")}, seed=1)
        >>> list(models.edge("wide", "narrow").linked)
        ['mu']
        """
        if first == second:
            raise ModelError(f"An edge joins two models, and {first!r} is given twice.")
        sources = self._fit_models([first, second])
        try:
            ranking = self.compare(first, second)
            elpd_differences = ranking[second].pointwise - ranking[first].pointwise
            remarks = list(ranking.messages)
        except ModelError as error:
            elpd_differences = np.full(1, np.nan)
            remarks = [error.problem]
        verdicts = self.compute_verdicts(first, second)
        before, after = (Endpoint(name, sources[name].draws, verdicts[name]) for name in (first, second))
        return compare_endpoints(self._graph, before, after, elpd_differences, remarks)

    def across(self, expression: str) -> PosteriorByModel:
        """Compare the posterior of one number across the models.

        Parameters
        ----------
        expression : str
            A scalar function of the parameters, such as "a/sigma". The name of a coefficient is matched to the
            corresponding coefficient of each model, whatever its name and units there.

        Returns
        -------
        PosteriorByModel
            The draws by model name. A model is left out if it lacks the quantity or gives it another meaning.

        Examples
        --------
        >>> "base" in network.across("b_speed")
        True
        """
        quantity = resolve_quantity(self._graph, expression)
        return evaluate_quantity(quantity, self._fit_models(list(quantity.by_model)))

    def _ipython_display_(self) -> None:
        frontend.show_widget(self)

    def __repr__(self) -> str:
        names = list(self._members)
        lines = [f"A network of {pluralize(len(names), 'model')}: {format_list(names, 12)}."]
        lines += [f"{edge.first} – {edge.second}: {edge.label}" for edge in self.edges]
        isolated_names = sorted(name for name in names if not self._graph.find_adjacent(name))
        if isolated_names and len(names) > 1:
            lines.append(f"Not one step from any other: {format_list(isolated_names)}.")
        return "\n".join(lines)


def _validate_name_type(name: object) -> None:
    if not isinstance(name, str):
        raise ModelError(f"A model's name is text, not a {type(name).__name__}.", 'Give several as "a", "b".')


def _create_default_name(neighbor: Neighbor) -> str:
    """Return an identifier for the model of `neighbor`, such as "StudentT" or "add_x2"."""
    return convert_to_identifier(neighbor.proposal.short_label.replace("**", ""))


def _compute_screen_verdicts(fit: Fit, seed: Seed) -> Verdicts:
    """Return the verdict of each test in the screen of `fit`, with the label of the repair of each flagged one."""
    verdicts = {}
    for finding in fit.screen(seed=seed).findings:
        neighbor = finding.neighbour if finding.flagged else None
        repair_label = "" if neighbor is None else neighbor.label
        verdicts[finding.name] = Verdict(finding.result.p_value, finding.flagged, repair_label)
    return verdicts
