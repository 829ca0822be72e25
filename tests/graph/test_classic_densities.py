"""Each classic model against a density written straight from its description, with SciPy."""

import numpy as np
import pytest
from examples import (
    POSTERIORDB,
    build_classic_model,
    build_posteriordb_model,
    load_reference_posterior,
    load_table,
)
from scipy import integrate, special, stats

normal_logpdf = stats.norm.logpdf


def compute_autoregression_terms(data, alpha, beta, sigma):
    y = data["y"]
    means = [alpha + beta @ y[t - 5 : t][::-1] for t in range(5, len(y))]
    return [
        normal_logpdf(alpha, 0, 10),
        normal_logpdf(beta, 0, 10),
        stats.halfcauchy.logpdf(sigma, 0, 2.5),
        normal_logpdf(y[5:], means, sigma),
    ]


def compute_arma_terms(data, mu, phi, theta, sigma):
    means = [mu + phi * mu]
    for y in data["y"][:-1]:
        means.append(mu + phi * y + theta * (y - means[-1]))
    return [
        normal_logpdf(mu, 0, 10),
        normal_logpdf([phi, theta], 0, 2),
        stats.halfcauchy.logpdf(sigma, 0, 2.5),
        normal_logpdf(data["y"], means, sigma),
    ]


def compute_garch_terms(data, mu, alpha0, alpha1, beta1):
    variances = [data["sigma1"] ** 2]
    for y in data["y"][:-1]:
        variances.append(alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variances[-1])
    return [np.log(2), normal_logpdf(data["y"], mu, np.sqrt(variances))]


def compute_gaussian_process_terms(data, rho, alpha, f=None, sigma=None):
    kernel = alpha**2 * np.exp(-(np.subtract.outer(data["x"], data["x"]) ** 2) / (2 * rho**2))
    priors = [stats.gamma.logpdf(rho, 25, scale=1 / 4), stats.halfnorm.logpdf(alpha, 0, 2)]
    if f is None:
        return [
            *priors,
            stats.halfnorm.logpdf(sigma),
            stats.multivariate_normal.logpdf(data["y"], cov=kernel + sigma * np.eye(11)),
        ]
    covariance = stats.Covariance.from_cholesky(np.linalg.cholesky(kernel + 1e-10 * np.eye(11)))
    return [
        *priors,
        stats.multivariate_normal.logpdf(f, cov=covariance),
        stats.poisson.logpmf(data["k"], np.exp(f)),
    ]


def compute_lotka_volterra_terms(data, theta, sigma, z_init):
    def compute_rates(_, z):
        return [(theta[0] - theta[1] * z[1]) * z[0], (theta[3] * z[0] - theta[2]) * z[1]]

    z = integrate.solve_ivp(compute_rates, (0, 20), z_init, t_eval=data["ts"], rtol=1e-10, atol=1e-10).y.T
    loc = np.array([1, 0.05, 1, 0.05])
    scale = np.array([0.5, 0.05, 0.5, 0.05])
    return [
        stats.truncnorm.logpdf(theta, -loc / scale, np.inf, loc, scale),
        stats.lognorm.logpdf(sigma, 1, scale=np.exp(-1)),
        stats.lognorm.logpdf(z_init, 1, scale=10),
        stats.lognorm.logpdf(data["y_init"], sigma, scale=z_init),
        stats.lognorm.logpdf(data["y"], sigma, scale=z),
    ]


def compute_mixture_terms(y, weights, mu, sigma):
    return special.logsumexp(normal_logpdf(np.asarray(y)[:, None], mu, sigma), b=weights, axis=1)


def compute_linear_terms(y, columns, beta, sigma):
    return [normal_logpdf(y, beta[0] + np.column_stack(columns) @ beta[1:], sigma)]


def compute_radon_terms(data, g0, g1, b, tau, sigma, a):
    uranium = data.groupby("county").log_uranium.first()
    effect = data.county.map(dict(zip(uranium.index, a, strict=True)))
    return [
        normal_logpdf([g0, g1, b], 0, 5),
        stats.halfnorm.logpdf([tau, sigma]),
        normal_logpdf(a, g0 + g1 * uranium, tau),
        normal_logpdf(data.log_radon, effect + b * data.floor, sigma),
    ]


def compute_dogs_terms(data, b):
    shocks = data.groupby("dog").shock.cumsum() - data.shock
    avoidances = (1 - data.shock).groupby(data.dog).cumsum() - (1 - data.shock)
    return [
        normal_logpdf(b, 0, 10),
        stats.bernoulli.logpmf(data.shock, special.expit(b[0] + b[1] * avoidances + b[2] * shocks)),
    ]


def compute_leukemia_terms(data, shape, scale):
    distribution = stats.weibull_min(
        shape, scale=data.group.map(dict(zip(sorted(set(data.group)), scale, strict=True)))
    )
    return [
        stats.gamma.logpdf(shape, 2),
        stats.lognorm.logpdf(scale, 2, scale=np.exp(2)),
        np.where(data.relapsed, distribution.logpdf(data.weeks), distribution.logsf(data.weeks)),
    ]


