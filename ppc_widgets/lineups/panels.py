"""The values in the panels of a lineup, and the protocol of their source. A lineup knows no more of the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ppc_widgets.plots.spec import PlotSpec
lazy from ppc_widgets.checks.result import TestResult

DATA_INDEX = 0  # the pool index of the data
MAX_REPLICATIONS = 99


@dataclass(frozen=True)
class PanelData:
    """The pool of a lineup: the data at `DATA_INDEX` of every array, then every replication that can be shown.

    Attributes
    ----------
    size : int
        The number of panels, the data included: 100, or fewer for very large data.
    nodes : mapping
        The values of each node, of shape (size, *shape). Missing values are masked.
    plot_specs : tuple of PlotSpec
        One for each `show` statement.
    notes : tuple of str
        Messages for the viewer, which do not identify the data.
    """

    size: int
    nodes: Mapping[str, np.ndarray]
    plot_specs: tuple[PlotSpec, ...]
    notes: tuple[str, ...] = ()


class PanelGenerator(Protocol):
    """An immutable source of panels and test results, for one model, replication design and list of displays."""

    @property
    def fingerprint(self) -> bytes:
        """A digest of the model and the data. It is mixed into the seed that positions the data."""

    @property
    def description(self) -> str:
        """A sentence that says what each replication redraws and keeps."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The convergence problems of the fit. They are shown with the lineup and with each test."""

    @property
    def has_data(self) -> bool:
        """False in a prior check without data. `DATA_INDEX` then holds one more replication."""

    @property
    def can_share_draw(self) -> bool:
        """False for precomputed replications, which have one posterior draw each and are never scored."""

    @property
    def test_names(self) -> tuple[str, ...]:
        """The keys of the result of `run_tests`."""

    @property
    def design_statements(self) -> list[str]:
        """The source text of the statements that set the replication design."""

    @property
    def suggested_plots(self) -> list[str]:
        """The source text of other displays that suit the model."""

    @property
    def dag_svg(self) -> str:
        """The model's graph with the replicated nodes added, as SVG, or "" if it cannot be drawn."""

    @property
    def form(self) -> str | None:
        """The `form=` argument of the selected display, if it has one."""

    def format_statements(self, view: int, form: str) -> list[str]:
        """Return the statements that select this design, the display at index `view`, and `form`."""

    def with_display(self, text: str) -> PanelGenerator:
        """Return a generator whose last display is `text`, such as "ecdf(y)"."""

    def with_switched_node(self, name: str, view: int) -> PanelGenerator:
        """Return a generator that redraws the node `name` if this one keeps it, and the reverse.

        Raise ModelError if the display at index `view` would then involve no redrawn node.
        """

    def generate_panels(self, seed: np.random.SeedSequence, shared_draw: bool) -> PanelData:
        """Simulate a pool from `seed`. If `shared_draw`, all replications use the same posterior draw."""

    def run_tests(self, replication_count: int) -> dict[str, TestResult]:
        """Return the result of each test by name, computed on `replication_count` replications."""
