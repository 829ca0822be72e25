"""The number of time steps between consecutive rows of a series."""

from dataclasses import dataclass

import numpy as np

from ppc_widgets.data.columns import Column
from ppc_widgets.data.times import has_date_labels, to_numeric_times
from ppc_widgets.errors import ModelError

_STEP_TOLERANCE = 0.3  # in steps: months differ in length, and timestamps have jitter
_MAX_GAP_FRACTION = 0.75  # with more gaps, the shortest interval is not the series' step
IRREGULAR_HINT = "To take the previous row whatever the interval, pass irregular=True."


@dataclass(frozen=True)
class Spacing:
    """The intervals of a time column.

    Attributes
    ----------
    times : Column
        The time of each row.
    previous_rows : numpy.ndarray
        The index of each row's predecessor in its series, or its own index if it is the first.
    step_counts : numpy.ndarray
        The number of steps since that predecessor: 0 in a first row, and over 1 after a gap.
    irregular_rows : numpy.ndarray
        The indices of rows whose interval fits no regular step.
    """

    times: Column
    previous_rows: np.ndarray
    step_counts: np.ndarray
    irregular_rows: np.ndarray

    @property
    def gap_rows(self) -> np.ndarray:
        """The indices of the rows that follow a gap."""
        return np.flatnonzero(self.step_counts > 1)

    def require_regular(self) -> None:
        """Raise ModelError if the times have no regular step."""
        if self.irregular_rows.size:
            raise ModelError(
                f"{self.times.name} has no regular step: {self._describe_interval(self.irregular_rows[0])}.",
                f"Round the times to a regular step. {IRREGULAR_HINT}",
            )

    def require_contiguous(self, operation: str) -> None:
        """Raise ModelError if a step is skipped. `operation` names what cannot cross a gap."""
        self.require_regular()
        if self.gap_rows.size:
            raise ModelError(
                f"{self.times.name} has a gap, which {operation} cannot cross:"
                f" {self._describe_interval(self.gap_rows[0])}.",
                f"Add a row with a missing outcome for each skipped {self.times.name}. {IRREGULAR_HINT}",
            )

    def _describe_interval(self, row: int) -> str:
        previous_row = self.previous_rows[row]
        earlier, later = self.times.take([previous_row, row]).to_numpy()
        return f"it goes from {earlier} at index {previous_row} to {later} at index {row}"


def measure_spacing(times: Column, groups: np.ndarray) -> Spacing:
    """Count the steps between consecutive `times` within `groups`.

    The step is the shortest interval in any group. Daily dates without a Saturday or Sunday are business days.
    """
    coordinates = _convert_to_coordinates(times)
    sorted_rows = np.lexsort((coordinates, groups))
    has_predecessor = np.diff(groups[sorted_rows]) == 0
    previous_rows = np.arange(len(groups))
    previous_rows[sorted_rows[1:][has_predecessor]] = sorted_rows[:-1][has_predecessor]
    intervals = coordinates - coordinates[previous_rows]
    is_later = intervals > 0
    if not is_later.any():
        return Spacing(times, previous_rows, np.zeros(len(groups), int), np.zeros(0, int))
    step = intervals[is_later & (intervals < 1.5 * intervals[is_later].min())].mean()
    ratios = intervals / step
    if has_date_labels(times) and abs(step - 1) < _STEP_TOLERANCE:
        dates = np.array([str(label)[:10] for label in times.labels or ()], "datetime64[D]")  # in local time
        dates = dates[times.values.astype(int)]
        if np.is_busday(dates).all():
            ratios = np.busday_count(dates[previous_rows], dates)
    step_counts = np.round(np.minimum(ratios, 2**53)).astype(int)
    is_irregular = (step_counts <= 2) & (np.abs(ratios - step_counts) > _STEP_TOLERANCE)
    if (step_counts > 1).sum() > _MAX_GAP_FRACTION * is_later.sum():
        is_irregular = step_counts > 1
    return Spacing(times, previous_rows, step_counts, np.flatnonzero(is_irregular))


def _convert_to_coordinates(times: Column) -> np.ndarray:
    """Return each row's time as a number that increases with the order of the column's levels."""
    coordinates = to_numeric_times(times)
    is_increasing = (np.diff(coordinates[np.argsort(times.values)]) >= 0).all()
    return coordinates if is_increasing and np.isfinite(coordinates).all() else times.values
