"""`Round`, `Exercise` and `grade`: the public interface of `teaching/`."""

import os
from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from pathlib import Path

from ppc_widgets.api.check import Check
from ppc_widgets.api.fit import Fit
from ppc_widgets.api.lineup import Lineup
from ppc_widgets.api.model import Model
from ppc_widgets.errors import ModelError
from ppc_widgets.lineups.panels import MAX_REPLICATIONS
from ppc_widgets.runtime.frontend import show_widget
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.stats.visual_inference import visual_p_value
from ppc_widgets.teaching.answer_key import AnswerKey
from ppc_widgets.teaching.exercise import create_exercise, generate_practice_sheet
from ppc_widgets.teaching.grades import Grades
from ppc_widgets.teaching.grading import grade_responses
from ppc_widgets.teaching.html_export import validate_html_path
from ppc_widgets.teaching.lineup_sheet import build_lineup_sheet
from ppc_widgets.teaching.publishing import save_graded_pages, save_handout, save_practice_page
from ppc_widgets.teaching.roster import assign_sheet_paths
from ppc_widgets.teaching.rounds import (
    DEFAULT_QUESTION,
    LineupSource,
    RoundSpec,
    ScenarioSource,
    validate_text,
)
from ppc_widgets.teaching.scenarios import DIFFICULTIES, SCENARIOS, Columns, Scenario
from ppc_widgets.teaching.sheet import Sheet, Solution
from ppc_widgets.teaching.sources import read_responses
from ppc_widgets.text import format_list, format_suggestion, pluralize
from ppc_widgets.validation import validate_integer

type RoundSource = Check | Lineup | Fit | str
type FilePath = str | os.PathLike[str]

MAX_ROUNDS = 100
_SCENARIO_PANEL_COUNT = 20
_SCENARIO_ESS = 100


class Round(Picklable):
    """One lineup of an exercise, with a question, a hint and an explanation.

    Parameters
    ----------
    source : Check, Lineup, Fit or str
        Your own data and model, in the display that is selected now; or the name of a ready misfit, whose data
        are simulated: "outliers", "skew", "overdispersion", "extra zeros", "autocorrelation", "unequal variance",
        "missed curve" or "missed groups".
    question : str, optional
        The round's heading.
    hint : str, optional
        Shown on request. A ready misfit has a default, which "" removes.
    explanation : str, optional
        Shown after the reveal, and in the grades. A ready misfit has a default.
    difficulty : {"easy", "medium", "hard"} or float, optional
        For a ready misfit only: from 0 (a large misfit) to 1 (a small one). The default is "medium".
    panels : int, optional
        The number of panels. The default is that of the lineup, or 20.
    rorschach : bool, default False
        Whether every panel is a replication.

    Examples
    --------
    >>> simulated = ppc.Round("skew", difficulty="hard")
    >>> observed = ppc.Round(fit, "Which panel is our data?", hint="Look at the largest value.")
    """

    def __init__(
        self,
        source: RoundSource,
        question: str = DEFAULT_QUESTION,
        hint: str | None = None,
        explanation: str | None = None,
        *,
        difficulty: str | float | None = None,
        panels: int | None = None,
        rorschach: bool = False,
    ) -> None:
        self.source = _parse_scenario_name(source) if isinstance(source, str) else _get_lineup(source)
        spec_source: ScenarioSource | LineupSource
        if isinstance(self.source, str):
            spec_source = ScenarioSource(self.source, _parse_difficulty(difficulty), _fit_scenario)
            max_panel_count = MAX_REPLICATIONS
            default_panel_count = _SCENARIO_PANEL_COUNT
            scenario = SCENARIOS[self.source]
            hint = scenario.hint if hint is None else hint
            explanation = scenario.explanation if explanation is None else explanation
        elif difficulty is None:
            spec_source = _snapshot_lineup(self.source)
            max_panel_count = (
                self.source.max_replications
            )  # a Rorschach round has a replication in every panel
            default_panel_count = min(self.source.replications + 1, max_panel_count)
        else:
            raise ModelError(
                f"difficulty={difficulty!r} applies only to a ready misfit, not to a check, a lineup or a fit.",
                "Remove it. To make the round harder, increase panels=.",
            )
        self.spec = RoundSpec(
            source=spec_source,
            question=_validate_optional_text("question", question),
            hint=_validate_optional_text("hint", hint),
            explanation=_validate_optional_text("explanation", explanation),
            panel_count=validate_integer("panels", panels or default_panel_count, 2, max_panel_count),
            is_rorschach=bool(rorschach),
        )

    def __repr__(self) -> str:
        return f"<Round {self.spec.question!r}, of {pluralize(self.spec.panel_count, 'panel')}>"


