"""Rejection of responses that were submitted under another student's name."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.responses import Problem, Response
from ppc_widgets.teaching.roster import normalize_name


def check_ownership(key: AnswerKey, responses: Iterable[Response]) -> Iterator[Response | Problem]:
    """Yield each response, or a problem if `key` shows that it is another student's.

    A name that is not in the key, such as an email address, is an alias of the sheet's owner. An individual sheet
    counts under one name only.
    """
    enrolled = {(sheet["exercise"], normalize_name(sheet["student"])) for sheet in key.sheets.values()}
    claims: dict[Hashable, list[Response]] = defaultdict(list)
    for response in responses:
        sheet = key.sheets[response.sheet_id]
        owner = sheet["student"]
        name = normalize_name(get_student_name(key, response))
        if owner and name != normalize_name(owner) and (sheet["exercise"], name) in enrolled:
            yield Problem(response.source, response.assigned_name, f"It answers {owner}'s sheet.")
        elif owner:
            claims[response.sheet_id].append(response)
        elif not all(key.rounds[reference["round"]]["shared"] for reference in sheet["rounds"]):
            # A numbered sheet has no owner, and two students may have received it. Only copies conflict.
            claims[response.sheet_id, response.student, response.finished_at, response.picks].append(response)
        else:
            yield response
    for claimants in claims.values():
        yield from _resolve_claims(key, claimants)


def get_student_name(key: AnswerKey, response: Response) -> str:
    """Return the name given by the teacher, or else by the key, or else by the student."""
    return response.assigned_name or _get_author(key, response) or f"no name, {response.source}"


def _get_author(key: AnswerKey, response: Response) -> str:
    return key.sheets[response.sheet_id]["student"] or response.student


def _resolve_claims(key: AnswerKey, responses: list[Response]) -> Iterator[Response | Problem]:
    """Accept the author's name if it is among the claims, and otherwise the name on the earliest response."""
    author = normalize_name(_get_author(key, responses[0]))
    by_author = [
        response for response in responses if normalize_name(get_student_name(key, response)) == author
    ]
    accepted = min(by_author or responses, key=lambda response: response.finished_at)
    accepted_name = get_student_name(key, accepted)
    for response in responses:
        name = get_student_name(key, response)
        if normalize_name(name) == normalize_name(accepted_name):
            yield response
        else:
            yield Problem(response.source, name, f"It answers the sheet that is counted for {accepted_name}.")
