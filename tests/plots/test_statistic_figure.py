"""The figure of a test statistic against its replications."""

import io
import subprocess
import sys

import numpy as np
import pytest
from figures import assert_png_has_data
from matplotlib.image import imread

from ppc_widgets.plots.colors import OBSERVED_COLOR
from ppc_widgets.plots.figures.statistic import plot_test_statistic
from ppc_widgets.plots.render.panel_images import render_layers
from ppc_widgets.plots.render.style import render_png

pytestmark = pytest.mark.filterwarnings("error")


def sample_normal(*shape):
    return np.random.default_rng(len(shape)).normal(size=(500, *shape))


def plot_axes(*args, **kwargs):
    (axes,) = plot_test_statistic(*args, **kwargs).axes
    return axes


def find_observed_line(axes):
    (line,) = [line for line in axes.lines if line.get_color() == OBSERVED_COLOR]
    return line


def test_axis_extends_to_an_observed_scalar_outside_the_replications():
    axes = plot_axes(-44, 6 * sample_normal(), "min(y)")
    assert axes.get_xlim()[0] < find_observed_line(axes).get_xdata()[0] == -44
    assert [text.get_text() for text in axes.texts] == ["data: −44"]


def test_very_distant_observed_scalar_is_captioned_at_the_edge():
    axes = plot_axes(1e9, sample_normal(), "max(y)")
    assert axes.get_xlim()[1] < 10
    assert "1e+09, far off the scale ▶" in axes.texts[0].get_text()


def test_parameter_dependent_scalar_is_a_scatterplot_with_the_diagonal():
    realized = sample_normal()
    replicated = sample_normal(1)[:, 0]
    axes = plot_axes(realized, replicated, "T")
    np.testing.assert_array_equal(axes.lines[0].get_data(), (realized, replicated))
    (diagonal,) = axes.collections[0].get_segments()
    assert tuple(diagonal[:, 0]) == tuple(diagonal[:, 1]) == axes.get_xlim() == axes.get_ylim()


def test_two_element_statistic_is_a_scatterplot():
    axes = plot_axes([1, 7], sample_normal(2), "T", row_labels=("mean", "sd"))
    assert find_observed_line(axes).get_xydata().tolist() == [[1, 7]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("mean", "sd")


def test_vector_statistic_is_a_bold_line_over_thin_ones():
    axes = plot_axes([1, 2, 9], sample_normal(3), "T", row_labels=("a", "b", "c"))
    thin, bold = axes.collections
    assert bold.get_segments()[0][:, 1].tolist() == [1, 2, 9]
    assert bold.get_linewidth()[0] > thin.get_linewidth()[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b", "c"]


@pytest.mark.parametrize("shape", [(), (2,), (2, 3)])
@pytest.mark.parametrize("realized", [False, True])
@pytest.mark.parametrize("fill", [0.0, np.nan, np.inf])
def test_degenerate_replications_are_drawn(shape, realized, fill):
    replicated = np.full((20, *shape), fill)
    figure = plot_test_statistic(np.ones(replicated.shape if realized else shape), replicated, "$\\bad{$")
    assert_png_has_data(render_png(figure))


@pytest.mark.parametrize("shape", [(), (2,), (5,)])
def test_figure_without_data_shows_only_the_replications(shape):
    axes = plot_axes(np.full(shape, np.nan), sample_normal(*shape), "T")
    assert axes.patches or axes.lines or axes.collections
    assert not any("data" in text.get_text() for text in axes.texts)


def test_layers_separate_the_gray_axes_from_the_colored_marks():
    layers = render_layers(plot_test_statistic(0, sample_normal(), "T"))
    frame, marks = (imread(io.BytesIO(layer)) for layer in (layers.frame, layers.marks))
    assert frame.shape == marks.shape
    assert 0 < frame[..., 3].mean() < 0.05 < marks[..., 3].mean() < 0.5
    assert np.ptp(marks[marks[..., 3] == 1][:, :3], axis=1).min() > 0.2  # no gray pixel


def test_figure_displays_in_ipython_without_pyplot():
    script = """
import sys
from IPython.core.formatters import DisplayFormatter
from ppc_widgets.plots.figures.statistic import plot_test_statistic
bundle, _ = DisplayFormatter().format(plot_test_statistic(0, [1, 2, 3], "T"))
print("image/png" in bundle, "matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]
