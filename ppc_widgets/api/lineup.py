"""The public `Lineup`: a `LineupState` that can draw, save and display itself."""

import os
from pathlib import Path

from ppc_widgets.errors import ModelError
from ppc_widgets.lineups.panels import DATA_INDEX
from ppc_widgets.lineups.state import LineupState
from ppc_widgets.runtime.frontend import show_widget
from ppc_widgets.text import format_list
lazy from ppc_widgets.api.exercise import save_lineup_html
lazy from ppc_widgets.plots.figures import Figure
lazy from ppc_widgets.plots.render.grid import plot_panel_grid
lazy from ppc_widgets.plots.render.layouts import plot_form, plot_single_panel

_IMAGE_SUFFIXES = (".png", ".pdf", ".svg")


class Lineup(LineupState):
    """The data at a random position among replications of them. In a notebook it displays as a widget.

    Create one with `Fit.lineup`, `ppc.lineup` or `%%ppcheck`. A viewer who picks out the data has found a misfit.

    Parameters
    ----------
    generator : PanelGenerator
        The source of the panels and the tests.
    replications : int, default 19
        The number of replicated panels.
    seed : int or numpy.random.SeedSequence, optional
        Makes every deal reproducible. The position of the data also depends on the model and the data.
    open : bool, default False
        Whether every deal starts revealed.
    test_replications : int, default 4000
        The number of replications on which each test is computed.

    Attributes
    ----------
    replications, test_replications, draw_each, view, form
        The widget's controls. Each can be set, and the widget follows.
    panels, numbers
        For each panel in screen order, the values of the nodes, and the arrays that it plots.
    views, forms
        The choices for `view` and `form`.
    tests
        The result of each test, by name.
    statements
        The statements that reproduce the current design, display and form.

    Examples
    --------
    >>> lineup = fit.lineup("hist(y)", seed=1)
    >>> lineup.pick(7)
    >>> lineup.reveal().chance
    0.05
    """

    def figure(self, form: str = "lineup") -> Figure:
        """Draw the current display.

        Parameters
        ----------
        form : str
            One of `forms`. "lineup" draws the visible panels, and "panel" enlarges the picked one; they mark the
            data only after the reveal. The other forms identify the data, so the round is then not scored.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> lineup = fit.lineup(replications=3, seed=1)
        >>> figure = lineup.figure("bands")
        """
        self._validate_form(form, self._shuffled, self._view)
        if form == "lineup":
            return plot_panel_grid(self.plot, self.panel_ids, self.data_panel_id)
        if form == "panel":
            index = self._select_enlarged_panel()
            return plot_single_panel(self._pool_plot, index, is_data=self.revealed and index == DATA_INDEX)
        if not self.revealed:
            self.mark_seen()
        return plot_form(self._pool_plot, form, DATA_INDEX, range(1, self.replications + 1))

    def _select_enlarged_panel(self) -> int:
        """Return the pool index of the picked panel; without one, of the revealed data or else the first panel."""
        if self.picked is not None:
            return self._visible_indices[self.picked - 1]
        return DATA_INDEX if self.revealed else self._visible_indices[0]

    def save(
        self, path: str | os.PathLike[str], form: str = "lineup", *, key: str | os.PathLike[str] | None = None
    ) -> None:
        """Save the figure as an image, or the interactive lineup as an HTML file that works offline.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its suffix selects the format: .png, .pdf, .svg or .html.
        form : str
            As in `figure`. Only for images.
        key : str or path-like, optional
            The file to which the answer is written, so that the page holds none, as in `Exercise.save`.
            Only for HTML.

        Examples
        --------
        >>> lineup = fit.lineup(replications=3, seed=1)
        >>> lineup.save("lineup.pdf")
        >>> lineup.save("lineup.html", key="key.json")
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".html":
            if form != "lineup":
                raise ModelError(f"form must be 'lineup' for an HTML file, not {form!r}.")
            save_lineup_html(self, path, key)
        elif suffix in _IMAGE_SUFFIXES:
            if key is not None:
                raise ModelError(f"key applies only to an HTML file, not to {Path(path).name}.")
            self.figure(form).savefig(Path(path))
        else:
            suffixes = format_list([".html", *_IMAGE_SUFFIXES], conjunction="or")
            raise ModelError(f"path must end in {suffixes}, not {Path(path).name!r}.")

    def _ipython_display_(self) -> None:
        show_widget(self)
