"""The widget of a lineup. It passes requests to a `LineupPresenter`, and notifies its views of other changes."""

from typing import override

from ppc_widgets.api.lineup import Lineup
from ppc_widgets.widgets.base import RequestWidget
from ppc_widgets.widgets.messages import ChangeNotification, HostRequest, ReplyPayload, StaticOutput
from ppc_widgets.widgets.presenter import LineupPresenter
from ppc_widgets.widgets.static_output import render_static_lineup


class LineupWidget(RequestWidget):
    """An interactive lineup, for a cell's output or for a layout of ipywidgets.

    Parameters
    ----------
    lineup : Lineup
        The widget changes it, and follows the changes that Python code makes to it.

    Examples
    --------
    >>> from ipywidgets import HBox
    >>> from ppc_widgets.widgets.lineup import LineupWidget
    >>> box = HBox([LineupWidget(fit.lineup("hist(y)")), LineupWidget(fit.lineup("ecdf(y)"))])
    """

    def __init__(self, lineup: Lineup) -> None:
        super().__init__("lineup")
        self.presenter = LineupPresenter(lineup)
        self._revision = 0  # the number of changes to the lineup
        self._needs_notification = False  # whether a view has read the state since the last notification
        self._stop_observing = lineup.observe(self._notify_views)

    @override
    def handle_request(self, request: HostRequest) -> ReplyPayload:
        return self.presenter.handle_request(request, self._read_revision)

    @override
    def render_static_output(self) -> StaticOutput:
        return render_static_lineup(self.presenter, self.static_class)

    @override
    def release_resources(self) -> None:
        self._stop_observing()
        del self.presenter, self._stop_observing

    def _notify_views(self) -> None:
        """Count a change. Only the first one after a read is sent, so that a loop in Python sends one message."""
        self._revision += 1
        if self._needs_notification:
            self._needs_notification = False
            self.send(ChangeNotification(kind="changed", revision=self._revision))

    def _read_revision(self) -> int:
        """Return the current revision, and enable the notification of the next change."""
        self._needs_notification = True
        return self._revision
