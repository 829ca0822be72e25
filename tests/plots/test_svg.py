"""The SVG diagrams of a model's graph and of a network of models."""

from xml.etree import ElementTree

from ppc_widgets.plots.svg.dag import Vertex, add_replicated_vertices, render_dag_svg
from ppc_widgets.plots.svg.model_network import render_network_svg

VERTICES = [
    Vertex("a", "a", "parameter"),
    Vertex("b", "<b>", "parameter"),
    Vertex("mu", "mu", "derived", parents=("a", "b"), lagged=("y",)),
    Vertex("y", "y", "observed", parents=("mu",)),
]


def test_replicated_vertices_depend_on_replicated_and_kept_parents():
    vertices = add_replicated_vertices(VERTICES, {"y"})
    edges = {
        vertex.name: (vertex.parents, vertex.lagged) for vertex in vertices if vertex.role == "replicated"
    }
    assert edges == {"mu rep": (("a", "b"), ("y rep",)), "y rep": (("mu rep",), ())}


def test_dag_puts_escaped_parents_above_their_children_without_overlap():
    root = ElementTree.fromstring(render_dag_svg(VERTICES))
    x = {text.text: float(text.get("x")) for text in root.iter("text")}
    y = {text.text: float(text.get("y")) for text in root.iter("text")}
    assert y["a"] == y["<b>"] < y["mu"] < y["y"]
    assert x["<b>"] - x["a"] > (VERTICES[0].width + VERTICES[1].width) / 2


def test_network_rows_follow_the_distance_from_the_first_model():
    subtitles = dict.fromkeys(["base", "far", "<near>", "isolated"], "")
    svg = render_network_svg(subtitles, [("base", "<near>", "+ x"), ("far", "<near>", "- z")], None)
    groups = ElementTree.fromstring(svg).findall("g[@data-model]")
    y = {group.get("data-model"): float(group.find("rect").get("y")) for group in groups}
    assert y["base"] == y["isolated"] < y["<near>"] < y["far"]
