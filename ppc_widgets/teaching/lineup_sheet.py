"""A live lineup converted to a practice sheet of one round, with its own panels, slider and tests."""

from ppc_widgets.lineups.panels import DATA_INDEX
from ppc_widgets.lineups.scoring import REASON_DRAW_EACH
from ppc_widgets.lineups.state import LineupState
from ppc_widgets.plots.render.panel_images import PanelRenderer
from ppc_widgets.plots.render.png import encode_data_url
from ppc_widgets.reporting.html import encode_figure_data_url
from ppc_widgets.teaching.rounds import DEFAULT_QUESTION, RORSCHACH_EXPLANATION, format_warnings
from ppc_widgets.teaching.sheet import Sheet, Solution, SolutionFigure, build_sheet, build_sheet_round

_LEAD = "One panel is data and the others were simulated from a model fitted to them."


def build_lineup_sheet(lineup: LineupState) -> tuple[Sheet, Solution]:
    """Return a sheet with every panel that the slider of `lineup` can show, and the solution of its round."""
    generator = lineup.generator
    renderer = PanelRenderer(lineup.plot)
    pool_indices = lineup.pool_indices
    sheet_round = build_sheet_round(
        question=DEFAULT_QUESTION if generator.has_data else "What the model expects",
        hint="",
        caption=" ".join(
            [generator.description, renderer.caption, *lineup.notes, *format_warnings(generator)]
        ),
        frame_url=encode_data_url(renderer.frame_png),
        panel_urls=[
            encode_data_url(renderer.render_panel(panel_id)) for panel_id in range(len(pool_indices))
        ],
    )
    sheet_round["slider"] = {"entries": pool_indices, "replications": lineup.replications}
    lead = _LEAD if generator.has_data else ""
    sheet = build_sheet("A lineup", lead, [sheet_round], seed=0, is_graded=False)
    return sheet, _build_solution(lineup)


def _build_solution(lineup: LineupState) -> Solution:
    figures: list[SolutionFigure] = [
        {
            "text": f"{result.name}: {result.headline}. {' '.join(result.details)}",
            "imageUrl": encode_figure_data_url(result.figure()),
        }
        for result in lineup.tests.values()
    ]
    has_data = lineup.generator.has_data
    return {
        "position": lineup.pool_indices.index(DATA_INDEX) + 1 if has_data else None,
        "explanation": "" if has_data else RORSCHACH_EXPLANATION,
        "unscored": REASON_DRAW_EACH if lineup.draw_each else "",
        "figures": figures,
    }
