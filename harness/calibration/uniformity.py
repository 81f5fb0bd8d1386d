"""Ranks, and an exact test that they are uniform.

The statistic is that of Säilynoja, Bürkner and Vehtari (arXiv:2103.10522): the smallest binomial
tail that the ranks' ECDF reaches anywhere. Its law comes from a recursion, with no simulation.
"""

import bisect
from functools import cache

import numpy as np
from scipy import stats

from harness.agreement.diagnostics import diagnose
from harness.arrays import Array

# A true value is ranked among this many draws, so a rank runs from 0 to DRAWS.
DRAWS = 99
# The share of uniform ranks that are at most 0, 1, ..., DRAWS - 1.
SHARES = np.arange(1, DRAWS + 1) / (DRAWS + 1)
# Autocorrelation is measured on draws this many times as close together as the ranked ones.
FINER = 4
# With this ESS among those, neighbouring ranked draws have a correlation below about 0.05.
LEAST_ESS = 150
_BITS = 44


def spaced(count: int) -> Array:
    """Return the positions of the draws that `ranks_of` and `effective_sizes` need."""
    return np.arange(FINER * DRAWS) * count // (FINER * DRAWS)


def _rounded(values: Array) -> Array:
    """Make ties of values that differ only by rounding, and put the undefined ones first."""
    mantissa, exponent = np.frexp(np.where(np.isnan(values), -np.inf, values))
    return np.asarray(np.ldexp(np.round(mantissa * 2**_BITS), exponent - _BITS))


def effective_sizes(draws: Array) -> Array:
    """Return each quantity's ESS, from spaced draws with axes (draw, quantity)."""
    order = stats.rankdata(_rounded(draws), axis=0).T
    return diagnose(order[:, None, None]).ess_bulk


def ranks_of(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """Count the ranked draws below each true value. It takes a random place among its ties."""
    truth, draws = _rounded(truth), _rounded(draws[FINER // 2 :: FINER])
    return np.asarray((draws < truth).sum(axis=0) + rng.integers(1 + (draws == truth).sum(axis=0)))


def counts_of(ranks: Array) -> Array:
    """Return how many ranks are at most 0, 1, ..., DRAWS - 1."""
    return np.bincount(ranks, minlength=DRAWS + 1).cumsum()[:-1]


class Uniformity:
    """The law of the ECDF of `count` independent uniform ranks."""

    def __init__(self, count: int) -> None:
        self.count, self._counts = count, np.arange(count + 1)
        below = stats.binom.cdf(self._counts, count, SHARES[:, None])
        # By symmetry, so that mirrored ranks get the very same statistic.
        self._below, self._above = below, below[::-1, ::-1]
        self._tails = np.minimum(self._below, self._above)
        # Bins hold independent Poisson counts, given that their total is `count`.
        step = stats.poisson.pmf(self._counts, count / (DRAWS + 1))
        self._step = step[: np.flatnonzero(step > 1e-40)[-1] + 1]
        rest = stats.poisson.pmf(count - self._counts, count * (1 - SHARES[:, None]))
        self._completion = rest / stats.poisson.pmf(count, count)

    def _chance(self, tail: float) -> float:
        """Return the probability that the ECDF somewhere reaches a tail as small as this."""
        inside, chance = (self._counts == 0) + 0.0, 0.0
        for tails, completion in zip(self._tails, self._completion, strict=True):
            inside, is_out = np.convolve(inside, self._step)[: self.count + 1], tails <= tail
            chance += inside[is_out] @ completion[is_out]
            inside[is_out] = 0
        return min(float(chance), 1.0)

    def p_value(self, ranks: Array) -> float:
        """Any ranks that are missing from the `count` are taken to lie wherever suits best."""
        at, least = np.arange(DRAWS), counts_of(ranks)
        most = least + self.count - len(ranks)
        return self._chance(min(self._below[at, most].min(), self._above[at, least].min()))

    def band(self, level: float) -> tuple[Array, Array]:
        """Return the least and the most counts, outside which the p-value is at most `level`."""
        tails = np.unique(self._tails[self._tails > level / (2 * DRAWS)])
        inside = self._tails >= tails[bisect.bisect_right(tails, level, key=self._chance)]
        return inside.argmax(axis=1), self.count - inside[:, ::-1].argmax(axis=1)


uniformity = cache(Uniformity)
