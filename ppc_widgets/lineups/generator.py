"""The `PanelGenerator` of a fit or a prior check: its displays, its tests, and changes to its replication design."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ppc_widgets.checks.result import TestResult
from ppc_widgets.checks.statistic import run_tests
from ppc_widgets.errors import ModelError
from ppc_widgets.language.compiler.design_statements import find_redrawn_nodes
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.language.syntax.overrides import format_with_form, split_form
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.lineups.artifact_warnings import detect_data_artifacts
from ppc_widgets.lineups.compiled_checks import CompiledChecks, CompiledDisplay
from ppc_widgets.lineups.default_plots import suggest_plots
from ppc_widgets.lineups.panel_simulation import PanelSimulator
from ppc_widgets.lineups.panels import PanelData
from ppc_widgets.plots.registry import DISPLAYS
from ppc_widgets.plots.svg.dag import add_replicated_vertices, render_dag_svg
from ppc_widgets.predictive.replicator import Replicator
from ppc_widgets.predictive.source import PredictiveSource
from ppc_widgets.runtime.rng import Seed, derive_seed
from ppc_widgets.text import format_list

_MAX_DIAGRAM_VERTICES = 60
# With batches of at least this size the data are small, so many replications for an estimate are cheap.
_MIN_CHEAP_BATCH_SIZE = 100
_UNDEFINED_ESTIMATE_REPLICATIONS = 4000


class ReplicationPanelGenerator:
    """Generates panels and test results by replicating a predictive source. See `PanelGenerator` for its members.

    Parameters
    ----------
    source : PredictiveSource
        The fit, or a model without draws if `fit_source` is given.
    statements : sequence of Statement
        The `show`, `test` and `discrepancy` statements among these are used.
    design : ReplicationDesign
        What each replication redraws and holds.
    seed : int, numpy.random.SeedSequence or None
        The seed of the tests.
    fit_source : callable, optional
        Returns the fitted source. It is called only if draws are needed, which they are not in a prior check.
    selected : Statement, optional
        The `show` statement of the display on screen. By default the first, if it has `form=`.
    """

    def __init__(
        self,
        source: PredictiveSource,
        statements: Sequence[Statement],
        design: ReplicationDesign,
        seed: Seed,
        fit_source: Callable[[], PredictiveSource] | None = None,
        selected: Statement | None = None,
    ) -> None:
        self._context = source.context
        self._statements = statements
        self._design = design
        self._test_seed = derive_seed(seed, "dealer")  # the label is hashed into the random stream

        # Everything that can reject the statements runs before the fit, which may take long.
        self._checks = CompiledChecks(self._context.scope.copy_scope(), statements)
        self.replicator: Replicator = source.create_replicator(design)
        selected, self.form = _resolve_selection(statements, selected)
        self._displays = self._select_displays(selected)

        keeps_parameters = any(name not in self.replicator.redrawn for name in self._context.graph.parameters)
        if fit_source is not None and (keeps_parameters or self._checks.need_draws):
            source = fit_source()
            fit_source = None
            self.replicator = source.create_replicator(design)
        self._source = source
        self._fit_source = fit_source

    @property
    def fingerprint(self) -> bytes:
        return self._context.fingerprint

    @property
    def description(self) -> str:
        return self.replicator.description

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._source.diagnostics.problems

    @property
    def has_data(self) -> bool:
        return bool(self.replicator.graph.observed)

    @property
    def can_share_draw(self) -> bool:
        return self.replicator.can_share_draw

    @property
    def test_names(self) -> tuple[str, ...]:
        return tuple(test.statement.name for test in self._checks.tests)

    @property
    def design_statements(self) -> list[str]:
        return self._design.format_statements()

    @cached_property
    def suggested_plots(self) -> list[str]:
        return suggest_plots(self._checks.scope)

    @cached_property
    def dag_svg(self) -> str:
        vertices = self._context.build_vertices()
        if not 0 < len(vertices) <= _MAX_DIAGRAM_VERTICES:
            return ""
        return render_dag_svg(add_replicated_vertices(vertices, set(self.replicator.redrawn)))

    def run_tests(self, replication_count: int) -> dict[str, TestResult]:
        """Return the result of each test by name, computed on `replication_count` replications."""
        return run_tests(
            self._checks.tests, self.replicator, replication_count, self._test_seed, self.warnings
        )

    def generate_panels(self, seed: np.random.SeedSequence, shared_draw: bool) -> PanelData:
        """Simulate a pool from `seed`. If `shared_draw`, all replications use the same posterior draw."""
        graph = self._checks.scope.graph
        simulator = PanelSimulator(self._checks.scope, self._displays, self.replicator)
        panel_data, undefined_count = simulator.simulate_pool(seed, shared_draw)
        notes = list(graph.notes)
        if undefined_count:
            notes.append(self._describe_undefined(undefined_count / simulator.replication_count))
        notes += detect_data_artifacts(graph)
        notes += self._describe_omitted_displays()
        return replace(panel_data, notes=tuple(notes))

    def with_display(self, text: str) -> Self:
        """Return a generator whose last display is `text`. A parameter that it compares with its prior is redrawn."""
        selected = parse_statement("show", text)
        added, _ = split_form(selected)
        statements = [statement for statement in self._statements if statement.kind != "show"]
        for display in self._checks.displays:
            if display.statement.canonical_text != added.canonical_text:
                statements.append(display.statement)
        statements.append(added)
        design = self._design
        entry = DISPLAYS.get(added.function_name or "")
        parameter_name = (
            added.first_argument_name if entry is not None and entry.compares_with_prior else None
        )
        if parameter_name is not None and parameter_name not in self.replicator.redrawn:
            design = self._toggle_node(parameter_name)
        return self._create_variant(statements, design, selected)

    def with_switched_node(self, name: str, view: int) -> Self:
        """Return a generator with the node `name` toggled between kept and redrawn. `view` is the current display."""
        return self._create_variant(self._statements, self._toggle_node(name), self._displays[view].statement)

    def format_statements(self, view: int, form: str) -> list[str]:
        """Return the statements that, appended to the model's own, select this design, display `view` and `form`."""
        # A declared switch that this design has dropped must be overridden explicitly.
        overrides = ReplicationDesign()
        for name in self._context.design.switches:
            if name not in self._design.switches:
                overrides = _set_switch(overrides, name, is_redrawn=name in self.replicator.redrawn)
        display = self._displays[view]
        is_only_display = all(
            statement.canonical_text == display.statement.canonical_text
            for statement in self._context.statements
            if statement.kind == "show"
        )
        if form == "lineup" and is_only_display:
            show_text = f"show {display.call.title}"
        else:  # `form=` also makes it the display that opens first
            show_text = format_with_form(display.statement, form)
        return [*self.design_statements, *overrides.format_statements(), show_text]

    def _create_variant(
        self, statements: Sequence[Statement], design: ReplicationDesign, selected: Statement
    ) -> Self:
        """Return a generator with the same source and test seed, and these arguments of the constructor."""
        variant = type(self)(self._source, statements, design, None, self._fit_source, selected)
        variant._test_seed = self._test_seed
        return variant

    def _toggle_node(self, name: str) -> ReplicationDesign:
        """Return the design with the node `name` toggled, by removing its switch if that suffices."""
        should_redraw = name not in self.replicator.redrawn
        graph = self._context.graph
        design = self._design.reset_node(name)
        if name in graph.random and (name in find_redrawn_nodes(graph, design)) == should_redraw:
            return design
        return _set_switch(design, name, should_redraw)

    def _select_displays(self, selected: Statement | None) -> list[CompiledDisplay]:
        """Return the displays that involve a redrawn node.

        Any other is an error if it is `selected` or if `selected` is None. Otherwise it is omitted.
        """
        displays = []
        for display in self._checks.displays:
            if not display.node_names.isdisjoint(self.replicator.redrawn):
                displays.append(display)
            elif selected is None or selected.canonical_text == display.statement.canonical_text:
                outcomes = format_list(self.replicator.graph.outcomes, conjunction="or")
                raise ModelError(
                    f"{display.call.title} involves nothing that is redrawn, so every panel would be the same.",
                    f"Show {outcomes}, or switch a node on with: redraw {min(display.node_names, default='...')}",
                    display.statement.location,
                )
        return displays

    def _describe_omitted_displays(self) -> list[str]:
        """Return a note for each of the model's own displays that `_select_displays` omitted."""
        declared_texts = {
            split_form(statement)[0].canonical_text
            for statement in self._context.statements
            if statement.kind == "show"
        }
        return [
            f"{display.call.title} is omitted, since it involves nothing that is redrawn."
            for display in self._checks.displays
            if display not in self._displays and display.statement.canonical_text in declared_texts
        ]

    def _describe_undefined(self, pool_fraction: float) -> str:
        """Return the note for a pool in which `pool_fraction` of the replications are undefined."""
        fraction = pool_fraction
        if self.replicator.batch_size >= _MIN_CHEAP_BATCH_SIZE:
            batches = self.replicator.iterate_batches(_UNDEFINED_ESTIMATE_REPLICATIONS, self._test_seed)
            fraction = float(np.mean([batch.undefined for batch in batches]))
        return (
            f"About {max(fraction, 0.01):.0%} of replications overflow or meet invalid arguments. Their panels"
            " are empty, and they are not drawn again. A narrower prior would prevent this."
        )


def _resolve_selection(
    statements: Sequence[Statement], selected: Statement | None
) -> tuple[Statement | None, str | None]:
    """Return the selected `show` statement without its `form=`, and that form.

    If `selected` is None, the first `show` in `statements` is selected only if it has a form.
    """
    if selected is not None:
        return split_form(selected)
    first_show = next((statement for statement in statements if statement.kind == "show"), None)
    if first_show is None:
        return None, None
    statement, form = split_form(first_show)
    return (None, None) if form is None else (statement, form)


def _set_switch(design: ReplicationDesign, name: str, is_redrawn: bool) -> ReplicationDesign:
    return design.redraw_nodes([name]) if is_redrawn else design.keep_nodes([name])
