"""The answer key: a JSON file with the answers to every sheet that was saved with it.

The TypedDicts are format version 1, which docs/teaching.md documents. Their field names must not change.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, Self, TypedDict

from ppc_widgets.errors import ModelError
from ppc_widgets.teaching.editions import derive_edition
from ppc_widgets.teaching.roster import normalize_name
from ppc_widgets.teaching.rounds import ShuffledRound
from ppc_widgets.teaching.sheet import Sheet, compute_json_id
from ppc_widgets.teaching.storage import OutputFile, read_existing

KEY_FORMAT = "ppc_widgets key"
KEY_VERSION = 1
_NOT_A_KEY_HINT = "A key is the JSON file that save(key=...) wrote."


class RoundRecord(TypedDict):
    """A round of one edition, with its panels in the reference order, in which the grades show them."""

    title: str  # of the exercise
    number: int
    question: str
    setting: str  # see PanelImages.setting
    shared: bool  # False if each student has their own data
    doubt: str  # the reason that the votes give no valid p-value; empty if they do
    position: int | None  # of the data, one-based; None in a Rorschach round
    frame: str
    panels: list[str]
    explanation: str


class RoundReference(TypedDict):
    """A round on one sheet."""

    round: str  # the round's id
    order: list[int]  # for each position on the sheet, the panel's one-based position in the reference order


class SheetRecord(TypedDict):
    """One saved page. A stored key may omit `edition` and `roster`, which `AnswerKey.read` then derives."""

    exercise: str  # an id that all editions of the exercise share
    edition: str
    student: str
    rounds: list[RoundReference]
    roster: NotRequired[str]  # an id of the list of names that the sheet was saved with
    withdrawn: NotRequired[bool]  # whether a corrected list of names omits the student


@dataclass
class AnswerKey:
    """The `rounds` and the `sheets` of a key file, each by id."""

    rounds: dict[str, RoundRecord]
    sheets: dict[str, SheetRecord]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the key at `path`. Raise ModelError if the file is not a key of a supported version."""
        try:
            stored = json.loads(path.read_bytes())
        except ValueError as error:
            raise ModelError(f"{path.name} is not a key, or is truncated.", _NOT_A_KEY_HINT) from error
        if not isinstance(stored, dict) or stored.get("format") != KEY_FORMAT:
            raise ModelError(f"{path.name} is not a key.", _NOT_A_KEY_HINT)
        if stored.get("version") != KEY_VERSION:
            raise ModelError(
                f"{path.name} has format version {stored.get('version')}.", "Upgrade ppc_widgets to read it."
            )
        for sheet in stored["sheets"].values():
            round_ids = [reference["round"] for reference in sheet["rounds"]]
            sheet.setdefault("edition", derive_edition(json.dumps(round_ids).encode()))
            sheet.setdefault("roster", sheet["edition"])
        return cls(stored["rounds"], stored["sheets"])

    @classmethod
    def read_or_create(cls, path: Path) -> Self:
        """Return the key at `path`, whose sheets students may hold, or an empty key if there is no file."""
        if path.suffix.lower() != ".json":
            raise ModelError(f"key must be a .json file; got {path.name!r}.", "End the name in .json.")
        return cls.read(path) if read_existing(path) else cls({}, {})

    def add_sheet(
        self,
        exercise_id: str,
        sheet: Sheet,
        rounds: Sequence[ShuffledRound],
        reference_rounds: Sequence[ShuffledRound],
        own_data: bool,
    ) -> None:
        """Record the answers to `sheet`, which shows `rounds`.

        `reference_rounds` are the same rounds in the order that all sheets of the edition refer to. `own_data` is
        whether each sheet has its own data in the rounds that simulate data.
        """
        references: list[RoundReference] = []
        earlier_digests: set[bytes] = set()
        for number, (shuffled, reference) in enumerate(zip(rounds, reference_rounds, strict=True), 1):
            record: RoundRecord = {
                "title": sheet["title"],
                "number": number,
                "question": shuffled.spec.question,
                "setting": shuffled.images.setting,
                "shared": not (own_data and shuffled.spec.simulates_data),
                "doubt": _find_invalidity_reason(shuffled, earlier_digests),
                "position": reference.solution["position"],
                "frame": reference.sheet_round["frame"],
                "panels": reference.sheet_round["panels"],
                "explanation": shuffled.solution["explanation"],
            }
            earlier_digests |= shuffled.images.data_digests
            round_id = _compute_round_id(sheet["edition"], record)
            self.rounds[round_id] = record
            order = [reference.order.index(panel_index) + 1 for panel_index in shuffled.order]
            references.append({"round": round_id, "order": order})
        self.sheets[sheet["id"]] = {
            "exercise": exercise_id,
            "edition": sheet["edition"],
            "student": sheet["student"],
            "rounds": references,
        }

    def merge_sheets(self, other: AnswerKey, exercise_id: str) -> None:
        """Add `other`, which has the sheets that one save made for `exercise_id`. No earlier sheet is removed."""
        names = {normalize_name(sheet["student"]) for sheet in other.sheets.values()}
        self._withdraw_replaced_names(exercise_id, names)
        roster_id = compute_json_id(sorted(names))
        self.rounds |= other.rounds
        for sheet_id, sheet in other.sheets.items():
            self.sheets[sheet_id] = {**sheet, "roster": roster_id}

    def _withdraw_replaced_names(self, exercise_id: str, names: set[str]) -> None:
        """Mark as withdrawn the sheets of students who are absent from `names`, if it corrects their roster.

        `names` corrects a roster if it is at least as long and repeats at least half of it. Any other list, such as
        one late student, extends the class.
        """
        sheets = [sheet for sheet in self.sheets.values() if sheet["exercise"] == exercise_id]
        rosters: dict[str, set[str]] = defaultdict(set)
        for sheet in sheets:
            rosters[sheet["roster"]].add(normalize_name(sheet["student"]))
        replaced_names: set[str] = set()
        for roster in rosters.values():
            if len(names) >= len(roster) and 2 * len(roster & names) >= len(roster):
                replaced_names |= roster - names
        for sheet in sheets:
            if normalize_name(sheet["student"]) in replaced_names:
                sheet["withdrawn"] = True

    def to_file(self, path: Path) -> OutputFile:
        """Serialize the key as a private file at `path`, for `write_files`."""
        stored = {"format": KEY_FORMAT, "version": KEY_VERSION, "sheets": self.sheets, "rounds": self.rounds}
        return OutputFile(path, json.dumps(stored).encode(), is_private=True)


def _find_invalidity_reason(shuffled: ShuffledRound, earlier_digests: set[bytes]) -> str:
    """Return why the votes on `shuffled` give no valid p-value, or "". `earlier_digests` are earlier rounds' data."""
    if not shuffled.images.is_exchangeable:
        return "ready-made replications"
    if earlier_digests & shuffled.images.data_digests:
        return "data shown before"
    return ""


def _compute_round_id(edition: str, record: RoundRecord) -> str:
    """Hash `record` without its explanation, so that correcting the explanation does not split the round's votes."""
    identity = {field: value for field, value in record.items() if field != "explanation"}
    return compute_json_id([edition, identity])
