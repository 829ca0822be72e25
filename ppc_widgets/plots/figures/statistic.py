"""The figure of a test statistic against its reference distribution, in a form that depends on its shape."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ppc_widgets.plots.binning import compute_bin_edges, count_in_bins, is_integer_valued
from ppc_widgets.plots.colors import OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.kinds.histogram import create_count_marks
from ppc_widgets.plots.kinds.relational import create_index_variable
from ppc_widgets.plots.marks import Lines, Points
from ppc_widgets.plots.render.artists import add_marks, compute_y_ticks, set_scales
from ppc_widgets.plots.render.style import create_figure, use_plot_style
from ppc_widgets.plots.scales import AxisScale, build_position_scale, find_extremes, truncate_text
from ppc_widgets.plots.spec import Variable
from ppc_widgets.plots.xy_marks import create_line_marks, create_point_marks

FIGURE_SIZE = (4.5, 2.4)  # in inches
MAX_TICK_CHARACTERS = 52  # along the x axis
MAX_REPLICATED_LINES = 50
MAX_AXIS_EXTENSION = 5  # an axis grows by at most this multiple of its range to include the observed value
POINT_SIZE = 1.5
_DIFFERENCE_SUFFIX = "\nreplicated − realised"


def plot_test_statistic(
    observed: ArrayLike,
    replicated: ArrayLike,
    label: str,
    row_labels: tuple[str, ...] | None = None,
    title: str = "",
) -> Figure:
    """Plot T(y) against T(y_rep): a histogram for a scalar, a scatterplot for a pair, and lines for a vector.

    Parameters
    ----------
    observed : array_like
        T(y), of shape (*shape), or (replication, *shape) if T depends on the parameters. It is NaN without data.
    replicated : array_like
        T(y_rep), of shape (replication, *shape), with NaN where T is undefined.
    label : str
        The name of T.
    row_labels : tuple of str, optional
        The names of the elements of T.
    title : str
        The title of the axes.
    """
    observed = np.asarray(observed, dtype=float)
    replicated = np.asarray(replicated, dtype=float)
    depends_on_parameters = observed.ndim == replicated.ndim
    replicated = replicated.reshape(len(replicated), -1)
    observed = observed.reshape(replicated.shape if depends_on_parameters else -1)
    element_count = replicated.shape[1]
    if row_labels is not None and len(row_labels) != element_count:
        row_labels = None
    label = truncate_text(label, 40)
    if depends_on_parameters and element_count > 1:
        # Each replication has its own realized value, so only the differences have a common reference.
        with np.errstate(invalid="ignore", over="ignore"):
            replicated = replicated - observed
        observed = np.zeros(element_count)

    figure = create_figure(*FIGURE_SIZE)
    with use_plot_style():
        axes = figure.add_subplot()
        if element_count == 1 and depends_on_parameters:
            _draw_discrepancy_scatter(axes, observed[:, 0], replicated[:, 0], label)
        elif element_count == 1:
            _draw_histogram(axes, float(observed[0]), replicated[:, 0], label)
        elif element_count == 2:
            _draw_pair(axes, observed, replicated, label, row_labels, is_difference=depends_on_parameters)
        else:
            _draw_vector(axes, observed, replicated, label, row_labels, is_difference=depends_on_parameters)
        if title:
            axes.set_title(title, pad=16)
    return figure


def _draw_histogram(axes: Axes, observed: float, replicated: np.ndarray, label: str) -> None:
    """Draw a histogram of the `replicated` values of a scalar, with a line at the `observed` value."""
    finite_values = replicated[np.isfinite(replicated)]
    binned_values = finite_values
    if not finite_values.size or finite_values.min() == finite_values.max():
        binned_values = np.append(
            finite_values[:1], observed
        )  # constant replications do not determine a range
    integer = is_integer_valued(np.append(finite_values, observed))
    counts = count_in_bins(replicated[None], compute_bin_edges(Variable(label, binned_values[None], integer)))
    x_scale = AxisScale(label, float(counts.edges[0]), float(counts.edges[-1]), integer, margins=(0.06, 0.06))
    x_scale = _extend_scale(x_scale, np.array([observed]))
    max_count = max(1.0, float(counts.within.max()))
    y_scale = AxisScale("replications", 0.0, max_count, integer=True, margins=(0.0, 0.05))
    _set_axes(axes, x_scale, y_scale)
    bars = create_count_marks(counts, 0, x_scale, y_scale, gap=0.1, min_bar_fraction=0.008)
    add_marks(axes, bars, REPLICATED_COLOR)
    if not np.isnan(observed):
        _mark_observed_value(axes, observed, x_scale)


def _mark_observed_value(axes: Axes, observed: float, x_scale: AxisScale) -> None:
    """Draw a labeled line at `observed`, or only a caption if it lies outside `x_scale`."""
    start, end = x_scale.limits
    if x_scale.integer and abs(observed) < 1e9:
        number = f"{observed:,.0f}"
    else:
        digit_count = int(np.clip(np.log10(max(abs(start), abs(end)) / (end - start)) + 4, 4, 15))
        number = f"{observed:.{digit_count}g}"
    text = f"data: {number.replace('-', '−')}"
    if observed < x_scale.lower:
        _add_caption(axes, f"◀ {text}, far off the scale", 0)
    elif observed > x_scale.upper:
        _add_caption(axes, f"{text}, far off the scale ▶", 1)
    else:
        axes.axvline(observed, color=OBSERVED_COLOR, linewidth=2, zorder=3, solid_capstyle="butt")
        _add_caption(axes, text, (observed - start) / (end - start))


def _draw_discrepancy_scatter(axes: Axes, realized: np.ndarray, replicated: np.ndarray, label: str) -> None:
    """Draw the `replicated` against the `realized` value of a scalar for each draw, with the diagonal."""
    scale = build_position_scale(label, np.stack([realized, replicated]))
    x_scale = replace(scale, label=f"{label} of the data")
    y_scale = replace(scale, label="of the replication")
    _set_axes(axes, x_scale, y_scale)
    add_marks(axes, create_point_marks(realized, replicated, x_scale, y_scale, POINT_SIZE), REPLICATED_COLOR)
    diagonal = np.array([scale.limits])
    add_marks(axes, [Lines(diagonal, diagonal, width=1.5)], OBSERVED_COLOR, zorder=3)
    _add_caption(axes, "equal", 1)


def _draw_pair(
    axes: Axes,
    observed: np.ndarray,
    replicated: np.ndarray,
    label: str,
    row_labels: tuple[str, ...] | None,
    is_difference: bool,
) -> None:
    """Draw a scatterplot of a `replicated` statistic with two elements, and the `observed` point."""
    names = row_labels or (f"{label}[0]", f"{label}[1]")
    x_scale = _build_value_scale(names[0], observed[:1], replicated[:, 0], is_difference)
    y_scale = _build_value_scale(names[1], observed[1:], replicated[:, 1], is_difference)
    _set_axes(axes, x_scale, y_scale)
    replicated_marks = create_point_marks(replicated[:, 0], replicated[:, 1], x_scale, y_scale, POINT_SIZE)
    add_marks(axes, replicated_marks, REPLICATED_COLOR)
    observed_marks = create_point_marks(observed[:1], observed[1:], x_scale, y_scale, size=2)
    if not observed_marks:
        return
    add_marks(axes, observed_marks, OBSERVED_COLOR, zorder=3)
    if is_difference:
        _add_caption(axes, "● no difference", 1)
    elif any(isinstance(mark, Points) for mark in observed_marks):
        _add_caption(axes, "● data", 1)
    else:
        _add_caption(axes, "data: far off the scale", 1)


def _draw_vector(
    axes: Axes,
    observed: np.ndarray,
    replicated: np.ndarray,
    label: str,
    row_labels: tuple[str, ...] | None,
    is_difference: bool,
) -> None:
    """Draw a thin line for each of the first `replicated` vectors, and a thick one for the `observed` vector."""
    replicated = replicated[:MAX_REPLICATED_LINES]
    index = create_index_variable(Variable(label, replicated, row_labels=row_labels))
    x_scale = build_position_scale(
        "" if row_labels else index.label, index.values, integer=True, names=row_labels
    )
    y_scale = _build_value_scale(label, observed, replicated, is_difference)
    _set_axes(axes, x_scale, y_scale)
    xs = np.broadcast_to(index.values, replicated.shape)
    replicated_marks = create_line_marks(xs, replicated, x_scale, y_scale, width=0.6, opacity=0.35)
    observed_marks = create_line_marks(index.values, observed[None], x_scale, y_scale, width=2, opacity=1)
    add_marks(axes, replicated_marks, REPLICATED_COLOR)
    add_marks(axes, observed_marks, OBSERVED_COLOR, zorder=3)
    _add_caption(axes, f"{len(replicated)} replications", 0, REPLICATED_COLOR)
    if not np.isnan(observed).all():
        _add_caption(axes, "no difference" if is_difference else "data", 1)


def _build_value_scale(
    name: str, observed: np.ndarray, replicated: np.ndarray, is_difference: bool
) -> AxisScale:
    """Return an axis titled `name` that covers `replicated`, extended toward `observed`."""
    label = truncate_text(name, 28)
    if is_difference:
        label += _DIFFERENCE_SUFFIX
    return _extend_scale(build_position_scale(label, replicated), observed)


def _extend_scale(scale: AxisScale, values: np.ndarray) -> AxisScale:
    """Return `scale` extended to include those `values` that are within `MAX_AXIS_EXTENSION` ranges of it."""
    max_distance = MAX_AXIS_EXTENSION * (scale.upper - scale.lower)
    minimum, maximum = find_extremes(values, scale.lower - max_distance, scale.upper + max_distance)
    return replace(scale, lower=min(scale.lower, minimum), upper=max(scale.upper, maximum))


def _set_axes(axes: Axes, x_scale: AxisScale, y_scale: AxisScale) -> None:
    set_scales(axes, x_scale, y_scale, MAX_TICK_CHARACTERS)
    axes.set_xlabel(x_scale.compute_ticks(MAX_TICK_CHARACTERS).title)
    axes.set_ylabel(compute_y_ticks(y_scale).title)


def _add_caption(axes: Axes, text: str, fraction: float, color: str = OBSERVED_COLOR) -> None:
    """Write `text` above `axes` at `fraction` of their width, aligned so that it stays between their ends."""
    if fraction < 0.2:
        alignment = "left"
    elif fraction > 0.8:
        alignment = "right"
    else:
        alignment = "center"
    axes.text(fraction, 1.03, text, transform=axes.transAxes, color=color, ha=alignment, fontweight="bold")
