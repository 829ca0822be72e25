"""The progress preview of `%ppfake` in JupyterLab."""

import pytest

SLOW_SAMPLER = """\
import time, numpy as np
model = ppc.Model("mu ~ Normal(0, 1)\\ny[3] ~ Normal(mu, 1)")
def slow(data, seed):
    time.sleep(0.1)
    return {"mu": np.random.default_rng(seed).normal(data["y"].sum() / 4, 0.5, 99)}"""

pytestmark = pytest.mark.browser


def test_preview_updates_and_interrupt_keeps_finished_runs(notebook):
    notebook.run_cell(SLOW_SAMPLER)
    cell = notebook.run_cell("study = %ppfake model --fit slow --runs 2000\nstudy", wait=False)
    image = cell.output.locator("img")
    first = image.get_attribute("src")
    assert "Fitting fake data" in cell.output.locator(".ppc-progress").inner_text()
    cell.output.locator(f'img:not([src="{first}"])').wait_for()
    notebook.interrupt()
    assert "Interrupted with" in cell.wait_until_done().output.inner_text()
    assert cell.output.locator(".ppc-progress").count() == 0
    runs = notebook.evaluate("study.runs")
    assert 3 < runs < 2000
    assert notebook.evaluate("study.extend(5).runs") == runs + 5
