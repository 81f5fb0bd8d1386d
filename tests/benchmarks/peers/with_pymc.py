from functools import partial

import numpy as np
import nutpie
import pyarrow
import pymc as pm

from tests.benchmarks.peers import CHAINS, CORES


def hmda(d):
    mu, sigma = pm.Normal("b", 0, 2, shape=2), pm.Uniform("sigma", 0, 2, shape=2)
    alpha = pm.Normal("alpha", mu[0], sigma[0], shape=d["J"])
    delta = pm.Normal("delta", mu[1], sigma[1], shape=d["J"])
    eta = alpha[d["state"]] + delta[d["state"]] * d["white"]
    pm.Binomial("r", d["n"], logit_p=eta, observed=d["r"])


def boston(d):
    b, a = pm.Normal("b", 0, 10, shape=d["K"]), pm.Normal("a", 0, 10)
    pm.Bernoulli("y", pm.math.invprobit(a + d["X"] @ b), observed=d["y"])


def regression(d):
    b, a = pm.Normal("b", 0, d["b_scale"]), pm.Normal("a", d["a_loc"], d["a_scale"])
    eta = a + d["X"] @ b
    if d["J"]:
        sd = pm.Exponential("sd", d["sd_rate"])
        u = pm.Normal("u", 0, sd if d["centred"] else 1, shape=d["J"])
        eta += (u if d["centred"] else sd * u)[d["group"]]
    sigma, y = partial(pm.Exponential, "sigma", d["sigma_rate"]), {"name": "y", "observed": d["y"]}
    {
        "normal": lambda: pm.Normal(mu=eta, sigma=sigma(), **y),
        "student_t": lambda: pm.StudentT(nu=pm.Gamma("df", 2, 0.1), mu=eta, sigma=sigma(), **y),
        "bernoulli": lambda: pm.Bernoulli(logit_p=eta, **y),
        "binomial": lambda: pm.Binomial(n=d["trials"], logit_p=eta, **y),
        "poisson": lambda: pm.Poisson(mu=pm.math.exp(eta), **y),
        "negative_binomial": lambda: pm.NegativeBinomial(
            mu=pm.math.exp(eta), alpha=pm.LogNormal("dispersion", 2, 2), **y
        ),
    }[d["family"]]()


def with_nutpie(model, variant, first):
    names = [*first, *(x.name for x in model.free_RVs if x.name not in first)]
    compiled = nutpie.compile_pymc_model(model, var_names=names)
    settings = {"chains": CHAINS, "cores": CORES, "progress_bar": False, "return_raw_trace": True}

    def flat(table, draws):
        columns = [pyarrow.array(table.column(name))[-draws:] for name in names]
        return np.column_stack([np.vstack(x.to_numpy(zero_copy_only=False)) for x in columns])

    def sample(seed, draws):
        trace = nutpie.sample(compiled, draws=draws, seed=seed, adaptation=variant, **settings)
        return lambda: np.stack([flat(table, draws) for table in trace.get_arrow_trace()[0]])

    return lambda draws: lambda seed: sample(seed, draws)


def build(data, variant):
    with pm.Model() as model:
        globals()[data["model"]](data)
    return with_nutpie(model, variant, ["b"])
