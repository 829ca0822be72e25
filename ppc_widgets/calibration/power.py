"""Power analysis: how often a test, or a claim about parameters, succeeds on simulated data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.calibration.data_simulator import DataSimulator, SimulatedDataset, validate_same_outcomes
from ppc_widgets.calibration.refit import Refit, RefitJob
from ppc_widgets.calibration.row_sampling import select_balanced_rows
from ppc_widgets.checks.statistic import TestStatistic, run_test_on_graph
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import count_draws, evaluate_in_chunks
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.conditioning import condition_on_data, ensure_observed, get_observed_data
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.runtime.jobs import ExecutorLike, Failure, format_failures, generate_run_seeds
from ppc_widgets.runtime.rng import Seed, derive_seed
from ppc_widgets.validation import validate_integer
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.calibration import plot_power

_MAX_ROW_COUNT = 1_000_000
_REPLICATION_COUNT = 1000
_MIN_LEVEL = 0.004  # smaller two-sided p-values cannot be resolved with `_REPLICATION_COUNT` replications
_MAX_LEVEL = 0.5


@dataclass(frozen=True, repr=False)
class Power(Report):
    """The fraction of simulated data sets that met a criterion.

    Attributes
    ----------
    criterion : str
        What counts as a success.
    rows : tuple of int
        The sample sizes.
    power, mcse : float or ndarray
        The power and its Monte Carlo standard error. They are arrays if a sequence of sizes was requested.
    failures : tuple of Failure
        The runs that gave no result.
    """

    criterion: str
    rows: tuple[int, ...]
    power: float | np.ndarray
    mcse: float | np.ndarray
    failures: tuple[Failure, ...]

    @override
    def figure(self) -> Figure | None:
        """Plot the power against the sample size, if there are several sizes."""
        if len(self.rows) < 2:
            return None
        return plot_power(self.rows, np.ravel(self.power), np.ravel(self.mcse), "rows")

    @override
    def build_content(self) -> ReportContent:
        table = [["rows", "power"]]
        for row_count, power, mcse in zip(self.rows, np.ravel(self.power), np.ravel(self.mcse), strict=True):
            table.append([f"{row_count:,}", f"{power:.0%} ± {mcse:.0%}"])
        return ReportContent(f"How often {self.criterion}", format_failures(self.failures), table)


class _Experiment:
    """Data from `simulator`, a fit by `fitted_model`, and the success of `test` at the significance `level`."""

    def __init__(
        self, simulator: DataSimulator, fitted_model: CompiledModel, test: Statement, level: float
    ) -> None:
        if simulator.replicator.has_variable_length:
            raise ModelError("Power needs data sets of one length, and this model draws its sample size.")
        if _get_missing_masks(simulator.model) != _get_missing_masks(fitted_model):
            fitted_model = condition_on_data(fitted_model, get_observed_data(simulator.model.graph))
        self._simulator = simulator
        self._model = fitted_model
        self._test = test
        self._level = level
        self._scope = fitted_model.scope.copy_scope()
        expression = TestStatistic(self._scope, test).expr
        self._expression = self._scope.lower_for_evaluation(expression)
        references = self._expression.references
        is_boolean = expression.dtype == "boolean"
        uses_data = not references.isdisjoint(fitted_model.graph.observed)
        uses_parameters = not references.isdisjoint(fitted_model.graph.parameters)
        self._is_claim = not uses_data or (is_boolean and uses_parameters)
        is_invalid_claim = self._is_claim and (not is_boolean or RNG_NAME in references)
        if expression.shape or is_invalid_claim:
            raise ModelError(
                f"{test.name} is neither one test variable nor one claim.",
                'Write a single number made of the data, such as "min(y)", or a claim such as "b > 0".',
            )

    def describe_criterion(self) -> str:
        if self._is_claim:
            return f"{self._test.name} gets a posterior probability of {1 - self._level:.4g} or more"
        return f"{self._test.name} gets a two-sided p-value below {self._level:g}"

    def simulate_dataset(self, seed: int) -> SimulatedDataset:
        """Return the generating model's data set for `seed`, observed by the fitted model."""
        values = self._simulator.simulate_dataset(seed).values
        return SimulatedDataset(self._model.graph.replace_observations(values), values)

    def is_success(self, refit: Refit) -> bool:
        graph = refit.dataset.graph
        if self._is_claim:
            is_true = evaluate_in_chunks(self._expression, graph.data | refit.draws, count_draws(refit.draws))
            return bool(is_true.mean() >= 1 - self._level)
        result = run_test_on_graph(
            graph, refit.draws, self._scope, self._test, self._model.design, _REPLICATION_COUNT, refit.seed
        )
        return result.two_sided < self._level


