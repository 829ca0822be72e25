"""The built-in scenarios ("ready misfits" in the manual): simulated data, and a model that misses one feature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Columns = dict[str, np.ndarray]

ROW_COUNT = 80
DIFFICULTIES = frozendict(easy=0.0, medium=0.5, hard=1.0)

_NORMAL_SOURCE = "mu ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(mu, sigma)"
_NORMAL_DESCRIPTION = "The model is one normal distribution."
_LINEAR_SOURCE = "a ~ Flat()\nb ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(a + b*x, sigma)"
_LINEAR_DESCRIPTION = "The model is a straight line with normal noise."
_POISSON_SOURCE = "rate ~ LogFlat()\ny ~ Poisson(rate)"
_POISSON_DESCRIPTION = "The model is one Poisson distribution."


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A data generator with one misfit of adjustable size, and the model, display and texts of its round."""

    simulate: Callable[[np.random.Generator, float], Columns]  # the second argument is the effect size
    easy_effect: float
    hard_effect: float
    model_source: str
    model_description: str
    display: str
    hint: str
    explanation: str

    def simulate_data(self, rng: np.random.Generator, difficulty: float) -> Columns:
        """Simulate one data set. `difficulty` interpolates the effect size geometrically, from 0 (easy) to 1 (hard)."""
        return self.simulate(rng, self.easy_effect * (self.hard_effect / self.easy_effect) ** difficulty)


def _simulate_outliers(rng: np.random.Generator, distance: float) -> Columns:
    """Normal data with two values about `distance` standard deviations from the mean."""
    y = rng.normal(size=ROW_COUNT)
    outliers = rng.choice([-1, 1], 2) * distance * rng.uniform(0.9, 1.1, 2)
    y[rng.choice(ROW_COUNT, 2, replace=False)] = outliers
    return {"y": 50 + 10 * y}


def _simulate_skew(rng: np.random.Generator, skewness: float) -> Columns:
    """Standardized gamma data whose skewness is `skewness`, with a random sign."""
    shape = 4 / skewness**2
    return {"y": 50 + rng.choice([-10, 10]) * (rng.gamma(shape, size=ROW_COUNT) - shape) / np.sqrt(shape)}


def _simulate_overdispersion(rng: np.random.Generator, excess: float) -> Columns:
    """Negative binomial counts with mean 6 and a variance-to-mean ratio of 1 + `excess`."""
    return {"y": rng.poisson(rng.gamma(6 / excess, excess, ROW_COUNT))}


def _simulate_extra_zeros(rng: np.random.Generator, zero_fraction: float) -> Columns:
    """Poisson counts, of which `zero_fraction` are set to zero."""
    counts = rng.poisson(3.5, ROW_COUNT)
    is_structural_zero = rng.permutation(ROW_COUNT) < zero_fraction * ROW_COUNT
    return {"y": np.where(is_structural_zero, 0, counts)}


def _simulate_autocorrelation(rng: np.random.Generator, correlation: float) -> Columns:
    """A stationary AR(1) series whose lag-1 autocorrelation is `correlation`."""
    y = rng.normal(size=ROW_COUNT)
    for t in range(1, ROW_COUNT):
        y[t] = correlation * y[t - 1] + np.sqrt(1 - correlation**2) * y[t]
    return {"y": 50 + 10 * y}


def _simulate_unequal_variance(rng: np.random.Generator, log_sd_range: float) -> Columns:
    """A line whose log residual standard deviation rises or falls by `log_sd_range` over the range of x."""
    x = rng.uniform(0, 10, ROW_COUNT)
    sd = 3 * np.exp(rng.choice([-log_sd_range, log_sd_range]) * (x - 5) / 10)
    return {"x": x, "y": 20 + x + sd * rng.normal(size=ROW_COUNT)}


def _simulate_curve(rng: np.random.Generator, curvature: float) -> Columns:
    """A line plus a quadratic term that reaches `curvature` residual standard deviations at the limits of x."""
    x = rng.uniform(0, 10, ROW_COUNT)
    quadratic = rng.choice([-curvature, curvature]) * (x - 5) ** 2 / 25
    return {"x": x, "y": 20 + x + 3 * (quadratic + rng.normal(size=ROW_COUNT))}


