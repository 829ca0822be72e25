"""Classic models, written as a user would write them. Their data lie beside the checkout, in ../shared."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint

import ppc_widgets as ppc

SHARED = Path(__file__).resolve().parents[2] / "shared"


def get_shared_path(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs {path} from the outside data in ../shared")
    return SHARED / path


def load_table(name):
    return pd.read_csv(get_shared_path(f"data/{name}.csv"))


def load_reference_posterior(name):
    return json.loads(get_shared_path(f"posteriordb/{name}.json").read_text())


def solve_lotka_volterra(theta, start, ts):
    """Hares and lynxes at time 0 and at the times ts."""
    a, b, c, d = theta

    def rates(z, _):
        hares, lynxes = z
        return (a - b * lynxes) * hares, (d * hares - c) * lynxes

    return odeint(rates, start, np.append(0, ts), rtol=1e-6, atol=1e-6)


def format_regression_source(outcome, terms, sigma="HalfFlat()"):
    mean = " + ".join(["beta[0]", *(f"beta[{i}]*{term}" for i, term in enumerate(terms, 1))])
    return (
        f"beta[{len(terms) + 1}] ~ Flat()\nsigma ~ {sigma}\ny ~ Normal({mean}, sigma)\nobserve y = {outcome}"
    )


KERNEL = """
rho ~ Gamma(25, 4)
alpha ~ HalfNormal(2)
K = alpha**2 * exp(-(x[:, None] - x)**2 / (2*rho**2))
"""

POSTERIORDB = {
    "arK-arK": """
        alpha ~ Normal(0, 10)
        beta[5] ~ Normal(0, 10)
        sigma ~ HalfCauchy(2.5)
        y ~ Normal(alpha + beta[0]*lag(y) + beta[1]*lag(y, 2) + beta[2]*lag(y, 3)
                   + beta[3]*lag(y, 4) + beta[4]*lag(y, 5), sigma)
        observe y""",
    "arma-arma11": """
        mu ~ Normal(0, 10)
        phi ~ Normal(0, 2)
        theta ~ Normal(0, 2)
        sigma ~ HalfCauchy(2.5)
        m = mu + phi*lag(y, start=mu) + theta*lag(y - m, start=0)
        y ~ Normal(m, sigma)
        observe y""",
    "earnings-logearn_interaction": format_regression_source("log(earn)", ["height", "male", "height*male"]),
    "eight_schools-eight_schools_noncentered": """
        mu ~ Normal(0, 5)
        tau ~ HalfCauchy(5)
        theta[J] ~ Normal(mu, tau)
        y ~ Normal(theta, sigma)
        observe y""",
    "garch-garch11": """
        mu ~ Flat()
        alpha0 ~ HalfFlat()
        alpha1 ~ Beta(1, 2)
        beta1 ~ Uniform(0, 1 - alpha1)
        v = lag(alpha0 + alpha1*(y - mu)**2 + beta1*v, start=sigma1**2)
        y ~ Normal(mu, sqrt(v))
        observe y""",
    "gp_pois_regr-gp_pois_regr": KERNEL + "f ~ MvNormal(0, K + 1e-10*eye(N))\nk ~ Poisson(log=f)\nobserve k",
    "gp_pois_regr-gp_regr": KERNEL + "sigma ~ HalfNormal(1)\ny ~ MvNormal(0, K + sigma*eye(N))\nobserve y",
    "hudson_lynx_hare-lotka_volterra": """
        theta[4] ~ Truncated(Normal([1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05]), lower=0)
        sigma[2] ~ LogNormal(-1, 1)
        z_init[2] ~ LogNormal(log(10), 1)
        z = populations(theta, z_init, ts)
        y_init ~ LogNormal(log(z_init), sigma)
        y ~ LogNormal(log(z[1:]), sigma)
        observe y_init, y""",
    "kidiq-kidscore_interaction": format_regression_source(
        "kid_score", ["mom_hs", "mom_iq", "mom_hs*mom_iq"], "HalfCauchy(2.5)"
    ),
    "low_dim_gauss_mix-low_dim_gauss_mix": """
        mu[2] ~ Ordered(Normal(0, 2))
        sigma[2] ~ HalfNormal(2)
        theta ~ Beta(5, 5)
        y ~ Mixture([theta, 1 - theta], Normal(mu[0], sigma[0]), Normal(mu[1], sigma[1]))
        observe y""",
    "mesquite-mesquite": format_regression_source(
        "weight", ["diam1", "diam2", "canopy_height", "total_height", "density", "group"]
    ),
    "nes1972-nes": format_regression_source(
        "partyid7",
        [
            "real_ideo",
            "race_adj",
            *(f"(age_discrete == {age})" for age in (2, 3, 4)),
            "educ1",
            "gender",
            "income",
        ],
    ),
    "sblri-blr": "beta[D] ~ Normal(0, 10)\nsigma ~ HalfNormal(10)\ny ~ Normal(X @ beta, sigma)\nobserve y",
}


def build_posteriordb_model(name):
    return ppc.Model(
        POSTERIORDB[name], {**load_reference_posterior(name)["data"], "populations": solve_lotka_volterra}
    )


NEWCOMB = "mu ~ Flat()\nsigma ~ LogFlat()\ny ~ Normal(mu, sigma)\nobserve y"
SCHOOLS = "theta[school] ~ Normal(mu, tau)\ny ~ Normal(theta[school], sigma)\nobserve y\n"
ROACHES = """
    b0 ~ Normal(0, 2.5)
    b[3] ~ Normal(0, [3.32, 5.10, 5.42])
    intercept = b0 - b[0]*mean(roach1/100) - b[1]*mean(treatment) - b[2]*mean(senior)
    eta = log(exposure2) + intercept + b[0]*roach1/100 + b[1]*treatment + b[2]*senior
    observe y
