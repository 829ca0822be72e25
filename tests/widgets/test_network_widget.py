"""The requests of the network's widget."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import ppc_widgets as ppc
from ppc_widgets.model_space import fit_cache
from ppc_widgets.widgets.network import NetworkWidget

FLAT = ppc.Model("formula distance ~ 1", ppc.datasets.load("cars"))


def test_failed_neighbor_fit_leaves_the_state_unchanged(monkeypatch):
    widget = NetworkWidget(ppc.Network({"flat": FLAT}, seed=1))
    expected = widget.handle_request({"action": "select", "value": "flat"}).content
    with monkeypatch.context() as patch:
        patch.setattr(fit_cache, "fit_graph", lambda *_, **__: 1 / 0)
        with pytest.raises(ppc.ModelError, match="Fitting add_speed failed"):
            widget.handle_request({"action": "follow", "value": "add speed"})
    assert widget.handle_request({"action": "get_state"}).content == expected
    assert (
        "add speed"
        in widget.handle_request({"action": "follow", "value": "add speed"}).content["network"][
            "edgeComparison"
        ]
    )


def test_verdicts_on_unused_columns_are_equal_with_an_executor():
    with ThreadPoolExecutor(1) as executor:
        verdicts = ppc.Network({"flat": FLAT}, seed=1, executor=executor).compute_verdicts()
    assert verdicts == ppc.Network({"flat": FLAT}, seed=1).compute_verdicts()
    assert verdicts["flat"]["trend of distance against speed"].repair_label == "add speed"


def test_repeated_click_on_a_neighbor_adds_one_model():
    widget = NetworkWidget(ppc.Network({"flat": FLAT}, seed=1))
    widget.handle_request({"action": "select", "value": "flat"})
    first, second = (
        widget.handle_request({"action": "follow", "value": "add speed"}).content for _ in range(2)
    )
    assert first == second
    assert list(widget.network.models) == ["flat", "add_speed"]
