"""The laws of a category. A value is a position from 0, which an index input holds."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from harness.model import algebra
from harness.model.dimensions import plus_one
from harness.model.distributions.declaration import (
    LOCATION,
    RATE,
    Argument,
    Distribution,
    exp,
    log1m_exp,
    log_cdf,
    softplus,
)
from harness.model.distributions.domains import COUNT, REAL
from harness.model.expressions import Expr, Ref, Take, call, number, spread

_VECTOR = Argument(REAL, "location", 1)
_PIECES = ("floors", "ceilings", "widths", "has_floor", "has_ceiling", "middle")
# Turns what each category has into what each term has.
type _Pick = Callable[[Expr], Expr]


def _at(x: Expr, by_category: Expr) -> Expr:
    assert isinstance(x, Ref)
    return Take((*x.dims, *by_category.dims[1:]), by_category, x.name)


class _Interval:
    """A category's stretch of the latent scale, measured from eta. An end that it lacks is 0."""

    def __init__(self, pick: _Pick, eta: Expr, thresholds: Expr, disc: Expr | None = None) -> None:
        def scaled(distance: Expr) -> Expr:
            return disc * distance if disc else distance

        ones = spread(number(1), thresholds.dims)
        low, high = algebra.after_zero(thresholds), algebra.before_zero(thresholds)
        has_low, has_high = algebra.after_zero(ones), algebra.before_zero(ones)
        has_both = has_low * has_high
        self.has_low, self.has_high, self.has_both = map(pick, (has_low, has_high, has_both))
        self.low, self.high = scaled(pick(low) - eta), scaled(pick(high) - eta)
        # For an outer category, its one end.
        self.middle = scaled(pick((low + high) / (1 + has_both)) - eta)
        # The outer categories get a width of 1, which goes unused.
        width = has_both * (high - low) + (1 - has_both)
        self.width = scaled(pick(width))
        # By category, for a program to name.
        self.floors, self.ceilings, self.widths = low, high, width
        self.has_floor, self.has_ceiling = has_low, has_high
        self.narrowing = (
            self.has_both * log1m_exp(-self.width) if disc else pick(has_both * log1m_exp(-width))
        )


# Each is the log of F(high) - F(low), with no difference of two probabilities.
def _logit(own: _Interval) -> Expr:
    return own.narrowing - own.has_high * softplus(-own.high) - own.has_low * softplus(own.low)


def _probit(own: _Interval) -> Expr:
    """An interval is mirrored into the lower tail, where the CDF keeps its digits."""
    top = own.has_both * (0.5 * own.width - call("abs", own.middle))
    top += (own.has_high - own.has_low) * own.middle
    mass = log_cdf(top)
    # The outer categories stay clear of log(0) in the term that they do not use.
    return mass + own.has_both * log1m_exp(log_cdf(top - own.width) - mass - (1 - own.has_both))


def _cloglog(own: _Interval) -> Expr:
    within = log1m_exp(-exp(own.has_high * (own.high + own.narrowing)))
    return own.has_high * within - own.has_low * exp(own.has_low * own.low)


# For each link: the log mass of an interval, and draws of the latent noise.
LINKS: dict[str, tuple[Callable[[_Interval], Expr], Callable[..., Any]]] = {
    "logit": (_logit, lambda rng, size: rng.logistic(size=size)),
    "probit": (_probit, lambda rng, size: rng.normal(size=size)),
    "cloglog": (_cloglog, lambda rng, size: -rng.gumbel(size=size)),
}


@cache
def cumulative(link: str, has_disc: bool = False) -> Distribution:
    """P(x <= k) is the inverse link of disc * (thresholds[k] - eta)."""
    log_mass, noise = LINKS[link]

    def mean(eta: Expr, thresholds: Expr, *disc: Expr) -> Expr:
        eta, *wide = (algebra.as_columns(x, plus_one(thresholds.dims[0])) for x in (eta, *disc))
        return exp(log_mass(_Interval(lambda each: each, eta, thresholds, *wide)))

    def draw(rng: np.random.Generator, eta: Any, thresholds: Any, *rest: Any) -> Any:
        latent = eta + noise(rng, rest[-1]) / (rest[0] if has_disc else 1)
        return (thresholds < latent[:, None]).sum(axis=1)

    def piece(name: str, x: Expr, *given: Expr) -> Expr:
        part: Expr = getattr(_Interval(partial(_at, x), *given), name)
        return part

    return Distribution(
        f"cumulative_{link}" + "_disc" * has_disc,
        {"eta": LOCATION, "thresholds": _VECTOR} | ({"disc": RATE} if has_disc else {}),
        COUNT,
        lambda x, *given: log_mass(_Interval(partial(_at, x), *given)),
        draw,
        mean=mean,
        pieces={name: partial(piece, name) for name in _PIECES},
        # The plain logit keeps its rows, since a library's own form takes no weights.
        rows=None if link == "logit" and not has_disc else "weights",
        is_concave=True,
        has_categories=True,
    )


def _categorical(x: Expr, eta: Expr) -> Expr:
    if len(eta.dims) == 1:
        return _at(x, algebra.log_softmax(eta))
    return algebra.summed(_at(x, algebra.identity(eta.dims[1])) * eta) - algebra.log_sum_exp(eta)


CATEGORICAL = Distribution(
    "categorical_logit",
    {"eta": _VECTOR},
    COUNT,
    _categorical,
    lambda rng, eta, size: np.argmax(eta + rng.gumbel(size=eta.shape), axis=1),
    mean=lambda eta: exp(algebra.log_softmax(eta)),
    is_concave=True,
    has_categories=True,
)
