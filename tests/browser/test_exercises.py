"""Saved files, opened from the disk with no network, and the exercise's widget."""

import json

import numpy as np
import pytest
from browser.lab import ViewPageObject
from examples import NEWCOMB
from playwright.sync_api import expect

import ppc_widgets as ppc

pytestmark = pytest.mark.browser
MARKUP_TEXT = "</script><img src=x onerror=alert(1)> $a$ Zoë"


@pytest.fixture
def open_on_phone(lab):
    """Opens a file in a new offline mobile context, which must log nothing and make no network request."""
    contexts = []
    unexpected_events = []

    def open_file(path):
        contexts.append(
            lab.browser.new_context(
                offline=True, viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True
            )
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: unexpected_events.append(error))
        page.on("console", lambda message: unexpected_events.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:")) or unexpected_events.append(request.url)
            ),
        )
        page.goto(path.as_uri())
        return page, ViewPageObject(page.locator(".ppc-exercise")).wait_until_idle()

    yield open_file
    for context in contexts:
        context.close()
    assert unexpected_events == []


@pytest.fixture(scope="module")
def newcomb_fit():
    return ppc.Model(NEWCOMB + "\ntest smallest = min(y)", ppc.datasets.load("newcomb")).fit(seed=1)


def test_three_students_answer_a_saved_exercise_and_are_graded(open_on_phone, newcomb_fit, tmp_path):
    exercise = ppc.Exercise(
        [ppc.Round(newcomb_fit, MARKUP_TEXT, MARKUP_TEXT), "skew", ppc.Round("skew", rorschach=True)],
        MARKUP_TEXT,
        seed=1,
    )
    (path,) = exercise.save(tmp_path / "week.html", tmp_path / "key.json")
    responses = []
    first, second, _ = (
        record["position"] for record in json.loads((tmp_path / "key.json").read_text())["rounds"].values()
    )
    for name, picks in {
        MARKUP_TEXT: (first, second, 4),
        "=1+1": (first, second % 20 + 1, 4),
        "Cy": (None, second, 5),
    }.items():
        page, view = open_on_phone(path)
        assert view.get_text("heading") == MARKUP_TEXT
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        for pick in picks:
            if pick:
                view.pick_panel(pick).node.get_by_label("Why?").fill(f"because {name}")
                page.reload()
                expect(view.wait_until_idle().panels.nth(pick - 1).locator("input")).to_be_checked()
            page.locator(".ppc-toolbar button").last.click()
        page.get_by_label("Your name").fill(name)
        if name == "Cy":
            assert "round 1" in page.locator(".ppc-stack .ppc-warning").inner_text()
            with page.expect_download() as download:
                view.click_button("Save my response")
            responses.append(tmp_path / download.value.suggested_filename)
            download.value.save_as(responses[-1])
        else:
            responses.append(view.get_text("statements").replace("e", "e\n "))
    grades = ppc.grade(tmp_path / "key.json", responses)
    assert grades.problems == []
    assert {name: score.found for name, score in grades.scores.items()} == {
        MARKUP_TEXT: (True, True, None),
        "=1+1": (True, False, None),
        "Cy": (False, True, None),
    }
    assert [(r.correct, r.viewers) for r in grades.rounds] == [(2, 2), (2, 3), (None, 3)]
    assert (first, MARKUP_TEXT, f"because {MARKUP_TEXT}") in grades.rounds[0].reasons


def test_practice_file_reveals_and_scores_against_chance(open_on_phone, tmp_path):
    exercise = ppc.Exercise(["outliers", "skew", ppc.Round("skew", rorschach=True)], seed=1)
    page, view = open_on_phone(exercise.save(tmp_path / "practice.html")[0])
    first, second, _ = (solution["position"] for solution in exercise.practice[1])
    for pick, expected in (
        (first, "You found the data"),
        (second % 20 + 1, f"panel {second}."),
        (1, "no data"),
    ):
        assert expected in view.pick_panel(pick).click_button("Reveal").get_text("verdict")
        page.locator(".ppc-toolbar button").last.click()
    assert all(
        expected in view.node.inner_text()
        for expected in ("1 of 2 rounds", "0.10 on average", "1 time in 10.")
    )
    assert view.click_button("Start again").panels.locator("input:checked").count() == 0


def test_saved_lineup_has_the_same_panels_and_its_slider(open_on_phone, newcomb_fit, tmp_path):
    lineup = newcomb_fit.lineup(seed=1)
    lineup.save(tmp_path / "one.html")
    _, view = open_on_phone(tmp_path / "one.html")
    assert view.panels.count() == 20
    view.get_slider().fill("4")
    view.get_slider().fill("39")
    lineup.replications = 39
    assert view.panels.count() == 40
    assert "1 time in 5" in view.pick_panel(lineup.reveal().position).click_button("Reveal").get_text(
        "verdict"
    )
    assert "smallest: 0 of 4,000" in view.get_text("test")


def test_widget_keeps_its_answers_in_the_kernel_and_its_progress_over_a_reload(notebook):
    cell = notebook.run_cell(
        "exercise = ppc.Exercise([ppc.Round('skew', explanation='SEC' + 'RET'), 'outliers'])\nexercise"
    )
    view = cell.wait_for_view().pick_panel(notebook.evaluate("exercise.practice[1][0]['position']"))
    assert "SECRET" not in str(notebook.frames) + json.dumps(notebook.save())
    assert "SECRET" in view.click_button("Reveal").get_text("verdict")
    view.click_button("Next")
    notebook.reload()
    assert "Round 2 of 2" in cell.wait_for_view().node.inner_text()


