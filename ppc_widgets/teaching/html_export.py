"""The HTML files of an exercise: the interactive page, the handout and the answer sheet.

Each file is self-contained. This module also recognizes an existing file's kind, so that a save cannot destroy answers
or responses.
"""

import json
import os
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from ppc_widgets.errors import ModelError
from ppc_widgets.plots.render.png import encode_data_url
from ppc_widgets.reporting.assets import bundle_module, read_asset
from ppc_widgets.reporting.html import Html, join_html, render_html
from ppc_widgets.teaching.editions import EDITION_PATTERN, derive_edition
from ppc_widgets.teaching.responses import has_response
from ppc_widgets.teaching.rounds import ShuffledRound
from ppc_widgets.teaching.sheet import Sheet, Solution
from ppc_widgets.teaching.storage import OutputFile, read_existing

_CONTENT_SECURITY_POLICY = Html(
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)
_PRINT_STYLE = """body { max-width: 52em; margin: 1.5em auto; padding: 0 1em; font: 15px/1.45 system-ui, sans-serif; }
section { break-inside: avoid; margin-top: 1.6em; } h1 { font-size: 1.5em; }
h2 { font-size: 1.1em; margin-bottom: .2em; }
p { margin: .4em 0; white-space: pre-line; } img { display: block; width: 100%; margin: .6em 0; } small { color: #555; }
.blank { display: flex; gap: .6em; margin-top: 1.3em; } .blank i { flex: 1; border-bottom: 1px solid #999; }"""


class PageKind(StrEnum):
    """What an HTML file holds."""

    PRACTICE = "a practice page"
    GRADED = "a graded page"
    HANDOUT = "a handout"
    ANSWERS = "an answer sheet"
    RESPONSES = "students' responses"
    OTHER = "other content"


# By the kind of a new page, the kinds of file that it must not replace.
# A practice page or an answer sheet would expose answers at a path that students receive.
_PROTECTED_KINDS = frozendict(
    {
        PageKind.PRACTICE: {PageKind.GRADED, PageKind.HANDOUT, PageKind.ANSWERS, PageKind.RESPONSES},
        PageKind.GRADED: {PageKind.ANSWERS, PageKind.RESPONSES},
        PageKind.HANDOUT: {PageKind.ANSWERS, PageKind.RESPONSES},
        PageKind.ANSWERS: {PageKind.PRACTICE, PageKind.GRADED, PageKind.HANDOUT, PageKind.RESPONSES},
    }
)


def _detect_kind(text: str) -> PageKind:
    """Classify the content `text` of an existing file, which an earlier version may have written.

    Users' text is escaped in every page, so it cannot imitate this markup.
    """
    if '<script type="application/json" id="ppc-data">' in text:
        is_graded = re.search(r'"solutions": null\s*}</script>', text)
        return PageKind.GRADED if is_graded else PageKind.PRACTICE
    if '<p class="blank">Name' in text:
        return PageKind.HANDOUT
    if "<h1>Answers: " in text:
        return PageKind.ANSWERS
    return PageKind.RESPONSES if has_response(text) else PageKind.OTHER


def validate_replaceable(path: Path, kind: PageKind) -> None:
    """Raise ModelError if writing a page of `kind` to `path` would destroy or expose answers or responses."""
    existing_kind = _detect_kind(read_existing(path).decode(errors="replace"))
    if existing_kind in _PROTECTED_KINDS[kind]:
        hint = "Use another path, or delete that file."
        if (existing_kind, kind) == (PageKind.GRADED, PageKind.PRACTICE):
            hint = f"A page saved without key= contains its answers. {hint}"
        raise ModelError(f"{str(path)!r} holds {existing_kind}, and cannot be replaced by {kind}.", hint)


def archive_answers(path: Path, new_edition: str) -> list[OutputFile]:
    """Return a copy of the answer sheet at `path`, named by its edition, unless that is `new_edition`."""
    content = read_existing(path)
    match = re.search(f'<p class="edition">Edition ({EDITION_PATTERN})</p>', content.decode(errors="replace"))
    edition = match[1] if match else derive_edition(content)
    if not content or edition == new_edition:
        return []
    return [OutputFile(path.with_stem(f"{path.stem}-{edition}"), content, is_private=True)]


def validate_html_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a Path. Raise ModelError unless its suffix is .html or .htm."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ModelError(
            f"The path of a page must be an HTML file; got {Path(path).name!r}.", "End the name in .html."
        )
    return Path(path)


def render_page(path: Path, sheet: Sheet, solutions: Sequence[Solution] | None) -> OutputFile:
    """Return the interactive page for `sheet`. If `solutions` is None, it is graded and ends in a response."""
    # "<" is escaped so that no string in the JSON can close the script element.
    data = Html(json.dumps({"sheet": sheet, "solutions": solutions}, indent=0).replace("<", "\\u003c"))
    body = render_html(
        t"<noscript>This page needs JavaScript. Open it in a browser, and not in a preview.</noscript>"
        t'<script type="application/json" id="ppc-data">{data}</script>\n'
        t'<script type="module">{Html(bundle_module("page.js"))}</script>'
    )
    return OutputFile(path, _render_document(sheet["title"], read_asset("styles.css"), body))


def render_handout(
    path: Path, title: str, edition: str, lead: str, rounds: Sequence[ShuffledRound]
) -> OutputFile:
    """Return the printable page, with one image of each of `rounds` and lines for the student's answers."""
    sections = join_html(_render_handout_round(number, shuffled) for number, shuffled in enumerate(rounds, 1))
    body = render_html(
        t'{_render_header(title, edition)}<p class="blank">Name <i></i></p><p>{lead}</p>{sections}'
    )
    return OutputFile(path, _render_document(title, _PRINT_STYLE, body))


def _render_handout_round(number: int, shuffled: ShuffledRound) -> Html:
    grid_png, _ = shuffled.images.renderer.render_grid(shuffled.order)
    caption = shuffled.images.caption
    if shuffled.spec.hint:
        caption += f" Hint: {shuffled.spec.hint}"
    return render_html(
        t"<section><h2>{number}. {shuffled.spec.question}</h2>"
        t'<img alt="Round {number}" src="{encode_data_url(grid_png)}"><p><small>{caption}</small></p>'
        t'<p class="blank">Panel <i style="flex:0 4em"></i> because <i></i></p></section>'
    )


def render_answers(path: Path, title: str, edition: str, solutions: Sequence[Solution]) -> OutputFile:
    """Return the private answer sheet of a handout, with the position and the explanation in each of `solutions`."""
    answers_title = f"Answers: {title}"
    parts = [_render_header(answers_title, edition)]
    for number, solution in enumerate(solutions, 1):
        answer = "No data" if solution["position"] is None else f"Panel {solution['position']}"
        parts.append(
            render_html(t"<section><h2>{number}. {answer}</h2><p>{solution['explanation']}</p></section>")
        )
    return OutputFile(path, _render_document(answers_title, _PRINT_STYLE, join_html(parts)), is_private=True)


def _render_header(title: str, edition: str) -> Html:
    return render_html(t'<h1>{title}</h1><p class="edition">Edition {edition}</p>')


def _render_document(title: str, css: str, body: Html) -> bytes:
    """Return a complete UTF-8 document, whose content security policy forbids network access."""
    return render_html(
        t'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        t'<meta name="viewport" content="width=device-width, initial-scale=1">'
        t'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
        t"<style>{Html(css)}</style></head>\n<body>{body}</body></html>\n"
    ).encode()
