"""Widgets under rapid input, in large numbers, and after many executions of a cell."""

import pytest
from examples import NEWCOMB

pytestmark = [pytest.mark.browser, pytest.mark.slow]
CELL = f"%%ppcheck light --data newcomb\n{NEWCOMB}\ntest smallest = min(y)"


def test_rapid_slider_input_ends_at_the_last_value(notebook):
    lineup = (
        notebook.run_cell(CELL.replace("--data", "--seed 1 --data")).wait_for_view().click_button("Reveal")
    )
    script = """async (root) => {
        const [panels, tests] = root.querySelectorAll("input[type=range]");
        for (let step = 0; step <= 300; step++) {
            for (const [input, value] of [[panels, 1 + (step * 37) % 99], [tests, 1 + step % 8]]) {
                input.value = value;
                input.dispatchEvent(new Event("input", {bubbles: true}));
            }
            await new Promise((go) => setTimeout(go, 3));
        }
    }"""
    lineup.node.evaluate(script)
    assert lineup.wait_until_idle().panels.count() == 14
    assert notebook.evaluate("[light.lineup.replications, light.lineup.test_replications]") == [13, 2000]
    assert "0 of 2,000" in lineup.get_text("headline")


def test_thirty_widgets_respond_independently(notebook):
    notebook.run_cell(CELL)
    notebook.run_cell("lineups = [light.fit.lineup() for _ in range(30)]")
    cells = [notebook.run_cell(f"display(*lineups[{first}:{first + 10}])") for first in (0, 10, 20)]
    for number in (0, 17, 29):
        cells[number // 10].wait_for_view(number % 10).pick_panel(3).click_button("Reveal")
    assert sum(cell.wait_for_view(k).panels.count() for cell in cells for k in range(10)) == 600
    assert notebook.evaluate("[i for i, lineup in enumerate(lineups) if lineup.revealed]") == [0, 17, 29]


@pytest.mark.exhaustive
def test_cell_run_200_times_leaves_one_widget_and_no_growth(notebook):
    cell = notebook.run_cell(CELL)
    objects = "__import__('gc').collect() * 0 + len(__import__('gc').get_objects())"
    counts = []
    for runs in (20, 180):
        for _ in range(runs):
            cell.run()
        assert cell.wait_for_view().panels.count() == 20
        counts.append(notebook.evaluate(objects))
    assert notebook.page.locator(".ppc-lineup").count() == 1
    assert counts[1] - counts[0] < 180 * 100  # each leaked lineup would add thousands
