"""Score a viewer's pick, and word the verdict."""

from dataclasses import dataclass

# Why a round is not scored. Each completes the sentence "Not scored: ...".
REASON_SEEN = "these data have been in a lineup before"
REASON_DISPLAY_CHANGED = "the display was changed"
REASON_DESIGN_CHANGED = "a switch was changed"
REASON_DRAW_EACH = "with a draw for each panel, the data tend to look more typical than their replications"


@dataclass(frozen=True)
class Answer:
    """The result of `Lineup.reveal`. Panels are numbered from 1, in their current order on screen.

    Attributes
    ----------
    position : int
        The number of the data panel.
    picked : int or None
        The number of the picked panel. None without a pick, or if that panel is no longer visible.
    correct : bool or None
        Whether the pick was the data. None without a pick.
    chance : float
        The probability that a random pick is correct, in the smallest lineup that was shown.
    scored : bool
        Whether `chance` applies: a pick was made, in the first blind round.
    verdict, explanation : str
        The same in words.

    Examples
    --------
    >>> lineup = fit.lineup(seed=1)
    >>> lineup.pick(7)
    >>> answer = lineup.reveal()
    >>> answer.picked, answer.chance, answer.scored
    (7, 0.05, True)
    """

    position: int
    picked: int | None
    correct: bool | None
    chance: float
    scored: bool
    verdict: str
    explanation: str

    def __repr__(self) -> str:
        return f"{self.verdict} {self.explanation}".strip()


def score_pick(
    position: int,
    picked: int | None,
    correct: bool | None,
    min_panel_count: int,
    panel_count: int,
    unscored_reason: str,
) -> Answer:
    """Return the answer of a round.

    Parameters
    ----------
    position, picked, correct
        As in `Answer`.
    min_panel_count : int
        The smallest number of panels that was visible before the reveal.
    panel_count : int
        The number of panels that is visible now.
    unscored_reason : str
        Why the round is not scored, or "" if it is.
    """
    if correct:
        verdict = f"You found the data: panel {position}."
    elif picked is None:
        verdict = f"The data are panel {position}."
    else:
        verdict = f"The data are panel {position}, not {picked}."
    explanation = ""
    if correct is not None:
        explanation = _explain_pick(correct, min_panel_count, panel_count, unscored_reason)
    scored = correct is not None and not unscored_reason
    return Answer(position, picked, correct, 1 / min_panel_count, scored, verdict, explanation)


def _explain_pick(correct: bool, min_panel_count: int, panel_count: int, unscored_reason: str) -> str:
    """Return what a pick says about the model. The parameters are those of `score_pick`."""
    if unscored_reason:
        sentences = [f"Not scored: {unscored_reason}."]
    else:
        qualifier = " (the smallest lineup shown)" if min_panel_count < panel_count else ""
        sentences = [f"The chance of a lucky guess was 1 in {min_panel_count}{qualifier}."]
        if correct:
            sentences.append("What gave the data away may be what the model lacks.")
    if not correct:
        sentences.append("A miss means this display showed no misfit, not that the model fits.")
    return " ".join(sentences)
