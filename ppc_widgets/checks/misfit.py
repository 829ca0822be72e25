"""The kinds of misfit that the screen tests for, and that a change to the model may repair."""

from dataclasses import dataclass
from enum import Enum


class MisfitKind(Enum):
    """The aspect of the data or of a prior that a model fails to reproduce."""

    TAILS = "tails"
    SKEW = "skew"
    DISPERSION = "dispersion"
    ZEROS = "zeros"
    TREND = "trend"
    CURVATURE = "curvature"
    SPREAD = "spread"
    GROUPS = "groups"
    AUTOCORRELATION = "autocorrelation"
    PRIOR = "prior"


@dataclass(frozen=True)
class Misfit:
    """The key that links a finding of the screen to the neighboring models that may repair it.

    Attributes
    ----------
    kind : MisfitKind
        What the model fails to reproduce.
    subject : str
        The predictor's expression for `TREND`, `CURVATURE`, `SPREAD` and `GROUPS`, the node's name for `PRIOR`,
        and otherwise empty.
    """

    kind: MisfitKind
    subject: str = ""