class Exercise(Picklable):
    """A sequence of rounds for a class. In a notebook it displays as a widget.

    Parameters
    ----------
    rounds : iterable of Round, Check, Lineup, Fit or str
        Anything other than a `Round` is passed to `Round` as its source.
    title : str, default "Find the data"
        Shown on every page.
    rorschach : int, default 0
        The number of extra rounds without data. They are copies of other rounds, inserted at random.
    seed : int or SeedSequence, optional
        Makes the panels and their positions reproducible. Give none for a graded exercise.

    Examples
    --------
    >>> ppc.Exercise(["outliers", ppc.Round("skew", difficulty="hard")], title="Week 3", rorschach=1).title
    'Week 3'
    """

    def __init__(
        self,
        rounds: Iterable[Round | RoundSource] | Round | RoundSource,
        title: str = "Find the data",
        *,
        rorschach: int = 0,
        seed: Seed = None,
    ) -> None:
        items = list(rounds) if isinstance(rounds, Iterable) and not isinstance(rounds, str) else [rounds]
        rorschach_count = validate_integer("rorschach", rorschach, 0, MAX_ROUNDS)
        if not items or len(items) + rorschach_count > MAX_ROUNDS:
            raise ModelError(
                f"An exercise must have from 1 to {MAX_ROUNDS} rounds; got {len(items)} in rounds and"
                f" rorschach={rorschach_count}."
            )
        self.title = validate_text("title", title)
        specs = [item.spec if isinstance(item, Round) else Round(item).spec for item in items]
        self.spec = create_exercise(self.title, specs, rorschach_count, seed)

    @cached_property
    def practice(self) -> tuple[Sheet, list[Solution]]:
        """The sheet that the widget and a practice page show, and the solution of each round."""
        return generate_practice_sheet(self.spec)

    def save(
        self,
        path: FilePath,
        key: FilePath | None = None,
        *,
        students: int | Iterable[str] | None = None,
        own_data: bool = False,
    ) -> list[Path]:
        """Write the exercise as HTML pages that work offline.

        Parameters
        ----------
        path : str or path-like
            An .html file. With `students`, each page has this name with a suffix.
        key : str or path-like, optional
            A .json file for the answers, which the pages then omit. An existing key is added to. Without `key`,
            the page is for practice and reveals its answers.
        students : int or iterable of str, optional
            A number of students, or their names. Each gets a page with its own positions. Requires `key`.
        own_data : bool, default False
            Whether each student also gets their own data in the rounds of ready misfits. Requires `students`.

        Returns
        -------
        list of Path
            The pages to give to students.

        Examples
        --------
        >>> paths = ppc.Exercise([fit]).save("week3.html", key="week3-key.json", students=["Ann", "Bo"])
        >>> [path.name for path in paths]
        ['week3-ann.html', 'week3-bo.html']
        """
        page_path = validate_html_path(path)
        if own_data and students is None:
            raise ModelError("own_data=True needs students=.")
        if key is None:
            if students is not None:
                raise ModelError("students= needs key=, the file for their answers.")
            save_practice_page(page_path, *self.practice)
            return [page_path]
        students_by_path = assign_sheet_paths(page_path, students)
        save_graded_pages(self.spec, page_path.name, students_by_path, Path(key), own_data)
        return list(students_by_path)

    def handout(self, path: FilePath, answers: FilePath | None = None) -> list[Path]:
        """Write a page to print, and its answer sheet. Both show their edition.

        Parameters
        ----------
        path : str or path-like
            An .html file for the handout.
        answers : str or path-like, optional
            An .html file for the answer sheet; by default `path` with "-answers" appended to its stem. An earlier
            edition's answer sheet is kept, with that edition in its name.

        Returns
        -------
        list of Path
            The handout and the answer sheet.

        Examples
        --------
        >>> [path.name for path in ppc.Exercise([fit]).handout("paper.html")]
        ['paper.html', 'paper-answers.html']
        """
        handout_path = validate_html_path(path)
        if answers is None:
            answers = handout_path.with_stem(f"{handout_path.stem}-answers")
        answers_path = validate_html_path(answers)
        save_handout(self.spec, handout_path, answers_path)
        return [handout_path, answers_path]

    def _ipython_display_(self) -> None:
        show_widget(self)

    def __repr__(self) -> str:
        return f"<Exercise {self.title!r}, of {pluralize(len(self.spec.rounds), 'round')}>"


