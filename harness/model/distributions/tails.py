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
)
from harness.model.expressions import Expr, call
from harness.model.routines import log_beta_tail, log_gamma_tail, log_skew_tail, log_t_tail

type Tails = tuple[Builder, Builder]


def _symmetric(below: Builder) -> Tails:
    """`below` takes any shapes, and then the standardised value."""
    return (
        lambda x, *given: below(*given[:-2], (x - given[-2]) / given[-1]),
        lambda x, *given: below(*given[:-2], (given[-2] - x) / given[-1]),
    )


def _half_cauchy(z: Expr) -> Expr:
    return log(2 / math.pi * call("arctan", z))


def _laplace(z: Expr) -> Expr:
    return log1p(-0.5 * exp(-positive(z) * z)) + (1 - positive(z)) * z


NORMAL, STUDENT_T, LAPLACE = _symmetric(log_cdf), _symmetric(log_t_tail), _symmetric(_laplace)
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
HALF_STUDENT_T: Tails = (
    lambda x, df, scale: log_beta_tail(0.5, df / 2, (x / scale) ** 2 / df),
    lambda x, df, scale: LOG_2 + log_t_tail(df, -x / scale),
)
HALF_CAUCHY: Tails = (
    lambda x, scale: _half_cauchy(x / scale),
    lambda x, scale: _half_cauchy(scale / x),
)
GAMMA: Tails = (
    lambda x, shape, rate: log_gamma_tail(shape, rate * x, -1),
    lambda x, shape, rate: log_gamma_tail(shape, rate * x, 1),
)
INVERSE_GAMMA: Tails = (
    lambda x, shape, scale: log_gamma_tail(shape, scale / x, 1),
    lambda x, shape, scale: log_gamma_tail(shape, scale / x, -1),
)
BETA: Tails = (
    lambda x, a, b: log_beta_tail(a, b, x / (1 - x)),
    lambda x, a, b: log_beta_tail(b, a, (1 - x) / x),
)


def poisson(mean: Builder = lambda level: level) -> Tails:
    """Between whole numbers, the tails of counts go smoothly from one value to the next."""
    return (
        lambda x, level: log_gamma_tail(x + 1, mean(level), 1),
        lambda x, level: log_gamma_tail(x + 1, mean(level), -1),
    )


def negative_binomial(mean: Builder = lambda level: level) -> Tails:
    return (
        lambda x, level, shape: log_beta_tail(shape, x + 1, shape / mean(level)),
        lambda x, level, shape: log_beta_tail(x + 1, shape, mean(level) / shape),
    )
