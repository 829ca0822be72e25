"""The static output of a widget, which a saved notebook shows when there is no kernel."""

from base64 import b64encode
from collections.abc import Iterable

from ppc_widgets.errors import ModelError
from ppc_widgets.plots.colors import BACKGROUND_COLOR, MUTED_COLOR, TEXT_COLOR
from ppc_widgets.plots.forms import FORMS
from ppc_widgets.plots.render.panel_images import render_layers
from ppc_widgets.reporting.html import NO_MATH_CLASSES, Html, join_html, render_html, render_image_html
from ppc_widgets.widgets.messages import StaticOutput
from ppc_widgets.widgets.presenter import LineupPresenter

# Without a kernel, JupyterLab shows "model not found" in place of the widget that precedes the static output.
_HIDE_MISSING_WIDGET = Html(
    "<style>.jp-OutputArea-child:has(> .jupyter-widgets):not(:has(.jupyter-widgets *))"
    ":has(+ .jp-OutputArea-child .ppc-static) { display: none !important; }</style>"
)
_CONTAINER_STYLE = (
    f"background:{BACKGROUND_COLOR};color:{TEXT_COLOR};--jp-layout-color0:{BACKGROUND_COLOR};"
    "padding:8px 12px;max-width:1000px"
)


def wrap_static_html(parts: Iterable[Html], static_class: str, kind: str) -> str:
    """Return `parts` as the HTML of the static output of a widget with this `static_class` and `kind`."""
    notice = _render_caption([f"This is a still picture. Run the cell for the interactive {kind}."])
    return render_html(
        t'<div class="ppc-static {static_class} {NO_MATH_CLASSES}" style="{_CONTAINER_STYLE}">'
        t"{join_html(parts)}{notice}{_HIDE_MISSING_WIDGET}</div>"
    )


def render_static_lineup(presenter: LineupPresenter, static_class: str) -> StaticOutput:
    """Return the current state of the lineup of `presenter` as HTML, as a PNG of its panels, and as text."""
    lineup = presenter.lineup
    grid_png, width = presenter.renderer.render_grid(lineup.panel_ids, lineup.data_panel_id)
    heading, lead = presenter.format_headings()
    parts = [render_html(t"<p><strong>{heading}</strong><br>{lead}</p>")]
    for warning in lineup.generator.warnings:
        parts.append(render_html(t"<p><strong>Warning:</strong> {warning}</p>"))
    parts.append(render_image_html(grid_png, width, f"A lineup of {len(lineup.panel_ids)} panels"))
    title = f"{lineup.views[lineup.view]}."
    parts.append(
        _render_caption([title, presenter.renderer.caption, lineup.generator.description, *lineup.notes])
    )
    if lineup.form != "lineup":
        layers = render_layers(lineup.figure(lineup.form))
        parts.append(render_image_html(layers.composite, layers.width, FORMS[lineup.form]))
    if presenter.tests_visible:
        parts += _render_tests(presenter)
    data = {
        "text/html": wrap_static_html(parts, static_class, "lineup"),
        "image/png": b64encode(grid_png).decode(),
        "text/plain": repr(lineup),
    }
    return {"data": data, "metadata": {"image/png": {"width": width}}}


def _render_tests(presenter: LineupPresenter) -> list[Html]:
    """Return the headline, the figure and the details of each test, or the error that a test raised."""
    try:
        rendered_tests = presenter.render_tests()
    except ModelError as error:
        return [render_html(t"<pre>{error}</pre>")]
    parts = []
    for result, layers in rendered_tests:
        parts.append(render_html(t"<p><strong>{result.name}:</strong> {result.headline}</p>"))
        parts.append(render_image_html(layers.composite, layers.width, result.expression))
        parts.append(_render_caption(result.details))
    return parts


def _render_caption(messages: Iterable[str]) -> Html:
    return render_html(t'<p style="color:{MUTED_COLOR};font-size:0.9em">{" ".join(messages)}</p>')
