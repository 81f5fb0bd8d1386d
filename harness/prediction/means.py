"""The expected value of a law, by quadrature or by a sum where it has no closed form."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import Scope, evaluate, log_density
from harness.model.law import Law
from harness.model.simulate import draw

# The nodes of an exp-sinh rule (Takahasi and Mori 1974), as the logs of distances and of weights.
_STEPS = np.arange(-3.2, 3.55, 0.1)
_LOG_DISTANCES = np.pi / 2 * np.sinh(_STEPS)
_LOG_WEIGHTS = _LOG_DISTANCES + np.log(np.cosh(_STEPS))
# How many counts above a far-out lower bound hold all of the mass that is left.
_TAIL = 400


def has_mean(law: Law) -> bool:
    """Whether it can be worked out. Quadrature would miss a mass at one point."""
    if law.distribution.support.whole:
        return law.distribution.mean is not None
    is_smooth = law.distribution.is_elementwise and not law.having("share")
    return is_smooth or law.mean is not None


def expected(law: Law, scope: Scope, shape: tuple[int, ...]) -> Array:
    """Return the expected values, out of all the trials if there are any."""
    with np.errstate(all="ignore"):
        if not has_mean(law):
            return np.full(shape, np.nan)
        if mean := law.mean:
            trials = law.first("trials")
            return np.broadcast_to(evaluate(mean * trials if trials else mean, scope), shape)
        low, high = (
            np.broadcast_to(evaluate(bound, scope) if bound else far, shape)
            for bound, far in zip(law.limits, (-np.inf, np.inf), strict=True)
        )
        method = _summed if law.distribution.support.whole else _integrated
        return method(replace(law, lower=None, upper=None), scope, low, high)


def _log_density(whole: Law, x: Any, scope: Scope) -> Array:
    return np.asarray(np.nan_to_num(log_density(whole, x, scope), False, -np.inf, -np.inf, -np.inf))


def _integrated(whole: Law, scope: Scope, low: Array, high: Array) -> Array:
    """Integrate outwards from the bulk, in both directions. A few draws say where that lies."""
    pilot = np.sort(draw(whole, scope, (9, *low.shape), np.random.default_rng(0)), axis=0)
    start, log_spread = np.clip(pilot[4], low, high), np.log(pilot[7] - pilot[1])
    mass, moments = np.full(low.shape, -np.inf), []
    for sign, room in ((-1, start - low), (1, high - start)):
        moment = last = np.full(low.shape, -np.inf)
        for log_distance, log_weight in zip(_LOG_DISTANCES, _LOG_WEIGHTS, strict=True):
            # Distances are squeezed into the room that there is.
            squeeze = np.log1p(np.exp(log_distance + log_spread) / room)
            away = log_distance + log_spread - squeeze
            term = _log_density(whole, start + sign * np.exp(away), scope)
            term = term + log_weight - 2 * squeeze
            mass, moment = np.logaddexp(mass, term), np.logaddexp(moment, last := term + away)
        # If the farthest node still counts, the tail is too heavy to have a mean.
        moments.append(np.where(np.isinf(room) & (last > moment - 5), np.inf, moment))
    return np.asarray(start + np.exp(moments[1] - mass) - np.exp(moments[0] - mass))


def _summed(whole: Law, scope: Scope, low: Array, high: Array) -> Array:
    def between(first: Any, last: Any) -> tuple[Array, Array]:
        """Return the logs of the mass and of the first moment of some counts."""
        mass = moment = np.full(low.shape, -np.inf)
        for step in range(int(np.max(last - first, initial=-1)) + 1):
            x = first + step
            term = np.where(x <= last, _log_density(whole, x, scope), -np.inf)
            mass, moment = np.logaddexp(mass, term), np.logaddexp(moment, term + np.log(x))
        return mass, moment

    low, high = np.ceil(low), np.floor(high)
    is_open = high >= whole.distribution.support.high
    mass, moment = between(0 * low, np.where(is_open, low - 1, -1))
    rest = -np.expm1(mass)
    by_rest = (expected(whole, scope, low.shape) - np.exp(moment)) / rest
    # Where little is left, taking the cut counts away from the whole would leave only rounding.
    is_direct = ~is_open | (rest < 1e-8)
    mass, moment = between(low, np.where(is_direct, np.where(is_open, low + _TAIL, high), -1))
    return np.where(is_direct, np.exp(moment - mass), by_rest)
