"""`ModelError`, the exception for an invalid model or invalid data, with its source location and hint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import TracebackType


@dataclass(frozen=True)
class Location:
    """A span of one line of the user's source text.

    Attributes
    ----------
    line : int
        The line number, from 1.
    text : str
        The text of the line.
    start, end : int
        The column range, from 0. If it is empty, no carets are rendered.
    """

    line: int
    text: str
    start: int = 0
    end: int = 0

    def render(self) -> str:
        """Return the numbered line, with carets under the span."""
        prefix = f"line {self.line}:  "
        numbered_line = prefix + self.text.rstrip()
        if self.end <= self.start:
            return numbered_line
        indentation = " " * (len(prefix) + self.start)
        carets = "^" * (self.end - self.start)
        return f"{numbered_line}\n{indentation}{carets}"


class ModelError(ValueError):
    """An invalid model, data set or argument.

    Parameters
    ----------
    problem : str
        What is wrong.
    hint : str, optional
        How to correct it.
    location : Location, optional
        The span of the model's source that caused it.

    Examples
    --------
    >>> try:
    ...     ppc.Model("y ~ Normol(0, 1)")
    ... except ppc.ModelError as error:
    ...     print(error.line)
    1
    """

    def __init__(self, problem: str, hint: str = "", location: Location | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.hint = hint
        self.location = location

    @property
    def line(self) -> int | None:
        """The line number in the model's source, from 1, or None if the error has no location."""
        return self.location.line if self.location else None

    def __str__(self) -> str:
        source = self.location.render() if self.location else ""
        return "\n".join(part for part in (self.problem, source, self.hint) if part)

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython prints instead of a traceback through the library."""
        return [f"\x1b[31mModelError\x1b[0m: {self}"]


@contextmanager
def attach_location(location: Location | None) -> Iterator[None]:
    """Set `location` on a `ModelError` that is raised in the context and has no location yet."""
    try:
        yield
    except ModelError as error:
        error.location = error.location or location
        raise


def format_exception(error: BaseException) -> str:
    """Return the type and message of `error`, as in "KeyError: 'x'"."""
    return f"{type(error).__name__}: {error}"


class report_user_errors:
    """A context for a call of the user's code. An exception becomes "`subject` raised KeyError: 'x'".

    This is a class, like `contextlib.suppress`, because it is entered once for each draw: it is faster than a
    generator, and an instance is reusable.

    Parameters
    ----------
    subject : str
        The name of the user's code in the message.
    hint : str or callable
        The hint of the `ModelError`, or a function that computes it from the exception.
    location : Location, optional
        The span of the call in the model's source.
    """

    def __init__(
        self, subject: str, hint: str | Callable[[Exception], str] = "", location: Location | None = None
    ) -> None:
        self._subject = subject
        self._hint = hint
        self._location = location

    def __enter__(self) -> None:
        return None

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, Exception):
            hint = self._hint if isinstance(self._hint, str) else self._hint(error)
            problem = f"{self._subject} raised {format_exception(error)}"
            raise ModelError(problem, hint, self._location) from error
