"""Both studies written by hand in each library, as a competent user would.

`python -m tests.benchmarks.peers LIBRARY MODEL VARIANT` answers each line "SEED DRAWS" on its input
with the seconds that the fit took and its worst ESS. Compiling is never timed.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from harness.agreement.diagnostics import diagnose
from harness.settings import available_cores
from tests.support import COUNTS, problem, shipped

CHAINS = 4


def data_of(name):
    if name == "hmda":
        counts = pd.read_csv(COUNTS)
        columns = {key: counts[key].to_numpy() for key in ("white", "n", "r")}
        return columns | {"state": pd.factorize(counts["state"])[0], "N": 100, "J": 50}
    data = problem(**shipped("boston_full_6")).model.data
    return {"X": data["X"], "y": data["deny"], "N": len(data["X"]), "K": data["X"].shape[1]}


def stan(name, variant):
    import cmdstanpy

    from harness.backends.stan import toolchain

    source = Path(__file__).with_name(f"{name}.stan").read_text()
    model = cmdstanpy.CmdStanModel(exe_file=toolchain.executable(source, None, False, print)[0])
    data = data_of(name)
    data |= {"state": data["state"] + 1} if "state" in data else {}

    def fit(seed, draws):
        settings = {"iter_sampling": draws, "metric": f"{variant}_e", "show_progress": False}
        return (
            model.sample(data, chains=CHAINS, seed=seed, **settings)
            .draws()[:, :, 7:]
            .swapaxes(0, 1)
        )

    return fit


def numpyro(name, variant):
    import jax
    import numpyro as ny
    from numpyro import distributions as dist

    ny.enable_x64()
    d = data_of(name)

    def hmda():
        mu, sigma = (
            ny.sample("mu", dist.Normal(0, 2).expand([2])),
            ny.sample("sigma", dist.Uniform(0, 2).expand([2])),
        )
        with ny.plate("states", d["J"]):
            alpha, delta = (
                ny.sample(key, dist.Normal(mu[i], sigma[i])) for i, key in enumerate("ad")
            )
        ny.sample(
            "r",
            dist.Binomial(d["n"], logits=alpha[d["state"]] + delta[d["state"]] * d["white"]),
            obs=d["r"],
        )

    def boston():
        a, b = (
            ny.sample("a", dist.Normal(0, 10)),
            ny.sample("b", dist.Normal(0, 10).expand([d["K"]])),
        )
        ny.factor("y", jax.scipy.special.log_ndtr((2 * d["y"] - 1) * (a + d["X"] @ b)).sum())

    kernel = ny.infer.NUTS(hmda if name == "hmda" else boston, dense_mass=variant == "dense")

    def fit(seed, draws):
        with ThreadPoolExecutor(available_cores()) as pool:
            return np.stack(
                list(
                    pool.map(
                        lambda chain: chains[draws](jax.random.key(seed * CHAINS + chain)),
                        range(CHAINS),
                    )
                )
            )

    def one_chain(draws):
        def run(key):
            mcmc = ny.infer.MCMC(kernel, num_warmup=1000, num_samples=draws, progress_bar=False)
            mcmc.run(key)
            return jax.numpy.column_stack(list(mcmc.get_samples().values()))

        compiled = jax.jit(run).lower(jax.random.key(0)).compile()
        return lambda key: np.asarray(compiled(key))

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    chains = {draws: one_chain(draws) for draws in map(int, os.environ["DRAWS"].split(","))}
    return fit


def _flat(posterior):
    return np.concatenate(
        [x.to_numpy().reshape(*x.shape[:2], -1) for x in posterior.data_vars.values()], axis=2
    )


def _nutpie(model, variant):
    import nutpie

    compiled = nutpie.compile_pymc_model(model, var_names=[x.name for x in model.free_RVs])

    def fit(seed, draws):
        return _flat(
            nutpie.sample(
                compiled,
                draws=draws,
                chains=CHAINS,
                seed=seed,
                adaptation=variant,
                progress_bar=False,
            ).posterior
        )

    return fit


def pymc(name, variant):
    import pymc as pm

    d = data_of(name)
    with pm.Model() as model:
        if name == "hmda":
            mu, sigma = pm.Normal("mu", 0, 2, shape=2), pm.Uniform("sigma", 0, 2, shape=2)
            alpha, delta = (
                pm.Normal(key, mu[i], sigma[i], shape=d["J"]) for i, key in enumerate("ad")
            )
            pm.Binomial(
                "r",
                d["n"],
                logit_p=alpha[d["state"]] + delta[d["state"]] * d["white"],
                observed=d["r"],
            )
        else:
            eta = pm.Normal("a", 0, 10) + d["X"] @ pm.Normal("b", 0, 10, shape=d["K"])
            pm.Potential("y", pm.logcdf(pm.Normal.dist(), (2 * d["y"] - 1) * eta))
    return _nutpie(model, variant)


def bambi_model(scale=10):
    import bambi

    d = data_of("boston")
    frame = pd.DataFrame(d["X"]).add_prefix("x").assign(y=d["y"])
    prior = bambi.Prior("Normal", mu=0, sigma=scale)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return bambi.Model(
        formula,
        frame,
        family="bernoulli",
        link="probit",
        priors={"Intercept": prior, "common": prior},
    )


def bambi(name, variant):
    model = bambi_model()
    model.build()
    return _nutpie(model.backend.model, variant)


def emcee(name, variant):
    import multiprocessing

    from scipy import optimize, special

    d = data_of(name)

    def hmda(p):
        mu, sigma, effects = p[:, :2], p[:, 2:4], p[:, 4:].reshape(-1, 2, d["J"])
        eta = effects[:, 0, d["state"]] + effects[:, 1, d["state"]] * d["white"]
        spread = ((effects - mu[..., None]) ** 2).sum(axis=2) / (2 * sigma**2) + d["J"] * np.log(
            np.abs(sigma)
        )
        value = eta @ d["r"] - np.logaddexp(0, eta) @ d["n"] - (spread + mu**2 / 8).sum(axis=1)
        return np.where(((sigma > 0) & (sigma < 2)).all(axis=1), value, -np.inf)

    def boston(p):
        return (
            special.log_ndtr((2 * d["y"] - 1) * (p[:, :1] + p[:, 1:] @ d["X"].T)).sum(axis=1)
            - (p**2).sum(axis=1) / 200
        )

    if name == "hmda":
        raw = special.logit(d["r"] / d["n"]).reshape(-1, 2)
        centre = np.concatenate([[-1.1, 0.7, 0.3, 0.3], raw[:, 0], raw[:, 1] - raw[:, 0]])
    else:
        centre = optimize.minimize(lambda p: -boston(p[None])[0], np.zeros(d["K"] + 1)).x
    _ensemble.setup = hmda if name == "hmda" else boston, centre, variant

    def fit(seed, draws):
        with multiprocessing.get_context("fork").Pool(available_cores()) as pool:
            return np.stack(
                pool.starmap(_ensemble, [(seed * CHAINS + chain, draws) for chain in range(CHAINS)])
            )

    return fit


def _ensemble(seed, steps):
    import emcee

    log_prob, centre, variant = _ensemble.setup
    np.random.seed(seed)
    moves = (
        [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)]
        if variant == "de"
        else None
    )
    walkers = max(32, 2 * len(centre) + 2)
    sampler = emcee.EnsembleSampler(walkers, len(centre), log_prob, moves=moves, vectorize=True)
    sampler.run_mcmc(
        centre + 0.02 * np.random.randn(walkers, len(centre)), (1000 + steps) // 20, thin_by=20
    )
    return sampler.get_chain(discard=50).swapaxes(0, 1)


def serve(library, name, variant):
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    fit = globals()[library](name, variant)
    print("ready", file=answers)
    for line in sys.stdin:
        started = time.perf_counter()
        draws = fit(*map(int, line.split()))
        seconds = time.perf_counter() - started
        found = diagnose(
            np.moveaxis(draws if draws.ndim == 4 else draws[:, None], -1, 0),
            coupled=draws.ndim == 4,
        )
        ess = float(np.minimum(found.ess_bulk, found.ess_tail).min())
        converged = bool(found.rhat.max() <= 1.01 and ess >= 400)
        print(
            json.dumps({"seconds": seconds, "speed": ess / seconds, "converged": converged}),
            file=answers,
        )


if __name__ == "__main__":
    serve(*sys.argv[1:])
