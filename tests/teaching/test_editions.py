"""Several editions and exercises in one key."""

import json
import re

import pandas as pd
import pytest
from teaching.helpers import (
    FIT,
    encode_code,
    make_correct_response,
    make_quiz,
    make_response,
    read_page_data,
)

import ppc_widgets as ppc


def test_editions_are_labeled_and_have_separate_columns(tmp_path):
    key_path = tmp_path / "key.json"
    responses = []
    editions = {}
    for seed, name in enumerate(["Zoe", "Late"]):
        (page_path,) = make_quiz(seed, rorschach=1).save(tmp_path / "quiz.html", key_path, students=[name])
        responses.append(make_correct_response(key_path, page_path))
        editions[name] = read_page_data(page_path)["sheet"]["edition"]
    grades = ppc.grade(key_path, responses)
    assert {name: score.edition for name, score in grades.scores.items()} == editions
    labels = [f"{number} (edition {edition})" for edition in editions.values() for number in (1, 2)]
    assert re.findall(r"\d \(edition \w+\)", repr(grades)) == labels
    assert all(f"<b>{label}. " in grades._repr_html_() for label in labels)
    grades.to_csv(tmp_path / "grades.csv")
    table = pd.read_csv(tmp_path / "grades.csv", index_col="student")
    assert table["edition"].to_dict() == editions
    for name, edition in editions.items():
        assert list(table[f"round 1 (edition {edition}) pick"].dropna().index) == [name]


@pytest.mark.parametrize("seeds", [(1, 1), (1, 2)])
@pytest.mark.parametrize(
    ("second_roster", "expected_absent"),
    [
        (["Ann", "Bob", "Cy"], ["Ann", "Bob", "Cy"]),
        (["Late"], ["Ann", "Bbo", "Cy", "Late"]),
        (["Ann", "Cy"], ["Ann", "Bbo", "Cy"]),
    ],
)
def test_only_a_corrected_roster_withdraws_names(seeds, second_roster, expected_absent, tmp_path):
    key_path = tmp_path / "key.json"
    paths = make_quiz(seeds[0]).save(tmp_path / "quiz.html", key_path, students=["Ann", "Bbo", "Cy"])
    submitted = make_correct_response(key_path, paths[1])
    make_quiz(seeds[1]).save(tmp_path / "quiz.html", key_path, students=second_roster)
    assert ppc.grade(key_path, []).absent == expected_absent
    assert ppc.grade(key_path, submitted).scores["Bbo"].correct == 1


def test_corrected_explanation_keeps_edition_and_votes_together(tmp_path):
    key_path = tmp_path / "key.json"
    responses = []
    for name, explanation in [("Ann", "Old text"), ("Late", "New text")]:
        exercise = ppc.Exercise([ppc.Round(FIT, panels=3, explanation=explanation)], seed=1)
        (page_path,) = exercise.save(tmp_path / "quiz.html", key_path, students=[name])
        responses.append(make_correct_response(key_path, page_path))
    grades = ppc.grade(key_path, responses)
    assert [(result.correct, result.viewers) for result in grades.rounds] == [(2, 2)]
    assert "New text" in grades._repr_html_()


def test_two_exercises_in_one_key_each_give_a_score(tmp_path):
    paths = [
        ppc.Exercise([name], name).save(tmp_path / "w.html", tmp_path / "k.json")[0].read_text()
        for name in ("skew", "outliers")
    ]
    sheets = json.loads((tmp_path / "k.json").read_text())["sheets"]
    assert all(sheet in text for sheet, text in zip(sheets, paths, strict=True))
    assert sorted(
        ppc.grade(tmp_path / "k.json", [make_response(sheet, "A", [1]) for sheet in sheets]).scores
    ) == [
        "A (1: skew)",
        "A (2: outliers)",
    ]
    with pytest.raises(ppc.ModelError, match="list of names"):
        ppc.Exercise(["skew"]).save(
            tmp_path / "w.html", tmp_path / "k.json", students=pd.DataFrame({"name": ["A"]})
        )


def test_exercises_with_different_file_names_have_separate_scores_and_absentees(tmp_path):
    sheets = [
        [
            read_page_data(path)["sheet"]["id"]
            for path in ppc.Exercise([ppc.Round(FIT, panels=3)], "Quiz").save(
                tmp_path / file, tmp_path / "k.json", students=["Ann Lee", "Bob"]
            )
        ]
        for file in ("one.html", "two.html", "one.html")
    ]
    (ann, _), (ann_again, _), (_, bob) = (
        [make_response(sheet, "", [1]) for sheet in week] for week in sheets
    )
    grades = ppc.grade(tmp_path / "k.json", [ann, bob, ann_again])
    assert sorted(grades.scores) == ["Ann Lee (1: Quiz)", "Ann Lee (2: Quiz)", "Bob (1: Quiz)"]
    assert (grades.absent, grades.problems) == (["Bob (2: Quiz)"], [])
    for name in ("ann lee", "ann@school"):
        assert ppc.grade(tmp_path / "k.json", {name: encode_code(ann)}).absent == ["Bob"]


def test_exercises_with_different_round_counts_are_scored_separately(tmp_path):
    key = tmp_path / "key.json"
    codes = []
    for count in (1, 2):
        (tmp_path / str(count)).mkdir()
        (path,) = ppc.Exercise([ppc.Round(FIT, panels=3)] * count).save(tmp_path / f"{count}/quiz.html", key)
        codes.append(encode_code(make_response(read_page_data(path)["sheet"]["id"], "Ann", [1] * count)))
    assert len(ppc.grade(key, codes).scores) == 2
