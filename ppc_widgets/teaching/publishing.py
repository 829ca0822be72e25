"""Saving an exercise: as a practice page, as graded pages with their answer key, or as a handout with its answers."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from ppc_widgets.errors import ModelError
from ppc_widgets.runtime import progress
from ppc_widgets.teaching import html_export
from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.exercise import (
    ExerciseSpec,
    build_exercise_sheet,
    derive_exercise_edition,
    generate_round_images,
    shuffle_rounds,
)
from ppc_widgets.teaching.html_export import PageKind, validate_replaceable
from ppc_widgets.teaching.rounds import PanelImages
from ppc_widgets.teaching.sheet import Sheet, Solution, compute_json_id
from ppc_widgets.teaching.storage import lock_file, write_files


def save_practice_page(path: Path, sheet: Sheet, solutions: Sequence[Solution]) -> None:
    """Write `sheet` to `path` as a page that contains its `solutions`."""
    validate_replaceable(path, PageKind.PRACTICE)
    write_files([html_export.render_page(path, sheet, solutions)])


def save_graded_pages(
    exercise: ExerciseSpec, file_name: str, students: Mapping[Path, str], key_path: Path, own_data: bool
) -> None:
    """Write a page without answers for each student, and add the answers to the key at `key_path`.

    Parameters
    ----------
    exercise
        The exercise to save.
    file_name
        The name from which the pages' names derive. It distinguishes exercises that share a key.
    students
        The student's name, or an empty string, by the path of the page.
    key_path
        A new or an existing key.
    own_data
        Whether each page has its own data in the rounds that simulate data.
    """
    AnswerKey.read_or_create(key_path)  # rejects an invalid key before the slow generation of panels
    for path in students:
        validate_replaceable(path, PageKind.GRADED)
    shared_images = generate_round_images(exercise, "graded")
    reference_rounds = shuffle_rounds(exercise, f"graded {file_name}", shared_images)
    edition = derive_exercise_edition(exercise, f"edition {file_name} {own_data}", reference_rounds)
    exercise_id = _compute_exercise_id(file_name, exercise.title, shared_images)

    new_entries = AnswerKey({}, {})
    sheets: dict[Path, Sheet] = {}
    with progress.track_progress() as report_progress:
        for index, (path, student) in enumerate(students.items()):
            report_progress(index / len(students), f"Writing sheets: {index:,} of {len(students):,}")
            images = shared_images
            if own_data:
                images = generate_round_images(exercise, f"for {path.name}", shared_images)
            purpose = f"graded {path.name}"
            rounds = shuffle_rounds(exercise, purpose, images)
            sheets[path] = build_exercise_sheet(exercise, purpose, rounds, is_graded=True, student=student)
            sheets[path]["edition"] = edition
            new_entries.add_sheet(exercise_id, sheets[path], rounds, reference_rounds, own_data)

    with lock_file(key_path):
        key = AnswerKey.read_or_create(key_path)
        key.merge_sheets(new_entries, exercise_id)
        page_files = (html_export.render_page(path, sheet, None) for path, sheet in sheets.items())
        # The key is written first, so that no sheet exists without its answers.
        write_files(itertools.chain([key.to_file(key_path)], page_files))


def _compute_exercise_id(file_name: str, title: str, images: Sequence[PanelImages]) -> str:
    """Return an id that omits the seed, so that running the cell again makes another edition of the same exercise."""
    distinct_settings = sorted({round_images.setting for round_images in images})
    scored_settings = [round_images.setting for round_images in images if round_images.has_data]
    return compute_json_id([file_name, title, len(images), *distinct_settings, *scored_settings])


def save_handout(exercise: ExerciseSpec, path: Path, answers_path: Path) -> None:
    """Write a printable page to `path` and its answer sheet to `answers_path`, archiving an earlier answer sheet."""
    if answers_path.resolve() == path.resolve():
        raise ModelError(f"answers must differ from path; both are {str(path)!r}.")
    rounds = shuffle_rounds(exercise, "handout", generate_round_images(exercise, "handout"))
    edition = derive_exercise_edition(exercise, "handout", rounds)
    solutions = [shuffled.solution for shuffled in rounds]
    answers_file = html_export.render_answers(answers_path, exercise.title, edition, solutions)
    handout_file = html_export.render_handout(path, exercise.title, edition, exercise.lead, rounds)
    with lock_file(answers_path):
        validate_replaceable(path, PageKind.HANDOUT)
        validate_replaceable(answers_path, PageKind.ANSWERS)
        write_files([*html_export.archive_answers(answers_path, edition), answers_file, handout_file])
