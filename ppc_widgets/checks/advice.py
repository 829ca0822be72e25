"""The screen's advice on the shape of an outcome's distribution, by the kind of its values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ppc_widgets.checks.misfit import MisfitKind
from ppc_widgets.distributions import Censored, Distribution
from ppc_widgets.distributions.location_scale import StudentT
from ppc_widgets.distributions.metadata import OutcomeKind
from ppc_widgets.distributions.mixtures import Hurdle, ZeroInflated
from ppc_widgets.graph.nodes import Node, RandomNode
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_distributions
from ppc_widgets.text import format_list

type OutcomeType = OutcomeKind | Literal["positive"]
type Remedies = dict[MisfitKind, tuple[str, ...]]

# A remedy is a family's name or a phrase, in which {y} is the outcome and {x} is a predictor.
_ROW_EFFECT = "an effect for each row"
_PREDICTOR = "a missing predictor"
_MIXTURE = "Mixture"
_ERRORS = "a search for recording errors"
_SCALE = "a parameter for the scale with a wide prior"
_VARYING_SCALE = "a scale that depends on {x}"
_LOGARITHM = "a model of log({y})"
_ORDINAL = ("Categorical with its own coefficients for each category", _PREDICTOR)


def _create_discrete_remedies(*families: str) -> Remedies:
    overdispersion = (*families, _ROW_EFFECT, _PREDICTOR)
    return {
        MisfitKind.TAILS: overdispersion,
        MisfitKind.SKEW: overdispersion,
        MisfitKind.DISPERSION: overdispersion,
        MisfitKind.ZEROS: (
            *families,
            "ZeroInflated",
            "Hurdle",
            "a probability of zero that depends on a predictor",
        ),
        MisfitKind.SPREAD: (*families, "a dispersion that depends on {x}"),
    }


def _create_continuous_remedies(tails: tuple[str, ...], skew: tuple[str, ...]) -> Remedies:
    return {
        MisfitKind.TAILS: (*tails, _MIXTURE, _ERRORS),
        MisfitKind.SKEW: (*skew, _MIXTURE, _PREDICTOR),
        MisfitKind.DISPERSION: (_SCALE, _PREDICTOR),
        MisfitKind.ZEROS: ("Hurdle", _PREDICTOR),
        MisfitKind.SPREAD: (_VARYING_SCALE,),
    }


_REMEDIES: dict[OutcomeType, Remedies] = {
    "count": _create_discrete_remedies("NegativeBinomial"),
    "trials": _create_discrete_remedies("BetaBinomial"),
    "ordinal": {
        MisfitKind.TAILS: ("a mixture with random responses", *_ORDINAL),
        MisfitKind.SKEW: _ORDINAL,
        MisfitKind.DISPERSION: _ORDINAL,
        MisfitKind.ZEROS: ("a wider prior on the cut points", *_ORDINAL),
        MisfitKind.SPREAD: ("a latent scale that depends on {x}", "cut points that depend on {x}"),
    },
    "real": _create_continuous_remedies(("StudentT",), ("SkewNormal", _LOGARITHM)),
    "positive": _create_continuous_remedies(
        ("LogNormal", "Gamma", "Weibull"), ("LogNormal", "Gamma", "Weibull")
    ),
    "bounded": _create_continuous_remedies((), ()),
}


@dataclass(frozen=True)
class Advisor:
    """Advice for the observed node `outcome`, with the remedies for its `outcome_type` other than `excluded`."""

    outcome: str
    outcome_type: OutcomeType
    excluded: frozenset[str]

    def get_advice(self, kind: MisfitKind, predictor: str = "") -> str:
        """Return a sentence of remedies for a misfit of `kind`. A misfit in spread is against `predictor`."""
        remedies = [remedy for remedy in _REMEDIES[self.outcome_type][kind] if remedy not in self.excluded]
        return f"Consider {format_list(remedies, conjunction='or').format(y=self.outcome, x=predictor)}."


def create_advisor(node: Node, values: np.ndarray) -> Advisor:
    """Return an advisor for the observed `node` with data `values`. It names no family that `node` already has."""
    families = _list_families(node)
    excluded = {family.__name__ for family in families}
    if any(family.has_structural_zeros for family in families):
        excluded |= {ZeroInflated.__name__, Hurdle.__name__}
    if values.min() <= 0:
        excluded.add(_LOGARITHM)
    return Advisor(node.name, _classify_outcome(node, families, values), frozenset(excluded))


def get_prior_advice(node: RandomNode) -> str:
    """Return the advice for a vector of parameters that does not follow its prior."""
    is_unbounded = not np.isfinite(np.hstack(node.prototype.support.bounds)).any()
    examples = (
        "StudentT or a Mixture" if is_unbounded and StudentT not in _list_families(node) else "a Mixture"
    )
    return f"Consider another prior for {node.name}, such as {examples}."


def _list_families(node: Node) -> list[type[Distribution]]:
    """Return the families in the distribution of `node`, outermost first."""
    if node.distribution is None:
        return []
    return [get_distribution_op(part).family for part in iterate_distributions(node.distribution)]


def _classify_outcome(node: Node, families: list[type[Distribution]], values: np.ndarray) -> OutcomeType:
    """Return the kind that the first of `families` declares, or else one that follows from the support.

    Censoring, truncation and rounding declare none, since the remedies of their base family still apply.
    """
    for family in families:
        if family.outcome_kind is not None:
            return family.outcome_kind
    lower, upper = (-np.inf, np.inf) if node.prototype is None else node.prototype.support.bounds
    is_bounded_above = bool(np.isfinite(upper).all()) and Censored not in families
    if node.value.dtype != "real" and values.min() >= 0:
        return "trials" if is_bounded_above else "count"
    if is_bounded_above:
        return "bounded"
    return "positive" if np.all(np.asarray(lower) >= 0) else "real"
