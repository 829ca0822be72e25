"""The state of a lineup, and the rules that keep the search for the data fair."""

import hashlib
from collections.abc import Callable, Mapping

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.lineups.panels import DATA_INDEX, PanelGenerator
from ppc_widgets.lineups.scoring import (
    REASON_DESIGN_CHANGED,
    REASON_DISPLAY_CHANGED,
    REASON_DRAW_EACH,
    REASON_SEEN,
    Answer,
    score_pick,
)
from ppc_widgets.lineups.shuffling import ShuffledPanels
from ppc_widgets.plots.forms import BLIND_FORMS, FORMS, get_supported_forms
from ppc_widgets.plots.marks import Plot
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed, derive_child_seed, salt_seed
from ppc_widgets.text import format_list, format_suggestion, pluralize
from ppc_widgets.validation import validate_integer
lazy from ppc_widgets.checks.result import TestResult

DEFAULT_REPLICATIONS = 19


class LineupState(Picklable):
    """The data at a random position among their replications, with the viewer's pick and settings.

    A deal simulates one pool of replications, of which `replications` are visible. Visible panels appear in the
    order of their random panel IDs (see `ShuffledPanels`), so changing `replications` only adds and removes panels.
    The parameters are those of the public subclass, `Lineup`.

    Attributes
    ----------
    deal_count : int
        The number of deals. A pool index identifies the same panel until it changes.
    layout_version : int
        Increases whenever the pool is replaced. A panel ID identifies the same image until it changes.
    design_version : int
        Increases with each change of the replication design, which invalidates the tests.
    """

    def __init__(
        self,
        generator: PanelGenerator,
        replications: int = DEFAULT_REPLICATIONS,
        seed: Seed = None,
        open: bool = False,
        test_replications: int = 4000,
    ) -> None:
        self.generator = generator
        self.deal_count = 0
        self.layout_version = 0
        self.design_version = 0
        self._starts_revealed = open
        # Without the fingerprint, a habitual seed would always put the data at the same position.
        self._root_seed = salt_seed(seed, generator.fingerprint)
        self._observers: list[Callable[[], None]] = []
        self._test_replications = validate_integer("test_replications", test_replications, 1)
        self._tests: dict[str, TestResult] | None = None
        self._picked_index: int | None = None  # a pool index
        self._view = 0
        self._form = "lineup"
        self._replications = 1  # until the size of the pool is known
        self._start_round(draw_each=not generator.can_share_draw)
        if replications == DEFAULT_REPLICATIONS:  # the default is not an error for a small pool
            replications = min(replications, self.max_replications)
        self._replications = validate_integer("replications", replications, 1, self.max_replications)
        self._min_replications = self._replications  # the smallest number that was visible before the reveal
        if generator.form is not None:
            self._validate_form(generator.form, self._shuffled, self._view)
            self._apply_form_argument(generator.form)

    # Visible panels

    @property
    def replications(self) -> int:
        """The number of visible replications, from 1 to `max_replications`. It can be set."""
        return self._replications

    @replications.setter
    def replications(self, count: int) -> None:
        self._replications = validate_integer("replications", count, 1, self.max_replications)
        self._track_visible_panels()
        self._notify_observers()

    @property
    def max_replications(self) -> int:
        """The number of replications in the pool: 99, or fewer for very large data."""
        return self._shuffled.data.size - 1

    @property
    def panels(self) -> list[dict[str, np.ndarray]]:
        """For each visible panel, in screen order, a copy of the value of each node."""
        nodes = self._shuffled.data.nodes
        return [
            {name: values[index].copy() for name, values in nodes.items()} for index in self._visible_indices
        ]

    @property
    def numbers(self) -> list[dict[str, np.ndarray]]:
        """For each visible panel, in screen order, the arrays that it plots, such as bin edges and counts."""
        return [
            {name: np.array(values) for name, values in self._pool_plot.get_numbers(index).items()}
            for index in self._visible_indices
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about the data and the replications. They do not identify the data."""
        return self._shuffled.data.notes

    @property
    def draw_each(self) -> bool:
        """Whether each replication has its own posterior draw. Setting a new value deals again."""
        return self._draw_each

    @draw_each.setter
    def draw_each(self, draw_each: bool) -> None:
        if not draw_each and not self.generator.can_share_draw:
            raise ModelError(
                "draw_each cannot be False: these replications came ready-made, with one draw each."
            )
        if bool(draw_each) != self._draw_each:
            self._start_round(bool(draw_each))

    # Displays and forms

    @property
    def views(self) -> tuple[str, ...]:
        """The titles of the displays to choose from."""
        return self._shuffled.titles

    @property
    def view(self) -> int:
        """The index of the current display in `views`. It can be set to an index or to a title."""
        return self._view

    @view.setter
    def view(self, view: int | str) -> None:
        if isinstance(view, str):
            if view not in self.views:
                hint = format_suggestion(view, self.views) or f"It has {format_list(self.views)}."
                raise ModelError(f"This lineup has no display {view}.", hint)
            view = self.views.index(view)
        view = validate_integer("view", view, 0, len(self.views) - 1)
        if view != self._view:
            self._view = view
            self._stop_scoring(REASON_DISPLAY_CHANGED)
            self._notify_observers()

    @property
    def forms(self) -> tuple[str, ...]:
        """The names of the forms that the current display supports."""
        return self._get_forms(self._pool_plot)

    @property
    def available_forms(self) -> tuple[str, ...]:
        """The members of `forms` that can be shown now. Those that identify the data require the reveal."""
        return self.forms if self._revealed else BLIND_FORMS

    @property
    def form(self) -> str:
        """The form that Explore shows. It can be set, and reads "lineup" while it is not in `available_forms`."""
        if self._form == "lineup" or self._form in self.available_forms:
            return self._form
        return "lineup"

    @form.setter
    def form(self, form: str) -> None:
        if form not in FORMS:
            raise ModelError(f"There is no form {form!r}.", f"There are {format_list(FORMS)}.")
        self._form = form
        self._notify_observers()

    @property
    def statements(self) -> list[str]:
        """The statements to append to the cell to get the current design, display and form again."""
        return self.generator.format_statements(self._view, self.form)

    def show(self, display: str) -> None:
        """Change to another display of the same panels. Before the reveal, the round is then not scored.

        Parameters
        ----------
        display : str
            A call as in a `show` statement. It is added to `views` if it is new.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> lineup.show("ecdf(y)")
        >>> lineup.views
        ('hist(y)', 'ecdf(y)')
        """
        if display in self.views:
            self.view = display
        else:
            self._replace_generator(self.generator.with_display(display), REASON_DISPLAY_CHANGED, title=None)

    def switch(self, node: str) -> None:
        """Redraw a node that the replications keep, or keep one that they redraw. The model is not refitted.

        Parameters
        ----------
        node : str
            The name of a random node.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> lineup.switch("mu")
        >>> lineup.statements
        ['redraw mu', 'show hist(y)']
        """
        generator = self.generator.with_switched_node(node, self._view)
        self._replace_generator(generator, REASON_DESIGN_CHANGED, title=self.views[self._view])

    # Picking and revealing

    @property
    def picked(self) -> int | None:
        """The number of the picked panel, counting from 1. None without a pick, or if that panel is not visible."""
        if self._picked_index is None or self._picked_index > self._replications:
            return None
        return self._get_position(self._picked_index)

    @property
    def revealed(self) -> bool:
        """Whether the position of the data has been revealed in this round."""
        return self._revealed

    @property
    def unscored_reason(self) -> str:
        """Why this round is not scored, or "" if it is."""
        return self._unscored_reason

    @property
    def answer(self) -> Answer | None:
        """The result of `reveal`, or None before the reveal."""
        return self._build_answer() if self._revealed else None

    def pick(self, panel: int) -> None:
        """Pick the panel that looks like the data. The pick can change until the reveal.

        Parameters
        ----------
        panel : int
            The number of a visible panel, counting from 1.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> lineup.pick(7)
        >>> lineup.picked
        7
        """
        self._require_data()
        if self._revealed:
            raise ModelError("The data are already revealed.", "Call deal() for another round.")
        position = validate_integer("panel", panel, 1, self._replications + 1)
        self._picked_index = self._visible_indices[position - 1]
        self._notify_observers()

    def reveal(self) -> Answer:
        """Reveal which panel is the data, and score the pick if there is one.

        Returns
        -------
        Answer
            With `position`, `picked`, `correct`, `chance` and `scored`.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> lineup.pick(7)
        >>> lineup.reveal().chance
        0.05
        """
        self._require_data()
        self._revealed = True
        self._notify_observers()
        return self._build_answer()

    def deal(self) -> None:
        """Start a round with new replications in a new order.

        The round is not scored, because the data are the only panel that the viewer has seen before.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> answer = lineup.reveal()
        >>> lineup.deal()
        >>> lineup.revealed
        False
        """
        self._start_round(self._draw_each)

    def mark_seen(self) -> None:
        """Stop scoring this round, because the viewer has seen which panel holds the data."""
        self._stop_scoring(REASON_SEEN)
        self._notify_observers()

    # Tests

    @property
    def test_replications(self) -> int:
        """The number of replications on which each test is computed. It can be set."""
        return self._test_replications

    @test_replications.setter
    def test_replications(self, count: int) -> None:
        count = validate_integer("test_replications", count, 1)
        if count != self._test_replications:
            self._test_replications = count
            self._tests = None
            self._notify_observers()

    @property
    def tests(self) -> Mapping[str, TestResult]:
        """The result of each test by name, computed on first use. The widget shows them only after the reveal."""
        if self._tests is None:
            self._tests = self.generator.run_tests(self._test_replications)
        return self._tests

    # For front ends, which address panels by panel ID

    @property
    def panel_ids(self) -> list[int]:
        """The IDs of the visible panels, in screen order."""
        return sorted(self._shuffled.panel_ids[: self._replications + 1])

    @property
    def hidden_panel_ids(self) -> list[int]:
        """The IDs of the other replications, in the order in which they become visible."""
        return self._shuffled.panel_ids[self._replications + 1 :]

    @property
    def data_panel_id(self) -> int | None:
        """The ID of the data panel, or None before the reveal."""
        return self._shuffled.panel_ids[DATA_INDEX] if self._revealed else None

    @property
    def pool_indices(self) -> list[int]:
        """The pool index of each panel ID. It identifies the data, so it must not be sent to a live page."""
        return list(self._shuffled.pool_indices)

    @property
    def plot(self) -> Plot:
        """The current display, on the scales of the whole pool, with its panels addressed by panel ID."""
        return self._shuffled.get_shuffled_plot(self._view)

    def compute_data_digests(self) -> set[bytes]:
        """Return a hash of the data of each replicated node, to recognize the same data under another model.

        The hashes identify the data, so they must not be sent to a page.
        """
        if not self.generator.has_data:
            return set()
        digests = set()
        for values in self._shuffled.data.nodes.values():
            data, *replications = (
                np.ma.filled(panel, 0).astype(float).tobytes() for panel in values[:4, None]
            )
            if any(replication != data for replication in replications):
                digests.add(hashlib.sha256(data).digest())
        return digests

    def observe(self, observer: Callable[[], None]) -> Callable[[], None]:
        """Register a function to be called after every change of this lineup.

        Parameters
        ----------
        observer : callable
            Takes no arguments.

        Returns
        -------
        callable
            A function without arguments that unregisters `observer`.

        Examples
        --------
        >>> lineup = fit.lineup(seed=1)
        >>> unregister = lineup.observe(lambda: print(lineup.picked))
        >>> lineup.pick(7)
        7
        >>> unregister()
        """
        self._observers.append(observer)
        return lambda: self._observers.remove(observer)

    def __getstate__(self) -> dict[str, object]:
        """Omit the observers, which are widgets of this process."""
        return {**vars(self), "_observers": []}

    def __repr__(self) -> str:
        if not self.generator.has_data:
            status = "no data"
        elif self._revealed:
            status = f"the data are panel {self._get_position(DATA_INDEX)}"
        else:
            status = "not revealed"
        return f"<Lineup of {pluralize(self._replications + 1, 'panel')}: {status}>"

    # State transitions. Each runs the steps that can fail before it changes any state.

    def _start_round(self, draw_each: bool) -> None:
        """Deal a new pool, with one posterior draw for each replication if `draw_each`."""
        (seed,) = self._root_seed.spawn(1)
        shuffled = _generate_shuffled_panels(self.generator, seed, draw_each)
        self._draw_each = draw_each
        if draw_each:
            self._unscored_reason = REASON_DRAW_EACH
        elif self.deal_count > 0:
            self._unscored_reason = REASON_SEEN
        else:
            self._unscored_reason = ""
        self._revealed = self._starts_revealed and self.generator.has_data
        self._set_panels(shuffled, seed, is_new_deal=True)
        self._notify_observers()

    def _replace_generator(self, generator: PanelGenerator, unscored_reason: str, title: str | None) -> None:
        """Use `generator`, with its display `title` or else its last one, and stop scoring for `unscored_reason`.

        The order of the panels, the pick and the verdict are preserved, except for a new design before the reveal:
        the data would then be the only panel that did not change.
        """
        is_new_design = generator.design_statements != self.generator.design_statements
        is_new_deal = is_new_design and not self._revealed
        seed = self._root_seed.spawn(1)[0] if is_new_deal else self._deal_seed
        shuffled = _generate_shuffled_panels(generator, seed, self._draw_each)
        view = len(shuffled.titles) - 1 if title is None else shuffled.titles.index(title)
        shuffled.get_pool_plot(view)  # raises now if the display cannot be drawn
        if generator.form is not None:
            self._validate_form(generator.form, shuffled, view)

        if is_new_design:
            self._tests = None
            self.design_version += 1
        self.generator = generator
        self._view = view
        self._stop_scoring(unscored_reason)
        self._set_panels(shuffled, seed, is_new_deal)
        if generator.form is not None:
            self._apply_form_argument(generator.form)
        self._notify_observers()

    def _set_panels(self, shuffled: ShuffledPanels, seed: np.random.SeedSequence, is_new_deal: bool) -> None:
        """Show the pool `shuffled`, which was generated from `seed`. If `is_new_deal`, the pick is cleared."""
        self._shuffled = shuffled
        self._deal_seed = seed
        self.layout_version += 1
        self._replications = min(self._replications, self.max_replications)
        if is_new_deal:
            self.deal_count += 1
            self._picked_index = None
            self._min_replications = self._replications
        self._track_visible_panels()

    def _track_visible_panels(self) -> None:
        """Before the reveal, record the smallest lineup shown, and clear a pick that is no longer visible."""
        if self._revealed:
            return
        self._min_replications = min(self._min_replications, self._replications)
        if self.picked is None:
            self._picked_index = None

    def _apply_form_argument(self, form: str) -> None:
        """Select the `form=` of a `show` statement. A form that identifies the data reveals them."""
        self._form = form
        if form not in BLIND_FORMS:
            self._revealed = True

    def _stop_scoring(self, reason: str) -> None:
        """Before the reveal, mark the round as not scored. The first `reason` is kept."""
        if not self._revealed and not self._unscored_reason:
            self._unscored_reason = reason

    def _notify_observers(self) -> None:
        for observer in list(self._observers):  # an observer may unregister itself
            observer()

    # Queries

    @property
    def _pool_plot(self) -> Plot:
        return self._shuffled.get_pool_plot(self._view)

    @property
    def _visible_indices(self) -> list[int]:
        """The pool indices of the visible panels, in screen order."""
        return [self._shuffled.pool_indices[panel_id] for panel_id in self.panel_ids]

    def _get_position(self, pool_index: int) -> int:
        """Return the number on screen, counting from 1, of the visible panel with this `pool_index`."""
        return self._visible_indices.index(pool_index) + 1

    def _get_forms(self, plot: Plot) -> tuple[str, ...]:
        return get_supported_forms(plot) if self.generator.has_data else BLIND_FORMS

    def _validate_form(self, form: str, shuffled: ShuffledPanels, view: int) -> None:
        """Raise ModelError unless the display at index `view` of `shuffled` supports `form`."""
        forms = self._get_forms(shuffled.get_pool_plot(view))
        if form not in forms:
            raise ModelError(
                f"{shuffled.titles[view]} has no form {form!r}.", f"It has {format_list(forms)}."
            )

    def _require_data(self) -> None:
        if not self.generator.has_data:
            raise ModelError(
                "Every panel is a replication: there are no data to find.", "Add an observe line."
            )

    def _build_answer(self) -> Answer:
        return score_pick(
            position=self._get_position(DATA_INDEX),
            picked=self.picked,
            correct=None if self._picked_index is None else self._picked_index == DATA_INDEX,
            min_panel_count=self._min_replications + 1,
            panel_count=self._replications + 1,
            unscored_reason=self._unscored_reason,
        )


def _generate_shuffled_panels(
    generator: PanelGenerator, seed: np.random.SeedSequence, draw_each: bool
) -> ShuffledPanels:
    """Simulate a pool with `generator` and shuffle it. The same `seed` gives the same order for any generator."""
    data = generator.generate_panels(derive_child_seed(seed, 0), shared_draw=not draw_each)
    return ShuffledPanels(data, derive_child_seed(seed, 1))
