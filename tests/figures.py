"""Assertions on figures and on images embedded in HTML, which fail for an empty plot."""

import base64
import io
import re

import numpy as np
from matplotlib.image import imread

_MIN_COLORED_PIXELS = 100


def assert_figure_has_data(figure, axes_count=None):
    """Assert that every axes of `figure` holds graphics other than text, and that they appear when it is rendered.

    If `axes_count` is given, `figure` must have that many axes.
    """
    assert figure.axes, "The figure has no axes."
    if axes_count is not None:
        assert len(figure.axes) == axes_count, f"Expected {axes_count} axes; got {len(figure.axes)}."
    for index, axes in enumerate(figure.axes):
        artists = [*axes.patches, *axes.lines, *axes.collections, *axes.images, *axes.artists]
        assert artists, f"Axes {index} holds no graphics."
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=72)
    assert_png_has_data(buffer.getvalue())


def assert_html_has_plot(html):
    """Assert that `html` embeds at least one PNG image, and that each of them shows data."""
    payloads = re.findall(r'<img [^>]*src="data:image/png;base64,([^"]*)"', html)
    assert payloads, "The HTML has no embedded PNG image."
    for payload in payloads:
        assert_png_has_data(base64.b64decode(payload))


def assert_png_has_data(png):
    """Assert that the PNG file `png` has colored pixels. Axes, labels and the background are gray."""
    pixels = imread(io.BytesIO(png))
    is_colored = np.ptp(pixels[..., :3], axis=-1) > 0.15
    if pixels.shape[-1] == 4:
        is_colored &= pixels[..., 3] > 0
    assert is_colored.sum() >= _MIN_COLORED_PIXELS, f"The image has only {is_colored.sum()} colored pixels."