def grade(key: FilePath, responses: object, alpha: float | None = None) -> Grades:
    """Score students' responses, and compute the visual p-value of each round.

    Parameters
    ----------
    key : str or path-like
        The key that `Exercise.save` wrote.
    responses : path, str, table, list or mapping
        A directory, files, codes, or any text or table that contains codes; a list of these; or a mapping from
        students' names to any of these.
    alpha : float, optional
        The Dirichlet concentration of the panels' appeal, as in `visual_p_value`. By default it is estimated from
        the votes on decoys.

    Returns
    -------
    Grades
        With `scores` by student, the votes in `rounds`, and the `problems` of responses that were not counted.

    Examples
    --------
    >>> paths = ppc.Exercise([fit]).save("week4.html", key="week4-key.json", students=["Ann", "Bo"])
    >>> ppc.grade("week4-key.json", []).absent
    ['Ann', 'Bo']
    """
    if alpha is not None:
        visual_p_value(0, 1, 2, alpha)  # validates alpha, even if no round will use it
    return grade_responses(AnswerKey.read(Path(key)), read_responses(responses), alpha)


def save_lineup_html(lineup: Lineup, path: FilePath, key: FilePath | None) -> None:
    """Write `lineup` to `path` as an HTML page, for `Lineup.save`.

    Without `key` the page has the lineup's own panels, slider and tests. With `key` it is a graded exercise of one
    round, which has new panels and no slider, since a slider shows which panel always stays.
    """
    if key is None:
        page_path = validate_html_path(path)
        sheet, solution = build_lineup_sheet(lineup)
        save_practice_page(page_path, sheet, [solution])
    else:
        Exercise([lineup]).save(path, key)


def _parse_scenario_name(source: str) -> str:
    name = source.strip().lower().replace("_", " ")
    if name not in SCENARIOS:
        hint = format_suggestion(name, SCENARIOS) or f"There are {format_list(SCENARIOS, len(SCENARIOS))}."
        raise ModelError(f"There is no ready misfit {source!r}.", hint)
    return name


def _get_lineup(source: object) -> Lineup:
    """Return `source` if it is a Lineup, the lineup of a Check, or the default lineup of a Fit."""
    match source:
        case Lineup():
            return source
        case Check():
            return source.lineup
        case Fit():
            return source.lineup()
    raise ModelError(
        f"source must be a check, a lineup, a fit or the name of a ready misfit; got a {type(source).__name__}."
    )


def _snapshot_lineup(lineup: Lineup) -> LineupSource:
    """Record the current design and display of `lineup`, which may change later."""
    data_digests = frozenset(lineup.compute_data_digests())
    return LineupSource(lineup.generator, lineup.view, lineup.max_replications, data_digests)


def _fit_scenario(scenario: Scenario, data: Columns, seed: Seed) -> LineupSource:
    fit = Model(f"{scenario.model_source}\nobserve y", data).fit(ess=_SCENARIO_ESS, seed=seed)
    return _snapshot_lineup(fit.lineup(scenario.display, seed=0))


def _parse_difficulty(difficulty: str | float | None) -> float:
    """Return `difficulty` as a number from 0 to 1."""
    if difficulty is None:
        return DIFFICULTIES["medium"]
    level = DIFFICULTIES.get(difficulty) if isinstance(difficulty, str) else difficulty
    if level is None or not isinstance(level, Real) or not 0 <= float(level) <= 1:
        names = format_list(map(repr, DIFFICULTIES), conjunction="or")
        raise ModelError(f"difficulty must be {names}, or a number from 0 to 1; got {difficulty!r}.")
    return level


def _validate_optional_text(name: str, text: str | None) -> str:
    return "" if text is None else validate_text(name, text)
