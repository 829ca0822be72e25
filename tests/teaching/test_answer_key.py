"""Keys, responses and codes of format version 1 stay readable."""

import json

import pytest
from teaching.helpers import (
    FORMAT_V1,
    encode_code,
    make_quiz,
    make_response,
)

import ppc_widgets as ppc


def test_minimal_version_1_key_and_code_are_graded(tmp_path):
    record = {"title": "T", "number": 1, "question": "Q", "explanation": "", "setting": "s", "shared": True}
    record |= {"doubt": "", "position": 1, "frame": "", "panels": ["", "", ""]}
    sheets = {"ab": {"exercise": "e", "student": "", "rounds": [{"round": "r", "order": [3, 1, 2]}]}}
    stored = {"format": "ppc_widgets key", "version": 1, "sheets": sheets, "rounds": {"r": record}}
    (tmp_path / "key.json").write_text(json.dumps(stored))
    grades = ppc.grade(tmp_path / "key.json", encode_code(make_response("ab", "A", [2])))
    assert (grades.scores["A"].found, grades.rounds[0].p_value) == ((True,), 1 / 3)


def test_stored_version_1_key_response_and_code_are_graded_in_full():
    """The stored files were written by `Exercise.save` and by a saved page in Chromium. Never regenerate them."""
    grades = ppc.grade(
        FORMAT_V1 / "key.json", [FORMAT_V1 / "response.json", (FORMAT_V1 / "code.txt").read_text()]
    )
    assert {name: (s.picks, s.found, s.reasons) for name, s in grades.scores.items()} == {
        "Bo": ((2, 2), (False, None), ("wide", "")),
        "Zoë": ((2, 2), (True, None), ("lopsided – très", "")),
    }
    assert (grades.absent, grades.problems) == (["Cy"], [])
    assert [(r.position, r.votes.tolist()) for r in grades.rounds] == [(3, [1, 0, 1]), (None, [2, 0])]
    assert grades.rounds[0].p_value == pytest.approx(2 / 3)
    html = grades._repr_html_()
    assert "A long right tail." in html
    for record in json.loads((FORMAT_V1 / "key.json").read_text())["rounds"].values():
        assert all(image_url in html for image_url in [record["frame"], *record["panels"]])


def test_saving_to_stored_version_1_key_keeps_its_sheets(tmp_path):
    key_path = FORMAT_V1.joinpath("key.json").copy_into(tmp_path)
    make_quiz(1).save(tmp_path / "quiz.html", key_path)
    actual = ppc.grade(key_path, FORMAT_V1 / "response.json")
    assert (
        actual._repr_html_() == ppc.grade(FORMAT_V1 / "key.json", FORMAT_V1 / "response.json")._repr_html_()
    )
