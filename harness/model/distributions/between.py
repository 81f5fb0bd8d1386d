"""Draws from a law between bounds, however little of its mass lies there."""

from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.distributions.declaration import Distribution, in_numbers

_TRIES, _TRIES_BEFORE_INVERTING = 1000, 30
# A bracket that grows by this factor this often passes the largest double.
_GROWTH, _WIDENINGS = 16.0, 300


def rejection(draw: Any, arguments: list[Any], low: Any, high: Any, tries: int = _TRIES) -> Any:
    """Draw until each value lies within its bounds. One that never does is NaN."""
    result, pending = np.full(len(low), np.nan), np.arange(len(low))
    for _ in range(tries):
        if not len(pending):
            break
        tried = draw(*(x[pending] for x in arguments), len(pending))
        inside = (tried >= low[pending]) & (tried <= high[pending])
        result[pending[inside]], pending = tried[inside], pending[~inside]
    return result


@np.errstate(all="ignore")
def draw_between(
    law: Distribution, rng: np.random.Generator, arguments: list[Array], low: Array, high: Array
) -> Array:
    """Both bounds are included. Rejection is quicker where it works, and the rest are inverted."""

    def draw(*given: Any) -> Any:
        assert law.draw is not None
        return law.draw(rng, *given)

    if not law.tails:
        return np.asarray(rejection(draw, arguments, low, high))
    result: Array = rejection(draw, arguments, low, high, _TRIES_BEFORE_INVERTING)
    if (rest := np.isnan(result) & (low <= high)).any():
        arguments, count = [x[rest] for x in arguments], int(rest.sum())
        spread = np.abs(draw(*arguments, count) - draw(*arguments, count))
        is_count, support = law.support.whole, law.support
        start = np.maximum(low[rest], support.low) - is_count
        end = np.minimum(high[rest], np.inf if is_count else support.high)
        found = _inverted(law, arguments, start, end, rng.random(count), spread)
        result[rest] = np.clip(np.ceil(found) if is_count else found, low[rest], high[rest])
    return result


def _inverted(
    law: Distribution, arguments: list[Array], low: Array, high: Array, share: Array, spread: Array
) -> Array:
    """Return the values that have this share of the mass between the bounds below them."""
    from scipy.optimize.elementwise import find_root

    def tail(x: Array, is_upper: Array, *given: Array) -> Array:
        found = np.where(is_upper == (x > 0), -np.inf, 0.0)
        for side, builder in enumerate((law.log_below, law.log_above)):
            if (rows := (is_upper == side) & np.isfinite(x)).any():
                found[rows] = in_numbers(builder, x[rows], *(each[rows] for each in given))
        return found

    def excess(x: Array, is_upper: Array, target: Array, *given: Array) -> Array:
        """It rises with x. Far from the root it is flattened, since only its sign tells."""
        return np.asarray(np.arcsinh((1 - 2 * is_upper) * (tail(x, is_upper, *given) - target)))

    is_upper = tail(low, np.ones(len(low)), *arguments) < np.log(0.5)
    at_low, at_high = (tail(x, is_upper, *arguments) for x in (low, high))
    known = [is_upper, np.logaddexp(np.log1p(-share) + at_low, np.log(share) + at_high), *arguments]
    ends = []
    for own, other, sign in ((low, high, -1), (high, low, 1)):
        end, pending = own.copy(), np.isinf(own)
        width = np.fmax(np.nan_to_num(spread, posinf=0), 1e-6 * np.abs(other)) + 1e-50
        for _ in range(_WIDENINGS):
            if not (pending := pending & np.isfinite(width)).any():
                break
            end[pending], width = (other + sign * width)[pending], width * _GROWTH
            pending[pending] = sign * excess(end[pending], *(x[pending] for x in known)) < 0
        ends.append(end)
    root = find_root(excess, ends, args=known, tolerances={"fatol": 1e-9}, maxiter=200)
    return np.asarray(root.x)
