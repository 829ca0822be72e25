"""The benchmark problems in the rival libraries. These functions run in the rivals' environment.

The samplers run 2 chains of 500 + 1,000 on two cores, non-centered as their manuals advise. Each `fit_with_`
function also makes the replications, and returns the parameters as (chain, draw, *shape), under our names.
"""

import numpy as np
from timing import REPLICATION_COUNT, silence_libraries, time_call

ELECTION_GROUPINGS = {
    "a_state": ["state"],
    "a_age": ["age"],
    "a_edu": ["edu"],
    "a_state_age": ["state", "age"],
    "a_state_edu": ["state", "edu"],
    "a_age_edu": ["age", "edu"],
    "a_cell": ["state", "age", "edu"],
}


def encode_groups(data, columns):
    """Return the index of each row's combination of `columns`, and the number of combinations."""
    indices = data.groupby(columns).ngroup().to_numpy()
    return indices, int(indices.max()) + 1


def fit_with_nutpie(name, data, e, seed):
    import nutpie
    import pymc as pm

    d = {column: data[column].to_numpy() for column in data}

    def add_effects(node, mu, tau, size):
        return pm.Deterministic(node, mu + tau * pm.Normal(f"{node}_raw", 0, 1, shape=size))

    with pm.Model() as model:
        if name == "newcomb":
            sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("sigma_raw")))
            pm.Normal("y", pm.Flat("mu"), e * sigma, observed=d["y"])
        elif name == "hogg":
            pm.Normal(
                "y", pm.Flat("intercept") + pm.Flat("slope") * d["x"], e * d["sigma_y"], observed=d["y"]
            )
        elif name == "wells":
            b = pm.Normal("b", 0, e, shape=3)
            pm.Bernoulli("y", logit_p=b[0] + b[1] * (d["dist"] / 100) + b[2] * d["arsenic"], observed=d["y"])
        elif name == "logistic":
            b = pm.Normal("b", 0, e, shape=4)
            pm.Bernoulli(
                "y", logit_p=b[0] + b[1] * d["x1"] + b[2] * d["x2"] + b[3] * d["x3"], observed=d["y"]
            )
        elif name == "schools":
            theta = add_effects("theta", pm.Normal("mu", 0, 5 * e), pm.HalfCauchy("tau", 5), 8)
            pm.Normal("y", theta, d["sigma"], observed=d["y"])
        elif name == "radon":
            county, size = encode_groups(data, "county")
            a = add_effects("a", pm.Normal("mu", 0, 5 * e), pm.HalfNormal("tau", 1), size)
            pm.Normal(
                "y", a[county] + pm.Normal("b", 0, 5) * d["floor"], pm.HalfNormal("sigma", 1), observed=d["y"]
            )
        elif name == "rats":
            m, s = pm.Uniform("m", 0, e), pm.HalfFlat("s")
            pm.Binomial(
                "y", d["n"], pm.Beta("theta", m / s**2, (1 - m) / s**2, shape=len(data)), observed=d["y"]
            )
        elif name == "kidney":
            logs = pm.Normal("mu", -10, 2 * e) + pm.HalfNormal("tau", 1) * pm.Normal(
                "rate_raw", 0, 1, shape=len(data)
            )
            pm.Poisson("y", d["person_years"] * pm.Deterministic("rate", pm.math.exp(logs)), observed=d["y"])
        else:
            logit = pm.Normal("b0", 0, 2 * e)
            for node, columns in ELECTION_GROUPINGS.items():
                index, size = encode_groups(data, columns)
                logit = logit + add_effects(node, 0, pm.HalfNormal(f"s_{node}", 1), size)[index]
            pm.Bernoulli("y", logit_p=logit, observed=d["y"].astype(int))
        compiled = nutpie.compile_pymc_model(model)
        trace = nutpie.sample(
            compiled, draws=1000, tune=500, chains=2, cores=2, seed=seed, progress_bar=False
        )
        half = trace.posterior.isel(draw=slice(REPLICATION_COUNT // 2))
        pm.sample_posterior_predictive(half.dataset, random_seed=seed, progressbar=False)
    return {
        node: trace.posterior[node].values
        for node in trace.posterior.data_vars
        if not node.endswith(("_raw", "__"))
    }


def fit_with_numpyro(name, data, e, seed):
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    import jax.numpy as jnp
    from numpyro import deterministic, sample
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS, Predictive

    d = {column: data[column].to_numpy(float) for column in data.select_dtypes("number")}

    def add_flat(node, support=dist.constraints.real):
        return sample(node, dist.ImproperUniform(support, (), ()))

    def add_effects(node, mu, tau, size):
        return deterministic(node, mu + tau * sample(f"{node}_raw", dist.Normal(0, 1).expand([size])))

    def build_likelihood():
        if name == "newcomb":
            return dist.Normal(
                add_flat("mu"), e * deterministic("sigma", jnp.exp(add_flat("sigma_raw")))
            ).expand([len(data)])
        if name == "hogg":
            return dist.Normal(add_flat("intercept") + add_flat("slope") * d["x"], e * d["sigma_y"])
        if name == "wells":
            b = sample("b", dist.Normal(0, e).expand([3]))
            return dist.Bernoulli(logits=b[0] + b[1] * (d["dist"] / 100) + b[2] * d["arsenic"])
        if name == "logistic":
            b = sample("b", dist.Normal(0, e).expand([4]))
            return dist.Bernoulli(logits=b[0] + b[1] * d["x1"] + b[2] * d["x2"] + b[3] * d["x3"])
        if name == "schools":
            return dist.Normal(
                add_effects(
                    "theta", sample("mu", dist.Normal(0, 5 * e)), sample("tau", dist.HalfCauchy(5)), 8
                ),
                d["sigma"],
            )
        if name == "radon":
            county, size = encode_groups(data, "county")
            a = add_effects("a", sample("mu", dist.Normal(0, 5 * e)), sample("tau", dist.HalfNormal(1)), size)
            return dist.Normal(
                a[county] + sample("b", dist.Normal(0, 5)) * d["floor"], sample("sigma", dist.HalfNormal(1))
            )
        if name == "rats":
            m, s = sample("m", dist.Uniform(0, e)), add_flat("s", dist.constraints.positive)
            return dist.Binomial(
                d["n"].astype(int), sample("theta", dist.Beta(m / s**2, (1 - m) / s**2).expand([len(data)]))
            )
        if name == "kidney":
            raw = sample("rate_raw", dist.Normal(0, 1).expand([len(data)]))
            logs = sample("mu", dist.Normal(-10, 2 * e)) + sample("tau", dist.HalfNormal(1)) * raw
            return dist.Poisson(d["person_years"] * deterministic("rate", jnp.exp(logs)))
        logit = sample("b0", dist.Normal(0, 2 * e))
        for node, columns in ELECTION_GROUPINGS.items():
            index, size = encode_groups(data, columns)
            logit = logit + add_effects(node, 0, sample(f"s_{node}", dist.HalfNormal(1)), size)[index]
        return dist.Bernoulli(logits=logit)

    def run_model(y=None):
        sample("y", build_likelihood(), obs=y)

    mcmc = MCMC(NUTS(run_model), num_warmup=500, num_samples=1000, num_chains=2, progress_bar=False)
    mcmc.run(jax.random.key(seed), y=d["y"])
    draw_subset = {node: values[:REPLICATION_COUNT] for node, values in mcmc.get_samples().items()}
    np.asarray(Predictive(run_model, draw_subset, return_sites=["y"])(jax.random.key(seed + 1))["y"])
    return {
        node: np.asarray(v, float)
        for node, v in mcmc.get_samples(group_by_chain=True).items()
        if not node.endswith("_raw")
    }


def rank_with_bambi(wells, formulas):
    """Return the elpd of each right-hand side in `formulas`, by Bambi with nutpie and ArviZ."""
    import arviz
    import bambi

    fits = {}
    for formula in formulas:
        model = bambi.Model(f"switch ~ {formula}", wells, family="bernoulli")
        fits[formula] = model.fit(
            1000, 500, chains=2, cores=2, inference_method="nutpie", random_seed=1, progressbar=False
        )
        model.compute_log_likelihood(fits[formula])
    return arviz.compare(fits, round_to="none")["elpd"].to_dict()


def time_simuk_study(name, data, run_count):
    """Return the seconds of a calibration study by simuk, with 2 chains of 500 + 500 and PyMC's choice of sampler."""
    import pymc as pm
    from simuk import SBC

    def run_study():
        with pm.Model() as model:
            if name == "regression":
                mean = pm.Normal("a") + pm.Normal("b") * data["x"]
                pm.Normal("y", mean, pm.HalfNormal("s"), observed=data["x"])
            else:
                theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
                pm.Normal("y", theta, data["sigma"], observed=data["sigma"])
        settings = {"draws": 500, "tune": 500, "chains": 2, "cores": 2}
        SBC(
            model, num_simulations=run_count, sample_kwargs=settings, seed=1, progress_bar=False
        ).run_simulations()

    silence_libraries()
    return time_call(run_study)[0]
