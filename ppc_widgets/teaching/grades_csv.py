"""Export of scores as a CSV file for a spreadsheet."""

import csv
import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from ppc_widgets.errors import ModelError
from ppc_widgets.teaching.editions import format_round_label
from ppc_widgets.teaching.scores import Score
from ppc_widgets.teaching.storage import OutputFile, read_existing, write_files

_SCORE_COLUMNS = ("student", "correct", "rounds", "chance")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_grades_csv(path: Path, scores: Mapping[str, Score], editions: Sequence[str]) -> None:
    """Write `scores` to `path`, with columns for the rounds of each of `editions`. Earlier rows are archived."""
    content = _format_csv(scores, editions).encode(
        "utf-8-sig"
    )  # Excel needs the byte order mark to detect UTF-8
    write_files([*_archive_grades(path, content), OutputFile(path, content, is_private=True)])


def _format_csv(scores: Mapping[str, Score], editions: Sequence[str]) -> str:
    """Return the CSV text. Editions differ in their data and in the order of their rounds, so they share no columns."""
    rows = {name: _build_row(name, score, editions) for name, score in scores.items()}
    columns = dict.fromkeys(_SCORE_COLUMNS)
    for name in sorted(scores, key=lambda name: editions.index(scores[name].edition)):
        columns |= dict.fromkeys(rows[name])
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(columns), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows.values())
    return stream.getvalue()


def _build_row(name: str, score: Score, editions: Sequence[str]) -> dict[str, object]:
    totals = [_escape_formula(name), score.correct, score.rounds, round(score.chance, 3)]
    row: dict[str, object] = dict(zip(_SCORE_COLUMNS, totals, strict=True))
    if len(editions) > 1:
        row["edition"] = score.edition
    for index, is_correct in enumerate(score.found):
        label = f"round {format_round_label(index + 1, score.edition, editions)}"
        row[f"{label} pick"] = score.picks[index]
        row[f"{label} found"] = None if is_correct is None else int(is_correct)
        row[f"{label} reason"] = _escape_formula(score.reasons[index])
    return row


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe to `cell` if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell


def _archive_grades(path: Path, new_content: bytes) -> list[OutputFile]:
    """Return a copy of the grades at `path` if `new_content` lacks any of their rows."""
    content = read_existing(path)
    if set(content.splitlines()) <= set(new_content.splitlines()):
        return []
    unquoted_text = content.decode("utf-8-sig", errors="replace").replace('"', "")
    if not unquoted_text.startswith(",".join(_SCORE_COLUMNS)):
        raise ModelError(
            f"{str(path)!r} holds something other than grades, and is not replaced.",
            "Use another path, or delete that file.",
        )
    archive_path = path.with_stem(f"{path.stem}-previous-{hashlib.sha256(content).hexdigest()[:8]}")
    return [OutputFile(archive_path, content, is_private=True)]
