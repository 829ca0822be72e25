"""The mean, standard deviation and quantiles of draws, and the table that shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.reporting.tables import format_to_precision


@dataclass(frozen=True)
class DrawSummary:
    """Statistics of draws, each with the shape of one draw. `lower` and `upper` bound the central 90% interval."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    median: np.ndarray
    upper: np.ndarray

    def to_columns(self, include_median: bool = False) -> dict[str, np.ndarray]:
        """Return the statistics by their table headers: mean, sd, 5%, 50% if `include_median`, and 95%."""
        columns = {"mean": self.mean, "sd": self.sd, "5%": self.lower, "50%": self.median, "95%": self.upper}
        if not include_median:
            del columns["50%"]
        return columns


def summarize_draws(draws: np.ndarray, ddof: int = 0) -> DrawSummary:
    """Summarize `draws`, of shape (draw, *shape), along the first axis. `ddof` is as in `numpy.std`."""
    lower, median, upper = np.quantile(draws, [0.05, 0.5, 0.95], axis=0)
    return DrawSummary(draws.mean(axis=0), draws.std(axis=0, ddof=ddof), lower, median, upper)


def format_summary_table(
    labels: Mapping[str, Sequence[str]], values: Mapping[str, ArrayLike], scale: ArrayLike, digits: int = 2
) -> list[list[str]]:
    """Return a table of numbers whose precision follows their uncertainty, with the header first.

    Parameters
    ----------
    labels : mapping
        The leading columns of text, by header.
    values : mapping
        The columns of numbers, by header. Each is flattened to one number for each row.
    scale : array_like
        The uncertainty of each row, such as its standard deviation, or one number for all rows.
    digits : int
        A row is rounded where its `scale` has this many significant digits.

    Examples
    --------
    >>> from ppc_widgets.reporting.draw_summary import format_summary_table, summarize_draws
    >>> summary = summarize_draws(np.arange(101.0))
    >>> format_summary_table({"": ["a"]}, summary.to_columns(), summary.sd)
    [['', 'mean', 'sd', '5%', '95%'], ['a', '50', '29', '5', '95']]
    """
    number_rows = np.column_stack([np.ravel(column) for column in values.values()])
    scales = np.broadcast_to(np.ravel(scale), len(number_rows))
    label_rows = zip(*labels.values(), strict=True)
    table = [[*labels, *values]]
    for row_labels, numbers, row_scale in zip(label_rows, number_rows, scales, strict=True):
        table.append([*row_labels, *format_to_precision(numbers, row_scale, digits)])
    return table
