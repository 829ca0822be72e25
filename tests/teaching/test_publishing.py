"""The content of saved pages, handouts and keys."""

import csv
import hashlib
import json
import re

import numpy as np
import pytest
from teaching.helpers import (
    FIT,
    make_quiz,
    make_response,
    read_data_positions,
    read_page_data,
)

import ppc_widgets as ppc
from ppc_widgets.runtime.rng import create_rng
from ppc_widgets.teaching import exercise as exercise_module
from ppc_widgets.teaching.exercise import generate_round_images
from ppc_widgets.teaching.sheet import build_sheet, build_sheet_round


def test_graded_page_depends_on_data_position_only_through_image_order(tmp_path, monkeypatch):
    texts = []
    for shift in (0, 7, 19):
        monkeypatch.setattr(
            exercise_module,
            "sample_panel_order",
            lambda size, _, shift=shift: np.roll(range(size), shift).tolist(),
        )
        exercise = ppc.Exercise([ppc.Round(FIT, explanation="SECRET"), "outliers"], rorschach=1, seed=1)
        key_path = tmp_path / f"{shift}.json"
        (path,) = exercise.save(tmp_path / "week.html", key_path)
        positions = read_data_positions(key_path, read_page_data(path)["sheet"]["id"])
        assert set(positions) == {shift + 1, None}
        texts.append(path.read_text(encoding="utf-8"))
    assert len({len(text.encode()) for text in texts}) == 1
    assert len(set(texts)) == 3
    assert len({re.sub(r"data:image/png[^\"]+", "", text) for text in texts}) == 1
    assert len({tuple(sorted(re.findall(r"data:image/png[^\"]+", text))) for text in texts}) == 1
    assert "SECRET" not in texts[0]
    assert read_page_data(path)["solutions"] is None
    # A Rorschach round has the same fields as the others.
    assert len({tuple(sheet_round) for sheet_round in read_page_data(path)["sheet"]["rounds"]}) == 1


def test_key_locates_the_data_image_on_every_sheet(tmp_path):
    exercise = ppc.Exercise([FIT, "extra zeros"], seed=1)
    key = tmp_path / "key.json"
    paths = exercise.save(tmp_path / "w.html", key, students=["Zoë", "../a/b", "a b", "C"], own_data=True)
    assert {path.parent for path in paths} == {tmp_path}
    shared_data_urls = set()
    simulated_data_urls = set()
    distinct_positions = set()
    responses = []
    for path in paths:
        sheet = read_page_data(path)["sheet"]
        positions = read_data_positions(key, sheet["id"])
        shared_data_urls.add(sheet["rounds"][0]["panels"][positions[0] - 1])
        simulated_data_urls.add(sheet["rounds"][1]["panels"][positions[1] - 1])
        distinct_positions.add(tuple(positions))
        responses.append(make_response(sheet["id"], "", positions))
    expected_url = generate_round_images(exercise.spec, "graded")[0].panel_urls[0]
    assert shared_data_urls == {expected_url}
    assert len(simulated_data_urls) == len(distinct_positions) == 4

    grades = ppc.grade(key, responses[:3])
    assert {name: score.correct for name, score in grades.scores.items()} == {"Zoë": 2, "../a/b": 2, "a b": 2}
    assert grades.absent == ["C"]
    assert [result.p_value for result in grades.rounds] == pytest.approx([1 / 20, 1 / 20**3])


def test_second_save_preserves_answers_of_earlier_sheets(tmp_path):
    key = tmp_path / "key.json"
    sheets = []
    for _ in range(2):
        sheets.append(read_page_data(ppc.Exercise(["skew"]).save(tmp_path / "w.html", key)[0])["sheet"]["id"])
    grades = ppc.grade(
        key, [make_response(sheet, sheet, read_data_positions(key, sheet)) for sheet in sheets]
    )
    assert [score.correct for score in grades.scores.values()] == [1, 1]
    other = tmp_path / "notes.json"
    other.write_text("[1]")
    with pytest.raises(ppc.ModelError, match="not a key"):
        ppc.Exercise(["skew"]).save(tmp_path / "w.html", other)
    assert other.read_text() == "[1]"


def test_handout_omits_answers_and_answer_sheet_has_them(tmp_path):
    handout, answers = ppc.Exercise([ppc.Round(FIT, explanation="SECRET")], rorschach=1).handout(
        tmp_path / "h.html"
    )
    assert (handout.read_text().count("<img"), "SECRET" in handout.read_text()) == (2, False)
    assert re.search(r"Panel \d+</h2><p>SECRET", answers.read_text())
    assert "No data" in answers.read_text()


def test_rorschach_twin_shares_no_precomputed_panel(tmp_path):
    y, *replicated = np.random.default_rng(1).normal(size=(40, 50))
    exercise = ppc.Exercise([ppc.lineup(y, replicated, "line(y)")], rorschach=1)
    (path,) = exercise.save(tmp_path / "w.html", tmp_path / "k.json")
    first, second = (sheet_round["panels"] for sheet_round in read_page_data(path)["sheet"]["rounds"])
    assert len({*first, *second}) == 40
    with pytest.raises(ppc.ModelError, match="need 39 replications, and have 38"):
        ppc.Exercise([ppc.lineup(y, replicated[1:], "line(y)")], rorschach=1)


def test_user_text_is_escaped_in_pages_grades_and_csv(saved_exercise, tmp_path):
    key, sheet, correct_picks = saved_exercise
    grades = ppc.grade(
        key,
        [
            make_response(sheet, "=1+1", correct_picks, "</script><img src=x>"),
            make_response(sheet, "<b>", correct_picks, " @SUM(1)\ud800"),
        ],
    )
    assert not re.search("<img src=x|</script|<td[^>]*><b>", grades._repr_html_())
    grades.to_csv(tmp_path / "g.csv")
    rows = list(csv.DictReader((tmp_path / "g.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["student"], row["round 1 reason"]) for row in rows] == [
        ("<b>", "' @SUM(1)?"),
        ("'=1+1", "</script><img src=x>"),
    ]
    markup = "</script><!--<img src=x>"
    exercise = ppc.Exercise([ppc.Round("skew", markup, markup, markup)], markup)
    for path in [*exercise.save(tmp_path / "p.html"), *exercise.handout(tmp_path / "h.html")]:
        assert "<img src=x" not in path.read_text(encoding="utf-8")
    assert read_page_data(tmp_path / "p.html")["sheet"]["title"] == markup


def test_oversized_student_list_is_refused_without_reading_it_all(tmp_path):
    names = (f"s{index}" for index in range(30_000))
    with pytest.raises(ppc.ModelError, match="from 1 to 2,000 names"):
        make_quiz(1).save(tmp_path / "a.html", tmp_path / "key.json", students=names)
    assert next(names) == "s2001"


def test_sheet_id_is_stable_for_the_same_content():
    """Browsers store progress under this id. It must stay the hash of these fields, in this order."""
    sheet_round = {
        "question": "Q",
        "hint": "",
        "caption": "",
        "frame": "f",
        "panels": ["a", "b"],
        "columns": [1, 2],
    }
    content = {"title": "T", "lead": "L", "graded": True, "student": "Ann", "rounds": [sheet_round]}
    digest = hashlib.sha256(create_rng(1, "id").bytes(16) + json.dumps(content).encode())
    expected_id = digest.hexdigest()[:16]
    rounds = [build_sheet_round("Q", "", "", "f", ["b", "a"])]
    assert build_sheet("T", "L", rounds, 1, is_graded=True, student="Ann")["id"] == expected_id
