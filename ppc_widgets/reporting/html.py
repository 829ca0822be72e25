"""Build HTML from template strings, with every interpolated value escaped unless it is already `Html`."""

from collections.abc import Iterable
from html import escape
from string.templatelib import Interpolation, Template, convert

from ppc_widgets.plots.render.png import encode_data_url
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.render.style import CSS_DPI, render_png

# With these classes, MathJax does not typeset the text between two dollar signs.
NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"


class Html(str):
    """Markup, which `render_html` inserts without escaping. String operations on it return a plain `str`."""


def render_html(template: Template) -> Html:
    """Return `template` as markup. Interpolated values are formatted as in an f-string, and then escaped.

    A value that is `Html` is inserted unchanged.

    Examples
    --------
    >>> from ppc_widgets.reporting.html import render_html
    >>> name = "<y>"
    >>> render_html(t"<b>{name}</b>")
    '<b>&lt;y&gt;</b>'
    """
    parts = []
    for part in template:
        if not isinstance(part, Interpolation):
            parts.append(part)
        elif isinstance(part.value, Html):
            parts.append(part.value)
        else:
            parts.append(escape(format(convert(part.value, part.conversion), part.format_spec)))
    return Html("".join(parts))


def join_html(parts: Iterable[str]) -> Html:
    """Concatenate `parts`, escaping those that are not `Html`."""
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def render_image_html(png: bytes, width: float, description: str) -> Html:
    """Return an `<img>` that embeds `png`, at most `width` CSS pixels wide, with `description` as its alt text."""
    return render_html(
        t'<img src="{encode_data_url(png)}" alt="{description}" width="{width:.0f}"'
        t' style="max-width:100%;height:auto">'
    )


def render_figure_html(figure: Figure, description: str) -> Html:
    """Return an `<img>` that embeds `figure`, with `description` as its alt text."""
    return render_image_html(render_png(figure), figure.get_figwidth() * CSS_DPI, description)


def encode_figure_data_url(figure: Figure) -> str:
    """Return `figure` as the `data:` URL of a PNG file."""
    return encode_data_url(render_png(figure))
