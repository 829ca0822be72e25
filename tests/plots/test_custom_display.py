"""A user's function as a display."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.plots.render.panel_images import PanelRenderer

_rng = np.random.default_rng(1)
X = _rng.normal(size=100)
Y = _rng.normal(X)


def draw_points(ax, x, y, size):
    """Draw a scatterplot whose title and y label would identify the panel."""
    ax.plot(x, y, "o", markersize=size)
    ax.set(title=f"{y.sum()}", xlabel="x", ylabel=f"{y[0]}")


def create_lineup(show):
    model = ppc.Model("y ~ Normal(x, 1)\nobserve y", {"x": X, "y": Y + 20, "draw_points": draw_points})
    return model.fit(seed=1).lineup(show, seed=1)


def test_panels_share_their_limits_and_omit_labels_that_differ():
    lineup = create_lineup("draw_points(x, y, size=2)")
    renderer = PanelRenderer(lineup.plot)
    assert lineup.plot.y.lower < -3 < 22 < lineup.plot.y.upper
    assert renderer.caption == "Across: x. Up: y."
    assert len({renderer.render_panel(panel_id) for panel_id in lineup.panel_ids}) == 20


def test_equal_panels_have_identical_images():
    data = {"draw_points": draw_points, "x": X}
    lineup = ppc.lineup(Y, np.tile(Y, (5, 1)), "draw_points(x, y, size=2)", data=data)
    assert len({PanelRenderer(lineup.plot).render_panel(panel_id) for panel_id in lineup.panel_ids}) == 1


def test_exception_in_the_function_is_reported_as_model_error():
    with pytest.raises(ppc.ModelError, match="raised TypeError"):
        create_lineup("draw_points(y)").figure()