"""

CLASSICS = {  # name: the table, and the model
    "flat schools": ("eight_schools", SCHOOLS + "mu ~ Flat()\ntau ~ HalfFlat()"),
    "proper schools": ("eight_schools", SCHOOLS + "mu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)"),
    "unpooled schools": (
        "eight_schools",
        "theta[school] ~ Flat()\ny ~ Normal(theta[school], sigma)\nobserve y",
    ),
    "pooled schools": ("eight_schools", "mu ~ Flat()\ny ~ Normal(mu, sigma)\nobserve y"),
    "wells": (
        "wells",
        "b[3] ~ Normal(0, 1)\nswitch ~ Bernoulli(logit=b[0] + b[1]*(dist/100) + b[2]*arsenic)\nobserve switch",
    ),
    "poisson roaches": ("roaches", ROACHES + "y ~ Poisson(log=eta)"),
    "overdispersed roaches": (
        "roaches",
        ROACHES + "phi ~ Exponential(1)\ny ~ NegativeBinomial(exp(eta), phi)",
    ),
    "rats": (
        "rat_tumors",
        """m ~ Uniform(0, 1)
        s ~ HalfFlat()
        a = m/s**2
        b = (1 - m)/s**2
        theta[:] ~ Beta(a, b)
        y ~ Binomial(n, theta)
        observe y""",
    ),
    "hogg": (
        "hogg2010",
        "slope ~ Flat()\nintercept ~ Flat()\ny ~ Normal(intercept + slope*x, sigma_y)\nobserve y",
    ),
    "radon": (
        "radon_mn",
        """g0 ~ Normal(0, 5)
        g1 ~ Normal(0, 5)
        b ~ Normal(0, 5)
        tau ~ HalfNormal(1)
        sigma ~ HalfNormal(1)
        a[county] ~ Normal(g0 + g1*log_uranium, tau)
        log_radon ~ Normal(a[county] + b*floor, sigma)
        observe log_radon""",
    ),
    "dogs": (
        "dogs",
        """b[3] ~ Normal(0, 10)
        shocks = lag(cumsum(shock, by=dog), start=0, by=dog)
        avoidances = trial - 1 - shocks
        shock ~ Bernoulli(logit=b[0] + b[1]*avoidances + b[2]*shocks)
        observe shock""",
    ),
    "leukemia": (
        "leukemia",
        """shape ~ Gamma(2, 1)
        scale[group] ~ LogNormal(2, 2)
        weeks ~ Censored(Weibull(shape, scale[group]), event=relapsed, by=group)
        observe weeks""",
    ),
    "golf": (
        "golf",
        """sigma ~ HalfNormal(1)
        angle = arcsin((4.25 - 1.68)/24 / distance)
        y ~ Binomial(n, 2*inv_probit(angle/sigma) - 1)
        observe y""",
    ),
    "faithful": (
        "faithful",
        """w[2] ~ Dirichlet([2, 2])
        mu[2] ~ Ordered(Normal(70, 20))
        sigma[2] ~ HalfNormal(10)
        waiting ~ Mixture(w, Normal(mu[0], sigma[0]), Normal(mu[1], sigma[1]))
        observe waiting""",
    ),
}


def build_classic_model(name, rows=slice(None)):
    data, source = CLASSICS[name]
    return ppc.Model(source, load_table(data)[rows])


# Three tiny models whose posteriors are known exactly.
MEAN = "mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)\nobserve y"  # Normal(2.25, 0.5) for y = 1, 2, 6
SLOPE = "b ~ Normal(0, 1)\ny ~ Normal(b*x, 1)\nobserve y"  # Normal(23/15, 15**-0.5) for x = 1, 2, 3
COIN = "p ~ Beta(1, 1)\ny ~ Bernoulli(p)\nobserve y"  # Beta(4, 4) for these flips
Y, X, FLIPS = [1.0, 2.0, 6.0], [1.0, 2.0, 3.0], [1, 1, 0, 0, 1, 0]
