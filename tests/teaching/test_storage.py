"""A save is atomic, keeps answers private, and never destroys answers or responses."""

import errno
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from teaching.helpers import (
    FIT,
    encode_code,
    make_correct_response,
    make_quiz,
    make_response,
    read_directory,
    read_page_data,
)

import ppc_widgets as ppc
from ppc_widgets.teaching.answer_key import AnswerKey


def read_edition(path):
    return re.search(r"Edition ([A-Z]{6})", path.read_text())[1]


def test_second_handout_preserves_first_answers(tmp_path):
    """Both pages name their edition, and an earlier edition's answer sheet is kept under that name."""
    page_path, answers_path = make_quiz(1).handout(tmp_path / "paper.html")
    first_edition = read_edition(page_path)
    expected_answers = answers_path.read_text()
    assert read_edition(answers_path) == first_edition
    for _ in range(2):  # the same edition again is not archived
        make_quiz(2).handout(page_path)
    assert read_edition(page_path) == read_edition(answers_path) != first_edition
    assert (tmp_path / f"paper-answers-{first_edition}.html").read_text() == expected_answers
    assert len(read_directory(tmp_path)) == 3


def test_answer_sheet_without_edition_is_archived(tmp_path):
    expected_answers = b"<h1>Answers: Week 1</h1><section><h2>1. Panel 7</h2></section>"
    (tmp_path / "paper-answers.html").write_bytes(expected_answers)
    make_quiz(1).handout(tmp_path / "paper.html")
    assert expected_answers in read_directory(tmp_path).values()


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    (page_path,) = make_quiz(1).save(directory / "graded.html", directory / "key.json")
    make_quiz(1).handout(directory / "paper.html")
    submitted = encode_code(make_correct_response(directory / "key.json", page_path, "Ann"))
    (directory / "form.csv").write_text(f"time,code\n9:00,{submitted}\n")
    (directory / "mail.html").write_text(f"<p>{submitted}</p>")
    return directory


DESTRUCTIVE_WRITES = {
    "practice over graded": lambda: make_quiz(2).save("graded.html"),
    "lineup over graded": lambda: FIT.lineup(seed=1).save("graded.html"),
    "practice over handout": lambda: make_quiz(2).save("paper.html"),
    "practice over answers": lambda: make_quiz(2).save("paper-answers.html"),
    "practice over responses": lambda: make_quiz(2).save("mail.html"),
    "student page over answers": lambda: make_quiz(2).save(
        "paper.html", "key.json", students=["A", "Answers"]
    ),
    "handout over answers": lambda: make_quiz(2).handout("paper-answers.html"),
    "answers over graded": lambda: make_quiz(2).handout("new.html", "graded.html"),
    "answers over handout": lambda: make_quiz(2).handout("new.html", "paper.html"),
    "grades over key": lambda: ppc.grade("key.json", "form.csv").to_csv("key.json"),
    "grades over responses": lambda: ppc.grade("key.json", "form.csv").to_csv("form.csv"),
}


@pytest.mark.parametrize("case", DESTRUCTIVE_WRITES)
def test_write_that_destroys_or_exposes_answers_is_refused(case, course_directory, monkeypatch):
    monkeypatch.chdir(course_directory)
    expected_files = read_directory(course_directory)
    with pytest.raises(ppc.ModelError, match="holds"):
        DESTRUCTIVE_WRITES[case]()
    assert read_directory(course_directory) == expected_files


@pytest.mark.skipif(os.name != "posix", reason="Requires symbolic links.")
def test_key_linked_to_page_path_is_refused(tmp_path):
    (tmp_path / "key.json").symlink_to(tmp_path / "quiz.html")
    with pytest.raises(ppc.ModelError, match="Two output files"):
        make_quiz(1).save(tmp_path / "quiz.html", tmp_path / "key.json")
    assert not (tmp_path / "quiz.html").exists()


@pytest.mark.skipif(os.name != "posix", reason="Requires POSIX file modes.")
def test_answers_are_private_and_existing_modes_are_preserved(tmp_path, request):
    previous_umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(previous_umask))
    key_path = tmp_path / "key.json"
    make_quiz(1).save(tmp_path / "a.html", key_path)
    make_quiz(1).handout(tmp_path / "paper.html")
    ppc.grade(key_path, []).to_csv(tmp_path / "grades.csv")
    assert {name: (tmp_path / name).stat().st_mode & 0o777 for name in read_directory(tmp_path)} == {
        "key.json": 0o600,
        "paper-answers.html": 0o600,
        "grades.csv": 0o600,
        "a.html": 0o644,
        "paper.html": 0o644,
    }
    for mode in (0o600, 0o640):
        key_path.chmod(mode)
        make_quiz(mode).save(tmp_path / "b.html", key_path)
        assert key_path.stat().st_mode & 0o777 == mode


def test_concurrent_saves_preserve_both_sheets(tmp_path, monkeypatch):
    """Both threads generate their sheets after reading the empty key, and the key ends with the sheets of both."""
    barrier = threading.Barrier(2, timeout=60)
    add_sheet = AnswerKey.add_sheet

    def add_sheet_and_wait(*arguments):
        add_sheet(*arguments)
        barrier.wait()

    monkeypatch.setattr(AnswerKey, "add_sheet", add_sheet_and_wait)
    key_path = tmp_path / "key.json"
    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(make_quiz(n).save, tmp_path / f"{n}.html", key_path) for n in (1, 2)]
    assert set(AnswerKey.read(key_path).sheets) == {
        read_page_data(f.result()[0])["sheet"]["id"] for f in futures
    }


def test_missing_output_directories_are_created(tmp_path):
    key_path = tmp_path / "private/key.json"
    paths = make_quiz(1).save(tmp_path / "site/week/quiz.html", key_path)
    paths += make_quiz(1).handout(tmp_path / "print/paper.html", tmp_path / "answers/paper.html")
    ppc.grade(key_path, []).to_csv(tmp_path / "grades/all.csv")
    assert all(path.is_file() for path in [*paths, key_path, tmp_path / "grades/all.csv"])


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(OSError(errno.ENOSPC, "No space left"), ppc.ModelError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failure_among_student_files_changes_nothing(error, expected_type, tmp_path, monkeypatch):
    make_quiz(1).save(tmp_path / "quiz.html", tmp_path / "key.json", students=3)
    expected_files = read_directory(tmp_path)
    monkeypatch.setattr(os, "fsync", Mock(side_effect=[None, None, None, error]))
    with pytest.raises(expected_type):
        make_quiz(2).save(tmp_path / "quiz.html", tmp_path / "key.json", students=5)
    assert read_directory(tmp_path) == expected_files


def test_to_csv_archives_only_rows_that_would_be_lost(saved_exercise, tmp_path):
    key_path, sheet, picks = saved_exercise
    csv_path = tmp_path / "grades.csv"
    for names in ("A", "AB"):
        ppc.grade(key_path, [make_response(sheet, name, picks) for name in names]).to_csv(csv_path)
    (expected_content,) = read_directory(tmp_path).values()
    ppc.grade(key_path, []).to_csv(csv_path)
    assert [path.read_bytes() for path in tmp_path.glob("grades-previous-*.csv")] == [expected_content]
