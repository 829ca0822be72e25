"""The JSON that the browser receives for an exercise: a sheet, and its solutions. js/protocol.js has the same types.

The names and the order of a sheet's fields are hashed into its id, under which browsers store a student's progress.
Changing them discards that progress.
"""

import hashlib
import json
from typing import NotRequired, TypedDict

from ppc_widgets.plots.render.grid import compute_column_count
from ppc_widgets.runtime.rng import Seed, create_rng

_ID_LENGTH = 16


class SheetSlider(TypedDict):
    """The slider of a saved lineup."""

    entries: list[int]  # for each panel, the smallest slider value at which it is visible
    replications: int  # the initial slider value


class SheetRound(TypedDict):
    """A round as a student sees it. Only a slider identifies the data's panel."""

    question: str
    hint: str
    caption: str
    frame: str  # the data URL of the axes
    panels: list[str]  # data URLs, in screen order
    columns: list[int]  # element i is the column count for i + 1 visible panels
    slider: NotRequired[SheetSlider]


class Sheet(TypedDict):
    """One student's copy of an exercise."""

    id: str
    title: str
    lead: str  # the introduction
    graded: bool
    student: str  # empty unless the sheet was saved for a named student
    rounds: list[SheetRound]
    edition: NotRequired[str]


class SolutionFigure(TypedDict):
    """A test result that appears after the reveal."""

    text: str
    imageUrl: str


class Solution(TypedDict):
    """What a practice round shows after its reveal."""

    position: int | None  # one-based; None if every panel is a replication
    explanation: str
    unscored: str  # the reason that the round is not scored; empty if it is scored
    figures: list[SolutionFigure]


def compute_json_id(value: object, salt: bytes = b"") -> str:
    """Return a short hexadecimal hash of `salt` followed by the JSON of `value`."""
    return hashlib.sha256(salt + json.dumps(value).encode()).hexdigest()[:_ID_LENGTH]


def build_sheet_round(
    question: str, hint: str, caption: str, frame_url: str, panel_urls: list[str]
) -> SheetRound:
    """Return a round without a slider, whose panels are `panel_urls` in screen order."""
    return {
        "question": question,
        "hint": hint,
        "caption": caption,
        "frame": frame_url,
        "panels": panel_urls,
        "columns": [compute_column_count(count) for count in range(1, len(panel_urls) + 1)],
    }


def build_sheet(
    title: str, lead: str, rounds: list[SheetRound], seed: Seed, *, is_graded: bool, student: str = ""
) -> Sheet:
    """Return a sheet whose id is a hash of `seed` and of its content.

    The id is independent of the order of the panels, so it carries no information about the answers.
    """
    sheet: Sheet = {
        "id": "",
        "title": title,
        "lead": lead,
        "graded": is_graded,
        "student": student,
        "rounds": rounds,
    }
    content = {field: value for field, value in sheet.items() if field != "id"}
    content["rounds"] = [{**sheet_round, "panels": sorted(sheet_round["panels"])} for sheet_round in rounds]
    sheet["id"] = compute_json_id(content, salt=create_rng(seed, "id").bytes(16))
    return sheet
