"""The result of `Fit.summary`: posterior statistics and convergence diagnostics for each scalar quantity."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import override

import numpy as np

from ppc_widgets.inference.diagnostics import Diagnostics, count_groups
from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.stats.convergence import compute_ess_and_rhat, compute_mean_ess
from ppc_widgets.text import format_suggestion

_MAX_DISPLAYED_ROWS = 120
# The format of each diagnostic column. The other columns are in the units of the quantity.
_DIAGNOSTIC_FORMATS = frozendict(ess_bulk=".0f", ess_tail=".0f", r_hat=".3f")


class Summary(Report, Mapping[str, dict[str, float]]):
    """A table with one row for each scalar quantity, as a mapping from its label to its statistics.

    The statistics are `mean`, `sd`, the quantiles `5%`, `50%` and `95%`, the Monte Carlo standard error of the mean
    `mcse`, the effective sample sizes `ess_bulk` and `ess_tail`, and `r_hat`.
    For a data frame, use `pandas.DataFrame.from_dict(summary, "index")`.

    Parameters
    ----------
    labels : sequence of str
        The label of each quantity.
    chains : numpy.ndarray
        The draws, of shape (quantity, chain, draw).
    diagnostics : Diagnostics
        The diagnostics of the fit, which are shown below the table.
    notes : sequence of str
        Further messages to show below the table.

    Examples
    --------
    >>> summary = fit.summary()
    >>> round(summary["mu"]["sd"], 1)
    0.5
    """

    def __init__(
        self, labels: Sequence[str], chains: np.ndarray, diagnostics: Diagnostics, notes: Sequence[str]
    ) -> None:
        group_count = count_groups(chains.shape[1], diagnostics.independent_chains)
        with np.errstate(all="ignore"):
            ess_bulk, ess_tail, r_hat = compute_ess_and_rhat(chains, group_count)
            statistics = summarize_draws(chains.reshape(len(chains), -1).T, ddof=1)
            mcse = statistics.sd / np.sqrt(np.fmin(ess_bulk, compute_mean_ess(chains)))
        self._columns = statistics.to_columns(include_median=True)
        self._columns.update(mcse=mcse, ess_bulk=ess_bulk, ess_tail=ess_tail, r_hat=r_hat)
        self._row_indices = {label: index for index, label in enumerate(labels)}
        self._messages = [*repr(diagnostics).splitlines(), *notes]

    def __getitem__(self, label: str) -> dict[str, float]:
        if label not in self._row_indices:
            raise KeyError(f"There is no row {label}. {format_suggestion(str(label), self._row_indices)}")
        return {name: float(column[self._row_indices[label]]) for name, column in self._columns.items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._row_indices)

    def __len__(self) -> int:
        return len(self._row_indices)

    @override
    def build_content(self) -> ReportContent:
        labels = list(self)[:_MAX_DISPLAYED_ROWS]
        indices = [self._row_indices[label] for label in labels]
        columns = {
            name: column[indices] for name, column in self._columns.items() if name not in _DIAGNOSTIC_FORMATS
        }
        header, *rows = format_summary_table({"": labels}, columns, scale=columns["sd"], digits=3)
        header += _DIAGNOSTIC_FORMATS
        for row, label in zip(rows, labels, strict=True):
            row += _format_diagnostics(self[label])
        messages = list(self._messages)
        if hidden_count := len(self) - len(rows):
            messages.insert(0, f'{hidden_count:,} more rows. Ask for a node by name: fit.summary("a").')
        return ReportContent("", messages, [header, *rows])


def _format_diagnostics(statistics: Mapping[str, float]) -> list[str]:
    """Return the diagnostic cells of one row of `statistics`. They are empty if undefined, as for a constant."""
    if math.isnan(statistics["ess_bulk"]):
        return [""] * len(_DIAGNOSTIC_FORMATS)
    return [format(statistics[name], format_spec) for name, format_spec in _DIAGNOSTIC_FORMATS.items()]
