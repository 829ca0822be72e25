"""The forms of input that `grade` accepts."""

import csv
import io
import json
import math
import textwrap
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from teaching.helpers import (
    FIT,
    encode_code,
    make_response,
    read_page_data,
)

import ppc_widgets as ppc


def test_codes_are_read_from_lists_text_tables_and_files(saved_exercise, tmp_path):
    key, sheet, correct_picks = saved_exercise
    codes = [encode_code(make_response(sheet, name, correct_picks)) for name in "AB"]
    form = pd.DataFrame({"time": ["1.2.27", "2.2.27"], "code": codes, "n": [1, 2]})
    form.to_csv(tmp_path / "form.csv")
    for responses_input in (
        codes,
        "\n".join(codes),
        form,
        form.code,
        tmp_path / "form.csv",
        str(tmp_path / "form.csv"),
    ):
        grades = ppc.grade(key, responses_input)
        assert (list(grades.scores), grades.problems) == (["A", "B"], [])
    assert list(ppc.grade(key, {"Alex R": codes[0], "Alex T": codes[0]}).scores) == ["Alex R", "Alex T"]
    assert len(ppc.grade(key, [codes[0], None, math.nan, "gone.json"]).problems) == 3


def test_every_response_in_mixed_text_is_counted_or_reported(saved_exercise, tmp_path):
    key, sheet, correct_picks = saved_exercise
    a, b, c, d = (make_response(sheet, name, correct_picks) for name in "ABCD")
    parts = [encode_code(a), json.dumps(b), encode_code(c)[1:], encode_code(d)[30:]]
    pd.DataFrame({"answer": parts}).to_csv(tmp_path / "form.csv")
    for responses_input in ("\n".join([*parts, "see notes.txt"]), tmp_path / "form.csv"):
        grades = ppc.grade(key, responses_input)
        assert (list(grades.scores), len(grades.problems)) == (["A", "B", "C"], 1)
    named = {"Ann Lee": encode_code(a), "Ann Wu": encode_code(a), "Bo": None}
    for responses_input in (named, pd.Series(named)):
        grades = ppc.grade(key, responses_input)
        assert (list(grades.scores), [p.student for p in grades.problems]) == (["Ann Lee", "Ann Wu"], ["Bo"])


def test_directory_name_typed_by_a_student_is_not_opened(saved_exercise, tmp_path, monkeypatch):
    key, sheet, picks = saved_exercise
    (tmp_path / "ann.json").write_text(json.dumps(make_response(sheet, "Ann", picks)))
    monkeypatch.chdir(tmp_path)
    for responses_input in (pd.Series({"Bob": "."}), {"Bob": str(tmp_path)}, ["."]):
        grades = ppc.grade(key, responses_input)
        assert (grades.scores, len(grades.problems)) == ({}, 1)
    assert list(ppc.grade(key, ".").scores) == list(ppc.grade(key, [tmp_path]).scores) == ["Ann"]
    with pytest.raises(ppc.ModelError, match="no file or directory 'responses'"):
        ppc.grade(key, "responses")


def test_mapping_keys_are_student_names_and_table_columns_are_not(tmp_path):
    key = tmp_path / "key.json"
    (path,) = ppc.Exercise([ppc.Round(FIT, panels=3)]).save(tmp_path / "quiz.html", key)
    one, other = (
        encode_code(make_response(read_page_data(path)["sheet"]["id"], "ann", [pick])) for pick in (1, 2)
    )
    for responses_input, names in [
        ({"Lee": [one], "Wu": [other]}, ["Lee", "Wu"]),
        ({"Lee": [one, one], "Wu": [other]}, ["Lee", "Wu"]),
        (pd.Series([one, other], pd.Index([7, 8], name="id")), ["7", "8"]),
        ({"time": ["9:00"], "code": [one]}, ["ann"]),
        ([{"time": "9:00", "code": one}], ["ann"]),
    ]:
        assert list(ppc.grade(key, responses_input).scores) == names
    with pytest.raises(ppc.ModelError, match="no file or directory"):
        ppc.grade(key, str(tmp_path / ("responses" * 10)))


