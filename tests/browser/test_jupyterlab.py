"""The lineup's widget in JupyterLab."""

import html
import json
import re
from contextlib import contextmanager

import pytest
from browser.lab import TEST_SLIDER, TIMEOUT_SECONDS
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

NEWCOMB = """\
%%ppcheck light --data newcomb
mu    ~ Flat()
sigma ~ LogFlat()
y     ~ Normal(mu, sigma)
observe y

show hist(y)
test smallest = min(y)"""
SEEDED = NEWCOMB.replace("newcomb", "newcomb --seed 1")  # where a test reads the p-value

ANSWER_MARKERS = ("found the data", "data are panel", "ppc-data", "/data", "of 4,000")
WIDGETS_EXPRESSION = (
    "[w for execution in ppc.notebook.output._executions.values() for w in execution.widgets]"
)


def find_data_position(notebook):
    return notebook.evaluate(
        "[bool((p['y'] == newcomb['y']).all()) for p in light.lineup.panels].index(True) + 1"
    )


def read_saved_outputs(notebook, cell):
    return [output["data"] for output in notebook.save()["cells"][cell.index]["outputs"]]


def get_color(locator, name):
    return [
        float(part) for part in re.findall(r"[\d.]+", locator.evaluate(f"e => getComputedStyle(e).{name}"))
    ]


def test_sliders_pick_and_reveal_update_panels_verdict_and_tests(notebook):
    cell = notebook.run_cell(SEEDED)
    lineup = cell.wait_for_view()
    expect(lineup.panels).to_have_count(20)
    expect(cell.node.locator(".ppc-static")).to_be_hidden()

    lineup.move_slider(99)
    expect(lineup.panels).to_have_count(100)
    lineup.move_slider(9)
    lineup.move_slider(19)
    lineup.move_slider(4, TEST_SLIDER)
    assert notebook.evaluate("[light.lineup.replications, light.lineup.test_replications]") == [19, 1000]

    position = find_data_position(notebook)
    lineup.pick_panel(position).click_button("Reveal")
    assert lineup.get_text("heading") == f"You found the data: panel {position}."
    assert "1 in 10" in lineup.get_text("lead")
    assert lineup.get_text("data").split() == [str(position), "data"]
    assert "0 of 1,000" in lineup.get_text("headline")
    expect(lineup.node.get_by_role("img", name="min(y)")).to_be_visible()

    lineup.move_slider(5, TEST_SLIDER)
    assert "0 of 2,000" in lineup.get_text("headline")
    expect(cell.node.locator(".ppc-static")).to_contain_text("0 of 2,000")
    assert "You found the data" in "".join(read_saved_outputs(notebook, cell)[-1]["text/html"])

    lineup.click_button("Deal again")
    expect(lineup.node.locator(".ppc-data, .ppc-test, input[type=radio]:checked")).to_have_count(0)
    assert lineup.get_text("lead").startswith("Not scored")
    lineup.pick_panel(find_data_position(notebook) % 20 + 1).click_button("Reveal")
    assert "this display showed no misfit" in lineup.get_text("lead")


def test_answer_is_absent_from_page_messages_and_file_before_the_reveal(notebook):
    cell = notebook.run_cell(SEEDED)
    lineup = cell.wait_for_view()
    lineup.move_slider(29)
    expect(cell.node.locator(".ppc-static")).to_contain_text("29 replications")

    # Apart from its number and the random URL of its image, each panel's markup is the same.
    markup = lineup.panels.evaluate_all("panels => panels.map(panel => panel.outerHTML)")
    normalized_markup = {
        re.sub(rf'blob:[^"]+|(?<=Panel ){k}|(?<=>){k}', "", text) for k, text in enumerate(markup, 1)
    }
    assert len(normalized_markup) == 1

    def find_answer_leaks():
        state = notebook.evaluate(
            f"[{{k: v for k, v in w.get_state().items() if k not in ('_esm', '_css')}} for w in {WIDGETS_EXPRESSION}]"
        )
        frames = [frame if isinstance(frame, str) else frame.decode("latin-1") for frame in notebook.frames]
        directories = {
            "page": cell.output.inner_html(),
            "state": json.dumps(state),
            "saved": json.dumps(read_saved_outputs(notebook, cell)),
            "messages": "".join(frame for frame in frames if '"_esm"' not in frame),
        }
        texts = {name: re.sub(r"iVBOR[\w+/=]+", "", text) for name, text in directories.items()}
        return {name for name, text in texts.items() if any(marker in text for marker in ANSWER_MARKERS)}

    assert find_answer_leaks() == set()
    assert "image/png" in read_saved_outputs(notebook, cell)[-1]

    # As a control, the same search finds the answer after the reveal.
    lineup.click_button("Reveal")
    expect(cell.node.locator(".ppc-static")).to_contain_text("data are panel")
    assert find_answer_leaks() == {"page", "saved", "messages"}


