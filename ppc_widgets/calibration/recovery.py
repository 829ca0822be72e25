"""Parameter recovery: fit one simulated data set, and compare the posterior with the true values."""

from dataclasses import dataclass
from typing import override

import numpy as np

from ppc_widgets.calibration.data_simulator import DataSimulator, validate_same_outcomes
from ppc_widgets.inference.diagnostics import format_element_names
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.conditioning import condition_on_data, ensure_observed, get_observed_data
from ppc_widgets.predictive.node_values import NodeValues
from ppc_widgets.predictive.source import ModelSource, fit_model
from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.runtime.rng import Seed
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.figures.calibration import plot_recovery

_MAX_TABLE_ROWS = 12
_MAX_PANELS = 12


@dataclass(frozen=True, repr=False, eq=False)
class RecoveryResult(Report):
    """One simulated data set and its posterior.

    Attributes
    ----------
    truth : dict of str to ndarray
        The parameter values that generated the data.
    data : dict of str to ndarray
        The predictors and the simulated outcomes.
    source : ModelSource
        The fit of those data.
    """

    truth: dict[str, np.ndarray]
    data: dict[str, np.ndarray]
    source: ModelSource

    def _pair_with_draws(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return the true value and the draws of each parameter that both models have, scalars first."""
        draws = NodeValues.wrap_draws(self.source.model.scope, self.source.draws, by_chain=False)
        names = [
            name
            for name, value in self.truth.items()
            if name in draws and draws[name].shape[1:] == np.shape(value)
        ]
        names.sort(key=lambda name: draws[name].ndim)
        return {name: (np.asarray(self.truth[name]), draws[name]) for name in names}

    @override
    def figure(self) -> Figure | None:
        """Plot each parameter's posterior against its true value."""
        panels = dict(list(self._pair_with_draws().items())[:_MAX_PANELS])
        return plot_recovery(panels) if panels else None

    @override
    def build_content(self) -> ReportContent:
        labels = []
        truths = []
        columns = []
        for name, (truth, draws) in self._pair_with_draws().items():
            labels += format_element_names(self.source.model.graph, name, truth.shape)
            truths += truth.ravel().tolist()
            columns.append(draws.reshape(len(draws), -1))
        summary = summarize_draws(np.hstack(columns) if columns else np.empty((1, 0)))
        covered_count = np.sum((summary.lower <= truths) & (truths <= summary.upper))
        table = format_summary_table({"": labels}, {"truth": truths, **summary.to_columns()}, summary.sd)
        messages = [
            *format_convergence_warnings(self.source.diagnostics.problems),
            "About one interval in ten misses it by chance.",
        ]
        return ReportContent(
            f"One fake data set: {covered_count:,} of {len(labels):,} true values lie in their 90% intervals.",
            messages,
            table[: 1 + _MAX_TABLE_ROWS],
        )


def recover_parameters(
    simulator: DataSimulator, fitted_model: CompiledModel | None, seed: Seed
) -> RecoveryResult:
    """Fit the data set that `simulator` generates from `seed`, with `fitted_model` or else the generating model."""
    model = simulator.model if fitted_model is None else ensure_observed(fitted_model)
    validate_same_outcomes(simulator.model, model)
    graph, values = simulator.simulate_dataset(seed)
    return RecoveryResult(
        truth={name: values[name][()] for name in graph.parameters},
        data=simulator.export_data(graph),
        source=fit_model(condition_on_data(model, get_observed_data(graph)), seed),
    )
