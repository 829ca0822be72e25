"""A cell's output, with a fake kernel."""

from types import SimpleNamespace

import pytest
from widgets.fakes import DATA, FakePanelGenerator

from ppc_widgets.api.lineup import Lineup
from ppc_widgets.notebook import output


@pytest.fixture
def run_cell(monkeypatch):
    """A function that executes a cell with some `metadata`, displays `lineups` in it, and returns their widgets."""
    monkeypatch.setattr(output, "_executions", {})
    monkeypatch.setattr(output, "_displayed_digests", set())

    def run_cell(metadata, *lineups):
        widgets = []
        message = {"header": {"msg_id": object()}, "metadata": metadata, "content": {"code": "lineup"}}
        shell = SimpleNamespace(kernel=object(), get_parent=lambda: message)
        monkeypatch.setattr(output, "get_ipython", lambda: shell)
        monkeypatch.setattr(output, "display", widgets.append)
        for lineup in lineups or [Lineup(FakePanelGenerator())]:
            output.display_widget(lineup)
        return widgets

    return run_cell


def get_open_flags(widgets):
    return [widget.comm is not None for widget in widgets]


@pytest.mark.parametrize("metadata", [{"cellId": "a"}, {"colab": {"cell_id": "a"}}, {}])
def test_rerunning_a_cell_closes_only_its_earlier_widgets(run_cell, metadata):
    first = run_cell(metadata, Lineup(FakePanelGenerator()), Lineup(FakePanelGenerator()))
    other = run_cell({"cellId": "b"})
    assert get_open_flags(first) == [True, True]
    second = run_cell(metadata)
    assert get_open_flags(first + other + second) == [False, False, True, True]


def test_widget_of_a_deleted_cell_is_closed(run_cell):
    widgets = run_cell({"cellId": "a"}) + run_cell({"cellId": "b", "deletedCells": ["a"]})
    assert get_open_flags(widgets) == [False, True]


def test_only_the_first_lineup_of_a_data_set_is_scored(run_cell):
    first = Lineup(FakePanelGenerator())
    same_data = Lineup(FakePanelGenerator(fingerprint=b"another model"))
    other_data = Lineup(FakePanelGenerator(data=DATA + 1))
    run_cell({"cellId": "a"}, first, first, same_data, other_data)
    assert [bool(lineup.unscored_reason) for lineup in (first, same_data, other_data)] == [False, True, False]


def test_without_a_kernel_progress_is_silent_and_a_lineup_prints_text(monkeypatch, capsys):
    monkeypatch.setattr(output, "get_ipython", SimpleNamespace)
    monkeypatch.setattr("ppc_widgets.widgets.progress.DELAY_SECONDS", 0)
    with output.track_progress() as report_progress:
        report_progress(0.5, "Sampling")
    assert capsys.readouterr().out == ""
    output.display_widget(Lineup(FakePanelGenerator()))
    assert ".save('lineup.png')" in capsys.readouterr().out
