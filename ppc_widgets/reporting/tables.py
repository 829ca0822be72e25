"""Tables of strings: format numbers for them, and render them as aligned text or as HTML."""

import math
from collections.abc import Iterable, Sequence

from ppc_widgets.reporting.html import Html, join_html, render_html

type Table = Sequence[Sequence[str]]  # rows of cells, with the header first

FLAG_SUFFIX = " ✗"


class _FlaggedCell(str):
    """The text of a cell that is highlighted in HTML."""


def flag_cell(text: str, is_flagged: bool = True) -> str:
    """Return a table cell with `text`. If `is_flagged`, it ends in `FLAG_SUFFIX` and is highlighted in HTML."""
    return _FlaggedCell(text + FLAG_SUFFIX) if is_flagged else text


def format_to_precision(values: Iterable[float], scale: float, digits: int = 3) -> list[str]:
    """Format `values` with the number of decimals at which `scale`, such as their sd, has `digits` digits."""
    decimals = digits - 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else 3
    format_spec = f".{max(decimals, 0)}f" if -7 < decimals < 8 else ".4g"
    return [format(value, format_spec) for value in values]


def render_table_text(table: Table) -> list[str]:
    """Return one line for each row of `table`, with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    text_columns = _find_text_columns(table)
    lines = []
    for row in table:
        cells = [
            cell.ljust(width) if is_text else cell.rjust(width)
            for cell, width, is_text in zip(row, widths, text_columns, strict=True)
        ]
        lines.append("  ".join(cells).rstrip())
    return lines


def render_table_html(table: Table) -> Html:
    """Return `table` as a `<table>` element."""
    text_columns = _find_text_columns(table)
    header = _render_row_html(table[0], "th", text_columns)
    body = join_html(_render_row_html(row, "td", text_columns) for row in table[1:])
    return render_html(t'<table style="margin:.5em 0"><thead>{header}</thead><tbody>{body}</tbody></table>')


def _render_row_html(row: Sequence[str], tag: str, text_columns: Sequence[bool]) -> Html:
    cells = []
    for cell, is_text in zip(row, text_columns, strict=True):
        style = "text-align:left" if is_text else "text-align:right"
        if isinstance(cell, _FlaggedCell):
            style += ";color:#c9540a;font-weight:600"
        cells.append(render_html(t'<{tag} style="{style}">{cell}</{tag}>'))
    return render_html(t"<tr>{join_html(cells)}</tr>")


def _find_text_columns(table: Table) -> list[bool]:
    """Return whether each column of `table` is aligned left: the first, and any that holds words."""
    return [
        index == 0 or any(cell[:1].isalpha() and cell not in ("nan", "inf") for cell in column[1:])
        for index, column in enumerate(zip(*table, strict=True))
    ]