@pytest.mark.parametrize("file_count", [1, 2])
@pytest.mark.parametrize("path_type", [Path, str])
def test_screenshot_under_one_name_affects_no_other(saved_exercise, file_count, path_type, tmp_path):
    key_path, sheet, picks = saved_exercise
    (tmp_path / "Cy").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\xff")
    for name in ("Ann", "Bo"):
        (tmp_path / name).write_text(json.dumps(make_response(sheet, "me", picks)))
    files = {name: [path_type(tmp_path / name)] * file_count for name in ("Ann", "Bo", "Cy")}
    grades = ppc.grade(key_path, files)
    assert {name: score.correct for name, score in grades.scores.items()} == {"Ann": 2, "Bo": 2}
    assert {problem.student for problem in grades.problems if "no response" in problem.reason} == {"Cy"}


def make_dict_reader(codes):
    return csv.DictReader(["time,format,code", *(f"9:00,online,{submitted}" for submitted in codes)])


def write_file(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)
    return name


INPUT_FORMS = {  # the directory "in" holds the responses of A and B, and `codes` those of C and D
    "directory and codes": lambda codes: ["in", *codes],
    "directory and list": lambda codes: [Path("in"), codes],
    "pandas": lambda codes: [Path("in"), pd.DataFrame({"code": codes})],
    "repeated column": lambda codes: ["in", pd.DataFrame([["9:00", c] for c in codes], columns=["x", "x"])],
    "polars": lambda codes: ("in", pl.DataFrame({"code": codes})),
    "arrow": lambda codes: ["in", pa.table({"code": codes})],
    "arrow column": lambda codes: ["in", pa.chunked_array([codes])],
    "columns": lambda codes: ["in", {"time": ["9:00", "9:05"], "code": codes}],
    "nested reader": lambda codes: ["in", make_dict_reader(codes)],
    "reader": lambda codes: make_dict_reader(
        [*codes, *(encode_code(json.loads(p.read_text())) for p in Path("in").iterdir())]
    ),
    "rows": lambda codes: ["in", *make_dict_reader(codes)],
    "generator": lambda codes: (item for item in ["in", *codes]),
    "open file": lambda codes: ["in", io.StringIO(textwrap.fill(" ".join(codes)))],
    "utf-16": lambda codes: ["in", write_file("form.csv", "\n".join(["code", *codes]), "utf-16")],
    "json export": lambda codes: ["in", write_file("form.json", json.dumps({"submissions": codes}))],
    "names": lambda codes: {"A": "in/A.json", "B": [Path("in/B.json")], "C": codes[0], "D": [codes[1]]},
}


@pytest.mark.parametrize("form", INPUT_FORMS)
def test_every_input_form_is_counted(form, named_class, tmp_path, monkeypatch):
    key_path, responses = named_class
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for submitted in responses[:2]:
        write_file(f"in/{submitted['student']}.json", json.dumps(submitted))
    grades = ppc.grade(key_path, INPUT_FORMS[form]([encode_code(submitted) for submitted in responses[2:]]))
    assert {name: score.correct for name, score in grades.scores.items()} == dict.fromkeys("ABCD", 1)
    assert (grades.problems, grades.absent) == ([], [])


@pytest.mark.parametrize(
    "bad_item",
    [
        "a\0.json",
        "\ud800.txt",
        "[" * 5000,
        "x" * 200_000,
        'id="ppc-data"',
        "..",
        b"\xff\xfe\0",
        [],
        [[1], 2],
        pd.NA,
    ],
    ids=lambda item: ascii(item)[:16],
)
def test_bad_item_affects_no_other_response(bad_item, named_class, tmp_path):
    key_path, responses = named_class
    submitted = json.dumps(responses[0])
    table = pd.DataFrame({"answer": [ascii(bad_item), submitted]})
    table.to_csv(tmp_path / "form.csv")
    for responses_input in (
        [bad_item, submitted],
        {"B": bad_item, "A": submitted},
        {"B": [bad_item], "A": [submitted]},
        f"{bad_item}\n{submitted}",
        tmp_path / "form.csv",
    ):
        assert {
            name: score.correct for name, score in ppc.grade(key_path, responses_input).scores.items()
        } == {"A": 1}
    assert {
        problem.student for problem in ppc.grade(key_path, {"B": [bad_item], "A": [submitted]}).problems
    } == {"B"}
