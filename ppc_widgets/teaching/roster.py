"""The students of a graded exercise: validation and comparison of their names, and the path of each one's page."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ppc_widgets.errors import ModelError
from ppc_widgets.teaching.rounds import validate_text
from ppc_widgets.text import format_list
from ppc_widgets.validation import validate_integer

MAX_STUDENTS = 2000
MAX_NAME_LENGTH = 100
_MAX_SLUG_LENGTH = 40


def normalize_name(name: str) -> str:
    """Return a form of `name` that ignores case, extra spaces and the Unicode encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def assign_sheet_paths(path: Path, students: int | Iterable[str] | None) -> dict[Path, str]:
    """Return each page's student by its path, which is `path` with a suffix. A page without a name has "".

    `students` is a count of numbered pages, the students' names, or None for one page at `path` itself.
    """
    if students is None:
        return {path: ""}
    if isinstance(students, str | Path) or hasattr(students, "columns"):
        raise ModelError(
            f"students must be a number or a list of names; got a {type(students).__name__}.",
            'From a table, give one column: table["name"].',
        )
    if isinstance(students, Iterable):
        names_by_slug = _index_by_slug(_validate_names(students))
        return {path.with_stem(f"{path.stem}-{slug}"): name for slug, name in names_by_slug.items()}
    count = validate_integer("students", students, 1, MAX_STUDENTS)
    width = len(str(count))
    return {path.with_stem(f"{path.stem}-{number:0{width}}"): "" for number in range(1, count + 1)}


def _validate_names(students: Iterable[str]) -> list[str]:
    """Return the names in `students` with single spaces. Raise ModelError unless they are valid and distinct."""
    names = [
        " ".join(validate_text("Each name in students", name).split())
        for name in itertools.islice(students, MAX_STUDENTS + 1)  # the iterable may be infinite
    ]
    if not 1 <= len(names) <= MAX_STUDENTS:
        actual = "more" if names else "none"
        raise ModelError(f"students must have from 1 to {MAX_STUDENTS:,} names; got {actual}.")
    for name in names:
        if not 1 <= len(name) <= MAX_NAME_LENGTH:
            raise ModelError(
                f"Each name in students must have from 1 to {MAX_NAME_LENGTH} characters; got {name!r:.120}."
            )
    counts = Counter(map(normalize_name, names))
    duplicates = sorted({name for name in names if counts[normalize_name(name)] > 1})
    if duplicates:
        raise ModelError(
            f"More than one student is called {format_list(duplicates)}.", "Add an initial or a number."
        )
    return names


def _index_by_slug(names: Iterable[str]) -> dict[str, str]:
    """Return `names` by distinct strings that are safe in a file name."""
    names_by_slug: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        slug = "-".join(re.findall(r"\w+", name.casefold()))[:_MAX_SLUG_LENGTH] or "student"
        if slug in names_by_slug:
            slug = f"{slug}~{number}"
        names_by_slug[slug] = name
    return names_by_slug
