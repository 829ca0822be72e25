"""Lay out a model's directed acyclic graph and render it as SVG."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Literal

from ppc_widgets.plots.colors import OBSERVED_COLOR, REPLICATED_COLOR

type _Point = tuple[float, float]

# Lengths are in CSS pixels.
_ROW_SPACING = 68
_VERTEX_HEIGHT = 30
_VERTEX_GAP = 18
_CHARACTER_WIDTH = 7.4
_SELF_LOOP_WIDTH = 22

# The attributes of the outline of each role's vertices. Data have no outline.
_OUTLINE_ATTRIBUTES = frozendict(
    parameter='rx="15"',
    observed=f'rx="15" fill="{OBSERVED_COLOR}" fill-opacity=".3"',
    replicated=f'rx="15" fill="{REPLICATED_COLOR}" fill-opacity=".35" stroke-dasharray="4 2"',
    derived='rx="3" stroke-opacity=".55"',
)


@dataclass(frozen=True)
class Vertex:
    """A node or a data column in the diagram."""

    name: str
    label: str
    role: Literal["parameter", "observed", "derived", "data", "replicated"]
    parents: tuple[str, ...] = ()
    lagged: tuple[str, ...] = ()  # the parents that enter only through a lag
    switch_node: str = ""  # the node that a click on this vertex toggles between kept and redrawn
    is_redrawn: bool = False

    @property
    def width(self) -> float:
        padding = 8 if self.role == "data" else 24
        return max(_VERTEX_HEIGHT + 6, _CHARACTER_WIDTH * len(self.label) + padding)


def add_replicated_vertices(vertices: Sequence[Vertex], redrawn: Collection[str]) -> list[Vertex]:
    """Return `vertices` with a replicated copy of each node in `redrawn`, and of each node derived from those.

    Every random node also becomes a switch. `vertices` must be in topological order.
    """
    result: list[Vertex] = []
    replicated_names: dict[str, str] = {}
    for vertex in vertices:
        switch_node = vertex.name if vertex.role in ("parameter", "observed") else ""
        result.append(replace(vertex, switch_node=switch_node, is_redrawn=vertex.name in redrawn))
        is_recomputed = vertex.role == "derived" and any(
            parent in redrawn or parent in replicated_names for parent in (*vertex.parents, *vertex.lagged)
        )
        if vertex.name in redrawn or is_recomputed:
            name = f"{vertex.name} rep"  # contains a space, so it differs from every node's name
            replicated_names[vertex.name] = name
            result.append(
                replace(
                    vertex, name=name, label=f"{vertex.name}_rep", role="replicated", switch_node=switch_node
                )
            )
    # A lagged parent can follow its child, so the edges are redirected in a second pass.
    for index, vertex in enumerate(result):
        if vertex.role == "replicated":
            parents = tuple(replicated_names.get(name, name) for name in vertex.parents)
            lagged = tuple(replicated_names.get(name, name) for name in vertex.lagged)
            result[index] = replace(vertex, parents=parents, lagged=lagged)
    return result


def render_dag_svg(vertices: Sequence[Vertex]) -> str:
    """Return the diagram of `vertices`, which must be in topological order, as an `<svg>` element."""
    positions = _compute_layout(vertices)
    vertices_by_name = {vertex.name: vertex for vertex in vertices}
    width = max(_get_right_edge(vertex, positions) for vertex in vertices) + _VERTEX_GAP
    height = max(y for _, y in positions.values()) + _VERTEX_HEIGHT / 2 + 4
    elements = [
        _render_edge(vertices_by_name[parent], vertex, positions, is_lagged=parent in vertex.lagged)
        for vertex in vertices
        for parent in (*vertex.parents, *vertex.lagged)
    ]
    elements += [_render_vertex(vertex, *positions[vertex.name]) for vertex in vertices]
    dependencies = [
        f"{vertex.name} depends on {', '.join(vertex.parents)}" for vertex in vertices if vertex.parents
    ]
    description = f"The graph of the model. {'; '.join(dependencies)}"
    return (
        f'<svg role="group" aria-label="{escape(description)}" width="{width:.0f}"'
        f' viewBox="0 0 {width:.0f} {height:.0f}" style="max-width:100%;height:auto;font:13px system-ui,sans-serif"'
        f' fill="none" stroke="currentColor">{"".join(elements)}</svg>'
    )


def _get_right_edge(vertex: Vertex, positions: Mapping[str, _Point]) -> float:
    right_edge = positions[vertex.name][0] + vertex.width / 2
    return right_edge + _SELF_LOOP_WIDTH if vertex.name in vertex.lagged else right_edge


def _compute_layout(vertices: Sequence[Vertex]) -> dict[str, _Point]:
    """Return the center of each vertex: one row above its highest child, and near the mean x of its children."""
    children = {
        vertex.name: [child.name for child in vertices if vertex.name in child.parents] for vertex in vertices
    }
    levels: dict[str, int] = {}  # 0 is the bottom row
    for vertex in reversed(vertices):
        levels[vertex.name] = 1 + max((levels[child] for child in children[vertex.name]), default=-1)
    top_level = max(levels.values())
    xs: dict[str, float] = {}
    for level in range(top_level + 1):
        row = [vertex for vertex in vertices if levels[vertex.name] == level]
        target_xs = {}
        for vertex in row:
            child_xs = [xs[child] for child in children[vertex.name]]
            target_xs[vertex.name] = sum(child_xs) / max(len(child_xs), 1)
        xs.update(_separate_row(row, target_xs))
    left = min(xs[vertex.name] - vertex.width / 2 for vertex in vertices) - _VERTEX_GAP
    return {
        name: (x - left, (top_level - levels[name]) * _ROW_SPACING + _VERTEX_HEIGHT / 2 + 4)
        for name, x in xs.items()
    }


def _separate_row(row: Sequence[Vertex], target_xs: Mapping[str, float]) -> dict[str, float]:
    """Return x coordinates for the vertices of `row` that do not overlap and have the same mean as `target_xs`."""
    xs = {}
    right_edge = -math.inf
    for vertex in sorted(row, key=lambda vertex: target_xs[vertex.name]):
        xs[vertex.name] = max(target_xs[vertex.name], right_edge + _VERTEX_GAP + vertex.width / 2)
        right_edge = xs[vertex.name] + vertex.width / 2
    mean_shift = sum(xs[name] - target_x for name, target_x in target_xs.items()) / len(row)
    return {name: x - mean_shift for name, x in xs.items()}


def _render_vertex(vertex: Vertex, x: float, y: float) -> str:
    """Return the SVG group of `vertex`, centered at (`x`, `y`)."""
    if vertex.role == "data":
        outline = ""
        text_attributes = ' fill-opacity=".7"'
    else:
        outline = (
            f'<rect x="{x - vertex.width / 2:.1f}" y="{y - _VERTEX_HEIGHT / 2:.1f}" width="{vertex.width:.1f}"'
            f' height="{_VERTEX_HEIGHT}" {_OUTLINE_ATTRIBUTES[vertex.role]}/>'
        )
        text_attributes = ""
    text = (
        f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="middle" stroke="none" fill="currentColor"{text_attributes}>'
        f"{escape(vertex.label)}</text>"
    )
    group_attributes = f' data-node="{escape(vertex.switch_node)}"' if vertex.switch_node else ""
    if vertex.switch_node == vertex.name:  # a replicated copy can be clicked too, but is not focusable
        group_attributes += (
            f' role="switch" tabindex="0" aria-label="Redraw {escape(vertex.name)}"'
            f' aria-checked="{str(vertex.is_redrawn).lower()}"'
        )
    return f"<g{group_attributes}><title>{vertex.role}</title>{outline}{text}</g>"


def _render_edge(parent: Vertex, child: Vertex, positions: Mapping[str, _Point], is_lagged: bool) -> str:
    """Return the SVG group of the arrow from `parent` to `child`, which is dashed if `is_lagged`."""
    (start_x, start_y), (control_x, control_y), (end_x, end_y) = _route_edge(
        parent, child, positions, is_lagged
    )
    angle = math.degrees(math.atan2(end_y - control_y, end_x - control_x))
    dash_attribute = ' stroke-dasharray="3 3"' if is_lagged else ""
    path = f"M{start_x:.1f} {start_y:.1f}Q{control_x:.1f} {control_y:.1f} {end_x:.1f} {end_y:.1f}"
    arrowhead = (
        '<path d="M0 0l-7 -3v6z" fill="currentColor" stroke="none"'
        f' transform="translate({end_x:.1f} {end_y:.1f}) rotate({angle:.0f})"/>'
    )
    return f'<g opacity=".6"><path d="{path}"{dash_attribute}/>{arrowhead}</g>'


def _route_edge(
    parent: Vertex, child: Vertex, positions: Mapping[str, _Point], is_lagged: bool
) -> tuple[_Point, _Point, _Point]:
    """Return the start, control and end points of the quadratic Bézier curve from `parent` to `child`."""
    parent_x, parent_y = positions[parent.name]
    child_x, child_y = positions[child.name]
    if parent is child:
        x = parent_x + parent.width / 2
        return (x, parent_y - 6), (x + 2 * _SELF_LOOP_WIDTH, parent_y), (x, parent_y + 6)
    # An edge that skips rows or points backward curves around the vertices between its ends.
    passes_vertices = abs(child_y - parent_y) > _ROW_SPACING and abs(child_x - parent_x) < 70
    bend = math.copysign(70, parent_x - child_x) if passes_vertices or is_lagged else 0
    y_offset = math.copysign(_VERTEX_HEIGHT / 2 + 1, child_y - parent_y)
    x_offset_fraction = max(-0.3, min(0.3, (child_x - parent_x) / 250))
    start_x = parent_x + x_offset_fraction * parent.width / 2
    start_y = parent_y + y_offset
    end_x = child_x - x_offset_fraction * child.width + bend / 8
    end_y = child_y - y_offset
    return (start_x, start_y), ((start_x + end_x) / 2 + bend, (start_y + end_y) / 2), (end_x, end_y)
