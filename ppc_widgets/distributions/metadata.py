"""Descriptions that a family declares about itself, for the packages that compile, edit and check models.

Code outside this package reads these values and never compares the name of a family.
"""

from dataclasses import dataclass
from typing import Literal

from ppc_widgets.distributions.constraints import REAL, Support

type Link = Literal["identity", "log", "logit", "inverse"]
type OutcomeKind = Literal["real", "bounded", "count", "trials", "ordinal"]
type LabelKind = Literal["binary", "nominal", "ordinal"]

PROBABILITY_LINKS = ("logit", "probit", "cloglog")
DISPERSION_MISFITS = ("tails", "skew", "dispersion", "zeros")

# Default priors that several families share, in the model language.
CONCENTRATION_PRIOR = "LogNormal(2, 2)"
RESIDUAL_SCALE_PRIOR = "HalfStudentT(4, {s})"


@dataclass(frozen=True)
class Argument:
    """One argument of a family.

    Attributes
    ----------
    name
        The keyword of the argument in the model language.
    domain
        The valid values. None allows any float.
    event_ndim
        The number of trailing axes of one value, such as 1 for a vector of probabilities. Other axes broadcast.
    kind
        "values" is an array, "size" is an integer known at compile time, "family" is a distribution, and
        "families" takes all remaining positional arguments as a tuple of distributions.
    optional
        Whether the argument can be omitted.
    is_location
        Whether a regression puts its linear predictor in this argument.
    link
        For a location argument, the link function that is built into it. For example, `rate` of `Exponential` is
        the "inverse" of the mean, and `mu` of `LogNormal` is on the "log" scale.
    """

    name: str
    domain: Support | None = REAL
    event_ndim: int = 0
    kind: Literal["values", "size", "family", "families"] = "values"
    optional: bool = False
    is_location: bool = False
    link: Link = "identity"

    @property
    def is_unbounded(self) -> bool:
        """Whether any real value is valid, so that a term can be added to the argument without a link function."""
        if self.domain is None:  # a black-box family declares no domains, so its names are read by convention
            return self.name in ("mu", "eta", "logit", "log")
        return self.domain is REAL


BASE_FAMILY_ARGUMENT = Argument("f", None, kind="family")


@dataclass(frozen=True)
class NestedFamily:
    """A special case of a family, which it equals when `argument` has `value`.

    Attributes
    ----------
    family
        The class of the special case. None stands for the base family `f` of a wrapper.
    argument
        The name of the argument that the special case lacks.
    value
        The value of `argument`, or of its reciprocal, at the special case.
    is_reciprocal
        Whether `value` applies to `1 / argument`, as where the special case is the limit at infinity.
    """

    family: type | None
    argument: str
    value: float
    is_reciprocal: bool = False


@dataclass(frozen=True)
class AlternativeFamily:
    """A family that a network of models proposes in place of the one that declares it.

    Attributes
    ----------
    name
        The name of the proposed family.
    template
        Its call in the model language. A field is an argument of the current family, a key of `priors`, or
        `{same}` for the whole current call.
    misfits
        The kinds of misfit that the change can remove.
    priors
        The default prior of each new parameter.
    """

    name: str
    template: str
    misfits: tuple[str, ...] = ()
    priors: frozendict[str, str] = frozendict()

    @property
    def is_wrapper(self) -> bool:
        """Whether the proposed family wraps the current one."""
        return "{same}" in self.template


@dataclass(frozen=True)
class FormulaFamily:
    """A value of the `family=` option of a regression formula.

    Attributes
    ----------
    name
        The value of the option.
    template
        The likelihood in the model language. `{m}` is the inverse link of the linear predictor, `{n}` is the
        number of trials, and any other field is a key of `priors`.
    links
        The valid link functions, with the default first.
    priors
        The default prior of each auxiliary parameter. `{s}` is the standard deviation of the outcome.
    linked_argument
        The argument that takes the linear predictor directly under the link of the same name, or "".
    aliases
        Other lowercase spellings of `name`.
    is_log_scale
        Whether `{m}` is the mean of the logarithm of the outcome, so that the link "log" means "identity".
    """

    name: str
    template: str
    links: tuple[str, ...]
    priors: frozendict[str, str] = frozendict()
    linked_argument: str = ""
    aliases: tuple[str, ...] = ()
    is_log_scale: bool = False

    @property
    def has_trials(self) -> bool:
        """Whether the formula needs the `trials=` option."""
        return "{n}" in self.template
