"""Converts a lineup to the JSON and PNG images of its view, and applies the view's actions to it.

Nothing that is sent before the reveal depends on which panel is the data.
"""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ppc_widgets.api.lineup import Lineup
from ppc_widgets.checks.result import TestResult
from ppc_widgets.errors import ModelError
from ppc_widgets.plots.forms import FORMS
from ppc_widgets.plots.marks import Plot
from ppc_widgets.plots.render.grid import compute_column_count
from ppc_widgets.plots.render.panel_images import FigureLayers, PanelRenderer, render_layers
from ppc_widgets.text import pluralize
from ppc_widgets.widgets.messages import (
    Action,
    ExplorerState,
    FormOption,
    HostRequest,
    LayerNames,
    LineupViewState,
    ReplyPayload,
    TestsState,
    TestSummary,
)

TEST_REPLICATION_STOPS = (100, 200, 500, 1_000, 2_000, 4_000, 10_000, 20_000)
PREFETCH_BUDGET_SECONDS = 0.02  # a user action may have to wait for one prefetch request


class LineupPresenter:
    """Handles the requests of the views of `lineup`, and caches its rendered images."""

    def __init__(self, lineup: Lineup) -> None:
        self.lineup = lineup
        self._renderer_cache: tuple[Plot, PanelRenderer] | None = None
        self._test_figure_cache: tuple[Mapping[str, TestResult], list[FigureLayers]] | None = None
        self._pool_index_by_name: dict[str, int] = {}  # for every panel image that was visible in this deal
        self._deal_count = lineup.deal_count
        self._test_replication_stops = set(TEST_REPLICATION_STOPS)  # values set from Python are added

    @property
    def renderer(self) -> PanelRenderer:
        """The renderer of the lineup's current plot."""
        plot = self.lineup.plot
        if self._renderer_cache is None or self._renderer_cache[0] is not plot:
            self._renderer_cache = (plot, PanelRenderer(plot))
        return self._renderer_cache[1]

    @property
    def tests_visible(self) -> bool:
        """Whether the test results may be shown. Before the reveal, they would help to identify the data."""
        return self.lineup.revealed or not self.lineup.generator.has_data

    def handle_request(
        self, request: HostRequest, read_revision: Callable[[], int] = lambda: 0
    ) -> ReplyPayload:
        """Carry out `request`. `read_revision` returns the revision to send with a state."""
        action = request["action"]
        cached_names = set(request.get("cachedImageNames", ()))
        if action == "prefetch":
            return self.build_prefetch_reply(cached_names)
        if action == "get_tests":
            return self.build_tests_reply()
        self.apply_action(action, request.get("value"))
        # The revision is read before rendering, so that another thread's change during rendering is notified.
        revision = read_revision()
        payload = self.build_state_reply(cached_names)
        payload.content["revision"] = revision
        return payload

    def apply_action(self, action: Action, value: Any) -> None:
        """Change the lineup as a control requests. The lineup validates `value`."""
        match action:
            case "replications" | "test_replications" | "view" | "form" | "draw_each":
                setattr(self.lineup, action, value)
            case "pick":
                self._pick_panel(value)
            case "show":
                self.lineup.show(str(value))
            case "switch":
                self.lineup.switch(str(value))
            case "reveal":
                self.lineup.reveal()
            case "deal":
                self.lineup.deal()
            case "get_state":
                pass
            case _:
                raise ValueError(f"Unknown action {action!r} for a lineup.")

    def build_state_reply(self, cached_names: Collection[str]) -> ReplyPayload:
        """Return the lineup's state, with each of its images that is not in `cached_names`."""
        lineup = self.lineup
        generator = lineup.generator
        images = self._render_panel_images(cached_names) | self._render_form_images(cached_names)
        self._record_visible_panels()
        self._test_replication_stops.add(lineup.test_replications)
        heading, lead = self.format_headings()
        answer = lineup.answer
        state: LineupViewState = {
            "renderId": self._render_id,
            "frame": self._frame_name,
            "panels": [self._get_panel_name(panel_id) for panel_id in lineup.panel_ids],
            "columnCount": compute_column_count(len(lineup.panel_ids)),
            "heading": heading,
            "lead": lead,
            "caption": [generator.description, self.renderer.caption],
            "notes": list(lineup.notes),
            "warnings": list(generator.warnings),
            "hasData": generator.has_data,
            "pickedPosition": lineup.picked,
            "dataPosition": answer.position if answer else None,
            "replications": lineup.replications,
            "maxReplications": lineup.max_replications,
            "views": list(lineup.views),
            "view": lineup.view,
            "drawEach": lineup.draw_each if generator.can_share_draw and generator.has_data else None,
            "testNames": list(generator.test_names),
            "testsVisible": self.tests_visible,
            "testReplications": lineup.test_replications,
            "testReplicationStops": sorted(self._test_replication_stops),
            "designVersion": lineup.design_version,
            "explorer": self._build_explorer_state(),
        }
        return ReplyPayload({"state": state}, images)

    def build_prefetch_reply(self, cached_names: Collection[str]) -> ReplyPayload:
        """Return hidden panels that are not in `cached_names`: at least one, and as many as the time budget allows."""
        images: dict[str, bytes] = {}
        renderer = self.renderer
        deadline = time.perf_counter() + PREFETCH_BUDGET_SECONDS
        for panel_id in self.lineup.hidden_panel_ids:
            name = self._get_panel_name(panel_id)
            if name in cached_names:
                continue
            if images and time.perf_counter() > deadline:
                return ReplyPayload({"hasMore": True}, images)
            images[name] = renderer.render_panel(panel_id)
        return ReplyPayload({"hasMore": False}, images)

    def build_tests_reply(self) -> ReplyPayload:
        """Return the test results and their figures, or the error that a test raised; nothing before the reveal."""
        if not self.tests_visible:
            return ReplyPayload({})
        lineup = self.lineup
        tests: TestsState = {
            "replications": lineup.test_replications,
            "designVersion": lineup.design_version,
            "results": [],
            "error": None,
        }
        try:
            rendered_tests = self.render_tests()
        except ModelError as error:
            tests["error"] = str(error)
            return ReplyPayload({"tests": tests})
        images: dict[str, bytes] = {}
        for index, (result, layers) in enumerate(rendered_tests):
            # js/tests-section.js relies on the prefix "tests/".
            names = _get_layer_names(f"tests/{tests['designVersion']}.{tests['replications']}/{index}")
            images |= _get_layer_images(names, layers)
            tests["results"].append(self._summarize_test(result, names))
        return ReplyPayload({"tests": tests}, images)

    def render_tests(self) -> list[tuple[TestResult, FigureLayers]]:
        """Return each test result with its figure. Raise ModelError if a test cannot be computed."""
        results = self.lineup.tests
        if self._test_figure_cache is None or self._test_figure_cache[0] is not results:
            self._test_figure_cache = (
                results,
                [render_layers(result.figure()) for result in results.values()],
            )
        return list(zip(results.values(), self._test_figure_cache[1], strict=True))

    def format_headings(self) -> tuple[str, str]:
        """Return the heading, which is the question or the verdict, and the paragraph under it."""
        lineup = self.lineup
        if not lineup.generator.has_data:
            lead = f"All {lineup.replications + 1} panels are replications: there are no data to find."
            return "What the model expects", lead
        replications = pluralize(lineup.replications, "replication")
        if answer := lineup.answer:
            return answer.verdict, answer.explanation or f"Compare them with {replications} from the model."
        if lineup.unscored_reason:
            lead = f"Not scored: {lineup.unscored_reason}."
        else:
            lead = f"The data are hidden among {replications} from the model. Pick the panel that stands out."
        return "Which panel is the data?", lead

    # Picking

    def _pick_panel(self, image_name: str) -> None:
        """Pick the panel that showed `image_name`, if it is still visible.

        A position would be ambiguous, since the slider or the display may change between the click and the request.
        """
        visible_indices = self._record_visible_panels()
        pool_index = self._pool_index_by_name.get(image_name)
        if pool_index in visible_indices and not self.lineup.revealed:
            self.lineup.pick(visible_indices.index(pool_index) + 1)

    def _record_visible_panels(self) -> list[int]:
        """Record the pool index of each visible panel under its image name, and return them in screen order."""
        lineup = self.lineup
        if self._deal_count != lineup.deal_count:
            self._deal_count = lineup.deal_count
            self._pool_index_by_name.clear()
        pool_indices = lineup.pool_indices
        visible = {self._get_panel_name(panel_id): pool_indices[panel_id] for panel_id in lineup.panel_ids}
        self._pool_index_by_name |= visible
        return list(visible.values())

    # Images. A name always refers to the same image, so the view can cache it.

    @property
    def _render_id(self) -> str:
        return f"{self.lineup.layout_version}.{self.lineup.view}"

    @property
    def _frame_name(self) -> str:
        return f"{self._render_id}/frame"

    @property
    def _form_layer_names(self) -> LayerNames | None:
        """The names of the selected form's images; None for the form "lineup", which has no separate figure."""
        lineup = self.lineup
        if lineup.form == "lineup":
            return None
        version = f"{lineup.replications}.{lineup.picked}.{lineup.revealed}"
        return _get_layer_names(f"{self._render_id}/{lineup.form}/{version}")

    def _get_panel_name(self, panel_id: int) -> str:
        """Return the name of a panel's image. After the reveal, the data have a new image in another color."""
        suffix = "data" if panel_id == self.lineup.data_panel_id else panel_id
        return f"{self._render_id}/{suffix}"

    def _render_panel_images(self, cached_names: Collection[str]) -> dict[str, bytes]:
        renderer = self.renderer
        images = {}
        if self._frame_name not in cached_names:
            images[self._frame_name] = renderer.frame_png
        for panel_id in self.lineup.panel_ids:
            name = self._get_panel_name(panel_id)
            if name not in cached_names:
                images[name] = renderer.render_panel(panel_id, is_data=panel_id == self.lineup.data_panel_id)
        return images

    def _render_form_images(self, cached_names: Collection[str]) -> dict[str, bytes]:
        # Before the reveal, `lineup.form` is never a form that identifies the data, whatever the view requested.
        names = self._form_layer_names
        if names is None or names["marks"] in cached_names:
            return {}
        return _get_layer_images(names, render_layers(self.lineup.figure(self.lineup.form)))

    # Parts of replies

    def _build_explorer_state(self) -> ExplorerState:
        lineup = self.lineup
        forms: list[FormOption] = []
        for form in lineup.forms:
            is_available = form in lineup.available_forms
            label = FORMS[form] if is_available else f"{FORMS[form]} (after the reveal)"
            forms.append({"name": form, "label": label, "isAvailable": is_available})
        return {
            "suggestions": lineup.generator.suggested_plots,
            "forms": forms,
            "form": lineup.form,
            "figure": self._form_layer_names,
            "graph": lineup.generator.dag_svg,
            "statements": lineup.statements,
        }

    def _summarize_test(self, result: TestResult, names: LayerNames) -> TestSummary:
        details = list(result.details)
        details += [warning for warning in self.lineup.generator.warnings if warning not in details]
        return {
            "name": result.name,
            "expression": result.expression,
            "headline": result.headline,
            "details": details,
            "figure": names,
        }


def _get_layer_names(prefix: str) -> LayerNames:
    return {"frame": f"{prefix}/frame", "marks": f"{prefix}/marks"}


def _get_layer_images(names: LayerNames, layers: FigureLayers) -> dict[str, bytes]:
    return {names["frame"]: layers.frame, names["marks"]: layers.marks}
