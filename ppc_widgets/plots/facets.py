"""`by=` for any display: divide each panel into one facet for each group, all on the same scales."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Literal

import numpy as np

from ppc_widgets.plots.marks import Bars, EmptyPanelMark, Lines, Mark, Plot
from ppc_widgets.plots.scales import AxisScale
from ppc_widgets.plots.spec import Variable

type _Axis = Literal["x", "y"]

MAX_FACETS = 12
_FACET_FILL_FRACTION = 0.88  # of a facet's slot on the axis; the rest separates it from its neighbors
# The fields of the mark classes that hold coordinates along each axis.
_COORDINATE_FIELDS = frozendict(x=("x", "left", "right"), y=("y", "top", "bottom", "low", "high"))


def split_by_group(variable: Variable, by: Variable, panel_count: int) -> np.ndarray:
    """Return the values of `variable` with shape (panel, group, row). Smaller groups of `by` are padded with NaN."""
    groups = by.values.ravel().astype(int)
    group_sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    group_starts = np.cumsum(group_sizes) - group_sizes
    indices_in_group = np.arange(len(groups)) - np.repeat(group_starts, group_sizes)
    values = np.broadcast_to(variable.values.reshape(len(variable.values), -1), (panel_count, len(groups)))
    padded = np.full((panel_count, len(group_sizes), group_sizes.max()), np.nan)
    padded[:, groups[order], indices_in_group] = values[:, order]
    return padded


def build_faceted_plot(build_plot: Callable[..., Plot], variables: Sequence[Variable], by: Variable) -> Plot:
    """Return a plot of `variables` with one facet for each group of `by`.

    `build_plot` treats each group of each panel as a panel of its own. Its marks are then scaled into the group's
    slot: stacked vertically for counts and densities, and side by side otherwise.
    """
    panel_count = max(len(variable.values) for variable in variables)
    group_names = by.categories or ()
    facet_count = len(group_names)
    facet_variables = []
    for variable in variables:
        values = split_by_group(variable, by, panel_count).reshape(panel_count * facet_count, -1)
        facet_variables.append(replace(variable, values=values, facet_count=facet_count, row_labels=None))
    facet_plot = build_plot(*facet_variables)
    axis: _Axis = "y" if facet_plot.y_is_count else "x"
    facet_scale = facet_plot.y if axis == "y" else facet_plot.x

    def get_marks(panel: int) -> list[Mark]:
        marks: list[Mark] = []
        for group in range(facet_count):
            for mark in facet_plot.get_marks(panel * facet_count + group):
                # One placeholder is enough for a panel: those of adjacent facets would overlap.
                if group == 0 or not isinstance(mark, EmptyPanelMark):
                    marks.append(_move_to_slot(mark, axis, facet_scale, group))
        if axis == "x":
            divider_xs = np.arange(facet_count - 1)[:, None] + [[0.5, 0.5]]
            divider_ys = np.broadcast_to(facet_plot.y.limits, divider_xs.shape)
            marks.append(Lines(divider_xs, divider_ys, width=0.5, opacity=0.3))
        return marks

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        facet_numbers = [facet_plot.get_numbers(panel * facet_count + group) for group in range(facet_count)]
        numbers = {"group": np.array(group_names)}
        for key in facet_numbers[0]:
            numbers[key] = np.array([facet[key] for facet in facet_numbers])
        return numbers

    lower = facet_scale.lower
    if axis == "x" and facet_plot.x_variable is not None and not (facet_plot.x_variable.values < 0).any():
        lower = max(lower, 0)  # the scale's padding would suggest negative values
    label = f"{facet_scale.label} from {lower:.4g} to {facet_scale.upper:.4g}, for each {by.label}"
    slot_scale = AxisScale(
        label, -0.5, facet_count - 0.5, integer=True, names=group_names, margins=(0.0, 0.0)
    )
    if axis == "y":
        return Plot(facet_plot.x, slot_scale, get_marks, facet_plot.notes, get_numbers=get_numbers)
    return Plot(slot_scale, facet_plot.y, get_marks, facet_plot.notes, get_numbers=get_numbers)


def _move_to_slot(mark: Mark, axis: _Axis, scale: AxisScale, group: int) -> Mark:
    """Map the coordinates of `mark` along `axis` from the limits of `scale` to the slot centered on `group`."""
    if isinstance(mark, Bars) and mark.bottom is None:
        mark = replace(mark, bottom=np.zeros(len(mark.top)))
    start, end = scale.limits
    coordinates = {}
    for field in fields(mark):
        if field.name in _COORDINATE_FIELDS[axis]:
            fractions = (getattr(mark, field.name) - start) / (end - start)
            coordinates[field.name] = group + _FACET_FILL_FRACTION * (fractions - 0.5)
    return replace(mark, **coordinates)
