"""What `Lineup` adds to its state: figures, files and display."""

import numpy as np
import pytest
from examples import MEAN, Y
from IPython.core.formatters import DisplayFormatter
from widgets.fakes import FakePanelGenerator

import ppc_widgets as ppc
from ppc_widgets.api.lineup import Lineup
from ppc_widgets.errors import ModelError


@pytest.fixture
def lineup():
    return Lineup(FakePanelGenerator(displays=("hist", "line")), seed=1)


def test_figure_labels_the_data_only_after_the_reveal(lineup):
    def get_titles():
        return [axes.get_title("left") for axes in lineup.figure().axes]

    lineup.replications = 5
    assert get_titles() == ["1", "2", "3", "4", "5", "6"]
    position = lineup.reveal().position
    assert [title for title in get_titles() if "data" in title] == [f"{position}  data"]


def test_figure_draws_the_panels_in_screen_order(lineup):
    lineup.replications = 3
    lineup.view = 1
    drawn = [axes.collections[0].get_segments()[0][:, 1] for axes in lineup.figure().axes]
    np.testing.assert_array_equal(drawn, [panel["y"] for panel in lineup.panels])


@pytest.mark.parametrize(
    ("name", "signature"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_save_selects_the_format_by_suffix(lineup, tmp_path, name, signature):
    lineup.replications = 1
    lineup.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_save_rejects_an_unknown_suffix(lineup, tmp_path):
    with pytest.raises(ModelError, match=".png, .pdf or .svg"):
        lineup.save(tmp_path / "lineup.docx")


@pytest.mark.parametrize(
    ("file_name", "options", "expected_message"),
    [
        ("a.html", {"form": "bands"}, "form must be 'lineup'"),
        ("a.png", {"key": "key.json"}, "key applies only"),
    ],
)
def test_save_rejects_an_option_that_the_format_lacks(lineup, tmp_path, file_name, options, expected_message):
    with pytest.raises(ModelError, match=expected_message):
        lineup.save(tmp_path / file_name, **options)
    assert not list(tmp_path.iterdir())


def test_panel_form_enlarges_the_pick_or_else_the_revealed_data(lineup):
    def get_drawn_values():
        return lineup.figure("panel").axes[0].collections[0].get_segments()[0][:, 1]

    lineup.view = "line(y)"
    lineup.pick(3)
    np.testing.assert_array_equal(get_drawn_values(), lineup.panels[2]["y"])
    lineup.deal()
    lineup.reveal()
    np.testing.assert_array_equal(get_drawn_values(), lineup.generator.data)


def test_display_outside_a_notebook_prints_the_state_and_how_to_see_the_panels(lineup, capsys):
    DisplayFormatter().format(lineup)
    output = capsys.readouterr().out
    assert "<Lineup of 20 panels: not revealed>" in output
    assert "needs a notebook" in output


def test_fit_lineup_accepts_a_seed_sequence():
    fit = ppc.Model(MEAN, {"y": Y}).with_draws({"mu": np.random.default_rng(0).normal(size=(2, 50))})
    expected, actual = (fit.lineup(seed=seed).panels for seed in (1, np.random.SeedSequence(1)))
    np.testing.assert_equal(actual, expected)
