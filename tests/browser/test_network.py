"""The network's widget in JupyterLab."""

import pytest
from browser.lab import ViewPageObject

pytestmark = pytest.mark.browser

NORMAL = """\
%%ppmodel normal --data newcomb
mu    ~ Flat()
sigma ~ LogFlat()
y     ~ Normal(mu, sigma)
observe y
test smallest = min(y)"""


def test_following_suggested_neighbor_repairs_the_failed_test(notebook):
    notebook.run_cell(NORMAL)
    cell = notebook.run_cell("network = %ppcompare normal --seed 1\nnetwork")
    view = ViewPageObject(cell.node.locator(".ppc-network")).wait_until_idle()
    assert "✗" in view.node.locator("tr", has_text="smallest").inner_text()

    view.node.locator("[data-model=normal]").click()
    assert "sigma ~ LogFlat()" in view.wait_until_idle().get_text("statements")
    assert ViewPageObject(view.node.locator(".ppc-lineup")).wait_until_idle().panels.count() == 10
    assert "minimum of y" in view.node.locator(".ppc-neighbors p", has_text="StudentT").inner_text()

    detail = view.click_button("Normal → StudentT").get_text("detail")
    assert all(
        expected in detail
        for expected in ("From normal to StudentT", "elpd +", "1/nu = 0", "Repaired: smallest")
    )
    assert "StudentT predicts best" in view.node.inner_text()
    assert view.node.locator(".ppc-detail img").count() == 1
    copied = view.node.locator(".ppc-statements", has_text="%%ppcheck").inner_text()

    view.node.locator("[data-model=StudentT]").press("Enter")
    assert "nu ~ Gamma" in view.wait_until_idle().get_text("statements")
    view.node.locator("[data-edge] text").click()
    assert "Repaired" in view.wait_until_idle().get_text("detail")
    assert notebook.run_cell(copied).wait_for_view().panels.count() == 20
    assert notebook.evaluate(
        "StudentT.model.compiled.fingerprint == network.models['StudentT'].compiled.fingerprint"
    )


def test_model_names_are_escaped_and_different_data_are_not_ranked(notebook):
    notebook.run_cell(NORMAL)
    source = "ppc.Network({'<img src=x>$a$': normal, 'fewer': normal.extend('', {'y': newcomb['y'][1:]})})"
    view = ViewPageObject(notebook.run_cell(source).node.locator(".ppc-network")).wait_until_idle()
    assert "cannot be ranked" in view.get_text("body .ppc-warning")
    assert "<img src=x>$a$" in view.node.locator(".ppc-tests th").all_inner_texts()
    assert view.node.locator("img").count() == 0


VISITS = """\
import numpy as np
rng = np.random.default_rng(1)
trial = {"dose": rng.uniform(1, 5, 60), "treated": rng.integers(2, size=60)}
trial["visits"] = rng.poisson(np.exp(0.4 + 0.3*trial["dose"] - 0.6*trial["treated"]))
small = ppc.Model("formula visits ~ dose, family=Poisson", trial)
typed = ppc.Model("formula visits ~ dose + treated, family=Poisson", trial)
log_dose = np.log(trial["dose"])"""


def test_neighbors_agree_with_formulas_and_their_cells_replace_no_variable(notebook):
    notebook.run_cell(VISITS)
    cell = notebook.run_cell("network = %ppcompare small --seed 1\nnetwork")
    view = ViewPageObject(cell.node.locator(".ppc-network")).wait_until_idle()
    cell_text = view.node.locator(".ppc-statements", has_text="%%ppcheck")

    view.node.locator("[data-model=small]").click()
    view.wait_until_idle().click_button("add treated")
    assert notebook.evaluate(
        "network.models['add_treated'].compiled.fingerprint == typed.compiled.fingerprint"
    )

    view.node.locator("[data-model=add_treated]").click()
    detail = view.wait_until_idle().click_button("remove treated").get_text("detail")
    assert "From add_treated to small: remove treated" in detail
    assert "elpd -" in detail
    removal = cell_text.inner_text()

    view.node.locator("[data-model=small]").click()
    view.wait_until_idle().click_button("dose → log(dose)")
    notebook.run_cell(cell_text.inner_text())
    assert notebook.evaluate("np.array_equal(log_dose, np.log(trial['dose']))")
    assert notebook.evaluate(
        "log_dose_2.model.compiled.fingerprint == network.models['log_dose'].compiled.fingerprint"
    )
    notebook.run_cell(removal)
    assert notebook.evaluate("remove_treated.model.compiled.fingerprint == small.compiled.fingerprint")
