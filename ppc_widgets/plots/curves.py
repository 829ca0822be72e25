"""Build the `Plot` of a display that draws one curve in each panel."""

from collections.abc import Callable

import numpy as np

from ppc_widgets.plots.marks import OFF_SCALE_NOTE, Mark, PanelCurves, Plot, create_empty_marks
from ppc_widgets.plots.scales import AxisScale, exceeds_scale
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_line_marks, create_point_marks


def build_curve_plot(
    curves: PanelCurves,
    x_scale: AxisScale,
    y_scale: AxisScale,
    *,
    column_names: tuple[str, str],
    get_background_marks: Callable[[int], list[Mark]] | None = None,
    get_off_scale_marks: Callable[[int], list[Mark]] | None = None,
    notes: tuple[str, ...] = (),
    x_variable: Variable | None = None,
) -> Plot:
    """Return a plot of `curves`.

    Parameters
    ----------
    curves : PanelCurves
        The curve of each panel.
    x_scale, y_scale : AxisScale
        The shared axes.
    column_names : tuple of str
        The keys of the x and y coordinates in the result of `Plot.get_numbers`.
    get_background_marks : callable, optional
        Returns the reference marks behind a panel's curve.
    get_off_scale_marks : callable, optional
        Returns the marks for a panel's values that its curve omits. Pass it only if some panel has such values.
    notes, x_variable
        As in `Plot`.
    """

    def get_numbers(panel: int) -> dict[str, np.ndarray]:
        return dict(zip(column_names, curves.get_panel(panel), strict=True))

    def get_marks(panel: int) -> list[Mark]:
        xs, ys = curves.get_panel(panel)
        if curves.is_line:
            marks = create_line_marks(xs[None], ys[None], x_scale, y_scale, width=1.3, opacity=1.0)
        else:
            marks = create_point_marks(xs, ys, x_scale, y_scale)
        if get_off_scale_marks is not None:
            marks += get_off_scale_marks(panel)
        if not marks:
            return create_empty_marks(x_scale, y_scale)
        if get_background_marks is None:
            return marks
        return [*get_background_marks(panel), *marks]

    if (
        get_off_scale_marks is not None
        or exceeds_scale(curves.x, x_scale)
        or exceeds_scale(curves.y, y_scale)
    ):
        notes = (*notes, OFF_SCALE_NOTE)
    return Plot(
        x_scale, y_scale, get_marks, notes, get_numbers=get_numbers, curve=curves, x_variable=x_variable
    )
