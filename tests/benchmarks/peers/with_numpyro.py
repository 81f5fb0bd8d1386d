from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import sample

from tests.benchmarks.peers import CHAINS, CORES

numpyro.enable_x64()
jax.config.update("jax_cpu_enable_async_dispatch", False)


def hmda(d):
    mu = sample("b", dist.Normal(0, 2).expand([2]))
    sigma = sample("sigma", dist.Uniform(0, 2).expand([2]))
    with numpyro.plate("states", d["J"]):
        alpha = sample("alpha", dist.Normal(mu[0], sigma[0]))
        delta = sample("delta", dist.Normal(mu[1], sigma[1]))
    eta = alpha[d["state"]] + delta[d["state"]] * d["white"]
    sample("r", dist.Binomial(d["n"], logits=eta), obs=d["r"])


def boston(d):
    a, b = sample("a", dist.Normal(0, 10)), sample("b", dist.Normal(0, 10).expand([d["K"]]))
    sample("y", dist.Bernoulli(jax.scipy.special.ndtr(a + d["X"] @ b)), obs=d["y"])


def regression(d):
    a, b = (
        sample("a", dist.Normal(d["a_loc"], d["a_scale"])),
        sample("b", dist.Normal(0, d["b_scale"])),
    )
    eta = a + d["X"] @ b
    if d["J"]:
        sd = sample("sd", dist.Exponential(d["sd_rate"]))
        u = sample("u", dist.Normal(0, sd if d["centred"] else 1).expand([d["J"]]))
        eta += (u if d["centred"] else sd * u)[d["group"]]
    sigma = partial(sample, "sigma", dist.Exponential(d["sigma_rate"]))
    laws = {
        "normal": lambda: dist.Normal(eta, sigma()),
        "student_t": lambda: dist.StudentT(sample("df", dist.Gamma(2, 0.1)), eta, sigma()),
        "bernoulli": lambda: dist.Bernoulli(logits=eta),
        "binomial": lambda: dist.Binomial(d["trials"], logits=eta),
        "poisson": lambda: dist.Poisson(jnp.exp(eta)),
        "negative_binomial": lambda: dist.NegativeBinomial2(
            jnp.exp(eta), sample("dispersion", dist.LogNormal(2, 2))
        ),
    }
    sample("y", laws[d["family"]](), obs=d["y"])


def build(data, variant):
    kernel = numpyro.infer.NUTS(
        partial(globals()[data["model"]], data), dense_mass=variant == "dense"
    )

    # A whole chain is compiled once, so that no compiling is timed.
    def compiled(draws):
        def chain(key):
            mcmc = numpyro.infer.MCMC(
                kernel, num_warmup=1000, num_samples=draws, progress_bar=False
            )
            mcmc.run(key)
            values = dict(mcmc.get_samples())
            return jnp.column_stack([values.pop("b"), *values.values()])

        code = jax.jit(chain).lower(jax.random.key(0)).compile()

        def run(seed):
            keys = [jax.random.key(seed * CHAINS + i) for i in range(CHAINS)]
            with ThreadPoolExecutor(CORES) as pool:
                chains = list(pool.map(lambda key: np.asarray(code(key)), keys))
            return lambda: np.stack(chains)

        return run

    return compiled