def test_round_can_be_completed_by_keyboard(notebook):
    lineup = notebook.run_cell(NEWCOMB).wait_for_view()

    def press_keys(*keys):
        for key in keys:
            notebook.page.keyboard.press(key)
            lineup.wait_until_idle()

    lineup.get_slider().focus()
    press_keys("ArrowRight", "ArrowRight")
    expect(lineup.panels).to_have_count(22)
    press_keys("Tab", "Tab", "Space", "ArrowRight", "ArrowDown", "ArrowDown", "ArrowUp", "d", "d")
    assert notebook.evaluate("light.lineup.picked") == 7
    press_keys("Enter")
    expect(lineup.node.locator(".ppc-data")).to_have_count(1)
    press_keys("Enter", "Space", "ArrowRight", "d", "d")
    expect(lineup.node.get_by_role("radio", name="Panel 7")).to_be_focused()
    assert notebook.evaluate("[light.lineup.answer.picked, light.lineup.answer.scored]") == [7, True]
    press_keys("Shift+Tab", "Shift+Tab", "Shift+Tab", "Shift+Tab")
    expect(lineup.node.get_by_role("button", name="Deal again")).to_be_focused()
    press_keys("Enter")
    expect(lineup.node.locator(".ppc-data")).to_have_count(0)


def test_controls_and_python_changes_update_every_view(notebook):
    lineup = notebook.run_cell(NEWCOMB + "\nshow line(y)").wait_for_view()
    lineup.node.get_by_label("Display", exact=True).select_option("line(y)")
    assert "Across: index" in lineup.wait_until_idle().get_text("caption")
    lineup.node.get_by_label("A draw for each panel").click()
    assert "a draw for each panel" in lineup.wait_until_idle().get_text("lead")

    second = notebook.run_cell(
        "light.lineup.replications = 5\nlight.lineup.pick(2)\nlight.lineup"
    ).wait_for_view()
    for view in (lineup, second):
        expect(view.panels).to_have_count(6)
        expect(view.node.get_by_role("radio", name="Panel 2")).to_be_checked()
    second.click_button("Reveal")
    expect(lineup.node.locator(".ppc-test")).to_have_count(1)


def test_widget_follows_dark_theme_and_fits_narrow_window(notebook):
    lineup = notebook.run_cell(NEWCOMB.replace("newcomb", "newcomb --open")).wait_for_view()
    size = notebook.page.viewport_size
    try:
        assert get_color(lineup.node, "color")[0] < 80 < 200 < get_color(lineup.node, "backgroundColor")[0]
        notebook.set_theme("JupyterLab Dark")
        assert get_color(lineup.node, "backgroundColor")[0] < 80 < 200 < get_color(lineup.node, "color")[0]

        notebook.page.set_viewport_size({"width": 420, "height": 900})
        notebook.page.wait_for_function("e => e.clientWidth < 400", arg=lineup.node.element_handle())
        assert lineup.node.evaluate("e => e.scrollWidth <= e.clientWidth")
        assert lineup.panels.first.bounding_box()["width"] > 110
    finally:
        notebook.page.set_viewport_size(size)
        notebook.set_theme("JupyterLab Light")


