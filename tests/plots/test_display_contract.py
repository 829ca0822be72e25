"""The contract of every display: it treats all panels alike, and draws any numeric input."""

import io
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from figures import assert_png_has_data
from matplotlib.image import imread

from ppc_widgets.plots.marks import OFF_SCALE_NOTE, Arrows, TextMark
from ppc_widgets.plots.registry import DISPLAYS, build_plot
from ppc_widgets.plots.render.grid import plot_panel_grid
from ppc_widgets.plots.render.panel_images import HEIGHT, WIDTH, PanelRenderer
from ppc_widgets.plots.render.style import render_png
from ppc_widgets.plots.spec import PlotSpec, Variable

pytestmark = pytest.mark.filterwarnings("error")

PANEL_COUNT = 6
CALLS = [
    (name, argument_count, False)
    for name, display in DISPLAYS.items()
    for argument_count in display.argument_counts
]
CALLS += [
    (name, max(DISPLAYS[name].argument_counts), True)
    for name in ("hist", "scatter", "box", "pit", "rootogram")
]
for_each_display = pytest.mark.parametrize("call", CALLS, ids=lambda call: "-".join(map(str, call)))
# The other displays average, rank or shade the rows, so a single value has no position on an axis.
POSITIONAL_DISPLAYS = ("hist", "bars", "density", "ecdf", "qq", "dots", "box", "scatter", "line")
for_each_positional_display = pytest.mark.parametrize(
    "call", [(name, count, False) for name in POSITIONAL_DISPLAYS for count in DISPLAYS[name].argument_counts]
)


def sample_normal(*shape):
    return np.random.default_rng(0).normal(size=(PANEL_COUNT, *shape))


def replace_values(values, index, value):
    values[index] = value
    return values


INPUTS = {
    "normal": Variable("y", sample_normal(40)),
    "heavy tails": Variable("y", np.random.default_rng(0).standard_cauchy((PANEL_COUNT, 300))),
    "one huge value": Variable("y", replace_values(sample_normal(40), (0, 3), 1e9)),
    "the largest floats": Variable(
        "y", replace_values(sample_normal(40), np.s_[:, :20], [1.7e308, -1.7e308] * 10)
    ),
    "many orders of magnitude": Variable("y", np.exp(150 * sample_normal(40))),
    "constant": Variable("y", np.full((PANEL_COUNT, 9), 3.5)),
    "zeros": Variable("y", np.zeros((PANEL_COUNT, 9)), integer=True, lower=0),
    "missing rows": Variable("y", replace_values(sample_normal(40), np.s_[:, ::2], np.nan)),
    "an empty panel": Variable("y", replace_values(sample_normal(40), 1, np.nan)),
    "all missing": Variable("y", np.full((PANEL_COUNT, 9), np.nan)),
    "infinite panels": Variable(
        "y", replace_values(replace_values(sample_normal(40), 1, np.inf), 2, -np.inf)
    ),
    "all infinite": Variable("y", np.full((PANEL_COUNT, 9), np.inf), integer=True),
    "tiny": Variable("y", 1e-15 * sample_normal(40)),
    "subnormal": Variable("y", 1e-320 * sample_normal(40)),
    "julian dates": Variable("y", 2460000.5 + 1e-3 * sample_normal(40)),
    "counts": Variable("y", np.round(np.exp(1 + sample_normal(40))), integer=True, lower=0),
    "huge counts": Variable("y", np.round(np.exp(40 + sample_normal(40))), integer=True),
    "categories": Variable(
        "$y_", 1.0 * (sample_normal(40) > 0), True, categories=("$\\bad{$", "<script>é漢字")
    ),
    "one row": Variable("y", sample_normal(1)),
    "a matrix": Variable("y", sample_normal(70, 12), row_labels=tuple("abcdefghijkl")),
    "large": Variable("y", sample_normal(100_000)),
}
for_each_input = pytest.mark.parametrize("y", INPUTS.values(), ids=INPUTS)


