"""`Grades`: the result of `ppc.grade`, and its text and HTML."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.editions import format_round_label
from ppc_widgets.teaching.grades_csv import write_grades_csv
from ppc_widgets.teaching.responses import Problem
from ppc_widgets.teaching.scores import Score
from ppc_widgets.teaching.tally import RoundResult
from ppc_widgets.teaching.vote_html import render_round_votes
from ppc_widgets.text import pluralize


class Grades(Report):
    """The students' scores and the class's votes. In a notebook it draws the votes on each lineup.

    Attributes
    ----------
    scores : dict of str to Score
        By student. If several exercises were answered, the name is followed by the exercise.
    rounds : list of RoundResult
        The votes and the visual p-value of each round of each edition.
    editions : list of str
        The editions that students answered, in the order in which they were saved.
    problems : list of Problem
        Each response that was not counted, with the reason.
    absent : list of str
        The named students without a response.
    """

    def __init__(
        self,
        key: AnswerKey,
        scores: dict[str, Score],
        round_results: Mapping[str, RoundResult],
        problems: list[Problem],
        absent: list[str],
    ) -> None:
        self.scores = scores
        self.rounds = list(round_results.values())
        self.problems = problems
        self.absent = absent
        answered_editions = {score.edition for score in scores.values()}
        saved_editions = dict.fromkeys(sheet["edition"] for sheet in key.sheets.values())
        self.editions = [edition for edition in saved_editions if edition in answered_editions]
        self._round_records = [key.rounds[round_id] for round_id in round_results]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row for each student: the score, then each round's pick, whether it was the data, and the reason.

        Parameters
        ----------
        path : str or path-like
            If it holds earlier grades with rows that these lack, they are kept in a copy beside it.

        Raises
        ------
        ModelError
            If `path` holds anything but grades, such as a key or a form's export.

        Examples
        --------
        >>> paths = ppc.Exercise([fit]).save("quiz.html", key="key.json")
        >>> ppc.grade("key.json", []).to_csv("grades.csv")
        """
        write_grades_csv(Path(path), self.scores, self.editions)

    def build_content(self) -> ReportContent:
        """Return the table of scores, with the problems and the absent students."""
        title = pluralize(len(self.scores), "student")
        if self.problems:
            title += f", and {len(self.problems):,} not counted"
        messages = [f"Not counted: {problem}" for problem in self.problems]
        if self.absent:
            messages.append(f"No response from {', '.join(self.absent)}.")
        table = [["student", "found", "by chance", "edition"]]
        for name, score in self.scores.items():
            table.append([name, f"{score.correct} of {score.rounds}", f"{score.chance:.2f}", score.edition])
        if len(self.editions) <= 1:
            table = [row[:-1] for row in table]
        return ReportContent(title, messages, table if self.scores else ())

    def _build_rounds_content(self) -> ReportContent:
        table = [["round", "found by", "visual p", "method"]]
        for result in self.rounds:
            correct = "" if result.correct is None else f"{result.correct} of {result.viewers}"
            p_value = "" if math.isnan(result.p_value) else f"{result.p_value:.2g}"
            table.append([self._format_round_label(result), correct, p_value, result.method])
        return ReportContent("", table=table if self.rounds else ())

    def _format_round_label(self, result: RoundResult) -> str:
        return format_round_label(result.number, result.edition, self.editions)

    def __repr__(self) -> str:
        return f"{self.build_content().render_text()}\n\n{self._build_rounds_content().render_text()}".strip()

    def _repr_html_(self) -> str:
        parts = [self.build_content().render_html(), self._build_rounds_content().render_html()]
        for result, record in zip(self.rounds, self._round_records, strict=True):
            parts.append(render_round_votes(self._format_round_label(result), result, record))
        return "".join(parts)
