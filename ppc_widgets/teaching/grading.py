"""Grading of a batch of responses: select one for each student and exercise, score it, and tally its votes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.grades import Grades
from ppc_widgets.teaching.ownership import check_ownership, get_student_name
from ppc_widgets.teaching.responses import Problem, Response
from ppc_widgets.teaching.roster import normalize_name
from ppc_widgets.teaching.scores import compute_score, find_response_problem
from ppc_widgets.teaching.tally import VoteTally


class _Enrollment(NamedTuple):
    """A student in an exercise. Several exercises may share a key, and a student has a score in each."""

    normalized_name: str
    exercise_id: str


def grade_responses(
    key: AnswerKey, parsed: Iterable[Response | Problem], alpha: float | None = None
) -> Grades:
    """Grade the responses in `parsed` against `key`. The problems in `parsed` are reported with any new ones.

    `alpha` is passed to `VoteTally`.
    """
    valid_responses, problems = _partition_responses(key, parsed)
    owned_responses, ownership_problems = _partition_responses(key, check_ownership(key, valid_responses))
    problems += ownership_problems
    submissions = _group_by_enrollment(key, owned_responses)
    titles = _get_exercise_titles(key, {enrollment.exercise_id for enrollment in submissions})

    scores = {}
    tally = VoteTally(key, alpha)
    for enrollment in sorted(submissions):
        *superseded, latest = sorted(submissions[enrollment], key=lambda response: response.finished_at)
        problems += [_describe_superseded(key, response, latest) for response in superseded]
        label = _format_student_label(get_student_name(key, latest), enrollment.exercise_id, titles)
        scores[label] = compute_score(key, latest)
        tally.add_response(latest, label)

    round_results = {round_id: tally.get_round_result(round_id) for round_id in tally.round_ids}
    return Grades(key, scores, round_results, problems, _find_absent_students(key, submissions, titles))


def _partition_responses(
    key: AnswerKey, parsed: Iterable[Response | Problem]
) -> tuple[list[Response], list[Problem]]:
    """Return the responses in `parsed` that are valid for `key`, and a problem for every other item."""
    responses = []
    problems = []
    for item in parsed:
        if isinstance(item, Problem):
            problems.append(item)
        elif problem := find_response_problem(key, item):
            problems.append(problem)
        else:
            responses.append(item)
    return responses, problems


def _group_by_enrollment(key: AnswerKey, responses: Iterable[Response]) -> dict[_Enrollment, list[Response]]:
    submissions = defaultdict(list)
    for response in responses:
        name = normalize_name(get_student_name(key, response))
        submissions[_Enrollment(name, key.sheets[response.sheet_id]["exercise"])].append(response)
    return dict(submissions)


def _get_exercise_titles(key: AnswerKey, answered_ids: Collection[str]) -> dict[str, str]:
    """Return the titles of the exercises `answered_ids` by id, or of all exercises in `key` if none was answered."""
    titles = {}
    for sheet in key.sheets.values():
        if sheet["exercise"] in answered_ids or not answered_ids:
            first_round_id = sheet["rounds"][0]["round"]
            titles[sheet["exercise"]] = key.rounds[first_round_id]["title"]
    return titles


def _format_student_label(name: str, exercise_id: str, titles: Mapping[str, str]) -> str:
    """Return `name`, with the exercise's number and title if `titles` has more than one exercise."""
    if len(titles) == 1:
        return name
    number = list(titles).index(exercise_id) + 1
    return f"{name} ({number}: {titles[exercise_id]})"


def _describe_superseded(key: AnswerKey, response: Response, latest: Response) -> Problem:
    """Return the problem that reports `response`, which is not counted since `latest` has the same student."""
    is_copy = (
        response.sheet_id == latest.sheet_id
        and response.picks == latest.picks
        and response.reasons == latest.reasons
    )
    if is_copy:
        reason = f"A copy of {latest.source}, counted once."
    else:
        reason = (
            f"{latest.source} has the same name and is later, so it counts. This one found"
            f" {compute_score(key, response).correct}. If they are two people, pass a mapping from names to responses."
        )
    return Problem(response.source, get_student_name(key, latest), reason)


def _find_absent_students(
    key: AnswerKey, submissions: Mapping[_Enrollment, list[Response]], titles: Mapping[str, str]
) -> list[str]:
    """Return the labels of the students who have a sheet in an exercise of `titles`, and no submission.

    A student is also present if their sheet was submitted under an alias, such as an email address.
    """
    present = set(submissions)
    for responses in submissions.values():
        for response in responses:
            sheet = key.sheets[response.sheet_id]
            present.add(_Enrollment(normalize_name(sheet["student"]), sheet["exercise"]))
    absent_labels = set()
    for sheet in key.sheets.values():
        is_expected = sheet["student"] and not sheet.get("withdrawn") and sheet["exercise"] in titles
        if is_expected and _Enrollment(normalize_name(sheet["student"]), sheet["exercise"]) not in present:
            absent_labels.add(_format_student_label(sheet["student"], sheet["exercise"], titles))
    return sorted(absent_labels)
