"""The registry of the displays that `show` accepts: their metadata, argument validation, and dispatch.

To add a display, write its builder in `kinds/` and add an entry to `DISPLAYS`. Validation does not import matplotlib.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.plots.facets import MAX_FACETS, build_faceted_plot, split_by_group
from ppc_widgets.plots.kinds import categorical, density, heatmap, histogram, relational, residuals
from ppc_widgets.plots.marks import Plot
from ppc_widgets.plots.spec import PlotSpec
from ppc_widgets.text import format_list, format_suggestion, pluralize
lazy from ppc_widgets.plots.render.custom import build_custom_plot


@dataclass(frozen=True)
class Option:
    """A keyword argument of a display."""

    description: str  # of the valid values; completes "bins must be ..."
    is_valid: Callable[[object], bool]


@dataclass(frozen=True)
class Display:
    """An entry of the registry.

    Attributes
    ----------
    build_plot : callable
        Takes the variables by position and the options by keyword.
    usage : str
        Example calls, for error messages.
    argument_counts : tuple of int
        The valid numbers of variables, including any that the compiler adds from the model.
    options : mapping
        The valid keyword arguments, by name.
    takes_groups : bool
        Whether `build_plot` takes `by=` itself, for any number of groups, instead of being faceted.
    overlays_groups : bool
        Whether more than `MAX_FACETS` groups can be drawn as the rows of a matrix in one facet.
    needs_equal_shapes : bool
        Whether the variables must have one shape of at most three axes, instead of broadcasting.
    needs_distribution : bool
        Whether the compiler derives a variable from the outcome's distribution: its mean, residual or censoring.
    compares_with_prior : bool
        Whether the first variable is a parameter that the replications must redraw from its prior.
    """

    build_plot: Callable[..., Plot]
    usage: str
    argument_counts: tuple[int, ...]
    options: Mapping[str, Option] = frozendict()
    _: KW_ONLY
    takes_groups: bool = False
    overlays_groups: bool = False
    needs_equal_shapes: bool = False
    needs_distribution: bool = False
    compares_with_prior: bool = False

    @property
    def has_unlimited_groups(self) -> bool:
        """Whether `by=` may have more than `MAX_FACETS` groups."""
        return self.takes_groups or self.overlays_groups


def _is_valid_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= 200


def _is_valid_top(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, float) and 0 < value < 1)


_COUNT_OPTION = Option("an integer from 1 to 200", _is_valid_count)
_BINS = frozendict(bins=_COUNT_OPTION)
_LAGS = frozendict(lags=_COUNT_OPTION)
_TOP = frozendict(top=Option("True, or a fraction between 0 and 1", _is_valid_top))

DISPLAYS: Mapping[str, Display] = frozendict(
    hist=Display(histogram.build_histogram, "hist(y) or hist(y, bins=20)", (1,), _BINS),
    bars=Display(histogram.build_bar_plot, "bars(y)", (1,)),
    density=Display(density.build_density_plot, "density(y)", (1,)),
    ecdf=Display(density.build_ecdf_plot, "ecdf(y)", (1,)),
    qq=Display(density.build_qq_plot, "qq(y)", (1,)),
    rootogram=Display(histogram.build_rootogram, "rootogram(y)", (1,)),
    batch=Display(
        histogram.build_batch_plot, "batch(a), with: redraw a", (1,), _BINS, compares_with_prior=True
    ),
    survival=Display(
        density.build_survival_plot,
        "survival(y) or survival(time, censored)",
        (1, 2),
        needs_equal_shapes=True,
        needs_distribution=True,
    ),
    dots=Display(categorical.build_dot_plot, "dots(y, by=group)", (1,), takes_groups=True),
    box=Display(categorical.build_box_plot, "box(y, by=group)", (1,), takes_groups=True),
    scatter=Display(relational.build_scatter_plot, "scatter(x, y)", (2,)),
    line=Display(relational.build_line_plot, "line(y) or line(x, y)", (1, 2), overlays_groups=True),
    acf=Display(residuals.build_acf_plot, "acf(y) or acf(y, lags=30)", (1,), _LAGS, overlays_groups=True),
    binned_residuals=Display(
        residuals.build_binned_residual_plot,
        "binned_residuals(y) or binned_residuals(x, y)",
        (2,),
        _BINS,
        needs_distribution=True,
    ),
    calibration=Display(
        residuals.build_calibration_plot,
        "calibration(y) or calibration(probability, y)",
        (2,),
        _BINS,
        needs_distribution=True,
    ),
    intervals=Display(residuals.build_interval_plot, "intervals(y) or intervals(x, y)", (1, 2)),
    pit=Display(residuals.build_pit_plot, "pit(y)", (1,)),
    heatmap=Display(
        heatmap.build_heatmap, "heatmap(matrix) or heatmap(y, row, column)", (1, 3), needs_equal_shapes=True
    ),
    map=Display(
        heatmap.build_map_plot,
        "map(lon, lat, y) or map(lon, lat, y, top=0.1)",
        (3,),
        _TOP,
        needs_equal_shapes=True,
    ),
)
# Names from other libraries. They are not accepted, but the error suggests the display.
DISPLAY_SYNONYMS = frozendict(histogram="hist", barplot="bars", points="scatter", plot="line", kde="density")


def validate_call(display: str, shapes: Sequence[tuple[int, ...]], options: Mapping[str, object]) -> None:
    """Raise ModelError unless `display` accepts `options`, and variables with these `shapes` in each panel."""
    if display not in DISPLAYS:
        suggestion = format_suggestion(DISPLAY_SYNONYMS.get(display, display), DISPLAYS)
        hint = f"{suggestion} The displays are {format_list(DISPLAYS, len(DISPLAYS))}."
        raise ModelError(f"There is no display called {display}.", hint.strip())
    entry = DISPLAYS[display]
    usage_hint = f"Write {entry.usage}."
    if len(shapes) not in entry.argument_counts:
        *smaller_counts, max_count = entry.argument_counts
        expected = format_list([*smaller_counts, pluralize(max_count, "argument")], conjunction="or")
        raise ModelError(f"{display} takes {expected}, not {len(shapes)}.", usage_hint)
    for name, value in options.items():
        if name not in entry.options:
            raise ModelError(
                f"{display} has no option {name}.", format_suggestion(name, entry.options) or usage_hint
            )
        if not entry.options[name].is_valid(value):
            raise ModelError(f"{name} must be {entry.options[name].description}, not {value!r}.", usage_hint)
    _validate_shapes(display, [tuple(shape) for shape in shapes])


def _validate_shapes(display: str, shapes: list[tuple[int, ...]]) -> None:
    """Raise ModelError unless variables with these `shapes` are non-empty arrays that `display` can pair."""
    if () in shapes:
        raise ModelError(
            f"{display} needs a vector of values, and was given a single number.",
            "To compare one number with its replications, write it as a test, as in: test min(y)",
        )
    if any(math.prod(shape) == 0 for shape in shapes):
        raise ModelError(f"{display} was given no values to draw.")
    if DISPLAYS[display].needs_equal_shapes and (len(set(shapes)) > 1 or len(shapes[0]) > 3):
        raise ModelError(
            f"The arguments of {display} need one shape, of three axes at most, not {format_list(shapes)}."
        )
    # A vector may broadcast over the rows of a matrix, but a column and a vector would form an outer product.
    try:
        do_match = np.broadcast_shapes(*shapes) in shapes and len({shape[-1] for shape in shapes}) == 1
    except ValueError:
        do_match = False
    if not do_match:
        raise ModelError(
            f"The arguments of {display} have shapes {format_list(shapes)}, which do not match.",
            "Give one x for each y, or one for each column of y.",
        )


def validate_group_count(display: str, group_count: int) -> None:
    """Raise ModelError unless `display` accepts a `by=` with `group_count` groups."""
    if group_count > MAX_FACETS and not DISPLAYS[display].has_unlimited_groups:
        alternatives = [name for name, entry in DISPLAYS.items() if entry.has_unlimited_groups]
        raise ModelError(
            f"{display} takes at most {MAX_FACETS} groups, and by= has {group_count:,}.",
            f"{format_list(alternatives)} take any number. Or show a summary: hist(mean(y, by=group)).",
        )


def build_plot(spec: PlotSpec) -> Plot:
    """Return the plot of `spec`, with its scales and statistics computed over all panels."""
    if spec.function is not None:
        return build_custom_plot(spec.function, spec.title, spec.variables, spec.options)
    validate_call(spec.display, [variable.values.shape[1:] for variable in spec.variables], spec.options)
    entry = DISPLAYS[spec.display]
    build = partial(entry.build_plot, **spec.options)
    # Builders take the number of panels from their last variable.
    panel_count = max(len(variable.values) for variable in spec.variables)
    *variables, last = spec.variables
    variables.append(
        replace(last, values=np.broadcast_to(last.values, (panel_count, *last.values.shape[1:])))
    )
    if spec.by is None:
        return build(*variables)
    if entry.takes_groups:
        return build(*variables, by=spec.by)
    if len(spec.by.categories or ()) <= MAX_FACETS:
        return build_faceted_plot(build, variables, spec.by)
    matrices = [
        replace(variable, values=split_by_group(variable, spec.by, panel_count), row_labels=None)
        for variable in variables
    ]
    return build(*matrices)
