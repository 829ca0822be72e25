"""A `PanelGenerator` without a model, for tests of lineups and widgets."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from ppc_widgets.lineups.panels import PanelData
from ppc_widgets.plots.figures.statistic import plot_test_statistic
from ppc_widgets.plots.spec import PlotSpec, Variable

DATA = np.append(np.random.default_rng(0).normal(27, 5, 39), -44.0)


@dataclass
class FakePanelGenerator:
    """Generates normal replications of `data`, records its `calls`, and raises the configured errors."""

    data: np.ndarray = field(default_factory=DATA.copy)
    size: int = 100
    displays: tuple = ("hist",)
    fingerprint: bytes = b"fake"
    description: str = "Replications keep mu and redraw y."
    warnings: tuple = ()
    notes: tuple = ()
    has_data: bool = True
    can_share_draw: bool = True
    test_names: tuple = ("smallest",)
    design_statements: tuple = ()
    suggested_plots: tuple = ()
    dag_svg: str = ""
    form: str | None = None
    deal_error: BaseException | None = None
    test_error: BaseException | None = None
    calls: list = field(default_factory=list)

    def format_statements(self, view, form):
        return [f"show {self.displays[view]}(y)"]

    def generate_panels(self, seed, shared_draw):
        self.calls.append(("deal", shared_draw))
        if self.deal_error:
            raise self.deal_error
        y = np.random.default_rng(seed).normal(26, 11, (self.size, len(self.data)))
        if self.has_data:
            y[0] = self.data
        plot_specs = tuple(PlotSpec(name, f"{name}(y)", (Variable("y", y),), {}) for name in self.displays)
        return PanelData(self.size, {"y": y, "mu": np.full(self.size, 26.0)}, plot_specs, self.notes)

    def run_tests(self, n):
        self.calls.append(("tests", n))
        if self.test_error:
            raise self.test_error
        replicated = np.random.default_rng(1).normal(26, 11, (n, len(self.data))).min(axis=1)
        return {
            name: SimpleNamespace(
                name=name,
                expression="min(y)",
                headline=f"{n:,} of {n:,} replications are greater",
                details=("The data's value is far below the replications'.",),
                figure=lambda: plot_test_statistic(self.data.min(), replicated, "min(y)"),
            )
            for name in self.test_names
        }


def find_data_position(lineup):
    """Return the data's one-based position, by comparing each panel with the data."""
    is_data = [np.array_equal(panel["y"], lineup.generator.data) for panel in lineup.panels]
    assert sum(is_data) == 1
    return is_data.index(True) + 1