def _simulate_groups(rng: np.random.Generator, effect_scale: float) -> Columns:
    """Eight groups whose means are evenly spaced within ±1.5 `effect_scale` residual standard deviations."""
    group_indices = np.arange(ROW_COUNT) % 8
    effects = rng.permutation(np.linspace(-1.5, 1.5, 8)) * effect_scale
    return {
        "group": np.array(list("ABCDEFGH"))[group_indices],
        "y": 50 + 10 * (effects[group_indices] + rng.normal(size=ROW_COUNT)),
    }


SCENARIOS = frozendict(
    {
        "outliers": Scenario(
            simulate=_simulate_outliers,
            easy_effect=7.5,
            hard_effect=3.5,
            model_source=_NORMAL_SOURCE,
            model_description=_NORMAL_DESCRIPTION,
            display="hist(y)",
            hint="Look at the ends of each histogram.",
            explanation=(
                "Two values lie far from the rest."
                " A normal model can only widen to reach them; Student's t could follow them."
            ),
        ),
        "skew": Scenario(
            simulate=_simulate_skew,
            easy_effect=2.0,
            hard_effect=0.7,
            model_source=_NORMAL_SOURCE,
            model_description=_NORMAL_DESCRIPTION,
            display="hist(y)",
            hint="Compare the left and right sides of each histogram.",
            explanation=(
                "One tail is longer than the other, and a normal distribution is symmetric."
                " Try a skewed family."
            ),
        ),
        "overdispersion": Scenario(
            simulate=_simulate_overdispersion,
            easy_effect=2.5,
            hard_effect=0.45,
            model_source=_POISSON_SOURCE,
            model_description=_POISSON_DESCRIPTION,
            display="bars(y)",
            hint="Compare how widely the counts spread.",
            explanation=(
                "The counts vary more than their mean allows under a Poisson."
                " A negative binomial has a parameter for that."
            ),
        ),
        "extra zeros": Scenario(
            simulate=_simulate_extra_zeros,
            easy_effect=0.3,
            hard_effect=0.09,
            model_source=_POISSON_SOURCE,
            model_description=_POISSON_DESCRIPTION,
            display="bars(y)",
            hint="Look at the first bar.",
            explanation=(
                "There are more zeros than a Poisson gives, as if some units could not have events."
                " Try a zero-inflated model."
            ),
        ),
        "autocorrelation": Scenario(
            simulate=_simulate_autocorrelation,
            easy_effect=0.85,
            hard_effect=0.35,
            model_source=_NORMAL_SOURCE,
            model_description="The model takes the values to be independent and normal.",
            display="line(y)",
            hint="Does each value tend to stay near the one before?",
            explanation=(
                "The series wanders, where independent values would jump. Let each value depend on the last."
            ),
        ),
        "unequal variance": Scenario(
            simulate=_simulate_unequal_variance,
            easy_effect=2.8,
            hard_effect=0.8,
            model_source=_LINEAR_SOURCE,
            model_description=_LINEAR_DESCRIPTION,
            display="scatter(x, y)",
            hint="Compare the scatter on the left with that on the right.",
            explanation=(
                "The points fan out, and the model has one spread for all. Let the spread depend on x."
            ),
        ),
        "missed curve": Scenario(
            simulate=_simulate_curve,
            easy_effect=5.0,
            hard_effect=1.2,
            model_source=_LINEAR_SOURCE,
            model_description=_LINEAR_DESCRIPTION,
            display="scatter(x, y)",
            hint="Would a ruler fit each cloud of points?",
            explanation=(
                "The points follow a curve, which no line can. Add a quadratic term, or transform x."
            ),
        ),
        "missed groups": Scenario(
            simulate=_simulate_groups,
            easy_effect=1.3,
            hard_effect=0.38,
            model_source=_NORMAL_SOURCE,
            model_description="The model gives all eight groups one normal distribution.",
            display="box(y, by=group)",
            hint="Compare the boxes within each panel.",
            explanation=(
                "The groups differ more than chance allows."
                " Give each its own mean, drawn from a common distribution."
            ),
        ),
    }
)
