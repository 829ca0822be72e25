"""`Fit`: the public interface of a predictive source, with the checks and results that follow from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppc_widgets.api.lineup import Lineup
from ppc_widgets.checks.result import TestResult
from ppc_widgets.checks.statistic import TestStatistic, run_tests
from ppc_widgets.graph.probes import probe_density
from ppc_widgets.inference.diagnostics import Diagnostics
from ppc_widgets.language.replication_design import DesignOption, ReplicationDesign
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.lineups.generator import ReplicationPanelGenerator
from ppc_widgets.predictive.external import ExternalContext
from ppc_widgets.predictive.node_values import NodeValues, select_elements
from ppc_widgets.predictive.replications import Replications
from ppc_widgets.predictive.source import PredictiveSource
from ppc_widgets.reporting.posterior_summary import Summary
from ppc_widgets.runtime.jobs import ExecutorLike
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.text import format_list
lazy from ppc_widgets.api.loo import Loo
lazy from ppc_widgets.api.model import Model
lazy from ppc_widgets.api.screen import Screen, run_screen
lazy from ppc_widgets.calibration.u_values import UValue, compute_u_value
lazy from ppc_widgets.comparison.loo import cross_validate
lazy from ppc_widgets.interop.arviz_export import export_arviz
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.trace import plot_pairs, plot_trace
lazy from ppc_widgets.prediction.conditional_effects import Curve, compute_curve
lazy from ppc_widgets.prediction.inputs import RegressionInputs
lazy from ppc_widgets.prediction.new_data import Prediction, predict_new_rows
lazy from ppc_widgets.prediction.predictive_comparison import (
    PredictiveComparison,
    PredictiveComparisons,
    compare_all_inputs,
    compare_input,
)

_MAX_PLOTTED_ELEMENTS = 8


class Fit(Picklable):
    """Draws from a posterior, and the checks that can be made from them.

    A fit comes from `Model.fit`, `Model.with_draws`, `from_emcee`, `from_arviz` or `Network.average`.

    Parameters
    ----------
    predictive_source : PredictiveSource
        The draws, with a way to replicate the data.
    model : Model, optional
        The public model that was fitted, if there is one already.

    Attributes
    ----------
    model : Model
        The model. An external or stacked fit has only a description of its nodes here.
    draws : mapping of str to ndarray
        The draws of each parameter and derived node, with shape (draw, *shape).
    chains : mapping of str to ndarray
        The same draws, with shape (walker, step, *shape).

    Examples
    --------
    >>> fit = model.fit(seed=1)
    >>> round(fit.draws["mu"].mean())
    2
    """

    def __init__(self, predictive_source: PredictiveSource, model: Model | None = None) -> None:
        self.predictive_source = predictive_source
        context = predictive_source.context
        self.model: Model | ExternalContext
        if isinstance(context, ExternalContext):
            self.model = context
        else:
            self.model = model or Model.wrap_compiled(predictive_source.require_model("A fit").model)
        draws = predictive_source.draws
        self.draws = NodeValues.wrap_draws(context.scope, draws, by_chain=False)
        self.chains = NodeValues.wrap_draws(context.scope, draws, by_chain=True)
        self.density_probe = probe_density(context.graph, draws.flat)  # detects a changed user function

    @property
    def diagnostics(self) -> Diagnostics:
        """The convergence diagnostics: `ok`, `messages`, and the effective sample sizes and R-hat by node."""
        return self.predictive_source.diagnostics

    def summary(self, *names: str) -> Summary:
        """Tabulate the posterior: means, standard deviations, quantiles and diagnostics.

        Parameters
        ----------
        *names : str
            Nodes, or elements such as "a[Ramsey]". By default all parameters.

        Returns
        -------
        Summary
            A mapping from each element's label to its statistics.

        Examples
        --------
        >>> round(fit.summary()["mu"]["sd"], 1)
        0.5
        """
        context = self.predictive_source.context
        labels, chains = select_elements(context, self.predictive_source.draws, self.chains, names)
        return Summary(labels, chains, self.diagnostics, context.notes)

    def trace(self, *names: str) -> Figure:
        """Plot each walker's path.

        Parameters
        ----------
        *names : str
            Nodes or elements, as in `summary`. The first eight elements are plotted.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = fit.trace("mu")
        """
        return plot_trace(self._select_plotted_chains(names))

    def pairs(self, *names: str) -> Figure:
        """Plot the draws of each pair of parameters.

        Parameters
        ----------
        *names : str
            Nodes or elements, as in `summary`. The first eight elements are plotted.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = regression_fit.pairs("b_speed", "sigma")
        """
        return plot_pairs(
            {label: chain.ravel() for label, chain in self._select_plotted_chains(names).items()}
        )

    def replicate(
        self, n: int = 1000, redraw: DesignOption = None, *, seed: Seed = None, **design: DesignOption
    ) -> Replications:
        """Draw replications of every node.

        By default the parameters are kept and the observed nodes are redrawn. `redraw` and `design` override
        the model's own statements of the same names.

        Parameters
        ----------
        n : int, default 1000
            The number of replications.
        redraw : str or iterable of str, optional
            Nodes to draw again, with their descendants. "all" gives the prior predictive distribution.
        seed : int or SeedSequence, optional
            Makes the replications reproducible.
        **design : str or iterable of str
            `keep`: nodes to leave as they are. `hold`: sums to keep as observed, such as "sum(y, by=row)".
            `stop`: a stopping rule, such as "y when sum(y == 0) == 13".

        Returns
        -------
        Replications
            A mapping from node names to arrays of shape (n, *shape).

        Examples
        --------
        >>> fit.replicate(100, seed=1)["y"].shape
        (100, 3)
        """
        replicator = self.predictive_source.create_replicator(self._build_design(redraw=redraw, **design))
        return Replications(replicator, n, seed)

    def lineup(
        self,
        show: str | Sequence[str] | None = None,
        replications: int = 19,
        redraw: DesignOption = None,
        *,
        seed: Seed = None,
        open: bool = False,
        **design: DesignOption,
    ) -> Lineup:
        """Hide a display of the data among the same display of replications.

        Parameters
        ----------
        show : str or sequence of str, optional
            Displays such as "hist(y)". By default the model's `show` statements, or displays that suit it.
        replications : int, default 19
            The number of replicated panels.
        redraw, **design
            The replication design, as in `replicate`.
        seed : int or SeedSequence, optional
            Makes the replications and the data's position reproducible.
        open : bool, default False
            Whether the data are labeled from the start.

        Returns
        -------
        Lineup
            A widget in a notebook.

        Examples
        --------
        >>> lineup = fit.lineup("hist(y)", seed=1)
        >>> len(lineup.panels)
        20
        """
        source = self.predictive_source
        statements = list(source.context.statements)
        if show is not None:
            texts = [show] if isinstance(show, str) else show
            statements = [statement for statement in statements if statement.kind != "show"]
            statements = [*(parse_statement("show", text) for text in texts), *statements]
        generator = ReplicationPanelGenerator(
            source, statements, self._build_design(redraw=redraw, **design), seed
        )
        return Lineup(generator, replications, seed, open)

    def test(
        self,
        expression: str,
        n: int = 4000,
        redraw: DesignOption = None,
        *,
        seed: Seed = None,
        **design: DesignOption,
    ) -> TestResult:
        """Compare a test variable T(y, θ) with its replications T(y_rep, θ_rep).

        Parameters
        ----------
        expression : str
            An expression of the data and the parameters, such as "min(y)": a number, a pair or a vector.
        n : int, default 4000
            The number of replications.
        redraw, **design
            The replication design, as in `replicate`.
        seed : int or SeedSequence, optional
            Makes the replications reproducible.

        Returns
        -------
        TestResult
            With the posterior predictive `p_value` and its Monte Carlo error `mcse`.

        Examples
        --------
        >>> bool(fit.test("max(y)", seed=1).p_value < 0.05)
        True
        """
        statement = parse_statement("test", expression)
        return self._run_test(statement, self._build_design(redraw=redraw, **design), n, seed)

    def discrepancy(
        self,
        expression: str,
        n: int = 4000,
        redraw: DesignOption = None,
        *,
        seed: Seed = None,
        **design: DesignOption,
    ) -> TestResult:
        """Compare an antisymmetric function of the data and a replication with zero.

        Parameters
        ----------
        expression : str
            An expression that marks the replicated side with `rep(...)`, and changes sign if the sides swap.
        n, redraw, seed, **design
            As in `test`.

        Returns
        -------
        TestResult

        Examples
        --------
        >>> result = fit.discrepancy("max(rep(y)) - max(y)", seed=1)
        """
        statement = parse_statement("discrepancy", expression)
        return self._run_test(statement, self._build_design(redraw=redraw, **design), n, seed)

    def u_value(
        self,
        expression: str,
        runs: int = 200,
        redraw: DesignOption = None,
        *,
        n: int = 1000,
        seed: Seed = None,
        executor: ExecutorLike | None = None,
        **design: DesignOption,
    ) -> UValue:
        """Calibrate a test's p-value against the p-values of data sets simulated from the model.

        Parameters
        ----------
        expression : str
            A test variable that is a single number.
        runs : int, default 200
            The number of data sets to simulate and refit.
        redraw, **design
            The replication design, as in `replicate`.
        n : int, default 1000
            The number of replications behind each p-value.
        seed : int or SeedSequence, optional
            Makes the result reproducible.
        executor : concurrent.futures.Executor or Dask client, optional
            Where the refits run.

        Returns
        -------
        UValue
            Its `u_value` is uniform under a true model.

        Examples
        --------
        >>> result = fit.u_value("mean(y)", runs=10, seed=1)
        """
        source = self.predictive_source.require_model("A u-value")
        statement = parse_statement("test", expression)
        return compute_u_value(
            source, statement, self._build_design(redraw=redraw, **design), runs, n, seed, executor
        )

    def screen(self, n: int | None = None, *, seed: Seed = None) -> Screen:
        """Run the standard tests that suit the model, with a correction for their number.

        Parameters
        ----------
        n : int, optional
            The number of replications, by default enough for the number of tests.
        seed : int or SeedSequence, optional
            Makes the result reproducible.

        Returns
        -------
        Screen
            Its `findings` have the largest flagged misfit first.

        Examples
        --------
        >>> finding = regression_fit.screen(seed=1).findings[0]
        """
        return run_screen(self, n, seed)

    def loo(
        self,
        by: str | None = None,
        folds: int | None = None,
        *,
        outcome: str | None = None,
        seed: Seed = None,
        executor: ExecutorLike | None = None,
        refits: int = 200,
    ) -> Loo:
        """Estimate the expected log predictive density by cross-validation.

        Pareto-smoothed importance sampling comes first. Where it is unreliable, the model is refitted.

        Parameters
        ----------
        by : str, optional
            A column whose groups are left out in turn. By default single rows are.
        folds : int, optional
            The number of folds of rows or groups, each of which is refitted.
        outcome : str, optional
            The observed node to predict, if there are several.
        seed : int or SeedSequence, optional
            Makes the refits reproducible.
        executor : concurrent.futures.Executor or Dask client, optional
            Where the refits run.
        refits : int, default 200
            The largest number of rows or groups that may be refitted.

        Returns
        -------
        Loo
            With `elpd`, `se`, `mcse`, `pointwise`, `pareto_k` and `refitted`.

        Examples
        --------
        >>> elpd = regression_fit.loo(seed=1).elpd
        """
        result = cross_validate(
            self.predictive_source.require_model("Cross-validation"),
            by=by,
            fold_count=folds,
            outcome=outcome,
            seed=seed,
            executor=executor,
            max_refitted_units=refits,
        )
        return Loo.wrap_result(result)

    def predict(self, rows: object, n: int = 1000, *, seed: Seed = None) -> Prediction:
        """Draw the outcomes of new rows. A new group's effect is drawn from its population.

        Parameters
        ----------
        rows : table, mapping or int
            The predictors of the new rows, or their number if the model has no predictors.
        n : int, default 1000
            The number of draws.
        seed : int or SeedSequence, optional
            Makes the draws reproducible.

        Returns
        -------
        Prediction
            A mapping from outcomes to arrays of shape (n, row). Its `expected` has the means without the noise.

        Examples
        --------
        >>> regression_fit.predict({"speed": [10, 20]}, seed=1)["distance"].shape
        (1000, 2)
        """
        return predict_new_rows(self.predictive_source.require_model("A prediction"), rows, n, seed)

    def predictive_comparison(
        self, name: str | None = None, *, outcome: str | None = None, seed: Seed = None
    ) -> PredictiveComparison | PredictiveComparisons:
        """Estimate the average change in the expected outcome for a unit of one input, with the others fixed.

        Parameters
        ----------
        name : str, optional
            The input column. By default each input in turn.
        outcome : str, optional
            The observed node, if there are several.
        seed : int or SeedSequence, optional
            Makes the choice of draws and of pairs of rows reproducible.

        Returns
        -------
        PredictiveComparison or PredictiveComparisons
            With `mean`, `sd`, `interval` and `draws`; without `name`, a mapping of such results by input.

        Examples
        --------
        >>> round(regression_fit.predictive_comparison("speed", seed=1).mean)
        4
        """
        inputs = RegressionInputs(self.predictive_source.require_model("A predictive comparison"), outcome)
        return compare_all_inputs(inputs, seed) if name is None else compare_input(inputs, name, seed)

    def curve(
        self,
        name: str,
        at: Mapping[str, object] | None = None,
        *,
        outcome: str | None = None,
        seed: Seed = None,
    ) -> Curve:
        """Compute the expected outcome as a function of one input.

        Parameters
        ----------
        name : str
            The input column.
        at : mapping, optional
            Fixed values of other inputs. The rest are averaged over the rows of the data.
        outcome : str, optional
            The observed node, if there are several.
        seed : int or SeedSequence, optional
            Makes the choice of draws and of rows reproducible.

        Returns
        -------
        Curve
            With the input's values `x`, and the `draws` of the expected outcome at each.

        Examples
        --------
        >>> figure = regression_fit.curve("speed", seed=1).figure()
        """
        inputs = RegressionInputs(self.predictive_source.require_model("A curve"), outcome)
        return compute_curve(inputs, name, {} if at is None else at, seed)

    def to_arviz(self, seed: Seed = None) -> Any:
        """Export the fit to ArviZ. `Model.with_draws` reads the result back.

        Parameters
        ----------
        seed : int or SeedSequence, optional
            Makes the replications reproducible.

        Returns
        -------
        xarray.DataTree
            The posterior with its labels, a replication of each draw, the log-likelihood and the data.

        Examples
        --------
        >>> tree = fit.to_arviz(seed=1)
        """
        return export_arviz(self.predictive_source.require_model("to_arviz"), seed)

    def _build_design(self, **options: DesignOption) -> ReplicationDesign:
        return self.predictive_source.context.design.apply_options(options)

    def _run_test(self, statement: Statement, design: ReplicationDesign, n: int, seed: Seed) -> TestResult:
        source = self.predictive_source
        variable = TestStatistic(source.context.scope.copy_scope(), statement)
        results = run_tests([variable], source.create_replicator(design), n, seed, self.diagnostics.problems)
        return results[statement.name]

    def _select_plotted_chains(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        source = self.predictive_source
        labels, chains = select_elements(source.context, source.draws, self.chains, names)
        return dict(zip(labels[:_MAX_PLOTTED_ELEMENTS], chains, strict=False))

    def __repr__(self) -> str:
        draws = self.predictive_source.draws
        content = f"{draws.count:,} draws of {format_list(draws.chains)}" if draws.chains else "no parameters"
        return "\n".join([f"A fit with {content}. {self.diagnostics!r}", *self.model.notes])