def test_callback_error_is_shown_as_text_and_widget_recovers(notebook):
    lineup = notebook.run_cell(NEWCOMB).wait_for_view()
    notebook.run_cell("def fail():\n    raise OSError('<b>no disk</b>')\nlight.lineup.deal = fail")
    lineup.click_button("Deal again")
    expect(lineup.node.get_by_role("alert")).to_have_text("OSError: <b>no disk</b>")
    lineup.move_slider(5)
    expect(lineup.panels).to_have_count(6)
    expect(lineup.node.get_by_role("alert")).to_have_count(0)


def test_request_timeout_shows_a_warning_until_the_next_reply(notebook):
    lineup = notebook.run_cell(NEWCOMB).wait_for_view()
    notebook.run_cell(f"widget = {WIDGETS_EXPRESSION}[-1]\nwidget.send = lambda *args, **kwargs: None")
    lineup.node.get_by_role("button", name="Reveal").click()
    expect(lineup.node.get_by_role("alert")).to_contain_text("not answering")
    notebook.run_cell("del widget.send")
    lineup.get_slider().press("ArrowLeft")
    expect(lineup.panels).to_have_count(19)
    expect(lineup.node.get_by_role("alert")).to_have_count(0)


def test_rerunning_a_cell_leaks_no_objects(notebook):
    def count_live_objects():
        kinds = ("Lineup", "LineupWidget", "Layout", "PanelRenderer", "PanelData")
        count = f"[sum(type(o).__name__ == kind for o in gc.get_objects()) for kind in {kinds}]"
        return notebook.evaluate(count, setup="import gc; gc.collect(); gc.collect()")

    cell = notebook.run_cell(NEWCOMB)
    cell.wait_for_view()
    initial_counts = count_live_objects()
    assert all(initial_counts)
    for _ in range(5):
        lineup = cell.run().wait_for_view()
    assert all(
        count <= initial_count
        for count, initial_count in zip(count_live_objects(), initial_counts, strict=True)
    )
    expect(notebook.page.locator(".ppc-lineup")).to_have_count(1)
    assert lineup.get_text("lead").startswith("Not scored")


def test_invalid_model_shows_its_line_and_no_traceback(notebook):
    output = notebook.run_cell(NEWCOMB.replace("Normal", "Nromal")).output
    expect(output).to_contain_text("Did you mean Normal?")
    assert "line 4:  y     ~ Nromal(mu, sigma)" in output.inner_text()
    assert not re.search(r"Traceback|\.py", output.inner_text())


def test_long_fit_shows_a_bar_and_can_be_interrupted(notebook):
    notebook.run_cell(NEWCOMB)
    cell = notebook.run_cell("light.model.fit(ess=10**7)", wait=False)
    expect(cell.node.get_by_role("progressbar")).to_be_visible()
    notebook.interrupt()
    cell.wait_until_done()
    expect(cell.node.get_by_role("progressbar")).to_have_count(0)
    expect(notebook.run_cell("light.model.fit().lineup('hist(y)')").wait_for_view().panels).to_have_count(20)


def test_reload_keeps_the_round_and_restart_shows_static_output(notebook):
    cell = notebook.run_cell(NEWCOMB)
    cell.wait_for_view().move_slider(11)
    cell.wait_for_view().pick_panel(7)
    expect(cell.node.locator(".ppc-static")).to_contain_text("11 replications")
    notebook.reload()
    lineup = cell.wait_for_view()
    expect(lineup.node.get_by_role("radio", name="Panel 7")).to_be_checked()
    expect(lineup.click_button("Reveal").node.locator(".ppc-test")).to_have_count(1)
    expect(cell.node.locator(".ppc-static")).to_contain_text("smallest")
    expect(cell.node.locator(".ppc-static")).to_be_hidden()
    widget_output, static_output = read_saved_outputs(notebook, cell)
    assert "application/vnd.jupyter.widget-view+json" in widget_output
    for expected in (lineup.get_text("heading"), lineup.get_text("headline")):
        assert html.escape(expected) in "".join(static_output["text/html"])

    notebook.restart()
    expect(lineup.node.get_by_role("alert")).to_contain_text("The kernel is gone")
    expect(lineup.get_slider()).to_be_disabled()

    notebook.reload()
    expect(cell.node.get_by_role("img", name="A lineup of 12 panels")).to_be_visible()
    expect(cell.node.get_by_text("model not found")).to_be_hidden()


