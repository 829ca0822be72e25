"""Which responses count, and under which name."""

import json
import re

import pytest
from teaching.helpers import (
    encode_code,
    make_correct_response,
    make_response,
)

import ppc_widgets as ppc


def test_invalid_and_duplicate_responses_are_reported_and_others_are_scored(saved_exercise, tmp_path):
    key, sheet, correct_picks = saved_exercise
    valid_code = encode_code(make_response(sheet, "Ann", correct_picks))
    files = {
        "a.json": "\ufeff" + json.dumps(make_response(sheet, "Bo", [None, correct_picks[1], 3])),
        "b.txt": "Hi!\r\n> "
        + "\r\n> ".join(re.findall(".{1,40}", valid_code)).replace("e", "e\u00a0")
        + "\r\nThanks",
        "c.txt": valid_code,
        "d.txt": encode_code(make_response(sheet, "Cut", correct_picks))[:-30],
        "e.json": json.dumps(make_response(sheet, "Stump", correct_picks))[:-9],
        "f.json": json.dumps(make_response("0" * 16, "Foreign", correct_picks)),
        "g.json": json.dumps(make_response(sheet, "Edited", [21, 1, 1])),
        "h.json": json.dumps(make_response(sheet, "Future", correct_picks, version=2)),
        "i.json": json.dumps(make_response(sheet, " bo", correct_picks, finished="2027")),
        "j.json": "",
        "k.json": key.read_text(),
        "l.json": json.dumps(make_response(sheet, "Odd", ["1", 1, 1])),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    grades = ppc.grade(key, tmp_path)
    assert {name: (s.correct, s.rounds, s.chance) for name, s in grades.scores.items()} == {
        "Ann": (2, 2, 0.1),
        "bo": (2, 2, 0.1),
    }
    assert {(p.source, p.student) for p in grades.problems} == {
        ("a.json", "bo"), ("b.txt", "Ann"), ("d.txt", "Cut"), ("e.json", "Stump"), ("f.json", "Foreign"),
        ("g.json", "Edited"), ("h.json", "Future"), ("j.json", ""), ("k.json", ""), ("l.json", "Odd"),
    }  # fmt: skip
    assert len(grades.problems) == 10
    assert "This is a key" in repr(grades)
    assert "This one found 1" in repr(grades)


@pytest.mark.parametrize(
    ("names", "expected_name"), [("BAC", "A"), (["x@u", "A"], "A"), (["a@u", "b@u"], "a@u")]
)
def test_named_sheet_counts_under_one_name(named_class, names, expected_name):
    key_path, responses = named_class
    grades = ppc.grade(key_path, dict.fromkeys(names, encode_code(responses[0])))
    assert (list(grades.scores), grades.absent) == ([expected_name], ["B", "C", "D"])
    assert {problem.student for problem in grades.problems} == set(names) - {expected_name}
    assert grades.rounds[0].p_value == pytest.approx(1 / 4)


def test_numbered_sheet_with_own_data_has_one_vote(tmp_path):
    key_path = tmp_path / "key.json"
    exercise = ppc.Exercise([ppc.Round("skew", panels=4)], seed=1)
    (page_path,) = exercise.save(tmp_path / "quiz.html", key_path, students=1, own_data=True)
    ann, bob = (make_correct_response(key_path, page_path, name) for name in ("Ann", "Bob"))
    grades = ppc.grade(key_path, {"Al": ann, "Ann": ann, "Bob": bob})
    assert (list(grades.scores), [problem.student for problem in grades.problems]) == (["Ann", "Bob"], ["Al"])
    assert grades.rounds[0].p_value == pytest.approx(1 / 4)


def test_no_responses_lists_every_named_student_as_absent(named_class):
    assert ppc.grade(named_class[0], []).absent == ["A", "B", "C", "D"]
