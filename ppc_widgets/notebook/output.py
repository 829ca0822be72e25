"""Displays widgets and progress bars in a cell's output, and closes the widgets of the cell's earlier executions."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display

from ppc_widgets.runtime.progress import ProgressCallback, ignore_progress
from ppc_widgets.widgets.progress import ProgressBar
lazy from ppc_widgets.api.exercise import Exercise
lazy from ppc_widgets.api.lineup import Lineup
lazy from ppc_widgets.api.network import Network
lazy from ppc_widgets.widgets.base import RequestWidget
lazy from ppc_widgets.widgets.exercise import ExerciseWidget
lazy from ppc_widgets.widgets.lineup import LineupWidget
lazy from ppc_widgets.widgets.messages import StaticOutput
lazy from ppc_widgets.widgets.network import NetworkWidget

type Displayable = Lineup | Network | Exercise


class _CellExecution:
    """The widgets that a cell displayed while the kernel handled the message `message_id`."""

    def __init__(self, message_id: str | None) -> None:
        self.message_id = message_id
        self.widgets: list[RequestWidget] = []


_executions: dict[str, _CellExecution] = {}  # the latest one, by cell id
_displayed_digests: set[bytes] = set()  # of the data of every lineup that this kernel has displayed
_displayed_lineups: weakref.WeakSet[Lineup] = weakref.WeakSet()


def display_widget(target: Displayable) -> None:
    """Display `target` as a widget, followed by the static output that a saved notebook keeps.

    Outside a kernel, print its text and the methods to use instead.
    """
    message = _get_parent_message()
    if message is None:
        print(f"{target!r}\nThe widget needs a notebook. Here, use {_list_alternatives(target)}.")
        return
    widget = _create_widget(target)
    _begin_execution(message).widgets.append(widget)
    static_output = widget.render_static_output()
    handle = DisplayHandle()

    def update_static_output() -> StaticOutput:
        updated_output = widget.render_static_output()
        handle.update(updated_output["data"], metadata=updated_output["metadata"], raw=True)
        return updated_output

    widget.update_static_output = update_static_output
    display(widget)
    handle.display(static_output["data"], metadata=static_output["metadata"], raw=True)


@contextmanager
def track_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that drives a progress bar in the cell's output. Outside a kernel it does nothing."""
    if _get_parent_message() is None:
        yield ignore_progress
        return
    handle = DisplayHandle()
    is_displayed = False

    def publish_html(html: str) -> None:
        nonlocal is_displayed
        bundle = {"text/html": html, "text/plain": ""} if html else {}
        if is_displayed:
            handle.update(bundle, raw=True)
        else:
            handle.display(bundle, raw=True)
            is_displayed = True

    bar = ProgressBar(publish_html)
    try:
        yield bar.report_progress
    finally:
        bar.close()


def _get_parent_message() -> dict[str, Any] | None:
    """Return the Jupyter message that the kernel is handling, which may be empty; or None if there is no kernel."""
    shell: Any = get_ipython()  # only a kernel's shell has `kernel` and `get_parent`
    if getattr(shell, "kernel", None) is None:
        return None
    return shell.get_parent() or {}


def _list_alternatives(target: Displayable) -> str:
    match target:
        case Lineup():
            return ".save('lineup.png'), .pick(k) and .reveal()"
        case Network():
            return ".compare(), .tests() and .edge(first, second)"
        case Exercise():
            return ".save('exercise.html')"


def _create_widget(target: Displayable) -> RequestWidget:
    match target:
        case Lineup():
            _record_displayed_data(target)
            return LineupWidget(target)
        case Network():
            return NetworkWidget(target)
        case Exercise():
            return ExerciseWidget(target)


def _record_displayed_data(lineup: Lineup) -> None:
    """Stop scoring `lineup` if another lineup has displayed the same data, since the viewer may recognize them."""
    if lineup in _displayed_lineups:
        return
    digests = lineup.compute_data_digests()
    if digests & _displayed_digests:
        lineup.mark_seen()
    _displayed_digests.update(digests)
    _displayed_lineups.add(lineup)


def _begin_execution(message: Mapping[str, Any]) -> _CellExecution:
    """Return the execution that `message` started. Close the widgets of that cell's last one, and of deleted cells."""
    metadata = message.get("metadata") or {}
    message_id = message.get("header", {}).get("msg_id")
    # Colab nests the cell's id. If a front end sends none, the cell's source identifies it.
    cell_id = (
        metadata.get("cellId")
        or metadata.get("colab", {}).get("cell_id")
        or message.get("content", {}).get("code")
    )
    if cell_id is None:  # the message is a widget's event, not a cell's execution
        return _CellExecution(message_id)
    for stale_id in (cell_id, *metadata.get("deletedCells", ())):
        if stale_id in _executions and _executions[stale_id].message_id != message_id:
            for widget in _executions.pop(stale_id).widgets:
                widget.close()
    return _executions.setdefault(cell_id, _CellExecution(message_id))
