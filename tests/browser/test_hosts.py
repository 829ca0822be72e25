"""The widget in Notebook 7 and Voilà, which the same server runs."""

import re

import nbformat
import pytest
from browser.conftest import FIRST_CELL
from browser.lab import TIMEOUT_SECONDS, ViewPageObject
from examples import NEWCOMB

pytestmark = [pytest.mark.browser, pytest.mark.slow]
CELLS = [
    FIRST_CELL,
    f"%%ppcheck light --data newcomb --seed 1\n{NEWCOMB}\ntest smallest = min(y)",
    "%ppcompare light --seed 1",
]


def run_all_cells(page):
    """Repeat the command until it starts: Notebook 7 reports an idle kernel before it has one, and ignores it."""
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")
    started = page.locator(".jp-InputPrompt", has_text=re.compile(r"[*\d]"))
    for _ in range(TIMEOUT_SECONDS // 2):
        page.get_by_role("menuitem", name="Run").click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        page.wait_for_timeout(2000)
        if started.count():
            return
    pytest.fail("the cells did not start")


@pytest.mark.parametrize("host", ["notebooks", "voila/render"])
def test_lineup_and_network_respond_in_each_host(lab, host):
    name = f"{host[0]}.ipynb"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}),
        lab.notebook_directory / name,
    )
    page = lab.browser.new_page(viewport={"width": 1180, "height": 2200})
    page.set_default_timeout(TIMEOUT_SECONDS * 1000)
    page.goto(f"{lab.url}/{host}/{name}?token={lab.token}")
    if host == "notebooks":
        run_all_cells(page)
    network = ViewPageObject(page.locator(".ppc-network")).wait_until_idle()
    lineup = ViewPageObject(page.locator(".ppc-lineup").first).wait_until_idle()
    lineup.move_slider(9)
    assert lineup.panels.count() == 10
    assert "0 of 4,000" in lineup.pick_panel(1).click_button("Reveal").get_text("headline")
    assert not page.locator(".ppc-static").first.is_visible()
    network.node.locator("[data-model=light]").click()
    assert "StudentT" in network.wait_until_idle().get_text("neighbors")
    page.context.close()
