"""HTML for a round's panels with a class's votes, built from the images that the answer key stores."""

from collections.abc import Sequence

from ppc_widgets.plots.colors import MUTED_COLOR, OBSERVED_COLOR, REPLICATED_COLOR
from ppc_widgets.plots.render.grid import compute_column_count
from ppc_widgets.reporting.html import NO_MATH_CLASSES, Html, join_html, render_html
from ppc_widgets.teaching.answer_key import RoundRecord
from ppc_widgets.teaching.tally import RoundResult
from ppc_widgets.text import pluralize

_BAR_OPACITY_HEX = "38"


def render_round_votes(label: str, result: RoundResult, record: RoundRecord) -> Html:
    """Return the section of the grades for one round: its `label`, question, explanation, votes and reasons.

    The panels are omitted if each student saw their own data.
    """
    grid = Html()
    if record["shared"]:
        grid = render_vote_grid(record["frame"], record["panels"], result.votes.tolist(), result.position)
    return render_html(
        t'<div class="{NO_MATH_CLASSES}" style="margin-top:1.2em;max-width:900px;overflow-wrap:anywhere">'
        t'<b>{label}. {result.question}</b><div style="opacity:.8">{record["explanation"]}</div>'
        t"{grid}{_render_reasons(result, record['shared'])}</div>"
    )


def _render_reasons(result: RoundResult, is_shared: bool) -> Html:
    """Return a collapsed list of the reasons in `result`, with those for the data first."""
    if not result.reasons:
        return Html()
    items = []
    for reason in sorted(result.reasons, key=lambda reason: (reason.panel != result.position, reason.panel)):
        if reason.panel == result.position:
            target = "the data"
        elif is_shared:
            target = f"panel {reason.panel}"
        else:
            target = "a decoy"
        items.append(render_html(t"<div><b>{target}</b>, {reason.student}: {reason.text}</div>"))
    return render_html(
        t"<details><summary>{pluralize(len(items), 'reason')}</summary>{join_html(items)}</details>"
    )


def render_vote_grid(
    frame_url: str,
    panel_urls: Sequence[str],
    votes: Sequence[int] | None = None,
    data_position: int | None = None,
) -> Html:
    """Return a grid of panels, each over a horizontal bar that shows its fraction of `votes`.

    `frame_url` and `panel_urls` are data URLs. The panel at the one-based `data_position` is highlighted.
    """
    vote_counts = votes or [0] * len(panel_urls)
    total_count = max(sum(vote_counts), 1)
    cells = [
        _render_panel(position, url, count, count / total_count, is_data=position == data_position)
        for position, (url, count) in enumerate(zip(panel_urls, vote_counts, strict=True), 1)
    ]
    column_count = compute_column_count(len(panel_urls))
    return render_html(
        t'<div style="--frame:url({frame_url});display:grid;gap:4px;margin:6px 0;font-size:11px;'
        t'grid-template-columns:repeat({column_count},minmax(0,200px))">{join_html(cells)}</div>'
    )


def _render_panel(position: int, url: str, vote_count: int, vote_fraction: float, *, is_data: bool) -> Html:
    color = OBSERVED_COLOR if is_data else REPLICATED_COLOR
    border_color = color if is_data else "transparent"
    tags = []
    if is_data:
        tags.append("data")
    if vote_count:
        tags.append(pluralize(vote_count, "vote"))
    bar = f"linear-gradient(to right,{color}{_BAR_OPACITY_HEX} {vote_fraction:.1%},#f5f5f6 0)"
    return render_html(
        t'<div style="position:relative;border-radius:5px;border:2px solid {border_color};'
        t'background:var(--frame) center/100% 100%,{bar} #fff">'
        t'<img src="{url}" alt="Panel {position}" style="display:block;width:100%;margin:0">'
        t'<span style="position:absolute;top:1px;left:6px;color:{MUTED_COLOR}">{position}</span>'
        t'<b style="position:absolute;top:1px;right:6px;color:{color}">{" ".join(tags)}</b></div>'
    )
