"""What each family of a formula means, in SciPy: from y, the predictors and a shape."""

import numpy as np
from scipy import special, stats

TRIALS = 6


def _negbinomial(y, eta, k):
    ways = special.gammaln(y + k) - special.gammaln(k) - special.gammaln(y + 1)
    return ways + y * special.log_expit(eta - np.log(k)) + k * special.log_expit(np.log(k) - eta)


def _binomial(y, eta, _):
    ways = np.log(special.comb(TRIALS, y))
    return ways + y * special.log_expit(eta) + (TRIALS - y) * special.log_expit(-eta)


def _skew_normal(y, eta, sd, alpha=-1.7):
    mean, variance = stats.skewnorm.stats(alpha)
    scale = sd / np.sqrt(variance)
    return stats.skewnorm.logpdf(y, alpha, eta - scale * mean, scale)


def _shapes(eta, phi):
    return special.expit(eta) * phi, special.expit(-eta) * phi


PLAIN = {
    "gamma": lambda y, eta, k: stats.gamma.logpdf(y, k, scale=np.exp(eta) / k),
    "lognormal": lambda y, eta, sd: stats.lognorm.logpdf(y, sd, scale=np.exp(eta)),
    "weibull": lambda y, eta, k: stats.weibull_min.logpdf(
        y, k, scale=np.exp(eta) / special.gamma(1 + 1 / k)
    ),
    "exponential": lambda y, eta, _: stats.expon.logpdf(y, scale=np.exp(eta)),
    "beta": lambda y, eta, phi: stats.beta.logpdf(y, *_shapes(eta, phi)),
    "beta_binomial": lambda y, eta, phi: stats.betabinom.logpmf(y, TRIALS, *_shapes(eta, phi)),
    "skew_normal": _skew_normal,
}
COUNTS = {
    "poisson": lambda y, eta, _: stats.poisson.logpmf(y, np.exp(eta)),
    "negbinomial": _negbinomial,
    "binomial": _binomial,
}
NAMES = [
    *PLAIN,
    *(f"zero_inflated_{name}" for name in COUNTS),
    *(f"hurdle_{name}" for name in ("poisson", "negbinomial", "gamma", "lognormal")),
]


def parts(family):
    """Return the wrapper, or "", and the inner law's name."""
    wrapper = next((x for x in ("zero_inflated", "hurdle") if family.startswith(x)), "")
    return wrapper, family.removeprefix(f"{wrapper}_")


@np.errstate(all="ignore")
def log_density(family, y, eta, shape, logit):
    """`logit` is that of the share of zeros."""
    wrapper, name = parts(family)
    inner = (PLAIN | COUNTS)[name]
    drawn, at_zero = inner(y, eta, shape), inner(0, eta, shape)
    share, rest = special.log_expit(logit), special.log_expit(-logit)
    if wrapper == "zero_inflated":
        return np.where(y > 0, rest + drawn, np.logaddexp(share, rest + at_zero))
    if wrapper == "hurdle":
        above = np.log(-np.expm1(at_zero)) if name in COUNTS else 0
        return np.where(y > 0, rest + drawn - above, share)
    return drawn


def simulated(family, rng, eta, shape=2.5, share=0.3):
    wrapper, name = parts(family)
    mean, variance = stats.skewnorm.stats(-1.7)
    draw = {
        "gamma": lambda: rng.gamma(shape, np.exp(eta) / shape),
        "lognormal": lambda: rng.lognormal(eta, 1 / shape),
        "weibull": lambda: (
            np.exp(eta) * rng.weibull(shape, len(eta)) / special.gamma(1 + 1 / shape)
        ),
        "exponential": lambda: rng.exponential(np.exp(eta)),
        "beta": lambda: rng.beta(*_shapes(eta, 4 * shape)),
        "beta_binomial": lambda: rng.binomial(TRIALS, rng.beta(*_shapes(eta, shape))),
        "skew_normal": lambda: (
            eta
            + (stats.skewnorm.rvs(-1.7, size=len(eta), random_state=rng) - mean) / np.sqrt(variance)
        ),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negbinomial": lambda: rng.negative_binomial(shape, shape / (shape + np.exp(eta))),
        "binomial": lambda: rng.binomial(TRIALS, special.expit(eta)),
    }[name]
    y = draw()
    while wrapper == "hurdle" and not y.all():
        y = np.where(y > 0, y, draw())
    return y * (rng.random(len(y)) > share) if wrapper else y


def formula(family, terms="x"):
    left = "y | trials(n)" if parts(family)[1] in ("binomial", "beta_binomial") else "y"
    return {"formula": f"{left} ~ {terms}", "family": family}
