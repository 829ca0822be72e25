"""The messages and the static output that a lineup's widget sends."""

import gc
import json
import weakref

import pytest
from widgets.fakes import FakePanelGenerator, find_data_position

from ppc_widgets.api.lineup import Lineup
from ppc_widgets.errors import ModelError
from ppc_widgets.widgets.lineup import LineupWidget
from ppc_widgets.widgets.static_output import render_static_lineup


class FakeView:
    """Sends requests to the widget of a new lineup, and records the messages and images that it receives."""

    def __init__(self, generator=None, seed=1, **options):
        self.lineup = Lineup(generator or FakePanelGenerator(), seed=seed, **options)
        self.widget = LineupWidget(self.lineup)
        self.messages = []
        self.images = {}
        self.widget.send = self.receive_message

    def receive_message(self, content, buffers=()):
        self.messages.append(json.loads(json.dumps(content)))
        self.images.update(zip(content.get("imageNames", ()), buffers, strict=True))

    def send_request(self, action, value=None):
        """Return the reply."""
        request = {"id": "q", "action": action, "value": value, "cachedImageNames": list(self.images)}
        self.widget._handle_custom_msg(request, [])
        return self.messages[-1]

    def get_panel_names(self):
        return self.send_request("get_state")["state"]["panels"]

    def render_static_html(self):
        return self.widget.render_static_output()["data"]["text/html"]


def collect_kernel_output(view):
    """Interact with `view` without a reveal, and return everything that left the kernel."""
    view.send_request("pick", view.get_panel_names()[2])
    view.send_request("replications", 30)
    view.send_request("get_tests")
    random_traits = ("layout", "static_class")
    traits = {name: value for name, value in view.widget.get_state().items() if name not in random_traits}
    static_output = render_static_lineup(view.widget.presenter, "static")
    return view.messages, view.images, traits, static_output, repr(view.widget)


def test_output_before_the_reveal_is_independent_of_the_data_position():
    class SwappedGenerator(FakePanelGenerator):
        def generate_panels(self, seed, shared_draw):
            pool = super().generate_panels(seed, shared_draw)
            pool.nodes["y"][[0, 5]] = pool.nodes["y"][[5, 0]]
            return pool

    # Both lineups have the same images at the same positions, but they treat different ones as the data.
    view = FakeView()
    swapped_view = FakeView(SwappedGenerator())
    shuffled = swapped_view.lineup._shuffled
    shuffled.panel_ids[0], shuffled.panel_ids[5] = shuffled.panel_ids[5], shuffled.panel_ids[0]
    for pool_index in (0, 5):
        shuffled.pool_indices[shuffled.panel_ids[pool_index]] = pool_index

    assert collect_kernel_output(view) == collect_kernel_output(swapped_view)
    assert not any("error" in message for message in view.messages)
    assert ("tests", 4000) not in view.lineup.generator.calls
    assert view.lineup.reveal().position != swapped_view.lineup.reveal().position


def test_panel_images_are_sent_once_and_in_screen_order():
    view = FakeView()
    first_reply = view.send_request("get_state")
    assert first_reply["imageNames"] == [first_reply["state"]["frame"], *first_reply["state"]["panels"]]
    assert len(view.send_request("replications", 24)["imageNames"]) == 5
    assert view.send_request("replications", 3)["imageNames"] == []
    while view.send_request("prefetch")["hasMore"]:
        pass
    assert view.send_request("replications", 99)["imageNames"] == []


def test_reveal_sends_the_data_position_and_makes_tests_visible():
    view = FakeView(FakePanelGenerator(warnings=("The walkers disagree.",)))
    position = find_data_position(view.lineup)
    view.send_request("pick", view.get_panel_names()[position - 1])
    state = view.send_request("reveal")["state"]
    assert (state["dataPosition"], state["heading"]) == (position, f"You found the data: panel {position}.")
    (result,) = view.send_request("get_tests")["tests"]["results"]
    assert result["headline"] == "4,000 of 4,000 replications are greater"
    assert state["warnings"] == result["details"][-1:] == ["The walkers disagree."]
    assert result["headline"] in view.render_static_html()


def test_pick_from_an_earlier_deal_is_ignored():
    view = FakeView()
    panel_name = view.get_panel_names()[0]
    view.send_request("deal")
    assert view.send_request("pick", panel_name)["state"]["pickedPosition"] is None


def test_lineup_without_data_has_visible_tests():
    state = FakeView(FakePanelGenerator(has_data=False)).send_request("get_state")["state"]
    assert (state["hasData"], state["testsVisible"], state["dataPosition"]) == (False, True, None)


def test_consecutive_changes_from_python_send_one_notification():
    view = FakeView()
    revision = view.send_request("get_state")["revision"]
    view.messages.clear()
    for count in range(1, 9):
        view.lineup.replications = count
    assert view.messages == [{"kind": "changed", "revision": revision + 1}]
    assert view.send_request("get_state")["state"]["replications"] == 8


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError("no disk"), "OSError: no disk"),
        (ModelError("No."), "No."),
        (KeyboardInterrupt(), "Interrupted."),
    ],
)
def test_failed_request_replies_with_its_error_and_the_next_succeeds(error, expected):
    view = FakeView()
    view.lineup.generator.deal_error = error
    assert view.send_request("deal")["error"] == expected
    assert "state" in view.send_request("get_state")


def test_error_of_a_test_replaces_the_test_results():
    view = FakeView(FakePanelGenerator(test_error=ModelError("T is undefined for <y>.")), open=True)
    assert view.send_request("get_tests")["tests"]["error"] == "T is undefined for <y>."
    assert "T is undefined for &lt;y&gt;." in view.render_static_html()


def test_static_output_escapes_user_text():
    markup = "<script>alert(1)</script>"
    generator = FakePanelGenerator(
        description=markup, warnings=(markup,), notes=(markup,), test_names=(markup,)
    )
    html = FakeView(generator, open=True).render_static_html()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 4


def test_closed_widget_releases_its_lineup():
    lineup = Lineup(FakePanelGenerator())
    widget = LineupWidget(lineup)
    reference = weakref.ref(lineup)
    widget.close()
    widget.close()
    del lineup
    gc.collect()
    assert reference() is None
    assert widget.layout.comm is None
