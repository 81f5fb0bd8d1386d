"""Every distribution, declared once: arguments, support, density and draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from harness.model.expressions import Expr, Ref, call


class Domain(NamedTuple):
    description: str
    low: float = -math.inf
    high: float = math.inf
    closed: bool = False
    whole: bool = False
    infinite: bool = False

    def contains(self, x: Any) -> Any:
        inside = (x >= self.low) & (x <= self.high)
        if not self.closed:
            inside = inside & (x != self.low) & (x != self.high)
        inside = inside & (np.isfinite(x) | self.infinite)
        return inside & (x == np.round(x) if self.whole else True)


REAL = Domain("a finite number")
# For data that may pass through infinity on the way to a finite limit, as in exp(log(dose)).
EXTENDED = Domain("a number", closed=True, infinite=True)
POSITIVE = Domain("above 0", 0)
NON_NEGATIVE = Domain("at least 0", 0, closed=True)
UNIT = Domain("strictly between 0 and 1", 0, 1)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed=True)
BINARY = Domain("0 or 1", 0, 1, closed=True, whole=True)
# Stan's integers have 32 bits.
COUNT = Domain("a whole number from 0 to 2,147,483,647", 0, 2**31 - 1, closed=True, whole=True)


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str
    arguments: dict[str, Domain]
    support: Domain
    density: Callable[..., Expr]
    # Takes a generator, the arguments and `size`. An improper distribution has none.
    draw: Callable[..., Any] | None
    # The log of the mass below x, and above x, where they have a closed form.
    tails: tuple[Callable[..., Expr], Callable[..., Expr]] | None = None

    @cached_property
    def formula(self) -> Expr:
        """The log density, with every constant, in terms of `x` and the arguments' names."""
        return self.density(*(Ref((), name) for name in ("x", *self.arguments)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.name,)


def _by_name(name: str) -> Distribution:
    return DISTRIBUTIONS[name]


exp, log, log1p, lgamma, softplus, xlogy, log_cdf, log1m_exp = (
    partial(call, name)
    for name in (
        *("exp", "log", "log1p", "lgamma", "softplus"),
        *("xlogy", "log_normal_cdf", "log1m_exp"),
    )
)
LOG_2, LOG_PI = math.log(2), math.log(math.pi)


def _normal(x: Expr, loc: Expr | None, scale: Expr) -> Expr:
    z = (x if loc is None else x - loc) / scale
    return -0.5 * z**2 - (log(scale) + 0.5 * (LOG_2 + LOG_PI))


def _student_t(x: Expr, df: Expr, scale: Expr) -> Expr:
    constant = lgamma((df + 1) / 2) - lgamma(df / 2) - 0.5 * (log(df) + LOG_PI) - log(scale)
    return constant - (df + 1) / 2 * log1p((x / scale) ** 2 / df)


def _cauchy(x: Expr, scale: Expr) -> Expr:
    return -log1p((x / scale) ** 2) - log(scale) - LOG_PI


def _choose(n: Expr, x: Expr) -> Expr:
    return lgamma(n + 1) - lgamma(x + 1) - lgamma(n - x + 1)


def _negative_binomial_ways(x: Expr, dispersion: Expr) -> Expr:
    return lgamma(x + dispersion) - lgamma(dispersion) - lgamma(x + 1)


def _negative_binomial_draw(rng: np.random.Generator, mean: Any, dispersion: Any, size: Any) -> Any:
    return rng.poisson(np.minimum(rng.gamma(dispersion, mean / dispersion, size), 1e18))


def _symmetric(below: Callable[[Expr], Expr]) -> tuple[Callable[..., Expr], Callable[..., Expr]]:
    return (
        lambda x, loc, scale: below((x - loc) / scale),
        lambda x, loc, scale: below((loc - x) / scale),
    )


def _cloglog_probability(eta: Any) -> Any:
    return -np.expm1(-np.exp(eta))


def _logit_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * eta - n * softplus(eta)


def _probit_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * log_cdf(eta) + (n - x) * log_cdf(-eta)


def _cloglog_kernel(x: Expr, n: Expr, eta: Expr) -> Expr:
    return x * log1m_exp(-exp(eta)) - (n - x) * exp(eta)


LOCATION_SCALE = {"loc": REAL, "scale": POSITIVE}
# The arguments that set a count's level. At either end of their domain, the count is certain.
LEVELS = ("p", "mean", "eta")
_TRIALS = {"n": COUNT, "eta": REAL}

# fmt: off
_WRITABLE = [
    Distribution(
        "normal", LOCATION_SCALE, REAL, _normal,
        lambda rng, loc, scale, size: rng.normal(loc, scale, size),
        _symmetric(log_cdf),
    ),
    Distribution(
        "half_normal", {"scale": POSITIVE}, NON_NEGATIVE,
        lambda x, scale: _normal(x, None, scale) + LOG_2,
        lambda rng, scale, size: abs(rng.normal(0, scale, size)),
    ),
    Distribution(
        "student_t", {"df": POSITIVE, **LOCATION_SCALE}, REAL,
        lambda x, df, loc, scale: _student_t(x - loc, df, scale),
        lambda rng, df, loc, scale, size: loc + scale * rng.standard_t(df, size),
    ),
    Distribution(
        "half_student_t", {"df": POSITIVE, "scale": POSITIVE}, NON_NEGATIVE,
        lambda x, df, scale: _student_t(x, df, scale) + LOG_2,
        lambda rng, df, scale, size: abs(scale * rng.standard_t(df, size)),
    ),
    Distribution(
        "cauchy", LOCATION_SCALE, REAL,
        lambda x, loc, scale: _cauchy(x - loc, scale),
        lambda rng, loc, scale, size: loc + scale * rng.standard_cauchy(size),
        _symmetric(lambda z: log(0.5 + call("arctan", z) / math.pi)),
    ),
    Distribution(
        "half_cauchy", {"scale": POSITIVE}, NON_NEGATIVE,
        lambda x, scale: _cauchy(x, scale) + LOG_2,
        lambda rng, scale, size: abs(scale * rng.standard_cauchy(size)),
    ),
    Distribution(
        "laplace", LOCATION_SCALE, REAL,
        lambda x, loc, scale: -call("abs", x - loc) / scale - log(2 * scale),
        lambda rng, loc, scale, size: rng.laplace(loc, scale, size),
    ),
    Distribution(
        "lognormal", LOCATION_SCALE, POSITIVE,
        lambda x, loc, scale: _normal(log(x), loc, scale) - log(x),
        lambda rng, loc, scale, size: rng.lognormal(loc, scale, size),
        (
            lambda x, loc, scale: log_cdf((log(x) - loc) / scale),
            lambda x, loc, scale: log_cdf((loc - log(x)) / scale),
        ),
    ),
    Distribution(
        "exponential", {"rate": POSITIVE}, NON_NEGATIVE,
        lambda x, rate: log(rate) - rate * x,
        lambda rng, rate, size: rng.exponential(1 / rate, size),
        (lambda x, rate: log1m_exp(-rate * x), lambda x, rate: -rate * x),
    ),
    Distribution(
        "gamma", {"shape": POSITIVE, "rate": POSITIVE}, POSITIVE,
        lambda x, shape, rate: shape * log(rate) - lgamma(shape) + (shape - 1) * log(x) - rate * x,
        lambda rng, shape, rate, size: rng.gamma(shape, 1 / rate, size),
    ),
    Distribution(
        "inverse_gamma", {"shape": POSITIVE, "scale": POSITIVE}, POSITIVE,
        lambda x, shape, scale: (
            shape * log(scale) - lgamma(shape) - (shape + 1) * log(x) - scale / x
        ),
        lambda rng, shape, scale, size: scale / rng.gamma(shape, 1, size),
    ),
    Distribution(
        "beta", {"a": POSITIVE, "b": POSITIVE}, UNIT,
        lambda x, a, b: (
            lgamma(a + b) - lgamma(a) - lgamma(b) + (a - 1) * log(x) + (b - 1) * log1p(-x)
        ),
        lambda rng, a, b, size: rng.beta(a, b, size),
    ),
    Distribution(
        "uniform", {"low": REAL, "high": REAL}, REAL,
        lambda x, low, high: -log(high - low),
        lambda rng, low, high, size: low + (high - low) * rng.random(size),
    ),
    Distribution("flat", {}, REAL, lambda x: 0 * x, None),
    Distribution("half_flat", {}, NON_NEGATIVE, lambda x: 0 * x, None),
    Distribution(
        "bernoulli", {"p": PROBABILITY}, BINARY,
        lambda x, p: xlogy(x, p) + xlogy(1 - x, 1 - p),
        lambda rng, p, size: rng.binomial(1, p, size),
    ),
    Distribution(
        "binomial", {"n": COUNT, "p": PROBABILITY}, COUNT,
        lambda x, n, p: _choose(n, x) + xlogy(x, p) + xlogy(n - x, 1 - p),
        lambda rng, n, p, size: rng.binomial(np.asarray(n, dtype=int), p, size),
    ),
    Distribution(
        "poisson", {"mean": NON_NEGATIVE}, COUNT,
        lambda x, mean: xlogy(x, mean) - mean - lgamma(x + 1),
        lambda rng, mean, size: rng.poisson(np.minimum(mean, 1e18), size),
    ),
    Distribution(
        "negative_binomial", {"mean": NON_NEGATIVE, "dispersion": POSITIVE}, COUNT,
        lambda x, mean, dispersion: (
            _negative_binomial_ways(x, dispersion)
            + xlogy(x, mean / (mean + dispersion)) - dispersion * log1p(mean / dispersion)
        ),
        _negative_binomial_draw,
    ),
]

# Forms on the scale of the linear predictor, which stay exact in the tails.
_STABLE = [
    Distribution(
        "bernoulli_logit", {"eta": REAL}, BINARY,
        lambda x, eta: -softplus((1 - 2 * x) * eta),
        lambda rng, eta, size: rng.binomial(1, special.expit(eta), size),
    ),
    Distribution(
        "bernoulli_probit", {"eta": REAL}, BINARY,
        lambda x, eta: log_cdf((2 * x - 1) * eta),
        lambda rng, eta, size: rng.binomial(1, special.ndtr(eta), size),
    ),
    Distribution(
        "bernoulli_cloglog", {"eta": REAL}, BINARY,
        lambda x, eta: x * log1m_exp(-exp(eta)) - (1 - x) * exp(eta),
        lambda rng, eta, size: rng.binomial(1, _cloglog_probability(eta), size),
    ),
    Distribution(
        "binomial_logit", _TRIALS, COUNT,
        lambda x, n, eta: _choose(n, x) + _logit_kernel(x, n, eta),
        lambda rng, n, eta, size: rng.binomial(n, special.expit(eta), size),
    ),
    Distribution(
        "binomial_probit", _TRIALS, COUNT,
        lambda x, n, eta: _choose(n, x) + _probit_kernel(x, n, eta),
        lambda rng, n, eta, size: rng.binomial(n, special.ndtr(eta), size),
    ),
    Distribution(
        "binomial_cloglog", _TRIALS, COUNT,
        lambda x, n, eta: _choose(n, x) + _cloglog_kernel(x, n, eta),
        lambda rng, n, eta, size: rng.binomial(n, _cloglog_probability(eta), size),
    ),
    Distribution(
        "poisson_log", {"eta": REAL}, COUNT,
        lambda x, eta: x * eta - exp(eta) - lgamma(x + 1),
        lambda rng, eta, size: rng.poisson(np.minimum(np.exp(eta), 1e18), size),
    ),
    Distribution(
        "negative_binomial_log", {"eta": REAL, "dispersion": POSITIVE}, COUNT,
        lambda x, eta, dispersion: (
            _negative_binomial_ways(x, dispersion)
            + _logit_kernel(x, x + dispersion, eta - log(dispersion))
        ),
        lambda rng, eta, dispersion, size: (
            _negative_binomial_draw(rng, np.exp(eta), dispersion, size)
        ),
    )]

# For a total x over n trials or rows that have one predictor: the terms that depend on it.
_KERNELS = [
    Distribution("binomial_logit_kernel", _TRIALS, COUNT, _logit_kernel, None),
    Distribution("binomial_probit_kernel", _TRIALS, COUNT, _probit_kernel, None),
    Distribution("binomial_cloglog_kernel", _TRIALS, COUNT, _cloglog_kernel, None),
    Distribution(
        "poisson_log_kernel", _TRIALS, COUNT, lambda x, n, eta: x * eta - n * exp(eta), None
    ),
    Distribution(
        "negative_binomial_log_kernel", _TRIALS | {"dispersion": POSITIVE}, COUNT,
        lambda x, n, eta, dispersion: _logit_kernel(x, x + n * dispersion, eta - log(dispersion)),
        None,
    ),
]
# fmt: on

WRITABLE = {distribution.name: distribution for distribution in _WRITABLE}
DISTRIBUTIONS = WRITABLE | {item.name: item for item in (*_STABLE, *_KERNELS)}
