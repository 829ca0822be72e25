"""The functions through which lower layers reach the notebook without importing it.

The package's `__init__` registers the notebook's implementations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Frontend:
    """The implementations of `show_widget` and `get_notebook_variables`. The defaults suit a script."""

    show_widget: Callable[[Any], None] = print
    get_variables: Callable[[], Mapping[str, object]] = dict


_frontend = Frontend()


def register_frontend(frontend: Frontend) -> None:
    """Use `frontend` in all threads from now on."""
    global _frontend
    _frontend = frontend


def show_widget(subject: object) -> None:
    """Display the widget of `subject`, a lineup, a network or an exercise, in the current cell's output."""
    _frontend.show_widget(subject)


def get_notebook_variables() -> Mapping[str, object]:
    """Return the notebook's global variables by name. The mapping is empty outside a notebook."""
    return _frontend.get_variables()
