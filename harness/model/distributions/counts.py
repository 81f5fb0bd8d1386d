"""The distributions of counts, each with its forms on the scale of a linear predictor.

Those forms stay exact in the tails. A kernel is what depends on the predictor, for a total x over
n trials or rows that share it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from harness.model.distributions import tails
from harness.model.distributions.declaration import (
    EXPONENT,
    SHAPE,
    TRIALS,
    Argument,
    Builder,
    Distribution,
    Total,
    exp,
    lgamma,
    log,
    log1m_exp,
    log1p,
    log_cdf,
    softplus,
    xlogy,
)
from harness.model.distributions.domains import BINARY, COUNT, NON_NEGATIVE, PROBABILITY, REAL
from harness.model.exact import INVERSES, exact
from harness.model.expressions import Expr, call

_P, _MEAN, _ETA = (Argument(domain, "level") for domain in (PROBABILITY, NON_NEGATIVE, REAL))
_TRIALS = {"n": TRIALS, "eta": _ETA}


def _choose(n: Expr, x: Expr) -> Expr:
    return lgamma(n + 1) - lgamma(x + 1) - lgamma(n - x + 1)


def _rising(x: Expr, start: Expr) -> Expr:
    return call("log_rising", x, start)


def _negative_binomial_draw(rng: np.random.Generator, mean: Any, dispersion: Any, size: Any) -> Any:
    return rng.poisson(np.minimum(rng.gamma(dispersion, mean / dispersion, size), 1e18))


def _beta_ratio(x: Expr, n: Expr, a: Expr, b: Expr) -> Expr:
    # The abs keeps a compiler from adding b to n first, which would lose a tiny b.
    return _rising(x, a) + _rising(call("abs", n - x), b) - _rising(n, a + b)


def _logit_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * eta - n * softplus(eta)


def _probit_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * log_cdf(eta) + (n - x) * log_cdf(-eta)


def _cloglog_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * log1m_exp(-exp(eta)) - (n - x) * exp(eta)


def _kernel(name: str, density: Builder, **others: Argument) -> Distribution:
    return Distribution(f"{name}_kernel", _TRIALS | others, COUNT, density, is_concave=True)


# fmt: off
# For each link: the probability as a number and as an expression, and the kernel.
_CHANCES: dict[str, tuple[Callable[[Any], Any], Builder, Builder]] = {
    "logit": (special.expit, lambda eta: call("logistic", eta), _logit_kernel),
    "probit": (special.ndtr, lambda eta: call("normal_cdf", eta), _probit_kernel),
    "cloglog": (
        lambda eta: -np.expm1(-np.exp(eta)), lambda eta: 1 - exp(-exp(eta)), _cloglog_kernel
    ),
}


def _binomial_on(link: str) -> Distribution:
    chance, mean, kernel = _CHANCES[link]
    return Distribution(
        f"binomial_{link}", _TRIALS, COUNT,
        lambda x, n, eta: _choose(n, x) + kernel(x, n, eta),
        lambda rng, n, eta, size: rng.binomial(np.asarray(n, dtype=int), chance(eta), size),
        mean=lambda n, eta: mean(eta),
        at_zero=lambda n, eta: exact(xlogy(n, 1 - INVERSES[link](eta))),
        rows=Total(_kernel(f"binomial_{link}", kernel)), is_concave=True,
    )


_BINOMIAL = Distribution(
    "binomial", {"n": TRIALS, "p": _P}, COUNT,
    lambda x, n, p: _choose(n, x) + xlogy(x, p) + xlogy(n - x, 1 - p),
    lambda rng, n, p, size: rng.binomial(np.asarray(n, dtype=int), p, size),
    mean=lambda n, p: p,
    standard=lambda n, p: (p, np.sqrt(p * (1 - p) / n)),
    at_zero=lambda n, p: xlogy(n, 1 - p),
    links={link: _binomial_on(link) for link in _CHANCES}, rows=Total(), is_concave=True,
    is_glm=True,
)


def _bernoulli_on(link: str, density: Builder) -> Distribution:
    chance, mean, _ = _CHANCES[link]
    return Distribution(
        f"bernoulli_{link}", {"eta": _ETA}, BINARY, density,
        lambda rng, eta, size: rng.binomial(1, chance(eta), size),
        mean=mean,
        # But for the logit, a row for each outcome needs half the special functions of a total.
        rows=_BINOMIAL.links[link].rows if link == "logit" else "weights", is_concave=True,
    )


_BERNOULLI = Distribution(
    "bernoulli", {"p": _P}, BINARY,
    lambda x, p: xlogy(x, p) + xlogy(1 - x, 1 - p),
    lambda rng, p, size: rng.binomial(1, p, size),
    mean=lambda p: p,
    standard=lambda p: (p, np.sqrt(p * (1 - p))),
    links={
        "logit": _bernoulli_on("logit", lambda x, eta: -softplus((1 - 2 * x) * eta)),
        "probit": _bernoulli_on("probit", lambda x, eta: log_cdf((2 * x - 1) * eta)),
        "cloglog": _bernoulli_on(
            "cloglog", lambda x, eta: x * log1m_exp(-exp(eta)) - (1 - x) * exp(eta)
        ),
    },
    rows=Total(_BINOMIAL), is_concave=True, is_glm=True,
)
_POISSON_LOG = Distribution(
    "poisson_log", {"eta": _ETA}, COUNT,
    lambda x, eta: x * eta - exp(eta) - lgamma(x + 1),
    lambda rng, eta, size: rng.poisson(np.minimum(np.exp(eta), 1e18), size),
    tails.poisson(exp),
    mean=exp,
    at_zero=lambda eta: -exp(eta),
    rows=Total(_kernel("poisson_log", lambda x, n, eta: x * eta - n * exp(eta))), is_concave=True,
)
_POISSON = Distribution(
    "poisson", {"mean": _MEAN}, COUNT,
    lambda x, mean: xlogy(x, mean) - mean - lgamma(x + 1),
    lambda rng, mean, size: rng.poisson(np.minimum(mean, 1e18), size),
    tails.poisson(),
    mean=lambda mean: mean,
    standard=lambda mean: (mean, np.sqrt(mean)),
    at_zero=lambda mean: -mean,
    links={"log": _POISSON_LOG}, rows=Total(), is_concave=True, is_glm=True,
)
_NEGATIVE_BINOMIAL_LOG = Distribution(
    "negative_binomial_log", {"eta": _ETA, "dispersion": SHAPE}, COUNT,
    lambda x, eta, dispersion: (
        _rising(x, dispersion) - lgamma(x + 1)
        + _logit_kernel(x, x + dispersion, eta - log(dispersion))
    ),
    lambda rng, eta, dispersion, size: _negative_binomial_draw(rng, np.exp(eta), dispersion, size),
    tails.negative_binomial(exp),
    mean=lambda eta, dispersion: exp(eta),
    at_zero=lambda eta, dispersion: -dispersion * softplus(eta - log(dispersion)),
    rows=Total(
        _kernel(
            "negative_binomial_log",
            lambda x, n, eta, dispersion: (
                _logit_kernel(x, x + n * dispersion, eta - log(dispersion))
            ),
            dispersion=SHAPE,
        ),
        _rising,
    ),
    is_concave=True,
)
_NEGATIVE_BINOMIAL = Distribution(
    "negative_binomial", {"mean": _MEAN, "dispersion": SHAPE}, COUNT,
    lambda x, mean, dispersion: (
        _rising(x, dispersion) - lgamma(x + 1)
        + xlogy(x, mean / (mean + dispersion)) - dispersion * log1p(mean / dispersion)
    ),
    _negative_binomial_draw,
    tails.negative_binomial(),
    mean=lambda mean, dispersion: mean,
    standard=lambda mean, dispersion: (mean, np.sqrt(mean + mean**2 / dispersion)),
    at_zero=lambda mean, dispersion: -dispersion * log1p(mean / dispersion),
    links={"log": _NEGATIVE_BINOMIAL_LOG}, is_glm=True,
)
_BETA_BINOMIAL = Distribution(
    "beta_binomial", {"n": TRIALS, "a": EXPONENT, "b": EXPONENT}, COUNT,
    lambda x, n, a, b: _choose(n, x) + _beta_ratio(x, n, a, b),
    lambda rng, n, a, b, size: rng.binomial(np.asarray(n, dtype=int), rng.beta(a, b, size)),
    mean=lambda n, a, b: a / (a + b),
    standard=lambda n, a, b: (
        a / (a + b), np.sqrt(a * b * (a + b + n) / (n * (a + b + 1))) / (a + b)
    ),
    at_zero=lambda n, a, b: _rising(n, b) - _rising(n, a + b),
)
# fmt: on

WRITABLE = [_BERNOULLI, _BINOMIAL, _BETA_BINOMIAL, _POISSON, _NEGATIVE_BINOMIAL]
