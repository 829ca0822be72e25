"""The geometric marks that displays are made of, in data coordinates, and the `Plot` that lists them by panel."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from ppc_widgets.plots.scales import AxisScale
from ppc_widgets.plots.spec import Variable

type Direction = Literal["<", ">", "^", "v"]

OFF_SCALE_NOTE = "Triangles mark values beyond the axes."


@dataclass(frozen=True)
class Bars:
    """Rectangles that span `left` to `right` and `bottom` to `top`. By default `bottom` is zero."""

    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray | None = None
    opacity: float = 1.0


@dataclass(frozen=True)
class Band:
    """The area between the curves `low` and `high`."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    opacity: float = 0.16


@dataclass(frozen=True)
class Cells:
    """A regular grid of intensities from 0 to 1, with its first row at the bottom."""

    x: np.ndarray  # the left and right bounds
    y: np.ndarray  # the bottom and top bounds
    intensity: np.ndarray  # (row, column)


@dataclass(frozen=True)
class Points:
    """Filled circles."""

    x: np.ndarray
    y: np.ndarray
    size: float = 3.0  # the diameter, in typographic points
    opacity: float = 1.0


@dataclass(frozen=True)
class Lines:
    """Polylines, with coordinates of shape (line, vertex). NaN in either coordinate breaks a line."""

    x: np.ndarray
    y: np.ndarray
    width: float = 1.0
    opacity: float = 1.0


@dataclass(frozen=True)
class Arrows:
    """Triangles that point to values outside the axis range."""

    x: np.ndarray
    y: np.ndarray
    direction: Direction


@dataclass(frozen=True)
class TextMark:
    """A short text."""

    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "center"


class EmptyPanelMark(TextMark):
    """The placeholder text of a panel that has no values."""


type Mark = Bars | Band | Cells | Points | Lines | Arrows | TextMark


@dataclass(frozen=True)
class PanelCurves:
    """One curve for each panel, for the forms that superimpose panels.

    Attributes
    ----------
    x, y : numpy.ndarray
        Coordinates of shape (panel, vertex), or (1, vertex) if all panels share them.
    is_line : bool
        Whether to draw a line instead of separate points.
    y_scale : AxisScale, optional
        The scale of `y`, if that of the plot's own marks does not suit it.
    """

    x: np.ndarray
    y: np.ndarray
    is_line: bool = True
    y_scale: AxisScale | None = None

    def get_panel(self, panel: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y coordinates of the panel with index `panel`."""
        return self.x[panel % len(self.x)], self.y[panel % len(self.y)]


@dataclass(frozen=True)
class Plot:
    """A display whose shared scales and statistics are computed, so that any panel can be drawn.

    Attributes
    ----------
    x, y : AxisScale
        The axes that all panels share.
    get_marks : callable
        Returns the marks of the panel with a given index.
    notes : tuple of str
        How to read the panels. A note applies to all panels, so that it cannot identify the data.
    get_numbers : callable
        Returns the named arrays from which a panel's marks are computed.
    y_is_count : bool
        Whether the y axis is a count or a density, which small panels omit.
    curve : PanelCurves, optional
        The panels as curves, if the display can be superimposed.
    x_variable : Variable, optional
        The argument that the x axis shows. None if the axis shows a derived quantity, such as a lag.
    """

    x: AxisScale
    y: AxisScale
    get_marks: Callable[[int], list[Mark]]
    notes: tuple[str, ...] = ()
    _: KW_ONLY
    get_numbers: Callable[[int], dict[str, np.ndarray]]
    y_is_count: bool = False
    curve: PanelCurves | None = None
    x_variable: Variable | None = None


def create_empty_marks(x_scale: AxisScale, y_scale: AxisScale) -> list[Mark]:
    """Return the marks of a panel that has no values."""
    return [EmptyPanelMark(x_scale.interpolate(0.5), y_scale.interpolate(0.45), "no values")]
