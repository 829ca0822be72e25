"""The random order of a lineup's panels, and their plots."""

from dataclasses import replace

import numpy as np

from ppc_widgets.lineups.panels import PanelData
from ppc_widgets.plots.marks import Plot
from ppc_widgets.plots.registry import build_plot


class ShuffledPanels:
    """A pool of panels in a random order, with a cache of the plot of each display.

    A panel has two indices. Its *pool index* is its index in `data`: 0 for the data, and k for the kth replication
    to become visible. Its *panel ID* is its rank in the random order, so it does not identify the data.

    Parameters
    ----------
    data : PanelData
        The values of all panels.
    seed : numpy.random.SeedSequence
        Determines the order.

    Attributes
    ----------
    pool_indices : list of int
        The pool index of each panel ID.
    panel_ids : list of int
        The panel ID of each pool index.
    """

    def __init__(self, data: PanelData, seed: np.random.SeedSequence) -> None:
        self.data = data
        # Unlike a permutation, sort keys give the same relative order to a pool of another size from the same seed.
        sort_keys = np.random.default_rng(seed).random(data.size)
        self.pool_indices: list[int] = np.argsort(sort_keys).tolist()
        self.panel_ids: list[int] = np.argsort(self.pool_indices).tolist()
        self._pool_plots: dict[int, Plot] = {}
        self._shuffled_plots: dict[int, Plot] = {}

    @property
    def titles(self) -> tuple[str, ...]:
        """The title of each display."""
        return tuple(spec.title for spec in self.data.plot_specs)

    def get_pool_plot(self, view: int) -> Plot:
        """Return the plot of the display at index `view`, with its panels addressed by pool index."""
        if view not in self._pool_plots:
            self._pool_plots[view] = build_plot(self.data.plot_specs[view])
        return self._pool_plots[view]

    def get_shuffled_plot(self, view: int) -> Plot:
        """Return the plot of the display at index `view`, with its panels addressed by panel ID."""
        if view not in self._shuffled_plots:
            plot = self.get_pool_plot(view)
            pool_indices = self.pool_indices
            self._shuffled_plots[view] = replace(
                plot,
                get_marks=lambda panel_id: plot.get_marks(pool_indices[panel_id]),
                get_numbers=lambda panel_id: plot.get_numbers(pool_indices[panel_id]),
                # These arrays are in pool order.
                curve=None,
                x_variable=None,
            )
        return self._shuffled_plots[view]
