"""A sequence of rounds, and the seeded generation of its sheets.

Each `purpose` ("practice", "graded", "handout", ...) labels a random stream of the exercise's seed. So the practice
page gives no information about the graded one, and a change of a label changes seeded results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppc_widgets.runtime import progress
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.teaching.editions import derive_edition
from ppc_widgets.teaching.rounds import (
    PanelImages,
    RoundSpec,
    ShuffledRound,
    generate_panel_images,
    validate_disjoint_replications,
)
from ppc_widgets.teaching.sheet import Sheet, Solution, build_sheet

_LEAD = "In each round, one panel is data and the others were simulated from a model fitted to them."
_RORSCHACH_NOTICE = "Some rounds may have no data at all. Pick a panel all the same."


@dataclass(frozen=True)
class ExerciseSpec:
    """Everything that determines an exercise's sheets."""

    title: str
    rounds: tuple[RoundSpec, ...]
    seed: np.random.SeedSequence

    @property
    def lead(self) -> str:
        """The introduction that students read."""
        if any(spec.is_rorschach for spec in self.rounds):
            return f"{_LEAD} {_RORSCHACH_NOTICE}"
        return _LEAD


def create_exercise(
    title: str, rounds: Sequence[RoundSpec], rorschach_count: int, seed: Seed
) -> ExerciseSpec:
    """Return an exercise of `rounds`, with `rorschach_count` Rorschach copies of them inserted at random indices."""
    exercise_seed = derive_seed(seed, "exercise")
    rng = create_rng(exercise_seed, "rorschach")
    all_rounds = list(rounds)
    for original_index in np.resize(rng.permutation(len(rounds)), rorschach_count).tolist():
        twin = replace(rounds[original_index], is_rorschach=True)
        all_rounds.insert(rng.integers(len(all_rounds) + 1), twin)
    validate_disjoint_replications(all_rounds)
    return ExerciseSpec(title, tuple(all_rounds), exercise_seed)


def generate_round_images(
    exercise: ExerciseSpec, purpose: str, shared_images: Sequence[PanelImages] = ()
) -> list[PanelImages]:
    """Return the panels of each round. Rounds that do not simulate their data reuse `shared_images`, if given."""
    images = []
    with progress.track_progress() as report_progress:
        for index, spec in enumerate(exercise.rounds):
            report_progress(index / len(exercise.rounds), "Dealing")
            if shared_images and not spec.simulates_data:
                images.append(shared_images[index])
            else:
                images.append(generate_panel_images(spec, derive_seed(exercise.seed, f"{purpose} {index}")))
    return images


def sample_panel_order(panel_count: int, rng: np.random.Generator) -> list[int]:
    """Return a uniformly random permutation of `range(panel_count)`."""
    return rng.permutation(panel_count).tolist()


def shuffle_rounds(
    exercise: ExerciseSpec, purpose: str, images: Sequence[PanelImages]
) -> list[ShuffledRound]:
    """Give the panels in each round's `images` a random order."""
    shuffled_rounds = []
    for index, (spec, round_images) in enumerate(zip(exercise.rounds, images, strict=True)):
        # The stream depends on the data, so a seed that a teacher always uses does not always give the same positions.
        rng = create_rng(exercise.seed, f"{purpose} {index} {sorted(round_images.data_digests)}")
        shuffled_rounds.append(
            ShuffledRound(spec, round_images, sample_panel_order(round_images.panel_count, rng))
        )
    return shuffled_rounds


def build_exercise_sheet(
    exercise: ExerciseSpec,
    purpose: str,
    rounds: Sequence[ShuffledRound],
    *,
    is_graded: bool,
    student: str = "",
) -> Sheet:
    """Return the sheet that shows `rounds`. `student` is empty if the sheet has no named owner."""
    sheet_rounds = [shuffled.sheet_round for shuffled in rounds]
    seed = derive_seed(exercise.seed, purpose)
    return build_sheet(
        exercise.title, exercise.lead, sheet_rounds, seed, is_graded=is_graded, student=student
    )


def derive_exercise_edition(exercise: ExerciseSpec, purpose: str, rounds: Sequence[ShuffledRound]) -> str:
    """Return the edition of `rounds`. Students see it, so it derives from a sheet id, which omits the answers."""
    return derive_edition(build_exercise_sheet(exercise, purpose, rounds, is_graded=True)["id"].encode())


def generate_practice_sheet(exercise: ExerciseSpec) -> tuple[Sheet, list[Solution]]:
    """Return the sheet of the widget and of the practice page, and the solution of each round."""
    rounds = shuffle_rounds(exercise, "practice", generate_round_images(exercise, "practice"))
    sheet = build_exercise_sheet(exercise, "practice", rounds, is_graded=False)
    return sheet, [shuffled.solution for shuffled in rounds]
