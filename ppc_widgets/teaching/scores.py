"""One response checked against the answer key: whether it is valid, and its score."""

from dataclasses import dataclass

from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.responses import Problem, Response


@dataclass(frozen=True)
class Score:
    """One student's result on one exercise.

    Attributes
    ----------
    correct : int
        The number of rounds in which the student picked the data.
    rounds : int
        The number of rounds that had data.
    chance : float
        The expected value of `correct` under uniform guessing.
    picks : tuple of int or None
        For each round, the one-based position picked on this student's sheet.
    found : tuple of bool or None
        For each round, whether the pick was the data; None in a round without data.
    reasons : tuple of str
        For each round, the student's explanation.
    edition : str
        The edition of the student's sheet.
    """

    correct: int
    rounds: int
    chance: float
    picks: tuple[int | None, ...]
    found: tuple[bool | None, ...]
    reasons: tuple[str, ...]
    edition: str


def find_response_problem(key: AnswerKey, response: Response) -> Problem | None:
    """Return why `response` does not answer a sheet of `key`, or None if it does."""
    student = response.assigned_name or response.student
    if response.sheet_id not in key.sheets:
        return Problem(response.source, student, "It answers another exercise than this key's.")
    panel_counts = [len(reference["order"]) for reference in key.sheets[response.sheet_id]["rounds"]]
    is_consistent = len(panel_counts) == len(response.picks) and all(
        pick is None or 1 <= pick <= panel_count
        for pick, panel_count in zip(response.picks, panel_counts, strict=True)
    )
    if not is_consistent:
        return Problem(response.source, student, "Its answers do not match the exercise's rounds and panels.")
    return None


def compute_score(key: AnswerKey, response: Response) -> Score:
    """Score `response`, which must be valid for `key`."""
    sheet = key.sheets[response.sheet_id]
    outcomes: list[bool | None] = []
    guess_probabilities = []
    for reference, pick in zip(sheet["rounds"], response.picks, strict=True):
        data_position = key.rounds[reference["round"]]["position"]
        if data_position is None:
            outcomes.append(None)
        else:
            outcomes.append(pick is not None and reference["order"][pick - 1] == data_position)
            guess_probabilities.append(1 / len(reference["order"]))
    return Score(
        correct=outcomes.count(True),
        rounds=len(guess_probabilities),
        chance=sum(guess_probabilities),
        picks=response.picks,
        found=tuple(outcomes),
        reasons=response.reasons,
        edition=sheet["edition"],
    )
