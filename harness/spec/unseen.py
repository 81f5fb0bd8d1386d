"""How far a censored response spreads. The values that were recorded can hide most of that."""

from __future__ import annotations

import numpy as np
from scipy import optimize, special

from harness.arrays import Array

# The sds of two weak priors, which hold the fit where the data do not, as when no row has an event:
# of its centre's shift, in its own sds, and of the logarithm of its sd, in the recorded ones.
_SHIFT, _STRETCH = 5.0, 3.0
# In recorded sds. An interval that is narrower counts as a value.
_NARROW = 1e-3


@np.errstate(all="ignore")
def widening(ends: Array, weights: Array) -> float:
    """Return the true values' root mean square distance from 0, by a normal fit, but at least 1.

    `ends` has each row's least and greatest possible value, in recorded sds from the recorded mean.
    """
    is_known = ends[1] - ends[0] < _NARROW
    if is_known.all():
        return 1.0
    count, total, squares = (weights[is_known] @ ends[0, is_known] ** k for k in range(3))
    distinct, which = np.unique(ends[:, ~is_known].round(4), axis=1, return_inverse=True)
    repeats = np.bincount(which.ravel(), weights[~is_known])

    def loss(point: Array) -> float:
        shift, log_sd = point
        z = distinct / (sd := np.exp(log_sd)) - shift
        # The lower tail is the one that keeps its digits.
        below, up_to = special.log_ndtr(np.where(z[0] > -z[1], -z[::-1], z))
        bounded = repeats @ (up_to + np.log(-np.expm1(below - up_to)))
        known = count * (log_sd + shift**2 / 2) - shift * total / sd + squares / sd**2 / 2
        return float(known - bounded + ((shift / _SHIFT) ** 2 + (log_sd / _STRETCH) ** 2) / 2)

    start = {"initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]], "xatol": 1e-6}
    shift, log_sd = optimize.minimize(loss, np.zeros(2), method="Nelder-Mead", options=start).x
    return max(1.0, float(np.exp(log_sd) * np.hypot(1, shift)))
