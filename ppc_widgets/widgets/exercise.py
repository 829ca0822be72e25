"""The widget of an exercise. Each solution stays in the kernel until its round is revealed."""

from typing import override

from ppc_widgets.api.exercise import Exercise
from ppc_widgets.reporting.html import render_html
from ppc_widgets.teaching.vote_html import render_vote_grid
from ppc_widgets.widgets.base import RequestWidget
from ppc_widgets.widgets.messages import HostRequest, ReplyPayload, StaticOutput
from ppc_widgets.widgets.static_output import wrap_static_html


class ExerciseWidget(RequestWidget):
    """Shows the practice sheet of `exercise`. The browser stores the student's progress."""

    def __init__(self, exercise: Exercise) -> None:
        self._sheet, self._solutions = exercise.practice
        self._plain_text = repr(exercise)
        super().__init__("exercise")

    @override
    def handle_request(self, request: HostRequest) -> ReplyPayload:
        if request["action"] == "reveal":
            round_index = request["value"]
            return ReplyPayload(
                {"revealedRound": {"roundIndex": round_index, "solution": self._solutions[round_index]}}
            )
        return ReplyPayload({"sheet": self._sheet})

    @override
    def render_static_output(self) -> StaticOutput:
        title = self._sheet["title"]
        first_round = self._sheet["rounds"][0]
        parts = [
            render_html(t"<p><strong>{title}</strong><br>Round 1: {first_round['question']}</p>"),
            render_vote_grid(first_round["frame"], first_round["panels"]),
        ]
        html = wrap_static_html(parts, self.static_class, self.kind)
        return {"data": {"text/html": html, "text/plain": self._plain_text}, "metadata": {}}

    @override
    def release_resources(self) -> None:
        del self._sheet, self._solutions
