"""Displays with one vertical strip for each group: `dots` and `box`."""

import numpy as np

from ppc_widgets.plots.marks import OFF_SCALE_NOTE, Bars, Lines, Mark, Plot, create_empty_marks
from ppc_widgets.plots.panel_arrays import flatten_panels, sort_non_missing
from ppc_widgets.plots.scales import AxisScale, build_position_scale, build_variable_scale, exceeds_scale
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_point_marks

_BOX_HALF_WIDTH = 0.3


def build_dot_plot(y: Variable, by: Variable | None = None) -> Plot:
    """Return the `dots` display: the values of `y` as jittered points, in one strip for each group of `by`."""
    groups, x_scale = _build_group_axis(y, by)
    y_scale = build_variable_scale(y)
    table = flatten_panels(y)
    rng = np.random.default_rng(0)  # a row has the same jitter in every panel
    xs = groups + rng.uniform(-0.28, 0.28, len(groups))
    y_jitter = np.zeros(len(groups))
    if y.integer and y_scale.upper - y_scale.lower < 25:
        y_jitter = rng.uniform(-0.2, 0.2, len(groups))

    def get_marks(panel: int) -> list[Mark]:
        marks = create_point_marks(xs, table[panel] + y_jitter, x_scale, y_scale)
        return marks or create_empty_marks(x_scale, y_scale)

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return {"group": groups, "value": table[panel]}

    notes = (OFF_SCALE_NOTE,) if exceeds_scale(y.values, y_scale) else ()
    return Plot(x_scale, y_scale, get_marks, notes, get_numbers=get_numbers)


def build_box_plot(y: Variable, by: Variable | None = None) -> Plot:
    """Return the `box` display: Tukey's box plot of `y` for each group of `by`."""
    groups, x_scale = _build_group_axis(y, by)
    y_scale = build_variable_scale(y)
    table = flatten_panels(y)
    group_indices = groups.astype(int)
    rows_by_group = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(group_indices))[:-1])
    centers = np.arange(groups.max() + 1)
    lefts = centers - _BOX_HALF_WIDTH
    rights = centers + _BOX_HALF_WIDTH

    def compute_statistics(panel: int) -> np.ndarray:
        """Return the five box statistics of `panel`, of shape (statistic, group)."""
        return np.array([_compute_box_statistics(table[panel, rows]) for rows in rows_by_group]).T

    def get_marks(panel: int) -> list[Mark]:
        statistics = compute_statistics(panel)
        if np.isnan(statistics).all():
            return create_empty_marks(x_scale, y_scale)
        low, first_quartile, median, third_quartile, high = y_scale.clip(statistics)
        values = table[panel]
        is_outlier = (values < low[group_indices]) | (values > high[group_indices])
        whisker_xs = np.column_stack([centers, centers])
        return [
            Bars(lefts, rights, np.nan_to_num(third_quartile), np.nan_to_num(first_quartile), opacity=0.4),
            Lines(np.column_stack([lefts, rights]), np.column_stack([median, median]), width=1.8),
            Lines(whisker_xs, np.column_stack([low, first_quartile]), width=0.9),
            Lines(whisker_xs, np.column_stack([third_quartile, high]), width=0.9),
            *create_point_marks(groups[is_outlier], values[is_outlier], x_scale, y_scale, size=0.8),
        ]

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return dict(zip(("low", "q1", "median", "q3", "high"), compute_statistics(panel), strict=True))

    notes = (OFF_SCALE_NOTE,) if exceeds_scale(y.values, y_scale) else ()
    return Plot(x_scale, y_scale, get_marks, notes, get_numbers=get_numbers)


def _build_group_axis(y: Variable, by: Variable | None) -> tuple[np.ndarray, AxisScale]:
    """Return the group index of each row of `y`, and the axis of the groups. Without `by` there is one group."""
    if by is None:
        groups = np.zeros(y.values[0].size)
        return groups, build_position_scale("", groups, integer=True, names=("",))
    groups = flatten_panels(by)[0]
    return groups, build_position_scale(by.label, groups, integer=True, names=by.categories)


def _compute_box_statistics(values: np.ndarray) -> list[float]:
    """Return the lower whisker, the three quartiles and the upper whisker of `values`, ignoring NaN.

    A whisker ends at the last value within 1.5 interquartile ranges of the box.
    """
    values = np.clip(sort_non_missing(values), -1e300, 1e300)  # differences of infinite values are undefined
    if not len(values):
        return [np.nan] * 5
    quartile_ranks = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    first_quartile, median, third_quartile = np.interp(quartile_ranks, np.arange(len(values)), values)
    max_whisker_length = 1.5 * (third_quartile - first_quartile)
    low_index = np.searchsorted(values, first_quartile - max_whisker_length)
    high_index = np.searchsorted(values, third_quartile + max_whisker_length, side="right") - 1
    return [values[low_index], first_quartile, median, third_quartile, values[high_index]]
