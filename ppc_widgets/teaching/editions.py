"""Edition names. An edition is one random realization of an exercise."""

import hashlib
from collections.abc import Sequence

EDITION_PATTERN = "[A-Z]{6}"
# Consonants spell no word, and a spreadsheet does not parse them as a number or a date.
_HEX_TO_CONSONANTS = str.maketrans("0123456789abcdef", "BCDFGHJKLMNPQRST")


def derive_edition(identity: bytes) -> str:
    """Return a six-letter hash of `identity`."""
    return hashlib.sha256(identity).hexdigest()[:6].translate(_HEX_TO_CONSONANTS)


def format_round_label(number: int, edition: str, editions: Sequence[str]) -> str:
    """Return a round's `number`, with its `edition` if `editions` has more than one."""
    return f"{number} (edition {edition})" if len(editions) > 1 else str(number)
