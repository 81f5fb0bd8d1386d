"""How far a censored or truncated response spreads. The recorded values can hide most of that."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from harness.arrays import Array

# The sds of two priors, which hold the fit where the data do not, as when no row has an event:
# of its centre's shift, in its own sds, and of the logarithm of its sd, in the recorded ones.
# A looser first one lets a truncated fit slide far down its ridge, towards an exponential law.
_SHIFT, _STRETCH = 1.0, 3.0
# In recorded sds. An interval that is narrower counts as a value.
_NARROW = 1e-3


def _log_mass(ends: Array, weights: Array) -> Callable[[float, float], float]:
    """Return the total log mass of some intervals, given a normal's shift and sd."""
    distinct, which = np.unique(ends.round(4), axis=1, return_inverse=True)
    repeats = np.bincount(which.ravel(), weights)

    def total(shift: float, sd: float) -> float:
        z = distinct / sd - shift
        # The lower tail is the one that keeps its digits.
        below, up_to = special.log_ndtr(np.where(z[0] > -z[1], -z[::-1], z))
        return float(repeats @ (up_to + np.log(-np.expm1(below - up_to))))

    return total


@np.errstate(all="ignore")
def widening(ends: Array, limits: Array, weights: Array) -> float:
    """Return the true values' root mean square distance from 0, by a normal fit, but at least 1.

    `ends` has each row's least and greatest possible value, and `limits` its truncation. Both are
    in recorded sds from the recorded mean.
    """
    is_free = limits[1] - limits[0] >= _NARROW
    is_wide = ends[1] - ends[0] >= _NARROW
    is_known, is_bound = is_free & ~is_wide, is_free & is_wide
    count, total, squares = (weights[is_known] @ ends[0, is_known] ** k for k in range(3))
    bounded = _log_mass(ends[:, is_bound], weights[is_bound])
    possible = _log_mass(limits[:, is_free], weights[is_free])

    def loss(point: Array) -> float:
        shift, log_sd, sd = *point, np.exp(point[1])
        known = count * (log_sd + shift**2 / 2) - shift * total / sd + squares / sd**2 / 2
        priors = ((shift / _SHIFT) ** 2 + (log_sd / _STRETCH) ** 2) / 2
        return float(known - bounded(shift, sd) + possible(shift, sd) + priors)

    start = {"initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]], "xatol": 1e-6}
    shift, log_sd = optimize.minimize(loss, np.zeros(2), method="Nelder-Mead", options=start).x
    return max(1.0, float(np.exp(log_sd) * np.hypot(1, shift)))