POSTERIORDB_DENSITIES = {
    "arK-arK": compute_autoregression_terms,
    "arma-arma11": compute_arma_terms,
    "earnings-logearn_interaction": lambda data, **p: compute_linear_terms(
        np.log(data["earn"]), [data["height"], data["male"], data["height"] * data["male"]], **p
    ),
    "eight_schools-eight_schools_noncentered": lambda data, mu, tau, theta: [
        normal_logpdf(mu, 0, 5),
        stats.halfcauchy.logpdf(tau, 0, 5),
        normal_logpdf(theta, mu, tau),
        normal_logpdf(data["y"], theta, data["sigma"]),
    ],
    "garch-garch11": compute_garch_terms,
    "gp_pois_regr-gp_pois_regr": compute_gaussian_process_terms,
    "gp_pois_regr-gp_regr": compute_gaussian_process_terms,
    "hudson_lynx_hare-lotka_volterra": compute_lotka_volterra_terms,
    "kidiq-kidscore_interaction": lambda data, beta, sigma: [
        stats.halfcauchy.logpdf(sigma, 0, 2.5),
        *compute_linear_terms(
            data["kid_score"], [data["mom_hs"], data["mom_iq"], data["mom_hs"] * data["mom_iq"]], beta, sigma
        ),
    ],
    "low_dim_gauss_mix-low_dim_gauss_mix": lambda data, mu, sigma, theta: [
        np.log(2),
        normal_logpdf(mu, 0, 2),
        stats.halfnorm.logpdf(sigma, 0, 2),
        stats.beta.logpdf(theta, 5, 5),
        compute_mixture_terms(data["y"], [theta, 1 - theta], mu, sigma),
    ],
    "mesquite-mesquite": lambda data, **p: compute_linear_terms(
        data["weight"],
        [data[k] for k in ("diam1", "diam2", "canopy_height", "total_height", "density", "group")],
        **p,
    ),
    "nes1972-nes": lambda data, **p: compute_linear_terms(
        data["partyid7"],
        [
            data["real_ideo"],
            data["race_adj"],
            *(data["age_discrete"] == k for k in (2, 3, 4)),
            data["educ1"],
            data["gender"],
            data["income"],
        ],
        **p,
    ),
    "sblri-blr": lambda data, beta, sigma: [
        normal_logpdf(beta, 0, 10),
        stats.halfnorm.logpdf(sigma, 0, 10),
        normal_logpdf(data["y"], data["X"] @ beta, sigma),
    ],
}
TABLE_DENSITIES = {
    "radon": ("radon_mn", compute_radon_terms),
    "dogs": ("dogs", compute_dogs_terms),
    "leukemia": ("leukemia", compute_leukemia_terms),
    "golf": (
        "golf",
        lambda data, sigma: [
            stats.halfnorm.logpdf(sigma),
            stats.binom.logpmf(
                data.y, data.n, 2 * stats.norm.cdf(np.arcsin((4.25 - 1.68) / 24 / data.distance) / sigma) - 1
            ),
        ],
    ),
    "faithful": (
        "faithful",
        lambda data, w, mu, sigma: [
            stats.beta.logpdf(w[0], 2, 2),
            np.log(2),
            normal_logpdf(mu, 70, 20),
            stats.halfnorm.logpdf(sigma, 0, 10),
            compute_mixture_terms(data.waiting, w, mu, sigma),
        ],
    ),
}
# An ODE solver and the Cholesky factor of a nearly singular matrix limit the precision of these densities.
SOLVER_TOLERANCES = {"hudson_lynx_hare-lotka_volterra": 5e-3, "gp_pois_regr-gp_pois_regr": 1e-4}


@pytest.mark.parametrize("name", [*POSTERIORDB, *TABLE_DENSITIES])
def test_classic_model_matches_scipy_density_and_replicates(name):
    if name in TABLE_DENSITIES:
        table_name, compute_terms = TABLE_DENSITIES[name]
        model = build_classic_model(name)
        data = load_table(table_name)
    else:
        model = build_posteriordb_model(name)
        compute_terms = POSTERIORDB_DENSITIES[name]
        data = {key: np.array(value) for key, value in load_reference_posterior(name)["data"].items()}
    fit = model.fit(steps=10, seed=1)
    tolerance = SOLVER_TOLERANCES.get(name, 1e-7)
    for i in (0, -1):
        values = {node: fit.draws[node][i] for node in model.graph.parameters}
        assert model.log_density(values) == pytest.approx(
            sum(map(np.sum, compute_terms(data, **values))), abs=tolerance
        )
    replications = fit.replicate(20, seed=2)
    assert not replications.undefined.any()
    for outcome in model.graph.outcomes:
        assert replications[outcome].shape == (20, *model.graph.data[outcome].shape[1:])
        assert len(np.unique(replications[outcome], axis=0)) == 20
