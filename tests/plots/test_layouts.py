"""The forms of a display other than the lineup grid."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.plots.kinds.histogram import build_rootogram
from ppc_widgets.plots.kinds.relational import build_line_plot
from ppc_widgets.plots.render.layouts import plot_form
from ppc_widgets.plots.render.style import render_png
from ppc_widgets.plots.spec import Variable


@pytest.mark.parametrize(
    ("show", "form_count"),
    [("hist(y)", 6), ("ecdf(y)", 6), ("scatter(x, y)", 6), ("binned_residuals(y)", 6), ("box(y, by=g)", 3)],
)
def test_forms_give_distinct_figures_and_stop_the_scoring(show, form_count):
    rng = np.random.default_rng(1)
    x = rng.normal(size=100)
    data = {"x": x, "y": rng.normal(x), "g": np.arange(100) % 4}
    lineup = ppc.Model("y ~ Normal(x, 1)\nobserve y", data).fit(seed=1).lineup(show, seed=1)
    assert len({render_png(lineup.figure(form)) for form in lineup.forms}) == form_count
    lineup.pick(1)
    assert not lineup.reveal().scored


def test_rootogram_overlay_draws_root_counts_on_an_axis_from_zero():
    values = np.array([[0.0] * 9 + [1] * 4 + [2], [0] * 4 + [1] * 9 + [2]])
    (axes,) = plot_form(build_rootogram(Variable("y", values, integer=True)), "overlay", 0, [1]).axes
    np.testing.assert_allclose(axes.collections[-1].get_segments()[0][:, 1], [3, 2, 1])
    assert axes.get_ylim() == pytest.approx((-0.15, 3.15))


def test_overlay_axis_is_independent_of_the_variable_label():
    values = np.array([[-5.0, 1, 2], [0, 3, -1]])
    for label in ("y", "√count"):
        (axes,) = plot_form(build_line_plot(Variable(label, values)), "overlay", 0, [1]).axes
        assert axes.get_ylim() == pytest.approx((-5.4, 3.4))