def test_second_tab_preserves_answers_of_first(open_on_phone, newcomb_fit, tmp_path):
    exercise = ppc.Exercise([ppc.Round(newcomb_fit, panels=4)] * 3, seed=1)
    (path,) = exercise.save(tmp_path / "week.html", tmp_path / "key.json")
    first_tab, first_view = open_on_phone(path)
    second_tab = first_tab.context.new_page()
    # A suspended tab receives no storage events.
    second_tab.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
    second_tab.goto(path.as_uri())
    second_view = ViewPageObject(second_tab.locator(".ppc-exercise")).wait_until_idle()
    for pick in (1, 2, 3):
        first_view.pick_panel(pick).node.get_by_label("Why?").fill(f"reason {pick}")
        first_tab.locator(".ppc-toolbar button").last.click()
    first_tab.get_by_label("Your name").fill("Ann")
    first_code = first_view.get_text("statements")
    second_tab.wait_for_function("Object.values(localStorage).some((value) => value.includes('Ann'))")
    second_view.pick_panel(4)
    expect(first_view.node.locator(".ppc-statements")).not_to_have_text(first_code)
    for tab, view in [(first_tab, first_view), (second_tab, second_view)]:
        tab.reload()
        score = ppc.grade(tmp_path / "key.json", view.wait_until_idle().get_text("statements")).scores["Ann"]
        assert (score.picks, score.reasons) == ((4, 2, 3), ("reason 1", "reason 2", "reason 3"))
        assert f"Edition {score.edition}" in view.node.inner_text()


def test_stored_progress_of_an_earlier_version_is_restored(open_on_phone, newcomb_fit, tmp_path):
    """Students' browsers hold progress with exactly these field names. Never update them."""
    exercise = ppc.Exercise([ppc.Round(newcomb_fit, panels=4)] * 2, seed=1)
    page, view = open_on_phone(exercise.save(tmp_path / "practice.html")[0])
    sheet, solutions = exercise.practice
    answers = [
        {"pick": solutions[0]["position"], "reason": "low", "replications": 3, "fewest": 2, "revealed": True},
        {"pick": 3, "reason": "wide", "replications": 3, "fewest": 4, "revealed": False},
    ]
    stored = json.dumps({"student": "", "at": 1, "answers": answers})
    page.evaluate(
        "([key, value]) => localStorage.setItem(key, value)", [f"ppc_widgets {sheet['id']}", stored]
    )
    page.reload()
    assert "Round 2 of 2" in view.wait_until_idle().node.inner_text()
    expect(view.panels.nth(2).locator("input")).to_be_checked()
    expect(view.node.get_by_label("Why?")).to_have_value("wide")
    assert "which a guess does 1 time in 2." in view.click_button("Back").get_text("verdict")


def test_corrected_explanation_replaces_revealed_text(open_on_phone, newcomb_fit, tmp_path):
    def save_page(explanation):
        rounds = [ppc.Round(newcomb_fit, explanation=explanation, panels=4)] * 2
        return ppc.Exercise(rounds, seed=1).save(tmp_path / "practice.html")[0]

    page, view = open_on_phone(save_page("Old text"))
    view.pick_panel(1).click_button("Reveal").click_button("Next")
    assert "Old text" in view.pick_panel(2).click_button("Reveal").get_text("verdict")
    save_page("New text")
    page.reload()
    assert "New text" in view.wait_until_idle().get_text("verdict")
    expect(view.panels.nth(1).locator("input")).to_be_checked()
    assert "New text" in view.click_button("Back").get_text("verdict")


@pytest.mark.parametrize("is_exercise", [False, True])
def test_ready_made_replications_are_not_scored(is_exercise, open_on_phone, tmp_path):
    y, *y_rep = np.random.default_rng(1).normal(size=(20, 30))
    lineup = ppc.lineup(y, y_rep, seed=1)
    path = tmp_path / "one.html"
    if is_exercise:
        exercise = ppc.Exercise([lineup], seed=1)
        exercise.save(path)
        position = exercise.practice[1][0]["position"]
    else:
        lineup.save(path)
        position = lineup.reveal().position
    _, view = open_on_phone(path)
    verdict = view.pick_panel(position).click_button("Reveal").get_text("verdict")
    assert verdict.startswith("You found the data. Not scored: ")
    assert "1 time in" not in verdict
    summary = view.click_button("Finish").node.inner_text()
    assert "No round was scored." in summary
    assert "Guessing" not in summary


def test_reprinted_handout_and_its_answers_show_their_edition(lab, newcomb_fit, tmp_path):
    editions = []
    with lab.browser.new_page() as page:
        for seed in (1, 2):
            for path in ppc.Exercise([ppc.Round(newcomb_fit, panels=4)], seed=seed).handout(
                tmp_path / "paper.html"
            ):
                page.goto(path.as_uri())
                editions.append(page.get_by_text("Edition").inner_text().split()[1])
        page.goto((tmp_path / f"paper-answers-{editions[0]}.html").as_uri())
        expect(page.get_by_text(f"Edition {editions[0]}")).to_be_visible()
    assert editions[0] == editions[1] != editions[2] == editions[3]
