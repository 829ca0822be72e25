"""The marks that display builders compute, before anything is rendered."""

import numpy as np
import pytest

from ppc_widgets.plots.kinds.histogram import build_bar_plot, build_histogram
from ppc_widgets.plots.kinds.relational import build_line_plot, build_scatter_plot
from ppc_widgets.plots.marks import Arrows, Lines, Points, TextMark
from ppc_widgets.plots.registry import build_plot
from ppc_widgets.plots.spec import PlotSpec, Variable


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sigma", [8, 10.7, 14])
def test_histogram_gives_newcombs_outlier_its_own_visible_bar(rng, sigma):
    values = rng.normal(26, sigma, (100, 66))
    values[0] = [-44, -2, *rng.normal(27.7, 5, 64).round()]
    plot = build_histogram(Variable("y", values))
    (mark,) = plot.get_marks(0)
    assert mark.left[0] - 1 < -44 < mark.right[0] + 1
    assert mark.left[1] > -10
    assert mark.top[0] >= 0.025 * plot.y.upper


def test_bars_are_centered_on_integers_and_keep_an_unused_category():
    plot = build_bar_plot(Variable("y", np.array([[0.0, 0, 1]]), True, categories=("no", "yes", "maybe")))
    (mark,) = plot.get_marks(0)
    np.testing.assert_allclose((mark.left + mark.right) / 2, [0, 1], atol=1e-12)
    assert list(mark.top) == [2, 1]
    assert plot.x.compute_ticks(26).labels == ("no", "yes", "maybe")


def test_bars_of_non_integer_values_note_that_they_are_binned(rng):
    assert "not in whole numbers" in build_bar_plot(Variable("y", rng.normal(size=(3, 9)))).notes[0]


def test_histogram_clips_one_spike_instead_of_flattening_other_panels(rng):
    values = rng.uniform(size=(20, 2000))
    values[0] = 0.5
    plot = build_histogram(Variable("y", values))
    assert plot.y.upper < 1000
    assert [mark.direction for mark in plot.get_marks(0) if isinstance(mark, Arrows)] == ["^"]


def test_line_is_sorted_by_x_and_drawn_for_each_matrix_row():
    x = Variable("x", np.array([[3.0, 1, 2]]))
    y = Variable("y", np.array([[[30.0, 10, 20], [6, 4, 5]]]))
    (mark,) = build_line_plot(x, y).get_marks(0)
    assert mark.x.tolist() == [[1, 2, 3]] * 2
    assert mark.y.tolist() == [[10, 20, 30], [4, 5, 6]]


def test_line_draws_a_value_between_missing_values_as_a_point():
    _, dots = build_line_plot(Variable("y", np.array([[1, 2, np.nan, 5, np.nan]]))).get_marks(0)
    assert (dots.x.tolist(), dots.y.tolist()) == ([3], [5])


def test_downsampled_line_keeps_its_spike(rng):
    values = rng.normal(size=(2, 100_003))
    values[0, 54_321] = 9
    (mark,) = build_line_plot(Variable("y", values)).get_marks(0)
    assert isinstance(mark, Lines)
    assert mark.y.size < 1000
    assert (mark.x.flat[mark.y.argmax()], mark.y.max()) == (54_321, 9)


def test_binned_scatterplot_keeps_its_outlier(rng):
    x, y = rng.normal(size=(2, 1, 100_000))
    y[0, 0] = 9
    marks = build_scatter_plot(Variable("x", x), Variable("y", y)).get_marks(0)
    assert all(isinstance(mark, Points) for mark in marks)
    assert sum(len(mark.x) for mark in marks) < 10_000
    assert marks[0].y.max() == pytest.approx(9)


def build_grouped_plot(display, variable):
    by = Variable("g", np.array([[0.0, 0, 1, 1]]), integer=True, categories=("a", "b"))
    return build_plot(PlotSpec(display, display, (variable,), {}, by))


def test_empty_faceted_panel_has_one_placeholder():
    plot = build_grouped_plot("hist", Variable("y", np.array([[1.0, 2, 3, 4], [np.nan] * 4])))
    assert [mark.text for mark in plot.get_marks(1) if isinstance(mark, TextMark)] == ["no values"]


def test_facet_title_of_non_negative_variable_starts_at_zero():
    plot = build_grouped_plot("ecdf", Variable("y", np.array([[0.0, 1, 2, 50]])))
    assert plot.x.label == "y from 0 to 51, for each g"


def test_facet_title_of_derived_axis_is_independent_of_the_variable_label():
    values = np.array([[0.0, 1, 2, 50]])
    titles = [build_grouped_plot("qq", Variable(label, values)).x.label for label in ("y", "normal quantile")]
    assert titles == ["normal quantile from -0.6745 to 0.6745, for each g"] * 2
