"""Figures respect the user's fonts and scales, and leave matplotlib's settings unchanged in every thread."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import ppc_widgets as ppc
from ppc_widgets.plots.render.style import use_plot_style

MEAN_MODEL = "mu ~ Normal(0, 5)\ny ~ Normal(mu, 1)\nobserve y"
GROUP_MODEL = "a[g] ~ Normal(0, 5)\ny ~ Normal(a[g], 1)\nobserve y"
Y = np.array([1.5, -2, 3, -1, -4, 2, 5, -0.5])


def create_fit(source, data, **shapes):
    """Return a fit with standard normal draws of each parameter in `shapes`, without sampling."""
    rng = np.random.default_rng(0)
    draws = {name: rng.normal(size=(4, 100, *shape)) for name, shape in shapes.items()}
    return ppc.Model(source, data).with_draws(draws)


def test_log_axis_of_returned_figure_has_typeset_tick_labels():
    figure = create_fit(MEAN_MODEL, {"y": Y}, mu=()).trace("mu")
    figure.axes[0].set(xscale="log", xlim=(1, 100))
    figure.savefig(io.BytesIO(), format="png")
    labels = figure.axes[0].get_xticklabels()
    assert not [
        label.get_text() for label in labels if "$" in label.get_text() and not label.get_parse_math()
    ]


def test_font_that_user_configured_is_a_fallback():
    with matplotlib.rc_context({"font.family": ["STIXGeneral"]}):  # has U+306E, which DejaVu Sans lacks
        fit = create_fit(GROUP_MODEL, {"y": Y, "g": ["\u306e", "q"] * 4}, a=(2,))
        label = fit.trace("a[\u306e]").axes[0].yaxis.label
    assert "STIXGeneral" in label.get_fontfamily()


@pytest.mark.parametrize("scale", ["symlog", "asinh"])
def test_ticks_of_custom_display_follow_its_nonlinear_scale(scale):
    def draw_scaled(ax, y):
        ax.plot(100 * y, ".")
        ax.set_yscale(scale)

    fit = create_fit(MEAN_MODEL, {"y": Y, "draw_scaled": draw_scaled}, mu=())
    axes = fit.lineup("draw_scaled(y)", replications=1, seed=1).figure().axes[0]
    values = [float(label.get_text().replace("\u2212", "-")) for label in axes.get_yticklabels()]
    reference = Figure().add_subplot(yscale=scale)
    assert len(values) >= 3
    np.testing.assert_allclose(axes.get_yticks(), reference.yaxis.get_transform().transform(np.array(values)))


def test_font_of_generic_family_is_a_fallback():
    with matplotlib.rc_context({"font.sans-serif": ["No Such Font", "STIXGeneral"]}):
        label = create_fit(MEAN_MODEL, {"y": Y}, mu=()).trace("mu").axes[0].yaxis.label
    assert label.get_fontfamily()[:2] == ["DejaVu Sans", "STIXGeneral"]


def test_settings_that_custom_display_changes_do_not_leak():
    def draw_styled(ax, y):
        with matplotlib.rc_context({"lines.linewidth": 7}):
            assert ax.plot(y)[0].get_linewidth() == 7
        matplotlib.rcParams["axes.grid"] = True

    fit = create_fit(MEAN_MODEL, {"y": Y, "draw_styled": draw_styled}, mu=())
    with matplotlib.rc_context({"font.size": 20}):
        expected = dict(dict.items(matplotlib.rcParams))
        fit.lineup("draw_styled(y)", replications=1, seed=1).figure()
        assert dict(dict.items(matplotlib.rcParams)) == expected
    assert type(matplotlib.rcParams) is matplotlib.RcParams


def test_setting_that_another_thread_changes_during_drawing_is_kept():
    with matplotlib.rc_context(), ThreadPoolExecutor(1) as executor:
        with use_plot_style():
            executor.submit(matplotlib.rcParams.update, {"font.size": 20}).result()
            assert matplotlib.rcParams["font.size"] == 9
        assert matplotlib.rcParams["font.size"] == 20


def test_drawing_on_another_thread_leaves_rc_params_unchanged():
    started = threading.Event()
    released = threading.Event()

    def draw_blocking(ax, y):
        ax.plot(y)
        started.set()
        released.wait(timeout=10)

    fit = create_fit(MEAN_MODEL, {"y": Y, "draw_blocking": draw_blocking}, mu=())
    with matplotlib.rc_context({"font.size": 20}), ThreadPoolExecutor(1) as executor:
        executor.submit(lambda: fit.lineup("draw_blocking(y)", replications=1).figure())
        assert started.wait(timeout=60)
        font_size = matplotlib.rcParams["font.size"]
        released.set()
    assert font_size == 20
