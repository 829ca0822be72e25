"""Parsing of students' responses, as JSON or as codes. js/response-format.js writes both.

Each response is parsed separately, and an invalid one becomes a `Problem`, so that it affects no other.
"""

import base64
import contextlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

from ppc_widgets.teaching.answer_key import KEY_FORMAT
from ppc_widgets.teaching.roster import MAX_NAME_LENGTH

RESPONSE_FORMAT = "ppc_widgets response"
RESPONSE_VERSION = 1
# The base 64 encoding of `{"student`. The prefix "PPC1." is not required, since it may have been lost in copying.
_CODE_START = re.compile("(?=eyJzdHVkZW50)")
_CODE_END = re.compile(r"[\w-]{60}\.[0-9a-f]{8}")
_JSON_START = re.compile(r'(?=\{\s*"student")')
_MAX_REASON_LENGTH = 2000
_MAX_FIELD_LENGTH = 100


@dataclass(frozen=True)
class Response:
    """One student's answers to one sheet."""

    source: str  # where it was read, such as a file name or a row number
    student: str  # the name that the student typed
    sheet_id: str
    finished_at: str  # in ISO 8601, by the student's clock
    picks: tuple[int | None, ...]  # one-based positions on the sheet
    reasons: tuple[str, ...]
    assigned_name: str = ""  # given by the teacher; it takes precedence over `student`


@dataclass(frozen=True)
class Problem:
    """An item that was not counted.

    Attributes
    ----------
    source : str
        Where it was read, such as a file name or a row number.
    student : str
        Empty if no name could be read.
    reason : str
    """

    source: str
    student: str
    reason: str

    def __str__(self) -> str:
        origin = f"{self.student} ({self.source})" if self.student else self.source
        return f"{origin}: {self.reason}"


def is_record(value: object) -> TypeGuard[Mapping[str, Any]]:
    """Return whether `value` is a decoded response or key."""
    return isinstance(value, Mapping) and str(value.get("format")) in (RESPONSE_FORMAT, KEY_FORMAT)


def has_response(text: str) -> bool:
    """Return whether `text` contains a response, even a damaged one."""
    return any(isinstance(result, Response) or result.student for result in parse_text(text, ""))


def parse_text(text: str, source: str) -> Iterator[Response | Problem]:
    """Yield every response in `text`, or at least one problem. `source` names the origin of `text`."""
    with contextlib.suppress(ValueError, RecursionError):
        document = json.loads(text)
        records = document if isinstance(document, list) else [document]
        if records and all(map(is_record, records)):
            yield from (parse_record(record, source) for record in records)
            return
    json_fragments = _JSON_START.split(text)[1:]
    code_text = _strip_non_code_characters(text)
    codes = _CODE_START.split(code_text)[1:]
    if not json_fragments and not codes:
        if 'id="ppc-data"' in text:
            yield Problem(source, "", "This is the exercise itself. A response is saved from its last page.")
        else:
            yield Problem(source, "", "It holds no response. A code begins with PPC1.")
    elif len(_CODE_END.findall(code_text)) > len(codes):
        yield Problem(source, "", "A code in it has lost its beginning.")
    for fragment in json_fragments:
        yield _parse_json(fragment, source)
    for number, code in enumerate(codes, 1):
        yield _parse_code(code, source if len(codes) == 1 else f"{source}, code {number}")


def _strip_non_code_characters(text: str) -> str:
    """Remove what mail programs and forms insert into a code: spaces, line breaks and quoting marks."""
    return re.sub(r"[^A-Za-z0-9_.-]", "", text)


def _parse_code(code: str, source: str) -> Response | Problem:
    """Decode `code`, which starts after "PPC1." and may have trailing text, and verify its checksum."""
    body, _, tail = code.partition(".")
    if len(body) % 4 == 1:  # only a truncated code has this length, which base 64 cannot decode
        body = body[:-1]
    content = base64.urlsafe_b64decode(body + "==")
    text = content.decode(errors="replace")
    if not tail.startswith(f"{zlib.adler32(content):08x}"):
        return Problem(
            source, _extract_student_name(text), "The code is cut off or changed. Ask for it again."
        )
    return _parse_json(text, source)


def _extract_student_name(text: str) -> str:
    """Return the name in the JSON `text`, or "". The name is the first field, so it survives truncation."""
    match = re.search(r'"student":\s*"((?:[^"\\]|\\.)*)"', text[:1000])
    return sanitize_name(match[1]) if match else ""


def _parse_json(text: str, source: str) -> Response | Problem:
    """Parse the JSON value at the start of `text`."""
    try:
        record, _ = json.JSONDecoder().raw_decode(text)
        return parse_record(record, source)
    except ValueError, RecursionError:
        return Problem(source, _extract_student_name(text), "It is cut off or changed. Ask for it again.")


def parse_record(record: object, source: str) -> Response | Problem:
    """Validate the format, the version and the field types of the decoded JSON `record`."""
    if not is_record(record):
        return Problem(source, "", "This is not a response.")
    if record["format"] == KEY_FORMAT:
        return Problem(source, "", "This is a key.")
    student = sanitize_name(record.get("student"))
    version = record.get("version")
    if version != RESPONSE_VERSION:
        return Problem(
            source, student, f"It has format version {version!r:.20}. Upgrade ppc_widgets to read it."
        )
    answers = record.get("answers")
    if not isinstance(answers, list) or not all(map(_is_valid_answer, answers)):
        return Problem(source, student, "Its answers have been changed.")
    return Response(
        source=source,
        student=student,
        sheet_id=_sanitize_text(record.get("sheet"), _MAX_FIELD_LENGTH),
        finished_at=_sanitize_text(record.get("finished"), _MAX_FIELD_LENGTH),
        picks=tuple(answer.get("pick") for answer in answers),
        reasons=tuple(_sanitize_text(answer.get("reason"), _MAX_REASON_LENGTH) for answer in answers),
    )


def _is_valid_answer(answer: object) -> bool:
    if not isinstance(answer, Mapping):
        return False
    pick = answer.get("pick")
    return pick is None or type(pick) is int  # isinstance would accept a bool


def sanitize_name(name: object) -> str:
    """Return `name` as encodable text of bounded length, with single spaces."""
    return " ".join(_sanitize_text(name, MAX_NAME_LENGTH).split())


def _sanitize_text(text: object, max_length: int) -> str:
    """Return `text` cut to `max_length`, without null or unencodable characters; or "" if it is not a string."""
    if not isinstance(text, str):
        return ""
    return text[:max_length].encode(errors="replace").decode().replace("\0", "")
