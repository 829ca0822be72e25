"""The text and HTML of a result."""

from xml.etree import ElementTree

import numpy as np
import pytest
from figures import assert_figure_has_data, assert_html_has_plot

from ppc_widgets.plots.figures.statistic import plot_test_statistic
from ppc_widgets.plots.render.style import create_figure
from ppc_widgets.reporting.report import ReportContent
from ppc_widgets.reporting.tables import flag_cell


def test_text_aligns_words_left_and_numbers_right():
    table = [["", "value", "verdict"], ["a", "1.5", "ok"], ["bb", "nan", "bad"]]
    expected_lines = ["Title", "    value  verdict", "a     1.5  ok", "bb    nan  bad", "A message."]
    assert ReportContent("Title", ["A message."], table).render_text().splitlines() == expected_lines


def test_html_shows_markup_in_any_part_as_text():
    root = ElementTree.fromstring(ReportContent("<a>", ["<d>"], [["<b>"], ["<c>"]]).render_html())
    assert list(root.itertext()) == ["<a>", "<b>", "<c>", "<d>"]


def test_html_highlights_only_flagged_cells():
    table = [["", "", ""], ["a label ✗", flag_cell("0.5", is_flagged=False), flag_cell("0.001")]]
    cells = ElementTree.fromstring(ReportContent("", table=table).render_html()).iter("td")
    assert [cell.text for cell in cells if "font-weight" in cell.get("style")] == ["0.001 ✗"]


def test_html_embeds_the_figure():
    figure = plot_test_statistic(0, np.random.default_rng(0).normal(size=100), "T")
    assert_figure_has_data(figure, axes_count=1)
    assert_html_has_plot(ReportContent("Title").render_html(figure))


def test_figure_assertions_fail_for_empty_axes():
    figure = create_figure(3, 2)
    figure.add_subplot()
    with pytest.raises(AssertionError, match="holds no graphics"):
        assert_figure_has_data(figure)
    with pytest.raises(AssertionError, match="colored pixels"):
        assert_html_has_plot(ReportContent("Title").render_html(figure))