def build_test_plot(call, y, order=slice(None)):
    """Return the plot of `call` for `y` with its panels in `order`, and shared values as any other arguments."""
    display, argument_count, is_grouped = call
    x = Variable("x", np.random.default_rng(1).uniform(size=(1, y.values.shape[-1])))
    y = replace(y, values=y.values[order])
    indices = np.arange(y.values[0].size).reshape(1, *y.values.shape[1:])
    rows, columns, groups = (Variable("k", 1.0 * k, True) for k in (indices // 5, indices % 5, indices % 2))
    special_variables = {
        "heatmap": (y, rows, columns)[:argument_count],
        "map": (rows, columns, y),
        "survival": (y, groups)[:argument_count],
    }
    by = Variable("g", groups.values, True, ("a", "$b")[: indices.size]) if is_grouped else None
    if y.values.ndim > 2:
        x = rows
    variables = special_variables.get(display, (x, y)[-argument_count:])
    return build_plot(PlotSpec(display, display, variables, {}, by))


def render_images(plot):
    renderer = PanelRenderer(plot)
    return (
        renderer.frame_png,
        renderer.caption,
        [renderer.render_panel(panel) for panel in range(PANEL_COUNT)],
    )


@for_each_display
@for_each_input
def test_permuting_the_panels_only_permutes_their_images(call, y):
    order = np.roll(np.arange(PANEL_COUNT), 2)
    frame, caption, images = render_images(build_test_plot(call, y))
    assert render_images(build_test_plot(call, y, order)) == (
        frame,
        caption,
        [images[panel] for panel in order],
    )
    for image in images:
        pixels = imread(io.BytesIO(image))
        assert pixels.shape == (2 * HEIGHT, 2 * WIDTH, 4)
        assert pixels[..., 3].any()  # even an empty panel has placeholder text


@for_each_display
@for_each_input
def test_equal_panels_have_identical_images(call, y):
    _, _, images = render_images(build_test_plot(call, y, np.zeros(PANEL_COUNT, dtype=int)))
    assert len(set(images)) == 1


@for_each_display
def test_different_panels_have_different_images(call):
    assert len(set(render_images(build_test_plot(call, INPUTS["normal"]))[2])) == PANEL_COUNT


@for_each_positional_display
def test_extreme_outlier_gets_an_arrow_and_does_not_extend_the_axis(call):
    plot = build_test_plot(call, INPUTS["one huge value"])
    scale = plot.x if plot.x.label == "y" else plot.y
    assert -5 < scale.lower < scale.upper < 5
    has_arrows = [
        any(isinstance(mark, Arrows) for mark in plot.get_marks(panel)) for panel in range(PANEL_COUNT)
    ]
    assert has_arrows == [True] + [False] * (PANEL_COUNT - 1)
    assert OFF_SCALE_NOTE in plot.notes


@for_each_display
def test_empty_panel_shows_placeholder_text(call):
    mark = build_test_plot(call, INPUTS["an empty panel"]).get_marks(1)[0]
    assert isinstance(mark, TextMark)
    assert mark.text == "no values"


@for_each_display
def test_dollar_signs_in_labels_are_not_parsed_as_mathtext(call):
    figure = plot_panel_grid(build_test_plot(call, INPUTS["categories"]), [0, 1])
    assert_png_has_data(render_png(figure))  # as mathtext, these labels would fail to parse
    assert (
        call[0] in ("acf", "rootogram", "heatmap", "map")
        or "$y_" in figure.get_supxlabel() + figure.get_supylabel()
    )


@for_each_display
def test_images_and_user_rc_params_do_not_affect_each_other(call):
    def draw():
        plot = build_test_plot(call, INPUTS["normal"])
        return render_images(plot), render_png(plot_panel_grid(plot, [0, 1]))

    expected = draw()
    user_settings = {
        "axes.grid": True,
        "axes.facecolor": "black",
        "font.size": 30,
        "lines.antialiased": False,
        "path.sketch": (1, 100, 2),
        "savefig.bbox": "tight",
        "text.usetex": True,
        "xtick.minor.visible": True,
    }
    with mpl.rc_context(user_settings):
        before = {key: mpl.rcParams[key] for key in user_settings}
        assert draw() == expected
        assert {key: mpl.rcParams[key] for key in user_settings} == before
