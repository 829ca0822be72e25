"""A class's votes on each round, counted one response at a time, and their visual p-values."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ppc_widgets.stats.visual_inference import compute_shared_p_value, estimate_min_alpha, visual_p_value
from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.responses import Problem, Response
from ppc_widgets.teaching.scores import find_response_problem


class VoteReason(NamedTuple):
    """A student's explanation of a vote for the one-based `panel`."""

    panel: int
    student: str
    text: str


@dataclass(frozen=True)
class RoundResult:
    """The votes on one round. Panels are numbered as in the grid that the grades show.

    Attributes
    ----------
    number : int
        The round's one-based number in its edition.
    question : str
    position : int or None
        The data's one-based position; None in a round without data.
    votes : ndarray of int
        The number of votes for each panel.
    edition : str
    reasons : list of (panel, student, text)
    p_value : float
        The visual p-value, or NaN if the round has none.
    alpha : float
        The Dirichlet concentration used: inf for independent viewers, and 0 if only the data's rank was used.
    method : str
        How the p-value was computed, or why there is none.
    """

    number: int
    question: str
    position: int | None
    votes: np.ndarray
    edition: str
    reasons: list[VoteReason] = field(default_factory=list)
    p_value: float = math.nan
    alpha: float = math.nan
    method: str = ""

    @property
    def viewers(self) -> int:
        """The total number of votes."""
        return int(self.votes.sum())

    @property
    def correct(self) -> int | None:
        """The number of votes for the data; None in a round without data."""
        return None if self.position is None else int(self.votes[self.position - 1])

    @property
    def decoy_votes(self) -> np.ndarray:
        """`votes` without the data's element."""
        return self.votes if self.position is None else np.delete(self.votes, self.position - 1)


class VoteTally:
    """Running totals of the votes on the rounds of `key`. Results can be read between any two responses.

    Every response that is added counts, so the caller selects one for each student. `alpha` is the Dirichlet
    concentration of the panels' appeal; by default it is estimated from the votes on decoys.
    """

    def __init__(self, key: AnswerKey, alpha: float | None = None) -> None:
        self._key = key
        self._alpha = alpha
        self._totals: dict[str, RoundResult] = {}  # by round id, without p-values
        self._answered_sheet_ids: set[str] = set()

    @property
    def round_ids(self) -> list[str]:
        """The rounds that occur in an added response, in the order of the key."""
        return [round_id for round_id in self._key.rounds if round_id in self._totals]

    def add_response(self, response: Response, student: str) -> Problem | None:
        """Count the votes in `response`, and list its reasons under the name `student`.

        If it does not match the key, count nothing and return the problem.
        """
        if problem := find_response_problem(self._key, response):
            return problem
        sheet = self._key.sheets[response.sheet_id]
        is_repeated_sheet = response.sheet_id in self._answered_sheet_ids
        self._answered_sheet_ids.add(response.sheet_id)
        for reference, pick, reason in zip(sheet["rounds"], response.picks, response.reasons, strict=True):
            record = self._key.rounds[reference["round"]]
            if reference["round"] not in self._totals:
                votes = np.zeros(len(reference["order"]), int)
                self._totals[reference["round"]] = RoundResult(
                    record["number"], record["question"], record["position"], votes, sheet["edition"]
                )
            # The binomial test requires independent votes, so a data set that only one sheet shows gets one vote.
            if pick is None or (is_repeated_sheet and not record["shared"]):
                continue
            totals = self._totals[reference["round"]]
            panel = reference["order"][pick - 1]
            totals.votes[panel - 1] += 1
            if reason.strip():
                totals.reasons.append(VoteReason(panel, student, reason))
        return None

    def get_round_result(self, round_id: str) -> RoundResult:
        """Return a copy of the current votes on `round_id`, one of `round_ids`, with their visual p-value."""
        record = self._key.rounds[round_id]
        totals = self._totals[round_id]
        result = replace(totals, votes=totals.votes.copy(), reasons=list(totals.reasons))
        if result.correct is None:
            return replace(result, method="no data")
        if record["doubt"] or not result.viewers:
            return replace(result, method=f"none: {record['doubt'] or 'no votes'}")
        panel_count = len(result.votes)
        if not record["shared"]:
            p_value = visual_p_value(result.correct, result.viewers, panel_count, math.inf)
            return replace(
                result, p_value=p_value, alpha=math.inf, method="binomial: each had their own data"
            )
        alpha = self._estimate_alpha(record["setting"]) if self._alpha is None else self._alpha
        p_value = float(compute_shared_p_value(np.append(result.correct, result.decoy_votes), alpha))
        is_rank_based = p_value >= 1 / panel_count
        method = "rank of the data's votes" if is_rank_based else f"beta-binomial, α = {alpha:.2g}"
        return replace(result, p_value=p_value, alpha=alpha, method=method)

    def _estimate_alpha(self, setting: str) -> float:
        """Return a lower confidence bound for alpha, from the decoy votes of all shared rounds with `setting`."""
        decoy_votes = []
        for round_id in self.round_ids:
            record = self._key.rounds[round_id]
            if record["setting"] == setting and record["shared"]:
                decoy_votes.append(self._totals[round_id].decoy_votes)
        return float(estimate_min_alpha(decoy_votes))
