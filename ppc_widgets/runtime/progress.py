"""Progress reports of long jobs. The package's `__init__` registers the notebook's progress bar."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class ProgressCallback(Protocol):
    def __call__(self, fraction: float, stage: str, preview: Callable[[], str] | None = None, /) -> None:
        """Report the completed `fraction` and the current `stage`. `preview` renders a partial result as HTML."""


type ProgressDisplay = Callable[[], AbstractContextManager[ProgressCallback]]

_display: ProgressDisplay | None = None


def ignore_progress(fraction: float, stage: str, preview: Callable[[], str] | None = None, /) -> None:
    """A `ProgressCallback` that does nothing."""


def register_progress_display(display: ProgressDisplay) -> None:
    """Make `track_progress` call `display`, in all threads."""
    global _display
    _display = display


def track_progress() -> AbstractContextManager[ProgressCallback]:
    """Return a context for a long job, which yields its callback. A notebook shows a progress bar after a delay."""
    return nullcontext(ignore_progress) if _display is None else _display()