def _get_missing_masks(model: CompiledModel) -> dict[str, bytes]:
    return {
        name: node.missing_mask.tobytes()
        for name, node in model.graph.observed.items()
        if node.missing_mask is not None
    }


def estimate_power(
    model: CompiledModel,
    test: Statement,
    *,
    true_values: Mapping[str, ArrayLike] | None,
    fitted_model: CompiledModel | None,
    rows: int | Sequence[int] | None,
    run_count: int,
    level: float,
    seed: Seed,
    executor: ExecutorLike | None,
) -> Power:
    """Estimate how often `test` succeeds on data from `model`.

    Parameters
    ----------
    model : CompiledModel
        The generating model.
    test : Statement
        A scalar test statistic, or a boolean claim about parameters.
    true_values : mapping of str to array_like, or None
        Parameters of `model` that are fixed and not drawn from their priors.
    fitted_model : CompiledModel or None
        The model that is fitted to each data set, by default `model`.
    rows : int, sequence of int or None
        The sample sizes, by default that of the data.
    run_count : int
        The number of data sets for each sample size.
    level : float
        The significance level.
    seed : int, SeedSequence or None
        The seed of all runs.
    executor : Executor or None
        Where the fits run.
    """
    seed = derive_seed(seed, "power")
    model = ensure_observed(model)
    fitted_model = model if fitted_model is None else ensure_observed(fitted_model)
    validate_same_outcomes(model, fitted_model)
    if not _MIN_LEVEL <= level <= _MAX_LEVEL:
        raise ModelError(f"level must be from {_MIN_LEVEL} to {_MAX_LEVEL}, not {level!r}.")

    # All experiments are built before any fit, so that a mistake is reported at once.
    if rows is None:
        sizes = [model.count_rows()]
        experiments = [_Experiment(DataSimulator(model, true_values), fitted_model, test, level)]
    else:
        sizes = _validate_sizes(model, rows)
        experiments = []
        for size in sizes:
            row_indices = select_balanced_rows(model, size)
            simulator = DataSimulator(model.select_rows(row_indices), true_values)
            experiments.append(_Experiment(simulator, fitted_model.select_rows(row_indices), test, level))

    seeds = generate_run_seeds(seed, run_count)
    powers = np.empty(len(sizes))
    mcses = np.empty(len(sizes))
    failures: list[Failure] = []
    for index, experiment in enumerate(experiments):
        job = RefitJob(experiment.simulate_dataset, experiment.is_success)
        successes, run_failures = job.collect_scores(seeds, executor, f"Fitting {sizes[index]:,} fake rows")
        powers[index] = np.mean(successes)
        mcses[index] = np.sqrt(powers[index] * (1 - powers[index]) / len(successes))
        failures += run_failures

    criterion = experiments[0].describe_criterion()
    if rows is None or np.ndim(rows) == 0:
        return Power(criterion, tuple(sizes), powers[0], mcses[0], tuple(failures))
    return Power(criterion, tuple(sizes), powers, mcses, tuple(failures))


def _validate_sizes(model: CompiledModel, rows: int | Sequence[int]) -> list[int]:
    """Return the sample sizes in `rows`. Raise ModelError if one is invalid or `model` cannot be resized."""
    sizes = [validate_integer("rows", size, 1, _MAX_ROW_COUNT) for size in np.ravel(rows).tolist()]
    if not sizes:
        raise ModelError(f"rows must be a sample size or a sequence of sizes; got {rows!r}.")
    if any(model.symbol_table.definitions[name].has_literal_length for name in model.graph.outcomes):
        raise ModelError(
            "rows= resamples the rows of a table, and this model writes its outcome's size as a number.",
            "Give the model data, or ask for the power of one model for each size.",
        )
    return sizes