SCHOOLS = """\
%%ppcheck c --data ppc.datasets.load("eight_schools")
mu  ~ Normal(0, 5)
tau ~ HalfCauchy(5)
theta[school] ~ Normal(mu, tau)
y ~ Normal(theta[school], sigma)
observe y
show dots(y)
test largest = max(y)"""


def test_explorer_switches_nodes_displays_and_forms(notebook):
    lineup = notebook.run_cell(SCHOOLS.replace("--data", "--seed 1 --data")).wait_for_view()
    explorer = lineup.node.locator(".ppc-explorer")
    theta = explorer.get_by_role("switch", name="Redraw theta")
    form = explorer.get_by_label("Form")
    expect(theta).to_be_hidden()
    explorer.get_by_text("Explore").click()
    # Any refit now raises an error.
    notebook.evaluate("None", setup="ppc.Model._fit, ppc.Model.fit = ppc.Model.fit, None")
    try:
        theta.click()
        expect(theta).to_have_attribute("aria-checked", "true")
        expect(explorer.locator(".ppc-graph")).to_contain_text("theta_rep")
        assert "8 new schools" in lineup.wait_until_idle().get_text("caption")
        assert lineup.get_text("lead").startswith("Not scored")

        explorer.get_by_label("Another display").select_option("ecdf(y)")
        expect(explorer.locator(".ppc-statements")).to_have_text('redraw theta\nshow ecdf(y, form="lineup")')
        expect(form.locator("option:enabled")).to_have_count(2)
        form.select_option("panel")
        expect(explorer.get_by_role("img")).to_be_visible()

        lineup.wait_until_idle().click_button("Reveal")
        form.select_option("bands")
        lineup.wait_until_idle()
        initial_p_value = notebook.evaluate("c.tests['largest'].p_value")
        explorer.get_by_role("switch", name="Redraw mu").press("Enter")
        expect(explorer.locator(".ppc-statements")).to_contain_text("redraw mu")
        assert lineup.wait_until_idle().get_text("headline") == notebook.evaluate(
            "c.tests['largest'].headline"
        )
        assert notebook.evaluate("c.tests['largest'].p_value") != initial_p_value

        explorer.get_by_label("Your own display").fill("qq(yy)")
        explorer.get_by_label("Your own display").press("Enter")
        expect(lineup.node.locator(".ppc-error")).to_contain_text("Did you mean y?")
        expect(lineup.panels).to_have_count(20)
    finally:
        notebook.evaluate("None", setup="ppc.Model.fit = ppc.Model._fit")


def open_explore(cell):
    lineup = cell.wait_for_view()
    lineup.node.get_by_text("Explore", exact=True).click()
    return lineup


def get_switch(lineup, name):
    return lineup.node.get_by_role("switch", name=f"Redraw {name}")


def select_option(lineup, label, option):
    lineup.node.get_by_label(label, exact=True).select_option(option)
    lineup.wait_until_idle()


def get_screen(lineup):
    """Return the state of Explore's controls, the text, and the bytes of every image."""
    script = """async (root) => ({
        choices: [...root.querySelectorAll(".ppc-explorer select")].map((select) => select.value),
        switches: [...root.querySelectorAll("[role=switch]")].map((node) => node.ariaChecked),
        text: [...root.querySelectorAll("p")].map((paragraph) => paragraph.textContent),
        images: await Promise.all([...root.querySelectorAll("img")].map(
            async (image) => (await (await fetch(image.src)).bytes()).join(),
        )),
    })"""
    return lineup.wait_until_idle().node.evaluate(script)


