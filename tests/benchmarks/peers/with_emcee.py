import multiprocessing
from functools import partial

import emcee
import numpy as np
from scipy import optimize, special

from tests.benchmarks.peers import CHAINS, CORES

WARMUP, THIN = 1000, 20


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def hmda(d, p):
    mu, sigma, effects = p[:, :2], p[:, 2:4], p[:, 4:].reshape(-1, 2, d["J"])
    eta = effects[:, 0, d["state"]] + effects[:, 1, d["state"]] * d["white"]
    squares = ((effects - mu[..., None]) ** 2).sum(axis=2)
    prior = squares / (2 * sigma**2) + d["J"] * np.log(np.abs(sigma)) + mu**2 / 8
    value = eta @ d["r"] - softplus(eta) @ d["n"] - prior.sum(axis=1)
    return np.where(((sigma > 0) & (sigma < 2)).all(axis=1), value, -np.inf)


def boston(d, p):
    eta = p[:, -1:] + p[:, :-1] @ d["X"].T
    return special.log_ndtr((2 * d["y"] - 1) * eta).sum(axis=1) - (p**2).sum(axis=1) / 200


def regression(d, p):
    """p holds slopes, intercept, the logs of the family's parameters and group sd, and effects."""
    k, y, family = d["K"], d["y"], d["family"]
    eta, first, second = (
        p[:, k, None] + p[:, :k] @ d["X"].T,
        p[:, k + 1 : k + 2],
        p[:, k + 2 : k + 3],
    )
    lp = -((p[:, :k] / d["b_scale"]) ** 2).sum(axis=1, keepdims=True) / 2
    lp -= ((p[:, k, None] - d["a_loc"]) / d["a_scale"]) ** 2 / 2
    if j := d["J"]:
        log_sd, u = p[:, -j - 1, None], p[:, -j:]
        sd = np.exp(log_sd)
        z = u / sd if d["centred"] else u
        eta += (sd * z)[:, d["group"]]
        lp += (1 - j * d["centred"]) * log_sd - d["sd_rate"] * sd
        lp -= (z**2).sum(axis=1, keepdims=True) / 2
    if family in ("normal", "student_t"):
        lp += (1 - d["N"]) * first - d["sigma_rate"] * np.exp(first)
        squares = ((y - eta) * np.exp(-first)) ** 2
    if family == "normal":
        rows = -squares / 2
    elif family == "student_t":
        df = np.exp(second)
        constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - second / 2
        lp += 2 * second - 0.1 * df + d["N"] * constant
        rows = -(df + 1) / 2 * np.log1p(squares / df)
    elif family == "poisson":
        rows = y * eta - np.exp(eta)
    elif family == "negative_binomial":
        size = np.exp(first)
        lp -= (first - 2) ** 2 / 8 + d["N"] * special.gammaln(size)
        rows = special.gammaln(y + size) + y * (eta - first) - (y + size) * softplus(eta - first)
    else:
        rows = y * eta - d["trials"] * softplus(eta)
    return lp[:, 0] + rows.sum(axis=1)


def start(d, log_prob):
    """Return a point in the bulk of the posterior, as emcee's manual advises."""
    if d["model"] == "hmda":
        raw = special.logit(d["r"] / d["n"]).reshape(-1, 2)
        return np.concatenate([[-1.1, 0.7, 0.3, 0.3], raw[:, 0], raw[:, 1] - raw[:, 0]])
    own = {"normal": 1, "student_t": 2, "negative_binomial": 1}.get(d.get("family"), 0)
    groups = d.get("J", 0)
    point, free = np.zeros(d["K"] + 1 + own + bool(groups) + groups), d["K"] + 1 + own
    point[d["K"]], point[d["K"] + 1 : free] = d.get("a_loc", 0), 1

    def loss(x):
        # The group sd is held, since the joint density has no useful mode along it.
        return -log_prob(np.concatenate([x[:free], [0] * bool(groups), x[free + 1 :]])[None])[0]

    with np.errstate(all="ignore"):
        return optimize.minimize(loss, point).x


def ensemble(log_prob, centre, variant, steps, seed):
    np.random.seed(seed)
    walkers = max(32, 2 * len(centre) + 2)
    moves = emcee.moves.DEMove() if variant == "de" else None
    sampler = emcee.EnsembleSampler(walkers, len(centre), log_prob, moves=moves, vectorize=True)
    ball = centre + 0.01 * np.random.randn(walkers, len(centre)) * np.maximum(abs(centre), 0.1)
    sampler.run_mcmc(ball, (WARMUP + steps) // THIN, thin_by=THIN)
    return sampler.get_chain(discard=WARMUP // THIN).swapaxes(0, 1)


def build(data, variant):
    log_prob = partial(globals()[data["model"]], data)
    one = partial(ensemble, log_prob, start(data, log_prob), variant)

    def sample(seed, steps):
        with multiprocessing.get_context("fork").Pool(CORES) as pool:
            chains = pool.map(partial(one, steps), range(seed * CHAINS, (seed + 1) * CHAINS))
        return lambda: np.stack(chains)

    return lambda draws: lambda seed: sample(seed, draws)
