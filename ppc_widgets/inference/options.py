"""The options of a fit, and their validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from numpy.typing import ArrayLike

# emcee takes a second to import, which a prior check or an external fit need not wait for.
lazy import emcee

from ppc_widgets.errors import ModelError
from ppc_widgets.inference.diagnostics import GROUP_COUNT
from ppc_widgets.validation import validate_integer

type MovesOption = emcee.moves.Move | Sequence[emcee.moves.Move | tuple[emcee.moves.Move, float]] | None


@dataclass(frozen=True)
class SamplerOptions:
    """The arguments of `Model.fit`, which documents them. An invalid one raises ModelError.

    `hints` holds parameter values from the fit of a similar model, which are tried as one more start.
    """

    ess: float = 400
    seconds: float = 600
    walkers: int | None = None
    steps: int | None = None
    starts: Mapping[str, ArrayLike] = frozendict()
    moves: MovesOption = None
    hints: Mapping[str, ArrayLike] = frozendict()

    def __post_init__(self) -> None:
        if not isinstance(self.ess, Real) or not 1 <= self.ess <= 10**7:
            raise ModelError(f"ess must be a number from 1 to 10,000,000, not {self.ess!r}.")
        if not isinstance(self.seconds, Real) or not self.seconds >= 0:
            raise ModelError(f"seconds must be a number of at least 0, not {self.seconds!r}.")
        if self.walkers is not None and validate_integer("walkers", self.walkers, 4) % GROUP_COUNT:
            raise ModelError(f"walkers must be an even number, not {self.walkers}.")
        if self.steps is not None:
            validate_integer("steps", self.steps, 8)
        if not isinstance(self.starts, Mapping):
            raise ModelError(f"starts must map parameter names to values, not be {self.starts!r}.")
        if self.moves is not None:
            _validate_moves(self.moves)


def normalize_moves(moves: MovesOption) -> list[tuple[emcee.moves.Move, float]]:
    """Return (move, weight) pairs from a move, a list of moves or a list of such pairs, as emcee accepts them."""
    entries = moves if isinstance(moves, list | tuple) else [moves]
    return [(entry[0], entry[1]) if isinstance(entry, list | tuple) else (entry, 1.0) for entry in entries]


def find_biased_moves(moves: MovesOption) -> list[str]:
    """Return a message for each kind of move in `moves` that does not preserve the target distribution."""
    if any(isinstance(move, emcee.moves.DESnookerMove) for move, _ in normalize_moves(moves)):
        return ["emcee's DESnookerMove gives too narrow a posterior. Use DEMove or StretchMove."]
    return []


def _validate_moves(moves: MovesOption) -> None:
    for move, _ in normalize_moves(moves):
        if isinstance(move, type) or not hasattr(move, "propose"):
            raise ModelError(f"moves must hold emcee moves, such as emcee.moves.DEMove(), not {move!r}.")
    if problems := find_biased_moves(moves):
        raise ModelError(problems[0])
