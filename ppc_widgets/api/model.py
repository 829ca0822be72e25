"""`Model`: the public interface of a compiled model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ppc_widgets.api.fit import Fit
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.density import compute_joint_log_density
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.factors import validate_same_levels
from ppc_widgets.language.replication_design import DesignOption
from ppc_widgets.language.syntax.latex import format_latex
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.plots.svg.dag import render_dag_svg
from ppc_widgets.predictive.replications import Replications
from ppc_widgets.predictive.source import ModelSource, fit_model
from ppc_widgets.reporting.html import NO_MATH_CLASSES, Html, join_html, render_html
from ppc_widgets.runtime.jobs import RUN_TIMEOUT_SECONDS, ExecutorLike
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed, derive_seed
lazy from ppc_widgets.api.calibration import Recovery, SbcStudy
lazy from ppc_widgets.api.check import Check
lazy from ppc_widgets.calibration.data_simulator import DataSimulator
lazy from ppc_widgets.calibration.power import Power, estimate_power
lazy from ppc_widgets.calibration.recovery import recover_parameters
lazy from ppc_widgets.calibration.sbc_ranks import Sampler, SbcProblem
lazy from ppc_widgets.interop.draws_import import import_draws, transfer_draws


class Model(Picklable):
    """A Bayesian model: a graph of named nodes, compiled from statements and data.

    A model is immutable. `extend` returns a changed copy.

    Parameters
    ----------
    source : str
        The statements, one on each line.
    data : table or mapping, optional
        A data frame or table, or a mapping of arrays, numbers and functions. It is copied.
    variables : mapping, optional
        Searched for names that `data` lacks, as the magics search the notebook's variables.
    first_line : int, default 1
        The number of the first line of `source` in error messages.

    Attributes
    ----------
    compiled : CompiledModel
        The graph, statements and data, as the package's features take them.

    Examples
    --------
    >>> model = ppc.Model("mu ~ Normal(0, 1)\\ny ~ Normal(mu, 1)\\nobserve y", {"y": [1, 2, 6]})
    >>> fit = model.fit(seed=1)
    """

    def __init__(
        self,
        source: str,
        data: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        first_line: int = 1,
    ) -> None:
        self.compiled = CompiledModel.compile_source(source, DataNamespace(data, variables), first_line)

    @classmethod
    def wrap_compiled(cls, compiled: CompiledModel) -> Self:
        """Return the public interface of `compiled`."""
        model = object.__new__(cls)
        model.compiled = compiled
        return model

    @property
    def source(self) -> str:
        """The statements, with each formula expanded."""
        return self.compiled.source

    @property
    def levels(self) -> dict[str | tuple[str, ...], list[object]]:
        """The labels of each column that declares a node; under a tuple of columns, their combinations."""
        return self.compiled.levels

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read: which rows are missing, and which label is the event."""
        return self.compiled.notes

    @property
    def graph(self) -> Graph:
        """The model's nodes and their dependencies."""
        return self.compiled.graph

    def extend(
        self,
        source: str,
        data: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        first_line: int = 1,
    ) -> Model:
        """Return a new model with statements or data added.

        Parameters
        ----------
        source : str
            The statements to add. One for an existing node or test replaces it, and the nodes that only the
            replaced statement used are dropped.
        data : table or mapping, optional
            A mapping adds or replaces columns. A table replaces the old one, unless all its columns are new.
        variables, first_line
            As in `Model`.

        Returns
        -------
        Model

        Examples
        --------
        >>> robust = model.extend("y ~ StudentT(4, mu, 1)")
        """
        compiled = self.compiled.extend(source, data, variables=variables, first_line=first_line)
        if data is not None:
            validate_same_levels(self.compiled, compiled)
        return Model.wrap_compiled(compiled)

    def fit(
        self,
        ess: float = 400,
        seed: Seed = None,
        *,
        seconds: float = 600,
        walkers: int | None = None,
        steps: int | None = None,
        starts: Mapping[str, ArrayLike] | None = None,
        moves: Any = None,
    ) -> Fit:
        """Sample the posterior.

        Parameters
        ----------
        ess : float, default 400
            Sampling stops when every parameter's bulk effective sample size reaches this.
        seed : int or SeedSequence, optional
            Makes the draws reproducible.
        seconds : float, default 600
            The time limit of the sampling.
        walkers : int, optional
            The number of walkers, which must be even.
        steps : int, optional
            A fixed number of stored steps, in place of the stopping rule.
        starts : mapping of str to array_like, optional
            Initial values by node name: one value, or several along a first axis.
        moves : emcee move or list of moves, optional
            Used in place of the automatically selected moves.

        Returns
        -------
        Fit
            Its `diagnostics.ok` says whether the draws can be trusted.

        Examples
        --------
        >>> fit = model.fit(ess=1000, seed=1)
        >>> fit.diagnostics.ok
        True
        """
        source = fit_model(
            self.compiled,
            seed,
            ess=ess,
            seconds=seconds,
            walkers=walkers,
            steps=steps,
            starts=starts or {},
            moves=moves,
        )
        return Fit(source, self)

    def with_draws(self, draws: object, seed: Seed = None) -> Fit:
        """Return a fit of this model from existing draws.

        Parameters
        ----------
        draws : ArviZ container, Fit or mapping of str to array_like
            Each parameter's draws, with shape (draw, *shape) or (chain, draw, *shape).
        seed : int or SeedSequence, optional
            For the parameters that no data depend on, which are simulated if `draws` lacks them.

        Returns
        -------
        Fit

        Examples
        --------
        >>> restored = model.with_draws({"mu": fit.chains["mu"]})
        """
        if isinstance(draws, Fit):
            return Fit(transfer_draws(self.compiled, draws.predictive_source, seed), self)
        return Fit(import_draws(self.compiled, draws, seed), self)

    def simulate(self, n: int = 1000, *, seed: Seed = None, **design: DesignOption) -> Replications:
        """Draw parameters and data from the prior, without fitting.

        Parameters
        ----------
        n : int, default 1000
            The number of draws.
        seed : int or SeedSequence, optional
            Makes the draws reproducible.
        **design
            `keep`, `hold` and `stop`, as in `Fit.replicate`.

        Returns
        -------
        Replications
            A mapping from node names to arrays of shape (n, *shape).

        Examples
        --------
        >>> model.simulate(500, seed=1)["y"].shape
        (500, 3)
        """
        prior_design = self.compiled.design.apply_options(design).redraw_nodes(self.graph.parameters)
        return Replications(
            ModelSource.create_unfitted(self.compiled).create_replicator(prior_design), n, seed
        )

    def fake_data(
        self,
        runs: int = 200,
        executor: ExecutorLike | None = None,
        *,
        track: str | Sequence[str] = (),
        fit: Sampler | None = None,
        seed: Seed = None,
        seconds: float = RUN_TIMEOUT_SECONDS,
    ) -> SbcStudy:
        """Check the model and its sampler by simulation-based calibration.

        Each run draws parameters from the prior and data from them, fits those data, and ranks the true values
        among the posterior draws.

        Parameters
        ----------
        runs : int, default 200
            The number of simulated data sets.
        executor : concurrent.futures.Executor or Dask client, optional
            Where the fits run. By default, long studies use the local cores.
        track : str or sequence of str, optional
            Expressions to check beside the parameters.
        fit : callable, optional
            Your own sampler, `fit(data, seed)`, which returns draws by name. It is checked in place of ours.
        seed : int or SeedSequence, optional
            Makes the study reproducible.
        seconds : float, optional
            A run that takes longer counts as failed.

        Returns
        -------
        SbcStudy
            Its `ok` says whether the ranks are uniform, and its `faults` how they are not.

        Examples
        --------
        >>> study = model.fake_data(runs=10, seed=1)
        """
        problem = SbcProblem(self.compiled, [track] if isinstance(track, str) else track, fit, seconds)
        return SbcStudy(problem, derive_seed(seed, "study")).extend(runs, executor)

    def pretend(
        self, at: Mapping[str, ArrayLike] | None = None, *, fit: Model | None = None, seed: Seed = None
    ) -> Recovery:
        """Simulate one data set, fit it, and compare the posterior with the true parameters.

        Parameters
        ----------
        at : mapping of str to array_like, optional
            True values by parameter name. The other parameters are drawn from their priors.
        fit : Model, optional
            The model to fit, by default this one.
        seed : int or SeedSequence, optional
            Makes the data and the fit reproducible.

        Returns
        -------
        Recovery
            With the `truth`, the simulated `data` and their `fit`.

        Examples
        --------
        >>> recovery = model.pretend({"mu": 2}, seed=1)
        """
        fitted_model = None if fit is None else get_model(fit).compiled
        result = recover_parameters(
            DataSimulator(self.compiled, at), fitted_model, derive_seed(seed, "pretend")
        )
        return Recovery.wrap_result(result)

    def power(
        self,
        test: str,
        at: Mapping[str, ArrayLike] | None = None,
        *,
        fit: Model | None = None,
        rows: int | Sequence[int] | None = None,
        runs: int = 200,
        level: float = 0.05,
        seed: Seed = None,
        executor: ExecutorLike | None = None,
    ) -> Power:
        """Estimate how often a test or a claim succeeds on data simulated from this model.

        Parameters
        ----------
        test : str
            A test variable such as "min(y)", which succeeds if its two-sided p-value is below `level`; or a
            claim such as "b > 0", which succeeds if its posterior probability reaches 1 - `level`.
        at : mapping of str to array_like, optional
            True values by parameter name. The other parameters are drawn from their priors.
        fit : Model, optional
            The model to fit to each data set, by default this one.
        rows : int or sequence of int, optional
            The sample sizes to try, by default that of the data.
        runs : int, default 200
            The number of simulated data sets for each sample size.
        level : float, default 0.05
            The significance level.
        seed : int or SeedSequence, optional
            Makes the study reproducible.
        executor : concurrent.futures.Executor or Dask client, optional
            Where the fits run.

        Returns
        -------
        Power

        Examples
        --------
        >>> result = model.power("mu > 0", {"mu": 1}, runs=10, seed=1)
        """
        fitted_model = None if fit is None else get_model(fit).compiled
        return estimate_power(
            self.compiled,
            parse_statement("test", test),
            true_values=at,
            fitted_model=fitted_model,
            rows=rows,
            run_count=runs,
            level=level,
            seed=seed,
            executor=executor,
        )

    def log_density(self, values: Mapping[str, ArrayLike]) -> float:
        """Return the joint log density of the data and the parameters, without any Jacobian.

        Parameters
        ----------
        values : mapping of str to array_like
            A value for each parameter, and the completed values of each node whose missing values are sampled.

        Returns
        -------
        float

        Examples
        --------
        >>> round(model.log_density({"mu": 2}), 2)
        -14.18
        """
        return compute_joint_log_density(self.graph, values)

    def latex(self) -> str:
        """Typeset the model's definitions.

        Returns
        -------
        str
            LaTeX for math mode, without delimiters.

        Examples
        --------
        >>> equations = model.latex()
        """
        return format_latex(self.compiled.symbol_table.definitions.values())

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _repr_html_(self) -> str:
        notes = join_html(
            render_html(t'<div class="{NO_MATH_CLASSES}" style="opacity:.75">{note}</div>')
            for note in self.notes
        )
        diagram = Html(render_dag_svg(self.compiled.build_vertices()))
        return render_html(
            t'<div style="display:flex;flex-wrap:wrap;gap:.5em 3em;align-items:center">'
            t'<div>{self._repr_latex_()}</div><div class="{NO_MATH_CLASSES}">{diagram}</div></div>{notes}'
        )

    def __repr__(self) -> str:
        return "\n".join([self.source, *(f"# {note}" for note in self.notes)])


def get_model(holder: object) -> Model:
    """Return `holder` if it is a Model, or the model of a Fit or a Check. Raise ModelError for anything else."""
    if isinstance(holder, Model):
        return holder
    if not isinstance(holder, Fit | Check):
        raise ModelError(f"Expected a model, a fit or a check; got a {type(holder).__name__}.")
    if not isinstance(holder.model, Model):
        holder.model.origin.reject("Refitting or editing a model")
    return holder.model
