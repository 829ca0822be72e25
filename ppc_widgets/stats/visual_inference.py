"""Visual p-values: the probability of a class's votes for the data panel if the model is true.

Viewers of one lineup favor the same unusual panels. The attractiveness of the panels is modeled as Dirichlet(alpha), so
the votes for one panel are beta-binomial (VanderPlas, Röttger, Cook and Hofmann, 2021).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ppc_widgets.errors import ModelError
from ppc_widgets.validation import validate_integer

MAX_VIEWERS = 100_000
_MAX_CLASS_SIZE = 2000
_MAX_POWER_PANELS = 100
_ALPHA_GRID = np.geomspace(1e-3, 30, 46)
_LOG_LIKELIHOOD_DROP = 1.92  # from the maximum to the limit of a 95% profile interval
_SIMULATED_CLASS_COUNT = 4000


def visual_p_value(correct: int, viewers: int, panels: int = 20, alpha: float = 0.1) -> float:
    """Return the probability that `correct` or more viewers of one lineup pick the data if the model is true.

    Parameters
    ----------
    correct : int
        The number of viewers who picked the data.
    viewers : int
        The number of viewers.
    panels : int, default 20
        The number of panels in the lineup.
    alpha : float, default 0.1
        The Dirichlet concentration of the panels' attractiveness. A smaller value means more agreement among viewers.
        Use `math.inf` if each viewer has independent data.

    Returns
    -------
    float
        The beta-binomial p-value, which is binomial for `alpha=math.inf`.

    Examples
    --------
    >>> round(ppc.visual_p_value(correct=5, viewers=20), 3)
    0.079
    """
    _validate_design(viewers, panels, alpha)
    validate_integer("correct", correct, 0, viewers)
    return float(_compute_upper_tail(np.asarray(correct), viewers, panels, alpha))


def _validate_design(viewers: int, panels: int, alpha: float) -> None:
    validate_integer("viewers", viewers, 1, MAX_VIEWERS)
    validate_integer("panels", panels, 2, MAX_VIEWERS)
    if alpha is None or not alpha > 0:
        raise ModelError(f"alpha must be above 0, or math.inf for independent viewers, not {alpha!r}.")


def _compute_upper_tail(correct: np.ndarray, viewers: int, panels: int, alpha: float) -> np.ndarray:
    """Return the probability of `correct` or more votes for one panel under the null hypothesis."""
    if alpha > 1e7:
        return stats.binom.sf(correct - 1, viewers, 1 / panels)
    masses = stats.betabinom.pmf(np.arange(viewers + 1), viewers, alpha, (panels - 1) * alpha)
    tails = masses[::-1].cumsum()[::-1]  # summing from the smallest masses keeps small tails accurate
    return np.minimum(tails, 1)[correct]


def estimate_min_alpha(decoy_votes: Sequence[np.ndarray]) -> np.ndarray:
    """Return the lower 95% confidence limit of alpha, or 0 if the votes do not bound it.

    Each element of `decoy_votes` has the votes for the decoys of one lineup, with the shape (..., decoy).
    """
    log_likelihood = 0.0
    for votes in decoy_votes:
        total = votes.sum(axis=-1, keepdims=True)
        alpha_sum = votes.shape[-1] * _ALPHA_GRID
        log_rising_factorials = special.gammaln(
            np.arange(votes.max() + 1)[:, None] + _ALPHA_GRID
        ) - special.gammaln(_ALPHA_GRID)
        log_likelihood = (
            log_likelihood
            + log_rising_factorials[votes].sum(axis=-2)
            + special.gammaln(alpha_sum)
            - special.gammaln(alpha_sum + total)
        )
    first_index = np.argmax(
        log_likelihood >= np.max(log_likelihood, axis=-1, keepdims=True) - _LOG_LIKELIHOOD_DROP, axis=-1
    )
    return np.where(first_index > 0, _ALPHA_GRID[first_index - 1], 0.0)


def compute_shared_p_value(votes: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """Return the p-value of one lineup that all viewers share, from `votes` (..., panel) with the data first.

    The rank of the data among the panels is an exact p-value for any behavior of the viewers, but it is at least
    1 / panels. The beta-binomial p-value reduces it only if the data have strictly the most votes and `alpha` > 0.
    """
    panels = votes.shape[-1]
    viewers = int(votes.sum(axis=-1).max())
    rank = (votes >= votes[..., :1]).sum(axis=-1)
    p_values = np.array(rank / panels)
    for unique_alpha in np.unique(alpha):
        if unique_alpha > 0:
            reduced = np.minimum(p_values, _compute_upper_tail(votes[..., 0], viewers, panels, unique_alpha))
            p_values = np.where((rank == 1) & (alpha == unique_alpha), reduced, p_values)
    return p_values


def class_power(
    viewers: int, noticing: float, panels: int = 20, alpha: float = 0.1, level: float = 0.05
) -> float:
    """Return the probability that `grade` gives a p-value of at most `level`.

    Parameters
    ----------
    viewers : int
        The number of viewers, up to 2,000.
    noticing : float
        The fraction of viewers who detect the misfit. The others pick by the panels' attractiveness.
    panels : int, default 20
        The number of panels in the lineup.
    alpha : float, default 0.1
        The Dirichlet concentration of the panels' attractiveness. A smaller value means more agreement among viewers.
        Use `math.inf` if each viewer has independent data.
    level : float, default 0.05
        The significance level.

    Returns
    -------
    float
        The power. It is exact for `alpha=math.inf`, and otherwise estimated from 4,000 simulated classes.

    Examples
    --------
    >>> round(ppc.class_power(viewers=30, noticing=0.2, alpha=float("inf")), 2)
    0.88
    """
    _validate_design(viewers, panels, alpha)
    validate_integer("viewers", viewers, 1, _MAX_CLASS_SIZE)
    validate_integer("panels", panels, 2, _MAX_POWER_PANELS)
    if not 0 <= noticing <= 1:
        raise ModelError(f"noticing must be from 0 to 1, not {noticing!r}.")
    if not 0 < level < 1:
        raise ModelError(f"level must be strictly between 0 and 1, not {level!r}.")
    if math.isinf(alpha):
        counts = np.arange(viewers + 1)
        rejected = counts[_compute_upper_tail(counts, viewers, panels, alpha) <= level]
        return float(stats.binom.pmf(rejected, viewers, noticing + (1 - noticing) / panels).sum())
    rng = np.random.default_rng(0)
    pick_probabilities = (1 - noticing) * rng.dirichlet(np.full(panels, alpha), _SIMULATED_CLASS_COUNT)
    pick_probabilities[:, 0] += noticing
    votes = rng.multinomial(viewers, pick_probabilities / pick_probabilities.sum(axis=1, keepdims=True))
    return float(np.mean(compute_shared_p_value(votes, estimate_min_alpha([votes[:, 1:]])) <= level))


def class_size(
    noticing: float, power: float = 0.8, panels: int = 20, alpha: float = 0.1, level: float = 0.05
) -> int:
    """Return the number of viewers at which `class_power` reaches `power`.

    Parameters
    ----------
    noticing : float
        The fraction of viewers who detect the misfit. The others pick by the panels' attractiveness.
    power : float, default 0.8
        The required power.
    panels : int, default 20
        The number of panels in the lineup.
    alpha : float, default 0.1
        The Dirichlet concentration of the panels' attractiveness. A smaller value means more agreement among viewers.
        Use `math.inf` if each viewer has independent data.
    level : float, default 0.05
        The significance level.

    Returns
    -------
    int
        The smallest such number for `alpha=math.inf`, and otherwise within about 10% of it.

    Examples
    --------
    >>> ppc.class_size(noticing=0.5, alpha=float("inf"))
    5
    """
    if not 0 < power < 1:
        raise ModelError(f"power must be strictly between 0 and 1, not {power!r}.")
    viewers = 1
    max_power = 0.0
    while viewers <= _MAX_CLASS_SIZE:
        max_power = max(max_power, class_power(viewers, noticing, panels, alpha, level))
        if max_power >= power:
            return viewers
        # Simulation is slow, so it takes larger steps.
        viewers += 1 if math.isinf(alpha) else 1 + viewers // 10
    raise ModelError(
        f"No class of up to {_MAX_CLASS_SIZE:,} viewers reaches power={power!r}; the maximum is {max_power:.0%}.",
        "More viewers cannot outvote an odd decoy that they all see. Give each their own data: alpha=math.inf.",
    )
