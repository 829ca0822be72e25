"""The input of a display: plain arrays whose leading axis is the panel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Variable:
    """The values of one argument of a display in every panel.

    Attributes
    ----------
    label : str
        The argument's source text, for axis titles.
    values : numpy.ndarray
        Floats of shape (panel, *shape), or (1, *shape) if all panels share them. NaN marks a missing value.
    integer : bool
        Whether the values are integers by construction. This comes from the distribution, never from the values.
    categories : tuple of str, optional
        The names of the values 0, 1, ...
    row_labels : tuple of str, optional
        The names of the indices along the last axis.
    lower, upper : float, optional
        The bounds of the support, if known.
    facet_count : int
        Under `by=`, each panel is expanded to this many consecutive entries of the leading axis, one per group.
    """

    label: str
    values: np.ndarray
    integer: bool = False
    categories: tuple[str, ...] | None = None
    row_labels: tuple[str, ...] | None = None
    lower: float | None = None
    upper: float | None = None
    facet_count: int = 1

    def get_panel(self, panel: int) -> np.ndarray:
        """Return the values in the panel with index `panel`."""
        return self.values[panel if len(self.values) > 1 else 0]


@dataclass(frozen=True)
class PlotSpec:
    """An evaluated `show` statement.

    Attributes
    ----------
    display : str
        A key of `registry.DISPLAYS`, or the name of `function`.
    title : str
        The source text of the call.
    variables : tuple of Variable
        The positional arguments: `scatter(x, y)` has two.
    options : mapping
        The keyword arguments other than `by=` and `form=`.
    by : Variable, optional
        The group index of each value, shared by all panels.
    function : callable, optional
        The user's own display, called as `function(ax, *values, **options)`.
    """

    display: str
    title: str
    variables: tuple[Variable, ...]
    options: Mapping[str, object]
    by: Variable | None = None
    function: Callable[..., object] | None = None
