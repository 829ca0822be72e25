"""Lay out a network of models and render it as SVG."""

from collections.abc import Mapping, Sequence
from html import escape

from ppc_widgets.plots.colors import REPLICATED_COLOR
from ppc_widgets.plots.scales import truncate_text

type _Point = tuple[float, float]
type Edge = tuple[str, str, str]  # the names of two models, and a label

# Lengths are in CSS pixels.
_ROW_SPACING = 104
_BOX_HEIGHT = 42
_BOX_GAP = 26
_CHARACTER_WIDTH = 7.3
_MIN_SLOT_WIDTH = 150
_MAX_NAME_LENGTH = 28


def render_network_svg(
    subtitles: Mapping[str, str], edges: Sequence[Edge], selected: str | int | None
) -> str:
    """Return the diagram of a network as an `<svg>` element.

    Parameters
    ----------
    subtitles : mapping
        The second line of each model's box, by the model's name.
    edges : sequence of tuple
        The names of two models and the label of the edge between them.
    selected : str, int or None
        The name of the model, or the index of the edge, to highlight.
    """
    rows = _assign_rows(list(subtitles), edges)
    box_widths = {name: _compute_box_width(name, subtitle) for name, subtitle in subtitles.items()}
    positions, width = _compute_layout(rows, box_widths)
    height = (len(rows) - 1) * _ROW_SPACING + _BOX_HEIGHT + 8
    if any(first in rows[-1] and second in rows[-1] for first, second, _ in edges):
        height += 40  # an edge within a row curves below it
    paths = []
    labels = []
    for index, edge in enumerate(edges):
        path, label = _render_edge(index, edge, positions, is_selected=index == selected)
        paths.append(path)
        labels.append(label)
    boxes = [
        _render_box(name, subtitles[name], position, box_widths[name], is_selected=name == selected)
        for name, position in positions.items()
    ]
    return (
        f'<svg role="group" aria-label="The network of models" width="{width:.0f}"'
        f' viewBox="0 0 {width:.0f} {height:.0f}" style="max-width:100%;height:auto;font:13px system-ui,sans-serif"'
        f' fill="none" stroke="currentColor" text-anchor="middle">{"".join([*paths, *labels, *boxes])}</svg>'
    )


def _compute_box_width(name: str, subtitle: str) -> float:
    return _CHARACTER_WIDTH * max(min(len(name), _MAX_NAME_LENGTH), len(subtitle) * 0.85) + 24


def _assign_rows(names: Sequence[str], edges: Sequence[Edge]) -> list[list[str]]:
    """Group `names` by their breadth-first distance from the first model of their connected component."""
    neighbors: dict[str, list[str]] = {name: [] for name in names}
    for first, second, _ in edges:
        neighbors[first].append(second)
        neighbors[second].append(first)
    rows: list[list[str]] = []
    visited: set[str] = set()
    for root in names:
        frontier = [] if root in visited else [root]
        depth = 0
        while frontier:
            visited.update(frontier)
            if depth == len(rows):
                rows.append([])
            rows[depth] += frontier
            adjacent_names = dict.fromkeys(neighbor for name in frontier for neighbor in neighbors[name])
            frontier = [name for name in adjacent_names if name not in visited]
            depth += 1
    return rows


def _compute_layout(
    rows: Sequence[Sequence[str]], box_widths: Mapping[str, float]
) -> tuple[dict[str, _Point], float]:
    """Return the center of each box, with each of `rows` centered, and the width of the diagram."""
    slot_widths = {name: max(width + _BOX_GAP, _MIN_SLOT_WIDTH) for name, width in box_widths.items()}
    row_widths = [sum(slot_widths[name] for name in row) for row in rows]
    total_width = max(row_widths) + 60
    positions = {}
    for depth, (row, row_width) in enumerate(zip(rows, row_widths, strict=True)):
        left = (total_width - row_width) / 2
        for name in row:
            positions[name] = (left + slot_widths[name] / 2, depth * _ROW_SPACING + _BOX_HEIGHT / 2 + 4)
            left += slot_widths[name]
    return positions, total_width


def _render_edge(
    index: int, edge: Edge, positions: Mapping[str, _Point], is_selected: bool
) -> tuple[str, str]:
    """Return the SVG groups of the path and of the label of `edge`. Both carry its `index` for click handlers."""
    first, second, label = edge
    start_x, start_y = positions[first]
    end_x, end_y = positions[second]
    is_within_row = start_y == end_y
    y_offset = _BOX_HEIGHT / 2 if end_y >= start_y else -_BOX_HEIGHT / 2
    start_y += y_offset
    end_y += y_offset if is_within_row else -y_offset
    bend = 50 if is_within_row else 0
    # The label of a slanted edge is off center, so that those of crossing edges do not overlap.
    if is_within_row or start_x == end_x:
        label_fraction = 0.5
    elif end_x < start_x:
        label_fraction = 0.3
    else:
        label_fraction = 0.7
    label_x = start_x + label_fraction * (end_x - start_x)
    label_y = start_y + label_fraction * (end_y - start_y) + bend / 2 + 4
    control_x = (start_x + end_x) / 2
    control_y = (start_y + end_y) / 2 + bend
    path = f'd="M{start_x:.0f} {start_y:.0f}Q{control_x:.0f} {control_y:.0f} {end_x:.0f} {end_y:.0f}"'
    stroke = f'stroke="{REPLICATED_COLOR}" stroke-width="2.5"' if is_selected else 'stroke-opacity=".4"'
    click_target = f'<path {path} stroke="transparent" stroke-width="14"/>'
    path_group = f'<g data-edge="{index}"><path {path} {stroke}/>{click_target}</g>'
    description = f"{first} to {second}: {label}"
    label_group = (
        f'<g data-edge="{index}" role="button" tabindex="0" aria-label="{escape(description)}">'
        f"<title>{escape(label)}</title>"
        f'<text x="{label_x:.0f}" y="{label_y:.0f}" font-size="11.5" fill="currentColor"'
        ' stroke="var(--jp-layout-color0,#fff)" stroke-width="6" paint-order="stroke" stroke-linejoin="round">'
        f"{escape(truncate_text(label, 34))}</text></g>"
    )
    return path_group, label_group


def _render_box(name: str, subtitle: str, center: _Point, width: float, is_selected: bool) -> str:
    """Return the SVG group of the model `name`."""
    x, y = center
    if is_selected:
        style = f'stroke="{REPLICATED_COLOR}" stroke-width="2" fill-opacity=".2"'
    else:
        style = 'stroke-opacity=".5" fill-opacity=".06"'
    return (
        f'<g data-model="{escape(name)}" role="button" tabindex="0" aria-label="{escape(name)}">'
        f'<rect x="{x - width / 2:.0f}" y="{y - _BOX_HEIGHT / 2:.0f}" width="{width:.0f}" height="{_BOX_HEIGHT}"'
        f' rx="8" fill="{REPLICATED_COLOR}" {style}/>'
        '<g stroke="none" fill="currentColor">'
        f'<text x="{x:.0f}" y="{y - 3:.0f}" font-weight="600">{escape(truncate_text(name, _MAX_NAME_LENGTH))}</text>'
        f'<text x="{x:.0f}" y="{y + 13:.0f}" font-size="11" opacity=".75">{escape(subtitle)}</text></g></g>'
    )
