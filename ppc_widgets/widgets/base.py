"""The base class of the widgets, which reply to requests from their views.

No content is a synced trait, since traits are saved with the notebook and could expose an answer. A view requests what
it displays, which also works for a reloaded page and for a second view of the same output.
"""

import secrets
from collections.abc import Callable
from typing import Literal

import anywidget
import traitlets

from ppc_widgets.errors import ModelError, format_exception
from ppc_widgets.reporting.assets import bundle_module, read_asset
from ppc_widgets.widgets.messages import Acknowledgment, HostRequest, Reply, ReplyPayload, StaticOutput


class RequestWidget(anywidget.AnyWidget):
    """A widget whose subclasses implement `handle_request`, `render_static_output` and `release_resources`.

    Attributes
    ----------
    kind : str
        Selects the view class in js/widget.js.
    static_class : str
        A unique CSS class, by which the view finds this widget's static output, to hide and to update it.
    update_static_output : callable or None
        Set by whoever displayed the static output. It renders and displays that output again, and returns it. The
        view requests this after each burst of changes.
    """

    _esm = bundle_module("widget.js")
    _css = read_asset("styles.css")
    kind = traitlets.Unicode().tag(sync=True)
    static_class = traitlets.Unicode().tag(sync=True)
    _is_open = False  # ipywidgets also calls `close` on an instance whose constructor raised

    def __init__(self, kind: Literal["lineup", "network", "exercise"]) -> None:
        super().__init__(kind=kind, static_class=f"ppc-static-{secrets.token_hex(6)}")
        self.update_static_output: Callable[[], StaticOutput] | None = None
        self._is_open = True
        self.on_msg(RequestWidget._receive_request)

    def handle_request(self, request: HostRequest) -> ReplyPayload:
        """Carry out `request`, and return the payload of its reply."""
        raise NotImplementedError

    def render_static_output(self) -> StaticOutput:
        """Return what a saved notebook shows when there is no kernel."""
        raise NotImplementedError

    def release_resources(self) -> None:
        """Drop the references to the displayed object, since IPython may keep a closed widget alive."""
        raise NotImplementedError

    def close(self) -> None:
        """Close the connection to the views, and release the displayed object."""
        if self._is_open:
            self._is_open = False
            self.update_static_output = None
            self.release_resources()
            self.layout.close()  # the layout is a separate widget
        super().close()

    def __repr__(self) -> str:
        """Return the text that appears above the static output where widgets cannot run."""
        return f"Run this cell for the interactive {self.kind}."

    def _receive_request(self, request: HostRequest, _buffers: object) -> None:
        self.send(Acknowledgment(kind="acknowledgment", id=request["id"]))
        try:
            payload = self._dispatch_request(request)
        except (Exception, KeyboardInterrupt) as error:  # Jupyter does not display a callback's errors
            payload = ReplyPayload({"error": _format_error(error)})
        reply: Reply = {
            "kind": "reply",
            "id": request["id"],
            "imageNames": list(payload.images),
            **payload.content,
        }
        self.send(reply, buffers=list(payload.images.values()))

    def _dispatch_request(self, request: HostRequest) -> ReplyPayload:
        if request["action"] != "update_static_output":
            return self.handle_request(request)
        if self.update_static_output is None:  # the widget is in a user's own layout
            return ReplyPayload({})
        return ReplyPayload({"staticOutput": self.update_static_output()})


def _format_error(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return str(error) if isinstance(error, ModelError) else format_exception(error)
