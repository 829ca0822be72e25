"""Suppression of warnings in one thread.

`warnings.catch_warnings` replaces the filters of the whole process, so it hides other threads' warnings, and two
threads that overlap in it restore each other's filters.
"""

import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_NO_MATCH = re.compile("(?!)")


class _ThreadPattern(threading.local):
    """A filter's message pattern that matches nothing, except in a thread that assigns `match`."""

    pattern = _NO_MATCH.pattern
    match: Callable[[str], re.Match[str] | None] = _NO_MATCH.match

    def __reduce__(self) -> tuple[Any, ...]:
        """Support libraries, such as scikit-learn, that send the filters to their workers."""
        return re.compile, (self.pattern,)


@contextmanager
def ignore_warnings(message: str = "") -> Iterator[None]:
    """Ignore the current thread's warnings whose text starts with the regular expression `message`."""
    pattern = _ThreadPattern()
    pattern.match = re.compile(message).match
    entry = ("ignore", pattern, Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # warnings.resetwarnings() has removed it
            filters.remove(entry)