def test_explore_statements_appended_to_the_cell_reproduce_the_screen(notebook):
    source = SCHOOLS.replace("--data", "--open --replications 9 --seed 1 --data") + "\nredraw theta"
    cell = notebook.run_cell(source)
    lineup = open_explore(cell)
    select_option(lineup, "Another display", "ecdf(y)")
    select_option(lineup, "Form", "bands")
    get_switch(lineup, "theta").click()
    expected = get_screen(lineup)
    assert expected["choices"] == ["ecdf(y)", "bands"]
    expect(cell.node.locator(".ppc-static img[alt='Over bands']")).to_be_attached()

    copied = open_explore(notebook.run_cell(f"{source}\n{lineup.get_text('statements')}"))
    assert get_screen(copied) == expected


def test_node_that_a_display_redrew_can_be_kept_again(notebook):
    lineup = open_explore(notebook.run_cell(SCHOOLS.replace("--data", "--open --seed 1 --data")))
    expected = lineup.get_text("headline")
    select_option(lineup, "Another display", "batch(theta)")
    select_option(lineup, "Another display", "dots(y)")
    expect(get_switch(lineup, "theta")).to_be_checked()
    get_switch(lineup, "theta").click()
    expect(get_switch(lineup, "theta")).not_to_be_checked()
    assert lineup.wait_until_idle().get_text("headline") == expected
    expect(lineup.node.get_by_role("alert")).to_have_count(0)


def test_keyboard_focus_and_the_verdict_stay_after_each_control(notebook):
    lineup = open_explore(notebook.run_cell(SCHOOLS.replace("--data", "--seed 1 --data"))).pick_panel(3)
    reveal = lineup.node.get_by_role("button", name="Reveal")
    displays = lineup.node.get_by_label("Another display")
    for control, key in [(reveal, "Enter"), (get_switch(lineup, "theta"), "Space"), (displays, "ArrowDown")]:
        control.focus()
        for _ in range(2):
            notebook.page.keyboard.press(key)
            lineup.wait_until_idle()
            expect(control).to_be_focused()
            expect(lineup.node.get_by_role("radio", name="Panel 3")).to_be_checked()
            assert "The chance of a lucky guess was 1 in 20" in lineup.get_text("lead")
    assert len(notebook.evaluate("c.lineup.views")) == 3


@contextmanager
def block_requests(notebook):
    """Keep the kernel busy with the next request of the lineup `c` until the context exits."""
    gate = notebook.path.with_suffix(".gate")
    gate.touch()
    code = f"""
import os, time
def wait_for_gate():
    while os.path.exists({str(gate)!r}):
        time.sleep(0.02)
c.lineup.observe(wait_for_gate)"""
    notebook.evaluate("None", setup=code)
    try:
        yield
    finally:
        gate.unlink()


def test_clicks_while_the_kernel_is_busy_all_apply(notebook):
    lineup = open_explore(notebook.run_cell(SCHOOLS.replace("--data", "--seed 1 --data")))
    with block_requests(notebook):
        lineup.node.get_by_label("Another display").select_option("ecdf(y)")
        lineup.panels.nth(4).click()
    expect(lineup.wait_until_idle().node.get_by_role("radio", name="Panel 5")).to_be_checked()

    with block_requests(notebook):
        for name in ("theta", "mu", "tau"):
            get_switch(lineup, name).click()
    assert lineup.wait_until_idle().get_text("statements").startswith("redraw theta\nredraw mu\nredraw tau\n")

    # A request that fails is reported, although a later one succeeds.
    with block_requests(notebook):
        for name in ("tau", "y", "mu"):
            get_switch(lineup, name).click()
    assert lineup.wait_until_idle().get_text("statements").startswith("redraw theta\nshow")
    expect(lineup.node.get_by_role("alert")).to_contain_text("ecdf(y) involves nothing that is redrawn")


def test_model_shows_as_mathematics_and_as_a_graph(notebook):
    cell = notebook.run_cell(SCHOOLS.replace("ppcheck", "ppmodel"))
    expect(cell.output.locator("mjx-container")).to_be_visible()
    expect(cell.output.locator("mjx-merror")).to_have_count(0)
    expect(cell.output.locator("svg[role=group]")).to_contain_text("theta[school]")
