"""The distributions of one real number."""

import math
from typing import Any

import numpy as np
from scipy import special

from harness.model.distributions import tails
from harness.model.distributions.declaration import (
    EXPONENT,
    LOCATION,
    LOG_2,
    LOG_PI,
    RATE,
    SCALE,
    SHAPE,
    SKEW,
    Argument,
    Distribution,
    exp,
    lgamma,
    log,
    log1m_exp,
    log1p,
    log_cdf,
)
from harness.model.distributions.domains import NON_NEGATIVE, POSITIVE, REAL, UNIT
from harness.model.expressions import Expr, call
from harness.model.routines import log_cloglog


def _normal(x: Expr, loc: Expr | None, scale: Expr) -> Expr:
    z = (x if loc is None else x - loc) / scale
    return -0.5 * z**2 - (log(scale) + 0.5 * (LOG_2 + LOG_PI))


def _student_t(x: Expr, df: Expr, scale: Expr) -> Expr:
    constant = call("log_rising", 0.5, df / 2) - 0.5 * (log(df) + LOG_PI) - log(scale)
    return constant - (df + 1) / 2 * log1p((x / scale) ** 2 / df)


def _cauchy(x: Expr, scale: Expr) -> Expr:
    return -log1p((x / scale) ** 2) - log(scale) - LOG_PI


def _weibull_power(x: Expr, shape: Expr, scale: Expr) -> Expr:
    return shape * (log(x) - log(scale))


def _weibull_standard(shape: Any, scale: Any) -> tuple[Any, Any]:
    first, second = special.gammaln(1 + 1 / shape), special.gammaln(1 + 2 / shape)
    return (mean := scale * np.exp(first)), mean * np.sqrt(np.expm1(second - 2 * first))


def _skew_normal_draw(rng: np.random.Generator, loc: Any, scale: Any, alpha: Any, size: Any) -> Any:
    half, whole = abs(rng.standard_normal(size)), rng.standard_normal(size)
    return loc + scale * (alpha * half + whole) / np.hypot(1, alpha)


def _skew_normal_standard(loc: Any, scale: Any, alpha: Any) -> tuple[Any, Any]:
    lean = math.sqrt(2 / math.pi) * alpha / np.hypot(1, alpha)
    return loc + scale * lean, scale * np.sqrt(1 - lean**2)


_LOCATION_SCALE = {"loc": LOCATION, "scale": SCALE}

