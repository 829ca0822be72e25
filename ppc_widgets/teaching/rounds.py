"""One round of an exercise: its specification, its rendered panels, and their order on a sheet."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.lineups.panels import DATA_INDEX, PanelGenerator
from ppc_widgets.lineups.scoring import REASON_DRAW_EACH
from ppc_widgets.plots.registry import build_plot
from ppc_widgets.plots.render.panel_images import PanelRenderer
from ppc_widgets.plots.render.png import encode_data_url
from ppc_widgets.plots.spec import PlotSpec
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.teaching.scenarios import SCENARIOS, Columns, Scenario
from ppc_widgets.teaching.sheet import SheetRound, Solution, build_sheet_round

DEFAULT_QUESTION = "Which panel is most unlike the others?"
RORSCHACH_EXPLANATION = "Every panel was a replication. Whatever stood out shows how far chance alone can go."
_MAX_TEXT_LENGTH = 10_000


@dataclass(frozen=True)
class LineupSource:
    """A snapshot of a lineup, from which a round generates its own replications."""

    generator: PanelGenerator
    plot_index: int  # of the selected display
    max_replications: int
    data_digests: frozenset[bytes]


@dataclass(frozen=True)
class ScenarioSource:
    """A built-in scenario, which simulates and fits new data each time that the round's panels are generated."""

    name: str  # a key of SCENARIOS
    difficulty: float
    fit_scenario: Callable[[Scenario, Columns, Seed], LineupSource]  # fits the scenario's model to the data


@dataclass(frozen=True)
class RoundSpec:
    """The validated arguments of a round. In a Rorschach round every panel is a replication."""

    source: LineupSource | ScenarioSource
    question: str
    hint: str
    explanation: str
    panel_count: int
    is_rorschach: bool

    @property
    def simulates_data(self) -> bool:
        """Whether each student can get a different data set."""
        return isinstance(self.source, ScenarioSource)


@dataclass(frozen=True)
class PanelImages:
    """The rendered panels of a round. If `has_data`, the panel at DATA_INDEX shows the data."""

    renderer: PanelRenderer
    panel_count: int
    has_data: bool
    caption: str
    setting: (
        str  # equal for rounds with the same model, display and panel count; their decoy votes are pooled
    )
    data_digests: frozenset[bytes]
    is_exchangeable: bool  # whether the data and the decoys are exchangeable under the model

    @cached_property
    def panel_urls(self) -> list[str]:
        """The data URL of each panel."""
        return [encode_data_url(self.renderer.render_panel(index)) for index in range(self.panel_count)]


@dataclass(frozen=True)
class ShuffledRound:
    """A round on one sheet. `order` lists the indices of the panels of `images` in screen order."""

    spec: RoundSpec
    images: PanelImages
    order: list[int]

    @cached_property
    def sheet_round(self) -> SheetRound:
        """What the student receives."""
        frame_url = encode_data_url(self.images.renderer.frame_png)
        panel_urls = [self.images.panel_urls[index] for index in self.order]
        return build_sheet_round(
            self.spec.question, self.spec.hint, self.images.caption, frame_url, panel_urls
        )

    @property
    def solution(self) -> Solution:
        """What the student receives only at the reveal of a practice round."""
        if not self.images.has_data:
            return {"position": None, "explanation": RORSCHACH_EXPLANATION, "unscored": "", "figures": []}
        return {
            "position": self.order.index(DATA_INDEX) + 1,
            "explanation": self.spec.explanation,
            "unscored": "" if self.images.is_exchangeable else REASON_DRAW_EACH,
            "figures": [],
        }


def generate_panel_images(spec: RoundSpec, seed: Seed) -> PanelImages:
    """Generate and render the panels of the round `spec`. A scenario first simulates and fits its data."""
    if isinstance(spec.source, ScenarioSource):
        scenario = SCENARIOS[spec.source.name]
        data = scenario.simulate_data(create_rng(seed, "data"), float(spec.source.difficulty))
        source = spec.source.fit_scenario(scenario, data, seed)
        model_id = f"{spec.source.name} {spec.source.difficulty}"
        model_description = scenario.model_description
    else:
        source = spec.source
        model_id = hashlib.sha256(source.generator.fingerprint).hexdigest()
        model_description = ""
    generator = source.generator
    plot_spec = _generate_plot_spec(spec, source, seed)
    renderer = PanelRenderer(build_plot(plot_spec))
    has_data = generator.has_data and not spec.is_rorschach
    caption_parts = [model_description, renderer.caption, *format_warnings(generator)]
    return PanelImages(
        renderer=renderer,
        panel_count=spec.panel_count,
        has_data=has_data,
        caption=" ".join(filter(None, caption_parts)),
        setting=f"{model_id} {plot_spec.title} {spec.panel_count}",
        data_digests=source.data_digests if has_data else frozenset(),
        is_exchangeable=generator.can_share_draw,
    )


def format_warnings(generator: PanelGenerator) -> list[str]:
    """Return the caption's sentence for each warning about the fit behind `generator`."""
    return [f"Warning: {warning}" for warning in generator.warnings]


def _generate_plot_spec(spec: RoundSpec, source: LineupSource, seed: Seed) -> PlotSpec:
    """Return the display of `source` for exactly the panels of the round `spec`.

    The axes are then scaled to those panels alone, so the axes of a Rorschach round do not depend on the data.
    """
    # Precomputed replications get a fixed order, and a Rorschach round takes its panels from the end of it. If it
    # shared panels with the round that has the data, the one panel that they did not share would be the data.
    can_share_draw = source.generator.can_share_draw
    pool = source.generator.generate_panels(
        derive_seed(seed if can_share_draw else 0, "pool"), can_share_draw
    )
    start = pool.size - spec.panel_count if spec.is_rorschach else 0
    indices = start + np.arange(spec.panel_count)
    plot_spec = pool.plot_specs[source.plot_index]
    variables = tuple(
        # A variable that is the same in every panel has a leading axis of length 1.
        replace(variable, values=variable.values[indices % len(variable.values)])
        for variable in plot_spec.variables
    )
    return replace(plot_spec, variables=variables)


def validate_disjoint_replications(rounds: Sequence[RoundSpec]) -> None:
    """Raise ModelError if two of `rounds`, one of them a Rorschach round, would share precomputed replications."""
    precomputed = [
        (spec, spec.source)
        for spec in rounds
        if isinstance(spec.source, LineupSource) and not spec.source.generator.can_share_draw
    ]
    for (data_round, data_source), (twin, twin_source) in itertools.product(precomputed, repeat=2):
        if data_round.is_rorschach or not twin.is_rorschach:
            continue
        required_count = data_round.panel_count - 1 + twin.panel_count
        is_same_source = data_source.generator.fingerprint == twin_source.generator.fingerprint
        if is_same_source and required_count > twin_source.max_replications:
            raise ModelError(
                f"A round and its Rorschach twin need {required_count} replications, and have"
                f" {twin_source.max_replications} ready-made ones.",
                "Give more replications, or a smaller panels=.",
            )


def validate_text(name: str, text: object) -> str:
    """Return the argument `name`, whose value is `text`, with each character that UTF-8 cannot encode replaced."""
    if not isinstance(text, str):
        raise ModelError(f"{name} must be a string; got a {type(text).__name__}.")
    if len(text) > _MAX_TEXT_LENGTH:
        raise ModelError(f"{name} must have at most {_MAX_TEXT_LENGTH:,} characters; got {len(text):,}.")
    return text.encode(errors="replace").decode()
