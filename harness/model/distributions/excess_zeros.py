"""Laws that add zeros to another."""

from functools import cache
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.distributions.between import rejection
from harness.model.distributions.declaration import (
    Builder,
    Distribution,
    exp,
    in_numbers,
    log,
    log1m_exp,
    log_add_exp,
    positive,
    xlogy,
)
from harness.model.distributions.domains import NON_NEGATIVE, Domain
from harness.model.distributions.nesting import SHARE, nested, require, sampler
from harness.model.expressions import Expr

_BELOW_ONE = Domain("at least 0 and below 1", 0, float(np.nextafter(1, 0)), closed=True)
# Where a count is 0 more often than this, rejection is no way to draw the others.
_MOSTLY, _LONGEST_SEARCH = 0.9, 1000


def _thinned(kept: Any, mean: Any, sd: Any) -> tuple[Any, Any]:
    """Return the mean and the sd of a value that is kept with some probability, or else is 0."""
    return kept * mean, np.sqrt(np.maximum(kept * (sd**2 + (1 - kept) * mean**2), 0))


@cache
def zero_inflated(base: Distribution) -> Distribution:
    """0 with probability `zi`, and otherwise a draw from the inner law, which may be 0 too."""
    require(base.support.whole, base, "zero-inflated: use hurdle()")

    def density(x: Expr, *given: Expr) -> Expr:
        *inner, zi = given
        at_zero = xlogy(1 - positive(x), zi + (1 - zi) * exp(base.log_zero(*inner)))
        return at_zero + xlogy(positive(x), 1 - zi) + positive(x) * base.density(x, *inner)

    def draw(rng: np.random.Generator, *given: Any) -> Any:
        *inner, zi, size = given
        return sampler(base, rng)(*inner, size) * (rng.random(size) >= zi)

    def below(x: Expr, *given: Expr) -> Expr:
        *inner, zi = given
        return log_add_exp(log(zi), log(1 - zi) + base.log_below(x, *inner))

    def above(x: Expr, *given: Expr) -> Expr:
        return log(1 - given[-1]) + base.log_above(x, *given[:-1])

    mean, standard = base.mean, base.standard
    return nested(
        "zero_inflated", base, {"zi": SHARE}, zero_inflated, density=density, draw=draw,
        tails=base.tails and (below, above),
        mean=mean and (lambda *given: (1 - given[-1]) * mean(*given[:-1])),
        standard=standard and (lambda *given: _thinned(1 - given[-1], *standard(*given[:-1]))),
        pieces={
            "log_count": lambda x, *given: base.density(x, *given[:-1]),
            "log_zero": lambda x, *given: base.log_zero(*given[:-1]),
        },
    )  # fmt: skip


def _above_zero(base: Distribution, rng: np.random.Generator, inner: list[Array]) -> Array:
    """Draw counts of at least 1: by rejection, or where those are rare by adding up their mass."""
    mass = -np.expm1(in_numbers(base.log_zero, *inner))
    result, left = np.where(mass > 0, np.nan, 1), mass * rng.random(len(mass))
    pending = np.flatnonzero((mass > 0) & (mass < 1 - _MOSTLY))
    for count in range(1, _LONGEST_SEARCH):
        if not len(pending):
            break
        left[pending] -= np.exp(in_numbers(base.density, count, *(x[pending] for x in inner)))
        result[pending[left[pending] <= 0]], pending = count, pending[left[pending] > 0]
    # Those that the search left lie beyond it.
    low, rest = np.where(mass < 1 - _MOSTLY, _LONGEST_SEARCH, 1), np.isnan(result)
    arguments, high = [x[rest] for x in inner], np.full(rest.sum(), np.inf)
    result[rest] = rejection(sampler(base, rng), arguments, low[rest], high)
    return result


@cache
def hurdle(base: Distribution) -> Distribution:
    """0 with probability `hu`, and otherwise a draw from the inner law that is not 0."""
    require(base.support.low == 0, base, "put behind a hurdle, since it may be negative")
    is_count = base.support.whole
    trials = [list(base.signature).index(name) for name in base.having("trials")]

    def log_rest(*inner: Expr) -> Expr:
        """The log of the mass above 0. A row with no trials has none, so it is given a trial."""
        safe = (x + (1 - positive(x)) if i in trials else x for i, x in enumerate(inner))
        return log1m_exp(base.log_zero(*safe))

    def drawn(x: Expr, *given: Expr) -> Expr:
        # A continuous law may have no density at 0, so those rows get a value that has one.
        return base.density(x if is_count else x + 0.5 * (1 - positive(x)), *given[:-1])

    def density(x: Expr, *given: Expr) -> Expr:
        *inner, hu = given
        above = drawn(x, *given) - log_rest(*inner) if is_count else drawn(x, *given)
        is_zero = (positive(inner[trials[0]]) if trials else 1) - positive(x)
        return xlogy(is_zero, hu) + xlogy(positive(x), 1 - hu) + positive(x) * above

    def draw(rng: np.random.Generator, *given: Any) -> Any:
        *inner, hu, size = given
        above = _above_zero(base, rng, inner) if is_count else sampler(base, rng)(*inner, size)
        above = np.minimum(above, inner[trials[0]]) if trials else above
        return np.where(rng.random(size) < hu, 0, above)

    def mean(*given: Expr) -> Expr:
        assert base.mean is not None
        *inner, hu = given
        if not is_count:
            return (1 - hu) * base.mean(*inner)
        # As the inner mean falls to 0, every count above 0 is a 1.
        is_none = 1 - positive(rest := exp(log_rest(*inner)))
        one = is_none / inner[trials[0]] if trials else is_none
        return (1 - hu) * (base.mean(*inner) + one) / (rest + is_none)

    def standard(*given: Any) -> tuple[Any, Any]:
        assert base.standard is not None
        *inner, hu = given
        centre, unit = base.standard(*inner)
        if base.is_logarithmic:
            centre = np.exp(centre + unit**2 / 2)
            unit = centre * np.sqrt(np.expm1(unit**2))
        rest = np.exp(in_numbers(log_rest, *inner)) if is_count else 1
        return _thinned((1 - hu) / np.where(rest > 0, rest, 1), centre, unit)

    def above(x: Expr, *given: Expr) -> Expr:
        *inner, hu = given
        return log(1 - hu) + (base.log_above(x, *inner) - log_rest(*inner))

    tails = (lambda *given: log1m_exp(above(*given)), above) if is_count and base.tails else None
    pieces: dict[str, Builder] = {"log_count" if is_count else "log_size": drawn}
    pieces |= {"log_rest": lambda x, *given: log_rest(*given[:-1])} if is_count else {}
    support = base.support if is_count else _BELOW_ONE if base.support.high == 1 else NON_NEGATIVE
    return nested(
        "hurdle", base, {"hu": SHARE}, hurdle, density=density, draw=draw, support=support,
        mean=base.mean and mean, standard=base.standard and standard, pieces=pieces, tails=tails,
    )  # fmt: skip
