"""The logs of the mass up to x and above it, for the laws where those take more than a line."""

import math

from harness.model.distributions.declaration import (
    LOG_2,
    Builder,
    exp,
    log,
    log1p,
    log_cdf,
    positive,
    softplus,
)
from harness.model.expressions import Expr, call
from harness.model.routines import beta_log_odds, gamma_log_odds, log_skew_tail, t_log_odds

type Tails = tuple[Builder, Builder]


def _symmetric(below: Builder) -> Tails:
    """`below` takes any shapes, and then the standardised value."""
    return (
        lambda x, *given: below(*given[:-2], (x - given[-2]) / given[-1]),
        lambda x, *given: below(*given[:-2], (given[-2] - x) / given[-1]),
    )


def _by_odds(log_odds: Builder) -> Tails:
    """One number holds both tails exactly, which halves the work for an interval."""
    return lambda *given: -softplus(-log_odds(*given)), lambda *given: -softplus(log_odds(*given))


def _half_cauchy(z: Expr) -> Expr:
    return log(2 / math.pi * call("arctan", z))


def _laplace(z: Expr) -> Expr:
    return log1p(-0.5 * exp(-positive(z) * z)) + (1 - positive(z)) * z


NORMAL, LAPLACE = _symmetric(log_cdf), _symmetric(_laplace)
STUDENT_T = _by_odds(lambda x, df, loc, scale: t_log_odds(df, (x - loc) / scale))
# By the half-angle formula, since 1/2 + arctan(z) / pi cancels.
CAUCHY = _symmetric(lambda z: _half_cauchy(exp(call("arcsinh", z))))
SKEW_NORMAL: Tails = (
    lambda x, loc, scale, alpha: log_skew_tail(alpha, (x - loc) / scale),
    lambda x, loc, scale, alpha: log_skew_tail(-alpha, (loc - x) / scale),
)
HALF_NORMAL: Tails = (
    lambda x, scale: log(call("erf", math.sqrt(0.5) * x / scale)),
    lambda x, scale: LOG_2 + log_cdf(-x / scale),
)
HALF_STUDENT_T = _by_odds(lambda x, df, scale: beta_log_odds(0.5, df / 2, (x / scale) ** 2 / df))
HALF_CAUCHY: Tails = (
    lambda x, scale: _half_cauchy(x / scale),
    lambda x, scale: _half_cauchy(scale / x),
)
GAMMA = _by_odds(lambda x, shape, rate: gamma_log_odds(shape, rate * x))
INVERSE_GAMMA = _by_odds(lambda x, shape, scale: -gamma_log_odds(shape, scale / x))
BETA = _by_odds(lambda x, a, b: beta_log_odds(a, b, x / (1 - x)))


def poisson(mean: Builder = lambda level: level) -> Tails:
    """Between whole numbers, the tails of counts go smoothly from one value to the next."""
    return _by_odds(lambda x, level: -gamma_log_odds(x + 1, mean(level)))


def negative_binomial(mean: Builder = lambda level: level) -> Tails:
    return _by_odds(lambda x, level, shape: beta_log_odds(shape, x + 1, shape / mean(level)))