# fmt: off
WRITABLE = [
    Distribution(
        "normal", _LOCATION_SCALE, REAL, _normal,
        lambda rng, loc, scale, size: rng.normal(loc, scale, size),
        tails.NORMAL,
        mean=lambda loc, scale: loc,
        standard=lambda loc, scale: (loc, scale),
        rows="squares", is_concave=True, is_gaussian=True, is_glm=True,
    ),
    Distribution(
        "half_normal", {"scale": SCALE}, NON_NEGATIVE,
        lambda x, scale: _normal(x, None, scale) + LOG_2,
        lambda rng, scale, size: abs(rng.normal(0, scale, size)),
        tails.HALF_NORMAL,
        mean=lambda scale: math.sqrt(2 / math.pi) * scale,
        standard=lambda scale: (0, scale),
        is_concave=True,
    ),
    Distribution(
        "student_t", {"df": SHAPE, **_LOCATION_SCALE}, REAL,
        lambda x, df, loc, scale: _student_t(x - loc, df, scale),
        lambda rng, df, loc, scale, size: loc + scale * rng.standard_t(df, size),
        tails.STUDENT_T,
        mean=lambda df, loc, scale: loc,
        standard=lambda df, loc, scale: (loc, scale),
    ),
    Distribution(
        "half_student_t", {"df": SHAPE, "scale": SCALE}, NON_NEGATIVE,
        lambda x, df, scale: _student_t(x, df, scale) + LOG_2,
        lambda rng, df, scale, size: abs(scale * rng.standard_t(df, size)),
        tails.HALF_STUDENT_T,
        standard=lambda df, scale: (0, scale),
    ),
    Distribution(
        "cauchy", _LOCATION_SCALE, REAL,
        lambda x, loc, scale: _cauchy(x - loc, scale),
        lambda rng, loc, scale, size: loc + scale * rng.standard_cauchy(size),
        tails.CAUCHY,
        mean=lambda loc, scale: loc,
        standard=lambda loc, scale: (loc, scale),
    ),
    Distribution(
        "half_cauchy", {"scale": SCALE}, NON_NEGATIVE,
        lambda x, scale: _cauchy(x, scale) + LOG_2,
        lambda rng, scale, size: abs(scale * rng.standard_cauchy(size)),
        tails.HALF_CAUCHY,
        standard=lambda scale: (0, scale),
    ),
    Distribution(
        "laplace", _LOCATION_SCALE, REAL,
        lambda x, loc, scale: -call("abs", x - loc) / scale - log(2 * scale),
        lambda rng, loc, scale, size: rng.laplace(loc, scale, size),
        tails.LAPLACE,
        mean=lambda loc, scale: loc,
        standard=lambda loc, scale: (loc, scale),
        is_concave=True,
    ),
    Distribution(
        "skew_normal", {**_LOCATION_SCALE, "alpha": SKEW}, REAL,
        lambda x, loc, scale, alpha: (
            _normal(x, loc, scale) + log_cdf(alpha * ((x - loc) / scale)) + LOG_2
        ),
        _skew_normal_draw,
        tails.SKEW_NORMAL,
        mean=lambda loc, scale, alpha: (
            loc + math.sqrt(2 / math.pi) * scale * alpha / call("sqrt", 1 + alpha**2)
        ),
        standard=_skew_normal_standard,
        pieces={"z": lambda x, loc, scale, alpha: (x - loc) / scale},
        is_concave=True,
    ),
    Distribution(
        "lognormal", _LOCATION_SCALE, POSITIVE,
        lambda x, loc, scale: _normal(log(x), loc, scale) - log(x),
        lambda rng, loc, scale, size: rng.lognormal(loc, scale, size),
        (
            lambda x, loc, scale: log_cdf((log(x) - loc) / scale),
            lambda x, loc, scale: log_cdf((loc - log(x)) / scale),
        ),
        mean=lambda loc, scale: exp(loc + scale**2 / 2),
        standard=lambda loc, scale: (loc, scale),
        is_logarithmic=True,
    ),
    Distribution(
        "exponential", {"rate": RATE}, NON_NEGATIVE,
        lambda x, rate: log(rate) - rate * x,
        lambda rng, rate, size: rng.exponential(1 / rate, size),
        (lambda x, rate: log1m_exp(-rate * x), lambda x, rate: -rate * x),
        mean=lambda rate: call("divide", 1, rate),
        standard=lambda rate: (1 / rate, 1 / rate),
        is_concave=True,
    ),
    Distribution(
        "gamma", {"shape": EXPONENT, "rate": RATE}, POSITIVE,
        lambda x, shape, rate: shape * log(rate) - lgamma(shape) + (shape - 1) * log(x) - rate * x,
        lambda rng, shape, rate, size: rng.gamma(shape, 1 / rate, size),
        tails.GAMMA,
        mean=lambda shape, rate: shape / rate,
        standard=lambda shape, rate: (shape / rate, np.sqrt(shape) / rate),
        is_concave=True,
    ),
    Distribution(
        "weibull", {"shape": EXPONENT, "scale": SCALE}, POSITIVE,
        lambda x, shape, scale: (
            log(shape) - log(x) + (power := _weibull_power(x, shape, scale)) - exp(power)
        ),
        lambda rng, shape, scale, size: scale * rng.weibull(shape, size),
        (
            lambda *given: log_cloglog(_weibull_power(*given)),
            lambda *given: -exp(_weibull_power(*given)),
        ),
        mean=lambda shape, scale: scale * exp(lgamma(1 + call("divide", 1, shape))),
        standard=_weibull_standard,
        is_concave=True,
    ),
    Distribution(
        "inverse_gamma", {"shape": EXPONENT, "scale": SCALE}, POSITIVE,
        lambda x, shape, scale: (
            shape * log(scale) - lgamma(shape) - (shape + 1) * log(x) - scale / x
        ),
        lambda rng, shape, scale, size: scale / rng.gamma(shape, 1, size),
        tails.INVERSE_GAMMA,
        standard=lambda shape, scale: (scale / shape, scale / shape**1.5),
    ),
    Distribution(
        "beta", {"a": EXPONENT, "b": EXPONENT}, UNIT,
        lambda x, a, b: (
            lgamma(a + b) - lgamma(a) - lgamma(b) + (a - 1) * log(x) + (b - 1) * log1p(-x)
        ),
        lambda rng, a, b, size: rng.beta(a, b, size),
        tails.BETA,
        mean=lambda a, b: a / (a + b),
        standard=lambda a, b: (a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b)),
        is_concave=True,
    ),
    Distribution(
        "uniform", {"low": Argument(REAL, "lowest"), "high": Argument(REAL, "highest")}, REAL,
        lambda x, low, high: -log(high - low),
        lambda rng, low, high, size: low + (high - low) * rng.random(size),
        mean=lambda low, high: (low + high) / 2,
        is_concave=True,
    ),
    Distribution("flat", {}, REAL, lambda x: 0 * x, is_concave=True),
    Distribution("half_flat", {}, NON_NEGATIVE, lambda x: 0 * x, is_concave=True),
]
# fmt: on
