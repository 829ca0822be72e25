"""The models that are timed, as a user writes them, and their data.

`e` is the edit: a number near 1 in a prior, changed for each repeat so that nothing compiled can be reused.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rivals import ELECTION_GROUPINGS

import ppc_widgets as ppc

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Problem:
    load: Callable[[], pd.DataFrame]
    source: str
    goal: int  # the minimum speed ratio to the faster rival


def make_loader(name, **renamed):
    return lambda: pd.read_csv(DATA_DIRECTORY / f"{name}.csv").rename(columns=renamed).dropna(subset="y")


def simulate_logistic(row_count=100_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 3))
    y = rng.random(row_count) < 1 / (1 + np.exp(0.5 - x @ [1.0, -0.5, 0.25]))
    return pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], "x3": x[:, 2], "y": y.astype(int)})


def _build_election_source():
    batches = "".join(
        f"s_{a} ~ HalfNormal(1)\n{a}[{', '.join(by)}] ~ Normal(0, s_{a})\n"
        for a, by in ELECTION_GROUPINGS.items()
    )
    terms = " + ".join(f"{a}[{', '.join(by)}]" for a, by in ELECTION_GROUPINGS.items())
    return f"b0 ~ Normal(0, 2*e)\n{batches}y ~ Bernoulli(logit=b0 + {terms})"


PROBLEMS = {
    "newcomb": Problem(
        lambda: pd.DataFrame(ppc.datasets.load("newcomb")),
        "mu ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(mu, e*sigma)",
        20,
    ),
    "hogg": Problem(
        lambda: make_loader("hogg2010")()[4:],
        "slope ~ Flat()\nintercept ~ Flat()\ny ~ Normal(intercept + slope*x, e*sigma_y)",
        20,
    ),
    "wells": Problem(
        make_loader("wells", switch="y"),
        "b[3] ~ Normal(0, e)\ny ~ Bernoulli(logit=b[0] + b[1]*(dist/100) + b[2]*arsenic)",
        10,
    ),
    "logistic": Problem(
        simulate_logistic, "b[4] ~ Normal(0, e)\ny ~ Bernoulli(logit=b[0] + b[1]*x1 + b[2]*x2 + b[3]*x3)", 10
    ),
    "schools": Problem(
        lambda: pd.DataFrame(ppc.datasets.load("eight_schools")),
        "mu ~ Normal(0, 5*e)\ntau ~ HalfCauchy(5)\ntheta[school] ~ Normal(mu, tau)\ny ~ Normal(theta[school], sigma)",
        3,
    ),
    "radon": Problem(
        make_loader("radon_mn", log_radon="y"),
        """mu ~ Normal(0, 5*e)
        b ~ Normal(0, 5)
        tau ~ HalfNormal(1)
        sigma ~ HalfNormal(1)
        a[county] ~ Normal(mu, tau)
        y ~ Normal(a[county] + b*floor, sigma)""",
        3,
    ),
    "rats": Problem(
        make_loader("rat_tumors"),
        "m ~ Uniform(0, e)\ns ~ HalfFlat()\ntheta[:] ~ Beta(m/s**2, (1 - m)/s**2)\ny ~ Binomial(n, theta)",
        3,
    ),
    "kidney": Problem(
        make_loader("kidney_cancer", deaths="y"),
        "mu ~ Normal(-10, 2*e)\ntau ~ HalfNormal(1)\nrate[:] ~ LogNormal(mu, tau)\ny ~ Poisson(person_years*rate)",
        2,
    ),
    "election": Problem(make_loader("election88", bush="y"), _build_election_source(), 2),
}
